"""Estimates that do not exist, because the likelihood rises for ever in some direction.

A Newton step solves the score equations with the means linearised. If it moves no row far towards the
edge where its response lies, those linearised means are valid, which proves that a maximum exists
(Stiemke's lemma). Otherwise the moving rows are set aside until the others give that proof. Any
direction of escape must then leave those others unmoved, and a small linear program decides.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from poisreg.design.block import Block
from poisreg.design.design import as_dense
from poisreg.design.sums import Largest
from poisreg.engine.cone import Cone, sparse_moves
from poisreg.engine.control import Control
from poisreg.engine.estimate import estimate
from poisreg.engine.problem import Pin, Problem
from poisreg.engine.rank import Dependence, null_space
from poisreg.engine.solution import Limit, Solution
from poisreg.engine.stepper import without
from poisreg.errors import FitError

MOVING = 0.01  # below every link's working residual at an edge
_UNMOVED = 1e-6  # for a direction that moves each separated row by 1 or more
_ROUNDS = 50


def take_limits(problem: Problem, solution: Solution, control: Control) -> tuple[Problem, Solution]:
    """The same fit if its maximum exists; else its limit, with the separated rows pinned there."""
    if solution.surely_exists or max(problem.reach(solution.step)[0]) < MOVING:
        return problem, solution
    control = replace(control, maxit=max(control.maxit, Control().maxit))
    suspects, latest, free = problem, solution, None
    for _ in range(_ROUNDS):
        pin = Pin(problem.design.raw(latest.step), MOVING, only_at_edges=True)
        wider = replace(suspects, pins=(*suspects.pins, pin))
        if _pinned_rows(wider) == _pinned_rows(suspects):
            break
        suspects, free = wider, null_space(wider, solution.estimated)
        if not (refit := _refit(suspects, solution, free, control)):
            return problem, solution
        latest = refit
    if free is None or not len(free.aliased):
        return problem, solution
    direction = _escape(suspects, free, solution)
    if direction is None:
        return problem, solution
    # Only now are the separated rows known exactly, and with them the directions that the rest leave free.
    free = null_space(replace(problem, pins=(Pin(problem.design.raw(direction), 0.5),)), solution.estimated)
    direction = free.null @ direction[free.aliased]
    limiting = replace(problem, pins=(_final_pin(problem, direction),))
    final = _refit(limiting, solution, free, control)
    if not final or final.objective > solution.objective + 1e-6 * (1 + abs(solution.objective)):
        return problem, solution
    return limiting, replace(
        final,
        estimated=np.union1d(final.estimated, free.aliased),
        aliased=solution.aliased + final.aliased,
        path=solution.path,
        limit=Limit(direction, free.null, _pinned_rows(limiting), _cone(limiting, free, direction), free.aliased),
    )


def _final_pin(problem: Problem, direction: np.ndarray) -> Pin:
    """Its threshold clears the rounding in the unmoved rows, which is large for a predictor far from its origin."""
    raws = problem.design.raw(direction)

    def visit(block: Block) -> Largest:
        moves = np.concatenate([abs(block.times(raw)) * problem.counted_rows(block, at) for at, raw in enumerate(raws)])
        return Largest(moves.max(initial=0, where=moves < 0.1))

    return Pin(raws, max(_UNMOVED, 4 * float(problem.blocks.reduce(visit))))


def _cone(limiting: Problem, free: Dependence, direction: np.ndarray) -> Cone:
    def visit(block: Block) -> sparse.csr_array:
        found = []
        for which, sign in enumerate(limiting.signs(block)):
            rows = (sign != 0) & limiting.likelihood.informative(block.y, which)
            found.append(sparse.diags_array(sign[rows]) @ sparse_moves(block[rows], limiting.design, which, free.null))
        return _stacked(*found)

    return Cone.of(limiting.blocks.reduce(visit, merge=_stacked), direction[free.aliased])


def _stacked(*parts: sparse.csr_array) -> sparse.csr_array:
    return sparse.vstack(parts, format="csr")


def _pinned_rows(problem: Problem) -> list[int]:
    return list(problem.blocks.reduce(lambda block: [np.count_nonzero(sign) for sign in problem.signs(block)]))


def _refit(problem: Problem, solution: Solution, free: Dependence, control: Control) -> Solution | None:
    start = without(solution.beta, free.aliased, free.null)
    return estimate(problem, np.setdiff1d(solution.estimated, free.aliased), start, control)


def _escape(suspects: Problem, free: Dependence, solution: Solution) -> np.ndarray | None:
    """A direction that moves as many suspects as any can, each by 1 or more, and no other row."""
    design = suspects.design
    # The iterations have usually found one already.
    for guess in (solution.step, solution.beta):
        direction = free.null @ guess[free.aliased].astype(float)
        least, most = _margins(suspects, direction)
        if least > 1e-9 * most:
            return direction / least
    raws = design.raw_with_sizes(free.null)

    def visit(block: Block) -> sparse.csr_array:
        found = []
        for raw, sign in zip(raws, suspects.signs(block), strict=True):
            moves = block[sign != 0].moves(*raw) * sign[sign != 0, None]
            found.append(np.unique(moves[moves.any(axis=1)], axis=0))
        return sparse.csr_array(np.vstack(found))

    moves = suspects.blocks.reduce(visit, merge=_stacked, width=len(free.aliased))
    weights = _widest_escape(moves)
    return None if weights is None else free.null @ weights


def _margins(suspects: Problem, direction: np.ndarray) -> tuple[float, float]:
    """The least and the most that a direction moves a suspect towards its edge."""
    raws = suspects.design.raw(direction)

    def visit(block: Block) -> tuple[Largest, Largest]:
        signs = suspects.signs(block)
        moves = np.concatenate([(block.times(raw) * sign)[sign != 0] for raw, sign in zip(raws, signs, strict=True)])
        return Largest(-moves.min(initial=np.inf)), Largest(moves.max(initial=0))

    least, most = suspects.blocks.reduce(visit)
    return -float(least), float(most)


def _widest_escape(moves: sparse.csr_array) -> np.ndarray | None:
    """Maximise sum(t) over u, subject to 0 <= t <= 1 and t <= moves @ u."""
    from scipy.optimize import linprog

    rows, width = moves.shape
    if not rows:
        return None
    units = as_dense(abs(moves).max(axis=0)).ravel()
    units[units == 0] = 1
    for method in ("highs", "highs-ipm"):
        result = linprog(
            np.concatenate([np.zeros(width), -np.ones(rows)]),
            A_ub=sparse.hstack([-moves @ sparse.diags_array(1 / units), sparse.eye_array(rows)]),
            b_ub=np.zeros(rows),
            bounds=[(None, None)] * width + [(0, 1)] * rows,
            method=method,
        )
        if result.success:
            return result.x[:width] / units if -result.fun > 0.5 else None
    # The program is feasible and bounded, so a failure is the solver's and proves nothing about the data.
    raise FitError(
        "Some estimates seem to run to infinity, but the linear program that decides this failed "
        f"({result.message}). Centre and scale the predictors, or merge rare levels."
    )
