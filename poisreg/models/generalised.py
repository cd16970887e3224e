"""Generalised linear models, with the linear model as one of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.engine.climb import signal
from poisreg.engine.control import Control
from poisreg.engine.estimate import R_STEPS, better, estimate, mean_response
from poisreg.engine.problem import Problem
from poisreg.engine.separation import take_limits
from poisreg.errors import FitError
from poisreg.families.counts import Distribution
from poisreg.families.family import Family
from poisreg.families.likelihoods import GlmLikelihood, rates_and_weights
from poisreg.families.variances import PowerOfMean
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.model import Model

RESIDUAL_TYPES = ("deviance", "pearson", "response", "working")


def no_estimate(family: Family) -> FitError:
    return FitError(
        f"No coefficients give valid means for the {family.name} family with the {family.link} link. "
        "Look for predictors or an offset of extreme size, try another link, or give start=."
    )


@dataclass(eq=False)
class GlmModel(Model):
    aliasing_tolerance = 1e-11

    @classmethod
    def fit(
        cls,
        frame: ModelFrame,
        family: Family,
        control: Control,
        start: np.ndarray | None = None,
        quick: bool = False,
    ) -> Self:
        design = frame.columns.design
        problem = Problem(frame.blocks, design, GlmLikelihood(family), tolerance=cls.aliasing_tolerance)
        beta = np.zeros(design.size) if start is None else start
        solution = estimate(problem, design.columns, beta, control, cold=start is None, as_r=not quick)
        if start is not None and solution and not solution.converged and control.maxit >= R_STEPS:
            # A start far off must not cost the answer. With a small maxit, its first steps are what was asked for.
            fresh = estimate(problem, design.columns, np.zeros(design.size), control, cold=True, as_r=not quick)
            solution = better(solution, fresh)
        if solution is None:
            raise no_estimate(family)
        if not quick and family.link.asymptotes[0] > -np.inf:
            problem, solution = take_limits(problem, solution, control)
        return cls(frame, problem, solution, control)

    def fitted_to(self, frame: ModelFrame, quick: bool = False) -> Self:
        start = self.start_for(frame) if quick else None
        return self.fit(frame, self.family, self.control, start, quick)

    def start_for(self, frame: ModelFrame) -> np.ndarray | None:
        """This fit's coefficients, if another sample has all its columns."""
        theirs = {name: place for place, name in enumerate(frame.columns.names[0].tolist())}
        places = [theirs.get(name, -1) for name in self.names.tolist()]
        if -1 in places or self.solution.limit:
            return None
        start = np.zeros(frame.columns.design.size)
        start[places] = self.solution.beta
        return start

    @property
    def estimates_dispersion(self) -> bool:  # type: ignore[override]
        return self.family.estimates_dispersion

    @property
    def counts(self) -> Distribution | None:
        return self.family.counts

    @property
    def has_intercept(self) -> bool:
        return self.frame.spec.formula.parts[0].intercept

    def moments(self, etas: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        mu = self.family.link.mean(etas[0])
        return mu, self.family.spread.of(mu)

    def working_weights(self, block: Block) -> np.ndarray:
        etas = self.weighting_predictors(block)
        weights = self.problem.likelihood.derivatives(block, etas)[2][0][0]
        return np.where(np.isinf(etas[0]), 0, weights) if self.problem.pins else weights

    def residuals(self, block: Block, kind: str) -> np.ndarray:
        family = self.family
        eta = self.predictors(block)[0]
        y, weights = rates_and_weights(block)
        if weights is None:
            weights = np.ones(1)
        mu, residuals, variance, divergence = family.spread.compare(y, eta, family.link)
        if kind == "working":
            return np.asarray(residuals / family.link.slope(eta, mu))
        if kind == "response":
            residuals = block.exposed(residuals)
        elif kind == "pearson":
            residuals *= np.sqrt(weights / variance)
        elif self.df_residual:
            residuals = np.copysign(np.sqrt(np.maximum(2 * weights * divergence, 0)), residuals)
        else:
            residuals = np.zeros(len(block))
        return np.where(np.isinf(eta), 0, residuals) if self.problem.pins else residuals

    def scores(self, block: Block) -> list[np.ndarray]:
        return [self.working_weights(block) * self.residuals(block, "working")]

    def without_noise(self, deviance: float) -> float:
        return 0.0 if deviance < 1e-6 and deviance <= 1e-15 * max(self._signal, 1e-100) else deviance

    @cached_property
    def _signal(self) -> float:
        return signal(self.problem)

    @cached_property
    def deviance(self) -> float:
        is_saturated = not self.df_residual and self.solution.converged
        return 0.0 if is_saturated else self.without_noise(self.solution.objective)

    @cached_property
    def null_deviance(self) -> float:
        """Of the intercept and the offset alone."""
        problem, family = self.unpinned, self.family
        beta = np.zeros(problem.design.size)
        if self.has_intercept:
            beta[0] = family.linkfun(mean_response(problem))
            if np.isinf(beta[0]):
                return 0.0
            if self.frame.spec.offsets[0] or np.isnan(beta[0]):
                solution = self.try_refit(problem.design.columns[1:], start=beta)
                return self.without_noise(solution.objective) if solution and solution.converged else np.nan
        deviance = problem.objective(beta)
        # With no intercept the means may be invalid. R's formulas for these variances then give NaN, not inf.
        is_undefined = deviance == np.inf and isinstance(family.spread, PowerOfMean)
        return np.nan if is_undefined else self.without_noise(deviance)

    @property
    def df_null(self) -> int:
        return self.nobs - self.has_intercept

    @cached_property
    def pearson(self) -> float:
        """The sum of squared Pearson residuals."""
        return float(self.frame.blocks.reduce(lambda block: np.square(self.residuals(block, "pearson")).sum()))

    @cached_property
    def dispersion(self) -> float:
        if not self.estimates_dispersion:
            return 1.0
        if not self.df_error:
            return np.nan
        if self.is_linear:
            return self.solution.objective / self.df_residual
        # R pairs the final residuals with the weights of the last solve.
        total = self.frame.blocks.reduce(
            lambda block: self.working_weights(block) @ np.square(self.residuals(block, "working"))
        )
        return float(total / self.df_error)

    def loglik_at(self, beta: np.ndarray, dispersion: float, problem: Problem | None = None) -> float:
        density, link = self.family.density, self.family.link
        if density is None:
            return np.nan
        predict = (problem or self.unpinned).predictors(beta)

        def visit(block: Block) -> float:
            weights = 1.0 if block.weights is None else block.weights
            mu = block.exposed(link.linkinv(predict(block)[0]))
            return density.log(block.y, mu, weights, block.trials, dispersion).sum()

        return float(self.frame.blocks.reduce(visit))

    @cached_property
    def loglik(self) -> float:
        density, dispersion = self.family.density, 1.0
        if density and density.has_scale:
            if not self.deviance:
                return np.inf
            size = self.nobs
            if not density.weights_are_precisions:
                size = self.frame.blocks.reduce(lambda block: block.row_weights().sum())
            dispersion = self.deviance / size
        return self.loglik_at(self.solution.beta, dispersion, self.problem)

    @property
    def parameter_count(self) -> int:
        return self.rank + bool(self.family.density and self.family.density.has_scale)


@dataclass(eq=False)
class LinearModel(GlmModel):
    aliasing_tolerance = 1e-7
    is_linear = True

    @cached_property
    def explained(self) -> float:
        """The sum of squares that the terms add to the intercept and the offset."""
        return max(self.null_deviance - self.deviance, 0.0) if self.df_model else 0.0

    @property
    def has_unequal_weights(self) -> bool:
        if "weights" not in self.frame.spec.extras:
            return False
        highest, minus_lowest = self.frame.blocks.reduce(
            lambda b: (Largest(np.max(b.weights)), Largest(-np.min(b.weights)))
        )
        return bool(highest != -minus_lowest)

    @property
    def df_model(self) -> int:
        return self.rank - self.has_intercept

    @property
    def r_squared(self) -> float:
        if not self.df_model:
            return 0.0
        return self.explained / self.null_deviance if self.null_deviance else np.nan

    @property
    def adjusted_r_squared(self) -> float:
        return 1 - (1 - self.r_squared) * self.df_null / self.df_residual if self.df_residual else np.nan

    @property
    def f_statistic(self) -> float:
        return float(np.float64(self.explained) / self.df_model / self.dispersion) if self.df_model else np.nan
