"""Names for the kinds of array that the package passes around, and a few operations on them."""

from typing import TypeAlias, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.floating]
Integers: TypeAlias = NDArray[np.integer]  # positions, or the codes of a factor
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = sparse.csr_array | sparse.csc_array
DenseOrSparse: TypeAlias = Floats | Sparse


def as_dense(matrix: DenseOrSparse) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def absolute(matrix: DenseOrSparse) -> DenseOrSparse:
    return np.abs(matrix) if isinstance(matrix, np.ndarray) else sparse.csr_array(abs(matrix))


def row_sizes(matrix: DenseOrSparse) -> Floats:
    """The sum of each row's absolute values. It is 0 only if they all are, and finite only if they all are."""
    return absolute(matrix) @ np.ones(matrix.shape[1])


def merged_triangle(*matrices: Floats) -> Floats:
    """The R of the QR of matrices stacked on each other. The Rs of the parts of a matrix merge into its own."""
    return cast("Floats", np.linalg.qr(np.vstack(matrices), mode="r"))  # NumPy declares a pair for every mode


def numbers_or_none(values: object, dimensions: int) -> Floats | None:
    """What a user gave as an array of at least so many dimensions, or None if it holds anything but numbers."""
    try:
        return np.array(values, dtype=float, ndmin=dimensions)
    except (TypeError, ValueError):
        return None


def with_nan_for(matrix: Floats, is_unknown: Mask) -> Floats:
    """A symmetric matrix with NaN in these rows and columns. It is changed in place."""
    if is_unknown.any():
        matrix[is_unknown] = np.nan
        matrix[:, is_unknown] = np.nan
    return matrix
