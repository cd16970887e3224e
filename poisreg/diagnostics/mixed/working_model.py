"""The linear mixed model that approximates a fit in one of its predictors.

Each row has a working response with the variance 1 / w, as in IRLS. The predictor is X beta + A u, where A = Z Lambda,
u is standard normal and nothing is known of beta. So the working responses have the covariance V = 1 / w + AA'.
Their precision beside X, which is REML's, is K = W - WCW, where C is the covariance of the fitted predictors.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, as_dense
from poisreg.design.block import Block
from poisreg.design.groupings import Grouping
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.pattern import CellMatrix, sandwiched
from poisreg.engine.laplace.random_design import RandomDesign
from poisreg.engine.laplace.roots import standardised, symmetric_power
from poisreg.frame.groupings import GroupingColumns
from poisreg.models.model import Model
from poisreg.predictors import Predictor

# Each variance is raised by this share of what a group's own rows leave unknown, so that every Lambda has an inverse.
_LEAST_RELIABILITY = 1e-4
_RIDGE = 1e-8  # of one row's information; it keeps a coefficient that no row bears on from an infinite variance
_COLUMNS_AT_ONCE = 16  # of X, so that it is never written out whole


@dataclass(frozen=True, eq=False)
class WorkingDesign:
    """X and Z. Each list here and in `WorkingModel` has an entry for each grouping, in the order of `random`."""

    predictor: Predictor
    rows: Block
    fixed: Floats  # X is `rows` times this
    random: RandomDesign  # with standardised effects
    groupings: list[GroupingColumns]  # empty if the predictor has no random terms, and `random` only stands in
    scale: Floats | float  # multiplies each row of X and Z


class _FixedPart(NamedTuple):
    root: Floats  # R such that RR' is the covariance of beta
    shrinkage: Floats  # for each column of R, how far u falls as beta moves along it


@dataclass(frozen=True, eq=False)
class WorkingModel:
    design: WorkingDesign
    covariances: list[Floats]  # of each group's effects
    weights: Floats  # of whole rows, with their frequencies
    row_variance: float  # of a typical row's working response, which sets the scale of the predictor

    @classmethod
    def of(cls, model: Model, predictor: Predictor, weights: Floats, scale: Floats | float = 1.0) -> "WorkingModel":
        """At the fit's variances. `scale` is the derivative by the predictor of what the weights are for."""
        design, covariances = _design_and_covariances(model, predictor, scale)
        total = float(np.abs(weights * scale**2).sum()) or 1.0
        least = [_LEAST_RELIABILITY * grouping.size / total for grouping in design.random.groupings]
        raised: list[Floats] = [
            matrix + floor * np.eye(len(matrix)) for matrix, floor in zip(covariances, least, strict=True)
        ]
        row_variance = len(weights) / total + sum(np.trace(matrix) for matrix in raised)
        return cls(design, raised, weights, row_variance).with_weights(weights)

    def with_weights(self, weights: Floats) -> "WorkingModel":
        """A zero that may be an excess one can have a negative weight. Those go if they leave no maximum."""
        changed = replace(self, weights=weights)
        if weights.min() < 0 and not changed._has_maximum:
            return replace(self, weights=np.maximum(weights, 0))
        return changed

    @property
    def _has_maximum(self) -> bool:
        return self._cholesky_if_any is not None and bool(np.linalg.eigvalsh(self._information).min(initial=1) > 0)

    # The algebra

    @property
    def ridge(self) -> float:
        return _RIDGE / self.row_variance

    @cached_property
    def _scaled_weights(self) -> Floats:
        return self.weights * self.design.scale**2

    @cached_property
    def lambdas(self) -> list[Floats]:
        return [symmetric_power(matrix, 0.5) for matrix in self.covariances]

    @cached_property
    def _cholesky_if_any(self) -> Cholesky | None:
        random = self.design.random
        predictor = self.design.predictor
        return random.cholesky(self.lambdas, random.cross({(predictor, predictor): self._scaled_weights}))

    @property
    def _cholesky(self) -> Cholesky:
        """Of H = I + A'WA."""
        assert self._cholesky_if_any
        return self._cholesky_if_any

    @cached_property
    def _inverse(self) -> CellMatrix:
        return self._cholesky.inverse_on_pattern()

    @cached_property
    def _column_sums(self) -> Floats:
        """X'WA."""
        design = self.design
        sums = design.random.column_sums({design.predictor: self._scaled_weights}, design.rows, design.fixed)
        return design.random.pattern.scaled(self.lambdas, sums)

    @cached_property
    def _modes_of_columns(self) -> Floats:
        return self._cholesky.solve(self._column_sums)

    @cached_property
    def _information(self) -> Floats:
        """X'V^-1 X."""
        rows = self.design.rows
        fixed = self.design.fixed
        without_effects = fixed.T @ as_dense(rows.layout.assemble(rows.cross(self._scaled_weights)) @ fixed)
        return without_effects - self._column_sums @ self._modes_of_columns.T + self.ridge * np.eye(fixed.shape[1])

    @cached_property
    def _fixed_part(self) -> _FixedPart:
        root = symmetric_power(self._information, -0.5, self.ridge)
        return _FixedPart(root, root @ self._modes_of_columns)

    def _random_part(self, u: Floats) -> Floats:
        """Au."""
        random = self.design.random
        return self.design.scale * random.times(random.pattern.scaled(self.lambdas, u))[self.design.predictor]

    def group_sums(self, values: Floats) -> list[Floats]:
        """Z'v, as effects x groups."""
        random = self.design.random
        return random.pattern.by_grouping(random.transposed_times({self.design.predictor: values * self.design.scale}))

    def _moves_with_coefficients(self) -> Iterator[Floats]:
        """How far each row's fitted predictor moves along each column of R."""
        design = self.design
        root, shrinkage = self._fixed_part
        for start in range(0, len(root), _COLUMNS_AT_ONCE):
            some = slice(start, start + _COLUMNS_AT_ONCE)
            columns = design.rows.times(design.fixed @ root[:, some]).T
            for column, u in zip(columns, shrinkage[some], strict=True):
                yield design.scale * column - self._random_part(u)

    # The fit

    def fitted(self, weighted_responses: Floats) -> Floats:
        """The fitted predictors CWz, from the working responses z times their weights."""
        design = self.design
        pattern = design.random.pattern
        root, shrinkage = self._fixed_part
        sums = pattern.scaled(self.lambdas, pattern.joined(self.group_sums(weighted_responses)))
        column_sums = design.rows.transposed_times(weighted_responses * design.scale) @ design.fixed
        along_root = column_sums @ root - shrinkage @ sums
        u = self._cholesky.solve(sums) - along_root @ shrinkage
        return design.scale * design.rows.times(design.fixed @ root @ along_root) + self._random_part(u)

    def residuals(self, values: Floats) -> Floats:
        """What X and the groups leave of a column. Times the weights, that is K times the column."""
        return values - self.fitted(self.weights * values)

    @cached_property
    def variances_by_groups(self) -> Floats:
        """Of each row's fitted predictor, if beta is known."""
        design = self.design
        variances = design.random.row_variances(sandwiched(self.lambdas, self._inverse))
        return design.scale**2 * variances[design.predictor, design.predictor]

    @cached_property
    def variances(self) -> Floats:
        """Of each row's fitted predictor: the diagonal of C."""
        variances = self.variances_by_groups.copy()
        for moves in self._moves_with_coefficients():
            variances += np.square(moves)
        return variances

    def draw_residuals(self, random: np.random.Generator) -> Floats:
        """The standardised residuals of responses that are drawn from this model. No weight may be negative."""
        errors = np.where(self.weights > 0, random.standard_normal(len(self.weights)) / np.sqrt(self.weights), 0)
        responses = errors + self._random_part(random.standard_normal(self.design.random.pattern.size))
        unexplained = 1 - self.weights * self.variances
        return np.where(unexplained > 0, self.residuals(responses) * np.sqrt(self.weights / unexplained), 0)

    def covariance_by_rows(self) -> Floats:
        """The part of the covariance of the coefficients of X that is due to the rows' own variance."""
        root, shrinkage = self._fixed_part
        return root @ (np.eye(len(root)) - shrinkage @ shrinkage.T) @ root

    # What the data say of each group

    @cached_property
    def reliabilities(self) -> list[Floats]:
        """I - H^-1 as groups x effects x effects: the share of each u that the rows reveal, if beta is known."""
        blocks = [self._inverse[place, place].transpose(2, 0, 1) for place in range(len(self.lambdas))]
        return [np.eye(len(factor)) - block for factor, block in zip(self.lambdas, blocks, strict=True)]

    @cached_property
    def confounded(self) -> list[Floats]:
        """The part of `reliabilities` that is lost to estimating beta."""
        parts = self.design.random.pattern.by_grouping(self._fixed_part.shrinkage)
        return [np.einsum("cag,cbg->gab", part, part) for part in parts]

    @cached_property
    def group_informations(self) -> list[Floats]:
        """Z'KZ as groups x effects x effects: the variance of each group's sum of scores."""
        inverses = [np.linalg.inv(factor) for factor in self.lambdas]
        parts = zip(inverses, self.reliabilities, self.confounded, strict=True)
        return [inverse @ (reliable - confounded) @ inverse for inverse, reliable, confounded in parts]


