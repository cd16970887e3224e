"""The inverse of an information matrix, in a form that stays small however large one factor is.

The indicator columns of a factor share no row, so their block of X'WX is diagonal and is eliminated first. The
inverse is then a diagonal plus PP', where P is only as wide as the other columns are many.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from poisreg.arrays import DenseOrSparse, Floats, Integers, as_dense

# The normal equations lose about as many digits as the largest variance inflation factor has, and 8 can be spared.
WELL_CONDITIONED = 1e8
_SMALLEST_EIGENVALUE = 1e-14  # of a correlation matrix; a smaller one is rounding


@dataclass(eq=False, slots=True)
class Inverse:
    """diag(diagonal) + root @ root.T. `diagonal` is zero outside the design's diagonal block."""

    diagonal: Floats
    root: Floats
    largest_inflation: float = 1.0  # of any coefficient's variance, by the other columns
    is_definite: bool = True  # if not, this is the inverse of a near matrix that is

    def times(self, vector: Floats) -> Floats:
        return self.root.dot(vector.dot(self.root)) + self.diagonal * vector

    def variances(self) -> Floats:
        """The diagonal of the whole inverse."""
        return np.vecdot(self.root, self.root) + self.diagonal

    def columns(self, chosen: Integers) -> Floats:
        columns = self.root @ self.root[chosen].T
        columns[chosen, np.arange(len(chosen))] += self.diagonal[chosen]
        return columns

    def embedded(self, columns: Integers, size: int) -> "Inverse":
        """As the rows and columns `columns` of a larger matrix that is zero elsewhere."""
        if len(columns) == size:
            return self
        diagonal = np.zeros(size)
        diagonal[columns] = self.diagonal
        root = np.zeros((size, self.root.shape[1]))
        root[columns] = self.root
        return Inverse(diagonal, root, self.largest_inflation, self.is_definite)


class Elimination(NamedTuple):
    rest: Integers  # the columns outside the diagonal block
    level_means: Floats  # block x rest: their regressions on the block, which are their weighted means by level
    remaining: Floats  # their information once those means are taken out: the Schur complement


def eliminate(information: DenseOrSparse, diagonal_block: Integers) -> Elimination:
    rest = np.delete(np.arange(information.shape[0]), diagonal_block)
    rows = as_dense(information[rest])
    with_block = rows[:, diagonal_block]
    level_means = with_block / information.diagonal()[diagonal_block]
    return Elimination(rest, level_means.T, rows[:, rest] - level_means @ with_block.T)


def invert(information: DenseOrSparse, diagonal_block: Integers) -> Inverse:
    scale = information.diagonal()
    diagonal = np.zeros(len(scale))
    root: Floats
    if len(diagonal_block):
        rest, level_means, remaining = eliminate(information, diagonal_block)
        rest_root, is_definite = _inverse_root(remaining, scale[rest])
        root = np.empty((len(scale), len(rest)))
        root[rest] = rest_root
        root[diagonal_block] = -level_means @ rest_root
        diagonal[diagonal_block] = np.abs(1 / scale[diagonal_block])
        is_definite = is_definite and scale[diagonal_block].min() > 0
    else:
        root, is_definite = _inverse_root(as_dense(information), scale)
    inverse = Inverse(diagonal, root, is_definite=is_definite)
    inverse.largest_inflation = _largest_inflation(inverse, scale)
    return inverse


def _largest_inflation(inverse: Inverse, scale: Floats) -> float:
    """Infinite if a column has no information at all."""
    if not (inverse.is_definite or scale.all()):
        return np.inf
    largest = (inverse.variances() * np.abs(scale)).max(initial=1.0)
    return np.inf if np.isnan(largest) else float(largest)


def _inverse_root(matrix: Floats, scale: Floats) -> tuple[Floats, bool]:
    """P such that PP' is the inverse, by Cholesky's method; and whether the matrix was positive definite."""
    if not len(matrix):
        return matrix, True
    triangle, failed = lapack.dpotrf(matrix)
    if not failed:
        inverse_triangle, _ = lapack.dtrtri(triangle, overwrite_c=True)
        return inverse_triangle, True
    # Far from a maximum the observed information may have negative eigenvalues. Their sizes still give a step uphill.
    units = np.sqrt(np.where(scale == 0, 1, np.abs(scale)))[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(np.nan_to_num(matrix / units / units.T))
    return eigenvectors / units / np.sqrt(np.maximum(np.abs(eigenvalues), _SMALLEST_EIGENVALUE)), False
