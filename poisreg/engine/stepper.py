"""Finds the next step from a point: normal equations if they are safe, else rank and a basis first."""

from dataclasses import dataclass
from functools import partial
from math import isfinite

import numpy as np
from scipy import sparse

from poisreg.design.block import Block
from poisreg.design.products import WIDE
from poisreg.engine.basis import Basis
from poisreg.engine.inverse import WELL_CONDITIONED, Inverse, invert
from poisreg.engine.problem import Problem
from poisreg.engine.rank import null_space, orthonormal_basis

_ROUGHLY_CONDITIONED = 30.0
_LEAST_WEIGHT = 1e-200
_STALE = 1e-6  # once the weights have shrunk so far, a basis and its `scale` no longer describe them


@dataclass(eq=False, slots=True)
class Point:
    beta: np.ndarray
    objective: float
    step: np.ndarray
    gain: float  # the fall in the objective that the step promises
    scale: np.ndarray  # the information's diagonal
    inverse: Inverse
    columns: np.ndarray
    is_rough: bool
    least_weight: float

    @property
    def noise(self) -> float:
        """The gain that rounding alone would promise."""
        return 1e-29 * float(self.scale @ np.square(self.beta[self.columns]))


class Stepper:
    """Keeps what it learns of the design from one point to the next."""

    def __init__(self, problem: Problem, columns: np.ndarray) -> None:
        self.problem, self.columns = problem, columns
        self.design = problem.design.select(columns)
        self.basis: Basis | None = None
        self.knows_rank = False
        self.gains_from_rough = problem.design.layout.dense >= WIDE and not problem.blocks.is_small
        self.scale = np.empty(0)  # the information's diagonal when the basis was set
        self.aliased: list[tuple[np.ndarray, sparse.csc_array]] = []

    def at(self, beta: np.ndarray, cold: bool = False, ceiling: float = np.inf, rough: bool = False) -> Point | None:
        """The point at `beta`, or None if its objective is invalid or above `ceiling`.

        `rough` allows an information matrix in single precision, which is enough to steer by.
        """
        examined = False
        while True:
            rough &= self.gains_from_rough
            objective, score, information, least_weight = self.problem.sums(beta, self.design, self.basis, cold, rough)
            scale = information.diagonal()
            if not (objective <= ceiling and isfinite(objective + (0 if rough else scale.dot(score)))):
                return None
            inverse = invert(information, (self.basis or self).design.diagonal)
            if self.basis and not examined and np.abs(scale[len(self.basis.design.diagonal) :]).min(initial=1) < _STALE:
                inverse.condition = np.inf
            if examined or inverse.condition < (_ROUGHLY_CONDITIONED if rough else WELL_CONDITIONED):
                break
            if not (rough or self.knows_rank):
                beta = self._drop_aliased(beta)
            elif not rough:
                self._set_basis(None if cold else beta)
                # Huge coefficients that nearly cancel need more digits than a double has.
                beta, examined = beta.astype(np.longdouble), True
            self.gains_from_rough = False
        step = inverse.solve(score)
        gain = float(step.dot(score))
        if self.basis:
            step, inverse = self.basis.back @ step, self.basis.restored(inverse)
            scale = self.scale
        if len(step) < len(beta):
            step = np.bincount(self.columns, step, len(beta))
        return Point(beta, objective, step, gain, scale, inverse, self.columns, rough, least_weight)

    def _drop_aliased(self, beta: np.ndarray) -> np.ndarray:
        self.knows_rank, found = True, null_space(self.problem, self.columns)
        if not len(found.aliased):
            return beta
        self.aliased.append(found)
        self.columns = np.setdiff1d(self.columns, found.aliased)
        self.design = self.problem.design.select(self.columns)
        return without(beta, *found)

    def _set_basis(self, beta: np.ndarray | None) -> None:
        problem, design = self.problem, self.design
        derivatives = problem.derivatives(beta)

        def weigh(block: Block, which: int) -> np.ndarray:
            return np.abs(derivatives(block)[2][which][which]) + _LEAST_WEIGHT * problem.counted_rows(block, which)

        found = [
            orthonormal_basis(design.predictor(which), problem.blocks, partial(weigh, which=which))
            for which in range(len(design.maps))
        ]
        lengths = np.concatenate([own for _, own in found])
        self.basis, self.scale = Basis.of(design, [basis for basis, _ in found], lengths), np.square(lengths)


def without(beta: np.ndarray, aliased: np.ndarray, null: sparse.csc_array) -> np.ndarray:
    """Coefficients with the same predictors that are zero at the aliased columns."""
    moved = beta - null @ beta[aliased]
    moved[aliased] = 0
    return moved
