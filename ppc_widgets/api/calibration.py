"""The results of fake-data studies that give access to a public `Fit`."""

from dataclasses import dataclass
from typing import Self

from ppc_widgets.api.fit import Fit
from ppc_widgets.calibration.recovery import RecoveryResult, recover_parameters
from ppc_widgets.calibration.sbc import SbcResult


@dataclass(frozen=True, repr=False, eq=False)
class Recovery(RecoveryResult):
    """One simulated data set and its fit, as `Model.pretend` returns them.

    Attributes
    ----------
    truth : dict of str to ndarray
        The parameter values that generated the data.
    data : dict of str to ndarray
        The predictors and the simulated outcomes.
    fit : Fit
        An ordinary fit of those data.

    Examples
    --------
    >>> recovery = model.pretend({"mu": 2}, seed=1)
    >>> recovery.data["y"].shape
    (3,)
    """

    fit: Fit

    @classmethod
    def wrap_result(cls, result: RecoveryResult) -> Self:
        """Return `result` with the public interface of its fit."""
        return cls(result.truth, result.data, result.source, Fit(result.source))


class SbcStudy(SbcResult):
    """A study by simulation-based calibration, as `Model.fake_data` returns it.

    Attributes
    ----------
    ok : bool
        Whether the ranks are compatible with uniformity.
    faults : dict of str to str
        What is wrong with the draws of each element that fails.
    ranks, truths, estimates, errors : dict of str to ndarray
        An array (run, *shape) for each parameter, each tracked expression and "log_likelihood".
    coverage : dict
        For each quantity, the coverage of its central 50% and 90% intervals.
    seeds, failures : tuple
        The seeds of the runs that gave a result, and the runs that gave none.

    Examples
    --------
    >>> model.fake_data(runs=3, seed=1).ranks["mu"].shape
    (3,)
    """

    def rerun(self, seed: int) -> Recovery:
        """Repeat one run with the built-in sampler, to inspect its data and its fit.

        Parameters
        ----------
        seed : int
            One of `seeds`, or the seed of one of `failures`.

        Returns
        -------
        Recovery

        Examples
        --------
        >>> study = model.fake_data(runs=2, seed=1)
        >>> summary = study.rerun(study.seeds[0]).fit.summary()
        """
        return Recovery.wrap_result(recover_parameters(self._problem.simulator, None, seed))
