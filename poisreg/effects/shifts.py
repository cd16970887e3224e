"""The model's variables after a tiny shift of one number, for a central difference.

A step such as I(x > 2) is held fixed, since it has no derivative where it jumps. A kink such as pmax(x, 2) moves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.effects.columns import GridColumn
from poisreg.effects.expressions import can_jump, enters_only_through_steps
from poisreg.effects.grid import ReferenceGrid
from poisreg.errors import ArgumentError
from poisreg.formula.syntax import Node
from poisreg.formula.values import Factor, Logical, Value

# Near the cube root of the machine precision, where a central difference is most accurate.
_RELATIVE_SHIFT = 1e-5
# Half the shift makes half the change in a smooth function, to about the relative shift. A jump misses by its size.
_SMOOTHNESS_TOLERANCE = 1e-2


class ShiftedVariables(NamedTuple):
    """The variables that move with a column x, by label. There are none if it enters only through steps."""

    below: dict[str, Value]  # at x - h
    above: dict[str, Value]  # at x + h
    widths: Floats  # 2h in each row, as rounding leaves it


def shifted_variables(grid: ReferenceGrid, column: GridColumn) -> ShiftedVariables:
    x = column.numbers()
    shifts = _shift_sizes(x)
    below = {}
    above = {}
    for label, node in grid.rows.nodes.items():
        observed = grid.rows.observed(node)
        is_only_absorbed = label in grid.frame.spec.absorbed_nodes and label not in grid.frame.spec.formula.variables
        if isinstance(observed, Factor | Logical) or is_only_absorbed or enters_only_through_steps(column.name, node):
            continue
        downward, upward = _smooth_changes(grid, column, node, shifts)
        if downward.any() or upward.any():
            below[label] = _plus(observed, downward)
            above[label] = _plus(observed, upward)
    return ShiftedVariables(below, above, widths=(x + shifts) - (x - shifts))


def _shift_sizes(x: Floats) -> Floats:
    """Small beside the standard deviation, and in a column of one sign beside x too, so that log(x) stays defined."""
    sizes = np.full(len(x), np.nanstd(x) or 1.0)
    has_both_signs = np.nanmin(x) < 0 < np.nanmax(x)
    if not has_both_signs:
        sizes = np.where(x == 0, sizes, np.fmin(np.abs(x), sizes))
    return _RELATIVE_SHIFT * sizes


def _smooth_changes(grid: ReferenceGrid, column: GridColumn, node: Node, shifts: Floats) -> tuple[Floats, Floats]:
    """f(x - h) - f(x) and f(x + h) - f(x) for the variable f, without any jumps."""
    observed = _array_of(grid.rows.observed(node))

    def change_at(multiple_of_shift: float) -> Floats:
        shifted = column.as_value(column.numbers() + multiple_of_shift * shifts)
        return _array_of(grid.rows.evaluate_with(node, {column.name: shifted})) - observed

    downward = change_at(-1)
    upward = change_at(1)
    if not can_jump(grid.frame, node):
        if not (np.isfinite(downward).all() and np.isfinite(upward).all()):
            raise ArgumentError(
                f"{node.label} has no derivative at some values of {column.name}, as with the root of 0, so there "
                f'is no average slope. Compare means instead, as in emmeans("{column.name}", at=...).'
            )
        return downward, upward
    is_smooth_below = _is_smooth(downward, change_at(-0.5))
    is_smooth_above = _is_smooth(upward, change_at(0.5))
    # A row beside a jump takes the slope of its own side. One between two jumps, as at x == 0, has none.
    return (
        np.select([is_smooth_below, is_smooth_above], [downward, -upward], default=0.0),
        np.select([is_smooth_above, is_smooth_below], [upward, -downward], default=0.0),
    )


def _is_smooth(change: Floats, change_at_half: Floats) -> Mask:
    return np.isfinite(change) & (np.abs(change - 2 * change_at_half) <= _SMOOTHNESS_TOLERANCE * np.abs(change))


def _array_of(value: Value) -> Floats:
    """The numbers in a vector, in dates, or in a matrix such as poly() gives."""
    assert not isinstance(value, Factor)
    return value if isinstance(value, np.ndarray) else value.values


def _plus(value: Value, change: Floats) -> Value:
    assert not isinstance(value, Factor)
    return value + change if isinstance(value, np.ndarray) else replace(value, values=value.values + change)
