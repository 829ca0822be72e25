"""Validation of the arguments of public functions."""

from numbers import Integral

from ppc_widgets.errors import ModelError


def validate_integer(name: str, value: object, minimum: int, maximum: int | None = None) -> int:
    """Return `value` as an int.

    Raises
    ------
    ModelError
        If `value` is not an integer from `minimum` to `maximum`, inclusive. The message names the parameter `name`.
        A bool is not an integer.
    """
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= minimum and (maximum is None or number <= maximum):
            return number
    bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum:,}"
    raise ModelError(f"{name} must be a whole number {bounds}, not {value!r}.")
