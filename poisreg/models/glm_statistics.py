"""What a fit has by being a GLM: deviances, working weights, and the residuals that rest on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.engine.control import Control
from poisreg.engine.convergence import deviance_scale
from poisreg.engine.irls import starting_eta, working_values
from poisreg.engine.likelihoods import GlmLikelihood
from poisreg.engine.maximise import refit_glm
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Solution
from poisreg.families.family import Family
from poisreg.families.variances import PowerVariance
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.degrees_of_freedom import DegreesOfFreedom
from poisreg.predictors import Etas

_ROUNDING = 1e-15  # of a deviance, relative to its scale
_SURELY_NO_ROUNDING = 1e-6  # a larger deviance is shown as it is, which spares the pass that finds its scale
_LEAST_SCALE = 1e-100  # for a response that is zero throughout, whose means are kept just above zero


@dataclass(eq=False)
class GlmStatistics:
    frame: ModelFrame
    fitted_problem: Problem  # that of the model, which may have a predictor for theta too
    family: Family  # with any theta at its estimate
    solution: Solution
    df: DegreesOfFreedom
    control: Control

    @cached_property
    def _problem(self) -> Problem:
        """That of the mean alone. Its coefficients come first in any vector of parameters."""
        if self.fitted_problem.likelihood == GlmLikelihood(self.family):
            return self.fitted_problem
        design = self.fitted_problem.design.for_predictors(("mean",))
        return replace(self.fitted_problem, design=design, likelihood=GlmLikelihood(self.family))

    @cached_property
    def _fitted_eta(self) -> Callable[[Block], Etas]:
        return self._problem.predictors(self.solution.beta)

    @cached_property
    def _weighting_eta(self) -> Callable[[Block], Etas]:
        if self.solution.weighted_at is None:
            return lambda block: {"mean": starting_eta(self._problem, block)}
        return self._problem.predictors(self.solution.weighted_at)

    def working_weights(self, block: Block) -> Floats:
        """Those of the last solve, as R keeps them. They belong to the iterate before the final one."""
        eta = self._weighting_eta(block)["mean"]
        weights = working_values(self.family, block, eta).W
        return np.where(np.isinf(eta), 0, weights) if self.solution.separation else weights

    def residuals(self, block: Block, kind: str) -> Floats:
        """R's four types, for the prior weight w and the unit deviance d.

        response: y - mu                    pearson:  (y - mu) sqrt(w / V(mu))
        working:  (y - mu) / mu_eta         deviance: sign(y - mu) sqrt(w d)
        """
        link = self.family.link
        eta = self._fitted_eta(block)["mean"]
        y, prior_weights = block.rates_and_weights()
        weights = 1.0 if prior_weights is None else prior_weights
        variance_function = self.family.variance_function
        comparison = variance_function.residuals(y, eta, link)
        mu, residuals, variance, _ = comparison
        if kind == "working":
            mu_eta = link.mu_eta(eta, mu)
            return np.divide(residuals, mu_eta, np.zeros(len(block)), where=mu_eta != 0)
        if kind == "response":
            residuals = block.exposed(residuals)
        elif kind == "pearson":
            residuals *= np.sqrt(weights / variance)
        elif self.df.is_saturated:  # the deviance residuals of a saturated fit are only rounding errors
            residuals = np.zeros(len(block))
        else:
            half_deviance = variance_function.half_deviance(y, comparison)
            residuals = np.copysign(np.sqrt(np.maximum(2 * weights * half_deviance, 0)), residuals)
        return np.where(np.isinf(eta), 0, residuals) if self.solution.separation else residuals

    def scores(self, block: Block) -> Floats:
        """As R's sandwich package forms them."""
        return self.working_weights(block) * self.residuals(block, "working")

    @cached_property
    def pearson(self) -> float:
        """The sum of squared Pearson residuals."""
        return float(self.frame.blocks.reduce(lambda block: np.square(self.residuals(block, "pearson")).sum()))

    @cached_property
    def deviance(self) -> float:
        if self.df.is_saturated and self.solution.converged:
            return 0.0
        if self._problem is self.fitted_problem:
            return self.without_rounding(self.solution.objective)
        return self.without_rounding(self._problem.objective(self.solution.beta))

    def without_rounding(self, deviance: float) -> float:
        """0 in place of the deviance of a perfect fit."""
        is_rounding = deviance < _SURELY_NO_ROUNDING and deviance <= _ROUNDING * self._deviance_scale
        return 0.0 if is_rounding else deviance

    @cached_property
    def _deviance_scale(self) -> float:
        return max(deviance_scale(self._problem), _LEAST_SCALE)

    @property
    def has_intercept(self) -> bool:
        return self.frame.spec.formula.parts[0].intercept or self.frame.spec.absorb is not None

    @property
    def df_null(self) -> int:
        return self.frame.nobs - (1 if self.has_intercept else 0)

    @cached_property
    def null_deviance(self) -> float:
        """Of the model with only the intercept and the offset."""
        problem = self._problem.without_directions()
        if self.frame.spec.absorb:
            problem = _with_only_intercept(problem)
        beta = np.zeros(problem.design.size)
        if self.has_intercept:
            beta[0] = self.family.linkfun(problem.mean_response())
            if np.isinf(beta[0]):  # every response is at one end of its range
                return 0.0
            if self.frame.spec.offsets["mean"] or np.isnan(beta[0]):
                solution = refit_glm(problem, problem.design.columns[:1], beta, self.control, has_start=True)
                return self.without_rounding(solution.objective) if solution and solution.converged else np.nan
        deviance = problem.objective(beta)
        # With no intercept the means may be invalid. R's formulas for these variances then give NaN, not inf.
        is_undefined = deviance == np.inf and isinstance(self.family.variance_function, PowerVariance)
        return np.nan if is_undefined else self.without_rounding(deviance)


def _with_only_intercept(problem: Problem) -> Problem:
    """For a problem with absorbed factors, which has no column for it."""
    design = problem.design.without_absorbed
    intercept = replace(design, codings={"mean": design.ones[:, None]})
    return Problem(problem.blocks.changed(Block.without_absorbed), intercept, problem.likelihood)
