"""What a table or a plot of marginal means says of the exposure, or offset, at which they are given."""

from typing import NamedTuple

import pandas as pd

from poisreg.effects.expressions import data_columns, spoken
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.offsets import (
    exposure_columns,
    exposure_or_offset,
    is_proportional_to_exp_offset,
    offset_nodes,
    varying_exposure_columns,
)
from poisreg.formatting import format_number
from poisreg.formula.values import numbers
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_EXPOSURE_DIGITS = 4  # as in the tables above the remark


class OffsetWords(NamedTuple):
    """At which exposure or offset the means are given."""

    remark: str = ""  # a line under a table
    axis_suffix: str = ""  # follows the name of the response in a plot


def offset_words(grid: ReferenceGrid, part: Predictor | None) -> OffsetWords:
    model = grid.model
    if part == "zero" and not _zero_part_has_exposure(model):
        return OffsetWords()
    if grid.exposures:
        return _held_exposure_words(grid)
    if model.frame.spec.direct_exposure:
        remark = "Means are per unit of exposure"
        if offset_nodes(model):
            remark += ", at an offset of 0"
        return OffsetWords(remark, " per unit of exposure")
    if not offset_nodes(model, part):
        return OffsetWords()
    if is_proportional_to_exp_offset(model, part):
        return OffsetWords("Means are per unit of exposure (the offset is 0)", " per unit of exposure")
    return OffsetWords("Means are at an offset of 0", " at an offset of 0")


def _zero_part_has_exposure(model: Model) -> bool:
    """As an offset, or as the term that a hurdle gets."""
    zero_part = model.frame.spec.formula.parts[-1]
    names = data_columns(model.frame, [*zero_part.used.values(), *zero_part.offsets])
    return any(name in names for name in data_columns(model.frame, offset_nodes(model)))


def _held_exposure_words(grid: ReferenceGrid) -> OffsetWords:
    if varying := varying_exposure_columns(grid):
        names = [name.strip("()") for name in varying]  # an array is known by its argument, in brackets
        return OffsetWords(f"Means include the exposure, which varies with {', '.join(names)}")
    one_row = grid.scope_at(pd.DataFrame(index=[0]))
    exposures = {}
    for node in map(exposure_or_offset, grid.exposures):
        (value,) = numbers(one_row.variable(node))
        exposures[spoken(node).removeprefix("the ")] = _as_written(float(value))
    held = ", ".join(f"{label} = {value}" for label, value in exposures.items())
    is_chosen = any(grid.columns[name].is_chosen for name in exposure_columns(grid))
    which = "the given" if is_chosen else "a typical"
    return OffsetWords(f"Means are at {which} exposure: {held}", f" at {held}")


def _as_written(exposure: float) -> str:
    """A whole number in full, as in 100,000, which R would print as 1e+05."""
    return f"{exposure:,.0f}" if exposure.is_integer() else format_number(exposure, _EXPOSURE_DIGITS)
