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
_GROUP_SIZE = 6  # on average; larger groups make fewer scales, but fit a smooth error less well


def multilevel(matrix: sparse.csr_array, factor_of_level: Integers) -> Preconditioner:
    """For a positive definite matrix over the levels of some factors. Only levels of one factor are merged."""
    if matrix.shape[0] <= _SOLVED_EXACTLY:
        return _exact(matrix.toarray())
    reciprocals = 1 / matrix.diagonal()
    seeds, members = _groups(matrix, factor_of_level)
    if not len(seeds):
        return lambda residual: reciprocals * residual
    sum_by_group = sparse.csr_array(members.T)
    for_groups = multilevel(sparse.csr_array(sum_by_group @ matrix @ members), factor_of_level[seeds])
    return lambda residual: reciprocals * residual + members @ for_groups(sum_by_group @ residual)


def _exact(matrix: Floats) -> Preconditioner:
    units = np.sqrt(matrix.diagonal())
    try:
        triangle = linalg.cho_factor(matrix / units / units[:, None], check_finite=False)
    except linalg.LinAlgError:  # rounding has outweighed the ridge
        return lambda residual: residual / units**2
    return lambda residual: linalg.cho_solve(triangle, residual / units, check_finite=False) / units


def _groups(matrix: sparse.csr_array, factor_of_level: Integers) -> tuple[Integers, sparse.csr_array]:
    """Some levels are drawn as seeds, and each level joins the nearest. Returns them, and the groups' indicators."""
    from scipy.sparse.csgraph import dijkstra  # slow to import

    links = sparse.triu(matrix, 1, format="coo")
    is_link = (factor_of_level[links.row] == factor_of_level[links.col]) & (links.data != 0)
    ends = (links.row[is_link], links.col[is_link])
    resistances = sparse.csr_array((1 / np.abs(links.data[is_link]), ends), shape=matrix.shape)
    linked = np.unique(np.concatenate(ends))
    seeds = np.sort(np.random.default_rng(0).choice(linked, len(linked) // _GROUP_SIZE, replace=False))
    if not len(seeds):
        return seeds, sparse.csr_array((matrix.shape[0], 0))

    _, _, nearest = dijkstra(resistances, directed=False, indices=seeds, return_predecessors=True, min_only=True)
    reached = np.flatnonzero(nearest >= 0)
    places = (reached, np.searchsorted(seeds, nearest[reached]))
    return seeds, sparse.csr_array((np.ones(len(reached)), places), shape=(matrix.shape[0], len(seeds)))
