"""The rows of each small refit, and which refits are done together."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from poisreg.arrays import Integers, Mask
from poisreg.engine.levels import Levels

_LARGE_REFERENCE = 1000  # rows; so many may move so little that the series can have them too
_MOST_REFERENCE_ROWS = 1 / 3  # of all; with more, refits on all rows are as quick
_COST_OF_SHAPE = 10  # a row costs so much more if each refit has its own theta, since rows share no gamma functions
_BATCH_ENTRIES = 2**18  # of the model matrices of the levels that are refitted together


class RowsByLevel:
    """Which rows each level has, and so which refits are of a size to be done together."""

    def __init__(self, levels: Levels) -> None:
        self._width = levels.width + levels.blocks.slots
        self._level_of_column = levels.blocks.level_of_column
        rows = levels.problem.blocks.in_memory()
        cost_of_row = _COST_OF_SHAPE if "dispersion" in levels.problem.design.spans else 1
        self._most_reference_rows = _MOST_REFERENCE_ROWS * len(rows) / cost_of_row
        level_of_row = levels.of_rows(rows)
        self._order = np.argsort(level_of_row, kind="stable")
        sizes = np.bincount(level_of_row + 1)  # the first is the reference level's
        self._sizes = sizes[1:]
        self._starts = np.cumsum(sizes)[:-1]
        self.reference = np.flatnonzero(levels.is_reference(rows))
        signs = levels.problem.limit_signs(rows[self.reference])
        self._is_reference_separated = any(values.any() for values in signs.values())

    def ways_with_reference(self) -> Iterator[bool]:
        """The values of `series_has_reference` to try in turn.

        True counts the reference level's rows through the series, which is quick but needs them to move little.
        False puts them in each refit, which is exact.
        """
        if len(self.reference) >= _LARGE_REFERENCE and not self._is_reference_separated:
            yield True
        # Refits on all rows are far slower if each must take a separated reference level towards its limit.
        if self._is_reference_separated or len(self.reference) < max(_LARGE_REFERENCE, self._most_reference_rows):
            yield False

    def batches(self, columns: Integers, is_unbounded: Mask, series_has_reference: bool) -> Iterator[Integers]:
        """Places in `columns`, of some at a time: all unbounded or none, in levels within a factor of two in size."""
        sizes = self._sizes[self._level_of_column[columns]] + (0 if series_has_reference else len(self.reference))
        size_classes = np.ceil(np.log2(np.maximum(sizes, self._width)))
        for size_class, kind in np.unique(np.column_stack([size_classes, is_unbounded]), axis=0):
            places = np.flatnonzero((size_classes == size_class) & (is_unbounded == kind))
            entries = len(places) * 2**size_class * self._width
            yield from np.array_split(places, min(ceil(entries / _BATCH_ENTRIES), len(places)))

    def padded(self, levels: Integers) -> tuple[Integers, Mask]:
        """Row numbers, levels x rows, in which a smaller level repeats its last row. The mask is False at repeats."""
        sizes = self._sizes[levels, None]
        within = np.arange(sizes.max())
        return self._order[self._starts[levels, None] + np.minimum(within, sizes - 1)], within < sizes
