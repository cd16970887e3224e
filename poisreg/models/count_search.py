"""From a start to a maximum of a count model's likelihood, which may lie on the boundary of its shape."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.engine.control import Control
from poisreg.engine.likelihoods import CountLikelihood, GlmLikelihood
from poisreg.engine.maximise import maximise_by_irls, maximise_by_newton
from poisreg.engine.problem import Problem
from poisreg.engine.separation import STILL_MOVING
from poisreg.engine.solution import Solution
from poisreg.families.distribution import Boundary, Distribution, StartingGlm
from poisreg.families.glm_families import binomial
from poisreg.models.parameters import shape_column
from poisreg.predictors import Predictor

_ROUGH_FIT = Control(epsilon=1e-3)  # Newton's method finishes in as few steps from this as from an exact fit
_TRIAL_STEPS = 8  # enough to get below the boundary's objective, where there is a better maximum inside
_AT_BOUNDARY = 25.0  # a log shape this far out changes the variance by less than 1e-10 for each unit of the mean


def excess_variance(problem: Problem, beta: Floats) -> tuple[float, float]:
    """The sums of (y - mu)^2 - y and of mu^2. Their ratio estimates a in the variance mu + a mu^2."""
    predictors = problem.predictors(beta)

    def sums(block: Block) -> tuple[float, float]:
        mu = problem.family.link.linkinv(predictors(block)["mean"])
        return block.weighted(np.square(block.y - mu) - block.y).sum(), block.weighted(mu * mu).sum()

    return problem.blocks.reduce(sums)


@dataclass
class CountSearch:
    """Newton's method, with starting values before it and a look at the shape's boundary after it."""

    problem: Problem
    distribution: Distribution
    control: Control

    def run(self, columns: Integers, beta: Floats, has_start: bool) -> Solution | None:
        """The nearest maximum over `columns`, holding the rest of `beta`. A shape that is held is on its boundary."""
        start = beta.copy() if has_start else self.rough_fits(columns, beta)
        if start is None:
            return None
        shape = self.distribution.count.shape
        column = shape_column(self.problem.design)
        if shape is None or column is None:
            return maximise_by_newton(self.problem, columns, start, self.control)
        boundary = shape.boundary
        if boundary and column not in columns:
            return self._on_boundary(boundary, columns, start)

        is_overdispersed = True
        is_plain_count = self.distribution is self.distribution.count  # truncation or zeros would bias the moments
        if is_plain_count and not has_start:
            excess, squares = excess_variance(self.problem, start)
            is_overdispersed = excess > 0
            if is_overdispersed:
                start[column] = self.distribution.count.starting_log_shape(excess / squares)
        # A start that was worked out from a fit on the boundary may be infinite, or undefined.
        start[column] = np.clip(np.nan_to_num(start[column]), *shape.start_range)

        if boundary and not is_overdispersed:
            # The boundary is then a local maximum. A few steps from inside show whether there is a better one.
            trial = maximise_by_newton(self.problem, columns, start, replace(self.control, maxit=_TRIAL_STEPS))
            on_boundary = self._on_boundary(boundary, columns, start)
            if on_boundary and not (trial and trial.objective < on_boundary.objective):
                return on_boundary
        solution = maximise_by_newton(self.problem, columns, start, self.control)
        if boundary and solution and solution.converged and self._runs_to(boundary, solution, column):
            return self._on_boundary(boundary, columns, solution.beta)
        return solution

    def with_maxit(self, maxit: int) -> "CountSearch":
        return replace(self, control=replace(self.control, maxit=maxit))

    def without_zero_part(self, columns: Integers, held: Floats) -> Solution | None:
        """The fit of the count part alone. Its parameters come first among the model's."""
        count = self.distribution.count
        design = self.problem.design.for_predictors(count.predictors)
        search = CountSearch(Problem(self.problem.blocks, design, CountLikelihood(count)), count, self.control)
        return search.run(columns[columns < design.size], held[: design.size], has_start=False)

    def _runs_to(self, boundary: Boundary, solution: Solution, column: int) -> bool:
        """Whether the log shape was still on its way to the boundary, or is as good as there."""
        side = np.sign(boundary.log_shape)
        if side * solution.last_change[column] > STILL_MOVING:
            return True
        # The shape's effect on the variance grows with the mean, so large counts need it further out.
        beyond = side * solution.beta[column] - _AT_BOUNDARY
        return bool(beyond > 0 and beyond > np.log(self.problem.mean_response()))

    def _on_boundary(self, boundary: Boundary, columns: Integers, beta: Floats) -> Solution | None:
        column = shape_column(self.problem.design)
        start = beta.copy()
        start[column] = boundary.log_shape
        return maximise_by_newton(self.problem, columns[columns != column], start, self.control)

    def rough_fits(self, columns: Integers, held: Floats) -> Floats | None:
        """Starting values from the GLMs that the distribution names, one for each part."""
        design = self.problem.design
        start = held.copy()
        for predictor, glm in self.distribution.starting_glms().items():
            family = self.problem.family if predictor == "mean" else binomial(self.distribution.links[predictor])
            blocks = self.problem.blocks.changed(partial(_rows_of, glm, predictor))
            problem = Problem(blocks, design.alone(predictor), GlmLikelihood(family))
            span = design.spans[predictor]
            rough = maximise_by_irls(problem, design.within(predictor, columns), held[span], _ROUGH_FIT)
            if rough is None:
                return None
            start[span] = rough.beta
        return start


def _rows_of(glm: StartingGlm, predictor: Predictor, block: Block) -> Block:
    """The block as the starting GLM of one predictor sees it."""
    return replace(
        block,
        y=glm.response(block.y),
        weights=block.weighted(glm.rows(block.y).astype(float)) if glm.rows else block.weights,
        offsets={"mean": block.offsets[predictor]} if predictor in block.offsets else {},
    )
