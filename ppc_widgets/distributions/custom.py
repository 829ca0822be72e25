"""Families defined by the user's Python functions."""

import inspect
from collections.abc import Callable, Collection, Sequence
from inspect import Parameter
from typing import ClassVar

import numpy as np
lazy from numpy.typing import ArrayLike

from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.black_box import BlackBoxDistribution, create_black_box_argument
from ppc_widgets.distributions.constraints import BINARY, COUNT, INTEGER, POSITIVE, REAL, UNIT, Support
from ppc_widgets.errors import ModelError, report_user_errors
from ppc_widgets.runtime.backend import Array, Shape
from ppc_widgets.text import format_list, format_suggestion

type Function = Callable[..., ArrayLike]
type Arguments = dict[str, Array]

_SUPPORTS = {
    "real": REAL,
    "positive": POSITIVE,
    "unit": UNIT,
    "count": COUNT,
    "integer": INTEGER,
    "binary": BINARY,
}


def family(
    log_density: Function,
    simulate: Function | None = None,
    support: str | tuple[float | None, float | None] = "real",
    *,
    name: str | None = None,
    cdf: Function | None = None,
    mean: Function | None = None,
) -> type[Distribution]:
    """Create a family from Python functions, for use in a model like a built-in family.

    Each function receives the NumPy values of one draw at a time, which it must not modify.

    Parameters
    ----------
    log_density : callable
        `log_density(x, a, b, ...)` returns the log density of each element of `x`, not their sum. The parameters
        after the first are the arguments of the family, and those with defaults are optional.
    simulate : callable, optional
        `simulate(rng, a, b, ..., size)` returns an array of shape `size`, sampled with the NumPy generator `rng`.
        If it has no parameter `size`, it is called for each element and returns one number. A family without
        `simulate` can be fitted but not replicated.
    support : str or tuple, default "real"
        "real", "positive" (above 0), "unit" (strictly between 0 and 1), "count", "integer", "binary", or a pair
        `(lower, upper)` with None for no bound.
    name : str, optional
        The name of the family in messages. The default is the name of `log_density`.
    cdf : callable, optional
        `cdf(x, a, b, ...)` returns P(X <= x). `Truncated`, `Censored` and `Rounded` require it.
    mean : callable, optional
        `mean(a, b, ...)` returns the mean. `expected` and `residual` require it.

    Returns
    -------
    type
        The family. Pass it to a model with the data or the variables.

    Examples
    --------
    >>> Rayleigh = ppc.family(
    ...     lambda x, scale: np.log(x / scale**2) - x**2 / (2 * scale**2),
    ...     lambda rng, scale, size: rng.rayleigh(scale, size),
    ...     support="positive",
    ... )
    >>> ppc.Model("y ~ Rayleigh(1)", {"Rayleigh": Rayleigh}).log_density({"y": 1})
    -0.5
    """
    optional_functions = {"simulate": simulate, "cdf": cdf, "mean": mean}
    functions = {"log_density": log_density}
    functions |= {role: function for role, function in optional_functions.items() if function is not None}
    for role, function in functions.items():
        if not callable(function):
            raise ModelError(f"A family's {role} must be a function, not {function!r}.")
    parameters = _get_family_parameters(log_density)
    names = [parameter.name for parameter in parameters]
    defaults = {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.default is not parameter.empty
    }
    takes_size = simulate is not None and "size" not in names and _has_parameter(simulate, "size")
    _require_signature("simulate", simulate, ["rng", *names], takes_size)
    _require_signature("cdf", cdf, ["x", *names])
    _require_signature("mean", mean, names)
    if name is None:
        name = _get_default_name(log_density)
    members = {
        "__doc__": f"{name}({', '.join(names)})\n\n{inspect.getdoc(log_density) or 'A user-defined family.'}",
        "arguments": tuple(
            create_black_box_argument(argument, optional=argument in defaults) for argument in names
        ),
        "defaults": defaults,
        "functions": functions,
        "takes_size": takes_size,
        "support": _parse_support(support),
        "can_sample": simulate is not None,
        "has_cdf": cdf is not None,
    }
    return type(name, (UserFamily,), members)


