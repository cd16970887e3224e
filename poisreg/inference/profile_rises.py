"""The rise in the deviance at one point of a profile, from the likelihood itself, where its series falls short.

A coefficient's path is so near its profile that a few steps of the other parameters are enough. They are those of the
chord method: Newton's, with the information of the maximum throughout. If few rows move far, they visit only those.

A step "answers" a gradient g: it is -information^-1 g, with the coefficient held. Its "gain" is what it takes off half
the deviance. Since the information stays the same, all steps together answer the sum of their gradients.
"""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.threads import in_order
from poisreg.engine.far_cells import FarCells
from poisreg.engine.far_rows import FarRows
from poisreg.engine.problem import Problem
from poisreg.engine.taylor import HigherTerms
from poisreg.inference.profile_paths import ProfilePaths

_CHORD_STEPS = 12  # each gains a digit or two
_MOST_FAR_ROWS = 1 / 3  # of all; with more, it is quicker to visit all rows
_FEWEST_FOR_CELLS = 8  # points; the cells' moments cost about as much as the rows' series for so many
_LONGEST_SHAPE_MOVE = 1.0  # in log(theta); beyond it the information of the maximum is no guide
_ROUNDING = 1e-15  # of the information, relative to its diagonal
# Of the near rows' series up to each degree: its error in the deviance is up to about their quadratic part, times
# their largest move to the power degree - 1, over this. That includes the steps which the missing terms ask for.
_ERROR_DIVISORS = {2: 3.0, 3: 2.0, 4: 1.0}


class _Point(NamedTuple):
    """On a profile, if the rows that do not move far have a quadratic likelihood."""

    change: Floats  # of beta
    height: float  # half the rise in the deviance
    answered: Floats  # the sum of the gradients that the steps so far have answered
    near_quadratic: float  # the near rows' share of change' information change


class _NearTerms(NamedTuple):
    """What the near rows add beyond their quadratic, with an entry or a column for each point."""

    heights: Floats
    gradients: Floats
    errors: Floats  # of the deviance


def exact_rises(paths: ProfilePaths, t: Floats, places: Integers, tolerances: Floats) -> Floats:
    """For the coefficients at `places`, each at its t and to within its tolerance. NaN where the steps fail."""
    rises = np.full(len(places), np.nan)
    changes = paths.changes(t, places)
    # The information changes by about the largest move, so that is the share by which a step's gain may be wrong.
    least_gains = tolerances / np.minimum(np.abs(t) * paths.along_line.largest_move[places], 1) / 2
    local = _has_few_far_rows(paths, places) & _has_enough_digits(paths, changes, tolerances)
    if local.any():
        found = _from_far_rows(paths, t[local], places[local], tolerances[local], least_gains[local])
        rises[local], changes[:, local] = found
    rest = np.isnan(rises)
    rises[rest], changes[:, rest] = _from_all_rows(paths, changes[:, rest], places[rest], least_gains[rest])
    return np.where(_may_be_on_plateau(paths.centre.model.problem, changes), np.nan, rises)


def _may_be_on_plateau(problem: Problem, changes: Floats) -> Mask:
    """The likelihood levels off as theta grows. Steps that overshoot to there gain nothing, as if at the maximum."""
    of_shape = changes[problem.design.spans.get("dispersion", slice(0))]
    return np.abs(of_shape).max(axis=0, initial=0) > _LONGEST_SHAPE_MOVE


def _from_all_rows(
    paths: ProfilePaths, changes: Floats, places: Integers, least_gains: Floats
) -> tuple[Floats, Floats]:
    """The rises, and the changes of beta that the steps came to. One pass takes a step for all that still gain."""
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
        is_done = is_valid & (gains < least_gains[going])
        rises[going[is_done]] = (objectives - lowest - 2 * gains)[is_done]
        going = going[is_valid & ~is_done]
    return rises, changes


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


