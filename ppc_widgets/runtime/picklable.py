"""Support for the standard `pickle` module in results that hold closures, as compiled expressions do."""

import copyreg
import functools
import inspect
import io
import pickle
from abc import ABC, abstractmethod
from concurrent.futures import Executor
from types import NoneType
from typing import Any, Self, SupportsIndex

from ppc_widgets.runtime.serialization import ClosurePickler, is_serializing, return_value


class Picklable:
    """A result that `pickle` stores as one cloudpickle payload, so closures and lambdas are stored by value."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if is_serializing.get():
            return super().__reduce_ex__(protocol)
        buffer = io.BytesIO()
        with is_serializing.set(True):
            _ResultPickler(buffer).dump(self)
        return pickle.loads, (buffer.getvalue(),)

    def __copy__(self) -> Self:
        """Return a shallow copy. Without this method, `copy.copy` would go through `__reduce_ex__`."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other


class HasStorageState(ABC):
    """An object that keeps more state inside a stored `Picklable` than `__getstate__` sends to a worker."""

    @abstractmethod
    def get_storage_state(self) -> dict[str, Any]:
        """Return the instance attributes to store."""


class _ResultPickler(ClosurePickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Executor) or hasattr(type(value), "get_executor"):  # the latter is a Dask client
            return NoneType, ()  # the restored result uses the default executor
        if isinstance(value, functools._lru_cache_wrapper) and not _is_importable(value):
            if value.cache_info().currsize and not inspect.signature(value).parameters:
                return functools.partial, (return_value, value())  # a lazy result, such as a check's fit
            return functools.cache, (value.__wrapped__,)
        if isinstance(value, HasStorageState):
            return copyreg.__newobj__, (type(value),), value.get_storage_state()  # type: ignore[attr-defined]
        return super().reducer_override(value)


def _is_importable(function: Any) -> bool:
    return function.__module__ != "__main__" and "<locals>" not in function.__qualname__
