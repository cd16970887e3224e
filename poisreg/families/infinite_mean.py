"""The boundary at which a mean is infinite, as an inverse Gaussian's can be under the inverse link."""

from dataclasses import dataclass

import numpy as np

from poisreg.families.counts import Predictors
from poisreg.families.family import Family
from poisreg.families.likelihoods import GlmLikelihood, Rows, Sums
from poisreg.families.links import Power
from poisreg.families.variances import PowerOfMean


def allows_infinite_mean(family: Family) -> bool:
    """Whether a predictor of 0 gives an infinite mean, and yet a deviance with a finite value and slope."""
    link = family.link
    variance = family.spread
    if not (isinstance(link, Power) and isinstance(variance, PowerOfMean)):
        return False
    # Near 0 the deviance changes as the predictor to the power (2 - variance.power) / link.exponent.
    return link.exponent < 0 and variance.power - 2 >= -link.exponent


@dataclass(frozen=True)
class InfiniteMeanBarrier(GlmLikelihood):
    """The log-likelihood plus `barrier` times the sum of log(eta), which keeps every predictor above 0."""

    is_newton: bool = True

    def _penalty(self, eta: np.ndarray) -> float:
        return -2 * self.barrier * float(np.log(eta).sum()) if self.is_valid(eta) else np.inf

    def objective(self, rows: Rows, etas: Predictors) -> float:
        return super().objective(rows, etas) + self._penalty(etas[0])

    def derivatives(self, rows: Rows, etas: Predictors) -> Sums:
        eta = etas[0]
        deviance, [score], [[curvature]] = super().derivatives(rows, etas)
        return deviance + self._penalty(eta), [score + self.barrier / eta], [[curvature + self.barrier / eta**2]]
