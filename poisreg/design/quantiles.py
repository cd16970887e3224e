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


class _Bounds(NamedTuple):
    """A closed interval that holds the value sought."""

    low: float
    high: float

    def inner_edges(self) -> Floats:
        if self == _WHOLE_LINE:
            return np.empty(0)
        return np.linspace(self.low, self.high, _BINS + 1)[1:-1]


_WHOLE_LINE = _Bounds(-np.inf, np.inf)  # of the first pass, which has no bins and finds only the range


class _Histogram(NamedTuple):
    """Of the values within some bounds. It adds over blocks."""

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
    """Each pass narrows the bounds of a rank to one bin of a histogram, until a single value is left."""
    bounds_by_rank = dict.fromkeys(ranks, _WHOLE_LINE)
    value_by_rank = {}
    while bounds_by_rank:
        histograms = blocks.reduce(partial(_histograms, values_of, set(bounds_by_rank.values())))
        for rank, bounds in list(bounds_by_rank.items()):
            histogram = histograms[bounds]
            if histogram.smallest < histogram.largest:
                bounds_by_rank[rank] = _narrowed(bounds, histogram, rank)
            else:
                value_by_rank[rank] = float(histogram.smallest)
                del bounds_by_rank[rank]
    return value_by_rank


def _histograms(
    values_of: Callable[[Block], Floats], all_bounds: set[_Bounds], block: Block
) -> dict[_Bounds, _Histogram]:
    values = np.sort(values_of(block))
    histograms = {}
    for bounds in all_bounds:
        start = np.searchsorted(values, bounds.low)
        stop = np.searchsorted(values, bounds.high, "right")
        inside = values[start:stop]
        histograms[bounds] = _Histogram(
            start + np.searchsorted(inside, bounds.inner_edges()),
            Smallest(inside.min(initial=np.inf)),
            Largest(inside.max(initial=-np.inf)),
        )
    return histograms


def _narrowed(bounds: _Bounds, histogram: _Histogram, rank: int) -> _Bounds:
    smallest = float(histogram.smallest)
    largest = float(histogram.largest)
    if bounds == _WHOLE_LINE:
        return _Bounds(smallest, largest)
    edges = [smallest, *bounds.inner_edges(), np.inf]
    place = np.searchsorted(histogram.counts_below, rank, "right")
    just_below_next_bin = np.nextafter(edges[place + 1], -np.inf)
    return _Bounds(float(max(edges[place], smallest)), float(min(just_below_next_bin, largest)))
