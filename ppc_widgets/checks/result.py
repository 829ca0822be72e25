"""`TestResult`: the tail probabilities of a test statistic, and their wording."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ppc_widgets.reporting.report import Report, ReportContent, format_convergence_warnings
from ppc_widgets.stats.p_values import TailProbabilities, compute_tail_probabilities
from ppc_widgets.text import format_list
lazy from ppc_widgets.plots.figures.statistic import Figure, plot_test_statistic

# A statistic that the fit reproduces by construction has a fraction of 0.5, with a standard error of 0.03.
_MATCHED_VARIANCE_FRACTION = 0.38

# A float for a scalar statistic, else an array with the statistic's shape. Only the caller knows which.
type ScalarOrArray = Any


class TestResult(Report):
    """The comparison of a realized test statistic T(y, θ) with its replications T(y_rep, θ_rep).

    `Fit.test` and `Fit.discrepancy` return one. For a pair or a vector, each number here is an array.

    Parameters
    ----------
    name, expression, observed, replicated, rows, description, warnings
        As the attributes below.
    positions : ndarray
        The relative position of each replication's draw in the chains, from 0 to 1, for the Monte Carlo error.
    is_discrepancy : bool
        Whether `replicated` holds a discrepancy, which is compared with zero.
    estimate_draw_variance_fraction : callable
        Returns the fraction of the variance of T that the posterior draw determines, for `detects_little`.

    Attributes
    ----------
    name, expression : str
        The name of the test, and the source of T.
    observed : float, ndarray or None
        T(y, θ). It has a value for each replication if T involves parameters, and is None without data.
    replicated : ndarray
        T(y_rep, θ_rep), with shape (n, *shape).
    n : int
        The number of replications.
    p_greater, p_tie, p_less, p_undefined : float or ndarray
        The fractions of replications that are greater than `observed`, equal, less and NaN. They sum to 1.
    mcse : float or ndarray
        The Monte Carlo standard error of `p_value`.
    undefined : int or ndarray
        The number of replications in which T is NaN.
    rows : tuple of str or None
        The labels of a vector's elements.
    description : str
        What a replication redraws.
    warnings : tuple of str
        The diagnostic problems of the fit.

    Examples
    --------
    >>> result = fit.test("max(y)", 1000, seed=1)
    >>> result.observed, result.replicated.shape
    (6.0, (1000,))
    >>> result.p_value < 0.05
    True
    """

    __test__ = False  # tells pytest not to collect this class

    def __init__(
        self,
        name: str,
        expression: str,
        observed: np.ndarray | None,
        replicated: np.ndarray,
        positions: np.ndarray,
        *,
        rows: tuple[str, ...] | None,
        description: str,
        warnings: tuple[str, ...],
        is_discrepancy: bool,
        estimate_draw_variance_fraction: Callable[[], float],
    ) -> None:
        self.name = name
        self.expression = expression
        self.rows = rows
        self.description = description
        self.warnings = warnings
        self.observed = None if observed is None else _unwrap_scalar(observed)
        self.replicated = replicated
        self.n = len(replicated)
        self._is_discrepancy = is_discrepancy
        self._estimate_draw_variance_fraction = estimate_draw_variance_fraction
        if observed is None:
            nan = np.full(replicated.shape[1:], np.nan)
            self._realized = nan
            probabilities = TailProbabilities(nan, nan, nan, np.isnan(replicated).mean(axis=0), nan)
        else:
            self._realized = observed
            probabilities = compute_tail_probabilities(replicated, observed, positions)
        self.p_greater, self.p_tie, self.p_less, self.p_undefined, self.mcse = map(
            _unwrap_scalar, probabilities
        )
        self.undefined = np.rint(probabilities.undefined * self.n).astype(int)[()]

    @property
    def p_value(self) -> ScalarOrArray:
        """`p_greater + p_tie / 2`. Near 0 or near 1, the model does not reproduce T."""
        return _unwrap_scalar(np.where(self.p_undefined == 1, np.nan, self.p_greater + self.p_tie / 2))

    @property
    def two_sided(self) -> float:
        """A conservative two-sided p-value of a scalar T. Ties, NaN and the data themselves count as extreme."""
        extreme_fraction = 1 - max(self.p_greater, self.p_less)
        return min(1.0, 2 * (extreme_fraction * self.n + 1) / (self.n + 1))

    @property
    def misfit(self) -> ScalarOrArray:
        """The mean of `observed - replicated`, in the units of T."""
        return _unwrap_scalar(np.ma.filled(self._differences.mean(axis=0), np.nan))

    @property
    def z(self) -> ScalarOrArray:
        """`misfit` divided by the standard deviation of `observed - replicated`."""
        with np.errstate(all="ignore"):
            return _unwrap_scalar(np.divide(self.misfit, np.ma.filled(self._differences.std(axis=0), np.nan)))

    @cached_property
    def detects_little(self) -> bool:
        """Whether the fit reproduces T by construction, as estimated from pairs of replications."""
        is_central = self._is_scalar and abs(self.p_value - 0.5) < 0.08 + 3 * self.mcse
        return bool(is_central and self._estimate_draw_variance_fraction() > _MATCHED_VARIANCE_FRACTION)

    @property
    def headline(self) -> str:
        """The result in a phrase, such as "p = 0.21 ± 0.01"."""
        if self.observed is None:
            return "no data to compare"
        if self._is_scalar:
            return self._format_p_value(())
        if self.replicated.shape[1:] == (2,):
            return "; ".join(self._format_p_value((index,)) for index in range(2))
        extreme_count = self._find_extreme_elements().sum()
        return f"{extreme_count:,} of {self.replicated[0].size:,} outside the central 95% of replications"

    @property
    def details(self) -> tuple[str, ...]:
        """Sentences on the size of the misfit, ties, undefined replications and the power of the test."""
        messages = []
        if self._is_scalar:
            messages.append(self._format_interval())
            if self.p_tie > 0.001:
                messages.append(
                    f"Greater {self.p_greater:.1%}, tied {self.p_tie:.1%}, less {self.p_less:.1%}. A tie counts half."
                )
        elif self.rows and len(self.rows) > 2 and self._find_extreme_elements().any():
            messages.append(f"Outside: {format_list(np.array(self.rows)[self._find_extreme_elements()])}.")
        # An element of a vector that is always undefined is a missing row.
        undefined_count = np.max(self.undefined, initial=0, where=(self.undefined < self.n) | self._is_scalar)
        if undefined_count:
            messages.append(
                f"Undefined in {undefined_count:,} of {self.n:,} replications, which count as neither greater nor less."
            )
        if self.detects_little:
            messages.append("The fit reproduces this by construction, so it can detect little.")
        return tuple(message for message in messages if message)

    def figure(self) -> Figure:
        """Plot the replicated values of T against the realized ones.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> figure = fit.test("max(y)", 200, seed=1).figure()
        """
        return plot_test_statistic(self._realized, self.replicated, self.expression, self.rows)

    def build_content(self) -> ReportContent:
        messages = [
            *format_convergence_warnings(self.warnings),
            *self.warnings[1:],
            *self.details,
            self.description,
        ]
        return ReportContent(f"{self.name}: {self.headline}", messages)

    @property
    def _is_scalar(self) -> bool:
        return self.replicated.ndim == 1

    @cached_property
    def _differences(self) -> np.ma.MaskedArray:
        with np.errstate(invalid="ignore"):
            return np.ma.masked_invalid(self._realized - self.replicated)

    def _find_extreme_elements(self) -> np.ndarray:
        """Return a mask of the elements whose realized value is outside the central 95% of the replications."""
        return (np.minimum(self.p_greater, self.p_less) + self.p_tie < 0.025) & (self.p_undefined < 0.5)

    def _format_p_value(self, index: tuple[int, ...]) -> str:
        """Format the p-value of the element `index`, with as many decimals as its Monte Carlo error warrants."""
        greater, tie, less, mcse = (
            np.asarray(values)[index] for values in (self.p_greater, self.p_tie, self.p_less, self.mcse)
        )
        if greater + tie + less == 0:
            return f"undefined in all {self.n:,} replications"
        if greater + tie == 0 or less + tie == 0:
            return f"0 of {self.n:,} replications are as {'large' if less else 'small'}"
        if mcse >= 0.005:
            decimals = 2
        elif mcse >= 0.0005:
            decimals = 3
        else:
            decimals = 4
        return f"p = {greater + tie / 2:.{decimals}f} ± {mcse:.{decimals}f}"

    def _format_interval(self) -> str:
        """Describe the central 95% interval of a scalar T, and the realized value's distance from its mean."""
        finite_values = self.replicated[np.isfinite(self.replicated)]
        if not finite_values.size:
            return ""
        lower, upper = np.quantile(finite_values, [0.025, 0.975])
        digits = 6
        if upper > lower:  # enough to distinguish the two bounds
            relative_magnitude = max(abs(lower), abs(upper)) / (upper - lower)
            digits = int(np.clip(2 + np.ceil(np.log10(relative_magnitude)), 3, 15))
        interval = f"between {_format_number(lower, digits)} and {_format_number(upper, digits)}"
        if self.observed is None or self._is_discrepancy:
            return f"95% of its values lie {interval}."
        realized = _format_number(np.nanmean(self._realized), digits)
        if self._realized.ndim:
            realized += " on average"
        message = f"95% of replications lie {interval}, and the data give {realized}."
        if np.isfinite(self.z):
            message += f" That is {abs(self.z):.1f} sd {'above' if self.z > 0 else 'below'} their mean."
        return message


def _unwrap_scalar(values: np.ndarray) -> ScalarOrArray:
    return float(values) if np.ndim(values) == 0 else values


def _format_number(number: float, digits: int) -> str:
    """Format `number` with `digits` significant digits, a true minus sign, and no exponent below 1e9."""
    magnitude = abs(number)
    text = f"{magnitude:,.0f}" if 10**digits <= magnitude < 1e9 else f"{magnitude:.{digits}g}"
    return f"−{text}" if number < 0 else text
