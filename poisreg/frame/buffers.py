"""Keeps a fit's columns from changing when the user edits memory that they share with another array or frame.

pandas 3 copies a column before it writes to it, so a buffer that only pandas can reach is safe where it lies.
Any other buffer may be a view of a NumPy array: polars, Arrow and `copy=False` all wrap one without copying it.
"""

import copy
import sys
import weakref
import zlib
from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3

_FEW_CELLS = 2**18  # so small a frame is copied whole, in a few percent of the time of its fit
_LANES = 1021  # of a checksum; a prime, so that no regular pattern in the rows keeps to one lane

# Once only pandas holds an array, it hands out read-only views alone. Those of earlier fits need not be counted.
_known_private: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


def private_copy(column: Any) -> Any:
    """A column, matrix or list that shares no memory with the original. Anything else is returned as it is."""
    if isinstance(column, pd.DataFrame | pd.Index):
        return column.copy(deep=True)
    if isinstance(column, pd.Series):
        # pandas takes Arrow's buffers to be immutable, and so does not copy them.
        values = column.array.take(np.arange(len(column))) if _wraps_arrow(column.dtype) else column.array.copy()
        return pd.Series(values, column.index, dtype=column.dtype, name=column.name, copy=False)
    if isinstance(column, nw.Series):
        return column[np.arange(len(column))] if _may_be_a_view(column.dtype) else column
    if nw.dependencies.is_into_series(column):
        series = nw.from_native(column, series_only=True)
        return private_copy(series).alias(series.name).to_native()
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(column, arrow.Array):
        return arrow.concat_arrays([column])
    if isinstance(column, np.ndarray | pd.api.extensions.ExtensionArray):
        return column.copy()
    return copy.copy(column) if hasattr(column, "__len__") else column


def _wraps_arrow(dtype: object) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and dtype.kind in "fiumM"


def _may_be_a_view(dtype: nw.dtypes.DType) -> bool:
    """Arrow lays out text and booleans in its own way, so those are never a view of a NumPy array."""
    return dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Categorical


def detached_frame(frame: Any) -> tuple[Any, list[Hashable]]:
    """A frame whose set of columns is private, and the keys of those whose values may still be edited."""
    if isinstance(frame, dict):
        return frame, list(frame)
    if isinstance(frame, nw.DataFrame):
        return frame.clone(), [key for key, dtype in frame.schema.items() if _may_be_a_view(dtype)]
    is_small = len(frame.index) * len(frame.columns) <= _FEW_CELLS
    frame = frame.copy(deep=is_small)
    blocks = frame._mgr.blocks  # nothing public tells where the columns lie
    if is_small:
        exposed = [block for block in blocks if _wraps_arrow(block.dtype)]
    else:
        exposed = [block for block in blocks if not _is_protected(block)]
    return frame, [frame.columns[place] for block in exposed for place in block.mgr_locs]


def _is_protected(block: Any) -> bool:
    """Whether every write to this block of a pandas frame would go to a copy."""
    if not COPIES_ON_WRITE:
        return False
    if not isinstance(block.values, np.ndarray):
        return isinstance(block.dtype, pd.StringDtype) and block.dtype.storage == "pyarrow"
    owner = block.values if block.values.base is None else block.values.base
    if not (isinstance(owner, np.ndarray) and owner.flags.owndata):
        return False
    if id(owner) in _known_private:
        return True
    # An array that was passed with copy=False differs from pandas' own only in that the user can still reach it.
    sharers = [sharer for reference in block.refs.referenced_blocks if (sharer := reference()) is not None]
    views = {id(sharer.values) for sharer in sharers if getattr(sharer.values, "base", None) is owner}
    held_by_pandas = len(views) + sum(sharer.values is owner for sharer in sharers)
    unshared = np.empty(0)  # held as `owner` is, by one local name
    if sys.getrefcount(owner) - sys.getrefcount(unshared) != held_by_pandas:
        return False
    if block.values is not owner and _is_view_held_elsewhere(block, sharers):
        return False
    _known_private[id(owner)] = owner
    return True


def _is_view_held_elsewhere(block: Any, sharers: list[Any]) -> bool:
    view = block.values
    unshared = np.empty(0)
    return sys.getrefcount(view) - sys.getrefcount(unshared) != sum(sharer.values is view for sharer in sharers)


def plain_numbers(column: Any) -> np.ndarray | None:
    """The column as a NumPy vector, if it holds numbers of up to 64 bits."""
    if isinstance(column, nw.Series):
        column = column.to_numpy() if column.dtype.is_numeric() else None
    elif isinstance(column, pd.Series) and column.dtype.kind in "fiu":
        column = column.to_numpy()
    is_plain = isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "fiu"
    return column if is_plain and column.itemsize <= 8 else None


def checksum(values: np.ndarray) -> int:
    """Changes when values are edited or reordered. Summing their bits in lanes is ten times as fast as hashing them."""
    bits = values.view(f"u{values.itemsize}")
    whole_rounds = max(len(bits) // _LANES - 1, 0)
    in_lanes, remainder = np.split(bits, [whole_rounds * _LANES])
    sums = in_lanes.reshape(-1, _LANES).sum(axis=0, dtype=bits.dtype)
    return zlib.crc32(sums.tobytes() + remainder.tobytes())
