"""The factors of a mean and their derivatives, against the distribution's own mean and its central differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poisreg.effects.mean_factors import count_factor, zero_factor
from poisreg.families.hurdle import Hurdle
from poisreg.families.links import PROBABILITY_LINKS
from poisreg.families.registry import COUNT_DISTRIBUTIONS
from poisreg.families.zero_inflated import ZeroInflated
from poisreg.inference.prediction import gradients


@pytest.mark.parametrize("link", PROBABILITY_LINKS)
@pytest.mark.parametrize("count", COUNT_DISTRIBUTIONS)
@pytest.mark.parametrize("two_parts", [Hurdle, ZeroInflated])
def test_their_product_is_the_mean(two_parts, count, link):
    distribution = two_parts(COUNT_DISTRIBUTIONS[count], PROBABILITY_LINKS[link])
    random = np.random.default_rng(4)
    eta = {name: random.normal(0, 2, 50) for name in distribution.predictors}
    eta["mean"][:3] = -np.inf, -40, -25
    eta["zero"][3:5] = -np.inf, np.inf
    no_rows = np.zeros(50, bool)
    with np.errstate(all="ignore"):
        product = count_factor(distribution, eta, no_rows).times(zero_factor(distribution, eta, no_rows))
        assert_allclose(product.values, distribution.moments(eta).mean, rtol=1e-12, atol=1e-30)
        for name, differences in gradients(lambda eta: distribution.moments(eta).mean, eta).items():
            assert_allclose(product.by_predictors.get(name, 0), differences, rtol=1e-7, atol=1e-9)
