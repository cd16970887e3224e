"""Link functions eta = g(mu), under R's names: `linkfun` is g, `linkinv` its inverse, and `mu_eta` is d mu / d eta."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.arrays import Floats, Mask
from poisreg.errors import ArgumentError, choose

ALMOST_ONE = 1 - 2.0**-53  # the largest double below 1
# Keeps a mean that underflows, or has run to its limit, safe to square and to divide by.
_TINY_MEAN = np.array(1e-150)


class Asymptotes(NamedTuple):
    """The means that a link approaches as its linear predictor runs to minus and to plus infinity."""

    lower: float
    upper: float


class Link(ABC):
    # Power links keep this default. The one that a negative power has is told by `has_finite_asymptote`.
    asymptotes = Asymptotes(-np.inf, np.inf)

    @property
    @abstractmethod
    def name(self) -> str:
        """As R prints it."""

    @property
    def needs_positive_eta(self) -> bool:
        return False

    @abstractmethod
    def linkfun(self, mu: Floats) -> Floats: ...

    @abstractmethod
    def linkinv(self, eta: Floats) -> Floats:
        """The mean, kept just inside its range so that a fit can divide by its variance."""

    @abstractmethod
    def mu_eta(self, eta: Floats, mu: Floats) -> Floats:
        """d mu / d eta. Both arguments are given, so that each link can use the cheaper one."""

    @abstractmethod
    def log_mu_eta_derivative(self, eta: Floats, mu: Floats) -> Floats:
        """The derivative of log |mu_eta| by eta, which is the second derivative of mu over the first."""

    def mean_and_complement(self, eta: Floats) -> tuple[Floats, Floats]:
        """mu and 1 - mu, each with all its digits."""
        mu = self.linkinv(eta)
        return mu, 1 - mu

    def mean(self, eta: Floats) -> Floats:
        """The mean as users see it: exactly at its asymptote where eta is infinite."""
        return self._at_asymptotes(eta, np.array(self.linkinv(eta)))

    def _at_asymptotes(self, eta: Floats, mu: Floats) -> Floats:
        is_infinite = np.isinf(eta)
        return np.where(is_infinite, np.where(eta < 0, *self.asymptotes), mu) if is_infinite.any() else mu

    def mean_and_mu_eta(self, eta: Floats) -> tuple[Floats, Floats]:
        """`mean` and its derivative, which a link may find more quickly together."""
        mu = self.mean(eta)
        return mu, self.mu_eta(eta, mu)

    @property
    def has_finite_asymptote(self) -> bool:
        return bool(np.isfinite(self.asymptotes.lower))

    def best_at_infinity(self, y: Floats) -> tuple[Mask, Mask]:
        """The responses that are fitted best by a predictor of minus infinity, and those that are by plus infinity."""
        lowest, highest = self.asymptotes
        return y <= lowest, y >= highest

    def overshoot(self, eta: Floats) -> Floats | None:
        """How far each finite predictor lies beyond the range in which the mean follows it; None if none does."""
        return None

    def with_mean_times(self, eta: Floats, factor: Floats) -> Floats:
        """The linear predictor whose mean is `factor` times that of `eta`."""
        return self.linkfun(factor * self.mean(eta))

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, repr=False)
class Log(Link):
    name = "log"
    asymptotes = Asymptotes(0.0, np.inf)

    def linkfun(self, mu: Floats) -> Floats:
        return np.log(mu)

    def linkinv(self, eta: Floats) -> Floats:
        mu = np.exp(eta)
        mu += _TINY_MEAN
        return mu

    def mu_eta(self, eta: Floats, mu: Floats) -> Floats:
        return mu

    def log_mu_eta_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return np.ones_like(mu)


@dataclass(frozen=True, repr=False)
class Power(Link):
    """eta = mu ** exponent."""

    exponent: float

    @property
    def name(self) -> str:
        usual_names = {1.0: "identity", 0.5: "sqrt", -1.0: "inverse", -2.0: "1/mu^2"}
        return usual_names.get(self.exponent, f"mu^{round(self.exponent, 3):g}")

    @property
    def needs_positive_eta(self) -> bool:
        return abs(self.exponent) != 1

    def linkfun(self, mu: Floats) -> Floats:
        return mu**self.exponent

    def linkinv(self, eta: Floats) -> Floats:
        mu = eta ** (1 / self.exponent)
        return mu + _TINY_MEAN if self.exponent < 0 else mu

    def mean(self, eta: Floats) -> Floats:
        return eta ** (1 / self.exponent) if self.exponent < 0 else super().mean(eta)

    @property
    def has_finite_asymptote(self) -> bool:
        """Under a negative power the mean falls to 0 as the predictor grows."""
        return self.exponent < 0

    def best_at_infinity(self, y: Floats) -> tuple[Mask, Mask]:
        no_rows = np.zeros(len(y), bool)
        if self.has_finite_asymptote:
            return no_rows, y == 0
        return no_rows, no_rows

    def mu_eta(self, eta: Floats, mu: Floats) -> Floats:
        if self.exponent == 1:  # the general form would be 0 / 0 at eta = 0
            return np.ones_like(mu)
        return mu / (eta * self.exponent)

    def log_mu_eta_derivative(self, eta: Floats, mu: Floats) -> Floats:
        if self.exponent == 1:
            return np.zeros_like(mu)
        return (1 / self.exponent - 1) / eta


class ProbabilityLink(Link):
    """A link whose inverse is the distribution function of a continuous variable."""

    asymptotes = Asymptotes(0.0, 1.0)
    safe_range: tuple[float, float]  # of eta; beyond it the square of a tail probability would underflow

    def clipped(self, eta: Floats) -> Floats:
        return eta.clip(*self.safe_range)

    def overshoot(self, eta: Floats) -> Floats | None:
        lowest, highest = self.safe_range
        if lowest <= eta.min(initial=0) and eta.max(initial=0) <= highest:
            return None
        return np.where(np.isfinite(eta), eta - self.clipped(eta), 0)

    @abstractmethod
    def mean_and_complement(self, eta: Floats) -> tuple[Floats, Floats]: ...

    def linkinv(self, eta: Floats) -> Floats:
        mu, _ = self.mean_and_complement(eta)
        return np.minimum(mu, ALMOST_ONE)


@dataclass(frozen=True, repr=False)
class Logit(ProbabilityLink):
    name = "logit"
    safe_range = (-300.0, 300.0)

    def linkfun(self, mu: Floats) -> Floats:
        return np.log(mu / (1 - mu))

    def mean_and_complement(self, eta: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(self.clipped(eta))
        complement = 1 / (1 + odds)
        return odds * complement, complement

    def mu_eta(self, eta: Floats, mu: Floats) -> Floats:
        mu, complement = self.mean_and_complement(eta)
        return mu * complement

    def mean_and_mu_eta(self, eta: Floats) -> tuple[Floats, Floats]:
        mu, complement = self.mean_and_complement(eta)
        return self._at_asymptotes(eta, np.minimum(mu, ALMOST_ONE)), mu * complement

    def log_mu_eta_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return 1 - 2 * mu


@dataclass(frozen=True, repr=False)
class Probit(ProbabilityLink):
    name = "probit"
    safe_range = (-24.0, 24.0)

    def linkfun(self, mu: Floats) -> Floats:
        return special.ndtri(mu)

    def mean_and_complement(self, eta: Floats) -> tuple[Floats, Floats]:
        tail = special.ndtr(-np.abs(self.clipped(eta)))
        return np.where(eta < 0, tail, 1 - tail), np.where(eta < 0, 1 - tail, tail)

    def mu_eta(self, eta: Floats, mu: Floats) -> Floats:
        return np.exp(-0.5 * self.clipped(eta) ** 2) / np.sqrt(2 * np.pi)

    def log_mu_eta_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return -self.clipped(eta)


@dataclass(frozen=True, repr=False)
class Cauchit(ProbabilityLink):
    name = "cauchit"
    safe_range = (-1e40, 1e40)

    def linkfun(self, mu: Floats) -> Floats:
        return np.tan(np.pi * (mu - 0.5))

    def mean_and_complement(self, eta: Floats) -> tuple[Floats, Floats]:
        eta = self.clipped(eta)
        return np.arctan2(1, -eta) / np.pi, np.arctan2(1, eta) / np.pi

    def mu_eta(self, eta: Floats, mu: Floats) -> Floats:
        return 1 / (np.pi * (1 + self.clipped(eta) ** 2))

    def log_mu_eta_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return -2 * np.pi * self.clipped(eta) * self.mu_eta(eta, mu)


@dataclass(frozen=True, repr=False)
class Cloglog(ProbabilityLink):
    """eta is the log of the cumulative hazard, -log(1 - mu)."""

    name = "cloglog"
    safe_range = (-300.0, float(np.log(300)))

    def linkfun(self, mu: Floats) -> Floats:
        return np.log(-np.log1p(-mu))

    def mean_and_complement(self, eta: Floats) -> tuple[Floats, Floats]:
        hazard = np.exp(self.clipped(eta))
        return -np.expm1(-hazard), np.exp(-hazard)

    def mu_eta(self, eta: Floats, mu: Floats) -> Floats:
        hazard = np.exp(self.clipped(eta))
        return hazard * np.exp(-hazard)

    def log_mu_eta_derivative(self, eta: Floats, mu: Floats) -> Floats:
        return 1 - np.exp(self.clipped(eta))


LOG = Log()
IDENTITY = Power(1.0)
LOGIT = Logit()
PROBABILITY_LINKS: dict[str, Link] = {link.name: link for link in (LOGIT, Probit(), Cauchit(), Cloglog())}
LINKS: dict[str, Link] = {
    "log": LOG,
    **PROBABILITY_LINKS,
    **{link.name: link for link in (IDENTITY, Power(0.5), Power(-1.0), Power(-2.0))},
}


def read_link(link: str | float | Link) -> Link:
    """A link from its name, or from the exponent of R's `power`, where 0 is the log."""
    if isinstance(link, Link):
        return link
    if isinstance(link, int | float):
        if not np.isfinite(link):
            raise ArgumentError(f"The exponent of a power link must be finite, not {link}.")
        return Power(float(link)) if link else LOG
    return LINKS[choose("link", link, LINKS)]
