"""A Dask frame as parts. Each pass is one task graph, which Dask schedules and retries."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import dask.dataframe as dd
import numpy as np
from dask import delayed

from poisreg.design.source import Merge, Source, Visit, add, over_blocks
from poisreg.errors import ArgumentError, DataError
from poisreg.formula.memory import Memory, Unlearnt
from poisreg.sample.parts import Parts
from poisreg.sample.table import Table

_MERGED_AT_ONCE = 8


class DaskTable:
    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.example = Table(frame._meta)
        self.names = self.example.names

    def parts(self, names: Iterable[str]) -> Parts:
        """Reads these columns and no others."""
        if self.frame is None:
            raise ArgumentError("A pickled fit does not keep its Dask frame. Pass it again as data=.")
        keys = list(dict.fromkeys(self.example.key(name) for name in names if name in self.example))
        partitions = self.frame[keys or list(self.frame.columns[:1])].to_delayed()
        return Partitioned([delayed(Table)(partition) for partition in partitions], self.example)

    def with_rest(self, data: Any) -> "DaskTable":
        if not isinstance(data, dd.DataFrame):
            raise ArgumentError("data must be the Dask frame that the model was fitted to.")
        return DaskTable(data)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"frame": None}


def _quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*arguments)


def _shares(function: Callable[[Any, Memory], Any], facts: dict[Any, Any], item: Any) -> dict[Any, Any]:
    try:
        _knowing(function, facts, item)
    except Unlearnt as unlearnt:
        return unlearnt.shares
    return {}


def _knowing(function: Callable[[Any, Memory], Any], facts: dict[Any, Any], item: Any) -> Any:
    return function(item, Memory(dict(facts), partial=True))


def _merge_shares(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    both = {key: (merge(share, second[key][0]), merge) for key, (share, merge) in first.items() if key in second}
    return first | second | both


def _merge_all(merge: Merge, *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return reduce(merge, present) if present else None


def _merged(tasks: list[Any], merge: Merge) -> Any:
    """A tree of merges in partition order, so the result does not depend on timing."""
    while len(tasks) > 1:
        groups = (tasks[start : start + _MERGED_AT_ONCE] for start in range(0, len(tasks), _MERGED_AT_ONCE))
        tasks = [delayed(partial(_quietly, _merge_all, merge))(*group) for group in groups]
    return tasks[0].compute()


class Partitioned(Parts):
    is_lazy = True

    def __init__(self, items: list[Any], example: Any) -> None:
        self.items = items
        self.example = example  # the same with no rows, which finds most errors without reading any

    def _tasks(self, function: Callable[[Any], Any]) -> list[Any]:
        task = delayed(partial(_quietly, function), pure=False)
        return [task(item) for item in self.items]

    def map(self, function: Callable[[Any], Any]) -> Parts:
        return Partitioned(self._tasks(function), _quietly(function, self.example))

    def learn(self, function: Callable[[Any, Memory], Any], memory: Memory) -> Parts:
        while True:
            try:
                _quietly(function, self.example, Memory(memory.facts, partial=True))
            except Unlearnt:
                shares = self.reduce(partial(_shares, function, dict(memory.facts)), _merge_shares)
                if not shares:
                    raise DataError("The partitions do not have the column types that the frame declares.") from None
                memory.facts.update({key: share for key, (share, _) in shares.items()})
            else:
                return self.map(partial(_knowing, function, dict(memory.facts)))

    def reduce(self, function: Callable[[Any], Any], merge: Merge = add) -> Any:
        return _merged(self._tasks(function), merge)

    def join(self, function: Callable[[Any], Any]) -> Any:
        return dd.from_delayed(self._tasks(function), meta=_quietly(function, self.example), verify_meta=False)

    def source(self, threads: int | None) -> Source:
        return PartitionedSource(self.items)


def _reduce_partition(visit: Visit, merge: Merge, width: int, *columns: Sequence[Any]) -> Any:
    if any(len(column) != len(columns[0]) for column in columns):
        raise DataError("The fits are not on the same rows of one Dask frame.")
    # Dask already gives each core a partition.
    return reduce(merge, over_blocks(visit, columns, width, threads=1)) if len(columns[0]) else None


class PartitionedSource(Source):
    def __init__(self, blocks: list[Any]) -> None:
        self.blocks = blocks

    def reduce(self, visit: Visit, *companions: Any, merge: Merge = add, width: int = 0) -> Any:
        if any(len(companion.blocks) != len(self.blocks) for companion in companions):
            raise DataError("The fits are not on the same rows of one Dask frame: their partitions differ.")
        task = delayed(partial(_quietly, _reduce_partition, visit, merge, width), pure=False)
        rows = zip(self.blocks, *(companion.blocks for companion in companions), strict=True)
        return _merged([task(*columns) for columns in rows], merge)
