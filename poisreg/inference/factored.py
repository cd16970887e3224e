"""A covariance matrix kept in factors, so that a factor with thousands of levels never needs the whole of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from poisreg import limits
from poisreg.arrays import DenseOrSparse, Floats, Integers, as_dense
from poisreg.design.block import Block
from poisreg.design.design import Design, compact
from poisreg.design.level_blocks import LevelBlocks
from poisreg.engine.inverse import Inverse
from poisreg.predictors import Predictor

# For some of the linear predictors, one number or one for each row.
RowFactors = Mapping[Predictor, Floats | float]
RowVariances = Callable[[Block, RowFactors], Floats]

MANY_COLUMNS = 300  # beyond this, a dense solve costs more than one that uses the factors
_ENTRIES_AT_ONCE = 2**22  # of combinations by clusters, which bounds the memory where clusters far outnumber levels
_SINGULAR = 1e-14  # an eigenvalue of a correlation matrix that is only rounding
_STRIP_ROWS = 128  # a large matrix is transposed several times faster in strips, which stay in the cache


class SparseProduct(NamedTuple):
    """left @ right.T, which may be far too full to form."""

    left: sparse.csr_array
    right: sparse.csr_array

    def diagonal(self) -> Floats:
        return _row_products(self.left, self.right)

    def among(self, columns: Integers) -> Floats:
        product: Any = self.left[columns] @ compact(self.right[columns].T)
        return as_dense(product)

    def times(self, combinations: Floats) -> Floats:
        """`combinations` times this matrix."""
        return np.vstack([piece @ self.left @ self.right.T for piece in self._in_pieces(combinations)])

    def variances_of(self, combinations: DenseOrSparse) -> Floats:
        pieces = self._in_pieces(combinations)
        return np.concatenate([_row_products(piece @ self.left, piece @ self.right) for piece in pieces])

    def _in_pieces(self, combinations: DenseOrSparse) -> Iterator[DenseOrSparse]:
        """So few at a time that their products with `left` stay small."""
        count = combinations.shape[0]
        parameters, clusters = self.left.shape
        entries = count * clusters
        if sparse.issparse(combinations):
            entries = min(entries, combinations.size * self.left.nnz // parameters)
        bounds = np.linspace(0, count, entries // _ENTRIES_AT_ONCE + 2, dtype=int)
        return (combinations[start:end] for start, end in pairwise(bounds))

    def blocks(self, level_blocks: LevelBlocks) -> Floats:
        """As `LevelBlocks.blocks_of` gives them."""
        column_at = np.zeros((level_blocks.levels, level_blocks.slots), np.intp)  # an empty slot's entries go unused
        column_at[level_blocks.places] = level_blocks.columns
        lefts = [self.left[columns] for columns in column_at.T]
        rights = [self.right[columns] for columns in column_at.T]
        return np.array([[SparseProduct(left, right).diagonal() for left in lefts] for right in rights]).T


@dataclass(eq=False)
class FactoredMatrix:
    """The symmetric matrix `sparse_part + crossing + scale * (left @ right.T + right @ left.T) / 2`.

    `left` and `right` are thin, with a row for each parameter. `sparse_part` is zero but for the largest factor.
    """

    right: Floats
    diagonal: Floats  # of `sparse_part + crossing`
    scale: float = 1.0
    left: Floats | None = None  # None where it equals `right`
    sparse_part: sparse.csr_array | None = None  # None where it is diagonal
    level_root: Floats | None = None  # the packed root of `sparse_part`, where that is a model's level blocks
    level_factors: tuple[Floats, Floats] | None = None  # packed, for a sandwich's blocks of `sparse_part + crossing`
    crossing: SparseProduct | None = None  # beside a `sparse_part`, from clusters that each span many levels

    def __post_init__(self) -> None:
        # The last bit of a sum depends on the layout in memory, and a loaded model must repeat its fit's.
        self.right = np.ascontiguousarray(self.right)

    @staticmethod
    def of_inverse(inverse: Inverse, scale: float = 1.0) -> "FactoredMatrix":
        by_level = inverse.by_level
        if by_level is None:
            return FactoredMatrix(inverse.root, scale * inverse.diagonal, scale)
        blocks = sparse.csr_array(scale * (by_level.matrix @ by_level.matrix.T))
        return FactoredMatrix(inverse.root, blocks.diagonal(), scale, sparse_part=blocks, level_root=by_level.packed)

    def add_crossing(self, crossing: SparseProduct) -> None:
        self.crossing = crossing
        self.diagonal = self.diagonal + crossing.diagonal()

    def without_products_of_levels(self) -> "FactoredMatrix":
        """With only the diagonal of `sparse_part + crossing`. A row in one level has the same variance under both."""
        if self.sparse_part is None:
            return self
        diagonal_part = sparse.diags_array(self.diagonal, format="csr")
        return replace(self, sparse_part=diagonal_part, level_factors=None, crossing=None)

    @property
    def width(self) -> int:
        """Of the matrices that `by_row` forms for a block."""
        return self.right.shape[1]

    @property
    def _left_factor(self) -> Floats:
        return self.right if self.left is None else self.left

    def variances(self) -> Floats:
        """The diagonal."""
        return self.scale * np.vecdot(self._left_factor, self.right) + self.diagonal

    def among(self, columns: Integers) -> Floats:
        """The rows and columns of these parameters."""
        limits.require_memory(
            4.0 * len(columns) ** 2,
            f"The covariance of {len(columns):,} coefficients",
            "The standard errors alone are in std_errors and summary().",
        )
        matrix = self._symmetric_product(self._left_factor.take(columns, axis=0), self.right.take(columns, axis=0))
        if self.sparse_part is not None:
            matrix += self.sparse_part[columns][:, columns].toarray()
            return matrix + self.crossing.among(columns) if self.crossing else matrix
        matrix[np.diag_indices(len(columns))] += self.diagonal[columns]
        return matrix

    def of(self, combinations: Floats) -> Floats:
        """The covariance of `combinations @ beta`."""
        matrix = self._symmetric_product(combinations @ self._left_factor, combinations @ self.right)
        return matrix + self._times_sparse_part(combinations) @ combinations.T

    def variances_of(self, combinations: DenseOrSparse) -> Floats:
        """The variances of `combinations @ beta`, without their covariances. Sparse ones are never filled in."""
        along_right = combinations @ self.right
        along_left = along_right if self.left is None else combinations @ self.left
        variances = self.scale * np.vecdot(along_left, along_right)
        if self.sparse_part is None:
            return variances + combinations**2 @ self.diagonal
        variances += _row_products(combinations @ self.sparse_part, combinations)
        if self.crossing:
            variances += self.crossing.variances_of(combinations)
        return variances

    def by_row(self, design: Design) -> RowVariances:
        """A function for each row's variance of the sum of gradient * linear predictor, over the predictors."""
        left_factor, right_factor = self._factors_for_rows(design)
        right = design.expand(right_factor)
        left = None if left_factor is None else design.expand(left_factor)
        has_large_factor = len(design.diagonal_block) or design.layout.absorbed
        # A row lies in one level of the largest factor, so only the diagonal of `sparse_part` bears on it.
        diagonal = design.expand(self.diagonal)["mean"] if has_large_factor else None

        def variances(block: Block, gradients: RowFactors) -> Floats:
            right_rows = _combined_rows(block, right, gradients)
            left_rows = right_rows if left is None else _combined_rows(block, left, gradients)
            total = self.scale * np.einsum("ij,ij->i", left_rows, right_rows)
            if diagonal is not None and "mean" in gradients:
                total += block.times(diagonal) * np.square(gradients["mean"])
            return total

        return variances

    def _factors_for_rows(self, design: Design) -> tuple[Floats | None, Floats]:
        """`left` and `right`, widened by any level blocks. A row lies in one level, so only that block bears on it."""
        if self.level_root is not None:
            return None, np.hstack([self.right, self.level_root])
        if self.level_factors:
            # To a predictor that lies far from 0, their product would lose twice as many digits as they do.
            level_left, level_right = self.level_factors
            return np.hstack([self._left_factor, level_left / self.scale]), np.hstack([self.right, level_right])
        level_blocks = design.level_blocks
        if level_blocks is None or self.sparse_part is None:
            return self.left, self.right
        blocks = level_blocks.blocks_of(self.sparse_part)
        if self.crossing:
            blocks += self.crossing.blocks(level_blocks)
        identities = np.broadcast_to(np.eye(level_blocks.slots), blocks.shape)
        left = np.hstack([self._left_factor, level_blocks.packed(blocks / self.scale)])
        return left, np.hstack([self.right, level_blocks.packed(identities)])

    def distance(self, columns: Integers, values: Floats) -> float:
        """The Wald statistic values' V^-1 values of these parameters; NaN if their covariance V is singular."""
        if len(columns) > MANY_COLUMNS and self._is_quick_to_solve(columns):
            return self._distance_by_woodbury(columns, values)
        limits.require_dense(len(columns), "A Wald test with these errors")
        return quadratic_form(values, self.among(columns))

    def _is_quick_to_solve(self, columns: Integers) -> bool:
        """Whether these columns' `sparse_part` is diagonal, or is made of a model's level blocks."""
        if self.sparse_part is None or self.level_root is not None:
            return True
        return not self.crossing and sparse.triu(self.sparse_part[columns][:, columns], 1).nnz == 0

    def _solve_sparse_part(self, columns: Integers, right_sides: Floats) -> Floats:
        if self.level_root is None or self.sparse_part is None:
            return right_sides / self.diagonal[columns, None]
        from scipy.sparse.linalg import splu  # slow to import

        return splu(self.sparse_part[columns][:, columns].tocsc()).solve(right_sides)

    def _distance_by_woodbury(self, columns: Integers, values: Floats) -> float:
        """Solve V x = values for V = D + U C U', where D is the sparse part and U holds both factors.

        The unknowns are t = C U'x and the few entries of x at which D is zero. The other entries follow from t.
        """
        width = self.right.shape[1]
        factors = np.hstack([self._left_factor[columns], self.right[columns]])
        has_diagonal = self.diagonal[columns] > 0
        without_diagonal = factors[~has_diagonal]
        if len(without_diagonal) > width:
            return np.nan
        solved = self._solve_sparse_part(columns[has_diagonal], np.column_stack([values, factors])[has_diagonal])
        scaled_values, scaled = solved[:, 0], solved[:, 1:]
        c_inverse = np.kron([[0, 2 / self.scale], [2 / self.scale, 0]], np.eye(width))
        system = np.block([
            [c_inverse + factors[has_diagonal].T @ scaled, -without_diagonal.T],
            [without_diagonal, np.zeros((len(without_diagonal), len(without_diagonal)))],
        ])  # fmt: skip
        solution = np.linalg.solve(system, np.append(values[has_diagonal] @ scaled, values[~has_diagonal]))
        t, x_without_diagonal = np.split(solution, [2 * width])
        x_with_diagonal = scaled_values - scaled @ t
        return float(values[has_diagonal] @ x_with_diagonal + values[~has_diagonal] @ x_without_diagonal)

    def _symmetric_product(self, left: Floats, right: Floats) -> Floats:
        product = self.scale * left @ right.T
        for start in range(0, len(product), _STRIP_ROWS):
            strip = slice(start, start + _STRIP_ROWS)
            mean = (product[strip, start:] + product[start:, strip].T) / 2
            product[strip, start:] = mean
            product[start:, strip] = mean.T
        return product

    def _times_sparse_part(self, combinations: Floats) -> Floats:
        if self.sparse_part is None:
            return combinations * self.diagonal
        product = combinations @ self.sparse_part
        return product + self.crossing.times(combinations) if self.crossing else product


def _row_products(left: DenseOrSparse, right: DenseOrSparse) -> Floats:
    """The diagonal of left @ right.T."""
    return np.asarray((left * right).sum(axis=1))


def _combined_rows(block: Block, expanded: Mapping[Predictor, Floats], factors: RowFactors) -> Floats:
    """The sum over the linear predictors of factor * (Z @ expanded), row by row."""
    total = None
    for predictor, factor in factors.items():
        rows = block.times(expanded[predictor])
        if not np.isscalar(factor) or factor != 1:
            rows *= np.reshape(factor, (-1, 1))
        total = rows if total is None else total + rows
    assert total is not None
    return total


def quadratic_form(values: Floats, covariance: Floats) -> float:
    """values' covariance^-1 values, or NaN if the covariance is singular."""
    if not len(values):
        return 0.0
    errors = np.sqrt(np.diag(covariance))
    correlation = covariance / errors / errors[:, None]
    if not np.isfinite(correlation).all():
        return np.nan
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    if eigenvalues[0] <= _SINGULAR:
        return np.nan
    return float(np.sum(np.square((values / errors) @ eigenvectors) / eigenvalues))
