"""The exposure, or offset, at which marginal means are given.

A mean that is proportional to its exposure is given for one unit of it. Any other mean is given at a typical
exposure, since one unit may lie far from all the data, and ratios of such means would change with the unit.
"""

from typing import NamedTuple

import pandas as pd

from poisreg.effects.expressions import data_columns, exposure_inside, spoken, unwrapped
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.response import response_transformation
from poisreg.formatting import format_number
from poisreg.formula.syntax import Node
from poisreg.formula.values import numbers
from poisreg.models.model import Model

_EXPOSURE_DIGITS = 4  # as in the tables above the remark


class OffsetWords(NamedTuple):
    """At which exposure or offset the means are given."""

    remark: str = ""  # a line under a table
    axis_suffix: str = ""  # follows the name of the response in a plot


def offset_nodes(model: Model) -> list[Node]:
    """The offsets of all linear predictors."""
    return [node for nodes in model.frame.spec.offsets.values() for node in nodes]


def offset_columns(model: Model) -> list[str]:
    """The data's columns behind the offsets."""
    return data_columns(model.frame, offset_nodes(model))


def varying_offset_columns(grid: ReferenceGrid) -> list[str]:
    """Those that have several settings on the grid, since terms read them too."""
    return [name for name in offset_columns(grid.model) if grid.columns[name].varies]


def needs_typical_exposure(model: Model) -> bool:
    """Whether an offset is the log of an exposure, to which the mean is not proportional."""
    offsets = offset_nodes(model)
    if not offsets or model.frame.spec.direct_exposure or _is_proportional_to_exp_offset(model):
        return False
    # In these models every offset is the log of an exposure, however it was computed.
    are_offsets_logs = not model.glm or model.family.link.name == "cloglog"
    return are_offsets_logs or any(exposure_inside(offset) for offset in offsets)


def _is_proportional_to_exp_offset(model: Model) -> bool:
    is_truncated = model.distribution is not None and model.distribution.is_truncated
    if is_truncated or model.frame.spec.offsets.get("zero"):
        return False
    link = model.family.link.name
    transformation = response_transformation(model.frame)
    if transformation.function:
        return link == "identity" and transformation.is_plain_log and transformation.multiple == 1
    return link == "log"


def offset_words(grid: ReferenceGrid) -> OffsetWords:
    model = grid.model
    if grid.with_offsets:
        return _typical_exposure_words(grid)
    if model.frame.spec.direct_exposure:
        remark = "Means are per unit of exposure"
        if offset_nodes(model):
            remark += ", at an offset of 0"
        return OffsetWords(remark, " per unit of exposure")
    if not offset_nodes(model):
        return OffsetWords()
    if _is_proportional_to_exp_offset(model):
        return OffsetWords("Means are per unit of exposure (the offset is 0)", " per unit of exposure")
    return OffsetWords("Means are at an offset of 0", " at an offset of 0")


def _typical_exposure_words(grid: ReferenceGrid) -> OffsetWords:
    if varying := varying_offset_columns(grid):
        return OffsetWords(f"Means include the exposure, which varies with {', '.join(varying)}")
    one_row = grid.scope_at(pd.DataFrame(index=[0]))
    exposures = {}
    for offset in offset_nodes(grid.model):
        node = exposure_inside(offset) or unwrapped(offset)
        (value,) = numbers(one_row.variable(node))
        exposures[spoken(node).removeprefix("the ")] = format_number(float(value), _EXPOSURE_DIGITS)
    held = ", ".join(f"{label} = {value}" for label, value in exposures.items())
    is_chosen = any(grid.columns[name].is_chosen for name in offset_columns(grid.model))
    which = "the given" if is_chosen else "a typical"
    return OffsetWords(f"Means are at {which} exposure: {held}", f" at {held}")
