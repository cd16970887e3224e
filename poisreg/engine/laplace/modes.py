"""Newton's method for the modes: the u that maximises loglik(fixed + Au) - |u|^2 / 2, where A = Z Lambda.

With each row's score s and observed information W, the gradient is A's - u and the curvature is H = I + A'WA.
"""

from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.groupings import added
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.pattern import CellMatrix
from poisreg.engine.laplace.random_design import RandomDesign
from poisreg.engine.laplace.row_likelihoods import ROUNDING_OF_SUM, RowLikelihood, RowsAt
from poisreg.predictors import Etas, Pair, Predictor, entry

_MOST_STEPS = 100  # Newton's method needs one to three from predicted modes, and about ten from 0
_MOST_HALVINGS = 30  # which leave a billionth of the step
_SAFE_MOVE = 3.0  # of an effect: a factor of 20 in a mean. A longer step may overshoot to where exp() is huge.
# Below this a step doubles the digits, so a Newton decrement that stays is the rounding of huge counts.
_ROUNDING_DECREMENT = 1e-8
# With a border of this size, H takes longer to factor than the rows to pass over. An earlier H then steers the
# steps, for as long as each leaves no more than a small share of the decrement.
_COSTLY_BORDER = 150
_GOOD_PROGRESS = 0.03
# A Lambda that has changed by less than this share leaves H about as it was.
_NEAR = 1e-3
_NEAR_FOR_COSTLY = 0.1


@dataclass(eq=False, slots=True, kw_only=True)
class Expansion:
    """The log-likelihood to second order around the modes of some parameters. It predicts the modes of others."""

    value: float  # minus the log of the integral over u
    fixed: Etas
    lambdas: list[Floats]
    u: Floats
    scores: dict[Predictor, Floats]
    information: dict[Pair, Floats]
    cross: CellMatrix  # Z'WZ
    cholesky: Cholesky  # of H


class Trial(NamedTuple):
    """The rows at some value of u."""

    u: Floats
    rows: RowsAt
    penalised: float  # -loglik + |u|^2 / 2


class Modes(NamedTuple):
    """Where Newton's method ended, for the parameters `fixed` and `lambdas`."""

    fixed: Etas
    lambdas: list[Floats]
    trial: Trial
    score_sums: Floats  # Z's
    gradient: Floats  # of the penalised log-likelihood, which is as near 0 as the tolerance asks
    step: Floats  # the Newton step that is left
    cross: CellMatrix  # Z'WZ
    cholesky: Cholesky  # of H


