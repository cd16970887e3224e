"""Adds (D'WD)^-1 to the inverse information, for hat values and for the errors of whatever rests on the levels.

That matrix is a diagonal for the largest factor, plus a part as wide as the other factors have levels. Where those are
too many, it is found just along the combinations that are asked for, or is estimated from a few random ones.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers
from poisreg.design.dummies import Dummies
from poisreg.engine.absorb.block_diagonal import BlockDiagonal, GroupedAxis, sparse_blocks
from poisreg.engine.absorb.inversion import fill_inverse
from poisreg.engine.absorb.levels import LevelEquations
from poisreg.engine.absorb.redundancy import linked_sets
from poisreg.engine.absorb.swept import EXACT
from poisreg.engine.inverse import Inverse

_ENTRIES_AT_ONCE = 2**20  # bounds the memory of a pass
_TABLE_ENTRIES_PER_ROW = 8  # of S^-1 m for all levels; a table that small spares each row a sum over its partners
_SMALL_ISLAND = 128  # levels; the calls that invert fewer take longer than their arithmetic
_NOTHING_NEW = 1e-6  # a combination that differs by less from a mix of earlier ones needs no solve of its own
_RANDOM_COMBINATIONS = 32  # they give each row's variance to within a quarter, and their sum far better
_RANDOM_TOLERANCE = 1e-3  # well below that error


class Islands(NamedTuple):
    """Sets of levels that share no row with any other set, as the industries do with absorb="firm + industry:year".

    The inverse of S has a block for each, so its cost is the sum of their cubes and not the cube of their sum.
    """

    of_largest: GroupedAxis
    of_others: GroupedAxis

    @classmethod
    def of(cls, dummies: Dummies) -> "Islands":
        """Small sets are taken together."""
        largest_size = dummies.sizes[0]
        sets = linked_sets(dummies) if dummies.size - largest_size > _SMALL_ISLAND else np.zeros(dummies.size, int)
        sizes = np.bincount(sets[largest_size:], minlength=sets.max() + 1)
        levels_before = np.cumsum(sizes) - sizes
        islands, island_of_set = np.unique(levels_before // _SMALL_ISLAND, return_inverse=True)
        numbers = island_of_set[sets]
        return cls(GroupedAxis(numbers[:largest_size], len(islands)), GroupedAxis(numbers[largest_size:], len(islands)))


class LevelVariances:
    """d' (D'WD)^-1 d for the dummies d of any row. It holds the inverse of S, which is far smaller than that.

    S is the Schur complement of levels.py. With e for the row's dummies in the other factors, and m for their weighted
    mean within its level of the largest, the variance is 1 / (that level's weight) + (e - m)' S^-1 (e - m). The last
    term is found as m' S^-1 m + e' S^-1 e - 2 e' S^-1 m.

    Attributes:
        width: Of the arrays that a call forms.
    """

    def __init__(self, levels: LevelEquations, islands: Islands) -> None:
        dummies = levels.dummies
        self._of_largest = levels.reciprocals[levels.largest]
        self._starts_of_others = [span.start - levels.largest.stop for span in dummies.spans[1:]]
        self.width = 0
        if not self._starts_of_others:
            return
        self._inverse = _inverse_of_schur(levels, islands.of_others)
        self._means = sparse.csr_array(levels.shares_by_largest)  # m, for each level of the largest factor
        self._inverse_times_means: BlockDiagonal | None = None
        table_entries = islands.of_largest.sizes @ islands.of_others.sizes
        if table_entries <= max(_TABLE_ENTRIES_PER_ROW * dummies.rows, _ENTRIES_AT_ONCE):
            self._inverse_times_means = _product(self._means, self._inverse, islands)
        else:
            self.width = int(np.diff(self._means.indptr).mean())

        # Since m is the weighted mean of e within a level, m' S^-1 m is that of e' S^-1 m.
        stretches = np.array_split(np.arange(dummies.rows), dummies.rows * self.width // _ENTRIES_AT_ONCE + 1)
        cross_terms = [self._cross_term([codes[rows] for codes in dummies.codes]) for rows in stretches]
        sums = dummies.sums(levels.weights * np.concatenate(cross_terms))[levels.largest]
        self._of_largest = self._of_largest * (1 + sums)

    def __call__(self, codes: list[Integers]) -> Floats:
        """From the rows' level in each factor."""
        variances = self._of_largest[codes[0]]
        if not self._starts_of_others:
            return variances
        others = self._places_among_others(codes)
        for first in others:
            for second in others:
                variances += self._inverse.at(first, second)
        return variances - 2 * self._cross_term(codes)

    def _places_among_others(self, codes: list[Integers]) -> list[Integers]:
        """For each factor but the largest, where each row's e has its 1."""
        return [of_factor + start for of_factor, start in zip(codes[1:], self._starts_of_others, strict=True)]

    def _cross_term(self, codes: list[Integers]) -> Floats:
        """e' S^-1 m for each row."""
        others = self._places_among_others(codes)
        if self._inverse_times_means is not None:
            return np.sum([self._inverse_times_means.at(codes[0], places) for places in others], axis=0)
        means = self._means[codes[0]].tocoo()
        entries = sum(self._inverse.at(places[means.row], means.col) for places in others)
        return np.bincount(means.row, means.data * entries, minlength=len(codes[0])).astype(float)


def _inverse_of_schur(levels: LevelEquations, islands: GroupedAxis) -> BlockDiagonal:
    inverse = BlockDiagonal(islands, islands)
    schur_blocks = sparse_blocks(sparse.csr_array(levels.schur_complement()), islands, islands)
    totals = levels.totals[levels.others][islands.order]
    for block, schur, span in zip(inverse.blocks, schur_blocks, islands.spans, strict=True):
        fill_inverse(block, schur, totals[span], np.arange(len(block)))
    return inverse


def _product(means: sparse.csr_array, inverse: BlockDiagonal, islands: Islands) -> BlockDiagonal:
    product = BlockDiagonal(*islands)
    for block, left, right in zip(product.blocks, sparse_blocks(means, *islands), inverse.blocks, strict=True):
        block[:] = left @ right
    return product


def with_all_levels(inverse: Inverse, span: slice, levels: LevelEquations) -> Inverse:
    """The whole inverse, in which the levels that the others make redundant are held. They lie at `span`."""
    has_others = len(levels.dummies.spans) > 1
    return _with_others(inverse, span, levels, levels.root_of_others if has_others else np.zeros((0, 0)))


def with_random_levels(inverse: Inverse, span: slice, levels: LevelEquations) -> Inverse:
    """An unbiased estimate of the whole inverse: the covariance of the effects that are fitted to pure noise."""
    generator = np.random.default_rng(0)
    root_weights = np.sqrt(levels.weights)
    draws = []
    for _ in range(_RANDOM_COMBINATIONS):
        scores = root_weights * generator.choice([-1.0, 1.0], len(root_weights))
        draws.append(levels.solve(levels.dummies.sums(scores), _RANDOM_TOLERANCE)[levels.others])
    return _with_others(inverse, span, levels, np.column_stack(draws) / np.sqrt(_RANDOM_COMBINATIONS))


def _with_others(inverse: Inverse, span: slice, levels: LevelEquations, of_others: Floats) -> Inverse:
    """From a root of the covariance of the effects outside the largest factor."""
    size, width = inverse.root.shape
    diagonal = np.zeros(size)
    diagonal_of_levels = diagonal[span]  # a view, as is that of the root below
    diagonal_of_levels[levels.largest] = levels.reciprocals[levels.largest]
    root = np.zeros((size, width + of_others.shape[1]))
    root[:, :width] = inverse.root
    if of_others.size:
        root_of_levels = root[span, width:]
        root_of_levels[levels.others] = of_others
        root_of_levels[levels.largest] = -levels.shares_by_largest @ of_others
    return replace(inverse, of_levels=diagonal, root=root)


def with_combinations(inverse: Inverse, span: slice, levels: LevelEquations, combinations: Floats) -> Inverse:
    """An inverse whose products with these estimable combinations of the parameters are those of the whole one.

    It gains a column (D'WD)^-1 c for each combination c, made orthonormal to those before it in that metric.
    """
    asked = np.zeros((len(combinations), levels.dummies.size))  # the combinations so far, made orthonormal
    solved = np.zeros_like(asked)  # (D'WD)^-1 times each of those
    count = 0
    for combination in combinations[:, span]:
        new = combination - (solved[:count] @ combination) @ asked[:count]
        squared_length = np.square(combination) @ levels.reciprocals
        is_new = np.square(new) @ levels.reciprocals > _NOTHING_NEW**2 * squared_length
        if not is_new:
            continue
        effects = levels.solve(new, EXACT)
        length = np.sqrt(effects @ new)
        asked[count], solved[count] = new / length, effects / length
        count += 1
    further = np.zeros((len(inverse.root), count))
    further[span] = solved[:count].T
    return replace(inverse, root=np.hstack([inverse.root, further]))
