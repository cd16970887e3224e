"""Where a matrix over all random effects, such as Z'WZ, is not zero.

Two effects meet only where their groups share a row. Such a pair of groups is a cell, and the matrix is kept as one
small block for each cell. Its size then grows with the rows, however many groups there are.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers
from poisreg.design.products import SumByCode, sum_by_code

GroupingPair: TypeAlias = tuple[int, int]  # their places in a `Pattern`, the earlier first
# A symmetric matrix. For each pair of groupings: the first's effects x the second's effects x their cells.
CellMatrix: TypeAlias = dict[GroupingPair, Floats]


class Membership:
    """Puts each of some items into one of `size` sets: rows into groups, say, or classes into schools."""

    def __init__(self, codes: Integers, size: int, is_identity: bool = False) -> None:
        self.codes = codes
        self.size = size
        self._is_identity = is_identity  # each item is a set of its own, so there is nothing to do

    @classmethod
    def identity(cls, size: int) -> "Membership":
        return cls(np.arange(size), size, is_identity=True)

    def spread(self, by_set: Floats) -> Floats:
        """Each item's value, from that of its set. Sets and items lie along the last axis."""
        return by_set if self._is_identity else by_set.take(self.codes, axis=-1)

    def sums(self, by_item: Floats) -> Floats:
        """Each set's total."""
        if self._is_identity:
            return by_item
        if by_item.ndim == 1:
            return self._sum(by_item)
        return np.array([self._sum(values) for values in by_item]).reshape(len(by_item), self.size)

    @cached_property
    def _sum(self) -> SumByCode:
        return sum_by_code(self.codes, self.size)

    @cached_property
    def examples(self) -> Integers:
        """One item of each set."""
        examples = np.zeros(self.size, np.intp)
        examples[self.codes] = np.arange(len(self.codes))
        return examples

    def within(self, coarser: "Membership") -> "Membership":
        """These sets as members of coarser sets of the same items, in which they must be nested."""
        if coarser is self:
            return Membership.identity(self.size)
        return Membership(coarser.codes[self.examples], coarser.size)

    def is_nested_in(self, other: "Membership") -> bool:
        return np.array_equal(self.within(other).codes[self.codes], other.codes)


class Cells(NamedTuple):
    """The pairs of groups, one from each of two groupings, that share a row."""

    rows: Membership  # each row's cell
    first: Membership  # each cell's group in the first grouping
    second: Membership

    def places_of(self, first: Integers, second: Integers) -> Integers:
        """The cell of each of some pairs of groups, or -1 if they share no row."""
        keys = self.first.codes * self.second.size + self.second.codes  # which are in ascending order
        wanted = first * self.second.size + second
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[places] == wanted, places, -1)


class GroupingShape(NamedTuple):
    effect_count: int
    group_count: int


class Effect(NamedTuple):
    """One random effect, such as the slopes of x by subject."""

    grouping: int
    place: int  # among the effects of its grouping
    span: slice  # of its values, one for each group, in the vector of all effects


