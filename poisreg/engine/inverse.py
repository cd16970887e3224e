"""The inverse of an information matrix, in a form that stays small however large one factor is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from poisreg.design.design import as_dense

# The normal equations lose about as many digits as the largest variance inflation factor has.
WELL_CONDITIONED = 1e8
_SMALLEST_EIGENVALUE = 1e-14


@dataclass(eq=False, slots=True)
class Inverse:
    """diag(diagonal) + root @ root.T. `diagonal` is zero outside the design's diagonal block."""

    diagonal: np.ndarray
    root: np.ndarray
    condition: float = 1.0
    is_definite: bool = True

    @property
    def is_all_root(self) -> bool:
        return self.root.size == len(self.root) ** 2

    def solve(self, vector: np.ndarray) -> np.ndarray:
        solved = self.root.dot(vector.dot(self.root))
        return solved if self.is_all_root else solved + self.diagonal * vector

    def variances(self) -> np.ndarray:
        squares = np.vecdot(self.root, self.root)
        return squares if self.is_all_root else squares + self.diagonal

    def columns(self, which: np.ndarray) -> np.ndarray:
        found = self.root @ self.root[which].T
        found[which, np.arange(len(which))] += self.diagonal[which]
        return found

    def spread_over(self, columns: np.ndarray, size: int) -> "Inverse":
        """As part of a larger matrix that is zero elsewhere."""
        if len(columns) == size:
            return self
        diagonal, root = np.zeros(size), np.zeros((size, self.root.shape[1]))
        diagonal[columns], root[columns] = self.diagonal, self.root
        return Inverse(diagonal, root, self.condition, self.is_definite)


def eliminate(information: Any, block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns outside a diagonal block, their regressions on it, and what is left of their information."""
    rest = np.delete(np.arange(information.shape[0]), block)
    strip = as_dense(information[rest])
    means = strip[:, block] / information.diagonal()[block]
    return rest, means.T, strip[:, rest] - means @ strip[:, block].T


def invert(information: Any, block: np.ndarray) -> Inverse:
    """The inverse; or, if the matrix is not positive definite, that of a near one which is."""
    scale = information.diagonal()
    diagonal = np.zeros(len(scale))
    if len(block):
        rest, means, remaining = eliminate(information, block)
        part, is_definite = _inverse_root(remaining, scale[rest])
        root = np.empty((len(scale), len(rest)))
        root[rest], root[block] = part, -means @ part
        diagonal[block] = np.abs(1 / scale[block])
        is_definite = is_definite and scale[block].min() > 0
    else:
        root, is_definite = _inverse_root(information, scale)
    inverse = Inverse(diagonal, root, is_definite=is_definite)
    inflations = inverse.variances() * (scale if is_definite else np.abs(scale))
    worst = inflations[inflations.argmax()] if len(scale) else 1.0
    inverse.condition = worst if worst > 0 and (is_definite or scale.all()) else np.inf
    return inverse


def _inverse_root(matrix: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, bool]:
    if not len(matrix):
        return matrix, True
    triangle, failed = lapack.dpotrf(matrix)
    if not failed:
        return lapack.dtrtri(triangle, overwrite_c=True)[0], True
    # Far from a maximum the curvature may have the wrong sign. Flipping it still gives a step uphill.
    units = np.sqrt(np.where(scale == 0, 1, np.abs(scale)))[:, None]
    values, vectors = np.linalg.eigh(np.nan_to_num(matrix / units / units.T))
    return vectors / units / np.sqrt(np.maximum(np.abs(values), _SMALLEST_EIGENVALUE)), False
