"""Weakly informative priors for a regression, scaled to its data and formatted as source text."""

from collections.abc import Collection, Sequence

import numpy as np

# The prior sd of a slope, in outcome sds (on the link scale) per predictor sd.
PRIOR_SCALE_MULTIPLIER = 2.5


def format_rounded(value: float) -> str:
    """Format `value` with three significant digits."""
    return f"{float(f'{value:.3g}'):g}"


def compute_center(values: np.ndarray, scale: float = 0.0) -> float:
    """Return the mean of `values`, rounded at the third significant digit of `scale` (by default their sd)."""
    mean = float(np.nanmean(values))
    scale = scale or float(np.nanstd(values)) or abs(mean) or 1.0
    return round(mean, 2 - int(np.floor(np.log10(scale)))) + 0.0  # adding 0.0 turns -0.0 into 0.0


def format_subtraction(number: float) -> str:
    """Return the operator and operand that subtract `number`: `"- 2.0"` for 2 and `"+ 2.0"` for -2."""
    return f"{'-' if number > 0 else '+'} {abs(number)!r}"


def format_centered(text: str, values: np.ndarray) -> str:
    """Return the expression `text` minus the rounded mean of its `values`."""
    center = compute_center(values)
    return f"({text} {format_subtraction(center)})" if center else text


def compute_scale(values: np.ndarray, about_zero: bool = False) -> float:
    """Return the sd of `values`, or their root mean square if `about_zero` or if they are constant. Never 0."""
    root_mean_square = float(np.sqrt(np.nanmean(values**2)))
    scale = root_mean_square if about_zero else float(np.nanstd(values))
    if scale > 1e-13 * root_mean_square:
        return scale
    return root_mean_square or 1.0


def compute_design_scales(
    columns: Sequence[np.ndarray], about_zero: bool, scales: Sequence[float], rank_tolerance: float
) -> np.ndarray:
    """Return `scales`, each capped at `PRIOR_SCALE_MULTIPLIER` times its column's residual sd given the others.

    Nearly collinear columns, such as year and year**2, need large slopes that cancel. With these scales, no
    least-squares slope is more than one prior sd from zero.

    Parameters
    ----------
    columns
        The columns of the design matrix, without the intercept.
    about_zero
        If false, the columns are centered first.
    scales
        The marginal scale of each column.
    rank_tolerance
        Relative singular values below this count as exact collinearity, which widens no prior.
    """
    if len(columns) < 2:
        return np.array(scales)
    matrix = np.column_stack(np.broadcast_arrays(*map(np.atleast_1d, columns)))
    matrix = np.nan_to_num(matrix if about_zero else matrix - np.nanmean(matrix, axis=0), posinf=0, neginf=0)
    norms = np.sqrt((matrix**2).mean(axis=0))
    triangular = np.linalg.qr(matrix / np.where(norms, norms, 1), mode="r") / np.sqrt(len(matrix))
    inflation = np.linalg.norm(np.linalg.pinv(triangular, rcond=rank_tolerance), axis=1)
    with np.errstate(all="ignore"):
        return np.fmin(
            scales, PRIOR_SCALE_MULTIPLIER * norms / inflation, where=norms > 0, out=np.array(scales)
        )


def format_intercept_prior(outcome_center: float, outcome_scale: float) -> str:
    return f"Normal({outcome_center!r}, {format_rounded(PRIOR_SCALE_MULTIPLIER * outcome_scale)})"


def format_slope_prior(outcome_scale: float, predictor_scale: float) -> str:
    return f"Normal(0, {format_rounded(PRIOR_SCALE_MULTIPLIER * outcome_scale / predictor_scale)})"


def format_group_scale_prior(scales: Collection[float]) -> str:
    """Return the prior of the group-level sds, which is a vector if there are several `scales`."""
    text = ", ".join(map(format_rounded, scales))
    return f"HalfStudentT(3, {text})" if len(scales) == 1 else f"HalfStudentT(3, [{text}])"
