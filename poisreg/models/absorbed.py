"""What a model knows of its absorbed factors: how many parameters they stand for, their effects, and their errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from poisreg import limits
from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.dummies import Dummies
from poisreg.engine.absorb import level_errors
from poisreg.engine.absorb.equations import counted_rows
from poisreg.engine.absorb.levels import LevelEquations
from poisreg.engine.absorb.redundancy import Rank, components, random_null_vector, rank_of_dummies
from poisreg.engine.inverse import Inverse
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Solution
from poisreg.errors import LimitError
from poisreg.frame.absorbed import AbsorbedFactor
from poisreg.frame.model_frame import ModelFrame

_QUICK_ENTRIES = 2e8  # rows times the levels outside the largest factor; hat values then take about a second
_QUICK_LEVELS = 1_500  # and so does the inverse for that many
_MOST_MULTIPLICATIONS = 5e11  # rows times the square of those levels, for a sandwich; they take about half a minute
_COPIES_OF_ROOT = 5.0  # while it is made, and when a pass expands it
_WITHOUT_LIMIT = "HC0, HC1, plain clusters, tests, and the errors of a few means or predictions have no such limit."


@dataclass(eq=False)
class AbsorbedLevels:
    """Vectors here have an entry for each level of each factor, in the order of `Dummies`."""

    frame: ModelFrame
    problem: Problem
    solution: Solution
    # level_errors.py keeps these here, since one verb may need them several times.
    kept_variances: level_errors.LevelVariances | None = None
    kept_inverse: Inverse | None = None
    kept_rough_inverse: Inverse | None = None

    @cached_property
    def dummies(self) -> Dummies:
        return Dummies.of(self.frame.blocks)

    @property
    def span(self) -> slice:
        """Of the levels' effects among all parameters."""
        return self.problem.design.levels

    @property
    def factors(self) -> dict[AbsorbedFactor, slice]:
        """In the order in which the user named them, each with its stretch of the levels that occur."""
        assert self.frame.spec.absorb
        order = self.frame.spec.absorb.terms
        spans = dict(zip(self.frame.columns.absorbed, self.dummies.spans, strict=True))
        in_order = sorted(spans, key=lambda factor: order.index(factor.key))
        return {factor: slice(spans[factor].start, spans[factor].start + len(factor.groups)) for factor in in_order}

    # Degrees of freedom

    @cached_property
    def rank(self) -> Rank:
        with self.frame.blocks.busy():
            return rank_of_dummies(self.dummies)

    @cached_property
    def is_counted(self) -> Mask:
        """Which rows are not at their limit."""
        return counted_rows(self.problem)

    @cached_property
    def counted_rank(self) -> Rank:
        """In the rows that are not at their limit."""
        if self.is_counted.all():
            return self.rank
        with self.frame.blocks.busy():
            return rank_of_dummies(self.dummies.on_rows(self.is_counted))

    # The effects

    @cached_property
    def limit_signs(self) -> Floats:
        """-1 or 1 for a level whose own responses take it to minus or plus infinity, and 0 for the others."""
        permanent = self.problem.without_directions().directions
        if not permanent:
            return np.zeros(self.dummies.size)
        moves = permanent[0].expanded["mean"]
        return np.sign(moves[-self.dummies.size :])  # the dummies are the last columns

    @cached_property
    def rows_in_levels_at_limit(self) -> int:
        return int(np.count_nonzero(self.dummies.times(np.abs(self.limit_signs))))

    @cached_property
    def null_probe(self) -> Floats:
        """A random change of the effects that moves no counted row. What it leaves unmoved, the data determine."""
        with self.frame.blocks.busy():
            return random_null_vector(LevelEquations(self.dummies, self.is_counted.astype(float)))

    @cached_property
    def null_probe_of_all_rows(self) -> Floats:
        """One that leaves the rows at their limit unmoved too. What it moves has no limit of a definite sign."""
        with self.frame.blocks.busy():
            return random_null_vector(LevelEquations(self.dummies, np.ones(self.dummies.rows)))

    def table(self) -> pd.DataFrame:
        """A row for each level that occurs."""
        estimates = self.normalised_effects()
        rows = self.dummies.counts.astype(int)
        pieces = []
        for factor, span in self.factors.items():
            columns = {"level": factor.groups.labels(), "estimate": estimates[span], "nobs": rows[span]}
            pieces.append(pd.DataFrame({"factor": factor.label} | columns).take(factor.groups.in_order()))
        return pd.concat(pieces, ignore_index=True)

    def normalised_effects(self) -> Floats:
        """The first factor holds the intercept. Each later one is measured from its first level in each component."""
        effects = self.solution.beta[self.span].astype(float)
        counted = self.dummies.on_rows(self.is_counted)
        factors = self.frame.columns.absorbed
        places = [factors.index(factor) for factor in self.factors]
        for position in reversed(range(1, len(places))):
            later = places[position]
            in_order = factors[later].groups.in_order()
            pairs = {earlier: components(counted, earlier, later) for earlier in places[:position]}
            # The pair with the most components goes last, so that all of its first levels stay at 0.
            for earlier in sorted(pairs, key=lambda earlier: pairs[earlier].total):
                pair = pairs[earlier]
                shifts = _first_in_each_component(effects[counted.spans[later]], pair.of_second, in_order)
                effects[counted.spans[later]] -= shifts[pair.of_second]
                effects[counted.spans[earlier]] += shifts[pair.of_first]
        effects[counted.counts == 0] = np.nan
        return np.where(self.limit_signs == 0, effects, np.copysign(np.inf, self.limit_signs))

    # The inverse information, with the part that rests on the levels

    @property
    def _other_levels(self) -> int:
        """Those outside the largest factor."""
        return self.dummies.size - self.dummies.spans[0].stop

    @property
    def is_quick_to_invert(self) -> bool:
        return self._other_levels <= _QUICK_LEVELS and self._other_levels * self.dummies.rows <= _QUICK_ENTRIES

    def _refuse_if(self, is_too_large: bool, subject: str) -> None:
        if is_too_large:
            raise LimitError(
                f"{subject} needs the whole covariance of the {self._other_levels:,} absorbed levels outside "
                f"{self.frame.columns.absorbed[0].label}, which would take too long. {_WITHOUT_LIMIT}"
            )

    def level_variances(self, weights: Floats, subject: str) -> level_errors.LevelVariances:
        """`subject` starts any refusal."""
        islands = level_errors.Islands.of(self.dummies)
        sizes = islands.of_others.sizes.astype(float)
        self._refuse_if(np.sum(sizes**3) > limits.DENSE_COEFFICIENTS**3, subject)
        limits.require_memory(_COPIES_OF_ROOT * np.sum(sizes**2), subject, _WITHOUT_LIMIT)
        return level_errors.LevelVariances(LevelEquations(self.dummies, weights), islands)

    def whole_inverse(self, inverse: Inverse, weights: Floats, subject: str) -> Inverse:
        """`inverse` is the part that the fit has found, at these weights."""
        self._refuse_if(self.dummies.rows * self._other_levels**2 > _MOST_MULTIPLICATIONS, subject)
        limits.require_memory(_COPIES_OF_ROOT * self.dummies.size * self._other_levels, subject, _WITHOUT_LIMIT)
        with self.frame.blocks.busy():
            return level_errors.with_all_levels(inverse, self.span, LevelEquations(self.dummies, weights))

    def rough_inverse(self, inverse: Inverse, weights: Floats) -> Inverse:
        """The whole inverse if that is quick, and otherwise an estimate of it."""
        if self.is_quick_to_invert:
            return self.whole_inverse(inverse, weights, "This check")
        with self.frame.blocks.busy():
            return level_errors.with_random_levels(inverse, self.span, LevelEquations(self.dummies, weights))

    def inverse_along(self, inverse: Inverse, weights: Floats, combinations: Floats) -> Inverse:
        """One that is exact for these combinations of the parameters."""
        with self.frame.blocks.busy():
            levels = LevelEquations(self.dummies, weights)
            return level_errors.with_combinations(inverse, self.span, levels, combinations)


def _first_in_each_component(effects: Floats, component_of_level: Integers, in_order: Integers) -> Floats:
    """The effect of each component's first level. A last entry of 0 serves the levels without rows, which have -1."""
    numbers, first_places = np.unique(component_of_level[in_order], return_index=True)
    first_levels = in_order[first_places[numbers >= 0]]
    return np.append(effects[first_levels], 0.0)