def _from_far_rows(
    paths: ProfilePaths, t: Floats, places: Integers, tolerances: Floats, least_gains: Floats
) -> tuple[Floats, Floats]:
    """The rises, which are NaN where the near rows leave doubt, and the changes of beta that the steps came to."""
    cells = paths.centre.cells
    assert cells and paths.far
    far = paths.far.of_changes(places)
    all_rows = cells.blocks.in_memory()

    def point_from(index: int, answered: Floats, near_gradient: Floats) -> _Point:
        rows = all_rows[cells.far_rows(far, index)]
        return _point_on_profile(paths, t[index], places[index], rows, least_gains[index], answered, near_gradient)

    on_paths = t**2 * paths.along_line.gradient[:, places]  # what the bend of each path has answered

    def first_point(index: int) -> _Point:
        return point_from(index, on_paths[:, index], near_gradient=np.zeros(len(on_paths)))

    points = list(in_order(first_point, range(len(places)), paths.centre.threads))
    changes = np.column_stack([point.change for point in points])
    near = _near_terms(paths, far, changes, np.array([point.near_quadratic for point in points]), tolerances)
    near_steps, near_gains = paths.step_of_the_others(near.gradients, places)

    rises = np.full(len(places), np.nan)
    for index in np.flatnonzero(near.errors < tolerances).tolist():
        point = points[index]
        near_gradient = near.gradients[:, index]
        gain = near_gains[index]
        if gain >= least_gains[index]:  # the near rows pull so hard that the far ones must be visited again
            point = point_from(index, point.answered + near_gradient, near_gradient)
            gain = 0.0
        near_height = near.heights[index] + near_gradient @ (point.change - changes[:, index])
        rises[index] = 2 * (point.height + near_height - gain)
    return rises, changes + near_steps


def _point_on_profile(
    paths: ProfilePaths,
    t: float,
    place: int,
    rows: Block,
    least_gain: float,
    answered: Floats,
    near_gradient: Floats,
) -> _Point:
    """Steps on the far `rows` until one would gain less than `least_gain`. The height is NaN if that is slow."""
    maximum = paths.centre.maximum
    far_rows = FarRows(paths.centre.model.problem, maximum.beta, rows)
    # The other parameters leave the line by `aside`, which is always their step against `answered`.
    aside = paths.step_of_the_others(answered[:, None], np.array([place]))[0].ravel()
    for _ in range(_CHORD_STEPS):
        change = t * paths.line[:, place] + aside
        remainder = far_rows.remainder(maximum.change + change)
        gradient = remainder.gradient + near_gradient - answered
        step, (gain,) = paths.step_of_the_others(gradient[:, None], np.array([place]))
        quadratic = float(t**2 - aside @ answered)  # change' information change, over all rows
        answered = answered + gradient
        aside = aside + step.ravel()
        if gain < least_gain:
            # The gain includes the near rows' part of the step, which is for the caller to add.
            height = quadratic / 2 + remainder.value - gain - float(near_gradient @ step.ravel())
            return _Point(change + step.ravel(), height, answered, quadratic - remainder.far_quadratic)
    return _Point(paths.changes(t, place), np.nan, answered, np.nan)


def _near_terms(
    paths: ProfilePaths, far: FarCells, changes: Floats, quadratics: Floats, tolerances: Floats
) -> _NearTerms:
    """From the shortest series that is likely to be enough, which may be the quadratic."""
    assert paths.centre.cells
    moves = paths.centre.cells.near_moves(changes, far)
    near = _NearTerms(np.zeros(len(moves)), np.zeros(changes.shape), _series_errors(quadratics, moves, degree=2))

    def take_from(terms: HigherTerms, chosen: Integers, degree: int) -> None:
        near.heights[chosen] = sum(terms.sums.values())
        near.gradients[:, chosen] = terms.gradient
        near.errors[chosen] = _series_errors(terms.quadratic, terms.largest_move, degree)

    chosen = np.flatnonzero(near.errors > tolerances)
    if len(chosen) >= _FEWEST_FOR_CELLS and paths.centre.cell_series:
        take_from(paths.centre.cell_series.terms(changes[:, chosen], far.of_changes(chosen).in_rows), chosen, degree=4)
    degrees = np.where(_series_errors(quadratics, moves, degree=3) < tolerances, 3, 4)
    for degree in (3, 4):
        if len(chosen := np.flatnonzero((near.errors > tolerances) & (degrees == degree))):
            terms = paths.centre.terms_of_kept_rows(changes[:, chosen], degree, without=far.of_changes(chosen))
            take_from(terms, chosen, degree)
    return near


def _series_errors(quadratic: Floats, largest_move: Floats, degree: int) -> Floats:
    return np.abs(quadratic) * largest_move ** (degree - 1) / _ERROR_DIVISORS[degree]
