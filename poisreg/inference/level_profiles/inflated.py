"""The profiles of levels in a zero-inflated model, where a level's likelihood may have several maxima.

They differ in what explains the zeros, a small mean or inflation, and in which of the two levels gives way to the held
coefficient. Each refit therefore has several starts. A level without inflation at the fit may also gain some.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.engine.likelihoods import CountLikelihood
from poisreg.families.links import Link
from poisreg.inference.level_profiles.batch import Batch
from poisreg.inference.level_profiles.refits import Maxima, Parabola
from poisreg.predictors import Etas, Predictor

_NEAR_LIMIT = 1e-7  # a mean or an inflation at which the likelihood still shows whether it would rather leave the limit
_SOME_INFLATION = 0.3
_GIVING_WAY = 1e-6  # the weight of the rows that a start may move, beside those that it keeps in place
_SAME_HEIGHT = 1e-6  # two searches for one maximum differ by less
_MOST_OVERTAKINGS = 4  # of one maximum by another, on the way to an end; one is rare already
_SAME_MOVE = 1e-8  # along a direction of separation, which moves each separated row by 1 or more


class _Start(NamedTuple):
    goal: Etas  # the predictors that it comes nearest to
    gives_way: Mask  # the rows that leave the goal, where the held coefficient lets not all reach it


class InflatedBatch(Batch):
    def release_separated_rows(self) -> None:
        """As far as the two levels can leave their limits while all others stay at theirs."""
        is_kept = {name: np.zeros(values.shape, bool) for name, values in self._fitted.items()}
        if not self._series.levels.separate_on_their_own:
            is_kept |= self._rows_separated_by_shared_terms()
        self._keep_at_limits(is_kept)
        self._start = self._local_refits.nearest_to(self._as_fitted(), np.ones(self._rows.is_counted.shape))

    def _rows_separated_by_shared_terms(self) -> dict[Predictor, Mask]:
        """A level's intercept can undo one move of the direction of separation, and so frees the rows that move least.

        If the held coefficient still runs to infinity after that, it only says where its level's inflation steps from 0
        to 1 along an infinite slope. No finite value then means anything, and `stays_infinite` is set.
        """
        levels = self._series.levels
        all_moves = self._by_refit(levels.problem.design.times(levels.direction)(self._rows.block))
        is_zero = self._rows.block.y.reshape(self._rows.is_counted.shape) == 0
        move_of_held = levels.direction[self._held]
        is_kept: dict[Predictor, Mask] = {}
        for name in levels.problem.likelihood.recessions(self._rows.block.y):
            is_intercept = (self._columns[name][:, self._rows.is_of_level, levels.width :] == 1).all(axis=1)
            is_freed = np.zeros(is_zero.shape, bool)
            for is_of_side, sign in ((self._rows.is_of_level, 1), (~self._rows.is_of_level, -1)):
                if not is_of_side.any():
                    continue
                moves = all_moves[name][:, is_of_side]
                least = np.take_along_axis(moves, np.abs(moves).argmin(axis=1, keepdims=True), axis=1)
                has_only_zeros = is_zero[:, is_of_side].all(axis=1, keepdims=True)  # any limit of theirs is as good
                is_freed[:, is_of_side] = (np.abs(moves - least) < _SAME_MOVE) | has_only_zeros
                move_of_held = move_of_held - sign * least[:, 0] * is_intercept[:, -1]
            is_kept[name] = np.isinf(self._fitted[name]) & ~(is_freed & is_intercept.any(axis=1, keepdims=True))
        self.stays_infinite = np.abs(move_of_held) > _SAME_MOVE
        return is_kept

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


def _staying(profile: Parabola, _: Integers) -> Floats:
    return np.zeros(len(profile.value))
