"""The user's `data`: columns by name, whichever library holds them."""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.partitions import InMemory, Partitions
from poisreg.errors import ArgumentError, DataError, PoisregError, listing
from poisreg.formula.convert import as_column, to_value
from poisreg.formula.state import FormulaState
from poisreg.formula.values import Value, length, take
from poisreg.frame.copies import ColumnKey, Frame, checksum, holds_doubles, private_copy, quick_copy
from poisreg.frame.hints import unknown_name_message
from poisreg.frame.libraries import ColumnArray, DataColumn, comparable, open_frame, without_index

Evaluated = TypeVar("Evaluated")
# What to make of one partition's table, given what the formula has learnt and the number of threads to use.
Evaluation: TypeAlias = Callable[["DataTable", FormulaState, int | None], Evaluated]

_MOST_SPARE_CELLS = 2**23  # of unused columns that are copied for later use: 64 MB
_STRAY_SPACES = " \t\r\n\xa0\ufeff\u200b"


class DataSource(ABC):
    """A `DataTable` in memory, or a `DaskTable` with one of those for each partition."""

    names: list[str]

    @abstractmethod
    def for_fit(self, names: Sequence[str]) -> "DataSource":
        """The data of a model that reads these columns."""

    @abstractmethod
    def evaluate(
        self, evaluation: Evaluation[Evaluated], names: Sequence[str], state: FormulaState, threads: int | None
    ) -> Partitions[Evaluated]:
        """Apply `evaluation`, which reads these columns, to each partition. `state` learns from all rows."""

    @abstractmethod
    def with_other_columns(self, data: object) -> "DataSource":
        """The model's columns, with further ones from `data`, which must hold the same rows."""

    def keep(self, names: Sequence[str]) -> None:  # noqa: B027, since a pickle of Dask's partitions holds no column
        """Have a pickle hold these columns too, though no formula reads them."""

    def has_same_rows(self, other: "DataSource") -> bool:
        """Whether the two are known to agree in their labels, and in the columns that the model has read."""
        return False


def open_data(data: object) -> DataSource:
    if isinstance(data, DataSource):
        return data
    dask_frames = sys.modules.get("dask.dataframe")  # Dask is slow to import, and whoever has its frames has done so
    if dask_frames and isinstance(data, dask_frames.DataFrame):
        from poisreg.frame.dask_table import DaskTable

        return DaskTable(data)
    return DataTable(data)


