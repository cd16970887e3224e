"""Smoothers with R's defaults: `lowess` (Cleveland 1979) and `loess.smooth` (Cleveland and Grosse 1991).

Both fit a weighted line around each of a few anchors, and interpolate between those.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from poisreg.arrays import Floats, Integers

_Smooth: TypeAlias = Callable[[Floats], Floats]

# R's defaults, and the constants of its algorithms.
ROBUST_STEPS = 3
_SPAN = 2 / 3  # the share of the points in each local fit
_LOWESS_DELTA = 0.01  # the distance between anchors, as a share of the range
_LOWESS_FLAT_WITHIN = 1e-3  # a neighbourhood whose x varies by less than this share of the range gets no slope
_LOESS_CELL = 0.2  # the share of a local fit's points that may lie between two anchors
_LOESS_MARGIN = 0.005  # the share of the range by which the outer anchors lie beyond the points
_LOESS_POINTS = 50
_OUTLIER_FROM = 6  # median absolute residuals

_LOESS_FLAT_WITHIN = 5e-9  # as for lowess, but only what is rounding
_ROUNDING = 1e-7
_SAMPLE_SIZE = 20_000  # a curve this stiff barely moves with more points
_END_POINTS = 2_000  # but its ends rest on the few points out there, so those all stay


class Polyline(NamedTuple):
    """Points to be joined by straight lines."""

    x: Floats
    y: Floats


class _SortedPoints(NamedTuple):
    x: Floats
    y: Floats
    masses: Floats  # how many of the data's points each stands for
    typical: Integers  # places of points that are distributed as the data are, for medians and other quantiles


def lowess(x: Floats, y: Floats, robust_steps: int = ROBUST_STEPS) -> Polyline:
    """Lines fitted at points about 1% of the range apart, and joined straight."""
    points = _sorted_sample(x, y)
    x_range = points.x[-1] - points.x[0]
    anchors = _spaced_anchors(points.x, _LOWESS_DELTA * x_range)

    def fit(weights: Floats) -> _Smooth:
        heights, _ = _local_lines(points, weights, anchors, flat_within=_LOWESS_FLAT_WITHIN * x_range)
        return lambda at: np.interp(at, anchors, heights)

    smooth = _fit_robustly(fit, points, robust_steps)
    return Polyline(anchors, smooth(anchors))


def loess(x: Floats, y: Floats) -> Polyline:
    """Robust lines fitted at the ends of cells with equally many points, and joined by cubics with their slopes."""
    from scipy.interpolate import CubicHermiteSpline  # slow to import, and only this plot needs it

    points = _sorted_sample(x, y)
    lowest = points.x[0]
    highest = points.x[-1]
    if lowest == highest:
        return Polyline(points.x[:1], np.median(y, keepdims=True))
    margin = _LOESS_MARGIN * (highest - lowest)
    cuts = _cuts(points.x[points.typical], cell_size=int(len(points.typical) * _SPAN * _LOESS_CELL))
    anchors = np.unique([lowest - margin, *cuts, highest + margin])

    def fit(weights: Floats) -> _Smooth:
        heights, slopes = _local_lines(points, weights, anchors, flat_within=_LOESS_FLAT_WITHIN * (highest - lowest))
        return CubicHermiteSpline(anchors, heights, slopes)

    smooth = _fit_robustly(fit, points, ROBUST_STEPS)
    grid = np.linspace(lowest, highest, _LOESS_POINTS)
    return Polyline(grid, smooth(grid))


def _sorted_sample(x: Floats, y: Floats) -> _SortedPoints:
    """All points if they are few, and otherwise those at both ends with a random sample of the middle."""
    if len(x) <= _SAMPLE_SIZE + 2 * _END_POINTS:
        order = np.argsort(x, kind="stable")
        return _SortedPoints(x[order], y[order], masses=np.ones(len(x)), typical=np.arange(len(x)))

    ends = [_END_POINTS, len(x) - _END_POINTS]
    lowest, middle, highest = np.split(np.argpartition(x, ends), ends)
    sampled = np.random.default_rng(0).choice(middle, _SAMPLE_SIZE, replace=False)
    kept = np.concatenate([lowest, sampled, highest])
    masses = np.ones(len(kept))
    masses[_END_POINTS:-_END_POINTS] = len(middle) / _SAMPLE_SIZE

    order = np.argsort(x[kept], kind="stable")
    evenly_spaced_ranks = np.linspace(0.5, len(x) - 0.5, _SAMPLE_SIZE)
    typical = np.searchsorted(np.cumsum(masses[order]), evenly_spaced_ranks)
    return _SortedPoints(x[kept[order]], y[kept[order]], masses[order], typical)


def _spaced_anchors(x: Floats, delta: float) -> Floats:
    """Among sorted values, each anchor is the last within `delta` of the one before, or else the next value."""
    anchors = [x[0]]
    while anchors[-1] < x[-1]:
        following = np.searchsorted(x, anchors[-1], "right")
        last_within = np.searchsorted(x, anchors[-1] + delta, "right") - 1
        anchors.append(x[max(following, last_within)])
    return np.array(anchors)


def _cuts(x: Floats, cell_size: int, cut_below: float = -np.inf, cut_above: float = np.inf) -> list[float]:
    """Halve sorted values until no cell has more than `cell_size`. A cut is the last value of the lower half."""
    if len(x) <= max(cell_size, 1):
        return []
    size = _size_of_lower_half(x)
    cut = x[size - 1]
    if cut in (cut_below, cut_above):
        return []
    return [*_cuts(x[:size], cell_size, cut_below, cut), cut, *_cuts(x[size:], cell_size, cut, cut_above)]


def _size_of_lower_half(x: Floats) -> int:
    """To keep ties together, the split moves to the nearest change of value, unless the end is as near."""
    half = (len(x) + 1) // 2
    sizes_at_changes = np.flatnonzero(np.diff(x) > 0) + 1
    moves = [move for move in (sizes_at_changes - half).tolist() if abs(move) < len(x) - half]
    nearest: int = min(reversed(moves), key=abs, default=0)  # of two that are as near, the upper one
    return half + nearest


def _local_lines(points: _SortedPoints, weights: Floats, anchors: Floats, flat_within: float) -> tuple[Floats, Floats]:
    """The height and the slope at each anchor, by least squares with tricube weights on its nearest points."""
    typical_count = len(points.typical)
    neighbours = min(max(int(typical_count * _SPAN + _ROUNDING), 2), typical_count)
    weights = weights * points.masses
    heights = np.empty(len(anchors))
    slopes = np.zeros(len(anchors))
    for place, anchor in enumerate(anchors):
        x = points.x - anchor
        distances = np.abs(x)
        radius = np.partition(distances[points.typical], neighbours - 1)[neighbours - 1]
        shares = _tricube(distances, radius) * weights
        if not shares.any():  # every neighbour is an outlier
            heights[place] = np.median(points.y[distances == distances.min()])
            continue
        shares /= shares.sum()
        mean_x = (shares * x).sum()
        x -= mean_x
        variance_of_x = (shares * x * x).sum()
        if variance_of_x > flat_within**2:
            slopes[place] = (shares * x * points.y).sum() / variance_of_x
        heights[place] = (shares * points.y).sum() - slopes[place] * mean_x
    return heights, slopes


def _tricube(distances: Floats, radius: float) -> Floats:
    """(1 - (distance / radius)^3)^3 within the radius, and 0 beyond. Products are far quicker than powers."""
    if radius == 0:
        return np.where(distances == 0, 1.0, 0.0)
    relative = np.minimum(distances / radius, 1)
    nearness = 1 - relative * relative * relative
    return nearness * nearness * nearness


def _fit_robustly(fit: Callable[[Floats], _Smooth], points: _SortedPoints, steps: int) -> _Smooth:
    """Fit, and then `steps` times again with Tukey's bisquare weights on the residuals."""
    smooth = fit(np.ones(len(points.x)))
    for _ in range(steps):
        absolute_residuals = np.abs(points.y - smooth(points.x))
        cutoff = _OUTLIER_FROM * np.median(absolute_residuals[points.typical])
        if cutoff <= _ROUNDING * absolute_residuals.mean():  # most points are fitted exactly
            break
        smooth = fit((1 - np.minimum(absolute_residuals / cutoff, 1) ** 2) ** 2)
    return smooth
