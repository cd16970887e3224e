"""The likelihood surface of a linear mixed model, by ML or REML. Its x is (log sigma, the Lambdas' parameters).

For normal rows the Laplace approximation is exact, and W = weights / sigma^2 does not depend on the modes. So Z'WZ
and Z'WX are summed once, and the best coefficients are those of generalised least squares. With V the covariance of
the response, and r^2 the weighted residual sum of squares plus |u|^2,

    -2 loglik = r^2 + log|H| + n log(2 pi sigma^2) - sum(log(weights))

REML integrates over the coefficients too, which adds log|X'V^-1 X| - p log(2 pi).
"""

from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from poisreg.arrays import Floats, Integers, as_dense
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.random_design import log_determinant_slopes
from poisreg.engine.laplace.surface import (
    EXACT_MODES,
    Descent,
    FixedPart,
    LoglikAndScore,
    Point,
    RandomPart,
    Restriction,
    Surface,
    solutions_of,
)
from poisreg.families.gamma_function import LOG_TWO_PI

_ROUNDING = 1e-12  # for each row, whose term in the value is a few units
_STARTING_LOG_SIGMA = -0.35  # half of the variance, with the other half left to the groups


@dataclass(eq=False, kw_only=True)
class LinearPoint(Point):
    sigma: float
    covariance_root: Floats  # R such that RR' is the covariance of beta, (X'V^-1 X)^-1
    shrinkage: Floats  # for each column of R, how far the modes fall as beta moves along it


