"""What a formula learns from its data (levels, means, knots), kept so that new rows are treated alike."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from poisreg.errors import FormulaError

Fact = TypeVar("Fact")
Item = TypeVar("Item")
Merge = Callable[[Any, Any], Any]


class Unlearnt(Exception):
    """One partition's share of facts that need all the partitions, each with the way to merge shares."""

    def __init__(self, shares: dict[Hashable, tuple[Any, Merge]]) -> None:
        self.shares = shares


@dataclass
class Memory:
    facts: dict[Hashable, Any] = field(default_factory=dict)
    partial: bool = False  # the rows in hand are one partition of many
    # Warnings, with {} where the rows go, and a mask of those rows. Whoever knows which rows count gives them.
    doubts: dict[str, np.ndarray] = field(default_factory=dict)

    def learn(self, key: Hashable, summarise: Callable[[], Fact], merge: Merge | None) -> Fact:
        """The fact under `key`, from the rows in hand if it is not yet known."""
        if key not in self.facts:
            if self.partial:
                if merge is None:
                    raise FormulaError(
                        "exact quantiles need all rows in one place, which a Dask frame does not allow. "
                        "Give explicit numbers instead, as in ns(x, knots = c(2, 5))"
                    )
                raise Unlearnt({key: (summarise(), merge)})
            self.facts[key] = summarise()
        return self.facts[key]


def each(function: Callable[[Item], Fact], items: Iterable[Item]) -> list[Fact]:
    """Map `function` over all items, so that one pass over the partitions learns for all of them."""
    results = []
    shares: dict[Hashable, tuple[Any, Merge]] = {}
    for item in items:
        try:
            results.append(function(item))
        except Unlearnt as unlearnt:
            shares |= unlearnt.shares
    if shares:
        raise Unlearnt(shares)
    return results


@dataclass(frozen=True)
class Context:
    """What a formula function knows of the call that it serves."""

    label: str
    argument_labels: tuple[str, ...]
    memory: Memory
    keywords: tuple[str | None, ...] = ()
    rows: int = 0  # of the table; 0 for a call on constants
    new_rows: bool = False

    def part(self, place: int) -> "Context":
        """For one of several arguments or columns, each of which has facts of its own."""
        return Context(f"{self.label} {place}", self.argument_labels[place : place + 1], self.memory)

    def learn(self, fact: str, summarise: Callable[[], Fact], merge: Merge | None) -> Fact:
        return self.memory.learn((self.label, fact), summarise, merge)
