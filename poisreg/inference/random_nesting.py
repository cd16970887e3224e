"""Whether one fit's random effects are a special case of another's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.groupings import Grouping
from poisreg.engine.laplace.pattern import Membership
from poisreg.models.model import Model

_SAME_SPACE = 1e-8  # of a column's length: half of a double's digits


class _Correlated(NamedTuple):
    """Effects with a free covariance."""

    grouping: Grouping
    z: Floats  # rows x effects, each of length 1


def _correlated_effects(model: Model) -> list[_Correlated]:
    if model.random_effects is None:
        return []
    rows = model.frame.in_memory("A mixed model").block
    all_effects = []
    for columns, grouping in zip(model.frame.groupings, rows.groupings, strict=True):
        for _, block in columns.blocks:
            z = replace(grouping, z=grouping.z[block]).z_matrix().T
            all_effects.append(_Correlated(grouping, z / np.linalg.norm(z, axis=0)))
    return all_effects


def random_dimension(model: Model) -> int:
    """The number of variances."""
    return sum(len(columns.effect_names) for columns in model.frame.groupings)


def has_nested_random_part(small: Model, large: Model) -> bool:
    """Whether the large model can give the rows every covariance that the small one can."""
    candidates = _correlated_effects(large)
    return all(any(_lies_in(effects, other) for other in candidates) for effects in _correlated_effects(small))


def _lies_in(small: _Correlated, large: _Correlated) -> bool:
    if small.grouping.predictor != large.grouping.predictor:
        return False
    small_groups, large_groups = (
        Membership(effects.grouping.codes, effects.grouping.size) for effects in (small, large)
    )
    if not small_groups.is_nested_in(large_groups):
        return False
    if small_groups.size == large_groups.size:
        return _spans(large.z, small.z)
    # (1 | f:g) lies in (f | g), if the large model's z's can pick out each small group within its large one.
    _, kind_of_row = np.unique(large.z, axis=0, return_inverse=True)
    kinds = Membership(kind_of_row.ravel(), int(kind_of_row.max()) + 1)
    if kinds.size > large.z.shape[1] or not small_groups.is_nested_in(kinds):
        return False
    is_one_for_each_kind = len(np.unique(large_groups.codes * kinds.size + kinds.codes)) == small_groups.size
    return is_one_for_each_kind and _spans(large.z, small.z)


def _spans(columns: Floats, others: Floats) -> bool:
    weights = np.linalg.lstsq(columns, others)[0]
    return bool(np.linalg.norm(others - columns @ weights, axis=0).max() < _SAME_SPACE)
