"""How a function in a formula learns from the rows, whether they are in memory or in the partitions of a Dask frame.

A function asks its `CallContext` for what it needs, such as the moments of x. The answer comes from the state if it
is there, and otherwise from the rows in hand. If those are only one partition, `NeedsAllPartitions` is raised with
their summary. The caller merges the summaries of all partitions into the state and evaluates the formula again. So
a function is written as if it had all the rows.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from poisreg.arrays import Floats, Mask
from poisreg.errors import FormulaError
from poisreg.formula.state import FormulaState, RowSummaries, SampleMoments

Item = TypeVar("Item")
Result = TypeVar("Result")


class NeedsAllPartitions(Exception):
    """Evaluation cannot go on until these summaries of one partition are merged with those of the others."""

    def __init__(self, summaries: RowSummaries) -> None:
        self.summaries = summaries


def map_in_one_pass(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like `map`, but it tries every item before it raises NeedsAllPartitions, so that one pass serves them all."""
    results = []
    needed = RowSummaries()
    for item in items:
        try:
            results.append(function(item))
        except NeedsAllPartitions as need:
            needed.update(need.summaries)
    if needed:
        raise NeedsAllPartitions(needed)
    return results


@dataclass
class CallContext:
    """The first argument of every function in a formula: how it was called, and what it has learnt."""

    label: str
    argument_labels: tuple[str, ...]
    state: FormulaState
    keywords: tuple[str | None, ...] = ()  # one for each argument; None where it has no name
    rows: int = 0  # of the data; 0 for a call on constants
    new_rows: bool = False
    row_warnings: dict[str, Mask] = field(default_factory=dict)  # see `Scope.row_warnings`

    def map_items(self, function: Callable[["CallContext", Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `function` to several arguments, or columns of a matrix, each of which learns for itself."""

        def apply(numbered_item: tuple[int, Item]) -> Result:
            place, item = numbered_item
            item_call = CallContext(f"{self.label} {place}", self.argument_labels[place : place + 1], self.state)
            return function(item_call, item)

        return map_in_one_pass(apply, enumerate(items))

    def moments(self, values: Floats) -> SampleMoments:
        learnt = self.state.summaries.moments
        if self.label not in learnt:
            self._learn(RowSummaries(moments={self.label: SampleMoments.of(values)}))
        if not learnt[self.label].size:
            raise FormulaError("every value is missing")
        return learnt[self.label]

    def present_levels(self, compute: Callable[[], frozenset[str]]) -> frozenset[str]:
        learnt = self.state.summaries.present_levels
        if self.label not in learnt:
            self._learn(RowSummaries(present_levels={self.label: compute()}))
        return learnt[self.label]

    def triangle(self, compute: Callable[[], Floats]) -> Floats:
        learnt = self.state.summaries.triangles
        if self.label not in learnt:
            self._learn(RowSummaries(triangles={self.label: compute()}))
        return learnt[self.label]

    def quantiles(self, compute: Callable[[], Floats]) -> Floats:
        """Whatever rests on the sorted values. It cannot be merged over partitions."""
        learnt = self.state.quantiles
        if self.label not in learnt:
            if self.state.is_partition:
                raise FormulaError(
                    "exact quantiles need all rows in one place, which a Dask frame does not allow. "
                    "Give explicit numbers instead, as in ns(x, knots = c(2, 5))"
                )
            learnt[self.label] = compute()
        return learnt[self.label]

    def _learn(self, summaries: RowSummaries) -> None:
        if self.state.is_partition:
            raise NeedsAllPartitions(summaries)
        self.state.summaries.update(summaries)
