"""What zero-inflated and hurdle distributions share: a certain zero, or else a draw from the count part."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from poisreg.arrays import Floats
from poisreg.families.distribution import CountDistribution, Distribution, Moments
from poisreg.families.links import Link
from poisreg.families.truncated import HIGHEST_LOG_MEAN
from poisreg.predictors import Etas, Predictor


@dataclass(frozen=True)
class TwoPart(Distribution):
    plain_count: CountDistribution
    zero_link: Link

    @property
    @abstractmethod
    def count_part(self) -> Distribution:
        """The distribution of the rows that are no certain zero."""

    @abstractmethod
    def shares(self, eta: Etas) -> tuple[Floats, Floats]:
        """The chance of a certain zero, and the chance of a draw from the count part."""

    @property
    def count(self) -> CountDistribution:
        return self.plain_count

    def with_count(self, count: CountDistribution) -> Self:
        return replace(self, plain_count=count)

    @property
    def links(self) -> dict[Predictor, Link]:
        return self.count.links | {"zero": self.zero_link}

    def log_probability(self, y: Floats, eta: Etas) -> Floats:
        certain_zero, drawn = self.shares(eta)
        log_count_part = self.count_part.log_probability(y, with_finite_mean(eta))
        at_zero = np.log(certain_zero + drawn * np.exp(log_count_part))
        return np.where(y == 0, at_zero, np.log(drawn) + log_count_part)

    def moments(self, eta: Etas) -> Moments:
        certain_zero, drawn = self.shares(eta)
        mean, variance = self.count_part.moments(eta)
        # A row that is zero for certain needs no mean from the count part, and may have none.
        is_always_zero = np.isinf(eta["zero"]) & (drawn < certain_zero)
        mean = np.where(is_always_zero, 0, mean)
        variance = np.where(is_always_zero, 0, variance)
        return Moments(drawn * mean, drawn * (variance + certain_zero * mean**2))

    def exceeds(self, y: Floats, eta: Etas) -> Floats:
        _, drawn = self.shares(eta)
        return drawn * self.count_part.exceeds(y, eta)

    def at_most(self, y: Floats, eta: Etas) -> Floats:
        certain_zero, drawn = self.shares(eta)
        return certain_zero + drawn * self.count_part.at_most(y, eta)

    def draw(self, random: np.random.Generator, eta: Etas) -> Floats:
        _, drawn = self.shares(eta)
        is_drawn = random.random(len(drawn)) < drawn
        return np.where(is_drawn, self.count_part.draw(random, eta), 0.0)


def with_finite_mean(eta: Etas) -> Etas:
    """The mean of a row that is put down to the zero part may run to infinity, where its probabilities are 0 / 0."""
    return eta | {"mean": np.minimum(eta["mean"], HIGHEST_LOG_MEAN)}
