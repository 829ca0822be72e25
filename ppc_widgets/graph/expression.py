"""`Expr`, the immutable expression tree over a model's nodes, and its traversal.

An expression has the shape of one draw. Its value has one more leading axis, the batch axis, which runs over walkers
or replications and has length 1 where the value is the same for all of them. All values are floats, whatever `dtype`.

`builders` applies functions to expressions, and `evaluator` computes their values.
"""

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ppc_widgets.distributions import Support
from ppc_widgets.errors import ModelError
from ppc_widgets.graph.op_metadata import OpFunction, OpMetadata, get_op_metadata
from ppc_widgets.runtime.backend import Array, Shape

# The value of a "family" expression is a `Distribution`, and that of an "object" is any other Python object.
type DType = Literal["real", "integer", "boolean", "family", "object"]

MAX_ELEMENT_COUNT = 50_000_000  # in one draw of one expression


@dataclass(frozen=True)
class Coordinates:
    """The labels along the first axis of a node that is indexed by columns, as in `a[county]`.

    Attributes
    ----------
    columns : tuple of str
        The names of the index columns.
    labels : tuple
        The label of each level. With several columns, each label is a tuple.
    node_name : str
        A node that has these coordinates, for error messages.
    unordered_columns : tuple of str
        The columns whose levels are in alphabetical order, which has no meaning.
    """

    columns: tuple[str, ...]
    labels: tuple[Any, ...]
    node_name: str = "a"
    unordered_columns: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The labels as text."""
        if len(self.columns) > 1:
            return tuple(", ".join(map(str, label)) for label in self.labels)
        return tuple(map(str, self.labels))


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    """A constant, a reference to a named value, or a function of other expressions. Equality is identity.

    As in NumPy's generalized ufuncs, the function operates on the trailing (event) axes of its arguments and
    broadcasts over the axes before them, the rows. Knowing the rows lets a rewrite drop missing rows, merge equal
    rows and step through time.

    Attributes
    ----------
    shape : tuple of int
        The shape of one draw.
    dtype : DType
        The type of the elements.
    value : ndarray or None
        A constant's value, with a batch axis of length 1.
    name : str or None
        The name that a reference refers to.
    function : callable or None
        The function of `args`. See `op_metadata`.
    args : tuple of Expr
        The function's arguments.
    arg_event_ndims : tuple of (int or None)
        The number of event axes of each argument. With None, the argument has no rows and is not broadcast.
    event_ndim : int
        The number of event axes of the result.
    references : frozenset of str
        The names that the value depends on.
    missing_mask : Expr or None
        True at the elements that have no value. Those elements hold an arbitrary valid fill value.
    coordinates : Coordinates or None
        The labels of the first axis, if it runs over levels and not over rows of the data.
    categories : tuple or None
        The labels of the values 0, 1, ...
    support : Support or None
        A set with scalar bounds that is known to contain every value.
    """

    shape: Shape
    dtype: DType = "real"
    value: Array = None
    name: str | None = None
    function: OpFunction | None = None
    args: tuple[Expr, ...] = ()
    arg_event_ndims: tuple[int | None, ...] = ()
    event_ndim: int = 0
    references: frozenset[str] = frozenset()
    missing_mask: Expr | None = None
    coordinates: Coordinates | None = None
    categories: tuple[Hashable, ...] | None = None
    support: Support | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.function is None and self.name is None

    @property
    def is_array(self) -> bool:
        """Whether the value is an array, and not a distribution or another Python object."""
        return self.dtype not in ("family", "object")

    @property
    def array(self) -> np.ndarray:
        """A constant's value, without the batch axis."""
        return np.asarray(self.value[0])

    @property
    def metadata(self) -> OpMetadata:
        """The metadata of `function`. Constants and references have the defaults."""
        return get_op_metadata(self.function)

    def replace(self, **changes: Any) -> Expr:
        """Return a copy with the fields in `changes` replaced."""
        return copy.replace(self, **changes)


def validate_size(shape: Shape) -> None:
    """Raise ModelError if an expression of `shape` has more than `MAX_ELEMENT_COUNT` elements."""
    if math.prod(shape) > MAX_ELEMENT_COUNT:
        raise ModelError(
            f"An expression of shape {shape} has {math.prod(shape):,} values in each draw. "
            f"The limit is {MAX_ELEMENT_COUNT:,}."
        )


def get_event_shape(shape: Shape, event_ndim: int) -> Shape:
    """Return the last `event_ndim` entries of `shape`."""
    return shape[len(shape) - event_ndim :]


def get_batch_shape(expr: Expr, event_ndim: int) -> Shape:
    """Return the shape of the rows of `expr`: its axes before the last `event_ndim`."""
    return expr.shape[: max(expr.ndim - event_ndim, 0)]


def create_constant(values: ArrayLike, dtype: DType | None = None) -> Expr:
    """Create a constant. By default `dtype` follows the NumPy type of `values`."""
    array = np.asarray(values)
    return Expr(array.shape, dtype or _infer_dtype(array), value=array.astype(float, copy=False)[None])


def _infer_dtype(array: np.ndarray) -> DType:
    if array.dtype.kind == "b":
        return "boolean"
    return "integer" if array.dtype.kind in "iu" else "real"


def create_reference(name: str, shape: Shape, dtype: DType = "real", **fields: Any) -> Expr:
    """Create a reference to the input `name`. `fields` are further fields of `Expr`, such as `coordinates`."""
    return Expr(shape, dtype, name=name, references=frozenset([name]), **fields)


def walk_expressions(roots: Iterable[Expr], stop: Callable[[Expr], bool] | None = None) -> Iterator[Expr]:
    """Yield each subexpression of `roots` once, in post-order. The arguments of one that satisfies `stop` are skipped.

    The traversal is iterative, because inlined nodes nest beyond the recursion limit.
    """
    visited: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        expr, is_expanded = stack.pop()
        if is_expanded:
            yield expr
        elif expr not in visited:
            visited.add(expr)
            stack.append((expr, True))
            if stop is None or not stop(expr):
                stack.extend((arg, False) for arg in reversed(expr.args))


def has_untraceable_call(roots: Iterable[Expr]) -> bool:
    """Return whether evaluating `roots` calls Python code that JAX cannot trace.

    A distribution with constant arguments counts: it is constructed once, but its methods are called on each draw.
    """
    return any(
        (expr.references or expr.dtype == "family") and not expr.metadata.is_traceable
        for expr in walk_expressions(roots)
    )
