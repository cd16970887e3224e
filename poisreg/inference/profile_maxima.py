"""Profiles of a zero-inflated model with a large factor, which are taken about each of its maxima in turn.

An interval spans all maxima within its cutoff, as in profile.py. But the quick methods know only one maximum, and a
refit cannot find its way from a finite slope to steps in many levels (models/inflation_step.py).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.arrays import Floats, Integers, Mask
from poisreg.models.inflation_step import ends_in_steps
from poisreg.models.model import Model
from poisreg.models.refitting import other_maxima


class TestedIntervals(NamedTuple):
    limits: Floats  # the lower and the upper end for each parameter
    p_values: Floats  # below 0.05 exactly where the 95% interval leaves out 0


Profiling = Callable[[Model, Integers, float], TestedIntervals]  # of some columns, up to a critical value


def over_all_maxima(profiled: Profiling, model: Model, columns: Integers, critical: float) -> TestedIntervals:
    others = other_maxima(model)
    is_limited = np.ones(len(columns), bool)
    for other in others:
        if other.solution.objective <= model.solution.objective:
            is_limited &= ~_places_steps(other, columns)
    return _unlimited_unless(is_limited, _spanning(profiled, model, others, columns[is_limited], critical))


def _spanning(
    profiled: Profiling, model: Model, others: list[Model], columns: Integers, critical: float
) -> TestedIntervals:
    assert model.maxima
    alone = replace(model, maxima=model.maxima._replace(others=[], broken_off=[]))
    limits, p_values = _about_one(profiled, alone, columns, critical)
    estimates = model.parameters.estimates[columns]
    for other in others:
        rise = other.solution.objective - model.solution.objective
        is_within_cutoff = rise < critical**2
        p_value_of_other = special.chdtrc(1, max(rise, 0))
        places = np.flatnonzero(is_within_cutoff | (p_values < p_value_of_other))
        critical_from_other = np.sqrt(critical**2 - rise) if is_within_cutoff else critical
        about_other = _about_other(profiled, other, columns[places], critical_from_other)
        if is_within_cutoff:
            limits[:, 0] = np.minimum(limits[:, 0], about_other.limits[:, 0])
            limits[:, 1] = np.maximum(limits[:, 1], about_other.limits[:, 1])

        statistics = rise + special.chdtri(1, about_other.p_values)
        # An interval that reaches a maximum on the other side of 0 includes 0.
        statistics[estimates[places] * other.parameters.estimates[columns[places]] <= 0] = rise
        p_values[places] = np.maximum(p_values[places], special.chdtrc(1, np.maximum(statistics, 0)))
    return TestedIntervals(limits, p_values)


def _about_one(profiled: Profiling, model: Model, columns: Integers, critical: float) -> TestedIntervals:
    if ends_in_steps(model.parameters):
        model = replace(model, maxima=None)  # a search from other starts would end at other steps by chance
    is_limited = ~_places_steps(model, columns)
    return _unlimited_unless(is_limited, profiled(model, columns[is_limited], critical))


def _about_other(profiled: Profiling, other: Model, columns: Integers, critical: float) -> TestedIntervals:
    """Short of steps, an infinite estimate adds only itself. A refit at any finite value would leave this maximum."""
    parameters = other.parameters
    estimates = parameters.estimates[columns]
    found = TestedIntervals(np.column_stack([estimates, estimates]), np.zeros(len(columns)))
    is_profiled = ~np.isinf(estimates) | parameters.has_open_sign[columns] | ends_in_steps(parameters)
    if is_profiled.any():
        found.limits[is_profiled], found.p_values[is_profiled] = _about_one(
            profiled, other, columns[is_profiled], critical
        )
    return found


def _places_steps(model: Model, columns: Integers) -> Mask:
    """An infinite coefficient only says where steps lie. No finite value of it means anything, so none is ruled out."""
    return np.isin(columns, model.parameters.unbounded) & ends_in_steps(model.parameters)


def _unlimited_unless(is_limited: Mask, of_limited: TestedIntervals) -> TestedIntervals:
    found = TestedIntervals(np.tile([-np.inf, np.inf], (len(is_limited), 1)), np.ones(len(is_limited)))
    found.limits[is_limited], found.p_values[is_limited] = of_limited
    return found
