"""Which combinations of the coefficients the data determine."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from poisreg.design.block import Block
from poisreg.engine.cone import sparse_moves
from poisreg.models.model import Model

_MOST_PROBES = 32


def _probes(nulls: list[sparse.csc_array]) -> np.ndarray:
    """The null vectors, mixed with random weights into a few if they are many."""
    null = sparse.hstack(nulls, format="csc")
    count = null.shape[1]
    weights = np.random.default_rng(0).uniform(1, 2, count)
    mixing = sparse.csr_array((weights, (np.arange(count), np.arange(count) % _MOST_PROBES)))
    return np.asarray((null @ mixing).toarray())


def undetermined_rows(model: Model) -> Callable[[Block], list[np.ndarray]] | None:
    """Gives, by predictor, a mask of the rows whose value rests on a coefficient that has no estimate."""
    solution, design = model.solution, model.problem.design
    if not (solution.aliased or solution.limit):
        return None
    aliased = design.raw_with_sizes(_probes([null for _, null in solution.aliased])) if solution.aliased else None
    free = design.raw_with_sizes(_probes([solution.limit.null])) if solution.limit else None

    def visit(block: Block) -> list[np.ndarray]:
        found = [np.zeros(len(block), bool) for _ in design.maps]
        for which, sign in enumerate(model.problem.signs(block)):
            for raws in filter(None, (aliased, free)):
                found[which] |= block.moves(*raws[which]).any(axis=1) & (sign == 0)
            if (limit := solution.limit) and (rows := sign != 0).any():
                along_null = sparse_moves(block[rows], design, which, limit.null)
                found[which][rows] |= np.isnan(limit.ends(sign[rows], along_null))
        return found

    return visit


def combination_estimates(model: Model, combinations: np.ndarray) -> np.ndarray:
    """`combinations @ beta`: infinite where it runs to a limit, and NaN where the data leave it open."""
    solution = model.solution
    values = (combinations @ solution.beta).astype(float)
    nulls = [null for _, null in solution.aliased] + ([solution.limit.null] if solution.limit else [])
    if nulls:
        probes = _probes(nulls)
        values[(np.abs(combinations @ probes) > 1e-9 * (np.abs(combinations) @ np.abs(probes))).any(axis=1)] = np.nan
    if limit := solution.limit:
        moves = combinations @ limit.direction
        moved = np.abs(moves) > model.problem.pins[0].threshold
        values[moved] = limit.ends(moves[moved], combinations[moved] @ limit.null)
    return values
