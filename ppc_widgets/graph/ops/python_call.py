"""Calls of the user's Python functions in an expression. They get NumPy values of one draw at a time."""

import reprlib
import traceback
from collections.abc import Callable, Mapping
from typing import Any, override

import numpy as np

from ppc_widgets.errors import Location, ModelError, report_user_errors
from ppc_widgets.graph.builders import apply_unvectorized
from ppc_widgets.graph.evaluator import Program
from ppc_widgets.graph.expression import DType, Expr, create_constant
from ppc_widgets.graph.op_metadata import Op, OpMetadata
from ppc_widgets.graph.ops.elementwise import drop_metadata, fill_missing_with_nan, union_masks, where
from ppc_widgets.graph.ops.indexing import take
from ppc_widgets.runtime.backend import Shape
from ppc_widgets.runtime.thread_warnings import ignore_warnings

type ArgumentKey = int | str  # a position or a keyword

# These NumPy functions search for true elements, and would take NaN for true.
_TRUTH_SEARCH_FUNCTIONS = (np.any, np.argmax, np.argwhere, np.count_nonzero, np.flatnonzero, np.nonzero)
_NUMPY_TYPES: frozendict[DType, type] = frozendict({"integer": int, "boolean": bool})


class PythonCall(Op):
    """One call of `function` in the model's source.

    The operands are the `arguments` that are expressions, followed by a missing mask if `masked_keys` is not empty.
    The other arguments are passed unchanged.

    Attributes
    ----------
    shape : tuple of int or None
        The shape of the result. It is None during the trial call that determines it.
    dtype : DType
        The type of the result, which the trial call sets.
    masked_keys : list of (int or str)
        The arguments whose missing rows are removed before the call.
    accepts_nan : bool
        Whether `function` is called on non-finite values. Otherwise the result is NaN without a call.
    """

    def __init__(
        self,
        function: Callable[..., object],
        name: str,
        arguments: Mapping[ArgumentKey, object],
        location: Location,
    ) -> None:
        self.function = function
        self.name = name
        self.location = location
        self.shape: Shape | None = None
        self.dtype: DType = "real"
        self.masked_keys: list[ArgumentKey] = []
        self.accepts_nan = is_numpy_function(function)
        self._keys = list(arguments)
        self._constants = {key: value for key, value in arguments.items() if not isinstance(value, Expr)}
        self._operand_dtypes = {
            key: value.dtype for key, value in arguments.items() if isinstance(value, Expr)
        }

    @property
    @override
    def metadata(self) -> OpMetadata:
        return OpMetadata(is_traceable=False, drops_missing_rows=bool(self.masked_keys))

    @property
    @override
    def signature(self) -> str:
        return self.name

    @override
    def __call__(self, *batches: np.ndarray) -> np.ndarray:
        batch_size = max(map(len, batches), default=1)
        results = []
        with ignore_warnings():  # a solver would warn at every extreme proposal
            for index in range(batch_size):
                results.append(self._call_on_draw([batch[min(index, len(batch) - 1)] for batch in batches]))
        return np.stack(results)

    def _call_on_draw(self, operands: list[np.ndarray]) -> np.ndarray:
        """Call the function on the `operands` of one draw, and return its result as floats."""
        is_present = operands.pop() == 0 if self.masked_keys else None
        if self.shape is not None and not self.accepts_nan and not all(map(_is_finite, operands)):
            return np.full(self.shape, np.nan)
        # Arrays are copied, so that the function cannot modify the data or a draw.
        arguments: dict[ArgumentKey, Any] = {
            key: value.copy() if isinstance(value, np.ndarray) else value
            for key, value in self._constants.items()
        }
        for (key, dtype), operand in zip(self._operand_dtypes.items(), operands, strict=True):
            arguments[key] = _copy_as_dtype(operand, dtype)
        for key in self.masked_keys:
            arguments[key] = arguments[key][is_present]
        positional = [arguments[key] for key in self._keys if isinstance(key, int)]
        keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
        with report_user_errors(self.name, lambda error: self._format_call(error, operands), self.location):
            try:
                result = self.function(*positional, **keywords)
            except OverflowError:  # the math module's result for infinity
                if self.shape is None:
                    raise
                return np.full(self.shape, np.nan)
        return self._validate_shape(self._convert_result(result))

    def _convert_result(self, result: Any) -> np.ndarray:
        """Return `result` as a float array, or raise ModelError. In the trial call, also set `dtype`."""
        if str(getattr(result, "unit", None) or ""):
            problem = f"{self.name} returned values in {result.unit}, and a model works on plain numbers."
            raise ModelError(problem, f"Return result.to_value('{result.unit}').", self.location)
        try:
            if result is None or isinstance(result, str) or np.iscomplexobj(result):
                raise TypeError
            if self.shape is None:
                self.dtype = self._infer_dtype(np.asarray(result))
            return np.array(
                np.ma.filled(result * 1.0, np.nan) if np.ma.isMaskedArray(result) else result, float
            )
        except TypeError, ValueError:
            problem = f"{self.name} must return real numbers, but it returned {reprlib.repr(result)}."
            raise ModelError(problem, location=self.location) from None

    def _infer_dtype(self, result: np.ndarray) -> DType:
        if result.dtype == bool:
            return "boolean"
        # Unlike NumPy's functions, a user's may return an int for one draw and a float for another.
        return "integer" if self.accepts_nan and result.dtype.kind in "iu" else "real"

    def _validate_shape(self, result: np.ndarray) -> np.ndarray:
        if self.shape is None or result.shape == self.shape:
            return result
        if result.size and not np.isfinite(result).any():
            return np.full(self.shape, np.nan)  # `return np.nan` rejects a proposal, whatever the shape
        raise ModelError(
            f"{self.name} returned the shape {self.shape} at first and now {result.shape}.",
            "A function's result must have a fixed shape. Return NaN where it has none.",
            self.location,
        )

    def _format_call(self, error: Exception, operands: list[np.ndarray]) -> str:
        """Return the hint for `error`: the call's arguments, and the line of the function that raised it."""
        arguments = {**self._constants, **dict(zip(self._operand_dtypes, operands, strict=True))}
        argument_texts = []
        for key in self._keys:
            text = _format_value(arguments[key])
            argument_texts.append(text if isinstance(key, int) else f"{key}={text}")
        lines = [f"The call was {self.name}({', '.join(argument_texts)})."]
        for frame in traceback.extract_tb(error.__traceback__)[1:2]:  # the first frame is `_call_on_draw`
            lines.append(f"It failed in {frame.name}, line {frame.lineno}: {frame.line}")
        return "\n".join(lines)


