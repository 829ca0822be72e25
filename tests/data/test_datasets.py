"""The bundled data sets."""

import pytest

import ppc_widgets as ppc


def test_bundled_datasets_are_tables_with_a_source():
    for name in ppc.datasets.names():
        assert len({len(column) for column in ppc.datasets.load(name).values()}) == 1
        assert "Source:" in ppc.datasets.describe(name)
    y = ppc.datasets.load("newcomb")["y"]
    assert (len(y), y.min(), round(y.mean(), 2)) == (66, -44, 26.21)
    with pytest.raises(ValueError, match="Did you mean newcomb"):
        ppc.datasets.load("newcombe")
