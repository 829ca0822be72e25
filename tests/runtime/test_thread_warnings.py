"""Ignoring warnings in one thread has no effect on another, and leaves no filter behind."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from ppc_widgets.runtime.thread_warnings import ignore_warnings

pytestmark = pytest.mark.filterwarnings("error")


def test_only_matching_warnings_of_current_thread_are_ignored():
    with ThreadPoolExecutor(1) as executor, ignore_warnings("solver"):
        warnings.warn("solver did not converge", stacklevel=1)
        with pytest.raises(UserWarning, match="other"):
            warnings.warn("other message", stacklevel=1)
        with pytest.raises(UserWarning, match="solver"):
            executor.submit(warnings.warn, "solver did not converge").result()


def test_overlapping_contexts_restore_filters_and_keep_new_ones():
    original_filters = list(warnings.filters)
    first, second = ignore_warnings(), ignore_warnings()
    first.__enter__()
    second.__enter__()
    warnings.simplefilter("always", BytesWarning)
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert warnings.filters == [("always", None, BytesWarning, None, 0), *original_filters]


def test_pickled_filter_matches_nothing():
    with ignore_warnings():
        _, pattern, *_ = pickle.loads(pickle.dumps(warnings.filters[0]))
    assert pattern.match("message") is None
