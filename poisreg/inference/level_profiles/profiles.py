"""Which coefficients take small refits, and which of their results are exact enough to count."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.design import Design
from poisreg.design.level_blocks import NO_LEVEL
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
    FEWEST_ROWS_FOR_SERIES,
    ROOT_TOLERANCE,
    Centre,
    has_negative_information,
    largest_inflation,
    may_have_series,
)
from poisreg.models.model import Model

_STD_ERROR_OF_FEW_EVENTS = 0.02  # that of a level with 2,500 events; with more, profile_series.py is quicker
_FEWEST_LEVELS = 20  # with fewer, whole refits take no longer than setting up the small ones
# Where the likelihood has several maxima, no steps on all rows follow the series. With 45 levels, it was seen to be off
# by 0.008 standard errors.
_FEWEST_LEVELS_IN_SEARCH = 60
_MOST_SHARED = 100  # coefficients; the series' cubic term has an entry for every three of them ...
_ENTRIES_FOR_A_PROFILE = 10_000  # ... and so many take as long to sum as one profile's refits on all rows
_ENTRIES_FOR_WHOLE_REFITS = 250_000  # of the shared columns; with more, the rows outweigh a whole refit's fixed costs
# Of the root deviance, where a refit of the whole model would take a search among maxima, or where each level has its
# own inflation. The series' bound is mostly tens of times its error.
_ROUGH_TOLERANCE = 1e-3
_ROUNDING = 1e-16  # of the deviance; whole refits are no more exact, even where a statistic is 0

_LOWER, _UPPER, _STATISTIC = range(3)  # the three results for each coefficient
_KINDS = (_LOWER, _UPPER, _STATISTIC)
_NOTHING_KNOWN = (-np.inf, np.inf, 0.0)  # every value fits as well as any other


def design_of_levels(model: Model) -> Design:
    """The model's design. The columns that it eliminates are those that may take small refits."""
    if model.is_inflated and not model.maxima:  # small refits of a level's own inflation would cost digits
        return model.problem.design
    fewest = _FEWEST_LEVELS_IN_SEARCH if model.maxima else _FEWEST_LEVELS
    return model.frame.columns.design_by_level(fewest).for_predictors(model.problem.design.predictors)


def has_levels(model: Model, columns: Integers) -> bool:
    """Whether any of `columns` belongs to a level of a large factor."""
    if model.absorbed or not model.is_sum_over_rows:
        return False
    return bool(np.isin(columns, design_of_levels(model).eliminated).any())


def level_profiles(
    centre: Centre, columns: Integers, dispersion: float, critical: float, tolerance: float | None
) -> "LevelProfiles | None":
    """None if none of `columns` can take small refits.

    With a `tolerance`, the root deviance of each result is that exact. Without, it has the digits of profile_centre.py.
    """
    levels = _levels_if_suited(centre) if has_levels(centre.model, columns) else None
    if levels is None:
        return None
    if tolerance is None and (centre.model.maxima or levels.have_own_inflation):
        tolerance = _ROUGH_TOLERANCE
    return LevelProfiles(centre, levels, columns, dispersion, critical**2, tolerance)


def _levels_if_suited(centre: Centre) -> Levels | None:
    """None if the model does not suit small refits."""
    model = centre.model
    if largest_inflation(centre.maximum) > WELL_CONDITIONED:
        return None
    if has_pole(model.problem.family) and model.solution.separation:
        return None  # a row at its limit has no unit
    design = design_of_levels(model)
    # Only the several maxima that come of zero inflation are searched for.
    if _needs_concavity(model, design) and not model.is_inflated and has_negative_information(model, centre.beta):
        return None
    levels = Levels(replace(model.problem, design=design), centre.beta, model.solution)
    return levels if len(levels.own) and max(levels.width, levels.blocks.slots) <= _MOST_SHARED else None


def _needs_concavity(model: Model, design: Design) -> bool:
    """Whether small refits are apt to miss the highest maximum, if the likelihood can have several.

    A level's other coefficients may have several once one is held. And in a small fit under the cauchit link, whole
    refits were seen to find the higher one more often.
    """
    return _has_several_in_a_predictor(design) or (model.glm is not None and _is_small(model))


