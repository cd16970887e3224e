"""Newton's method for many small refits side by side, each with one coefficient held."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.engine.level_series import Quadratic, quadratic_of
from poisreg.engine.levels import Columns
from poisreg.engine.poles import predictor_units
from poisreg.engine.problem import Likelihood, RowTerms
from poisreg.engine.within_levels import diagonals
from poisreg.predictors import Etas

_NEWTON_STEPS = 80  # about five are usual, and one more for each unit that a predictor has to move
LONGEST_MOVE = 1.5  # of a row's predictor in one step, in its unit; a longer one may overshoot
_LONGEST_MOVE_FAR_OUT = 0.5  # of its size, if it lies where the row's likelihood levels off
_FAR_FROM_PROFILE = 2.0  # in height; if the others can gain more, the profile's slope is a guess, so they step alone
_CONVERGED = 1e-9  # what a further step of the held coefficient would change in the height ...
_OTHERS_CONVERGED = 1e-11  # ... and one of the others, whose steps on the way to a limit understate what is left
_NEAR_GOAL = 0.1  # of a row's predictor; a profile may be flat to rounding here, and yet be steep some units away
_RIDGE = 1e-14  # of the diagonal, so that the directions which separated rows leave free cannot stop the solves
_AWAY_FROM_SADDLE = 4.0  # times Newton's step, which would leave a limit by only one unit at a time


class Parabola(NamedTuple):
    """Each profile near the present value of its coefficient."""

    value: Floats
    height: Floats
    slope: Floats
    curvature: Floats


HeldStep = Callable[[Parabola, Integers], Floats]  # how far to move the held coefficients of the refits at some places


class Maxima(NamedTuple):
    """Where the refits ended. The height is NaN for one that reached no maximum."""

    changes: Floats  # refits x parameters
    value: Floats
    height: Floats
    slope: Floats  # of the profile

    def at(self, places: Integers | Mask) -> "Maxima":
        return Maxima(*(field[places] for field in self))

    def put(self, places: Integers | Mask, maxima: "Maxima") -> None:
        for field, values in zip(self, maxima, strict=True):
            field[places] = values


@dataclass(frozen=True, eq=False)
class LevelRefits:
    """A refit's parameters are some shared coefficients, then its level's other ones, and last the held one.

    Its height has two parts. Its `rows` count through their likelihood, and all `others` through a quadratic in the
    changes of the shared coefficients. Arrays are refits x rows x parameters, or a part of that.
    """

    likelihood: Likelihood
    dispersion: float
    rows: Block  # those of all refits, end to end
    is_counted: Mask  # False in the rows that only pad a refit to the common size
    lowest_objectives: Floats  # of each row, at the maximum
    eta: Etas  # where no parameter has changed
    value: Floats  # of the held coefficient there
    columns: Columns
    others: Quadratic
    height_of_others: Floats  # the constant of that quadratic, which is 0 if it was taken about the maximum

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, places: Integers) -> Self:
        if np.array_equal(places, np.arange(len(self))):
            return self
        row_numbers = np.arange(len(self.rows)).reshape(self.is_counted.shape)
        return replace(
            self,
            rows=self.rows[row_numbers[places].ravel()],
            is_counted=self.is_counted[places],
            lowest_objectives=self.lowest_objectives[places],
            eta={name: values[places] for name, values in self.eta.items()},
            value=self.value[places],
            columns={name: values[places] for name, values in self.columns.items()},
            others=Quadratic(self.others.gradient[places], self.others.information[places]),
            height_of_others=self.height_of_others[places],
        )

    def with_only(self, parameters: Integers) -> Self:
        """The refits of some `parameters` on which no other rows bear. The rest stay as they are."""
        return replace(
            self,
            columns={name: values.take(parameters, axis=2) for name, values in self.columns.items()},
            others=Quadratic(np.empty((len(self), 0)), np.empty((len(self), 0, 0))),
        )

    def maxima(self, start: Floats, held_step: HeldStep) -> Maxima:
        """Fits the other parameters, from the changes `start`, while `held_step` takes the held one to its goal."""
        maxima = Maxima(start.copy(), *np.full((3, len(self)), np.nan))
        refits = self
        places = np.arange(len(self))  # of the refits that are still going
        changes = start
        moves_by_held = np.max([np.abs(columns[:, :, -1]).max(axis=1) for columns in self.columns.values()], axis=0)
        for _ in range(_NEWTON_STEPS):
            if not len(places):
                break
            eta = refits.predictors(changes)
            height, (gradient, information) = refits._approximation(changes, eta)
            of_others, is_concave = _made_definite(_with_ridge(information[:, :-1, :-1]))
            with_held = information[:, :-1, -1]
            # The others step by `staying` if the held one stays, plus `following` for each unit it moves.
            staying, following = -_solved(of_others, np.dstack([gradient[:, :-1], with_held])).transpose(2, 0, 1)
            gain = -np.vecdot(staying, gradient[:, :-1]) / 2  # how far `staying` lowers the height
            profile = Parabola(
                refits.value + changes[:, -1],
                height - gain,
                slope=gradient[:, -1] + np.vecdot(with_held, staying),
                curvature=information[:, -1, -1] + np.vecdot(with_held, following),
            )
            is_near_profile = is_concave & (gain < _FAR_FROM_PROFILE * self.dispersion)
            move = np.where(is_near_profile, held_step(profile, places), 0)
            change_by_move = np.abs(profile.slope * move) + np.abs(profile.curvature) * move**2
            tolerances_left = (change_by_move / _CONVERGED + gain / _OTHERS_CONVERGED) / self.dispersion

            is_near_goal = np.abs(move) * moves_by_held[places] < _NEAR_GOAL
            is_done = is_concave & is_near_goal & (tolerances_left <= 1)
            maxima.put(places[is_done], Maxima(changes, profile.value, profile.height, profile.slope).at(is_done))
            going = np.flatnonzero(~is_done & np.isfinite(height + tolerances_left))
            steps = np.column_stack([staying + move[:, None] * following, move])
            refits = refits[going]
            places = places[going]
            changes = changes[going] + refits._shortened(steps[going], {name: eta[name][going] for name in eta})
        return maxima

    def predictors(self, changes: Floats) -> Etas:
        return {name: self.eta[name] + moves for name, moves in self.moves(changes).items()}

    def moves(self, changes: Floats) -> Etas:
        """How far `changes` of the parameters move each predictor."""
        return {name: (columns @ changes[:, :, None])[:, :, 0] for name, columns in self.columns.items()}

    def heights(self, changes: Floats) -> Floats:
        return self._approximation(changes, self.predictors(changes))[0]

    def nearest_to(self, goal: Etas, weights: Floats, value: Floats | None = None) -> Floats:
        """The changes that bring the predictors nearest to `goal` by least squares, with any `value` held."""
        terms = RowTerms(
            objective=np.nan,
            scores={name: weights * np.nan_to_num(goal[name] - self.eta[name], posinf=0, neginf=0) for name in goal},
            information={(name, name): weights for name in goal},
        )
        gradient, information = quadratic_of(self.columns, terms, self.is_counted)
        if value is None:
            return -_solved(_with_ridge(information), gradient[:, :, None])[:, :, 0]
        of_held = value - self.value
        gradient = gradient[:, :-1] + information[:, :-1, -1] * of_held[:, None]
        of_others = -_solved(_with_ridge(information[:, :-1, :-1]), gradient[:, :, None])[:, :, 0]
        return np.column_stack([of_others, of_held])

    def _approximation(self, changes: Floats, eta: Etas) -> tuple[Floats, Quadratic]:
        """The height of all rows, with its derivatives."""
        end_to_end: Etas = {name: values.ravel() for name, values in eta.items()}
        objectives = self.likelihood.row_objectives(self.rows, end_to_end)
        if (overshoot := self.likelihood.family.link.overshoot(end_to_end["mean"])) is not None:
            objectives[overshoot != 0] = np.nan  # out there a row's objective stands still
        rises = objectives.reshape(self.is_counted.shape) - self.lowest_objectives
        height = rises.sum(axis=1, where=self.is_counted) / 2 + self.height_of_others
        terms = self.likelihood.observed_terms(self.rows, end_to_end)
        gradient, information = quadratic_of(self.columns, terms, self.is_counted)

        shared = slice(self.others.gradient.shape[1])
        change_in_gradient = np.vecdot(self.others.information, changes[:, None, shared])
        height += np.vecdot(self.others.gradient + change_in_gradient / 2, changes[:, shared])
        gradient[:, shared] += self.others.gradient + change_in_gradient
        information[:, shared, shared] += self.others.information
        return height, Quadratic(gradient, information)

    def _shortened(self, steps: Floats, eta: Etas) -> Floats:
        """So that no row's predictor moves further than is safe."""
        recessions = self.likelihood.recessions(self.rows.y)
        excess = np.ones(len(steps))
        for name, moves in self.moves(steps).items():
            longest = LONGEST_MOVE * (predictor_units(self.likelihood.family, eta[name]) if name == "mean" else 1)
            if recession := recessions.get(name):
                levels_off = (recession.may_fall | recession.may_rise).reshape(moves.shape)
                longest = np.fmax(longest, _LONGEST_MOVE_FAR_OUT * np.abs(eta[name]) * levels_off)
            excess = np.maximum(excess, (np.abs(moves) / longest).max(axis=1, initial=0))
        return steps / excess[:, None]


