"""Which combinations of the coefficients the data determine.

Aliasing and separation leave null vectors: directions in which the coefficients can move without a change in the
likelihood. A combination is estimable if no null vector moves it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Mask, absolute, row_sizes
from poisreg.design.block import Block
from poisreg.engine.absorb.redundancy import NOT_MOVED
from poisreg.engine.rank import Dependence
from poisreg.models.model import Model
from poisreg.predictors import Predictor

MOST_PROBES = 32  # the matrices that a block forms then stay thin
_MIXTURES = 8  # of more null vectors than that; each costs a product with all rows
_CANCELS = 1e-9  # a sum that is this small beside its terms is their rounding error


RowMasks = Callable[[Block], dict[Predictor, Mask]]


def undetermined_rows(model: Model) -> RowMasks | None:
    """Gives, by predictor, a mask of the rows whose value rests on a coefficient that has no estimate."""
    separation = model.solution.separation
    if not (separation or model.solution.aliased or model.absorbed):
        return None
    open_rows = _rows_moved_by(model, _probes(model), model.absorbed.null_probe if model.absorbed else None)
    if not separation:
        return open_rows
    of_levels = model.absorbed.null_probe_of_all_rows if model.absorbed else None
    aliased_rows = _rows_moved_by(model, _mixed([model.solution.aliased]), of_levels)
    design = model.problem.design
    moves_along_free = {name: design.sparse_moves(name, separation.free.null) for name in design.predictors}

    def undetermined_in(block: Block) -> dict[Predictor, Mask]:
        undetermined = open_rows(block)
        for predictor, signs in model.problem.limit_signs(block).items():
            is_at_limit = signs != 0
            if is_at_limit.any():
                # Such a row is determined if every direction of recession sends it to the same end. Any multiple of
                # an aliased direction can be added to those, so a row that one moves could go to either end.
                rows = block[is_at_limit]
                free_moves = moves_along_free[predictor](rows)
                has_open_sign = np.isnan(separation.limits_of(signs[is_at_limit], free_moves))
                undetermined[predictor][is_at_limit] = has_open_sign | aliased_rows(rows)[predictor]
        return undetermined

    return undetermined_in


def _rows_moved_by(model: Model, probes: Floats | None, probe_of_levels: Floats | None) -> RowMasks:
    """Absorbed levels have a single probe of their own, since their null vectors are never listed one by one."""
    design = model.problem.design
    if probes is None:
        probes = np.zeros((design.size, 0))
    moves_along_probes = design.moves(probes)
    sizes = np.abs(probes).sum(axis=1)
    in_any_probe = np.sum([absolute(design.codings[name]) @ sizes[span] for name, span in design.spans.items()], axis=0)
    moves_with_levels = None
    if probe_of_levels is not None:
        change = np.zeros(design.size)
        change[design.levels] = probe_of_levels
        moves_with_levels = design.times(change)

    def moved_in(block: Block) -> dict[Predictor, Mask]:
        # Most probes are about a few levels, so most rows have no column in any of them.
        of_sizes = replace(block, numeric=np.abs(block.numeric), multipliers=np.abs(block.multipliers))
        candidates = np.flatnonzero(of_sizes.times(in_any_probe))
        moved = {name: np.zeros(len(block), bool) for name in design.predictors}
        for name, moves in moves_along_probes(block[candidates]).items():
            moved[name][candidates] = np.count_nonzero(moves, axis=1) > 0
        if moves_with_levels:
            moved["mean"] |= np.abs(moves_with_levels(block)["mean"]) > NOT_MOVED
        return moved

    return moved_in


def combination_estimates(model: Model, combinations: DenseOrSparse) -> Floats:
    """`combinations @ beta`: infinite where it runs to a limit, and NaN where the data leave it open."""
    beta = model.solution.beta
    # A shape on its boundary is infinite, and no combination of coefficients has any weight on it.
    estimates = (combinations @ np.where(np.isinf(beta), 0, beta)).astype(float)
    probes = _probes(model)
    if probes is not None:
        estimates[_is_moved_by(probes, combinations)] = np.nan
    if model.absorbed:
        estimates[rests_on_open_levels(model, combinations)] = np.nan
    if separation := model.solution.separation:
        direction = model.problem.directions[-1]
        moves = combinations @ separation.direction
        runs = np.abs(moves) > direction.least_move
        limits = separation.limits_of(moves[runs], combinations[runs] @ separation.free.null)
        estimates[runs] = np.where(_is_aliased(model, combinations[runs]), np.nan, limits)
    return estimates


def rests_on_open_levels(model: Model, combinations: DenseOrSparse) -> Mask:
    """Which combinations depend on how a constant is shared among absorbed factors, or on a level without rows."""
    assert model.absorbed
    of_levels = combinations[:, model.absorbed.span]
    if not row_sizes(of_levels).any():  # which spares finding the probe
        return np.zeros(of_levels.shape[0], bool)
    return _is_moved_by_levels(model.absorbed.null_probe, of_levels)


def _is_aliased(model: Model, combinations: DenseOrSparse) -> Mask:
    """Which combinations are left open even by all the rows, those at their limit included."""
    is_aliased = np.zeros(combinations.shape[0], bool)
    probes = _mixed([model.solution.aliased])
    if probes is not None:
        is_aliased |= _is_moved_by(probes, combinations)
    if model.absorbed and len(is_aliased):
        is_aliased |= _is_moved_by_levels(model.absorbed.null_probe_of_all_rows, combinations[:, model.absorbed.span])
    return is_aliased


def _is_moved_by(probes: Floats, combinations: DenseOrSparse) -> Mask:
    is_moved = np.abs(combinations @ probes) > _CANCELS * (absolute(combinations) @ np.abs(probes))
    return np.count_nonzero(is_moved, axis=1) > 0


def _is_moved_by_levels(probe: Floats, combinations_of_levels: DenseOrSparse) -> Mask:
    return np.abs(combinations_of_levels @ probe) > NOT_MOVED * row_sizes(combinations_of_levels)


def _probes(model: Model) -> Floats | None:
    """For the null vectors of both aliasing and separation."""
    solution = model.solution
    return _mixed([solution.aliased, solution.separation.free if solution.separation else None])


def _mixed(dependences: list[Dependence | None]) -> Floats | None:
    """Their null vectors, mixed into a few if they are many. With random weights, no two cancel in a mixture."""
    nulls = [dependence.null for dependence in dependences if dependence]
    if not nulls:
        return None
    null = sparse.hstack(nulls, format="csc")
    vectors = np.arange(null.shape[1])
    weights = np.random.default_rng(0).uniform(1, 2, len(vectors))
    probes = MOST_PROBES if len(vectors) <= MOST_PROBES else _MIXTURES
    mixing = sparse.csr_array((weights, (vectors, vectors % probes)))
    return (null @ mixing).toarray()
