"""Models of a distribution of counts, fitted by Newton's method on all their parameters at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.engine.absorb.separated import with_levels_at_limit, with_separation
from poisreg.engine.control import Control
from poisreg.engine.likelihoods import CountLikelihood
from poisreg.engine.maximise import R_ITERATIONS, maximise_by_newton
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Solution, better
from poisreg.errors import DataError
from poisreg.families.distribution import Distribution, Moments
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.count_search import CountSearch
from poisreg.models.glm_statistics import GlmStatistics
from poisreg.models.maxima import MaximaSearch
from poisreg.models.model import Model, ResidualType, no_valid_coefficients
from poisreg.models.parameters import shape_column, terms_of
from poisreg.predictors import Etas, Predictor

_FITTED_EXACTLY = 1e-12  # such a row is at its limit, where its Pearson residual would be 0 / 0


@dataclass(eq=False)
class CountModel(Model):
    """A zero-inflated, hurdle or zero-truncated model."""

    is_sum_over_rows = True

    @classmethod
    def fit(
        cls,
        frame: ModelFrame,
        distribution: Distribution,
        control: Control,
        start: Floats | None = None,
        is_quick: bool = False,
    ) -> Self:
        design = frame.columns.design.for_predictors(distribution.predictors)
        problem = with_levels_at_limit(Problem(frame.blocks, design, cls._likelihood_of(distribution)))
        if not problem.mean_response():
            response = frame.spec.formula.response
            raise DataError(f"The response {response} is zero in every row, so there are no counts to model.")

        search = CountSearch(problem, distribution, control)
        if distribution.has_several_maxima:
            maxima_search = MaximaSearch(search, terms_of(frame, design))
            solution = _first_maximum(maxima_search.search_of(design.columns), start)
            maxima = maxima_search.around(solution)
        else:
            solution = _first_maximum(search, start)
            maxima = None
        if maxima:
            solution = maxima.reported
        if not is_quick:
            problem, solution = with_separation(problem, solution, control, maximise_by_newton)
        return cls(frame, problem, cls._with_reported_errors(problem, solution), control, maxima)

    @staticmethod
    def _likelihood_of(distribution: Distribution) -> CountLikelihood:
        return CountLikelihood(distribution)

    @staticmethod
    def _with_reported_errors(problem: Problem, solution: Solution) -> Solution:
        """As in pscl they come from the observed information, which Newton's method leaves."""
        return solution

    def maximise(self, problem: Problem, columns: Integers, beta: Floats, has_start: bool) -> Solution | None:
        return CountSearch(problem, self.distribution, self.control).run(columns, beta, has_start)

    def fitted_to(self, frame: ModelFrame, is_quick: bool = False) -> Self:
        return self.fit(frame, self.distribution, self.control, is_quick=is_quick)

    @property
    def distribution(self) -> Distribution:
        assert isinstance(self.problem.likelihood, CountLikelihood)
        return self.problem.likelihood.distribution

    @property
    def glm(self) -> GlmStatistics | None:
        return None

    @property
    def _df_used(self) -> int:
        return self.parameter_count  # pscl counts theta too

    @property
    def loglik(self) -> float:
        return -self.solution.objective / 2

    def loglik_at(self, beta: Floats) -> float:
        return -self.problem.without_directions().objective(beta) / 2

    def moments(self, eta: Etas) -> Moments:
        return self.distribution.moments(eta)

    def scores(self, block: Block) -> dict[Predictor, Floats]:
        return self.problem.likelihood.observed_terms(block, self.predictors(block)).scores

    def residuals(self, block: Block, kind: ResidualType) -> Floats:
        mean, variance = self.moments(self.predictors(block))
        residuals = block.y - mean
        if kind == "response":
            return residuals
        return np.where(np.abs(residuals) < _FITTED_EXACTLY, 0, residuals * np.sqrt(block.weighted(1 / variance)))


def _first_maximum(search: CountSearch, start: Floats | None) -> Solution:
    """From the model's own start, or from the user's coefficients if they lead as high."""
    design = search.problem.design
    zeros = np.zeros(design.size)
    if start is None:
        solution = search.run(design.columns, zeros, has_start=False)
    else:
        if (column := shape_column(design)) is not None:
            start = np.insert(start, column, 0.0)
        solution = search.run(design.columns, start, has_start=True)
        # Far off, these likelihoods are flat enough to pass for a maximum. With a small maxit, the first steps
        # from the start are what was asked for.
        if search.control.maxit >= R_ITERATIONS:
            solution = better(solution, search.run(design.columns, zeros, has_start=False))
    if solution is None:
        raise no_valid_coefficients(search.problem.family)
    return solution
