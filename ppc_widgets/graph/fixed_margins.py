"""Exact sampling of counts conditional on their observed totals or margins, for `hold sum(y, by=group)`."""

from collections.abc import Sequence
from typing import override

import numpy as np
lazy from scipy.stats import random_table

from ppc_widgets.distributions import Bernoulli, Binomial, Distribution, Multinomial, Poisson
from ppc_widgets.errors import Location, ModelError
from ppc_widgets.graph.builders import apply_unvectorized, pad_distribution
from ppc_widgets.graph.dag import Graph
from ppc_widgets.graph.evaluator import evaluate_expression
from ppc_widgets.graph.expression import Expr
from ppc_widgets.graph.nodes import RandomNode
from ppc_widgets.graph.op_metadata import Op, OpMetadata
from ppc_widgets.graph.ops.distribution import RNG_NAME, RNG_REFERENCE
from ppc_widgets.runtime.rng import BatchRng


def sample_with_fixed_margins(
    graph: Graph, node: RandomNode, partitions: Sequence[np.ndarray], location: Location
) -> Expr:
    """Return a random value of `node` whose sums within groups equal those of its data.

    Each of `partitions` has the node's shape, and gives each element's group. If no exact sampler exists, this raises
    ModelError at `location`.
    """
    distribution = pad_distribution(node.distribution, node.value.ndim)
    op = FixedMarginsOp(graph, node, partitions, location)
    sample = apply_unvectorized(op, [distribution, RNG_REFERENCE], node.value.shape)
    # Some errors depend on the distribution's arguments. A trial sample raises them before the model is fitted.
    evaluate_expression(sample, {**graph.initial_values, RNG_NAME: BatchRng(np.random.default_rng(0), 1)})
    return sample


