"""The levels' profiles about one maximum: which coefficients take small refits, and which results count."""

from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.partitions import InMemory
from poisreg.engine.inverse import WELL_CONDITIONED
from poisreg.engine.level_series import LevelSeries
from poisreg.engine.levels import Levels
from poisreg.engine.taylor import has_pole
from poisreg.inference.level_profiles.batch import Batch
from poisreg.inference.level_profiles.inflated import InflatedBatch
from poisreg.inference.level_profiles.rows import RowsByLevel
from poisreg.inference.profile_centre import (
    DEVIANCE_TOLERANCE,
    ROOT_TOLERANCE,
    Centre,
    has_negative_information,
    largest_inflation,
)
from poisreg.progress import progress

_MOST_SHARED = 100  # coefficients; the series' cubic term has an entry for every three of them ...
_ENTRIES_FOR_A_PROFILE = 10_000  # ... and so many take as long to sum as one profile's refits on all rows
# Of the root deviance, where a refit of the whole model would take a search among maxima, or where each level has its
# own inflation. The series' bound is mostly tens of times its error.
_ROUGH_TOLERANCE = 1e-3


class Profiled(NamedTuple):
    ends: Floats  # the lower and the upper one of each coefficient
    statistics: Floats  # of the likelihood-ratio test that it is 0

    @classmethod
    def unknown(cls, count: int) -> "Profiled":
        return cls(np.full((count, 2), np.nan), np.full(count, np.nan))


class LevelProfiles:
    """Vectors have an entry for each of `columns`. If `is_rough`, results count that have fewer digits."""

    def __init__(self, centre: Centre, levels: Levels, columns: Integers, dispersion: float, is_rough: bool) -> None:
        model = centre.model
        self._levels = levels
        self._columns = columns
        self._dispersion = dispersion
        self._estimates = model.parameters.estimates[columns]
        self._has_open_sign = model.parameters.has_open_sign[columns]
        self._is_unbounded = np.isin(columns, model.parameters.unbounded)
        self._is_inflated = model.distribution is not None and model.distribution.is_inflated
        self._rows = RowsByLevel(levels)
        self._is_rough = is_rough

    def profiled(self, cutoff: float, wants_ends: Mask, wants_test: Mask) -> Profiled:
        """An end is where the likelihood-ratio statistic is `cutoff`."""
        found = Profiled.unknown(len(self._columns))
        # Where an estimate could run to either end, every value fits as well as any other.
        found.ends[self._has_open_sign & wants_ends] = -np.inf, np.inf
        found.statistics[self._has_open_sign & wants_test] = 0

        is_possible = self._possible_columns()
        for series_has_reference in self._rows.ways_with_reference():
            lacks_end = wants_ends & np.isnan(found.ends).any(axis=1)
            lacks_test = wants_test & np.isnan(found.statistics)
            wanted = np.flatnonzero(is_possible & (lacks_end | lacks_test))
            if self._levels.width**3 > _ENTRIES_FOR_A_PROFILE * len(wanted):
                break  # too few profiles to repay the series
            series = LevelSeries(self._levels, series_has_reference)
            batches = self._rows.batches(self._columns[wanted], self._is_unbounded[wanted], series_has_reference)
            for chosen in progress([wanted[batch] for batch in batches], "Profiling"):
                batch = self._batch(series, chosen)
                places = np.flatnonzero(lacks_end[chosen])
                found.ends[chosen[places]] = self._ends(batch, places, self._estimates[chosen[places]], cutoff)
                places = np.flatnonzero(lacks_test[chosen])
                found.statistics[chosen[places]] = self._statistics(batch, places)
        return found

    def _possible_columns(self) -> Mask:
        """To hold an infinite estimate at a finite value, a small refit must leave other levels at their limits."""
        is_own = np.isin(self._columns, self._levels.own)
        if self._is_inflated or not (is_own & self._is_unbounded).any():
            return is_own
        return is_own if self._levels.separate_on_their_own else is_own & ~self._is_unbounded

    def _batch(self, series: LevelSeries, chosen: Integers) -> Batch:
        kind = InflatedBatch if self._is_inflated else Batch
        batch = kind(series, self._rows, self._columns[chosen], self._dispersion)
        # Holding even a finite estimate may give inflation to a level that has none.
        if self._is_inflated or self._is_unbounded[chosen[0]]:
            batch.release_separated_rows()
        return batch

    def _ends(self, batch: Batch, places: Integers, estimates: Floats, cutoff: float) -> Floats:
        ends = np.tile([-np.inf, np.inf], (len(places), 1))
        tolerance = ROOT_TOLERANCE * cutoff * self._dispersion
        if self._is_rough:
            tolerance = 2 * _ROUGH_TOLERANCE * np.sqrt(cutoff)
        for end, side in enumerate((-1, 1)):
            may_be_finite = (side * estimates < np.inf) & ~batch.stays_infinite[places]
            values, errors = batch.ends(places[may_be_finite], side, target=self._dispersion * cutoff / 2)
            ends[may_be_finite, end] = np.where(errors < tolerance, values, np.nan)
        return ends

    def _statistics(self, batch: Batch, places: Integers) -> Floats:
        heights, errors = batch.heights_at_zero(places)
        statistics = 2 * np.maximum(heights, 0) / self._dispersion
        tolerances = DEVIANCE_TOLERANCE * self._dispersion * np.minimum(statistics, 1)
        if self._is_rough:
            tolerances = _ROUGH_TOLERANCE * (2 * np.sqrt(statistics) + _ROUGH_TOLERANCE)
        return np.where(batch.stays_infinite[places], 0, np.where(errors <= tolerances, statistics, np.nan))


def levels_for_small_refits(centre: Centre) -> Levels | None:
    """None if the model does not suit them."""
    model = centre.model
    if model.absorbed or has_pole(model.problem.family) or largest_inflation(centre.maximum) > WELL_CONDITIONED:
        return None
    if not isinstance(model.frame.partitions, InMemory):
        return None
    # With one coefficient held, a level's others may have several maxima unless the likelihood is concave.
    # Only those that come of zero inflation are searched for.
    is_inflated = model.distribution is not None and model.distribution.is_inflated
    if model.problem.design.level_blocks and not is_inflated and has_negative_information(model, centre.beta):
        return None
    levels = Levels(model.problem, centre.beta, model.solution)
    has_both_kinds = len(levels.own) and len(levels.shared)
    return levels if has_both_kinds and max(len(levels.shared), levels.blocks.slots) <= _MOST_SHARED else None
