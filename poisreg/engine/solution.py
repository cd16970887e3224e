"""What the engine returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers
from poisreg.engine.inverse import Inverse
from poisreg.engine.rank import Dependence
from poisreg.engine.recession_cone import RecessionCone
from poisreg.predictors import Predictor

_SAME_HEIGHT = 1e-8  # relative to the objective: R's tolerance for it


class Iterate(NamedTuple):
    beta: Floats
    objective: float


class Separation(NamedTuple):
    """The likelihood rises for ever along `direction`, while some rows go to their limit."""

    direction: Floats
    # The directions that the other rows leave undetermined. Its columns stay at 0 while those rows are fitted.
    # Absorbed levels are never held, so with them there are more directions than columns, and some may be redundant.
    free: Dependence
    rows_at_limit: dict[Predictor, int]
    cone: RecessionCone  # all the directions that would do as well, as weights of the free ones

    def limits_of(self, moves: Floats, free_moves: DenseOrSparse) -> Floats:
        """Where combinations of the coefficients end: plus or minus infinity, or NaN if the data fix no sign.

        `moves` is how `direction` moves each combination, and `free_moves` how each free direction does.
        """
        signs = np.sign(moves)
        has_fixed_sign = self.cone.always_raises(sparse.csr_array(sparse.diags_array(signs) @ free_moves))
        return np.where(has_fixed_sign & (signs != 0), np.copysign(np.inf, signs), np.nan)


@dataclass(eq=False, slots=True)
class Solution:
    """Every vector and matrix here spans all of the design's columns."""

    beta: Floats  # 0 where aliased, as it was given where held, and finite under separation
    estimated: Integers  # the columns that were neither held nor aliased
    objective: float
    inverse: Inverse  # of the information at `weighted_at`
    weighted_at: Floats | None  # the coefficients of the last solve; None for the starting means
    last_change: Floats
    converged: bool
    history: list[Iterate] = field(default_factory=list)
    aliased: Dependence | None = None
    is_surely_finite: bool = False  # the last step already proves that there is no separation
    on_boundary: bool = False  # some fitted mean is at an end of its range that a finite predictor reaches
    separation: Separation | None = None

    @property
    def determined(self) -> Integers:
        """The estimated columns, without those that a separation leaves free."""
        return np.setdiff1d(self.estimated, self.separation.free.columns) if self.separation else self.estimated


def better(preferred: Solution | None, other: Solution | None) -> Solution | None:
    """`preferred`, unless `other` has a clearly higher likelihood, or one as high and alone has converged."""
    if not (preferred and other):
        return preferred or other
    margin = _SAME_HEIGHT * abs(other.objective)
    if other.converged and not preferred.converged:
        margin = -margin
    return other if other.objective < preferred.objective - margin else preferred
