"""Which combinations of the coefficients the data determine."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from poisreg.arrays import Mask
from poisreg.design.block import Block
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_MOST_PROBES = 32


def _probes(nulls: list[sparse.csc_array]) -> np.ndarray:
    """The null vectors, mixed with random weights into a few if they are many."""
    null = sparse.hstack(nulls, format="csc")
    count = null.shape[1]
    weights = np.random.default_rng(0).uniform(1, 2, count)
    mixing = sparse.csr_array((weights, (np.arange(count), np.arange(count) % _MOST_PROBES)))
    return np.asarray((null @ mixing).toarray())


def undetermined_rows(model: Model) -> Callable[[Block], dict[Predictor, Mask]] | None:
    """Gives, by predictor, a mask of the rows whose value rests on a coefficient that has no estimate."""
    nulls = _nulls(model)
    if not nulls:
        return None
    design = model.problem.design
    separation = model.solution.separation
    probe_moves = [design.moves(_probes([null])) for null in nulls]

    def undetermined_in(block: Block) -> dict[Predictor, Mask]:
        moves = [moves_in(block) for moves_in in probe_moves]
        undetermined = {}
        for predictor, signs in model.problem.limit_signs(block).items():
            is_at_limit = signs != 0
            is_open = np.any([each[predictor].any(axis=1) for each in moves], axis=0) & ~is_at_limit
            if separation and is_at_limit.any():
                free_moves = design.sparse_moves(block[is_at_limit], predictor, separation.free.null)
                is_open[is_at_limit] = np.isnan(separation.limits_of(signs[is_at_limit], free_moves))
            undetermined[predictor] = is_open
        return undetermined

    return undetermined_in


def _nulls(model: Model) -> list[sparse.csc_array]:
    """The directions in which the coefficients can move without a change in the likelihood."""
    solution = model.solution
    dependences = [solution.aliased, solution.separation.free if solution.separation else None]
    return [dependence.null for dependence in dependences if dependence]


def combination_estimates(model: Model, combinations: np.ndarray) -> np.ndarray:
    """`combinations @ beta`: infinite where it runs to a limit, and NaN where the data leave it open."""
    solution = model.solution
    # A shape on its boundary is infinite, and no combination of coefficients has any weight on it.
    values = (combinations @ np.where(np.isinf(solution.beta), 0, solution.beta)).astype(float)
    if nulls := _nulls(model):
        probes = _probes(nulls)
        values[(np.abs(combinations @ probes) > 1e-9 * (np.abs(combinations) @ np.abs(probes))).any(axis=1)] = np.nan
    if limit := solution.separation:
        moves = combinations @ limit.direction
        moved = np.abs(moves) > model.problem.directions[0].least_move
        values[moved] = limit.limits_of(moves[moved], combinations[moved] @ limit.free.null)
    return values
