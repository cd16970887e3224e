"""A Dask frame as parts. Each pass is one task graph, which Dask schedules and retries."""

import uuid
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import itemgetter
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed
from dask.delayed import Delayed

from poisreg.design.blocks import Blocks, Merge, Visit, over_blocks
from poisreg.design.sums import add
from poisreg.errors import ArgumentError, DataError
from poisreg.formula.learning import NeedsAllPartitions
from poisreg.formula.state import FormulaState, RowSummaries
from poisreg.formula.values import Value
from poisreg.frame.column_types import TypedTable, merge_types, types_in
from poisreg.frame.parts import Parts
from poisreg.frame.table import Table

Steps = tuple[Callable[[Any], Any], ...]

_MERGED_AT_ONCE = 8


@dataclass(eq=False)
class Selection:
    """Some columns of the user's frame."""

    frame: dd.DataFrame | None  # a pickle leaves it out, since it may hold the other columns
    keys: list[Hashable]
    partitions: list[Delayed]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"frame": None}


class DaskTable:
    def __init__(self, frame: dd.DataFrame, types: dict[str, Value | None] | None = None) -> None:
        self.frame = frame
        self.example = Table(frame._meta)
        self.names = self.example.names
        self.types = types or {}  # of the columns read so far; None where all is missing

    def parts(self, names: Iterable[str]) -> Parts:
        """Reads these columns and no others."""
        if self.frame is None:
            raise ArgumentError("A pickled fit does not keep its Dask frame. Pass it again as data=.")
        keys = list(dict.fromkeys(self.example.key(name) for name in names if name in self.example))
        keys = keys or list(self.frame.columns[:1])
        selection = Selection(self.frame, keys, self.frame[keys].to_delayed())
        as_table = partial(TypedTable, types=self.types)
        return Partitioned(selection, (as_table,), as_table(self.frame._meta))

    def for_fit(self, names: Iterable[str]) -> "DaskTable":
        """The table of a model that reads these columns. It takes one pass to find their types."""
        unread = [name for name in dict.fromkeys(names) if name in self.example and name not in self.types]
        if not unread:
            return self
        types = self.parts(unread).reduce(partial(types_in, unread), merge_types)
        return DaskTable(self.frame, self.types | dict.fromkeys(unread) | types)

    def with_rest(self, data: Any) -> "DaskTable":
        if not isinstance(data, dd.DataFrame):
            raise ArgumentError("data must be the Dask frame that the model was fitted to.")
        return DaskTable(data, self.types)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"frame": None}


def _quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*arguments)


def _tasks(function: Callable[..., Any], *arguments: list[Any]) -> list[Any]:
    task = delayed(partial(_quietly, function))
    return [task(*row) for row in zip(*arguments, strict=True)]


def _needed_summaries(function: Callable[[Any, FormulaState], Any], state: FormulaState, item: Any) -> RowSummaries:
    try:
        _knowing(function, state, item)
    except NeedsAllPartitions as need:
        return need.summaries
    return RowSummaries()


def _knowing(function: Callable[[Any, FormulaState], Any], state: FormulaState, item: Any) -> Any:
    return function(item, state.copy().on_partition())


def _merge_all(merge: Merge, results: list[Any]) -> Any:
    present = [result for result in results if result is not None]
    return reduce(merge, present) if present else None


def _merged(tasks: list[Any], merge: Merge) -> Any:
    """A tree of merges in partition order, so the result does not depend on timing."""
    while len(tasks) > 1:
        groups = [tasks[start : start + _MERGED_AT_ONCE] for start in range(0, len(tasks), _MERGED_AT_ONCE)]
        tasks = _tasks(partial(_merge_all, merge), groups)
    return tasks[0].compute()


def _through(steps: Steps, item: Any) -> Any:
    for step in steps:
        item = step(item)
    return item


