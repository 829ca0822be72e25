"""Moran's I, and the spatial weights between rows that it uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.spatial import KDTree

from ppc_widgets.errors import ModelError
from ppc_widgets.graph.ops.statistics import Statistic, fill_excluded, reduce_count, subtract_mean
from ppc_widgets.runtime.backend import Array, xp


@dataclass(frozen=True)
class SpatialWeights:
    """Sparse weights between sites. Each applies to every pair of distinct rows at its two sites.

    Attributes
    ----------
    rows : ndarray
        The indices of the rows that have a site, sorted by site.
    boundaries : ndarray
        Site i has `rows[boundaries[i]:boundaries[i + 1]]`.
    first_sites, second_sites, weights : ndarray
        The two sites and the weight of each pair.
    """

    rows: np.ndarray
    boundaries: np.ndarray
    first_sites: np.ndarray
    second_sites: np.ndarray
    weights: np.ndarray

    def sum_products(self, x: Array) -> Array:
        """Return the weighted sum of x[i] * x[j] over pairs of distinct rows."""
        totals = self._sum_by_site(x)
        products = (totals[..., self.first_sites] * totals[..., self.second_sites]) @ self.weights
        is_diagonal = self.first_sites == self.second_sites
        squares = self._sum_by_site(x * x)[..., self.first_sites[is_diagonal]]
        return products - squares @ self.weights[is_diagonal]

    def _sum_by_site(self, x: Array) -> Array:
        if len(self.boundaries) > len(self.rows):  # each site has one row
            return x[..., self.rows]
        cumulative_sums = xp.cumsum(x[..., self.rows], axis=-1)[..., self.boundaries[1:] - 1]
        return xp.diff(cumulative_sums, axis=-1, prepend=0.0)


def build_spatial_weights(arrays: Sequence[np.ndarray], k: int) -> SpatialWeights:
    """Return the weights in `arrays`: one weight matrix, or two coordinates for each row's `k` nearest neighbors."""
    if len(arrays) == 1:
        (matrix,) = arrays
        size = len(matrix)
        first, second = np.nonzero(np.nan_to_num(matrix) * (1 - np.eye(size)))
        return SpatialWeights(np.arange(size), np.arange(size + 1), first, second, matrix[first, second])
    rows = np.flatnonzero(np.isfinite(np.asarray(arrays)).all(axis=0))
    if len(rows) < 2:
        raise ModelError(f"moran needs at least 2 rows with finite coordinates, but got {len(rows)}.")
    sites, site_indices, counts = np.unique(
        np.column_stack(arrays)[rows], axis=0, return_inverse=True, return_counts=True
    )
    pairs = _compute_nearest_weights(sites, counts, min(k, len(rows) - 1))
    return SpatialWeights(rows[np.argsort(site_indices)], np.append(0, np.cumsum(counts)), *pairs)


def _compute_nearest_weights(
    sites: np.ndarray, counts: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return pairs of sites and their weights, given the row `counts` of the `sites`.

    Rows that tie at the k-th distance share the remaining weight equally, so row order has no effect.
    """
    tree = KDTree(sites)
    indices = np.arange(len(sites))
    distances, nearest = tree.query(sites, np.arange(1, min(k + 1, len(sites)) + 1))
    radii = distances[indices, np.argmax(np.cumsum(counts[nearest], axis=1) > k, axis=1)]
    tolerance = 16 * np.spacing(np.abs(sites).max())  # equal distances on a decimal grid differ by rounding
    matches = tree.query_ball_point(sites, radii + tolerance)
    first = np.repeat(indices, [len(match) for match in matches])
    second = np.concatenate(matches)
    row_counts = counts[second] - (first == second)
    is_tied = np.linalg.norm(sites[first] - sites[second], axis=1) >= radii[first] - tolerance
    tie_weights = (k - np.bincount(first, row_counts * ~is_tied)) / np.bincount(first, row_counts * is_tied)
    has_rows = row_counts > 0
    return first[has_rows], second[has_rows], np.where(is_tied, tie_weights[first], 1.0)[has_rows]


def create_moran_statistic(weights: SpatialWeights) -> Statistic:
    """Return Moran's I with `weights`, as a statistic for `apply_reduction`."""

    def compute_moran(x: Array, included: Array | None) -> Array:
        deviations = fill_excluded(subtract_mean(x, included), included, 0.0)
        total_weight = weights.sum_products(np.ones(x.shape[-1]) if included is None else included * 1.0)
        scale = reduce_count(x, included) / total_weight
        return scale * weights.sum_products(deviations) / xp.sum(deviations**2, axis=-1)

    return compute_moran
