"""A shortcut for Poisson counts with random intercepts, under the log link.

The rows of a group share its effect, so they bear on it only through their total. That total is Poisson, and its
fixed predictor is the log of the sum of the rows' exp(fixed). Given the total, the rows are multinomial, which needs
no integral. So the approximation works on one row for each group.
"""

from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.laplace.approximation import Approximation, Laplace
from poisreg.engine.laplace.random_design import RandomDesign
from poisreg.engine.laplace.row_likelihoods import PoissonRows, RowLikelihood
from poisreg.predictors import Etas

_FEWEST_ROWS = 2000  # with fewer, the calls that pool them cost more than the rows
_FEWEST_ROWS_PER_GROUP = 2  # on average; pooling must at least halve the rows


class PooledPoisson(Laplace):
    """`design` and `likelihood` are those of the totals of the smallest groups."""

    def __init__(self, design: RandomDesign, rows: PoissonRows) -> None:
        self._rows = rows
        self._groups = design.pattern.groups[0]
        self._totals = self._groups.sums(rows.weighted_y)
        pooled = [grouping[self._groups.examples] for grouping in design.groupings]
        super().__init__(RandomDesign(pooled), PoissonRows(self._totals, None))

    def at(
        self, fixed: Etas, lambdas: list[Floats], near: Approximation | None, tolerance: float
    ) -> Approximation | None:
        rows = self._rows
        means = np.exp(fixed["mean"])
        if rows.weights is not None:
            means *= rows.weights
        group_means = self._groups.sums(means)
        pooled = np.log(group_means)
        of_totals = super().at({"mean": pooled}, lambdas, near, tolerance)
        if of_totals is None:
            return None
        multinomial_loglik = rows.weighted_y.dot(fixed["mean"]) - self._totals.dot(pooled)
        # Each row takes its share of the group's derivative. The array of means is reused, to save a large copy.
        by_fixed = means
        by_fixed *= self._groups.spread((of_totals.by_fixed["mean"] + self._totals) / group_means)
        by_fixed -= rows.weighted_y
        return replace(of_totals, value=of_totals.value - multinomial_loglik, by_fixed={"mean": by_fixed})


def pooled_if_possible(design: RandomDesign, likelihood: RowLikelihood) -> Laplace:
    smallest_groups = design.pattern.groups[0]
    row_count = len(smallest_groups.codes)
    is_worthwhile = row_count >= max(_FEWEST_ROWS, _FEWEST_ROWS_PER_GROUP * smallest_groups.size)
    has_only_intercepts = all(z is None for grouping in design.groupings for z in grouping.z)
    if isinstance(likelihood, PoissonRows) and is_worthwhile and has_only_intercepts and not design.pattern.border:
        return PooledPoisson(design, likelihood)
    return Laplace(design, likelihood)
