"""Sums of means over all rows at many settings, in a few passes, where each setting moves all rows alike.

A factor that interacts with nothing adds one number to every row's linear predictor. The sum of the means is then a
smooth function of that shift. Under the log link it is proportional to exp(shift). Under any other, a polynomial
through a few shifts gives it to ten digits at all levels, however many they are.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev
from scipy import sparse

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.effects.expected import ExpectedResponse, Shift, SumOfMeans
from poisreg.effects.expressions import columns_behind
from poisreg.effects.grid import ReferenceGrid
from poisreg.inference.estimability import combination_estimates
from poisreg.predictors import Predictor

_FEWEST_SETTINGS = 5  # with fewer, finding the shifts costs more than it saves
_NODE_COUNTS = (9, 17, 33, 65)  # each set of nodes holds the one before; 9 suffice for shifts within about 1
_LAST_TERMS = 1e-7  # beside the sum; they shrink about fiftyfold each, so what they leave out is near 1e-10
_SAME_SHIFT = 1e-9  # rows whose shifts differ by less differ by rounding


class ParallelSettings:
    """Some settings of some columns, each measured from the first.

    Attributes:
        is_parallel: Which settings shift every row by the same finite amount.
    """

    def __init__(self, grid: ReferenceGrid, expected: ExpectedResponse, codes: pd.DataFrame) -> None:
        """`codes` has a row for each setting, as for `ReferenceGrid.block_at`."""
        self._expected = expected
        self._model = grid.model
        self.is_parallel: Mask = np.zeros(len(codes), bool)
        self._changes: dict[Predictor, sparse.csr_array] = {}  # settings x parameters: in any row of that predictor's X
        self._shifts: dict[Predictor, Floats] = {}
        if len(codes) < _FEWEST_SETTINGS or not interact_with_nothing(grid, set(codes.columns)):
            return
        design = self._model.problem.design
        rows_of_z = grid.block_at(codes).as_sparse()
        for name in grid.frame.columns.terms:
            in_place = sparse.eye_array(design.size, format="csr")[design.spans[name]]
            rows_of_x = rows_of_z @ sparse.csr_array(design.codings[name]) @ in_place
            self._changes[name] = sparse.csr_array(rows_of_x - rows_of_x[np.zeros(len(codes), np.intp)])
            self._shifts[name] = combination_estimates(self._model, self._changes[name])
        self.is_parallel = np.isfinite(sum(self._shifts.values(), start=np.zeros(len(codes))))

    def confirm(self, at_first: Block, block_at: Callable[[int], Block]) -> None:
        """Tries one setting on the rows, in case the columns also act by other ways than terms."""
        if self.is_parallel.sum() < _FEWEST_SETTINGS:
            self.is_parallel[:] = False
            return
        last = int(np.flatnonzero(self.is_parallel)[-1])
        before = self._model.predictors(at_first)
        after = self._model.predictors(block_at(last))
        for name, shifts in self._shifts.items():
            misses = np.abs(after[name] - before[name] - shifts[last])  # NaN in a row at its limit
            if (misses > _SAME_SHIFT * (1 + np.abs(before[name]))).any():
                self.is_parallel[:] = False

    def sums(self, at_first: Block, weights: Floats) -> dict[int, SumOfMeans]:
        """By setting, what `weighted_sum` would give. It lacks those that are not parallel, and all if none gains."""
        settings = np.flatnonzero(self.is_parallel)
        if not len(settings):
            return {}
        shifts = {name: values[settings] for name, values in self._shifts.items() if values[settings].any()}
        factors = np.ones(len(settings))
        if self._expected.is_proportional and "mean" in shifts:
            factors = np.exp(shifts.pop("mean"))

        def totals_at(nodes: list[Shift]) -> Floats:
            """A row for each: the sum, its derivative by each predictor's shift, and its gradient."""
            rows = []
            for total, slopes in self._expected.shifted_sums(at_first, weights, nodes):
                rows.append([total.value, *(slopes[name] for name in self._changes), *total.gradient.tolist()])
            return np.array(rows)

        totals = _interpolated(totals_at, shifts, len(settings))
        if totals is None:
            return {}
        totals *= factors[:, None]
        values, slopes, gradients = np.hsplit(totals, [1, 1 + len(self._changes)])
        for by_shift, changes in zip(slopes.T, self._changes.values(), strict=True):
            entries = changes[settings].tocoo()
            gradients[entries.row, entries.col] += by_shift[entries.row] * entries.data
        return dict(zip(settings.tolist(), map(SumOfMeans, values.ravel().tolist(), gradients), strict=True))


def interact_with_nothing(grid: ReferenceGrid, names: set[str]) -> bool:
    """Whether the terms that read these columns read no others, and no offset, exposure or random term reads them."""
    frame = grid.frame
    for term in grid.model.parameters.terms:
        columns = set(columns_behind(frame, term))
        if columns & names and not columns <= names:
            return False
    offsets = [node for nodes in frame.spec.offsets.values() for node in nodes]
    return all(
        names.isdisjoint(node.names()) for node in [*offsets, *grid.rows.multipliers, *frame.spec.random_nodes.values()]
    )


def _interpolated(
    function: Callable[[list[Shift]], Floats], shifts: dict[Predictor, Floats], count: int
) -> Floats | None:
    """A row for each of `count` shifts, by Chebyshev's polynomials. None if those would need as many nodes.

    The first of the function's values decides how many suffice.
    """
    if not shifts:
        return np.tile(function([{}]), (count, 1))
    all_shifts = np.array(list(shifts.values()))
    centres = (all_shifts.max(axis=1) + all_shifts.min(axis=1)) / 2
    radii = np.ptp(all_shifts, axis=1) / 2

    known: dict[tuple[float, ...], Floats] = {}

    def values_at(points: list[tuple[float, ...]]) -> Floats:
        """In a point, each shift's range is scaled to run from -1 to 1."""
        new_points = [point for point in points if point not in known]
        new_values = function([dict(zip(shifts, centres + radii * point, strict=True)) for point in new_points])
        known.update(zip(new_points, new_values, strict=True))
        return np.array([known[point] for point in points])

    for node_count in _NODE_COUNTS:
        if node_count ** len(shifts) >= count:
            break
        nodes = np.cos(np.pi * (np.arange(node_count) / (node_count - 1)))
        points = list(product(nodes, repeat=len(shifts)))
        values = values_at(points)
        coefficients = np.linalg.solve(_polynomials(np.transpose(points), node_count), values)
        highest_degrees = np.max(list(product(range(node_count), repeat=len(shifts))), axis=1)
        last_terms = coefficients[highest_degrees >= node_count - 2, 0]
        if np.abs(last_terms).max() <= _LAST_TERMS * np.abs(values[:, 0]).min():
            return _polynomials((all_shifts - centres[:, None]) / radii[:, None], node_count) @ coefficients
    return None


def _polynomials(coordinates: Floats, count: int) -> Floats:
    """Points x polynomials: the first `count` in one coordinate, or their products in two."""
    if len(coordinates) == 1:
        return chebyshev.chebvander(coordinates[0], count - 1)
    return chebyshev.chebvander2d(coordinates[0], coordinates[1], [count - 1, count - 1])
