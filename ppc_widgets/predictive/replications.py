"""Replications stored in full, by node name."""

import math
import threading

import numpy as np

from ppc_widgets.distributions.constraints import BINARY
from ppc_widgets.errors import ModelError
from ppc_widgets.predictive.node_values import NodeValues
from ppc_widgets.predictive.replicator import ReplicationBatch, Replicator
from ppc_widgets.runtime.rng import Seed
from ppc_widgets.text import format_list

_MAX_STORED_ELEMENTS = 500_000_000  # of one node


class Replications(NodeValues):
    """Each node's value in each replication, with shape (n, *shape). A kept parameter has its draw's value.

    A redrawn node of zeros and ones is stored as int32, in half the memory, unless it has a NaN.

    Parameters
    ----------
    replicator : Replicator
        Generates the replications.
    n : int
        Their number.
    seed : int, SeedSequence or None
        Their seed.
    draw_indices : ndarray, optional
        The posterior draw behind each replication. By default all draws, in a random order.

    Attributes
    ----------
    description : str
        A sentence on what was redrawn and what was kept.
    undefined : ndarray of bool
        Which replications overflowed or had invalid arguments, and so hold NaN.
    """

    _masks_missing_rows = True

    def __init__(
        self, replicator: Replicator, n: int, seed: Seed, draw_indices: np.ndarray | None = None
    ) -> None:
        if replicator.limit_count(n) != n:
            raise ModelError(
                f"n={n:,} is too large: there are only {replicator.count:,} ready-made replications."
            )
        storage = _ReplicationStorage(replicator, n)
        scopes = []
        undefined = []
        for batch in replicator.iterate_batches(n, seed, draw_indices, store=storage.store_batch):
            scopes.append(batch.scope)
            undefined.append(batch.undefined[: batch.requested_count])
        longest_scope = max(scopes, key=lambda scope: scope.size)
        inputs = {**replicator.graph.data, **storage.collect_arrays()}
        super().__init__(longest_scope, longest_scope.node_names, inputs, (n,))
        self.description = replicator.description
        self.undefined = np.concatenate(undefined)

    def __repr__(self) -> str:
        warning = f" {self.undefined.sum():,} overflowed or are undefined." if self.undefined.any() else ""
        names = format_list(self, max_count=12)
        return f"<{len(self.undefined):,} replications of {names}. {self.description}{warning}>"


class _ReplicationStorage:
    """Arrays for `n` replications, written by the threads that generate them.

    The first write to newly allocated memory can cost more than the simulation, so the threads share it.
    """

    def __init__(self, replicator: Replicator, n: int) -> None:
        self._count = n
        self._names = list(dict.fromkeys([*replicator.draws, *replicator.outputs]))
        self._arrays: dict[str, np.ndarray] = {}
        self._allocation_lock = threading.Lock()
        self._binary_names: set[str] = set()
        if not replicator.has_variable_length:
            nodes = replicator.graph.nodes
            self._binary_names = {name for name in replicator.redrawn if nodes[name].value.support == BINARY}
        # Batches of a binary node that hold NaN, which an integer array cannot store.
        self._deferred_writes: list[tuple[str, tuple[slice, ...], np.ndarray]] = []

    def store_batch(self, start: int, batch: ReplicationBatch) -> None:
        """Write `batch`, whose first replication has the index `start`."""
        for name in self._names:
            values = batch.replicated[name][: batch.requested_count]
            with self._allocation_lock:
                if name not in self._arrays or self._arrays[name].shape[1:] < values.shape[1:]:
                    self._grow_array(name, values.shape[1:])
            index = (slice(start, start + batch.requested_count), *map(slice, values.shape[1:]))
            if name in self._binary_names and batch.undefined.any() and np.isnan(values).any():
                self._deferred_writes.append((name, index, values))
            else:
                self._arrays[name][index] = values

    def collect_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays by node name, once every batch is stored."""
        for name, index, values in self._deferred_writes:
            self._arrays[name] = self._arrays[name].astype(float, copy=False)
            self._arrays[name][index] = values
        return self._arrays

    def _grow_array(self, name: str, shape: tuple[int, ...]) -> None:
        """Allocate room for replications of `shape`. Those of variable length can exceed the earlier ones."""
        if self._count * math.prod(shape) > _MAX_STORED_ELEMENTS:
            raise ModelError(
                f"{self._count:,} replications of these data would hold over {_MAX_STORED_ELEMENTS:,} values.",
                "Ask for fewer, or use fit.test, which reduces them batch by batch.",
            )
        array = np.zeros((self._count, *shape), np.int32 if name in self._binary_names else float)
        if name in self._arrays:
            array[tuple(map(slice, self._arrays[name].shape))] = self._arrays[name]
        self._arrays[name] = array
