"""The log-likelihood, score and information at any coefficients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, as_dense
from poisreg.design.block import Block
from poisreg.engine.absorb.equations import normal_equations
from poisreg.engine.normal_equations import Step, sum_terms
from poisreg.engine.problem import Direction, Problem, TermsOf
from poisreg.errors import ArgumentError
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_DIFFERENCE = 1e-4  # in standard errors; the error of a central difference is about its square
_SEPARATED_MOVE = 0.5  # a direction of separation moves each separated row by 1 or more, and no other row


def score_at(model: Model, beta: Floats) -> Floats:
    if model.random_effects:
        return model.random_effects.at_coefficients(beta).score
    problem = model.problem.without_directions()
    predictors = problem.predictors(beta)

    def score_sums(block: Block) -> dict[Predictor, Floats]:
        scores = problem.likelihood.observed_terms(block, predictors(block)).scores
        return {name: block.transposed_times(score) for name, score in scores.items()}

    return problem.design.score(problem.blocks.reduce(score_sums)) / model.dispersion


def information_at(model: Model, beta: Floats, is_observed: bool) -> Floats:
    """That of the coefficients."""
    if model.random_effects:
        return _fall_in_score(model, beta)
    problem = model.problem.without_directions()
    terms = problem.likelihood.observed_terms if is_observed else problem.likelihood.expected_terms
    if model.absorbed:
        return _information_beside_levels(problem, beta, terms) / model.dispersion
    columns = model.parameters.coefficients
    information = as_dense(sum_terms(problem, beta, terms, problem.design).information)
    return information[np.ix_(columns, columns)] / model.dispersion


def _information_beside_levels(problem: Problem, beta: Floats, terms: TermsOf) -> Floats:
    """What is left once the absorbed levels are estimated too, so that its inverse is the covariance."""
    size = problem.design.levels.start
    equations = normal_equations(problem, problem.design.columns[: problem.design.levels.stop], is_one_step=True)
    step = equations.solve(beta, terms)
    if step is None:
        return np.full((size, size), np.nan)
    estimated = step.columns[step.columns < size]
    root = np.zeros((len(estimated), size))
    root[:, estimated] = np.linalg.inv(step.inverse.root[: len(estimated)])
    if equations.aliased:  # such a column is a combination of the others
        root[:, equations.aliased.columns] = -root @ equations.aliased.null[:size]
    return root.T @ root


def _fall_in_score(model: Model, beta: Floats) -> Floats:
    """The observed information by central differences. An integrated likelihood has no expected one in closed form."""
    std_errors = np.sqrt(model.dispersion * model.solution.inverse.variances())
    information = np.zeros((len(beta), len(beta)))
    for column in model.parameters.coefficients:
        step = np.zeros(len(beta))
        step[column] = _DIFFERENCE * (std_errors[column] or 1.0)
        information[column] = (score_at(model, beta - step) - score_at(model, beta + step)) / (2 * step[column])
    columns = model.parameters.coefficients
    return (information + information.T)[np.ix_(columns, columns)] / 2


def scoring_step(model: Model, beta: Floats, columns: Integers, direction: Floats | None) -> tuple[Problem, Step]:
    """One scoring step over `columns` from a smaller model's estimate. Its decrement is the score statistic.

    If the smaller model is separated, its estimate is `beta` plus infinity times `direction`.
    """
    problem = model.problem.without_directions()
    shape = model.parameters.shape
    # A GLM's coefficients are orthogonal to theta, and a theta on its boundary has no score.
    if shape and (model.glm or np.isinf(beta[shape.column])):
        columns = columns[columns != shape.column]
    if direction is not None:
        separating = Direction(problem.design.expand(direction.astype(float)), _SEPARATED_MOVE)
        problem = replace(problem, directions=(separating,))
    step = normal_equations(problem, columns, is_one_step=True).solve(beta, problem.likelihood.reported_terms)
    if step is None or not (model.glm or step.inverse.is_definite):
        raise ArgumentError(
            "The larger model's information is not positive definite at the smaller one's estimate, so there "
            "is no score test. Use the likelihood-ratio test."
        )
    return problem, step


def history(model: Model) -> pd.DataFrame:
    """One row for each iteration."""
    parameters = model.parameters
    iterates = model.solution.history
    betas = np.array([iterate.beta for iterate in iterates], dtype=float).reshape(len(iterates), parameters.size)
    objectives = np.array([iterate.objective for iterate in iterates])

    is_estimated = np.isin(parameters.coefficients, model.solution.estimated)
    coefficients = np.where(is_estimated, betas[:, parameters.coefficients], np.nan)
    figures = {}
    if parameters.shape:
        figures[parameters.shape.name] = np.exp(betas[:, parameters.shape.column])
    if model.objective_is_deviance:
        figures["deviance"] = objectives
    else:
        figures["loglik"] = -objectives / 2
    if not model.random_effects:  # whose variances change from step to step too
        figures["score_norm"] = np.array([np.linalg.norm(score_at(model, beta)) for beta in betas])
    table = pd.concat([pd.DataFrame(coefficients, columns=parameters.names), pd.DataFrame(figures)], axis=1)
    return table.set_axis(pd.RangeIndex(1, len(iterates) + 1, name="iteration"))
