"""A count that is known to be positive."""

from dataclasses import dataclass

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.families.distribution import ZERO, CountDistribution, Distribution, Moments, Recession
from poisreg.families.links import Link
from poisreg.predictors import Derivatives, Etas, Pair, Predictor

# Below this log mean a truncated count is 1 to rounding, and its derivatives would be noise.
_LOWEST_LOG_MEAN = -32.0
HIGHEST_LOG_MEAN = 300.0  # the square of a larger mean would overflow


@dataclass(frozen=True)
class ZeroTruncated(Distribution):
    """P(Y = y) = f(y) / (1 - f(0)) for y > 0, where f is the distribution before truncation."""

    untruncated: CountDistribution

    is_truncated = True

    @property
    def name(self) -> str:
        return f"zero-truncated {self.count.name}"

    @property
    def count(self) -> CountDistribution:
        return self.untruncated

    def with_count(self, count: CountDistribution) -> "ZeroTruncated":
        return ZeroTruncated(count)

    @property
    def links(self) -> dict[Predictor, Link]:
        return self.count.links

    def headings(self) -> dict[Predictor, str]:
        return {"mean": f"Coefficients (truncated {self.count.name} with {self.count.link} link):"}

    def _chance_of_positive(self, eta: Etas) -> Floats:
        return -np.expm1(self.count.log_probability(ZERO, eta))

    def log_probability(self, y: Floats, eta: Etas) -> Floats:
        lost = _lost_by_clipping(y, eta)
        eta = _clipped(eta)
        log_probability = self.count.log_probability(y, eta) - np.log(self._chance_of_positive(eta)) + lost
        return np.where(y > 0, log_probability, -np.inf)

    def derivatives(self, y: Floats, eta: Etas) -> Derivatives:
        """Those of log f(y), and of -log(1 - f(0)) by way of those of log f(0)."""
        lost = _lost_by_clipping(y, eta)
        eta = _clipped(eta)
        at_y = self.count.derivatives(y, eta)
        at_zero = self.count.derivatives(ZERO, eta)
        positive = -np.expm1(at_zero.loglik)
        odds_of_zero = np.exp(at_zero.loglik) / positive
        corrections = {name: odds_of_zero * score for name, score in at_zero.scores.items()}
        scores: dict[Predictor, Floats] = {name: score + corrections[name] for name, score in at_y.scores.items()}
        information: dict[Pair, Floats] = {
            (a, b): at_y.information[a, b]
            + odds_of_zero * at_zero.information[a, b]
            - corrections[a] * at_zero.scores[b] / positive
            for a, b in at_y.information
        }
        return Derivatives(at_y.loglik - np.log(positive) + lost, scores, information)

    def moments(self, eta: Etas) -> Moments:
        eta = _clipped(eta)
        untruncated = self.count.moments(eta)
        positive = self._chance_of_positive(eta)
        mean = untruncated.mean / positive
        variance = untruncated.variance / positive - mean**2 * (1 - positive)
        return Moments(mean, np.maximum(variance, 0))

    def mean_and_derivatives(self, eta: Etas) -> tuple[Floats, Etas]:
        """The mean mu / (1 - f(0)), and its derivatives by the predictors."""
        is_surely_one = eta["mean"] < _LOWEST_LOG_MEAN
        eta = _clipped(eta)
        mu, mu_eta = self.count.link.mean_and_mu_eta(eta["mean"])
        at_zero = self.count.derivatives(ZERO, eta)
        positive = -np.expm1(at_zero.loglik)
        mean = mu / positive
        odds_of_zero = np.exp(at_zero.loglik) / positive
        derivatives: Etas = {name: mean * (odds_of_zero * score) for name, score in at_zero.scores.items()}
        derivatives["mean"] += mu_eta / positive
        for values in derivatives.values():
            values[is_surely_one] = 0
        return mean, derivatives

    def exceeds(self, y: Floats, eta: Etas) -> Floats:
        eta = _clipped(eta)
        return np.where(y < 1, 1.0, self.count.exceeds(y, eta) / self._chance_of_positive(eta))

    def at_most(self, y: Floats, eta: Etas) -> Floats:
        eta = _clipped(eta)
        from_one_to_y = self.count.at_most(y, eta) - self.count.at_most(ZERO, eta)
        return np.maximum(from_one_to_y, 0) / self._chance_of_positive(eta)

    def recessions(self, y: Floats) -> dict[Predictor, Recession]:
        # As the mean before truncation falls to 0, the count becomes 1 for certain.
        return {"mean": Recession(may_fall=y == 1, may_rise=np.zeros(len(y), bool))}

    def informative_rows(self, y: Floats, predictor: Predictor) -> Mask:
        return y > 0


def _clipped(eta: Etas) -> Etas:
    return eta | {"mean": eta["mean"].clip(_LOWEST_LOG_MEAN, HIGHEST_LOG_MEAN)}


def _lost_by_clipping(y: Floats, eta: Etas) -> Floats | float:
    """At tiny means P(Y = y) is proportional to mu^(y - 1), so its log keeps falling below the lowest log mean."""
    if not (eta["mean"] < _LOWEST_LOG_MEAN).any():
        return 0.0
    return (y - 1) * np.where(y > 1, np.minimum(eta["mean"] - _LOWEST_LOG_MEAN, 0), 0)
