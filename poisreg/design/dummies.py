"""The matrix D of the absorbed factors' dummies, with a column for every level and no reference left out."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.blocks import Blocks

# For the refits of a model, as long as its rows exist. They are no attribute, which would swell a pickle.
_KEPT: "WeakKeyDictionary[Blocks, Dummies]" = WeakKeyDictionary()


class Dummies:
    """The levels of all factors are numbered in one sequence, in which the largest factor comes first.

    Attributes:
        codes: For each factor, each row's level within it.
        spans: Each factor's stretch of the sequence.
    """

    def __init__(self, codes: Sequence[Integers], sizes: list[int]) -> None:
        self.codes = [of_factor.astype(np.int32, copy=False) for of_factor in codes]
        self.sizes = sizes
        self.spans = [slice(start, end) for start, end in pairwise(accumulate(sizes, initial=0))]
        self.size = sum(sizes)
        self.rows = len(codes[0])
        self._tables: dict[tuple[int, int], sparse.coo_array] = {}

    @classmethod
    def of(cls, blocks: Blocks) -> "Dummies":
        if blocks not in _KEPT:
            rows = blocks.in_memory()
            groups = [run.group for run in rows.layout.absorbed_runs]
            sizes = [rows.layout.cells[group] for group in groups]
            _KEPT[blocks] = cls([rows.codes[group] for group in groups], sizes)
        return _KEPT[blocks]

    def on_rows(self, is_kept: Mask) -> "Dummies":
        """With the same levels, some of which may be left without rows."""
        return self if is_kept.all() else Dummies([codes[is_kept] for codes in self.codes], self.sizes)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """D itself."""
        factors = len(self.codes)
        entries = self.rows * factors
        columns = np.empty((self.rows, factors), np.int32)
        for factor, span in enumerate(self.spans):
            np.add(self.codes[factor], span.start, out=columns[:, factor])
        row_starts = np.arange(0, entries + 1, factors, dtype=np.int32 if entries < 2**31 else np.int64)
        return sparse.csr_array((np.ones(entries), columns.ravel(), row_starts), shape=(self.rows, self.size))

    @cached_property
    def dense_others(self) -> Floats:
        """The columns of D outside the largest factor, for data so small that they are best written out."""
        return self.matrix[:, self.spans[0].stop :].toarray()

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.matrix.T

    def times(self, effects: Floats) -> Floats:
        """Da: the sum of the effects of each row's levels."""
        return self.matrix @ effects

    def sums(self, values: Floats) -> Floats:
        """D'v: the sum of a column, or of each of several, within each level."""
        return self._transposed @ values

    @cached_property
    def counts(self) -> Floats:
        """The number of rows in each level."""
        return self.sums(np.ones(self.rows))

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each factor with each later one."""
        return list(combinations(range(len(self.codes)), 2))

    def table(self, first: int, second: int, weights: Floats) -> sparse.coo_array:
        """The weights by the levels of two factors. It has an entry for each row, which spares sorting them."""
        if (first, second) not in self._tables:
            places = (self.codes[first], self.codes[second])
            shape = (self.sizes[first], self.sizes[second])
            self._tables[first, second] = sparse.coo_array((np.ones(self.rows, bool), places), shape=shape)
        table = copy(self._tables[first, second])  # a new one would check all its places again
        table.data = weights
        return table
