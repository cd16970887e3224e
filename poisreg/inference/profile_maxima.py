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

# In the root deviance. A search seldom lowers a profile by more, unless it finds a maximum on the way to higher steps.
_MARGIN = 0.5


class TestedIntervals(NamedTuple):
    limits: Floats  # the lower and the upper end for each parameter
    p_values: Floats  # below 0.05 exactly where the 95% interval leaves out 0


# Of some columns, up to a critical value. Last comes any error in the root deviance that will do.
Profiling = Callable[[Model, Integers, float, float | None], TestedIntervals]


def over_all_maxima(profiled: Profiling, model: Model, columns: Integers, critical: float) -> TestedIntervals:
    assert model.maxima
    others = other_maxima(model)
    higher = [other for other in others if other.solution.objective < model.solution.objective]
    span = _Span(profiled, model, columns, critical)
    for other in higher:
        span.widen_to(other)
    alone = replace(model, maxima=model.maxima._replace(others=[], broken_off=[]))
    span.widen_to_fit(alone, ~span.covers(alone) if higher else np.ones(len(columns), bool))
    for other in others:
        if other not in higher:
            span.widen_to(other)
    return TestedIntervals(span.limits, span.p_values)


class _Span:
    """The intervals and p-values so far. They start empty, and at 0."""

    def __init__(self, profiled: Profiling, model: Model, columns: Integers, critical: float) -> None:
        self._profiled = profiled
        self._model = model
        self._columns = columns
        self._critical = critical
        self.limits = np.tile([np.inf, -np.inf], (len(columns), 1))
        self.p_values = np.zeros(len(columns))

    def widen_to_fit(self, fit: Model, is_chosen: Mask) -> None:
        self._widen(is_chosen, self._about(fit, self._columns[is_chosen], self._critical))

    def widen_to(self, other: Model) -> None:
        rise = other.solution.objective - self._model.solution.objective
        is_within_cutoff = rise < self._critical**2
        is_chosen = is_within_cutoff | (self.p_values < special.chdtrc(1, max(rise, 0)))
        columns = self._columns[is_chosen]
        estimates = other.parameters.estimates[columns]

        # Short of steps, an infinite estimate adds only itself. A refit at a finite value would leave this maximum.
        limits = np.column_stack([estimates, estimates])
        p_values = np.zeros(len(columns))
        is_profiled = ~np.isinf(estimates) | other.parameters.has_open_sign[columns] | ends_in_steps(other.parameters)
        critical = np.sqrt(self._critical**2 - rise) if is_within_cutoff else self._critical
        limits[is_profiled], p_values[is_profiled] = self._about(other, columns[is_profiled], critical)
        if not is_within_cutoff:
            limits[:] = np.inf, -np.inf

        statistics = rise + special.chdtri(1, p_values)
        # An interval that reaches a maximum on the other side of 0 includes 0.
        statistics[estimates * self._model.parameters.estimates[columns] <= 0] = rise
        self._widen(is_chosen, TestedIntervals(limits, special.chdtrc(1, np.maximum(statistics, 0))))

    def covers(self, fit: Model) -> Mask:
        """Where the profiles about the fit would add nothing, as quick ones without a search show by a margin."""
        lower, upper = self.limits.T
        is_covered = (lower == -np.inf) & (upper == np.inf) & (self.p_values == 1)
        rest = np.flatnonzero(~is_covered)
        limits, p_values = self._about(
            replace(fit, maxima=None), self._columns[rest], self._critical + _MARGIN, _MARGIN
        )
        least_roots = np.maximum(np.sqrt(special.chdtri(1, p_values)) - _MARGIN, 0)
        has_higher_p_value = special.chdtrc(1, least_roots**2) > self.p_values[rest]  # False if there are no tests
        is_covered[rest] = (lower[rest] <= limits[:, 0]) & (limits[:, 1] <= upper[rest]) & ~has_higher_p_value
        return is_covered

    def _about(
        self, maximum: Model, columns: Integers, critical: float, tolerance: float | None = None
    ) -> TestedIntervals:
        found = TestedIntervals(np.tile([-np.inf, np.inf], (len(columns), 1)), np.ones(len(columns)))
        is_limited = np.ones(len(columns), bool)
        if ends_in_steps(maximum.parameters):
            maximum = replace(maximum, maxima=None)  # a search from other starts would end at other steps by chance
            # An infinite coefficient only says where the steps lie. No value of it is ruled out, since none means much.
            is_limited = ~np.isin(columns, maximum.parameters.unbounded)
        if is_limited.any():
            found.limits[is_limited], found.p_values[is_limited] = self._profiled(
                maximum, columns[is_limited], critical, tolerance
            )
        return found

    def _widen(self, is_chosen: Mask, found: TestedIntervals) -> None:
        self.limits[is_chosen, 0] = np.minimum(self.limits[is_chosen, 0], found.limits[:, 0])
        self.limits[is_chosen, 1] = np.maximum(self.limits[is_chosen, 1], found.limits[:, 1])
        self.p_values[is_chosen] = np.maximum(self.p_values[is_chosen], found.p_values)