class UserFamily(BlackBoxDistribution):
    """A family that calls the user's `functions` once for each index of the first axis, which is the batch axis."""

    functions: ClassVar[dict[str, Function]]  # by the name of their parameter in `family`
    defaults: ClassVar[Arguments]
    takes_size: ClassVar[bool]  # whether "simulate" has the parameter `size`

    def log_density_unchecked(self, x: Array) -> Array:
        return self._evaluate_function("log_density", x)

    def log_cdf_unchecked(self, x: Array) -> Array:
        return np.log(self._evaluate_cdf(x))

    def log_sf_unchecked(self, x: Array) -> Array:
        return np.log1p(-self._evaluate_cdf(x))

    def _evaluate_cdf(self, x: Array) -> Array:
        if not self.has_cdf:
            raise self._create_cdf_error()
        return np.clip(self._evaluate_function("cdf", x), 0.0, 1.0)

    def mean(self) -> Array:
        if "mean" not in self.functions:
            raise ModelError(f"{self.name} has no mean.", "Give it one: ppc.family(..., mean=...).")
        return self._map_draws(
            self.get_batch_shape(), lambda _, arguments: self._call_function("mean", arguments.items())
        )

    def sample(self, rng: np.random.Generator, shape: Shape) -> np.ndarray:
        if not self.can_sample:
            raise ModelError(
                f"{self.name} cannot be drawn from.",
                "Give it a simulator: ppc.family(log_density, simulate).",
            )
        return self._map_draws(shape, lambda _, arguments: self._simulate_draw(rng, arguments, shape[1:]))

    def _simulate_draw(self, rng: np.random.Generator, arguments: Arguments, size: Shape) -> np.ndarray:
        """Return an array of shape `size`, simulated from the `arguments` of one draw."""
        if self.takes_size:
            return self._call_function("simulate", [("rng", rng), *arguments.items()], size, size=size)
        # With array arguments, `a + rng.normal()` would share one random number among all rows.
        arrays = {name: np.broadcast_to(arguments[name], size) for name in self.values}
        result = np.empty(size)
        for index in np.ndindex(size):
            scalars = arguments | {name: array[index] for name, array in arrays.items()}
            result[index] = self._call_function("simulate", [("rng", rng), *scalars.items()], ())
        return result

    def _evaluate_function(self, role: str, x: Array) -> np.ndarray:
        """Return the function `role` at `x`, which is broadcast against the arguments."""
        shape = np.broadcast_shapes(np.shape(x), self.get_batch_shape())
        x = np.broadcast_to(x, shape)

        def evaluate_draw(index: Shape, arguments: Arguments) -> np.ndarray:
            return self._call_function(role, [("x", x[index]), *arguments.items()], shape[1:])

        return self._map_draws(shape, evaluate_draw)

    def _map_draws(self, shape: Shape, compute: Callable[[Shape, Arguments], np.ndarray]) -> np.ndarray:
        """Return an array of `shape` with `compute(index, arguments)` for each draw, or NaN if an argument is NaN."""
        batches = {name: _broadcast_to_draws(value, shape) for name, value in self.values.items()}
        results = np.full(shape, np.nan)
        for index in np.ndindex(shape[:1]):
            values = {name: batch[index] for name, batch in batches.items()}
            if any(np.isnan(value).any() for value in values.values()):
                continue
            values = self.defaults | values
            results[index] = compute(
                index, {argument.name: values[argument.name] for argument in self.arguments}
            )
        return results

    def _call_function(
        self,
        role: str,
        arguments: Collection[tuple[str, Array]],
        expected_shape: Shape | None = None,
        **keywords: Shape,
    ) -> np.ndarray:
        """Call the function `role`, and raise ModelError if it fails or does not return `expected_shape`.

        `arguments` are passed by position. Their names are for the error message.
        """
        with report_user_errors(
            f"The {role} of {self.name}", lambda _: _describe_call([*arguments, *keywords.items()])
        ):
            returned = self.functions[role](*(value for _, value in arguments), **keywords)
            result = np.asarray(returned, dtype=float)
        if returned is None:
            raise ModelError(
                f"The {role} of {self.name} returned None.", _describe_call([*arguments, *keywords.items()])
            )
        if expected_shape is not None and result.shape != expected_shape:
            hint = "Return one value for each element of x, not their sum."
            if role == "simulate":
                hint = "Give it a last parameter `size`, and return an array of that shape."
            raise ModelError(
                f"The {role} of {self.name} must return shape {expected_shape}, but returned {result.shape}.",
                hint,
            )
        return result


