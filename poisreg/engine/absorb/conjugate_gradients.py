"""Conjugate gradients for A x = b, where only products with the positive definite A are at hand.

SciPy's `cg` returns x. Callers here want T x, for a matrix T whose product they find on the way to that of A anyway.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.absorb.multilevel import Preconditioner


class Products(NamedTuple):
    """Of a direction p."""

    with_matrix: Floats  # A p
    effects: Floats  # T p


def conjugate_gradients(
    times: Callable[[Floats], Products],
    right_side: Floats,
    start: Floats,
    tolerance: float,
    most_steps: int,
    preconditioner: Preconditioner | None = None,
) -> Floats | None:
    """`start` + T x. None means that so many steps did not bring the residual's length down to the tolerance."""
    effects = start
    residual = right_side
    direction = np.zeros(len(residual))
    previous_size = np.inf  # so the first direction has no part of an earlier one
    for _ in range(most_steps):
        if np.sqrt(residual @ residual) <= tolerance:
            return effects
        descent = preconditioner(residual) if preconditioner else residual
        size = float(residual @ descent)
        direction = descent + size / previous_size * direction
        products = times(direction)
        step_length = size / (direction @ products.with_matrix)
        effects = effects + step_length * products.effects
        residual = residual - step_length * products.with_matrix
        previous_size = size
    return None
