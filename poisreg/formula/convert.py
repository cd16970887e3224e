"""Turns columns, and whatever else users pass, into values."""

import datetime
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from poisreg.errors import DataError
from poisreg.formula.text import sort_labels
from poisreg.formula.values import Factor, Logical, Matrix, Times, Value, label_of, merge_alike

_NUMERIC_OBJECTS = frozenset({"integer", "floating", "mixed-integer-float", "decimal"})
_DAY = pd.Timedelta(days=1)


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
        levels = tuple(map(label_of, dtype.categories.tolist()))
        return merge_alike(Factor(series.array.codes, levels, ordered=bool(dtype.ordered), name=name))
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return _from_series(series.array.__arrow_array__().to_pandas(), name)
    kind = dtype.kind
    if kind == "O" and not isinstance(dtype, pd.StringDtype):
        kind = _kind_of_objects(series)
    if kind in "fiub":
        values = series.to_numpy(dtype=float, na_value=np.nan)
        return Logical(values) if kind == "b" else values
    if kind == "M":
        dates = series.dt.to_timestamp() if isinstance(dtype, pd.PeriodDtype) else series
        elapsed = pd.DatetimeIndex(dates).tz_localize(None) - pd.Timestamp(0).as_unit("s")
        return Times(np.asarray(elapsed / _DAY, dtype=float), True, name)
    if kind == "m":
        return Times(np.asarray(pd.TimedeltaIndex(series) / _DAY, dtype=float), False, name)
    if kind == "c":
        raise DataError(f"{name} holds complex numbers, which a model cannot use.")
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise DataError(f"{name} holds lists or other objects. Each row needs a single value.") from None
    if isinstance(dtype, pd.StringDtype):
        return Factor(codes, tuple(distinct.to_numpy(dtype=object)), is_text=True, name=name)
    return merge_alike(Factor(codes, tuple(map(label_of, distinct.tolist())), is_text=True, name=name))


def _kind_of_objects(series: pd.Series) -> str:
    inferred = pd.api.types.infer_dtype(series, skipna=True)
    if inferred.startswith("mixed"):
        inferred = pd.api.types.infer_dtype(series.dropna())
    if inferred in _NUMERIC_OBJECTS:
        return "f"
    return {"boolean": "b", "date": "M", "datetime": "M", "period": "M", "timedelta": "m"}.get(inferred, "O")


def _from_narwhals(series: Any, name: str) -> Value:
    if series.implementation.is_pyarrow():
        return _from_series(series.to_native().to_pandas(), name)
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        values = series.cast(nw.Float64).to_numpy()
        return Logical(values) if dtype == nw.Boolean else values
    if dtype not in (nw.String, nw.Categorical, nw.Enum):
        return _from_series(pd.Series(series.to_list()), name)
    text = series.cast(nw.String)
    levels = tuple(dtype.categories if dtype == nw.Enum else text.drop_nulls().unique().to_list())
    if dtype == nw.Categorical:  # unlike an Enum, it has no order of its own
        levels = sort_labels(levels)
    codes = text.replace_strict(levels, range(len(levels)), default=-1, return_dtype=nw.Int32)
    return Factor(codes.to_numpy(), levels, is_text=dtype == nw.String, name=name)
