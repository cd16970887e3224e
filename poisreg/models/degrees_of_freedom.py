"""What is left of the data to estimate a dispersion from, or to test a fit with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from poisreg.design.block import Block
from poisreg.engine.boundary import BoundaryRows
from poisreg.engine.solution import Solution
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.weights import WeightMeaning
from poisreg.models.absorbed import AbsorbedLevels
from poisreg.models.observations import Observations


@dataclass(eq=False)
class DegreesOfFreedom:
    frame: ModelFrame
    solution: Solution
    count_used: Callable[[], int]  # with absorbed factors that takes a while, and many results do without it
    observations_in: Callable[[Block], Observations]
    boundary_rows: BoundaryRows | None
    absorbed: AbsorbedLevels | None = None

    @property
    def used(self) -> int:
        """By the estimates."""
        return self.count_used()

    @property
    def is_saturated(self) -> bool:
        """Whether no residual degrees of freedom are left."""
        return self.frame.nobs <= len(self.solution.beta) and self.residual <= 0

    @property
    def residual(self) -> int:
        """As R prints it."""
        return self.frame.nobs - self.used

    @property
    def has_rows_at_limit(self) -> bool:
        """Whether some rows are fitted exactly whatever the truth: by separation, or on the boundary of a link."""
        return bool(self.solution.separation or self.boundary_rows)

    @cached_property
    def counted_rows(self) -> int:
        """The rows that are not at their limit."""
        if not self.has_rows_at_limit:
            return self.frame.nobs
        return self.frame.blocks.reduce(lambda block: int(np.count_nonzero(~self.observations_in(block).is_at_limit)))

    @cached_property
    def finite_parameters(self) -> int:
        """Those that the counted rows determine. Their hat values add up to it."""
        fixed_by_other_rows = len(self.solution.separation.free.columns) if self.solution.separation else 0
        if self.absorbed:
            fixed_by_other_rows += self.absorbed.rank.value - self.absorbed.counted_rank.value
        if self.boundary_rows:
            fixed_by_other_rows += self.boundary_rows.rank(self.solution.estimated)
        return self.used - fixed_by_other_rows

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

    @property
    def is_frequency_table(self) -> bool:
        """Whether some rows stand for several observations. R's degrees of freedom count such a row once."""
        return not self.frame.fractions.in_weights and self.observations > self.error
