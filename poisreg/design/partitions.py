"""Map and reduce over the partitions of the data, which is all that the package does with rows.

A frame in memory is a single partition. A Dask frame has many, which `frame/dask_partitions.py` serves.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import pandas as pd

from poisreg.design.sums import add
from poisreg.errors import DataError

Item = TypeVar("Item")
Result = TypeVar("Result")

MEMORY_AND_DASK = "The fits use different rows: those of one are in memory, and those of the other in a Dask frame."


class Partitions(ABC, Generic[Item]):
    """One item for each partition, such as its table or its part of the model matrix."""

    threads: int | None  # how many the work within one partition may use; None for one on each core
    has_rows: ClassVar[bool] = True  # a model that was loaded from a file has none

    @abstractmethod
    def map(self, function: Callable[[Item], Result]) -> "Partitions[Result]":
        """What `function` makes of each item."""

    @abstractmethod
    def zip(self, *others: "Partitions[Item]") -> "Partitions[tuple[Item, ...]]":
        """Each item, together with those that the others have for the same partition."""

    @abstractmethod
    def reduce(self, function: Callable[[Item], Result], merge: Callable[[Result, Result], Result] = add) -> Result:
        """The results of `function`, merged in row order. A result of None takes no part."""

    @abstractmethod
    def concatenate(self, function: Callable[[Item], pd.Series | pd.DataFrame]) -> Any:
        """The results of `function` end to end, as a Series or frame of pandas, or as a lazy one of Dask."""


@dataclass(eq=False, slots=True)
class InMemory(Partitions[Item]):
    """All rows as one partition. Its work is done at once."""

    item: Item
    threads: int | None

    def map(self, function: Callable[[Item], Result]) -> "InMemory[Result]":
        return InMemory(function(self.item), self.threads)

    def zip(self, *others: Partitions[Item]) -> "InMemory[tuple[Item, ...]]":
        items = [self.item]
        for other in others:
            if not isinstance(other, InMemory):
                raise DataError(MEMORY_AND_DASK)
            items.append(other.item)
        return InMemory(tuple(items), self.threads)

    def reduce(self, function: Callable[[Item], Result], merge: Callable[[Result, Result], Result] = add) -> Result:
        return function(self.item)

    def concatenate(self, function: Callable[[Item], pd.Series | pd.DataFrame]) -> Any:
        return function(self.item)
