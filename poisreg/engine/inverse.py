"""The inverse of an information matrix, in a form that stays small however large one factor is.

The indicator columns of a factor share no row, so their block of X'WX is diagonal and is eliminated first. The
inverse is then a diagonal plus PP', where P is only as wide as the other columns are many. Where each level has
several columns, a small block for each level takes the place of the diagonal.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from poisreg.arrays import DenseOrSparse, Floats, Integers, as_dense
from poisreg.design.design import Design
from poisreg.engine.within_levels import LevelRoot

# The normal equations lose about as many digits as the largest variance inflation factor has, and 8 can be spared.
WELL_CONDITIONED = 1e8
_SMALLEST_EIGENVALUE = 1e-14  # of a correlation matrix; a smaller one is rounding
_NO_CORRELATION = 1e-16  # below the rounding of eigenvectors
_RIDGE_FROM = 100  # columns, from which eigenvectors take ten times as long as Cholesky's method
_RIDGE = 1e-11  # of the diagonal: above the rounding of a wide matrix, and far below a well-conditioned one's pivots


@dataclass(eq=False, slots=True)
class Inverse:
    """The sum of two parts: `of_levels`, and root @ root.T.

    The first part is a diagonal, which is zero outside the largest factor's columns, or else a block for each level.
    """

    of_levels: Floats | LevelRoot
    root: Floats
    largest_inflation: float = 1.0  # of any coefficient's variance, by the other columns
    is_definite: bool = True  # if not, this is the inverse of a near matrix that is

    @property
    def by_level(self) -> LevelRoot | None:
        return self.of_levels if isinstance(self.of_levels, LevelRoot) else None

    @property
    def diagonal(self) -> Floats:
        """Only where `by_level` is None, so that no code can leave the blocks out unawares."""
        if isinstance(self.of_levels, LevelRoot):
            raise TypeError("This inverse has a block for each level. Use sparse_root() or parts_for_rows().")
        return self.of_levels

    def times(self, values: Floats) -> Floats:
        """A vector or a matrix."""
        of_levels = self.of_levels
        product = of_levels.times(values) if isinstance(of_levels, LevelRoot) else (of_levels * values.T).T
        return self.root.dot(self.root.T.dot(values)) + product

    def variances(self) -> Floats:
        """The diagonal of the whole inverse."""
        of_levels = self.of_levels
        variances = of_levels.variances() if isinstance(of_levels, LevelRoot) else of_levels
        return np.vecdot(self.root, self.root) + variances

    def columns(self, chosen: Integers) -> Floats:
        columns = self.root @ self.root[chosen].T
        if by_level := self.by_level:
            columns += (by_level.matrix @ by_level.matrix[chosen].T).toarray()
        else:
            columns[chosen, np.arange(len(chosen))] += self.diagonal[chosen]
        return columns

    def sparse_root(self) -> sparse.csr_array:
        """S such that the whole inverse is S S' + root @ root.T."""
        return self.by_level.matrix if self.by_level else sparse.diags_array(np.sqrt(self.diagonal), format="csr")

    def parts_for_rows(self) -> tuple[Floats, Floats]:
        """R and d such that x' inverse x = |x R|^2 + x' diag(d) x for a row x of the design, which has one level."""
        if self.by_level:
            return np.hstack([self.root, self.by_level.packed]), np.zeros(len(self.root))
        return self.root, self.diagonal

    def embedded(self, columns: Integers, size: int) -> "Inverse":
        """As the rows and columns `columns` of a larger matrix that is zero elsewhere."""
        if len(columns) == size:
            return self
        root = np.zeros((size, self.root.shape[1]))
        root[columns] = self.root
        if self.by_level:
            return Inverse(self.by_level.embedded(columns, size), root, self.largest_inflation, self.is_definite)
        diagonal = np.zeros(size)
        diagonal[columns] = self.diagonal
        return Inverse(diagonal, root, self.largest_inflation, self.is_definite)


class Elimination(NamedTuple):
    rest: Integers  # the columns that are not eliminated
    level_means: Floats  # eliminated x rest: their regressions on those, which for indicators are means by level
    remaining: Floats  # their information once those means are taken out: the Schur complement
    by_level: LevelRoot | None


