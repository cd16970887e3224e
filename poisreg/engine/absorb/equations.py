"""The normal equations of a model with absorbed factors, solved without forming them.

The step for the scores s and the weights W is the weighted regression of s / W on the columns X and the dummies D.
It is the sum of two regressions: that on D alone (levels.py), and that on what is left of X beside D (swept.py).

The inverse information splits in the same way, into (D'WD)^-1 and a part that is only as wide as X. A step returns
the latter, which is exact for the coefficients. level_errors.py adds the former for whatever rests on the levels.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from math import isfinite
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.dummies import Dummies
from poisreg.engine.absorb.levels import LevelEquations, RightSide
from poisreg.engine.absorb.swept import EXACT, SweptColumns
from poisreg.engine.inverse import Inverse
from poisreg.engine.normal_equations import NormalEquations, Step
from poisreg.engine.problem import Problem, RowTerms, TermsOf
from poisreg.engine.rank import Dependence
from poisreg.engine.solution import Iterate, Solution
from poisreg.families.links import IDENTITY
from poisreg.predictors import Pair, Predictor, entry, pairs

# The regressions on the factors stop at these shares of the length of what is regressed. On the way, the next step
# makes up for what one leaves. The last sweep of the columns gives the errors, which then have seven digits.
_SCORE_TOLERANCE = 1e-3
_ROUGH_COLUMN_TOLERANCE = 3e-2
_FINAL_TOLERANCE = 1e-6
_POORLY_LINKED_TOLERANCE = 1e-8  # there a residual can hide an error that is thousands of times as large
_FEW_ROWS = 10_000  # with fewer, the fixed costs of a step outweigh those of exact solves
_NEAR_THE_END = 2e-8  # a step that promises less than this share of the objective is likely to be the last
_ROUNDING_OF_SCORES = 1e-13  # of their sums by level, beside the root of the objective
_LEAST_WEIGHT = 1e-200  # keeps a row whose weight has underflowed from being divided by 0
_SHAPE = -1  # the log shape is the last parameter


class _SweptShape(NamedTuple):
    """The log of a shape such as theta, with the mean's parameters profiled out."""

    direction: Floats  # in which the log shape rises by 1 and the mean keeps to its maximum
    score: float  # along that direction
    information: float


