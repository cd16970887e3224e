"""A user's Dask frame, whose partitions must be read as if all rows were in memory.

Each column gets one type, which its partitions decide and not what Dask declares. A type is held as a value with
no rows. And what a formula learns from the rows, such as a mean or the levels of a factor, is merged over all
partitions before any is evaluated.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, DataError, PoisregError
from poisreg.formula.learning import NeedsAllPartitions
from poisreg.formula.levels import labelled, merge_orders, on_levels
from poisreg.formula.state import FormulaState, RowSummaries, merged_by_key
from poisreg.formula.times import common_zone, in_zone
from poisreg.formula.values import Factor, Logical, Times, Value, missing_rows, numbers, take
from poisreg.frame.dask_partitions import DaskPartitions, quietly, read_partitions
from poisreg.frame.table import DataSource, DataTable, Evaluated, Evaluation

_NO_ROWS = np.empty(0, np.intp)
_TEXT = Factor(_NO_ROWS, (), is_text=True)


class DaskTable(DataSource):
    """It holds no rows. Every pass reads the partitions anew."""

    def __init__(self, frame: dd.DataFrame, types: Mapping[str, Value | None] | None = None) -> None:
        self._frame = frame
        self._header = DataTable(frame._meta)
        self._types = dict(types or {})  # of the columns read so far; None where every value is missing
        self.names = self._header.names

    def for_fit(self, names: Sequence[str]) -> "DaskTable":
        """It takes one pass to find the types of the columns."""
        unread = [name for name in dict.fromkeys(names) if name in self._header and name not in self._types]
        if not unread:
            return self
        types = self._tables(unread).reduce(partial(_types_in, unread), _merge_types)
        return DaskTable(self._frame, self._types | dict.fromkeys(unread) | types)

    def evaluate(
        self, evaluation: Evaluation[Evaluated], names: Sequence[str], state: FormulaState, threads: int | None
    ) -> DaskPartitions[Evaluated]:
        """Each round tries the formula on no rows, and takes a pass for the summaries that it turns out to lack."""
        tables = self._tables(names)
        while True:
            try:
                quietly(evaluation, tables.example, state.on_partition(), tables.threads)
            except NeedsAllPartitions:
                evaluate = partial(_evaluate_partition, evaluation, state.copy())
                summaries = tables.reduce(partial(_lacking_summaries, evaluate), RowSummaries.merged)
                if not summaries:
                    raise DataError("The partitions do not have the column types that the frame declares.") from None
                state.summaries.update(summaries)
            else:
                return tables.map(partial(_evaluate_partition, evaluation, state.copy()))

    def with_other_columns(self, data: object) -> "DaskTable":
        if not isinstance(data, dd.DataFrame):
            raise ArgumentError("data must be the Dask frame that the model was fitted to.")
        return DaskTable(data, self._types)

    def _tables(self, names: Iterable[str]) -> DaskPartitions[DataTable]:
        """The partitions, with these columns and no others."""
        if self._frame is None:
            raise ArgumentError("A pickled fit does not keep its Dask frame. Pass it again as data=.")
        keys = list(dict.fromkeys(self._header.key(name) for name in names if name in self._header))
        if not keys:
            keys = list(self._frame.columns[:1])  # the rows must still be counted
        return read_partitions(self._frame, keys, partial(_PartitionTable, types=self._types))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_frame": None}


def _evaluate_partition(evaluation: Evaluation[Evaluated], state: FormulaState, table: DataTable) -> Evaluated:
    return evaluation(table, state.copy().on_partition(), DaskPartitions.threads)


def _lacking_summaries(evaluate: Callable[[DataTable], object], table: DataTable) -> RowSummaries:
    """One partition's share of the summaries that the evaluation has to wait for."""
    try:
        evaluate(table)
    except NeedsAllPartitions as need:
        return need.summaries
    return RowSummaries()


class _PartitionTable(DataTable):
    """A partition whose columns take the types of the whole frame."""

    def __init__(self, partition: pd.DataFrame, types: Mapping[str, Value | None]) -> None:
        super().__init__(partition)
        self._types = types

    def value(self, name: str) -> Value:
        value = super().value(name)
        column_type = self._types.get(name)
        if column_type is None:
            return value
        if type(value) is not type(column_type) and missing_rows(value).all():
            value = _all_missing(column_type, self.rows)
        return _converted(value, column_type, name)


def _types_in(names: Iterable[str], table: DataTable) -> dict[str, Value]:
    """The types of these columns in one partition. A column that is all missing there may have any."""
    types: dict[str, Value] = {}
    if not table.rows:
        return types
    for name in names:
        try:
            value = table.value(name)
        except PoisregError:
            continue  # it is refused later, if the model needs its values
        is_categorical = isinstance(value, Factor) and not value.is_text
        if is_categorical or not missing_rows(value).all():
            is_text = isinstance(value, Factor) and value.is_text
            types[name] = _TEXT if is_text else take(value, _NO_ROWS)
    return types


def _merge_types(first: dict[str, Value], second: dict[str, Value]) -> dict[str, Value]:
    return merged_by_key(first, second, _common_type)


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
            return replace(first, zone=common_zone([first.zone, second.zone]))
    return _TEXT


def _all_missing(column_type: Value, rows: int) -> Value:
    if isinstance(column_type, Factor):
        return replace(column_type, codes=np.full(rows, -1))
    missing = np.full(rows, np.nan)
    return missing if isinstance(column_type, np.ndarray) else replace(column_type, values=missing)


def _converted(value: Value, column_type: Value, name: str) -> Value:
    match column_type:
        case Factor(is_text=True):
            factor = labelled(value)
            levels = factor.levels if len(factor.codes) else ()  # Dask makes up levels for its empty example
            return Factor(factor.codes, levels, is_text=True, name=name)
        case Factor():
            return replace(on_levels(labelled(value), column_type.levels), ordered=column_type.ordered)
        case Times() if isinstance(value, Times):
            return replace(in_zone(value, column_type.zone), are_dates=column_type.are_dates)
        case np.ndarray():
            return numbers(value)
    return value
