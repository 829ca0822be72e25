"""Check constant values against supports, and find the bounds of a support that no parameter moves.

Two instances of a node's distribution are compared. The `prototype` has every node at its initial value. The
`nan_prototype` has NaN for every parameter, so whatever is not NaN in it depends on data alone.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ppc_widgets.data.columns import format_position, round_counts
from ppc_widgets.distributions import Censored, Distribution, Rounded, Support, Truncated
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.nodes import Observation


def validate_support(
    support: Support,
    values: np.ndarray,
    subject: str,
    ignored_mask: np.ndarray | bool = False,
    hint: str = "",
) -> None:
    """Raise ModelError about `subject`, with `hint`, if any of `values` outside `ignored_mask` is not in `support`."""
    with np.errstate(all="ignore"):
        is_outside = ~np.asarray(support.contains(values)) & ~np.asarray(ignored_mask)
    if not is_outside.any():
        return
    flat_index = int(np.argmax(is_outside))
    index = np.unravel_index(flat_index, is_outside.shape)

    def select_bound(bound: np.ndarray | float | None) -> np.ndarray | None:
        if bound is None:
            return None
        selected = np.broadcast_to(bound, values.shape)[index]
        return selected if np.isfinite(selected).all() else None

    expected = replace(
        support, lower=select_bound(support.lower), upper=select_bound(support.upper)
    ).describe()
    actual = np.array2string(values[index], threshold=8) if support.event_ndim else f"{values[index]:.12g}"
    position = format_position(flat_index, is_outside.shape) if is_outside.shape else "it"
    problem = f"{subject} must be {expected}, but {position} is {actual}."
    if is_outside.sum() > 1:
        problem += f" {is_outside.sum():,} values are outside."
    raise ModelError(problem, hint)


def validate_observation(
    name: str,
    observation: Observation,
    initial_condition_mask: np.ndarray | None,
    prototype: Distribution,
    nan_prototype: Distribution,
) -> None:
    """Raise ModelError if the `observation` of the node `name` has zero likelihood for all parameter values.

    Missing values and the rows in `initial_condition_mask` are not checked.
    """
    values = observation.values
    family_name = type(prototype).__name__
    ignored_mask = (
        np.zeros(values.shape, bool) if observation.missing_mask is None else observation.missing_mask
    )
    if initial_condition_mask is not None:
        event_axes = (1,) * (values.ndim - initial_condition_mask.ndim)
        ignored_mask = ignored_mask | initial_condition_mask.reshape(
            initial_condition_mask.shape + event_axes
        )
    lower, upper = (
        bound[0] if bound is not None and np.ndim(bound) > values.ndim else bound  # drops the batch axis
        for bound in find_constant_bounds(prototype, nan_prototype)
    )
    support = replace(prototype.support, lower=lower, upper=upper)
    ignored_rows = ignored_mask.reshape(*values.shape[: values.ndim - support.event_ndim], -1).any(axis=-1)
    hint = ""
    if prototype.label_kind in ("nominal", "ordinal") and values.min() == 1:
        hint = f"Categories count from 0. Try: observe {name} = {name} - 1"
    validate_support(support, values, f"{name}, being {family_name},", ignored_rows, hint)

    if not has_constant_support(prototype, nan_prototype) or prototype.is_black_box:
        return
    with np.errstate(all="ignore"):
        is_zero = np.asarray(prototype.log_density(values[None])) == -np.inf
        is_always_zero = np.asarray(nan_prototype.log_density(values[None])) == -np.inf
    is_impossible = (is_zero & is_always_zero)[0]
    is_impossible &= ~ignored_mask.reshape(*is_impossible.shape, -1).any(axis=-1)
    if is_impossible.any():
        flat_index = int(np.argmax(is_impossible))
        value = values[np.unravel_index(flat_index, is_impossible.shape)]
        position = format_position(flat_index, is_impossible.shape)
        raise ModelError(
            f"{name} is {value} in {position}, which this {family_name} can never give.",
            prototype.invalid_data_hint,
        )


def find_constant_bounds(prototype: Distribution, nan_prototype: Distribution) -> list[np.ndarray | None]:
    """Return the lower and upper bound of the support, each as None if it is absent or depends on a parameter."""
    bounds = []
    for bound, nan_bound in zip(_get_bounds(prototype), _get_bounds(nan_prototype), strict=True):
        is_constant = bound is not None and nan_bound is not None and np.array_equal(bound, nan_bound)
        bounds.append(bound if is_constant else None)
    return bounds


def has_constant_support(prototype: Distribution, nan_prototype: Distribution) -> bool:
    """Return whether no bound of the support depends on a parameter."""
    pairs = zip(_get_bounds(prototype), find_constant_bounds(prototype, nan_prototype), strict=True)
    return all(bound is None or constant_bound is not None for bound, constant_bound in pairs)


def find_scalar_support(support: Support) -> Support | None:
    """Return `support` with floats for bounds if they are the same for all elements, and otherwise None."""
    bounds: list[float | None] = []
    for bound in (support.lower, support.upper):
        if bound is None:
            bounds.append(None)
            continue
        distinct = np.unique(bound)
        if len(distinct) > 1:
            return None
        bounds.append(None if np.isinf(distinct[0]) else float(distinct[0]))
    return replace(support, lower=bounds[0], upper=bounds[1])


def snap_to_limits(observation: Observation, nan_prototype: Distribution) -> Observation:
    """Return `observation` without rounding errors in counts and at censoring or truncation limits.

    For example, 1.1 / 100 is slightly above a limit of 0.011.
    """
    values = round_counts(observation.values) if nan_prototype.support.integer else observation.values
    for layer in _iterate_layers(nan_prototype):
        if isinstance(layer, Censored | Truncated):
            for limit in layer.limits:
                values = np.where(np.isclose(values[None], limit, rtol=1e-13, atol=0), limit, values[None])[0]
    return replace(observation, values=values)


def snap_to_grid(observation: Observation, prototype: Distribution) -> Observation:
    """Return `observation` with the exact floats of a `Rounded` family, so that it ties with replications.

    For example, a replication has 3 * 0.1, which differs from 0.3.
    """
    rounded = next((layer for layer in _iterate_layers(prototype) if isinstance(layer, Rounded)), None)
    if rounded is None:
        return observation
    values = observation.values
    nearest = rounded.coarsen(values[None])[0]
    return replace(
        observation, values=np.where(np.isclose(nearest, values, rtol=2e-7, atol=0), nearest, values)
    )


def _get_bounds(distribution: Distribution) -> tuple[np.ndarray | None, np.ndarray | None]:
    return distribution.support.lower, distribution.support.upper


def _iterate_layers(distribution: Distribution) -> Iterator[Distribution]:
    """Yield `distribution` and the chain of base distributions that it wraps, outermost first."""
    yield distribution
    if isinstance(base := distribution.values.get("f"), Distribution):
        yield from _iterate_layers(base)
