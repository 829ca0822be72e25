"""Permutations of exchangeable components that leave the posterior density unchanged.

The sampler explores one labeling. Each draw then gets a uniformly random permutation from the symmetry
group, which gives every labeling its exact probability.
"""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ppc_widgets.inference.initialization.nonlinearity import Nonlinearity
from ppc_widgets.inference.log_density import LogDensityFunction
from ppc_widgets.inference.parameter_blocks import ParameterBlock, count_mixture_components
from ppc_widgets.inference.posterior import UnconstrainedPosterior

_MAX_COMPONENT_COUNT = 12
_MAX_CANDIDATE_COUNT = 4096
_MAX_GROUP_SIZE = 50_000

# A permutation acts on the flattened values of the blocks, followed by their reflections: 1 - p for a
# probability, which is -u for its coordinate. It is stored as the source index of each element.
type Swap = list[tuple[int, int]]


@dataclass(frozen=True)
class SymmetryGroup:
    """A group of permutations of the elements of `blocks`.

    Attributes
    ----------
    blocks
        The blocks that the permutations act on.
    permutations
        Source indices of shape (permutation, 2 * element). A complete group has the identity first.
    is_complete
        Whether `permutations` lists a whole group.
    """

    blocks: list[ParameterBlock]
    permutations: np.ndarray
    is_complete: bool = True

    @property
    def names(self) -> list[str]:
        """The names of the nodes that some permutation changes."""
        is_moved = (self.permutations != self.permutations[0]).any(axis=0)
        offsets = _get_offsets(self.blocks)
        spans = zip(self.blocks, offsets, offsets[1:], strict=False)
        return [block.name for block, start, stop in spans if is_moved[start:stop].any()]

    def permute_points(self, points: np.ndarray, permutations: np.ndarray) -> np.ndarray:
        """Return the images of `points`, of shape (permutation, point, coordinate)."""
        parts = []
        for block in self.blocks:
            part = points[:, block.span]
            parts.append(np.pad(part, ((0, 0), (0, 1))) if _is_simplex(block) else part)
        flat = np.hstack(parts)
        permuted = np.hstack([flat, -flat])[:, permutations].swapaxes(0, 1)
        images = np.repeat(points[None], len(permutations), axis=0)
        for block, part in self._split_by_block(permuted):
            if _is_simplex(block):  # the coordinates are log ratios to the last element
                part = part[..., :-1] - part[..., -1:]
            images[..., block.span] = part
        return images

    def randomize_labels(
        self, chains: Mapping[str, np.ndarray], rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Return `chains` with an independent, uniformly random permutation applied to each draw."""
        values = self.flatten_values(chains)
        selected = self.permutations[rng.integers(len(self.permutations), size=values.shape[:2])]
        return self._replace_values(chains, np.take_along_axis(values, selected, axis=-1))

    def sort_labels(self, chains: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return `chains` with each set of exchangeable elements sorted, so that labels have no effect."""
        values = self.flatten_values(chains)
        orbits = self.permutations.min(axis=0)
        for orbit in np.unique(orbits):
            values[..., orbits == orbit] = np.sort(values[..., orbits == orbit], axis=-1)
        return self._replace_values(chains, values)

    def flatten_values(self, chains: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the elements of `blocks` and their reflections, of shape (walker, step, 2 * element)."""
        parts = [chains[block.name] for block in self.blocks]
        flat = np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=-1)
        return np.concatenate([flat, 1 - flat], axis=-1)

    def _split_by_block(self, values: np.ndarray) -> Iterator[tuple[ParameterBlock, np.ndarray]]:
        """Pair each block with its part of the last axis of `values`. The reflections are dropped."""
        return zip(self.blocks, np.split(values, _get_offsets(self.blocks)[1:], axis=-1), strict=False)

    def _replace_values(self, chains: Mapping[str, np.ndarray], values: np.ndarray) -> dict[str, np.ndarray]:
        replaced = dict(chains)
        for block, part in self._split_by_block(values):
            replaced[block.name] = part.reshape(chains[block.name].shape)
        return replaced


def list_swaps(posterior: UnconstrainedPosterior, nonlinearity: Nonlinearity) -> SymmetryGroup | None:
    """Return the swaps of components that may be exchangeable, without the identity; None if there are none."""
    blocks = [
        block
        for block in posterior.blocks
        if _is_permutable(block) and (block.reparameterization is None or block.name in nonlinearity.mixture)
    ]
    component_counts = {*count_mixture_components(posterior.graph, block.name) for block in blocks}
    candidates = _list_candidates(blocks, component_counts)
    return SymmetryGroup(blocks, candidates, is_complete=False) if len(candidates) else None


def find_symmetry_group(
    posterior: UnconstrainedPosterior, density: LogDensityFunction, swaps: SymmetryGroup, points: np.ndarray
) -> SymmetryGroup | None:
    """Find the group generated by those of `swaps` that leave `density` unchanged.

    Parameters
    ----------
    posterior
        The posterior, before its reparameterization is tuned.
    density
        The log density of `posterior`.
    swaps
        The candidates, from `list_swaps`.
    points
        Points in general position with finite densities, at which candidates are tested.

    Returns
    -------
    SymmetryGroup or None
        None if only the identity leaves the density unchanged.
    """
    candidates = swaps.permutations
    for point in points[:, None]:
        values = density(np.concatenate([point, swaps.permute_points(point, candidates)[:, 0]]))
        candidates = candidates[np.abs(values[1:] - values[0]) < 1e-9 + 1e-12 * abs(values[0])]
        if not len(candidates):
            return None
    # A permutation of coordinates must be the same permutation of values, which unequal bounds prevent.
    images = np.concatenate([points[:1], swaps.permute_points(points[:1], candidates)[:, 0]])
    chains = {name: values[None] for name, values in posterior.constrain_points(images).items()}
    (elements,) = swaps.flatten_values(chains)
    count = elements.shape[1] // 2
    is_equal = np.isclose(elements[1:, :count], elements[0][candidates[:, :count]], rtol=1e-9, atol=0)
    generators = candidates[is_equal.all(axis=1)]
    return _generate_group(swaps.blocks, generators) if len(generators) else None


def _is_simplex(block: ParameterBlock) -> bool:
    return block.prototype.support.structure == "simplex"


def _is_permutable(block: ParameterBlock) -> bool:
    if block.imputed_indices is not None or block.node.value.size > _MAX_COMPONENT_COUNT**2:
        return False
    if _is_simplex(block):
        return block.node.value.ndim == 1
    return block.prototype.support.structure is None


def _get_offsets(blocks: list[ParameterBlock]) -> list[int]:
    """Return the index of each block's first element among the flattened values, followed by their number."""
    return [0, *itertools.accumulate(block.node.value.size for block in blocks)]


def _list_candidates(blocks: list[ParameterBlock], component_counts: set[int]) -> np.ndarray:
    """Return every combination of at most one swap from each set of alternatives, as permutations."""
    count = _get_offsets(blocks)[-1]
    alternatives = [swaps for swaps in _list_alternatives(blocks, component_counts) if swaps]
    groups = [alternatives]
    if math.prod(len(swaps) + 1 for swaps in alternatives) > _MAX_CANDIDATE_COUNT:
        # Test only swaps of the same two components, in sets with equally many components.
        by_index = defaultdict(list)
        for swaps in alternatives:
            for index, swap in enumerate(swaps):
                by_index[len(swaps), index].append([swap])
        groups = list(by_index.values())
    candidates = []
    for group in groups:
        combinations = itertools.product(*([[], *swaps] for swaps in group))
        for combination in itertools.islice(combinations, 1, _MAX_CANDIDATE_COUNT):
            permutation = np.arange(2 * count)
            pairs = np.array([pair for swap in combination for pair in swap])
            pairs = np.concatenate([pairs, (pairs + count) % (2 * count)])
            permutation[pairs] = pairs[:, ::-1]
            candidates.append(permutation)
    return np.array(candidates)


def _list_alternatives(blocks: list[ParameterBlock], component_counts: set[int]) -> Iterator[list[Swap]]:
    """Yield the swaps within each array, among nodes with equal priors, and of each probability with 1 - p.

    A long axis is tried only if its length is in `component_counts`, the sizes of the model's mixtures.
    """
    offsets = _get_offsets(blocks)
    by_prior = defaultdict(list)
    for block, offset in zip(blocks, offsets, strict=False):
        value = block.node.value
        prior = block.prototype
        indices = offset + np.arange(value.size).reshape(value.shape)
        arguments = tuple(arg.array.tobytes() for arg in block.distribution.args if arg.is_constant)
        by_prior[prior.name, arguments, value.shape].append(indices)
        # A vector declared by a column has one element for each level, and levels are not components.
        first_axis = int(value.coordinates is not None)
        axes = [
            np.moveaxis(indices, axis, 0)
            for axis, length in enumerate(value.shape)
            if axis >= first_axis and (length <= _MAX_COMPONENT_COUNT or length in component_counts)
        ]
        yield [_pair_elements(*rows) for axis in axes for rows in itertools.combinations(axis, 2)]
        if not value.shape and np.all(prior.support.lower == 0) and np.all(prior.support.upper == 1):
            yield [[(offset, offset + offsets[-1])]]
    for nodes in by_prior.values():
        if len(nodes) <= 6:
            yield list(_list_matchings(nodes))[1:]
        elif len(nodes) <= 2 * _MAX_COMPONENT_COUNT:
            yield [_pair_elements(*pair) for pair in itertools.combinations(nodes, 2)]


def _pair_elements(first: np.ndarray, second: np.ndarray) -> Swap:
    return list(zip(np.ravel(first).tolist(), np.ravel(second).tolist(), strict=True))


def _list_matchings(nodes: list[np.ndarray]) -> Iterator[Swap]:
    """Yield every way to swap disjoint pairs of `nodes`, the empty one first."""
    if len(nodes) < 2:
        yield []
        return
    first, *rest = nodes
    yield from _list_matchings(rest)
    for index, second in enumerate(rest):
        for swap in _list_matchings(rest[:index] + rest[index + 1 :]):
            yield _pair_elements(first, second) + swap


def _generate_group(blocks: list[ParameterBlock], generators: np.ndarray) -> SymmetryGroup:
    """Return the closure of `generators` under composition, by breadth-first search."""
    identity = np.arange(generators.shape[1])
    elements = {identity.tobytes(): identity}
    queue = deque([identity])
    while queue and len(elements) <= _MAX_GROUP_SIZE:
        for product in queue.popleft()[generators]:
            key = product.tobytes()
            if key not in elements:
                elements[key] = product.copy()  # a view would keep all the products in memory
                queue.append(elements[key])
    return SymmetryGroup(blocks, np.array(list(elements.values())), is_complete=not queue)