def eliminate(information: DenseOrSparse, design: Design) -> Elimination:
    eliminated = design.eliminated
    rest = np.delete(np.arange(information.shape[0]), eliminated)
    rows = as_dense(information[rest])
    with_eliminated = rows[:, eliminated]
    by_level = LevelRoot.of(information, design.level_blocks) if design.level_blocks else None
    if by_level:
        level_means = by_level.times(rows.T)[eliminated]
    else:
        level_means = (with_eliminated / information.diagonal()[eliminated]).T
    return Elimination(rest, level_means, rows[:, rest] - with_eliminated @ level_means, by_level)


def invert(information: DenseOrSparse, design: Design) -> Inverse:
    scale = information.diagonal()
    diagonal = np.zeros(len(scale))
    root: Floats
    by_level = None
    eliminated = design.eliminated
    if len(eliminated):
        rest, level_means, remaining, by_level = eliminate(information, design)
        rest_root, is_definite = _inverse_root(remaining, scale[rest], has_levels=by_level is not None)
        root = np.empty((len(scale), len(rest)))
        root[rest] = rest_root
        root[eliminated] = -level_means @ rest_root
        diagonal[design.diagonal_block] = np.abs(1 / scale[design.diagonal_block])
        is_definite = is_definite and (by_level.is_definite if by_level else scale[eliminated].min() > 0)
    else:
        root, is_definite = _inverse_root(as_dense(information), scale)
    inverse = Inverse(by_level or diagonal, root, is_definite=is_definite)
    inverse.largest_inflation = _largest_inflation(inverse, scale)
    return inverse


def _largest_inflation(inverse: Inverse, scale: Floats) -> float:
    """Infinite if a column has no information at all."""
    if not (inverse.is_definite or scale.all()):
        return np.inf
    largest = (inverse.variances() * np.abs(scale)).max(initial=1.0)
    return np.inf if np.isnan(largest) else float(largest)


def _inverse_root(matrix: Floats, scale: Floats, has_levels: bool = False) -> tuple[Floats, bool]:
    """P such that PP' is the inverse, by Cholesky's method; and whether the matrix was positive definite."""
    if not len(matrix):
        return matrix, True
    triangle, failed = lapack.dpotrf(matrix)
    if not failed:
        inverse_triangle, _ = lapack.dtrtri(triangle, overwrite_c=True)
        return inverse_triangle, True
    if len(matrix) >= _RIDGE_FROM:
        triangle, failed = lapack.dpotrf(matrix + np.diag(_RIDGE * np.where(scale == 0, 1, np.abs(scale))))
        if not failed:  # it is merely singular, as with aliased columns
            return lapack.dtrtri(triangle, overwrite_c=True)[0], False
    # Far from a maximum the observed information may have negative eigenvalues. Their sizes still give a step uphill.
    units = np.sqrt(np.where(scale == 0, 1, np.abs(scale)))[:, None]
    eigh = _eigh_of_linked if has_levels else np.linalg.eigh
    eigenvalues, eigenvectors = eigh(np.nan_to_num(matrix / units / units.T))
    return eigenvectors / units / np.sqrt(np.maximum(np.abs(eigenvalues), _SMALLEST_EIGENVALUE)), False


def _eigh_of_linked(correlations: Floats) -> tuple[Floats, Floats]:
    """A column that is correlated with no other is an eigenvector by itself, and is left out of the rotations.

    Such is the intercept of a reference level whose weights have all but vanished. The rounding of other columns over
    its tiny unit would make a huge step, and to shorten that would hold back all the other levels.
    """
    eigenvalues = correlations.diagonal().copy()
    eigenvectors = np.eye(len(correlations))
    is_linked = (np.abs(correlations - np.diag(eigenvalues)) > _NO_CORRELATION).any(axis=0)
    linked = np.ix_(is_linked, is_linked)
    eigenvalues[is_linked], eigenvectors[linked] = np.linalg.eigh(correlations[linked])
    return eigenvalues, eigenvectors
