"""Dates and durations as days. A date with a time zone is an instant, and its zone only says how it is written.

Nothing here passes through nanoseconds, which hold only the years 1678 to 2262 and 292 years of duration.
"""

import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from poisreg.arrays import Floats
from poisreg.errors import DataError, FormulaError
from poisreg.formula.values import Factor, Times, Value, label_of, length, missing_rows

_SECONDS_A_DAY = 86_400
_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\d[ T][\d:.]+(Z|[+-]\d\d:\d\d)")


def read_dates(column: pd.Series, name: str) -> Times:
    if column.dtype.kind == "M":
        dates = pd.DatetimeIndex(column)
        in_utc = dates.tz_convert(None) if dates.tz else dates
        return Times(_days(in_utc.to_numpy()), are_dates=True, name=name, zone=dates.tz)
    if isinstance(column.dtype, pd.PeriodDtype):
        return _read_periods(pd.PeriodIndex(column), name)
    return _read_date_objects(column, name)


def read_durations(column: pd.Series, name: str) -> Times:
    if column.dtype.kind == "m":
        return Times(_days(column.to_numpy()), are_dates=False, name=name)
    objects = column.to_numpy(copy=True)
    objects[column.isna().to_numpy()] = None  # of the marks for a missing value, NumPy converts only this
    try:
        durations = objects.astype("timedelta64[us]")
    except TypeError:
        raise DataError(f"{name} has durations in months or years, whose length varies. Give it as numbers.") from None
    return Times(_days(durations), are_dates=False, name=name)


def _read_periods(periods: pd.PeriodIndex, name: str) -> Times:
    """Each period counts as its start."""
    microseconds = periods.asfreq("us", how="START").astype("int64").to_numpy()
    return Times(_days(microseconds.view("datetime64[us]")), are_dates=True, name=name)


def _read_date_objects(column: pd.Series, name: str) -> Times:
    """Python's dates, each of which may have a zone of its own, or periods of any lengths."""
    is_present = column.notna().to_numpy()
    dates = np.array([_start_of(date) for date in column.to_numpy()[is_present]], dtype=object)
    zones = [getattr(date, "tzinfo", None) for date in dates]
    if any(zones):
        if not all(zones):
            raise DataError(f"{name} has dates with a time zone and dates without one. Give all of them a zone.")
        dates = np.array([date.astimezone(datetime.UTC).replace(tzinfo=None) for date in dates], dtype=object)
    days = np.full(len(column), np.nan)
    days[is_present] = _days(dates.astype("datetime64[us]"))
    return Times(days, are_dates=True, name=name, zone=common_zone(zones))


def common_zone(zones: Sequence[datetime.tzinfo | None]) -> datetime.tzinfo | None:
    """The zone in which dates are written together: their own if they share one, and otherwise UTC."""
    given = [zone for zone in zones if zone is not None]
    if not given:
        return None
    return given[0] if len(set(map(str, given))) == 1 else datetime.UTC


def _start_of(date: object) -> object:
    """NumPy would take a period for its last day."""
    if isinstance(date, pd.Period):
        return np.datetime64(date.asfreq("us", how="start").ordinal, "us")
    return date


def _days(times: NDArray[np.datetime64] | NDArray[np.timedelta64]) -> Floats:
    """NumPy's dates or durations in days. One instant gives the same number whatever the unit of its ticks."""
    unit, _ = np.datetime_data(times.dtype)
    ticks_a_day = np.timedelta64(1, "D").astype(f"timedelta64[{unit}]").astype(np.int64)
    whole_days, ticks = np.divmod(times.view(np.int64), ticks_a_day)
    return np.where(np.isnat(times), np.nan, whole_days + ticks / ticks_a_day)


def _milliseconds(days: Floats) -> NDArray[np.timedelta64]:
    """As NumPy's durations. Days in floating point hold a date to about a microsecond, so finer ticks are noise."""
    return np.rint(days * (1000 * _SECONDS_A_DAY)).astype("timedelta64[ms]")


