"""A smooth and costly function at many points, from its values at a few, by Chebyshev's polynomials.

The points are sorted into boxes. In each box a polynomial goes through the function's values at a grid of nodes, and
the grid is refined until the polynomial's highest terms are negligible. Where that would be about as much work as
the points themselves, the function is evaluated at those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from poisreg.arrays import Floats, Integers, Mask
from poisreg.effects.sums import RowGroups

Function = Callable[[Floats], Floats]  # from points x coordinates to points x values
GridCost = Callable[[Integers], float]  # from the nodes along each coordinate to how many points are as much work

_NODE_COUNTS = (5, 9, 17, 33)  # along each coordinate; each set of nodes holds the one before
# A polynomial is trusted if its highest terms, and the first that it leaves out, are these shares of its least value.
_LAST_TERMS = 1e-7
_NEXT_TERMS = 1e-9
_POINTS_PER_NODE = 1.25  # with fewer, the risk that the nodes do not suffice outweighs what they would save
_MOST_NODES_PER_POINT = 8  # however little work the nodes are, their values take memory
_POINTS_AT_ONCE = 256  # bounds the memory of the polynomials' terms, of which a point has one for each node
_BOX_WIDTH = 8  # interquartile ranges, which holds all of a normal sample, and leaves outliers to boxes of their own
_SAME_COORDINATE = 1e-13  # relative; values that differ by less differ by rounding


def _one_point_for_each_node(node_counts: Integers) -> float:
    return float(node_counts.prod(dtype=float))


def at_all_points(
    function: Function, points: Floats, watched: Sequence[int], grid_cost: GridCost = _one_point_for_each_node
) -> Floats:
    """`function(points)`, to about nine digits in the `watched` values. The others must be about as smooth."""
    lower, upper = np.quantile(points, [0.25, 0.75], axis=0)
    interpolation = _Interpolation(function, watched, grid_cost)
    return interpolation.box_by_box(points, np.median(points, axis=0), _BOX_WIDTH * (upper - lower))


@dataclass(frozen=True)
class _Interpolation:
    function: Function
    watched: Sequence[int]
    grid_cost: GridCost

    def box_by_box(self, points: Floats, centre: Floats, widths: Floats) -> Floats:
        """The points are sorted into boxes of these widths, one of which has this centre. A width of 0 cuts nothing."""
        places = np.round((points - centre) / np.where(widths > 0, widths, np.inf))
        boxes, box_of_point = np.unique(places + 0.0, axis=0, return_inverse=True)  # adding 0.0 turns -0.0 into 0.0
        order: list[Integers] = []  # the points, as `values` has them
        values = []
        lone: list[Integers] = []  # points with too few others in their box
        for members in RowGroups(box_of_point.ravel(), len(boxes)).members():
            inside = points[members]
            if not self._are_nodes_worth_it(_NODE_COUNTS[0], inside):
                lone.append(members)
                continue
            of_box = self._by_one_polynomial(inside)
            order.append(members)
            values.append(self._in_halves(inside) if of_box is None else of_box)
        if lone:
            order.append(np.concatenate(lone))
            values.append(self.function(points[order[-1]]))
        return np.vstack(values)[np.argsort(np.concatenate(order))]

    def _in_halves(self, points: Floats) -> Floats:
        """Cuts a box in two along each coordinate, in the hope that the second finest grid suffices in each half."""
        if not self._are_nodes_worth_it(2 * _NODE_COUNTS[-2], points):
            return self.function(points)
        ranges = np.ptp(points, axis=0)
        centre_of_lowest = points.min(axis=0) + ranges / 4
        return self.box_by_box(points, centre_of_lowest, widths=np.where(_varies(points), ranges / 2, 0))

    def _are_nodes_worth_it(self, count: int, points: Floats) -> bool:
        """Whether a grid with `count` nodes along each coordinate is clearly less work than the points themselves."""
        node_counts = np.where(_varies(points), count, 1)
        if node_counts.prod(dtype=float) > _MOST_NODES_PER_POINT * len(points):
            return False
        return _POINTS_PER_NODE * self.grid_cost(node_counts) <= len(points)

    def _by_one_polynomial(self, points: Floats) -> Floats | None:
        """None if that would need too many nodes."""
        varying = np.flatnonzero(_varies(points))
        if not len(varying):
            return np.repeat(self.function(points[:1]), len(points), axis=0)
        radii = np.ptp(points[:, varying], axis=0) / 2
        centres = points[:, varying].min(axis=0) + radii
        known: dict[tuple[float, ...], Floats] = {}

        def values_at(nodes: list[tuple[float, ...]]) -> Floats:
            """In a node, the range of each varying coordinate is scaled to run from -1 to 1."""
            new_nodes = [node for node in nodes if node not in known]
            new_points = np.tile(points[0], (len(new_nodes), 1))
            new_points[:, varying] = centres + radii * np.array(new_nodes)
            known.update(zip(new_nodes, self.function(new_points), strict=True))
            return np.array([known[node] for node in nodes])

        for count in _NODE_COUNTS:
            if not self._are_nodes_worth_it(count, points):
                break
            along_each = np.cos(np.pi * (np.arange(count) / (count - 1)))
            values = values_at(list(product(along_each, repeat=len(varying))))
            coefficients = _coefficients(along_each, len(varying), values)
            degrees = np.max(list(product(range(count), repeat=len(varying))), axis=1)  # each term's highest
            least_values = np.abs(values).min(axis=0)
            if all(_has_converged(coefficients[:, place], degrees, least_values[place]) for place in self.watched):
                scaled = (points[:, varying] - centres) / radii
                batches = np.split(scaled, range(_POINTS_AT_ONCE, len(scaled), _POINTS_AT_ONCE))
                return np.vstack([_polynomials(batch, count) @ coefficients for batch in batches])
        return None


def _varies(points: Floats) -> Mask:
    """For each coordinate, whether the points differ in it."""
    return np.ptp(points, axis=0) > _SAME_COORDINATE * np.abs(points).max()


def _coefficients(nodes: Floats, dimensions: int, values: Floats) -> Floats:
    """Of `_polynomials`, from the values at a grid with these `nodes` along each coordinate."""
    from_values = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))
    coefficients = values
    for done in range(dimensions):  # one coordinate at a time
        coefficients = from_values @ coefficients.reshape(len(nodes) ** done, len(nodes), -1)
    return coefficients.reshape(values.shape)


def _has_converged(coefficients: Floats, degrees: Integers, least_value: float) -> bool:
    """Terms are judged in pairs of degrees, since every other one vanishes in a symmetric function."""
    pairs_from_end = (degrees.max() - degrees) // 2
    last = np.abs(coefficients[pairs_from_end == 0]).max()
    before_last = np.abs(coefficients[pairs_from_end == 1]).max()
    # The terms that are left out are taken to go on shrinking at the same rate.
    following = last * (last / before_last) if last < before_last else last
    return bool(last <= _LAST_TERMS * least_value and following <= _NEXT_TERMS * least_value)


def _polynomials(points: Floats, count: int) -> Floats:
    """Points x polynomials: all products of one of the first `count` in each coordinate."""

    def all_products(left: Floats, right: Floats) -> Floats:
        return (left[:, :, None] * right[:, None, :]).reshape(len(points), -1)

    return reduce(all_products, [chebyshev.chebvander(coordinate, count - 1) for coordinate in points.T])