def is_numpy_function(function: Callable[..., object]) -> bool:
    """Return whether `function` is part of NumPy, or a ufunc."""
    return str(getattr(function, "__module__", "")).startswith("numpy") or isinstance(function, np.ufunc)


def _is_finite(value: np.ndarray) -> bool:
    return bool(np.isfinite(value).all())


def _copy_as_dtype(value: np.ndarray, dtype: DType) -> np.ndarray | np.generic:
    """Return a copy of the float array `value` with the NumPy type for `dtype`, unless it has non-finite values."""
    numpy_type = _NUMPY_TYPES.get(dtype, float) if _is_finite(value) else float
    return np.array(value, dtype=numpy_type)[()]


def _format_value(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return np.array2string(np.asarray(value), threshold=12, precision=8, separator=", ")
    return reprlib.repr(value)


def apply_python_function(
    function: Callable[..., object],
    name: str,
    arguments: Mapping[ArgumentKey, object],
    initial_values: Mapping[str, np.ndarray],
    location: Location,
) -> Expr:
    """Return the expression for a call of `function`. One trial call determines the shape and type of its result.

    Missing rows are removed from every argument that has those rows, as the built-in statistics skip them. NumPy's
    own functions get NaN there instead, since many of them take or return indices.

    Parameters
    ----------
    function : callable
        The user's function.
    name : str
        Its spelling in the model's source.
    arguments : mapping of (int or str) to object
        The arguments by position or keyword: expressions, or objects that are passed unchanged.
    initial_values : mapping of str to ndarray
        The values of the references in the trial call.
    location : Location
        The span of the call, for error messages.
    """
    exprs = [value for value in arguments.values() if isinstance(value, Expr)]
    call = PythonCall(function, name, arguments, location)
    if call.accepts_nan:
        missing_mask = None
        operands = [drop_metadata(_fill_missing_for_numpy(expr, function)) for expr in exprs]
    else:
        missing_mask = _find_missing_rows(exprs, name)
        operands = [drop_metadata(expr) for expr in exprs]
    if missing_mask is not None:
        call.masked_keys = [
            key
            for key, value in arguments.items()
            if isinstance(value, Expr | np.ndarray) and value.shape[:1] == missing_mask.shape
        ]
        operands.append(missing_mask)

    trial_result = call(*Program(operands).run(initial_values))[0]
    call.shape = trial_result.shape
    if any(operand.references for operand in operands):
        result = apply_unvectorized(call, operands, trial_result.shape, call.dtype)
    else:
        result = create_constant(trial_result, call.dtype)

    if missing_mask is not None and missing_mask.is_constant:
        present_count = int((missing_mask.array == 0).sum())
        if result.shape[:1] == (present_count,):
            return _restore_missing_rows(result, missing_mask.array)
    if isinstance(function, np.ufunc) and function not in (np.isnan, np.isfinite):
        result = result.replace(missing_mask=union_masks([expr.missing_mask for expr in exprs], result.shape))
    for expr in exprs:
        if expr.coordinates and expr.shape[:1] == result.shape[:1]:
            return result.replace(coordinates=expr.coordinates)
    return result


def _fill_missing_for_numpy(expr: Expr, function: Callable[..., object]) -> Expr:
    """Return `expr` with NaN at its missing elements, or with false if `function` searches for true elements."""
    if expr.dtype == "boolean" and expr.missing_mask is not None and function in _TRUTH_SEARCH_FUNCTIONS:
        return where(expr.missing_mask, create_constant(False), drop_metadata(expr))
    return fill_missing_with_nan(expr)


def _find_missing_rows(exprs: list[Expr], function_name: str) -> Expr | None:
    """Return the union of the missing masks of `exprs`, which must be vectors of one length, or None."""
    masks = [expr.missing_mask for expr in exprs if expr.missing_mask is not None]
    if not masks:
        return None
    if len({mask.shape for mask in masks}) > 1 or masks[0].ndim != 1:
        raise ModelError(
            f"{function_name} cannot be given a matrix with missing values, or vectors of different lengths with them.",
            "Use completed(y) to fill them.",
        )
    return union_masks(masks, masks[0].shape)


def _restore_missing_rows(result: Expr, missing_mask: np.ndarray) -> Expr:
    """Expand `result`, which has one row for each present row, to all rows."""
    source_rows = np.maximum(np.cumsum(missing_mask == 0) - 1, 0)
    expanded = take(result, source_rows)
    row_mask = create_constant(missing_mask.reshape(-1, *[1] * (result.ndim - 1)))
    return expanded.replace(missing_mask=union_masks([row_mask], expanded.shape))
