"""One type for each column of a partitioned frame, decided by its partitions and not by what Dask declares.

A type is a value with no rows. It is the type that the column would have with all its rows in memory.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from poisreg.errors import PoisregError
from poisreg.formula.levels import labelled, merge_orders, on_levels
from poisreg.formula.times import in_zone
from poisreg.formula.values import Factor, Logical, Times, Value, missing_rows, numbers, take
from poisreg.frame.table import Table

_NO_ROWS = np.empty(0, np.intp)
_TEXT = Factor(_NO_ROWS, (), is_text=True)


def types_in(names: Iterable[str], table: Table) -> dict[str, Value]:
    """The types of these columns in one partition. A column that is all missing there may have any."""
    types: dict[str, Value] = {}
    for name in names if table.rows else ():
        try:
            value = table.value(name)
        except PoisregError:
            continue  # refused later, if the model needs its values
        if _is_categorical(value) or not missing_rows(value).all():
            types[name] = _TEXT if _is_text(value) else take(value, _NO_ROWS)
    return types


def merge_types(first: dict[str, Value], second: dict[str, Value]) -> dict[str, Value]:
    return first | second | {name: _common_type(first[name], second[name]) for name in first.keys() & second.keys()}


def _is_text(value: Value) -> bool:
    return isinstance(value, Factor) and value.is_text


def _is_categorical(value: Value) -> bool:
    return isinstance(value, Factor) and not value.is_text


def _common_type(first: Value, second: Value) -> Value:
    match first, second:
        case Factor(is_text=False), Factor(is_text=False):
            levels = merge_orders(first.levels, second.levels)
            return replace(first, levels=levels, ordered=first.ordered or second.ordered)
        case Logical(), Logical():
            return first
        case Logical() | np.ndarray(), Logical() | np.ndarray():
            return numbers(first)
        case Times(), Times() if first.are_dates == second.are_dates:
            return first if first.zone else second
    return _TEXT


class TypedTable(Table):
    """A partition whose columns take the types of the whole frame."""

    def __init__(self, partition: pd.DataFrame, types: Mapping[str, Value | None]) -> None:
        super().__init__(partition)
        self.types = types

    def value(self, name: str) -> Value:
        value = super().value(name)
        column_type = self.types.get(name)
        if column_type is None:
            return value
        if type(value) is not type(column_type) and missing_rows(value).all():
            value = _all_missing(column_type, self.rows)
        return _converted(value, column_type, name)


def _all_missing(column_type: Value, rows: int) -> Value:
    if isinstance(column_type, Factor):
        return replace(column_type, codes=np.full(rows, -1))
    missing = np.full(rows, np.nan)
    return missing if isinstance(column_type, np.ndarray) else replace(column_type, values=missing)


def _converted(value: Value, column_type: Value, name: str) -> Value:
    match column_type:
        case Factor(is_text=True):
            factor = labelled(value)
            return Factor(factor.codes, factor.levels if len(factor.codes) else (), is_text=True, name=name)
        case Factor():
            return replace(on_levels(labelled(value), column_type.levels), ordered=column_type.ordered)
        case Times() if isinstance(value, Times):
            return replace(in_zone(value, column_type.zone), are_dates=column_type.are_dates)
        case np.ndarray():
            return numbers(value)
    return value
