"""Maxima on a boundary that a finite predictor reaches, such as a Poisson mean of 0 under the identity link.

Steps towards such a maximum keep leaving the valid range. A logarithmic barrier keeps the maximum inside, and as
the barrier fades that maximum tends to the true one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.sums import Smallest
from poisreg.engine.absorb.free import rank_in_rows
from poisreg.engine.likelihoods import GlmLikelihood
from poisreg.engine.problem import Problem, RowTerms
from poisreg.engine.rank import find_dependence
from poisreg.families.family import Family
from poisreg.predictors import Etas

_BARRIER_SHARES = 10.0 ** -np.arange(1, 12)  # each maximum is then a good start for the next
# Distances from a boundary. IRLS creeps towards one, and may meet R's rule while it is only near.
NEAR_BOUNDARY = 1e-3
ON_BOUNDARY = 1e-5  # under the square-root link the last barrier leaves a mean no nearer than about this


def has_boundary(family: Family) -> bool:
    return bool(family.boundaries) or family.allows_infinite_mean


def distance_from_boundary(problem: Problem, beta: Floats) -> float:
    """How near a mean comes to a boundary on which its response lies, or its reciprocal to 0.

    The mean response is the unit.
    """
    family = problem.family
    if not has_boundary(family):
        return np.inf
    distances_in = _distances(problem, beta)
    return problem.blocks.reduce(lambda block: Smallest(distances_in(block).min(initial=np.inf)))


def _distances(problem: Problem, beta: Floats) -> Callable[[Block], Floats]:
    family = problem.family
    predictors = problem.predictors(beta)
    unit = problem.mean_response() or 1.0

    def distances_in(block: Block) -> Floats:
        mu = family.link.linkinv(predictors(block)["mean"])
        if family.allows_infinite_mean:
            return unit / mu
        return np.where(np.isin(block.y, family.boundaries), np.abs(mu - block.y) / unit, np.inf)

    return distances_in


class BoundaryRows:
    """The rows whose mean has reached their response at an end of its range. Like separated rows, they cannot vary."""

    def __init__(self, problem: Problem, beta: Floats) -> None:
        self._problem = problem
        self._distances_in = _distances(problem, beta)

    def __call__(self, block: Block) -> Mask:
        return self._distances_in(block) < ON_BOUNDARY

    def rank(self, columns: Integers) -> int:
        """How many combinations of the mean's coefficients among `columns` these rows fix."""
        problem = self._problem
        if problem.design.layout.absorbed:
            return rank_in_rows(problem, columns, self(problem.blocks.in_memory())).value
        blocks = problem.blocks.changed(lambda block: replace(block, weights=self(block).astype(float)))
        of_these_rows = Problem(blocks, problem.design.alone("mean"), GlmLikelihood(problem.family))
        columns = problem.design.within("mean", columns)
        return len(columns) - len(find_dependence(of_these_rows, columns).columns)


def fading_barriers(problem: Problem, start: Floats) -> list[Problem]:
    """The problems to maximise in turn."""
    family = problem.family
    if family.allows_infinite_mean:
        deviance_per_row = problem.objective(start) / problem.blocks.reduce(len)
        sizes = _BARRIER_SHARES * deviance_per_row
        return [replace(problem, likelihood=_WithPositivePredictors(family, size)) for size in sizes]
    sizes = _BARRIER_SHARES * (problem.mean_response() or 1.0)
    return [replace(problem, blocks=problem.blocks.changed(partial(_moved_inside, family, size))) for size in sizes]


def _moved_inside(family: Family, size: float, block: Block) -> Block:
    """Moving a response off its boundary by `size` adds size * log(the mean's distance) to the log-likelihood."""
    y = block.y
    for boundary in family.boundaries:
        inside = np.full(len(block), abs(boundary - size))
        y = np.where(y == boundary, block.exposed(inside), y)
    return replace(block, y=y)


@dataclass
class _WithPositivePredictors(GlmLikelihood):
    """The log-likelihood plus `size` times the sum of log(eta). No response can be moved off an infinite mean."""

    size: float

    def _penalty(self, eta: Floats) -> float:
        return -2 * self.size * float(np.log(eta).sum()) if self.family.is_valid(eta) else np.inf

    def objective(self, block: Block, eta: Etas) -> float:
        return super().objective(block, eta) + self._penalty(eta["mean"])

    def observed_terms(self, block: Block, eta: Etas) -> RowTerms:
        deviance, scores, information = super().observed_terms(block, eta)
        scores["mean"] = scores["mean"] + self.size / eta["mean"]
        information["mean", "mean"] = information["mean", "mean"] + self.size / eta["mean"] ** 2
        return RowTerms(deviance + self._penalty(eta["mean"]), scores, information)
