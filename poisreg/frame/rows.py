"""Which rows of the data a model keeps, and the way from those back to the data's labels."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.errors import DataError, listing, warn
from poisreg.formula.arrow import several_values_error
from poisreg.formula.convert import as_column
from poisreg.formula.state import merged_by_key
from poisreg.formula.values import Value, take
from poisreg.frame.libraries import ColumnArray, comparable, has_single_values
from poisreg.frame.table import DataTable

AnyValue = TypeVar("AnyValue", bound=Value)
ResultNames: TypeAlias = str | Sequence[str] | pd.Index  # of a Series, or of the columns of a frame

_MOST_CITED = 5  # labels in one message


class CitedRows(NamedTuple):
    """The rows that a message is about. It prints as "rows 3, 8, 9, 12, 20 and 4 more"."""

    total: int = 0
    first_labels: tuple[Hashable, ...] = ()

    @classmethod
    def of(cls, labels: pd.Index, is_cited: Mask) -> "CitedRows":
        positions = np.flatnonzero(is_cited)
        return cls(len(positions), tuple(labels[positions[:_MOST_CITED]]))

    def merged(self, later: "CitedRows") -> "CitedRows":
        labels = self.first_labels + later.first_labels
        return CitedRows(self.total + later.total, labels[:_MOST_CITED])

    def __str__(self) -> str:
        noun = "rows" if self.total > 1 else "row"
        more = f" and {self.total - _MOST_CITED:,} more" if self.total > _MOST_CITED else ""
        return f"{noun} {listing(self.first_labels)}{more}"


# Messages, with {} where their rows go. They are collected over all partitions, so that each is given once.
RowWarnings: TypeAlias = dict[str, CitedRows]


def merge_warnings(first: RowWarnings, second: RowWarnings) -> RowWarnings:
    return merged_by_key(first, second, CitedRows.merged)


def give_warnings(warnings: RowWarnings) -> None:
    for message, rows in warnings.items():
        warn(message.replace("{}", str(rows)))


@dataclass(eq=False, slots=True)
class RowSelection:
    """Positions among the rows of a table, where None stands for all of them."""

    table: DataTable
    kept: Integers | None = None  # the rows of the model
    shown: Integers | None = None  # those of per-row results: the kept ones, and under na_action="exclude" more

    def __len__(self) -> int:
        return self.table.rows if self.kept is None else len(self.kept)

    @property
    def labels(self) -> pd.Index:
        """Those of the kept rows."""
        return self.table.index if self.kept is None else self.table.index[self.kept]

    def at_kept(self, value: AnyValue) -> AnyValue:
        return value if self.kept is None else take(value, self.kept)

    def cite(self, is_cited: Mask) -> CitedRows:
        """`is_cited` has an entry for each kept row."""
        return CitedRows.of(self.labels, is_cited)

    def complete_column(self, column: object, argument: str) -> ColumnArray:
        """The kept rows of a column that the user gave for an argument, as a name or as values. None may be missing."""
        table = self.table
        if isinstance(column, str):
            name = column
            if name not in table:
                raise table.unknown(name, None)
            values = comparable(table.column(name), name)
        else:
            name = argument
            values = comparable(as_column(table.aligned(column, name), name), name)
        if not has_single_values(values):
            raise several_values_error(name)
        if len(values) != table.rows:
            raise DataError(f"{name} has {len(values):,} values, but the data has {table.rows:,} rows.")
        if self.kept is not None:
            values = values.take(self.kept)
        is_missing = pd.isna(values)
        if is_missing.any():
            raise DataError(
                f"The {argument} {name} is missing in {self.cite(is_missing)}. Fill it in, or fit without those rows."
            )
        return values

    def assignable(self) -> "RowSelection":
        """With all rows shown where labels repeat, since pandas could not then tell which ones were left out."""
        if self.shown is None or self.table.index.is_unique:
            return self
        return replace(self, shown=None)

    def labelled(self, values: Floats, names: ResultNames) -> pd.Series | pd.DataFrame:
        """The kept rows' values under the data's labels, with NaN in rows that are shown but not kept."""
        index = self.table.index if self.shown is None else self.table.index[self.shown]
        if self.kept is not None and len(self.kept) < len(index):
            places = self.kept if self.shown is None else np.searchsorted(self.shown, self.kept)
            padded = np.full((len(index), *values.shape[1:]), np.nan)
            padded[places] = values
            values = padded
        # Views, so that renaming a result's index leaves the fit's alone.
        if isinstance(names, str):
            return pd.Series(values, index.view(), name=names, copy=False)
        return pd.DataFrame(values, index.view(), pd.Index(names).view(), copy=False)


@dataclass(eq=False, slots=True)
class ModelRows:
    """One partition of a model frame: its numbers, and the rows of the data that they come from."""

    block: Block
    selection: RowSelection
    threads: int | None

    def per_row(self, visit: Callable[[Block], Floats], width: int = 0) -> Floats:
        """The values that `visit` gives for each block, end to end."""
        pieces = list(over_blocks(visit, self.block, width=width, threads=self.threads))
        return np.concatenate(pieces, dtype=float)
