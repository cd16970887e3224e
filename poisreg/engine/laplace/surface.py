"""Minus the log-likelihood of a mixed model, as a function of one vector x of all its parameters.

The coordinates are scaled so that a unit of each moves a typical row's predictor by about 1. The search then needs
to know nothing of the data's units. The parameters of the Lambdas come last.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.pattern import CellMatrix
from poisreg.engine.laplace.random_design import RandomDesign
from poisreg.engine.laplace.roots import Roots
from poisreg.errors import FitError

# In standard errors. A forward difference then errs by about 1e-5 of a second derivative, and rounding by less.
_DIFFERENCE = 3e-5
_LOOSE_MODES = 1e-12  # modes that are predicted over so short a way need no Newton step
EXACT_MODES = 1e-20


class UndefinedNearby(FitError):
    def __init__(self) -> None:
        super().__init__(
            "The maximum lies where some group's means reach the end of what the link allows, and there the "
            "Laplace approximation does not exist. Use the log or the logit link."
        )


@dataclass(eq=False)
class Point:
    x: Floats
    value: float  # -loglik, up to a constant
    gradient: Floats
    beta: Floats  # over all columns of the design, with the log of any shape
    lambdas: list[Floats]
    u: Floats  # the modes
    cross: CellMatrix  # Z'WZ
    cholesky: Cholesky  # of H
    inverse: CellMatrix  # of H


class Surface(ABC):
    design: RandomDesign
    roots: Roots
    size: int  # of x
    row_count: int

    @abstractmethod
    def at(self, x: Floats, near: Point | None = None, tolerance: float = EXACT_MODES) -> Point | None:
        """None where the likelihood is not defined. `near` gives the modes a start, and `tolerance` is theirs."""

    @abstractmethod
    def start(self) -> Floats:
        """The x of the model without random effects."""

    @abstractmethod
    def scoring_matrix(self, point: Point) -> Floats:
        """A positive definite approximation to the Hessian, for a point whose Lambdas are not singular."""

    @property
    def root_span(self) -> slice:
        """Of the Lambdas' parameters in x."""
        return slice(self.size - self.roots.size, self.size)

    @property
    def zero_at_boundary(self) -> list[int]:
        """Any other coordinates that, like a standard deviation, have a boundary at 0."""
        return []

    def with_roots(self, roots: Roots) -> Self:
        """The same likelihood, with other parameters for the Lambdas."""
        surface = copy(self)
        surface.size = self.size - self.roots.size + roots.size
        surface.roots = roots
        return surface

    def neighbours(self, point: Point, curvature: Floats, side: int = 1) -> Iterator[tuple[float, Point]]:
        """For each coordinate, a short step along it and the point there. `curvature` says what is short."""
        steps = side * _DIFFERENCE / np.sqrt(np.maximum(np.abs(curvature.diagonal()), 1))
        for coordinate, step in enumerate(steps.tolist()):
            x = point.x.copy()
            x[coordinate] += step
            neighbour = self.at(x, point, _LOOSE_MODES)
            if neighbour is None:
                raise UndefinedNearby
            yield step, neighbour

    def hessian(self, point: Point, curvature: Floats) -> Floats:
        """By differences of the gradient, from a point whose modes are exact."""
        rises = [(neighbour.gradient - point.gradient) / step for step, neighbour in self.neighbours(point, curvature)]
        return (np.array(rises) + np.array(rises).T) / 2

    def root_information(self, point: Point) -> Floats:
        """Fisher's information on the Lambdas' parameters, as if each group stood alone.

        It is the sum over the groups of tr(K dSigma K dSigma) / 2, where K = Lambda^-T (I - H^-1) Lambda^-1.
        """
        roots = self.roots
        information = np.zeros((roots.size, roots.size))
        for component, basis, span in zip(roots.components, roots.bases, roots.spans, strict=True):
            blocks = point.inverse[component.grouping, component.grouping][component.effects, component.effects]
            learnt = np.eye(component.size)[:, :, None] - blocks
            relative = np.linalg.solve(component.of(point.lambdas), basis)
            changes = relative + relative.transpose(0, 2, 1)  # Lambda^-1 dSigma Lambda^-T
            products = np.einsum("abg,jbc->jacg", learnt, changes)
            information[span, span] = np.einsum("jacg,kcag->jk", products, products) / 2
        return information
