"""Axis ranges and ticks that all panels share.

Each range is a symmetric function of the panels, so that no axis identifies the data.
"""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.plots.spec import Variable

MAX_MAGNITUDE = 1e150  # coordinate transforms overflow above this magnitude, or below its reciprocal
MAX_SAMPLE_SIZE = 200_000
MAX_UNTRIMMED_INTEGER_RANGE = 60

# Outlier fences, as multiples of the 10% to 90% range of all panels. A few outliers are worth extending the axis
# for, since they are often the misfit. A heavy tail is not: it would compress most values into one bin.
FAR_FENCE = 6.0
NEAR_FENCE = 2.5
HEAVY_TAIL_FRACTION = 0.001  # a tail is heavy if more than this fraction of values lies outside the far fence


@dataclass(frozen=True)
class Ticks:
    """The tick positions and labels of one axis."""

    positions: tuple[float, ...]
    labels: tuple[str, ...]
    title: str  # the axis label, with any offset that was subtracted from the tick labels


@dataclass(frozen=True)
class AxisScale:
    """One axis. Values from `lower` to `upper` are drawn at their position; others are marked at the boundary."""

    label: str
    lower: float
    upper: float
    integer: bool = False
    names: tuple[str, ...] | None = None  # the category names of the values 0, 1, ...
    margins: tuple[float, float] = (0.05, 0.05)  # below and above, as fractions of the range

    @property
    def limits(self) -> tuple[float, float]:
        """The axis limits, margins included."""
        width = self.upper - self.lower
        return self.lower - self.margins[0] * width, self.upper + self.margins[1] * width

    def interpolate(self, fraction: float) -> float:
        """Return the value at `fraction` of the distance between the limits."""
        start, end = self.limits
        return start + fraction * (end - start)

    def clip(self, values: ArrayLike) -> np.ndarray:
        """Return `values` limited to the range from `lower` to `upper`."""
        return np.clip(np.asarray(values), self.lower, self.upper)

    def contains(self, values: np.ndarray) -> np.ndarray:
        """Return the mask of the `values` that lie from `lower` to `upper`."""
        return (values >= self.lower) & (values <= self.upper)

    def compute_ticks(self, max_characters: int) -> Ticks:
        """Return ticks at round values whose labels fit in a line of `max_characters`."""
        if self.names is not None:
            return self._compute_named_ticks(self.names, max_characters)
        start, end = self.limits
        ticks = Ticks((), (), self.label)
        max_interval_count = min(8, max(2, max_characters // 5))
        for interval_count in range(max_interval_count, 0, -1):
            step = compute_round_step((end - start) / interval_count)
            leading_digit = Decimal(repr(step)).as_tuple().digits[0]
            if leading_digit == 5 and end // step - start // step < 3:
                step = compute_round_step(0.7 * step, (4,))  # −40, 0, 40 is more informative than 0, 50
            if self.integer:
                step = max(step, 1.0)
            multiples = range(math.ceil(start / step), math.floor(end / step) + 1)
            if len(multiples) < 2 and ticks.positions:
                break
            ticks = _create_numeric_ticks(self.label, multiples, step)
            if sum(len(label) + 2 for label in ticks.labels) <= max_characters:
                break
        return ticks

    def _compute_named_ticks(self, names: tuple[str, ...], max_characters: int) -> Ticks:
        """Return ticks at evenly spaced categories, with `names` truncated to fit in `max_characters`."""
        min_label_width = min(max(map(len, names), default=1), 5) + 1
        max_tick_count = max(1, max_characters // min_label_width)
        stride = max(1, math.ceil(len(names) / max_tick_count))
        positions = range(0, len(names), stride)
        label_width = max(3, max_characters // max(1, len(positions)) - 1)
        labels = tuple(truncate_text(names[position], label_width) for position in positions)
        return Ticks(tuple(map(float, positions)), labels, self.label)


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, cut to `max_length` characters with an ellipsis if it is longer."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def compute_round_step(min_step: float, digits: tuple[int, ...] = (1, 2, 5)) -> float:
    """Return the smallest product of one of `digits` and a power of ten that is at least `min_step`."""
    exponent = math.floor(math.log10(min_step))
    steps = (float(f"{digit}e{power}") for power in (exponent, exponent + 1) for digit in digits)
    return next(step for step in steps if step >= min_step * (1 - 1e-9))


def _create_numeric_ticks(label: str, multiples: range, step: float) -> Ticks:
    """Return ticks at the `multiples` of `step`, for an axis with the given `label`."""
    values = [multiple * Decimal(repr(step)) for multiple in multiples]
    positions = tuple(map(float, values))
    if not values or max(abs(multiples[0]), abs(multiples[-1])) < 20_000:
        return Ticks(positions, _format_tick_labels(values), label)
    # Values such as Julian dates differ only in their last digits, so subtract the roundest one.
    offset = min(values, key=lambda value: len(value.normalize().as_tuple().digits))
    sign = "−" if offset > 0 else "+"
    title = f"{label} {sign} {float(abs(offset)):.15g}"
    return Ticks(positions, _format_tick_labels([value - offset for value in values]), title)


def _format_tick_labels(values: list[Decimal]) -> tuple[str, ...]:
    """Format all `values` in one notation: fixed point for moderate magnitudes, and scientific otherwise."""
    magnitude = max(map(abs, values), default=0)
    notation = "f" if Decimal("0.001") <= magnitude < 1_000_000 else "e"
    labels = (format(value.normalize(), notation) if value else "0" for value in values)
    return tuple(label.replace("e+", "e").replace("-", "−") for label in labels)


def sample_finite_values(values: np.ndarray) -> np.ndarray:
    """Return the finite `values` of all panels as a vector. Large panels are subsampled, each at the same rows."""
    table = values.reshape(len(values), -1)
    if table.size > MAX_SAMPLE_SIZE and table.shape[1] > 1:
        # Random rows, because a regular stride could coincide with a seasonal period.
        row_count = max(1, MAX_SAMPLE_SIZE // len(table))
        table = table[:, np.random.default_rng(0).choice(table.shape[1], row_count, replace=False)]
    return table[np.abs(table) <= MAX_MAGNITUDE]


def find_extremes(
    values: np.ndarray, lower: float = -MAX_MAGNITUDE, upper: float = MAX_MAGNITUDE
) -> tuple[float, float]:
    """Return the minimum and maximum of the `values` from `lower` to `upper`, or (inf, -inf) if there are none."""
    minimum = np.fmin.reduce(values, axis=None, initial=np.inf)
    maximum = np.fmax.reduce(values, axis=None, initial=-np.inf)
    if minimum < lower or maximum > upper:
        in_bounds = (values >= lower) & (values <= upper)
        minimum = values.min(where=in_bounds, initial=np.inf)
        maximum = values.max(where=in_bounds, initial=-np.inf)
    return float(minimum), float(maximum)


def exceeds_scale(values: np.ndarray, scale: AxisScale) -> bool:
    """Return whether any of `values` lies outside the range of `scale`."""
    minimum, maximum = find_extremes(values, -np.inf, np.inf)
    return minimum < scale.lower or maximum > scale.upper


def compute_trimmed_range(values: np.ndarray, integer: bool = False) -> tuple[float, float]:
    """Return the range of `values` without the tails that would make the rest unreadable. Its width may be zero.

    If `integer` is true, a range of up to `MAX_UNTRIMMED_INTEGER_RANGE` is not trimmed.
    """
    minimum, maximum = find_extremes(values)
    if minimum > maximum:
        return 0.0, 0.0
    sample = sample_finite_values(values)
    if not sample.size or (integer and maximum - minimum <= MAX_UNTRIMMED_INTEGER_RANGE):
        return minimum, maximum
    tail_probabilities = np.array([0.1, 0.025, 0.005])  # the later ones apply if nearly all values are equal
    lows, highs = np.quantile(sample, [tail_probabilities, 1 - tail_probabilities], method="nearest")
    for low, high in zip(lows, highs, strict=True):
        if is_constant(low, high):
            continue
        width = high - low
        is_outlier = (sample < low - FAR_FENCE * width) | (sample > high + FAR_FENCE * width)
        fence_distance = width * (NEAR_FENCE if is_outlier.mean() > HEAVY_TAIL_FRACTION else FAR_FENCE)
        if integer:
            fence_distance = max(fence_distance, MAX_UNTRIMMED_INTEGER_RANGE / 4)
        # The central 95% always stay in range.
        lower = min(low - fence_distance, lows[1])
        upper = max(high + fence_distance, highs[1])
        return find_extremes(values, max(lower, -MAX_MAGNITUDE), min(upper, MAX_MAGNITUDE))
    return minimum, maximum


def is_constant(lower: float, upper: float) -> bool:
    """Return whether the range from `lower` to `upper` is no wider than rounding error."""
    return upper - lower <= max(1e-13 * max(abs(lower), abs(upper)), 1 / MAX_MAGNITUDE)


def widen_constant_range(lower: float, upper: float) -> tuple[float, float]:
    """Return `lower` and `upper`, moved apart if the range between them has no width."""
    if not is_constant(lower, upper):
        return lower, upper
    half_width = abs(lower) / 2 if abs(lower) > 1 / MAX_MAGNITUDE else 1.0
    return lower - half_width, upper + half_width


def build_position_scale(
    label: str, values: np.ndarray, integer: bool = False, names: tuple[str, ...] | None = None
) -> AxisScale:
    """Return an axis for points or lines at `values`. With `names`, it has one position for each category."""
    if names is not None:
        return AxisScale(label, -0.5, len(names) - 0.5, integer=True, names=names, margins=(0.0, 0.0))
    lower, upper = compute_trimmed_range(values, integer)
    if integer and abs(lower) < 1e12:
        return AxisScale(label, lower - 0.3, upper + 0.3, integer=True)
    return AxisScale(label, *widen_constant_range(lower, upper))


def build_variable_scale(variable: Variable) -> AxisScale:
    """Return an axis for points or lines at the values of `variable`."""
    return build_position_scale(variable.label, variable.values, variable.integer, variable.categories)


def build_symmetric_scale(label: str, values: np.ndarray) -> AxisScale:
    """Return an axis centered on zero that covers the trimmed range of `values`."""
    scale = build_position_scale(label, values)
    limit = max(abs(scale.lower), abs(scale.upper))
    return AxisScale(label, -limit, limit)
