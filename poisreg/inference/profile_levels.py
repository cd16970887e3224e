"""The profiles of the levels of a large factor that have few events, for many levels at once.

Such a profile is far from a parabola, so it takes refits. But holding one level's coefficient moves only two sets of
rows by much: its own and the reference level's. So each refit is a small one on those rows, of the shared coefficients
and any others that the level has, with a series for all other levels (engine/level_series.py). What is in doubt is
NaN here, and profile.py refits.

A "height" is half the rise in the deviance. A coefficient's "limits" are the ends of its interval. A separated row's
"limit" is the mean that infinite estimates give it, such as 0 in a level that has only zeros.
"""

from collections.abc import Callable, Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.partitions import InMemory
from poisreg.engine.inverse import WELL_CONDITIONED
from poisreg.engine.level_series import LevelSeries, Quadratic, quadratic_of
from poisreg.engine.levels import Columns, Levels
from poisreg.engine.taylor import has_pole
from poisreg.engine.within_levels import diagonals
from poisreg.inference.profile_centre import (
    DEVIANCE_TOLERANCE,
    ROOT_TOLERANCE,
    Centre,
    has_negative_information,
    largest_inflation,
)
from poisreg.inference.tails import two_sided
from poisreg.predictors import Etas
from poisreg.progress import progress

_FEW_EVENTS = 0.02  # the standard error of a level with 2,500 events; with more, profile_series.py is quicker
_MOST_SHARED = 100  # coefficients; the series' cubic term has an entry for every three of them ...
_ENTRIES_FOR_A_PROFILE = 10_000  # ... and so many take as long to sum as one profile's refits on all rows
_LARGE_REFERENCE = 1000  # rows; so many may move so little that the series can have them too
_MOST_REFERENCE_ROWS = 1 / 3  # of all; with more, refits on all rows are as quick
_COST_OF_SHAPE = 10  # a row costs so much more if each refit has its own theta, since rows share no gamma functions
_BATCH_ENTRIES = 2**18  # of the model matrices of the levels that are refitted together
_NEWTON_STEPS = 80  # about five are usual, and one more for each unit that a predictor has to move
_LONGEST_MOVE = 1.5  # of any row's predictor in one step; a longer one may overshoot
_FARTHEST_START = 15.0  # of any row's predictor towards its limit; the way back takes ten steps
_FAR_FROM_PROFILE = 2.0  # in height; if the others can gain more, the profile's slope is a guess, so they step alone
_NEAR_LIMIT = 0.01  # in a separated row's deviance; from there on it cannot overshoot on the way to its limit
_CONVERGED = 1e-9  # what a further step of the held coefficient would change in the height ...
_OTHERS_CONVERGED = 1e-11  # ... and one of the others, whose steps on the way to a limit understate what is left
_RIDGE = 1e-14  # of the diagonal, so that the directions which separated rows leave free cannot stop the solves


class _Profile(NamedTuple):
    """Each coefficient's profile near its present value, from the quadratic approximation there."""

    height: Floats
    slope: Floats
    curvature: Floats


class _Refit(NamedTuple):
    value: Floats  # of each held coefficient; NaN where the refit failed
    height: Floats
    slope: Floats  # of the profile
    errors: Floats  # of the deviance


def level_profiles(
    centre: Centre, columns: Integers, dispersion: float, critical: float, df: float | None
) -> tuple[Floats, Floats]:
    """The limits for each of `columns`, and the p-values unless `df` is None. NaN for all that are not found here."""
    limits: Floats = np.full((len(columns), 2), np.nan)
    p_values: Floats = np.full(len(columns), np.nan)
    model = centre.model
    if not (np.isin(columns, model.problem.design.eliminated).any() and _suits_small_refits(centre)):
        return limits, p_values
    levels = Levels(model.problem, centre.beta, model.solution.estimated)
    if not (len(levels.own) and len(levels.shared)) or max(len(levels.shared), levels.blocks.slots) > _MOST_SHARED:
        return limits, p_values
    is_unbounded = np.isin(columns, model.parameters.unbounded)
    is_wanted = np.isin(columns, levels.own) & _has_few_events(centre, levels, columns, dispersion)
    if (is_wanted & is_unbounded).any() and not _may_hold_infinite_estimates(centre, levels):
        is_wanted &= ~is_unbounded
    if len(levels.shared) ** 3 > _ENTRIES_FOR_A_PROFILE * np.count_nonzero(is_wanted):
        return limits, p_values  # too few profiles to repay the series

    rows = _RowsByLevel(levels)
    for series_has_reference in rows.ways_with_reference():
        is_lacking = np.isnan(limits).any(axis=1) | (np.isnan(p_values) & (df is not None))
        places = np.flatnonzero(is_wanted & is_lacking)
        if not len(places):
            break
        series = LevelSeries(levels, series_has_reference)
        batches = rows.batches(columns[places], is_unbounded[places], series_has_reference)
        for batch in progress([places[batch] for batch in batches], "Profiling"):
            refits = _LevelRefits(series, rows, columns[batch], dispersion)
            if model.solution.separation and is_unbounded[batch[0]]:
                refits.release_separated_rows(model.solution.separation.direction)
            if np.isnan(limits[batch]).any():
                estimates = model.parameters.estimates[columns[batch]]
                limits[batch] = np.column_stack([refits.limits(estimates, side, critical) for side in (-1, 1)])
            if df is not None:
                p_values[batch] = refits.p_values(df)
    return limits, p_values


