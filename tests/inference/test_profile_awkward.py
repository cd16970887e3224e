"""Profiles of likelihoods that are not concave or that level off, against fits that hold a coefficient by an offset."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import poisreg as pr

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

CRITICAL = special.ndtri(0.975)
EXACT = pr.Control(epsilon=1e-14)


def skewed(rows):
    """Many responses exceed twice their mean, where a normal likelihood is not concave in the log mean."""
    random = np.random.default_rng(1)
    x, z = random.normal(size=(2, rows))
    g = random.integers(30, size=rows)
    y = np.exp(0.3 * x + 0.02 * z + random.normal(0, 0.3, 30)[g]) * random.exponential(size=rows)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g})


def test_absorbed_factors_where_the_observed_information_is_negative():
    data = skewed(100_000)
    fit = pr.glm("y ~ x + z", data, pr.gaussian("log"), absorb="g", control=EXACT)
    for limit in fit.confint().loc["x"]:
        held = pr.glm(f"y ~ z + factor(g) + offset({limit!r} * x)", data, pr.gaussian("log"), control=EXACT)
        assert_allclose(np.sqrt((held.deviance - fit.deviance) / fit.dispersion), CRITICAL, rtol=1e-6)


def test_refits_rise_from_the_maximum_and_not_from_where_irls_stopped():
    data = skewed(100)
    fit = pr.glm("y ~ x + z", data, pr.gaussian("log"))
    full, held = (pr.glm(formula, data, pr.gaussian("log"), control=EXACT) for formula in ("y ~ x + z", "y ~ x"))
    statistic = (held.deviance - full.deviance) / fit.dispersion
    assert_allclose(fit.rate_ratios()["p_value"][2], special.chdtrc(1, statistic), rtol=1e-9)


def test_a_vague_theta_is_not_left_where_the_likelihood_is_level():
    random = np.random.default_rng(56)
    x = random.normal(size=3000)
    data = pd.DataFrame({"x": x, "y": random.poisson(np.exp(0.3 * x - 1) * random.gamma(20, 1 / 20, 3000))})
    fit = pr.glm_nb("y ~ x", data)
    statistic = 2 * (fit.loglik - pr.glm_nb("y ~ 1", data).loglik)
    assert_allclose(fit.rate_ratios()["p_value"][1], special.chdtrc(1, statistic), rtol=1e-7)


def test_a_truncated_count_of_two_at_a_tiny_mean():
    random = np.random.default_rng(2)
    x = random.normal(size=3000)
    data = pd.DataFrame({"x": x, "y": random.poisson(np.exp(3 + 0.3 * x))})
    data.loc[0] = [-200.0, 2]
    fit = pr.zerotrunc("y ~ x", data)
    eta = fit.coef.iloc[0] + fit.coef.iloc[1] * data.x
    loglik = data.y * eta - np.log(np.expm1(np.exp(eta))) - special.gammaln(data.y + 1)
    assert_allclose(fit.loglik, loglik.sum(), rtol=1e-12)
    for limit in fit.confint().loc["x"]:
        held = pr.zerotrunc(f"y ~ offset({limit!r} * x)", data)
        assert_allclose(np.sqrt(2 * (fit.loglik - held.loglik)), CRITICAL, rtol=1e-6)


def test_a_refit_that_lands_beyond_a_pole_does_not_end_the_interval():
    first = np.array([1.4, 5.9, 2.0, 4.9, 0.6, 7.1, 1.1, 12.7, 6.2, 4.9, 0.9, 5.3, 0.3, 2.7])
    second = np.array([3.3, 2.4, 3.4, 17.6, 8.7, 7.2, 3.6, 12.1, 12.4, 10.4])
    data = pd.DataFrame({"y": np.concatenate([first, second]), "x": np.repeat([0, 1], [len(first), len(second)])})
    dispersion = 100.0
    fit = pr.glm("y ~ x", data, pr.gaussian("inverse"))
    upper = fit.confint(dispersion=dispersion).loc["x"].iloc[1]
    intercepts = np.linspace(0.01, 1, 100_000)[:, None]
    deviances = np.square(first - 1 / intercepts).sum(axis=1) + np.square(second - 1 / (intercepts + upper)).sum(axis=1)
    assert_allclose((deviances.min() - fit.deviance) / dispersion, CRITICAL**2, rtol=1e-5)


def test_the_series_of_a_level_with_four_rows_does_not_give_a_limit_on_the_wrong_side():
    random = np.random.default_rng(14)
    g = np.concatenate([np.zeros(500, int), np.repeat(np.arange(1, 16), 4)])
    x = random.normal(size=len(g))
    data = pd.DataFrame({"g": g, "x": x, "y": random.random(len(g)) < special.expit(x)})
    fit = pr.glm("y ~ x + factor(g)", data, "binomial", control=EXACT)
    lower, upper = fit.confint().loc["factor(g)1"]
    assert lower < fit.coef["factor(g)1"] < upper
    for limit in (lower, upper):
        merged = data.assign(g=data.g.replace(1, 0), held=limit * (g == 1))
        held = pr.glm("y ~ x + factor(g) + offset(held)", merged, "binomial", control=EXACT)
        assert_allclose(np.sqrt(held.deviance - fit.deviance), CRITICAL, rtol=1e-6)
