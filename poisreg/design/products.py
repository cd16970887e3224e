"""The two sums over rows that all products with Z come down to, each in its quickest form."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import cast

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers

SumByCode = Callable[[Floats], Floats]

WIDE = 40  # numeric columns, from which a symmetric product saves more than its square roots cost
_CHUNK_ROWS = 512  # BLAS multiplies thin matrices of this length in place, at twice the speed of longer ones
_FEWEST_CHUNKS = 8  # fewer do not repay the reshaping
_SPARSE_FROM_ROWS = 12_000  # from here it pays that a sparse product releases the GIL, which bincount holds
_LONG_RUN = 32  # consecutive rows with one code; from this average length it is quicker to sum each run first


def inner_products(left: Floats, right: Floats) -> Floats:
    """left @ right.T, for two matrices with a column for each row of the data."""
    rows = left.shape[1]
    are_thin = 0 < len(left) < WIDE and 0 < len(right) < WIDE
    if not are_thin or rows < _FEWEST_CHUNKS * _CHUNK_ROWS:
        return left.dot(right.T)
    chunked_rows = rows - rows % _CHUNK_ROWS
    left_chunks = left[:, :chunked_rows].reshape(len(left), -1, _CHUNK_ROWS).transpose(1, 0, 2)
    right_chunks = right[:, :chunked_rows].reshape(len(right), -1, _CHUNK_ROWS).transpose(1, 2, 0)
    return (left_chunks @ right_chunks).sum(axis=0) + left[:, chunked_rows:] @ right[:, chunked_rows:].T


def sum_by_code(codes: Integers, cells: int) -> SumByCode:
    """Gives the sums of a column within each cell."""
    if len(codes) < _SPARSE_FROM_ROWS:
        return cast("SumByCode", partial(np.bincount, codes, minlength=cells))  # its stub knows only counts
    ends_a_run = codes[:-1] != codes[1:]
    if np.count_nonzero(ends_a_run) * _LONG_RUN < len(codes):
        starts = np.append(0, np.flatnonzero(ends_a_run) + 1)
        return partial(_sum_run_by_run, starts, codes[starts], cells)
    ones, column_starts = _one_entry_in_each_column(len(codes))
    indicators = sparse.csc_array((ones, codes, column_starts), shape=(cells, len(codes)))
    return indicators.__matmul__


def _sum_run_by_run(starts: Integers, codes_of_runs: Integers, cells: int, values: Floats) -> Floats:
    """For rows in the order of their cells. Row by row, each addition to a cell would wait for the one before."""
    return cast("Floats", np.bincount(codes_of_runs, np.add.reduceat(values, starts), cells))


@lru_cache(maxsize=4)
def _one_entry_in_each_column(columns: int) -> tuple[Floats, Integers]:
    return np.ones(columns), np.arange(columns + 1)
