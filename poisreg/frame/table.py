"""The user's data: a snapshot of the columns that a model reads, and a reference to the rest."""

import copy
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, DataError, PoisregError, listing
from poisreg.formula.convert import as_column, to_value
from poisreg.formula.values import Value, length, take
from poisreg.frame.buffers import checksum, detached_frame, plain_numbers, private_copy
from poisreg.frame.hints import unknown_name_message
from poisreg.frame.parts import Parts, Whole

_MOST_SPARE_CELLS = 2**23  # of unused columns that are copied for later use: 64 MB
_STRAY = " \t\r\n\xa0\ufeff\u200b"


def open_data(data: Any) -> Any:
    """A `Table`, or the `DaskTable` that stands for one."""
    if hasattr(type(data), "with_rest"):
        return data
    dask_frames = sys.modules.get("dask.dataframe")
    if dask_frames and isinstance(data, dask_frames.DataFrame):
        from poisreg.frame.partitioned import DaskTable

        return DaskTable(data)
    return Table(data)


class Table:
    def __init__(self, data: Any) -> None:
        self.rest: Any
        if isinstance(data, Mapping) and any(isinstance(column, pd.Series) for column in data.values()):
            data = _frame_of(data)
        if isinstance(data, pd.DataFrame):
            self.rest = data
            self.index = data.index.view()
            keys = data.columns.tolist()
        elif isinstance(data, Mapping):
            self.rest, self.index, keys = dict(data), pd.RangeIndex(_common_length(data)), list(data)
        else:
            self.rest = _eager_frame(data)
            self.index, keys = pd.RangeIndex(len(self.rest)), self.rest.columns
        self.rows = len(self.index)
        self.names = [str(key) for key in keys]
        self._keys: dict[str, Hashable] = dict(zip(self.names, keys, strict=True))
        if (trimmed := [name.strip(_STRAY) for name in self.names]) != self.names:
            # A name with stray spaces goes by its trimmed form too, where that is unambiguous.
            counts = Counter(trimmed)
            self.names = [new if counts[new] == 1 else old for new, old in zip(trimmed, self.names, strict=True)]
            self._keys |= zip(self.names, keys, strict=True)
        self._repeated = (
            {name for name, n in Counter(self.names).items() if n > 1} if len({*self.names}) < len(keys) else set()
        )
        self._snapshot: dict[str, Any] = {}
        self._gaps: dict[str, np.ndarray] = {}
        self._is_detached = False
        self._copies: dict[Hashable, Any] = {}  # of columns whose memory the user could edit
        self._checksums: dict[Hashable, int] = {}  # of such columns that are unused, and too large to copy

    def _detach(self, used: Iterable[str]) -> None:
        """Make sure that no later edit of the user's data shows here, in the columns `used` or in any other."""
        if self.rest is None or self._is_detached:
            return
        self._is_detached = True
        self.rest, exposed = detached_frame(self.rest)
        if not isinstance(self.index, pd.RangeIndex):
            self.index = private_copy(self.index)
        if not exposed:
            return
        used_keys = {self.key(name) for name in used if name in self}
        copies_all = self.rows * len(set(exposed) - used_keys) <= _MOST_SPARE_CELLS
        for key in exposed:
            column = self.rest[key]
            numbers = None if copies_all or key in used_keys else plain_numbers(column)
            if numbers is None:
                self._copies[key] = private_copy(column)
            else:
                self._checksums[key] = checksum(numbers)

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def key(self, name: str) -> Hashable:
        return self._keys[name]

    def column(self, name: str) -> Any:
        if name in self._snapshot:
            return self._snapshot[name]
        if self.rest is None:
            raise self.unknown(name, [])
        if name in self._repeated:
            raise DataError(f"The data has duplicate columns named {name}. Rename or drop all but one.")
        key = self.key(name)
        column = self._copies[key] if key in self._copies else self.rest[key]
        if key in self._checksums:
            column = self._unedited_copy(name, column)
        is_array = isinstance(column, np.ndarray) and column.ndim
        return as_column(column, name) if isinstance(self.rest, dict) and not is_array else column

    def _unedited_copy(self, name: str, column: Any) -> Any:
        numbers = plain_numbers(column)
        if numbers is None or checksum(numbers) != self._checksums[self.key(name)]:
            raise DataError(
                f"{name} was edited in place after the fit, which does not use it and so kept no copy. "
                "Fit again, or pass the frame as data=."
            )
        return private_copy(column)

    def value(self, name: str) -> Value:
        column = self._snapshot[name] = self.column(name)
        value = to_value(column, name)
        return value if length(value) == self.rows else take(value, np.zeros(self.rows, np.intp))

    def gaps(self, name: str) -> np.ndarray | None:
        """NaN where the column is missing, and 0 elsewhere. None if there is no such column."""
        if name not in self._gaps and name in self:
            missing = pd.isna(self.array(name)).reshape(self.rows, -1) if self.rows else np.zeros((0, 1), bool)
            self._gaps[name] = np.where(missing.any(axis=1), np.nan, 0.0)
        return self._gaps.get(name)

    def array(self, name: str) -> Any:
        """A column in its own type, without its index."""
        column = self.column(name)
        is_extension = isinstance(column, pd.Series) and not isinstance(column.dtype, np.dtype)
        values = column.array if is_extension else np.asarray(column)
        return values if len(values) == self.rows else values.repeat(self.rows)

    def has_same_rows(self, other: "Table") -> bool:
        shared = [name for name in self._snapshot if name in other]
        return self.index.equals(other.index) and all(
            pd.Series(self.array(name)).equals(pd.Series(other.array(name))) for name in shared
        )

    def aligned(self, given: Any, name: str) -> Any:
        """A Series in the order of the rows, if it has their labels. Anything else is left as it is."""
        if not isinstance(given, pd.Series | pd.DataFrame) or given.index.equals(self.index):
            return given
        absent = self.index[~self.index.isin(given.index)]
        # A short Series in env is a constant, such as knots. An argument such as weights never is.
        if len(given) < self.rows and len(absent) and not name.startswith("("):
            return given
        if len(absent) or not given.index.is_unique:
            cause = f"it lacks the labels {listing(absent)}" if len(absent) else "its index has duplicate labels"
            raise DataError(
                f"{name.strip('()')} is a Series, so it is matched to the rows by index, but {cause}. "
                "To match by position, pass its .to_numpy()."
            )
        return given.reindex(self.index)

    def unknown(self, name: str, also_known: list[str]) -> PoisregError:
        if self.rest is None:
            return ArgumentError(
                f"{name} is not in this fit: a pickle keeps only the columns that the model uses. "
                "Pass the frame again as data=."
            )
        return DataError(unknown_name_message(name, self.names, also_known, self.rest))

    def parts(self, names: Iterable[str]) -> Parts:
        return Whole(self)

    def for_fit(self, names: Iterable[str]) -> "Table":
        """The table of a model that reads these columns."""
        names = list(names)
        self._detach(names)
        return self.keeping(names) if self._snapshot else self

    def keeping(self, names: Iterable[str]) -> "Table":
        """A table whose snapshot is these columns alone."""
        twin = copy.copy(self)
        names = list(names)
        twin._snapshot = {name: self._snapshot[name] for name in names if name in self._snapshot}
        twin._gaps = {name: self._gaps[name] for name in names if name in self._gaps}
        return twin

    def with_rest(self, data: Any) -> "Table":
        """This snapshot, with further columns from `data`, which must hold the same rows."""
        other = Table(data)
        if not other.index.equals(self.index):
            if not (isinstance(data, pd.DataFrame) and data.index.is_unique and self.index.isin(data.index).all()):
                raise DataError("data must have the rows that the model was fitted to, under the same labels.")
            other = Table(data.reindex(self.index))
        other._snapshot, other._gaps = dict(self._snapshot), dict(self._gaps)
        other._keys = {name: name for name in self._snapshot} | other._keys
        return other

    def __copy__(self) -> "Table":
        twin = object.__new__(Table)
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        # A narwhals Series is pickled as the native one inside it.
        kept = {name: nw.to_native(column, pass_through=True) for name, column in self._snapshot.items()}
        return {
            "rest": None,
            "index": self.index,
            "rows": self.rows,
            "names": list(kept),
            "_keys": {name: name for name in kept},
            "_snapshot": kept,
            "_gaps": self._gaps,
        }


def _frame_of(columns: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        return pd.DataFrame(dict(columns))
    except (ValueError, TypeError) as error:
        raise DataError(f"The columns of data do not form a table: {error}.") from None


def _common_length(columns: Mapping[Any, Any]) -> int:
    lengths = {
        name: len(column)
        for name, column in columns.items()
        if hasattr(column, "__len__") and not isinstance(column, str | bytes) and getattr(column, "ndim", True)
    }
    longer = set(lengths.values()) - {1}
    if len(longer) > 1:
        sizes = listing([f"{name} has {size}" for name, size in lengths.items()], 10)
        raise DataError(f"The columns of data differ in length: {sizes}.")
    return longer.pop() if longer else 1


def _eager_frame(data: Any) -> Any:
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame
    hint = " Call .collect() on it first." if isinstance(frame, nw.LazyFrame) else ""
    if isinstance(data, str):
        hint = ' Read a file with pd.read_csv, or a bundled data set with datasets.load("gala").'
    elif isinstance(data, pd.Series):
        hint = " For one row of a frame, use double brackets: data.loc[[label]]."
    raise ArgumentError(
        f"data must be a pandas, polars, Arrow or Dask frame, or a dict of columns, not {type(data).__name__}.{hint}"
    )