class FixedMarginsOp(Op):
    """Samples the counts of `node` with one or two margins fixed. Missing elements are 0, and count in no sum."""

    def __init__(
        self, graph: Graph, node: RandomNode, partitions: Sequence[np.ndarray], location: Location
    ) -> None:
        self._name = node.name
        self._location = location
        self._shape = node.value.shape
        has_trials = isinstance(node.prototype, Bernoulli | Binomial)
        if node.observation is None or not (has_trials or isinstance(node.prototype, Poisson | Multinomial)):
            raise self._create_error(
                "that works for observed Poisson, Multinomial, Bernoulli and Binomial counts only"
            )
        is_time_series = node.name in graph.recurrent_nodes or node.initial_condition_mask is not None
        if is_time_series or graph.find_missingness_indicator(node.name):
            raise self._create_error(
                "its rows depend on each other through lag, or vary in which are missing"
            )
        if isinstance(node.prototype, Multinomial):  # each vector's total is fixed too
            partitions = [*partitions, np.arange(node.value.size) // self._shape[-1]]
        is_present = np.ones(self._shape) if node.missing_mask is None else ~node.missing_mask
        self._indices = np.flatnonzero(is_present)
        self._counts = node.observation.values.ravel()[self._indices].astype(np.int64)
        margins = [np.unique(groups.ravel()[self._indices], return_inverse=True)[1] for groups in partitions]
        self._margins = _remove_implied_margins(margins)
        if len(self._margins) > (1 if has_trials else 2):
            raise self._create_error("these sums cross each other in too many ways")

    @property
    @override
    def metadata(self) -> OpMetadata:
        return OpMetadata(is_traceable=False)

    @override
    def __call__(self, distribution: Distribution, batch_rng: BatchRng) -> np.ndarray:
        batch_size = batch_rng.size

        def select_present(values: np.ndarray) -> np.ndarray:
            return np.broadcast_to(values, (batch_size, *self._shape)).reshape(batch_size, -1)[
                :, self._indices
            ]

        if isinstance(distribution, Bernoulli | Binomial):
            weights = select_present(distribution.success)
        else:
            weights = select_present(distribution.mean())
        is_valid = (np.isfinite(weights) & (weights >= 0)).all(axis=1, keepdims=True)
        weights = np.where(is_valid, weights, 1.0)
        if isinstance(distribution, Bernoulli | Binomial):
            trial_counts = select_present(
                distribution.n if isinstance(distribution, Binomial) else np.ones(1)
            )
            counts = self._sample_successes(weights, trial_counts, batch_rng.rng)
        elif len(self._margins) == 1:
            (groups,) = self._margins
            counts = _sample_multinomials(np.bincount(groups, self._counts), groups, weights, batch_rng.rng)
        else:
            counts = self._sample_table(weights, batch_rng.rng)
        sample = np.zeros((batch_size, int(np.prod(self._shape))))
        sample[:, self._indices] = np.where(is_valid, counts, np.nan)
        return sample.reshape(batch_size, *self._shape)

    def _sample_successes(
        self, probabilities: np.ndarray, trial_counts: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Sample binomial counts. With one probability in a group, they are hypergeometric given their sum."""
        counts = np.zeros(probabilities.shape)
        for indices in _split_indices_by_group(self._margins[0]):
            is_constant = np.allclose(
                probabilities[:, indices], probabilities[:, indices[:1]], rtol=1e-9, atol=0
            )
            if not is_constant or np.ptp(trial_counts[:, indices], axis=0).any():
                raise self._create_error(
                    "within a held sum the chance of success varies, or the trials are redrawn",
                    "Hold the sum within groups that share one chance: hold sum(y, by=group).",
                )
            counts[:, indices] = rng.multivariate_hypergeometric(
                trial_counts[0, indices].astype(np.int64), int(self._counts[indices].sum()), size=len(counts)
            )
        return counts

    def _sample_table(self, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Sample a contingency table given both margins. Under independence this is Fisher's exact distribution."""
        rows, columns = self._margins
        table_shape = (rows.max() + 1, columns.max() + 1)
        batch_size = len(means)
        cells, cell_indices = np.unique(rows * table_shape[1] + columns, return_inverse=True)
        probabilities = np.zeros((batch_size, table_shape[0] * table_shape[1]))
        np.add.at(probabilities.T, cells[cell_indices], (means / means.sum(axis=1, keepdims=True)).T)
        probabilities = probabilities.reshape(-1, *table_shape)
        margin_products = probabilities.sum(axis=2, keepdims=True) * probabilities.sum(axis=1, keepdims=True)
        if not np.allclose(probabilities, margin_products, rtol=1e-8, atol=0):
            raise self._create_error(
                "the table is incomplete, or the model does not make its rows and columns independent",
                "Hold one margin, or the total.",
            )
        totals = [np.bincount(margin, self._counts).astype(np.int64) for margin in self._margins]
        tables = random_table.rvs(*totals, size=batch_size, random_state=rng).reshape(batch_size, -1)
        return _sample_multinomials(tables[:, cells], cell_indices, means, rng)

    def _create_error(self, reason: str, hint: str = "") -> ModelError:
        problem = f"{self._name} cannot be drawn exactly with these sums held: {reason}."
        return ModelError(problem, hint, self._location)


def _remove_implied_margins(margins: list[np.ndarray]) -> list[np.ndarray]:
    """Return the `margins` whose sums do not follow from those of a finer one, as the total does from row sums."""
    finest_margins: list[np.ndarray] = []
    for margin in sorted(margins, key=lambda groups: -groups.max()):
        if not any(_is_refinement(finer, margin) for finer in finest_margins):
            finest_margins.append(margin)
    return finest_margins


def _is_refinement(fine_groups: np.ndarray, coarse_groups: np.ndarray) -> bool:
    """Return whether each of `fine_groups` lies within one of `coarse_groups`."""
    pair_count = len(np.unique(fine_groups * (coarse_groups.max() + 1) + coarse_groups))
    return pair_count == fine_groups.max() + 1


def _split_indices_by_group(groups: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def _sample_multinomials(
    totals: np.ndarray, groups: np.ndarray, means: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Sample Poisson counts with `means`, given the `totals` of their `groups`. An impossible total gives NaN."""
    counts = np.zeros(means.shape)
    for group, indices in enumerate(_split_indices_by_group(groups)):
        mean_total = means[:, indices].sum(axis=1, keepdims=True)
        total = totals[..., group].astype(np.int64)
        sample = rng.multinomial(
            total, np.where(mean_total > 0, means[:, indices] / mean_total, 1 / len(indices))
        )
        counts[:, indices] = np.where((mean_total > 0) | (total[..., None] == 0), sample, np.nan)
    return counts
