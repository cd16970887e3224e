"""The rows of each small refit, and which refits are done together."""

from collections.abc import Iterator
from itertools import groupby
from math import ceil
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.engine.levels import Levels
from poisreg.progress import progress

_LARGE_REFERENCE = 1000  # rows; so many may move so little that the series can have them too
_MOST_REFERENCE_ROWS = 1 / 3  # of all; with more, refits on all rows are as quick
_COST_OF_SHAPE = 10  # a row costs so much more if each refit has its own theta, since rows share no gamma functions
_BATCH_ENTRIES = 2**18  # of the model matrices of the levels that are refitted together
_GATHERED_ROWS = 2**21  # in one pass; so many fit in memory where those of a Dask frame do not


class BatchRows(NamedTuple):
    """Each refit has equally many rows: its level's, of which a smaller level repeats the last, and the reference's."""

    block: Block  # those of all refits, end to end
    is_counted: Mask  # refits x rows; False at the repeats
    is_of_level: Mask  # for each of a refit's rows

    def of_levels(self, places: Integers) -> tuple[Block, Mask]:
        """For some refits, `block` and `is_counted` without the reference level."""
        numbers = places[:, None] * len(self.is_of_level) + np.flatnonzero(self.is_of_level)
        return self.block[numbers.ravel()], self.is_counted.ravel()[numbers]


class RowsByLevel:
    def __init__(self, levels: Levels) -> None:
        self._levels = levels
        problem = levels.problem

        def counts_in(rows: Block) -> tuple[Integers, int, int]:
            is_reference = levels.is_reference(rows)
            is_separated = np.any([signs != 0 for signs in problem.limit_signs(rows).values()], axis=0)
            sizes = np.bincount(levels.of_rows(rows) + 1, minlength=levels.blocks.levels + 1)
            return sizes, int(is_reference.sum()), int(is_separated[is_reference].sum())

        sizes, self._reference_size, separated_in_reference = problem.blocks.reduce(counts_in)
        self._sizes = sizes[1:]  # the first is the reference level's
        self._is_reference_separated = separated_in_reference > 0
        has_shape = "dispersion" in problem.design.spans and len(problem.design.within("dispersion", levels.shared))
        self._most_reference_rows = _MOST_REFERENCE_ROWS * sizes.sum() / (_COST_OF_SHAPE if has_shape else 1)

    def ways_with_reference(self) -> list[bool]:
        """The values of `series_has_reference` to try in turn.

        True counts the reference level's rows through the series, which is quick but needs them to move little.
        False puts them in each refit, which is exact.
        """
        ways = []
        if self._reference_size >= _LARGE_REFERENCE and not self._is_reference_separated:
            ways.append(True)
        # Refits on all rows are far slower if each must take a separated reference level towards its limit.
        if self._is_reference_separated or self._reference_size < max(_LARGE_REFERENCE, self._most_reference_rows):
            ways.append(False)
        return ways

    def batches(
        self, columns: Integers, is_unbounded: Mask, series_has_reference: bool
    ) -> Iterator[tuple[Integers, BatchRows]]:
        """Places in `columns`, of some at a time, with their rows."""
        level_of_place = self._levels.blocks.level_of_column[columns]
        batches = list(self._alike(level_of_place, is_unbounded, series_has_reference))
        rows_so_far = np.cumsum([self._sizes[level_of_place[places]].sum() for places in batches])
        passes = rows_so_far // _GATHERED_ROWS
        for number, in_pass in groupby(progress(range(len(batches)), "Profiling"), key=passes.__getitem__):
            all_places = np.concatenate([batches[index] for index in np.flatnonzero(passes == number)])
            gathered = _Gathered(self._levels, level_of_place[all_places], with_reference=not series_has_reference)
            for index in in_pass:
                yield batches[index], gathered.of(level_of_place[batches[index]])

    def _alike(self, level_of_place: Integers, is_unbounded: Mask, series_has_reference: bool) -> Iterator[Integers]:
        """Places that are all unbounded or none, in levels within a factor of two in size."""
        width = self._levels.width + self._levels.blocks.slots
        sizes = self._sizes[level_of_place] + (0 if series_has_reference else self._reference_size)
        size_classes: Floats = np.ceil(np.log2(np.maximum(sizes, width)))
        for size_class, kind in np.unique(np.column_stack([size_classes, is_unbounded]), axis=0):
            places = np.flatnonzero((size_classes == size_class) & (is_unbounded == kind))
            entries = len(places) * 2**size_class * width
            yield from np.array_split(places, min(ceil(entries / _BATCH_ENTRIES), len(places)))


class _Gathered:
    """The rows of some levels, in memory."""

    def __init__(self, levels: Levels, chosen: Integers, with_reference: bool) -> None:
        def is_needed(rows: Block) -> Mask:
            is_chosen = np.isin(levels.of_rows(rows), chosen)
            return is_chosen | levels.is_reference(rows) if with_reference else is_chosen

        self._rows = levels.problem.blocks.gathered(is_needed)
        level_of_row = levels.of_rows(self._rows)
        self._order = np.argsort(level_of_row, kind="stable")
        sizes = np.bincount(level_of_row + 1)  # the first is the reference level's
        self._sizes = sizes[1:]
        self._starts = np.cumsum(sizes)[:-1]
        self._reference = self._order[: sizes[0]]

    def of(self, levels: Integers) -> BatchRows:
        sizes = self._sizes[levels, None]
        within = np.arange(sizes.max())
        of_levels = self._order[self._starts[levels, None] + np.minimum(within, sizes - 1)]
        of_reference = np.tile(self._reference, (len(levels), 1))
        return BatchRows(
            self._rows[np.hstack([of_levels, of_reference]).ravel()],
            is_counted=np.hstack([within < sizes, np.ones(of_reference.shape, bool)]),
            is_of_level=np.arange(len(within) + len(self._reference)) < len(within),
        )
