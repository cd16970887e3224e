"""Exact quantiles of a value that each row has, without gathering the rows in one place."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.sums import Largest, Smallest

_BINS = 2**14  # so that two or three passes single out one of a billion values


class _Bracket(NamedTuple):
    """A closed interval that holds the value sought."""

    low: float
    high: float

    def inner_edges(self) -> Floats:
        return np.linspace(self.low, self.high, _BINS + 1)[1:-1]


class _Histogram(NamedTuple):
    """Of the values within a bracket. It adds over blocks."""

    counts_below: Integers  # for each inner edge, how many of all values lie below it
    smallest: Smallest
    largest: Largest


def quantiles_by_passes(blocks: Blocks, values_of: Callable[[Block], Floats], rows: int, shares: Floats) -> Floats:
    """As `np.quantile` and R's type 7, which interpolate between two neighbouring order statistics."""
    positions = shares * (rows - 1)
    ranks_below = np.floor(positions).astype(int).tolist()
    ranks_above = np.ceil(positions).astype(int).tolist()
    by_rank = _order_statistics(blocks, values_of, {*ranks_below, *ranks_above})
    below = np.array([by_rank[rank] for rank in ranks_below])
    above = np.array([by_rank[rank] for rank in ranks_above])
    return below + (above - below) * (positions - ranks_below)


def _order_statistics(blocks: Blocks, values_of: Callable[[Block], Floats], ranks: set[int]) -> dict[int, float]:
    """Each pass narrows the bracket of a rank to one bin of a histogram, until a single value is left in it."""
    brackets = dict.fromkeys(ranks, _Bracket(-np.inf, np.inf))
    by_rank = {}
    while brackets:
        histograms = blocks.reduce(partial(_histograms, values_of, set(brackets.values())))
        for rank, bracket in list(brackets.items()):
            histogram = histograms[bracket]
            if histogram.smallest < histogram.largest:
                brackets[rank] = _narrowed(bracket, histogram, rank)
            else:
                by_rank[rank] = float(histogram.smallest)
                del brackets[rank]
    return by_rank


def _histograms(
    values_of: Callable[[Block], Floats], brackets: set[_Bracket], block: Block
) -> dict[_Bracket, _Histogram]:
    values = np.sort(values_of(block))
    histograms = {}
    for bracket in brackets:
        start = np.searchsorted(values, bracket.low)
        stop = np.searchsorted(values, bracket.high, "right")
        inside = values[start:stop]
        histograms[bracket] = _Histogram(
            start + np.searchsorted(inside, bracket.inner_edges()),
            Smallest(inside.min(initial=np.inf)),
            Largest(inside.max(initial=-np.inf)),
        )
    return histograms


def _narrowed(bracket: _Bracket, histogram: _Histogram, rank: int) -> _Bracket:
    smallest = float(histogram.smallest)
    largest = float(histogram.largest)
    if np.isinf(bracket.low):  # the first pass has no bins, and finds only the range
        return _Bracket(smallest, largest)
    edges = [smallest, *bracket.inner_edges(), np.inf]
    place = np.searchsorted(histogram.counts_below, rank, "right")
    just_below_next_bin = np.nextafter(edges[place + 1], -np.inf)
    return _Bracket(float(max(edges[place], smallest)), float(min(just_below_next_bin, largest)))
