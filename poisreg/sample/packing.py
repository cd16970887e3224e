"""Packs evaluated rows into a block, and labels per-row results on their way out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.design.source import over_blocks
from poisreg.design.threads import over_columns
from poisreg.errors import DataError, quoted, suggestion
from poisreg.formula.levels import labelled, on_levels
from poisreg.formula.values import Matrix, numbers
from poisreg.sample.plan import Plan, Product
from poisreg.sample.rows import Rows
from poisreg.sample.table import Table

_SMALL_CODES_FROM = 2**14  # rows


@dataclass(eq=False)
class Packed:
    block: Block
    table: Table
    kept: np.ndarray | None
    shown: np.ndarray | None

    @property
    def index(self) -> pd.Index:
        """The labels of the block's rows."""
        return self.table.index if self.kept is None else self.table.index[self.kept]

    def per_row(self, visit: Callable[[Block], np.ndarray], threads: int | None, width: int = 0) -> np.ndarray:
        found = list(over_blocks(lambda block: np.asarray(visit(block), float), [self.block], width, threads))
        return np.concatenate(found)

    def labelled(self, values: np.ndarray, names: str | Sequence[Any]) -> Any:
        """A Series or frame on the data's index, with NaN in rows that are shown but were not kept."""
        index = self.table.index if self.shown is None else self.table.index[self.shown]
        if self.kept is not None and len(self.kept) < len(index):
            padded = np.full((len(index), *values.shape[1:]), np.nan)
            padded[self.kept if self.shown is None else np.searchsorted(self.shown, self.kept)] = values
            values = padded
        if isinstance(names, str):
            return pd.Series(values, index.view(), name=names, copy=False)
        return pd.DataFrame(values, index.view(), pd.Index(names).view(), copy=False)


def pack(rows: Rows, plan: Plan, threads: int | None) -> Packed:
    count = len(rows)
    dense, slopes = np.empty((len(plan.dense), count)), np.empty((len(plan.slopes), count))
    codes: list[np.ndarray] = [np.empty(0)] * len(plan.groups)

    def fill(job: tuple[Any, int, Any]) -> None:
        target, place, content = job
        if target is codes:
            codes[place] = _joint_code(rows, plan, content, plan.design.layout.cells[place])
        else:
            _multiply_into(target[place], rows, content)

    jobs = [
        (target, place, content)
        for target, contents in ((codes, plan.groups), (dense, plan.dense), (slopes, plan.slopes))
        for place, content in enumerate(contents)
    ]
    over_columns(fill, jobs, count, threads)
    y = np.broadcast_to(np.nan, count) if rows.y is None else rows.y
    offsets = [_owned(offset) for offset in rows.offsets]
    block = Block(plan.design.layout, dense, codes, slopes, offsets, _owned(y), _owned(rows.weights), rows.trials)
    return Packed(block, rows.table, rows.kept, rows.shown)


def _owned(column: Any) -> Any:
    """Never a view of the user's data."""
    return column if column is None or column.base is None or not column.strides[0] else column.copy()


def _multiply_into(target: np.ndarray, rows: Rows, factors: Product) -> None:
    if not factors:
        target[:] = 1
    for place, (label, column) in enumerate(factors):
        value = rows.variables[label]
        values = value.values[column] if isinstance(value, Matrix) else numbers(value)
        if rows.kept is not None:
            values = values.take(rows.kept)
        if place:
            target *= values
        else:
            target[:] = values


def _joint_code(rows: Rows, plan: Plan, group: list[str], cells: int) -> np.ndarray:
    joint = np.zeros(len(rows), np.intp if len(rows) < _SMALL_CODES_FROM else np.min_scalar_type(-cells - 1))
    for label in reversed(group):
        levels = plan.kinds[label].levels
        factor = on_levels(labelled(rows.at_kept(rows.variables[label])), levels)
        if factor.unseen:
            unseen = factor.levels[len(levels) :]
            raise DataError(
                f"{label} has new levels that the fit has not seen: {quoted(unseen)}."
                f"{suggestion(unseen[0], levels)} Its levels are {quoted(levels, 10)}."
            )
        joint *= len(levels)
        joint += factor.codes
    return joint
