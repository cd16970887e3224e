"""Distributions that wrap another to change its zeros: truncated, zero-inflated and hurdle.

A wrapper's own predictor comes after those of the distribution inside it.
"""

from dataclasses import dataclass, replace

import numpy as np

from poisreg.families.counts import Count, Derivatives, Distribution, Edge, Predictors
from poisreg.families.links import Link

# A truncated count with a smaller mean is 1 to rounding, and its derivatives would be noise.
_LOWEST_TRUNCATED_LOG_MEAN = -32.0
_HIGHEST_LOG_MEAN = 300.0
_NEARLY_SURE = 1e-3


@dataclass(frozen=True)
class Truncated(Distribution):
    """The inner distribution, given that the count is positive."""

    inner: Distribution

    @property
    def predictors(self) -> int:  # type: ignore[override]
        return self.inner.predictors

    @property
    def is_truncated(self) -> bool:
        return True

    def _held(self, etas: Predictors) -> Predictors:
        return [etas[0].clip(_LOWEST_TRUNCATED_LOG_MEAN, _HIGHEST_LOG_MEAN), *etas[1:]]

    def _positive(self, held: Predictors) -> np.ndarray:
        return -np.expm1(self.inner.log_probability(np.zeros(1), held))

    def log_probability(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        held = self._held(etas)
        return np.where(y > 0, self.inner.log_probability(y, held) - np.log(self._positive(held)), -np.inf)

    def derivatives(self, y: np.ndarray, etas: Predictors) -> Derivatives:
        held = self._held(etas)
        own, zero = self.inner.derivatives(y, held), self.inner.derivatives(np.zeros(1), held)
        positive = -np.expm1(zero.value)
        odds = np.exp(zero.value) / positive
        shifts = [odds * score for score in zero.scores]
        curvatures = [
            [
                own.curvatures[a][b] + odds * zero.curvatures[a][b] - shifts[a] * zero.scores[b] / positive
                for b in range(a + 1)
            ]
            for a in range(self.predictors)
        ]
        scores = [score + shift for score, shift in zip(own.scores, shifts, strict=True)]
        return Derivatives(own.value - np.log(positive), scores, curvatures)

    def moments(self, etas: Predictors) -> tuple[np.ndarray, np.ndarray]:
        held = self._held(etas)
        (mean, variance), positive = self.inner.moments(held), self._positive(held)
        return mean / positive, np.maximum(variance / positive - (mean / positive) ** 2 * (1 - positive), 0)

    def exceeds(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        held = self._held(etas)
        return np.where(y < 1, 1.0, self.inner.exceeds(y, held) / self._positive(held))

    def at_most(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        held = self._held(etas)
        between = self.inner.at_most(y, held) - self.inner.at_most(np.zeros(1), held)
        return np.asarray(np.maximum(between, 0) / self._positive(held))

    def edges(self, y: np.ndarray) -> list[Edge | None]:
        return [Edge(y == 1, False, y > 0), *self.inner.edges(y)[1:]]


@dataclass(frozen=True)
class Mixed(Distribution):
    """A sure zero, or else a count from the inner distribution.

    Around a plain count this is zero inflation, and around a truncated one it is a hurdle. As in pscl,
    the link gives the chance of the sure zero in the first, and of passing the hurdle in the second.
    """

    inner: Distribution
    link: Link

    @property
    def predictors(self) -> int:  # type: ignore[override]
        return self.inner.predictors + 1

    @property
    def is_hurdle(self) -> bool:
        return self.inner.is_truncated

    @property
    def is_inflated(self) -> bool:
        return not self.is_hurdle

    @property
    def is_truncated(self) -> bool:
        return self.is_hurdle

    def _shares(self, etas: Predictors) -> tuple[np.ndarray, np.ndarray]:
        """The chances of the sure zero and of the inner count."""
        chance, rest = self.link.chances(etas[-1])
        return (rest, chance) if self.is_hurdle else (chance, rest)

    def _counts(self, etas: Predictors) -> Predictors:
        return [np.minimum(etas[0], _HIGHEST_LOG_MEAN), *etas[1:-1]]

    def log_probability(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        sure, counted = self._shares(etas)
        inner = self.inner.log_probability(y, self._counts(etas))
        return np.where(y == 0, np.log(sure + counted * np.exp(inner)), np.log(counted) + inner)

    def derivatives(self, y: np.ndarray, etas: Predictors) -> Derivatives:
        zero, (sure, counted) = y == 0, self._shares(etas)
        chance = counted if self.is_hurdle else sure
        inner = self.inner.derivatives(np.maximum(y, 1) if self.is_hurdle else y, self._counts(etas))
        # With the inner probability of a positive count taken out as a factor, a row's probability is
        # sure * zero + counted * relative, and `belongs` is the inner count's share of it.
        relative = ~zero if self.is_hurdle else np.exp(inner.value * zero)
        total = sure * zero + counted * relative
        belongs = counted * relative / total
        slope = self.link.slope(etas[-1], chance) * (-1 if self.is_hurdle else 1)
        own = slope * (zero * 1.0 - relative) / total
        scores = [belongs * score for score in inner.scores]
        curvatures = [
            [belongs * inner.curvatures[a][b] - (1 - belongs) * scores[a] * inner.scores[b] for b in range(a + 1)]
            for a in range(len(scores))
        ]
        across = slope / total * zero * relative / total
        if not self.is_hurdle:
            # Where either part alone explains a zero, only their product counts and the curvature is singular.
            # Without the negligible cross term, both run steadily to their limits.
            across *= (counted > _NEARLY_SURE) | (inner.value < -_NEARLY_SURE)
        curvatures.append([*(across * score for score in inner.scores), own * (own - self.link.bend(etas[-1], chance))])
        return Derivatives(np.log(total) + inner.value * ~zero, [*scores, own], curvatures)

    def moments(self, etas: Predictors) -> tuple[np.ndarray, np.ndarray]:
        sure, counted = self._shares(etas)
        mean, variance = self.inner.moments(etas[:-1])
        # A row that is surely zero needs no inner mean, and may have none.
        is_sure = np.isinf(etas[-1]) & (counted < sure)
        mean, variance = np.where(is_sure, 0, mean), np.where(is_sure, 0, variance)
        return counted * mean, counted * (variance + sure * mean**2)

    def exceeds(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        return self._shares(etas)[1] * self.inner.exceeds(y, etas[:-1])

    def at_most(self, y: np.ndarray, etas: Predictors) -> np.ndarray:
        sure, counted = self._shares(etas)
        return np.asarray(sure + counted * self.inner.at_most(y, etas[:-1]))

    def edges(self, y: np.ndarray) -> list[Edge | None]:
        if self.is_hurdle:
            return [*self.inner.edges(y), Edge(y == 0, y > 0)]
        # A zero can always be put down to inflation, however large its count's mean.
        return [Edge(y == 0, y == 0), *self.inner.edges(y)[1:], Edge(True, y == 0)]

    def draw(self, random: np.random.Generator, etas: Predictors) -> np.ndarray:
        counted = self._shares(etas)[1]
        return np.where(random.random(len(counted)) < counted, self.inner.draw(random, etas[:-1]), 0.0)


def innermost(distribution: Distribution) -> Count:
    while isinstance(distribution, Mixed | Truncated):
        distribution = distribution.inner
    assert isinstance(distribution, Count)
    return distribution


def around(distribution: Distribution, count: Count) -> Distribution:
    """The same wrappers around another count."""
    if isinstance(distribution, Mixed | Truncated):
        return replace(distribution, inner=around(distribution.inner, count))
    return count
