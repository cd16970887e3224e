"""The likelihood of all levels but one from their rows, where the series of level_series.py is not exact enough.

Each refit holds a coefficient of one level, the level "in hand", and fits that level's rows exactly. It sees the others
through a quadratic in the shared coefficients, with their own coefficients at their best. Here that quadratic is taken
around any point, and not only around the maximum.

Arrays are refits x levels x slots x shared coefficients, or a part of that.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.level_blocks import spread_by_level
from poisreg.design.sums import add
from poisreg.engine.level_series import LevelSeries, Quadratic
from poisreg.engine.levels import Columns, within_levels
from poisreg.engine.poles import predictor_units
from poisreg.engine.problem import RowTerms
from poisreg.predictors import Etas

Result = TypeVar("Result")


class Points(NamedTuple):
    """Where each refit has taken the coefficients, as changes from the maximum."""

    in_hand: Integers  # the level whose rows are left out
    shared: Floats
    own: Floats  # beyond what the levels' coefficients do in the series, where they follow the shared ones linearly

    def at(self, places: Integers | Mask) -> "Points":
        return Points(self.in_hand[places], self.shared[places], self.own[places])

    def moved(self, steps: "Points", shares: Floats) -> "Points":
        shared = self.shared + shares[:, None] * steps.shared
        return Points(self.in_hand, shared, self.own + shares[:, None, None] * steps.own)


class Approximation(NamedTuple):
    """The other levels' quadratic around each of some `Points`.

    Their own coefficients step by `staying`, plus `following` times the step of the shared ones.
    """

    height: Floats  # half the rise in the deviance, after the step `staying`
    quadratic: Quadratic  # in the shared step
    staying: Floats
    following: Floats
    gain: Floats  # how far `staying` lowers the height
    is_concave: Mask  # in every level's own coefficients


class OtherLevels:
    """Sums over the rows that `series` covers, leaving out each refit's level in hand."""

    def __init__(self, series: LevelSeries) -> None:
        self._series = series
        self._levels = series.levels
        self._problem = series.levels.problem

    def approximation(self, points: Points) -> Approximation:
        """One pass over the rows serves all points."""
        width, slots = self._levels.width, self._levels.blocks.slots
        heights, of_shared, of_own = self._reduce(lambda rows: _sums(rows, points))
        with_shared, blocks, gradients = np.split(of_own.reshape(-1, slots, width + slots + 1), [width, -1], axis=2)
        combinations, pivots, is_rounding = within_levels(blocks)
        # A negative pivot counts by its size, so that the step still goes uphill.
        roots = combinations / np.sqrt(np.where(is_rounding, np.inf, np.abs(pivots)))[:, None, :]

        def solved(right_sides: Floats) -> Floats:
            return (roots @ (roots.mT @ right_sides)).reshape(*of_own.shape[:2], -1)

        staying, following = -solved(gradients), -solved(with_shared)
        shared_with_own = of_own[:, :, :width].mT
        gains = -np.vecdot(staying[:, :, 0], of_own[:, :, -1]) / 2
        return Approximation(
            heights - gains,
            Quadratic(
                of_shared[:, :, -1] + (shared_with_own @ staying)[:, :, 0],
                of_shared[:, :, :width] + shared_with_own @ following,
            ),
            staying.reshape(points.own.shape),
            following.reshape(*points.own.shape, width),
            gains,
            is_concave=np.all(((pivots > 0) | is_rounding).reshape(len(heights), -1), axis=1),
        )

    def largest_moves(self, points: Points, steps: Points) -> Floats:
        """How far each step from its point moves any row's predictor, in its unit."""

        def largest_in(rows: _Rows) -> Floats:
            largest = []
            for (is_counted, eta), (_, moves) in zip(rows.predictors(points), rows.moves(steps), strict=True):
                moves["mean"] /= predictor_units(self._problem.family, eta["mean"])
                largest.append(max(np.abs(values).max(where=is_counted, initial=0) for values in moves.values()))
            return np.array(largest)

        return self._reduce(largest_in, merge=np.maximum)

    def rises(self, points: Points, of_rows: Callable[[Block, Etas], Floats]) -> Floats:
        """How much the sum of some value of each row is higher at each point than at the maximum."""

        def rises_in(rows: _Rows) -> Floats:
            before = of_rows(rows.block, rows.fitted)
            after = ((is_counted, of_rows(rows.block, eta)) for is_counted, eta in rows.predictors(points))
            return np.array([(values - before).sum(where=is_counted) for is_counted, values in after])

        return self._reduce(rises_in)

    def _reduce(self, visit: Callable[["_Rows"], Result], merge: Callable[[Result, Result], Result] = add) -> Result:
        width = self._levels.width + self._levels.blocks.slots
        return self._problem.blocks.reduce(lambda block: visit(_Rows(self._series, block)), merge=merge, width=width)


