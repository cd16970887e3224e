"""Mixed models whose maximum is hard to reach: flat ridges, huge counts and exact fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poisreg import DataError, PoisregWarning, glmer, lmer, poisson, zeroinfl
from tests.r.grouped import grouped

DATA = grouped()


def test_the_search_ends_on_a_flat_ridge():
    with pytest.warns(PoisregWarning, match=r"do not determine the variances in \(soil \| site\)"):
        fit = glmer("y ~ x + (soil | site)", DATA, "poisson")
    assert fit.loglik == pytest.approx(glmer("y ~ x + (0 + soil || site)", DATA, "poisson").loglik, abs=1e-5)


def test_a_zero_inflated_fit_with_small_groups_converges():
    with pytest.warns(PoisregWarning, match="spike"):
        assert zeroinfl("zi ~ x + (1 | site) | z", DATA, subset="u > 1 & site != 's20'").converged


@pytest.mark.parametrize("log_mean", [9, 11, 13, 16])
def test_huge_counts_show_their_effects_as_a_normal_sample(log_mean):
    groups = 200
    effects = np.random.default_rng(1).normal(size=groups)
    fit = glmer("y ~ (1 | g)", {"y": np.exp(log_mean + effects).round(), "g": range(groups)}, "poisson")
    variance = effects.var()
    assert fit.std_errors.item() == pytest.approx(np.sqrt(variance / groups), rel=1e-3)
    # The lognormal mean is exp(mu + variance / 2), and the estimate of that variance has the variance 2 v^2 / n.
    average = fit.predict({"x": 0}, "response", se_fit=True, random="average").iloc[0]
    assert average["se_fit"] / average["fit"] == pytest.approx(np.sqrt((variance + variance**2 / 2) / groups), rel=1e-3)


@pytest.mark.parametrize("unit", [1e4, 1e5, 1e6])
def test_slopes_of_huge_counts_converge(unit):
    assert glmer("y ~ x + (x | site)", DATA.assign(y=unit * (DATA.y + 1)), "poisson").converged


def test_groups_that_fit_a_measurement_exactly_are_refused():
    with pytest.raises(DataError, match="groups fit the response exactly"):
        lmer("observer ~ x + (1 | factor(observer))", DATA)


def test_a_profile_holds_a_small_standard_deviation_where_it_is_put():
    limits = glmer("y ~ x + h + (x | site)", DATA, "poisson").varcorr(conf_int=True).table.loc[1]
    assert_allclose([limits["conf_low"], limits["conf_high"]], [0.0970172, 0.248536], rtol=1e-4)  # from glmmTMB


def test_a_search_that_ends_at_a_mean_of_0_blames_the_link():
    data = {"y": [0, 0, 0, 0, 3, 5, 4, 6, 9, 12, 8, 11, 1, 0, 2, 1], "g": np.repeat(range(4), 4)}
    with pytest.warns(PoisregWarning, match="did not converge.*Under the identity link.*Use the log link"):
        assert not glmer("y ~ (1 | g)", data, poisson("identity")).converged


def test_a_response_of_zeros_is_separation_and_says_nothing_of_the_groups():
    with pytest.warns(PoisregWarning) as caught:
        glmer("y ~ (1 | site)", DATA.assign(y=0), "poisson")
    assert [str(warning.message).split()[0] for warning in caught] == ["Separation"]
