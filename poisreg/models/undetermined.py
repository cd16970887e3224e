"""Finds random terms whose variances no response could determine, such as (1 | g) + (x | g).

The rows' covariance is linear in the variances and covariances of the effects. That of effects a and b multiplies the
matrix Z_a Z_b' + Z_b Z_a', so all are determined only if those matrices are linearly independent.

Nor is anything left to estimate from effects that the fixed part already has, as in y ~ g + (1 | g).
"""

from itertools import combinations_with_replacement

import numpy as np

from poisreg.arrays import Floats, as_dense
from poisreg.engine.laplace.pattern import CellMatrix
from poisreg.engine.laplace.roots import Component
from poisreg.engine.laplace.surface import Surface
from poisreg.models.random_effects import RandomEffects, VarianceComponent
from poisreg.predictors import pairs

# An eigenvalue of the matrices' cosines. Rounding leaves a hundredth of this of a dependence, and (year || g) in
# calendar years, which is only nearly one, has far more.
_DEPENDENT = 1e-12
_TAKES_PART = 1e-3  # of a dependence of length 1; rounding gives the other parameters far less
_PARALLEL = 1e-8  # 1 minus a squared cosine; the columns of XP are orthogonal to better than this


def undetermined_components(random_effects: RandomEffects) -> list[VarianceComponent]:
    if random_effects.parameter_count == 1:
        return []
    design = random_effects.surface.design  # its effects are standardised, so units and origins play no part
    row_count = len(design.groupings[0].codes)
    # The two parts of a hurdle have nothing in common.
    within_parts = {(a, b): np.full(row_count, 1.0 if a == b else 0.0) for a, b in pairs(tuple(design.predictors))}
    cross = design.cross(within_parts)

    components = random_effects.components
    products = np.block([[_inner_products(cross, a.component, b.component) for b in components] for a in components])
    lengths = np.sqrt(products.diagonal())
    lengths[lengths == 0] = 1  # for two effects that no group has both of
    eigenvalues, eigenvectors = np.linalg.eigh(products / lengths / lengths[:, None])
    shares = np.linalg.norm(eigenvectors[:, eigenvalues < _DEPENDENT], axis=1)

    owners = [component for component in components for _ in _effect_pairs(component.component)]
    return list(dict.fromkeys(owner for owner, share in zip(owners, shares, strict=True) if share > _TAKES_PART))


def components_with_fixed_twins(random_effects: RandomEffects) -> list[VarianceComponent]:
    """Those with an effect that the fixed part estimates for every group as well."""
    surface = random_effects.surface
    twinned = []
    for part in random_effects.components:
        place, effects = part.component
        if any(_is_fixed_too(surface, place, effect) for effect in range(effects.start, effects.stop)):
            twinned.append(part)
    return twinned


def _is_fixed_too(surface: Surface, place: int, effect: int) -> bool:
    """Whether one effect's columns of Z lie in the span of X. A combination with arbitrary weights stands for all."""
    grouping = surface.design.groupings[place]
    if grouping.size > surface.basis.shape[1]:
        return False
    arbitrary = np.random.default_rng(0).standard_normal(grouping.size)
    combination = grouping.multiplied(arbitrary[grouping.codes], effect)

    # Under these weights the columns of XP are orthogonal and equally long, so this is a multiple of the projection.
    rows = surface.rows
    weights = rows.weighted(surface.problem.counted_indicator(rows, grouping.predictor))
    basis = as_dense(surface.problem.design.expand(surface.basis)[grouping.predictor])
    projection = rows.times(basis @ (rows.transposed_times(weights * combination) @ basis))

    product = weights @ (combination * projection)
    squared_lengths = (weights @ np.square(combination)) * (weights @ np.square(projection))
    return bool(product**2 > (1 - _PARALLEL) * squared_lengths)


def _effect_pairs(component: Component) -> list[tuple[int, int]]:
    """One for each of its variances and covariances."""
    return list(combinations_with_replacement(range(component.size), 2))


def _inner_products(cross: CellMatrix, left: Component, right: Component) -> Floats:
    """Of the left's matrices for (a, b) with the right's for (c, d): the sum of M_ac M_bd + M_ad M_bc, for M = Z'Z."""
    if left.grouping > right.grouping:
        return _inner_products(cross, right, left).T
    cells = cross[left.grouping, right.grouping][left.effects, right.effects]
    sums = np.tensordot(cells, cells, axes=(2, 2))
    a, b = np.transpose(_effect_pairs(left))[:, :, None]
    c, d = np.transpose(_effect_pairs(right))
    return sums[a, c, b, d] + sums[a, d, b, c]