class _Rows:
    """One block, with its model matrices. Those are 0 in the rows that are at their limits."""

    def __init__(self, series: LevelSeries, block: Block) -> None:
        self.levels = levels = series.levels
        problem = levels.problem
        self.block = block.without_predictors()
        self.fitted = problem.predictors(levels.beta)(block)
        self.level_of_row = levels.of_rows(block)
        (self._is_in_series,) = series.is_counted(block)
        self.shared = {name: values[0] for name, values in series.centred_columns(block, 1).items()}
        self.own = {
            name: values[0] * problem.counted_indicator(block, name)[:, None]
            for name, values in levels.own_columns(block, 1).items()
        }
        self.by_level = {
            name: spread_by_level(values, self.level_of_row, levels.blocks.levels)
            for name, values in self.own.items()
            if values.any()
        }

    def moves(self, points: Points) -> Iterator[tuple[Mask, Etas]]:
        """For each point, which rows count, and how far their predictors are from the maximum."""
        for in_hand, shared, own in zip(*points, strict=True):
            moves = {name: columns @ shared for name, columns in self.shared.items()}
            for name, columns in self.by_level.items():
                moves[name] += columns @ own.ravel()
            yield self._is_in_series & (self.level_of_row != in_hand), moves

    def predictors(self, points: Points) -> Iterator[tuple[Mask, Etas]]:
        for is_counted, moves in self.moves(points):
            yield is_counted, {name: self.fitted[name] + moves[name] for name in moves}


def _sums(rows: _Rows, points: Points) -> tuple[Floats, Floats, Floats]:
    """The heights, and the rows of the normal equations for the shared coefficients and for the levels' own.

    Each such row has the information with the shared coefficients, then with the level's own, and last the gradient.
    """
    levels = rows.levels
    likelihood = levels.problem.likelihood
    lowest_objectives = likelihood.row_objectives(rows.block, rows.fitted)
    columns = {name: np.vstack([rows.shared[name].T, rows.own[name].T]) for name in rows.shared}
    entries = levels.width + levels.blocks.slots + 1
    heights = np.zeros(len(points.in_hand))
    of_shared = np.zeros((len(heights), levels.width, entries))
    of_own = np.zeros((len(heights), levels.blocks.levels * levels.blocks.slots, entries))
    for place, (is_counted, eta) in enumerate(rows.predictors(points)):
        if not is_counted.any():
            continue
        terms = likelihood.observed_terms(rows.block[is_counted], {name: eta[name][is_counted] for name in eta})
        heights[place] = (terms.objective - lowest_objectives[is_counted].sum()) / 2
        for name, weighted in _weighted(columns, terms, is_counted).items():
            of_shared[place] += (weighted @ rows.shared[name]).T
            if name in rows.by_level:
                of_own[place] += rows.by_level[name].T @ weighted.T
    return heights, of_shared, of_own


def _weighted(columns: Columns, terms: RowTerms, is_counted: Mask) -> Columns:
    """For each predictor, its part of WX and then minus its scores, as columns x rows."""

    def in_all_rows(values: Floats) -> Floats:
        padded = np.zeros(len(is_counted))
        padded[is_counted] = values
        return padded

    weighted: Columns = {name: np.zeros((len(values) + 1, len(is_counted))) for name, values in columns.items()}
    for name, scores in terms.scores.items():
        weighted[name][-1] = -in_all_rows(scores)
    for (first, second), information in terms.information.items():
        if not information.any():  # as between the two parts of a hurdle model
            continue
        weights = in_all_rows(information)
        weighted[first][:-1] += weights * columns[second]
        if first != second:
            weighted[second][:-1] += weights * columns[first]
    return weighted
