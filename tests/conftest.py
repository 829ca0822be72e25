import math

import pytest

from ppc_widgets.runtime.jobs import OffloadThresholds, offload_thresholds


@pytest.fixture(autouse=True)
def disable_offloading():
    """Keep runs in this process. On a busy machine they would move to workers, which a test's patches do not reach."""
    with offload_thresholds.set(OffloadThresholds(math.inf, math.inf)):
        yield
