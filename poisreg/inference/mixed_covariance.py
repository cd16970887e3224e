"""The errors of a mixed model's predictions, which allow for the groups' effects or for their variances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.engine.laplace.surface import covariance_root
from poisreg.errors import ArgumentError
from poisreg.inference.covariance import Covariance
from poisreg.inference.factored import RowFactors, RowVariances
from poisreg.models.model import Model
from poisreg.models.random_effects import population_sds
from poisreg.predictors import Etas

_DIFFERENCE = 1e-3  # a second difference then errs by 1e-7, and its rounding is smaller


@dataclass(eq=False, kw_only=True)
class MixedCovariance(Covariance):
    model: Model

    def df_of(self, combinations: Floats) -> Floats | None:
        return self.model.df_of(combinations)

    def by_row(self, design: Design) -> RowVariances:
        """A row's own group adds the variance of its effects given the data, and they move with the estimates.

        A higher intercept, say, comes with lower effects for all groups (Kass and Steffey, 1989).
        """
        of_fixed_effects = super().by_row(design)
        random_effects = self.model.random_effects
        assert random_effects
        if self.model.frame.spec.random != "fitted":
            return of_fixed_effects
        expanded = design.expand(self.right)

        def variances(block: Block, gradients: RowFactors) -> Floats:
            if not block.groupings:
                return of_fixed_effects(block, gradients)
            factors: Etas = {name: np.broadcast_to(gradient, len(block)) for name, gradient in gradients.items()}
            changes = sum(factor * block.times(expanded[name]).T for name, factor in factors.items())
            for grouping, effect_changes in zip(block.groupings, random_effects.effect_changes, strict=True):
                if grouping.predictor in factors:
                    changes += factors[grouping.predictor] * np.array([grouping.times(b) for b in effect_changes])
            through_estimates = self.scale * np.square(changes).sum(axis=0)
            return through_estimates + random_effects.conditional_variances(block.groupings, factors)

        return variances


def slopes_by_variance(average: Callable[[Etas], Floats], eta: Etas, block: Block) -> Etas:
    """The derivative of a mean over the groups by each predictor's variance between them.

    For a normal variable that is half the second derivative by its mean.
    """
    slopes: Etas = {}
    for name in {grouping.predictor for grouping in block.groupings}:
        above, below = (average(eta | {name: eta[name] + shift}) for shift in (_DIFFERENCE, -_DIFFERENCE))
        slopes[name] = (above - 2 * average(eta) + below) / (2 * _DIFFERENCE**2)
    return slopes


def changes_in_variances(model: Model, block: Block) -> Etas:
    """Rows x columns: how each row's variance between groups moves along each column of the covariance's root."""
    random_effects = model.random_effects
    assert random_effects
    x = random_effects.descent.point.x
    changes: dict[str, list[Floats]] = {}
    for step in covariance_root(random_effects.descent.curvature).T:
        # A variance is quadratic in x, so a central difference of any length is exact.
        above, below = (population_sds(block.groupings, random_effects.roots_at(x + side * step)) for side in (1, -1))
        for name in above:
            changes.setdefault(name, []).append((np.square(above[name]) - np.square(below[name])) / 2)
    return {name: np.transpose(changes[name]) for name in above}


def variances_of_average(
    model: Model, covariance: Covariance, block: Block, by_predictors: RowFactors, by_variances: Etas
) -> Floats:
    """Of a mean over all groups, from its derivatives by the fixed predictors and by the variances between groups."""
    if model.family.has_constant_variance:  # the variances have no bearing on that mean
        return covariance.by_row(model.problem.design)(block, by_predictors)
    if covariance.robust:
        raise ArgumentError('random="average" needs the errors of the variances too, which a given matrix lacks.')
    expanded = model.problem.design.expand(covariance.right)
    changes = sum(np.reshape(slope, (-1, 1)) * block.times(expanded[name]) for name, slope in by_predictors.items())
    for name, of_variance in changes_in_variances(model, block).items():
        changes += by_variances[name][:, None] * of_variance
    return np.square(changes).sum(axis=1)
