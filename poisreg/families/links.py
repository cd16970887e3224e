"""Link functions, with the first two derivatives of their inverses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from poisreg.errors import ArgumentError, choose

ALMOST_ONE = 1 - 2.0**-53
_TINY = np.array(1e-150)  # keeps a mean that underflows, or has run to its limit, safe to divide by


class Link(ABC):
    name: str
    # The means that the linear predictor approaches at minus and plus infinity.
    asymptotes = (-np.inf, np.inf)
    needs_positive_eta = False

    @abstractmethod
    def linkfun(self, mu: Any) -> Any: ...

    @abstractmethod
    def linkinv(self, eta: Any) -> Any:
        """The mean, kept just inside its range."""

    @abstractmethod
    def slope(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """d mu / d eta."""

    @abstractmethod
    def bend(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """The second derivative of mu, over the first."""

    def chances(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and 1 less the mean, each with all its digits."""
        mu = self.linkinv(eta)
        return mu, 1 - mu

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """The mean for users: exactly at its limit where `eta` is infinite."""
        return np.where(np.isinf(eta), np.where(eta < 0, *self.asymptotes), self.linkinv(eta))

    def with_mean_times(self, eta: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """The linear predictor whose mean is `factor` times that of `eta`."""
        return np.asarray(self.linkfun(factor * self.mean(eta)))

    def __repr__(self) -> str:
        return self.name


class Log(Link):
    name = "log"
    asymptotes = (0.0, np.inf)

    def linkfun(self, mu: Any) -> Any:
        return np.log(mu)

    def linkinv(self, eta: Any) -> Any:
        mu = np.exp(eta)
        mu += _TINY
        return mu

    def slope(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return mu

    def bend(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.ones_like(mu)


@dataclass(frozen=True, repr=False)
class Power(Link):
    """eta = mu ** exponent."""

    exponent: float

    @property
    def name(self) -> str:  # type: ignore[override]
        names = {1.0: "identity", 0.5: "sqrt", -1.0: "inverse", -2.0: "1/mu^2"}
        return names.get(self.exponent, f"mu^{round(self.exponent, 3):g}")

    @property
    def needs_positive_eta(self) -> bool:  # type: ignore[override]
        return abs(self.exponent) != 1

    def linkfun(self, mu: Any) -> Any:
        return np.asarray(mu, dtype=float) ** self.exponent

    def linkinv(self, eta: Any) -> Any:
        return np.asarray(eta, dtype=float) ** (1 / self.exponent)

    def slope(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.ones_like(mu) if self.exponent == 1 else mu / (eta * self.exponent)

    def bend(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.zeros_like(mu) if self.exponent == 1 else (1 / self.exponent - 1) / eta


class _Probability(Link):
    asymptotes = (0.0, 1.0)
    reach: tuple[float, float]  # past these, a tail would underflow

    def _held(self, eta: Any) -> np.ndarray:
        return np.asarray(eta, dtype=float).clip(*self.reach)

    @abstractmethod
    def chances(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def linkinv(self, eta: Any) -> Any:
        return self.chances(eta)[0] * ALMOST_ONE


class Logit(_Probability):
    name = "logit"
    reach = (-300.0, 300.0)

    def linkfun(self, mu: Any) -> Any:
        return np.log(np.divide(mu, np.subtract(1, mu)))

    def chances(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(self._held(eta))
        failure = 1 / (1 + odds)
        odds *= failure
        return odds, failure

    def slope(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.multiply(*self.chances(eta))

    def bend(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 1 - 2 * mu


class Probit(_Probability):
    name = "probit"
    reach = (-24.0, 24.0)

    def linkfun(self, mu: Any) -> Any:
        return special.ndtri(mu)

    def chances(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        held = self._held(eta)
        tail = special.ndtr(-np.abs(held))
        return np.where(held < 0, tail, 1 - tail), np.where(held < 0, 1 - tail, tail)

    def slope(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * self._held(eta) ** 2) / np.sqrt(2 * np.pi)

    def bend(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return -self._held(eta)


class Cauchit(_Probability):
    name = "cauchit"
    reach = (-1e40, 1e40)

    def linkfun(self, mu: Any) -> Any:
        return np.tan(np.pi * np.subtract(mu, 0.5))

    def chances(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        held = self._held(eta)
        return np.arctan2(1, -held) / np.pi, np.arctan2(1, held) / np.pi

    def slope(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 1 / (np.pi * (1 + self._held(eta) ** 2))

    def bend(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return -2 * np.pi * self._held(eta) * self.slope(eta, mu)


class Cloglog(_Probability):
    name = "cloglog"
    reach = (-300.0, float(np.log(300)))

    def linkfun(self, mu: Any) -> Any:
        return np.log(-np.log1p(np.negative(mu)))

    def chances(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        minus_hazard = -np.exp(self._held(eta))
        return -np.expm1(minus_hazard), np.exp(minus_hazard)

    def slope(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        hazard = np.exp(self._held(eta))
        return hazard * np.exp(-hazard)

    def bend(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 1 - np.exp(self._held(eta))


_ALL = [Log(), Logit(), Probit(), Cauchit(), Cloglog(), *(Power(k) for k in (1.0, 0.5, -1.0, -2.0))]
LINKS = {link.name: link for link in _ALL}
PROBABILITY_LINKS = ("logit", "probit", "cauchit", "cloglog")


def read_link(link: str | float | Link) -> Link:
    """A link from its name, or from the exponent of R's `power`, where 0 is the log."""
    if isinstance(link, Link):
        return link
    if isinstance(link, int | float):
        if not np.isfinite(link):
            raise ArgumentError(f"The exponent of a power link must be finite, not {link}.")
        return Power(float(link)) if link else LINKS["log"]
    return LINKS[choose("link", link, LINKS)]
