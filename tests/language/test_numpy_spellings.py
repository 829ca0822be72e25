"""Every `np.` spelling agrees with NumPy: on data, on a batch of parameters, and traced by JAX."""

import ast
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppc_widgets as ppc
from ppc_widgets.graph.evaluator import evaluate_expression
from ppc_widgets.graph.expression import has_untraceable_call
from ppc_widgets.language.compiler.numpy_spellings import NUMPY_SPELLINGS
from ppc_widgets.runtime.backend import enable_tracing

Y = np.array([1.5, -2, 3, -1, -4, 2, 5, -0.5])
UNARY_NAMES = """log log2 log10 log1p expm1 sqrt sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh
square floor ceil sign exp abs round sort diff transpose cumsum array asarray"""
BINARY_NAMES = "arctan2 hypot logaddexp power minimum maximum outer"
REDUCTION_NAMES = "sum prod mean median min max any all std var count_nonzero"

# s is a scalar, u and v are vectors, M is a rectangular matrix, S a square one, and T has three axes.
NATIVE_EXPRESSIONS = [
    *(f"np.{name}({x})" for name, x in itertools.product(UNARY_NAMES.split(), ["v", "M"])),
    *(f"np.{name}({x})" for name, x in itertools.product(BINARY_NAMES.split(), ["u, v", "M, v", "s, v"])),
    *(
        f"np.{name}({x})"
        for name, x in itertools.product(REDUCTION_NAMES.split(), ["v", "M > 0", "M, axis=0", "T, axis=-2"])
    ),
    "np.std(M, ddof=1)", "np.var(M, axis=None, ddof=1)", "np.round(v, 1)", "np.round(10*v, -1)",
    "np.clip(M, -1, v)", "np.clip(v, 1, -1)", "np.where(v, M, s)", "np.where(v > 0, u > 0, u < -1)",
    "np.quantile(M, 0.3)", "np.quantile(T, [0, 0.4, 1], axis=1)", "np.percentile(M, [10, 50], axis=-1)",
    "np.dot(s, M)", "np.dot(v, 2)", "np.dot(u, v)", "np.dot(M, v)", "np.dot(T, S)", "np.dot(u > 0, v > 0)",
    "np.matmul(v, S)", "np.matmul(T, v)", "np.matmul(M > 0, S > 0)", "np.transpose(T)", "np.diff(v > 0)",
    "np.diag(v)", "np.diag(S)", "np.linalg.cholesky(S + 20*np.eye(len(v)))", "np.array([u, v])",
    "np.sum(v[np.maximum(u > 0, v > 0)])", "np.sum(v[np.max(M > 0, axis=0)])", "np.mean([u, v], axis=0)",
    "np.concatenate([[0], v])", "np.concatenate((M, S))", "np.concatenate([v[:1], [s, 2], u])",
    "np.hstack([0, v, s])", "np.sum(np.concatenate([u > 0, v > 0]))",
]  # fmt: skip
DELEGATED_EXPRESSIONS = [
    "np.sum(T, axis=(0, 2))", "np.mean(M, 0)", "np.max(M, axis=1, keepdims=True)", "np.std(v, ddof=0.5)",
    "np.clip(v, None, s)", "np.clip(v, min=0)", "np.diff(M, axis=0)", "np.diff(v, prepend=[0, s])",
    "np.sort(M, axis=0)", "np.cumsum(M, axis=1)", "np.diag(M)", "np.diag(v, 1)", "np.transpose(T, (1, 0, 2))",
    "np.quantile(v, np.abs(s)/4)", "np.quantile(v, [[0.1], [0.9]])", "np.percentile(v, 30, method='lower')",
    "np.dot(v, np.transpose(T, [0, 2, 1]))", "np.matmul(M, np.stack([S, S]))", "np.concatenate(M)",
    "np.concatenate([M, M[:, :1]], axis=1)", "np.concatenate([M, v], axis=None)", "np.hstack([M, M[:, :1]])",
    "np.vstack([M, v])", "np.column_stack([S, v])", "np.append([0], v)", "np.block([[S, S[:, :1]], [v, s]])",
    "np.select([v > 1, v < -1], [u, 7], s)", "np.pad(v, (1, 0))", "np.take(u, np.argsort(v))", "np.add([1], v)",
    "np.reshape(M, (-1, 2))", "np.linalg.multi_dot([M, S, v])", "np.concatenate([[], v])",
]  # fmt: skip


