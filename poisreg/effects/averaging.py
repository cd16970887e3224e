"""The cells of a table of marginal means, and the combinations of the other factors' levels that each averages over.

A combination is a row of a frame, with a column for each factor that holds places among that factor's settings.
"""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.expressions import term_columns
from poisreg.effects.grid import ReferenceGrid, level_combinations
from poisreg.errors import ArgumentError, listing

_MOST_MEANS = 5000  # each holds a gradient in all the parameters
_MOST_GRID_ROWS = 5_000_000
# No formula can spell these without backticks, so they are no factor's name.
_CELL = "(cell)"
_SHARE = "(share)"


class Averaging:
    """Equal weights for the levels of each factor; for a nested factor, for its levels within those around it.

    A level whose rows are all at their limit, as a site with only zeros, would take every mean there with it.
    It is left out, unless a cell has nothing else to average over.
    """

    def __init__(self, grid: ReferenceGrid, terms: list[str], by: list[str], nesting: dict[str, list[str]]) -> None:
        self.grid = grid
        self.nesting = nesting
        # A level of a nested factor means nothing without those around it.
        self.by = [name for name in with_outer_factors(by, nesting) if name not in terms]
        self.terms = [name for name in with_outer_factors(terms, nesting) if name not in self.by]
        self.focal = [*self.terms, *self.by]
        self.averaged = [
            name for name, column in grid.columns.items() if name not in self.focal and len(column.labels) > 1
        ]
        self.left_out: list[str] = []  # the levels at their limit, in words
        # Factors whose levels are not freely crossed share one frame of the combinations that count.
        self._linked: list[pd.DataFrame] = []
        for inner, outer in nesting.items():
            self._link(self._observed([inner, *outer]))
        self.cells = self._cells()
        if grid.model.solution.separation or (grid.model.is_hurdle and grid.model.solution.aliased):
            self._leave_out_limits()

    def _all_levels(self, name: str) -> pd.DataFrame:
        return pd.DataFrame({name: np.arange(len(self.grid.columns[name].labels))})

    def _row_levels(self, names: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(level_combinations(self.grid, list(names)).T, columns=list(names))

    def _observed(self, names: Sequence[str]) -> pd.DataFrame:
        combinations = self._row_levels(names).drop_duplicates()
        combinations = combinations[(combinations >= 0).all(axis=1)]
        if combinations.empty:
            raise ArgumentError(f"The levels that at gives for {listing(names)} never occur together in the data.")
        return combinations

    def _link(self, combinations: pd.DataFrame) -> None:
        """Allow only these combinations, among those that are allowed so far."""
        separate = []
        for linked in self._linked:
            if linked.columns.intersection(combinations.columns).empty:
                separate.append(linked)
            else:
                combinations = _join(combinations, linked)
        self._linked = [*separate, combinations]

    def _frames_for(self, names: Sequence[str]) -> list[pd.DataFrame]:
        """Frames whose crossing gives the allowed combinations of these factors, and of those linked with them."""
        frames = [linked for linked in self._linked if any(name in linked for name in names)]
        free = [name for name in names if not any(name in frame for frame in frames)]
        return frames + [self._all_levels(name) for name in free]

    def _cells(self) -> pd.DataFrame:
        """The combinations of the focal factors, with the first varying fastest."""
        frames = [frame.filter(items=self.focal).drop_duplicates() for frame in self._frames_for(self.focal)]
        count = prod(len(frame) for frame in frames)
        if count > _MOST_MEANS:
            raise ArgumentError(
                f"That is {count:,} means, and the limit is {_MOST_MEANS:,}. Choose some levels with at=."
            )
        return _join(*frames)[self.focal].sort_values(self.focal[::-1], ignore_index=True)

    def _leave_out_limits(self) -> None:
        is_at_limit = ExpectedResponse(self.grid.model).rows_at_limit(self.grid.packed.block)
        is_counted = np.ones(len(is_at_limit), bool)
        for names in self._factor_sets():
            row_levels = self._row_levels(names)
            # A combination that only rows already left out have needs no mention of its own.
            suspects = row_levels[is_counted & is_at_limit & (row_levels >= 0).all(axis=1)].drop_duplicates()
            at_limit = suspects[~_is_among(suspects, row_levels[~is_at_limit])]
            if at_limit.empty:
                continue
            left_out = self._leave_out(at_limit)
            is_counted &= ~_is_among(row_levels, left_out)
            self.left_out += self._in_words(left_out)
        if self.left_out and is_counted.any():
            self.grid.hold_numbers_among(is_counted)

    def _factor_sets(self) -> list[list[str]]:
        """Each factor that is averaged over, and then the factors of each interaction, apart from those compared."""
        columns = self.grid.columns
        factors = [name for name in self.averaged if columns[name].is_discrete and not columns[name].is_chosen]
        groups = [name for name in self.by if columns[name].is_discrete]
        sets = [[name] for name in factors]
        for term in self.grid.model.parameters.terms:
            names = [name for name in term_columns(self.grid.frame, term.key) if name in factors + groups]
            if names not in sets and any(name in factors for name in names):
                sets.append(names)
        return sets

    def _leave_out(self, at_limit: pd.DataFrame) -> pd.DataFrame:
        """Stop averaging over these combinations wherever a cell has others. Gives those that went."""
        allowed = _join(*self._frames_for(list(at_limit.columns)))
        is_dropped = _is_among(allowed, at_limit)
        focal = [name for name in self.focal if name in allowed]
        if focal:
            is_dropped &= _is_among(allowed[focal], allowed.loc[~is_dropped, focal])
        elif is_dropped.all():
            return at_limit[:0]
        self._link(allowed[~is_dropped])
        return allowed.loc[is_dropped, at_limit.columns].drop_duplicates()

    def _in_words(self, combinations: pd.DataFrame) -> list[str]:
        labels = {name: self.grid.columns[name].label_texts() for name in combinations.columns}
        return [
            " with ".join(f"{name} = {labels[name][place]}" for name, place in zip(labels, places, strict=True))
            for places in combinations.to_numpy()
        ]

    def _with_shares(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The combinations with their weights, which add up to 1 within each cell."""
        shares = np.ones(len(frame))
        for name in frame.columns:
            if name in self.nesting:
                shares /= frame.groupby(self.nesting[name])[name].transform("nunique").to_numpy()
        frame = frame.assign(**{_SHARE: shares})
        focal = [name for name in self.focal if name in frame]
        frame[_SHARE] /= frame.groupby(focal)[_SHARE].transform("sum") if focal else shares.sum()
        return frame

    def by_cell(self, names: Sequence[str]) -> Iterator[tuple[Block, np.ndarray]]:
        """For each cell, the rows to average with their weights. They serve what depends on these columns only."""
        averaged = [name for name in self.averaged if name in names]
        rows = self.cells.assign(**{_CELL: np.arange(len(self.cells))})
        shares = np.ones(len(rows))
        for frame in self._frames_for(averaged):
            rows = _join(rows.assign(**{_CELL + _SHARE: shares}), self._with_shares(frame))
            shares = (rows.pop(_CELL + _SHARE) * rows.pop(_SHARE)).to_numpy()
        order = np.argsort(rows[_CELL].to_numpy(), kind="stable")
        block = self.grid.block_at(rows.iloc[order])
        shares = shares[order]
        start = 0
        for count in np.bincount(rows[_CELL]):
            cell = slice(start, start + count)
            yield block[cell], shares[cell]
            start += count


def with_outer_factors(names: list[str], nesting: dict[str, list[str]]) -> list[str]:
    outer = [factor for name in names for factor in nesting.get(name, [])]
    return list(dict.fromkeys([*names, *outer]))


def _join(combinations: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    """All combinations of the frames' rows that agree in the factors that the frames share."""
    for other in others:
        shared = [name for name in combinations.columns if name in other]
        if shared:
            combinations = combinations.merge(other, on=shared)
            continue
        count = len(combinations) * len(other)
        if count > _MOST_GRID_ROWS:
            names = [name for name in (*combinations.columns, *other.columns) if not name.startswith((_CELL, _SHARE))]
            raise ArgumentError(f"The grid over {listing(names)} has {count:,} cells. Fix some of them with at=.")
        combinations = combinations.merge(other, how="cross")
    return combinations


def _is_among(combinations: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """A mask of the combinations that match one of the others, in the factors that those have."""
    wanted = pd.MultiIndex.from_frame(others)
    return np.array(pd.MultiIndex.from_frame(combinations[others.columns]).isin(wanted))
