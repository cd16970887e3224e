"""The rise in the deviance at one point of a profile, from the likelihood itself, where its series falls short.

A coefficient's path is so near its profile that a few steps of the other parameters are enough. They are those of the
chord method: Newton's, with the information of the maximum throughout. If few rows move far, they visit only those.
"""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.engine.far_rows import FarRows
from poisreg.engine.problem import Problem
from poisreg.inference.profile_paths import ProfilePaths, near_cubic

_CHORD_STEPS = 12  # each gains a digit or two
_MOST_FAR_ROWS = 1 / 3  # of all; with more, it is quicker to visit all rows
_ROUNDING = 1e-15  # of the information, relative to its diagonal
_QUINTIC_TO_CUBIC = 1 / 20  # 3! / 5!, times the square of the move


class _Point(NamedTuple):
    """On a profile, if the rows that do not move far have a quadratic likelihood."""

    change: Floats  # of beta
    height: float  # half the rise in the deviance
    gradient: Floats  # of the height, by the other parameters
    near_quadratic: float  # the other rows' share of change' information change


def exact_rises(paths: ProfilePaths, t: Floats, places: Integers, tolerances: Floats) -> Floats:
    """For the coefficients at `places`, each at its t and to within its tolerance. NaN where the steps fail."""
    rises = np.full(len(places), np.nan)
    changes = paths.changes(t, places)
    if (may := _has_few_far_rows(paths, places) & _has_enough_digits(paths, changes, tolerances)).any():
        rises[may], changes[:, may] = _from_far_rows(paths, t[may], places[may], tolerances[may])
    rest = np.isnan(rises)
    rises[rest] = _from_all_rows(paths, changes[:, rest], places[rest], tolerances[rest])
    return rises


def _from_all_rows(paths: ProfilePaths, changes: Floats, places: Integers, tolerances: Floats) -> Floats:
    """One pass takes a step for every coefficient that still needs one."""
    rises = np.full(len(places), np.nan)
    lowest = paths.centre.maximum.objective - paths.centre.maximum.decrement
    going = np.arange(len(places))
    for _ in range(_CHORD_STEPS):
        if not len(going):
            break
        objectives, gradients = _objectives_and_gradients(
            paths.centre.model.problem, paths.centre.beta + changes[:, going].T
        )
        is_valid = np.isfinite(objectives) & np.isfinite(gradients).all(axis=0)
        steps, gains = paths.step_of_the_others(np.where(is_valid, gradients, 0), places[going])
        changes[:, going] += steps
        is_done = is_valid & (2 * gains < tolerances[going])
        rises[going[is_done]] = (objectives - lowest - 2 * gains)[is_done]
        going = going[is_valid & ~is_done]
    return rises


def _objectives_and_gradients(problem: Problem, betas: Floats) -> tuple[Floats, Floats]:
    """At each row of `betas`. The gradients are those of half the objective, with a column for each."""
    all_predictors = [problem.predictors(beta) for beta in betas]

    def sums_in(block: Block) -> list[tuple[float, Floats]]:
        sums = []
        for predictors in all_predictors:
            objective, scores, _ = problem.likelihood.observed_terms(block, predictors(block))
            score = problem.design.score({name: block.transposed_times(values) for name, values in scores.items()})
            sums.append((objective, -score))
        return sums

    objectives, gradients = zip(*problem.blocks.reduce(sums_in), strict=True)
    return np.array(objectives), np.column_stack(gradients)


def _has_few_far_rows(paths: ProfilePaths, places: Integers) -> Mask:
    if not (paths.centre.cells and paths.far):
        return np.zeros(len(places), bool)
    shares = paths.centre.cells.far_shares(paths.far)[places]
    return (shares > 0) & (shares < _MOST_FAR_ROWS)


def _has_enough_digits(paths: ProfilePaths, changes: Floats, tolerances: Floats) -> Mask:
    """The rows that are skipped count through the information, whose rounding must not show."""
    maximum = paths.centre.maximum
    return _ROUNDING * (maximum.information_diagonal @ np.square(changes[maximum.columns])) < tolerances


def _from_far_rows(paths: ProfilePaths, t: Floats, places: Integers, tolerances: Floats) -> tuple[Floats, Floats]:
    """The rises, which are NaN where the near rows leave doubt, and the changes of beta that the steps came to."""
    cells = paths.centre.cells
    assert cells and paths.far
    far = paths.far.of_changes(places)
    # The information changes by about the largest move, so that is the share by which a step's gain may be wrong.
    doubts = np.minimum(np.abs(t) * paths.along_line.largest_move[places], 1)
    points = []
    for index, place in enumerate(places):
        rows = cells.blocks.in_memory()[cells.far_rows(far, index)]
        points.append(_point_from_far_rows(paths, t[index], place, rows, tolerances[index] / doubts[index]))
    changes, heights, gradients, near_quadratics = (np.array(values).T for values in zip(*points, strict=True))

    errors = 2 * near_cubic(near_quadratics, cells.near_moves(changes, far))
    if len(unsure := np.flatnonzero(errors > tolerances)):
        near = paths.centre.terms_of_kept_rows(changes[:, unsure], without=far.of_changes(unsure))
        heights[unsure] += sum(near.sums.values())
        gradients[:, unsure] += near.gradient
        errors[unsure] = 2 * near_cubic(near.quadratic, near.largest_move) * _QUINTIC_TO_CUBIC * near.largest_move**2
    steps, gains = paths.step_of_the_others(gradients, places)
    is_exact = np.maximum(errors, 2 * gains * doubts) < tolerances
    return np.where(is_exact, 2 * (heights - gains), np.nan), changes + steps


def _point_from_far_rows(paths: ProfilePaths, t: float, place: int, rows: Block, least_gain: float) -> _Point:
    """Steps until one would lower the deviance by less than `least_gain`. The height is NaN if that is slow."""
    far_rows = FarRows(paths.centre.model.problem, paths.centre.maximum.beta, rows)
    # The other parameters leave the line by `aside`, which is always their step against `answered`.
    answered = t**2 * paths.along_line.gradient[:, place]
    aside = t**2 * paths.bend[:, place]
    for _ in range(_CHORD_STEPS):
        change = t * paths.line[:, place] + aside
        remainder = far_rows.remainder(paths.centre.maximum.change + change)
        gradient = remainder.gradient - answered
        step, (gain,) = paths.step_of_the_others(gradient[:, None], np.array([place]))
        if 2 * gain < least_gain:
            quadratic = float(t**2 - aside @ answered)
            return _Point(change, quadratic / 2 + remainder.value, gradient, quadratic - remainder.far_quadratic)
        answered = remainder.gradient
        aside = aside + step.ravel()
    return _Point(paths.changes(t, place), np.nan, np.zeros(len(aside)), np.nan)
