"""Finds a count model's maximum: starting values, and theta running off to the Poisson limit."""

from dataclasses import dataclass, replace

import numpy as np

from poisreg.design.block import Block
from poisreg.engine.control import Control
from poisreg.engine.estimate import estimate, mean_response
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Solution
from poisreg.families.counts import POISSON_LOG_THETA, Count, Distribution
from poisreg.families.family import binomial
from poisreg.families.likelihoods import CountLikelihood, GlmLikelihood, IsZero, PositiveOnly
from poisreg.families.zeros import Mixed

_ROUGH = Control(epsilon=0.1)  # for starting values
_LOG_THETA_STARTS = (-4.0, 6.0)  # beyond these the likelihood is too flat to start in
_HUGE_LOG_THETA = 25.0
_PROBE_STEPS = 8
_STILL_MOVING = 0.01


def theta_column(problem: Problem) -> int | None:
    return problem.design.spans[1].start if any(problem.design.constant) else None


def excess_variance(problem: Problem, beta: np.ndarray) -> tuple[float, float]:
    """The squared errors beyond the Poisson's, and the squared means. Their ratio estimates 1 / theta."""
    predict, link = problem.predictors(beta), problem.likelihood.family.link

    def visit(block: Block) -> tuple[float, float]:
        mu = link.linkinv(predict(block)[0])
        return block.weighted(np.square(block.y - mu) - block.y).sum(), block.weighted(mu * mu).sum()

    excess, squares = problem.blocks.reduce(visit)
    return excess, squares


@dataclass
class CountSearch:
    problem: Problem
    distribution: Distribution
    control: Control

    def run(self, columns: np.ndarray, beta: np.ndarray, is_warm: bool) -> Solution | None:
        """The nearest maximum over `columns`. If they lack theta, the counts are Poisson."""
        theta = theta_column(self.problem)
        start, is_overdispersed = (beta.copy(), True) if is_warm else self._start(columns, beta)
        if start is None:
            return None
        if theta is None:
            return estimate(self.problem, columns, start, self.control)
        if theta not in columns:
            return self._poisson_limit(columns, start, theta)
        start[theta] = np.clip(start[theta], *_LOG_THETA_STARTS)
        if not is_overdispersed:
            # The Poisson fit is a local maximum. A few steps from a small theta show if there is a better one.
            probe = estimate(self.problem, columns, start, replace(self.control, maxit=_PROBE_STEPS))
            limit = self._poisson_limit(columns, start, theta)
            if limit and not (probe and probe.objective < limit.objective):
                return limit
        solution = estimate(self.problem, columns, start, self.control)
        if solution and solution.converged and self._runs_off(solution, theta):
            return self._poisson_limit(columns, solution.beta, theta)
        return solution

    def without_inflation(self, columns: np.ndarray, held: np.ndarray) -> Solution | None:
        """The fit of a zero-inflated model's count part and theta, as if there were no zero part."""
        assert isinstance(self.distribution, Mixed)
        counts = self.distribution.inner
        design = self.problem.design.predictor(0)
        if counts.predictors > 1:
            design = design.with_constant()
        likelihood = CountLikelihood(self.problem.likelihood.family, distribution=counts)
        search = CountSearch(Problem(self.problem.blocks, design, likelihood), counts, self.control)
        return search.run(columns[columns < design.size], held[: design.size], is_warm=False)

    def _runs_off(self, solution: Solution, theta: int) -> bool:
        """Overdispersion is mu / theta, so a theta is huge only beside the counts."""
        spare = solution.beta[theta] - _HUGE_LOG_THETA
        return bool(solution.step[theta] > _STILL_MOVING or (spare > 0 and spare > np.log(mean_response(self.problem))))

    def _poisson_limit(self, columns: np.ndarray, beta: np.ndarray, theta: int) -> Solution | None:
        start = beta.copy()
        start[theta] = POISSON_LOG_THETA
        return estimate(self.problem, columns[columns != theta], start, self.control)

    def _start(self, columns: np.ndarray, held: np.ndarray) -> tuple[np.ndarray | None, bool]:
        """Rough GLM fits of each part, and a moment estimate of theta."""
        problem, distribution, design = self.problem, self.distribution, self.problem.design
        is_hurdle = distribution.is_hurdle
        parts = {0: (PositiveOnly if is_hurdle else GlmLikelihood)(problem.likelihood.family)}
        if isinstance(distribution, Mixed):
            parts[len(design.maps) - 1] = IsZero(binomial(distribution.link), zero_is_success=not is_hurdle)
        start = held.copy()
        for which, likelihood in parts.items():
            span = design.spans[which]
            own = columns[(columns >= span.start) & (columns < span.stop)] - span.start
            alone = Problem(problem.blocks, design.predictor(which), likelihood)
            rough = estimate(alone, own, held[span], _ROUGH, cold=True)
            if rough is None:
                return None, True
            start[span] = rough.beta
        theta = theta_column(problem)
        if theta is None or not isinstance(distribution, Count):
            return start, True
        excess, squares = excess_variance(problem, start)
        start[theta] = np.log(squares / excess) if excess > 0 else 0.0
        return start, bool(excess > 0)
