"""The result of the mode search, which warm-up and diagnostics read."""

from dataclasses import dataclass, field

import numpy as np

from ppc_widgets.inference.initialization.newton import Mode
from ppc_widgets.inference.initialization.symmetry import SymmetryGroup
from ppc_widgets.inference.log_density import LogDensityFunction


@dataclass
class ModeSearchResult:
    """The modes of a posterior, and what the search found about its shape.

    Reparameterized coordinates are approximately standard normal by construction. A `Mode` therefore spans
    only the others, which are called direct.

    Attributes
    ----------
    dimension : int
        The number of all coordinates.
    direct_indices : ndarray
        The indices of the direct coordinates.
    step_limits : ndarray
        The largest Newton step in each direct coordinate.
    modes : list of Mode
        The modes that the walkers must cover, the one with the largest mass first.
    distinct_modes : list of Mode
        The modes that differ in more than the labels of exchangeable components.
    symmetry : SymmetryGroup or None
        The permutations of exchangeable components.
    improper_indices : ndarray
        The coordinates along which the density does not appear to be integrable.
    nonlinear_indices : list of int
        The coordinates that may have curved tails.
    unresolved_indices : list of int
        The coordinates with more modes than can be found or sampled.
    has_biased_masses : bool
        Whether `modes` omits relabeled copies on which the relative masses of `distinct_modes` depend.
    has_coupled_elements : bool
        Whether a row of the data may depend on several reparameterized elements.
    """

    dimension: int
    direct_indices: np.ndarray
    step_limits: np.ndarray
    modes: list[Mode] = field(default_factory=list)
    distinct_modes: list[Mode] = field(default_factory=list)
    symmetry: SymmetryGroup | None = None
    improper_indices: np.ndarray = field(default_factory=lambda: np.array([], int))
    nonlinear_indices: list[int] = field(default_factory=list)
    unresolved_indices: list[int] = field(default_factory=list)
    has_biased_masses: bool = False
    has_coupled_elements: bool = False

    @property
    def is_improper(self) -> bool:
        return len(self.improper_indices) > 0

    @property
    def reparameterized_indices(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.dimension), self.direct_indices)

    @property
    def coordinate_scales(self) -> np.ndarray:
        """The order of magnitude of each coordinate's standard deviation at the main mode."""
        scales = np.ones(self.dimension)
        scales[self.direct_indices] = np.abs(self.modes[0].basis).max(axis=1, initial=0)
        return scales

    def expand_points(self, direct_points: np.ndarray) -> np.ndarray:
        """Return `direct_points` with the reparameterized coordinates inserted as zeros."""
        if len(self.direct_indices) == self.dimension:
            return direct_points
        points = np.zeros((*direct_points.shape[:-1], self.dimension))
        points[..., self.direct_indices] = direct_points
        return points

    def restrict_density(self, density: LogDensityFunction) -> LogDensityFunction:
        """Return an approximation to the marginal log density of the direct coordinates.

        It averages `density` over two antithetic points, at which each reparameterized coordinate is 1 or -1.
        At 0 they would overfit their data, and the scale parameters would collapse to zero.
        """
        if len(self.direct_indices) == self.dimension:
            return density
        indices = self.reparameterized_indices
        offset = np.zeros(self.dimension)
        offset[indices] = np.random.default_rng(0).choice([-1.0, 1.0], len(indices))

        def compute_marginal(direct_points: np.ndarray) -> np.ndarray:
            points = self.expand_points(direct_points)
            return density(np.concatenate([points + offset, points - offset])).reshape(2, -1).mean(axis=0)

        return compute_marginal

    def sample_near_modes(self, count: int, scale: float, rng: np.random.Generator) -> np.ndarray:
        """Return `count` points from the modes' Laplace approximations in turn, widened by `scale`."""
        points = rng.standard_normal((count, self.dimension)) * scale
        for index, point in enumerate(points):
            mode = self.modes[index % len(self.modes)]
            point[self.direct_indices] = mode.point + mode.basis @ point[self.direct_indices]
        return points
