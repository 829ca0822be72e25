"""Statements that extend a model replace the earlier ones for the same subject."""

import pytest
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.language.syntax.merging import merge_statements, remove_unused_nodes
from ppc_widgets.language.syntax.parser import parse_statements


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("a ~ Normal(0, 1)\nb = a", "a = 2", ["b = a", "a = 2"]),
        ("fix a = 1", "a ~ Flat()", ["a ~ Flat()"]),
        ("keep a\nkeep b", "redraw a", ["keep b", "redraw a"]),
        ("show hist(y)\ntest min(y)", "show ecdf(y)", ["test min(y)", "show ecdf(y)", "show hist(y)"]),
    ],
)
def test_merge_replaces_statements_with_the_same_subject(earlier, later, expected):
    merged = merge_statements(parse_statements(earlier), parse_statements(later))
    assert [statement.canonical_text for statement in merged] == expected


def test_remove_unused_nodes_drops_only_ancestors_of_replaced_statements():
    before = parse_statements(
        "tau ~ Flat()\nmu ~ Normal(0, tau)\nextra ~ Flat()\ny ~ Normal(mu, 1)\nobserve y"
    )
    added = parse_statements("y ~ Normal(0, 1)")
    statements = remove_unused_nodes(before, merge_statements(before, added), added)
    assert [statement.name for statement in statements if statement.is_definition] == ["extra", "y"]


def test_extend_and_fix_return_models_with_replaced_statements():
    normal = ppc.Model("observe y\ny ~ Normal(mu, 2)\nmu ~ Normal(0, 1)", {"y": [1, 2, 6]})
    robust = normal.extend("nu ~ Gamma(2, 0.1)\ny ~ StudentT(nu, mu, 2)")
    fixed = robust.extend("fix nu = 4")
    prior = stats.norm.logpdf(1)
    assert normal.log_density({"mu": 1}) == pytest.approx(prior + stats.norm.logpdf([1, 2, 6], 1, 2).sum())
    assert fixed.log_density({"mu": 1}) == pytest.approx(prior + stats.t.logpdf([1, 2, 6], 4, 1, 2).sum())
    assert robust.log_density({"mu": 1, "nu": 4}) == pytest.approx(
        fixed.log_density({"mu": 1}) + stats.gamma.logpdf(4, 2, scale=10)
    )
    assert list(fixed.extend("nu ~ Exponential(1)").graph.parameters) == ["mu", "nu"]
