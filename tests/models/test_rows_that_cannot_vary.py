"""A group of zeros is fitted exactly under every link that can reach 0, so it says nothing of the dispersion."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import poisreg as pr

LOOMS = pr.datasets.load("warpbreaks")
TIGHT = pr.Control(epsilon=1e-13)


def with_zeros_at(level):
    return LOOMS.assign(breaks=LOOMS.breaks.where(LOOMS.tension != level, 0))


@pytest.mark.parametrize("level", ["L", "H"])
@pytest.mark.parametrize("family", [pr.tweedie(1.5), pr.tweedie(1.2), pr.quasi("inverse", "mu")], ids=repr)
def test_under_a_negative_power_the_zeros_are_separated(family, level):
    with pytest.warns(pr.PoisregWarning, match="Separation in .*tension"):
        fit = pr.glm("breaks ~ wool + tension", with_zeros_at(level), family, control=TIGHT)
    rest = fit.update(subset=f'tension != "{level}"')
    assert np.isinf(fit.coef["tensionH"])
    assert (fit.fitted[LOOMS.tension == level] == 0).all()
    assert_allclose(fit.summary().coefficients.loc["woolB"], rest.summary().coefficients.loc["woolB"], rtol=1e-5)
    assert_allclose(fit.emmeans("wool").table.estimate, rest.emmeans("wool").table.estimate, rtol=1e-6)


@pytest.mark.parametrize("level", ["L", "H"])
@pytest.mark.parametrize("link", ["sqrt", "identity"])
def test_zeros_on_the_boundary_of_a_link_leave_the_dispersion_and_its_df_alone(link, level):
    with pytest.warns(pr.PoisregWarning, match="boundary"):
        quasi = pr.glm("breaks ~ tension", with_zeros_at(level), pr.quasipoisson(link))
    with pytest.warns(pr.PoisregWarning, match="boundary"):
        poisson = quasi.update(family=pr.poisson(link))
    assert_allclose(quasi.dispersion, quasi.update(subset=f'tension != "{level}"').dispersion, rtol=1e-5)
    assert poisson.gof_test().df == 36 - 2
