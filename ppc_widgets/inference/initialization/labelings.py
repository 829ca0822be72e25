"""Modes that differ only in the labels of components: find them, identify them, and list those to sample."""

import numpy as np

from ppc_widgets.inference.initialization.newton import SAME_MODE_DISTANCE, Mode, maximize_newton, merge_modes
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.initialization.symmetry import SymmetryGroup
from ppc_widgets.inference.log_density import LogDensityFunction

_MAX_IMAGE_COUNT = 48  # relabeled copies in a proposal
_OVERLAP_DISTANCE = 8.0  # Mahalanobis distance within which walkers diffuse to another labeling
_MAX_LOG_DENSITY_DROP = 15.0  # of a relabeled mode that may still have appreciable mass
_MAX_RELABELED_COUNT = 150
_MAX_MASS_ERROR = 0.01  # relative to the main mode


def add_relabeled_modes(
    density: LogDensityFunction, swaps: SymmetryGroup, modes: list[Mode], search: ModeSearchResult
) -> tuple[list[Mode], bool]:
    """Add the modes that `swaps` reach when components are nearly exchangeable, as under unequal priors.

    Returns the modes in order of decreasing density, and whether all such modes were visited.
    """
    max_count = len(modes) + _MAX_RELABELED_COUNT
    queue = modes[:1]
    visited = [modes[0].log_density]  # equal densities identify a labeling and its exact symmetries
    while queue and len(modes) <= max_count:
        mode, *queue = queue
        points = _list_image_points(swaps, mode, search)
        log_densities = density(points)
        starts = []
        indices = np.flatnonzero(log_densities > modes[0].log_density - _MAX_LOG_DENSITY_DROP)
        for index in indices[_is_separated(density, mode, points[indices], log_densities[indices])]:
            if np.abs(np.subtract(visited, log_densities[index])).min() > 1e-6:
                visited.append(log_densities[index])
                image = _permute_mode(swaps, mode, swaps.permutations[index], search)
                starts.append(Mode(image.point, float(log_densities[index]), image.basis))
        optimized = maximize_newton(density, starts, 40, search.step_limits)
        known_points = np.array([known.point for known in modes])
        added = [new for new in optimized if new.compute_distances(known_points).min() > SAME_MODE_DISTANCE]
        modes = sorted([*modes, *added], key=lambda mode: -mode.log_density)
        visited += [new.log_density for new in added]
        queue += added
    return modes, not queue


def has_relabeled_mode(
    density: LogDensityFunction, group: SymmetryGroup, mode: Mode, search: ModeSearchResult
) -> bool:
    """Return whether a permutation maps `mode` to another mode, unlike one of groups that have equal data."""
    points = _list_image_points(group, mode, search)[:_MAX_RELABELED_COUNT]  # generators come first
    return bool(_is_separated(density, mode, points, np.full(len(points), mode.log_density)).any())


def align_labels(group: SymmetryGroup, modes: list[Mode], search: ModeSearchResult) -> list[Mode]:
    """Return one mode for each set of `modes` that differ only in labels, each labeled to be nearest to the first."""
    aligned = [modes[0]]
    for mode in modes[1:]:
        distances = modes[0].compute_distances(_list_image_points(group, mode, search))
        aligned.append(_permute_mode(group, mode, group.permutations[np.argmin(distances)], search))
    return sorted(merge_modes(aligned), key=lambda mode: -mode.log_mass)


def list_labelings(group: SymmetryGroup, modes: list[Mode], search: ModeSearchResult) -> list[Mode] | None:
    """Return `modes` and the relabeled copies that the proposal must cover; None if there are too many.

    The relative masses are right if every mode has the same number of copies among the result. That is all
    copies if there are few, and otherwise those that overlap the mode, which the walkers reach in any case.
    """
    if len(modes) > 1:
        all_labelings = _list_images(group, modes, [group.permutations] * len(modes), search)
        if all_labelings is not None:
            return all_labelings
    overlapping = [group.permutations[_find_overlapping_images(group, mode, search)] for mode in modes]
    if len({len(permutations) for permutations in overlapping}) > 1:
        return None
    return _list_images(group, modes, overlapping, search)


def has_biased_masses(group: SymmetryGroup, modes: list[Mode], search: ModeSearchResult) -> bool:
    """Return whether sampling only one labeling of each of `modes` can misstate their masses appreciably.

    Where k copies of a mode overlap, the walkers cover all of them, which overweights it by up to a factor of k.
    """
    if len(modes) == 1:
        return False
    overlap_count = max(int(_find_overlapping_images(group, mode, search).sum()) for mode in modes)
    minor_mass = sum(np.exp(mode.log_mass - modes[0].log_mass) for mode in modes[1:])
    return bool(minor_mass * (overlap_count - 1) > _MAX_MASS_ERROR)


def _list_images(
    group: SymmetryGroup, modes: list[Mode], permutations_by_mode: list[np.ndarray], search: ModeSearchResult
) -> list[Mode] | None:
    """Return the distinct images of each of `modes` under its permutations; None if there are too many."""
    images: list[Mode] = []
    for mode, permutations in zip(modes, permutations_by_mode, strict=True):
        if len(images) + len(permutations) > _MAX_IMAGE_COUNT:
            return None
        images += merge_modes(
            [_permute_mode(group, mode, permutation, search) for permutation in permutations]
        )
    return images


def _find_overlapping_images(group: SymmetryGroup, mode: Mode, search: ModeSearchResult) -> np.ndarray:
    """Return a mask of the permutations whose image of `mode` walkers can reach from `mode`."""
    return mode.compute_distances(_list_image_points(group, mode, search)) < _OVERLAP_DISTANCE


def _is_separated(
    density: LogDensityFunction, mode: Mode, points: np.ndarray, log_densities: np.ndarray
) -> np.ndarray:
    """Return whether the density midway between `mode` and each of `points` is below that at both endpoints."""
    if not len(points):
        return np.zeros(0, bool)
    return density((mode.point + points) / 2) < np.minimum(log_densities, mode.log_density) - 0.1


def _list_image_points(group: SymmetryGroup, mode: Mode, search: ModeSearchResult) -> np.ndarray:
    """Return the direct coordinates of `mode` under each permutation of `group`."""
    images = group.permute_points(search.expand_points(mode.point[None]), group.permutations)
    return images[:, 0, search.direct_indices]


def _permute_mode(
    group: SymmetryGroup, mode: Mode, permutation: np.ndarray, search: ModeSearchResult
) -> Mode:
    """Return the image of `mode`. A permutation is linear in the coordinates, so it also maps the basis."""
    vectors = search.expand_points(np.vstack([mode.point, mode.basis.T]))
    images = group.permute_points(vectors, permutation[None])[0][:, search.direct_indices]
    return Mode(images[0], mode.log_density, images[1:].T, mode.converged)
