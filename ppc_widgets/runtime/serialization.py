"""Serialization that includes the code of the user's functions, to send jobs to workers and to detect edits."""

import functools
import io
import re
import sys
import sysconfig
import threading
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from types import LazyImportType, ModuleType
from typing import Any

import cloudpickle

_LIBRARY_DIRECTORIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))
_INSTALLED_PATH_PATTERN = re.compile(
    "|".join(["site-packages", "dist-packages", *map(re.escape, _LIBRARY_DIRECTORIES)])
)
_registry_lock = threading.RLock()  # cloudpickle's registry of by-value modules is global

# Whether cloudpickle is running in this context, so that a `Picklable` need not start it again.
is_serializing: ContextVar[bool] = ContextVar("is_serializing", default=False)


class ClosurePickler(cloudpickle.Pickler):
    """A cloudpickle pickler that also supports functions whose globals include an unresolved `lazy import`."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, LazyImportType):
            return return_value, (value.resolve(),)
        return super().reducer_override(value)


def return_value[T](value: T) -> T:
    """Return `value`. A reducer names this function to substitute one object for another."""
    return value


class _CodePickler(ClosurePickler):
    def reducer_override(self, value: object) -> Any:
        # A cached function would be pickled by name, which does not change when the user redefines it.
        if isinstance(value, functools._lru_cache_wrapper):
            by_value_modules = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
            if value.__module__ in by_value_modules:
                return _restore_lru_cache, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _restore_lru_cache[T](function: Callable[..., T], parameters: dict[str, Any]) -> Callable[..., T]:
    return functools.lru_cache(**parameters)(function)


def try_serialize(value: object, include_user_code: bool = True) -> bytes | None:
    """Return `value` as a pickle, or None if it holds an object that cannot be pickled, such as an open file.

    With `include_user_code`, the functions of modules that are not installed are pickled by value, not by name,
    because the user may edit and reload those modules.
    """
    with _registry_lock:
        registered_names = cloudpickle.list_registry_pickle_by_value()
        user_modules = _find_user_modules() if include_user_code else []
        added_modules = [module for module in user_modules if module.__name__ not in registered_names]
        try:
            for module in added_modules:
                cloudpickle.register_pickle_by_value(module)
            buffer = io.BytesIO()
            _CodePickler(buffer).dump(value)
            return buffer.getvalue()
        except Exception:  # the exception's type depends on the object
            return None
        finally:
            for module in added_modules:
                cloudpickle.unregister_pickle_by_value(module)


def serialize_job(job: Callable[..., object]) -> bytes | None:
    """Return `job` as a pickle for a worker, or None if it cannot be pickled.

    The user's modules are pickled by value if possible. Otherwise the worker imports them.
    """
    with is_serializing.set(True):
        return try_serialize(job) or try_serialize(job, include_user_code=False)


def _find_user_modules() -> list[ModuleType]:
    """Return the imported Python source modules that are not installed packages."""
    modules = []
    for name, module in list(sys.modules.items()):
        if type(module) is not ModuleType or name != module.__name__:
            continue
        path = str(vars(module).get("__file__"))
        if path.endswith(".py") and not _INSTALLED_PATH_PATTERN.search(path):
            modules.append(module)
    return modules
