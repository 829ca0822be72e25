"""A model's posterior as a log density over unconstrained vectors.

Arrays named `points` have shape (point, coordinate). Each `ParameterBlock` occupies a range of the coordinates.
"""

import copy
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ppc_widgets.distributions import Distribution
from ppc_widgets.graph.builders import pad_distribution
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import create_constant, has_untraceable_call
from ppc_widgets.graph.linear_fusion import fuse_linear_terms
from ppc_widgets.inference.density_terms import POINTS_NAME, DensityBuilder
from ppc_widgets.inference.parameter_blocks import BlockInput, ParameterBlock, create_blocks
from ppc_widgets.inference.reparameterization import reparameterize_affine
from ppc_widgets.runtime.backend import Array, xp
from ppc_widgets.text import format_list

_CHUNK_ELEMENTS = 60_000  # of the largest intermediate array, so that a chunk stays in the processor's cache


class _BlockPrograms(NamedTuple):
    """For a reparameterized block: the density's `rows` that depend on it, and its `state` (value and scale)."""

    rows: Program
    state: Program


class UnconstrainedPosterior:
    """The posterior of `graph`, including the Jacobians of all changes of variables.

    Attributes
    ----------
    blocks, direct_blocks, reparameterized_blocks : list of ParameterBlock
        All blocks in the order of their coordinates, and those without and with a reparameterization.
    dimension : int
        The number of coordinates.
    approximation : mapping of str to ndarray
        The estimates and precisions of the reparameterized blocks, by input name. See `reparameterization`.
    has_python_calls : bool
        Whether the density calls a user's function, which JAX cannot trace.
    element_count, sequential_step_count : int
        The cost of one point, in array elements and in steps of recurrences.
    chunk_size : int
        The number of points that NumPy evaluates at a time.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.blocks = create_blocks(graph)
        self.direct_blocks = [block for block in self.blocks if block.reparameterization is None]
        self.reparameterized_blocks = [block for block in self.blocks if block.reparameterization is not None]
        self.dimension = sum(block.size for block in self.blocks)
        self.approximation: Mapping[str, Array] = self._create_zero_inputs("estimate", "precision")
        self._builder = DensityBuilder(graph, self.blocks)
        self._expressions = self._builder.build_expressions()
        self._density_outputs = [*self._expressions.terms.values(), *self._expressions.conditions]
        self._density_program = Program(self._density_outputs)
        self._value_program = Program(list(self._expressions.values.values()))
        self.has_python_calls = has_untraceable_call(self._expressions.terms.values())
        self.element_count = self._density_program.total_element_count
        self.sequential_step_count = self._density_program.scan_step_count
        self.chunk_size = max(1, _CHUNK_ELEMENTS // self._density_program.max_element_count)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Return the log density at `points`, with NaN where it is undefined."""
        if len(points) <= self.chunk_size:
            return self._sum_terms(self._fused_density_program, points, self.approximation)
        chunks = _iterate_chunks(points, self.chunk_size)
        return np.concatenate([self.log_density(chunk) for chunk in chunks])

    def trace_log_density(self, points: Array, approximation: Mapping[str, Array]) -> Array:
        """Return the log density at `points` under `approximation`, in one piece that JAX can trace."""
        return self._sum_terms(self._density_program, points, approximation)

    def evaluate_terms(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Return each node's contribution to the log density at `points`."""
        outputs = self._density_program.run({POINTS_NAME: points, **self.approximation})
        terms = zip(self._builder.node_terms, outputs, strict=False)  # the nodes' terms come first
        return {name: rows.reshape(len(rows), -1).sum(axis=1) for name, rows in terms}

    def constrain_points(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Return the value of each sampled node at `points`."""
        chunk_size = max(self.chunk_size, _CHUNK_ELEMENTS // self._value_program.max_element_count, 8)
        outputs = [
            self._value_program.run({POINTS_NAME: chunk, **self.approximation})
            for chunk in _iterate_chunks(points, chunk_size)
        ]
        return {
            block.name: np.concatenate([output[index] for output in outputs])
            for index, block in enumerate(self.blocks)
        }

    def evaluate_prior(self, block: ParameterBlock, points: np.ndarray) -> Distribution:
        """Return the prior of `block` given the earlier blocks at `points`. A recurrent one gives its prototype."""
        if block.is_recurrent:
            return block.prototype
        prior = self._builder.build_prior(block, self._expressions.values)
        prior = pad_distribution(prior, block.node.value.ndim if block.imputed_indices is None else 1)
        return Program([prior]).run({POINTS_NAME: points, **self.approximation})[0]

    def format_node_names(self, indices: np.ndarray) -> str:
        """Return a phrase that lists the nodes to which the coordinates `indices` belong."""
        return format_list(
            block.name
            for block in self.blocks
            if ((indices >= block.span.start) & (indices < block.span.stop)).any()
        )

    def replace_block_approximation(
        self, block: ParameterBlock, estimates: np.ndarray, precisions: np.ndarray
    ) -> Self:
        """Return a copy in which the reparameterized `block` has these flat `estimates` and `precisions`."""
        other = copy.copy(self)
        other.approximation = {
            **self.approximation,
            block.get_input_name("estimate"): estimates.reshape(1, *block.shape),
            block.get_input_name("precision"): precisions.reshape(1, *block.shape),
        }
        return other

    def evaluate_block_state(self, block: ParameterBlock, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the flat unconstrained values of the reparameterized `block` at one `point`, and their scales."""
        values, scales = self._block_programs[block.name].state.run(self._create_unperturbed_inputs(point))
        return values.ravel(), np.broadcast_to(scales, values.shape).ravel()

    def evaluate_perturbed_rows(
        self, block: ParameterBlock, point: np.ndarray, perturbations: np.ndarray
    ) -> np.ndarray:
        """Return the log likelihood of the reparameterized `block`, with shape (perturbation, row of the density).

        Each row of `perturbations` is added to the block's unconstrained values at `point`.
        """
        program = self._block_programs[block.name].rows
        inputs = self._create_unperturbed_inputs(point)
        results = []
        for chunk in _iterate_chunks(perturbations, self.chunk_size):
            inputs[block.get_input_name("perturbation")] = chunk.reshape(len(chunk), *block.shape)
            rows = [
                np.broadcast_to(term.reshape(len(term), -1), (len(chunk), term[0].size))
                for term in program.run(inputs)
            ]
            results.append(np.hstack(rows))
        return np.concatenate(results)

    @cached_property
    def _fused_density_program(self) -> Program:
        return Program(fuse_linear_terms(self._density_outputs))

    @cached_property
    def _block_programs(self) -> dict[str, _BlockPrograms]:
        expressions = self._builder.build_expressions(is_perturbed=True)
        programs = {}
        for block in self.reparameterized_blocks:
            terms = dict(expressions.terms)
            if (
                block.reparameterization is not reparameterize_affine
            ):  # only that one approximates the prior too
                del terms[block.name]
            rows = [
                term for term in terms.values() if block.get_input_name("perturbation") in term.references
            ]
            state = expressions.block_states[block.name]
            programs[block.name] = _BlockPrograms(Program(rows or [create_constant(0.0)]), Program(state))
        return programs

    def _sum_terms(self, program: Program, points: Array, approximation: Mapping[str, Array]) -> Array:
        outputs = program.run({POINTS_NAME: points, **approximation})
        term_count = len(self._expressions.terms)
        total = np.zeros(len(points))
        with np.errstate(all="ignore"):
            for term in outputs[:term_count]:
                total = total + (term if term.ndim == 1 else term.reshape(len(term), -1).sum(axis=1))
        for is_valid in outputs[term_count:]:
            total = xp.where(xp.all(is_valid.reshape(len(is_valid), -1), axis=1), total, -np.inf)
        return total

    def _create_zero_inputs(self, *kinds: BlockInput) -> dict[str, Array]:
        return {
            block.get_input_name(kind): np.zeros((1, *block.shape))
            for block in self.reparameterized_blocks
            for kind in kinds
        }

    def _create_unperturbed_inputs(self, point: np.ndarray) -> dict[str, Array]:
        return {POINTS_NAME: point[None], **self.approximation, **self._create_zero_inputs("perturbation")}


def _iterate_chunks(points: np.ndarray, chunk_size: int) -> Iterator[np.ndarray]:
    return (points[start : start + chunk_size] for start in range(0, len(points), chunk_size))
