"""The fit's rows in groups, for `slopes(by=)`."""

import numpy as np
import pandas as pd

from poisreg.effects.columns import GridColumn, factor_column, number_column
from poisreg.effects.expressions import names_given
from poisreg.effects.grid import ReferenceGrid
from poisreg.effects.sums import RowGroups
from poisreg.formula.values import Factor, Logical


def row_groups(grid: ReferenceGrid, by: object) -> tuple[RowGroups, pd.DataFrame]:
    """The combinations of these columns that occur, with the first varying fastest. With no columns, one group.

    The frame has their labels, in a row for each group.
    """
    columns = [_grouping_column(grid, name) for name in _column_names(grid, by)]
    if not columns:
        return RowGroups.all_in_one(grid.rows.count), pd.DataFrame(index=[0])
    names = [column.name for column in columns]
    codes = pd.DataFrame({column.name: column.codes for column in columns})
    group_of_row = codes.groupby(names[::-1]).ngroup().to_numpy()
    _, first_rows = np.unique(group_of_row, return_index=True)
    labels = {column.name: _labels_at(column, codes[column.name].iloc[first_rows]) for column in columns}
    return RowGroups(group_of_row, len(first_rows)), pd.DataFrame(labels)


def _column_names(grid: ReferenceGrid, by: object) -> list[str]:
    """A variable such as factor(g) stands for its column. Any other name is a column, in the model or not."""
    names = []
    for name in names_given(by):
        names += grid.column_names(name) if name in grid.frame.spec.formula.variables else [name]
    return list(dict.fromkeys(names))


def _grouping_column(grid: ReferenceGrid, name: str) -> GridColumn:
    """With the model's levels, such as the bands of cut(x, 3), or else with one for each distinct value."""
    if name in grid.columns and grid.columns[name].is_discrete:
        return grid.columns[name]
    values = grid.rows.other_column(name, "by column")
    if isinstance(values, Factor | Logical):
        return factor_column(name, values)
    return number_column(name, values).at_distinct_values(is_discrete=True)


def _labels_at(column: GridColumn, codes: pd.Series) -> list[str | float]:
    """The code -1 is that of a missing value, which the formula may fill in."""
    labels = column.label_texts() if column.are_dates else column.labels
    return [labels[code] if code >= 0 else "NA" for code in codes]