@st.composite
def generate_batches(draw):
    """Generate 3 draws of each operand, on a grid that yields ties, zeros and negative values."""
    size = draw(st.integers(3, 5))
    step = draw(st.sampled_from([0.5, 0.125, 1 / 64]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    shapes = {"s": (), "u": (size,), "v": (size,), "M": (2, size), "S": (size, size), "T": (2, 3, size)}
    return {name: np.round(rng.uniform(-3, 3, (3, *shape)) / step) * step for name, shape in shapes.items()}


def evaluate_numpy(expression, batch, index):
    with np.errstate(all="ignore"):
        values = {name: draws[index] for name, draws in batch.items()}
        return np.asarray(eval(expression, {"np": np, **values}), dtype=float)


def compile_on_parameters(expression, batch):
    lines = [
        f"{name}{list(draws.shape[1:]) or ''} ~ Normal(0, 1)"
        for name, draws in batch.items()
        if name in expression
    ]
    scope = ppc.Model("\n".join([*lines, f"z = {expression}"])).compiled.scope
    return scope.lower_for_evaluation(scope.values["z"])


def assert_matches_numpy(actual, expression, batch):
    expected = np.stack([evaluate_numpy(expression, batch, index) for index in range(len(actual))])
    np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-12, err_msg=expression, strict=True)


def evaluate_observed(expression, data):
    model = ppc.Model("mu ~ Normal(0, 5)\ny ~ Normal(mu, 1)\nobserve y", data)
    fit = model.with_draws({"mu": np.random.default_rng(0).normal(size=(4, 100))})
    return fit.test(expression, n=10, seed=1).observed


def test_expressions_cover_every_native_spelling():
    calls = [ast.parse(expression, mode="eval").body for expression in NATIVE_EXPRESSIONS]
    assert {eval(ast.unparse(call.func)) for call in calls} >= NUMPY_SPELLINGS.keys()


@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(generate_batches())
def test_spellings_match_numpy_on_data(batch):
    data = {name: draws[0] for name, draws in batch.items()}
    for expression in NATIVE_EXPRESSIONS + DELEGATED_EXPRESSIONS:
        scope = ppc.Model(f"mu ~ Normal(0, 1)\nz = {expression}", variables=data).compiled.scope
        assert_matches_numpy(
            evaluate_expression(scope.lower_for_evaluation(scope.values["z"]), {}), expression, batch
        )


@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(generate_batches())
def test_spellings_match_numpy_on_batch_of_parameters(batch):
    for expression in NATIVE_EXPRESSIONS + DELEGATED_EXPRESSIONS:
        assert_matches_numpy(
            evaluate_expression(compile_on_parameters(expression, batch), batch), expression, batch
        )


@pytest.mark.slow
@settings(max_examples=2, derandomize=True, deadline=None, database=None)
@given(generate_batches())
def test_native_spellings_match_numpy_when_traced(batch):
    pytest.importorskip("jax")
    exprs = [compile_on_parameters(expression, batch) for expression in NATIVE_EXPRESSIONS]
    assert not has_untraceable_call(exprs)
    with enable_tracing() as jax:
        results = jax.jit(lambda inputs: [evaluate_expression(expr, inputs) for expr in exprs])(batch)
    for expression, result in zip(NATIVE_EXPRESSIONS, results, strict=True):
        assert_matches_numpy(np.asarray(result), expression, batch)


@pytest.mark.parametrize(
    "expression",
    [
        "np.mean(np.concatenate([[0], y]))",
        "np.mean(np.hstack([0, y]))",
        "np.sum(np.concatenate([y[:2], y[3:]]))",
        "np.sum(np.dot(2, y))",
        "np.sum(y * (np.where(x > 0, 'hi', 'lo') == 'hi'))",
        "np.sum(y * (np.sort(g) == 'a'))",
        "np.sum(y * np.isin(g, ['a', 'c']))",
        "np.sum(np.diff(y > 0))",
        "np.max(np.outer(y, x) - np.mean(np.outer(y, x), axis=1, keepdims=True))",
        "np.max(y * x.reshape(-1, 1))",
    ],
)
def test_test_statistic_matches_numpy(expression):
    data = {"y": Y, "x": np.arange(8.0) - 3, "g": np.array(list("cabbacab"))}
    assert evaluate_observed(expression, data) == pytest.approx(eval(expression, {"np": np, **data}))


def test_np_concatenate_prepends_one_element_to_a_batch():
    simulated = ppc.Model("d[3] ~ Normal(0, 1)\nb = np.concatenate([[0], d])").simulate(5, seed=1)
    np.testing.assert_array_equal(simulated["b"], np.pad(simulated["d"], [(0, 0), (1, 0)]))
