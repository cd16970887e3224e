"""contr.poly keeps its digits up to its limit of 95 levels."""

from math import comb, factorial, sqrt

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poisreg import lm, model_matrix


def exact_value(count, degree, point):
    """The orthonormal polynomial, from the explicit sum and the norm of Abramowitz and Stegun, 22.17."""
    value = sum(
        (-1) ** (degree - k) * comb(degree + k, k) * comb(count - 1 - k, degree - k) * comb(point, k)
        for k in range(degree + 1)
    )
    squared_norm = factorial(count + degree) // (factorial(degree) ** 2 * factorial(count - degree - 1))
    return np.sign(float(value)) * sqrt(value**2 * (2 * degree + 1) / squared_norm)


@pytest.mark.parametrize("count", [2, 3, 7, 40, 60, 95])
def test_every_entry_is_exact(count):
    matrix = model_matrix("~ ordered(k)", {"k": range(count)}).iloc[:, 1:]
    exact = [[exact_value(count, degree, point) for degree in range(1, count)] for point in range(count)]
    assert_allclose(matrix, exact, rtol=1e-14)


def test_the_fit_is_that_of_treatment_contrasts():
    data = {"k": np.arange(190) % 95, "y": np.random.default_rng(0).normal(size=190)}
    assert_allclose(lm("y ~ ordered(k)", data).fitted, lm("y ~ factor(k)", data).fitted, atol=1e-12)
