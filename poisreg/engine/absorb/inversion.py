"""Inverts the Schur complement S of levels.py. Levels that the others make redundant are left out, and get zeros.

A dense inverse costs the cube of the levels. But most firms of a panel exchange workers with only a few others, and
such levels are eliminated first at little cost. The cube is then that of the well-linked core alone.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from poisreg.arrays import Floats, Integers, Mask

# These two are shares of a level's weight.
_NO_PIVOT = 1e-12  # rounding leaves about 1e-14 in place of a 0
_SAFE_PIVOT = 1e-6  # a smaller one is left to the dense method, which takes the large ones first

_FEW_LINKS = 64  # eliminating a level links all its neighbours with each other, which costs the square of their number
_LEAST_SHARE = 0.02  # of the levels; eliminating fewer at once does not repay the pass over the matrix
_SMALL_CORE = 256  # levels, whose dense inverse takes about a millisecond


def root_of_inverse(matrix: Floats, totals: Floats) -> Floats:
    """P such that PP' is the inverse. `totals` are the levels' weights, and `matrix` is overwritten."""
    triangle, kept = _pivoted_cholesky(matrix, totals)
    root = np.zeros((len(matrix), len(kept)))
    if len(kept):
        root[kept], _ = lapack.dtrtri(np.triu(triangle))
    return root


def fill_inverse(inverse: Floats, matrix: sparse.csr_array, totals: Floats, levels: Integers) -> None:
    """Write the inverse of `matrix` into these rows and columns of `inverse`, which must be all zeros.

    Take levels with no links among themselves, so that their block of the matrix is a diagonal D. With B for their
    links to the rest over D, and Z for the inverse of what their elimination leaves, the whole inverse is

        D^-1 + BZB'   -BZ
        -ZB'           Z
    """
    is_eliminated = _loosely_linked(matrix, totals)
    if len(levels) <= _SMALL_CORE or is_eliminated.mean() < _LEAST_SHARE:
        _fill_dense_inverse(inverse, matrix.toarray(), totals, levels)
        return
    is_left = ~is_eliminated
    reciprocals = 1 / matrix.diagonal()[is_eliminated]
    links = matrix[is_eliminated][:, is_left]
    B = sparse.csr_array(sparse.diags_array(reciprocals) @ links)
    of_rest = sparse.csr_array(matrix[is_left][:, is_left] - links.T @ B)
    # A level takes on the rounding of those that are eliminated into it, and so is judged beside their weight too.
    totals_of_rest = totals[is_left] + totals[is_eliminated] @ B**2
    fill_inverse(inverse, of_rest, totals_of_rest, levels[is_left])

    eliminated = levels[is_eliminated]
    minus_B = sparse.csr_array((-B.data, levels[is_left][B.indices], B.indptr), shape=(len(eliminated), len(inverse)))
    inverse[:, eliminated] = np.asarray(minus_B @ inverse).T
    inverse[eliminated] = np.asarray(minus_B @ inverse)  # which now has BZB' too
    inverse[eliminated, eliminated] += reciprocals


def _loosely_linked(matrix: sparse.csr_array, totals: Floats) -> Mask:
    """Levels with few links, of which no two are neighbours. Of two that are, the one with fewer links is taken."""
    link_counts = np.diff(matrix.indptr)
    candidates = np.flatnonzero((link_counts <= _FEW_LINKS) & (matrix.diagonal() > _SAFE_PIVOT * totals))
    costs = np.full(len(totals), np.inf)
    # Ties are broken at random, since in the order of a chain only its first level would win.
    costs[candidates] = link_counts[candidates] + np.random.default_rng(0).random(len(candidates))
    neighbours = matrix[candidates]  # each is among its own
    is_chosen = np.zeros(len(totals), bool)
    is_chosen[candidates] = costs[candidates] == np.minimum.reduceat(costs[neighbours.indices], neighbours.indptr[:-1])
    return is_chosen


def _fill_dense_inverse(inverse: Floats, matrix: Floats, totals: Floats, levels: Integers) -> None:
    triangle, kept = _pivoted_cholesky(matrix, totals)
    if not len(kept):
        return
    of_kept, _ = lapack.dpotri(triangle, overwrite_c=True)
    for column in range(len(kept)):  # LAPACK fills only the upper triangle
        of_kept[column, :column] = of_kept[:column, column]
    inverse[np.ix_(levels[kept], levels[kept])] = of_kept.T  # the same, but in the order of NumPy's memory


def _pivoted_cholesky(matrix: Floats, totals: Floats) -> tuple[Floats, Integers]:
    """The upper triangle, and its levels in order: those that are not redundant. `matrix` is overwritten."""
    root_totals = np.sqrt(np.where(totals > 0, totals, 1))
    matrix /= root_totals
    matrix /= root_totals[:, None]
    if matrix.diagonal().max(initial=0) <= _NO_PIVOT:  # LAPACK would take the first pivot however small
        return np.zeros((0, 0)), np.zeros(0, int)
    triangle, pivots, rank, _ = lapack.dpstrf(matrix.T, _NO_PIVOT, overwrite_a=True)
    kept = pivots[:rank] - 1  # LAPACK counts from 1
    return triangle[:rank, :rank] * root_totals[kept], kept
