"""The names of a model's linear predictors, and values that there is one of for each.

Every model has a predictor for its `mean`. A zero-inflated or hurdle model has one for its `zero` part too. A
distribution that estimates a shape, such as the negative binomial's theta, has its log as the `dispersion`.
"""

from typing import Literal, NamedTuple, TypeAlias

from poisreg.arrays import Floats

Predictor: TypeAlias = Literal["mean", "dispersion", "zero"]
Etas: TypeAlias = dict[Predictor, Floats]  # each linear predictor's value in each row
Pair: TypeAlias = tuple[Predictor, Predictor]


def pairs(predictors: tuple[Predictor, ...]) -> list[Pair]:
    """The lower triangle of a symmetric matrix over the predictors: each with itself and with those before it."""
    return [(row, column) for place, row in enumerate(predictors) for column in predictors[: place + 1]]


def entry(triangle: dict[Pair, Floats], row: Predictor, column: Predictor) -> Floats:
    """An entry of a symmetric matrix of which only the `pairs` are kept."""
    return triangle[row, column] if (row, column) in triangle else triangle[column, row]


class Derivatives(NamedTuple):
    """Each row's log-likelihood, with its first two derivatives by the linear predictors."""

    loglik: Floats
    scores: dict[Predictor, Floats]
    information: dict[Pair, Floats]  # minus the second derivatives, for each of `pairs`
