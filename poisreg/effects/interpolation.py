"""A smooth and costly function at many points, from its values at a few, by Chebyshev's polynomials."""

from collections.abc import Callable
from functools import reduce
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from poisreg.arrays import Floats, Integers
from poisreg.effects.sums import RowGroups

# Points x coordinates gives points x values. The first of the values decides how many nodes suffice.
Function = Callable[[Floats], Floats]

_NODE_COUNTS = (5, 9, 17, 33)  # along each coordinate; each set of nodes holds the one before
_LAST_TERMS = 1e-7  # beside the least value, for a polynomial to be trusted ...
_NEXT_TERMS = 1e-9  # ... and for the terms that it leaves out, if they go on shrinking at the same rate
_POINTS_PER_NODE = 1.25  # with fewer, the risk that the nodes do not suffice outweighs what they would save
_BOX_WIDTH = 8  # interquartile ranges, which holds all of a normal sample, and leaves outliers to boxes of their own
_SAME_COORDINATE = 1e-13  # relative; values that differ by less differ by rounding


def at_all_points(function: Function, points: Floats) -> Floats:
    """`function(points)`, to about nine digits. Points with few others near them are evaluated one by one."""
    lower, upper = np.quantile(points, [0.25, 0.75], axis=0)
    return _box_by_box(function, points, np.median(points, axis=0), _BOX_WIDTH * (upper - lower))


def _box_by_box(function: Function, points: Floats, centre: Floats, widths: Floats) -> Floats:
    """The points are sorted into boxes of these widths, one of which has this centre. A width of 0 cuts nothing."""
    places = np.round((points - centre) / np.where(widths > 0, widths, np.inf))
    boxes, box_of_point = np.unique(places + 0.0, axis=0, return_inverse=True)  # adding 0.0 turns -0.0 into 0.0
    order: list[Integers] = []
    values = []
    lone: list[Integers] = []
    for members in RowGroups(box_of_point.ravel(), len(boxes)).members():
        inside = points[members]
        if _POINTS_PER_NODE * _NODE_COUNTS[0] ** len(_varying(inside)) > len(inside):
            lone.append(members)
            continue
        of_box = _interpolated(function, inside)
        order.append(members)
        values.append(_in_halves(function, inside) if of_box is None else of_box)
    if lone:
        order.append(np.concatenate(lone))
        values.append(function(points[order[-1]]))
    return np.vstack(values)[np.argsort(np.concatenate(order))]


def _in_halves(function: Function, points: Floats) -> Floats:
    """Smaller boxes need fewer nodes, but that helps only if they still have many points."""
    dimensions = len(_varying(points))
    if _POINTS_PER_NODE * (2 * _NODE_COUNTS[-2]) ** dimensions > len(points):
        return function(points)
    ranges = np.ptp(points, axis=0)
    widths = np.zeros(len(ranges))
    widths[_varying(points)] = ranges[_varying(points)] / 2
    return _box_by_box(function, points, points.min(axis=0) + ranges / 4, widths)


def _varying(points: Floats) -> Integers:
    """The coordinates in which the points differ."""
    return np.flatnonzero(np.ptp(points, axis=0) > _SAME_COORDINATE * np.abs(points).max())


def _interpolated(function: Function, points: Floats) -> Floats | None:
    """By one polynomial. None if that would need too many nodes."""
    varying = _varying(points)
    if not len(varying):
        return np.repeat(function(points[:1]), len(points), axis=0)
    radii = np.ptp(points[:, varying], axis=0) / 2
    centres = points[:, varying].min(axis=0) + radii
    known: dict[tuple[float, ...], Floats] = {}

    def values_at(nodes: list[tuple[float, ...]]) -> Floats:
        """In a node, the range of each varying coordinate is scaled to run from -1 to 1."""
        new_nodes = [node for node in nodes if node not in known]
        new_points = np.tile(points[0], (len(new_nodes), 1))
        new_points[:, varying] = centres + radii * np.array(new_nodes)
        known.update(zip(new_nodes, function(new_points), strict=True))
        return np.array([known[node] for node in nodes])

    for count in _NODE_COUNTS:
        if _POINTS_PER_NODE * count ** len(varying) > len(points):
            break
        nodes = list(product(np.cos(np.pi * (np.arange(count) / (count - 1))), repeat=len(varying)))
        values = values_at(nodes)
        coefficients = np.linalg.solve(_polynomials(np.array(nodes), count), values)
        degrees = np.max(list(product(range(count), repeat=len(varying))), axis=1)
        if _has_converged(coefficients[:, 0], degrees, np.abs(values[:, 0]).min()):
            return _polynomials((points[:, varying] - centres) / radii, count) @ coefficients
    return None


def _has_converged(coefficients: Floats, degrees: Integers, least_value: float) -> bool:
    """Terms are judged in pairs of degrees, since every other one vanishes in a symmetric function."""
    pairs_from_end = (degrees.max() - degrees) // 2
    last = np.abs(coefficients[pairs_from_end == 0]).max()
    before_last = np.abs(coefficients[pairs_from_end == 1]).max()
    following = last * (last / before_last) if last < before_last else last
    return bool(last <= _LAST_TERMS * least_value and following <= _NEXT_TERMS * least_value)


def _polynomials(points: Floats, count: int) -> Floats:
    """Points x polynomials: all products of one of the first `count` in each coordinate."""

    def all_products(left: Floats, right: Floats) -> Floats:
        return (left[:, :, None] * right[:, None, :]).reshape(len(points), -1)

    return reduce(all_products, [chebyshev.chebvander(coordinate, count - 1) for coordinate in points.T])
