"""The cells of a table of marginal means, and the combinations of the other factors' levels that each averages over."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.effects.combinations import (
    AllowedCombinations,
    OuterFactors,
    is_among,
    is_on_grid,
    row_combinations,
    with_outer_factors,
)
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.expressions import columns_behind
from poisreg.effects.grid import ReferenceGrid
from poisreg.errors import ArgumentError

_MOST_MEANS = 5000  # each holds a gradient in all the parameters
# Columns beside those of the factors. No formula can spell these names without backticks.
_CELL = "(cell)"
_SHARE = "(share)"
_NEXT_SHARE = "(next share)"


class Averaging:
    """Equal weights for the levels of each factor; for a nested factor, for its levels within those around it.

    A level whose rows are all at their limit, as a site with only zeros, would take every mean there with it.
    It is left out, unless a cell has nothing else to average over.

    Attributes:
        compared: The columns whose settings are compared.
        by: The columns within whose settings they are compared.
        cells: The combinations of both, each of which gets a mean.
        averaged: The other columns with several settings.
        left_out: The levels that are left out, in words.
    """

    def __init__(self, grid: ReferenceGrid, compared: list[str], by: list[str], nesting: OuterFactors) -> None:
        self.grid = grid
        self.nesting = nesting
        self.by = [name for name in with_outer_factors(by, nesting) if name not in compared]
        self.compared = [name for name in with_outer_factors(compared, nesting) if name not in self.by]
        self._cell_factors = [*self.compared, *self.by]
        self.averaged = [
            name for name, column in grid.columns.items() if column.varies and name not in self._cell_factors
        ]
        self._allowed = AllowedCombinations(grid, nesting)
        self.cells = self._cells()
        self.left_out: list[str] = []
        # A level with only zeros has no rows in a hurdle's count part, where it shows as an aliased column.
        if grid.model.solution.separation or (grid.model.is_hurdle and grid.model.solution.aliased):
            self._leave_out_levels_at_limit()

    def rows_by_cell(self, names: Sequence[str]) -> Iterator[tuple[Block, Floats]]:
        """For each cell, the rows of the design to average, and their shares, which add up to 1.

        Only the columns in `names` are averaged over, so the rows serve only what depends on no others.
        """
        rows = self.cells.copy()
        rows[_CELL] = np.arange(len(rows))
        rows[_SHARE] = 1.0
        for frame in self._allowed.frames_for([name for name in self.averaged if name in names]):
            rows = self._allowed.joined(rows, frame.assign(**{_NEXT_SHARE: self._shares(frame)}))
            rows[_SHARE] *= rows.pop(_NEXT_SHARE)
        rows = rows.sort_values(_CELL, kind="stable")
        block = self.grid.block_at(rows)
        shares = rows[_SHARE].to_numpy()
        start = 0
        for count in np.bincount(rows[_CELL]):
            cell = slice(start, start + count)
            yield block[cell], shares[cell]
            start += count

    def _cells(self) -> pd.DataFrame:
        """In R's order, with the first factor varying fastest."""
        factors = self._cell_factors
        frames = [frame.filter(items=factors).drop_duplicates() for frame in self._allowed.frames_for(factors)]
        count = prod(len(frame) for frame in frames)
        if count > _MOST_MEANS:
            raise ArgumentError(
                f"That is {count:,} means, and the limit is {_MOST_MEANS:,}. Choose some levels with at=."
            )
        return self._allowed.joined(*frames)[factors].sort_values(factors[::-1], ignore_index=True)

    def _shares(self, combinations: pd.DataFrame) -> Floats:
        """The weight of each combination within its cell. A region weighs the same however many sites it has."""
        weights = pd.Series(1.0, index=combinations.index)
        for name in combinations.columns:
            if name in self.nesting:
                weights /= combinations.groupby(self.nesting[name])[name].transform("nunique")
        cell_codes = [combinations[name] for name in self._cell_factors if name in combinations]
        totals = weights.groupby(cell_codes).transform("sum") if cell_codes else weights.sum()
        return (weights / totals).to_numpy()

    # Levels at their limit

    def _leave_out_levels_at_limit(self) -> None:
        is_at_limit = ExpectedResponse(self.grid.model).rows_at_limit(self.grid.rows.block)
        is_kept = np.ones(len(is_at_limit), bool)
        for names in self._factor_sets():
            rows = row_combinations(self.grid, names)
            # A combination that only rows already left out have needs no mention of its own.
            with_some_at_limit = rows[is_kept & is_at_limit & is_on_grid(rows)].drop_duplicates()
            with_all_at_limit = with_some_at_limit[~is_among(with_some_at_limit, rows[~is_at_limit])]
            if with_all_at_limit.empty:
                continue
            left_out = self._leave_out(with_all_at_limit)
            is_kept &= ~is_among(rows, left_out)
            self.left_out += self._in_words(left_out)
        if self.left_out and is_kept.any():
            self.grid.hold_numbers_among(is_kept)

    def _factor_sets(self) -> list[list[str]]:
        """Each factor that is averaged over, and then the factors of each interaction, apart from those compared."""
        columns = self.grid.columns
        factors = [name for name in self.averaged if columns[name].is_discrete and not columns[name].is_chosen]
        by_factors = [name for name in self.by if columns[name].is_discrete]
        factor_sets = [[name] for name in factors]
        for term in self.grid.model.parameters.terms:
            names = [name for name in columns_behind(self.grid.frame, term) if name in factors + by_factors]
            if names not in factor_sets and any(name in factors for name in names):
                factor_sets.append(names)
        return factor_sets

    def _leave_out(self, at_limit: pd.DataFrame) -> pd.DataFrame:
        """Stop averaging over these combinations wherever a cell has others, and return those that went."""
        allowed = self._allowed.joined(*self._allowed.frames_for(list(at_limit.columns)))
        is_dropped = is_among(allowed, at_limit)
        if cell_factors := [name for name in self._cell_factors if name in allowed]:
            cells_with_others = allowed.loc[~is_dropped, cell_factors]
            is_dropped = is_dropped & is_among(allowed, cells_with_others)
        elif is_dropped.all():
            return at_limit.head(0)
        self._allowed.restrict_to(allowed[~is_dropped])
        return allowed.loc[is_dropped, at_limit.columns].drop_duplicates()

    def _in_words(self, combinations: pd.DataFrame) -> list[str]:
        """Each as in "site = A with year = 2"."""
        phrases_by_factor = []
        for name in combinations.columns:
            labels = self.grid.columns[name].label_texts()
            phrases_by_factor.append([f"{name} = {labels[code]}" for code in combinations[name]])
        return [" with ".join(phrases) for phrases in zip(*phrases_by_factor, strict=True)]
