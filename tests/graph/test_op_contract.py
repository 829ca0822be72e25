"""Every `Op` keeps the batch axis, describes itself truthfully in its metadata, and survives pickling."""

import pickle

import cloudpickle
import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.errors import Location
from ppc_widgets.graph.evaluator import Program, evaluate_expression
from ppc_widgets.graph.expression import walk_expressions
from ppc_widgets.graph.fixed_margins import FixedMarginsOp, sample_with_fixed_margins
from ppc_widgets.graph.hashing import hash_expression
from ppc_widgets.graph.op_metadata import Op, get_op_metadata
from ppc_widgets.graph.ops.distribution import RNG_NAME, DistributionOp, build_log_density
from ppc_widgets.graph.ops.indexing import TakeOp
from ppc_widgets.graph.ops.python_call import PythonCall
from ppc_widgets.graph.ops.scan import ScanOp
from ppc_widgets.graph.ops.time_series import CumulativeSum, Lag
from ppc_widgets.runtime.backend import special, xp
from ppc_widgets.runtime.jit import compile_function
from ppc_widgets.runtime.rng import BatchRng

DATA = {"y": [1, 0, 2, 3], "f": lambda a: np.asarray(a) ** 2}
BATCH = {"a": np.random.default_rng(0).normal(size=(3, 4))}
# For each deterministic operation, a formula for the log rate of y that uses it.
FORMULAS = {
    DistributionOp: "a",
    TakeOp: "a[[3, 2, 1, 0]]",
    Lag: "lag(a, start=0)",
    CumulativeSum: "cumsum(a)",
    ScanOp: "a + 0.5*lag(m, start=0)",
    PythonCall: "f(a)",
}


def build_graph(formula):
    return ppc.Model(f"a[4] ~ Normal(0, 1)\nm = {formula}\ny ~ Poisson(log=m)\nobserve y", DATA).graph


def build_likelihood(op_type):
    """Return the pointwise log likelihood of a model that uses `op_type`, and that operation."""
    graph = build_graph(FORMULAS[op_type])
    node = graph.get_random_node("y")
    (expr,) = graph.inline_recursions([build_log_density(node.distribution, node.value, False)])
    op = next(part.function for part in walk_expressions([expr]) if type(part.function) is op_type)
    return expr, op


def add_data(inputs):
    return {**inputs, "y": np.array([DATA["y"]], float)}


def find_concrete_subclasses(base):
    subclasses = {*find_concrete_subclasses(subclass) for subclass in base.__subclasses__()}
    return subclasses if base.__abstractmethods__ else subclasses | {base}


def test_every_op_of_graph_package_has_a_case():
    op_types = {op for op in find_concrete_subclasses(Op) if op.__module__.startswith("ppc_widgets.graph")}
    assert op_types == {*FORMULAS, FixedMarginsOp}


@pytest.mark.parametrize("op_type", FORMULAS)
def test_batch_equals_separate_draws(op_type):
    expr, _ = build_likelihood(op_type)
    expected = [evaluate_expression(expr, add_data({"a": draw[None]}))[0] for draw in BATCH["a"]]
    actual = evaluate_expression(expr, add_data(BATCH))
    assert actual.shape == (3, *expr.shape)
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("op_type", FORMULAS)
def test_jax_traces_op_exactly_if_metadata_says_so(op_type):
    jax = pytest.importorskip("jax")
    expr, op = build_likelihood(op_type)
    program = Program([expr])

    def evaluate_batch(a):
        return program.run(add_data({"a": a}))[0]

    if op.metadata.is_traceable:
        actual = compile_function(evaluate_batch, BATCH["a"])(BATCH["a"])
        np.testing.assert_allclose(actual, evaluate_batch(BATCH["a"]))
    else:
        with pytest.raises(jax.errors.TracerArrayConversionError):
            compile_function(evaluate_batch, BATCH["a"])


@pytest.mark.parametrize("op_type", FORMULAS)
def test_pickled_and_rebuilt_op_keep_value_and_hash(op_type):
    expr, _ = build_likelihood(op_type)
    expected = evaluate_expression(expr, add_data(BATCH))
    for other in (pickle.loads(cloudpickle.dumps(expr)), build_likelihood(op_type)[0]):
        np.testing.assert_array_equal(evaluate_expression(other, add_data(BATCH)), expected)
        assert hash_expression(other, str) == hash_expression(expr, str)


@pytest.mark.parametrize("op_type", FORMULAS)
def test_only_scan_has_sequential_steps(op_type):
    expr, _ = build_likelihood(op_type)
    assert Program([expr]).scan_step_count == (4 if op_type is ScanOp else 0)


def test_fixed_margins_op_keeps_total_in_each_sample_of_batch():
    graph = build_graph("a")
    expr = sample_with_fixed_margins(graph, graph.get_random_node("y"), [np.zeros(4)], Location(1, ""))
    samples = evaluate_expression(expr, {**BATCH, RNG_NAME: BatchRng(np.random.default_rng(0), 3)})
    assert samples.sum(axis=1).tolist() == [6, 6, 6]
    assert not expr.metadata.is_traceable


@pytest.mark.parametrize(
    ("function", "link"),
    [(xp.exp, "log"), (special.expit, "logit"), (special.ndtr, "probit"), (xp.sin, None)],
)
def test_inverse_link_is_recognized_after_pickling(function, link):
    assert get_op_metadata(pickle.loads(cloudpickle.dumps(function))).inverse_of_link == link


def test_function_is_not_recognized_by_its_name():
    def exp(x):
        return x

    assert get_op_metadata(exp).inverse_of_link is None
