"""The Laplace approximation to the integral over the random effects, and its gradient.

Write A = Z Lambda. The modes u maximise loglik(fixed + Au) - |u|^2 / 2. With each row's score s and observed
information W there, the curvature is H = I + A'WA, and minus the log of the integral is about

    F = -loglik + |u|^2 / 2 + log|H| / 2

The modes move with the parameters. That leaves the first two terms as they are, since the modes maximise them, but
it changes W and so log|H|. With each row's variance h = a' H^-1 a, the chain rule gives

    t = h (dW / d eta) / 2        v = H^-1 A't        r = t - WAv - s
    dF / d fixed = r              dF / d Lambda = Z'r u' + Z's v' + Z'WZ Lambda H^-1
"""

from dataclasses import dataclass, field
from math import isfinite
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.groupings import added
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.pattern import CellMatrix, sandwiched
from poisreg.engine.laplace.random_design import RandomDesign, log_determinant_slopes
from poisreg.engine.laplace.row_likelihoods import RowLikelihood, RowsAt
from poisreg.predictors import Etas, Pair, Predictor, entry

_MOST_STEPS = 100  # Newton's method needs one to three from predicted modes, and about ten from 0
_MOST_HALVINGS = 30
_SAFE_MOVE = 3.0  # of an effect: a factor of 20 in a mean. A longer step may overshoot to where exp() is huge.
_ROUNDING = 1e-13  # of a sum over the rows, as a share of it
_ROUNDING_DECREMENT = (
    1e-8  # below this a step doubles the digits, so a decrement that stays is the rounding of huge counts
)
# With a border of this size, H takes longer to factor than the rows to pass over. An earlier H then steers the
# steps, for as long as each leaves no more than a small share of the decrement.
_COSTLY_BORDER = 150
_GOOD_PROGRESS = 0.03
# A Lambda that has changed by less than this share leaves H about as it was.
_NEAR = 1e-3
_NEAR_FOR_COSTLY = 0.1


@dataclass(eq=False, slots=True)
class Approximation:
    """F and its derivatives at one value of the parameters."""

    value: float
    by_fixed: Etas  # dF by each row's fixed part of each predictor
    by_lambdas: list[Floats]

    # Where it was taken:
    fixed: Etas
    lambdas: list[Floats]
    u: Floats
    scores: dict[Predictor, Floats]
    information: dict[Pair, Floats]
    cross: CellMatrix  # Z'WZ
    cholesky: Cholesky
    inverse: CellMatrix  # of H


class Trial(NamedTuple):
    """The rows at some value of u."""

    u: Floats
    rows: RowsAt
    penalised: float  # -loglik + |u|^2 / 2


class Modes(NamedTuple):
    trial: Trial
    score_sums: Floats  # Z's
    gradient: Floats  # of the penalised log-likelihood, which is as near 0 as the tolerance asks
    step: Floats  # the Newton step that is left
    cross: CellMatrix
    cholesky: Cholesky


