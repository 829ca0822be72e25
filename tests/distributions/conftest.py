import numpy as np
import pytest

from ppc_widgets.runtime import backend


@pytest.fixture(autouse=True)
def _ignore_float_errors():
    """Families leave NumPy's floating-point warnings to their caller."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def jax():
    pytest.importorskip("jax")
    with backend.enable_tracing() as module:
        yield module


@pytest.fixture
def rng():
    return np.random.default_rng(0)
