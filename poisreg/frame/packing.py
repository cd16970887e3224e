"""Packs evaluated rows into a block, and labels per-row results on their way out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from poisreg.design.block import Block, Columns
from poisreg.design.blocks import over_blocks
from poisreg.design.threads import over_columns
from poisreg.errors import DataError, quoted, suggestion
from poisreg.formula.levels import labelled, on_levels
from poisreg.formula.values import Matrix, numbers
from poisreg.frame.columns import ModelColumns, Product
from poisreg.frame.rows import Rows
from poisreg.frame.table import Table

_MOST_COPIED = 2**21  # entries; up to here one copy is quicker than gathering in every pass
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

    def assignable(self) -> "Packed":
        """With all rows shown where labels repeat, since pandas could not then tell which ones were left out."""
        return self if self.shown is None or self.table.index.is_unique else replace(self, shown=None)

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


def pack(rows: Rows, plan: ModelColumns, threads: int | None) -> Packed:
    count, layout = len(rows), plan.design.layout
    dense, slopes = (_numeric_columns(rows, products, threads) for products in (plan.dense, plan.slopes))
    groups = list(zip(plan.groups, layout.cells, strict=True))
    codes = over_columns(lambda group: _joint_code(rows, plan, *group), groups, count, threads)
    y = np.broadcast_to(np.nan, count) if rows.y is None else rows.y
    block = Block(layout, dense, codes, slopes, rows.offsets, y, rows.weights, rows.trials, rows.exposure)
    return Packed(block, rows.table, rows.kept, rows.shown)


def _numeric_columns(rows: Rows, products: list[Product], threads: int | None) -> Any:
    count = len(rows)
    if count * len(products) > _MOST_COPIED:
        ones = np.broadcast_to(1.0, count)
        return Columns(
            over_columns(
                lambda each: np.ascontiguousarray(_product(rows, each)) if each else ones, products, count, threads
            )
        )
    found = np.empty((len(products), count))
    for place, each in enumerate(products):
        found[place] = _product(rows, each) if each else 1
    return found


def _product(rows: Rows, factors: Product) -> np.ndarray:
    total = None
    for label, column in factors:
        value = rows.variables[label]
        values = rows.at_kept(value.values[column] if isinstance(value, Matrix) else numbers(value))
        total = values if total is None else total * values
    return np.asarray(total)


def _joint_code(rows: Rows, plan: ModelColumns, group: list[str], cells: int) -> np.ndarray:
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
