"""Which combinations of the coefficients the data determine.

Aliasing and separation leave null vectors: directions in which the coefficients can move without a change in the
likelihood. A combination is estimable if no null vector moves it.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Mask
from poisreg.design.block import Block
from poisreg.engine.absorb.redundancy import NOT_MOVED
from poisreg.models.model import Model
from poisreg.predictors import Predictor

MOST_PROBES = 32  # the matrices that a block forms then stay thin
_MIXTURES = 8  # of more null vectors than that; each costs a product with all rows
_CANCELS = 1e-9  # a sum that is this small beside its terms is their rounding error


def undetermined_rows(model: Model) -> Callable[[Block], dict[Predictor, Mask]] | None:
    """Gives, by predictor, a mask of the rows whose value rests on a coefficient that has no estimate."""
    probes = _probes(model)
    if probes is None and not model.absorbed:
        return None
    design = model.problem.design
    separation = model.solution.separation
    moves_along_probes = design.moves(np.zeros((design.size, 0)) if probes is None else probes)
    moves_with_levels = design.times(_probe_of_levels(model)) if model.absorbed else None

    def undetermined_in(block: Block) -> dict[Predictor, Mask]:
        moves = moves_along_probes(block)
        undetermined = {}
        for predictor, signs in model.problem.limit_signs(block).items():
            is_undetermined = np.count_nonzero(moves[predictor], axis=1) > 0
            if moves_with_levels:
                is_undetermined |= np.abs(moves_with_levels(block)[predictor]) > NOT_MOVED
            is_at_limit = signs != 0
            if separation and is_at_limit.any():
                # Such a row is determined if every direction of recession sends it to the same end.
                free_moves = design.sparse_moves(block[is_at_limit], predictor, separation.free.null)
                is_undetermined[is_at_limit] = np.isnan(separation.limits_of(signs[is_at_limit], free_moves))
            undetermined[predictor] = is_undetermined
        return undetermined

    return undetermined_in


def combination_estimates(model: Model, combinations: DenseOrSparse) -> Floats:
    """`combinations @ beta`: infinite where it runs to a limit, and NaN where the data leave it open."""
    beta = model.solution.beta
    # A shape on its boundary is infinite, and no combination of coefficients has any weight on it.
    estimates = (combinations @ np.where(np.isinf(beta), 0, beta)).astype(float)
    probes = _probes(model)
    if probes is not None:
        is_moved = np.abs(combinations @ probes) > _CANCELS * (_absolute(combinations) @ np.abs(probes))
        estimates[is_moved.any(axis=1)] = np.nan
    if model.absorbed:
        estimates[rests_on_open_levels(model, combinations)] = np.nan
    if separation := model.solution.separation:
        direction = model.problem.directions[-1]
        moves = combinations @ separation.direction
        runs = np.abs(moves) > direction.least_move
        estimates[runs] = separation.limits_of(moves[runs], combinations[runs] @ separation.free.null)
    return estimates


def rests_on_open_levels(model: Model, combinations: DenseOrSparse) -> Mask:
    """Which combinations depend on how a constant is shared among absorbed factors, or on a level without rows."""
    assert model.absorbed
    of_levels = combinations[:, model.absorbed.span]
    sizes = _absolute(of_levels) @ np.ones(of_levels.shape[1])
    if not sizes.any():
        return np.zeros(len(sizes), bool)
    return np.abs(of_levels @ model.absorbed.null_probe) > NOT_MOVED * sizes


def _absolute(matrix: DenseOrSparse) -> DenseOrSparse:
    return np.abs(matrix) if isinstance(matrix, np.ndarray) else sparse.csr_array(abs(matrix))


def _probe_of_levels(model: Model) -> Floats:
    """A random mix of the null vectors of the absorbed factors, which are never listed one by one."""
    assert model.absorbed
    probe = np.zeros(model.parameters.size)
    probe[model.absorbed.span] = model.absorbed.null_probe
    return probe


def _probes(model: Model) -> Floats | None:
    """The null vectors, mixed into a few if they are many. With random weights, no two cancel in a mixture."""
    solution = model.solution
    dependences = [solution.aliased, solution.separation.free if solution.separation else None]
    nulls = [dependence.null for dependence in dependences if dependence]
    if not nulls:
        return None
    null = sparse.hstack(nulls, format="csc")
    vectors = np.arange(null.shape[1])
    weights = np.random.default_rng(0).uniform(1, 2, len(vectors))
    probes = MOST_PROBES if len(vectors) <= MOST_PROBES else _MIXTURES
    mixing = sparse.csr_array((weights, (vectors, vectors % probes)))
    return (null @ mixing).toarray()
