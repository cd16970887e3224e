"""Starting values for the zero part of a zero-inflated model, none of which depends on a predictor's unit or origin.

The likelihood's maxima differ in which zeros they put down to inflation: a share of all of them, or those at one
end of some predictor. There is a start for each such account.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.engine.climb import climb
from poisreg.engine.problem import Problem
from poisreg.families.family import gaussian
from poisreg.families.likelihoods import Target
from poisreg.families.links import Link

_LITTLE_INFLATION = 0.1
_SLOPES = (2.0, 10.0)  # of the zero part's predictor, for one standard deviation: a trend, and nearly a step
_NEARLY_NONE = 1e-9  # inflation below a step
_TIED = 1e-7  # in standard deviations
_MOST_DIRECTIONS = 8  # bounds the cost for a wide zero part
_CONSTANT = 1e-13  # a variance this small beside the mean square is rounding
_ONES = Target(gaussian(), value=1.0)


class InflationStarts:
    """Starts for the `columns` of the zero part, whose other coefficients stay as they are in `held`."""

    def __init__(self, problem: Problem, link: Link, columns: np.ndarray, held: np.ndarray) -> None:
        span = problem.design.spans[-1]
        self.zero_part = Problem(problem.blocks, problem.design.predictor(len(problem.design.maps) - 1), _ONES)
        self.link = link
        self.columns = columns[columns >= span.start] - span.start
        self.held = held[span].astype(float)
        self.held[self.columns] = 0
        self.constant = self._constant()

    def _constant(self) -> np.ndarray:
        """The coefficients that add 1 to the predictor in every row, or come nearest to that."""
        zeros = np.zeros(len(self.held))
        problem = replace(self.zero_part, design=replace(self.zero_part.design, offsets=(None,)))
        least_squares = climb(problem, self.columns, zeros, steps=2, epsilon=1e-8) if len(self.columns) else None
        return least_squares.beta.astype(float) if least_squares else zeros

    def level(self) -> np.ndarray:
        """A little inflation in every row."""
        return self._shifted(self.held, _LITTLE_INFLATION)

    def sloping(self, fitted: np.ndarray) -> Iterator[np.ndarray]:
        """Inflation that rises or falls along each column, and along the predictor of the `fitted` coefficients."""
        for direction in self._directions(fitted):
            for rising in (direction, -direction):
                yield from self._cut_off(rising)
                for slope in _SLOPES:
                    yield self._shifted(self.held + slope * rising, 0.5)

    def _cut_off(self, direction: np.ndarray) -> Iterator[np.ndarray]:
        """A step that makes sure zeros of the rows beyond the last positive count, if there are any."""
        raw = self.zero_part.design.raw(direction)[0]
        reduce = self.zero_part.blocks.reduce
        last = reduce(lambda block: Largest(block.times(raw).max(initial=-np.inf, where=block.y > 0)))

        def minus_gap(block: Block) -> Largest:
            gaps = block.times(raw) - last
            return Largest(-gaps.min(initial=np.inf, where=gaps > _TIED))

        gap = -reduce(minus_gap)
        if gap < np.inf:
            rise = self.link.linkfun(1 - _NEARLY_NONE) - self.link.linkfun(_NEARLY_NONE)
            yield self._shifted(self.held + rise / gap * direction, _NEARLY_NONE)

    def _directions(self, fitted: np.ndarray) -> list[np.ndarray]:
        """Changes of the coefficients that move the predictor with a standard deviation of 1."""
        directions = []
        for column in self.columns:
            direction = np.zeros(len(self.held))
            direction[column] = 1
            if deviation := self._standard_deviation(direction):
                directions.append(direction / deviation)
            if len(directions) == _MOST_DIRECTIONS:
                break
        combination = fitted.astype(float) - self.held
        if len(directions) > 1 and (deviation := self._standard_deviation(combination)):
            directions.append(combination / deviation)
        return directions

    def _standard_deviation(self, direction: np.ndarray) -> float:
        raw = self.zero_part.design.raw(direction)[0]

        def sums(block: Block) -> np.ndarray:
            values = block.times(raw)
            weights = block.row_weights()
            return np.array([weights.sum(), weights @ values, weights @ np.square(values)])

        total = self.zero_part.blocks.reduce(sums)
        _, mean, mean_square = total / total[0]
        variance = mean_square - mean**2
        return float(np.sqrt(variance)) if variance > _CONSTANT * mean_square else 0.0

    def _shifted(self, coefficients: np.ndarray, probability: float) -> np.ndarray:
        """Moves the predictor so that `probability` is the most inflation in any row with a positive count."""
        predict = self.zero_part.predictors(coefficients)
        highest = self.zero_part.blocks.reduce(
            lambda block: Largest(predict(block)[0].max(initial=-np.inf, where=block.y > 0))
        )
        return np.asarray(coefficients + (self.link.linkfun(probability) - highest) * self.constant)
