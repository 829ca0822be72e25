"""One column gives one result in every container."""

import datetime
import io
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn, Table
from examples import MEAN
from scipy import stats

import ppc_widgets as ppc
from ppc_widgets.data.columns import read_column
from ppc_widgets.data.namespace import DataNamespace
from ppc_widgets.data.times import to_numeric_times

GROUPS = "a[g] ~ Normal(0, 5)\ny ~ Normal(a[g], 1)\nobserve y"
Y = np.array([1.5, -2, 3, -1, -4, 2, 5, -0.5])
BERLIN = ZoneInfo("Europe/Berlin")
DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 10)]
MIDNIGHTS = [datetime.datetime.combine(day, datetime.time()) for day in DAYS]
HOURS = [datetime.datetime(2020, 1, 1, hour) for hour in (0, 2, 10)]
DURATIONS = [datetime.timedelta(hours=hours) for hours in (1, 2, 100)]
OFFSET_TIMES = [
    datetime.datetime.fromisoformat(f"2020-10-25T{time}") for time in ("02:30+02", "02:15+01", "02:30+01")
]


@dataclass(frozen=True)
class ColumnCase:
    """A column of three distinct values in their expected order, and how it must be read."""

    items: list[Any]
    arrow_type: pa.DataType
    labels: list[Any] | None = None
    numbers: list[float] | None = None
    numpy_type: str | None = None  # only for types that FITS has

    def make_items(self, has_null: bool) -> list[Any]:
        return [self.items[2], self.items[0], None if has_null else self.items[0], self.items[1]]

    def make_arrow(self, has_null: bool) -> pa.Table:
        items = self.make_items(has_null)
        if not pa.types.is_dictionary(self.arrow_type):
            return pa.table({"g": pa.array(items, self.arrow_type)})
        categories = self.items if self.arrow_type.ordered else sorted(self.items)
        return pa.table({"g": pa.array(pd.Categorical(items, categories, self.arrow_type.ordered))})


def make_categorical(labels, ordered):
    return ColumnCase(labels, pa.dictionary(pa.int8(), pa.array(labels).type, ordered), labels)


CASES = {
    "integer": ColumnCase([-1, 2, 10], pa.int64(), numbers=[-1, 2, 10], numpy_type="i8"),
    "long_integer": ColumnCase(
        [2**60, 2**60 + 1, 2**60 + 2], pa.int64(), [2**60, 2**60 + 1, 2**60 + 2], numpy_type="i8"
    ),
    "boolean": ColumnCase([False, True, True], pa.bool_(), numbers=[0, 1, 1]),
    "float64": ColumnCase([0.1, 1 / 3, 2.0], pa.float64(), numbers=[0.1, 1 / 3, 2], numpy_type="f8"),
    "float32": ColumnCase(
        list(np.float32([3e-20, 0.1, 2.7])), pa.float32(), numbers=[3e-20, 0.1, 2.7], numpy_type="f4"
    ),
    "decimal": ColumnCase(
        [Decimal("0.1"), Decimal("1.5"), Decimal("2.0")], pa.decimal128(3, 1), numbers=[0.1, 1.5, 2]
    ),
    "text": ColumnCase(["a", "b", "c d"], pa.string(), ["a", "b", "c d"], numpy_type="U3"),
    "text_view": ColumnCase(["a", "b", "c"], pa.string_view(), ["a", "b", "c"]),
    "numeric_text": ColumnCase(["1", "2", "10"], pa.string(), ["1", "2", "10"], numpy_type="U2"),
    "bytes": ColumnCase([b"a", b"b", b"c"], pa.binary(), ["a", "b", "c"], numpy_type="S1"),
    "date": ColumnCase(DAYS, pa.date32(), DAYS),
    "midnight": ColumnCase(MIDNIGHTS, pa.timestamp("ns"), DAYS),
    "datetime": ColumnCase(HOURS, pa.timestamp("ms"), HOURS),
    "time_zone": ColumnCase(
        [t.astimezone(BERLIN) for t in OFFSET_TIMES], pa.timestamp("us", "Europe/Berlin"), OFFSET_TIMES
    ),
    "duration": ColumnCase(DURATIONS, pa.duration("us"), DURATIONS),
    "categorical": make_categorical(["a", "b", "c"], False),
    "categorical_numeric_text": make_categorical(["1", "2", "10"], False),
    "categorical_dates": make_categorical(DAYS, False),
    "ordered": make_categorical(["low", "medium", "high"], True),
    "ordered_numbers": make_categorical([12, 1, 2], True),
}


