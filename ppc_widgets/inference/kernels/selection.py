"""The order in which kernels are tried. The sampler takes the next one only if a run fails its diagnostics."""

from collections.abc import Iterator

import numpy as np

from ppc_widgets.inference.initialization.result import ModeSearchResult
from ppc_widgets.inference.kernels.base import Kernel, TunedKernel
from ppc_widgets.inference.kernels.fixed_moves import FixedMovesKernel
from ppc_widgets.inference.kernels.hmc import HmcKernel
from ppc_widgets.inference.kernels.independence import FallbackKernel, IndependenceKernel
from ppc_widgets.inference.log_density import LogDensity
from ppc_widgets.inference.options import SamplerOptions

_MAX_FALLBACK_DIMENSION = 20  # in more dimensions, gradient-free moves do not succeed where HMC has failed


def tune_kernels(
    density: LogDensity, search: ModeSearchResult, options: SamplerOptions, rng: np.random.Generator
) -> Iterator[TunedKernel]:
    """Yield each kernel that suits `density` after its warm-up, the fastest first. There is at least one."""
    for kernel in _iterate_kernels(density, search, options):
        if kernel.is_applicable(density, search):
            tuned_kernel = kernel.run_warmup(density, search, rng)
            if tuned_kernel is not None:
                yield tuned_kernel


def _iterate_kernels(
    density: LogDensity, search: ModeSearchResult, options: SamplerOptions
) -> Iterator[Kernel]:
    """Yield the candidates. Each is created after the warm-up of the previous one, whose results it can use."""
    if options.moves is not None or search.is_improper:
        yield FixedMovesKernel(options.walkers, options.moves)
        return

    independence = IndependenceKernel(options.walkers)
    yield independence

    jump_proposal = independence.proposal if len(search.modes) > 1 else None
    hmc = HmcKernel(options.walkers, jump_proposal)
    yield hmc

    if hmc.has_gradient:
        yield hmc.create_conservative_kernel()
        if (
            independence.proposal is None
            or not density.is_cheap
            or search.dimension > _MAX_FALLBACK_DIMENSION
        ):
            return
    yield FallbackKernel(options.walkers, independence.proposal, independence.ess_fraction)
