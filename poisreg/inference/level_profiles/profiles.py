"""Which coefficients take small refits, and which of their results are exact enough to count."""

from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.design import Design
from poisreg.engine.inverse import WELL_CONDITIONED
from poisreg.engine.level_series import LevelSeries
from poisreg.engine.levels import Levels
from poisreg.engine.poles import has_pole
from poisreg.inference.level_profiles.batch import Batch
from poisreg.inference.level_profiles.inflated import InflatedBatch
from poisreg.inference.level_profiles.rows import BatchRows, RowsByLevel
from poisreg.inference.level_profiles.shape_boundary import ShapeBoundary
from poisreg.inference.profile_centre import (
    DEVIANCE_TOLERANCE,
    ROOT_TOLERANCE,
    Centre,
    has_negative_information,
    largest_inflation,
)
from poisreg.models.model import Model

_FEW_EVENTS = 0.02  # the standard error of a level with 2,500 events; with more, profile_series.py is quicker
# Where each whole refit would take a search among maxima, small ones pay sooner. With 45 levels, the series was seen
# to be off by 0.008 standard errors.
_FEWEST_LEVELS_IN_SEARCH = 60
_MOST_SHARED = 100  # coefficients; the series' cubic term has an entry for every three of them ...
_ENTRIES_FOR_A_PROFILE = 10_000  # ... and so many take as long to sum as one profile's refits on all rows
# Of the root deviance, where a refit of the whole model would take a search among maxima, or where each level has its
# own inflation. The series' bound is mostly tens of times its error.
_ROUGH_TOLERANCE = 1e-3

_LOWER, _UPPER, _STATISTIC = range(3)  # the three results for each coefficient
_NOTHING_KNOWN = (-np.inf, np.inf, 0.0)  # every value fits as well as any other


def level_profiles(
    centre: Centre,
    columns: Integers,
    dispersion: float,
    critical: float,
    with_tests: bool,
    tolerance: float | None,
) -> tuple[Floats, Floats]:
    """The ends for each of `columns`, and the likelihood-ratio statistics. NaN for all that are not found here.

    With a `tolerance`, the root deviance of each is that exact. Without, it has the digits of profile_centre.py.
    """
    results = np.full((len(columns), 3), np.nan)
    design = design_of_levels(centre.model)
    if np.isin(columns, design.eliminated).any() and (levels := _levels_if_suited(centre, design)):
        is_chosen = np.isin(columns, levels.own)
        if centre.has_series:
            is_chosen &= _has_few_events(centre, levels, columns, dispersion)
        if is_chosen.any():
            if tolerance is None and (centre.model.maxima or levels.have_own_inflation):
                tolerance = _ROUGH_TOLERANCE
            profiles = _LevelProfiles(centre, levels, columns[is_chosen], dispersion, critical**2, tolerance)
            results[is_chosen] = profiles.results(with_tests)
    return results[:, [_LOWER, _UPPER]], results[:, _STATISTIC]


def design_of_levels(model: Model) -> Design:
    """The model's design. The columns that it eliminates are those that may take small refits."""
    if not model.maxima:
        return model.problem.design
    return model.frame.columns.design_by_level(_FEWEST_LEVELS_IN_SEARCH).for_predictors(model.problem.design.predictors)


def _has_few_events(centre: Centre, levels: Levels, columns: Integers, dispersion: float) -> Mask:
    """Whether each estimate is vague, or is infinite."""
    variances = dispersion * centre.inverse.variances() / levels.units**2
    return (variances[columns] > _FEW_EVENTS**2) | np.isinf(centre.model.parameters.estimates[columns])


def _levels_if_suited(centre: Centre, design: Design) -> Levels | None:
    """None if the model does not suit small refits."""
    model = centre.model
    if model.absorbed or largest_inflation(centre.maximum) > WELL_CONDITIONED:
        return None
    if has_pole(model.problem.family) and model.solution.separation:
        return None  # a row at its limit has no unit
    # With one coefficient held, a level's others may have several maxima unless the likelihood is concave.
    # Only those that come of zero inflation are searched for.
    if design.level_blocks and not model.is_inflated and has_negative_information(model, centre.beta):
        return None
    levels = Levels(replace(model.problem, design=design), centre.beta, model.solution)
    return levels if len(levels.own) and max(levels.width, levels.blocks.slots) <= _MOST_SHARED else None


