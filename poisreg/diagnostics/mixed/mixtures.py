"""A count whose parameter (its log mean or its logit) is normal, as it is where only the other rows are known.

For a Poisson count that is the Poisson-lognormal distribution. Everything here is an integral over the parameter, which
is taken at nodes around its most likely value given the count.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.arrays import Floats, Integers, Mask
from poisreg.diagnostics.null_distributions import BinomialNull, CountNull
from poisreg.families.distribution import Moments
from poisreg.families.tails import LogTails
from poisreg.predictors import Derivatives, Etas

# The nodes of Gauss-Hermite quadrature that give a mean to about 1e-4, up to each variance of the parameter.
_NODES_BY_VARIANCE = {0.003: 3, 0.05: 5, 0.4: 9, np.inf: 15}
_ROWS_AT_ONCE = 4096
_NEWTON_STEPS = 4  # from the count's own parameter; the nodes need only a rough centre
_REACH = 6.0  # standard deviations of the parameter
_TAIL_STEP = 0.35  # of the trapezoid rule for a tail, which is then good to 1e-4
_GRID_SIZE = 48  # the counts that stand for a distribution
_GRID_REACH = 4.0  # standard deviations of the parameter; the count's own spread comes on top


class Normal(NamedTuple):
    """One for each row."""

    mean: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Posterior:
    """The parameter given the count. Each table has a line for each node, and a column for each row."""

    y: Floats  # this, `eta` and `derivatives` are such tables, laid end to end
    eta: Etas
    derivatives: Derivatives
    weights: Floats  # of the nodes, under the normal approximation that they were placed by
    log_ratios: Floats  # of the joint density of the parameter and the count, to that approximation

    @cached_property
    def _terms(self) -> Floats:
        return self.weights * np.nan_to_num(np.exp(self.log_ratios - self.log_ratios.max(axis=0)))

    @cached_property
    def _chances(self) -> Floats:
        return self._terms / np.maximum(self._terms.sum(axis=0), np.finfo(float).tiny)

    @property
    def probability(self) -> Floats:
        """Of each row's count."""
        return np.nan_to_num(self._terms.sum(axis=0) * np.exp(self.log_ratios.max(axis=0)))

    def mean_of(self, values: Floats) -> Floats:
        means = np.einsum("kn,kn->n", self._chances, values.reshape(self._chances.shape))
        return np.where(np.isfinite(means), means, 0)

    def parabola(self) -> Floats:
        """The mean of the parameter; and the slope there and the curvature of the parabola that would, in place of the
        count's log-likelihood, give the parameter the same mean and variance. It comes from regressing the score."""
        mean = self.mean_of(self.eta["mean"])
        deviations = (self.eta["mean"].reshape(self._chances.shape) - mean).ravel()
        scores = self.derivatives.scores["mean"]
        weights = -self.mean_of(scores * deviations) / self.mean_of(np.square(deviations))
        return np.array([mean, self.mean_of(scores), np.nan_to_num(weights)])