class _PartitionFunction:
    """Takes a partition through the steps. Its token is random, which spares Dask from hashing the whole fit."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.token = uuid.uuid4().hex

    def __call__(self, partition: pd.DataFrame) -> Any:
        return _quietly(_through, self.steps, partition)

    def __dask_tokenize__(self) -> str:
        return self.token


class Partitioned(Parts):
    """Each partition goes through all `steps` in one task, so nothing between them is stored or moved."""

    is_lazy = True

    def __init__(self, selection: Selection, steps: Steps, example: Any) -> None:
        self.selection = selection
        self.steps = steps
        self.example = example  # a part with no rows, which finds most errors without reading any

    def _results(self, function: Callable[[Any], Any]) -> list[Any]:
        return _tasks(partial(_through, (*self.steps, function)), self.selection.partitions)

    def map(self, function: Callable[[Any], Any]) -> Parts:
        return Partitioned(self.selection, (*self.steps, function), _quietly(function, self.example))

    def learn(self, function: Callable[[Any, FormulaState], Any], state: FormulaState) -> Parts:
        while True:
            try:
                _quietly(function, self.example, state.on_partition())
            except NeedsAllPartitions:
                summaries = self.reduce(partial(_needed_summaries, function, state.copy()), RowSummaries.merged)
                if not summaries:
                    raise DataError("The partitions do not have the column types that the frame declares.") from None
                state.summaries.update(summaries)
            else:
                return self.map(partial(_knowing, function, state.copy()))

    def reduce(self, function: Callable[[Any], Any], merge: Merge = add) -> Any:
        return _merged(self._results(function), merge)

    def join(self, function: Callable[[Any], Any]) -> Any:
        meta = _quietly(function, self.example)
        frame = self.selection.frame
        if frame is None:
            return dd.from_delayed(self._results(function), meta=meta, verify_meta=False)
        # Dask pairs the partitions of collections that derive from one frame. Others it aligns by their
        # labels, which repeat in a frame that was read from files.
        per_partition = _PartitionFunction((*self.steps, function))
        return frame[self.selection.keys].map_partitions(per_partition, meta=meta, enforce_metadata=False)

    def source(self, threads: int | None) -> Blocks:
        return PartitionedSource(self.selection, self.steps)


def _reduce_partition(visit: Visit, merge: Merge, width: int, steps: list[Steps], *partitions: Any) -> Any:
    blocks = list(map(_through, steps, partitions))
    if any(len(block) != len(blocks[0]) for block in blocks):
        raise DataError("The fits are not on the same rows of one Dask frame.")
    # Dask already gives each core a partition.
    return reduce(merge, over_blocks(visit, blocks, width, threads=1)) if len(blocks[0]) else None


def _paired_partitions(selections: Sequence[Selection]) -> list[list[Delayed]]:
    """The partitions of each selection, read together where they can be.

    Two readings of one frame need not agree: a shuffle orders a partition's rows anew each time, and Dask joins
    more files into one partition the fewer columns it reads.
    """
    frames = [selection.frame for selection in selections if selection.frame is not None]
    if len(frames) == 1 or len(frames) < len(selections):
        return [selection.partitions for selection in selections]
    if len({frame._name for frame in frames}) == 1:
        keys = list(dict.fromkeys(key for selection in selections for key in selection.keys))
        return [frames[0][keys].to_delayed()] * len(frames)
    if len({frame.npartitions for frame in frames}) > 1:
        return [selection.partitions for selection in selections]
    # In one expression Dask computes once whatever the frames derive from.
    columns = [frame[selection.keys] for frame, selection in zip(frames, selections, strict=True)]
    together = dd.map_partitions(_as_tuple, *columns, meta=(None, object), enforce_metadata=False).to_delayed()
    return [_tasks(itemgetter(place), together) for place in range(len(frames))]


def _as_tuple(*partitions: pd.DataFrame) -> tuple[pd.DataFrame, ...]:
    return partitions


class PartitionedSource(Blocks):
    def __init__(self, selection: Selection, steps: Steps) -> None:
        self.selection = selection
        self.steps = steps

    def reduce(self, visit: Visit, *companions: Any, merge: Merge = add, width: int = 0) -> Any:
        sources = [self, *companions]
        partitions = _paired_partitions([source.selection for source in sources])
        if len(set(map(len, partitions))) > 1:
            raise DataError("The fits are not on the same rows of one Dask frame: their partitions differ.")
        task = partial(_reduce_partition, visit, merge, width, [source.steps for source in sources])
        with self.busy():
            return _merged(_tasks(task, *partitions), merge)
