"""The matrix D of the absorbed factors' dummies, with a column for every level and no reference left out.

D is not formed. Its products need only each row's level in each factor.
"""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.blocks import Blocks
from poisreg.design.threads import Item, Result, in_order

Table: TypeAlias = sparse.csr_array | sparse.csc_array | sparse.coo_array

_ROWS_AT_ONCE = 2**17  # their 1 MB stays near the cache while one factor after another is added
_THREADS_FROM_ROWS = 100_000  # with fewer, threads spend more time waiting for the GIL than they save

# For the refits of a model, as long as its rows exist. They are no attribute, which would swell a pickle.
_KEPT: "WeakKeyDictionary[Blocks, Dummies]" = WeakKeyDictionary()


class Dummies:
    """The levels of all factors are numbered in one sequence, in which the largest factor comes first.

    Attributes:
        codes: For each factor, each row's level within it.
        spans: Each factor's stretch of the sequence.
        threads: How many the work on these rows may use; None for one on each core.
    """

    def __init__(self, codes: Sequence[Integers], sizes: list[int], threads: int | None) -> None:
        self.codes = [np.ascontiguousarray(of_factor, np.int32) for of_factor in codes]
        self.sizes = sizes
        self.threads = threads
        self.spans = [slice(start, end) for start, end in pairwise(accumulate(sizes, initial=0))]
        self.size = sum(sizes)
        self.rows = len(codes[0])
        self._tables: dict[tuple[int, int], Table] = {}

    @classmethod
    def of(cls, blocks: Blocks) -> "Dummies":
        if blocks not in _KEPT:
            rows = blocks.in_memory()
            groups = [run.group for run in rows.layout.absorbed_runs]
            sizes = [rows.layout.cells[group] for group in groups]
            _KEPT[blocks] = cls([rows.codes[group] for group in groups], sizes, blocks.threads)
        return _KEPT[blocks]

    def on_rows(self, is_kept: Mask) -> "Dummies":
        """With the same levels, some of which may be left without rows."""
        return self if is_kept.all() else Dummies([codes[is_kept] for codes in self.codes], self.sizes, self.threads)

    def of_first_factors(self, count: int) -> "Dummies":
        return self if count == len(self.codes) else Dummies(self.codes[:count], self.sizes[:count], self.threads)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each factor with each later one."""
        return list(combinations(range(len(self.codes)), 2))

    @cached_property
    def counts(self) -> Floats:
        """The number of rows in each level."""
        return self.sums(np.ones(self.rows))

    def map(self, function: Callable[[Item], Result], items: Collection[Item]) -> list[Result]:
        """For work that grows with the rows. With many rows the items share the threads."""
        if len(items) > 1 and self.rows >= _THREADS_FROM_ROWS:
            return list(in_order(function, items, self.threads))
        return list(map(function, items))

    def times(self, effects: Floats) -> Floats:
        """Da: the sum of the effects of each row's levels."""
        values = np.zeros(self.rows)
        self.add_to(values, effects)
        return values

    def add_to(self, values: Floats, effects: Floats) -> None:
        """Add Da to `values`, in place."""

        def add_from(start: int) -> None:
            rows = slice(start, start + _ROWS_AT_ONCE)
            for codes, span in zip(self.codes, self.spans, strict=True):
                values[rows] += effects[span].take(codes[rows])

        self.map(add_from, range(0, self.rows, _ROWS_AT_ONCE))

    def sums(self, values: Floats | Mask) -> Floats:
        """D'v: the sum of a column within each level."""
        one = np.ones(1, values.dtype)
        return np.concatenate(self.map(lambda table: _with_entries(table, values) @ one, self._one_way_tables))

    def any_by_level(self, is_chosen: Mask) -> Mask:
        """Which levels have some of these rows."""
        return self.sums(is_chosen).astype(bool, copy=False)  # a sum of truth values is their "or"

    def table(self, first: int, second: int, weights: Floats) -> Table:
        """The weights by the levels of two factors, for products alone: it shares its arrays with these dummies.

        It has an entry for each row, which spares sorting them and adding up those of one cell.
        """
        if (first, second) not in self._tables:
            self._tables[first, second] = self._two_way_table(first, second)
        return _with_entries(self._tables[first, second], weights)

    @cached_property
    def sparse_others(self) -> sparse.csr_array:
        """The columns of D outside the largest factor."""
        factors = len(self.codes) - 1
        first_level = self.spans[0].stop
        columns = [codes + (span.start - first_level) for codes, span in zip(self.codes, self.spans, strict=True)][1:]
        row_starts = factors * np.arange(self.rows + 1)
        entries = (np.ones(self.rows * factors), np.column_stack(columns).ravel(), row_starts)
        return sparse.csr_array(entries, shape=(self.rows, self.size - first_level))

    @cached_property
    def dense_others(self) -> Floats:
        """The same, for data so small that they are best written out."""
        return self.sparse_others.toarray()

    @cached_property
    def _level_starts(self) -> list[Integers | None]:
        """For a factor by which the rows are sorted, the row at which each level starts, and last the number of rows.

        Panels usually come sorted by one factor. Its sums are three times as quick when taken level by level.
        """
        return [
            np.searchsorted(codes, np.arange(size + 1, dtype=np.int32)).astype(np.int32) if _is_sorted(codes) else None
            for codes, size in zip(self.codes, self.sizes, strict=True)
        ]

    @cached_property
    def _placeholders(self) -> Mask:
        """A table's entries until it is given real ones."""
        return np.ones(self.rows, bool)

    @cached_property
    def _one_way_tables(self) -> list[Table]:
        """For each factor, a table with a single column."""
        entries = self._placeholders
        all_in_one_column = np.array([0, self.rows], np.int32)
        return [
            sparse.csc_array((entries, codes, all_in_one_column), shape=(size, 1))
            if starts is None
            else sparse.csr_array((entries, np.zeros(self.rows, np.int32), starts), shape=(size, 1))
            for codes, size, starts in zip(self.codes, self.sizes, self._level_starts, strict=True)
        ]

    def _two_way_table(self, first: int, second: int) -> Table:
        entries = self._placeholders
        shape = (self.sizes[first], self.sizes[second])
        if (starts := self._level_starts[first]) is not None:
            return sparse.csr_array((entries, self.codes[second], starts), shape=shape)
        if (starts := self._level_starts[second]) is not None:
            return sparse.csc_array((entries, self.codes[first], starts), shape=shape)
        return sparse.coo_array((entries, (self.codes[first], self.codes[second])), shape=shape)


def _is_sorted(codes: Integers) -> bool:
    return bool((codes[:-1] <= codes[1:]).all())


def _with_entries(table: Table, entries: Floats | Mask) -> Table:
    filled = copy(table)  # a new one would check all its places again
    filled.data = entries
    return filled
