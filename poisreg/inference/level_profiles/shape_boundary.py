"""Whether a shape that is on its boundary at the fit, as theta is at infinity, stays there in a small refit."""

import math

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.engine.levels import Levels
from poisreg.inference.level_profiles.refits import LevelRefits
from poisreg.predictors import Etas

# A log shape this far beyond the log mean is so near its boundary that the likelihood is linear on the way there.
_JUST_INSIDE = 12.0
_LEAST_SHARE_LEFT = 0.5  # of the fit's loss; the rows of the other levels change it by far less than the rest


class ShapeBoundary:
    """The "loss" is the rise in the deviance if the shape moves just inside. While it is positive, the shape stays."""

    def __init__(self, levels: Levels, log_shape: float) -> None:
        problem = levels.problem
        self._likelihood = problem.likelihood
        self._inside = math.copysign(_JUST_INSIDE + math.log1p(problem.mean_response()), log_shape)
        predictors = problem.predictors(levels.beta)
        self._loss = problem.blocks.reduce(lambda rows: float(self._losses(rows, predictors(rows)).sum()))

    def is_kept(self, refits: LevelRefits, fitted: Etas, refitted: Etas) -> Mask:
        """From the predictors of the refits' rows."""
        before, after = (self._losses(refits.rows, eta).reshape(refits.is_counted.shape) for eta in (fitted, refitted))
        return self._loss + (after - before).sum(axis=1, where=refits.is_counted) > _LEAST_SHARE_LEFT * abs(self._loss)

    def _losses(self, rows: Block, eta: Etas) -> Floats:
        on_boundary: Etas = {name: values.ravel() for name, values in eta.items()}
        inside: Etas = on_boundary | {"dispersion": np.full(len(rows), self._inside)}
        return self._likelihood.row_objectives(rows, inside) - self._likelihood.row_objectives(rows, on_boundary)
