"""The profiles of the levels of a large factor that have few events, for many levels at once.

Such a profile is far from a parabola, so it takes refits. But holding one level's coefficient moves only two sets of
rows by much: its own and the reference level's. So each refit is a small one, of the shared coefficients on those
rows, with a series for all other levels (engine/level_series.py). What is in doubt is NaN here, and profile.py refits.

A "height" is half the rise in the deviance.
"""

from collections.abc import Callable, Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.partitions import InMemory
from poisreg.engine.inverse import WELL_CONDITIONED
from poisreg.engine.level_series import Levels, LevelSeries, Quadratic, quadratic_of
from poisreg.engine.taylor import has_pole
from poisreg.engine.within_levels import diagonals
from poisreg.inference.profile_centre import DEVIANCE_TOLERANCE, ROOT_TOLERANCE, Centre, largest_inflation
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
_NEWTON_STEPS = 40  # about five are usual, and one more for each unit that a predictor has to move
_LONGEST_MOVE = 1.5  # of any row's predictor in one step; a longer one may overshoot
_CONVERGED = 1e-9  # what a further step would change in the height
_RIDGE = 1e-14  # of the diagonal, so that one singular matrix cannot stop the solves for all levels


class _Profile(NamedTuple):
    """Each level's profile near its present coefficient, from the quadratic approximation there."""

    height: Floats
    slope: Floats
    curvature: Floats


class _Refit(NamedTuple):
    value: Floats  # of each level's coefficient; NaN where the refit failed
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
    own = np.intersect1d(model.problem.design.diagonal_block, model.solution.estimated)
    shared = np.setdiff1d(model.solution.estimated, own)
    is_wanted = np.isin(columns, own) & _has_few_events(centre, columns, dispersion)
    repays = len(shared) ** 3 <= _ENTRIES_FOR_A_PROFILE * np.count_nonzero(is_wanted)
    if not (repays and 0 < len(shared) <= _MOST_SHARED and _suits_small_refits(centre)):
        return limits, p_values
    levels = Levels(model.problem, centre.beta, own, shared)
    rows = _RowsByLevel(levels)
    if not rows.separates_only_whole_levels:
        return limits, p_values

    for series_has_reference in rows.ways_with_reference():
        is_lacking = np.isnan(limits).any(axis=1) | (np.isnan(p_values) & (df is not None))
        places = np.flatnonzero(is_wanted & is_lacking)
        if not len(places):
            break
        series = LevelSeries(levels, series_has_reference)
        wanted_levels = np.searchsorted(own, columns[places])
        for batch in progress(list(rows.batches(wanted_levels, series_has_reference)), "Profiling"):
            chosen = columns[places[batch]]
            refits = _LevelRefits(series, rows, wanted_levels[batch], centre.beta[chosen], dispersion)
            if np.isnan(limits[places[batch]]).any():
                estimates = model.parameters.estimates[chosen]
                limits[places[batch]] = np.column_stack([refits.limits(estimates, side, critical) for side in (-1, 1)])
            if df is not None:
                p_values[places[batch]] = refits.p_values(df)
    return limits, p_values


def _has_few_events(centre: Centre, columns: Integers, dispersion: float) -> Mask:
    """Whether each estimate is vague, or is infinite. One that could run to either end is left to profile.py."""
    parameters = centre.model.parameters
    is_vague = dispersion * centre.inverse.variances()[columns] > _FEW_EVENTS**2
    return (is_vague | np.isinf(parameters.estimates[columns])) & ~parameters.has_open_sign[columns]


def _suits_small_refits(centre: Centre) -> bool:
    model = centre.model
    if model.absorbed or has_pole(model.problem.family) or largest_inflation(centre.maximum) > WELL_CONDITIONED:
        return False
    return isinstance(model.frame.partitions, InMemory)


