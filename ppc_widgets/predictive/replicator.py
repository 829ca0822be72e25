"""The interface of a replicator, and the generation of replications in batches of a fixed size.

Each batch has a seed of its own and is always generated in full. So replication k is the same however many
are requested, and memory does not grow with their number.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.ops.distribution import RNG_NAME
from ppc_widgets.language.compiler.check_scope import CheckScope
from ppc_widgets.runtime import progress
from ppc_widgets.runtime.parallel import map_in_threads
from ppc_widgets.runtime.rng import BatchRng, Seed, create_rng, derive_seed
from ppc_widgets.validation import validate_integer

MAX_REPLICATIONS = 10_000_000
_BATCH_ELEMENTS = 2**17


def choose_batch_size(element_count: int) -> int:
    """Return the number of replications in a batch, if each holds `element_count` values.

    Even large replications are generated a few at a time, or threads would mostly wait for each other.
    """
    return max(1, _BATCH_ELEMENTS // element_count, min(4, 4 * _BATCH_ELEMENTS // element_count))


class SimulatedBatch(NamedTuple):
    """The redrawn nodes' `values`, the `scope` in which they are read, and a mask of `undefined` replications."""

    values: dict[str, np.ndarray]
    scope: CheckScope
    undefined: np.ndarray


@dataclass(frozen=True)
class ReplicationBatch:
    """Both sides of a batch of replications, as inputs of a `Program`.

    Attributes
    ----------
    realized, replicated : mapping
        The values of (y, θ) and of (y_rep, θ_rep), by node name.
    scope : CheckScope
        The scope of the replicated side, which differs from the data's if the length varies.
    undefined : ndarray of bool
        Which replications overflowed or had invalid arguments.
    positions : ndarray
        The relative position of each replication's draw in the chains, from 0 to 1.
    requested_count : int
        How many of the replications were requested. The last batch has more.
    """

    realized: Mapping[str, Any]
    replicated: Mapping[str, Any]
    scope: CheckScope
    undefined: np.ndarray
    positions: np.ndarray
    requested_count: int

    def run_program(
        self, program: Program, inputs: Mapping[str, Any], mask_undefined: bool = True
    ) -> list[np.ndarray]:
        """Return the outputs of `program` on `inputs`, passed through `trim_outputs`."""
        return self.trim_outputs(program.run(inputs), mask_undefined)

    def trim_outputs(self, outputs: list[np.ndarray], mask_undefined: bool = True) -> list[np.ndarray]:
        """Give each of `outputs` a row for each requested replication, with NaN if `mask_undefined` applies."""
        undefined = self.undefined[: self.requested_count]
        trimmed = []
        for output in outputs:
            rows = np.broadcast_to(output, (len(self.undefined), *output.shape[1:]))[: self.requested_count]
            if mask_undefined and undefined.any():
                rows = np.where(undefined.reshape(-1, *[1] * (rows.ndim - 1)), np.nan, rows)
            trimmed.append(rows)
        return trimmed


class Replicator(Protocol):
    """Generates replications of a fit under one design. An implementation supplies `simulate_batch`.

    Attributes
    ----------
    scope : CheckScope
        The scope of the realized side.
    draws : mapping of str to ndarray
        The sampled nodes, each with shape (draw, *shape).
    count : int
        The number of draws, or of precomputed replications.
    redrawn : list of str
        The nodes that differ from the realized side.
    outputs : list of str
        `redrawn`, and the node that holds the length if that varies.
    batch_size : int
        The number of replications that are generated at a time.
    description : str
        A sentence that tells the user what a replication is.
    can_share_draw : bool
        Whether several replications can come from one draw. Precomputed ones cannot.
    has_variable_length : bool
        Whether replications differ in their number of rows.
    uses_threads : bool
        Whether batches are generated on several threads.
    """

    scope: CheckScope
    draws: Mapping[str, np.ndarray]
    count: int
    redrawn: list[str]
    outputs: list[str]
    batch_size: int
    description: str
    can_share_draw: bool = True
    has_variable_length: bool = False
    uses_threads: bool = False

    @property
    def graph(self) -> Graph:
        """The graph of the realized side."""
        return self.scope.graph

    def simulate_batch(
        self, inputs: Mapping[str, Any], draw_indices: np.ndarray, rng: BatchRng
    ) -> SimulatedBatch:
        """Simulate one replication for each of `draw_indices`. `inputs` holds the data and those draws."""

    def limit_count(self, requested_count: int) -> int:
        """Return how many replications can be made. Reusing precomputed ones would overstate the precision."""
        return requested_count if self.can_share_draw else min(requested_count, self.count)

    def iterate_batches(
        self,
        n: int,
        seed: Seed,
        draw_indices: np.ndarray | None = None,
        max_batch_size: int | None = None,
        store: Callable[[int, ReplicationBatch], None] | None = None,
    ) -> Iterator[ReplicationBatch]:
        """Generate `n` replications.

        Parameters
        ----------
        n : int
            The number of replications.
        seed : int, SeedSequence or None
            The seed of all batches.
        draw_indices : ndarray, optional
            The draw behind each replication, used cyclically. By default all draws, in a random order.
        max_batch_size : int, optional
            An upper limit on `batch_size`.
        store : callable, optional
            Called with the index of each batch's first replication and the batch, in the thread that made it.
        """
        n = self.limit_count(validate_integer("The number of replications", n, 1, MAX_REPLICATIONS))
        seed = derive_seed(seed, "replications")
        size = min(self.batch_size, max_batch_size or self.batch_size)
        order = create_rng(seed, "order").permutation(self.count) if draw_indices is None else draw_indices
        shared_seed = None
        if draw_indices is not None and len(draw_indices) == 1:
            shared_seed = int(create_rng(seed, "shared").integers(2**63))

        def generate_batch(start: int) -> ReplicationBatch:
            indices = order[np.arange(start, start + size) % len(order)]
            selected = indices[:1] if len(order) == 1 else indices
            realized: dict[str, Any] = dict(self.graph.data)
            realized.update({name: values[selected] for name, values in self.draws.items()})
            rng = BatchRng(create_rng(seed, f"batch {start}"), size, shared_seed)
            simulated = self.simulate_batch(realized, indices, rng)
            realized[RNG_NAME] = rng
            batch = ReplicationBatch(
                realized=realized,
                replicated={**realized, **simulated.values},
                scope=simulated.scope,
                undefined=simulated.undefined,
                positions=indices / self.count,
                requested_count=min(size, n - start),
            )
            if store:
                store(start, batch)
            return batch

        map_batches = map_in_threads if self.uses_threads else map
        with progress.track_progress() as report:
            for batch_index, batch in enumerate(map_batches(generate_batch, range(0, n, size))):
                report(batch_index * size / n, "Replicating")
                yield batch


def concatenate_padded(batches: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate `batches` along the batch axis, padding the shorter ones with NaN along the second axis."""
    length = max(batch.shape[1:2] for batch in batches)
    padded = []
    for batch in batches:
        if batch.shape[1:2] != length:
            widths = [(0, 0)] * batch.ndim
            widths[1] = (0, length[0] - batch.shape[1])
            batch = np.pad(batch, widths, constant_values=np.nan)
        padded.append(batch)
    return np.concatenate(padded)
