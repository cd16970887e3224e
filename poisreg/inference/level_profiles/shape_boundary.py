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
_LEAST_SHARE_LEFT = 0.5  # of the fit's loss; the other levels change it by far less while their series holds


class ShapeBoundary:
    """The "loss" is the rise in the deviance if the shape moves just inside. While it is positive, the shape stays."""

    def __init__(self, levels: Levels, log_shape: float) -> None:
        problem = levels.problem
        self._likelihood = problem.likelihood
        # `math` always gives a plain float. NumPy would keep the long double in which an ill-conditioned fit has its
        # `log_shape`, and SciPy's gamma functions refuse that type.
        self._inside = math.copysign(_JUST_INSIDE + math.log1p(problem.mean_response()), log_shape)
        predictors = problem.predictors(levels.beta)
        self._loss = problem.blocks.reduce(lambda rows: float(self.losses(rows, predictors(rows)).sum()))

    def is_kept(self, refits: LevelRefits, fitted: Etas, refitted: Etas, of_others: Floats) -> Mask:
        """From the predictors of the refits' rows, and what the other levels are known to add to the loss."""
        before, after = (self.losses(refits.rows, eta).reshape(refits.is_counted.shape) for eta in (fitted, refitted))
        of_refits = (after - before).sum(axis=1, where=refits.is_counted)
        return self._loss + of_refits + of_others > _LEAST_SHARE_LEFT * abs(self._loss)

    def losses(self, rows: Block, eta: Etas) -> Floats:
        """Each row's share of the loss."""
        on_boundary: Etas = {name: values.ravel() for name, values in eta.items()}
        inside: Etas = on_boundary | {"dispersion": np.full(len(rows), self._inside)}
        return self._likelihood.row_objectives(rows, inside) - self._likelihood.row_objectives(rows, on_boundary)
