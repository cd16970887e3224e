"""The combinations of the other factors' levels that each marginal mean averages over, and their weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.effects.cells import Cells
from poisreg.effects.combinations import AllowedCombinations, is_among, is_on_grid, row_combinations
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.expressions import columns_behind
from poisreg.effects.proportions import WEIGHT, observed_proportions
from poisreg.effects.sums import RowGroups, coded, in_columns
from poisreg.errors import ArgumentError, choose, listing

# Columns beside those of the factors. No formula can spell these names without backticks.
_GROUP = "(group)"
_SHARE = "(share)"
_NEXT_SHARE = "(next share)"

_DOUBLES_PER_ENTRY = 6  # a sparse entry takes one and a half, and a few copies are made


class CellRows(NamedTuple):
    """Rows of the design to average, in groups. Cells that would have the same rows share a group."""

    block: Block
    shares: Floats  # which add up to 1 in each group
    groups: RowGroups
    group_of_cell: Integers

    def averages(self, values: Floats) -> Floats:
        """For each cell."""
        return self.groups.totals(self.shares * values)[self.group_of_cell]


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

    def cell_factors_behind(self, names: Sequence[str]) -> list[str]:
        """Those of the cells' factors that are among these columns, or are tied to them."""
        frames = self._combinations_with_shares([name for name in self.averaged if name in names])
        tied = {*names, *(name for frame in frames for name in frame.columns)}
        return [name for name in self.cells.factors if name in tied]

    def rows_for(self, names: Sequence[str]) -> CellRows:
        """The rows to average for whatever depends on these columns, and on no others."""
        factors = self.cell_factors_behind(names)
        group_of_cell: Integers = np.zeros(len(self.cells), np.intp)
        if factors:
            group_of_cell = self.cells.codes.groupby(factors).ngroup().to_numpy()
        _, first_cells = np.unique(group_of_cell, return_index=True)
        rows = self.cells.codes.iloc[first_cells].copy()
        rows[_GROUP] = np.arange(len(rows))
        rows[_SHARE] = 1.0
        for frame in self._combinations_with_shares([name for name in self.averaged if name in names]):
            rows = self._allowed.joined(rows, frame)
            rows[_SHARE] *= rows.pop(_NEXT_SHARE)
        groups = RowGroups(rows[_GROUP].to_numpy(), len(first_cells))
        if not np.bincount(groups.codes, minlength=groups.count).all():
            raise ArgumentError(
                "No row has the levels that some of these means average over, so there are no proportions to weigh "
                'them by. Choose other levels with at=, or use weights="equal".'
            )
        return CellRows(self.grid.block_at(rows), rows[_SHARE].to_numpy(), groups, group_of_cell)

    def average_of_x(self, names: Sequence[str], columns: Integers) -> sparse.csr_array:
        """Cells x parameters: the average of these columns of X, which depend only on `names`. The others are 0."""
        design = self.grid.model.problem.design
        rows = self.rows_for(names)
        average_z = rows.groups.totals_of_z(rows.block, rows.shares)  # blocks hold the Z of X = ZT
        average_x = sparse.csr_array(coded(average_z, design.codings["mean"][:, columns]))
        entries = np.diff(average_x.indptr)[rows.group_of_cell].sum()
        subject = f"A table of {len(self.cells):,} means"
        limits.require_memory(_DOUBLES_PER_ENTRY * entries, subject, "Choose some levels with at=.")
        return in_columns(average_x, columns, design.size)[rows.group_of_cell]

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
