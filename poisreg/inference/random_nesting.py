"""Whether one fit's random effects are a special case of another's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.laplace.pattern import Membership
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_SAME_SPACE = 1e-8  # of a column's length: half of a double's digits


class _Correlated(NamedTuple):
    """Effects with a free covariance."""

    predictor: Predictor
    groups: Membership
    z: Floats  # rows x effects, each of length 1


def _correlated_effects(model: Model) -> list[_Correlated]:
    if model.random_effects is None:
        return []
    rows = model.frame.in_memory("A mixed model").block
    all_effects = []
    for columns, grouping in zip(model.frame.groupings, rows.groupings, strict=True):
        groups = Membership(grouping.codes, grouping.size)
        for block in columns.blocks:
            z = replace(grouping, z=grouping.z[block.effects]).z_matrix().T
            all_effects.append(_Correlated(grouping.predictor, groups, z / np.linalg.norm(z, axis=0)))
    return all_effects


def random_dimension(model: Model) -> int:
    """The number of variances."""
    return sum(len(columns.effect_names) for columns in model.frame.groupings)


def has_nested_random_part(small: Model, large: Model) -> bool:
    """Whether the large model can give the rows every covariance that the small one can."""
    candidates = _correlated_effects(large)
    return all(any(_lies_in(effects, other) for other in candidates) for effects in _correlated_effects(small))


def _lies_in(small: _Correlated, large: _Correlated) -> bool:
    if small.predictor != large.predictor or not small.groups.is_nested_in(large.groups):
        return False
    has_same_groups = small.groups.size == large.groups.size
    return (has_same_groups or _picks_out(large, small.groups)) and _spans(large.z, small.z)


def _picks_out(large: _Correlated, subgroups: Membership) -> bool:
    """Whether its z's can single out each subgroup within its group, as those of (f | g) do for the groups f:g."""
    distinct_z, kind_of_row = np.unique(large.z, axis=0, return_inverse=True)
    kind_count, effect_count = distinct_z.shape
    kinds = Membership(kind_of_row.ravel(), kind_count)
    if kind_count > effect_count or not subgroups.is_nested_in(kinds):
        return False
    kinds_within_groups = np.unique(large.groups.codes * kind_count + kinds.codes)
    return len(kinds_within_groups) == subgroups.size


def _spans(columns: Floats, others: Floats) -> bool:
    weights, *_ = np.linalg.lstsq(columns, others)
    return bool(np.linalg.norm(others - columns @ weights, axis=0).max() < _SAME_SPACE)