def _broadcast_to_draws(value: Array, shape: Shape) -> np.ndarray:
    """Return a read-only view of `value` with the first axis of `shape`, and no axes of length 1 directly after it."""
    padded_shape = (1,) * (len(shape) - np.ndim(value)) + np.shape(value)
    value_shape = padded_shape[1:]
    while value_shape[:1] == (1,):
        value_shape = value_shape[1:]
    return np.broadcast_to(np.reshape(value, padded_shape[:1] + value_shape), shape[:1] + value_shape)


def _describe_call(arguments: Sequence[tuple[str, object]]) -> str:
    texts = [f"{name}={_format_value(value)}" for name, value in arguments if name != "rng"]
    return f"It was called with {', '.join(texts) or 'no arguments'}."


def _format_value(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return np.array2string(np.asarray(value), threshold=6, edgeitems=3, separator=", ")
    return repr(value)


def _get_default_name(log_density: Function) -> str:
    name = getattr(log_density, "__name__", "")
    return name if name.isidentifier() and name != "log_density" else "Custom"


def _find_signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # some compiled functions have no signature
        return None


def _has_parameter(function: Function, name: str) -> bool:
    signature = _find_signature(function)
    return signature is not None and name in signature.parameters


def _get_family_parameters(log_density: Function) -> list[Parameter]:
    """Return the positional parameters of `log_density` after the first, which are the arguments of the family."""
    signature = _find_signature(log_density)
    parameters = signature.parameters.values() if signature else ()
    positional = []
    is_supported = True
    for parameter in parameters:
        if parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
            positional.append(parameter)
        elif parameter.kind != Parameter.VAR_KEYWORD and parameter.default is Parameter.empty:
            is_supported = False  # *args, or a required keyword
    if not positional or not is_supported:
        raise ModelError(
            "A family's log_density must name the value and then each argument, as ordinary parameters.",
            "For example: lambda x, mu, sigma: ...",
        )
    return positional[1:]


def _require_signature(
    role: str, function: Function | None, names: Sequence[str], takes_size: bool = False
) -> None:
    """Raise ModelError unless `function` accepts `names` by position, and the keyword `size` if `takes_size`."""
    signature = _find_signature(function) if function else None
    if signature is None:
        return
    keywords = {"size": None} if takes_size else {}
    try:
        bound = signature.bind(*names, **keywords).arguments
    except TypeError:
        is_compatible = False
    else:  # the same names in another order would swap the values silently
        is_compatible = all(passed_name == name for name, passed_name in bound.items() if name in names)
    if not is_compatible:
        expected = ", ".join([*names, "size"] if role == "simulate" else names)
        raise ModelError(f"This family's {role} takes {signature}, but it must take ({expected}).")


def _parse_support(support: str | tuple[float | None, float | None]) -> Support:
    """Return the `Support` for the parameter `support` of `family`."""
    choices = [*map(repr, _SUPPORTS), "a pair (lower, upper)"]
    hint = f"Use {format_list(choices, max_count=len(choices), conjunction='or')}."
    problem = f"support must be a name or a pair of bounds, not {support!r}."
    if isinstance(support, str):
        if support not in _SUPPORTS:
            raise ModelError(
                f"There is no support named {support!r}.", format_suggestion(support, _SUPPORTS) or hint
            )
        return _SUPPORTS[support]
    try:
        lower, upper = support
        lower = -np.inf if lower is None else float(lower)
        upper = np.inf if upper is None else float(upper)
    except TypeError, ValueError:
        raise ModelError(problem, hint) from None
    if not lower < upper:
        raise ModelError(
            f"The lower bound of support must be below the upper bound, but support is {support!r}."
        )
    return Support(None if lower == -np.inf else lower, None if upper == np.inf else upper)
