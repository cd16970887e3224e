"""Errors for rows that follow one another in time (Newey and West, 1987)."""

import re
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg import limits
from poisreg.arrays import Integers
from poisreg.design.partitions import InMemory
from poisreg.errors import ArgumentError, DataError, counted, warn
from poisreg.frame.libraries import ColumnArray
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.estimating import Influences, Meat

_DIGIT = re.compile(r"\d")
_YEAR_FIRST = "0000"  # with every digit written as 0
_COPIES_OF_WINDOWS = 4.0  # the values and the indices, of the windows and of their sums


@dataclass(frozen=True, eq=False, repr=False)
class NeweyWest:
    """A choice of `vcov=`, as `newey_west` makes it."""

    lag: int
    order_by: object  # a column's name, a time for each row, or None for the order of the rows

    def __post_init__(self) -> None:
        if isinstance(self.lag, bool) or not (isinstance(self.lag, Integral) and self.lag >= 0):
            raise ArgumentError(f"lag must be a whole number from 0 up, as in newey_west(4), not {self.lag!r}.")

    def __repr__(self) -> str:
        if self.order_by is None:
            return f"newey_west({self.lag})"
        order_by = f'"{self.order_by}"' if isinstance(self.order_by, str) else "<order_by>"
        return f"newey_west({self.lag}, order_by={order_by})"

    @property
    def description(self) -> str:
        text = f"Newey-West, up to lag {self.lag:,}"
        return f"{text} in the order of {self.order_by}" if isinstance(self.order_by, str) else text


def order_in_time(frame: ModelFrame, order_by: object, purpose: str) -> Integers:
    """The places of the frame's rows, from the earliest to the latest. As in R, a gap in time is not seen."""
    rows = frame.in_memory(purpose)
    if order_by is None:
        return np.arange(len(rows.block))
    name = order_by if isinstance(order_by, str) else "order_by"
    if name.startswith("~") and name not in frame.data.names:
        raise ArgumentError(
            f'order_by takes the name of a column, and no formula. Write order_by="{name[1:].strip()}".'
        )
    with_times = frame.blocks_with_columns([order_by], "time")
    assert isinstance(with_times, InMemory)
    _, (times,) = with_times.item
    _refuse_unordered_text(times, name)
    order = times.argsort(kind="stable")
    in_order = times.take(order)
    if repeats := int(np.count_nonzero(in_order[1:] == in_order[:-1])):
        warn(
            f"{name} repeats an earlier time in {counted(repeats, 'row')}, so the rows are no single series, and "
            "rows of one time are taken in their order in the data. For several series, use cluster=."
        )
    return order


def _refuse_unordered_text(times: ColumnArray, name: str) -> None:
    """Text sorts by the alphabet. That is the order in time only for one fixed pattern with the year first."""
    if pd.api.types.infer_dtype(times) not in ("string", "mixed", "mixed-integer"):
        return
    patterns = {_DIGIT.sub("0", str(time)) for time in times}
    if len(patterns) > 1 or not patterns.pop().startswith(_YEAR_FIRST):
        raise DataError(
            f"{name} is text, such as {str(times[0])!r}, whose alphabetical order need not be that of time. "
            "Make it a number or a date, as with pd.to_datetime()."
        )


def bartlett_meat(influences: Influences, lag: int) -> Meat:
    """The sum of the products of influences up to `lag` rows apart, with the weight 1 - distance / (lag + 1).

    Two rows at that distance lie together in lag + 1 - distance windows of lag + 1 rows. So this is the meat of the
    sums over all such windows, and can give no negative variance.
    """
    b, a = influences
    rows = len(b)
    window = lag + 1
    if lag >= rows:
        raise ArgumentError(f"A lag of {lag:,} needs a longer series than these {rows:,} rows. Choose a smaller one.")
    running_sums = np.cumsum(np.pad(b, [(0, lag), (0, 0)]), axis=0)
    window_sums = running_sums.copy()
    window_sums[window:] -= running_sums[:-window]
    if a is not None:
        entries = _COPIES_OF_WINDOWS * rows * window
        limits.require_memory(entries, "That lag, with a factor of so many levels,", "Choose a smaller one.")
        windows = sparse.diags_array(np.ones(window), offsets=-np.arange(window), shape=(rows + lag, rows))
        a = sparse.csr_array(windows @ a)
    return Influences(window_sums, a).meat().times(1 / window)
