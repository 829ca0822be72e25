"""A graph classifies its nodes and answers queries about their dependencies."""

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.graph.nodes import CensoringNode, DeterministicNode, RandomNode, RecurrentNode
from ppc_widgets.graph.simulation import Simulator
from ppc_widgets.runtime.rng import BatchRng

HIERARCHY = "a ~ Normal(0, 1)\nb ~ Normal(a, 1)\nc ~ Normal(b, 1)\nd ~ Normal(a + c, 1)"


def test_each_statement_gives_its_node_class():
    source = """
        r ~ Gamma(1, 1)
        m = 2*r
        v = m + 0.5*lag(v, start=1)
        t ~ Censored(Exponential(v), event=ended)
        observe t
    """
    graph = ppc.Model(source, {"t": [1.0, 2, 3], "ended": [1, 0, 1]}).graph
    assert {name: type(node) for name, node in graph.nodes.items()} == {
        "r": RandomNode,
        "m": DeterministicNode,
        "v": RecurrentNode,
        "t": RandomNode,
        "censoring of t": CensoringNode,
    }
    assert (list(graph.parameters), graph.outcomes, graph.recurrent_nodes) == (["r"], ["t"], {"v"})
    with pytest.raises(ppc.ModelError, match="m is not a random node"):
        graph.get_random_node("m")


@pytest.mark.parametrize(("stop", "expected"), [("", "bcd"), ("b", "d"), ("c", "bd"), ("bd", "")])
def test_descendants_exclude_stop_nodes_and_paths_through_them(stop, expected):
    assert ppc.Model(HIERARCHY).graph.find_descendants(["a"], stop=set(stop)) == set(expected)


def test_graph_cannot_be_modified():
    graph = ppc.Model(HIERARCHY).graph
    with pytest.raises(TypeError):
        graph.nodes["e"] = graph.nodes["a"]


def test_observation_has_nan_at_missing_elements():
    graph = ppc.Model("y ~ Poisson(1)\nobserve y", {"y": [1, None, 3]}).graph
    np.testing.assert_array_equal(graph.observations["y"].to_nan_array(), [1, np.nan, 3])


def test_replaced_indicator_determines_missing_mask():
    source = "y ~ Normal(0, 1)\nobserve y\nr ~ Bernoulli(logit=y)\nobserve r = missing(y)"
    graph = ppc.Model(source, {"y": [1.0, None, 3]}).graph
    replaced = graph.replace_observations({"y": np.arange(3.0), "r": np.array([1.0, 0, 0])})
    np.testing.assert_array_equal(replaced.observations["y"].to_nan_array(), [np.nan, 1, 2])


def test_simulator_copies_known_elements_and_continues_series_from_them():
    graph = ppc.Model("y[4] ~ Normal(lag(y, start=0) + 1, 1e-9)").graph
    simulator = Simulator(graph, ["y"], known_masks={"y": np.array([True, True, False, False])})
    samples = simulator.run({"y": np.array([[5.0, 7, 0, 0]])}, BatchRng(np.random.default_rng(0), 2))
    np.testing.assert_allclose(samples["y"], [[5, 7, 8, 9]] * 2)
