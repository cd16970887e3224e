"""Copies of a user's data, so that a fit does not change when the data is edited afterwards.

Holding a frame is not enough, even under pandas' copy-on-write: polars, Arrow and `copy=False` all wrap a NumPy
array without copying it, and the user may still write to that array.
"""

import copy
import zlib
from collections.abc import Sequence, Sized
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from poisreg.formula.arrow import arrow_values, copy_of_arrow

ColumnKey: TypeAlias = Any  # pandas and dicts name their columns by anything hashable
# A dict may hold anything: arrays, lists, the Series of any library, or single values.
Frame: TypeAlias = pd.DataFrame | nw.DataFrame[Any] | dict[ColumnKey, Any]

_FEW_CELLS = 2**18  # up to here, copying a pandas frame whole is quicker than picking out its columns
_LANES = 1021  # of a checksum; a prime, so that no regular pattern in the rows keeps to one lane
_WIDEST_INTEGER = 8  # bytes


def private_copy(column: Any) -> Any:
    """A column, matrix or list that shares no memory with the original. Anything else is returned as it is."""
    if isinstance(column, np.ndarray | pd.api.extensions.ExtensionArray):
        return column.copy()
    if isinstance(column, pd.DataFrame | pd.Index):
        return column.copy(deep=True)
    if isinstance(column, pd.Series):
        values = column.array.take(np.arange(len(column))) if _wraps_arrow(column.dtype) else column.array.copy()
        return pd.Series(values, column.index, dtype=column.dtype, name=column.name, copy=False)
    if isinstance(column, nw.Series) and not _may_be_a_view(column.dtype):
        return column
    if (in_arrow := arrow_values(column)) is not None:
        copied = copy_of_arrow(in_arrow)
        return nw.from_native(copied, series_only=True) if isinstance(column, nw.Series) else copied
    if isinstance(column, nw.Series):
        return column[np.arange(len(column))]
    if nw.dependencies.is_into_series(column):
        series = nw.from_native(column, series_only=True)
        return private_copy(series).alias(series.name).to_native()
    return copy.copy(column) if isinstance(column, Sized) else column


def quick_copy(frame: Frame) -> tuple[Frame, Sequence[ColumnKey]]:
    """A frame that keeps its set of columns, and the keys of those whose values the user may still edit."""
    if isinstance(frame, dict):
        return dict(frame), list(frame)
    if isinstance(frame, nw.DataFrame):
        return frame.clone(), [key for key, dtype in frame.schema.items() if _may_be_a_view(dtype)]
    if len(frame.index) * len(frame.columns) > _FEW_CELLS:
        return frame.copy(deep=False), frame.columns.tolist()
    places = [place for place, dtype in enumerate(frame.dtypes.tolist()) if _wraps_arrow(dtype)]
    return frame.copy(deep=True), [frame.columns[place] for place in places]


def _wraps_arrow(dtype: object) -> bool:
    """Whether `copy()` leaves the values shared: pandas takes Arrow's buffers to be immutable."""
    return type(dtype) is pd.ArrowDtype and dtype.kind in "fiumM"


def _may_be_a_view(dtype: nw.dtypes.DType) -> bool:
    """Arrow lays out text and booleans in its own way, so those are never a view of a NumPy array."""
    return dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Categorical


def holds_doubles(column: object) -> bool:
    """Whether a plain vector of float64 can stand in for the column."""
    if isinstance(column, nw.Series):
        return column.dtype == nw.Float64
    return isinstance(column, pd.Series | np.ndarray) and column.ndim == 1 and column.dtype == np.float64


def checksum(column: object) -> int | None:
    """A number that changes when values are edited or reordered; None unless the column holds plain numbers.

    Summing the values' bits in lanes, and hashing only those sums, is ten times as fast as hashing the values.
    """
    values = _plain_numbers(column)
    if values is None:
        return None
    bits = values.view(f"u{values.itemsize}")
    rounds = max(len(bits) // _LANES - 1, 0)
    summed = rounds * _LANES
    sums = bits[:summed].reshape(rounds, _LANES).sum(axis=0, dtype=bits.dtype)
    return zlib.crc32(sums.tobytes() + bits[summed:].tobytes())


def _plain_numbers(column: object) -> NDArray[np.number] | None:
    if isinstance(column, nw.Series) and column.dtype.is_numeric():
        column = column.to_numpy()
    if isinstance(column, pd.Series) and column.dtype.kind in "fiu":
        column = column.to_numpy()
    if not isinstance(column, np.ndarray):
        return None
    is_plain = column.ndim == 1 and column.dtype.kind in "fiu" and column.itemsize <= _WIDEST_INTEGER
    return column if is_plain else None
