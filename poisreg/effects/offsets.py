"""The exposure, or offset, at which marginal means are given.

A mean that is proportional to its exposure is given for one unit of it. Any other mean is given at a typical
exposure, since one unit may lie far from all the data, and ratios of such means would change with the unit.
With `at=` the user chooses the exposure of either.
"""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from poisreg.effects.expressions import data_columns, explanatory_columns, exposure_inside, spoken, unwrapped
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.response import response_transformation
from poisreg.formatting import format_number
from poisreg.formula.syntax import Node
from poisreg.formula.values import numbers
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_EXPOSURE_DIGITS = 4  # as in the tables above the remark


class OffsetWords(NamedTuple):
    """At which exposure or offset the means are given."""

    remark: str = ""  # a line under a table
    axis_suffix: str = ""  # follows the name of the response in a plot


def offset_nodes(model: Model, part: Predictor | None = None) -> list[Node]:
    """The offsets of one linear predictor, or of all."""
    offsets = model.frame.spec.offsets
    return [node for predictor, nodes in offsets.items() if part in (None, predictor) for node in nodes]


def exposures_on_grid(model: Model, part: Predictor | None, chosen: Collection[str]) -> list[Node]:
    """The offsets and exposures that the means include: all if a typical one is needed, else those set by `at=`."""
    if _needs_typical_exposure(model, part):
        return offset_nodes(model)
    direct_exposure = model.frame.spec.direct_exposure
    nodes = [*offset_nodes(model), *([direct_exposure] if direct_exposure else [])]
    return [node for node in nodes if _is_set_by(model, node, chosen)]


def _is_set_by(model: Model, node: Node, chosen: Collection[str]) -> bool:
    """A value for a predictor leaves an offset that is computed from it at 0, unless it is the exposure itself."""
    others = set(data_columns(model.frame, [node])) - set(explanatory_columns(model.frame))
    return _exposure_or_offset(node).label in chosen or not others.isdisjoint(chosen)


def _exposure_or_offset(node: Node) -> Node:
    """The t of offset(log(t)), and the z of offset(z)."""
    return exposure_inside(node) or unwrapped(node)


def exposure_columns(grid: ReferenceGrid) -> list[str]:
    """The data's columns behind the offsets and exposures on the grid."""
    return data_columns(grid.frame, grid.exposures)


def varying_exposure_columns(grid: ReferenceGrid) -> list[str]:
    """Those that have several settings, since terms read them too or `at=` gives several."""
    return [name for name in exposure_columns(grid) if grid.columns[name].varies]


def _needs_typical_exposure(model: Model, part: Predictor | None) -> bool:
    """Whether an offset is the log of an exposure, to which the mean is not proportional."""
    offsets = offset_nodes(model)
    if not offsets or model.frame.spec.direct_exposure or _is_proportional_to_exp_offset(model, part):
        return False
    # In these models every offset is the log of an exposure, however it was computed.
    are_offsets_logs = not model.has_one_part or model.family.link.name == "cloglog"
    return are_offsets_logs or any(exposure_inside(offset) for offset in offsets)


def _is_proportional_to_exp_offset(model: Model, part: Predictor | None) -> bool:
    link = model.family.link.name
    if part:
        return part == "mean" and link == "log"
    is_truncated = model.distribution is not None and model.distribution.is_truncated
    if is_truncated or model.frame.spec.offsets.get("zero"):
        return False
    transformation = response_transformation(model.frame)
    if transformation.function:
        return link == "identity" and transformation.is_plain_log and transformation.multiple == 1
    return link == "log"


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
    if _is_proportional_to_exp_offset(model, part):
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
    for node in map(_exposure_or_offset, grid.exposures):
        (value,) = numbers(one_row.variable(node))
        exposures[spoken(node).removeprefix("the ")] = _as_written(float(value))
    held = ", ".join(f"{label} = {value}" for label, value in exposures.items())
    is_chosen = any(grid.columns[name].is_chosen for name in exposure_columns(grid))
    which = "the given" if is_chosen else "a typical"
    return OffsetWords(f"Means are at {which} exposure: {held}", f" at {held}")


def _as_written(exposure: float) -> str:
    """A whole number in full, as in 100,000, which R would print as 1e+05."""
    return f"{exposure:,.0f}" if exposure.is_integer() else format_number(exposure, _EXPOSURE_DIGITS)
