"""Cholesky's method for H = I + Lambda' Z'WZ Lambda, the curvature in the random effects.

It eliminates the chain one effect at a time, for all of that effect's groups at once. What is left of the border is
a dense matrix. The gradient of log|H| needs H's inverse only where H is not zero, and the same steps in reverse give
just those entries (Takahashi, Fagan and Chin, 1973). `Pattern` explains the chain and the border.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from poisreg.arrays import DenseOrSparse, Floats, Integers, as_dense
from poisreg.engine.laplace.pattern import CellMatrix, Cells, Effect, GroupingPair, Membership, Pattern

_SMALL_MATRIX = 50_000  # entries; a sparse matrix takes as long to set up as a dense one of this size to multiply
_SPARSE_COST = 6  # of an entry in a sparse product, beside one in BLAS
_CHUNK_ENTRIES = 2**20  # 8 MB of a product whose whole would be as large as groups times groups
_SPIKE = 0.1  # a mode with so small a pivot seems three times as wide as the groups themselves vary
_LEVEL_BELOW = 0.8  # near 1, so that a flat mode gains next to nothing, and yet the bend is smooth


def _entries(matrix: CellMatrix, first: Effect, second: Effect) -> Floats:
    """A view of those between two effects, one for each cell. `first` is not the later of the two."""
    return matrix[first.grouping, second.grouping][first.place, second.place]


class _CountedPivots(NamedTuple):
    """An effect's pivots as they enter log|H|."""

    values: Floats
    slopes: Floats | float  # their derivatives by the true pivots


def _levelled(pivots: Floats) -> _CountedPivots:
    """Below 1 they level off along a parabola."""
    width = 1 - _LEVEL_BELOW
    slopes = np.clip((pivots - _LEVEL_BELOW) / width, 0, 1)
    return _CountedPivots(np.where(pivots < 1, 1 - width * (1 - np.square(slopes)) / 2, pivots), slopes)


