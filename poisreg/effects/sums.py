"""Sums over groups of rows, and their gradients.

Gradients are sparse rows. The mean at one level rests on few of a large factor's coefficients, so a table for all
the levels takes no more room than the fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask
from poisreg.design.block import Block, RowChoice
from poisreg.families.links import Link

_SMALL_TABLE = 50_000  # entries; a sparse table takes as long to set up as a dense one of this size to fill


class Sums(NamedTuple):
    values: Floats
    gradients: sparse.csr_array  # a row for each, by all the parameters and then by any random part

    @staticmethod
    def joined(parts: Sequence["Sums"]) -> "Sums":
        """One after another."""
        values = np.concatenate([part.values for part in parts])
        return Sums(values, sparse.vstack([part.gradients for part in parts], format="csr"))

    def at(self, places: Integers) -> "Sums":
        return Sums(self.values[places], self.gradients[places])

    def plus(self, other: "Sums") -> "Sums":
        return Sums(self.values + other.values, self.gradients + other.gradients)

    def minus(self, other: "Sums") -> "Sums":
        return Sums(self.values - other.values, self.gradients - other.gradients)

    def times(self, factors: Floats) -> "Sums":
        return Sums(self.values * factors, scaled_rows(self.gradients, factors))

    def on_scale_of(self, link: Link) -> "Sums":
        """The link of each value, with its gradient by the chain rule."""
        eta = link.linkfun(self.values)
        return Sums(eta, scaled_rows(self.gradients, 1 / link.mu_eta(eta, self.values)))


@dataclass(frozen=True, eq=False)
class RowGroups:
    """Which of several sums each row goes into."""

    codes: Integers
    count: int

    @staticmethod
    def all_in_one(rows: int) -> "RowGroups":
        return RowGroups(np.zeros(rows, np.intp), 1)

    @staticmethod
    def each_alone(rows: int) -> "RowGroups":
        return RowGroups(np.arange(rows), rows)

    def __getitem__(self, rows: RowChoice) -> "RowGroups":
        return replace(self, codes=self.codes[rows])

    def members(self) -> list[Integers]:
        """The rows of each group."""
        ends = np.cumsum(np.bincount(self.codes, minlength=self.count))
        return np.split(np.argsort(self.codes, kind="stable"), ends[:-1])

    def totals(self, values: Floats | Mask) -> Floats:
        if self.count == 1:
            return values.sum(keepdims=True, dtype=float)
        return np.bincount(self.codes, values, self.count).astype(float, copy=False)

    def totals_of_products(self, columns: Floats, values: Floats) -> Floats:
        """Groups x columns: the totals of `values` times each of the `columns`, which are given as rows."""
        if self.count == 1:
            return (columns @ values)[np.newaxis]
        totals = [self.totals(column * values) for column in columns]
        return np.reshape(totals, (len(columns), self.count)).T

    def totals_by_level(self, levels: Integers, level_count: int, values: Floats) -> DenseOrSparse:
        """Groups x levels: the two-way table of totals, given each row's level."""
        shape = (self.count, level_count)
        if self.count > 1 and self.count * level_count > _SMALL_TABLE:
            return sparse.csr_array((values, (self.codes, levels)), shape=shape)
        cells = RowGroups(self.codes * level_count + levels, self.count * level_count)
        return cells.totals(values).reshape(shape)

    def totals_of_z(self, block: Block, values: Floats) -> DenseOrSparse:
        """Groups x columns: Z'v within each group."""
        if self.count == 1:
            return block.transposed_times(values)[np.newaxis]
        parts: list[DenseOrSparse] = [self.totals_of_products(block.numeric, values)]
        for run in block.layout.runs:
            multiplied = values if run.multiplier is None else values * block.multipliers[run.multiplier]
            parts.append(self.totals_by_level(block.codes[run.group], block.layout.cells[run.group], multiplied))
        return side_by_side(parts)


def zeros(height: int, width: int) -> DenseOrSparse:
    return np.zeros((height, width)) if height * width <= _SMALL_TABLE else sparse.csr_array((height, width))


def side_by_side(parts: Sequence[DenseOrSparse]) -> DenseOrSparse:
    """Dense if all the parts are."""
    dense_parts = [part for part in parts if isinstance(part, np.ndarray)]
    if len(dense_parts) == len(parts):
        return np.hstack(dense_parts)
    return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")


def stacked(parts: Sequence[DenseOrSparse]) -> DenseOrSparse:
    """One below another. Dense if all the parts are."""
    dense_parts = [part for part in parts if isinstance(part, np.ndarray)]
    if len(dense_parts) == len(parts):
        return np.vstack(dense_parts)
    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")


def coded(rows_of_z: DenseOrSparse, coding: DenseOrSparse) -> DenseOrSparse:
    """As rows of X = ZT, which are sparse if those of Z are."""
    if isinstance(rows_of_z, np.ndarray):
        return rows_of_z @ coding
    return sparse.csr_array(rows_of_z @ sparse.csr_array(coding))


def in_columns(matrix: DenseOrSparse, columns: Integers, width: int) -> sparse.csr_array:
    """As these columns of a wider matrix, which is zero elsewhere."""
    rows = sparse.csr_array(matrix)
    return sparse.csr_array((rows.data, columns[rows.indices], rows.indptr), shape=(rows.shape[0], width))


def scaled_rows(matrix: sparse.csr_array, factors: Floats) -> sparse.csr_array:
    """Each row times its factor."""
    entries = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((entries, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
