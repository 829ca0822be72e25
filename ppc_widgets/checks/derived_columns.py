"""Detection of columns that were computed from an outcome, and so must not be offered as its predictors.

A strong predictor can sort the rows exactly as the outcome does, so the order alone decides nothing. A computed column
also has no noise: it is an exact transformation, its errors fill a rounding interval, or its levels meet with no gap.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ppc_widgets.runtime.backend import special

_MAX_COMBINED_ROWS = 1000
_MAX_AGREEMENT_PROBABILITY = 1e-6
_MAX_EXPECTED_CROSSINGS = 1.5
_MAX_CROSSING_RATE = 0.03  # per boundary and row of its smaller level; adjacent uniform bins have 0.08
_MIN_MONOTONE_LEVELS = 20
_MAX_GRID_POINTS = 1e5


class DerivedColumnDetector:
    """Tests columns against one outcome, alone and combined with each covariate.

    Parameters
    ----------
    outcome
        One value for each row, with NaN where it is missing.
    covariates
        The numeric columns that the model reads, such as its trials, exposure and predictors.
    """

    def __init__(self, outcome: np.ndarray, covariates: Sequence[np.ndarray]) -> None:
        self._full_outcome = _round_significand(outcome)
        rows = np.flatnonzero(np.isfinite(outcome))
        self._rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MAX_COMBINED_ROWS)).astype(int)]
        self._outcome = outcome[self._rows]
        self._covariates = [values[self._rows] for values in covariates]
        self._combinations: list[tuple[np.ndarray, list[np.ndarray]]] = []
        for values in covariates:
            self.add_covariate(values)

    def add_covariate(self, values: np.ndarray) -> None:
        """Also detect functions of the outcome's ratio, product, difference and sum with `values`."""
        covariate = values[self._rows]
        operations = (np.divide, np.multiply, np.subtract, np.add, _compute_smoothed_proportion)
        with np.errstate(all="ignore"):
            targets = [_round_significand(operation(self._outcome, covariate)) for operation in operations]
        self._combinations.append((covariate, targets))

    def is_derived(self, values: np.ndarray, *, is_numeric: bool, is_time: bool) -> bool:
        """Return whether `values`, which are level codes unless `is_numeric`, are a function of the outcome.

        If `is_time`, the outcome may increase along `values` in every row without their being its ranks.
        """
        full_column = _round_significand(values)
        column = full_column[self._rows]
        with np.errstate(all="ignore"):
            if _is_function(full_column, self._full_outcome, is_numeric, is_time):
                return True
            if is_time:
                return False
            if is_numeric and _is_unrounded(full_column, self._full_outcome):
                return True
            if is_numeric and self._completes_linear_fit(column):
                return True
            return any(
                _is_function(column, target, is_numeric, False) for target in self._get_targets(column)
            )

    def _get_targets(self, column: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the transformed outcomes of which `column` may be a function."""
        if (self._outcome < 0).any():
            yield _round_significand(np.abs(self._outcome))
        for covariate, targets in self._combinations:
            # A covariate of large scale dominates its targets, so its own functions would pass for theirs.
            if not _is_monotone(*_sort_finite_pairs(column, covariate)):
                yield from targets

    def _completes_linear_fit(self, column: np.ndarray) -> bool:
        """Return whether `column` and the covariates give the outcome exactly, as a regression's residuals do."""
        table = np.column_stack([*self._covariates, column, self._outcome])
        table = table[np.isfinite(table).all(axis=1)]
        if len(np.unique(table, axis=0)) < table.shape[1] + 4:
            return False
        table = np.nan_to_num((table - table.mean(axis=0)) / table.std(axis=0))
        errors = [
            np.std(table[:, -1] - design @ np.linalg.lstsq(design, table[:, -1])[0])
            for design in (table[:, :-1], table[:, :-2])
        ]
        return bool(errors[0] < 1e-7 and errors[1] > 1e-4)


def _compute_smoothed_proportion(successes: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Return the proportion whose logit is the empirical logit."""
    return (successes + 0.5) / (trials + 1)


def _round_significand(values: np.ndarray) -> np.ndarray:
    """Round to 12 digits, so that ratios that are equal but for floating-point error are ties."""
    significand, exponent = np.frexp(values)
    return np.ldexp(np.round(significand * 2.0**40), exponent - 40)


def _sort_finite_pairs(column: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(np.isfinite(column) & np.isfinite(target))
    rows = rows[np.argsort(target[rows])]
    return column[rows], target[rows]


def _is_monotone(column: np.ndarray, target: np.ndarray) -> bool:
    """Return whether `column` is a non-constant, weakly monotone function of the sorted `target`."""
    steps = np.diff(column)
    if not steps.any() or steps[np.diff(target) == 0].any():
        return False
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_unrounded(column: np.ndarray, outcome: np.ndarray) -> bool:
    """Return whether `outcome` is a rounded copy of `column`."""
    outcome, column = _sort_finite_pairs(outcome, column)
    return _is_monotone(outcome, column) and _is_rounded(outcome, column)


def _is_function(column: np.ndarray, target: np.ndarray, is_numeric: bool, is_time: bool) -> bool:
    """Return whether `column` is a relabeling, transformation, rounding, binning or ranking of `target`."""
    unsorted = (column, target)
    column, target = _sort_finite_pairs(column, target)
    steps = np.diff(column)
    is_tie = np.diff(target) == 0
    if not steps.any() or steps[is_tie].any():
        return False
    counts = np.unique(column, return_counts=True)[1]
    is_replicated = len(counts) <= len(column) / 2
    if is_replicated and len(np.unique(target)) == len(counts):  # the target's values under other labels
        return True
    if is_replicated and _is_design_factor(*unsorted):
        return False
    is_ordered = is_numeric and _is_monotone(column, target)
    if is_ordered and (_is_transformation(column, target) or _is_rounded(column, target)):
        return True
    if is_replicated and np.count_nonzero(steps) == len(counts) - 1:
        return _is_binned(column, target)
    if np.sum((counts / len(column)) ** 2) ** is_tie.sum() < _MAX_AGREEMENT_PROBABILITY:
        return True
    if not is_ordered or is_time:
        return False
    is_continuous = len(counts) >= _MIN_MONOTONE_LEVELS and not _find_grid_step(column)
    return _is_rank(column, target) or (is_continuous and not _is_evenly_spaced(column))


def _apply_transformations(values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the common monotone transformations that are finite on all `values`."""
    logarithm = np.log(values)
    candidates = (values, logarithm, np.log1p(values), np.sqrt(values), values**2, 1 / values)
    for transformed in (*candidates, logarithm - np.log1p(-values), np.exp(values)):
        if np.isfinite(transformed).all() and 0 < transformed.std() < np.inf:
            yield transformed


def _compute_residuals(values: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    standardized = (predictor - predictor.mean()) / predictor.std()
    centered = values - values.mean()
    return centered - standardized * np.mean(centered * standardized)


def _is_transformation(column: np.ndarray, target: np.ndarray) -> bool:
    """Return whether one is an affine function of a transformation of the other, to single precision."""
    return any(
        _compute_residuals(values, transformed).std() < 1e-6 * values.std()
        for values, other in ((column, target), (target, column))
        for transformed in _apply_transformations(other)
    )


def _find_grid_step(column: np.ndarray) -> float:
    """Return the largest decimal step of which all differences in `column` are multiples, or 0."""
    offsets = np.unique(column)[1:] - column.min()
    smallest = np.diff(offsets, prepend=0).min()
    powers = 10 ** (np.ceil(np.log10(smallest)) - np.arange(4))
    for step in (smallest, *np.outer(powers, [1, 0.5, 0.25, 0.2]).ravel()):
        multiples = offsets / step
        is_coarse = multiples[0] > 0.5 and multiples[-1] < _MAX_GRID_POINTS
        if is_coarse and np.abs(multiples - np.round(multiples)).max() < 1e-4:
            return float(step)
    return 0.0


def _is_evenly_spaced(column: np.ndarray) -> bool:
    steps = np.diff(column)
    return bool(np.ptp(steps) < 1e-6 * np.abs(steps).max())


def _is_rounded(column: np.ndarray, target: np.ndarray) -> bool:
    """Return whether the errors of `column` about a transformation of `target` exactly fill its rounding interval."""
    if len(np.unique(column)) < 4 or _is_evenly_spaced(column) or not (step := _find_grid_step(column)):
        return False
    errors = min(
        (_compute_residuals(column, values) / step for values in _apply_transformations(target)), key=np.std
    )
    # Uniform errors have sd 0.289, and the standard error of that estimate is 0.13/sqrt(n).
    return bool(np.abs(errors).max() < 0.75 and errors.std() > 0.27 - 0.3 / np.sqrt(len(errors)))


def _is_rank(column: np.ndarray, target: np.ndarray) -> bool:
    """Return whether `column` has the ranks of `target`, whose own spacing is as irregular as a random sample's."""
    row_count = len(column)
    _, starts, inverse, counts = np.unique(target, return_index=True, return_inverse=True, return_counts=True)
    conventions = (starts, starts + counts, starts + counts / 2, np.arange(len(starts)))
    is_affine = any(
        _compute_residuals(column, ranks[inverse] * 1.0).std() < 1e-6 * column.std() for ranks in conventions
    )
    if not is_affine or len(starts) < 8 or column.min() < 0 or column.max() > max(row_count, 100):
        return False
    gaps = np.diff(target[starts])
    return bool(counts.max() > 1 or np.mean(np.abs(np.diff(gaps)) / (gaps[1:] + gaps[:-1])) > 0.3)


def _is_design_factor(column: np.ndarray, target: np.ndarray) -> bool:
    """Return whether `column` repeats a fixed sequence of equal blocks down rows that are not sorted by `target`."""
    if (np.diff(target) >= 0).all() or (np.diff(target) <= 0).all():
        return False
    starts = np.flatnonzero(np.diff(column, prepend=np.nan))
    sequence = column[starts]
    period = len(np.unique(sequence))
    return not np.ptp(np.diff([*starts, len(column)])) and np.array_equal(
        sequence[period:], sequence[:-period]
    )


def _is_binned(column: np.ndarray, target: np.ndarray) -> bool:
    """Return whether the levels of `column` are intervals of the sorted `target`, with no overlap from noise."""
    boundaries = np.flatnonzero(np.diff(column)) + 1
    scales = [target, np.log(target)] if target[0] > 0 else [target]
    crossings = min((_count_expected_crossings(values, boundaries) for values in scales), key=np.sum)
    sizes = np.diff([0, *boundaries, len(target)])
    rates = crossings / np.minimum(sizes[:-1], sizes[1:])
    return bool(crossings.sum() > _MAX_EXPECTED_CROSSINGS and np.median(rates) > _MAX_CROSSING_RATE)


def _count_expected_crossings(values: np.ndarray, boundaries: np.ndarray) -> np.ndarray:
    """Return the expected number of the sorted `values` that cross each boundary, if each level were normal."""
    is_discrete = len(np.unique(values)) <= len(values) / 2
    correction = np.diff(np.unique(values)).min() / 2 if is_discrete else 0.0
    return np.array(
        [
            _count_expected_above(lower, upper[0] - correction)
            + _count_expected_above(-upper, -lower[-1] - correction)
            for lower, upper in itertools.pairwise(np.split(values, boundaries))
        ]
    )


def _count_expected_above(level: np.ndarray, limit: float) -> float:
    if not np.ptp(level):
        return 0.0
    return len(level) * float(special.ndtr((level.mean() - limit) / level.std(ddof=1)))
