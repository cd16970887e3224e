"""Refits of a model with some parameters held. Deviance tables and profiles are made of these."""

from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.engine.absorb.free import with_rank_of_all_rows
from poisreg.engine.absorb.separated import with_separation
from poisreg.engine.control import Control
from poisreg.engine.maximise import maximise_by_newton
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Solution, better
from poisreg.errors import FitError, warn
from poisreg.models.count_search import CountSearch
from poisreg.models.maxima import MaximaSearch
from poisreg.models.model import Model

_MOST_HELD_FOR_START = 500  # the quadratic approximation solves a system of that size, which then costs a refit


def refit_without(model: Model, held: Integers, start: Floats | None = None) -> Solution:
    """The fit without the columns in `held`. Its objective is NaN if it does not converge."""
    if not len(held):
        return model.solution
    solution = None
    if not model.glm:
        # Such a likelihood need not be concave. Searching as a new fit would keeps tables and fits in step.
        solution = _as_a_new_fit(model, np.delete(model.problem.design.columns, held))
    if not (solution and solution.converged):
        solution = better(solution, refit_holding(model, held, 0.0, start))
    if solution is None:
        raise FitError(f"A smaller model has no valid coefficients under the {model.family.link} link.")
    if not solution.converged:
        warn("A smaller model did not converge, so its tests are NaN. Raise Control(maxit=).")
        return replace(solution, objective=np.nan)
    return with_rank_of_all_rows(model.problem, solution)


def refit_holding(model: Model, held: Integers, values: Floats | float, start: Floats | None = None) -> Solution | None:
    """The nearest maximum with some parameters held at `values`.

    None means that no valid coefficients were found. A solution that has not converged is no maximum.
    """
    if start is None:
        start = _quadratic_start(model, held, values)
    beta = np.zeros(model.parameters.size) if start is None else start.copy()
    beta[held] = values
    columns = np.delete(model.problem.design.columns, held)
    separation = model.solution.separation
    if not (separation and _keeps_limit(model, held)):
        return _maximise_or_restart(model, model.problem.without_directions(), columns, beta, start is not None)

    free = separation.free.columns
    solution = _maximise_or_restart(model, model.problem, np.setdiff1d(columns, free), beta, start is not None)
    if solution is None:
        return None
    return replace(solution, estimated=np.union1d(solution.estimated, free), separation=separation)


def highest_refit_holding(model: Model, held: Integers, values: Floats) -> Solution | None:
    """As `refit_holding`, but the highest of all maxima that can be found, be it finite or not."""
    search = _maxima_search(model)
    if search is None:
        return refit_holding(model, held, values)
    beta = np.zeros(model.parameters.size)
    beta[held] = values
    return search.highest(np.delete(model.problem.design.columns, held), beta)


def with_levels_refitted(model: Model, beta: Floats) -> Floats:
    """`beta` with the effects of any absorbed levels at their maximum, given its other parameters."""
    if not model.absorbed:
        return beta
    levels = model.problem.design.columns[model.absorbed.span]
    solution = maximise_by_newton(model.problem.without_directions(), levels, beta, model.control)
    return solution.beta if solution else beta


def other_maxima(model: Model) -> list[Model]:
    """The fits at the likelihood's other known maxima, those at infinity included."""
    search = _maxima_search(model)
    if search is None or model.maxima is None:
        return []
    return [at_its_limit(model, solution) for solution in search.all_others(model.maxima)]


def at_its_limit(model: Model, solution: Solution) -> Model:
    """The model at another solution of its design, which may lie on the way to infinity."""

    def refit(problem: Problem, columns: Integers, start: Floats, control: Control) -> Solution | None:
        return replace(model, control=control).maximise(problem, columns, start, has_start=True)

    problem, solution = with_separation(model.problem.without_directions(), solution, model.control, refit)
    return replace(model, problem=problem, solution=solution, maxima=None)


def _maxima_search(model: Model) -> MaximaSearch | None:
    distribution = model.distribution
    if not (distribution and distribution.has_several_maxima) or model.random_effects:
        return None
    search = CountSearch(model.problem.without_directions(), distribution, model.control)
    return MaximaSearch(search, model.parameters.terms)


def _as_a_new_fit(model: Model, columns: Integers) -> Solution | None:
    if search := _maxima_search(model):
        return search.fit(columns)
    return model.maximise(model.problem.without_directions(), columns, np.zeros(model.parameters.size), has_start=False)


def _keeps_limit(model: Model, held: Integers) -> bool:
    """Whether any separated rows still reach their limit, as they do if only finite parameters are held."""
    return not model.solution.separation or not np.isin(held, model.parameters.unbounded).any()


def _maximise_or_restart(
    model: Model, problem: Problem, columns: Integers, beta: Floats, has_start: bool
) -> Solution | None:
    solution = model.maximise(problem, columns, beta, has_start)
    if not has_start or (solution and solution.converged):
        return solution
    beta[columns] = 0
    return better(solution, model.maximise(problem, columns, beta, has_start=False))


def _quadratic_start(model: Model, held: Integers, values: Floats | float) -> Floats | None:
    """The maximum of the likelihood's quadratic approximation, given the held values."""
    solution = model.solution
    if not _keeps_limit(model, held) or solution.on_boundary or len(held) > _MOST_HELD_FOR_START:
        return None
    is_regular = model.parameters.is_regular[held]
    shifts = (solution.beta[held] - values)[is_regular].astype(float)
    covariances = solution.inverse.columns(held[is_regular])
    try:
        return solution.beta - covariances @ np.linalg.solve(covariances[held[is_regular]], shifts)
    except np.linalg.LinAlgError:
        return None
