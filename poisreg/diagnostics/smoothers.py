"""Smoothers with R's defaults: `lowess` (Cleveland 1979) and `loess.smooth` (Cleveland and Grosse 1991)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Curve = tuple[np.ndarray, np.ndarray]
_Function = Callable[[np.ndarray], np.ndarray]

_SPAN = 2 / 3  # the share of the rows in each local fit
_CELL = 0.2  # the share of those that a cell of loess's tree may hold
_LOESS_POINTS = 50
_MOST_ROWS = 20_000  # a curve this stiff barely moves with more
_END_ROWS = 2_000  # but its ends rest on the few rows out there, so those all stay


class _Rows(NamedTuple):
    """Sorted by x."""

    x: np.ndarray
    y: np.ndarray
    masses: np.ndarray  # how many of the data's rows each stands for
    typical: np.ndarray  # places of rows that are distributed as the data are


def lowess(x: np.ndarray, y: np.ndarray, robust_steps: int = 3) -> Curve:
    """Lines fitted at rows about 1% of the range apart, and joined straight."""
    rows = _sorted_sample(x, y)
    x = rows.x
    anchors, reach = [x[0]], 0.01 * (x[-1] - x[0])
    while anchors[-1] < x[-1]:
        following, beyond = np.searchsorted(x, [anchors[-1], anchors[-1] + reach], "right")
        anchors.append(x[max(following, beyond - 1)])
    at = np.array(anchors)

    def fit(weights: np.ndarray) -> _Function:
        heights = _local_lines(rows, weights, at, least_spread=0.1 * reach)[0]
        return lambda points: np.interp(points, at, heights)

    return at, _robustly(fit, rows, robust_steps)(at)


def loess(x: np.ndarray, y: np.ndarray) -> Curve:
    """Robust lines fitted at the corners of cells with equally many rows, and blended by cubics."""
    rows = _sorted_sample(x, y)
    x = rows.x
    if x[0] == x[-1]:
        return x[:1], np.median(y, keepdims=True)
    margin = 0.005 * (x[-1] - x[0])
    at = np.unique([x[0] - margin, *_cuts(x[rows.typical], int(len(rows.typical) * _SPAN * _CELL)), x[-1] + margin])

    def fit(weights: np.ndarray) -> _Function:
        heights, slopes = _local_lines(rows, weights, at, least_spread=1e-6 * margin)
        return lambda points: _blended(points, at, heights, slopes)

    points = np.linspace(x[0], x[-1], _LOESS_POINTS)
    return points, _robustly(fit, rows, 3)(points)


def _sorted_sample(x: np.ndarray, y: np.ndarray) -> _Rows:
    if len(x) <= _MOST_ROWS + 2 * _END_ROWS:
        order = np.argsort(x, kind="stable")
        return _Rows(x[order], y[order], np.ones(len(x)), np.arange(len(x)))
    ends = [_END_ROWS, len(x) - _END_ROWS]
    lowest, middle, highest = np.split(np.argpartition(x, ends), ends)
    rows = np.concatenate([lowest, np.random.default_rng(0).choice(middle, _MOST_ROWS, replace=False), highest])
    masses = np.repeat([1, len(middle) / _MOST_ROWS, 1], [_END_ROWS, _MOST_ROWS, _END_ROWS])
    order = np.argsort(x[rows], kind="stable")
    typical = np.searchsorted(np.cumsum(masses[order]), np.linspace(0.5, len(x) - 0.5, _MOST_ROWS))
    return _Rows(x[rows[order]], y[rows[order]], masses[order], typical)


def _cuts(x: np.ndarray, most: int, walls: tuple[float, float] = (-np.inf, np.inf)) -> list[float]:
    """Halve sorted values until no cell has more than `most`. A cut is the last value of the lower half."""
    if len(x) <= max(most, 1):
        return []
    # To keep ties together, the cut moves to the nearest gap that is closer to the middle than the end is.
    half = (len(x) + 1) // 2
    moves = np.flatnonzero(np.diff(x) > 0) + 1 - half
    moves = moves[np.abs(moves) < len(x) - half]
    size = half + (moves[np.abs(moves - 0.25).argmin()] if len(moves) else 0)
    if (cut := x[size - 1]) in walls:
        return []
    return [*_cuts(x[:size], most, (walls[0], cut)), cut, *_cuts(x[size:], most, (cut, walls[1]))]


def _local_lines(rows: _Rows, weights: np.ndarray, at: np.ndarray, least_spread: float) -> Curve:
    """The height and slope at each of `at`, by least squares with tricube weights on its nearest rows."""
    x, y, masses, typical = rows
    count, weights = min(max(int(len(typical) * _SPAN + 1e-7), 2), len(typical)), weights * masses
    heights, slopes = np.empty(len(at)), np.zeros(len(at))
    for place, centre in enumerate(at):
        gaps = x - centre
        distances = np.abs(gaps)
        radius = np.partition(distances[typical], count - 1)[count - 1]
        near = np.minimum(distances / radius, 1) if radius else np.sign(distances)
        near = 1 - near * near * near
        shares = near * near * near * weights
        if not shares.any():
            heights[place] = np.median(y[distances == distances.min()])
            continue
        shares /= shares.sum()
        middle = (shares * gaps).sum()
        gaps -= middle
        spread = (shares * gaps * gaps).sum()
        if spread > least_spread**2:
            slopes[place] = (shares * gaps * y).sum() / spread
        heights[place] = (shares * y).sum() - slopes[place] * middle
    return heights, slopes


def _robustly(fit: Callable[[np.ndarray], _Function], rows: _Rows, steps: int) -> _Function:
    """Fit again with bisquare weights, which reach zero at six median absolute residuals."""
    curve = fit(np.ones(len(rows.x)))
    for _ in range(steps):
        sizes = np.abs(rows.y - curve(rows.x))
        limit = 6 * np.median(sizes[rows.typical])
        if limit <= 1e-7 * sizes.mean():
            break
        curve = fit((1 - np.minimum(sizes / limit, 1) ** 2) ** 2)
    return curve


def _blended(points: np.ndarray, at: np.ndarray, heights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Cubic Hermite interpolation."""
    left = (np.searchsorted(at, points) - 1).clip(0, len(at) - 2)
    width = at[left + 1] - at[left]
    t = (points - at[left]) / width
    from_left = (1 + 2 * t) * heights[left] + t * width * slopes[left]
    from_right = (3 - 2 * t) * heights[left + 1] - (1 - t) * width * slopes[left + 1]
    return np.asarray((1 - t) ** 2 * from_left + t**2 * from_right)
