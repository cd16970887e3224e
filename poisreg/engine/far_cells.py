"""Which rows a change of beta moves far, told from their cells of the factors without a pass over the rows.

When the coefficient of one level is held away from its estimate, only the rows of that level and of the reference
level move much. These are its far rows, and all others are near.
"""

from collections.abc import Iterator
from functools import cached_property, reduce
from math import prod
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.engine.problem import Problem

_FAR_SHARE = 0.03  # a cell moves far if its move is this share of the largest
_MANY_ROWS = 200  # in a cell; with so many it is quicker to work with their sums (cell_series.py)


class FarCells(NamedTuple):
    by_group: list[Mask]  # for each group of factors, cells x changes

    def of_changes(self, chosen: Integers) -> "FarCells":
        return FarCells([is_far[:, chosen] for is_far in self.by_group])

    def in_rows(self, rows: Block) -> Mask:
        """Rows x changes."""
        by_group = zip(self.by_group, rows.codes, strict=True)
        return reduce(np.logical_or, (is_far.take(codes, axis=0) for is_far, codes in by_group))


class _MovesByCell(NamedTuple):
    """The sizes of the parts of one predictor's move, which add up to a bound on it. A column for each change."""

    of_any_cell: Floats  # the most that a row of a typical cell moves
    beyond_typical: list[tuple[int, Floats]]  # for each run of indicators: its group, and what each cell adds


class Cells:
    """The rows of a model that are in memory, looked up by their cells.

    Attributes:
        midpoints, half_ranges: Of each numeric column.
        are_few: Whether the joint cells of all the factors have many rows each. If so, each lies together in `blocks`.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._unsorted = rows = problem.blocks.in_memory()
        lowest = rows.numeric.min(axis=1)
        highest = rows.numeric.max(axis=1)
        self.midpoints = (highest + lowest) / 2
        self.half_ranges = (highest - lowest) / 2
        self._largest_multipliers = np.abs(rows.multipliers).max(axis=1)
        self.are_few = prod(rows.layout.cells) * _MANY_ROWS <= len(rows)

    def moved_far(self, changes: Floats) -> FarCells:
        """By each column of `changes`. One that moves all cells about alike has no far cells."""
        moves = list(self._moves(changes))
        runs = [run for part in moves for run in part.beyond_typical]
        largest = np.max([sizes.max(axis=0) for _, sizes in runs], axis=0)
        stands_out = largest > np.max([part.of_any_cell for part in moves], axis=0)
        by_group = [np.zeros((cells, len(largest)), bool) for cells in self._unsorted.layout.cells]
        for group, sizes in runs:
            by_group[group] |= (sizes > _FAR_SHARE * largest) & stands_out
        return FarCells(by_group)

    def near_moves(self, changes: Floats, far: FarCells) -> Floats:
        """For each change, a bound on the move of any predictor in a near row."""
        bounds = np.zeros(changes.shape[1])
        for of_any_cell, runs in self._moves(changes):
            of_near_cells = sum(np.where(far.by_group[group], 0, sizes).max(axis=0) for group, sizes in runs)
            bounds = np.maximum(bounds, of_any_cell + of_near_cells)
        return bounds

    def far_shares(self, far: FarCells) -> Floats:
        """For each change, about what share of the rows is far."""
        by_group = zip(self._rows_in_each_cell, far.by_group, strict=True)
        return np.sum([counts @ is_far for counts, is_far in by_group], axis=0) / len(self._unsorted)

    def far_rows(self, far: FarCells, change: int) -> Integers:
        """Their numbers in `blocks`."""
        by_group = []
        for (order, starts), is_far in zip(self._rows_by_cell, far.by_group, strict=True):
            if cells := np.flatnonzero(is_far[:, change]).tolist():
                by_group.append(np.concatenate([order[starts[cell] : starts[cell + 1]] for cell in cells]))
        if len(by_group) == 1:
            return by_group[0]
        rows = np.sort(np.concatenate(by_group))
        return rows[np.diff(rows, prepend=-1) > 0]  # as np.unique, which takes ten times as long

    @cached_property
    def blocks(self) -> Blocks:
        """The rows in the order of their cells, since rows that lie together are gathered several times faster."""
        return self._problem.blocks.changed(lambda rows: rows[self._order])

    @cached_property
    def _order(self) -> Integers:
        by_width = [self._unsorted.codes[group] for group in np.argsort(self._unsorted.layout.cells)]
        return np.lexsort(by_width if self.are_few else by_width[-1:])  # the last key comes first

    @cached_property
    def _rows_by_cell(self) -> list[tuple[Integers, Integers]]:
        """For each group, the rows of `blocks` in the order of its cells, and where each cell starts in that."""
        by_group = zip(self._unsorted.codes, self._rows_in_each_cell, strict=True)
        return [
            (np.argsort(codes[self._order], kind="stable"), np.append(0, np.cumsum(counts)))
            for codes, counts in by_group
        ]

    @cached_property
    def _rows_in_each_cell(self) -> list[Integers]:
        by_group = zip(self._unsorted.codes, self._unsorted.layout.cells, strict=True)
        return [np.bincount(codes, minlength=cells) for codes, cells in by_group]

    def _moves(self, changes: Floats) -> Iterator[_MovesByCell]:
        layout = self._unsorted.layout
        for coefficients in self._problem.design.expand(changes.astype(float)).values():
            slopes = coefficients[: layout.numeric_width]
            at_midpoint = self.midpoints @ slopes
            runs = []
            for run, span in zip(layout.runs, layout.spans, strict=True):
                if run.multiplier is None:
                    typical = np.median(coefficients[span], axis=0)
                    at_midpoint += typical
                    runs.append((run.group, np.abs(coefficients[span] - typical)))
                else:
                    runs.append((run.group, np.abs(coefficients[span]) * self._largest_multipliers[run.multiplier]))
            yield _MovesByCell(np.abs(at_midpoint) + self.half_ranges @ np.abs(slopes), runs)
