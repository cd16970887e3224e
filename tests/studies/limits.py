"""Separation and aliasing in R's design matrices, by linear programs that share nothing with poisreg's.

Pins say, for each part of a model, which rows' predictors are at -inf (-1) or at inf (1).
"""

import numpy as np
from scipy import linalg, optimize


def _independent(matrix):
    """A mask of the columns that are no combination of earlier ones."""
    padded = np.vstack([matrix, np.zeros(matrix.shape[1])])
    return np.diff([0, *(np.linalg.matrix_rank(padded[:, : k + 1], tol=1e-8) for k in range(matrix.shape[1]))]) > 0


def _used_rows(evidence):
    """A hurdle's count part sees only the positive counts."""
    every = np.ones(len(evidence.y), bool)
    return [evidence.y > 0 if evidence.function == "hurdle" else every, every][: len(evidence.matrices)]


def _movable(matrix, sides):
    """The most rows that one direction sends to their sides while it holds the others still."""
    loose, width = sides != 0, matrix.shape[1]
    if count := loose.sum():
        program = optimize.linprog(
            np.append(np.zeros(width), -np.ones(count)),
            A_ub=np.hstack([-(sides[:, None] * matrix)[loose], np.eye(count)]),
            b_ub=np.zeros(count),
            A_eq=np.hstack([matrix[~loose], np.zeros((len(sides) - count, count))]),
            b_eq=np.zeros(len(sides) - count),
            bounds=[(None, None)] * width + [(0, 1)] * count,
        )
        loose[loose] = program.x[width:] > 0.5
    return sides * loose


def reachable(evidence, pins):
    """Those of `pins` that the coefficients can bring about together."""
    found = [np.zeros(len(evidence.y)) for _ in pins]
    for own, matrix, rows, sides in zip(found, evidence.matrices, _used_rows(evidence), pins, strict=True):
        own[rows] = _movable(matrix[rows], sides[rows])
    return found


def forced_pins(evidence):
    """The rows whose likelihood rises for ever at no cost to any other."""
    y = evidence.y
    positive = np.where(y > 0, 1.0, -1.0)
    if len(evidence.matrices) == 2:
        is_hurdle = evidence.function == "hurdle"
        return reachable(evidence, [-1.0 * (y == is_hurdle), positive if is_hurdle else -positive])
    if evidence.is_proportion and evidence.link != "log":
        return reachable(evidence, [1.0 * (y == 1) - (y == 0)])
    return reachable(evidence, [-1.0 * (y == 0) * (evidence.link == "log")])


def _informative_rows(evidence, pins):
    rows = [used & (own == 0) for used, own in zip(_used_rows(evidence), pins, strict=True)]
    if evidence.function == "zeroinfl":
        # A zero that one part makes certain says nothing about the other.
        return [rows[0] & (pins[1] <= 0), rows[1] & (pins[0] >= 0)]
    return rows


def rank(evidence):
    return sum(_independent(x[rows]).sum() for x, rows in zip(evidence.matrices, _used_rows(evidence), strict=True))


def estimable(evidence):
    """A basis of the coefficients, on the rows short of their limits."""
    rows = _informative_rows(evidence, evidence.pins)
    return np.concatenate([_independent(x[own]) for x, own in zip(evidence.matrices, rows, strict=True)])


def unbounded(evidence, pins):
    """The coefficients, aliased ones aside, that the rows short of their limits do not determine."""
    found = []
    for matrix, used, rows in zip(
        evidence.matrices, _used_rows(evidence), _informative_rows(evidence, pins), strict=True
    ):
        kept = _independent(matrix[used])
        null = linalg.null_space(np.vstack([matrix[rows][:, kept], np.zeros(kept.sum())]), 1e-10)
        kept[kept] = np.abs(null).max(axis=1, initial=0) > 1e-8
        found.append(kept)
    return np.concatenate(found)


def signs_are_possible(evidence, coefficients):
    """Whether some direction with the infinite coefficients' signs takes the pinned rows to their limits."""
    ends = np.cumsum([matrix.shape[1] for matrix in evidence.matrices])
    parts = zip(evidence.matrices, _used_rows(evidence), _informative_rows(evidence, evidence.pins), strict=True)
    for (matrix, used, still), pins, betas in zip(parts, evidence.pins, np.split(coefficients, ends[:-1]), strict=True):
        if not np.isinf(betas).any():
            continue
        pinned = used & (pins != 0)
        bounds = [{np.inf: (1, None), -np.inf: (None, -1)}.get(beta, (None, None)) for beta in betas]
        bounds = [
            bound if is_kept else (0, 0) for bound, is_kept in zip(bounds, _independent(matrix[used]), strict=True)
        ]
        program = optimize.linprog(
            np.zeros(len(betas)),
            A_ub=-(pins[:, None] * matrix)[pinned],
            b_ub=-np.ones(pinned.sum()),
            A_eq=matrix[still],
            b_eq=np.zeros(still.sum()),
            bounds=bounds,
        )
        if not program.success:
            return False
    return True


def coefficients_for(evidence, predictors):
    """Coefficients that give these predictors, offsets aside, in the rows short of their limits."""
    found = []
    for matrix, rows, eta in zip(
        evidence.matrices, _informative_rows(evidence, evidence.pins), predictors, strict=True
    ):
        rows = rows & np.isfinite(eta)
        beta, kept = np.zeros(matrix.shape[1]), _independent(matrix[rows])
        beta[kept] = np.linalg.lstsq(matrix[rows][:, kept], eta[rows])[0]
        found.append(beta)
    return np.concatenate(found)
