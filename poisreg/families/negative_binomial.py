"""The negative binomial distribution, with theta estimated or given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.families.deviances import log_ratio, negative_binomial_half_deviance
from poisreg.families.distribution import Boundary, CountDistribution, ShapeParameter
from poisreg.families.gamma_function import digamma_remainder, for_each_count, stirling_remainder, trigamma_remainder
from poisreg.families.poisson import Poisson, saturated_log_probability
from poisreg.predictors import Derivatives, Etas

# Where mu is this many times theta, mu / (mu + theta) has lost the digits of its distance from 1.
_ROUNDS_TO_ONE = 1e6


@dataclass(frozen=True)
class NegativeBinomial(CountDistribution):
    """A Poisson count whose mean is drawn from a gamma distribution of shape theta. The variance is mu + mu^2 / theta.

    The dispersion predictor is log(theta). At theta = inf the distribution is the Poisson.
    """

    shape: ClassVar[ShapeParameter | None] = ShapeParameter(
        name="theta",
        start_range=(-4.0, 6.0),
        boundary=Boundary(
            log_shape=np.inf,
            note="The counts show no overdispersion, so theta is at its boundary, inf, and this is the Poisson fit.",
        ),
        vanishes_below=1e-6,
        note_if_vanishing=(
            "theta runs to its boundary, 0, and the count intercept to -inf with it: the positive counts follow "
            "a logarithmic series. The slopes and the fitted values still hold."
        ),
    )

    @property
    def name(self) -> str:
        return "negbin"

    @property
    def full_name(self) -> str:
        return "negative binomial"

    def theta(self, eta: Etas) -> Floats:
        """One for each row, or a single value if all rows share it."""
        log_theta = eta["dispersion"]
        is_shared = len(log_theta) > 0 and (log_theta == log_theta[0]).all()
        return np.exp(log_theta[:1] if is_shared else log_theta)

    def starting_log_shape(self, excess_variance: float) -> float:
        return float(-np.log(excess_variance))

    def log_shape_giving(self, simpler: CountDistribution) -> float | None:
        if isinstance(simpler, Poisson):
            return np.inf
        if isinstance(simpler, FixedNegativeBinomial):
            return float(np.log(simpler.given_theta))
        return None

    def log_probability(self, y: Floats, eta: Etas) -> Floats:
        theta = self.theta(eta)
        if np.isinf(theta).all():
            return Poisson(self.link).log_probability(y, eta)
        return _log_probability(y, self.mean(eta), theta)

    def derivatives_by_log_mean(self, y: Floats, eta: Etas) -> Derivatives:
        theta = self.theta(eta)
        if np.isinf(theta).all():
            return self._derivatives_at_boundary(y, eta)
        mu = self.mean(eta)
        shrunk_residual = (y - mu) / (mu + theta)
        share_of_mean = mu / (mu + theta)
        derivatives = Derivatives(
            loglik=_log_probability(y, mu, theta),
            scores={"mean": theta * shrunk_residual},
            information={("mean", "mean"): theta * share_of_mean * ((y + theta) / (mu + theta))},
        )
        if self.shape:
            digammas = _rise(digamma_remainder, y, theta)
            trigammas = _rise(trigamma_remainder, y, theta)
            score = theta * (digammas + (log_ratio(y + theta, mu + theta, y - mu) - shrunk_residual))
            second_by_theta = trigammas + shrunk_residual**2 / (y + theta)
            derivatives.scores["dispersion"] = score
            derivatives.information["dispersion", "mean"] = -derivatives.scores["mean"] * share_of_mean
            derivatives.information["dispersion", "dispersion"] = -score - theta**2 * second_by_theta
        return derivatives

    def _derivatives_at_boundary(self, y: Floats, eta: Etas) -> Derivatives:
        """The Poisson's. The likelihood is flat in log(theta) there."""
        derivatives = Poisson(self.link).derivatives_by_log_mean(y, eta)
        flat = np.zeros_like(derivatives.loglik)
        derivatives.scores["dispersion"] = flat
        derivatives.information["dispersion", "mean"] = flat
        derivatives.information["dispersion", "dispersion"] = flat
        return derivatives

    def variance(self, mu: Floats, eta: Etas) -> Floats:
        return mu + mu * mu / self.theta(eta)

    def exceeds(self, y: Floats, eta: Etas) -> Floats:
        theta = self.theta(eta)
        if np.isinf(theta).all():
            return Poisson(self.link).exceeds(y, eta)
        mu = self.mean(eta)
        tail = special.betainc(y + 1, theta, mu / (mu + theta))
        is_rounded = mu > _ROUNDS_TO_ONE * theta
        if is_rounded.any():
            return np.where(is_rounded, special.betaincc(theta, y + 1, theta / (mu + theta)), tail)
        return tail

    def at_most(self, y: Floats, eta: Etas) -> Floats:
        theta = self.theta(eta)
        if np.isinf(theta).all():
            return Poisson(self.link).at_most(y, eta)
        return special.betainc(theta, y + 1, theta / (self.mean(eta) + theta))

    def draw(self, random: np.random.Generator, eta: Etas) -> Floats:
        theta = self.theta(eta)
        if np.isinf(theta).all():
            return Poisson(self.link).draw(random, eta)
        return random.poisson(random.gamma(theta, self.mean(eta) / theta)).astype(float)


@dataclass(frozen=True)
class FixedNegativeBinomial(NegativeBinomial):
    """The negative binomial with a finite theta that is given. At the default of 1 it is the geometric."""

    given_theta: float = 1.0

    shape = None

    @property
    def name(self) -> str:
        return "geometric" if self.given_theta == 1 else "negbin"

    @property
    def given_shape(self) -> float:
        return self.given_theta

    def theta(self, eta: Etas) -> Floats:
        return np.array([self.given_theta])

    def log_shape_giving(self, simpler: CountDistribution) -> float | None:
        return None


def _log_probability(y: Floats, mu: Floats, theta: Floats) -> Floats:
    """The saturated model's, less half the deviance. Neither is a difference of huge terms."""

    def saturated(y: Floats) -> Floats:
        beyond_poisson = stirling_remainder(y + theta) - stirling_remainder(theta) - 0.5 * np.log1p(y / theta)
        return saturated_log_probability(y) + beyond_poisson

    return _for_each_row(saturated, y, theta) - negative_binomial_half_deviance(y, mu, y - mu, theta)


def _rise(function: Callable[[Floats], Floats], y: Floats, theta: Floats) -> Floats:
    """function(y + theta) - function(theta)."""
    return _for_each_row(lambda y: function(y + theta) - function(theta), y, theta)


def _for_each_row(function: Callable[[Floats], Floats], y: Floats, theta: Floats) -> Floats:
    """Rows with the same count have the same value only if they share their theta."""
    return for_each_count(function, y) if len(theta) == 1 else function(y)
