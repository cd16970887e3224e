"""Newton's method on all rows, for the small refits that move the other levels too far for their series.

A small refit is one such step from the maximum. Each further step is a small refit too, with the other levels'
quadratic taken anew where the last one ended. That is so near the goal that one or two are mostly enough.
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.engine.level_series import LevelSeries, Quadratic
from poisreg.engine.other_levels import Approximation, OtherLevels, Points
from poisreg.inference.level_profiles.refits import LONGEST_MOVE, HeldStep, LevelRefits, Maxima
from poisreg.inference.level_profiles.shape_boundary import ShapeBoundary

_MOST_STEPS = 15  # a row that starts some units too high comes down by one in each
_SHORT_MOVE = 0.5  # of any row in its unit; over a longer one its information says little of the quadratic's error
_MARGIN = 10.0  # on a step's likely error, which was seen 5 times too low where the rows' information on theta cancels
_ENTRIES_AT_ONCE = 2**20  # of the levels' sums, which every block of rows returns


@dataclass(frozen=True, eq=False)
class OnAllRows:
    """Arrays have an entry for each of `refits`."""

    series: LevelSeries
    boundary: ShapeBoundary | None
    refits: LevelRefits
    in_hand: Integers  # the level of the held coefficient
    held_step: HeldStep
    tolerances: Floats  # of the deviance

    def maxima(self, start: Maxima) -> tuple[Maxima, Floats]:
        """From where the small refits ended. With them, what the other levels add to the loss of any `boundary`."""
        levels = self.series.levels
        maxima = Maxima(start.changes.copy(), *np.full((3, len(self.refits)), np.nan))
        losses = np.zeros(len(self.refits))
        has_start = np.flatnonzero(np.isfinite(start.height))
        entries = levels.blocks.levels * levels.blocks.slots * start.changes.shape[1]
        at_once = ceil(_ENTRIES_AT_ONCE / entries)
        for first in range(0, len(has_start), at_once):
            self._climb(has_start[first : first + at_once], maxima, losses)
        return maxima, losses

    def _climb(self, places: Integers, maxima: Maxima, losses: Floats) -> None:
        """Fills in `maxima` and `losses` for those of `places` that converge."""
        levels = self.series.levels
        others = OtherLevels(self.series)
        changes = maxima.changes[places]
        own = np.zeros((len(places), levels.blocks.levels, levels.blocks.slots))
        points = Points(self.in_hand[places], changes[:, : levels.width], own)
        for _ in range(_MOST_STEPS):
            if not len(places):
                break
            about = others.approximation(points)
            found = self._small_refits(places, changes, points, about)
            shared_steps = found.changes[:, : levels.width] - points.shared
            own_steps = about.staying + np.vecdot(about.following, shared_steps[:, None, None, :])
            steps = Points(points.in_hand, shared_steps, own_steps)
            largest_moves = others.largest_moves(points, steps)
            points = points.moved(steps, shares=1 / np.maximum(largest_moves / LONGEST_MOVE, 1))

            errors = _errors(about, shared_steps, largest_moves)
            is_done = about.is_concave & (errors <= self.tolerances[places]) & (largest_moves < _SHORT_MOVE)
            maxima.put(places[is_done], found.at(is_done))
            if self.boundary and is_done.any():
                losses[places[is_done]] = others.rises(points.at(is_done), self.boundary.losses)
            goes_on = ~is_done & np.isfinite(found.height + errors)
            places, changes, points = places[goes_on], found.changes[goes_on], points.at(goes_on)

    def _small_refits(self, places: Integers, start: Floats, points: Points, about: Approximation) -> Maxima:
        """Their quadratic is in the changes from the maximum, whereas that of `about` is in the steps from `points`."""
        gradient, information = about.quadratic
        gradient_at_maximum = gradient - np.vecdot(information, points.shared[:, None, :])
        refits = replace(
            self.refits[places],
            others=Quadratic(gradient_at_maximum, information),
            height_of_others=about.height - np.vecdot(gradient + gradient_at_maximum, points.shared) / 2,
        )
        return refits.maxima(start, lambda profile, going: self.held_step(profile, places[going]))


def _errors(about: Approximation, shared_steps: Floats, largest_moves: Floats) -> Floats:
    """A cautious estimate of each step's error in the deviance.

    A row of information w that moves by m units leaves its quadratic by about w m^3 / 3. So the total is below the
    largest m times the sum of w m^2. That sum has a part from the shared coefficients, and one from the levels' own.
    """
    of_shared = np.abs(np.vecdot(np.vecdot(about.quadratic.information, shared_steps[:, None]), shared_steps))
    of_own = 2 * about.gain
    return _MARGIN * (of_shared + of_own) * largest_moves
