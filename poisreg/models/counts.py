"""Count models fitted by Newton's method on all their parameters at once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from poisreg.design.block import Block
from poisreg.engine.control import Control
from poisreg.engine.estimate import R_STEPS, better, mean_response
from poisreg.engine.problem import Problem
from poisreg.engine.separation import take_limits
from poisreg.engine.solution import Solution
from poisreg.errors import DataError
from poisreg.families.counts import POISSON_LOG_THETA, Count, Distribution
from poisreg.families.family import Family, family_of_counts, negative_binomial
from poisreg.families.likelihoods import CountLikelihood
from poisreg.families.zeros import innermost
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.count_search import CountSearch, theta_column
from poisreg.models.generalised import GlmModel, no_estimate
from poisreg.models.maxima import Maxima, MaximaSearch
from poisreg.models.model import Model, terms_of


@dataclass(eq=False)
class CountModel(Model):
    distribution: Distribution
    maxima: Maxima | None = None  # of a zero-inflated likelihood, unless its maximum is sharp

    @classmethod
    def fit(
        cls,
        frame: ModelFrame,
        distribution: Distribution,
        control: Control,
        start: np.ndarray | None = None,
        quick: bool = False,
    ) -> Self:
        count, design = innermost(distribution), frame.columns.design
        likelihood = CountLikelihood(family_of_counts(distribution), distribution=distribution)
        problem = Problem(frame.blocks, design.with_constant() if count.theta is None else design, likelihood)
        if not mean_response(problem):
            label = frame.spec.formula.response
            raise DataError(f"The response {label} is zero in every row, so there are no counts to model.")
        search = CountSearch(problem, distribution, control)
        beta = np.zeros(problem.design.size)
        if start is not None:
            beta = start if count.theta is not None else np.insert(start, design.spans[0].stop, 0.0)
        solution = search.run(problem.design.columns, beta, is_warm=start is not None)
        if start is not None and control.maxit >= R_STEPS:
            # Far off, these likelihoods are flat enough to pass for a maximum.
            solution = better(solution, search.run(problem.design.columns, np.zeros(len(beta)), is_warm=False))
        if solution is None:
            raise no_estimate(likelihood.family)
        maxima = None
        if distribution.is_inflated:
            maxima = MaximaSearch(search, terms_of(frame, problem.design)).around(solution)
            solution = maxima.reported if maxima else solution
        if not quick:
            problem, solution = take_limits(problem, solution, control)
        return cls(frame, problem, solution, control, distribution, maxima)

    def fitted_to(self, frame: ModelFrame, quick: bool = False) -> Self:
        return self.fit(frame, self.distribution, self.control, quick=quick)

    def with_limits_taken(self, solution: Solution) -> "CountModel":
        """This model at a solution that may lie on the way to infinity."""
        problem, solution = take_limits(self.unpinned, solution, self.control)
        return CountModel(self.frame, problem, solution, self.control, self.distribution)

    @property
    def may_have_several_maxima(self) -> bool:
        return self.maxima is not None

    @cached_property
    def other_maxima(self) -> list[Model]:
        if self.maxima is None:
            return []
        return [self.with_limits_taken(solution) for solution in self._maxima_search.all_others(self.maxima)]

    @property
    def _maxima_search(self) -> MaximaSearch:
        search = CountSearch(self.unpinned, self.distribution, self.control)
        return MaximaSearch(search, self.terms)

    def _maximise(self, problem: Problem, columns: np.ndarray, beta: np.ndarray, is_warm: bool) -> Solution | None:
        return CountSearch(problem, self.distribution, self.control).run(columns, beta, is_warm)

    def highest_refit(self, held: np.ndarray, values: np.ndarray) -> Solution | None:
        if not self.distribution.is_inflated:
            return super().highest_refit(held, values)
        beta = np.zeros(self.problem.design.size)
        beta[held] = values
        return self._maxima_search.highest(np.delete(self.problem.design.columns, held), beta)

    def _submodel(self, held: np.ndarray, start: np.ndarray | None) -> Solution | None:
        if isinstance(self.distribution, Count):
            return super()._submodel(held, start)
        # These likelihoods can have several maxima. Searching as a new fit would keeps tables and fits in step.
        columns = np.delete(self.problem.design.columns, held)
        if self.distribution.is_inflated:
            solution = self._maxima_search.fit(columns)
        else:
            solution = self._maximise(self.unpinned, columns, np.zeros(self.problem.design.size), is_warm=False)
        return solution if solution and solution.converged else better(solution, super()._submodel(held, start))

    @property
    def theta_column(self) -> int | None:
        return theta_column(self.problem)

    @property
    def theta(self) -> float | None:
        if self.theta_column is None:
            return None
        log_theta = float(self.solution.beta[self.theta_column])
        return float(np.exp(log_theta)) if log_theta < POISSON_LOG_THETA else np.inf

    @property
    def theta_se(self) -> float:
        if self.theta in (None, np.inf):
            return np.nan
        return float(self.theta * np.sqrt(self.solution.inverse.variances()[self.theta_column]))

    def rank_of(self, solution: Solution) -> int:
        return solution.rank - (self.theta_column is not None and self.theta_column in solution.estimated)

    @property
    def parameter_count(self) -> int:
        return self.rank + (self.theta_column is not None)

    @property
    def df_residual(self) -> int:
        return self.nobs - self.parameter_count

    @property
    def loglik(self) -> float:
        return -self.solution.objective / 2

    @property
    def counts(self) -> Distribution:
        return self.distribution

    def moments(self, etas: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return self.distribution.moments(etas)

    def scores(self, block: Block) -> list[np.ndarray]:
        return self.problem.likelihood.derivatives(block, self.predictors(block))[1]

    def residuals(self, block: Block, kind: str) -> np.ndarray:
        mean, variance = self.moments(self.predictors(block))
        gaps = block.y - mean
        if kind == "response":
            return gaps
        return np.where(np.abs(gaps) < 1e-12, 0, gaps * np.sqrt(block.weighted(1 / variance)))


@dataclass(eq=False)
class NegativeBinomialModel(GlmModel):
    """As in MASS, errors and residuals are those of the GLM at the estimated theta."""

    with_theta: CountModel | None = None

    @classmethod
    def estimating_theta(
        cls,
        frame: ModelFrame,
        family: Family,
        control: Control,
        start: np.ndarray | None = None,
        quick: bool = False,
    ) -> Self:
        joint = CountModel.fit(frame, Count(None, family.link), control, start, quick=True)
        theta = joint.theta or np.inf
        fixed = replace(negative_binomial(theta, family.link), estimates_dispersion=False, has_default_test=True)
        start = joint.solution.beta[:-1] if theta < np.inf else None
        model = cls.fit(frame, fixed, control, start, quick)
        model.solution.converged &= joint.solution.converged
        if model.solution.limit:
            joint = joint.with_limits_taken(joint.solution)
        model.with_theta = joint
        return model

    def fitted_to(self, frame: ModelFrame, quick: bool = False) -> Self:
        return self.estimating_theta(frame, self.family, self.control, quick=quick)

    @property
    def joint(self) -> CountModel:
        assert self.with_theta
        return self.with_theta

    @property
    def theta(self) -> float | None:
        return self.joint.theta

    @cached_property
    def theta_se(self) -> float:
        """From the curvature in theta alone, as in MASS."""
        if self.theta == np.inf:
            return np.nan
        derivatives = self.joint.problem.derivatives(self.joint.solution.beta)
        return float(self.theta / np.sqrt(self.frame.blocks.reduce(lambda b: derivatives(b)[2][1][1].sum())))

    @property
    def loglik(self) -> float:
        return self.joint.loglik

    @property
    def parameter_count(self) -> int:
        return self.rank + 1
