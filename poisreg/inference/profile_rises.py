"""The rise in the deviance at one point of a profile, from the likelihood itself, where its series falls short.

A coefficient's path is so near its profile that a step or two of the other parameters is enough. If few rows move far,
the steps visit only those.
"""

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.partitions import InMemory
from poisreg.engine.absorb.equations import normal_equations
from poisreg.engine.far_rows import FarRows, moves_far
from poisreg.engine.normal_equations import NormalEquations, Step
from poisreg.engine.taylor import has_pole
from poisreg.inference.profile_paths import ProfilePaths

_MOST_FAR_ROWS = 1 / 3  # of all; with more, Newton's method on all rows is quicker
_MASKS_AT_ONCE = 32  # each takes a byte for every row, so together they take as much as four columns
_CHORD_STEPS = 10  # each gains a digit or two
_NEWTON_STEPS = 4  # each search here starts so near its end that one or two are usual


def exact_rises(paths: ProfilePaths, t: Floats, places: Integers, tolerances: Floats, dispersion: float) -> Floats:
    """For the coefficients at `places`, each at its t and to within its tolerance. NaN where the steps fail."""
    rises = np.full(len(places), np.nan)
    if _may_skip_near_rows(paths):
        for start in range(0, len(places), _MASKS_AT_ONCE):
            batch = slice(start, start + _MASKS_AT_ONCE)
            changes = paths.changes(t[batch], places[batch])
            for index, is_far in enumerate(
                moves_far(paths.model.problem, paths.beta, changes, tolerances[batch]), start
            ):
                if 0 < np.count_nonzero(is_far) < _MOST_FAR_ROWS * len(is_far):
                    rises[index] = _rise_from_far_rows(paths, t[index], places[index], is_far, tolerances[index])
    for index in np.flatnonzero(np.isnan(rises)).tolist():
        rises[index] = _rise_by_newton(paths, t[index], places[index], tolerances[index], dispersion)
    return rises


def _may_skip_near_rows(paths: ProfilePaths) -> bool:
    model = paths.model
    if model.absorbed or model.solution.separation or has_pole(model.problem.family):
        return False
    return isinstance(model.frame.partitions, InMemory)


def _rise_from_far_rows(paths: ProfilePaths, t: float, place: int, is_far: Mask, tolerance: float) -> float:
    """By the chord method: Newton's, with the information of the maximum throughout. NaN if that is slow."""
    problem = paths.model.problem
    rows = FarRows(problem, paths.maximum.beta, problem.blocks.in_memory()[np.flatnonzero(is_far)])
    on_line = paths.maximum.change + t * paths.line[:, place]
    # The other parameters leave the line by `aside`, which is always their step against `gradient`.
    gradient = t**2 * paths.along_line.gradient[:, place]
    aside = t**2 * paths.bend[:, place]
    for _ in range(_CHORD_STEPS):
        remainder = rows.remainder(on_line + aside)
        quadratic_part = (t**2 - aside @ gradient) / 2
        unanswered = remainder.gradient - gradient
        step, (gain,) = paths.step_of_the_others(unanswered[:, None], np.array([place]))
        if 2 * gain < tolerance:
            return float(2 * (quadratic_part + remainder.value - gain))
        gradient = remainder.gradient
        aside = aside + step.ravel()
    return np.nan


def _rise_by_newton(paths: ProfilePaths, t: float, place: int, tolerance: float, dispersion: float) -> float:
    equations = normal_equations(paths.model.problem, np.setdiff1d(paths.maximum.columns, paths.columns[place]))
    # In units of the dispersion, a step's promise errs by less than its decrement to the power 3/2.
    least_decrement = dispersion * (tolerance / dispersion) ** (2 / 3)
    last = last_newton_step(equations, paths.beta + paths.changes(t, place), least_decrement)
    return np.nan if last is None else float(last.objective - last.decrement - paths.maximum.objective)


def last_newton_step(equations: NormalEquations, beta: Floats, least_decrement: float) -> Step | None:
    """Whole Newton steps from very near a maximum, until one promises less than this. None if none soon does."""
    for _ in range(_NEWTON_STEPS):
        step = equations.solve(beta, equations.problem.likelihood.observed_terms)
        if step is None or not step.inverse.is_definite:
            return None
        if step.decrement < least_decrement:
            return step
        beta = step.beta + step.change
    return None