class LinearSurface(Surface):
    """The response is divided by `unit`, its residual standard deviation, and so are sigma and the Lambdas."""

    def __init__(self, fixed: FixedPart, random: RandomPart, unit: float, is_reml: bool) -> None:
        """The coefficients are beta = origin + `unit` P gamma."""
        super().__init__(fixed, random)
        problem, rows, origin, basis = fixed
        self.unit = unit
        self.is_reml = is_reml
        self.size = 1 + self.roots.size
        self.rounding = _ROUNDING * len(rows)

        # The sums _xx, _xy, _xz, _zy and _zz are X'WX, X'Wy and so on, for the columns XP and the prior weights.
        self._weights = rows.row_weights()
        self._expanded = as_dense(problem.design.expand(basis)["mean"])
        self._response = (rows.y - problem.predictors(origin)(rows)["mean"]) / unit
        self._zz = self.design.cross({("mean", "mean"): self._weights})
        self._xz = self.design.column_sums({"mean": self._weights}, rows, self._expanded)
        self._xx = self._column_products()
        self._sum_response()

        for_each_dimension = LOG_TWO_PI / 2 + np.log(unit)
        self.constant = len(rows) * for_each_dimension - np.log(self._weights).sum() / 2
        # REML's integral is over beta, and the search sees gamma.
        log_jacobian = np.linalg.slogdet(basis[self.estimated]).logabsdet
        self._reml_constant = -len(self.estimated) * for_each_dimension - log_jacobian

    def _column_products(self) -> Floats:
        """X'WX. The basis makes it a multiple of I."""
        return self._weights.sum() * np.eye(self.basis.shape[1])

    def _sum_response(self) -> None:
        weighted = self._weights * self._response
        self._xy = self.rows.transposed_times(weighted).dot(self._expanded)
        self._zy = self.design.transposed_times({"mean": weighted})

    def holding(self, descent: Descent, held: Integers, values: Floats) -> Restriction:
        assert not self.is_reml
        gamma, directions = solutions_of(self.unit * self.basis[held], (values - self.origin[held]).astype(float))
        surface = copy(self)
        surface.origin = self.origin + self.unit * self.basis.dot(gamma)
        surface.basis = self.basis @ directions
        surface._response = self._response - self.rows.times(self._expanded.dot(gamma))
        surface._expanded = self._expanded @ directions
        surface._xz = directions.T @ self._xz
        surface._xx = surface._column_products()
        surface._sum_response()
        return Restriction(surface, descent.point.x, None)

    def coefficient_root(self, descent: Descent) -> Floats:
        """As in lme4, the variances are taken as known. Their estimates are nearly independent of beta."""
        assert isinstance(descent.point, LinearPoint)
        return descent.point.covariance_root / descent.point.sigma

    def effect_changes(self, descent: Descent) -> Floats:
        point = descent.point
        assert isinstance(point, LinearPoint)
        return -self.design.pattern.scaled(point.lambdas, point.shrinkage) / point.sigma

    def at_coefficients(self, point: Point, beta: Floats) -> LoglikAndScore:
        design = self.design
        log_sigma = point.x[0]
        weights = np.exp(-2 * log_sigma) * self._weights
        residuals = (self.rows.y - self.problem.predictors(beta)(self.rows)["mean"]) / self.unit
        u = point.cholesky.solve(design.scaled_sums(point.lambdas, {"mean": weights * residuals}))
        residuals -= design.scaled_times(point.lambdas, u)["mean"]
        value = self._value(log_sigma, weights.dot(np.square(residuals)) + u.dot(u), point.cholesky)
        score = self.problem.design.score({"mean": self.rows.transposed_times(weights * residuals)}) / self.unit
        return LoglikAndScore(-(value + self.constant), score)

    def _value(self, log_sigma: float, sum_of_squares: float, cholesky: Cholesky) -> float:
        """Of maximum likelihood."""
        return float((sum_of_squares + cholesky.log_determinant) / 2 + self.row_count * log_sigma)

    def start(self) -> Floats:
        x = np.zeros(self.size)
        x[0] = _STARTING_LOG_SIGMA + np.log(self._weights.mean()) / 2
        return x

    def at(self, x: Floats, near: Point | None = None, tolerance: float = EXACT_MODES) -> LinearPoint | None:
        design = self.design
        pattern = design.pattern
        log_sigma = x[0]
        precision = np.exp(-2 * log_sigma)
        lambdas = self.roots.lambdas(x[self.root_span])
        cross = {pair: precision * blocks for pair, blocks in self._zz.items()}
        cholesky = design.cholesky(lambdas, cross)
        if cholesky is None:
            return None

        # Generalised least squares, with V^-1 = W - WA H^-1 A'W.
        scaled_xz = pattern.transposed_scaled(lambdas, precision * self._xz)
        modes_of_x = cholesky.solve(scaled_xz)
        modes_of_y = cholesky.solve(pattern.transposed_scaled(lambdas, precision * self._zy))
        root = _inverse_root(precision * self._xx - scaled_xz @ modes_of_x.T)
        if root is None:
            return None
        gamma = root.dot((precision * self._xy - scaled_xz.dot(modes_of_y)).dot(root))
        u = modes_of_y - gamma.dot(modes_of_x)
        residuals = self._response - self.rows.times(self._expanded.dot(gamma))
        residuals -= design.scaled_times(lambdas, u)["mean"]
        scores = precision * self._weights * residuals
        sum_of_squares = scores.dot(residuals) + u.dot(u)

        value = self._value(log_sigma, sum_of_squares, cholesky)
        inverse = cholesky.inverse_on_pattern()
        by_lambdas = log_determinant_slopes(lambdas, cross, inverse)
        pattern.add_outer_products(by_lambdas, -design.transposed_times({"mean": scores}), u)
        df = self.row_count
        shrinkage = root.T @ modes_of_x
        if self.is_reml:
            value += self._reml_constant - np.log(root.diagonal()).sum()
            # The derivative of log|X'V^-1 X| by the Lambdas, from Z'V^-1 XR.
            unexplained = root.T @ (precision * self._xz) - pattern.times(cross, pattern.scaled(lambdas, shrinkage))
            for of_column, shrunk in zip(unexplained, shrinkage, strict=True):
                pattern.add_outer_products(by_lambdas, -of_column, shrunk)
            df -= len(gamma)

        by_roots = self.roots.coordinates(by_lambdas)
        # Scaling sigma and all Lambdas by c adds df log(c) and divides r^2 by c^2, which gives the last derivative.
        by_log_sigma = df - sum_of_squares - by_roots.dot(x[self.root_span])
        if not np.isfinite(value + by_log_sigma):
            return None
        return LinearPoint(
            x=x,
            value=float(value),
            gradient=np.append(by_log_sigma, by_roots),
            beta=self.origin + self.unit * self.basis.dot(gamma),
            lambdas=lambdas,
            u=u,
            cross=cross,
            cholesky=cholesky,
            inverse=inverse,
            sigma=float(self.unit * np.exp(log_sigma)),
            covariance_root=self.unit * self.basis @ root,
            shrinkage=shrinkage,
        )

    def scoring_matrix(self, point: Point) -> Floats:
        matrix = np.zeros((self.size, self.size))
        # The random effects use up tr(I - H^-1) of the rows' degrees of freedom.
        effective_parameters = 0.0
        for grouping, (effect_count, group_count) in enumerate(self.design.pattern.shapes):
            effective_parameters += effect_count * group_count - np.trace(point.inverse[grouping, grouping]).sum()
        matrix[0, 0] = 2 * (self.row_count - effective_parameters)
        matrix[self.root_span, self.root_span] = self.root_information(point)
        return matrix


def _inverse_root(matrix: Floats) -> Floats | None:
    """The triangle R such that RR' is the inverse; None if the matrix is not positive definite."""
    if not len(matrix):
        return matrix
    triangle, failed = lapack.dpotrf(matrix)
    if failed:
        return None
    inverse, _ = lapack.dtrtri(triangle)
    return inverse
