"""Forward simulation of some nodes given the others. Replications, prior draws and fake data differ only in which."""

from collections.abc import Collection, Mapping

import numpy as np

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import Expr, create_constant, create_reference
from ppc_widgets.graph.linear_fusion import fuse_linear_terms
from ppc_widgets.graph.nodes import CensoringNode, RandomNode
from ppc_widgets.graph.ops.distribution import RNG_NAME, build_sample
from ppc_widgets.graph.ops.elementwise import where
from ppc_widgets.graph.ops.scan import resolve_definitions
from ppc_widgets.runtime.rng import BatchRng


class Simulator:
    """Samples the random nodes `redrawn` from their distributions, in one `Program`.

    Parameters
    ----------
    graph : Graph
        The model.
    redrawn : collection of str
        The nodes to sample.
    overrides : mapping of str to Expr, optional
        Expressions that replace the sampling of some nodes, such as a sample with fixed totals.
    known_masks : mapping of str to ndarray, optional
        For some redrawn nodes, a mask of the elements that are not sampled, but copied from the inputs of `run`.

    Attributes
    ----------
    redrawn_names : list of str
        The sampled nodes, in the graph's order.
    max_element_count : int
        The size of the largest intermediate array in one simulation.
    """

    def __init__(
        self,
        graph: Graph,
        redrawn: Collection[str],
        overrides: Mapping[str, Expr] | None = None,
        known_masks: Mapping[str, np.ndarray] = frozendict(),
    ) -> None:
        self.graph = graph
        self.redrawn_names = [name for name in graph.random if name in redrawn]
        samples = {name: build_sample_expression(graph.random[name]) for name in self.redrawn_names}
        samples.update(overrides or {})
        # The known values need an input name of their own, since the node's name refers to the combined value.
        self._known_input_names = {name: f"<known {name}>" for name in known_masks}
        for name, mask in known_masks.items():
            known_values = create_reference(self._known_input_names[name], graph.nodes[name].value.shape)
            samples[name] = where(create_constant(mask), known_values, samples[name])
        resolved = resolve_definitions({**graph.recursions, **samples})
        self._program = Program(fuse_linear_terms([resolved[name] for name in self.redrawn_names]))
        self.max_element_count = self._program.max_element_count

    def run(self, inputs: Mapping[str, np.ndarray], batch_rng: BatchRng) -> dict[str, np.ndarray]:
        """Return a batch of values of the redrawn nodes. `inputs` has batches of the nodes that they depend on."""
        known_values = {input_name: inputs[name] for name, input_name in self._known_input_names.items()}
        outputs = self._program.run({**inputs, **known_values, RNG_NAME: batch_rng})
        return dict(zip(self.redrawn_names, outputs, strict=True))

    def find_undefined(self, samples: Mapping[str, np.ndarray], batch_size: int) -> np.ndarray:
        """Return a mask of the simulations in `samples` that overflowed or met invalid arguments."""
        is_undefined = np.zeros(batch_size, bool)
        with np.errstate(all="ignore"):
            for name, values in samples.items():
                if self.graph.nodes[name].owner_name is None:  # a censoring time may be infinite
                    is_undefined |= ~np.isfinite(values.reshape(len(values), -1).sum(axis=1))
        return is_undefined


def require_simulator(node: RandomNode) -> None:
    """Raise ModelError if the distribution of `node` cannot be sampled."""
    family_name = type(node.prototype).__name__
    if not node.prototype.is_proper:
        raise ModelError(
            f"{node.name} has an improper prior, {family_name}, from which nothing can be drawn.",
            f"Prior checks and fake data need a proper one, such as a wide Normal or HalfNormal. "
            f"If {node.name} should be fitted, make sure that an observed node depends on it.",
            node.location,
        )
    if not node.prototype.can_sample:
        raise ModelError(
            f"The family of {node.name}, {family_name}, has no simulator, so it cannot be replicated.",
            "Give it one: ppc.family(log_density, simulate).",
            node.location,
        )


def build_sample_expression(node: RandomNode) -> Expr:
    """Return a random value of `node` given its parents. Rows that are initial conditions keep their data."""
    require_simulator(node)
    shared_name = node.name if isinstance(node, CensoringNode) else ""
    sample = build_sample(node.distribution, node.value.shape, shared_name)
    mask = node.initial_condition_mask
    if mask is None or node.observation is None:
        return sample
    is_initial = create_constant(mask.reshape(mask.shape + (1,) * node.distribution.event_ndim))
    return where(is_initial, create_constant(node.observation.values), sample)