class DataTable(DataSource):
    """Rows in memory. A fit keeps its table, since `update()`, `add1()` and clusters may read any column later."""

    def __init__(self, data: object) -> None:
        frame, self.index, keys = open_frame(data)
        self.frame: Frame | None = frame  # None after pickling, which keeps only the columns that were evaluated
        self.rows = len(self.index)
        written_names = [str(key) for key in keys]
        self.names = _without_stray_spaces(written_names)
        self._keys = dict(zip(written_names, keys, strict=True))
        if self.names != written_names:
            self._keys.update(zip(self.names, keys, strict=True))
        self._has_duplicates = len(set(self.names)) < len(keys)

        self._columns: dict[ColumnKey, Any] = {}  # read or copied already; they come before the frame's
        self._evaluated: dict[str, None] = {}  # the names whose values a formula has read, in order
        self._missing_marks: dict[str, Floats] = {}
        self._checksums: dict[ColumnKey, int] = {}  # of unused columns that were too large to copy
        self._is_detached = False

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def key(self, name: str) -> ColumnKey:
        """What the frame calls the column, which need not be text."""
        return self._keys[name]

    def column(self, name: str) -> DataColumn:
        if self._has_duplicates and self.names.count(name) > 1:
            raise DataError(f"The data has duplicate columns named {name}. Rename or drop all but one.")
        key = self.key(name)
        if key not in self._columns:
            self._columns[key] = self._read_column(name)
        column = self._columns[key]
        if isinstance(column, pd.Series) or (isinstance(column, np.ndarray) and column.ndim):
            return column
        return column if isinstance(column, nw.Series) else as_column(column, name)

    def _read_column(self, name: str) -> Any:
        if self.frame is None:
            raise self.unknown(name, [])
        key = self.key(name)
        column = self.frame[key]
        if key not in self._checksums:
            return column
        if checksum(column) != self._checksums[key]:
            raise DataError(
                f"{name} was edited in place after the fit, which does not use it and so kept no copy. "
                "Fit again, or pass the frame as data=."
            )
        return private_copy(column)

    def value(self, name: str) -> Value:
        """A column as a formula sees it. A single value in a dict stands for every row."""
        value = to_value(self.column(name), name)
        self._evaluated[name] = None
        return value if length(value) == self.rows else take(value, np.zeros(self.rows, np.intp))

    def array(self, name: str) -> ColumnArray:
        return self._for_all_rows(without_index(self.column(name), name))

    def _comparable(self, name: str) -> ColumnArray:
        return self._for_all_rows(comparable(self.column(name), name))

    def _for_all_rows(self, values: ColumnArray) -> ColumnArray:
        return values if len(values) == self.rows else values.repeat(self.rows)

    def missing_marks(self, name: str) -> Floats | None:
        """NaN where the column is missing, and 0 elsewhere. None if there is no such column."""
        if name in self and name not in self._missing_marks:
            is_missing = pd.isna(self._comparable(name))
            in_any_column = is_missing.any(axis=tuple(range(1, is_missing.ndim)))  # it may be a matrix
            self._missing_marks[name] = np.where(in_any_column, np.nan, 0.0)
        return self._missing_marks.get(name)

    def aligned(self, outside: Any, name: str) -> Any:
        """A Series from outside the data in the order of the rows, by its labels. Anything else is left as it is."""
        if not isinstance(outside, pd.Series | pd.DataFrame) or outside.index.equals(self.index):
            return outside
        absent = self.index[~self.index.isin(outside.index)].tolist()
        # A short Series in env is a constant, such as knots. An argument such as (weights) never is.
        if absent and len(outside) < self.rows and not name.startswith("("):
            return outside
        if absent or not outside.index.is_unique:
            cause = f"it lacks the labels {listing(absent)}" if absent else "its index has duplicate labels"
            raise DataError(
                f"{name.strip('()')} is a Series, so it is matched to the rows by index, but {cause}. "
                "To match by position, pass its .to_numpy()."
            )
        return outside.reindex(self.index)

    def unknown(self, name: str, also_known: list[str] | None) -> PoisregError:
        """The error for a name that is no column."""
        if self.frame is None:
            return ArgumentError(
                f"{name} is not in this fit: a pickle keeps only the columns that the model uses. "
                "Pass the frame again as data=."
            )
        return DataError(unknown_name_message(name, self.names, also_known, self.frame))

    def for_fit(self, names: Sequence[str]) -> "DataTable":
        if not self._evaluated:
            return self
        # Another model has read this table. Its columns must not get into this one's pickle.
        twin = object.__new__(DataTable)  # copy.copy would go through __getstate__, and lose the frame
        vars(twin).update(vars(self))
        twin._evaluated = {name: None for name in names if name in self._evaluated}
        twin._missing_marks = {name: self._missing_marks[name] for name in names if name in self._missing_marks}
        if self.frame is None:  # as after any pickle, it has the model's columns and no others
            twin._columns = {name: self._columns[name] for name in twin._evaluated}
        return twin

    def evaluate(
        self, evaluation: Evaluation[Evaluated], names: Sequence[str], state: FormulaState, threads: int | None
    ) -> InMemory[Evaluated]:
        return InMemory(evaluation(self, state, threads), threads)

    def detach(self, used: Sequence[str], copies: Mapping[str, Floats]) -> None:
        """Make sure that no later edit of the user's data shows here.

        The `used` columns are copied, unless `copies` has them already. So are the others if they are not too many.
        Otherwise they get a checksum, and one that was edited is refused when it comes to be read.
        """
        if self.frame is None or self._is_detached:
            return
        self._is_detached = True
        self._columns = {}  # those read so far are views of the user's
        if not isinstance(self.index, pd.RangeIndex):
            self.index = private_copy(self.index)
        self.frame, editable_keys = quick_copy(self.frame)
        if not editable_keys:
            return
        used_keys = {self.key(name) for name in used if name in self}
        unused_keys = set(editable_keys) - used_keys
        too_many_to_copy = unused_keys if self.rows * len(unused_keys) > _MOST_SPARE_CELLS else set()
        copies_by_key = {self.key(name): values for name, values in copies.items() if name in self}
        for key in editable_keys:
            column = self.frame[key]
            total = checksum(column) if key in too_many_to_copy else None
            if total is not None:
                self._checksums[key] = total
            elif key in copies_by_key and holds_doubles(column):
                self._columns[key] = copies_by_key[key]
            else:
                self._columns[key] = private_copy(column)

    def with_other_columns(self, data: object) -> "DataTable":
        other = DataTable(data)
        if not other.index.equals(self.index):
            if not (isinstance(data, pd.DataFrame) and data.index.is_unique and self.index.isin(data.index).all()):
                raise DataError("data must have the rows that the model was fitted to, under the same labels.")
            other = DataTable(data.reindex(self.index))
        other.detach(used=[], copies={})
        for name in self._evaluated:
            key = other._keys.setdefault(name, name)
            other._columns[key] = self.column(name)
        other._evaluated = dict(self._evaluated)
        other._missing_marks = dict(self._missing_marks)
        return other

    def keep(self, names: Sequence[str]) -> None:
        for name in names:
            self.column(name)
            self._evaluated[name] = None

    def has_same_rows(self, other: DataSource) -> bool:
        if not (isinstance(other, DataTable) and self.index.equals(other.index)):
            return False
        shared = [name for name in self._evaluated if name in other]
        return all(pd.Series(self._comparable(name)).equals(pd.Series(other._comparable(name))) for name in shared)

    def __getstate__(self) -> dict[str, object]:
        """A pickle may be passed on, so it holds no column that the model does not use."""
        names = list(self._evaluated)
        return vars(self) | {
            "frame": None,
            "names": names,
            "_keys": {name: name for name in names},
            "_columns": {name: nw.to_native(self.column(name), pass_through=True) for name in names},
            "_checksums": {},
        }


class ValueTable(DataTable):
    """Columns that are values already, such as those of a reference grid."""

    def __init__(self, values: Mapping[str, Value], rows: int) -> None:
        super().__init__({})
        self._values = values
        self.rows = rows
        self.index = pd.RangeIndex(rows)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def value(self, name: str) -> Value:
        return self._values[name]


def _without_stray_spaces(names: list[str]) -> list[str]:
    """Each name trimmed, unless that would make it the same as another."""
    trimmed = [name.strip(_STRAY_SPACES) for name in names]
    if trimmed == names:
        return names
    counts = Counter(trimmed)
    return [new if counts[new] == 1 else old for new, old in zip(trimmed, names, strict=True)]
