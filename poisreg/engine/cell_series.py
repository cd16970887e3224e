"""The likelihood's series up to the degree 4 (taylor.py) from a few sums in each cell, without a pass over the rows.

Let u be 1 and a row's numbers, each rescaled to run from -1 to 1. A change of beta moves every row of a cell by v'u,
with one v for the cell. So the cell's cubic term, the sum of c (v'u)^3, needs only the sums of c times each product of
three entries of u. These are its moments, and they serve any change. The same holds for the other degrees.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.sums import add
from poisreg.design.threads import in_order
from poisreg.engine.far_cells import Cells
from poisreg.engine.problem import Problem
from poisreg.engine.taylor import HigherTerms, RowsByChange, RowSeries

_WIDEST = 9  # numeric columns; the moments grow as the fourth power of their number
_ROWS_AT_ONCE = 16_000  # their products then stay near the cache
_CELLS_AT_ONCE = 256  # bounds the memory of cells x changes x moments


class _Moments(NamedTuple):
    """Of some cells. A cell may be split in several, with some of its rows each."""

    first_rows: Integers
    # Cells x factors x pairs of entries of u. The factors are the rows' coefficients of the degree 2, those of the
    # degree 3 times each entry of u, and those of the degree 4 times each pair.
    sums: Floats


def has_cell_series(problem: Problem, cells: Cells) -> bool:
    """Whether one v serves each cell, and the moments are much less work than the rows."""
    layout = problem.design.layout
    has_slopes_by_cell = any(run.multiplier is not None for run in layout.runs)
    has_one_predictor = len(problem.design.predictors) == 1
    return cells.are_few and has_one_predictor and layout.numeric_width <= _WIDEST and not has_slopes_by_cell


class CellSeries:
    """`series` has the rows of `cells.blocks`."""

    def __init__(self, problem: Problem, cells: Cells, series: RowSeries, threads: int | None) -> None:
        self._design = problem.design
        self._threads = threads
        self._varying = np.flatnonzero(cells.half_ranges)  # all the numeric columns but the intercept
        self._midpoints = cells.midpoints
        self._half_ranges = cells.half_ranges[self._varying, None]
        self._pairs = np.triu_indices(1 + len(self._varying))

        def moments_from(start: int) -> _Moments:
            first_rows, sums = self._moments_of(series.of_rows(slice(start, start + _ROWS_AT_ONCE)))
            return _Moments(start + first_rows, sums)

        parts = list(in_order(moments_from, range(0, len(series.rows), _ROWS_AT_ONCE), threads))
        self._moments = np.concatenate([part.sums for part in parts], dtype=float)
        first_rows = series.rows[np.concatenate([part.first_rows for part in parts])]
        # A row of each cell, with its numbers at their midpoints. Its move is the first entry of v.
        self._middle_rows = replace(first_rows, numeric=np.outer(self._midpoints, np.ones(len(first_rows))))

    def terms(self, changes: Floats, left_out: RowsByChange | None = None) -> HigherTerms:
        """As `Expansion.terms_of` gives them, except that the largest move is only a bound."""
        expanded = self._design.expand(changes)["mean"].astype(float)

        def sums_from(start: int) -> tuple[list[Floats], Floats]:
            some = slice(start, start + _CELLS_AT_ONCE)
            return self._sums_of(self._middle_rows[some], self._moments[some], expanded, left_out)

        starts = range(0, len(self._moments), _CELLS_AT_ONCE)
        sums, largest_moves = zip(*in_order(sums_from, starts, self._threads), strict=True)
        quadratic, cubic, quartic, scores = reduce(add, sums)
        gradient = self._design.codings["mean"].T @ scores
        return HigherTerms({3: cubic, 4: quartic}, gradient, np.max(largest_moves, axis=0), 2 * quadratic)

    def _moments_of(self, series: RowSeries) -> _Moments:
        rows = series.rows
        u = np.ones((1 + len(self._varying), len(rows)), rows.numeric.dtype)
        # In its own units, the fourth power of a number in the billions would overflow single precision.
        u[1:] = (rows.numeric[self._varying] - self._midpoints[self._varying, None]) / self._half_ranges
        pairs = np.vstack([u[entry] * u[entry:] for entry in range(len(u))])
        # A normal likelihood has no terms beyond the degree 2.
        by_degree = dict.fromkeys((2, 3, 4), np.zeros_like(u[0]))
        by_degree |= {len(product): values for product, values in series.coefficients.items()}
        factors = np.vstack([by_degree[2], by_degree[3] * u, by_degree[4] * pairs])

        starts = np.append(0, 1 + np.flatnonzero(np.diff(rows.codes).any(axis=0)))
        ends = np.append(starts[1:], len(rows))
        in_cells = map(slice, starts.tolist(), ends.tolist())
        return _Moments(starts, np.array([factors[:, own] @ pairs[:, own].T for own in in_cells]))

    def _sums_of(
        self, middle_rows: Block, moments: Floats, expanded: Floats, left_out: RowsByChange | None
    ) -> tuple[list[Floats], Floats]:
        """The terms of each degree and the cubic's derivatives by the columns of Z; and the largest moves."""
        v = np.empty((len(middle_rows), 1 + len(self._varying), expanded.shape[1]))  # cells x entries x changes
        v[:, 0] = middle_rows.times(expanded)
        v[:, 1:] = self._half_ranges * expanded[self._varying]
        if left_out:
            v *= ~left_out(middle_rows)[:, None]
        first, second = self._pairs
        # Times the pairs of u, these add up to the square of the move.
        pairs = v[:, first] * v[:, second] * np.where(first == second, 1, 2)[:, None]
        quadratic, cubic_by_v, quartic_by_pairs = np.split(moments @ pairs, [1, 1 + v.shape[1]], axis=1)
        by_degree = [part.sum(axis=(0, 1)) for part in (quadratic, cubic_by_v * v, quartic_by_pairs * pairs)]

        scores = middle_rows.transposed_times_matrix(3 * cubic_by_v[:, 0])
        scores[self._varying] += 3 * self._half_ranges * cubic_by_v[:, 1:].sum(axis=0)
        largest_moves = np.abs(v).sum(axis=1)
        return [*by_degree, scores], largest_moves.max(axis=0)
