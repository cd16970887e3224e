"""The linear mixed model, by REML or by maximum likelihood, with Satterthwaite's degrees of freedom."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.control import Control
from poisreg.engine.laplace.linear import LinearPoint
from poisreg.engine.laplace.surface import Point, Surface, covariance_root
from poisreg.engine.laplace.surfaces import MixedProblem, linear_surface
from poisreg.errors import DataError
from poisreg.families.family import Family
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.mixed import MixedModel
from poisreg.models.model import Model

_PERFECT_FIT = 1e-4  # of the response's own spread: a search that fails at a smaller sigma was on its way to 0


class Sensitivity(NamedTuple):
    """How the coefficients' covariance depends on the estimated variances, for Satterthwaite's method."""

    root: Floats  # of the coefficients' covariance
    root_slopes: Floats  # its derivative by each variance parameter
    root_of_variances: Floats  # the root of those parameters' own covariance


@dataclass(eq=False, kw_only=True)
class LinearMixedModel(MixedModel):
    @classmethod
    def fit_linear(cls, fixed: Model, control: Control, is_reml: bool) -> Self:
        assert fixed.glm
        if fixed.df.residual == 0 or fixed.glm.deviance == 0:
            raise DataError("The fixed effects fit the response exactly, which leaves no variance to share out.")
        model = cls(fixed.frame, fixed.problem, fixed.solution, control, fixed=fixed, is_reml=is_reml)
        with fixed.frame.blocks.busy():
            _, solution = model._from_fixed_fit()
        model = replace(model, solution=solution)
        if not solution.converged and model.dispersion < _PERFECT_FIT**2 * fixed.dispersion:
            raise DataError(
                "The groups fit the response exactly, so the residual variance is 0 and no maximum exists. "
                "If the response is measured once for each group, keep one row for each and use lm()."
            )
        return model

    def _surface_of(self, mixed: MixedProblem) -> Surface:
        mean_weight = float(mixed.rows.row_weights().mean())
        return linear_surface(mixed, float(np.sqrt(self.fixed.dispersion / mean_weight)), self.is_reml)

    @cached_property
    def family(self) -> Family:
        return self.fixed.family

    @property
    def dispersion(self) -> float:
        """sigma^2."""
        point = self.random_effects.descent.point
        assert isinstance(point, LinearPoint)
        return point.sigma**2

    @property
    def parameter_count(self) -> int:
        return super().parameter_count + 1

    @cached_property
    def by_maximum_likelihood(self) -> Self:
        """REML's likelihood is that of the residuals, which change with the fixed effects. So tests need this fit."""
        return self.fit_linear(self.fixed, self.control, is_reml=False) if self.is_reml else self

    def fitted_to(self, frame: ModelFrame, is_quick: bool = False) -> Self:
        return self.fit_linear(self.fixed.fitted_to(frame), self.control, self.is_reml)

    def df_of(self, combinations: Floats) -> Floats:
        """Satterthwaite's, for each of `combinations @ beta`: 2 v^2 / var(v), where v is its estimated variance."""
        root, root_slopes, root_of_variances = self.sensitivity
        roots = combinations @ root
        slopes = 2 * np.vecdot(combinations @ root_slopes, roots)  # of v, by each variance parameter
        variances = np.vecdot(roots, roots)
        variances_of_variances = np.square(root_of_variances.T @ slopes).sum(axis=0)
        return 2 * np.square(variances) / variances_of_variances

    @cached_property
    def sensitivity(self) -> Sensitivity:
        surface = self.random_effects.surface
        descent = self.random_effects.descent

        def central_slopes(of: Callable[[Point], Floats]) -> Floats:
            above = surface.slopes(of, descent.point, descent.curvature, side=1)
            below = surface.slopes(of, descent.point, descent.curvature, side=-1)
            return (above + below) / 2

        def root_at(point: Point) -> Floats:
            assert isinstance(point, LinearPoint)
            return point.covariance_root

        hessian = central_slopes(attrgetter("gradient"))
        return Sensitivity(root_at(descent.point), central_slopes(root_at), covariance_root((hessian + hessian.T) / 2))
