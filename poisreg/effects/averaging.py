"""The combinations of the other factors' levels that each marginal mean averages over, and their weights."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.effects.cells import Cells
from poisreg.effects.combinations import AllowedCombinations, is_among, is_on_grid, row_combinations
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.expressions import columns_behind
from poisreg.effects.proportions import WEIGHT, observed_proportions
from poisreg.errors import ArgumentError, choose, listing

# Columns beside those of the factors. No formula can spell these names without backticks.
_CELL = "(cell)"
_SHARE = "(share)"
_NEXT_SHARE = "(next share)"


def read_weights(weights: object) -> bool:
    """Whether a user's `weights=` asks for proportional ones."""
    return choose("weights", weights, ("equal", "proportional")) == "proportional"


class Averaging:
    """Equal weights for the levels of each factor, or weights in proportion to their rows.

    A level whose rows are all at their limit, as a site with only zeros, would take every mean there with it.
    It is left out, unless a cell has nothing else to average over.

    Attributes:
        expected: What is averaged: the response, or one part of it.
        averaged: The columns with several settings, other than those of the cells.
        left_out: The levels that are left out, in words.
    """

    def __init__(self, cells: Cells, expected: ExpectedResponse, is_proportional: bool = False) -> None:
        self.cells = cells
        self.grid = cells.grid
        self.expected = expected
        self.is_proportional = is_proportional
        self.averaged = [
            name for name, column in self.grid.columns.items() if column.varies and name not in cells.factors
        ]
        self._allowed = AllowedCombinations(self.grid, cells.nesting)
        self.left_out: list[str] = []
        model = self.grid.model
        # A level with only zeros has no rows in a hurdle's count part, where it shows as an aliased column.
        if model.solution.separation or (model.is_hurdle and model.solution.aliased):
            self._leave_out_levels_at_limit()

    def is_alike_in_all_cells(self, names: Sequence[str]) -> bool:
        """Whether these columns are neither among the cells' factors nor tied to them."""
        frames = self._combinations_with_shares([name for name in self.averaged if name in names])
        tied = {*names, *(name for frame in frames for name in frame.columns)}
        return tied.isdisjoint(self.cells.factors)

    def rows_by_cell(self, names: Sequence[str], only_first: bool = False) -> Iterator[tuple[Block, Floats]]:
        """For each cell, the rows of the design to average, and their shares, which add up to 1.

        Only the columns in `names` are averaged over, so the rows serve only what depends on no others.
        """
        rows = self.cells.codes.head(1 if only_first else len(self.cells)).copy()
        cell_count = len(rows)
        rows[_CELL] = np.arange(len(rows))
        rows[_SHARE] = 1.0
        for frame in self._combinations_with_shares([name for name in self.averaged if name in names]):
            rows = self._allowed.joined(rows, frame)
            rows[_SHARE] *= rows.pop(_NEXT_SHARE)
        counts = np.bincount(rows[_CELL], minlength=cell_count)
        if not counts.all():
            raise ArgumentError(
                "No row has the levels that some of these means average over, so there are no proportions to weigh "
                'them by. Choose other levels with at=, or use weights="equal".'
            )
        rows = rows.sort_values(_CELL, kind="stable")
        block = self.grid.block_at(rows)
        shares = rows[_SHARE].to_numpy()
        start = 0
        for count in counts:
            cell = slice(start, start + count)
            yield block[cell], shares[cell]
            start += count

    def remarks(self) -> list[str]:
        """What is averaged over, and what is left out."""
        remarks = []
        if self.averaged:
            remarks.append(f"Results are averaged over the levels of: {', '.join(self.averaged)}")
            if self.is_proportional:
                remarks.append("Levels are weighted in proportion to their frequencies in the data")
        if self.left_out:
            remarks.append(f"Left out of the average, with all rows at their limit: {listing(self.left_out)}")
        for inner, outer in self.cells.nesting.items():
            remarks.append(f"{inner} is nested in {', '.join(outer)}")
        return remarks

    # The weights

    def _combinations_with_shares(self, names: list[str]) -> list[pd.DataFrame]:
        """Frames whose crossing gives the combinations of these columns. Their shares multiply."""
        if not (self.is_proportional and names):
            frames = self._allowed.frames_for(names)
            return [self._with_shares(frame, self._equal_weights(frame)) for frame in frames]
        joint = self._joint_proportions
        kept = [name for name in (*self.cells.factors, *names) if name in joint]
        marginal = joint.groupby(kept)[WEIGHT].sum().reset_index()
        return [self._with_shares(marginal[kept], marginal[WEIGHT])]

    def _equal_weights(self, combinations: pd.DataFrame) -> pd.Series:
        """A region weighs the same however many sites it has."""
        nesting = self.cells.nesting
        weights = pd.Series(1.0, index=combinations.index)
        for name in combinations.columns:
            if name in nesting:
                weights /= combinations.groupby(nesting[name])[name].transform("nunique")
        return weights

    @cached_property
    def _joint_proportions(self) -> pd.DataFrame:
        """The allowed combinations of all averaged columns that occur in the data, each with a `WEIGHT`."""
        joint = pd.DataFrame({_SHARE: [1.0]})
        for proportions in observed_proportions(self.cells, self.averaged):
            joint = self._allowed.joined(joint, proportions)
            joint[_SHARE] *= joint.pop(WEIGHT)
        joint = self._allowed.joined(joint, *self._allowed.frames_for(self.averaged))
        return joint.rename(columns={_SHARE: WEIGHT})

    def _with_shares(self, combinations: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
        """The combinations, with their weights scaled to add up to 1 within each cell."""
        cell_codes = [combinations[name] for name in self.cells.factors if name in combinations]
        totals = weights.groupby(cell_codes).transform("sum") if cell_codes else weights.sum()
        return combinations.assign(**{_NEXT_SHARE: weights / totals})

    # Levels at their limit

    def _leave_out_levels_at_limit(self) -> None:
        is_at_limit = self.expected.rows_at_limit(self.grid.rows.block)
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
        by_factors = [name for name in self.cells.by if columns[name].is_discrete]
        factor_sets = [[name] for name in factors]
        for term in self.grid.model.parameters.terms_with_absorbed:
            names = [name for name in columns_behind(self.grid.frame, term) if name in factors + by_factors]
            if names not in factor_sets and any(name in factors for name in names):
                factor_sets.append(names)
        return factor_sets

    def _leave_out(self, at_limit: pd.DataFrame) -> pd.DataFrame:
        """Stop averaging over these combinations wherever a cell has others, and return those that went."""
        allowed = self._allowed.joined(*self._allowed.frames_for(list(at_limit.columns)))
        is_dropped = is_among(allowed, at_limit)
        if cell_factors := [name for name in self.cells.factors if name in allowed]:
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
