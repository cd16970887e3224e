"""The exposure, or offset, at which marginal means are given.

A mean that is proportional to its exposure is given for one unit of it. Any other mean is given at a typical
exposure, since one unit may lie far from all the data, and ratios of such means would change with the unit.
With `at=` the user chooses the exposure of either.
"""

from collections.abc import Collection

from poisreg.effects.expressions import data_columns, explanatory_columns, exposure_inside, unwrapped
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.response import response_transformation
from poisreg.formula.syntax import Node
from poisreg.models.model import Model
from poisreg.predictors import Predictor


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
    return exposure_or_offset(node).label in chosen or not others.isdisjoint(chosen)


def exposure_or_offset(node: Node) -> Node:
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
    if not offsets or model.frame.spec.direct_exposure or is_proportional_to_exp_offset(model, part):
        return False
    # In these models every offset is the log of an exposure, however it was computed.
    are_offsets_logs = not model.has_one_part or model.family.link.name == "cloglog"
    return are_offsets_logs or any(exposure_inside(offset) for offset in offsets)


def is_proportional_to_exp_offset(model: Model, part: Predictor | None) -> bool:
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