class _RowsByLevel:
    """The numbers of each level's rows."""

    def __init__(self, levels: Levels) -> None:
        self._width = levels.width + 1
        rows = levels.problem.blocks.in_memory()
        cost_of_row = _COST_OF_SHAPE if "dispersion" in levels.problem.design.spans else 1
        self._most_reference_rows = _MOST_REFERENCE_ROWS * len(rows) / cost_of_row
        level_of_row = levels.of_rows(rows)
        self._order = np.argsort(level_of_row, kind="stable")
        sizes = np.bincount(level_of_row + 1)  # the first is the reference level's
        self._sizes = sizes[1:]
        self._starts = np.cumsum(sizes)[:-1]
        self.reference = np.flatnonzero(levels.is_reference(rows))

        # A refit gives a separated level finite means again. That is right only if whole levels are separated, each
        # by its own coefficient: so all rows of a level must share one sign, which is 0 if they are not separated.
        signs = levels.problem.limit_signs(rows)
        is_informative = levels.problem.likelihood.informative_rows(rows, "mean")
        levels_by_sign = [np.unique(level_of_row[is_informative & (signs["mean"] == sign)]) for sign in (-1, 0, 1)]
        has_one_sign_each = sum(map(len, levels_by_sign)) == len(np.unique(np.concatenate(levels_by_sign)))
        is_only_in_mean = not any(values.any() for name, values in signs.items() if name != "mean")
        self.separates_only_whole_levels = is_only_in_mean and has_one_sign_each
        self._is_reference_separated = bool(signs["mean"][self.reference].any())

    def ways_with_reference(self) -> Iterator[bool]:
        """The ways to try in turn: whether the reference level is in the series, or else in each refit."""
        if len(self.reference) >= _LARGE_REFERENCE and not self._is_reference_separated:
            yield True
        if len(self.reference) < max(_LARGE_REFERENCE, self._most_reference_rows):
            yield False

    def batches(self, levels: Integers, series_has_reference: bool) -> Iterator[Integers]:
        """Places in `levels`, of some at a time that are within a factor of two in size."""
        sizes = self._sizes[levels] + (0 if series_has_reference else len(self.reference))
        size_classes = np.ceil(np.log2(np.maximum(sizes, self._width)))
        for size_class in np.unique(size_classes):
            places = np.flatnonzero(size_classes == size_class)
            entries = len(places) * 2**size_class * self._width
            yield from np.array_split(places, min(ceil(entries / _BATCH_ENTRIES), len(places)))

    def padded(self, levels: Integers) -> tuple[Integers, Mask]:
        """Levels x rows, where a smaller level repeats its last row; and which are no such repeats."""
        sizes = self._sizes[levels, None]
        within = np.arange(sizes.max())
        return self._order[self._starts[levels, None] + np.minimum(within, sizes - 1)], within < sizes


