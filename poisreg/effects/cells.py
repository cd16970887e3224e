"""The cells of a table of means: the combinations of levels that get a mean each."""

from functools import cached_property
from math import prod

import pandas as pd

from poisreg import limits
from poisreg.effects.combinations import AllowedCombinations, OuterFactors, with_outer_factors
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.sums import RowGroups
from poisreg.errors import ArgumentError

MOST_CELLS = limits.LEVELS  # so that each level of any factor can have its mean


class Cells:
    """A nested factor brings the factors around it, and has cells only for the combinations that exist.

    Attributes:
        compared: The columns whose settings are compared.
        by: The columns within whose settings they are compared.
        factors: Both of these.
        codes: A row for each cell, with the code of each factor. As in R, the first varies fastest.
    """

    def __init__(self, grid: ReferenceGrid, compared: list[str], by: list[str], nesting: OuterFactors) -> None:
        self.grid = grid
        self.nesting = nesting
        self.by = [name for name in with_outer_factors(by, nesting) if name not in compared]
        self.compared = [name for name in with_outer_factors(compared, nesting) if name not in self.by]
        self.factors = [*self.compared, *self.by]
        self.codes = self._existing_combinations()

    def __len__(self) -> int:
        return len(self.codes)

    def labels(self) -> pd.DataFrame:
        """As `codes`, but with the settings as tables show them."""
        labels = {}
        for name in self.factors:
            column = self.grid.columns[name]
            labels[name] = [column.labels[code] for code in self.codes[name]]
        return pd.DataFrame(labels)

    @cached_property
    def by_groups(self) -> RowGroups:
        """The `by` group of each cell. Under nesting the groups differ in size."""
        if not self.by:
            return RowGroups.all_in_one(len(self))
        grouped = self.codes.groupby(self.by, sort=False)
        return RowGroups(grouped.ngroup().to_numpy(), grouped.ngroups)

    def _existing_combinations(self) -> pd.DataFrame:
        factors = self.factors
        allowed = AllowedCombinations(self.grid, self.nesting)
        frames = [frame.filter(items=factors).drop_duplicates() for frame in allowed.frames_for(factors)]
        count = prod(len(frame) for frame in frames)
        if count > MOST_CELLS:
            raise ArgumentError(
                f"That is {count:,} means, and the limit is {MOST_CELLS:,}. Choose some levels with at=."
            )
        return allowed.joined(*frames)[factors].sort_values(factors[::-1], ignore_index=True)
