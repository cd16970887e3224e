"""The profiles of a zero-inflated Poisson model with a factor in both parts, by brute force and without poisreg.

Each level has a log mean and odds of inflation. The odds may be 0, so a bounded optimiser reaches that limit and leaves
it again. The held level and the first one start from the best point of a grid.
"""

import numpy as np
from scipy import optimize, special

LOG_MEANS = np.linspace(-5, 5, 81)
LOG_ODDS = np.array([-30, *np.linspace(-10, 8, 55), 25])
TINY = 1e-300


def logliks(y, log_mean, odds):
    mean = np.exp(log_mean)
    at_zero = np.log(odds + np.exp(-mean) + TINY)
    return np.where(y == 0, at_zero, y * log_mean - mean - special.gammaln(y + 1)) - np.log1p(odds)


class ByGrid:
    """`y ~ x + factor(g)`. The rows that are not `may_be_inflated` have odds of 0."""

    def __init__(self, data, may_be_inflated=True):
        self.y = data.y.to_numpy(float)
        self.x = data.x.to_numpy()
        self.g = data.g.to_numpy()
        self.may_be_inflated = np.broadcast_to(may_be_inflated, len(data))
        self.levels = self.g.max() + 1
        self.has_events = np.bincount(self.g, self.y) > 0
        start = np.concatenate([np.zeros(2 + self.levels), np.full(self.levels, 0.3)])
        self.deviance, self.estimates = self._minimum(start)

    def rise(self, part, level, value):
        """In the deviance, with a level's coefficient in one part held at `value`."""
        start = self.estimates.copy()
        _, log_means, odds = self._split(start)
        pair = [0, level]
        if part == "count":
            tables = self._table(0, LOG_MEANS, LOG_ODDS), self._table(level, LOG_MEANS + value, LOG_ODDS)
            best = sum(table.max(axis=1) for table in tables).argmax()
            log_means[pair] = LOG_MEANS[best] + np.array([0, value])
            odds[pair] = [np.exp(LOG_ODDS[table[best].argmax()]) for table in tables]
        else:
            grid = np.union1d(LOG_ODDS, LOG_ODDS - value)
            tables = self._table(0, LOG_MEANS, grid), self._table(level, LOG_MEANS, grid + value)
            best = sum(table.max(axis=0) for table in tables).argmax()
            log_means[pair] = [LOG_MEANS[table[:, best].argmax()] for table in tables]
            odds[pair] = np.exp(grid[best] + np.array([0, value]))
        return self._minimum(start, (part, level, value))[0] - self.deviance

    def _split(self, parameters):
        """The two slopes are scaled, so that all parameters are about equally well determined."""
        slopes, log_means, odds = np.split(parameters, [2, 2 + self.levels])
        return slopes / np.sqrt(self.levels), log_means, odds

    def _table(self, level, log_means, log_odds):
        rows = self.g == level
        (count_slope, zero_slope), _, _ = self._split(self.estimates)
        odds = np.exp(log_odds[:, None] + zero_slope * self.x[rows]) * self.may_be_inflated[rows]
        return logliks(self.y[rows], log_means[:, None, None] + count_slope * self.x[rows], odds).sum(axis=2)

    def _minimum(self, start, held=(None, 0, 0.0)):
        bounds = [(None, None)] * 2 + [(-30, 30)] * self.levels + [(0, None)] * self.levels
        options = {"ftol": 1e-16, "gtol": 1e-6, "maxiter": 3000}
        result = optimize.minimize(self._deviance, start, held, jac=True, bounds=bounds, options=options)
        return result.fun, result.x

    def _deviance(self, parameters, part, level, value):
        """With its gradient. A level of only zeros is fitted perfectly, unless it is tied to another."""
        (count_slope, zero_slope), log_means, odds = self._split(parameters.copy())
        leader, follower = (0, level) if part == "count" or value < 0 else (level, 0)
        ratio = np.exp(-abs(value))
        if part == "count":
            log_means[follower] = log_means[leader] + value
        if part == "zero":
            odds[follower] = odds[leader] * ratio
        is_counted = self.has_events[self.g] | (np.isin(self.g, [0, level]) & (part is not None))

        log_mean = log_means[self.g] + count_slope * self.x
        odds_factor = np.exp(zero_slope * self.x) * self.may_be_inflated
        row_odds = odds[self.g] * odds_factor
        mean = np.exp(log_mean)
        at_zero = row_odds + np.exp(-mean) + TINY
        by_log_mean = is_counted * np.where(self.y == 0, -mean * np.exp(-mean) / at_zero, self.y - mean)
        by_odds = is_counted * ((self.y == 0) / at_zero - 1 / (1 + row_odds))
        of_slopes = np.array([self.x @ by_log_mean, self.x @ (by_odds * row_odds)]) / np.sqrt(self.levels)
        of_log_means = np.bincount(self.g, by_log_mean)
        of_odds = np.bincount(self.g, by_odds * odds_factor)
        if part is not None:
            of_tied, factor = (of_log_means, 1) if part == "count" else (of_odds, ratio)
            of_tied[leader] += factor * of_tied[follower]
            of_tied[follower] = 0
        gradient = np.concatenate([of_slopes, of_log_means, of_odds])
        return -2 * is_counted @ logliks(self.y, log_mean, row_odds), -2 * gradient
