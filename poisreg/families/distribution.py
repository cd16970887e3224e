"""What a distribution of counts supplies: its probabilities and their derivatives, its start, boundary and name."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.families.links import LOG, Link
from poisreg.predictors import Derivatives, Etas, Predictor

ZERO = np.zeros(1)  # the count 0, for all rows at once
_VAST_BRACKET = 1e4  # the ratio of its ends, which plain bisection takes 13 steps to use up


class Moments(NamedTuple):
    mean: Floats
    variance: Floats


class Recession(NamedTuple):
    """The rows whose likelihood is none the worse when one predictor runs to minus, or to plus, infinity."""

    may_fall: Mask
    may_rise: Mask


class Boundary(NamedTuple):
    """An end of a shape's range, at which a simpler distribution is left."""

    log_shape: float  # inf or -inf
    note: str  # tells users that their fit lies there


class ShapeParameter(NamedTuple):
    """A positive parameter that is estimated beside the coefficients. The dispersion predictor is its log."""

    name: str
    start_range: tuple[float, float]  # of its log; beyond this the likelihood is too flat to start in
    boundary: Boundary | None = None
    # Once the counts are truncated, a shape may also run to 0. It counts as there below this value.
    vanishes_below: float = 0.0
    note_if_vanishing: str = ""


class StartingGlm(NamedTuple):
    """A GLM whose rough fit starts one predictor: Poisson for the mean, and binomial for the zero part."""

    response: Callable[[Floats], Floats]  # from the counts
    rows: Callable[[Floats], Mask] | None = None  # the rows that it is fitted to, if not all


def count_quantile(probability: Floats | float, moments: Moments, exceeds: Callable[[Floats], Floats]) -> Floats:
    """By bisection, for any distribution of counts with these moments and this P(Y > y). A settled row's y is NaN."""
    upper_tail = 1 - probability
    # By Cantelli's inequality.
    enough = np.ceil(moments.mean + np.sqrt(moments.variance * probability / upper_tail)) + 1
    too_few = np.full_like(enough, -1.0)
    while True:
        # A huge variance gives a bound that is off by many powers of ten, and then it is those that are halved.
        is_vast = enough > _VAST_BRACKET * (too_few + 2)
        middle = np.floor(np.where(is_vast, np.sqrt(too_few + 2) * np.sqrt(enough), (too_few + enough) / 2))
        is_open = (too_few < middle) & (middle < enough)
        if not is_open.any():
            return enough
        reaches = exceeds(np.where(is_open, middle, np.nan)) <= upper_tail
        enough = np.where(is_open & reaches, middle, enough)
        too_few = np.where(is_open & ~reaches, middle, too_few)


class Distribution(ABC):
    """The distribution of a count, as a function of its linear predictors `eta`."""

    # Whether the likelihood can have several maxima, so that a fit must try several starts.
    has_several_maxima: ClassVar[bool] = False
    # Whether the counts of the count part are known to be positive, as in a hurdle.
    is_truncated: ClassVar[bool] = False
    # What a zero part stands for: excess zeros beside those of the count part, or a hurdle that gives all zeros.
    is_inflated: ClassVar[bool] = False
    is_hurdle: ClassVar[bool] = False

    @property
    @abstractmethod
    def name(self) -> str:
        """As summaries and messages print it."""

    @property
    @abstractmethod
    def count(self) -> "CountDistribution":
        """The distribution of the count part, before any truncation or inflation."""

    @abstractmethod
    def with_count(self, count: "CountDistribution") -> "Distribution":
        """The same truncation or inflation of another count."""

    @property
    @abstractmethod
    def links(self) -> dict[Predictor, Link]:
        """The linear predictors in the order of their coefficients, each with its link."""

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return tuple(self.links)

    @abstractmethod
    def log_probability(self, y: Floats, eta: Etas) -> Floats: ...

    @abstractmethod
    def derivatives(self, y: Floats, eta: Etas) -> Derivatives: ...

    @abstractmethod
    def moments(self, eta: Etas) -> Moments: ...

    @abstractmethod
    def exceeds(self, y: Floats, eta: Etas) -> Floats:
        """P(Y > y), for y >= 0."""

    def at_most(self, y: Floats, eta: Etas) -> Floats:
        """P(Y <= y), for y >= 0. A distribution that can keep its digits far out in the lower tail overrides this."""
        return 1 - self.exceeds(y, eta)

    def quantile(self, probability: Floats | float, eta: Etas) -> Floats:
        """The least count whose cumulative probability reaches `probability`."""

        def exceeds_where_asked(y: Floats) -> Floats:
            """One row with a huge mean needs many more steps than the others."""
            is_asked = ~np.isnan(y)
            asked_eta = {name: np.broadcast_to(values, y.shape)[is_asked] for name, values in eta.items()}
            tails = np.full(y.shape, np.nan)
            tails[is_asked] = self.exceeds(y[is_asked], asked_eta)
            return tails

        return count_quantile(probability, self.moments(eta), exceeds_where_asked)

    def draw(self, random: np.random.Generator, eta: Etas) -> Floats:
        """One count for each row."""
        return self.quantile(random.random(len(eta["mean"])), eta)

    @abstractmethod
    def recessions(self, y: Floats) -> dict[Predictor, Recession]:
        """For the predictors whose estimates can run to infinity, the rows that allow it."""

    def informative_rows(self, y: Floats, predictor: Predictor) -> Mask:
        """The rows in whose likelihood the predictor appears at all."""
        return np.ones(len(y), bool)

    def starting_glms(self) -> dict[Predictor, StartingGlm]:
        return {"mean": StartingGlm(response=lambda y: y)}

    def headings(self) -> dict[Predictor, str]:
        """What stands above each part's coefficients in a printout."""
        return {"mean": f"Coefficients ({self.name} with {self.count.link} link):"}


