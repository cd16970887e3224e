"""Solves D'WD a = b for the effects a of the levels: a weighted regression on the absorbed factors alone.

Each factor's own block of D'WD is diagonal, so given the other factors its effects are weighted means. A sweep takes
those means for one factor after another (Gauss-Seidel). Conjugate gradients then need only a few sweeps there and back.

That is so where rows link the levels well. Where they do so poorly, as when few workers change firms, eliminating the
largest factor leaves a sparse matrix S for the others: the Schur complement. It is then formed, and multilevel.py
preconditions it. With few rows and levels S is simply inverted.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, as_dense
from poisreg.design.dummies import Dummies, Table
from poisreg.engine.absorb.conjugate_gradients import Products, conjugate_gradients
from poisreg.engine.absorb.inversion import root_of_inverse
from poisreg.engine.absorb.multilevel import Preconditioner, multilevel
from poisreg.errors import FitError

# D'WD is singular, since a constant can move from one factor to another. This share of each level's weight is added to
# its diagonal, which is well above rounding. Callers solve again for what is left, and that takes the bias out.
_RIDGE = 1e-12
_RIDGE_OF_PRECONDITIONER = 1e-9  # with less, it would magnify rounding along those constants until the iteration stalls
_PATIENCE = 40  # steps; well-linked levels need 3 to 30, and forming S costs about fifty
_MOST_STEPS = 20_000  # some hundreds have sufficed for the worst data that was tried
_MOST_ENTRIES_PER_ROW = 20  # of S, for it to be formed; more would no longer be linear in the rows
_ALWAYS_FORMED = 4_000_000  # entries, which take 50 MB
_SMALL_PRODUCT = 10_000_000  # multiplications for a dense S, which take less time than the calls of a few sweeps


class RightSide(NamedTuple):
    """Of a regression of some column z on the factors.

    The solve stops when the unexplained part of `sums` has shrunk by the factor `relative`, or is below `absolute`.
    Both are in the unit of a weighted length of z.
    """

    sums: Floats  # D'Wz
    relative: float
    absolute: float = 0.0


class _FormedSchur(NamedTuple):
    matrix: sparse.csr_array  # with the ridge
    preconditioner: Preconditioner


class LevelEquations:
    """D'WD at one set of weights. A level whose rows have no weight gets an effect of 0.

    Attributes:
        largest, others: The stretches of the levels of the largest factor, and of all the rest.
        totals: The weight of each level, which is the diagonal of D'WD.
        reciprocals: 1 / totals, or 0 for a level without weight.
    """

    def __init__(self, dummies: Dummies, weights: Floats, is_poorly_linked: bool = False) -> None:
        self.dummies = dummies
        self.weights = weights
        self.is_poorly_linked = is_poorly_linked  # as found at these weights, or at earlier ones
        self.largest = dummies.spans[0]
        self.others = slice(self.largest.stop, dummies.size)
        self.totals = dummies.sums(weights)
        self.reciprocals = np.divide(1, self.totals, np.zeros(dummies.size), where=self.totals > 0)
        self.reciprocals[self.others] /= 1 + _RIDGE
        self._is_small = dummies.rows * (dummies.size - self.largest.stop) ** 2 <= _SMALL_PRODUCT

    def solve(self, sums: Floats, relative: float, absolute: float = 0.0) -> Floats:
        """The effects for one right side. `RightSide` explains the arguments."""
        (effects,) = self.solve_each([RightSide(sums, relative, absolute)])
        return effects

    def solve_each(self, right_sides: Sequence[RightSide]) -> list[Floats]:
        """The effects for each right side. All take the same method, so no result depends on which thread is first."""
        if len(self.dummies.spans) == 1:
            return [side.sums * self.reciprocals for side in right_sides]
        if self._is_small:
            return [self._by_elimination(side.sums, self._solve_inverted) for side in right_sides]
        attempts = self.dummies.map(self._by_few_sweeps, right_sides)
        if not self.is_poorly_linked:
            return [_required(effects) for effects in attempts]
        if schur := self._formed_schur:
            return self.dummies.map(partial(self._by_formed_schur, schur), right_sides)
        attempts = self.dummies.map(partial(self._by_sweeps, most_steps=_MOST_STEPS), right_sides)
        return [_required(effects) for effects in attempts]

    def explained_separately(self, sums: Floats) -> float:
        """The weighted sum of squares that each factor explains by itself, added up over the factors."""
        return float(np.square(sums) @ self.reciprocals)

    def _tolerance(self, side: RightSide) -> float:
        return max(side.relative * self.explained_separately(side.sums) ** 0.5, side.absolute)

    # Well-linked levels

    @cached_property
    def _tables(self) -> dict[tuple[int, int], Table]:
        """The blocks of D'WD outside its diagonal."""
        pairs = permutations(range(len(self.dummies.spans)), 2)
        return {pair: self.dummies.table(*pair, self.weights) for pair in pairs}

    def _sweep(self, means: Floats, is_backward: bool = False) -> Floats:
        """Each factor's effects in turn: its `means`, less the means of the effects found so far in this sweep."""
        spans = self.dummies.spans
        order = range(len(spans))[::-1] if is_backward else range(len(spans))
        effects = means.copy()
        for place, factor in enumerate(order):
            for earlier in order[:place]:
                sums = self._tables[factor, earlier] @ effects[spans[earlier]]
                effects[spans[factor]] -= sums * self.reciprocals[spans[factor]]
        return effects

    def _by_few_sweeps(self, side: RightSide) -> Floats | None:
        """None if the levels are poorly linked, which this finds out."""
        effects = None if self.is_poorly_linked else self._by_sweeps(side, _PATIENCE)
        if effects is None:
            self.is_poorly_linked = True
        return effects

    def _by_sweeps(self, side: RightSide, most_steps: int) -> Floats | None:
        """Conjugate gradients, preconditioned by a sweep there and back. None if `most_steps` are too few.

        Divide each row of D'WD by its diagonal, and write the result as L + U - I, for its two triangles with their
        diagonals of 1. A sweep solves with L, and a backward one with U. The system for u = U a is then

            L^-1 (L + U - I) U^-1 u = L^-1 means,

        whose left side is a + L^-1 (u - a): two sweeps and no product (Eisenstat's trick). Scaling u by the roots of
        the totals makes it symmetric.
        """
        others = self.others
        units = np.sqrt(self.reciprocals[others])
        root_totals = np.sqrt((1 + _RIDGE) * self.totals[others])

        def times(scaled: Floats) -> Products:
            unknowns = np.zeros(self.dummies.size)
            unknowns[others] = units * scaled
            effects = self._sweep(unknowns, is_backward=True)
            return Products(root_totals * (effects + self._sweep(unknowns - effects))[others], effects)

        # The first sweep leaves nothing to find for the largest factor, whose means are the start.
        effects = self._sweep(side.sums * self.reciprocals)
        unexplained = root_totals * effects[others]
        effects[others] = 0
        return conjugate_gradients(times, unexplained, effects, self._tolerance(side), most_steps)

    # The Schur complement

    @cached_property
    def shares_by_largest(self) -> DenseOrSparse:
        """For each level of the largest factor, the share of its weight that lies in each level of the others."""
        reciprocals = self.reciprocals[self.largest]
        codes = self.dummies.codes[0]
        shares_of_rows = (self.weights * reciprocals[codes], codes, np.arange(self.dummies.rows + 1))
        by_largest = sparse.csc_array(shares_of_rows, shape=(len(reciprocals), self.dummies.rows))
        if self._is_small:
            return by_largest @ self.dummies.dense_others
        return sparse.csr_array(by_largest.tocsr() @ self.dummies.sparse_others)

    def schur_complement(self) -> DenseOrSparse:
        """S, without the ridge."""
        others = self.dummies.dense_others if self._is_small else self.dummies.sparse_others
        explained_by_largest = _weighted_cross(self.shares_by_largest, self.totals[self.largest])
        return _weighted_cross(others, self.weights) - explained_by_largest

    @cached_property
    def root_of_others(self) -> Floats:
        """P such that PP' is the inverse of S, once the levels that the others make redundant are left out."""
        return root_of_inverse(as_dense(self.schur_complement()), self.totals[self.others])

    @cached_property
    def _formed_schur(self) -> _FormedSchur | None:
        """None if S has too many entries."""
        totals = self.totals[self.others]
        # A level of the largest factor gives S an entry for each pair of the other levels that it shares rows with.
        partners = np.diff(sparse.csr_array(self.shares_by_largest).indptr)
        most_entries = min(np.square(partners, dtype=float).sum(), len(totals) ** 2)
        if most_entries > max(_MOST_ENTRIES_PER_ROW * self.dummies.rows, _ALWAYS_FORMED):
            return None
        schur = self.schur_complement()
        diagonal = sparse.diags_array(np.where(totals > 0, totals, 1))
        sizes = self.dummies.sizes[1:]
        factor_of_level = np.repeat(np.arange(len(sizes)), sizes)
        preconditioner = multilevel(sparse.csr_array(schur + _RIDGE_OF_PRECONDITIONER * diagonal), factor_of_level)
        return _FormedSchur(sparse.csr_array(schur + _RIDGE * diagonal), preconditioner)

    def _solve_inverted(self, sums: Floats) -> Floats:
        """S^-1 sums, where S is small."""
        return self.root_of_others @ (sums @ self.root_of_others)

    def _by_formed_schur(self, schur: _FormedSchur, side: RightSide) -> Floats:
        return self._by_elimination(side.sums, partial(self._solve_formed, schur, self._tolerance(side)))

    def _solve_formed(self, schur: _FormedSchur, tolerance: float, sums: Floats) -> Floats:
        """S^-1 sums by conjugate gradients, in units in which every level has a weight of 1."""
        units = np.sqrt(self.reciprocals[self.others])
        root_totals = np.sqrt(self.totals[self.others])

        def times(scaled: Floats) -> Products:
            effects = units * scaled
            return Products(units * (schur.matrix @ effects), effects)

        def preconditioner(residual: Floats) -> Floats:
            return root_totals * schur.preconditioner(root_totals * residual)

        start = np.zeros(len(sums))
        return _required(conjugate_gradients(times, units * sums, start, tolerance, _MOST_STEPS, preconditioner))

    def _by_elimination(self, sums: Floats, solve_schur: Callable[[Floats], Floats]) -> Floats:
        """Solve with S for the other factors. Given their effects, those of the largest are weighted means."""
        of_others = solve_schur(sums[self.others] - sums[self.largest] @ self.shares_by_largest)
        of_largest = sums[self.largest] * self.reciprocals[self.largest] - self.shares_by_largest @ of_others
        return np.concatenate([of_largest, of_others])


def _weighted_cross(matrix: DenseOrSparse, weights: Floats) -> DenseOrSparse:
    """M'WM."""
    if isinstance(matrix, np.ndarray):
        return (matrix.T * weights) @ matrix
    return sparse.csr_array(matrix.T @ (sparse.diags_array(weights) @ matrix))


def _required(solution: Floats | None) -> Floats:
    if solution is None:
        raise FitError(
            "The effects of the absorbed factors could not be found, since the rows link their levels too weakly. "
            "Absorb fewer factors, or merge rare levels."
        )
    return solution
