"""Fit the proposal of the independence move: to the modes, to importance samples, or to MCMC draws."""

import math

import numpy as np

from ppc_widgets.inference.initialization.newton import Mode, estimate_derivatives
from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.kernels.base import WARMUP_STAGE
from ppc_widgets.inference.kernels.student_t_mixture import MixtureComponent, StudentTMixtureProposal
from ppc_widgets.inference.kernels.tail_components import add_tail_components
from ppc_widgets.inference.log_density import LogDensity

_TARGET_ESS_FRACTION = 0.55  # of an importance sample; adaptation stops above it
_MAX_PROFILED_DIMENSION = 8  # the cost of profiling the tails grows with the cube of the dimension
_MAX_GROWING_DIMENSION = 30  # in more dimensions, adaptation adds no components
_MAX_DENSE_DIMENSION = 40  # in more dimensions, reparameterized coordinates count as uncorrelated
_ACCEPTANCE_SAMPLE_SIZE = 200


def create_initial_proposal(density: LogDensity, search: ModeSearchResult) -> StudentTMixtureProposal:
    """Return a mixture of the modes' Laplace approximations, extended along a small nonlinear model's tails."""
    main_mode = search.modes[0]
    order = np.concatenate([search.direct_indices, search.reparameterized_indices])
    components = []
    for mode in search.modes:
        weight = math.exp(min(mode.log_mass - main_mode.log_mass, 5)) + 0.01
        components.append(MixtureComponent(weight, *_compute_laplace_approximation(density, mode, order)))
    proposal = StudentTMixtureProposal(components, order, len(search.direct_indices))
    is_small = not len(search.reparameterized_indices) and search.dimension <= _MAX_PROFILED_DIMENSION
    if not (search.nonlinear_indices and is_small):
        return proposal
    return add_tail_components(
        density.evaluate_ignoring_errors, proposal, main_mode, search.nonlinear_indices, search.step_limits
    )


def _compute_laplace_approximation(
    density: LogDensity, mode: Mode, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and a square root of the covariance at `mode`, with the coordinates in `order`.

    The square root is block triangular: the reparameterized coordinates, which come last, are a regression on
    the direct ones. If the Hessian is not negative definite, they are independent standard normals.
    """
    direct_count = len(mode.point)
    dimension = len(order)
    basis = np.eye(dimension)
    basis[:direct_count, :direct_count] = mode.basis
    center = np.concatenate([mode.point, np.zeros(dimension - direct_count)])
    if direct_count == dimension:
        return center, basis
    inverse_order = np.argsort(order)
    rows, columns = np.triu_indices(dimension, 1)
    is_estimated = (columns >= direct_count) & ((rows < direct_count) | (dimension <= _MAX_DENSE_DIMENSION))
    _, precisions = estimate_derivatives(
        lambda points: density(points[:, inverse_order]),
        center[None],
        density(center[None, inverse_order]),
        basis[None],
        (rows[is_estimated], columns[is_estimated]),
    )
    try:
        covariance: np.ndarray = np.linalg.inv(precisions[0])
        root: np.ndarray = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return center, basis
    return center, basis @ root


def tune_proposal(
    density: LogDensity,
    proposal: StudentTMixtureProposal,
    rng: np.random.Generator,
    extended_adaptation: bool,
) -> tuple[StudentTMixtureProposal, float]:
    """Refit `proposal` by adaptive importance sampling, and return the best iterate with its ESS fraction.

    With `extended_adaptation`, there are more rounds, and a poor proposal is not abandoned early.
    """
    sample_size = (512 if density.is_cheap else 192) + 8 * min(proposal.dimension, 50)
    samples = []
    sample_weights = []
    best_proposal = proposal
    best_fraction = 0.0
    for round_index in range(10 if extended_adaptation else 6):
        density.report_progress(0.05 + 0.01 * round_index, WARMUP_STAGE)
        points = proposal.sample(rng, sample_size)
        log_weights = density(points) - proposal.log_density(points)
        if not np.isfinite(log_weights).any():
            break
        weights = np.exp(log_weights - log_weights.max())
        ess_fraction = float(weights.sum() ** 2 / (weights @ weights) / sample_size)
        if (
            ess_fraction > 0.8 * best_fraction
        ):  # a later proposal is fitted to more points, so it wins a near tie
            best_proposal = proposal
            best_fraction = ess_fraction
        if round_index == 0 and _is_normal(proposal, points, log_weights):
            # Heavy tails would only lower the acceptance rate.
            return StudentTMixtureProposal(
                proposal.components, proposal.order, proposal.direct_count, 40.0
            ), 0.9
        if ess_fraction > _TARGET_ESS_FRACTION + (0.15 if round_index == 0 else 0):
            break
        if not extended_adaptation and best_fraction < 0.02 * round_index**1.5:
            break
        # Truncation keeps a single point from dominating the fit. Each sample's weights sum to its ESS.
        truncated = np.minimum(weights, weights.mean() * np.sqrt(sample_size))
        samples.append(points)
        sample_weights.append(truncated * truncated.sum() / (truncated @ truncated))
        if round_index >= 1 and proposal.dimension <= _MAX_GROWING_DIMENSION:
            proposal = proposal.add_component(points[np.argmax(weights)])
        for _ in range(1 if len(proposal.components) == 1 else 3):
            proposal = proposal.refit_components(np.concatenate(samples), np.concatenate(sample_weights))
    return best_proposal, best_fraction


def _is_normal(proposal: StudentTMixtureProposal, points: np.ndarray, log_weights: np.ndarray) -> bool:
    """Return whether the target equals the normal with the location and scale of a one-component `proposal`."""
    if len(proposal.components) > 1:
        return False
    squared_distances = (proposal.components[0].whiten_points(points[:, proposal.order]) ** 2).sum(axis=1)
    log_ratios = log_weights + proposal.log_density(points) + squared_distances / 2
    return bool(np.ptp(log_ratios[squared_distances < 25 + 2 * proposal.dimension]) < 1)


def fit_proposal_to_draws(
    density: LogDensity,
    proposal: StudentTMixtureProposal,
    draws: np.ndarray,
    log_densities: np.ndarray,
    rng: np.random.Generator,
) -> tuple[StudentTMixtureProposal, float]:
    """Refit `proposal` to MCMC `draws` with `log_densities`, and return it with its estimated acceptance rate."""
    for round_index in range(8):
        if round_index in (2, 5) and proposal.dimension <= _MAX_GROWING_DIMENSION:
            proposal = proposal.add_component(draws[np.argmax(log_densities - proposal.log_density(draws))])
        proposal = proposal.refit_components(draws, np.ones(len(draws)), relative_ess=0.3)
    proposed = proposal.sample(rng, _ACCEPTANCE_SAMPLE_SIZE)
    proposed_log_weights = density(proposed) - proposal.log_density(proposed)
    current_log_weights = (log_densities - proposal.log_density(draws))[-_ACCEPTANCE_SAMPLE_SIZE:]
    log_ratios = proposed_log_weights[:, None] - current_log_weights
    return proposal, float(np.exp(np.minimum(log_ratios, 0)).mean())