def make_fits(case, has_null):
    items = case.make_items(False)
    column = MaskedColumn(np.array(items, case.numpy_type), mask=[False, False, has_null, False])
    file = io.BytesIO()
    Table({"g": column}).write(file, format="fits")
    file.seek(0)
    return Table.read(file, format="fits")


CONTAINERS: dict[str, Callable[[ColumnCase, bool], Any]] = {
    "dict": lambda case, has_null: {"g": case.make_items(has_null)},
    "records": lambda case, has_null: [{"g": item} for item in case.make_items(has_null)],
    "pandas": lambda case, has_null: case.make_arrow(has_null).to_pandas(integer_object_nulls=True),
    "pandas_arrow": lambda case, has_null: case.make_arrow(has_null).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas_array": lambda case, has_null: {"g": CONTAINERS["pandas"](case, has_null)["g"].array},
    "polars": lambda case, has_null: make_polars(case, has_null),
    "arrow": ColumnCase.make_arrow,
    "arrow_batch": lambda case, has_null: case.make_arrow(has_null).to_batches()[0],
    "arrow_array": lambda case, has_null: {"g": case.make_arrow(has_null)["g"].chunk(0)},
    "fits": make_fits,
}


def make_polars(case, has_null):
    if pa.types.is_dictionary(case.arrow_type) and case.arrow_type.ordered:
        return pl.DataFrame({"g": pl.Series(case.make_items(has_null), dtype=pl.Enum(case.items))})
    return pl.from_arrow(case.make_arrow(has_null))


def is_representable(case, container):
    if container == "fits":
        return case.numpy_type is not None
    if not pa.types.is_dictionary(case.arrow_type):
        return (case.arrow_type, container) != (pa.string_view(), "pandas_arrow")
    return isinstance(case.items[0], str) if container == "polars" else container not in ("dict", "records")


@pytest.mark.parametrize("has_null", [False, True])
@pytest.mark.parametrize(
    ("case_name", "container"),
    [
        (name, container)
        for name in CASES
        for container in CONTAINERS
        if is_representable(CASES[name], container)
    ],
)
def test_column_is_read_identically_from_every_container(case_name, container, has_null):
    case = CASES[case_name]
    namespace = DataNamespace(CONTAINERS[container](case, has_null))
    column = namespace.read_column("g", namespace.get_value("g"))
    expected = np.array(case.numbers or range(3), dtype=float)[[2, 0, 0, 1]]
    if has_null:
        expected[2] = np.nan
    np.testing.assert_array_equal(column.values, expected)
    assert repr(column.labels) == repr(case.labels and tuple(case.labels))
    assert column.is_categorical == pa.types.is_dictionary(case.arrow_type)
    assert column.is_ordered == case_name.startswith("ordered")
    assert column.is_boolean == (case_name == "boolean")
    assert read_column("g", column.to_numpy()).missing_mask.tolist() == column.missing_mask.tolist()


@pytest.mark.parametrize("make_table", [dict, pd.DataFrame, pl.DataFrame, pa.table, Table])
def test_last_row_of_totals_is_rejected_in_every_container(make_table):
    with pytest.raises(ppc.ModelError, match="last row of the data is the total"):
        ppc.Model(MEAN, make_table({"g": [*"abc", "Total"], "y": [1, 2, 6, 9]}))


@pytest.mark.parametrize("make_table", [dict, pd.DataFrame, pl.DataFrame, pa.table, Table])
def test_column_of_lists_is_a_matrix_in_every_container(make_table):
    rows = [[1, 2], [3, 4], [5, 7]]
    assert ppc.Model(MEAN, make_table({"y": rows})).graph.data["y"][0].tolist() == rows


