"""Extend a proposal along curved or narrowing tails, which its own importance samples do not reach.

The profile of a coordinate is the density maximized over the other coordinates. Following it outward from
the mode gives a Laplace approximation to each segment of the tail.
"""

import math
from dataclasses import dataclass

import numpy as np

from ppc_widgets.inference.initialization.newton import MIN_LOG_DENSITY, Mode, take_newton_step
from ppc_widgets.inference.kernels.student_t_mixture import MixtureComponent, StudentTMixtureProposal
from ppc_widgets.inference.log_density import LogDensityFunction

_MAX_SEGMENT_COUNT = 8
_NEWTON_STEP_COUNT = 3
_STEP_GROWTH = 1.3
_MIN_LOG_MASS = -9.0  # of a segment, relative to the mode
_MAX_LOG_WEIGHT = 1.5  # importance weight of a segment's center, relative to the mode


@dataclass
class _Profile:
    """The last point of a profile. The basis of `mode` spans the other coordinates; `step` is the next offset."""

    mode: Mode
    step: np.ndarray


def add_tail_components(
    density: LogDensityFunction,
    proposal: StudentTMixtureProposal,
    mode: Mode,
    indices: list[int],
    step_limits: np.ndarray,
) -> StudentTMixtureProposal:
    """Return `proposal` with a component at each tail segment that it underweights.

    Parameters
    ----------
    density
        The log density. The posterior must have no reparameterized coordinates.
    proposal
        A proposal in which the component at `mode` has a weight of about 1.
    mode
        The mode with the largest mass.
    indices
        The coordinates whose profiles are followed, in both directions.
    step_limits
        The largest Newton step in each coordinate.
    """
    mode_log_weight = mode.log_density - proposal.log_density(mode.point[None])[0]
    segments = _trace_profiles(density, mode, indices, step_limits)
    for segment in sorted(segments, key=lambda segment: -segment.log_mass):
        log_weight = segment.log_density - proposal.log_density(segment.point[None])[0]
        if log_weight > mode_log_weight + _MAX_LOG_WEIGHT:
            weight = math.exp(min(segment.log_mass - mode.log_mass, 1)) + 0.01
            component = MixtureComponent(weight, segment.point, segment.basis)
            proposal = proposal.replace_components([*proposal.components, component])
    return proposal


@np.errstate(all="ignore")
def _trace_profiles(
    density: LogDensityFunction, mode: Mode, indices: list[int], step_limits: np.ndarray
) -> list[Mode]:
    """Return a normal approximation to each profile segment that has appreciable mass."""
    profiles = [*_start_profiles(mode, index) for index in indices]
    segments = []
    for _ in range(_MAX_SEGMENT_COUNT):
        if not profiles:
            break
        points = np.array([profile.mode.point + profile.step for profile in profiles])
        log_densities = np.maximum(density(points), MIN_LOG_DENSITY)
        conditional_modes = [
            Mode(point, float(log_density), profile.mode.basis)
            for point, log_density, profile in zip(points, log_densities, profiles, strict=True)
        ]
        _optimize_conditionals(density, conditional_modes, step_limits)
        continued = []
        for profile, conditional in zip(profiles, conditional_modes, strict=True):
            step = conditional.point - profile.mode.point
            basis = np.column_stack([conditional.basis, 0.6 * step])
            segment = Mode(conditional.point, conditional.log_density, basis)
            if segment.log_mass > mode.log_mass + _MIN_LOG_MASS:
                segments.append(segment)
                continued.append(_Profile(conditional, _STEP_GROWTH * step))
        profiles = continued
    return segments


def _start_profiles(mode: Mode, index: int) -> list[_Profile]:
    """Return the two profiles of coordinate `index`, with first steps of two standard deviations."""
    rotation = np.linalg.qr(mode.basis[index][:, None], mode="complete")[0]
    basis = mode.basis @ rotation  # only the first column changes the coordinate
    basis[index, 1:] = 0
    return [
        _Profile(Mode(mode.point, mode.log_density, basis[:, 1:]), sign * 2 * basis[:, 0]) for sign in (1, -1)
    ]


def _optimize_conditionals(density: LogDensityFunction, modes: list[Mode], step_limits: np.ndarray) -> None:
    for _ in range(_NEWTON_STEP_COUNT):
        active = [
            mode
            for mode in modes
            if not mode.converged and mode.log_density > MIN_LOG_DENSITY and mode.basis.size
        ]
        if active:
            take_newton_step(density, active, step_limits)
