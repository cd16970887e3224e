"""Adds (D'WD)^-1 to the inverse information, for hat values and for the errors of whatever rests on the levels.

That matrix is a diagonal for the largest factor, plus a part as wide as the other factors have levels. Where those are
too many, it is found just along the combinations that are asked for, or is estimated from a few random ones.
"""

from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.absorb.levels import LevelEquations
from poisreg.engine.absorb.swept import EXACT
from poisreg.engine.inverse import Inverse

_NOTHING_NEW = 1e-6  # a combination that differs by less from a mix of earlier ones needs no solve of its own
_RANDOM_COMBINATIONS = 32  # they give each row's variance to within a quarter, and their sum far better
_RANDOM_TOLERANCE = 1e-3  # well below that error


def with_all_levels(inverse: Inverse, span: slice, levels: LevelEquations) -> Inverse:
    """The whole inverse, in which the levels that the others make redundant are held. They lie at `span`."""
    has_others = len(levels.dummies.spans) > 1
    return _with_others(inverse, span, levels, levels.root_of_others if has_others else np.zeros((0, 0)))


def with_random_levels(inverse: Inverse, span: slice, levels: LevelEquations) -> Inverse:
    """An unbiased estimate of the whole inverse: the covariance of the effects that are fitted to pure noise."""
    generator = np.random.default_rng(0)
    root_weights = np.sqrt(levels.weights)
    draws = []
    for _ in range(_RANDOM_COMBINATIONS):
        scores = root_weights * generator.choice([-1.0, 1.0], len(root_weights))
        draws.append(levels.solve(levels.dummies.sums(scores), _RANDOM_TOLERANCE)[levels.others])
    return _with_others(inverse, span, levels, np.column_stack(draws) / np.sqrt(_RANDOM_COMBINATIONS))


def _with_others(inverse: Inverse, span: slice, levels: LevelEquations, of_others: Floats) -> Inverse:
    """From a root of the covariance of the effects outside the largest factor."""
    size, width = inverse.root.shape
    diagonal = np.zeros(size)
    diagonal[span][levels.largest] = levels.reciprocals[levels.largest]
    root = np.zeros((size, width + of_others.shape[1]))
    root[:, :width] = inverse.root
    if of_others.size:
        root[span][levels.others, width:] = of_others
        root[span][levels.largest, width:] = -levels.shares_by_largest @ of_others
    return replace(inverse, diagonal=diagonal, root=root)


def with_combinations(inverse: Inverse, span: slice, levels: LevelEquations, combinations: Floats) -> Inverse:
    """An inverse whose products with these estimable combinations of the parameters are those of the whole one.

    It gains a column (D'WD)^-1 c for each combination c, made orthonormal to those before it in that metric.
    """
    asked = np.zeros((0, levels.dummies.size))
    solved = asked
    for combination in combinations[:, span]:
        new = combination - (solved @ combination) @ asked
        if not np.square(new) @ levels.reciprocals > _NOTHING_NEW**2 * np.square(combination) @ levels.reciprocals:
            continue
        effects = levels.solve(new, EXACT)
        length = np.sqrt(effects @ new)
        asked = np.vstack([asked, new / length])
        solved = np.vstack([solved, effects / length])
    further = np.zeros((len(inverse.root), len(solved)))
    further[span] = solved.T
    return replace(inverse, root=np.hstack([inverse.root, further]))
