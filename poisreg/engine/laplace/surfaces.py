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
from poisreg.engine.laplace.surface import FixedPart, RandomPart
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
    """A `problem` without random effects, and what is needed to add them."""

    problem: Problem
    rows: Block  # all of them, with their groupings
    blocks: Sequence[Sequence[slice]]  # for each grouping, its runs of correlated effects
    columns: Integers  # of the design, that are to be estimated
    beta: Floats  # their start, and the values of the others


def generalised_surface(mixed: MixedProblem, distribution: Distribution | None, node_count: int) -> GeneralisedSurface:
    problem = mixed.problem
    unit = _unit_of_predictor(problem)
    random = _random_part(mixed, unit)
    shape = _shape_coordinate(problem, distribution)
    columns = mixed.columns if shape is None else mixed.columns[mixed.columns != shape.column]
    fixed = FixedPart(problem, mixed.rows, mixed.beta, unit * _orthogonal_basis(problem, columns, mixed.beta))

    likelihood = row_likelihood(problem, distribution, mixed.rows)
    integral: Laplace
    if node_count > 1:
        integral = Quadrature(random.design, likelihood, node_count, row_by_row=problem.likelihood, rows=mixed.rows)
    else:
        integral = pooled_if_possible(random.design, likelihood)
    return GeneralisedSurface(fixed, random, likelihood, integral, shape)


def linear_surface(mixed: MixedProblem, residual_sd: float, is_reml: bool) -> LinearSurface:
    random = _random_part(mixed, unit=1.0)
    random = random._replace(to_original=[residual_sd * matrix for matrix in random.to_original])
    basis = _orthogonal_basis(mixed.problem, mixed.columns, mixed.beta)
    return LinearSurface(FixedPart(mixed.problem, mixed.rows, mixed.beta, basis), random, residual_sd, is_reml)


def _unit_of_predictor(problem: Problem) -> float:
    """A large move of it. Under a power link it has the response's units, and that is half of its typical size."""
    link = problem.family.link
    if link == LOG or isinstance(link, ProbabilityLink):
        return 1.0
    return abs(float(problem.family.linkfun(problem.mean_response()))) / 2


def _shape_coordinate(problem: Problem, distribution: Distribution | None) -> ShapeCoordinate | None:
    if distribution is None or distribution.count.shape is None:
        return None
    boundary = distribution.count.shape.boundary
    column = problem.design.spans["dispersion"].start
    return ShapeCoordinate.of(column, boundary.log_shape if boundary else np.inf, problem.mean_response())


def _random_part(mixed: MixedProblem, unit: float) -> RandomPart:
    in_given_order = [
        standardised(grouping, blocks, unit)
        for grouping, blocks in zip(mixed.rows.groupings, mixed.blocks, strict=True)
    ]
    design = RandomDesign([standard.grouping for standard in in_given_order])
    _require_room(design, len(mixed.columns))
    order = design.pattern.order
    components = [Component(place, block) for place, index in enumerate(order) for block in mixed.blocks[index]]
    return RandomPart(design, Roots(components), [in_given_order[index].to_original for index in order])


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
    entries = 0
    for (first, second), cells in pattern.cells.items():
        entries += pattern.shapes[first].effect_count * pattern.shapes[second].effect_count * cells.rows.size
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
    _, used_columns = sparse_root.nonzero()
    of_levels = sparse_root[:, np.unique(used_columns)].toarray()
    return np.hstack([of_levels, inverse.root]).astype(float)
