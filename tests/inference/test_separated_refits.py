"""Profiles and tests of separated fits, against the model of the rows that are not at their limit."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from poisreg import Control, PoisregWarning, binomial, glm, glm_nb, hurdle, score_test

pytestmark = pytest.mark.filterwarnings("ignore:Separation", "ignore:The counts show no overdispersion")

CUTOFF = stats.chi2.ppf(0.95, 1)
LINKS = ["logit", "probit", "cloglog"]


def separated(seed, counts=False):
    """The response is 0 wherever g is."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"a": random.integers(0, 8, 24), "b": random.normal(3, 2, 24), "g": [0] * 4 + [1] * 20})
    eta = 0.5 * (data.a - data.b)
    if counts:
        return data.assign(y=data.g * random.negative_binomial(2, special.expit(-0.4 * eta)))
    return data.assign(y=data.g * (random.random(24) < special.expit(eta)))


def binary_loglik(link, y, eta):
    if link == "cloglog":
        return np.where(y, stats.gumbel_l.logcdf(eta), -np.exp(eta)).sum()
    return {"logit": special.log_expit, "probit": special.log_ndtr}[link](np.where(y, eta, -eta)).sum()


def highest_loglik(link, y, columns, offset):
    start = np.linalg.lstsq(columns, -offset)[0]
    return -optimize.minimize(lambda beta: -binary_loglik(link, y, columns @ beta + offset), start).fun


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("link", LINKS)
def test_each_finite_limit_is_where_the_likelihood_has_fallen_by_the_cutoff(link, seed):
    data = separated(seed)
    fit = glm("y ~ a + b + g", data, binomial(link))
    design = np.column_stack([np.ones(len(data)), data.a, data.b, data.g])
    limits = fit.confint().to_numpy()
    assert np.isfinite(limits).tolist() == [[False, True], [True, True], [True, True], [True, False]]
    for column, side in np.argwhere(np.isfinite(limits)):
        offset = limits[column, side] * design[:, column]
        with np.errstate(all="ignore"):
            loglik = highest_loglik(link, data.y, np.delete(design, column, axis=1), offset)
        assert 2 * (fit.loglik - loglik) == pytest.approx(CUTOFF, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_count_profiles_are_those_of_the_other_rows(seed):
    data = separated(seed, counts=True)
    rest = data[data.g == 1]
    for fitter in (glm_nb, lambda formula, rows: glm(formula, rows, "poisson")):
        expected = fitter("y ~ a + b", rest).confint(["a", "b"])
        np.testing.assert_allclose(fitter("y ~ a + b + g", data).confint(["a", "b"]), expected, atol=1e-5)
    expected = glm("I(y > 0) ~ a + b", rest, "binomial").confint(["a", "b"])
    limits = hurdle("y ~ a | a + b + g", data).confint(["zero_a", "zero_b"])
    np.testing.assert_allclose(limits, expected, atol=1e-5)


@pytest.mark.parametrize("link", LINKS)
def test_tests_of_a_finite_coefficient_are_those_of_the_other_rows(link):
    data = separated(1)
    family = binomial(link)
    large = glm("y ~ a + b + g", data, family)
    rest = glm("y ~ a + b", data[data.g == 1], family)
    for test in ("LRT", "Rao"):
        expected = rest.drop1("a", test=test).table.loc["a"]
        np.testing.assert_allclose(large.drop1("a", test=test).table.loc["a"].iloc[-2:], expected.iloc[-2:], rtol=1e-3)
    statistic = score_test(glm("y ~ b + g", data, family), large).statistic
    assert statistic == pytest.approx(expected["Rao score"], rel=1e-3)


def test_rows_at_their_limit_do_not_count_in_f_tests():
    data = separated(0, counts=True)
    rest = data[data.g == 1]

    def f_test(table):
        return table.table.loc["a", ["F value", "Pr(>F)"]]

    expected = f_test(glm("y ~ a + b", rest, "quasipoisson").drop1(test="F"))
    np.testing.assert_allclose(f_test(glm("y ~ a + b + g", data, "quasipoisson").drop1(test="F")), expected, rtol=1e-5)
    np.testing.assert_allclose(f_test(glm("y ~ b + g", data, "quasipoisson").add1("a", test="F")), expected, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:The fit did not converge")
def test_a_refit_that_does_not_converge_gives_no_number():
    fit = glm("y ~ a + b", separated(0, counts=True), "poisson", control=Control(maxit=1))
    with pytest.warns(PoisregWarning, match="smaller model did not converge"):
        assert np.isnan(fit.drop1(test="LRT").table.loc["a", "LRT"])
    with pytest.warns(PoisregWarning, match="profile of a did not converge"):
        assert fit.confint("a").isna().any(axis=None)


def test_clustered_wald_tests_of_single_terms_use_f():
    data = separated(0, counts=True).assign(site=np.arange(24) % 6)
    large = glm("y ~ a + b", data, "poisson")
    squared_t = large.coef["a"] ** 2 / large.vcov(cluster="site").loc["a", "a"]
    expected = [squared_t, stats.f.sf(squared_t, 1, 5)]
    for table in (large.drop1(cluster="site"), glm("y ~ b", data, "poisson").add1("a", cluster="site")):
        np.testing.assert_allclose(table.table.loc["a", ["F value", "Pr(>F)"]], expected, rtol=1e-6)


@pytest.mark.parametrize("errors", [{"vcov": "HC0"}, {"vcov": "HC1"}, {"cluster": "site"}])
@pytest.mark.parametrize("zeros_in", ["g", "I(1 - g)"])
@pytest.mark.parametrize("fit", [glm_nb, lambda formula, data: glm(formula, data, "poisson")])
def test_a_robust_score_test_is_that_of_the_rows_short_of_their_limit(fit, zeros_in, errors):
    data = separated(0, counts=True).assign(site=np.arange(24) // 2)
    others = data[data.g == 1]
    test = score_test(fit(f"y ~ {zeros_in}", data), fit(f"y ~ {zeros_in} + b", data), **errors)
    expected = score_test(fit("y ~ 1", others), fit("y ~ b", others), **errors)
    assert test.statistic == pytest.approx(expected.statistic, rel=1e-4)


def test_the_score_test_of_theta_has_a_p_value_of_one_without_overdispersion():
    data = {"x": np.arange(12.0), "y": [3, 4, 3, 5, 4, 4, 5, 6, 5, 6, 7, 6]}
    test = score_test(glm("y ~ x", data, "poisson"), glm_nb("y ~ x", data))
    assert (test.statistic, test.p_value) == (0, 1)
