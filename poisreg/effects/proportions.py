"""The weights of `emmeans(weights="proportional")`: how often each combination of levels occurs in the fit's rows."""

import numpy as np
import pandas as pd

from poisreg.effects.cells import Cells
from poisreg.effects.columns import GridColumn
from poisreg.effects.combinations import is_on_grid, row_combinations, with_outer_factors

WEIGHT = "(weight)"  # a column beside those of the factors. No formula can spell this name without backticks.


def observed_proportions(cells: Cells, averaged: list[str]) -> list[pd.DataFrame]:
    """Frames of combinations with a `WEIGHT` each. A combination of all the factors weighs the product of these.

    All cells get the same weights, or their means would not be comparable. Only a factor that is nested in the cells'
    own, as sites in the regions that are compared, has other levels in each cell, and is counted within it.
    """
    columns = cells.grid.columns
    counted = [name for name in averaged if _has_rows_at_each_setting(columns[name])]
    nested = [name for name in counted if set(cells.nesting.get(name, [])) & set(cells.factors)]
    crossed = [name for name in counted if name not in nested]

    frames = []
    if crossed:
        # As in R, the rows that count are those at the levels that `at` chooses.
        chosen = [name for name, column in columns.items() if column.is_chosen and _has_rows_at_each_setting(column)]
        frames.append(_totals(cells, crossed, among=chosen))
    if nested:
        names = with_outer_factors(nested, cells.nesting)
        totals = _totals(cells, names, among=[])
        outer = [name for name in names if name not in nested]
        totals[WEIGHT] /= totals.groupby(outer)[WEIGHT].transform("sum")
        frames.append(totals)
    return frames


def _has_rows_at_each_setting(column: GridColumn) -> bool:
    """False for values such as at={"x": [1, 2]}, which have no frequencies and so get equal weights."""
    if column.codes is None:
        return False
    return bool(np.bincount(column.codes[column.codes >= 0], minlength=len(column.labels)).all())


def _totals(cells: Cells, names: list[str], among: list[str]) -> pd.DataFrame:
    """The sum of the prior weights for each combination of `names`, in the rows that are on the grid in `among` too."""
    rows = row_combinations(cells.grid, list(dict.fromkeys([*names, *among])))
    weighted_rows = rows.assign(**{WEIGHT: cells.grid.rows.block.row_weights()})
    return weighted_rows[is_on_grid(rows)].groupby(names)[WEIGHT].sum().reset_index()