@dataclass(frozen=True)
class CountDistribution(Distribution):
    """A distribution on 0, 1, 2, ... with a mean mu, and perhaps a shape.

    A new one gives `name`, `log_probability`, `derivatives_by_log_mean`, `variance` and `exceeds`. With a shape
    it also gives `shape`, `starting_log_shape` and `log_shape_giving`.
    """

    link: Link = LOG

    shape: ClassVar[ShapeParameter | None] = None

    @property
    def full_name(self) -> str:
        """As a sentence gives it, where `name` is pscl's short form."""
        return self.name

    @abstractmethod
    def derivatives_by_log_mean(self, y: Floats, eta: Etas) -> Derivatives:
        """As `derivatives` would be under the log link."""

    @abstractmethod
    def variance(self, mu: Floats, eta: Etas) -> Floats: ...

    def starting_log_shape(self, excess_variance: float) -> float:
        """The log shape at which the variance is about mu + excess_variance * mu^2, for an excess > 0."""
        return 0.0

    def log_shape_giving(self, simpler: "CountDistribution") -> float | None:
        """The log shape at which this distribution is the simpler one, if there is any. That makes them nested."""
        return None

    @property
    def given_shape(self) -> float | None:
        """A shape that is fixed, and not estimated."""
        return None

    @property
    def count(self) -> "CountDistribution":
        return self

    def with_count(self, count: "CountDistribution") -> Distribution:
        return count

    @property
    def links(self) -> dict[Predictor, Link]:
        if self.shape is None:
            return {"mean": self.link}
        return {"mean": self.link, "dispersion": LOG}

    def mean(self, eta: Etas) -> Floats:
        """mu, kept positive so that a fit can take its log."""
        return self.link.linkinv(eta["mean"])

    def moments(self, eta: Etas) -> Moments:
        mu = self.link.mean(eta["mean"])
        return Moments(mu, self.variance(mu, eta))

    def derivatives(self, y: Floats, eta: Etas) -> Derivatives:
        """The chain rule, from log(mu) to the linear predictor."""
        loglik, scores, information = self.derivatives_by_log_mean(y, eta)
        if self.link == LOG:
            return Derivatives(loglik, scores, information)
        mu = self.mean(eta)
        first = self.link.mu_eta(eta["mean"], mu) / mu  # the derivatives of log(mu) by eta
        second = first * (self.link.log_mu_eta_derivative(eta["mean"], mu) - first)
        information["mean", "mean"] = information["mean", "mean"] * first**2 - scores["mean"] * second
        if self.shape:
            information["dispersion", "mean"] = information["dispersion", "mean"] * first
        scores["mean"] = scores["mean"] * first
        return Derivatives(loglik, scores, information)

    def recessions(self, y: Floats) -> dict[Predictor, Recession]:
        if self.link != LOG:
            return {}
        return {"mean": Recession(may_fall=y == 0, may_rise=np.zeros(len(y), bool))}