@dataclass(eq=False)
class Cholesky:
    """H = L D L'. `factor` has the chain's part: D on the diagonal, and L' above it."""

    pattern: Pattern
    factor: CellMatrix
    border_triangle: Floats  # the upper Cholesky factor of what the chain leaves of the border
    # A pivot is at least 1 unless some rows have negative information, as zeros may under inflation. As a mode then
    # flattens out, log|H| runs to minus infinity, and the approximation to a spike that the likelihood does not have.
    # Where that happens, log|H| and its derivatives take the chain's pivots as level below 1.
    is_levelled: bool = False

    @classmethod
    def of(cls, pattern: Pattern, penalised: CellMatrix) -> "Cholesky | None":
        """Of I + `penalised`, which is overwritten. None means that it is not positive definite."""
        for effect in pattern.chain + pattern.border:
            _entries(penalised, effect, effect)[:] += 1
        cholesky = cls(pattern, penalised, np.empty((0, 0)))
        if not cholesky._eliminate_chain():
            return None
        if pattern.border:
            cholesky.border_triangle, failed = lapack.dpotrf(cholesky._remaining_border(), overwrite_a=True)
            if failed:
                return None
        return cholesky

    def _cells(self, first: Effect, second: Effect) -> Cells:
        return self.pattern.cells[first.grouping, second.grouping]

    def _coarser_cells(self, pivot: Effect, other: Effect, first: Effect, second: Effect) -> Membership:
        """The cells of `pivot` and `other` within those of `first` and `second`."""
        return self.pattern.coarser_cells((pivot.grouping, other.grouping), (first.grouping, second.grouping))

    def _pivots(self) -> list[tuple[Effect, list[Effect]]]:
        """Each effect of the chain, with the effects of the chain that follow it."""
        chain = self.pattern.chain
        return [(pivot, chain[place + 1 :]) for place, pivot in enumerate(chain)]

    def _eliminate_chain(self) -> bool:
        """H[a, b] -= H[a, pivot] H[pivot, b] / H[pivot, pivot], but for a and b that are both in the border."""
        factor = self.factor
        border = self.pattern.border
        for pivot, following in self._pivots():
            diagonal = _entries(factor, pivot, pivot)
            if not diagonal.min() > 0:
                return False
            for place, a in enumerate(following):
                multiplier = _entries(factor, pivot, a) / diagonal
                for b in following[place:] + border:
                    update = self._cells(pivot, b).first.spread(multiplier) * _entries(factor, pivot, b)
                    _entries(factor, a, b)[:] -= self._coarser_cells(pivot, b, a, b).sums(update)
            for b in following + border:
                _entries(factor, pivot, b)[:] /= self._cells(pivot, b).first.spread(diagonal)
        return True

    def _border_places(self, effect: Effect, groups: Integers) -> Integers:
        """Where an effect of the border has these groups, counted from the border's start."""
        return effect.span.start - self.pattern.chain_size + groups

    def _places(self, first: Effect, second: Effect) -> tuple[Integers, Integers]:
        """The row and the column in the border of each cell between two of its effects."""
        cells = self._cells(first, second)
        return self._border_places(first, cells.first.codes), self._border_places(second, cells.second.codes)

    def _border_pairs(self) -> Iterator[tuple[Effect, Effect]]:
        border = self.pattern.border
        return ((a, b) for place, a in enumerate(border) for b in border[place:])

    def _border_multipliers(self, pivot: Effect, scale: Floats) -> DenseOrSparse:
        """The pivot's groups x the border: its part of L', with each row times `scale`."""
        border = self.pattern.border
        cells = [self._cells(pivot, b) for b in border]
        rows = np.concatenate([cell.first.codes for cell in cells])
        columns = np.concatenate([self._border_places(b, self._cells(pivot, b).second.codes) for b in border])
        values = np.concatenate([_entries(self.factor, pivot, b) for b in border]) * scale[rows]
        shape = (len(scale), self.pattern.border_size)
        if len(scale) * self.pattern.border_size > max(_SMALL_MATRIX, _SPARSE_COST * len(values)):
            return sparse.csr_array((values, (rows, columns)), shape=shape)
        multipliers = np.zeros(shape)
        multipliers[rows, columns] = values
        return multipliers

    def _remaining_border(self) -> Floats:
        """The Schur complement. Only its upper triangle is right."""
        size = self.pattern.border_size
        remaining = np.zeros((size, size))
        for a, b in self._border_pairs():
            remaining[self._places(a, b)] = _entries(self.factor, a, b)
        for pivot in self.pattern.chain:
            root = self._border_multipliers(pivot, np.sqrt(_entries(self.factor, pivot, pivot)))
            remaining -= as_dense(cast("DenseOrSparse", root.T @ root))  # the stubs lose the format
        return remaining

    def _counted(self, pivot: Effect) -> _CountedPivots:
        pivots = _entries(self.factor, pivot, pivot)
        return _levelled(pivots) if self.is_levelled else _CountedPivots(pivots, slopes=1.0)

    @property
    def log_determinant(self) -> float:
        of_chain = sum(np.log(self._counted(pivot).values).sum() for pivot in self.pattern.chain)
        return float(of_chain + 2 * np.log(self.border_triangle.diagonal()).sum())

    @property
    def is_on_spike(self) -> bool:
        least_of_chain = min(self._counted(pivot).values.min() for pivot in self.pattern.chain)
        border_pivots = np.square(self.border_triangle.diagonal())
        return bool(border_pivots.min(initial=least_of_chain) < _SPIKE)

    def solve(self, right_side: Floats) -> Floats:
        """H^-1 times a vector over all effects, or times each of a stack of them."""
        pattern = self.pattern
        x = right_side.copy()
        for pivot, following in self._pivots():
            for b in following + pattern.border:
                cells = self._cells(pivot, b)
                update = _entries(self.factor, pivot, b) * cells.first.spread(x[..., pivot.span])
                x[..., b.span] -= cells.second.sums(update)
            x[..., pivot.span] /= _entries(self.factor, pivot, pivot)
        if pattern.border:
            of_border = x[..., pattern.chain_size :]
            of_border[:] = linalg.cho_solve((self.border_triangle, False), of_border.T, check_finite=False).T
        return self._substitute_back(x)

    def quadratic_forms(self, vectors: sparse.csr_array) -> Floats:
        """v' H^-1 v for each row v, as the sum of the squares of L^-1 v over D. In the chain, L^-1 v stays sparse."""
        pattern = self.pattern
        forms = np.zeros(vectors.shape[0])
        for pivot, following in self._pivots():
            of_pivot = vectors[:, pivot.span]
            forms += of_pivot**2 @ (1 / _entries(self.factor, pivot, pivot))
            for b in following + pattern.border:
                cells = self._cells(pivot, b)
                places = (cells.first.codes, b.span.start + cells.second.codes)
                shape = (of_pivot.shape[1], pattern.size)
                vectors = vectors - of_pivot @ sparse.csr_array((_entries(self.factor, pivot, b), places), shape=shape)
        if pattern.border:
            chunk = max(_CHUNK_ENTRIES // pattern.border_size, 1)
            for start in range(0, len(forms), chunk):
                of_border = vectors[start : start + chunk, pattern.chain_size :].toarray()
                solved = linalg.solve_triangular(self.border_triangle, of_border.T, trans="T", check_finite=False)
                forms[start : start + chunk] += np.square(solved).sum(axis=0)
        return forms

    def _substitute_back(self, x: Floats) -> Floats:
        for pivot, following in reversed(self._pivots()):
            for b in following + self.pattern.border:
                cells = self._cells(pivot, b)
                update = _entries(self.factor, pivot, b) * cells.second.spread(x[..., b.span])
                x[..., pivot.span] -= cells.first.sums(update)
        return x

    def inverse_on_pattern(self) -> CellMatrix:
        """With S = H^-1: S[pivot, b] = -sum over the later effects a of L'[pivot, a] S[a, b], plus 1 / D if b is it."""
        border = self.pattern.border
        inverse: CellMatrix = {pair: np.zeros(blocks.shape) for pair, blocks in self.factor.items()}
        if border:
            self._invert_border(inverse)
        for pivot, following in reversed(self._pivots()):
            for b in border + following:
                self._subtract_paths_through(following, inverse, pivot, b)
            counted, slopes = self._counted(pivot)
            diagonal = slopes / counted
            for a in following + border:
                paths = _entries(self.factor, pivot, a) * _entries(inverse, pivot, a)
                diagonal -= self._cells(pivot, a).first.sums(paths)
            _entries(inverse, pivot, pivot)[:] = diagonal
        for (first, second), blocks in inverse.items():
            if first == second:  # so far only the upper triangle of each group's block is filled
                for row in range(1, len(blocks)):
                    blocks[row, :row] = blocks[:row, row]
        return inverse

    def inverse_between(self, inverse: CellMatrix, pair: GroupingPair, first: Integers, second: Integers) -> Floats:
        """The block of H^-1 for each of some pairs of groups, which need not share a row."""
        cells = self.pattern.cells[pair]
        places = cells.places_of(first, second)
        blocks = inverse[pair][:, :, places]
        is_missing = places < 0
        first_grouping, second_grouping = pair
        effect_count = self.pattern.shapes[second_grouping].effect_count
        for group in np.unique(second[is_missing]):
            # Solving for a unit vector gives a whole column of the inverse.
            units = np.zeros((effect_count, self.pattern.size))
            self.pattern.by_grouping(units)[second_grouping][:, :, group] = np.eye(effect_count)
            columns = self.pattern.by_grouping(self.solve(units))[first_grouping].transpose(1, 0, 2)
            rows = is_missing & (second == group)
            blocks[:, :, rows] = columns[:, :, first[rows]]
        return blocks

    def _invert_border(self, inverse: CellMatrix) -> None:
        """Fill in S among the border, and the terms of S[pivot, b] in which both a and b lie in the border."""
        upper, _ = lapack.dpotri(self.border_triangle)
        of_border = upper + np.triu(upper, 1).T
        for a, b in self._border_pairs():
            _entries(inverse, a, b)[:] = of_border[self._places(a, b)]

        chunk = max(_CHUNK_ENTRIES // len(of_border), 1)
        for pivot in self.pattern.chain:
            group_count = pivot.span.stop - pivot.span.start
            multipliers = self._border_multipliers(pivot, np.full(group_count, -1.0))
            for start in range(0, group_count, chunk):
                product = multipliers[start : start + chunk] @ of_border
                for b in self.pattern.border:
                    cells = self._cells(pivot, b)
                    # Cells are sorted by their first group.
                    inside = slice(*np.searchsorted(cells.first.codes, [start, start + chunk]))
                    columns = self._border_places(b, cells.second.codes[inside])
                    _entries(inverse, pivot, b)[inside] = product[cells.first.codes[inside] - start, columns]

    def _subtract_paths_through(self, following: list[Effect], inverse: CellMatrix, pivot: Effect, b: Effect) -> None:
        """The other terms of S[pivot, b]: those in which a or b lies in the chain."""
        total = _entries(inverse, pivot, b)
        for a in following:
            earlier, later = (a, b) if a.span.start <= b.span.start else (b, a)
            between = self._coarser_cells(pivot, b, earlier, later).spread(_entries(inverse, earlier, later))
            total -= self._cells(pivot, b).first.spread(_entries(self.factor, pivot, a)) * between
        if b in following:
            for a in self.pattern.border:
                between = self._coarser_cells(pivot, a, b, a).spread(_entries(inverse, b, a))
                total -= self._cells(pivot, a).first.sums(_entries(self.factor, pivot, a) * between)
