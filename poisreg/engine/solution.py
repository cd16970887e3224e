"""What the engine returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from poisreg.engine.cone import Cone
from poisreg.engine.inverse import Inverse


class Iterate(NamedTuple):
    beta: np.ndarray
    objective: float


class Limit(NamedTuple):
    """The likelihood rises for ever along `direction`, and the other rows do not constrain `null`."""

    direction: np.ndarray
    null: sparse.csc_array
    rows: list[int]  # how many are at their limit, by predictor
    cone: Cone  # every such direction, as weights of the columns of `null`
    held: np.ndarray  # a column for each of `null`, which stays at 0 while the other rows are fitted

    def ends(self, moves: np.ndarray, along_null: Any) -> np.ndarray:
        """Where combinations end, given how `direction` and `null` move them: NaN if the data fix no sign."""
        signs = np.sign(moves)
        is_fixed = self.cone.always_raises(sparse.diags_array(signs) @ along_null)
        return np.where(is_fixed & (signs != 0), np.copysign(np.inf, signs), np.nan)


@dataclass(eq=False, slots=True)
class Solution:
    """Every vector and matrix here spans all of the design's columns."""

    beta: np.ndarray  # finite: 0 where aliased, and as it was given where held
    estimated: np.ndarray  # the columns that were neither held nor aliased
    objective: float
    inverse: Inverse  # of the information at `weighted_at`
    weighted_at: np.ndarray | None  # None for the starting means
    step: np.ndarray  # the last one
    converged: bool
    path: list[Iterate] = field(default_factory=list)
    aliased: list[tuple[np.ndarray, sparse.csc_array]] = field(default_factory=list)  # columns, null vectors
    surely_exists: bool = False  # the last step already shows that the maximum is finite
    on_boundary: bool = False
    limit: Limit | None = None

    @property
    def rank(self) -> int:
        return len(self.estimated)
