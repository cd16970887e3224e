"""The columns of X with the absorbed factors swept out, as in the Frisch-Waugh-Lovell theorem.

Each column is also swept of those before it, and scaled to a weighted length of 1 (Gram-Schmidt). The normal equations
of the result are the identity, so nothing is lost to collinearity, and a column of which nothing is left is aliased.
"""

import numpy as np
from scipy import sparse

from poisreg import limits
from poisreg.arrays import Floats, Integers, as_dense
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks, over_blocks
from poisreg.design.design import Design
from poisreg.engine.absorb.levels import LevelEquations, RightSide
from poisreg.engine.rank import Dependence

EXACT = 1e-11  # a tolerance for the levels' effects that leaves a margin above rounding

_MOSTLY_KEPT = 0.3  # of a column's length; if a sweep leaves less, its errors loom large in the rest, so it is repeated
_MOST_SWEEPS = 40  # each but the last takes off at least half a digit, and a double has 16
_ROUNDING_OF_CANCELLED = 1e-12  # what is left when large columns cancel is noise, if this small beside them
_POLISH = 1e-6  # of the little that is left of an aliased column, which takes its null vector to full precision
_NO_PART = 1e-9  # a term of a dependence that is this small beside the largest is what the sweeps left of a 0


class SweptColumns:
    """The columns are swept again whenever the weights change. A small change leaves little to take out.

    Attributes:
        columns: The design's columns that are not aliased.
        values: Columns x rows.
        combinations: Columns x parameters: the model matrix, dummies included, times one of these gives its `values`.
        squared_lengths: Of the original columns, at the first weights.
    """

    def __init__(self, design: Design, blocks: Blocks, columns: Integers, rank_tolerance: float) -> None:
        rows = blocks.in_memory()
        limits.require_memory(
            2.0 * len(columns) * (len(rows) + design.size),
            f"Sweeping the absorbed factors out of {len(columns):,} columns",
            "Move the formula's large factors to absorb= too.",
        )
        self._design = design
        self._rank_tolerance = rank_tolerance
        self.columns = columns
        self.values = _model_matrix(design, rows, columns, blocks.threads)
        self.combinations = np.zeros((len(columns), design.size))
        self.combinations[np.arange(len(columns)), columns] = 1
        self.squared_lengths = np.zeros(design.size)
        self._centred_lengths = np.zeros(design.size)
        self._is_measured = False
        self._lengths_before: list[float] = []  # of `values`, at the start of the current sweep

    def sweep(self, levels: LevelEquations, tolerance: float) -> Dependence | None:
        """Make the columns orthonormal at these weights. Those that turn out to be aliased leave, and are returned."""
        return self.finish_sweep(levels.solve_each(self.start_sweep(levels, tolerance)), levels, tolerance)

    def start_sweep(self, levels: LevelEquations, tolerance: float) -> list[RightSide]:
        """The regression of each column on the factors. A caller may solve others of its own at the same time."""
        means = None if self._is_measured else self._centre(levels)

        def measured(values: Floats) -> tuple[Floats, float]:
            weighted = levels.weights * values
            return levels.dummies.sums(weighted), float(weighted @ values) ** 0.5

        sums_and_lengths = levels.dummies.map(measured, self.values)
        self._lengths_before = [length for _, length in sums_and_lengths]
        if means is not None:
            self._keep_original_lengths(means, levels)
        return [RightSide(sums, 0.0, tolerance * length) for sums, length in sums_and_lengths]

    def finish_sweep(self, effects: list[Floats], levels: LevelEquations, tolerance: float) -> Dependence | None:
        """As `sweep`, given the `effects` that solve the right sides of `start_sweep`."""

        def take_out_factors(place: int) -> None:
            self._subtract_effects(self.values[place], self.combinations[place], effects[place], levels)

        levels.dummies.map(take_out_factors, range(len(self.columns)))
        kept = 0
        is_kept = np.ones(len(self.columns), bool)
        null_vectors = []
        for place, column in enumerate(self.columns):
            values = self.values[place]
            combination = self.combinations[place]
            if self._orthonormalise(place, kept, levels, tolerance):
                if kept < place:  # close the gap that an aliased column has left
                    self.values[kept] = values
                    self.combinations[kept] = combination
                kept += 1
            else:
                is_kept[place] = False
                null_vectors.append(self._null_vector(column, values, combination, kept, levels))
        if is_kept.all():
            return None
        aliased = Dependence(self.columns[~is_kept], sparse.hstack(null_vectors, format="csc"))
        self.columns = self.columns[is_kept]
        self.values = self.values[:kept]
        self.combinations = self.combinations[:kept]
        return aliased

    def take_out(
        self, values: Floats, combination: Floats, earlier: int, levels: LevelEquations, tolerance: float
    ) -> None:
        """Subtract from `values` their regression on the factors and on so many `earlier` columns, in place.

        `combination` changes with them, so that it still gives `values`.
        """
        self._take_out_earlier(values, combination, earlier, levels.weights)
        effects = levels.solve(levels.dummies.sums(levels.weights * values), relative=0, absolute=tolerance)
        self._subtract_effects(values, combination, effects, levels)

    def _take_out_earlier(self, values: Floats, combination: Floats, earlier: int, weights: Floats) -> None:
        if earlier:
            slopes = self.values[:earlier] @ (weights * values)
            values -= slopes @ self.values[:earlier]
            combination -= slopes @ self.combinations[:earlier]

    def _subtract_effects(self, values: Floats, combination: Floats, effects: Floats, levels: LevelEquations) -> None:
        levels.dummies.add_to(values, -effects)
        combination[self._design.levels] -= effects

    def _centre(self, levels: LevelEquations) -> Floats:
        """Take out the columns' means, and return them. A column far from 0 would otherwise need a second sweep."""
        total_weight = levels.totals[levels.largest].sum()
        means = self.values @ levels.weights / (total_weight or 1)
        self.values -= means[:, None]
        has_rows = levels.dummies.counts[levels.largest] > 0
        of_levels = self.combinations[:, self._design.levels]  # a view
        of_levels[:, levels.largest] -= np.outer(means, has_rows)
        return means

    def _keep_original_lengths(self, means: Floats, levels: LevelEquations) -> None:
        """Those about the means and about 0, by which to judge later what is left of the columns."""
        total_weight = levels.totals[levels.largest].sum()
        self._centred_lengths[self.columns] = self._lengths_before
        self.squared_lengths[self.columns] = np.square(self._lengths_before) + total_weight * means**2
        self._is_measured = True

    def _orthonormalise(self, place: int, earlier: int, levels: LevelEquations, tolerance: float) -> bool:
        """Finish a column that has been swept of the factors once, in place. False if nothing is left of it."""
        values = self.values[place]
        combination = self.combinations[place]
        self._take_out_earlier(values, combination, earlier, levels.weights)
        before = self._lengths_before[place]
        length = _length(values, levels.weights)
        for _ in range(_MOST_SWEEPS):
            if not length > self._negligible(self.columns[place], combination):
                return False
            if length > _MOSTLY_KEPT * before:
                break
            before = length
            self.take_out(values, combination, earlier, levels, tolerance * length)
            length = _length(values, levels.weights)
        values /= length
        combination /= length
        return True

    def _negligible(self, column: int, combination: Floats) -> float:
        """The length below which a swept column counts as 0. As in rank.py, its origin does not matter."""
        term_sizes = np.abs(combination[self.columns]) @ np.sqrt(self.squared_lengths[self.columns])
        by_tolerance = self._rank_tolerance * abs(combination[column]) * self._centred_lengths[column]
        return float(max(by_tolerance, _ROUNDING_OF_CANCELLED * term_sizes))

    def _null_vector(
        self, column: int, values: Floats, combination: Floats, earlier: int, levels: LevelEquations
    ) -> sparse.csc_array:
        """The combination that gives 0, to full precision, with a 1 at the aliased column."""
        length = np.sqrt(self.squared_lengths[column])
        if length:
            self.take_out(values, combination, earlier, levels, _POLISH * _length(values, levels.weights))
        null = combination / combination[column]
        term_sizes = np.abs(null) * np.sqrt(self.squared_lengths)
        term_sizes[self._design.levels] = np.abs(null[self._design.levels]) * np.sqrt(levels.weights.sum())
        null[term_sizes < _NO_PART * length] = 0
        return sparse.csc_array(null[:, None])


def _length(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(np.einsum("i,i,i->", values, values, weights)))


def _model_matrix(design: Design, rows: Block, columns: Integers, threads: int | None) -> Floats:
    """Columns x rows, for columns that are no dummies of an absorbed factor."""
    coding = as_dense(design.without_absorbed.codings["mean"][:, columns])
    matrix = np.empty((len(columns), len(rows)))

    def fill(block: Block, its_rows: Floats) -> None:
        its_rows[:] = block.times(coding)

    # A block's rows are turned into columns while they are in the cache.
    list(over_blocks(fill, rows.without_absorbed(), matrix.T, width=len(columns), threads=threads))
    return matrix
