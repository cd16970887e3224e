"""The ends and the tests of some levels' coefficients, for a likelihood that has one maximum wherever they are held."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.engine.level_series import LevelSeries, Quadratic
from poisreg.engine.levels import Columns, Levels
from poisreg.inference.level_profiles.all_rows import OnAllRows
from poisreg.inference.level_profiles.refits import HeldStep, LevelRefits, Maxima, Parabola
from poisreg.inference.level_profiles.rows import BatchRows
from poisreg.inference.level_profiles.shape_boundary import ShapeBoundary
from poisreg.predictors import Etas, Predictor

_FARTHEST_START = 15.0  # of any row's predictor towards its limit
# A profile has levelled off for good if it is this flat, this far from its start. Both are in units of the predictor.
_FLAT = 1e-9
_FAR = 40.0  # more than the way back from a limit, which is flat too

Tolerances = Callable[[Floats], Floats]  # the error that the deviance may have, at each likelihood-ratio statistic


class Found(NamedTuple):
    """By each of some refits."""

    values: Floats  # NaN where it failed
    shared_changes: Floats  # refits x shared coefficients; the series' error grows with them


class Batch:
    """Each refit has the rows of its level, and those of the reference level unless the series has them.

    It first fits only the "local" parameters, on which no other rows bear: the level's own, and the shared ones that
    stand for the reference level's, such as the intercept. That is quick, and leaves little to do for the rest.

    The other levels count through their series. Given `tolerances`, steps on all rows follow until those are met.

    Attributes:
        is_unlimited: The coefficients of which the data rule out no value. They need no refits.
    """

    def __init__(
        self, series: LevelSeries, held: Integers, rows: BatchRows, dispersion: float, boundary: ShapeBoundary | None
    ) -> None:
        levels = series.levels
        problem = levels.problem
        self._series = series
        self._held = held
        self._rows = rows
        self._boundary = boundary
        self._units = levels.units[held]
        self._local = np.concatenate([series.of_reference, levels.width + np.arange(levels.blocks.slots)])

        own = series.quadratic_of(*rows.of_levels(np.arange(len(held))))
        eta = problem.predictors(levels.beta)(rows.block)
        self._fitted = self._by_refit(eta)
        self._columns = _columns_with_held_last(levels, rows.block, held)
        self._refits = LevelRefits(
            problem.likelihood,
            dispersion,
            rows.block.without_predictors(),
            is_counted=rows.is_counted,
            lowest_objectives=problem.likelihood.row_objectives(rows.block, eta).reshape(len(held), -1),
            eta=self._fitted,
            value=levels.beta[held].astype(float),
            columns=self._columns,
            others=Quadratic(series.total.gradient - own.gradient, series.total.information - own.information),
            height_of_others=np.zeros(len(held)),
        )
        self._local_refits = self._refits.with_only(self._local)
        is_separated = {name: np.isinf(values) for name, values in self._fitted.items()}
        if any(rows.any() for rows in is_separated.values()):
            self._keep_at_limits(is_separated)
        self._start: Floats = np.zeros((len(held), len(self._local)))
        self.is_unlimited: Mask = np.zeros(len(held), bool)

    def release_separated_rows(self) -> None:
        """Gives the separated rows finite means, as they need if an infinite estimate is to be held.

        They start some way along the direction of separation. The steps take back to their limits those that can go.
        """
        levels = self._series.levels
        self._keep_at_limits({name: np.zeros(values.shape, bool) for name, values in self._fitted.items()})
        of_shared = np.tile(levels.direction[levels.shared], (len(self._held), 1))
        of_own = levels.in_slots(levels.direction)[levels.blocks.level_of_column[self._held]]
        of_own = np.take_along_axis(of_own, _slots_with_held_last(levels, self._held), axis=1)
        way = np.hstack([of_shared, of_own])[:, self._local]
        # A unit along it divides the height by about e, so this distance brings it near that at an interval's end.
        distance = np.log(np.fmax(self._local_refits.heights(self._start) / self._refits.dispersion, 1))
        longest = np.max([np.abs(moves).max(axis=1) for moves in self._local_refits.moves(way).values()], axis=0)
        self._start = np.nan_to_num(way * np.minimum(distance, _FARTHEST_START / longest)[:, None])

    def ends(self, places: Integers, side: int, target: float, tolerances: Tolerances | None) -> Found:
        """Where the profiles at `places` reach the height `target`, on the side -1 or 1. Infinite if they never do."""
        ends = Found(np.full(len(places), np.nan), np.zeros((len(places), self._series.levels.width)))
        local = self._local_ends(places, side, target)
        is_open = self._has_no_end(local, places, side, target)  # further parameters could only lower a profile
        ends.values[is_open] = side * np.inf

        places = places[~is_open]
        maxima = self._with_all_parameters(local.at(~is_open), places, self._to_end(places, side, target), tolerances)
        values = maxima.value + (target - maxima.height) / maxima.slope  # the steps left out the series' cubic term
        values[~(side * maxima.slope > 0)] = np.nan
        ends.values[~is_open] = np.where(self._has_no_end(maxima, places, side, target), side * np.inf, values)
        ends.shared_changes[~is_open] = maxima.changes[:, : self._series.levels.width]
        return ends

    def statistics(self, places: Integers, tolerances: Tolerances | None) -> Found:
        """Of the likelihood-ratio tests that the coefficients at `places` are 0."""
        maxima = self._with_all_parameters(self._local_maxima_at_zero(places), places, _to_zero, tolerances)
        return Found(self._statistics_of(maxima), maxima.changes[:, : self._series.levels.width])

    def _statistics_of(self, maxima: Maxima) -> Floats:
        return 2 * np.maximum(maxima.height, 0) / self._refits.dispersion

    def _local_ends(self, places: Integers, side: int, target: float) -> Maxima:
        return self._local_refits[places].maxima(self._start[places], self._to_end(places, side, target))

    def _local_maxima_at_zero(self, places: Integers) -> Maxima:
        return self._local_refits[places].maxima(self._start[places], _to_zero)

    def _with_all_parameters(
        self, local: Maxima, places: Integers, held_step: HeldStep, tolerances: Tolerances | None
    ) -> Maxima:
        width = self._series.levels.width
        start = np.zeros((len(places), width + self._series.levels.blocks.slots))
        start[:, self._local] = np.where(np.isnan(local.height)[:, None], np.nan, local.changes)
        refits = self._refits[places]
        maxima = refits.maxima(start, held_step)
        if not len(places):
            return maxima
        if tolerances:
            in_hand = self._series.levels.blocks.level_of_column[self._held[places]]
            allowed = tolerances(self._statistics_of(maxima))
            on_all_rows = OnAllRows(self._series, self._boundary, refits, in_hand, held_step, allowed)
            maxima, losses_of_others = on_all_rows.maxima(maxima)
        else:
            cubic = self._series.cubic_without(*self._rows.of_levels(places), maxima.changes[:, :width])
            maxima = maxima._replace(height=maxima.height + cubic)
            losses_of_others = np.zeros(len(places))
        if self._boundary:
            fitted: Etas = {name: eta[places] for name, eta in self._fitted.items()}
            is_kept = self._boundary.is_kept(refits, fitted, refits.predictors(maxima.changes), losses_of_others)
            maxima.height[~is_kept] = np.nan
        return maxima

    def _to_end(self, places: Integers, side: int, target: float) -> HeldStep:
        return partial(self._step_to_end, places, side, target)

    def _step_to_end(self, places: Integers, side: int, target: float, profile: Parabola, going: Integers) -> Floats:
        """To where the profile's parabola reaches the target, in a form that holds for a straight line too."""
        shortfall = target - profile.height
        discriminant = np.maximum(profile.slope**2 + 2 * profile.curvature * shortfall, 0)
        rise = np.abs(side * profile.slope + np.sqrt(discriminant))
        steps = side * 2 * shortfall / np.maximum(rise, _FLAT / self._units[places[going]])
        return np.where(self._has_no_end(profile, places[going], side, target), 0, steps)

    def _has_no_end(self, profile: Parabola | Maxima, places: Integers, side: int, target: float) -> Mask:
        """Whether each profile has levelled off below the target, as it can with zero inflation."""
        units = self._units[places]
        distance = side * (profile.value - self._refits.value[places] - self._start[places, -1])
        return (profile.height < target) & (np.abs(profile.slope) * units < _FLAT) & (distance > _FAR * units)

    def _keep_at_limits(self, is_kept: dict[Predictor, Mask]) -> None:
        """Only these rows stay at their limits, which no parameter can then move."""
        levels = self._series.levels
        finite = self._by_refit(levels.problem.without_directions().predictors(levels.beta)(self._rows.block))
        self._refits = replace(
            self._refits,
            eta={name: np.where(is_kept[name], self._fitted[name], finite[name]) for name in finite},
            columns={name: values * ~is_kept[name][:, :, None] for name, values in self._columns.items()},
        )
        self._local_refits = self._refits.with_only(self._local)

    def _by_refit(self, eta: Etas) -> Etas:
        return {name: values.reshape(len(self._held), -1) for name, values in eta.items()}


def _to_zero(profile: Parabola, _: Integers) -> Floats:
    return -profile.value


def _slots_with_held_last(levels: Levels, held: Integers) -> Integers:
    """For each refit, all slots in an order that ends in the held coefficient's."""
    slots = levels.blocks.slots
    return (levels.blocks.slot_of_column[held, None] + 1 + np.arange(slots)) % slots


def _columns_with_held_last(levels: Levels, rows: Block, held: Integers) -> Columns:
    """Each refit's model matrices: the shared columns, and then its level's."""
    own = levels.own_columns(rows, len(held))
    order = _slots_with_held_last(levels, held)[:, None, :]
    return {
        name: np.dstack([shared, np.take_along_axis(own[name], order, axis=2)])
        for name, shared in levels.shared_columns(rows, len(held)).items()
    }
