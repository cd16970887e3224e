"""The model's variables after a tiny shift of one number, for a derivative. Steps are held fixed, and kinks are not."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.effects.columns import Column
from poisreg.effects.expressions import can_jump, enters_only_through_steps
from poisreg.effects.grid import ReferenceGrid
from poisreg.errors import ArgumentError
from poisreg.formula.syntax import Node
from poisreg.formula.values import Factor, Logical, Value

# Near the cube root of the machine precision, where a central difference is most accurate.
_RELATIVE_SHIFT = 1e-5
# Half the shift makes half the change in a smooth function, to about the relative shift. A jump misses by its size.
_SMOOTHNESS_TOLERANCE = 1e-2


class Shifted(NamedTuple):
    """The variables that move with the column, by label. There are none if it enters only through steps."""

    below: dict[str, Value]
    above: dict[str, Value]
    widths: np.ndarray  # the distance between the two values of the column, in each row


def shifted_variables(grid: ReferenceGrid, column: Column) -> Shifted:
    values = column.numbers()
    shifts = _shift_sizes(values)
    shifted = Shifted({}, {}, (values + shifts) - (values - shifts))
    for label, node in grid.row_nodes.items():
        observed = grid.observed(node)
        if isinstance(observed, Factor | Logical) or enters_only_through_steps(column.name, node):
            continue
        fall, rise = _changes(grid, column, node, shifts)
        if fall.any() or rise.any():
            shifted.below[label] = _plus(observed, fall)
            shifted.above[label] = _plus(observed, rise)
    return shifted


def _shift_sizes(values: np.ndarray) -> np.ndarray:
    """Small beside the spread, and in a column of one sign beside the value too, so that log(x) stays defined."""
    sizes = np.full(len(values), np.nanstd(values) or 1.0)
    if not np.nanmin(values) < 0 < np.nanmax(values):
        sizes = np.where(values == 0, sizes, np.fmin(np.abs(values), sizes))
    return _RELATIVE_SHIFT * sizes


def _changes(grid: ReferenceGrid, column: Column, node: Node, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How a variable changes as the column falls and as it rises, without any jumps."""
    observed = _array(grid.observed(node))

    def change(multiple: float) -> np.ndarray:
        moved = column.as_value(column.numbers() + multiple * shifts)
        return np.asarray(_array(grid.evaluate_with(node, {column.name: moved})) - observed)

    fall = change(-1)
    rise = change(1)
    if not can_jump(grid.frame, node):
        if not (np.isfinite(fall).all() and np.isfinite(rise).all()):
            raise ArgumentError(
                f"{node.label} has no derivative at some values of {column.name}, as with the root of 0, so there "
                f'is no average slope. Compare means instead, as in emmeans("{column.name}", at=...).'
            )
        return fall, rise
    falls_smoothly = np.abs(fall - 2 * change(-0.5)) <= _SMOOTHNESS_TOLERANCE * np.abs(fall)
    rises_smoothly = np.abs(rise - 2 * change(0.5)) <= _SMOOTHNESS_TOLERANCE * np.abs(rise)
    falls_smoothly &= np.isfinite(fall)
    rises_smoothly &= np.isfinite(rise)
    # A row beside a jump takes the slope of its own side. One between two jumps, as at x == 0, has none.
    return (
        np.select([falls_smoothly, rises_smoothly], [fall, -rise], 0.0),
        np.select([rises_smoothly, falls_smoothly], [rise, -fall], 0.0),
    )


def _array(value: Value) -> np.ndarray:
    assert not isinstance(value, Factor)
    return value if isinstance(value, np.ndarray) else value.values


def _plus(value: Value, change: np.ndarray) -> Value:
    assert not isinstance(value, Factor)
    return value + change if isinstance(value, np.ndarray) else replace(value, values=value.values + change)
