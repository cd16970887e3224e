"""Generalised linear models."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.engine.absorb.free import with_rank_of_all_rows
from poisreg.engine.absorb.separated import has_errors_of_its_limit, with_levels_at_limit, with_separation
from poisreg.engine.control import Control
from poisreg.engine.likelihoods import GlmLikelihood
from poisreg.engine.maximise import R_ITERATIONS, maximise_by_irls, refit_glm, with_reported_errors
from poisreg.engine.problem import R_GLM_RANK_TOLERANCE, Problem
from poisreg.engine.solution import Solution, better
from poisreg.families.distribution import Distribution, Moments
from poisreg.families.family import Family
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.glm_statistics import GlmStatistics
from poisreg.models.model import Model, ResidualType, no_valid_coefficients
from poisreg.predictors import Etas, Predictor


@dataclass(eq=False)
class GlmModel(Model):
    objective_is_deviance = True
    is_sum_over_rows = True
    rank_tolerance: ClassVar[float] = R_GLM_RANK_TOLERANCE

    @classmethod
    def fit(cls, frame: ModelFrame, family: Family, control: Control, start: Floats | None = None) -> Self:
        """By IRLS on R's path, and then a look for separation."""
        problem = cls._problem_of(frame, family)
        columns = problem.design.columns
        zeros = np.zeros(len(columns))
        if start is None:
            solution = maximise_by_irls(problem, columns, zeros, control)
        else:
            solution = maximise_by_irls(problem, columns, start, control, has_start=True)
            # A start far off must not cost the answer. With a small maxit, its first steps are what was asked for.
            if solution and not solution.converged and control.maxit >= R_ITERATIONS:
                solution = better(solution, maximise_by_irls(problem, columns, zeros, control))
        if solution is None:
            raise no_valid_coefficients(family)
        if family.may_separate:
            problem, solution = with_separation(problem, solution, control, partial(refit_glm, has_start=True))
        if solution.separation and not has_errors_of_its_limit(problem):
            solution = with_reported_errors(problem, solution)
        return cls(frame, problem, solution, control)

    @classmethod
    def _problem_of(cls, frame: ModelFrame, family: Family) -> Problem:
        problem = Problem(frame.blocks, frame.columns.design, GlmLikelihood(family), rank_tolerance=cls.rank_tolerance)
        return with_levels_at_limit(problem)

    def maximise(self, problem: Problem, columns: Integers, beta: Floats, has_start: bool) -> Solution | None:
        return refit_glm(problem, columns, beta, self.control, has_start)

    @cached_property
    def lowest_objective(self) -> float:
        """Under a link that is not canonical, IRLS is slow near its end, and R's rule stops it a little short."""
        solution = self.solution
        if self.family.is_canonical or solution.on_boundary or not solution.converged:
            return solution.objective
        further = self.maximise(self.problem, solution.determined, solution.beta, has_start=True)
        return min(further.objective, solution.objective) if further else solution.objective

    def fitted_to(self, frame: ModelFrame, is_quick: bool = False) -> Self:
        if not is_quick:
            return self.fit(frame, self.family, self.control)
        problem = self._problem_of(frame, self.family)
        start = self._coefficients_for(frame)
        beta = np.zeros(problem.design.size) if start is None else start
        solution = self.maximise(problem, problem.design.columns, beta, has_start=start is not None)
        if solution is None:
            raise no_valid_coefficients(self.family)
        return type(self)(frame, problem, with_rank_of_all_rows(problem, solution), self.control)

    def _coefficients_for(self, frame: ModelFrame) -> Floats | None:
        """This fit's coefficients as a start for another frame, if that has all their columns."""
        place_of = {name: place for place, name in enumerate(frame.columns.coefficient_names.tolist())}
        places = [place_of.get(name, -1) for name in self.parameters.names.tolist()]
        if -1 in places or self.solution.separation:
            return None
        start = np.zeros(frame.columns.design.size)
        start[places] = self.solution.beta[self.parameters.coefficients]
        start[frame.columns.design.levels] = self.solution.beta[self.problem.design.levels]
        return start

    @property
    def distribution(self) -> Distribution | None:
        return self.family.distribution

    @cached_property
    def glm(self) -> GlmStatistics:
        return GlmStatistics(self.frame, self.problem, self.family, self.solution, self.df, self.control)

    def moments(self, eta: Etas) -> Moments:
        mu = self.family.link.mean(eta["mean"])
        return Moments(mu, self.family.variance_function(mu))

    def residuals(self, block: Block, kind: ResidualType) -> Floats:
        return self.glm.residuals(block, kind)

    def scores(self, block: Block) -> dict[Predictor, Floats]:
        return {"mean": self.glm.scores(block)}

    @cached_property
    def dispersion(self) -> float:
        """Pearson's estimate, where the family asks for one."""
        if not self.family.estimates_dispersion:
            return 1.0
        return self._sum_of_squares() / self.df.error if self.df.error else np.nan

    def _sum_of_squares(self) -> float:
        """R pairs the final working residuals with the weights of the last solve."""
        glm = self.glm
        return float(
            self.frame.blocks.reduce(
                lambda block: glm.working_weights(block) @ np.square(glm.residuals(block, "working"))
            )
        )

    @property
    def parameter_count(self) -> int:
        density = self.family.density
        return self.parameters.rank + (1 if density and density.is_continuous else 0)

    @cached_property
    def loglik(self) -> float:
        if self.family.density is None:
            return np.nan
        if not self.likeliest_dispersion:  # a perfect fit
            return np.inf
        return self.frame.blocks.reduce(lambda block: float(self.row_logliks(block).sum()))

    def row_logliks(self, block: Block) -> Floats:
        return self._logliks(block, self.predictors(block), self.likeliest_dispersion)

    @cached_property
    def likeliest_dispersion(self) -> float:
        """As in R, a density's dispersion is taken here as the mean deviance, which is near its maximum."""
        density = self.family.density
        if not (density and density.is_continuous):
            return 1.0
        if density.is_normal:
            size = float(self.frame.nobs)
        else:
            size = self.frame.blocks.reduce(lambda block: float(block.row_weights().sum()))
        return self.glm.deviance / size

    def loglik_at(self, beta: Floats) -> float:
        problem = self.problem.without_directions()
        deviance = problem.objective(beta)
        if not np.isfinite(deviance):
            return -deviance
        if self.family.density is None:
            return np.nan
        predictors = problem.predictors(beta)
        dispersion = self.dispersion
        return self.frame.blocks.reduce(lambda block: float(self._logliks(block, predictors(block), dispersion).sum()))

    def _logliks(self, block: Block, eta: Etas, dispersion: float) -> Floats:
        assert self.family.density
        mu = block.exposed(self.family.link.linkinv(eta["mean"]))
        return self.family.density.loglik(block.y, mu, block.row_weights(), block.trials, dispersion)
