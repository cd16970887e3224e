"""The profiles of levels in a zero-inflated model, where a level's likelihood may have several maxima.

They differ in what explains the zeros, a small mean or inflation, and in which of the two levels gives way to the held
coefficient. Each refit therefore has several starts. A level without inflation at the fit may also gain some.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.engine.levels import SAME_MOVE
from poisreg.engine.likelihoods import CountLikelihood
from poisreg.families.links import Link
from poisreg.inference.level_profiles.batch import Batch
from poisreg.inference.level_profiles.refits import Maxima, Parabola
from poisreg.predictors import Etas, Predictor

_PARTS: tuple[Predictor, ...] = ("mean", "zero")

_NEAR_LIMIT = 1e-7  # a mean or an inflation at which the likelihood still shows whether it would rather leave the limit
_SOME_INFLATION = 0.3
_GIVING_WAY = 1e-6  # the weight of the rows that a start may move, beside those that it keeps in place
_SAME_HEIGHT = 1e-6  # two searches for one maximum differ by less
_MOST_OVERTAKINGS = 4  # of one maximum by another, on the way to an end; one is rare already


class _Start(NamedTuple):
    goal: Etas  # the predictors that it comes nearest to
    gives_way: Mask  # the rows that leave the goal, where the held coefficient lets not all reach it


class InflatedBatch(Batch):
    def release_separated_rows(self) -> None:
        """As far as the two levels can leave their limits while all others stay at theirs."""
        is_kept = {name: np.zeros(values.shape, bool) for name, values in self._fitted.items()}
        if not self._series.levels.separate_on_their_own:
            for name in _PARTS:
                is_kept[name] = np.isinf(self._fitted[name]) & ~self._is_freed_by_intercept(name)
            self.is_unlimited |= self._places_a_step()
        self._keep_at_limits(is_kept)
        self.is_unlimited |= self._has_level_of_sure_zeros()
        self._start = self._local_refits.nearest_to(self._as_fitted(), np.ones(self._rows.is_counted.shape))

    def _has_level_of_sure_zeros(self) -> Mask:
        """Either part's intercept can explain a level of only zeros, whatever the other part is held at."""
        is_zero = self._rows.block.y.reshape(self._rows.is_counted.shape) == 0
        is_of_level = self._rows.is_of_level
        has_only_zeros = is_zero[:, is_of_level].all(axis=1)
        if not is_of_level.all() and is_zero[0, ~is_of_level].all():
            has_only_zeros |= self._is_difference()
        return has_only_zeros & self._is_intercept("mean").any(axis=1) & self._is_intercept("zero").any(axis=1)

    def _is_difference(self) -> Mask:
        """Whether each held coefficient can change by a move of the reference level alone. Not so in `0 + g`."""
        refits = self._local_refits
        only_level = np.broadcast_to(self._rows.is_of_level, refits.is_counted.shape).astype(float)
        moves = refits.moves(refits.nearest_to(refits.eta, only_level, refits.value + self._units))
        return np.max([np.abs(values * only_level).max(axis=1) for values in moves.values()], axis=0) < SAME_MOVE

    def _is_freed_by_intercept(self, name: Predictor) -> Mask:
        """A level's intercept can undo one move along the direction of separation, that of its least moved rows."""
        is_freed = np.zeros(self._rows.is_counted.shape, bool)
        for rows, _ in self._sides:
            moves = self._moves_to_limits[name][:, rows]
            is_freed[:, rows] = np.abs(moves - _least(moves)[:, None]) < SAME_MOVE
        return is_freed & self._is_intercept(name).any(axis=1, keepdims=True)

    def _places_a_step(self) -> Mask:
        """Whether each held coefficient still runs to infinity once those moves are undone.

        It then only says where its level's inflation steps from 0 to 1 along an infinite slope.
        """
        moves = self._series.levels.direction[self._held]
        for name in _PARTS:
            for rows, sign in self._sides:
                moves = moves - sign * _least(self._moves_to_limits[name][:, rows]) * self._is_intercept(name)[:, -1]
        return np.abs(moves) > SAME_MOVE

    def _is_intercept(self, name: Predictor) -> Mask:
        """Refits x the level's own columns."""
        return (self._columns[name][:, self._rows.is_of_level, self._series.levels.width :] == 1).all(axis=1)

    @cached_property
    def _moves_to_limits(self) -> Etas:
        levels = self._series.levels
        return self._by_refit(levels.problem.design.times(levels.direction)(self._rows.block))

    @cached_property
    def _sides(self) -> list[tuple[Mask, int]]:
        """The level's rows and any of the reference level, with their signs in a coefficient, which is a difference."""
        is_of_level = self._rows.is_of_level
        return [(rows, sign) for rows, sign in ((is_of_level, 1), (~is_of_level, -1)) if rows.any()]

    @property
    def _links(self) -> dict[Predictor, Link]:
        assert isinstance(self._refits.likelihood, CountLikelihood)
        return self._refits.likelihood.distribution.links

    def _local_ends(self, places: Integers, side: int, target: float) -> Maxima:
        """Following one maximum is right unless another has overtaken it on the way. Then that one is followed."""
        ends = super()._local_ends(places, side, target)
        going = np.flatnonzero(~self._has_no_end(ends, places, side, target))
        for _ in range(_MOST_OVERTAKINGS):
            highest = self._highest_maxima(places[going], ends.value[going])
            is_overtaken = highest.height < ends.height[going] - _SAME_HEIGHT
            going = going[is_overtaken]
            if not len(going):
                return ends
            to_end = self._to_end(places[going], side, target)
            ends.put(going, self._local_refits[places[going]].maxima(highest.changes[is_overtaken], to_end))
            going = going[~self._has_no_end(ends.at(going), places[going], side, target)]
        ends.height[going] = np.nan
        return ends

    def _local_maxima_at_zero(self, places: Integers) -> Maxima:
        return self._highest_maxima(places, np.zeros(len(places)))

    def _highest_maxima(self, places: Integers, values: Floats) -> Maxima:
        """With the coefficients at `places` held at `values`."""
        refits = self._local_refits[places]
        found = []
        for goal, gives_way in self._starts:
            weights = np.broadcast_to(np.where(gives_way, _GIVING_WAY, 1.0), refits.is_counted.shape)
            start = refits.nearest_to({name: eta[places] for name, eta in goal.items()}, weights, values)
            found.append(refits.maxima(start, _staying))
        highest, *others = found
        for maxima in others:
            is_higher = (maxima.height < highest.height) | np.isnan(highest.height)
            highest.put(is_higher, maxima.at(is_higher))
        return highest

    @cached_property
    def _starts(self) -> list[_Start]:
        """At 46,000 points of simulated profiles, these three reached every maximum that three more did."""
        return [
            _Start(self._as_fitted(), gives_way=~self._rows.is_of_level),
            _Start(self._with_inflation(_SOME_INFLATION), gives_way=self._rows.is_of_level),
            _Start(self._with_inflation(_NEAR_LIMIT), gives_way=self._rows.is_of_level),
        ]

    def _with_inflation(self, inflation: float) -> Etas:
        """The same in every row, with the means that keep the expected counts as fitted."""
        eta = self._as_fitted()
        expected = self._links["mean"].linkinv(eta["mean"]) * (1 - self._links["zero"].linkinv(eta["zero"]))
        mean = self._links["mean"].linkfun(expected / (1 - inflation))
        return eta | {"mean": mean, "zero": self._links["zero"].linkfun(np.full(expected.shape, inflation))}

    def _as_fitted(self) -> Etas:
        """With the separated rows near their limits, and not at them."""
        mean = np.maximum(self._fitted["mean"], self._links["mean"].linkfun(np.array(_NEAR_LIMIT)))
        mean = np.where(np.isinf(mean), -self._links["mean"].linkfun(np.array(_NEAR_LIMIT)), mean)
        zero = self._fitted["zero"].clip(*self._links["zero"].linkfun(np.array([_NEAR_LIMIT, 1 - _NEAR_LIMIT])))
        return self._fitted | {"mean": mean, "zero": zero}


def _least(moves: Floats) -> Floats:
    """In each row, the one of the smallest size, with its sign."""
    return moves[np.arange(len(moves)), np.abs(moves).argmin(axis=1)]


def _staying(profile: Parabola, _: Integers) -> Floats:
    return np.zeros(len(profile.value))
