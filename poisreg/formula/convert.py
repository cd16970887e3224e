"""Turns columns, and whatever else users pass, into values."""

import datetime
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from poisreg.errors import DataError
from poisreg.formula.text import sort_labels
from poisreg.formula.times import read_dates, read_durations
from poisreg.formula.values import Factor, Logical, Matrix, Value, label_of, merge_alike

_NUMERIC_OBJECTS = frozenset({"integer", "floating", "mixed-integer-float", "decimal"})
_KINDS_OF_OBJECTS = {
    "boolean": "b",
    **dict.fromkeys(("date", "datetime", "datetime64", "period"), "M"),
    **dict.fromkeys(("timedelta", "timedelta64"), "m"),
    "interval": "interval",
}


def to_value(given: Any, name: str) -> Value:
    if isinstance(given, pd.Series):
        return _from_series(given, name)
    if isinstance(given, nw.Series):
        return _from_narwhals(given, name)
    if isinstance(given, pd.DataFrame):
        return replace(_from_table(given.to_numpy(), name), suffixes=tuple(map(str, given.columns)))
    if type(given) is np.ndarray and given.ndim == 1 and given.dtype.kind in "fiu":
        return given.astype(float, copy=False)
    if isinstance(given, np.ndarray) and given.ndim > 1 and given.shape[1:] != (1,):
        return _from_table(given, name)
    column = as_column(given, name)
    return _from_narwhals(column, name) if isinstance(column, nw.Series) else _from_series(column, name)


def as_column(given: Any, name: str) -> Any:
    """A private copy of a vector or scalar, as a pandas or narwhals Series."""
    if nw.dependencies.is_into_series(given) and not isinstance(given, pd.Series):
        return nw.from_native(given, series_only=True)
    if given is None or np.isscalar(given) or isinstance(given, datetime.date | datetime.timedelta):
        given = [given]
    elif isinstance(given, np.ndarray) and (given.ndim == 0 or given.shape[1:] == (1,)):
        given = given.ravel()
    try:
        if isinstance(given, dict) or not hasattr(given, "__len__"):
            raise TypeError
        return pd.Series(given, copy=True)
    except (TypeError, ValueError):
        raise DataError(f"{name} must be a column of values, not this {type(given).__name__}.") from None


def _from_table(array: np.ndarray, name: str) -> Matrix:
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise DataError(f"{name} must be a vector, or a matrix of numbers.")
    return Matrix(np.array(array.T, dtype=float), tuple(str(j + 1) for j in range(array.shape[1])))


def _from_series(series: pd.Series, name: str) -> Value:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
        return series.to_numpy().astype(float, copy=False)
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(series.array, name)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return _from_series(series.array.__arrow_array__().to_pandas(), name)
    kind = dtype.kind
    if isinstance(dtype, pd.IntervalDtype):
        kind = "interval"
    elif kind == "O" and not isinstance(dtype, pd.StringDtype):
        kind = _kind_of_objects(series)
    if kind in "fiub":
        values = series.to_numpy(dtype=float, na_value=np.nan)
        return Logical(values) if kind == "b" else values
    if kind == "M":
        return read_dates(series, name)
    if kind == "m":
        return read_durations(series, name)
    if kind == "interval":
        return _from_categorical(pd.Categorical(series), name)
    if kind == "c":
        raise DataError(f"{name} holds complex numbers, which a model cannot use.")
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise DataError(f"{name} holds lists or other objects. Each row needs a single value.") from None
    if isinstance(dtype, pd.StringDtype):
        return Factor(codes, tuple(distinct.to_numpy(dtype=object)), is_text=True, name=name)
    return merge_alike(Factor(codes, tuple(map(label_of, distinct.tolist())), is_text=True, name=name))


def _from_categorical(column: pd.Categorical, name: str) -> Factor:
    categories = column.categories.tolist()
    levels = tuple(map(label_of, categories))
    # pd.cut orders its bands, which would give them polynomial contrasts. R's cut() does not.
    is_ordered = bool(column.ordered) and not (categories and isinstance(categories[0], pd.Interval))
    return merge_alike(Factor(column.codes, levels, ordered=is_ordered, name=name))


def _kind_of_objects(series: pd.Series) -> str:
    inferred = pd.api.types.infer_dtype(series, skipna=True)
    if inferred.startswith("mixed"):
        inferred = pd.api.types.infer_dtype(series.dropna())
    if inferred in _NUMERIC_OBJECTS:
        return "f"
    return _KINDS_OF_OBJECTS.get(inferred, "O")


def _from_narwhals(series: Any, name: str) -> Value:
    if series.implementation.is_pyarrow():
        return _from_series(series.to_native().to_pandas(), name)
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        values = series.cast(nw.Float64).to_numpy()
        return Logical(values) if dtype == nw.Boolean else values
    if dtype in (nw.Date, nw.Datetime):
        dates = pd.Series(series.to_numpy())  # in UTC
        zone = getattr(dtype, "time_zone", None)
        return read_dates(dates.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else dates, name)
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        return _from_series(pd.Series(series.to_list(), dtype=object), name)
    text = series.cast(nw.String)
    levels = tuple(dtype.categories if dtype == nw.Enum else text.drop_nulls().unique().to_list())
    if dtype == nw.Categorical:  # unlike an Enum, it has no order of its own
        levels = sort_labels(levels)
    codes = text.replace_strict(levels, range(len(levels)), default=-1, return_dtype=nw.Int32)
    return Factor(codes.to_numpy(), levels, is_text=dtype == nw.String, name=name)
