"""A block so small that Z is best written out: each product is then one call of NumPy, whose cost is the call."""

from dataclasses import dataclass, field, fields
from operator import attrgetter

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block

_MOST_MULTIPLICATIONS = 500_000  # in Z'WZ, which then takes as long as the calls that sum by codes
_parts_of = attrgetter(*(part.name for part in fields(Block) if part.init))


@dataclass(eq=False, slots=True)
class SmallBlock(Block):
    _z: Floats = field(init=False)  # columns x rows

    def __post_init__(self) -> None:
        if not self.layout.runs:
            self._z = self.numeric
            return
        self._z = np.zeros((self.layout.width, len(self)))
        self._z[: self.layout.numeric_width] = self.numeric
        rows = np.arange(len(self))
        for run, span in zip(self.layout.runs, self.layout.spans, strict=True):
            self._z[span][self.codes[run.group], rows] = (
                1 if run.multiplier is None else self.multipliers[run.multiplier]
            )

    def without_predictors(self) -> Block:
        """A plain block, since there is no Z left to write out."""
        return Block(*_parts_of(self)).without_predictors()

    def times(self, coefficients: Floats) -> Floats:
        return self._z.T.dot(coefficients)

    def transposed_times(self, values: Floats) -> Floats:
        return self._z.dot(values)

    def cross(self, weights: Floats, in_single_precision: bool = False) -> list[Floats]:
        """Z'WZ in one part."""
        return [(self._z * weights).dot(self._z.T)]


def written_out_if_small(block: Block) -> Block:
    if len(block) * block.layout.width**2 > _MOST_MULTIPLICATIONS:
        return block
    return SmallBlock(*_parts_of(block))