@dataclass(eq=False)
class Laplace:
    design: RandomDesign
    likelihood: RowLikelihood
    is_levelled: bool = field(default=False, kw_only=True)  # see `Cholesky`

    def at(
        self, fixed: Etas, lambdas: list[Floats], near: Approximation | None, tolerance: float
    ) -> Approximation | None:
        """None means that no modes were found. `tolerance` is for their Newton decrement."""
        modes = self.modes(fixed, lambdas, near, tolerance)
        return modes and self.around(modes, fixed, lambdas)

    def around(
        self,
        modes: Modes,
        fixed: Etas,
        lambdas: list[Floats],
        stretch: Floats | None = None,
        pull: Floats | float = 0.0,
    ) -> Approximation:
        """Quadrature gives `stretch` and `pull`: how much more its value depends on each log(H), and on each mode."""
        design = self.design
        pattern = design.pattern
        trial = modes.trial
        modes.cholesky.is_levelled = self.is_levelled
        inverse = modes.cholesky.inverse_on_pattern()
        stretched: CellMatrix = inverse
        if stretch is not None:
            stretched = {pair: stretch * blocks for pair, blocks in inverse.items()}
        scores, information, t = trial.rows.completed(design.row_variances(sandwiched(lambdas, stretched)))
        # Taking off the step that is left gives the scores of the exact modes. Large counts would magnify the error.
        v = modes.cholesky.solve(self.scaled_sums(lambdas, t) - pull) - modes.step
        moves = design.times(pattern.scaled(lambdas, v))
        r: Etas = {name: t[name] - weighted(information, name, moves) - scores[name] for name in fixed}

        by_lambdas = log_determinant_slopes(lambdas, modes.cross, stretched)
        pattern.add_outer_products(by_lambdas, design.transposed_times(r), trial.u)
        pattern.add_outer_products(by_lambdas, modes.score_sums, v)
        # The last term is what that step would change.
        value = trial.penalised + modes.cholesky.log_determinant / 2 + modes.gradient.dot(v + modes.step / 2)
        return Approximation(
            value,
            r,
            by_lambdas,
            fixed,
            lambdas,
            trial.u,
            scores,
            information,
            modes.cross,
            modes.cholesky,
            inverse,
        )

    def scaled_sums(self, lambdas: list[Floats], values: dict[Predictor, Floats]) -> Floats:
        """A'v."""
        return self.design.pattern.scaled([factor.T for factor in lambdas], self.design.transposed_times(values))

    # The modes

    def modes(self, fixed: Etas, lambdas: list[Floats], near: Approximation | None, tolerance: float) -> Modes | None:
        """Newton's method for u."""
        design = self.design
        transposed = [factor.T for factor in lambdas]
        trial, steering = self._start(fixed, lambdas, near)
        if not isfinite(trial.penalised):
            return None
        may_reuse = design.pattern.border_size >= _COSTLY_BORDER
        previous_decrement = np.inf
        for _ in range(_MOST_STEPS):
            score_sums = design.transposed_times(trial.rows.scores)
            gradient = design.pattern.scaled(transposed, score_sums) - trial.u
            step = steering.solve(gradient) if may_reuse and steering else None
            if step is None or not tolerance < step.dot(gradient) < _GOOD_PROGRESS * previous_decrement:
                cross = design.cross(trial.rows.information)
                cholesky = design.cholesky(lambdas, cross)
                steering = cholesky or self._uphill_cholesky(lambdas, trial.rows)
                if steering is None:
                    return None
                step = steering.solve(gradient)
                decrement = step.dot(gradient)
                is_rounding = previous_decrement / 2 < decrement < _ROUNDING_DECREMENT
                if decrement <= tolerance or is_rounding:
                    return Modes(trial, score_sums, gradient, step, cross, cholesky) if cholesky else None
            previous_decrement = step.dot(gradient)
            following = self._halve_until_better(fixed, lambdas, trial, step)
            if following is None:
                return None
            trial = following
        return None

    def _trial(self, fixed: Etas, lambdas: list[Floats], u: Floats) -> Trial:
        random = self.design.times(self.design.pattern.scaled(lambdas, u))
        rows = self.likelihood.at(added(fixed, random))
        return Trial(u, rows, u.dot(u) / 2 - rows.loglik)

    def _start(self, fixed: Etas, lambdas: list[Floats], near: Approximation | None) -> tuple[Trial, Cholesky | None]:
        """The modes if each row's log-likelihood were the parabola that it is `near`; or else 0."""
        design = self.design
        cholesky = near and (near.cholesky if self._may_steer(near, lambdas) else design.cholesky(lambdas, near.cross))
        if not (near and cholesky):
            return self._trial(fixed, lambdas, np.zeros(design.pattern.size)), None

        falls: Etas = {name: _finite_difference(near.fixed[name], fixed[name]) for name in fixed}
        lambda_falls = [old - new for old, new in zip(near.lambdas, lambdas, strict=True)]
        if any(fall.any() for fall in lambda_falls):
            falls = added(falls, design.times(design.pattern.scaled(lambda_falls, near.u)))
        scores: Etas = {name: near.scores[name] + weighted(near.information, name, falls) for name in design.predictors}
        predicted = self._trial(fixed, lambdas, near.u + cholesky.solve(self.scaled_sums(lambdas, scores) - near.u))
        # A long move can carry the prediction so far that every row is fitted badly.
        if predicted.penalised < near.value + len(near.by_fixed["mean"]):
            return predicted, cholesky
        at_zero, _ = self._start(fixed, lambdas, None)
        return (predicted, cholesky) if predicted.penalised < at_zero.penalised else (at_zero, None)

    def _may_steer(self, near: Approximation, lambdas: list[Floats]) -> bool:
        """Whether the H of a point nearby is close enough to the new one to predict the modes."""
        share = _NEAR_FOR_COSTLY if self.design.pattern.border_size >= _COSTLY_BORDER else _NEAR
        return all(
            np.abs(new - old).max() <= share * np.abs(old).max() for new, old in zip(lambdas, near.lambdas, strict=True)
        )

    def _uphill_cholesky(self, lambdas: list[Floats], rows: RowsAt) -> Cholesky | None:
        """Away from the modes a row's observed information can be negative. Its size still gives a step uphill."""
        sizes = {(a, b): np.abs(weights) if a == b else 0 * weights for (a, b), weights in rows.information.items()}
        return self.design.cholesky(lambdas, self.design.cross(sizes))

    def _halve_until_better(self, fixed: Etas, lambdas: list[Floats], current: Trial, step: Floats) -> Trial | None:
        largest_move = np.abs(self.design.pattern.scaled(lambdas, step)).max()
        if largest_move > _SAFE_MOVE:
            step = step * (_SAFE_MOVE / largest_move)
        highest = current.penalised + self.likelihood.rounding + _ROUNDING * abs(current.penalised)
        for _ in range(_MOST_HALVINGS):
            trial = self._trial(fixed, lambdas, current.u + step)
            if trial.penalised <= highest:
                return trial
            step = step / 2
        return None


def weighted(information: dict[Pair, Floats], name: Predictor, moves: Etas) -> Floats:
    """How far each row's score for one predictor falls when its predictors make these moves."""
    first, *others = (entry(information, name, other) * move for other, move in moves.items())
    return sum(others, first)


def _finite_difference(first: Floats, second: Floats) -> Floats:
    """0 where a predictor is at its limit."""
    difference = first - second
    return difference if isfinite(difference.sum()) else np.nan_to_num(difference, posinf=0, neginf=0)