def _has_few_events(centre: Centre, levels: Levels, columns: Integers, dispersion: float) -> Mask:
    """Whether each estimate is vague, or is infinite. One that could run to either end is left to profile.py."""
    parameters = centre.model.parameters
    variances = dispersion * centre.inverse.variances() * levels.largest_values() ** 2  # whatever a slope's unit
    is_vague = variances[columns] > _FEW_EVENTS**2
    return (is_vague | np.isinf(parameters.estimates[columns])) & ~parameters.has_open_sign[columns]


def _may_hold_infinite_estimates(centre: Centre, levels: Levels) -> bool:
    """Whether a small refit can hold an infinite estimate at a finite value, while other levels keep their limits."""
    distribution, separation = centre.model.distribution, centre.model.solution.separation
    assert separation
    if distribution and distribution.has_several_maxima and separation.rows_at_limit["zero"]:
        return False  # an inflation that starts from a finite value may end at another maximum
    return levels.separate_on_their_own(separation.direction)


def _suits_small_refits(centre: Centre) -> bool:
    model = centre.model
    if model.absorbed or has_pole(model.problem.family) or largest_inflation(centre.maximum) > WELL_CONDITIONED:
        return False
    if not isinstance(model.frame.partitions, InMemory):
        return False
    # With one coefficient held, a level's others may have several maxima unless the likelihood is concave.
    has_several_maxima = model.distribution is not None and model.distribution.has_several_maxima
    return not (
        model.problem.design.level_blocks and (has_several_maxima or has_negative_information(model, centre.beta))
    )


class _RowsByLevel:
    """Which rows each level has, and so which refits are of a size to be done together."""

    def __init__(self, levels: Levels) -> None:
        self._width = levels.width + levels.blocks.slots
        self._level_of_column = levels.blocks.level_of_column
        rows = levels.problem.blocks.in_memory()
        cost_of_row = _COST_OF_SHAPE if "dispersion" in levels.problem.design.spans else 1
        self._most_reference_rows = _MOST_REFERENCE_ROWS * len(rows) / cost_of_row
        level_of_row = levels.of_rows(rows)
        self._order = np.argsort(level_of_row, kind="stable")
        sizes = np.bincount(level_of_row + 1)  # the first is the reference level's
        self._sizes = sizes[1:]
        self._starts = np.cumsum(sizes)[:-1]
        self.reference = np.flatnonzero(levels.is_reference(rows))
        signs = levels.problem.limit_signs(rows[self.reference])
        self._is_reference_separated = any(values.any() for values in signs.values())

    def ways_with_reference(self) -> Iterator[bool]:
        """The values of `series_has_reference` to try in turn.

        True counts the reference level's rows through the series, which is quick but needs them to move little.
        False puts them in each refit, which is exact.
        """
        if len(self.reference) >= _LARGE_REFERENCE and not self._is_reference_separated:
            yield True
        # Refits on all rows are far slower if each must take a separated reference level towards its limit.
        if self._is_reference_separated or len(self.reference) < max(_LARGE_REFERENCE, self._most_reference_rows):
            yield False

    def batches(self, columns: Integers, is_unbounded: Mask, series_has_reference: bool) -> Iterator[Integers]:
        """Places in `columns`, of some at a time: all unbounded or none, in levels within a factor of two in size."""
        sizes = self._sizes[self._level_of_column[columns]] + (0 if series_has_reference else len(self.reference))
        size_classes = np.ceil(np.log2(np.maximum(sizes, self._width)))
        for size_class, kind in np.unique(np.column_stack([size_classes, is_unbounded]), axis=0):
            places = np.flatnonzero((size_classes == size_class) & (is_unbounded == kind))
            entries = len(places) * 2**size_class * self._width
            yield from np.array_split(places, min(ceil(entries / _BATCH_ENTRIES), len(places)))

    def padded(self, levels: Integers) -> tuple[Integers, Mask]:
        """Row numbers, levels x rows, in which a smaller level repeats its last row. The mask is False at repeats."""
        sizes = self._sizes[levels, None]
        within = np.arange(sizes.max())
        return self._order[self._starts[levels, None] + np.minimum(within, sizes - 1)], within < sizes


