"""Sums the normal equations X'WX change = X's over the blocks, and solves them for the change in beta.

Forming X'WX squares the condition of X. That is harmless for nearly every design, and far quicker than a QR. Where
it is not harmless, the aliased columns are found and left out, and if the rest is still ill-conditioned the sums
are taken in an orthonormal basis.
"""

from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np

from poisreg.arrays import DenseOrSparse, Floats, Integers
from poisreg.design.block import Block
from poisreg.design.design import CrossSums, Design
from poisreg.design.products import WIDE
from poisreg.design.sums import Smallest
from poisreg.engine.basis import Basis, orthonormal_basis
from poisreg.engine.inverse import WELL_CONDITIONED, Inverse, invert
from poisreg.engine.problem import Problem, TermsOf
from poisreg.engine.rank import Dependence, find_dependence
from poisreg.engine.solution import Iterate, Solution
from poisreg.predictors import Predictor

# Single precision has 7 digits, and a variance inflation of 30 leaves a step the 5 that keep it on R's path.
_WELL_CONDITIONED_FOR_SINGLE = 30.0
# In a basis X'WX starts with a diagonal of ones. Once the weights have shrunk it so far, the basis is out of date.
_OUTDATED_BASIS = 1e-6
# Under a canonical link, some row on its way to infinity moves by at least 1 in every step.
SHORT_MOVE = 0.7
_ROUNDING_SQUARED = 1e-29  # of a predictor, relative to its terms: the square of a few units in the last place


class Sums(NamedTuple):
    objective: float
    score: Floats
    information: DenseOrSparse
    least_weight: float  # the least information that any row has on any predictor that varies by row


def sum_terms(
    problem: Problem,
    beta: Floats,
    terms: TermsOf,
    design: Design,
    basis: Basis | None = None,
    in_single_precision: bool = False,
) -> Sums:
    """The objective at `beta`, with the score and information of the columns of `design`, in one pass."""
    predictors = problem.predictors(beta)
    varying = [name for name in design.predictors if name not in problem.design.constant]

    def sums_in(block: Block) -> tuple[float, dict[Predictor, Floats], CrossSums, Smallest]:
        objective, scores, information = terms(block, predictors(block))
        if basis:
            block = basis.applied_to(block)
        score_sums = {name: block.transposed_times(score) for name, score in scores.items()}
        least_weight = Smallest(min(information[name, name].min() for name in varying))
        return objective, score_sums, design.cross(block, information, in_single_precision), least_weight

    objective, score_sums, cross_sums, least_weight = problem.blocks.reduce(sums_in, width=basis.width if basis else 0)
    return Sums(objective, design.score(score_sums), design.information(cross_sums), least_weight)


@dataclass(eq=False, slots=True)
class Step:
    """The solution of the normal equations at one point."""

    beta: Floats
    objective: float
    change: Floats  # in beta; 0 outside `columns`
    decrement: float  # the Newton decrement, score' inverse score: the fall in the objective that the step promises
    columns: Integers  # those that are neither held nor aliased
    inverse: Inverse  # of their information
    information_diagonal: Floats
    least_weight: float
    terms: TermsOf
    is_rough: bool  # its inverse is too inexact for standard errors
    row_weights: Floats | None = None  # with absorbed factors, whose part of the inverse is found from these
    # With level blocks: the step of the shared coefficients, and of each level's own as far as they follow those.
    change_by_shared: Floats | None = None
    needs_basis: bool = False  # X'WX was ill-conditioned, in a way that a new basis can mend

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.beta, self.objective)

    def moves_every_row_less_than(self, move: float) -> bool:
        """A quick proof, which may miss: a row's weight times its squared move is at most the decrement."""
        return self.decrement < self.least_weight * move**2

    def decrement_of_rounding(self) -> float:
        """What the step would promise if only the rounding of the predictors kept the score from 0."""
        return _ROUNDING_SQUARED * float(self.information_diagonal @ np.square(self.beta[self.columns]))


