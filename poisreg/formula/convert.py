"""Turns columns, and whatever else users pass, into values."""

import datetime
from collections.abc import Sized
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from poisreg.errors import DataError
from poisreg.formula.arrow import arrow_values, from_arrow, several_values_error
from poisreg.formula.text import numbered_labels, sort_labels
from poisreg.formula.times import read_dates, read_durations
from poisreg.formula.values import Factor, Logical, Matrix, Times, Value, labels_of, merge_alike
from poisreg.signatures import refuse_expression

_Contents: TypeAlias = Literal["numbers", "logical", "dates", "durations", "intervals", "complex", "text"]

_NUMERIC_KINDS = "fiu"  # NumPy's letters for floats, integers and unsigned integers
_CONTENTS_BY_DTYPE_KIND: dict[str, _Contents] = {
    "f": "numbers",
    "i": "numbers",
    "u": "numbers",
    "b": "logical",
    "M": "dates",
    "m": "durations",
    "c": "complex",
}
# For a column of Python objects, by the answer of pandas' infer_dtype.
_CONTENTS_BY_INFERRED_TYPE: dict[str, _Contents] = {
    "integer": "numbers",
    "floating": "numbers",
    "mixed-integer-float": "numbers",
    "decimal": "numbers",
    "boolean": "logical",
    "date": "dates",
    "datetime": "dates",
    "datetime64": "dates",
    "period": "dates",
    "timedelta": "durations",
    "timedelta64": "durations",
    "interval": "intervals",
}
_DATE_TYPES = (datetime.date, np.datetime64, pd.Period)


def to_value(source: object, name: str) -> Value:
    """A Series, frame, array, list or scalar as a value. The `name` is for messages."""
    if isinstance(source, pd.Series):
        return _from_pandas(source, name)
    if isinstance(source, nw.Series):
        return _from_narwhals(source, name)
    if isinstance(source, pd.DataFrame):
        return replace(_from_matrix(source.to_numpy(), name), suffixes=tuple(map(str, source.columns)))
    # A subclass, such as a masked array, takes the way through pandas.
    if type(source) is np.ndarray and source.ndim == 1 and source.dtype.kind in _NUMERIC_KINDS:
        return source.astype(float, copy=False)
    if isinstance(source, np.ndarray) and source.ndim > 1 and not _is_one_column(source):
        return _from_matrix(source, name)
    if isinstance(source, Logical | Times | Matrix | Factor):  # a constant of a saved model
        return source
    return to_value(as_column(source, name), name)


def as_column(source: Any, name: str) -> pd.Series | nw.Series[Any]:
    """A vector or scalar as a new pandas Series. The Series of another library is only wrapped by narwhals."""
    if not isinstance(source, pd.Series) and nw.dependencies.is_into_series(source):
        return nw.from_native(source, series_only=True)
    if (in_arrow := arrow_values(source)) is not None:
        return from_arrow(in_arrow, name)
    refuse_expression(source, name.strip("()"))
    if source is None or np.isscalar(source) or isinstance(source, datetime.date | datetime.timedelta):
        source = [source]
    elif isinstance(source, np.ndarray) and (source.ndim == 0 or _is_one_column(source)):
        source = source.ravel()
    refusal = DataError(f"{name} must be a column of values, not this {type(source).__name__}.")
    is_vector = isinstance(source, Sized) and not isinstance(source, dict)
    if not is_vector:
        raise refusal
    try:
        return pd.Series(source, copy=True)
    except (TypeError, ValueError):
        raise refusal from None


def _is_one_column(array: NDArray[Any]) -> bool:
    return array.ndim == 2 and array.shape[1] == 1


def _from_matrix(array: NDArray[Any], name: str) -> Matrix:
    if array.ndim != 2 or _CONTENTS_BY_DTYPE_KIND.get(array.dtype.kind) not in ("numbers", "logical"):
        raise DataError(f"{name} must be a vector, or a matrix of numbers.")
    return Matrix(np.array(array.T, dtype=float), numbered_labels(array.shape[1]))