class AbsorbingEquations(NormalEquations):
    """`columns` must have all the levels, whose effects are never held.

    Attributes:
        levels: D'WD at the weights of the latest step.
    """

    def __init__(self, problem: Problem, columns: Integers, is_one_step: bool = False) -> None:
        design = problem.design
        self.problem = problem
        self.columns = columns
        self.aliased = None
        self.levels: LevelEquations | None = None
        # Rows at their limit add nothing to the objective, the scores or the information.
        self._blocks = problem.blocks
        self._is_counted = counted_rows(problem)
        if problem.directions:
            self._blocks = problem.blocks.changed(lambda rows: rows[np.flatnonzero(self._is_counted)])
        self._dummies = Dummies.of(self._blocks)
        coefficients = columns[columns < design.levels.start]
        self._swept = SweptColumns(design, self._blocks, coefficients, problem.rank_tolerance)
        self._is_one_step = is_one_step
        # The weights of a linear model never change, so its first step may as well be the exact one.
        self._is_linear = problem.likelihood.is_canonical and problem.family.link == IDENTITY
        self._is_at_end = is_one_step or self._is_linear
        self._is_swept_exactly = False  # whether the columns need no further sweep at the weights of `levels`
        self._has_shape = bool((columns >= design.levels.stop).any())

    def solve(self, beta: Floats, terms: TermsOf, highest: float = np.inf, is_early: bool = False) -> Step | None:
        """The step from `beta`, or None if the objective there is invalid or above `highest`."""
        if not self._dummies.rows:
            return self._step_without_rows(beta, terms)
        rows = self._row_terms(beta, terms)
        if not (isfinite(rows.objective) and rows.objective <= highest):
            return None
        weights = rows.information["mean", "mean"]
        if not isfinite(weights @ rows.scores["mean"]):
            return None
        if weights.min() < 0:  # the observed information can be, under a link that is not canonical
            rows = rows._replace(information=self._row_terms(beta, self.problem.likelihood.reported_terms).information)
            weights = rows.information["mean", "mean"]
        was_poorly_linked = self.levels is not None and self.levels.is_poorly_linked
        if self.levels is None or not np.array_equal(weights, self.levels.weights):
            self.levels = LevelEquations(self._dummies, weights, was_poorly_linked)
            self._is_swept_exactly = False
        step = self._step_at(beta, rows, terms, self.levels)
        if self.levels.is_poorly_linked and not was_poorly_linked:
            # That came to light during the step, whose tolerances were then too loose.
            self._is_swept_exactly = False
            return self._step_at(step.beta, rows, terms, self.levels)
        return step

    def solution(
        self, last: Step, history: list[Iterate], converged: bool, at_starting_means: bool = False
    ) -> Solution:
        self._is_at_end = True
        return super().solution(last, history, converged, at_starting_means)

    def _row_terms(self, beta: Floats, terms: TermsOf) -> RowTerms:
        """Those of all the rows that are not at their limit, end to end."""
        predictors = replace(self.problem, directions=()).predictors(beta)
        new_column = partial(np.empty, self._dummies.rows)
        scores: dict[Predictor, Floats] = defaultdict(new_column)
        information: dict[Pair, Floats] = defaultdict(new_column)
        objective = 0.0
        start = 0
        # Each block's terms are copied as they come, so that those of all blocks are never held twice.
        for piece in self._blocks.map(lambda block: terms(block, predictors(block))):
            rows = slice(start, start + len(piece.scores["mean"]))
            objective += piece.objective
            for name, values in piece.scores.items():
                scores[name][rows] = values
            for pair, values in piece.information.items():
                information[pair][rows] = values
            start = rows.stop
        return RowTerms(objective, dict(scores), dict(information))

    def _step_at(self, beta: Floats, rows: RowTerms, terms: TermsOf, levels: LevelEquations) -> Step:
        """The regression on the factors, and then that of its residuals on the swept columns."""
        design = self.problem.design
        swept = self._swept
        of_scores = self._right_side_of_scores(rows, levels)
        # The step's own decrement is not known until the solves are done, and their tolerance rests on it.
        rough_decrement = levels.explained_separately(of_scores.sums)
        may_be_last = self._is_at_end or self._is_swept_exactly or rough_decrement < _NEAR_THE_END * abs(rows.objective)
        tolerance = self._tolerance(levels, _FINAL_TOLERANCE if may_be_last else _ROUGH_COLUMN_TOLERANCE)

        # `effects` is the step that the levels would take if the coefficients were held.
        effects, aliased = self._regress_on_factors(of_scores, levels, tolerance)
        decrement_of_levels = float(effects @ of_scores.sums)
        if aliased:
            self.aliased = aliased.joined(self.aliased)
            self.columns = np.setdiff1d(self.columns, aliased.columns)
            beta = aliased.removed_from(beta)

        # The swept columns are orthonormal, so each slope is one product. `root` turns slopes into parameters, and
        # root @ root.T is this part of the inverse information.
        remaining_scores = self._dummies.times(-effects)
        remaining_scores *= levels.weights
        remaining_scores += rows.scores["mean"]
        slopes = swept.values @ remaining_scores
        root = swept.combinations.T.copy()
        information_diagonal = swept.squared_lengths.copy()
        information_diagonal[design.levels] = levels.totals

        is_definite = True
        if self._has_shape:
            shape = self._swept_shape(rows, levels, tolerance)
            is_definite = shape.information > 0
            # As in inverse.py, a negative information still gives a step uphill, and none gives no step.
            length = np.sqrt(abs(shape.information)) if shape.information else np.inf
            root = np.column_stack([root, shape.direction / length])
            slopes = np.append(slopes, shape.score / length)
            information_diagonal[_SHAPE] = rows.information["dispersion", "dispersion"].sum()

        change = root @ slopes
        change[design.levels] += effects
        inverse = Inverse(np.zeros(len(self.columns)), root[self.columns], is_definite=is_definite)
        variance_inflations = np.vecdot(root, root) * swept.squared_lengths
        inverse.largest_inflation = float(variance_inflations.max(initial=1.0))
        return Step(
            beta=beta,
            objective=rows.objective,
            change=change,
            decrement=decrement_of_levels + float(slopes @ slopes),
            columns=self.columns,
            inverse=inverse,
            information_diagonal=information_diagonal[self.columns],
            least_weight=float(levels.weights.min(initial=np.inf)),
            terms=terms,
            is_rough=tolerance > _FINAL_TOLERANCE,
            row_weights=self._for_all_rows(levels.weights) if self._is_one_step else None,
        )

    def _regress_on_factors(
        self, of_scores: RightSide, levels: LevelEquations, tolerance: float
    ) -> tuple[Floats, Dependence | None]:
        """The effects for the scores. The columns are swept at the same time, which shows any that are aliased."""
        if self._is_swept_exactly:
            return levels.solve(*of_scores), None
        effects, *of_columns = levels.solve_each([of_scores, *self._swept.start_sweep(levels, tolerance)])
        self._is_swept_exactly = tolerance <= _FINAL_TOLERANCE
        return effects, self._swept.finish_sweep(of_columns, levels, tolerance)

    def _right_side_of_scores(self, rows: RowTerms, levels: LevelEquations) -> RightSide:
        needs_all_digits = self._is_one_step or (self._is_linear and not self._is_swept_exactly)
        tolerance = self._tolerance(levels, _FINAL_TOLERANCE if needs_all_digits else _SCORE_TOLERANCE)
        rounding = _ROUNDING_OF_SCORES * abs(rows.objective) ** 0.5
        return RightSide(self._dummies.sums(rows.scores["mean"]), relative=tolerance, absolute=rounding)

    def _tolerance(self, levels: LevelEquations, usual: float) -> float:
        if levels.is_poorly_linked:
            return _POORLY_LINKED_TOLERANCE
        return EXACT if self._dummies.rows < _FEW_ROWS else usual

    def _for_all_rows(self, weights: Floats) -> Floats:
        padded = np.zeros(len(self._is_counted))
        padded[self._is_counted] = weights
        return padded

    def _step_without_rows(self, beta: Floats, terms: TermsOf) -> Step:
        """Where every row is at its limit, nothing is determined."""
        self.levels = LevelEquations(self._dummies, np.empty(0))
        predictors = self.problem.design.predictors
        nothing: Floats = np.empty(0)
        rows = RowTerms(0.0, dict.fromkeys(predictors, nothing), dict.fromkeys(pairs(predictors), nothing))
        return self._step_at(beta, rows, terms, self.levels)

    def _swept_shape(self, rows: RowTerms, levels: LevelEquations, tolerance: float) -> _SweptShape:
        """The log shape's information with the mean's parameters is that of some column, so it is swept as one."""
        with_mean = entry(rows.information, "dispersion", "mean")
        column = with_mean / np.maximum(levels.weights, _LEAST_WEIGHT)
        squared_length = float(column @ with_mean)
        direction = np.zeros(self.problem.design.size)
        direction[_SHAPE] = 1
        residuals = column.copy()
        self._swept.take_out(residuals, direction, len(self._swept.columns), levels, tolerance * squared_length**0.5)
        explained = column - residuals
        score = rows.scores["dispersion"].sum() - explained @ rows.scores["mean"]
        information = rows.information["dispersion", "dispersion"].sum() - explained @ with_mean
        return _SweptShape(direction, float(score), float(information))


def counted_rows(problem: Problem) -> Mask:
    """Those that are not at their limit."""
    rows = problem.blocks.in_memory()
    is_counted = np.ones(len(rows), bool)
    for direction in problem.directions:
        is_counted &= np.abs(rows.times(direction.expanded["mean"])) <= direction.least_move
    return is_counted


def normal_equations(problem: Problem, columns: Integers, is_one_step: bool = False) -> NormalEquations:
    """Those that suit the design. With `is_one_step`, each step is used as it is, and so must have all its digits."""
    if problem.design.layout.absorbed:
        return AbsorbingEquations(problem, columns, is_one_step)
    return NormalEquations(problem, columns)
