"""A model's columns as those that each belong to one level of a large factor, and those that the levels share.

A level may have several of its own, each in a "slot" (design/level_blocks.py). The reference level has none.
Arrays here are levels x rows x columns, or a part of that.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask, as_dense
from poisreg.design.block import Block
from poisreg.design.design import NO_COLUMNS, Design
from poisreg.design.level_blocks import NO_LEVEL, LevelBlocks
from poisreg.engine.likelihoods import CountLikelihood
from poisreg.engine.normal_equations import sum_terms
from poisreg.engine.poles import has_pole, predictor_units
from poisreg.engine.problem import Problem, RowTerms
from poisreg.engine.solution import Solution
from poisreg.engine.within_levels import Orthogonalised, diagonals, orthogonalised
from poisreg.predictors import Etas, Predictor, pairs

Columns = dict[Predictor, Floats]  # of the model matrix of each predictor

REFERENCE = NO_LEVEL  # the level of the rows that have no coefficient of their own
_SMALLEST_PIVOT = 1e-11  # beside its entry of the diagonal; a well-conditioned fit has none between this and rounding
_CANCELS = 1e-11  # beside a column's largest value; if no more is left of it after centring, that is rounding
SAME_MOVE = 1e-8  # along a direction of separation, which moves each separated row by 1 or more


class Levels:
    """Sorts the columns that a solution estimates into the levels' own and the shared ones. `beta` is its very maximum.

    Attributes:
        own, shared: Numbers of columns. In `y ~ u + g * x` the intercept, `u` and `x` are shared.
        width: How many are shared.
        blocks: The level and the slot of each of `own`.
        direction: Of separation; 0 if there is none.
    """

    def __init__(self, problem: Problem, beta: Floats, solution: Solution) -> None:
        self.problem = problem
        self.beta = beta
        design = problem.design
        estimated = solution.estimated
        self.direction = solution.separation.direction if solution.separation else np.zeros(design.size)
        every = design.level_blocks or _blocks_of_one(design)
        is_estimated = np.isin(design.columns, estimated)
        incomplete = self._incomplete_levels(every, is_estimated)
        is_own = is_estimated & ~np.isin(every.level_of_column, [NO_LEVEL, *incomplete])
        self.blocks = replace(every, level_of_column=np.where(is_own, every.level_of_column, NO_LEVEL))
        self.own = self.blocks.columns
        self.shared = np.setdiff1d(estimated, self.own)
        self.width = len(self.shared)

    def _incomplete_levels(self, every: LevelBlocks, is_estimated: Mask) -> Integers:
        """The levels that lack a column which a shared one stands for, so that they cannot follow the shared ones.

        Their rows count as the reference level's, and their columns as shared.

        In `y ~ g / x` the first level has a slope but no intercept. And if the first level has no rows of some kind,
        such as positive counts for a hurdle model, then another level's column for those rows is aliased.
        """
        levels = every.level_of_column[every.columns]
        is_lacking = np.bincount(levels, minlength=every.levels) < every.slots
        if not is_estimated[every.columns].all():
            ranks = np.count_nonzero(~within_levels(self._unweighted_blocks(every)).is_rounding, axis=1)
            is_lacking |= np.bincount(levels, is_estimated[every.columns], every.levels) < ranks
        return np.flatnonzero(is_lacking)

    @cached_property
    def have_own_inflation(self) -> bool:
        """Whether some of the levels' columns are in the zero part of a zero-inflated model."""
        likelihood = self.problem.likelihood
        is_inflated = isinstance(likelihood, CountLikelihood) and likelihood.distribution.is_inflated
        return is_inflated and len(self.problem.design.within("zero", self.own)) > 0

    def of_rows(self, rows: Block) -> Integers:
        """Each row's level, or REFERENCE."""
        if self.problem.design.level_blocks:
            levels = self.blocks.levels_of_rows(rows)
            return np.where(self._has_columns[levels], levels, REFERENCE)
        return np.rint(rows.times(self._numbers)).astype(np.intp) - 1

    def is_reference(self, rows: Block) -> Mask:
        """Which rows are the reference level's, and count in a part of the model that has the large factor.

        So a hurdle model's zeros are left out if the factor is only in its count part.
        """
        names = [name for name in self.problem.design.predictors if len(self.problem.design.within(name, self.own))]
        is_informative = np.any([self.problem.likelihood.informative_rows(rows, name) for name in names], axis=0)
        return (self.of_rows(rows) == REFERENCE) & is_informative

    def shared_columns(self, rows: Block, count: int) -> Columns:
        """`rows` holds those of `count` levels end to end, equally many of each."""
        shape = (count, len(rows) // count, self.width)
        return {name: rows.times(coding).reshape(shape) for name, coding in self._of_shared.items()}

    def own_columns(self, rows: Block, count: int) -> Columns:
        """Likewise, with a column for each slot."""
        slots = self.blocks.slots
        return {name: rows.times(coding).reshape(count, -1, slots) for name, coding in self._of_slots.items()}

    def centring(self) -> Callable[[Block, int], Columns]:
        """Gives `shared_columns` as they move the rows when each level's own coefficients follow the shared ones.

        These are the shared columns' residuals from a weighted regression on the level's own: with only an intercept
        for each level, the columns less their means in it. They are 0 in rows that do not count, as separated ones.
        """
        regressions = self._regressions
        rounding = _CANCELS * self._largest(self._of_shared)

        def centred_columns(rows: Block, count: int) -> Columns:
            columns = self.shared_columns(rows, count)
            own = self.own_columns(rows, count)
            levels = self.of_rows(rows).reshape(count, -1)
            for name, values in columns.items():
                for slot in np.flatnonzero(own[name].any(axis=(0, 1))):
                    values -= own[name][:, :, slot, None] * regressions[levels, slot]
                values *= np.abs(values) > rounding
                values *= self.problem.counted_indicator(rows, name).reshape(count, -1, 1)
            return columns

        return centred_columns

    def in_slots(self, values: Floats) -> Floats:
        """Levels x slots, from a value for each column of the design. An empty slot has 0."""
        table = np.zeros((self.blocks.levels, self.blocks.slots))
        table[self.blocks.places] = values[self.own]
        return table

    @cached_property
    def units(self) -> Floats:
        """For each column of the design that is a level's own, a change that moves no row by much more than a unit."""
        family = self.problem.family
        unit = predictor_units(family, family.linkfun(self.problem.mean_response())) if has_pole(family) else 1.0
        return unit / self._largest(self._of_slots)[self.blocks.slot_of_column.clip(max=self.blocks.slots - 1)]

    @cached_property
    def separate_on_their_own(self) -> bool:
        """Whether each level's own columns can move its rows as `direction` does.

        Its separated rows then stay at their limits wherever the shared coefficients go.
        """
        design = self.problem.design
        is_informative = self.problem.likelihood.informative_rows
        of_shared = np.where(self.blocks.level_of_column == NO_LEVEL, self.direction, 0)
        if not of_shared.any():
            return True
        moves = design.times(of_shared)

        def products(rows: Block) -> Etas:
            return {name: rows.transposed_times(m * is_informative(rows, name)) for name, m in moves(rows).items()}

        with_own = design.score(self.problem.blocks.reduce(products))[self.own, None]
        imitation = np.zeros(design.size)
        imitation[self.own] = self._regressed(self._unweighted_blocks(self.blocks), with_own)[self.blocks.places][:, 0]
        misses = design.times(of_shared - imitation)

        def count_missed(rows: Block) -> int:
            is_missed = [(np.abs(m) > SAME_MOVE) & is_informative(rows, name) for name, m in misses(rows).items()]
            return int(np.count_nonzero(np.any(is_missed, axis=0) & ~self.is_reference(rows)))

        return self.problem.blocks.reduce(count_missed) == 0

    @cached_property
    def shared_diagonal(self) -> Floats:
        """The shared coefficients' entries on the diagonal of the information."""
        return self._information.diagonal()[self.shared]

    @cached_property
    def _information(self) -> DenseOrSparse:
        problem = self.problem
        return sum_terms(problem, self.beta, problem.likelihood.observed_terms, problem.design).information

    @cached_property
    def _regressions(self) -> Floats:
        """Of the shared columns on each level's own, which is what those take out. With one indicator it is a mean."""
        with_own = as_dense(self._information[self.shared])[:, self.own].T
        regressions = self._regressed(self.blocks.blocks_of(self._information), with_own)
        return np.concatenate([regressions, np.zeros_like(regressions[:1])])  # zeros at the index REFERENCE, -1

    def _regressed(self, blocks: Floats, with_own: Floats) -> Floats:
        """Levels x slots x responses, from each level's block of X'WX and from the rows of X'WY for `own`."""
        products = np.zeros((*blocks.shape[:2], with_own.shape[1]))
        products[self.blocks.places] = with_own
        combinations, pivots, is_rounding = within_levels(blocks)
        return combinations @ (combinations.mT @ products / np.where(is_rounding, np.inf, pivots)[:, :, None])

    def _unweighted_blocks(self, blocks: LevelBlocks) -> Floats:
        """Each level's block of X'X, in which the separated rows count too."""
        problem = self.problem

        def terms_of(rows: Block, eta: Etas) -> RowTerms:
            counts = {name: problem.likelihood.informative_rows(rows, name).astype(float) for name in eta}
            return RowTerms(0.0, counts, {(a, b): counts[a] * (a == b) for a, b in pairs(problem.design.predictors)})

        return blocks.blocks_of(sum_terms(problem, self.beta, terms_of, problem.design).information)

    @cached_property
    def _has_columns(self) -> Mask:
        return np.isin(np.arange(self.blocks.levels), self.blocks.level_of_column)

    @cached_property
    def _numbers(self) -> Floats:
        """With 1, 2, 3, ... as the coefficients of a diagonal block, a row's predictor is the number of its level."""
        return self.problem.design.expand(self.blocks.level_of_column + 1.0)["mean"]

    @cached_property
    def _of_shared(self) -> Columns:
        design = self.problem.design
        return design.expand((design.columns[:, None] == self.shared).astype(float))

    @cached_property
    def _of_slots(self) -> Columns:
        identities = np.tile(np.eye(self.blocks.slots), (self.blocks.levels, 1, 1))
        return self.problem.design.expand(self.blocks.packed(identities))

    def _largest(self, codings: Columns) -> Floats:
        def largest_in(rows: Block) -> Floats:
            return np.max([np.abs(rows.times(coding)).max(axis=0, initial=0) for coding in codings.values()], axis=0)

        return self.problem.blocks.reduce(largest_in, merge=np.maximum, width=codings["mean"].shape[1])


def _blocks_of_one(design: Design) -> LevelBlocks:
    """Each column of a diagonal block as a level. That may span several factors, so its levels belong to no group."""
    level_of_column = np.full(design.size, NO_LEVEL)
    level_of_column[design.diagonal_block] = np.arange(len(design.diagonal_block))
    return LevelBlocks(len(design.diagonal_block), group=-1, level_of_cell=NO_COLUMNS, level_of_column=level_of_column)


def within_levels(blocks: Floats) -> Orthogonalised:
    return orthogonalised(blocks, _SMALLEST_PIVOT * np.abs(diagonals(blocks)))