def _from_pandas(series: pd.Series, name: str) -> Value:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in _NUMERIC_KINDS:
        return series.to_numpy().astype(float, copy=False)
    if isinstance(series.array, pd.Categorical):
        return _from_categorical(series.array, name)
    if isinstance(dtype, pd.ArrowDtype) and _CONTENTS_BY_DTYPE_KIND.get(dtype.kind) not in ("numbers", "logical"):
        return _from_pandas(from_arrow(arrow_values(series), name), name)
    match _contents_of(series):
        case "numbers":
            return series.to_numpy(dtype=float, na_value=np.nan)
        case "logical":
            return Logical(series.to_numpy(dtype=float, na_value=np.nan))
        case "dates":
            return read_dates(series, name)
        case "durations":
            return read_durations(series, name)
        case "intervals":
            return _from_categorical(pd.Categorical(series), name)
        case "complex":
            raise DataError(f"{name} holds complex numbers, which a model cannot use.")
        case "text":
            return _from_text(series, name)


def _contents_of(series: pd.Series) -> _Contents:
    dtype = series.dtype
    if isinstance(dtype, pd.StringDtype):
        return "text"
    if isinstance(dtype, pd.IntervalDtype):
        return "intervals"
    if dtype.kind != "O":
        return _CONTENTS_BY_DTYPE_KIND.get(dtype.kind, "text")
    inferred = pd.api.types.infer_dtype(series, skipna=True)
    if inferred.startswith("mixed"):
        present = series.dropna()  # skipna misses some marks, such as NaT among numbers
        if len(present) and all(isinstance(value, _DATE_TYPES) for value in present):  # such as months and quarters
            return "dates"
        inferred = pd.api.types.infer_dtype(present)
    return _CONTENTS_BY_INFERRED_TYPE.get(inferred, "text")


def _from_text(series: pd.Series, name: str) -> Factor:
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise several_values_error(name) from None
    if isinstance(series.dtype, pd.StringDtype):
        return Factor(codes, tuple(distinct.to_numpy(dtype=object)), is_text=True, name=name)
    levels = labels_of(distinct.tolist())
    return merge_alike(Factor(codes, levels, is_text=True, name=name))


def _from_categorical(column: pd.Categorical, name: str) -> Factor:
    categories = column.categories.tolist()
    # pd.cut orders its bands, which would give them polynomial contrasts. R's cut() does not.
    are_bands = bool(categories) and isinstance(categories[0], pd.Interval)
    is_ordered = bool(column.ordered) and not are_bands
    levels = labels_of(categories)
    return merge_alike(Factor(column.codes, levels, ordered=is_ordered, name=name))


def _from_narwhals(series: nw.Series[Any], name: str) -> Value:
    if series.implementation.is_pyarrow():
        return _from_pandas(from_arrow(series.to_native(), name), name)
    dtype = series.dtype
    if dtype.is_numeric():
        return series.cast(nw.Float64).to_numpy()
    if dtype == nw.Boolean:
        return Logical(series.cast(nw.Float64).to_numpy())
    if dtype in (nw.Date, nw.Datetime):
        dates = pd.DatetimeIndex(series.to_numpy())  # in UTC
        if isinstance(dtype, nw.Datetime) and dtype.time_zone:
            dates = dates.tz_localize("UTC").tz_convert(dtype.time_zone)
        return read_dates(pd.Series(dates), name)
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _from_narwhals_labels(series, name)
    return _from_pandas(pd.Series(series.to_list(), dtype=object), name)


def _from_narwhals_labels(series: nw.Series[Any], name: str) -> Factor:
    dtype = series.dtype
    text = series.cast(nw.String)
    if isinstance(dtype, nw.Enum):
        levels = tuple(dtype.categories)
    elif dtype == nw.Categorical:  # unlike an Enum, it has no order of its own
        levels = sort_labels(text.drop_nulls().unique().to_list())
    else:
        levels = tuple(text.drop_nulls().unique().to_list())
    # Early polars reads a tuple or a range as one value.
    codes = text.replace_strict(list(levels), list(range(len(levels))), default=-1, return_dtype=nw.Int32)
    return Factor(codes.to_numpy(), levels, is_text=dtype == nw.String, name=name)
