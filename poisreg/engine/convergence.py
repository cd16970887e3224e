"""When the iterations stop."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from poisreg.design.block import Block
from poisreg.engine.normal_equations import SHORT_MOVE, Step
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Iterate

_R_FLOOR = 0.1  # R's rule adds this to the deviance, so that a perfect fit stops too
_FLOOR_IN_TINY_UNITS = 1e-3  # of the deviance's scale: R's floor beside a scale of 100
# The estimate of rounding noise is cautious, so a fit gets the steps that most need before it is believed.
_USUAL_ITERATIONS = 5
# A decrement this far below the tolerance cannot be behind a change above it. Rounding is, as with huge counts.
_FAR_BELOW_TOLERANCE = 1e-4
_ROUNDING_OF_SUM = 1e-7  # what a sum over millions of rows with large terms can lose, relative to itself
_R_EPSILON = 1e-8  # R's default; a looser epsilon does not make a long step's decrement exact
_WELL_INSIDE_TOLERANCE = 0.5  # over a short move, the true fall is less than twice the decrement
_WILD_MOVE = 1e3  # of a predictor in one step; a probit is level to rounding beyond 9
# Near a maximum Newton's method needs fewer steps than this, and no printed digit changes by less than that share.
_CREEPING_STEPS = 10
_CREEPING_FALL = 1e-9
_LONG_CLIMB = 60  # steps; twice those that take separated rows to their limit
_MARGIN_OF_FORECAST = 100.0  # a decrement is only roughly the square of the one before it


@dataclass
class StoppingRule:
    """R's rule on the change in the deviance, with tests for where rounding or a flat likelihood defeats it."""

    problem: Problem
    epsilon: float
    max_iterations: int

    def remaining_iterations(self, done: int) -> Iterator[int]:
        """An iterator has no length, so a progress bar does not show the limit as if it were a total."""
        return iter(range(done, self.max_iterations))

    def tolerance(self, objective: float) -> float:
        """The change in the objective that counts as none."""
        floor = self._floor if abs(objective) < _R_FLOOR else _R_FLOOR
        return self.epsilon * (abs(objective) + floor)

    @cached_property
    def _floor(self) -> float:
        """R's floor would stop a fit at once on a response in tiny units, whose every deviance lies below it."""
        scale = deviance_scale(self.problem)
        return _FLOOR_IN_TINY_UNITS * scale if 0 < scale < _R_FLOOR else _R_FLOOR

    def is_met(self, old: float, new: float) -> bool:
        """R's rule: |new - old| / (|old| + 0.1) < epsilon. R divides by the new one, which by then is the same."""
        return abs(new - old) < self.tolerance(old)

    def is_met_at_once(self, at_starting_means: float, first: float) -> bool:
        """R's rule after the first step, if that fits perfectly. Otherwise the two deviances agree only by chance."""
        if abs(first) >= self.epsilon * _R_FLOOR:
            return False
        return abs(first) < self.epsilon * self._floor and self.is_met(at_starting_means, first)

    def promises_nothing(self, step: Step, done: int) -> bool:
        """Whether the Newton decrement is below the tolerance, or is only what rounding would promise."""
        return step.decrement < self.tolerance(step.objective) or self._is_rounding(step, done)

    def _is_rounding(self, step: Step, done: int) -> bool:
        if step.decrement < _FAR_BELOW_TOLERANCE * self.tolerance(step.objective):
            return True
        return done > _USUAL_ITERATIONS and step.decrement < step.decrement_of_rounding()

    def last_iterate(self, step: Step, done: int) -> Iterate | None:
        """The end of the step, if R's rule stops there. That needs only the deviance, which spares X'WX."""
        if not self.promises_nothing(step, done):
            return None
        beta = step.beta + step.change
        if self._keeps_its_promise(step):
            return Iterate(beta, step.objective - step.decrement)
        objective = self.problem.objective(beta)
        if self._is_rounding(step, done):
            return Iterate(beta, objective) if np.isfinite(objective) else step.iterate
        return Iterate(beta, objective) if self.is_met(step.objective, objective) else None

    def _keeps_its_promise(self, step: Step) -> bool:
        """Under a canonical link a short step lowers the deviance by its decrement, which spares a pass to check."""
        is_tiny = step.decrement < _WELL_INSIDE_TOLERANCE * min(self.epsilon, _R_EPSILON) * step.objective
        return self.problem.likelihood.is_canonical and is_tiny and step.moves_every_row_less_than(SHORT_MOVE)

    def runs_wild(self, step: Step) -> bool:
        """Whether Fisher scoring has lost its way far out in a tail of a probability link.

        The expected information of a badly fitted row vanishes there and its score does not, so steps grow without
        bound. Where such steps cancel between columns, the objective does not show them.
        """
        family = self.problem.family
        if family.is_canonical or family.link.asymptotes.upper == np.inf:
            return False
        if step.moves_every_row_less_than(_WILD_MOVE):
            return False
        (moves,) = self.problem.largest_moves(step.change)
        return moves["mean"] > _WILD_MOVE

    def creeps(self, history: list[Iterate]) -> bool:
        """Whether many steps together have gained next to nothing, as on a ridge that runs to infinity."""
        if len(history) <= _CREEPING_STEPS:
            return False
        fall = history[-1 - _CREEPING_STEPS].objective - history[-1].objective
        return fall < _CREEPING_FALL * abs(history[-1].objective)

    def leaves_rest_to_caller(self, history: list[Iterate]) -> bool:
        """Whether a long climb is on the way to a limit that is known."""
        has_known_limit = self.problem.has_known_limit
        return has_known_limit is not None and len(history) >= _LONG_CLIMB and has_known_limit(history[-1].beta)

    def has_stalled_at_maximum(self, step: Step) -> bool:
        """Where no part of a step helps, this is the maximum if what the step promised is lost in rounding."""
        return step.inverse.is_definite and step.decrement < _ROUNDING_OF_SUM * abs(step.objective)

    def is_far_from_end(self, step: Step) -> bool:
        """Whether the point after this step will need a further one. Relative decrements shrink as their squares."""
        size = abs(step.objective)
        return step.decrement * step.decrement > _MARGIN_OF_FORECAST * self.tolerance(size) * size


def deviance_scale(problem: Problem) -> float:
    """The sum of w y^2 / V(y): roughly what the deviance would be with errors as large as the response."""
    family = problem.family

    def total(block: Block) -> float:
        y, prior_weights = block.rates_and_weights()
        weights = 1.0 if prior_weights is None else prior_weights
        return float(np.sum(weights * y * y / family.variance_function(family.starting_means(y, weights))))

    return problem.blocks.reduce(total)
