"""Serialization includes the code of the user's functions, whatever they import."""

import pickle
import threading

from ppc_widgets.runtime.serialization import try_serialize


def test_function_with_unresolved_lazy_import_is_serialized():
    namespace = {"__name__": "__main__"}
    exec("lazy import colorsys\ndef convert(red): return colorsys.rgb_to_hsv(red, 0, 0)", namespace)
    assert pickle.loads(try_serialize(namespace["convert"]))(1) == (0, 1, 1)


def test_object_that_cannot_be_pickled_gives_none():
    assert try_serialize([threading.Lock()]) is None
