"""Evidence in a frame's values that it is not the table that its file meant, although a model can be fitted to it."""

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.errors import PoisregError
from poisreg.formula.convert import to_value
from poisreg.formula.syntax import Name, Node
from poisreg.formula.values import Value
from poisreg.frame.rows import CitedRows, RowSelection, RowWarnings
from poisreg.frame.table import DataTable

_FEWEST_ROWS = 3  # two summands and their total
_MOST_COLUMNS = 50  # searched for further sums
_QUICK_LOOK_ROWS = 1000  # their sum nearly always rules a total out, which spares a pass over a long column
_ROUNDING = 1e-9  # of a sum of decimals, relative to it
_SIGNIFICANT_DIGITS = 9  # of a total, within which the unit of its column is sought
# The odds against a coincidence that count as proof. Healthy tables reach them in under 1 sample of 1,000.
_CONVINCING_ODDS = 1000.0


def misreadings(selection: RowSelection, response: Node, response_value: Value) -> RowWarnings:
    """Warnings of a row of totals and of shifted columns. A glance at a clean frame rules out both."""
    table = selection.table
    if table.frame is None or table.rows < _FEWEST_ROWS:
        return {}
    warnings = _row_of_totals(selection, response, response_value)
    if isinstance(table.frame, pd.DataFrame) and _is_shifted(table.frame, table.names[-1]):
        message = (
            f"The last column, {table.names[-1]}, is empty and the index holds data, so each column may have its "
            "neighbour's values. That happens when lines end in a separator: use pd.read_csv(..., index_col=False). "
            "If the columns are right, drop the empty one."
        )
        warnings[message] = CitedRows()
    return warnings


def _row_of_totals(selection: RowSelection, response: Node, response_value: Value) -> RowWarnings:
    """A warning if the first or the last row is the sum of the others, beyond coincidence."""
    table = selection.table
    names = response.names()
    if not names or len(selection) < _FEWEST_ROWS:
        return {}
    # In log(y) or cbind(y, n - y) it is the column y that adds up.
    values = response_value if isinstance(response, Name) else _numbers(table, names[0])
    if not isinstance(values, np.ndarray):
        return {}
    rows = range(table.rows) if selection.kept is None else selection.kept
    for row, second, third in ((rows[-1], rows[-2], rows[-3]), (rows[0], rows[1], rows[2])):
        if values[row] * (1 + _ROUNDING) < values[second] + values[third]:
            continue  # too small even for the sum of its two neighbours
        if _is_sum(values, row) and _odds_against_coincidence(table, values, row) > _CONVINCING_ODDS:
            message = (
                f"The totals of the table seem to be in {{}}: its {names[0]} is the sum of the other rows. "
                "It is fitted as one more observation; drop it from the data."
            )
            return {message: CitedRows(1, (table.index[row],))}
    return {}


def _numbers(table: DataTable, name: str) -> Floats | None:
    try:
        value = to_value(table.column(name), name) if name in table else None
    except PoisregError:
        return None
    return value if isinstance(value, np.ndarray) and len(value) == table.rows else None


def _is_sum(values: Floats, row: int) -> bool:
    """Whether this row is the sum of two or more positive others."""
    total = values[row]
    if values[:_QUICK_LOOK_ROWS].sum() > 2 * total * (1 + _ROUNDING):
        return False
    positive = values[values > 0]
    adds_up = abs(positive.sum() - 2 * total) < _ROUNDING * total  # the sum has the total itself in it
    return bool(adds_up and len(positive) >= _FEWEST_ROWS and not (values < 0).any())


def _odds_against_coincidence(table: DataTable, response: Floats, row: int) -> float:
    """Roughly, the odds against a healthy row that is so large, and is the exact sum in so many columns.

    Even among skewed counts, a row k times the next largest has a chance below 1 / k^3 of being near the sum of the
    rest. A count near a total of n units then hits it with a chance below 1 / sqrt(n), as a Poisson count does.
    """
    sums = [response]
    for name in table.names[:_MOST_COLUMNS]:
        values = _numbers(table, name)
        # A multiple of a column that adds up, such as its percentages, is no further evidence.
        if values is not None and _is_sum(values, row) and not any(_is_multiple(values, other, row) for other in sums):
            sums.append(values)
    times_the_next = response[row] / np.nanmax(np.delete(response, row))
    odds_of_exact_sums = np.prod([np.sqrt(_total_in_units(values, row)) for values in sums])
    return float(times_the_next**3 * odds_of_exact_sums)


def _is_multiple(values: Floats, other: Floats, row: int) -> bool:
    return np.allclose(values / values[row], other / other[row], equal_nan=True)


def _total_in_units(values: Floats, row: int) -> float:
    """The total over the greatest common divisor of its column: 6 for the round numbers 100, 200, 300 and 600."""
    scale = 10.0 ** (_SIGNIFICANT_DIGITS - np.ceil(np.log10(values[row])))
    digits = np.rint(np.nan_to_num(values) * scale).astype(np.int64)
    return float(digits[row] / np.gcd.reduce(digits))


def _is_shifted(frame: pd.DataFrame, last_name: str) -> bool:
    """With one field more than the header has names, pd.read_csv makes the first field the index."""
    index = frame.index
    is_default = isinstance(index, pd.RangeIndex) and index.start == 0
    if is_default or index.name is not None or index.nlevels > 1:
        return False
    last = frame.iloc[:, -1]
    is_empty = last.dtype == float and np.isnan(last.iloc[0]) and not last.count()
    # A header that ends in a separator too gives the empty column a field of its own.
    if not is_empty or last_name.startswith("Unnamed: "):
        return False
    return _holds_data(index)


def _holds_data(index: pd.Index) -> bool:
    """Whether labels look like a column of a file, and not like the row numbers left by filtering or concatenating."""
    if index.dtype.kind != "i":
        return index.inferred_type in ("string", "floating")
    if index.equals(pd.RangeIndex(1, len(index) + 1)):
        return True
    after_jumps = index[1:][np.diff(index) != 1]
    is_concatenated = index[0] == 0 and index[1] == 1 and (after_jumps == 0).all()
    has_many_repeats = index.nunique() < len(index) / 2
    return has_many_repeats and not is_concatenated
