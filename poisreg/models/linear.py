"""The linear model: a Gaussian GLM with the identity link, and the figures that R's `lm` gives it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from poisreg.design.block import Block
from poisreg.design.sums import Largest, Smallest
from poisreg.models.glm import GlmModel


@dataclass(eq=False)
class LinearModel(GlmModel):
    is_linear = True
    rank_tolerance = 1e-7  # R's for lm

    def _sum_of_squares(self) -> float:
        return self.solution.objective

    @property
    def df_model(self) -> int:
        """The coefficients besides the intercept."""
        return self.glm.df_null - self.df.residual

    @cached_property
    def _explained(self) -> float:
        """The sum of squares that the terms add to the intercept and the offset."""
        return max(self.glm.null_deviance - self.glm.deviance, 0.0)

    @property
    def r_squared(self) -> float:
        if not self.df_model:
            return 0.0
        return self._explained / self.glm.null_deviance if self.glm.null_deviance else np.nan

    @property
    def adjusted_r_squared(self) -> float:
        if not self.df.residual:
            return np.nan
        return 1 - (1 - self.r_squared) * self.glm.df_null / self.df.residual

    @property
    def f_statistic(self) -> float:
        if not self.df_model:
            return np.nan
        return float(np.divide(self._explained / self.df_model, self.dispersion))

    @property
    def has_unequal_weights(self) -> bool:
        def extremes(block: Block) -> tuple[Smallest, Largest]:
            weights = block.row_weights()
            return Smallest(weights.min()), Largest(weights.max())

        if "weights" not in self.frame.spec.extras:
            return False
        least, greatest = self.frame.blocks.reduce(extremes)
        return least != greatest