def _clock(days: Floats) -> pd.DatetimeIndex:
    """Days since 1970 as dates without a zone."""
    return pd.DatetimeIndex(_milliseconds(days).view("datetime64[ms]"))


def in_zone(times: Times, zone: datetime.tzinfo | None) -> Times:
    """The same instants, written in this zone. Dates that have no zone are read on its clock."""
    if not times.are_dates or times.zone is zone:
        return times
    if times.zone is not None:
        return replace(times, zone=zone)
    # Of an hour that the clock repeats the first is meant, and a time that it skips moves forward to the jump.
    is_summer_time = np.ones(len(times.values), bool)
    instants = _clock(times.values).tz_localize(zone, ambiguous=is_summer_time, nonexistent="shift_forward")
    return replace(times, values=_days(instants.tz_convert(None).to_numpy()), zone=zone)


def as_dates(value: Value, zone: datetime.tzinfo | None, name: str) -> Value:
    """A column that held dates in the fit, in the fit's zone. New rows may give it as text, or all missing."""
    if isinstance(value, Times):
        return in_zone(value, zone)
    if missing_rows(value).all():
        return Times(np.full(length(value), np.nan), are_dates=True, name=name, zone=zone)
    if isinstance(value, Factor):
        return Times(value.lookup(days_of_text(value.levels, zone), np.nan), are_dates=True, name=name, zone=zone)
    return value


def time_labels(times: Times) -> list[str]:
    """Dates as the clock of their zone shows them, with the offset from UTC where it shows one time twice."""
    if not times.are_dates:
        return [str(duration) for duration in pd.TimedeltaIndex(_milliseconds(times.values))]
    if times.zone is None:
        return [label_of(date) for date in _clock(times.values)]
    instants = _clock(times.values).tz_localize("UTC").tz_convert(times.zone)
    shown = instants.tz_localize(None)
    is_repeated = shown.tz_localize(times.zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    return [label_of(instants[place] if is_repeated[place] else date) for place, date in enumerate(shown)]


def in_time_order(labels: Iterable[str], times: Times) -> tuple[str, ...]:
    """Labels that `time_labels` gave to such times, earliest first."""
    labels = list(labels)
    if times.are_dates:
        days = days_of_text(labels, times.zone)
    else:
        days = np.array([_days_of_duration(label) for label in labels])
    return tuple(labels[place] for place in np.argsort(days))


def _days_of_duration(label: str) -> float:
    """Read a label such as "-2 days +06:00:00". pandas would read the whole of it in nanoseconds."""
    whole_days, _, clock = label.partition(" days ")
    return int(whole_days) + pd.Timedelta(clock.lstrip("+")).total_seconds() / _SECONDS_A_DAY


def days_of_text(labels: Sequence[str], zone: datetime.tzinfo | None) -> Floats:
    """Days since 1970 of dates in ISO 8601. Those without an offset from UTC are read on the clock of `zone`."""
    dates = [_read_iso(label) for label in labels]
    on_clock = np.array([date.replace(tzinfo=None) for date in dates], dtype="datetime64[us]")
    offsets = np.array([date.utcoffset() for date in dates], dtype="timedelta64[us]")  # NaT where there is none
    days_by_zone = in_zone(Times(_days(on_clock), are_dates=True), zone).values
    return np.where(np.isnat(offsets), days_by_zone, _days(on_clock - offsets))


def _read_iso(label: str) -> datetime.datetime:
    with suppress(ValueError):
        return datetime.datetime.fromisoformat(label)
    try:
        # pandas also reads shorter forms, such as "2020-03" and "2020/3/1".
        return pd.to_datetime(label, format="ISO8601").to_pydatetime(warn=False)
    except ValueError:
        raise FormulaError(f'{label!r} is no date. Write one as "2020-03-31" or "2020-03-31 12:00"') from None


def instant_of(label: str) -> datetime.datetime | None:
    """The instant of a label that has an offset from UTC."""
    if not _WITH_OFFSET.fullmatch(label):
        return None
    try:
        return datetime.datetime.fromisoformat(label)
    except ValueError:
        return None