class NormalEquations:
    """Solves at one point after another, and keeps what it learns of the design between them."""

    def __init__(self, problem: Problem, columns: Integers) -> None:
        self.problem = problem
        self.columns = columns
        self.design = problem.design.select(columns)
        self.aliased: Dependence | None = None  # until the rank has been examined
        self.basis: Basis | None = None
        self._sizes_in_new_basis: Floats | None = None  # of the information's diagonal, at its first step
        # With many numeric columns in many rows, X'WX is most of the time, and single precision saves a third.
        self.gains_from_single_precision = problem.design.layout.numeric_width >= WIDE and not problem.blocks.is_small

    def solve(self, beta: Floats, terms: TermsOf, highest: float = np.inf, is_early: bool = False) -> Step | None:
        """The step from `beta`, or None if the objective there is invalid or above `highest`.

        An early step only steers the search, and gives no standard errors, so its X'WX may be less exact.
        """
        if is_early and self.gains_from_single_precision:
            step = self._step(beta, terms, highest, in_single_precision=True)
            if step is None or step.inverse.largest_inflation < _WELL_CONDITIONED_FOR_SINGLE:
                return step
            self.gains_from_single_precision = False

        step = self._step(beta, terms, highest)
        if step and step.inverse.largest_inflation >= WELL_CONDITIONED and self.aliased is None:
            self.aliased = find_dependence(self.problem, self.columns)
            if len(self.aliased.columns):
                self.columns = np.setdiff1d(self.columns, self.aliased.columns)
                self.design = self.problem.design.select(self.columns)
                beta = self.aliased.removed_from(beta)
                step = self._step(beta, terms, highest)
        if step and step.needs_basis:
            self.basis = orthonormal_basis(self.problem, self.design, beta, terms)
            self._sizes_in_new_basis = None
            # Huge coefficients that nearly cancel need more digits than a double has.
            step = self._step(beta.astype(np.longdouble), terms, highest)
        return step

    def _step(self, beta: Floats, terms: TermsOf, highest: float, in_single_precision: bool = False) -> Step | None:
        basis = self.basis
        design = basis.design if basis else self.design
        sums = sum_terms(self.problem, beta, terms, design, basis, in_single_precision)
        diagonal = sums.information.diagonal()
        if not (isfinite(sums.objective) and sums.objective <= highest):
            return None
        # One product shows an overflow in either. In single precision that only leads `solve` to try double.
        if not in_single_precision and not isfinite(diagonal.dot(sums.score)):
            return None
        inverse = invert(sums.information, design)
        change = inverse.times(sums.score)
        decrement = float(change.dot(sums.score))
        needs_basis = self._needs_basis(inverse, diagonal)
        of_shared = inverse.root @ (sums.score @ inverse.root) if inverse.by_level else None
        if basis:
            inverse = basis.inverse_for_coefficients(inverse)
            diagonal = basis.information_diagonal
        return Step(
            beta=beta,
            objective=sums.objective,
            change=self._for_all_coefficients(change),
            change_by_shared=None if of_shared is None else self._for_all_coefficients(of_shared),
            decrement=decrement,
            columns=self.columns,
            inverse=inverse,
            information_diagonal=diagonal,
            least_weight=sums.least_weight,
            terms=terms,
            is_rough=in_single_precision,
            needs_basis=needs_basis,
        )

    def _for_all_coefficients(self, change: Floats) -> Floats:
        """Held and aliased ones do not move."""
        if self.basis:
            change = self.basis.to_coefficients @ change
        if len(change) == self.problem.design.size:
            return change
        for_all = np.zeros(self.problem.design.size)
        for_all[self.columns] = change
        return for_all

    def _needs_basis(self, inverse: Inverse, diagonal: Floats) -> bool:
        """No basis brings back information that has vanished, as in a level of sure zeros, so that does not count."""
        if self.basis:
            sizes = np.abs(diagonal[self.basis.is_replaced])
            if self._sizes_in_new_basis is None:
                self._sizes_in_new_basis = np.minimum(sizes, 1)
            if (sizes < _OUTDATED_BASIS * self._sizes_in_new_basis).any():
                return True
        if inverse.largest_inflation < WELL_CONDITIONED:
            return False
        return not (inverse.variances() * np.abs(diagonal) < WELL_CONDITIONED).all()

    def solution(
        self, last: Step, history: list[Iterate], converged: bool, at_starting_means: bool = False
    ) -> Solution:
        """The end of `history`, with the covariance from the `last` solve."""
        if last.is_rough:
            last = self.solve(last.beta, last.terms) or last
        beta, objective = history[-1] if history else last.iterate
        is_surely_finite = self.problem.likelihood.is_canonical and last.moves_every_row_less_than(SHORT_MOVE)
        return Solution(
            beta=beta,
            estimated=last.columns,
            objective=objective,
            inverse=last.inverse.embedded(last.columns, len(beta)),
            weighted_at=None if at_starting_means else last.beta,
            last_change=last.change,
            converged=converged,
            history=history,
            aliased=self.aliased if self.aliased and len(self.aliased.columns) else None,
            is_surely_finite=is_surely_finite and not at_starting_means,
        )
