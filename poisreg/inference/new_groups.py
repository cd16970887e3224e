"""Rows that may lie in groups which a mixed model has not seen.

A row takes the fitted effects of those of its groups that the fit knows. Over the others it is averaged.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.design.partitions import InMemory
from poisreg.errors import counted
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.model import Model
from poisreg.models.random_effects import with_group_effects


class PredictedRows(NamedTuple):
    """Some rows, and the model that predicts for them."""

    model: Model
    frame: ModelFrame  # where some groups are new, its offsets hold the effects of the others
    as_read: ModelFrame  # with the offsets of the data
    rows_in_new_groups: int = 0

    @property
    def notes(self) -> list[str]:
        if not self.rows_in_new_groups:
            return []
        return [f"{counted(self.rows_in_new_groups, 'row')} in new groups, averaged over the population of groups"]


def in_any_groups(model: Model, read_rows: Callable[[ModelFrame], ModelFrame]) -> PredictedRows:
    """The new rows that `read_rows` makes like those of a fit's frame."""
    random_effects = model.random_effects
    if not (random_effects and model.frame.spec.random == "fitted"):
        frame = read_rows(model.frame)
        return PredictedRows(model, frame, frame)
    frame = read_rows(admitting_new_groups(model.frame))
    rows = frame.in_memory("A prediction for groups that may be new")
    groupings = rows.block.groupings
    are_new = [grouping.codes >= grouping.size for grouping in groupings]
    if not np.any(are_new):
        return PredictedRows(model, frame, frame)

    known = []
    unknown = []
    for grouping, is_new in zip(groupings, are_new, strict=True):
        z = grouping.z_matrix()
        known.append(replace(grouping, codes=np.where(is_new, 0, grouping.codes), z=tuple(np.where(is_new, 0, z))))
        unknown.append(replace(grouping, z=tuple(np.where(is_new, z, 0))))
    with_known = with_group_effects(replace(rows.block, groupings=tuple(known)), random_effects.effects)
    block = replace(with_known, groupings=tuple(unknown))
    shifted = replace(frame, partitions=InMemory(replace(rows, block=block), frame.threads))
    return PredictedRows(model.for_groups("average"), shifted, frame, int(np.any(are_new, axis=0).sum()))


def admitting_new_groups(frame: ModelFrame) -> ModelFrame:
    """A frame that reads the groups of new rows, and numbers those that it has not seen after its own."""
    groupings = tuple(replace(columns, admits_new_groups=True) for columns in frame.groupings)
    return replace(frame, spec=replace(frame.spec, random="fitted"), groupings=groupings)