@dataclass(eq=False, slots=True)
class ModeSearch:
    """For one value of the parameters."""

    design: RandomDesign
    likelihood: RowLikelihood
    fixed: Etas  # X beta plus the offset
    lambdas: list[Floats]

    def run(self, near: Expansion | None, tolerance: float) -> Modes | None:
        """None means that no modes were found. `tolerance` is for the Newton decrement."""
        design = self.design
        trial, steering = self._start(near)
        if not isfinite(trial.penalised):
            return None
        previous_decrement = np.inf
        for _ in range(_MOST_STEPS):
            score_sums = design.transposed_times(trial.rows.scores)
            gradient = design.pattern.transposed_scaled(self.lambdas, score_sums) - trial.u
            step = steering.solve(gradient) if steering and self._is_costly else None
            if step is None or not tolerance < step.dot(gradient) < _GOOD_PROGRESS * previous_decrement:
                cross = design.cross(trial.rows.information)
                cholesky = design.cholesky(self.lambdas, cross)
                steering = cholesky or self._uphill_cholesky(trial.rows)
                if steering is None:
                    return None
                step = steering.solve(gradient)
                decrement = step.dot(gradient)
                is_rounding = previous_decrement / 2 < decrement < _ROUNDING_DECREMENT
                if decrement <= tolerance or is_rounding:
                    if cholesky is None:  # the gradient is 0, but this is no maximum
                        return None
                    return Modes(
                        fixed=self.fixed,
                        lambdas=self.lambdas,
                        trial=trial,
                        score_sums=score_sums,
                        gradient=gradient,
                        step=step,
                        cross=cross,
                        cholesky=cholesky,
                    )
            previous_decrement = step.dot(gradient)
            following = self._halve_until_better(trial, step)
            if following is None:
                return None
            trial = following
        return None

    @property
    def _is_costly(self) -> bool:
        """To factor H."""
        return self.design.pattern.border_size >= _COSTLY_BORDER

    def _trial(self, u: Floats) -> Trial:
        rows = self.likelihood.at(added(self.fixed, self.design.scaled_times(self.lambdas, u)))
        return Trial(u, rows, u.dot(u) / 2 - rows.loglik)

    def _trial_at_zero(self) -> Trial:
        return self._trial(np.zeros(self.design.pattern.size))

    def _start(self, near: Expansion | None) -> tuple[Trial, Cholesky | None]:
        """The modes that `near` predicts, with the H that gave them; or else 0."""
        if near is None:
            return self._trial_at_zero(), None
        cholesky = (
            near.cholesky if self._has_about_the_lambdas(near) else self.design.cholesky(self.lambdas, near.cross)
        )
        if cholesky is None:
            return self._trial_at_zero(), None

        predicted = self._trial(near.u + cholesky.solve(self._predicted_gradient(near)))
        # A long move can carry the prediction so far that every row loses a unit of log-likelihood.
        row_count = len(near.fixed["mean"])
        if predicted.penalised < near.value + row_count:
            return predicted, cholesky
        at_zero = self._trial_at_zero()
        return (predicted, cholesky) if predicted.penalised < at_zero.penalised else (at_zero, None)

    def _predicted_gradient(self, near: Expansion) -> Floats:
        """At the old modes and the new parameters, if each row's log-likelihood were the parabola that it is `near`."""
        design = self.design
        falls: Etas = {name: _finite_difference(near.fixed[name], eta) for name, eta in self.fixed.items()}
        lambda_falls = [old - new for old, new in zip(near.lambdas, self.lambdas, strict=True)]
        if any(fall.any() for fall in lambda_falls):
            falls = added(falls, design.scaled_times(lambda_falls, near.u))
        scores: Etas = {name: near.scores[name] + weighted(near.information, name, falls) for name in design.predictors}
        return design.scaled_sums(self.lambdas, scores) - near.u

    def _has_about_the_lambdas(self, near: Expansion) -> bool:
        """If so, the H of `near` is close enough to the new one to predict the modes."""
        share = _NEAR_FOR_COSTLY if self._is_costly else _NEAR
        pairs = zip(self.lambdas, near.lambdas, strict=True)
        return all(np.abs(new - old).max() <= share * np.abs(old).max() for new, old in pairs)

    def _uphill_cholesky(self, rows: RowsAt) -> Cholesky | None:
        """Away from the modes a row's observed information can be negative. Its size still gives a step uphill."""
        sizes = {(a, b): np.abs(weights) if a == b else 0 * weights for (a, b), weights in rows.information.items()}
        return self.design.cholesky(self.lambdas, self.design.cross(sizes))

    def _halve_until_better(self, current: Trial, step: Floats) -> Trial | None:
        largest_move = np.abs(self.design.pattern.scaled(self.lambdas, step)).max()
        if largest_move > _SAFE_MOVE:
            step = step * (_SAFE_MOVE / largest_move)
        highest = current.penalised + self.likelihood.rounding + ROUNDING_OF_SUM * abs(current.penalised)
        for _ in range(_MOST_HALVINGS):
            trial = self._trial(current.u + step)
            if trial.penalised <= highest:
                return trial
            step = step / 2
        return None


def weighted(information: dict[Pair, Floats], name: Predictor, moves: Etas) -> Floats:
    """W times `moves`: how far each row's score for one predictor falls when its predictors make these moves."""
    first, *others = (entry(information, name, other) * move for other, move in moves.items())
    return sum(others, first)


def _finite_difference(first: Floats, second: Floats) -> Floats:
    """0 where a predictor is at its limit."""
    difference = first - second
    return difference if isfinite(difference.sum()) else np.nan_to_num(difference, posinf=0, neginf=0)
