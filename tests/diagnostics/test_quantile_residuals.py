"""Quantile residuals of the families that are no counts. R's own are in test_against_r.py."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import poisreg as pr
from poisreg.families.tails import compound_poisson_tails, gamma_tails
from tests.r.frames import frames

DATA = frames()["made"]


def compound_poisson(random, mu, power, dispersions):
    numbers = random.poisson(mu ** (2 - power) / ((2 - power) * dispersions))
    return random.gamma(numbers * (2 - power) / (power - 1), (power - 1) * dispersions * mu ** (power - 1))


DRAWS = {
    "gaussian": (pr.gaussian("log"), lambda random, mu, w: random.normal(mu, 0.2 / np.sqrt(w))),
    "Gamma": (pr.Gamma("log"), lambda random, mu, w: random.gamma(w, mu / w)),
    "inverse": (pr.inverse_gaussian("log"), lambda random, mu, w: random.wald(mu, 3 * w)),
    "binomial": (pr.binomial(), lambda random, mu, w: random.binomial(w, mu / (1 + mu)) / w),
    "tweedie": (pr.tweedie(1.4, "log"), lambda random, mu, w: compound_poisson(random, mu, 1.4, 6 / w)),
}


@pytest.mark.parametrize("name", DRAWS)
def test_they_are_standard_normal_under_the_model(name):
    family, draw = DRAWS[name]
    random = np.random.default_rng(1)
    data = pd.DataFrame({"x": random.normal(size=4000), "w": random.integers(1, 6, 4000)})
    data["y"] = draw(random, np.exp(1 + 0.3 * data.x), data.w)
    fit = pr.glm("y ~ x", data, family, weights="w")
    residuals = fit.residuals("quantile", seed=2)
    for w in (1, 5):
        assert stats.kstest(residuals[data.w == w], "norm").pvalue > 0.01
    assert fit.plot_qq(seed=2).get_ylabel().startswith("Randomised") == (name in ("binomial", "tweedie"))


def test_those_of_a_linear_model_are_its_scaled_residuals():
    fit = pr.lm("level ~ x", DATA, weights="v")
    expected = fit.residuals("pearson") / fit.sigma
    assert_allclose(fit.residuals("quantile"), expected)
    assert_allclose(fit.plot_qq().collections[0].get_offsets()[:, 1], expected)


@pytest.mark.parametrize(("formula", "weights"), [("cbind(yes, n - yes) ~ x", "w"), ("I(yes / n) ~ x", "n")])
def test_a_binomial_residual_lies_within_the_step_of_its_count(formula, weights):
    fit = pr.glm(formula, DATA, "binomial", weights=weights)
    shares = stats.norm.cdf(fit.residuals("quantile", seed=1))
    assert (stats.binom.cdf(DATA.yes - 1, DATA.n, fit.fitted) < shares).all()
    assert (shares < stats.binom.cdf(DATA.yes, DATA.n, fit.fitted)).all()


def test_separated_rows_have_finite_residuals():
    with pytest.warns(pr.PoisregWarning, match="Separation"):
        fit = pr.glm('I(hit * (g != "c") + (g == "c") * (h == "p")) ~ g * h', DATA, "binomial")
    assert np.isfinite(fit.residuals("quantile", seed=1)).all()


@pytest.mark.parametrize("mean_number", [0.1, 3, 150, 20_000])
def test_tweedie_tails_at_a_power_of_one_and_a_half_are_a_noncentral_chi_square(mean_number):
    # The amounts are then exponential. P(Y > y) = P(M < N) for a Poisson M, which is that distribution function.
    y = 1 + np.array([-0.9, 0.0, 2.0, 4.0]) * min(np.sqrt(2 / mean_number), 1)
    with np.errstate(all="ignore"):
        tails = compound_poisson_tails(1.5, y, np.ones(4), np.ones(4), 2 / mean_number)
    expected = stats.ncx2.cdf(2 * mean_number, 2, 2 * mean_number * y)
    assert_allclose(np.exp(tails.above), expected, rtol=1e-7)
    assert_allclose(np.exp(tails.below), 1 - expected, rtol=1e-7)


@pytest.mark.parametrize(("power", "family"), [(2, pr.Gamma), (0, pr.gaussian)])
def test_a_tweedie_family_that_has_another_name(power, family):
    residuals = pr.glm("size ~ x", DATA, pr.tweedie(power, "log")).residuals("quantile")
    assert_allclose(residuals, pr.glm("size ~ x", DATA, family("log")).residuals("quantile"), atol=1e-4)


def test_a_gamma_tail_beyond_the_smallest_double():
    with np.errstate(all="ignore"):
        tails = gamma_tails(np.array([2000.0]), np.ones(1), np.ones(1), 0.5)
    assert tails.above[0] == pytest.approx(np.log1p(4000) - 4000, abs=1e-3)  # (1 + x) exp(-x), for a shape of 2
    assert np.isfinite(special.ndtri_exp(tails.above[0]))


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x", "quasipoisson", "glm_nb"),
        ("hit ~ x", "quasibinomial", "only a mean and a variance"),
        ("size ~ x", pr.tweedie(2.5, "log"), "only a mean and a variance"),
        ("I(u / 3) ~ x", "binomial", "trials as weights"),
        ("I(2 * x) ~ x", "gaussian", "no residuals"),
    ],
)
def test_a_fit_without_a_distribution_is_refused(formula, family, message):
    fit = pr.glm(formula, DATA, family, vcov="HC0")
    with pytest.raises(pr.ArgumentError, match=message):
        fit.plot_qq()
