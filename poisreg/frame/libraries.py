"""The frames and columns of pandas, polars and Arrow, and dicts of columns, in the forms that a table needs."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from poisreg.errors import ArgumentError, DataError, listing
from poisreg.formula.arrow import arrow_values, from_arrow
from poisreg.frame.copies import ColumnKey, Frame

DataColumn: TypeAlias = pd.Series | nw.Series[Any] | NDArray[Any]
ColumnArray: TypeAlias = NDArray[Any] | pd.api.extensions.ExtensionArray  # without an index


def open_frame(data: Any) -> tuple[Frame, pd.Index, Sequence[ColumnKey]]:
    """The data as a frame, with the labels of its rows and the keys of its columns."""
    if isinstance(data, pd.DataFrame):
        return data, data.index.view(), data.columns.tolist()
    if isinstance(data, Mapping):
        if not any(isinstance(column, pd.Series) for column in data.values()):
            return dict(data), pd.RangeIndex(_common_length(data)), list(data)
        try:
            return open_frame(pd.DataFrame(dict(data)))  # which aligns the Series by their labels
        except (ValueError, TypeError) as error:
            raise DataError(f"The columns of data do not form a table: {error}.") from None
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow and isinstance(data, pyarrow.RecordBatch):
        data = pyarrow.Table.from_batches([data])
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame, pd.RangeIndex(len(frame)), list(frame.columns)

    hint = ""
    if isinstance(data, str):
        hint = ' Read a file with pd.read_csv, or a bundled data set with datasets.load("gala").'
    elif isinstance(data, pd.Series):
        hint = " For one row of a frame, use double brackets: data.loc[[label]]."
    elif isinstance(frame, nw.LazyFrame):
        hint = " Call .collect() on it first."
    elif pyarrow and isinstance(data, pyarrow.RecordBatchReader):
        hint = " Call .read_all() on it first."
    raise ArgumentError(
        f"data must be a pandas, polars, Arrow or Dask frame, or a dict of columns, not {type(data).__name__}.{hint}"
    )


def _common_length(columns: Mapping[ColumnKey, Any]) -> int:
    lengths = {key: len(column) for key, column in columns.items() if _has_length(column)}
    longer = set(lengths.values()) - {1}  # a single value is repeated
    if len(longer) > 1:
        sizes = listing([f"{key} has {size}" for key, size in lengths.items()], 10)
        raise DataError(f"The columns of data differ in length: {sizes}.")
    return longer.pop() if longer else 1


def _has_length(column: object) -> bool:
    if not isinstance(column, Sized) or isinstance(column, str | bytes):
        return False
    return getattr(column, "ndim", None) != 0


def without_index(column: DataColumn, name: str) -> ColumnArray:
    """The values for a pandas frame. Those of a pandas column keep their type."""
    if isinstance(column, pd.Series):
        return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    if isinstance(column, np.ndarray):
        return np.asarray(column)
    if column.implementation.is_pyarrow():
        return comparable(column, name)
    if column.dtype.is_nested():  # NumPy would spread each row's values over several columns
        return pd.Series(column.to_list(), dtype=object).to_numpy()
    return np.asarray(column)


def comparable(column: DataColumn, name: str) -> ColumnArray:
    """The values in a type in which pandas can pick rows, match them and see which are missing."""
    in_arrow = arrow_values(column)
    return without_index(column if in_arrow is None else from_arrow(in_arrow, name), name)


def has_single_values(values: ColumnArray) -> bool:
    """Whether no row holds a list, a dict or the like."""
    if values.ndim > 1:
        return False
    may_hold_anything = values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed")
    return not may_hold_anything or all(map(pd.api.types.is_hashable, values))