def _is_small(model: Model) -> bool:
    """Whether the rows or the levels are so few that a pass over all rows for each result costs little."""
    return model.frame.nobs < FEWEST_ROWS_FOR_SERIES or not len(model.problem.design.eliminated)


def _has_several_in_a_predictor(design: Design) -> bool:
    """Whether some level has, say, an intercept and a slope. One coefficient in each part of a hurdle is not that."""
    if not design.level_blocks:
        return False
    in_predictors = (design.level_blocks.level_of_column[span] for span in design.spans.values())
    return any(np.bincount(levels[levels != NO_LEVEL]).max(initial=0) > 1 for levels in in_predictors)


class LevelProfiles:
    """Arrays have a row for each of `columns`, and results have a column for each of its two ends and its statistic.

    An end is where the likelihood-ratio statistic is `cutoff`. A result that is not found here is NaN.
    """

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
        self._centre = centre
        self._levels = levels
        self._columns = columns
        self._dispersion = dispersion
        self._cutoff = cutoff
        self._tolerance = tolerance
        self._estimates = model.parameters.estimates[columns]
        self._has_open_sign = model.parameters.has_open_sign[columns]
        self._is_own = np.isin(columns, levels.own)
        self._is_unbounded = np.isin(columns, model.parameters.unbounded)
        self._is_inflated = model.is_inflated
        self._series: dict[bool, LevelSeries] = {}  # by `has_reference`

    def on_own_rows(self, is_lacking: Mask) -> Floats:
        """Where the series of the other levels is exact enough."""
        results = self._known_without_refits()
        is_wanted = is_lacking & np.isnan(results) & self._is_best_on_own_rows()[:, None]
        if not is_wanted.any():
            return results
        is_wanted &= self._may_be_held()[:, None]
        ways = self._rows.ways_with_reference()
        for series_has_reference in ways:
            is_left = is_wanted & np.isnan(results)
            series = self._series_if_repaid(series_has_reference, is_left)
            if series is None:
                break
            found, shared_changes = self._by_refits(series, is_left, on_all_rows=False)
            tolerances = np.column_stack([self._tolerances(kind, found[:, kind]) for kind in _KINDS])
            is_last_way = series_has_reference == ways[-1]  # after it comes a pass over all rows for each result
            is_exact = series.is_exact(shared_changes[is_left], tolerances[is_left], may_take_pass=is_last_way)
            results[is_left] = np.where(is_exact, found[is_left], np.nan)
        return results

    def on_all_rows(self, is_lacking: Mask) -> Floats:
        """Each result takes a pass or two over the rows, and many results share each pass."""
        nothing = np.full(is_lacking.shape, np.nan)
        is_wanted = is_lacking & self._is_own[:, None]
        if not (is_wanted.any() and self._may_step_on_all_rows) or self._are_whole_refits_quicker():
            return nothing
        is_wanted &= self._may_be_held()[:, None]
        series = self._series_if_repaid(self._rows.ways_with_reference()[-1], is_wanted)
        if series is None:
            return nothing
        results, _ = self._by_refits(series, is_wanted, on_all_rows=True)
        return results

    def _known_without_refits(self) -> Floats:
        results = np.full((len(self._columns), len(_KINDS)), np.nan)
        results[self._is_own & self._has_open_sign] = _NOTHING_KNOWN
        results[self._is_own & (self._estimates == -np.inf), _LOWER] = -np.inf
        results[self._is_own & (self._estimates == np.inf), _UPPER] = np.inf
        return results

    def _is_best_on_own_rows(self) -> Mask:
        """Which coefficients to try on their levels' own rows first.

        None in a small fit. There the other levels move far, and the later methods are both quicker and more exact.
        """
        model = self._centre.model
        if _is_small(model) and self._may_step_on_all_rows:
            return np.zeros(len(self._columns), bool)
        return self._is_own & self._has_few_events() if may_have_series(model) else self._is_own

    @property
    def _may_step_on_all_rows(self) -> bool:
        """Steps on all rows cannot follow another level to a new maximum, or to the end of its inflation."""
        return not (self._centre.model.maxima or self._levels.have_own_inflation)

    def _are_whole_refits_quicker(self) -> bool:
        """They cost less for each row, unless they must take separated rows towards their limits in many steps."""
        model = self._centre.model
        return not model.solution.separation and model.frame.nobs * self._levels.width > _ENTRIES_FOR_WHOLE_REFITS

    @cached_property
    def _rows(self) -> RowsByLevel:
        return RowsByLevel(self._levels)

    @cached_property
    def _boundary(self) -> ShapeBoundary | None:
        shape = self._centre.model.parameters.shape
        return ShapeBoundary(self._levels, self._centre.beta[shape.column]) if shape and shape.is_on_boundary else None

    def _has_few_events(self) -> Mask:
        """Whether each estimate is vague, or is infinite."""
        variances = self._dispersion * self._centre.inverse.variances() / self._levels.units**2
        return (variances[self._columns] > _STD_ERROR_OF_FEW_EVENTS**2) | np.isinf(self._estimates)

    def _series_if_repaid(self, has_reference: bool, is_lacking: Mask) -> LevelSeries | None:
        """None if too few profiles are lacking to be worth its sums."""
        lacking = np.count_nonzero(is_lacking.any(axis=1))
        if has_reference not in self._series and self._levels.width**3 < _ENTRIES_FOR_A_PROFILE * lacking:
            self._series[has_reference] = LevelSeries(self._levels, has_reference)
        return self._series.get(has_reference) if lacking else None

    def _may_be_held(self) -> Mask:
        """To hold an infinite estimate at a finite value, a small refit must leave other levels at their limits."""
        if self._is_inflated or not self._is_unbounded.any() or self._levels.separate_on_their_own:
            return np.ones(len(self._columns), bool)
        return ~self._is_unbounded

    def _by_refits(self, series: LevelSeries, is_lacking: Mask, on_all_rows: bool) -> tuple[Floats, Floats]:
        """The results that are lacking, and how far the shared coefficients changed for each."""
        results = np.full(is_lacking.shape, np.nan)
        shared_changes = np.zeros((*is_lacking.shape, self._levels.width))
        target = self._dispersion * self._cutoff / 2
        wanted = np.flatnonzero(is_lacking.any(axis=1))
        for places, rows in self._rows.batches(self._columns[wanted], self._is_unbounded[wanted], series.has_reference):
            chosen = wanted[places]
            batch = self._batch(series, chosen, rows)
            results[chosen[batch.is_unlimited]] = _NOTHING_KNOWN
            for kind in _KINDS:
                to_refit = np.flatnonzero(is_lacking[chosen, kind] & ~batch.is_unlimited)
                tolerances = partial(self._tolerances, kind) if on_all_rows else None
                if kind == _STATISTIC:
                    found = batch.statistics(to_refit, tolerances)
                else:
                    found = batch.ends(to_refit, -1 if kind == _LOWER else 1, target, tolerances)
                results[chosen[to_refit], kind], shared_changes[chosen[to_refit], kind] = found
        return results, shared_changes

    def _batch(self, series: LevelSeries, chosen: Integers, rows: BatchRows) -> Batch:
        kind = InflatedBatch if self._is_inflated else Batch
        batch = kind(series, self._columns[chosen], rows, self._dispersion, self._boundary)
        # Holding even a finite estimate may give inflation to a level that has none.
        if self._is_inflated or self._is_unbounded[chosen[0]]:
            batch.release_separated_rows()
        return batch

    def _tolerances(self, kind: int, statistics: Floats) -> Floats:
        """Of the deviance, for the results of one kind. At an end the statistic is known beforehand."""
        if kind != _STATISTIC:
            statistics = np.full(len(statistics), self._cutoff)
        if self._tolerance:
            return np.square(np.sqrt(statistics) + self._tolerance) - statistics
        shares = DEVIANCE_TOLERANCE * np.minimum(statistics, 1) if kind == _STATISTIC else ROOT_TOLERANCE * statistics
        return np.maximum(self._dispersion * shares, _ROUNDING * abs(self._centre.maximum.objective))
