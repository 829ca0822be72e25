"""`Loo`: the result of cross-validation, with a public `Lineup` of its LOO-PIT values."""

from dataclasses import fields
from typing import Self

from ppc_widgets.api.external import lineup
from ppc_widgets.api.lineup import Lineup
from ppc_widgets.comparison.loo import LooResult
from ppc_widgets.runtime.rng import Seed, create_rng

_UNIFORM_SAMPLE_COUNT = 99


class Loo(LooResult):
    """The cross-validated predictions of a fit, as `Fit.loo` returns them.

    Attributes
    ----------
    elpd, se, mcse : float
        The expected log predictive density, its standard error, and its Monte Carlo standard error. `elpd` is
        NaN if a refit failed.
    pointwise, pareto_k, refitted : ndarray
        For each row or group: its log predictive density, the tail shape of its importance weights, and whether
        its value comes from refits.
    labels : list of str
        The name of each row or group.
    pit : ndarray
        Each row's probability integral transform, which is uniform under a calibrated model.

    Examples
    --------
    >>> regression_fit.loo(seed=1).pointwise.shape
    (50,)
    """

    @classmethod
    def wrap_result(cls, result: LooResult) -> Self:
        """Return the public interface of `result`."""
        return cls(**{field.name: getattr(result, field.name) for field in fields(result)})

    def lineup(self, show: str = "hist(y)", seed: Seed = None, open: bool = False) -> Lineup:
        """Hide the LOO-PIT values among samples of uniform values.

        Parameters
        ----------
        show : str, default "hist(y)"
            The display, in which the values are called `y`.
        seed : int or SeedSequence, optional
            Makes the uniform samples and the data's position reproducible.
        open : bool, default False
            Whether the data are labeled from the start.

        Returns
        -------
        Lineup

        Examples
        --------
        >>> len(regression_fit.loo(seed=1).lineup(seed=1).panels)
        20
        """
        uniform_samples = create_rng(seed, "uniform").random((_UNIFORM_SAMPLE_COUNT, len(self.units)))
        return lineup(self.pit, uniform_samples, show, seed=seed, open=open)
