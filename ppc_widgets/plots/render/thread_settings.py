"""Matplotlib settings that apply to one thread.

Artists read the global `rcParams`, and matplotlib has no other source of defaults. `rc_context` writes to it, so
other threads draw with the temporary values, and a value that they set meanwhile is lost. Here no value is written:
for the duration of a drawing, `rcParams` has a subclass that redirects the drawing thread's reads and writes.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl


class _ThreadState(threading.local):
    overrides: Any = frozendict()


_state = _ThreadState()
# Matplotlib is not thread-safe, and JupyterLab may deliver a widget's messages on another thread.
_drawing_lock = threading.RLock()


class _RedirectedRcParams(mpl.RcParams):
    """Matplotlib documents `_get` and `_set` as stable. `rc_context` restores values by `_update_raw`."""

    def _get(self, key: Any) -> Any:
        if self is mpl.rcParams and key in _state.overrides:
            return _state.overrides[key]
        return super()._get(key)

    def _set(self, key: Any, val: Any) -> None:
        if self is mpl.rcParams and key in _state.overrides:
            _state.overrides[key] = val
        else:
            super()._set(key, val)

    def _update_raw(self, other_params: Any) -> None:
        for key, value in dict.items(other_params):
            self._set(key, value)


def get_global_setting(key: str) -> Any:
    """Return the user's value of the setting `key`, whatever the current thread overrides."""
    return mpl.RcParams._get(mpl.rcParams, key)  # type: ignore[arg-type]


@contextmanager
def override_settings(settings: Mapping[str, Any]) -> Iterator[None]:
    """Give the current thread its own values of these validated `settings`."""
    with _drawing_lock:
        previous_overrides = _state.overrides
        previous_class = type(mpl.rcParams)
        try:
            _state.overrides = {**previous_overrides, **settings}
            mpl.rcParams.__class__ = _RedirectedRcParams
            yield
        finally:
            mpl.rcParams.__class__ = previous_class
            _state.overrides = previous_overrides
