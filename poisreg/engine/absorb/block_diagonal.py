"""A matrix that is block diagonal once its rows and its columns are sorted by group. Only the blocks are held."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers


class GroupedAxis:
    """The rows, or the columns, of such a matrix.

    Attributes:
        numbers: The group of each.
        sizes: Of the groups.
        order: Sorts them by group.
        spans: Each group's stretch of that order.
        places: Of each, within its group.
    """

    def __init__(self, numbers: Integers, count: int) -> None:
        self.numbers = numbers
        self.sizes = np.bincount(numbers, minlength=count)
        self.order = np.argsort(numbers, kind="stable")
        starts = _starts(self.sizes)
        self.spans = [slice(start, end) for start, end in pairwise(starts)]
        self.places = np.argsort(self.order) - starts[numbers]


class BlockDiagonal:
    """It starts as zeros.

    Attributes:
        blocks: One for each group, to be filled in place.
    """

    def __init__(self, rows: GroupedAxis, columns: GroupedAxis) -> None:
        self._rows = rows
        self._columns = columns
        # The blocks lie end to end in one array, so that entries of many blocks can be looked up at once.
        block_starts = _starts(rows.sizes * columns.sizes)
        self._entries = np.zeros(block_starts[-1] + 1)  # the last one stays 0, and stands for all outside the blocks
        self._row_starts = block_starts[rows.numbers] + rows.places * columns.sizes[rows.numbers]
        self.blocks = [
            self._entries[start : start + height * width].reshape(height, width)
            for start, height, width in zip(block_starts, rows.sizes, columns.sizes, strict=False)
        ]

    def at(self, rows: Integers, columns: Integers) -> Floats:
        """The entry of each row with its column."""
        places = self._row_starts[rows] + self._columns.places[columns]
        if len(self.blocks) > 1:
            places[self._rows.numbers[rows] != self._columns.numbers[columns]] = -1
        return self._entries[places]


def sparse_blocks(matrix: sparse.csr_array, rows: GroupedAxis, columns: GroupedAxis) -> list[sparse.csr_array]:
    """Those of a matrix that is held in sparse form."""
    if len(rows.spans) == 1:
        return [matrix]
    by_group = matrix[rows.order][:, columns.order]
    return [by_group[row_span, column_span] for row_span, column_span in zip(rows.spans, columns.spans, strict=True)]


def _starts(sizes: Integers) -> Integers:
    """Of stretches of these sizes that lie end to end, and last their total."""
    return np.append(0, np.cumsum(sizes))
