"""Functions of a row's count whose mean, given the other rows, is 0; and their covariances.

They are a and b, the scores for the mean and for the variance of the row's predictor; t = E[g | y]; and the scores for
any other predictors, averaged in the same way.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.diagnostics.mixed.mixtures import Mixture, Normal, Posterior, by_precision
from poisreg.diagnostics.mixed.predictions import LeftOutCounts
from poisreg.diagnostics.moment_tests import MomentFunction
from poisreg.predictors import Predictor

# The places of the functions. The scores for any other predictors follow.
A = 0
B = 1
T = 2

# Rows whose parameters round alike share their expectations, which touches only the test's standard error.
_PARAMETER_STEP = 1 / 16
_MOST_LINES = 600


def averages(g: MomentFunction, others: list[Predictor], posterior: Posterior) -> Floats:
    """t, and the scores for the other predictors."""
    scores = [posterior.mean_of(posterior.derivatives.scores[name]) for name in others]
    return np.array([posterior.mean_of(g(posterior.y, posterior.eta)), *scores])


def _functions(g: MomentFunction, others: list[Predictor], mixture: Mixture, y: Floats) -> Floats:
    """Functions x rows, with the probability of each count in the last line."""
    near = mixture.likeliest(y)

    def of_rows(rows: Integers) -> Floats:
        some = mixture[rows]
        posterior = some.given(y[rows], Normal(near.mean[rows], near.variance[rows]))
        mean, score, weight = posterior.parabola()
        shrinkage = 1 / (1 + some.variances * weight)
        a = shrinkage * (score + weight * (mean - some.eta["mean"]))
        b = (np.square(a) - shrinkage * weight) / 2
        return np.array([a, b, *averages(g, others, posterior), posterior.probability])

    return by_precision(near.variance, of_rows)


@dataclass(frozen=True, eq=False)
class RowFunctions:
    """On a grid of counts, with a line for rows that are alike. The tables of all but a lack their parts along a."""

    tables: Floats  # functions x lines x counts
    probabilities: Floats  # lines x counts
    line_of_row: Integers
    covariances: Floats  # functions x functions x lines
    slopes_on_a: Floats  # functions x lines

    @classmethod
    def of(cls, g: MomentFunction, counts: LeftOutCounts, others: list[Predictor]) -> "RowFunctions":
        mixture = counts.mixture(g.null.model)
        lines, line_of_row = mixture.merged(counts.parabolas.copies, _PARAMETER_STEP, _MOST_LINES)
        grid, widths = lines.grid()
        on_grid = lines[np.repeat(np.arange(len(grid)), grid.shape[1])]
        values = _functions(g, others, on_grid, grid.ravel()).reshape(-1, *grid.shape)
        masses = values[-1] * widths
        probabilities = masses / np.maximum(masses.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        tables = np.where(probabilities > 0, np.nan_to_num(values[:-1]), 0)
        tables -= np.vecdot(tables, probabilities)[..., None]

        with_a = np.vecdot(tables, tables[A] * probabilities)
        slopes = np.nan_to_num(with_a / with_a[A])
        slopes[A] = 0
        tables -= slopes[..., None] * tables[A]
        covariances = np.einsum("ilc,jlc->ijl", tables * probabilities, tables)
        return cls(tables, probabilities, line_of_row, covariances, slopes)

    def covariance(self, first: int, second: int) -> Floats:
        """In each row."""
        return self.covariances[first, second][self.line_of_row]

    def along_a(self, function: int) -> Floats:
        """The slope of its regression on a, in each row."""
        return self.slopes_on_a[function][self.line_of_row]

    def along_b(self, function: int) -> Floats:
        """The slope of its regression on b, in each row."""
        return np.nan_to_num(self.covariance(function, B) / self.covariance(B, B))


class RowSum(NamedTuple):
    """The sum of one function over the observations, with a factor for each row."""

    function: int
    factors: Floats