@cache
def _hermite_rule(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights for the mean of a function of a standard normal variable, as columns."""
    nodes, weights = special.roots_hermitenorm(count)
    return nodes[:, None], (weights / weights.sum())[:, None]


def by_precision(variances: Floats, visit: Callable[[Integers], Floats], sets: Integers | None = None) -> Floats:
    """The columns that `visit` gives for some rows at a time, which need equally many nodes and fit in the cache.

    Rows with the same number in `sets` come together, and side by side.
    """
    sets = np.arange(len(variances)) if sets is None else sets
    largest = np.zeros(sets.max() + 1)
    np.maximum.at(largest, sets, variances)
    classes = np.searchsorted(list(_NODES_BY_VARIANCE), largest)[sets]
    order = np.lexsort([sets, classes])
    starts = np.flatnonzero(np.diff(sets[order], prepend=-1))
    is_cut = (np.diff(starts // _ROWS_AT_ONCE) > 0) | (np.diff(classes[order[starts]]) > 0)
    pieces = np.split(order, starts[1:][is_cut])
    results = np.concatenate([visit(rows) for rows in pieces], axis=-1)
    in_order = np.empty_like(results)
    in_order[..., order] = results
    return in_order


def _rule_for(variances: Floats) -> tuple[Floats, Floats]:
    largest = variances.max()
    return _hermite_rule(next(count for bound, count in _NODES_BY_VARIANCE.items() if not largest > bound))


@dataclass(frozen=True, eq=False)
class Mixture:
    null: CountNull | BinomialNull
    eta: Etas  # its "mean" is that of the normal parameter
    variances: Floats  # of the parameter

    def __getitem__(self, rows: Integers | Mask) -> "Mixture":
        return Mixture(self.null, {name: values[rows] for name, values in self.eta.items()}, self.variances[rows])

    def at_nodes(self, nodes: Floats) -> Etas:
        """The parameters for a table of nodes x rows, laid end to end."""
        others: Etas = {name: np.tile(values, len(nodes)) for name, values in self.eta.items() if name != "mean"}
        return others | {"mean": nodes.ravel()}

    def _log_densities(self, nodes: Floats) -> Floats:
        return -(np.square(nodes - self.eta["mean"]) / self.variances + np.log(2 * np.pi * self.variances)) / 2

    def mean_of(self, function: Callable[[Etas], Floats]) -> Floats:
        """Of a smooth function of the parameters, which may give several values for each row."""

        def of_rows(rows: Integers) -> Floats:
            some = self[rows]
            standard, weights = _rule_for(4 * some.variances)  # a variance grows as the square of the mean
            values = function(some.at_nodes(some.eta["mean"] + np.sqrt(some.variances) * standard))
            return (weights * values.reshape(*values.shape[:-1], len(standard), -1)).sum(axis=-2)

        return by_precision(self.variances, of_rows)

    def moments(self) -> tuple[Moments, Floats]:
        """The count's mean and variance, and the part of that variance which comes from not knowing the parameter."""

        def powers(eta: Etas) -> Floats:
            mean, variance = self.null.moments(eta)
            return np.array([mean, np.square(mean), variance])

        mean, mean_square, variance = self.mean_of(powers)
        of_parameter = np.maximum(mean_square - np.square(mean), 0)
        return Moments(mean, variance + of_parameter), of_parameter

    def likeliest(self, y: Floats) -> Normal:
        """The normal approximation to the parameter given the count, by Newton's method."""
        centre = self.null.saturated(y, self.eta)
        for _ in range(_NEWTON_STEPS):
            _, scores, information = self.null.derivatives(y, self.eta | {"mean": centre})
            variance = 1 / (1 / self.variances + np.maximum(np.nan_to_num(information["mean", "mean"]), 0))
            centre = centre + variance * (np.nan_to_num(scores["mean"]) - (centre - self.eta["mean"]) / self.variances)
        return Normal(centre, variance)

    def given(self, y: Floats, near: Normal) -> Posterior:
        """By adaptive Gauss-Hermite quadrature around an approximation."""
        standard, weights = _rule_for(near.variance)
        nodes = near.mean + np.sqrt(near.variance) * standard
        counts = np.tile(y, len(nodes))
        eta = self.at_nodes(nodes)
        derivatives = self.null.derivatives(counts, eta)
        log_approximation = -(np.square(standard) + np.log(2 * np.pi * near.variance)) / 2
        log_ratios = derivatives.loglik.reshape(nodes.shape) + self._log_densities(nodes) - log_approximation
        return Posterior(counts, eta, derivatives, weights, log_ratios)

    def tails(self, y: Floats) -> LogTails:
        """A tail of a large count turns from 0 to 1 within a small part of the parameter's range.

        So the nodes are dense around the likeliest parameter, and spread out from there as sinh does.
        """
        near = self.likeliest(y)

        def of_rows(rows: Integers) -> Floats:
            some = self[rows]
            scale = np.sqrt(near.variance[rows])
            reach = np.abs(near.mean[rows] - some.eta["mean"]) + _REACH * np.sqrt(some.variances)
            ends = np.arcsinh(reach / scale)
            half = int(np.ceil(np.nanmax(ends) / _TAIL_STEP))
            steps = np.linspace(-1, 1, 2 * half + 1)[:, None] * ends
            nodes = near.mean[rows] + scale * np.sinh(steps)
            log_weights = special.log_softmax(some._log_densities(nodes) + np.log(np.cosh(steps)), axis=0)
            tails = np.array(self.null.tails(np.tile(y[rows], len(nodes)), some.at_nodes(nodes)))
            return special.logsumexp(tails.reshape(3, *nodes.shape) + log_weights, axis=1)

        return LogTails(*by_precision(self.variances, of_rows))

    def grid(self) -> tuple[Floats, Floats]:
        """Rows x counts: some that span each distribution, and how many counts each of them stands for.

        The first is 0. The others are evenly spaced in log(y + c), or in its like for proportions, where c makes that
        nearly the scale on which the count has a constant variance.
        """
        null = self.null
        reach = _GRID_REACH * np.sqrt(self.variances)
        lowest = np.floor(null.count_range(self.eta | {"mean": self.eta["mean"] - reach}).lowest)
        highest = np.ceil(null.count_range(self.eta | {"mean": self.eta["mean"] + reach}).highest)
        offset = 0.5 + 1 / (self.variances + null.quadratic_excess(self.eta) + np.exp(-self.eta["mean"]))
        ceiling = null.largest_count(self.eta) + offset
        least_odds, most_odds = ((end + offset) / (1 - end / ceiling) for end in (lowest, highest))
        odds = np.geomspace(least_odds, most_odds, _GRID_SIZE - 1)
        positive = np.rint((odds - offset) / (1 + odds / ceiling))
        padded = np.vstack([lowest - 1, positive, highest + 1])
        widths = (padded[2:] - padded[:-2]) / 2
        return np.vstack([np.zeros(len(lowest)), positive]).T, np.vstack([np.ones(len(lowest)), widths]).T

    def merged(self, weights: Floats, finest_step: float, most: int) -> tuple["Mixture", Integers]:
        """At most so many distributions, each the mean of rows that round alike; and that of each row."""
        is_binomial = isinstance(self.null, BinomialNull)
        coordinates: list[Floats] = [np.log(np.maximum(self.variances, finest_step**2)) / 4]
        for name, values in self.eta.items():
            coordinates.append(np.log(np.maximum(values, 1)) if is_binomial and name == "dispersion" else values)
        step = finest_step
        while True:
            keys = np.zeros(len(weights))
            for values in coordinates:
                steps = np.rint(values / step)
                keys = keys * (np.ptp(steps) + 1) + (steps - steps.min())
            distinct, line_of_row = np.unique(keys, return_inverse=True)
            if len(distinct) <= most:
                break
            step *= 2

        shares = weights + np.finfo(float).eps  # a row at its limit has no weight
        totals = np.bincount(line_of_row, shares)
        eta: Etas = {name: np.bincount(line_of_row, shares * values) / totals for name, values in self.eta.items()}
        if is_binomial:
            eta["dispersion"] = np.rint(eta["dispersion"])
        return Mixture(self.null, eta, np.bincount(line_of_row, shares * self.variances) / totals), line_of_row
