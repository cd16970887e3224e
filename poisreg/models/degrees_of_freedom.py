"""What is left of the data to estimate a dispersion from, or to test a fit with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from poisreg.design.block import Block
from poisreg.engine.solution import Solution
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.weights import WeightMeaning
from poisreg.models.observations import Observations


@dataclass(eq=False)
class DegreesOfFreedom:
    frame: ModelFrame
    solution: Solution
    used: int  # by the estimates
    observations_in: Callable[[Block], Observations]

    @property
    def residual(self) -> int:
        """As R prints it."""
        return self.frame.nobs - self.used

    @cached_property
    def counted_rows(self) -> int:
        """The rows that are not at their limit."""
        if not self.solution.separation:
            return self.frame.nobs
        return self.frame.blocks.reduce(lambda block: int(np.count_nonzero(~self.observations_in(block).is_at_limit)))

    @property
    def finite_parameters(self) -> int:
        """Those that the counted rows determine. The hat values add up to it."""
        separation = self.solution.separation
        return self.used - (len(separation.free.columns) if separation else 0)

    @property
    def error(self) -> int:
        """For t, F and dispersions: the residual degrees of freedom of the fit without the rows at their limit."""
        return max(self.counted_rows - self.finite_parameters, 0)

    @cached_property
    def observations(self) -> float:
        """As `error`, but with each row counted as often as its frequency says."""
        frame = self.frame
        if "weights" not in frame.spec.extras or not self.counted_rows:
            return self.error
        total = float(frame.blocks.reduce(lambda block: self.observations_in(block).frequencies.sum()))
        if frame.fractions.in_weights and frame.weight_meaning is WeightMeaning.FREQUENCIES:
            # Fractions are no literal repeats and their scale is arbitrary, so each row keeps its share.
            return total * self.error / self.counted_rows
        return total - (self.counted_rows - self.error)
