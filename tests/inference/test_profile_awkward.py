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
