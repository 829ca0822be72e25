"""The queries through which other packages read a parsed statement."""

import pytest

from ppc_widgets.language.syntax.parser import parse_statement, parse_statements


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("b[ g,2 ]~Normal( 0,1 )  # prior", "b[g, 2] ~ Normal(0, 1)"),
        ("observe  y", "observe y"),
        ("test t=max( y )", "test t = max(y)"),
        ("stop y  when sum(y)==3", "stop y when sum(y) == 3"),
    ],
)
def test_canonical_text_ignores_spacing_and_comments(source, expected):
    (statement,) = parse_statements(source)
    assert statement.canonical_text == expected


def test_element_texts_are_the_source_of_each_list_element():
    assert parse_statement("test", "[min(y),\n  max(y)*2]").element_texts == ("min(y)", "max(y)*2")
    assert parse_statement("test", "min(y)").element_texts is None


def test_called_functions_exclude_strings_variables_and_attributes():
    statement = parse_statement("test", "max(rep (y)) + residual + np.cdf(col('ks(y)'))")
    assert statement.called_functions == {"max", "rep", "col"}
    assert statement.referenced_names == ["y", "residual", "np"]


@pytest.mark.parametrize(
    ("text", "function_name", "argument_name"),
    [("batch(theta, by=g)", "batch", "theta"), ("hist(log(y))", "hist", None), ("y", None, None)],
)
def test_outermost_call_gives_its_function_and_first_argument(text, function_name, argument_name):
    statement = parse_statement("show", text)
    assert statement.function_name == function_name
    assert statement.first_argument_name == argument_name


@pytest.mark.parametrize(
    ("target", "expected"), [("y[9]", True), ("y[n]", False), ("y[:, 2]", False), ("y", False)]
)
def test_has_literal_length_only_for_a_number_on_the_first_axis(target, expected):
    (statement,) = parse_statements(f"{target} ~ Normal(0, 1)")
    assert statement.has_literal_length is expected