class _LevelRefits:
    """Newton's method for some levels side by side. A level's parameters are the shared coefficients, then its own.

    Its height has two parts. Its own rows, with the reference level's unless the series has those, count through
    their likelihood. All other rows count through the series, which is the total less the level's own share.
    """

    def __init__(
        self, series: LevelSeries, rows: _RowsByLevel, levels: Integers, beta: Floats, dispersion: float
    ) -> None:
        problem = series.levels.problem
        all_rows = problem.blocks.in_memory()
        self._series = series
        self._likelihood = problem.likelihood
        self._beta = beta
        self._dispersion = dispersion

        numbers, self._is_own = rows.padded(levels)
        self._own_rows = all_rows[numbers.ravel()]
        own = series.quadratic_of(self._own_rows, self._is_own)
        self._others = Quadratic(series.total.gradient - own.gradient, series.total.information - own.information)

        reference = np.tile(rows.reference[:0] if series.has_reference else rows.reference, (len(levels), 1))
        self._rows = all_rows[np.hstack([numbers, reference]).ravel()]
        self._is_counted = np.hstack([self._is_own, np.ones(reference.shape, bool)])
        indicator = np.hstack([np.ones(numbers.shape), np.zeros(reference.shape)])
        self._columns = {
            name: np.dstack([shared, indicator * (name == "mean")])
            for name, shared in series.levels.shared_columns(self._rows, len(levels)).items()
        }
        at_maximum = problem.predictors(series.levels.beta)(self._rows)
        self._lowest_objectives = self._likelihood.row_objectives(self._rows, at_maximum)
        self._eta = problem.without_directions().predictors(series.levels.beta)(self._rows)

    def limits(self, estimates: Floats, side: int, critical: float) -> Floats:
        target = self._dispersion * critical**2 / 2
        is_open = side * estimates == np.inf

        def step_to_target(_: Floats, profile: _Profile) -> Floats:
            """To where the profile's parabola reaches the target, in a form that holds for a straight line too."""
            shortfall = target - profile.height
            discriminant = np.maximum(profile.slope**2 + 2 * profile.curvature * shortfall, 0)
            return np.where(is_open, 0, 2 * shortfall / (profile.slope + side * np.sqrt(discriminant)))

        refit = self._refit(step_to_target)
        limits = refit.value + (target - refit.height) / refit.slope
        is_exact = (refit.errors < 2 * ROOT_TOLERANCE * target) & (side * refit.slope > 0)
        return np.where(is_open, estimates, np.where(is_exact, limits, np.nan))

    def p_values(self, df: float) -> Floats:
        refit = self._refit(lambda values, _: -values)  # each coefficient steps to 0
        statistics = 2 * np.maximum(refit.height, 0) / self._dispersion
        is_exact = refit.errors <= DEVIANCE_TOLERANCE * self._dispersion * np.minimum(statistics, 1)
        return np.where(is_exact, two_sided(np.sqrt(statistics), df), np.nan)

    def _refit(self, own_step: Callable[[Floats, _Profile], Floats]) -> _Refit:
        """`own_step` says how far to move each level's coefficient, from its value. The shared ones follow."""
        changes = np.zeros((len(self._beta), self._series.levels.width + 1))
        for _ in range(_NEWTON_STEPS):
            height, (gradient, information) = self._approximation(changes)
            of_shared = information[:, :-1, :-1] * (1 + _RIDGE * np.eye(changes.shape[1] - 1))
            with_own = information[:, :-1, -1]
            # The shared coefficients step by `staying` if the own one stays, plus `following` for each unit it moves.
            staying, following = -_solved(of_shared, np.dstack([gradient[:, :-1], with_own])).transpose(2, 0, 1)
            gain = -np.vecdot(staying, gradient[:, :-1]) / 2
            profile = _Profile(
                height - gain,
                slope=gradient[:, -1] + np.vecdot(with_own, staying),
                curvature=information[:, -1, -1] + np.vecdot(with_own, following),
            )
            values = self._beta + changes[:, -1]
            move = own_step(values, profile)
            still_to_change = np.abs(gain) + np.abs(profile.slope * move) + np.abs(profile.curvature) * move**2
            is_going = still_to_change > _CONVERGED * self._dispersion
            if not is_going.any():
                break
            changes += self._shortened(np.column_stack([staying + move[:, None] * following, move]))

        is_definite = np.linalg.eigvalsh(np.nan_to_num(of_shared))[:, 0] > 0
        is_maximum = np.isfinite(still_to_change) & ~is_going & is_definite
        cubic = self._series.cubic_without(self._own_rows, self._is_own, changes[:, :-1])
        errors = np.where(is_maximum, self._series.errors(changes[:, :-1]), np.inf)
        return _Refit(values, profile.height + cubic, profile.slope, errors)

    def _approximation(self, changes: Floats) -> tuple[Floats, Quadratic]:
        """The height with its derivatives: from the likelihood of the refit's rows, and the others' quadratic."""
        eta: Etas = {name: self._eta[name] + moves.ravel() for name, moves in self._moves(changes).items()}
        rises = self._likelihood.row_objectives(self._rows, eta) - self._lowest_objectives
        if (overshoot := self._likelihood.family.link.overshoot(eta["mean"])) is not None:
            rises[overshoot != 0] = np.nan  # out there a row's objective stands still
        terms = self._likelihood.observed_terms(self._rows, eta)
        gradient, information = quadratic_of(self._columns, terms, self._is_counted)

        shared = changes[:, :-1]
        of_information = np.vecdot(self._others.information, shared[:, None, :])
        gradient[:, :-1] += self._others.gradient + of_information
        information[:, :-1, :-1] += self._others.information
        height = rises.reshape(self._is_counted.shape).sum(axis=1, where=self._is_counted) / 2
        return height + np.vecdot(self._others.gradient + of_information / 2, shared), Quadratic(gradient, information)

    def _moves(self, changes: Floats) -> Etas:
        """Levels x rows."""
        return {name: (columns @ changes[:, :, None])[:, :, 0] for name, columns in self._columns.items()}

    def _shortened(self, steps: Floats) -> Floats:
        longest = np.max([np.abs(moves).max(axis=1) for moves in self._moves(steps).values()], axis=0)
        return np.nan_to_num(steps / np.maximum(longest / _LONGEST_MOVE, 1)[:, None])


def _solved(matrices: Floats, right_sides: Floats) -> Floats:
    """NaN for a matrix with a zero on its diagonal, where NumPy would raise for all."""
    valid: Floats = matrices.copy()
    valid[(diagonals(matrices) == 0).any(axis=1)] = np.nan
    return np.linalg.solve(valid, right_sides)
