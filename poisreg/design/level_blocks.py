"""Columns that come in a few for each level of a large factor, and are zero in the rows of all other levels.

In `y ~ g * x` a level has an intercept and a slope, and in a hurdle model a coefficient in each part. Columns of
different levels share no row, so their part of X'WX has one small block for each level, and zeros between those.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers
from poisreg.design.block import Block

NO_LEVEL = -1


@dataclass(frozen=True, eq=False)
class LevelBlocks:
    """A column's slot is its place among its level's columns: in `y ~ g * x`, 0 for an intercept and 1 for a slope.

    All blocks have the same size, so a level with fewer columns leaves its last slots empty.
    """

    levels: int  # how many the factor has
    group: int  # a group of factors that includes this one
    level_of_cell: Integers  # for each cell of that group
    level_of_column: Integers  # for each column of the design; NO_LEVEL for those that all levels share

    def with_columns(self, level_of_column: Integers) -> "LevelBlocks | None":
        """For a design of other columns. None if it has no level's own."""
        return replace(self, level_of_column=level_of_column) if (level_of_column != NO_LEVEL).any() else None

    def levels_of_rows(self, block: Block) -> Integers:
        return self.level_of_cell[block.codes[self.group]]

    def highest(self, block: Block, values: Floats) -> Floats:
        """For each level, the highest of its rows' values; -inf if it has no rows."""
        highest = np.full(self.levels, -np.inf)
        np.maximum.at(highest, self.levels_of_rows(block), values)
        return highest

    @cached_property
    def columns(self) -> Integers:
        """Those that belong to a level."""
        return np.flatnonzero(self.level_of_column != NO_LEVEL)

    @cached_property
    def slot_of_column(self) -> Integers:
        """For each column of the design. It means nothing for a shared one."""
        order = np.argsort(self.level_of_column, kind="stable")
        sorted_levels = self.level_of_column[order]
        slots = np.empty(len(order), np.intp)
        first_of_level = np.searchsorted(sorted_levels, sorted_levels)
        slots[order] = np.arange(len(order)) - first_of_level
        return slots

    @cached_property
    def slots(self) -> int:
        return int(self.slot_of_column[self.columns].max()) + 1

    @cached_property
    def places(self) -> tuple[Integers, Integers]:
        """The level and the slot of each of `columns`."""
        return self.level_of_column[self.columns], self.slot_of_column[self.columns]

    def blocks_of(self, matrix: DenseOrSparse) -> Floats:
        """Levels x slots x slots: the entries of a square matrix that join two columns of one level."""
        entries = sparse.coo_array(matrix)
        rows, columns = entries.coords
        levels = self.level_of_column[rows]
        is_within = (levels == self.level_of_column[columns]) & (levels != NO_LEVEL)
        blocks = np.zeros((self.levels, self.slots, self.slots))
        slots = self.slot_of_column
        blocks[levels[is_within], slots[rows[is_within]], slots[columns[is_within]]] = entries.data[is_within]
        return blocks

    def packed(self, blocks: Floats) -> Floats:
        """Columns x slots: each column's row of its level's block, and zeros for a shared column.

        For a row x of the design, x @ packed is then x times the block of that row's own level.
        """
        packed = np.zeros((len(self.level_of_column), self.slots))
        packed[self.columns] = blocks[self.places]
        return packed

    def unpacked(self, packed: Floats) -> sparse.csc_array:
        """The square matrix with those blocks, which is zero in the rows and columns of the shared ones."""
        by_slot = spread_by_level(packed, self.level_of_column, self.levels).tocsc()
        levels, slots = self.places
        in_columns = sparse.eye_array(len(packed), format="csr")[self.columns]
        return sparse.csc_array(by_slot[:, levels * self.slots + slots] @ in_columns)


def spread_by_level(packed: Floats, levels: Integers, count: int) -> sparse.csr_array:
    """Moves each row of `packed` to the columns of its level, in a matrix with such columns for `count` levels."""
    rows, slots = packed.shape
    columns = np.maximum(levels, 0)[:, None] * slots + np.arange(slots)  # a row of no level is zero
    row_starts = slots * np.arange(rows + 1)
    return sparse.csr_array((packed.ravel(), columns.ravel(), row_starts), shape=(rows, count * slots))