def test_fits_float32_column_is_read_as_short_decimals(tmp_path):
    """A big-endian 0.1 is at the limit 0.1, so it is censored."""
    Table({"y": np.float32([0.1, 0.2, 0.1, 0.3, 0.7, 1.1])}).write(tmp_path / "data.fits")
    source = "mu ~ Normal(0, 1)\ny ~ Censored(Normal(mu, 1), lower=0.1)\nobserve y"
    expected = stats.norm.logpdf([0, 0.2, 0.3, 0.7, 1.1]).sum() + 2 * stats.norm.logcdf(0.1)
    assert ppc.Model(source, Table.read(tmp_path / "data.fits")).log_density({"mu": 0}) == pytest.approx(
        expected
    )


def test_polars_categorical_of_numeric_text_is_a_factor():
    frame = pl.DataFrame({"y": Y, "g": pl.Series(list("12512512"), dtype=pl.Categorical)})
    assert "b_g_5 ~" in ppc.Model("formula y ~ g", frame).source


def test_pyarrow_table_is_read():
    np.testing.assert_array_equal(ppc.Model(MEAN, pa.table({"y": Y})).graph.data["y"][0], Y)


def test_polars_int128_column_is_ignored_if_unused_and_exact_if_used():
    identifiers = [2**100 + i for i in range(8)]
    frame = pl.DataFrame({"y": Y, "g": pl.Series(identifiers, dtype=pl.Int128)})
    np.testing.assert_array_equal(ppc.Model(MEAN, frame).graph.data["y"][0], Y)
    assert ppc.Model(GROUPS, frame).levels["g"] == identifiers


def test_astropy_time_is_read_as_dates():
    table = Table.from_pandas(pd.DataFrame({"y": Y[:3], "g": MIDNIGHTS}))
    assert ppc.Model(GROUPS, table).levels["g"] == DAYS


def test_times_one_nanosecond_apart_are_distinct_levels():
    times = pd.to_datetime([0, 1, 1, 1000], unit="ns")
    assert read_column("t", times).values.tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize("make_table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("time_zone", [None, ZoneInfo("Asia/Tokyo")])
@pytest.mark.parametrize("day", ["2020-01-01", DAYS[0], MIDNIGHTS[0], np.datetime64("2020-01-01", "ns")])
def test_predict_matches_local_date_to_level(make_table, time_zone, day):
    """A date without a UTC offset is a local time in the column's time zone."""
    days = [midnight.replace(tzinfo=time_zone) for midnight in MIDNIGHTS[:2]] * 4
    draws = {"a": np.random.default_rng(0).normal([10, -10], 0.1, (400, 2))}
    fit = ppc.Model(GROUPS, make_table({"y": Y, "g": days})).with_draws(draws)
    assert fit.predict({"g": [day]}, seed=1).expected["y"].mean() == pytest.approx(10, abs=0.05)


@pytest.mark.parametrize("days", [DAYS, MIDNIGHTS, [day.replace(tzinfo=BERLIN) for day in MIDNIGHTS]])
def test_date_level_is_selected_by_iso_text(days):
    source = "a[g] ~ Normal(0, 1)\nsecond = a['2020-01-02']\nselected = sum(a[g]*(g == '2020-01-02 00:00'))"
    simulated = ppc.Model(source, {"g": days}).simulate(3, seed=1)
    np.testing.assert_array_equal(simulated["second"], simulated["a"][:, 1])
    np.testing.assert_array_equal(simulated["selected"], simulated["a"][:, 1])


def test_local_days_are_equal_steps_across_daylight_saving():
    days = pd.date_range("2020-03-28", periods=4, tz=BERLIN)
    assert to_numeric_times(read_column("day", days)).tolist() == [0, 1, 2, 3]
    hours = pd.date_range("2020-10-25", periods=5, freq="h", tz=BERLIN)
    assert 24 * to_numeric_times(read_column("hour", hours)) == pytest.approx(range(5))
