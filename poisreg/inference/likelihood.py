"""The log-likelihood, score and information at any coefficients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.design.design import as_dense
from poisreg.engine.problem import Pin, Problem
from poisreg.engine.stepper import Point, Stepper
from poisreg.errors import ArgumentError
from poisreg.families.counts import POISSON_LOG_THETA, Count
from poisreg.families.family import negative_binomial
from poisreg.families.likelihoods import GlmLikelihood
from poisreg.models.counts import CountModel
from poisreg.models.generalised import GlmModel
from poisreg.models.model import Model

_NEGLIGIBLE_TAIL = 1e-12
_MOST_COUNTS = 100_000
_SEPARATED_MOVE = 0.5  # a direction of separation moves each separated row by 1 or more, and no other row


def loglik_at(model: Model, beta: np.ndarray) -> float:
    objective = model.unpinned.objective(beta)
    if isinstance(model, GlmModel) and np.isfinite(objective):
        return model.loglik_at(beta, model.dispersion)
    return -objective / 2


def score_at(model: Model, beta: np.ndarray) -> np.ndarray:
    problem = model.unpinned
    derivatives = problem.derivatives(beta)
    sums = problem.blocks.reduce(lambda block: [block.transposed_times(each) for each in derivatives(block)[1]])
    return problem.design.score(sums)


def information_at(model: Model, beta: np.ndarray, observed: bool) -> np.ndarray:
    problem = model.unpinned
    if isinstance(model, CountModel) and not observed:
        return _expected_information(model, beta)
    problem = problem.with_likelihood(replace(problem.likelihood, is_newton=observed))
    return as_dense(problem.sums(beta, problem.design)[2]) / model.dispersion


def _expected_information(model: CountModel, beta: np.ndarray) -> np.ndarray:
    """The variance of the score, summed over every count that has any probability."""
    problem, distribution = model.unpinned, model.distribution
    predict = problem.predictors(beta)

    def visit(block: Block) -> list[object]:
        etas = predict(block)
        highest = distribution.quantile(1 - _NEGLIGIBLE_TAIL, etas).max()
        if not highest < _MOST_COUNTS:
            raise ArgumentError('These counts are too large to sum over. Use kind="observed".')
        weights = [[np.zeros(len(block)) for _ in range(a + 1)] for a in range(len(etas))]
        for count in np.arange(highest + 1):
            y = np.full(len(block), count)
            chance = block.weighted(np.exp(distribution.log_probability(y, etas)))
            scores = distribution.derivatives(y, etas).scores
            for a, row in enumerate(weights):
                for b, total in enumerate(row):
                    total += chance * scores[a] * scores[b]
        return problem.design.cross(block, weights)

    return as_dense(problem.design.information(problem.blocks.reduce(visit)))


def scoring_point(
    model: Model, beta: np.ndarray, columns: np.ndarray, direction: np.ndarray | None
) -> tuple[Problem, Point]:
    """One scoring step over `columns` from a smaller model's estimate. Its gain is the score statistic.

    If the smaller model is separated, its estimate is `beta` plus infinity times `direction`.
    """
    problem = model.unpinned
    if isinstance(model, CountModel) and model.theta_column is not None:
        if isinstance(model.distribution, Count):
            # The mean's parameters are orthogonal to theta, so this is a GLM's test at the smaller fit's theta.
            theta = np.exp(beta[-1]) if beta[-1] < POISSON_LOG_THETA else np.inf
            likelihood = GlmLikelihood(negative_binomial(float(theta), model.family.link))
            problem, beta = Problem(problem.blocks, problem.design.predictor(0), likelihood), beta[:-1]
        if isinstance(model.distribution, Count) or beta[model.theta_column] >= POISSON_LOG_THETA:
            columns = columns[columns != model.theta_column]
    if direction is not None:
        raws = problem.design.raw(direction[: len(beta)].astype(float))
        problem = replace(problem, pins=(Pin(raws, _SEPARATED_MOVE),))
    point = Stepper(problem, columns).at(beta)
    if point is None or not (point.inverse.is_definite or not problem.likelihood.is_newton):
        raise ArgumentError(
            "The larger model's information is not positive definite at the smaller one's estimate, so there "
            "is no score test. Use the likelihood-ratio test."
        )
    return problem, point


def history(model: Model) -> pd.DataFrame:
    solution, public = model.solution, model.public
    shape = len(solution.path), len(model.estimates)
    betas = np.array([iterate.beta for iterate in solution.path], dtype=float).reshape(shape)
    aliased = ~np.isin(public, solution.estimated)
    table = pd.DataFrame(np.where(aliased, np.nan, betas[:, public]), columns=model.names)
    objectives = np.array([iterate.objective for iterate in solution.path])
    figures = {"deviance": objectives} if isinstance(model, GlmModel) else {"loglik": -objectives / 2}
    if model.theta is not None:
        log_thetas = betas[:, model.part_spans[0].stop]
        figures = {"theta": np.where(log_thetas < POISSON_LOG_THETA, np.exp(log_thetas), np.inf)} | figures
    figures["score_norm"] = np.array([np.linalg.norm(score_at(model, beta)) / model.dispersion for beta in betas])
    return pd.concat([table, pd.DataFrame(figures)], axis=1).set_axis(
        pd.RangeIndex(1, len(betas) + 1, name="iteration")
    )
