"""Map and reduce over a Dask frame. Each pass is one task graph, which Dask schedules and retries."""

import functools
import uuid
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import delayed
from dask.delayed import Delayed

from poisreg.design.partitions import MEMORY_AND_DASK, Partitions
from poisreg.design.sums import add
from poisreg.errors import DataError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MERGED_AT_ONCE = 8  # results in one task, which keeps the tree of merges shallow and each task's memory small


@dataclass(eq=False)
class _Reading:
    """Some columns of a user's frame."""

    frame: dd.DataFrame | None  # a pickle leaves it out, since it may hold the other columns
    keys: list[Hashable]
    partitions: list[Delayed]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"frame": None}


class DaskPartitions(Partitions[Item]):
    """Items that are made anew in each pass, in the task that uses them, so that none is stored or moved."""

    threads = 1  # Dask already gives each core a partition

    def __init__(self, readings: list[_Reading], make_item: Callable[..., Item], example: Item) -> None:
        self._readings = readings
        self._make_item = make_item  # from one partition of each reading
        self.example = example  # an item with no rows, which shows most errors before any row is read

    def map(self, function: Callable[[Item], Result]) -> "DaskPartitions[Result]":
        return DaskPartitions(self._readings, self._followed_by(function), quietly(function, self.example))

    def zip(self, *others: Partitions[Item]) -> "DaskPartitions[tuple[Item, ...]]":
        zipped = [self]
        for other in others:
            if not isinstance(other, DaskPartitions):
                raise DataError(MEMORY_AND_DASK)
            zipped.append(other)
        readings = [reading for member in zipped for reading in member._readings]
        makers = [(member._make_item, len(member._readings)) for member in zipped]
        return DaskPartitions(readings, partial(_make_items, makers), tuple(member.example for member in zipped))

    def reduce(self, function: Callable[[Item], Result], merge: Callable[[Result, Result], Result] = add) -> Result:
        tasks = self._results(function)
        # A tree of merges in the order of the partitions, so that the result does not depend on timing.
        while len(tasks) > 1:
            groups = [tasks[start : start + _MERGED_AT_ONCE] for start in range(0, len(tasks), _MERGED_AT_ONCE)]
            tasks = _tasks(partial(_merge_all, merge), groups)
        return tasks[0].compute()

    def concatenate(self, function: Callable[[Item], pd.Series | pd.DataFrame]) -> Any:
        meta = quietly(function, self.example)
        (reading,) = self._readings
        if reading.frame is None:
            return dd.from_delayed(self._results(function), meta=meta, verify_meta=False)
        # Dask pairs the partitions of collections that derive from one frame. Others it aligns by their
        # labels, which repeat in a frame that was read from files.
        per_partition = _UnhashedFunction(self._followed_by(function))
        return reading.frame[reading.keys].map_partitions(per_partition, meta=meta, enforce_metadata=False)

    def _followed_by(self, function: Callable[[Item], Result]) -> Callable[..., Result]:
        return partial(_composed, function, self._make_item)

    def _results(self, function: Callable[[Item], object]) -> list[Delayed]:
        partitions = _read_together(self._readings)
        if len(set(map(len, partitions))) > 1:
            raise DataError("The fits are not on the same rows of one Dask frame: their partitions differ.")
        return _tasks(self._followed_by(function), *partitions)


def read_partitions(
    frame: dd.DataFrame, keys: list[Hashable], make_item: Callable[[pd.DataFrame], Item]
) -> DaskPartitions[Item]:
    """What `make_item` makes of each partition, of which only these columns are read."""
    reading = _Reading(frame, keys, frame[keys].to_delayed())
    return DaskPartitions([reading], make_item, make_item(frame._meta))


def quietly(function: Callable[..., Result], *arguments: object) -> Result:
    """Call `function` without NumPy's warnings, which a worker has turned on whatever the caller set."""
    with np.errstate(all="ignore"):
        return function(*arguments)


def _tasks(function: Callable[..., object], *argument_lists: Sequence[object]) -> list[Delayed]:
    """`map`, with a task for each call."""
    return list(map(delayed(partial(quietly, function)), *argument_lists))


def _composed(outer: Callable[[Item], Result], inner: Callable[..., Item], *partitions: pd.DataFrame) -> Result:
    return outer(inner(*partitions))


def _make_items(makers: list[tuple[Callable[..., Item], int]], *partitions: pd.DataFrame) -> tuple[Item, ...]:
    """Each maker comes with the number of the partitions that it takes."""
    remaining = iter(partitions)
    return tuple(make_item(*islice(remaining, count)) for make_item, count in makers)


def _merge_all(merge: Callable[[Result, Result], Result], results: list[Result | None]) -> Result | None:
    present = [result for result in results if result is not None]
    return functools.reduce(merge, present) if present else None


class _UnhashedFunction:
    """A function whose token is random, which spares Dask from hashing the whole fit that it refers to."""

    def __init__(self, function: Callable[[pd.DataFrame], object]) -> None:
        self.function = function
        self.token = uuid.uuid4().hex

    def __call__(self, partition: pd.DataFrame) -> object:
        return quietly(self.function, partition)

    def __dask_tokenize__(self) -> str:
        return self.token


def _read_together(readings: Sequence[_Reading]) -> list[list[Delayed]]:
    """The partitions of each reading, from one and the same reading of their source where that can be arranged.

    Two readings of one frame need not agree: a shuffle orders a partition's rows anew each time, and Dask joins
    more files into one partition the fewer columns it reads.
    """
    separately = [reading.partitions for reading in readings]
    frames = [reading.frame for reading in readings if reading.frame is not None]
    if len(readings) == 1 or len(frames) < len(readings):
        return separately
    if len({frame._name for frame in frames}) == 1:
        keys = list(dict.fromkeys(key for reading in readings for key in reading.keys))
        return [frames[0][keys].to_delayed()] * len(frames)
    if len({frame.npartitions for frame in frames}) > 1:
        return separately
    # Within one expression, Dask computes once whatever the frames derive from.
    selected = [frame[reading.keys] for frame, reading in zip(frames, readings, strict=True)]
    tuples = dd.map_partitions(_as_tuple, *selected, meta=(None, object), enforce_metadata=False).to_delayed()
    return [_tasks(itemgetter(place), tuples) for place in range(len(frames))]


def _as_tuple(*partitions: pd.DataFrame) -> tuple[pd.DataFrame, ...]:
    return partitions
