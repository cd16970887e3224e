"""Sets up the likelihood surface of a mixed model, from the problem without its random effects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.engine.laplace.approximation import Laplace
from poisreg.engine.laplace.generalised import GeneralisedSurface, ShapeCoordinate
from poisreg.engine.laplace.linear import LinearSurface
from poisreg.engine.laplace.pooling import pooled_if_possible
from poisreg.engine.laplace.quadrature import Quadrature
from poisreg.engine.laplace.random_design import RandomDesign
from poisreg.engine.laplace.roots import Component, Roots, standardised
from poisreg.engine.laplace.row_likelihoods import row_likelihood
from poisreg.engine.normal_equations import NormalEquations
from poisreg.engine.problem import Problem, RowTerms
from poisreg.errors import FitError, LimitError
from poisreg.families.distribution import Distribution
from poisreg.families.links import LOG, ProbabilityLink
from poisreg.predictors import Etas, Pair, pairs

# About so many copies exist at once: of the border of H, of Z'WZ by cells, and of Z'WX.
_BORDERS = 6.0
_CELL_MATRICES = 12.0
_COLUMN_SUMS = 4.0


class MixedProblem(NamedTuple):
    problem: Problem
    rows: Block  # all of them, with their groupings
    blocks: Sequence[Sequence[slice]]  # for each grouping, its runs of correlated effects
    columns: Integers  # of the design, that are to be estimated
    beta: Floats  # their start, and the values of the others


def generalised_surface(mixed: MixedProblem, distribution: Distribution | None, node_count: int) -> GeneralisedSurface:
    problem, rows, _, columns, beta = mixed
    link = problem.family.link
    is_free_of_units = link == LOG or isinstance(link, ProbabilityLink)
    # Under a power link the predictor has the response's units, and a large move is half of its typical size.
    unit = 1.0 if is_free_of_units else abs(float(problem.family.linkfun(problem.mean_response()))) / 2
    design, roots, to_original = _random_part(mixed, unit)

    shape = None
    if distribution and distribution.count.shape:
        shape_column = problem.design.spans["dispersion"].start
        boundary = distribution.count.shape.boundary
        shape = ShapeCoordinate.of(shape_column, boundary.log_shape if boundary else np.inf, problem.mean_response())
        columns = columns[columns != shape_column]

    likelihood = row_likelihood(problem, distribution, rows)
    integral: Laplace
    if node_count > 1:
        integral = Quadrature(design, likelihood, node_count, problem.likelihood, rows)
    else:
        integral = pooled_if_possible(design, likelihood)
    basis = unit * _orthogonal_basis(problem, columns, beta)
    return GeneralisedSurface(problem, rows, design, roots, to_original, likelihood, integral, beta, basis, shape)


def linear_surface(mixed: MixedProblem, residual_sd: float, is_reml: bool) -> LinearSurface:
    design, roots, to_original = _random_part(mixed, unit=1.0)
    to_original = [residual_sd * matrix for matrix in to_original]
    basis = _orthogonal_basis(mixed.problem, mixed.columns, mixed.beta)
    return LinearSurface(mixed.problem, mixed.rows, design, roots, to_original, mixed.beta, basis, residual_sd, is_reml)


def _random_part(mixed: MixedProblem, unit: float) -> tuple[RandomDesign, Roots, list[Floats]]:
    """Z with standardised effects, the parameters of their covariance, and the way back to the original effects."""
    in_given_order = [
        standardised(grouping, blocks, unit)
        for grouping, blocks in zip(mixed.rows.groupings, mixed.blocks, strict=True)
    ]
    design = RandomDesign([grouping for grouping, _ in in_given_order])
    _require_room(design, len(mixed.columns))
    order = design.pattern.order
    components = [Component(place, block) for place, index in enumerate(order) for block in mixed.blocks[index]]
    return design, Roots(components), [in_given_order[index][1] for index in order]


def _require_room(design: RandomDesign, coefficient_count: int) -> None:
    pattern = design.pattern
    if pattern.border_size > limits.CROSSED_EFFECTS:
        raise LimitError(
            f"{pattern.border_size:,} random effects cross the grouping with the most groups, and the limit is "
            f"{limits.CROSSED_EFFECTS:,}. If the groups are meant to be nested, write (1 | a/b). For two large crossed "
            "factors use glm() with absorb=."
        )
    if coefficient_count > limits.MIXED_COEFFICIENTS:
        raise LimitError(
            f"The model has {coefficient_count:,} fixed effects, and the limit for a mixed model is "
            f"{limits.MIXED_COEFFICIENTS:,}. Make the factor with the most levels a random term."
        )
    entries = sum(
        pattern.shapes[a][0] * pattern.shapes[b][0] * cells.rows.size for (a, b), cells in pattern.cells.items()
    )
    limits.require_memory(
        _BORDERS * pattern.border_size**2 + _CELL_MATRICES * entries + _COLUMN_SUMS * coefficient_count * pattern.size,
        f"A model with {pattern.size:,} random effects and {coefficient_count:,} fixed ones",
        "Use fewer terms, or fewer effects in each group.",
    )


def _orthogonal_basis(problem: Problem, columns: Integers, beta: Floats) -> Floats:
    """P, such that the columns of XP are orthogonal, each with a weighted mean square of 1."""
    if not len(columns):
        return np.zeros((len(beta), 0))
    total_weight = problem.blocks.reduce(lambda block: float(block.row_weights().sum()))

    def mean_squares(block: Block, eta: Etas) -> RowTerms:
        zeros = np.zeros(len(block))
        information: dict[Pair, Floats] = dict.fromkeys(pairs(problem.design.predictors), zeros)
        for name in eta:
            information[name, name] = block.weighted(problem.counted_indicator(block, name)) / total_weight
        return RowTerms(0.0, dict.fromkeys(eta, zeros), information)

    step = NormalEquations(problem, columns).solve(beta, mean_squares)
    if step is None:
        raise FitError("The predictors are too large to square. Divide them by a constant.")
    inverse = step.inverse.embedded(step.columns, len(beta))
    sparse_root = inverse.sparse_root()
    of_levels = sparse_root[:, np.unique(sparse_root.nonzero()[1])].toarray()
    return np.hstack([of_levels, inverse.root]).astype(float)
