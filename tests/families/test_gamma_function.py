"""The table of a function of counts, against the function itself."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special

from poisreg.families.gamma_function import for_each_count


@pytest.mark.parametrize("last", [3.0, 2.5, 1e6])
@pytest.mark.parametrize("step", [1.0, 0.5])
def test_a_table_changes_no_value_even_beside_a_huge_or_fractional_count(last, step):
    y = np.append(step * np.random.default_rng(0).poisson(20, 2000), last)
    assert_array_equal(for_each_count(special.gammaln, y), special.gammaln(y))
