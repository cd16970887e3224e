"""The `family` of a zero-inflated, hurdle or zero-truncated fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from simulated import counts

import poisreg as pr

DATA = counts()


@pytest.mark.parametrize("function", [pr.zeroinfl, pr.hurdle])
def test_both_links_are_printed(function):
    printed = str(function("y ~ x", DATA, link="probit").family)
    assert printed.endswith("Link function: log \nLink function of the zero part: probit \n")


def test_a_truncated_fit_has_one_link():
    assert str(pr.zerotrunc("positive ~ x", DATA).family) == "\nFamily: zero-truncated poisson \nLink function: log \n"


@pytest.mark.parametrize("dist", ["poisson", "geometric", "negbin"])
def test_the_variance_is_that_of_the_count_part(dist):
    fit = pr.hurdle("y ~ x", DATA, dist=dist)
    theta = getattr(fit, "theta", np.inf)
    mu = np.array([[0.5, 2], [3, 4]])
    assert_allclose(fit.family.variance(mu), mu + mu**2 / theta)
    assert fit.family.variance(2) == pytest.approx(2 + 4 / theta)


def test_it_is_no_family_for_a_glm():
    with pytest.raises(pr.ArgumentError, match="no GLM family"):
        pr.glm("y ~ x", DATA, pr.hurdle("y ~ x", DATA).family)
