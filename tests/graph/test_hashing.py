"""Expressions have equal hashes exactly if they differ only in spelling."""

import pytest

import ppc_widgets as ppc
from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import create_reference
from ppc_widgets.graph.hashing import hash_expression


def hash_formula(formula):
    graph = ppc.Model(f"a[4] ~ Normal(0, 1)\nb ~ Normal(0, 1)\nm = {formula}\ny ~ Normal(b, 1)").graph
    return hash_expression(graph.nodes["m"].value, describe_node=str)


@pytest.mark.parametrize(
    ("first", "second", "is_equal"),
    [
        ("a + b + 1", "1 + (b + a)", True),
        ("exp(a*b)", "exp(b*a)", True),
        ("a - b", "b - a", False),
        ("sin(a)", "cos(a)", False),
        ("a > b", "a < b", False),
        ("a[:2]", "a[2:]", False),
        ("mean(a)", "sum(a)", False),
        ("lag(a, 1)", "lag(a, 2)", False),
    ],
)
def test_hash_ignores_only_order_of_commutative_operands(first, second, is_equal):
    assert (hash_formula(first) == hash_formula(second)) == is_equal


def test_hash_of_function_depends_on_its_code_and_not_on_its_line():
    x = create_reference("x", ())
    on_one_line = [lambda value: value + 1, lambda value: value - 1]
    on_another_line = [lambda value: value + 1]
    hashes = [
        hash_expression(apply_function(function, [x]), str) for function in on_one_line + on_another_line
    ]
    assert hashes[0] == hashes[2] != hashes[1]
