"""The two sums over rows that all products come down to, each in its quickest form."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from scipy import sparse

Tally = Callable[[np.ndarray], np.ndarray]

_SPARSE_FROM = 12_000  # rows
WIDE = 40  # dense columns, from which a symmetric product saves more than its square roots cost
_CHUNK = 512  # rows


def row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right.T. In short chunks BLAS multiplies thin matrices in place, at twice the speed."""
    if left.shape[1] < 8 * _CHUNK and len(left) < WIDE:
        return left.dot(right.T)
    if not (0 < len(left) < WIDE and 0 < len(right) < WIDE):
        return left @ right.T
    whole = left.shape[1] // _CHUNK * _CHUNK
    chunks = [side[:, :whole].reshape(len(side), -1, _CHUNK).transpose(1, 0, 2) for side in (left, right)]
    return (chunks[0] @ chunks[1].transpose(0, 2, 1)).sum(axis=0) + left[:, whole:] @ right[:, whole:].T


@lru_cache(maxsize=4)
def _one_in_each_column(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(rows), np.arange(rows + 1)


def tally_by(codes: np.ndarray, cells: int) -> Tally:
    """Gives the sums of a column by code. bincount holds the GIL, so long blocks use a sparse product."""
    if len(codes) < _SPARSE_FROM:
        return partial(np.bincount, codes, minlength=cells)
    ones, starts = _one_in_each_column(len(codes))
    return sparse.csc_array((ones, codes, starts), shape=(cells, len(codes))).__matmul__