def fixed_basis(model: Model, predictor: Predictor) -> Floats:
    """Combinations of the parameters that span the estimated fixed effects of a predictor, with orthogonal columns."""
    assert model.random_effects
    basis = model.random_effects.surface.basis
    return basis[:, as_dense(model.problem.design.expand(basis)[predictor]).any(axis=0)]


def fixed_columns(model: Model, predictor: Predictor) -> Floats:
    """The rows times this are those columns."""
    return as_dense(model.problem.design.expand(fixed_basis(model, predictor))[predictor])


def _design_and_covariances(
    model: Model, predictor: Predictor, scale: Floats | float
) -> tuple[WorkingDesign, list[Floats]]:
    assert model.random_effects
    rows = model.frame.blocks.in_memory()
    all_columns = []
    groupings = []
    covariances = []
    for columns, grouping, root in zip(model.frame.groupings, rows.groupings, model.random_effects.roots, strict=True):
        if grouping.predictor == predictor:
            standard, to_original = standardised(grouping, [block for _, block in columns.blocks], unit=1.0)
            standard_root = np.linalg.solve(to_original, root)
            all_columns.append(columns)
            groupings.append(standard)
            covariances.append(standard_root @ standard_root.T)
    if not groupings:  # as in one part of a hurdle; a single group with no variance changes nothing
        groupings = [Grouping(predictor, np.zeros(len(rows), np.intp), 1, (None,))]
        covariances = [np.zeros((1, 1))]

    random = RandomDesign(groupings)
    order = random.pattern.order
    in_order = [all_columns[index] for index in order] if all_columns else []
    design = WorkingDesign(predictor, rows, fixed_columns(model, predictor), random, in_order, scale)
    return design, [covariances[index] for index in order]
