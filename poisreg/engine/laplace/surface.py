"""Minus the log-likelihood of a mixed model, as a function of one vector x of all its parameters.

The coordinates are scaled so that a unit of each moves a typical row's predictor by about 1. The search then needs
to know nothing of the data's units. The parameters of the Lambdas come last.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.threads import in_order
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.pattern import CellMatrix
from poisreg.engine.laplace.random_design import RandomDesign
from poisreg.engine.laplace.roots import Roots
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Iterate
from poisreg.errors import FitError

# In standard errors. A forward difference then errs by about 1e-5 of a second derivative, and rounding by less.
_DIFFERENCE = 3e-5
_ERROR_OF_DIFFERENCES = 10 * _DIFFERENCE  # in a Hessian with a unit diagonal
_LOOSE_MODES = 1e-12  # modes that are predicted over so short a way need no Newton step
EXACT_MODES = 1e-20  # a Newton decrement, which leaves the modes ten digits
_THREADS_FROM_ROWS = 20_000  # with fewer, the time is spent in Python, which one thread runs at a time
FLAT = 1e-7  # an eigenvalue of the Hessian with a unit diagonal; a smaller one is the error of the differences


class UndefinedNearby(FitError):
    def __init__(self) -> None:
        super().__init__(
            "The maximum lies where some group's means reach the end of what the link allows, and there the "
            "Laplace approximation does not exist. Use the log or the logit link."
        )


@dataclass(eq=False, kw_only=True)
class Point:
    """The surface at one x."""

    x: Floats
    value: float  # -loglik, up to a constant
    gradient: Floats
    beta: Floats  # over all columns of the design, with the log of any shape
    lambdas: list[Floats]
    u: Floats  # the modes
    cross: CellMatrix  # Z'WZ
    cholesky: Cholesky  # of H
    inverse: CellMatrix  # of H


@dataclass(eq=False)
class Descent:
    """Where a descent ended."""

    point: Point
    curvature: Floats  # the Hessian there if `is_exact`, and else an approximation
    is_exact: bool = False
    converged: bool = False
    history: list[Iterate] = field(default_factory=list)


class LoglikAndScore(NamedTuple):
    loglik: float
    score: Floats  # over all columns of the design


class RandomPart(NamedTuple):
    """Z with standardised effects, and the parameters of their covariance."""

    design: RandomDesign
    roots: Roots
    to_original: list[Floats]  # for each grouping, from its standardised effects to the user's


class FixedPart(NamedTuple):
    """X, with the coordinates of its coefficients: beta = origin + P gamma, where the columns of XP are orthogonal."""

    problem: Problem
    rows: Block  # all of them
    origin: Floats
    basis: Floats  # P, with a row for every column of the design


class Surface(ABC):
    size: int  # of x
    rounding: float  # a bound on that of the values
    threads: int | None = None  # as the user asked
    constant: float  # which the values lack
    has_likelihood: bool = True  # if not, as where a count is a fraction, the values are half a deviance

    def __init__(self, fixed: FixedPart, random: RandomPart) -> None:
        self.problem = fixed.problem
        self.rows = fixed.rows
        self.origin = fixed.origin
        self.basis = fixed.basis
        self.design = random.design
        self.roots = random.roots
        self.to_original = random.to_original
        self.row_count = len(fixed.rows)

    @abstractmethod
    def at(self, x: Floats, near: Point | None = None, tolerance: float = EXACT_MODES) -> Point | None:
        """None where the likelihood is not defined. `near` gives the modes a start, and `tolerance` is theirs."""

    @abstractmethod
    def start(self) -> Floats:
        """The x of the model without random effects."""

    @abstractmethod
    def scoring_matrix(self, point: Point) -> Floats:
        """A positive definite approximation to the Hessian, for a point whose Lambdas are not singular."""

    @abstractmethod
    def holding(self, descent: Descent, held: Integers, values: Floats) -> "Restriction":
        """The likelihood with some coefficients held, and where to start on it, given where `descent` ended."""

    @abstractmethod
    def coefficient_root(self, descent: Descent) -> Floats:
        """R such that RR' is the covariance of beta, at a dispersion of 1."""

    @abstractmethod
    def effect_changes(self, descent: Descent) -> Floats:
        """For each column of R, how b moves as the estimates move along it."""

    @abstractmethod
    def at_coefficients(self, point: Point, beta: Floats) -> LoglikAndScore:
        """At any beta, with the variances of `point`. The likelihood is never REML's."""

    def scoring_step(self, point: Point) -> Floats:
        """The change in beta that is left. It stays near 1 in a predictor that is on its way to infinity."""
        return np.zeros(len(self.basis))

    @property
    def estimated(self) -> Integers:
        """The columns of the design whose coefficients are free."""
        return np.flatnonzero(self.basis.any(axis=1))

    @property
    def root_span(self) -> slice:
        """Of the Lambdas' parameters in x."""
        return slice(self.size - self.roots.size, self.size)

    @property
    def zero_at_boundary(self) -> list[int]:
        """Any other coordinates that, like a standard deviation, have a boundary at 0."""
        return []

    def levelled(self) -> Self:
        """The same likelihood without the spikes of its approximation, if it can have any."""
        return self

    def with_roots(self, roots: Roots) -> Self:
        """The same likelihood, with other parameters for the Lambdas."""
        surface = copy(self)
        surface.size = self.size - self.roots.size + roots.size
        surface.roots = roots
        return surface

    def slopes(self, of: Callable[[Point], Floats], point: Point, curvature: Floats, side: int = 1) -> Floats:
        """The derivatives of `of(point)` by each coordinate, from a short step to one side. The modes must be exact.

        `curvature` says what is short.
        """
        steps = side * _DIFFERENCE / np.sqrt(np.maximum(np.abs(curvature.diagonal()), 1))
        here = of(point)

        def along(coordinate: int) -> Floats:
            x = point.x.copy()
            x[coordinate] += steps[coordinate]
            neighbour = self.at(x, point, _LOOSE_MODES)
            if neighbour is None:
                raise UndefinedNearby
            return (of(neighbour) - here) / steps[coordinate]

        if self.row_count < _THREADS_FROM_ROWS:
            return np.array([along(coordinate) for coordinate in range(self.size)])
        return np.array(list(in_order(along, range(self.size), self.threads)))

    def hessian(self, point: Point, curvature: Floats) -> Floats:
        rises = self.slopes(attrgetter("gradient"), point, curvature)
        hessian = (rises + rises.T) / 2
        if is_positive_definite(hessian):
            return hessian
        # Along a flat ridge, the error of the differences must not pass for a way down.
        scale = np.sqrt(np.maximum(np.abs(hessian.diagonal()), 1))[:, None]
        eigenvalues, eigenvectors = np.linalg.eigh(hessian / scale / scale.T)
        eigenvalues = np.where(eigenvalues > -_ERROR_OF_DIFFERENCES, np.abs(eigenvalues), eigenvalues)
        return (scale * eigenvectors * eigenvalues) @ (scale * eigenvectors).T

    def root_information(self, point: Point) -> Floats:
        """Fisher's information on the Lambdas' parameters, as if each group stood alone.

        It is the sum over the groups of tr(K dSigma K dSigma) / 2, where K = Lambda^-T (I - H^-1) Lambda^-1.
        """
        roots = self.roots
        information = np.zeros((roots.size, roots.size))
        for component, basis, span in zip(roots.components, roots.bases, roots.spans, strict=True):
            learnt = np.eye(component.size)[:, :, None] - component.own_blocks(point.inverse)
            relative = np.linalg.solve(component.of(point.lambdas), basis)
            changes = relative + relative.transpose(0, 2, 1)  # Lambda^-1 dSigma Lambda^-T
            products = np.einsum("abg,jbc->jacg", learnt, changes)
            information[span, span] = np.einsum("jacg,kcag->jk", products, products) / 2
        return information


class Restriction(NamedTuple):
    """The likelihood with some coefficients held."""

    surface: Surface
    start: Floats
    directions: Floats | None  # orthonormal columns, along which x may move; None for all


def is_positive_definite(matrix: Floats) -> bool:
    _, failed = lapack.dpotrf(matrix)
    return not failed


def covariance_root(hessian: Floats) -> Floats:
    """R such that RR' is the inverse. A direction in which the likelihood is flat gets a huge variance."""
    scale = np.sqrt(np.maximum(np.abs(hessian.diagonal()), FLAT))[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(hessian / scale / scale.T)
    return eigenvectors / scale / np.sqrt(np.maximum(np.abs(eigenvalues), FLAT))


def solutions_of(rows: Floats, values: Floats) -> tuple[Floats, Floats]:
    """All x with `rows @ x = values`: the shortest, and orthonormal columns that span their differences."""
    lengths = np.linalg.norm(rows, axis=1)
    orthogonal, triangle = linalg.qr((rows / lengths[:, None]).T)
    count = len(rows)
    along_rows = linalg.solve_triangular(triangle[:count], values / lengths, trans="T") if count else values
    return orthogonal[:, :count].dot(along_rows), orthogonal[:, count:]
