"""Smoothers with R's defaults: `lowess` (Cleveland 1979) and `loess.smooth` (Cleveland and Grosse 1991)."""

from collections.abc import Callable

import numpy as np

Curve = tuple[np.ndarray, np.ndarray]

_SPAN = 2 / 3  # the share of the rows in each local fit
_CELL = 0.2  # the share of those that a cell of loess's tree may hold
_LOESS_POINTS = 50
_MOST_ROWS = 20_000  # a curve this stiff barely moves with more


def lowess(x: np.ndarray, y: np.ndarray, robust_steps: int = 3) -> Curve:
    """Lines fitted at rows about 1% of the range apart, and joined straight."""
    x, y = _sorted_sample(x, y)
    anchors, reach = [x[0]], 0.01 * (x[-1] - x[0])
    while anchors[-1] < x[-1]:
        following, beyond = np.searchsorted(x, [anchors[-1], anchors[-1] + reach], "right")
        anchors.append(x[max(following, beyond - 1)])
    at = np.array(anchors)

    def fit(weights: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        heights = _local_lines(x, y, weights, at, least_spread=0.1 * reach)[0]
        return lambda points: np.interp(points, at, heights)

    return at, _robustly(fit, x, y, robust_steps)(at)


def loess(x: np.ndarray, y: np.ndarray) -> Curve:
    """Robust lines fitted at the corners of cells with equally many rows, and blended by cubics."""
    x, y = _sorted_sample(x, y)
    if x[0] == x[-1]:
        return x[:1], np.median(y, keepdims=True)
    margin = 0.005 * (x[-1] - x[0])
    at = np.unique([x[0] - margin, *_cuts(x, int(len(x) * _SPAN * _CELL)), x[-1] + margin])

    def fit(weights: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        heights, slopes = _local_lines(x, y, weights, at, least_spread=1e-6 * margin)
        return lambda points: _blended(points, at, heights, slopes)

    points = np.linspace(x[0], x[-1], _LOESS_POINTS)
    return points, _robustly(fit, x, y, 3)(points)


def _sorted_sample(x: np.ndarray, y: np.ndarray) -> Curve:
    if len(x) > _MOST_ROWS:
        rows = np.append(np.random.default_rng(0).choice(len(x), _MOST_ROWS, replace=False), [x.argmin(), x.argmax()])
        x, y = x[rows], y[rows]
    order = np.argsort(x, kind="stable")
    return x[order], y[order]


def _cuts(x: np.ndarray, most: int) -> list[float]:
    """Halve sorted values until no cell has more than `most`, at the gap nearest to the median."""
    gaps = np.flatnonzero(np.diff(x) > 0) + 1
    if len(x) <= most or not len(gaps):
        return []
    half = (len(x) + 1) // 2
    cut = gaps[np.abs(gaps - half - 0.25).argmin()]
    return [*_cuts(x[:cut], most), (x[cut - 1] + x[cut]) / 2, *_cuts(x[cut:], most)]


def _local_lines(x: np.ndarray, y: np.ndarray, weights: np.ndarray, at: np.ndarray, least_spread: float) -> Curve:
    """The height and slope at each of `at`, by least squares with tricube weights on its nearest rows."""
    count = min(max(int(len(x) * _SPAN + 1e-7), 2), len(x))
    heights, slopes = np.empty(len(at)), np.zeros(len(at))
    for place, centre in enumerate(at):
        gaps = x - centre
        distances = np.abs(gaps)
        radius = np.partition(distances, count - 1)[count - 1]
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


def _robustly(
    fit: Callable[[np.ndarray], Callable[[np.ndarray], np.ndarray]], x: np.ndarray, y: np.ndarray, steps: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Fit again with bisquare weights, which reach zero at six median absolute residuals."""
    curve = fit(np.ones(len(x)))
    for _ in range(steps):
        sizes = np.abs(y - curve(x))
        limit = 6 * np.median(sizes)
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
