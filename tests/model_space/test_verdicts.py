"""`Network.tests` runs every model's tests on all models."""

from network_examples import NEWCOMB_MODEL

import ppc_widgets as ppc


def test_different_tests_with_one_name_get_separate_rows():
    models = {
        "low": NEWCOMB_MODEL.extend("test t = min(y)"),
        "mid": NEWCOMB_MODEL.extend("test t = mean(y)"),
    }
    table = ppc.Network(models, seed=1).tests()
    assert table["t = min(y)"]["low"].flagged
    assert not table["t = mean(y)"]["low"].flagged