class _LevelRefits:
    """Newton's method for some coefficients side by side, each of which is held in turn at the values of its profile.

    A refit's parameters are the shared coefficients, then the level's other ones, and last the held one. Its height has
    two parts. The level's rows, with the reference level's unless the series has those, count through their
    likelihood. All other rows count through the series, which is the total less the level's own share.
    """

    def __init__(self, series: LevelSeries, rows: _RowsByLevel, held: Integers, dispersion: float) -> None:
        levels = series.levels
        problem = levels.problem
        all_rows = problem.blocks.in_memory()
        self._series = series
        self._likelihood = problem.likelihood
        self._held = held
        self._dispersion = dispersion
        self._shared = slice(levels.width)

        numbers, self._is_own = rows.padded(levels.blocks.level_of_column[held])
        self._own_rows = all_rows[numbers.ravel()]
        own = series.quadratic_of(self._own_rows, self._is_own)
        self._others = Quadratic(series.total.gradient - own.gradient, series.total.information - own.information)

        reference = np.tile(rows.reference[:0] if series.has_reference else rows.reference, (len(held), 1))
        self._rows = all_rows[np.hstack([numbers, reference]).ravel()]
        self._is_counted = np.hstack([self._is_own, np.ones(reference.shape, bool)])
        self._all_columns = _columns_with_held_last(levels, self._rows, held)
        self._columns: Columns = {  # 0 in the separated rows, which so stay at their limits
            name: values * problem.counted_indicator(self._rows, name).reshape(len(held), -1, 1)
            for name, values in self._all_columns.items()
        }
        self._eta = problem.predictors(levels.beta)(self._rows)
        self._lowest_objectives = self._likelihood.row_objectives(self._rows, self._eta)
        self._limit_signs = problem.limit_signs(self._rows)
        self._start = np.zeros((len(held), levels.width + levels.blocks.slots))

    def release_separated_rows(self, direction: Floats) -> None:
        """Gives the separated rows finite means, as they need if an infinite estimate is to be held.

        They start some way along the `direction` of separation. The steps take back to their limits those that can go.
        """
        levels = self._series.levels
        self._columns = self._all_columns
        self._eta = levels.problem.without_directions().predictors(levels.beta)(self._rows)
        of_shared = np.tile(direction[levels.shared], (len(self._held), 1))
        of_own = levels.in_slots(direction)[levels.blocks.level_of_column[self._held]]
        of_own = np.take_along_axis(of_own, _slots_with_held_last(levels, self._held), axis=1)
        way = np.hstack([of_shared, of_own])
        # A unit along it divides the height by about e, so this distance brings it near that at an interval's end.
        _, height, _ = self._approximation(self._start)
        distance = np.log(np.fmax(height / self._dispersion, 1))
        longest = np.max([np.abs(moves).max(axis=1) for moves in self._moves(way).values()], axis=0)
        self._start = np.nan_to_num(way * np.minimum(distance, _FARTHEST_START / longest)[:, None])

    def limits(self, estimates: Floats, side: int, critical: float) -> Floats:
        """The lower ends of the intervals if `side` is -1, and the upper ones if it is 1."""
        target = self._dispersion * critical**2 / 2
        is_open = side * estimates == np.inf
        if is_open.all():
            return estimates

        def step_to_target(_: Floats, profile: _Profile) -> Floats:
            """To where the profile's parabola reaches the target, in a form that holds for a straight line too."""
            shortfall = target - profile.height
            discriminant = np.maximum(profile.slope**2 + 2 * profile.curvature * shortfall, 0)
            return np.where(is_open, 0, 2 * shortfall / (profile.slope + side * np.sqrt(discriminant)))

        refit = self._refit(step_to_target)
        limits = refit.value + (target - refit.height) / refit.slope  # the steps left out the series' cubic term
        is_exact = (refit.errors < 2 * ROOT_TOLERANCE * target) & (side * refit.slope > 0)
        return np.where(is_open, estimates, np.where(is_exact, limits, np.nan))

    def p_values(self, df: float) -> Floats:
        refit = self._refit(lambda values, _: -values)  # each coefficient steps to 0
        statistics = 2 * np.maximum(refit.height, 0) / self._dispersion
        is_exact = refit.errors <= DEVIANCE_TOLERANCE * self._dispersion * np.minimum(statistics, 1)
        return np.where(is_exact, two_sided(np.sqrt(statistics), df), np.nan)

    def _refit(self, held_step: Callable[[Floats, _Profile], Floats]) -> _Refit:
        """Newton's method, which moves the held coefficients to their goal while it fits the others.

        `held_step` takes the held coefficients' values and profiles, and says how far to move them.
        """
        changes = self._start.copy()
        for _ in range(_NEWTON_STEPS):
            rises, height, (gradient, information) = self._approximation(changes)
            of_others = _with_ridge(information[:, :-1, :-1])
            with_held = information[:, :-1, -1]
            # The others step by `staying` if the held one stays, plus `following` for each unit it moves.
            staying, following = -_solved(of_others, np.dstack([gradient[:, :-1], with_held])).transpose(2, 0, 1)
            gain = -np.vecdot(staying, gradient[:, :-1]) / 2  # how far `staying` lowers the height
            profile = _Profile(
                height - gain,
                slope=gradient[:, -1] + np.vecdot(with_held, staying),
                curvature=information[:, -1, -1] + np.vecdot(with_held, following),
            )
            values = self._series.levels.beta[self._held] + changes[:, -1]
            move = np.where(np.abs(gain) > _FAR_FROM_PROFILE * self._dispersion, 0, held_step(values, profile))
            change_by_move = np.abs(profile.slope * move) + np.abs(profile.curvature) * move**2
            tolerances_left = (change_by_move / _CONVERGED + np.abs(gain) / _OTHERS_CONVERGED) / self._dispersion
            is_going = tolerances_left > 1
            if not is_going.any():
                break
            steps = self._shortened(np.column_stack([staying + move[:, None] * following, move]), rises)
            changes[is_going] += steps[is_going]

        is_maximum = np.isfinite(tolerances_left) & ~is_going & _is_definite(of_others)
        cubic = self._series.cubic_without(self._own_rows, self._is_own, changes[:, self._shared])
        errors = np.where(is_maximum, self._series.errors(changes[:, self._shared]), np.inf)
        return _Refit(values, profile.height + cubic, profile.slope, errors)

    def _approximation(self, changes: Floats) -> tuple[Floats, Floats, Quadratic]:
        """The rise in the deviance of each of the refit's rows; and the height of all rows, with its derivatives."""
        eta: Etas = {name: self._eta[name] + moves.ravel() for name, moves in self._moves(changes).items()}
        rises = self._likelihood.row_objectives(self._rows, eta) - self._lowest_objectives
        if (overshoot := self._likelihood.family.link.overshoot(eta["mean"])) is not None:
            rises[overshoot != 0] = np.nan  # out there a row's objective stands still
        terms = self._likelihood.observed_terms(self._rows, eta)
        gradient, information = quadratic_of(self._columns, terms, self._is_counted)

        # The other levels add a quadratic in the changes of the shared coefficients.
        shared = changes[:, self._shared]
        change_in_gradient = np.vecdot(self._others.information, shared[:, None, :])
        gradient[:, self._shared] += self._others.gradient + change_in_gradient
        information[:, self._shared, self._shared] += self._others.information
        height = rises.reshape(self._is_counted.shape).sum(axis=1, where=self._is_counted) / 2
        height += np.vecdot(self._others.gradient + change_in_gradient / 2, shared)
        return rises, height, Quadratic(gradient, information)

    def _moves(self, changes: Floats) -> Etas:
        """How far `changes` of the parameters move each predictor: refits x rows."""
        return {name: (columns @ changes[:, :, None])[:, :, 0] for name, columns in self._columns.items()}

    def _shortened(self, steps: Floats, rises: Floats) -> Floats:
        """So that no predictor moves by more than _LONGEST_MOVE, but for separated rows that near their limits."""
        longest = np.zeros(len(steps))
        for name, moves in self._moves(steps).items():
            is_safe = (self._limit_signs[name] * moves.ravel() > 0) & (np.abs(rises) < _NEAR_LIMIT)
            longest = np.maximum(longest, np.abs(moves).max(axis=1, initial=0, where=~is_safe.reshape(moves.shape)))
        return np.nan_to_num(steps / np.maximum(longest / _LONGEST_MOVE, 1)[:, None])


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


def _with_ridge(matrices: Floats) -> Floats:
    """A parameter that moves no row, as in an empty slot, gets a 1 on the diagonal. It then stays where it is."""
    diagonal = diagonals(matrices)
    return matrices + np.where(diagonal == 0, 1, _RIDGE * diagonal)[:, None, :] * np.eye(diagonal.shape[1])


def _solved(matrices: Floats, right_sides: Floats) -> Floats:
    """NaN for a singular matrix, where NumPy would raise for all."""
    try:
        return np.linalg.solve(matrices, right_sides)
    except np.linalg.LinAlgError:
        is_singular = np.linalg.slogdet(matrices).sign == 0
        return np.linalg.solve(np.where(is_singular[:, None, None], np.nan, matrices), right_sides)


def _is_definite(matrices: Floats) -> Mask:
    """They are scaled first, since a coefficient near its limit has an information below the others' rounding."""
    scales = np.sqrt(np.abs(diagonals(matrices)))
    return np.linalg.eigvalsh(np.nan_to_num(matrices / scales[:, :, None] / scales[:, None, :]))[:, 0] > 0
