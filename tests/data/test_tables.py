"""Headers, replacement of a table, and detection of a last row of totals."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import MEAN, SLOPE, X, Y
from montecarlo import assert_normal

import ppc_widgets as ppc
from ppc_widgets.data.tables import is_lazy_table, require_no_total_row


def sample_parameter(source, data, name):
    return ppc.Model(source, data).fit(seed=1).draws[name]


def test_non_identifier_headers_dates_and_notebook_frames_are_read():
    frame = pd.DataFrame(
        {"flux (mJy)": Y, "floor": X, "day": pd.to_datetime(["2020-01-03", "2020-01-01", "2020-01-02"])}
    )
    expected = sample_parameter(SLOPE, {"y": Y, "x": X}, "b")
    assert np.array_equal(
        sample_parameter(
            'b ~ Normal(0, 1)\ny ~ Normal(b*floor(floor), 1)\nobserve y = col("flux (mJy)")', frame, "b"
        ),
        expected,
    )
    model = ppc.Model(
        'b ~ Normal(0, 1)\ny ~ Normal(b*df.floor, 1)\nobserve y = df["flux (mJy)"]', variables={"df": frame}
    )
    assert np.array_equal(model.fit(seed=1).draws["b"], expected)
    lagged = ppc.Model("b ~ Normal(0, 1)\nz = lag(floor, order=day, start=0)", frame)
    assert lagged.fit().draws["z"][0].tolist() == [3, 0, 2]


def test_model_copies_its_data_and_ignores_variables_named_like_parameters():
    y = np.array(Y)
    model = ppc.Model(MEAN, variables={"y": y, "mu": 100.0})
    y[:] = 0
    assert_normal(model.extend("unused = 1").fit(ess=2000, seed=1).chains["mu"], 2.25, 0.5)


def test_new_table_inherits_no_column_from_old_table():
    old = pd.DataFrame({"x": X, "y": Y})
    model = ppc.Model(SLOPE, old)
    for table, message in [
        (old.rename(columns={"y": "Y"}), "y is not"),
        (pd.DataFrame({"Y": Y}), "none of the model's"),
    ]:
        with pytest.raises(ppc.ModelError, match=message):
            model.extend("", table)
    assert model.extend("", {"y": np.add(Y, 1)}).graph.data["y"][0].tolist() == np.add(Y, 1).tolist()


@pytest.mark.parametrize(
    ("header", "expression"),
    [
        ("Area (m²)", 'col("Area (m²)")'),
        ("Area (m²)", 'col("Area (m2)")'),
        ("CO₂", 'col("CO₂")'),
        ("CO₂", "CO2"),
        ("\u00b5", "\u00b5"),
        ("\u00b5", 'col("\u00b5")'),
        ("\u03bc", 'col("\u00b5")'),
        ("body\nmass ", 'col("body mass")'),
    ],
)
def test_column_is_found_by_its_exact_or_normalized_header(header, expression):
    model = ppc.Model(f"b ~ Normal(0, 1)\nx = {expression}", {header: X})
    assert model.graph.nodes["x"].value.array.tolist() == list(X)
    assert model.extend("", {header: Y}).graph.nodes["x"].value.array.tolist() == list(Y)


def test_headers_that_normalize_to_one_name_stay_distinct():
    model = ppc.Model('b ~ Normal(0, 1)\nd = col("x²") - x2', {"x2": [1, 2], "x²": [10, 30]})
    assert model.graph.nodes["d"].value.array.tolist() == [9, 28]


@pytest.mark.parametrize(
    "data",
    [
        {"y": [12, 30, 25, 41, 108], "x": [5, 8, 9, 7, 29]},
        {"y": [1.2, -0.3, 2.6, 3.5], "x": [0.7, 4.1, 3.3, 8.1]},
        {"y": [*[0, 1] * 10, 10], "x": [*[1, 1, 0, 0] * 5, 10]},
        {"y": [1 / 3, 1 / 7, 1 / 9, 0.5873], "x": [1, 2, 3, 6]},
        {"y": [1, 1, 1, 0, 3], "g": [*"abcd", "All"]},
    ],
)
def test_last_row_of_totals_is_rejected(data):
    with pytest.raises(ppc.ModelError, match="last row of the data is the total"):
        ppc.Model(MEAN, data)


@pytest.mark.parametrize(
    "data",
    [
        {"y": [1, 1, 1, 0, 3], "x": [1, 0, 2, 1, 4]},
        {"y": [2, -1, 3, -2, 2], "x": [-3, 1, 1, 2, 1]},
        {"y": [0.1, -0.3, 0.5, -0.1, 0.2], "x": [10, 20, 10, 0, 40]},
    ],
)
def test_small_table_whose_last_row_equals_sums_by_coincidence_is_accepted(data):
    assert ppc.Model(MEAN, data).graph.data["y"][0].tolist() == data["y"]


@pytest.mark.parametrize(("low", "high"), [(0, 4), (-3, 4), (-9, 10)])
def test_random_integer_tables_are_almost_never_rejected_as_totals(low, high):
    tables = np.random.default_rng(0).integers(low, high, (500_000, 2, 5))
    coincidences = tables[(tables[..., :-1].sum(axis=-1) == tables[..., -1]).all(axis=1)]
    assert len(coincidences) > 100
    rejection_count = 0
    for x, y in coincidences:
        try:
            require_no_total_row({"x": x, "y": y})
        except ppc.ModelError:
            rejection_count += 1
    assert rejection_count / len(tables) < 1e-5


def test_only_lazy_frame_is_a_lazy_table():
    frame = pl.DataFrame({"y": Y})
    assert is_lazy_table(frame.lazy())
    others = [frame, frame["y"], pd.DataFrame([[1, 2]], columns=["y", "y"]), {"y": Y}, np, None]
    assert not any(map(is_lazy_table, others))
