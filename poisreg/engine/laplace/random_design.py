"""The products with Z, the model matrix of the random effects. Like X, it is never formed."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.groupings import Grouping, random_part
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.pattern import CellMatrix, Membership, Pattern, sandwiched
from poisreg.predictors import Etas, Pair, Predictor, entry

_COLUMNS_AT_ONCE = 16  # of X, so that a factor with many levels is never written out whole


class RandomDesign:
    """Its groupings are in the order of its `pattern`, and so is every list of Lambdas that it is given."""

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        groups = [Membership(grouping.codes, grouping.size) for grouping in groupings]
        self.pattern = Pattern(groups, [len(grouping.z) for grouping in groupings])
        self.groupings = [groupings[index] for index in self.pattern.order]
        self.predictors = list(dict.fromkeys(grouping.predictor for grouping in groupings))

    def times(self, b: Floats) -> Etas:
        """Zb."""
        return random_part(self.groupings, self.pattern.by_grouping(b))

    def transposed_times(self, values: Mapping[Predictor, Floats]) -> Floats:
        """Z'v."""
        sums = [
            groups.sums(grouping.multiplied(values[grouping.predictor], effect))
            for grouping, groups in zip(self.groupings, self.pattern.groups, strict=True)
            for effect in range(len(grouping.z))
        ]
        return sums[0] if len(sums) == 1 else np.concatenate(sums)

    def scaled_times(self, lambdas: Sequence[Floats], u: Floats) -> Etas:
        """Au, where A = Z Lambda."""
        return self.times(self.pattern.scaled(lambdas, u))

    def scaled_sums(self, lambdas: Sequence[Floats], values: Mapping[Predictor, Floats]) -> Floats:
        """A'v."""
        return self.pattern.transposed_scaled(lambdas, self.transposed_times(values))

    def column_sums(self, weights: Mapping[Predictor, Floats], rows: Block, coefficients: Floats) -> Floats:
        """Z'WX, where X is `rows` times the matrix `coefficients`, as a stack of vectors over all effects."""
        one_for_each_row = np.arange(len(rows) + 1)
        weighted_z = []
        for grouping in self.groupings:
            for effect in range(len(grouping.z)):
                entries = (grouping.multiplied(weights[grouping.predictor], effect), grouping.codes, one_for_each_row)
                weighted_z.append(sparse.csc_array(entries, shape=(grouping.size, len(rows))))
        sums = np.empty((coefficients.shape[1], self.pattern.size))
        for start in range(0, len(sums), _COLUMNS_AT_ONCE):
            some = slice(start, start + _COLUMNS_AT_ONCE)
            columns = rows.times(coefficients[:, some])
            sums[some] = np.vstack([part @ columns for part in weighted_z]).T
        return sums

    def cross(self, information: dict[Pair, Floats]) -> CellMatrix:
        """Z'WZ."""
        products: CellMatrix = {}
        for (first, second), cells in self.pattern.cells.items():
            left = self.groupings[first]
            right = self.groupings[second]
            weights = entry(information, left.predictor, right.predictor)
            blocks = np.empty((len(left.z), len(right.z), cells.rows.size))
            for i in range(len(left.z)):
                left_weights = left.multiplied(weights, i)
                for j in range(len(right.z)):
                    is_mirrored = first == second and j < i
                    blocks[i, j] = blocks[j, i] if is_mirrored else cells.rows.sums(right.multiplied(left_weights, j))
            products[first, second] = blocks
        return products

    def cholesky(self, lambdas: Sequence[Floats], cross: CellMatrix) -> Cholesky | None:
        """Of H = I + Lambda' `cross` Lambda."""
        return Cholesky.of(self.pattern, sandwiched([factor.T for factor in lambdas], cross))

    def row_variances(self, covariance: CellMatrix) -> dict[Pair, Floats]:
        """Each row's z' S z for a covariance S of the effects, split by the predictors that its terms join."""
        variances: dict[Pair, Floats] = {}
        for (first, second), blocks in covariance.items():
            left = self.groupings[first]
            right = self.groupings[second]
            rows = self.pattern.cells[first, second].rows
            pair = (left.predictor, right.predictor)
            for i in range(len(left.z)):
                for j in range(i if first == second else 0, len(right.z)):
                    is_on_diagonal = first == second and i == j
                    by_cell = blocks[i, j] if is_on_diagonal else 2 * blocks[i, j]
                    term = right.multiplied(left.multiplied(rows.spread(by_cell), i), j)
                    variances[pair] = variances[pair] + term if pair in variances else term
        return variances


def log_determinant_slopes(lambdas: Sequence[Floats], cross: CellMatrix, inverse: CellMatrix) -> list[Floats]:
    """The derivative of log|H| / 2 by each Lambda, with `cross` held: the diagonal blocks of Z'WZ Lambda H^-1."""
    slopes: list[Floats] = [np.zeros(factor.shape) for factor in lambdas]
    for (first, second), blocks in cross.items():
        height, width, cell_count = blocks.shape
        # sums[a, b, i, j] is the total over the cells of cross[a, b] * inverse[i, j].
        sums = blocks.reshape(-1, cell_count).dot(inverse[first, second].reshape(-1, cell_count).T)
        sums = sums.reshape(height, width, height, width)
        slopes[first] += np.einsum("abij,bj->ai", sums, lambdas[second])
        if first != second:
            slopes[second] += np.einsum("abij,ai->bj", sums, lambdas[first])
    return slopes
