"""The data in one piece or in many. This is the only place where memory and Dask differ."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from poisreg.design.blocks import Blocks, InMemory, Merge
from poisreg.design.sums import add
from poisreg.formula.state import FormulaState


class Parts(ABC):
    is_lazy = False

    @abstractmethod
    def map(self, function: Callable[[Any], Any]) -> "Parts": ...

    @abstractmethod
    def learn(self, function: Callable[[Any, FormulaState], Any], state: FormulaState) -> "Parts":
        """As `map`, once `state` holds all that `function` needs to know of the whole data."""

    @abstractmethod
    def reduce(self, function: Callable[[Any], Any], merge: Merge = add) -> Any: ...

    @abstractmethod
    def join(self, function: Callable[[Any], Any]) -> Any:
        """The Series or frames that `function` gives, end to end."""

    @abstractmethod
    def source(self, threads: int | None) -> Blocks:
        """For parts that are blocks."""


class Whole(Parts):
    def __init__(self, item: Any) -> None:
        self.item = item

    def map(self, function: Callable[[Any], Any]) -> Parts:
        return Whole(function(self.item))

    def learn(self, function: Callable[[Any, FormulaState], Any], state: FormulaState) -> Parts:
        return Whole(function(self.item, state))

    def reduce(self, function: Callable[[Any], Any], merge: Merge = add) -> Any:
        return function(self.item)

    def join(self, function: Callable[[Any], Any]) -> Any:
        return function(self.item)

    def source(self, threads: int | None) -> Blocks:
        return InMemory(self.item, threads)
