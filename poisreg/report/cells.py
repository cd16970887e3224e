"""A frame's labels and values as text, one column at a time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from poisreg.formatting import format_number, format_numbers, format_p_values


def labels(names: Iterable[object]) -> list[str]:
    """Row or column names; the parts of a MultiIndex entry are joined."""
    return [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names]


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def floats(values: pd.Series | pd.DataFrame) -> NDArray[np.float64]:
    return values.to_numpy(dtype=float, na_value=np.nan, copy=True)


def column_cells(column: pd.Series, digits: int, *, p_values: bool = False, missing: str | None = None) -> list[str]:
    """A column as R formats it in a data frame, with `missing`, if given, in place of R's NA."""
    if column.dtype.kind == "f":
        cells = (format_p_values if p_values else format_numbers)(floats(column), digits)
    else:
        cells = [_cell(value, digits) for value in column]
    if missing is None:
        missing = "NA" if column.dtype.kind in "iufb" else "<NA>"
    return [missing if absent else cell for cell, absent in zip(cells, column.isna(), strict=True)]


def _cell(value: object, digits: int) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    return format_number(value, digits) if isinstance(value, float) else str(value)
