"""Signs that a frame is not the table that its file meant, although a model can be fitted to it."""

import re

import numpy as np
import pandas as pd

from poisreg.errors import PoisregError
from poisreg.formula.convert import to_value
from poisreg.formula.syntax import Name
from poisreg.formula.values import Value
from poisreg.sample.flags import Flagged
from poisreg.sample.recipe import Recipe
from poisreg.sample.table import Table

_TOTAL = re.compile(r"\W*((grand|column) )?(totals?|sum|all|overall|gesamt|summe)\b", re.IGNORECASE)
_NO_ROWS = Flagged(0, ())
_MOST_COLUMNS = 50
_CONVINCING_SUMMANDS = 4


def misreadings(table: Table, recipe: Recipe, response: Value, kept: np.ndarray | None) -> dict[str, Flagged]:
    """Warnings, with {} where the rows go. Each sign is ruled out by a glance at a clean frame."""
    if table.rest is None or table.rows < 3:
        return {}
    found = _totals(table, recipe, response, kept)
    if _is_shifted(table):
        found[
            f"The last column, {table.names[-1]}, is empty and the index holds data, so each column may have its "
            "neighbour's values. That happens when lines end in a separator: use pd.read_csv(..., index_col=False). "
            "If the columns are right, drop the empty one."
        ] = _NO_ROWS
    for name in table.used:
        if (twin := name + ".1") in table and twin not in recipe.names(recipe.nodes):
            found[
                f"The data has both {name} and {twin}, as pandas names two columns with one header. "
                f"The first is used; rename or drop {twin} if that is right."
            ] = _NO_ROWS
    return found


def _totals(table: Table, recipe: Recipe, response: Value, kept: np.ndarray | None) -> dict[str, Flagged]:
    node = recipe.formula.response
    names = node.names() if node else []
    if not names or (kept is not None and len(kept) < 3):
        return {}
    # In log(y) or cbind(y, n - y) it is the column y that adds up.
    values = response if isinstance(node, Name) else _numbers(table, names[0])
    if not isinstance(values, np.ndarray):
        return {}
    for row, near, far in ((-1, -2, -3), (0, 1, 2)):
        if kept is not None:
            row, near, far = kept[[row, near, far]]
        if (
            values[row] > values[near] + values[far] - 1e-6
            and _is_sum(values, row, 2)
            and _is_total(table, values, row)
        ):
            return {
                f"The totals of the table seem to be in {{}}: its {names[0]} is the sum of the other rows. "
                "It is fitted as one more observation; drop it from the data.": Flagged(1, (table.index[row],))
            }
    return {}


def _numbers(table: Table, name: str) -> np.ndarray | None:
    try:
        value = to_value(table.column(name), name) if name in table else None
    except PoisregError:
        return None
    return value if isinstance(value, np.ndarray) and len(value) == table.rows else None


def _is_sum(values: np.ndarray, row: int, least_summands: int) -> bool:
    total = values[row]
    return bool(total > 0 and abs(np.nansum(values) - 2 * total) < 1e-4 * total and np.sum(values > 0) > least_summands)


def _is_total(table: Table, response: np.ndarray, row: int) -> bool:
    """One sum may be chance, so it takes a label or a second sum."""
    cells = [table.index[row]]
    for name in table.names[:_MOST_COLUMNS]:
        if (values := _numbers(table, name)) is None:
            cells.append(table.array(name)[row] if table.names.count(name) == 1 else None)
        elif _is_sum(values, row, _CONVINCING_SUMMANDS) and not np.array_equal(values, response, equal_nan=True):
            return True
    return any(isinstance(cell, str) and _TOTAL.match(cell) for cell in cells)


def _is_shifted(table: Table) -> bool:
    """With one field more than the header has names, pd.read_csv makes the first field the index."""
    index, frame = table.index, table.rest
    if index.name is not None or (isinstance(index, pd.RangeIndex) and index.start == 0) or index.nlevels > 1:
        return False
    last = frame.iloc[:, -1]
    if last.dtype != float or not np.isnan(last.to_numpy()[0]) or last.count() or "Unnamed" in table.names[-1]:
        return False
    # Filtering and sampling leave row numbers, which are no data.
    return index.dtype.kind != "i" or index.nunique() < len(index) / 2 or index.equals(pd.RangeIndex(1, len(index) + 1))
