"""A variable of the formula as a sentence speaks of it: the change that reads best, and the values to hold it at.

All of this comes from the design and from sums over blocks, since the rows may be on Dask.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.sums import Largest, Smallest
from poisreg.effects.columns import rounded_apart
from poisreg.effects.expressions import function_name, spoken, unwrapped
from poisreg.effects.response import log_base
from poisreg.formula.syntax import Name
from poisreg.frame.model_frame import ModelFrame

_SAME_VALUE = 1e-6  # as a share of the column's range, which allows for rounding in the design
_VALUE_FORMAT = ".12g"  # every digit of the data, and none of that rounding


class Change(NamedTuple):
    """From one value of a variable to another. The value of a factor is the position of a level."""

    words: str  # such as "doubling x"
    start: float
    end: float


class HeldValue(NamedTuple):
    words: str  # such as "g = a"
    value: float


class _StoredNumber(NamedTuple):
    frame: ModelFrame
    values_in: Callable[[Block], Floats]  # gives its values in a block of that frame


def _stored_in(frame: ModelFrame, label: str) -> _StoredNumber | None:
    columns = frame.columns
    alone = ((label, 0),)
    if alone in columns.numeric:
        place = columns.numeric.index(alone)
        return _StoredNumber(frame, lambda block: block.numeric[place])
    if alone in columns.multipliers:
        place = columns.multipliers.index(alone)
        return _StoredNumber(frame, lambda block: block.multipliers[place])
    return None


class SpokenVariable:
    """A factor, or a single number such as x or log(x). A basis such as poly(x, 2) has no one value to speak of."""

    def __init__(self, frame: ModelFrame, label: str) -> None:
        self._frame = frame
        self.label = label
        self._type = frame.columns.types[label]
        self._written = frame.spec.formula.variables[label]
        self._node = unwrapped(self._written)

    def changes(self) -> list[Change]:
        """From the reference to each other level, whatever the contrasts. For a number, the most natural change."""
        levels = self._type.levels
        if not self._type.contrast:
            return [self._numeric_change()]
        reference = self._type.contrast.reference(levels) or levels[0]
        start = levels.index(reference)
        return [
            Change(self._going_from(reference, level), start, end) for end, level in enumerate(levels) if end != start
        ]

    def held_values(self, is_brief: bool) -> list[HeldValue]:
        """Each level, or both values of a number that has two, or else its quartiles; if brief, only its median."""
        if self._type.levels:
            return [HeldValue(f"{self.label} = {level}", code) for code, level in enumerate(self._type.levels)]
        if self._two_values:
            return [HeldValue(f"{self.label} = {value:{_VALUE_FORMAT}}", value) for value in self._two_values]
        low, median, high = self._quartiles
        return [median] if is_brief else list(dict.fromkeys([low, median, high]))

    @cached_property
    def _quartiles(self) -> list[HeldValue]:
        """Where most rows share one value, the extremes take the place of the outer two."""
        frame, values_in = self._stored
        least, lower, median, upper, greatest = frame.five_numbers(values_in)
        return self._as_round_values(np.array([lower, median, upper] if lower < upper else [least, median, greatest]))

    def _as_round_values(self, values: Floats) -> list[HeldValue]:
        """A log is held at a round value of what is logged."""
        base = log_base(self._frame, self._node)
        if base is None or function_name(self._node) == "log1p":
            return [HeldValue(f"{self.label} = {value:{_VALUE_FORMAT}}", value) for value in rounded_apart(values)]
        name = spoken(self._node.children[0])
        return [HeldValue(f"{name} = {x:{_VALUE_FORMAT}}", np.emath.logn(base, x)) for x in rounded_apart(base**values)]

    def _numeric_change(self) -> Change:
        node = self._node
        if base := log_base(self._frame, node):
            doubled = spoken(node.children[0])
            if function_name(node) == "log1p":
                doubled = f"1 + {doubled}"
            return Change(f"doubling {doubled}", 0.0, np.log(2) / np.log(base))
        if function_name(node) == "scale" and len(node.children) == 1:
            return Change(f"each extra standard deviation of {node.children[0].label}", 0.0, 1.0)
        if self._two_values:
            low, high = self._two_values
            return Change(self._going_from(format(low, _VALUE_FORMAT), format(high, _VALUE_FORMAT)), low, high)
        return Change(f"each extra unit of {self.label}", 0.0, 1.0)

    def _going_from(self, start: str, end: str) -> str:
        return f"going from {self.label} = {start} to {self.label} = {end}"

    @cached_property
    def _stored(self) -> _StoredNumber:
        """Blocks hold x:z as one product. If that is all they have of x, the rows are packed again with x alone."""
        frame = self._frame
        if stored := _stored_in(frame, self.label):
            return stored
        stored = _stored_in(frame.with_formula(frame.spec.formula.updated(f". ~ . + {self.label}")), self.label)
        assert stored
        return stored

    @cached_property
    def _two_values(self) -> tuple[float, float] | None:
        """The values of a column of the data, if it has just two."""
        if not isinstance(self._written, Name):
            return None
        frame, values_in = self._stored

        def extremes(block: Block) -> tuple[Smallest, Largest]:
            values = values_in(block)
            return Smallest(values.min()), Largest(values.max())

        smallest, largest = frame.blocks.reduce(extremes)
        low = float(smallest) + 0.0  # adding 0.0 turns -0.0 into 0.0
        high = float(largest)
        margin = _SAME_VALUE * (high - low)

        def count_between(block: Block) -> int:
            values = values_in(block)
            return int(np.count_nonzero((values > low + margin) & (values < high - margin)))

        if low == high or frame.blocks.reduce(count_between):
            return None
        return low, high
