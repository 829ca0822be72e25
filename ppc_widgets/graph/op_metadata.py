"""Operations and their metadata.

The function of an `Expr` is either a plain array function, such as `operator.add` or `xp.exp`, or an `Op`, which
holds state. Analyses and rewrites read `Expr.metadata`, and never a function's name or attributes.
"""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType
from typing import Any, Literal

from ppc_widgets.runtime.backend import Array, special, xp

type OpFunction = Callable[..., Array]


@dataclass(frozen=True)
class OpMetadata:
    """The properties of an operation that other modules depend on.

    Attributes
    ----------
    is_traceable : bool
        Whether JAX can trace the operation. The user's Python code is not traceable.
    step_count : int
        The number of sequential steps in one call of a scan, and 0 for other operations.
    drops_missing_rows : bool
        Whether missing rows are removed from the arguments, so that an index in the result is not a row index.
    inverse_of_link : {"log", "logit", "probit"} or None
        The link function whose inverse the operation is.
    is_singular : bool
        Whether the value or the derivative is infinite or undefined at some finite argument.
    can_overflow : bool
        Whether the value overflows at moderate arguments, as in `exp(800)`.
    """

    is_traceable: bool = True
    step_count: int = 0
    drops_missing_rows: bool = False
    inverse_of_link: Literal["log", "logit", "probit"] | None = None
    is_singular: bool = False
    can_overflow: bool = False


_DEFAULT_METADATA = OpMetadata()


class Op(ABC):
    """An operation with state. Its array arguments and its result have a leading batch axis."""

    @property
    def metadata(self) -> OpMetadata:
        return _DEFAULT_METADATA

    @property
    def signature(self) -> str:
        """The text that identifies this operation in `hash_expression`. It includes no node name."""
        return type(self).__name__

    @abstractmethod
    def __call__(self, *args: Any, **kwargs: Any) -> Array:
        """Return the result for a batch of values of the arguments."""


def get_op_metadata(function: OpFunction | None) -> OpMetadata:
    """Return the metadata of `function`. None and unlisted plain functions have the defaults."""
    if isinstance(function, FunctionType | BuiltinFunctionType):
        return _build_function_metadata().get(function, _DEFAULT_METADATA)
    return function.metadata if isinstance(function, Op) else _DEFAULT_METADATA


@functools.cache
def _build_function_metadata() -> frozendict[OpFunction, OpMetadata]:
    """Return the metadata of plain functions. It is built on first use, because `special` imports SciPy."""
    powers = (operator.truediv, operator.pow, xp.divide, xp.power, xp.sqrt, xp.hypot)
    logarithms = (xp.log, xp.log2, xp.log10, xp.log1p, special.gammaln)
    inverses = (xp.arcsin, xp.arccos, xp.arctan2, xp.arctanh, special.logit, special.ndtri)
    return frozendict(
        {
            **dict.fromkeys(powers + logarithms + inverses, OpMetadata(is_singular=True)),
            **dict.fromkeys((xp.expm1, xp.sinh, xp.cosh), OpMetadata(can_overflow=True)),
            xp.exp: OpMetadata(inverse_of_link="log", can_overflow=True),
            special.expit: OpMetadata(inverse_of_link="logit"),
            special.ndtr: OpMetadata(inverse_of_link="probit"),
        }
    )
