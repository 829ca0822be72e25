"""Fusion of a linear predictor into one matrix product. NumPy needs one pass for it, and four for a + b*x + c*z."""

import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ppc_widgets.graph.builders import apply_function, apply_unvectorized
from ppc_widgets.graph.expression import Expr, create_constant, walk_expressions
from ppc_widgets.graph.rewriting import rewrite_expression

_MIN_ROW_COUNT = 100
_MIN_COLUMN_COUNT = 3
_MAX_ELEMENT_COUNT = 2**23  # of the design matrix, which is a copy of the data
# Above this many multiplications BLAS starts threads, which contend with those that simulate replications.
_MAX_SINGLE_THREAD_MULTIPLICATIONS = 2**18

type _SignedTerm = tuple[int, Expr]


def fuse_linear_terms(roots: Sequence[Expr]) -> list[Expr]:
    """Return expressions with the values of `roots`, up to rounding. Not for JAX, which fuses the sum better."""
    exprs = list(walk_expressions(roots))
    use_counts = Counter([*roots, *(arg for expr in exprs for arg in expr.args)])
    # A partial sum that is used only once is absorbed into the sum that contains it.
    partial_sums: set[Expr] = set()
    for total in filter(_is_long_sum, exprs):
        partial_sums.update(arg for arg in total.args if _is_long_sum(arg) and use_counts[arg] == 1)

    def fuse_sum(expr: Expr, rewritten: Mapping[Expr, Expr]) -> Expr | None:
        if not _is_long_sum(expr) or expr in partial_sums:
            return None
        terms = [(sign, rewritten[term]) for sign, term in _iterate_terms(expr, partial_sums)]
        return _build_matrix_product(terms, expr.size)

    return rewrite_expression(roots, fuse_sum)


def _is_long_sum(expr: Expr) -> bool:
    is_sum = expr.function is operator.add or expr.function is operator.sub
    return is_sum and expr.ndim == 1 and expr.size >= _MIN_ROW_COUNT


def _iterate_terms(total: Expr, partial_sums: set[Expr]) -> Iterator[_SignedTerm]:
    """Yield the terms of `total` from left to right, expanding only `partial_sums`."""
    stack = [(1, total)]
    while stack:
        sign, expr = stack.pop()
        if expr is total or expr in partial_sums:
            left, right = expr.args
            stack.append((sign if expr.function is operator.add else -sign, right))
            stack.append((sign, left))
        else:
            yield sign, expr


def _build_matrix_product(terms: list[_SignedTerm], row_count: int) -> Expr | None:
    """Return the sum of `terms`, with those of the form data * scalar in one product. None if that does not pay."""
    columns = []
    coefficients = []
    other_terms = []
    for sign, term in terms:
        column, coefficient = _split_data_factor(term)
        if coefficient.shape:
            other_terms.append((sign, term))
        else:
            columns.append(np.broadcast_to(sign * column, row_count))
            coefficients.append(coefficient)
    if len(columns) < _MIN_COLUMN_COUNT or len(columns) * row_count > _MAX_ELEMENT_COUNT:
        return None
    matrix = create_constant(np.stack(columns))
    total = apply_unvectorized(_compute_linear_combination, [matrix, *coefficients], (row_count,))
    for sign, term in other_terms:
        total = apply_function(operator.add if sign > 0 else operator.sub, [total, term])
    return total


def _split_data_factor(term: Expr) -> tuple[np.ndarray, Expr]:
    """Return the product of the constant factors of `term`, and the remaining factor."""
    column = np.ones(())
    while term.shape and term.function is operator.mul and any(arg.is_constant for arg in term.args):
        data, term = term.args if term.args[0].is_constant else term.args[::-1]
        column = column * data.array
    return column, term


def _compute_linear_combination(columns: np.ndarray, *coefficients: np.ndarray) -> np.ndarray:
    """Multiply a batch of `coefficients` by `columns`, of shape (1, column, row), in single-threaded blocks."""
    weights = np.column_stack(np.broadcast_arrays(*coefficients))
    matrix = columns[0]
    row_count = matrix.shape[1]
    result = np.empty((len(weights), row_count))
    block_size = max(_MIN_ROW_COUNT, _MAX_SINGLE_THREAD_MULTIPLICATIONS // weights.size)
    for start in range(0, row_count, block_size):
        rows = slice(start, start + block_size)
        np.matmul(weights, matrix[:, rows], out=result[:, rows])
    return result