class _LevelProfiles:
    """Arrays have a row for each of `columns`. An end is where the likelihood-ratio statistic is `cutoff`."""

    def __init__(
        self,
        centre: Centre,
        levels: Levels,
        columns: Integers,
        dispersion: float,
        cutoff: float,
        tolerance: float | None,
    ) -> None:
        model = centre.model
        self._levels = levels
        self._columns = columns
        self._dispersion = dispersion
        self._cutoff = cutoff
        self._tolerance = tolerance
        self._estimates = model.parameters.estimates[columns]
        self._has_open_sign = model.parameters.has_open_sign[columns]
        self._is_unbounded = np.isin(columns, model.parameters.unbounded)
        self._is_inflated = model.is_inflated
        self._rows = RowsByLevel(levels)
        shape = model.parameters.shape
        self._boundary = ShapeBoundary(levels, centre.beta[shape.column]) if shape and shape.is_on_boundary else None

    def results(self, with_tests: bool) -> Floats:
        results = np.where(self._has_open_sign[:, None], _NOTHING_KNOWN, np.nan)
        results[self._estimates == -np.inf, _LOWER] = -np.inf
        results[self._estimates == np.inf, _UPPER] = np.inf

        is_wanted = np.outer(self._may_be_held(), [True, True, with_tests])
        ways = self._rows.ways_with_reference()
        for series_has_reference in ways:
            is_lacking = is_wanted & np.isnan(results)
            if self._levels.width**3 >= _ENTRIES_FOR_A_PROFILE * np.count_nonzero(is_lacking.any(axis=1)):
                break  # too few profiles to repay the series
            series = LevelSeries(self._levels, series_has_reference)
            found, shared_changes = self._by_refits(series, is_lacking)
            tolerances = self._tolerances(found)
            is_last_way = series_has_reference == ways[-1]  # after it comes a refit of all rows for each result
            is_exact = series.is_exact(shared_changes[is_lacking], tolerances[is_lacking], may_take_pass=is_last_way)
            results[is_lacking] = np.where(is_exact, found[is_lacking], np.nan)
        return results

    def _may_be_held(self) -> Mask:
        """To hold an infinite estimate at a finite value, a small refit must leave other levels at their limits."""
        if self._is_inflated or not self._is_unbounded.any() or self._levels.separate_on_their_own:
            return np.ones(len(self._columns), bool)
        return ~self._is_unbounded

    def _by_refits(self, series: LevelSeries, is_lacking: Mask) -> tuple[Floats, Floats]:
        """The results that are lacking, and how far the shared coefficients changed for each."""
        results = np.full(is_lacking.shape, np.nan)
        shared_changes = np.zeros((*is_lacking.shape, self._levels.width))
        target = self._dispersion * self._cutoff / 2
        wanted = np.flatnonzero(is_lacking.any(axis=1))
        for places, rows in self._rows.batches(self._columns[wanted], self._is_unbounded[wanted], series.has_reference):
            chosen = wanted[places]
            batch = self._batch(series, chosen, rows)
            results[chosen[batch.is_unlimited]] = _NOTHING_KNOWN
            for kind in (_LOWER, _UPPER, _STATISTIC):
                to_refit = np.flatnonzero(is_lacking[chosen, kind] & ~batch.is_unlimited)
                if kind == _STATISTIC:
                    found = batch.statistics(to_refit)
                else:
                    found = batch.ends(to_refit, -1 if kind == _LOWER else 1, target)
                results[chosen[to_refit], kind], shared_changes[chosen[to_refit], kind] = found
        return results, shared_changes

    def _batch(self, series: LevelSeries, chosen: Integers, rows: BatchRows) -> Batch:
        kind = InflatedBatch if self._is_inflated else Batch
        batch = kind(series, self._columns[chosen], rows, self._dispersion, self._boundary)
        # Holding even a finite estimate may give inflation to a level that has none.
        if self._is_inflated or self._is_unbounded[chosen[0]]:
            batch.release_separated_rows()
        return batch

    def _tolerances(self, results: Floats) -> Floats:
        """Of the deviance, for each result."""
        statistics = results.copy()
        statistics[:, [_LOWER, _UPPER]] = self._cutoff
        if self._tolerance:
            return np.square(np.sqrt(statistics) + self._tolerance) - statistics
        tolerances = ROOT_TOLERANCE * statistics
        tolerances[:, _STATISTIC] = DEVIANCE_TOLERANCE * np.minimum(statistics[:, _STATISTIC], 1)
        return self._dispersion * tolerances
