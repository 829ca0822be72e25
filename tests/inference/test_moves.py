"""Each move leaves known targets invariant: walkers that start as exact draws must remain exact draws."""

from itertools import islice

import numpy as np
import pytest
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.inference.ensemble import iterate_ensemble
from ppc_widgets.inference.kernels.differential_evolution import GroupedDEMove
from ppc_widgets.inference.kernels.hmc import HamiltonianMove
from ppc_widgets.inference.kernels.independence import IndependenceMove
from ppc_widgets.inference.kernels.integrators import compile_leapfrog
from ppc_widgets.inference.kernels.mass_matrix import create_mass_matrix
from ppc_widgets.inference.kernels.student_t_mixture import MixtureComponent, StudentTMixtureProposal
from ppc_widgets.inference.log_density import LogDensityEvaluator
from ppc_widgets.inference.posterior import UnconstrainedPosterior
from ppc_widgets.runtime.progress import ignore_progress

WALKER_COUNT = 4000


def create_move(kind, density, loc, factor):
    """Return a move that is deliberately mistuned, so that only a correct acceptance rule preserves the target."""
    dimension = density.dimension
    order = np.arange(dimension)
    components = [
        MixtureComponent(0.7, loc + 0.3 * factor[:, 0], factor * 1.1),
        MixtureComponent(0.3, loc - factor[:, -1], factor * 0.8),
    ]
    if kind == "independence":
        proposal = StudentTMixtureProposal(components, order, (dimension + 1) // 2)
        return IndependenceMove(density, proposal, prefetch_steps=3)
    if kind == "antithetic":
        proposal = StudentTMixtureProposal(components[:1], order, dimension)
        return IndependenceMove(density, proposal, is_antithetic=True)
    if kind == "evolution":
        return GroupedDEMove(density, group_count=WALKER_COUNT // 8)
    rank = min(dimension, 3)
    mass_matrix = create_mass_matrix(factor * np.linspace(0.8, 1.3, dimension), order, dimension, rank)
    return HamiltonianMove(
        compile_leapfrog(density, WALKER_COUNT, rank), mass_matrix, 0.7 * dimension**-0.25, 1.5
    )


@pytest.mark.parametrize(
    "kinds",
    [["independence"], ["antithetic"], ["evolution"], ["hmc"], ["hmc", "independence", "evolution"]],
    ids="+".join,
)
@pytest.mark.parametrize(
    ("dimension", "scale", "shift"), [(1, 1.0, 0.0), (5, 1e-15, 0.0), (12, 1e-3, 2460000.5)]
)
def test_move_preserves_skewed_and_correlated_target(kinds, dimension, scale, shift):
    rng = np.random.default_rng(dimension)
    factor = scale * (np.eye(dimension) + np.tril(rng.normal(size=(dimension, dimension)), -1) * 0.3)
    inverse = np.linalg.inv(factor)
    # A flat prior and y = 0 make inverse @ (x - shift) a vector of independent Gumbel variables.
    source = f"x[{dimension}] ~ Flat()\ny ~ Gumbel(-(A @ (x - {shift})), 1)\nobserve y"
    model = ppc.Model(source, {"A": inverse if dimension > 1 else inverse[0], "y": np.zeros(dimension)})
    density = LogDensityEvaluator(UnconstrainedPosterior(model.graph), ignore_progress)
    initial_positions = shift + rng.gumbel(size=(WALKER_COUNT, dimension)) @ factor.T
    moves = [
        (create_move(kind, density, shift + factor.sum(axis=1) * 0.5, factor * 1.2), 1) for kind in kinds
    ]
    *_, state = islice(iterate_ensemble(density, moves, initial_positions, rng), 40)
    assert (state.coords != initial_positions).any(axis=1).mean() > 0.8
    whitened = (state.coords - shift) @ inverse.T
    assert stats.kstest(whitened.ravel(), stats.gumbel_r.cdf).pvalue > 0.001
    assert abs(whitened.var() / (np.pi**2 / 6) - 1) < 4.5 * np.sqrt(4.4 / whitened.size)
