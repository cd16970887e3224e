"""Starting values for the zero part of a zero-inflated model, none of which depends on a predictor's unit or origin.

The likelihood's maxima differ in which zeros they put down to inflation: a share of all of them, or those at one
end of some predictor. There is a start for each such account.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.sums import Largest, Smallest
from poisreg.engine.least_squares import least_squares
from poisreg.engine.problem import Problem
from poisreg.families.links import Link

_LITTLE_INFLATION = 0.1  # near the fit without any, yet not so near that the likelihood is flat
EVEN_ODDS = 0.5  # the most inflation that a sloping start gives a positive count, which then stays likely
_SLOPES = (2.0, 10.0)  # of the zero part's predictor, for one standard deviation: a trend, and nearly a step
NEARLY_NONE = 1e-9  # the inflation below a step, too little to change the likelihood
TIED = 1e-7  # in standard deviations; values this close differ by rounding, and no step fits between them
_MOST_DIRECTIONS = 8  # bounds the cost for a wide zero part
_CONSTANT = 1e-13  # a variance this small beside the mean square is rounding


class InflationStarts:
    """Starts for those of `columns` that are the zero part's. Its other coefficients stay as they are in `held`."""

    def __init__(self, problem: Problem, link: Link, columns: Integers, held: Floats) -> None:
        self.blocks = problem.blocks
        self.design = problem.design.alone("zero")
        self.link = link
        self.columns = problem.design.within("zero", columns)
        self.held = held[problem.design.spans["zero"]].astype(float)
        self.held[self.columns] = 0
        self.constant = self._constant()

    def level(self) -> Floats:
        """A little inflation in every row."""
        return self._shifted(self.held, _LITTLE_INFLATION)

    def sloping(self, fitted: Floats) -> Iterator[Floats]:
        """Inflation that rises or falls along each column, and along the predictor of the `fitted` coefficients."""
        for direction in self._directions(fitted):
            for rising in (direction, -direction):
                step = self._step_along(rising)
                if step is not None:
                    yield step
                for slope in _SLOPES:
                    yield self._shifted(self.held + slope * rising, EVEN_ODDS)

    def _expanded(self, coefficients: Floats) -> Floats:
        return self.design.expand(coefficients)["mean"]

    def _constant(self) -> Floats:
        """The coefficients that add 1 to the predictor in every row, or come nearest to that."""
        zeros = np.zeros(len(self.held))
        ones = self.blocks.changed(lambda block: replace(block, y=np.ones(len(block)), weights=None, offsets={}))
        fitted = least_squares(ones, self.design, self.columns, zeros) if len(self.columns) else None
        return fitted.beta.astype(float) if fitted else zeros

    def _step_along(self, direction: Floats) -> Floats | None:
        """A step that makes sure zeros of the rows beyond the last positive count, if there are any."""
        expanded = self._expanded(direction)
        last_positive = self.blocks.reduce(lambda block: _highest_at_positive_count(block, block.times(expanded)))

        def gap_in(block: Block) -> Smallest:
            gaps = block.times(expanded) - last_positive
            return Smallest(gaps.min(initial=np.inf, where=gaps > TIED))

        gap = self.blocks.reduce(gap_in)
        if gap == np.inf:
            return None
        below, above = self.link.linkfun(np.array([NEARLY_NONE, 1 - NEARLY_NONE]))
        return self._shifted(self.held + (above - below) / gap * direction, NEARLY_NONE)

    def _directions(self, fitted: Floats) -> list[Floats]:
        """Changes of the coefficients that move the predictor with a standard deviation of 1."""
        directions: list[Floats] = []
        for column in self.columns:
            direction = np.zeros(len(self.held))
            direction[column] = 1
            if deviation := self._standard_deviation(direction):
                directions.append(direction / deviation)
            if len(directions) == _MOST_DIRECTIONS:
                break
        if len(directions) > 1:  # a single column is the fitted direction already
            combination = fitted.astype(float) - self.held
            if deviation := self._standard_deviation(combination):
                directions.append(combination / deviation)
        return directions

    def _standard_deviation(self, direction: Floats) -> float:
        expanded = self._expanded(direction)

        def sums(block: Block) -> Floats:
            values = block.times(expanded)
            weights = block.row_weights()
            return np.array([weights.sum(), weights @ values, weights @ np.square(values)])

        weight, total, squares = self.blocks.reduce(sums)
        mean_square = squares / weight
        variance = mean_square - (total / weight) ** 2
        return float(np.sqrt(variance)) if variance > _CONSTANT * mean_square else 0.0

    def _shifted(self, coefficients: Floats, probability: float) -> Floats:
        """Moves the predictor so that `probability` is the most inflation in any row with a positive count."""
        expanded = self._expanded(coefficients)
        highest = self.blocks.reduce(
            lambda block: _highest_at_positive_count(block, block.times(expanded) + block.offsets.get("zero", 0.0))
        )
        return coefficients + (self.link.linkfun(np.array(probability)) - highest) * self.constant


def _highest_at_positive_count(block: Block, values: Floats) -> Largest:
    return Largest(values.max(initial=-np.inf, where=block.y > 0))