class Pattern:
    """The groupings in the order in which Cholesky's method takes them.

    First comes a chain, from the grouping with the most groups, in which each is nested in the next: pupils,
    classes, schools. Eliminating it creates no new cells. The groupings that cross it form the border, which is dense.
    """

    def __init__(self, groups: Sequence[Membership], effect_counts: Sequence[int]) -> None:
        """`groups` has the rows' membership in each grouping."""
        chain: list[int] = []
        border: list[int] = []
        for index in sorted(range(len(groups)), key=lambda index: -groups[index].size):
            continues_chain = not chain or groups[chain[-1]].is_nested_in(groups[index])
            if continues_chain:
                chain.append(index)
            else:
                border.append(index)
        self.order = chain + border  # for each place here, the grouping's index as it was given
        self.groups = [groups[index] for index in self.order]
        self.shapes = [GroupingShape(effect_counts[index], groups[index].size) for index in self.order]

        self.spans: list[slice] = []  # of each grouping in the vector of all effects
        effects = []
        self.size = 0
        for grouping, (effect_count, group_count) in enumerate(self.shapes):
            self.spans.append(slice(self.size, self.size + effect_count * group_count))
            for place in range(effect_count):
                effects.append(Effect(grouping, place, slice(self.size, self.size + group_count)))
                self.size += group_count
        self.chain = [effect for effect in effects if effect.grouping < len(chain)]
        self.border = effects[len(self.chain) :]
        self.chain_size = self.chain[-1].span.stop

        self.cells: dict[GroupingPair, Cells] = {}
        for first, second in combinations_with_replacement(range(len(groups)), 2):
            is_nested = first == second or second < len(chain)
            rows = self.groups[first] if is_nested else _crossed(self.groups[first], self.groups[second])
            self.cells[first, second] = Cells(rows, rows.within(self.groups[first]), rows.within(self.groups[second]))
        self._coarser_cells: dict[tuple[GroupingPair, GroupingPair], Membership] = {}

    @property
    def border_size(self) -> int:
        return self.size - self.chain_size

    def by_grouping(self, vector: Floats) -> list[Floats]:
        """Views of a vector over all effects, each as effects x groups. A stack of vectors keeps its first axis."""
        stack = vector.shape[:-1]
        return [vector[..., span].reshape(stack + shape) for span, shape in zip(self.spans, self.shapes, strict=True)]

    def joined(self, parts: Sequence[Floats]) -> Floats:
        """The reverse of `by_grouping`."""
        stack = parts[0].shape[:-2]
        flat = [part.reshape((*stack, span.stop - span.start)) for part, span in zip(parts, self.spans, strict=True)]
        return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=-1)

    def scaled(self, matrices: Sequence[Floats], vector: Floats) -> Floats:
        """Each group's effects times a small matrix, which is the same for all groups of a grouping."""
        parts = zip(matrices, self.by_grouping(vector), strict=True)
        return self.joined([matrix * part if len(matrix) == 1 else matrix @ part for matrix, part in parts])

    def transposed_scaled(self, matrices: Sequence[Floats], vector: Floats) -> Floats:
        """The same with each matrix transposed."""
        return self.scaled([matrix.T for matrix in matrices], vector)

    def add_outer_products(self, totals: list[Floats], left: Floats, right: Floats) -> None:
        """Add to each grouping's total the sum of left right' over its groups."""
        for total, of_left, of_right in zip(totals, self.by_grouping(left), self.by_grouping(right), strict=True):
            total += of_left.dot(of_right.T)

    def times(self, matrix: CellMatrix, vector: Floats) -> Floats:
        """The product of a symmetric matrix and a vector over all effects."""
        product = np.zeros(vector.shape)
        parts = self.by_grouping(vector)
        totals = self.by_grouping(product)
        for (first, second), blocks in matrix.items():
            cells = self.cells[first, second]
            for i, j in np.ndindex(blocks.shape[:2]):
                from_second = cells.second.spread(parts[second][..., j, :])
                totals[first][..., i, :] += cells.first.sums(blocks[i, j] * from_second)
                if first != second:
                    from_first = cells.first.spread(parts[first][..., i, :])
                    totals[second][..., j, :] += cells.second.sums(blocks[i, j] * from_first)
        return product

    def coarser_cells(self, finer: GroupingPair, coarser: GroupingPair) -> Membership:
        """The cells of one pair as members of another's: (class, year) within (school, year)."""
        if (finer, coarser) not in self._coarser_cells:
            self._coarser_cells[finer, coarser] = self.cells[finer].rows.within(self.cells[coarser].rows)
        return self._coarser_cells[finer, coarser]


def sandwiched(factors: Sequence[Floats], matrix: CellMatrix) -> CellMatrix:
    """F M F', where F has one of `factors` for every group of each grouping."""
    product = {}
    for (first, second), blocks in matrix.items():
        if blocks.shape[:2] == (1, 1):  # single effects need no matrix product
            product[first, second] = factors[first][0, 0] * factors[second][0, 0] * blocks
        else:
            from_right = factors[second] @ blocks
            product[first, second] = (factors[first] @ from_right.reshape(len(blocks), -1)).reshape(blocks.shape)
    return product


def _crossed(first: Membership, second: Membership) -> Membership:
    codes, combinations = pd.factorize(first.codes * second.size + second.codes, sort=True)
    return Membership(codes, len(combinations))
