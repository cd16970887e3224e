"""Which columns Z has, and how sums over blocks become Z'WZ."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats

_WIDEST_DENSE_PRODUCT = 1024  # columns; a wider Z'WZ is nearly all zeros, and slow to fill
_WIDEST_DENSE_DIAGONAL = 300  # the same for one whose sums ...
_MOSTLY_ZEROS = 0.02  # ... fill less than this share of it, as those of a single large factor do


class Indicators(NamedTuple):
    """A run of columns, one for each cell of a group of factors. Times a number, they give a slope for each cell."""

    group: int
    multiplier: int | None  # which of a block's `multipliers`, if any


@dataclass(frozen=True, eq=False)
class Layout:
    """Z has its numeric columns first, and then the runs of indicators."""

    numeric_width: int
    cells: tuple[int, ...] = ()  # how many each group of factors has
    runs: tuple[Indicators, ...] = ()
    absorbed: int = 0  # how many of the last groups and runs are absorbed factors, whose part of Z'WZ is never formed

    @property
    def absorbed_runs(self) -> tuple[Indicators, ...]:
        return self.runs[len(self.runs) - self.absorbed :]

    @cached_property
    def without_absorbed(self) -> "Layout":
        if not self.absorbed:
            return self
        return Layout(self.numeric_width, self.cells[: -self.absorbed], self.runs[: -self.absorbed])

    @cached_property
    def spans(self) -> list[slice]:
        """Each run's columns in Z."""
        ends = np.cumsum([self.numeric_width, *(self.cells[run.group] for run in self.runs)]).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    @cached_property
    def width(self) -> int:
        return self.spans[-1].stop if self.runs else self.numeric_width

    @cached_property
    def table_sizes(self) -> list[int]:
        """For each pair of runs, how many sums their part of Z'WZ takes. Within one group that part is diagonal."""
        if self.absorbed:
            return [*self.without_absorbed.table_sizes, *self.cells[-self.absorbed :]]
        return [
            self.cells[run.group] * (1 if run.group == other.group else self.cells[other.group])
            for place, run in enumerate(self.runs)
            for other in self.runs[: place + 1]
        ]

    @cached_property
    def _lower_triangle(self) -> list[tuple[slice, slice]]:
        """The rows and columns of Z'WZ that each of the sums of `Block.cross` fills."""
        spans = [slice(0, self.numeric_width), *self.spans]
        return [(rows, columns) for place, rows in enumerate(spans) for columns in spans[: place + 1]]

    @cached_property
    def _has_sparse_product(self) -> bool:
        is_mostly_zeros = self.numeric_width * self.width + sum(self.table_sizes) < _MOSTLY_ZEROS * self.width**2
        return self.width > (_WIDEST_DENSE_DIAGONAL if is_mostly_zeros else _WIDEST_DENSE_PRODUCT)

    def assemble(self, sums: list[Floats]) -> DenseOrSparse:
        """Z'WZ from the sums of `Block.cross`, of which a vector stands for a diagonal matrix."""
        if len(sums) == 1:
            return sums[0]
        if self._has_sparse_product:
            return self._assemble_sparse(sums)
        product = np.zeros((self.width, self.width))
        for (rows, columns), part in zip(self._lower_triangle, sums, strict=True):
            if part.ndim == 1:
                np.fill_diagonal(product[rows, columns], part)
            else:
                product[rows, columns] = part
            if rows != columns:
                product[columns, rows] = product[rows, columns].T
        return product

    def _assemble_sparse(self, sums: list[Floats]) -> sparse.csr_array:
        entries = []
        for (rows, columns), part in zip(self._lower_triangle, sums, strict=True):
            places = np.nonzero(part)
            i = places[0] + rows.start
            j = places[-1] + columns.start
            entries.append((part[places], i, j))
            if rows != columns:
                entries.append((part[places], j, i))
        values, i, j = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (i, j)), shape=(self.width, self.width))
