"""One array namespace for NumPy and JAX.

`xp.log(x)` calls NumPy unless JAX is tracing an argument. A density is therefore written once, and while JAX traces
it, subexpressions of the data alone are still evaluated by NumPy and never compiled.
"""

import importlib
import importlib.util
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
lazy import jax

type Array = Any  # a NumPy array or scalar, or a JAX tracer
type Shape = tuple[int, ...]

# glibc returns each freed array to the system, and page-faults it in again, until a larger block has been freed.
# This block is never touched, so it costs nothing, and it makes arithmetic on 100,000 rows three times as fast.
np.empty(3_000_000)


class _TracingState(threading.local):
    """JAX's tracer class while the current thread is inside `enable_tracing`, otherwise None."""

    tracer_type: type | None = None


_tracing_state = _TracingState()


def has_jax() -> bool:
    """Return whether JAX is installed, without importing it."""
    return importlib.util.find_spec("jax") is not None


@contextmanager
def enable_tracing() -> Iterator[ModuleType]:
    """Make `xp` dispatch tracers to JAX, in double precision, and yield JAX. Its global settings are unchanged."""
    previous_type = _tracing_state.tracer_type
    _tracing_state.tracer_type = jax.core.Tracer
    try:
        with jax.enable_x64(True):
            yield jax
    finally:
        _tracing_state.tracer_type = previous_type


def is_traced(*values: object) -> bool:
    """Return whether any of `values`, or any element of a list or tuple among them, is a JAX tracer."""
    tracer_type = _tracing_state.tracer_type
    return tracer_type is not None and any(
        is_traced(*value) if isinstance(value, list | tuple) else isinstance(value, tracer_type)
        for value in values
    )


class _DispatchingNamespace:
    """The functions of `numpy_module`, each of which calls its counterpart in `jax_module` on tracers.

    `global_name` is the variable of this module that holds the instance. The namespace and its functions are
    pickled by that name, so `function is xp.exp` still holds in a worker process.
    """

    def __init__(self, global_name: str, numpy_module: str, jax_module: str) -> None:
        self._global_name = global_name
        self._numpy_module = numpy_module
        self._jax_module = jax_module

    def __reduce__(self) -> str:
        return self._global_name

    def __getattr__(self, name: str) -> Callable[..., Array]:
        if name.startswith("_"):
            raise AttributeError(name)
        numpy_function = getattr(importlib.import_module(self._numpy_module), name)

        def dispatch(*args: Array, **options: object) -> Array:
            if _tracing_state.tracer_type is not None and is_traced(*args):
                return getattr(importlib.import_module(self._jax_module), name)(*args, **options)
            return numpy_function(*args, **options)

        dispatch.__name__ = name
        dispatch.__qualname__ = f"{self._global_name}.{name}"
        return vars(self).setdefault(name, dispatch)  # atomic, so all threads get the same function


xp = _DispatchingNamespace("xp", "numpy", "jax.numpy")
special = _DispatchingNamespace("special", "scipy.special", "jax.scipy.special")
