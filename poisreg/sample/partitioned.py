"""A Dask frame as parts. Each pass is one task graph, which Dask schedules and retries."""

from collections.abc import Callable, Iterable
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

Steps = tuple[Callable[[Any], Any], ...]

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
        return Partitioned(partitions, (Table,), self.example)

    def with_rest(self, data: Any) -> "DaskTable":
        if not isinstance(data, dd.DataFrame):
            raise ArgumentError("data must be the Dask frame that the model was fitted to.")
        return DaskTable(data)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"frame": None}


def _quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*arguments)


def _tasks(function: Callable[..., Any], *arguments: list[Any]) -> list[Any]:
    task = delayed(partial(_quietly, function))
    return [task(*row) for row in zip(*arguments, strict=True)]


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


class Partitioned(Parts):
    """Each partition goes through all `steps` in one task, so nothing between them is stored or moved."""

    is_lazy = True

    def __init__(self, partitions: list[Any], steps: Steps, example: Any) -> None:
        self.partitions, self.steps = partitions, steps
        self.example = example  # a part with no rows, which finds most errors without reading any

    def _results(self, function: Callable[[Any], Any]) -> list[Any]:
        return _tasks(partial(_through, (*self.steps, function)), self.partitions)

    def map(self, function: Callable[[Any], Any]) -> Parts:
        return Partitioned(self.partitions, (*self.steps, function), _quietly(function, self.example))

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
        return _merged(self._results(function), merge)

    def join(self, function: Callable[[Any], Any]) -> Any:
        return dd.from_delayed(self._results(function), meta=_quietly(function, self.example), verify_meta=False)

    def source(self, threads: int | None) -> Source:
        return PartitionedSource(self.partitions, self.steps)


def _reduce_partition(visit: Visit, merge: Merge, width: int, steps: list[Steps], *partitions: Any) -> Any:
    blocks = list(map(_through, steps, partitions))
    if any(len(block) != len(blocks[0]) for block in blocks):
        raise DataError("The fits are not on the same rows of one Dask frame.")
    # Dask already gives each core a partition.
    return reduce(merge, over_blocks(visit, blocks, width, threads=1)) if len(blocks[0]) else None


class PartitionedSource(Source):
    def __init__(self, partitions: list[Any], steps: Steps) -> None:
        self.partitions, self.steps = partitions, steps

    def reduce(self, visit: Visit, *companions: Any, merge: Merge = add, width: int = 0) -> Any:
        sources = [self, *companions]
        if any(len(source.partitions) != len(self.partitions) for source in sources):
            raise DataError("The fits are not on the same rows of one Dask frame: their partitions differ.")
        task = partial(_reduce_partition, visit, merge, width, [source.steps for source in sources])
        return _merged(_tasks(task, *(source.partitions for source in sources)), merge)
