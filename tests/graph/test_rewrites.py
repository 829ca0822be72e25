"""A rewrite preserves sharing, folds constants, and handles expressions deeper than the recursion limit."""

import operator
import sys

from ppc_widgets.graph.builders import apply_function
from ppc_widgets.graph.expression import create_constant, create_reference
from ppc_widgets.graph.rewriting import rewrite_expression, substitute_references

A = create_reference("a", ())
B = create_reference("b", ())


def test_unchanged_subexpression_keeps_identity_and_shared_one_stays_shared():
    negated_b = apply_function(operator.neg, [B])
    total = apply_function(operator.add, [A, negated_b])
    square = apply_function(operator.mul, [total, total])
    (result,) = rewrite_expression([square], lambda expr, _: B if expr is A else None)
    assert result.args[0] is result.args[1]
    assert result.args[0].args == (B, negated_b)


def test_substitution_folds_deep_expression_to_constant():
    depth = 2 * sys.getrecursionlimit()
    total = A
    for _ in range(depth):
        total = apply_function(operator.add, [total, A])
    (result,) = substitute_references([total], {"a": create_constant(2)})
    assert result.array == 2 * (depth + 1)
