"""Which combinations of the factors' levels exist. Most factors are crossed, but sites are nested in regions.

A set of combinations is a frame with a row for each, and for each factor a column of codes.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from poisreg.arrays import Mask
from poisreg.effects.expressions import columns_behind
from poisreg.effects.grid import ReferenceGrid, level_combinations
from poisreg.errors import ArgumentError, listing

OuterFactors: TypeAlias = dict[str, list[str]]  # for each nested factor, all the factors that it is nested in

_MOST_GRID_ROWS = 5_000_000  # their codes and rows of the design already take some hundreds of megabytes


def nested_factors(grid: ReferenceGrid) -> OuterFactors:
    """As in R's emmeans, s is nested in g if each level of s occurs with one level of g, or the formula has g / s."""
    factors = [name for name, column in grid.columns.items() if column.is_discrete]
    outer_factors: OuterFactors = {name: [] for name in factors}
    # Of two factors with the same groups, the later one counts as nested.
    for inner in reversed(factors):
        for outer in factors:
            if outer == inner or inner in outer_factors[outer]:
                continue
            if _is_nested_in_data(grid, inner, outer) or _is_nested_in_formula(grid, inner, outer):
                outer_factors[inner].append(outer)
    return {name: _all_around(name, outer_factors) for name in factors if outer_factors[name]}


def with_outer_factors(names: list[str], nesting: OuterFactors) -> list[str]:
    """These factors and those around them, without which a nested factor's levels mean nothing."""
    outer = [factor for name in names for factor in nesting.get(name, [])]
    return list(dict.fromkeys([*names, *outer]))


def _all_around(name: str, outer_factors: OuterFactors) -> list[str]:
    """The factors around this one, those around them, and so on."""
    around = list(outer_factors[name])
    for factor in around:  # the list grows as it is read
        around += [further for further in outer_factors[factor] if further not in around and further != name]
    return around


def _is_nested_in_data(grid: ReferenceGrid, inner: str, outer: str) -> bool:
    """Whether a row's level of `inner` tells its level of `outer`."""
    inner_codes, outer_codes = level_combinations(grid, [inner, outer])
    outer_by_level = np.zeros(len(grid.columns[inner].labels) + 1, np.intp)  # the last entry is for the code -1
    outer_by_level[inner_codes] = outer_codes
    return np.array_equal(outer_by_level[inner_codes], outer_codes)


def _is_nested_in_formula(grid: ReferenceGrid, inner: str, outer: str) -> bool:
    """Whether `inner` appears only in interactions with `outer`, which also appears without it."""
    variables = [*grid.variables_using(inner), *grid.variables_using(outer)]
    if not all(grid.frame.columns.levels_of(variable.label) for variable in variables):
        return False
    terms = [columns_behind(grid.frame, term) for term in grid.model.parameters.terms_with_absorbed]
    if grid.frame.spec.random == "fitted":
        terms += [list(grouping.groups.variables) for grouping in grid.frame.groupings]
    with_inner = [names for names in terms if inner in names]
    appears_without_inner = any(outer in names and inner not in names for names in terms)
    return bool(with_inner) and appears_without_inner and all(outer in names for names in with_inner)


class AllowedCombinations:
    """The combinations that a mean may average over, without ever listing those of all factors at once.

    Factors whose levels are not freely crossed share a frame of their allowed combinations. No factor is in two
    frames, and a factor that is in none is crossed with all the others.
    """

    def __init__(self, grid: ReferenceGrid, nesting: OuterFactors) -> None:
        self._grid = grid
        self._frames: list[pd.DataFrame] = []
        for inner, outer in nesting.items():
            self.restrict_to(self._observed([inner, *outer]))

    def restrict_to(self, combinations: pd.DataFrame) -> None:
        """Allow only these combinations, among those that are allowed so far."""
        unrelated = []
        for frame in self._frames:
            if frame.columns.intersection(combinations.columns).empty:
                unrelated.append(frame)
            else:
                combinations = self.joined(combinations, frame)
        self._frames = [*unrelated, combinations]

    def frames_for(self, names: Sequence[str]) -> list[pd.DataFrame]:
        """Frames whose crossing gives the allowed combinations of these factors, and of those tied to them."""
        frames = [frame for frame in self._frames if any(name in frame for name in names)]
        crossed = [name for name in names if not any(name in frame for frame in frames)]
        return frames + [self._all_levels(name) for name in crossed]

    def joined(self, combinations: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
        """Every way to take a row of each frame, such that the rows agree in the factors that they share."""
        for other in others:
            if shared := [name for name in combinations.columns if name in other]:
                combinations = combinations.merge(other, on=shared)
                continue
            count = len(combinations) * len(other)
            if count > _MOST_GRID_ROWS:
                factors = [name for name in (*combinations.columns, *other.columns) if name in self._grid.columns]
                raise ArgumentError(f"The grid over {listing(factors)} has {count:,} cells. Fix some of them with at=.")
            combinations = combinations.merge(other, how="cross")
        return combinations

    def _all_levels(self, name: str) -> pd.DataFrame:
        return pd.DataFrame({name: np.arange(len(self._grid.columns[name].labels))})

    def _observed(self, names: list[str]) -> pd.DataFrame:
        combinations = row_combinations(self._grid, names).drop_duplicates()
        combinations = combinations[is_on_grid(combinations)]
        if combinations.empty:
            raise ArgumentError(f"The levels that at gives for {listing(names)} never occur together in the data.")
        return combinations


def row_combinations(grid: ReferenceGrid, names: list[str]) -> pd.DataFrame:
    """The combination in each of the fit's rows."""
    return pd.DataFrame(level_combinations(grid, names).T, columns=names)


def is_on_grid(combinations: pd.DataFrame) -> Mask:
    """Which have no code of -1, as a row has whose level `at=` leaves out."""
    return np.all(combinations.to_numpy() >= 0, axis=1)


def is_among(combinations: pd.DataFrame, others: pd.DataFrame) -> Mask:
    """Which of the combinations match one of the others, in the factors that those have."""
    candidates = pd.MultiIndex.from_frame(combinations[others.columns])
    return candidates.isin(pd.MultiIndex.from_frame(others))