def _with_ridge(matrices: Floats) -> Floats:
    """A parameter that moves no row, as in an empty slot, gets a 1 on the diagonal. It then stays where it is."""
    diagonal = diagonals(matrices)
    return matrices + np.where(diagonal == 0, 1, _RIDGE * diagonal)[:, None, :] * np.eye(diagonal.shape[1])


def _made_definite(matrices: Floats) -> tuple[Floats, Mask]:
    """With any negative eigenvalues turned positive, so that a step goes uphill; and which matrices had none."""
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        pass
    else:
        return matrices, np.ones(len(matrices), bool)
    # They are scaled first, since a coefficient near its limit has an information below the others' rounding.
    scales = np.sqrt(np.abs(diagonals(matrices)))
    units = scales[:, :, None] * scales[:, None, :]
    correlations = np.nan_to_num(matrices / units)
    is_definite = np.linalg.eigvalsh(correlations)[:, 0] > 0
    eigenvalues, eigenvectors = np.linalg.eigh(correlations[~is_definite])
    eigenvalues = np.where(eigenvalues > 0, eigenvalues, _RIDGE - eigenvalues / _AWAY_FROM_SADDLE)
    definite = matrices.copy()
    definite[~is_definite] = (eigenvectors * eigenvalues[:, None, :]) @ eigenvectors.mT * units[~is_definite]
    return definite, is_definite


def _solved(matrices: Floats, right_sides: Floats) -> Floats:
    """NaN for a singular matrix, where NumPy would raise for all."""
    try:
        return np.linalg.solve(matrices, right_sides)
    except np.linalg.LinAlgError:
        is_singular = np.linalg.slogdet(matrices).sign == 0
        return np.linalg.solve(np.where(is_singular[:, None, None], np.nan, matrices), right_sides)
