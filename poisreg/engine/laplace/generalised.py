"""The likelihood surface of a generalised linear mixed model. Its x is (gamma, kappa, the Lambdas' parameters).

The coefficients are beta = origin + P gamma, where the columns of XP are orthogonal. A shape such as theta has its
boundary at infinity, so it is written as 1 / theta = sinh(kappa)^2. Near 0, kappa is the standard deviation of the
gamma mixture and has its boundary there, like any other. Far from 0 it is linear in log(theta).
"""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from poisreg.arrays import Floats, Integers, as_dense
from poisreg.design.groupings import added
from poisreg.engine.laplace.approximation import Approximation, Laplace
from poisreg.engine.laplace.row_likelihoods import RowLikelihood
from poisreg.engine.laplace.surface import (
    EXACT_MODES,
    Descent,
    FixedPart,
    LoglikAndScore,
    Point,
    RandomPart,
    Restriction,
    Surface,
    covariance_root,
    solutions_of,
)
from poisreg.predictors import Etas, entry

_LEAST_EXTRA_VARIANCE = 1e-10  # a share of a count's variance; below it the score of the shape loses its digits
_FARTHEST_GUESS = 0.3  # for a variance parameter, beyond which a quadratic approximation says little
_ROUNDING = 1e-15  # of the information's largest eigenvalue; separation leaves true ones that are nearly as small
_LEAST_STARTING_KAPPA = 0.1  # at 0 the slope is 0, so the search could not leave


class ShapeCoordinate(NamedTuple):
    """From kappa to the log of a shape, and back."""

    column: int  # of its log, in the design
    side: float  # of its boundary: 1 where that is at infinity, and -1 where it is at 0
    least_kappa: float  # a smaller one counts as this, unless it is 0

    @classmethod
    def of(cls, column: int, boundary: float, mean_count: float) -> "ShapeCoordinate":
        return cls(column, float(np.sign(boundary)), float(np.sqrt(_LEAST_EXTRA_VARIANCE / max(mean_count, 1))))

    def log_shape(self, kappa: float) -> float:
        if not kappa:
            return self.side * np.inf
        return float(-2 * self.side * np.log(np.sinh(max(abs(kappa), self.least_kappa))))

    def slope(self, kappa: float) -> float:
        """Of the log shape by kappa. Below `least_kappa` it makes the gradient fall in a line to 0."""
        size = max(abs(kappa), self.least_kappa)
        return float(-2 * self.side / np.tanh(size) * kappa / size)

    def kappa(self, log_shape: float) -> float:
        return float(np.arcsinh(np.exp(-self.side * log_shape / 2)))


@dataclass(eq=False, kw_only=True)
class LaplacePoint(Point):
    fixed: Etas  # X beta plus the offset
    approximation: Approximation


