"""The errors of a mixed model's predictions, which allow for the groups' effects or for their variances.

A mean over the population of groups rests on their variances too, and one for the fit's own groups on their effects.
The gradient of such a mean has an entry for each of these, its random part, after those for the parameters. They come
grouping by grouping, as effects x effects for the variances, and as effects x groups for the effects.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, as_dense, row_sizes
from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.errors import ArgumentError
from poisreg.inference.covariance import Covariance
from poisreg.inference.factored import RowFactors, RowVariances
from poisreg.models.model import Model
from poisreg.predictors import Etas

_DIFFERENCE = 1e-3  # a second difference then errs by 1e-7, and its rounding is smaller


@dataclass(eq=False, kw_only=True)
class MixedCovariance(Covariance):
    model: Model

    def df_of(self, combinations: DenseOrSparse) -> Floats | None:
        """What rests on the groups' own effects takes the normal distribution, as their predictions do."""
        if not self.model.family.has_constant_variance:
            return None
        by_parameters, by_random_part = self._in_two_parts(combinations)
        df = self.model.df_of(as_dense(by_parameters))
        return None if df is None else np.where(row_sizes(by_random_part) != 0, np.inf, df)

    def variances_of(self, combinations: DenseOrSparse) -> Floats:
        """The combinations may have a random part."""
        by_parameters, by_random_part = self._in_two_parts(combinations)
        if not by_random_part.shape[1]:
            return super().variances_of(by_parameters)
        random_effects = self.model.random_effects
        assert random_effects
        has_own_groups = self.model.frame.spec.random == "fitted"
        by_grouping = random_effects.effect_changes if has_own_groups else random_effects.covariance_changes
        changes = np.hstack([of_grouping.reshape(len(of_grouping), -1) for of_grouping in by_grouping])
        along_root = by_parameters @ self.right + by_random_part @ changes.T
        variances = self.scale * np.square(along_root).sum(axis=1)
        if has_own_groups:
            variances += random_effects.conditional_variances_of(sparse.csr_array(by_random_part))
        return variances

    def _in_two_parts(self, combinations: DenseOrSparse) -> tuple[DenseOrSparse, DenseOrSparse]:
        size = self.model.parameters.size
        return combinations[:, :size], combinations[:, size:]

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


def rests_on_random_part(model: Model) -> bool:
    """Whether the model's means do. Those of a linear model are the same in a typical group and on average."""
    choice = model.frame.spec.random
    if not model.random_effects or choice == "zero":
        return False
    return choice == "fitted" or not model.family.has_constant_variance


def slopes_by_variance(average: Callable[[Etas], Floats], eta: Etas, block: Block) -> Etas:
    """The derivative of a mean over the groups by each predictor's variance between them.

    For a normal variable that is half the second derivative by its mean.
    """
    slopes: Etas = {}
    for name in {grouping.predictor for grouping in block.groupings}:
        above = average(eta | {name: eta[name] + _DIFFERENCE})
        below = average(eta | {name: eta[name] - _DIFFERENCE})
        slopes[name] = (above - 2 * average(eta) + below) / (2 * _DIFFERENCE**2)
    return slopes


def _changes_in_variances(model: Model, block: Block) -> Etas:
    """Rows x columns: how each row's variance between groups moves along each column of the covariance's root."""
    random_effects = model.random_effects
    assert random_effects
    changes: Etas = {}
    for grouping, of_covariance in zip(block.groupings, random_effects.covariance_changes, strict=True):
        z = grouping.z_matrix()
        of_rows = np.einsum("ai,kab,bi->ik", z, of_covariance, z)  # z' (change of Sigma) z
        changes[grouping.predictor] = changes.get(grouping.predictor, 0) + of_rows
    return changes


def require_errors_of_random_part(model: Model, covariance: Covariance) -> None:
    if covariance.robust and rests_on_random_part(model):
        choice = model.frame.spec.random
        unknowns = "groups' effects" if choice == "fitted" else "variances"
        raise ArgumentError(
            f'random="{choice}" needs the errors of the {unknowns} too, which a given matrix lacks. '
            'Leave out vcov=, or use random="zero".'
        )


def variances_of_average(
    model: Model, covariance: Covariance, block: Block, by_predictors: RowFactors, by_variances: Etas
) -> Floats:
    """Of a mean over all groups, from its derivatives by the fixed predictors and by the variances between groups."""
    if not rests_on_random_part(model):
        return covariance.by_row(model.problem.design)(block, by_predictors)
    require_errors_of_random_part(model, covariance)
    expanded = model.problem.design.expand(covariance.right)
    changes = sum(np.reshape(slope, (-1, 1)) * block.times(expanded[name]) for name, slope in by_predictors.items())
    for name, of_variance in _changes_in_variances(model, block).items():
        changes += by_variances[name][:, None] * of_variance
    return np.square(changes).sum(axis=1)
