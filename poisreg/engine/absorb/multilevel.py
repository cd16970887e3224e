"""A preconditioner for levels that rows link only through long chains, as when few workers change firms.

A step of conjugate gradients passes information from each level to its neighbours, so a chain takes as many steps as
it is long. Here neighbours are merged into groups, those into larger groups, and so on until few are left. A correction
at every scale at once reaches along the whole chain (aggregation multigrid, in its additive form).
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from poisreg.arrays import Floats, Integers

Preconditioner = Callable[[Floats], Floats]  # multiplies by a rough inverse

_SOLVED_EXACTLY = 500  # levels or groups, whose Cholesky factor takes a few milliseconds


def multilevel(matrix: sparse.csr_array, factor_of_level: Integers) -> Preconditioner:
    """For a positive definite matrix over the levels of some factors. Only levels of one factor are merged."""
    if matrix.shape[0] <= _SOLVED_EXACTLY:
        return _exact(matrix.toarray())
    reciprocals = 1 / matrix.diagonal()
    representatives, members = _groups(matrix, factor_of_level)
    if not len(representatives):
        return lambda residual: reciprocals * residual
    sum_by_group = sparse.csr_array(members.T)
    for_groups = multilevel(sparse.csr_array(sum_by_group @ matrix @ members), factor_of_level[representatives])

    def at_all_scales(residual: Floats) -> Floats:
        return reciprocals * residual + members @ for_groups(sum_by_group @ residual)

    return at_all_scales


def _exact(matrix: Floats) -> Preconditioner:
    units = np.sqrt(matrix.diagonal())
    try:
        triangle = linalg.cho_factor(matrix / units / units[:, None], check_finite=False)
    except linalg.LinAlgError:  # rounding has outweighed the ridge
        return lambda residual: residual / units**2
    return lambda residual: linalg.cho_solve(triangle, residual / units, check_finite=False) / units


def _groups(matrix: sparse.csr_array, factor_of_level: Integers) -> tuple[Integers, sparse.csr_array]:
    """Each level joins its strongest link. Returns a member of each group, and the groups' indicators.

    So a few levels that hang on the rest by a thread become a group of their own, before they are merged with it.
    """
    from scipy.sparse.csgraph import connected_components  # slow to import

    entries = matrix.tocoo()
    is_link = (entries.row != entries.col) & (factor_of_level[entries.row] == factor_of_level[entries.col])
    strengths = sparse.csr_array((np.abs(entries.data) * is_link, matrix.indices, matrix.indptr), shape=matrix.shape)
    strongest = np.maximum.reduceat(strengths.data, matrix.indptr[:-1])  # no row is empty, since each has its diagonal
    is_strongest = (strengths.data == strongest[entries.row]) & (strengths.data > 0)
    linked, first = np.unique(entries.row[is_strongest], return_index=True)  # the first breaks a tie
    partners = entries.col[is_strongest][first]

    graph = sparse.coo_array((np.ones(len(linked)), (linked, partners)), shape=matrix.shape)
    _, labels = connected_components(graph, directed=False)
    _, first_members, groups = np.unique(labels[linked], return_index=True, return_inverse=True)
    members = sparse.csr_array((np.ones(len(linked)), (linked, groups)), shape=(matrix.shape[0], len(first_members)))
    return linked[first_members], members
