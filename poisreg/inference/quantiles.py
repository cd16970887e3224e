"""Exact quantiles of a per-row quantity, without gathering rows that are partitioned."""

from collections.abc import Callable

import numpy as np

from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.frame.model_frame import ModelFrame

_BINS = 2**14


def five_numbers(frame: ModelFrame, values_of: Callable[[Block], np.ndarray]) -> np.ndarray:
    shares = np.linspace(0, 1, 5)
    if not frame.parts.is_lazy:
        return np.quantile(frame.in_memory("").per_row(values_of, frame.threads), shares)
    places = shares * (frame.nobs - 1)
    below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
    found = _order_statistics(frame, values_of, {*below.tolist(), *above.tolist()})
    return np.array(
        [found[a] + (found[b] - found[a]) * (place - a) for a, b, place in zip(below, above, places, strict=True)]
    )


def _order_statistics(frame: ModelFrame, values_of: Callable[[Block], np.ndarray], ranks: set[int]) -> dict[int, float]:
    """Each pass narrows the interval around a rank to one bin of a histogram, until one value is left."""
    intervals, found = dict.fromkeys(ranks, (-np.inf, np.inf)), {}
    while intervals:
        edges = {ends: np.linspace(*ends, _BINS + 1)[1:-1] for ends in set(intervals.values())}

        def visit(block: Block, edges: dict[tuple[float, float], np.ndarray] = edges) -> list[list[object]]:
            values, tallies = np.sort(values_of(block)), []
            for (low, high), inner in edges.items():
                first, last = np.searchsorted(values, low), np.searchsorted(values, high, "right")
                inside = values[first:last]
                extremes = Largest(-inside.min(initial=np.inf)), Largest(inside.max(initial=-np.inf))
                tallies.append([first + np.searchsorted(inside, inner), *extremes])
            return tallies

        results = dict(zip(edges, frame.blocks.reduce(visit), strict=True))
        for rank, ends in list(intervals.items()):
            counts_below, minus_low, high = results[ends]
            low = -minus_low
            if not low < high:
                found[rank] = float(low)
                del intervals[rank]
            elif np.isinf(ends[0]):
                intervals[rank] = (float(low), float(high))
            else:
                place, bounds = np.searchsorted(counts_below, rank, "right"), [low, *edges[ends], np.inf]
                intervals[rank] = (
                    float(max(bounds[place], low)),
                    float(min(np.nextafter(bounds[place + 1], -np.inf), high)),
                )
    return found
