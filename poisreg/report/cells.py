"""A frame's labels and values as text, one column at a time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.formatting import format_number, format_numbers, format_p_values


def label_texts(labels: Iterable[object]) -> list[str]:
    """Row or column labels as text. The parts of a MultiIndex entry are joined by spaces."""
    return [" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels]


def is_numeric(column: pd.Series) -> bool:
    """Whether the column holds integers or floats. Booleans do not count."""
    return column.dtype.kind in "iuf"


def as_floats(values: pd.Series | pd.DataFrame) -> Floats:
    """A copy of the values, with NaN for every kind of missing value."""
    return values.to_numpy(dtype=float, na_value=np.nan, copy=True)


def column_cells(
    column: pd.Series, digits: int, *, are_p_values: bool = False, missing: str | None = None
) -> list[str]:
    """A column as R formats it in a data frame. `missing` replaces R's way of writing a missing value."""
    if column.dtype.kind != "f":
        cells = [_cell(value, digits) for value in column]
    elif are_p_values:
        cells = format_p_values(as_floats(column), digits)
    else:
        cells = format_numbers(as_floats(column), digits)
    if missing is None:
        is_text = not (is_numeric(column) or column.dtype.kind == "b")
        missing = "<NA>" if is_text else "NA"
    return [missing if is_missing else cell for cell, is_missing in zip(cells, column.isna(), strict=True)]


def _cell(value: object, digits: int) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return format_number(value, digits)
    return str(value)
