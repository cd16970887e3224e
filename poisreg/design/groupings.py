"""The random part of a model in some rows: each row's group, and the values that the group's effects multiply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.predictors import Etas, Predictor


@dataclass(frozen=True, eq=False)
class Grouping:
    """One grouping factor with all its random effects. For `(x | g)` it adds b0[g] + x b1[g] to the predictor."""

    predictor: Predictor
    codes: Integers  # each row's group
    size: int  # the number of groups
    z: tuple[Floats | None, ...]  # for each effect its value in each row; None for an intercept

    def __getitem__(self, rows: slice | Integers | Mask) -> "Grouping":
        z = tuple(None if values is None else values[rows] for values in self.z)
        return replace(self, codes=self.codes[rows], z=z)

    def multiplied(self, values: Floats, effect: int) -> Floats:
        """`values` times one effect's z."""
        z = self.z[effect]
        return values if z is None else values * z

    def z_matrix(self) -> Floats:
        """Effects x rows."""
        ones = np.ones(len(self.codes))
        return np.array([self.multiplied(ones, effect) for effect in range(len(self.z))])

    def times(self, b: Floats) -> Floats:
        """What the effects `b` (effects x groups) add to each row's predictor."""
        total = self.multiplied(b[0].take(self.codes), 0)
        for effect in range(1, len(self.z)):
            total += self.multiplied(b[effect].take(self.codes), effect)
        return total


def random_part(groupings: Sequence[Grouping], effects: Sequence[Floats]) -> Etas:
    """Zb, for the predictors that have random effects."""
    parts: Etas = {}
    for grouping, b in zip(groupings, effects, strict=True):
        if grouping.predictor in parts:
            parts[grouping.predictor] += grouping.times(b)
        else:
            parts[grouping.predictor] = grouping.times(b)
    return parts


def added(eta: Etas, parts: Etas) -> Etas:
    """The predictors `eta`, with `parts` added to some of them."""
    return {name: values + parts[name] if name in parts else values for name, values in eta.items()}
