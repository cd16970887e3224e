"""Evidence in a frame's values that it is not the table that its file meant, although a model can be fitted to it."""

import numpy as np
import pandas as pd

from poisreg.errors import PoisregError
from poisreg.formula.convert import to_value
from poisreg.formula.syntax import Name
from poisreg.formula.values import Value
from poisreg.frame.flags import Flagged
from poisreg.frame.spec import ModelSpec
from poisreg.frame.table import Table

_FEWEST_ROWS = 3  # two summands and their total
_MOST_COLUMNS = 50  # searched for further sums
_ROUNDING = 1e-9  # of a sum of decimals, relative to it
_SIGNIFICANT_DIGITS = 9  # of a total, within which the unit of its column is sought
# The odds against a coincidence that count as proof. Healthy tables reach them in under 1 sample of 1,000.
_CONVINCING_ODDS = 1000.0


def misreadings(table: Table, spec: ModelSpec, response: Value, kept: np.ndarray | None) -> dict[str, Flagged]:
    """Warnings, with {} where the rows go. Each sign is ruled out by a glance at a clean frame."""
    if table.rest is None or table.rows < _FEWEST_ROWS:
        return {}
    warnings = _row_of_totals(table, spec, response, kept)
    if _is_shifted(table):
        message = (
            f"The last column, {table.names[-1]}, is empty and the index holds data, so each column may have its "
            "neighbour's values. That happens when lines end in a separator: use pd.read_csv(..., index_col=False). "
            "If the columns are right, drop the empty one."
        )
        warnings[message] = Flagged(0, ())
    return warnings


def _row_of_totals(table: Table, spec: ModelSpec, response: Value, kept: np.ndarray | None) -> dict[str, Flagged]:
    """A warning if the first or the last row is the sum of the others, beyond coincidence."""
    node = spec.formula.response
    names = node.names() if node else []
    rows = range(table.rows) if kept is None else kept
    if not names or len(rows) < _FEWEST_ROWS:
        return {}
    # In log(y) or cbind(y, n - y) it is the column y that adds up.
    values = response if isinstance(node, Name) else _numbers(table, names[0])
    if not isinstance(values, np.ndarray):
        return {}
    for row, second, third in ((rows[-1], rows[-2], rows[-3]), (rows[0], rows[1], rows[2])):
        is_large_enough = values[row] * (1 + _ROUNDING) >= values[second] + values[third]
        if (
            is_large_enough
            and _is_sum(values, row)
            and _odds_against_coincidence(table, values, row) > _CONVINCING_ODDS
        ):
            message = (
                f"The totals of the table seem to be in {{}}: its {names[0]} is the sum of the other rows. "
                "It is fitted as one more observation; drop it from the data."
            )
            return {message: Flagged(1, (table.index[row],))}
    return {}


def _numbers(table: Table, name: str) -> np.ndarray | None:
    try:
        value = to_value(table.column(name), name) if name in table else None
    except PoisregError:
        return None
    return value if isinstance(value, np.ndarray) and len(value) == table.rows else None


def _is_sum(values: np.ndarray, row: int) -> bool:
    """Whether this row is the sum of two or more positive others."""
    total = values[row]
    adds_up = abs(np.nansum(values) - 2 * total) < _ROUNDING * total
    return bool(adds_up and np.count_nonzero(values > 0) >= _FEWEST_ROWS and np.nanmin(values) >= 0)


def _odds_against_coincidence(table: Table, response: np.ndarray, row: int) -> float:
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
    return float(times_the_next**3 * np.prod([np.sqrt(_total_in_units(values, row)) for values in sums]))


def _is_multiple(values: np.ndarray, other: np.ndarray, row: int) -> bool:
    return np.allclose(values / values[row], other / other[row], equal_nan=True)


def _total_in_units(values: np.ndarray, row: int) -> float:
    """The total over the greatest common divisor of its column: 6 for the round numbers 100, 200, 300 and 600."""
    scale = 10.0 ** (_SIGNIFICANT_DIGITS - np.ceil(np.log10(values[row])))
    digits = np.rint(np.nan_to_num(values) * scale).astype(np.int64)
    return float(digits[row] / np.gcd.reduce(digits))


def _is_shifted(table: Table) -> bool:
    """With one field more than the header has names, pd.read_csv makes the first field the index."""
    index = table.index
    if index.name is not None or (isinstance(index, pd.RangeIndex) and index.start == 0) or index.nlevels > 1:
        return False
    last = table.rest.iloc[:, -1]
    is_empty = last.dtype == float and np.isnan(last.iloc[0]) and not last.count()
    # A header that ends in a separator too gives the empty column a field of its own.
    if not is_empty or table.names[-1].startswith("Unnamed: "):
        return False
    if index.dtype.kind != "i":
        return index.inferred_type in ("string", "floating")
    # Filtering, sampling and concatenating leave row numbers, which are no data.
    is_concatenated = index[0] == 0 and set(index[1:][np.diff(index) != 1]) <= {0} and index[1] == 1
    has_many_repeats = index.nunique() < len(index) / 2
    return (has_many_repeats and not is_concatenated) or index.equals(pd.RangeIndex(1, len(index) + 1))