class GeneralisedSurface(Surface):
    def __init__(
        self,
        fixed: FixedPart,
        random: RandomPart,
        likelihood: RowLikelihood,
        integral: Laplace,
        shape: ShapeCoordinate | None,
    ) -> None:
        super().__init__(fixed, random)
        self.likelihood = likelihood
        self.integral = integral
        self.shape = shape
        self.rounding = self.likelihood.rounding
        self.coefficient_count = self.basis.shape[1]
        self.size = self.coefficient_count + (1 if self.shape else 0) + self.roots.size
        expanded = self.problem.design.expand(self.basis)
        self._expanded: Etas = {name: as_dense(part) for name, part in expanded.items() if name != "dispersion"}

        self._fixed_at_origin = self.problem.predictors(self.origin)(self.rows)
        eta = self._fixed_at_origin
        loglik = self.problem.likelihood.loglik(self.rows, eta)
        self.has_likelihood = bool(np.isfinite(loglik))
        if not self.has_likelihood:
            loglik = -self.problem.likelihood.objective(self.rows, eta) / 2
        self.constant = self.likelihood.at(eta).loglik - loglik

    @property
    def zero_at_boundary(self) -> list[int]:
        return [self.coefficient_count] if self.shape else []

    def levelled(self) -> Self:
        surface = copy(self)
        surface.integral = copy(self.integral)
        surface.integral.is_levelled = True
        return surface

    def start(self) -> Floats:
        x = np.zeros(self.size)
        if self.shape:
            x[self.coefficient_count] = max(self.shape.kappa(self.origin[self.shape.column]), _LEAST_STARTING_KAPPA)
        return x

    def at(self, x: Floats, near: Point | None = None, tolerance: float = EXACT_MODES) -> LaplacePoint | None:
        assert near is None or isinstance(near, LaplacePoint)
        gamma = x[: self.coefficient_count]
        beta = self.origin + self.basis.dot(gamma)
        if near is None:
            fixed = self._moved(self._fixed_at_origin, gamma)
        else:
            fixed = self._moved(near.fixed, gamma - near.x[: self.coefficient_count])
        if self.shape:
            kappa = x.item(self.coefficient_count)
            beta[self.shape.column] = self.shape.log_shape(kappa)
            fixed["dispersion"] = np.array([beta[self.shape.column]], dtype=float)
        lambdas = self.roots.lambdas(x[self.root_span])
        laplace = self.integral.at(fixed, lambdas, near.approximation if near else None, tolerance)
        if laplace is None:
            return None

        by_gamma = sum(
            self.rows.transposed_times(laplace.by_fixed[name]).dot(part) for name, part in self._expanded.items()
        )
        by_kappa = [laplace.by_fixed["dispersion"].sum() * self.shape.slope(kappa)] if self.shape else []
        gradient = np.concatenate([by_gamma, by_kappa, self.roots.coordinates(laplace.by_lambdas)])
        if not np.isfinite(laplace.value + gradient.sum()):
            return None
        return LaplacePoint(
            x=x,
            value=laplace.value,
            gradient=gradient,
            beta=beta,
            lambdas=lambdas,
            u=laplace.u,
            cross=laplace.cross,
            cholesky=laplace.cholesky,
            inverse=laplace.inverse,
            fixed=fixed,
            approximation=laplace,
        )

    def _moved(self, fixed: Etas, change: Floats) -> Etas:
        """The fixed predictors after a change in gamma.

        Computed anew from columns that lie far from 0, they would add rounding to every difference of the surface.
        """
        if not change.any():
            return dict(fixed)
        moved: Etas = {}
        for name, part in self._expanded.items():
            moved[name] = self.rows.times(part.dot(change))
            moved[name] += fixed[name]
        return moved

    def holding(self, descent: Descent, held: Integers, values: Floats) -> Restriction:
        count = self.coefficient_count
        x = descent.point.x
        held_by_x = np.zeros((len(held), self.size))
        held_by_x[:, :count] = self.basis[held]
        shift, directions = solutions_of(held_by_x, (values - descent.point.beta[held]).astype(float))
        # The other parameters start at the minimum of the quadratic approximation.
        root = directions @ covariance_root(directions.T @ descent.curvature @ directions)
        shift -= root.dot(descent.curvature.dot(shift).dot(root))
        shift[count:] = shift[count:].clip(-_FARTHEST_GUESS, _FARTHEST_GUESS)
        return Restriction(self, x + shift, directions)

    def coefficient_root(self, descent: Descent) -> Floats:
        count = self.coefficient_count
        root_of_x = covariance_root(descent.curvature)
        root = self.basis @ root_of_x[:count]
        if self.shape:
            root[self.shape.column] = self.shape.slope(descent.point.x.item(count)) * root_of_x[count]
        return root

    def effect_changes(self, descent: Descent) -> Floats:
        pattern = self.design.pattern
        slopes = self.slopes(lambda point: pattern.scaled(point.lambdas, point.u), descent.point, descent.curvature)
        return covariance_root(descent.curvature).T @ slopes

    def at_coefficients(self, point: Point, beta: Floats) -> LoglikAndScore:
        fixed = self.problem.without_directions().predictors(beta)(self.rows)
        laplace = self.integral.at(fixed, point.lambdas, None, EXACT_MODES)
        if laplace is None:
            return LoglikAndScore(-np.inf, np.full(len(beta), np.nan))
        sums = {name: self.rows.transposed_times(values) for name, values in laplace.by_fixed.items()}
        loglik = -(laplace.value + self.constant) if self.has_likelihood else -np.inf
        return LoglikAndScore(float(loglik), -self.problem.design.score(sums))

    def scoring_step(self, point: Point) -> Floats:
        gradient = point.gradient[: self.coefficient_count]
        step, *_ = np.linalg.lstsq(self._coefficient_information(point), gradient, rcond=_ROUNDING)
        return -self.basis.dot(step)

    def scoring_matrix(self, point: Point) -> Floats:
        assert isinstance(point, LaplacePoint)
        matrix = np.zeros((self.size, self.size))
        count = self.coefficient_count
        matrix[:count, :count] = self._coefficient_information(point)
        if self.shape:
            # The variance of the score, from each row's square; a weight counts once and not squared.
            scores = point.approximation.scores["dispersion"] * self.shape.slope(point.x.item(count))
            matrix[count, count] = (np.square(scores) / self.rows.row_weights()).sum()
        matrix[self.root_span, self.root_span] = self.root_information(point)
        return matrix

    def _coefficient_information(self, point: Point) -> Floats:
        """X'V^-1 X, where V^-1 = W - WA H^-1 A'W."""
        assert isinstance(point, LaplacePoint)
        eta = added(point.fixed, self.design.scaled_times(point.lambdas, point.u))
        information = self.likelihood.at(eta).information
        count = self.coefficient_count
        without_effects: Floats = np.zeros((count, count))  # X'WX
        layout = self.rows.layout
        for (a, b), weights in information.items():
            if "dispersion" not in (a, b):
                product = self._expanded[a].T @ as_dense(layout.assemble(self.rows.cross(weights)) @ self._expanded[b])
                without_effects = without_effects + (product if a == b else product + product.T)
        sums: Floats = np.zeros((count, self.design.pattern.size))  # X'WZ
        for name, part in self._expanded.items():
            weights_by_predictor = {other: entry(information, other, name) for other in self.design.predictors}
            sums += self.design.column_sums(weights_by_predictor, self.rows, part)
        scaled = self.design.pattern.transposed_scaled(point.lambdas, sums)
        return without_effects - scaled @ point.cholesky.solve(scaled).T
