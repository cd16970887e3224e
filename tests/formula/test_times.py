"""Dates with a time zone are instants, and no date or duration wraps around."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from poisreg import DataError, lm, model_matrix

# Half-hours across the night in which New York's clocks went back, from 00:30 to 02:00.
NIGHT = pd.Series(pd.date_range("2020-11-01 04:30", periods=6, freq="30min", tz="UTC")).dt.tz_convert(
    "America/New_York"
)
NIGHT_IN_DAYS = 18567 + (4.5 + np.arange(6) / 2) / 24
FAR_DATES = [datetime.date(1, 1, 1), datetime.date(1500, 3, 1), datetime.date(2000, 1, 1), datetime.date(9999, 12, 31)]
FAR_IN_DAYS = [(date - datetime.date(1970, 1, 1)).days for date in FAR_DATES]

ZONED = {
    "pandas": lambda: pd.DataFrame({"t": NIGHT}),
    "objects": lambda: pd.DataFrame({"t": NIGHT.astype(object)}),
    "arrow in pandas": lambda: pa.table({"t": NIGHT}).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": lambda: pa.table({"t": NIGHT}),
    "polars": lambda: pl.DataFrame({"t": NIGHT}),
}
FAR = {
    "list": lambda: {"t": FAR_DATES},
    "datetimes": lambda: {"t": [datetime.datetime(*date.timetuple()[:3]) for date in FAR_DATES]},
    "numpy": lambda: {"t": np.array(FAR_DATES, "datetime64[D]")},
    "pandas": lambda: pd.DataFrame({"t": np.array(FAR_DATES, "datetime64[s]")}),
    "arrow in pandas": lambda: pa.table({"t": FAR_DATES}).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": lambda: pa.table({"t": FAR_DATES}),
    "polars": lambda: pl.DataFrame({"t": FAR_DATES}),
}


def column(expression, data):
    return model_matrix(f"~ 0 + as.numeric({expression})", data).iloc[:, 0].tolist()


def levels(data):
    return [name.removeprefix("factor(t)") for name in model_matrix("~ 0 + factor(t)", data).columns]


@pytest.mark.parametrize("kind", ZONED)
def test_a_repeated_hour_keeps_its_instants(kind):
    data = ZONED[kind]()
    assert_allclose(column("t", data), NIGHT_IN_DAYS, rtol=1e-15)
    clock = ["00:30:00", "01:00:00-04:00", "01:30:00-04:00", "01:00:00-05:00", "01:30:00-05:00", "02:00:00"]
    assert levels(data) == [f"2020-11-01 {time}" for time in clock]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("t >= '2020-11-01 02:00'", [0, 0, 0, 0, 0, 1]),
        ("t > '2020-11-01T05:30Z'", [0, 0, 0, 1, 1, 1]),
        ("t == '2020-11-01 07:00+01:00'", [0, 0, 0, 1, 0, 0]),
        ("t %in% c('2020-11-01 00:30', '2020-11-01T06:30Z')", [1, 0, 0, 0, 1, 0]),
        ("t == tokyo", [1] * 6),
        ("t - tokyo", [0] * 6),
    ],
)
def test_text_is_read_on_the_columns_clock_unless_it_has_an_offset(condition, expected):
    assert column(condition, {"t": NIGHT, "tokyo": NIGHT.dt.tz_convert("Asia/Tokyo")}) == expected


@pytest.mark.parametrize("term", ["I(as.numeric(t) - 18567)", "factor(t)", "I(t >= '2020-11-01 02:00')", "category"])
def test_new_rows_in_another_zone(term):
    def frame(times):
        return pd.DataFrame({"t": times, "category": times.astype("category"), "y": np.arange(12.0) ** 2})

    times = pd.concat([NIGHT, NIGHT], ignore_index=True)
    fit = lm(f"y ~ {term}", frame(times))
    assert_allclose(fit.predict(frame(times.dt.tz_convert("Asia/Tokyo"))), fit.fitted)


def test_new_rows_without_a_zone_are_on_the_fits_clock():
    fit = lm("y ~ I(as.numeric(t) - 18567)", {"t": NIGHT, "y": [1, 3, 2, 5, 4, 7]})
    assert_allclose(fit.predict({"t": pd.Timestamp("2020-11-01 02:00")}), fit.fitted[5])
    assert_allclose(fit.predict({"t": ["2020-11-01 02:00", "2020-11-01T04:30Z"]}), fit.fitted[[5, 0]])


def test_a_column_of_several_zones():
    mixed = [NIGHT[0], NIGHT[1].tz_convert("Asia/Tokyo")]
    assert_allclose(column("t", {"t": mixed}), NIGHT_IN_DAYS[:2], rtol=1e-15)
    with pytest.raises(DataError, match="dates without one"):
        column("t", {"t": [NIGHT[0], datetime.datetime(2020, 1, 1)]})


@pytest.mark.parametrize("kind", FAR)
def test_dates_beyond_the_range_of_nanoseconds(kind):
    data = FAR[kind]()
    assert column("t", data) == FAR_IN_DAYS
    assert column("t >= '1500-03-01'", data) == [0, 1, 1, 1]
    assert levels(data) == [date.isoformat() for date in FAR_DATES]


def test_periods_are_dates():
    assert column("t", {"t": pd.PeriodIndex(["1500-03", "2000-01"], freq="M")}) == FAR_IN_DAYS[1:3]


def test_durations_of_centuries():
    data = {"t": [datetime.timedelta(days) for days in (200_000, -1.5, 10, 9)]}
    assert column("t", data) == [200_000, -1.5, 10, 9]
    assert levels(data) == ["-2 days +12:00:00", "9 days 00:00:00", "10 days 00:00:00", "200000 days 00:00:00"]
