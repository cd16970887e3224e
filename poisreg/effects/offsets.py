"""The exposure, or offset, at which marginal means are given.

A mean that is proportional to its exposure is given for one unit of it. Any other mean is given at a typical
exposure, since one unit may lie far from all the data, and ratios of such means would change with the unit.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.effects.expressions import data_columns, exposure_inside, spoken, unwrapped
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.response import response_transformation
from poisreg.formatting import format_number
from poisreg.formula.syntax import Node
from poisreg.formula.values import numbers
from poisreg.models.model import Model


class OffsetWords(NamedTuple):
    footer: str = ""  # a line under a table
    axis: str = ""  # follows the name of the response


def offset_nodes(model: Model) -> list[Node]:
    return [node for nodes in model.frame.spec.offsets.values() for node in nodes]


def _is_proportional(model: Model) -> bool:
    """Whether the mean is proportional to the exposure, or to exp(offset)."""
    spec = model.frame.spec
    if spec.multiplier:
        return not spec.offsets["mean"]
    if spec.offsets.get("zero") or (model.distribution is not None and model.distribution.is_truncated):
        return False
    link = model.family.link.name
    transformation = response_transformation(model.frame)
    if transformation.name:
        return link == "identity" and transformation.is_plain_log and transformation.multiple == 1
    return link == "log"


def needs_typical_exposure(model: Model) -> bool:
    offsets = offset_nodes(model)
    if not offsets or _is_proportional(model) or model.frame.spec.multiplier:
        return False
    # Under these links every offset is the log of an exposure, however it was computed.
    is_on_log_scale = not model.glm or model.family.link.name == "cloglog"
    return is_on_log_scale or any(exposure_inside(offset) for offset in offsets)


def varying_offset_columns(grid: ReferenceGrid) -> list[str]:
    """The columns behind the offsets that have several settings, since they are predictors too."""
    names = data_columns(grid.frame, offset_nodes(grid.model))
    return [name for name in names if len(grid.columns[name].labels) > 1]


def offset_words(grid: ReferenceGrid) -> OffsetWords:
    model = grid.model
    if grid.with_offsets:
        return _typical_words(grid)
    if model.frame.spec.multiplier:
        footer = "Means are per unit of exposure"
        if offset_nodes(model):
            footer += ", at an offset of 0"
        return OffsetWords(footer, " per unit of exposure")
    if not offset_nodes(model):
        return OffsetWords()
    if _is_proportional(model):
        return OffsetWords("Means are per unit of exposure (the offset is 0)", " per unit of exposure")
    return OffsetWords("Means are at an offset of 0", " at an offset of 0")


def _typical_words(grid: ReferenceGrid) -> OffsetWords:
    if varying := varying_offset_columns(grid):
        return OffsetWords(f"Means include the exposure, which varies with {', '.join(varying)}")
    offsets = offset_nodes(grid.model)
    scope = grid.scope_at(pd.DataFrame(index=np.arange(1)))
    values = {}
    for offset in offsets:
        node = exposure_inside(offset) or unwrapped(offset)
        values[spoken(node).removeprefix("the ")] = format_number(float(numbers(scope.variable(node))[0]), 4)
    held = ", ".join(f"{label} = {value}" for label, value in values.items())
    is_chosen = any(grid.columns[name].is_chosen for name in data_columns(grid.frame, offsets))
    kind = "the given" if is_chosen else "a typical"
    return OffsetWords(f"Means are at {kind} exposure: {held}", f" at {held}")
