"""Predictions and draws of mixed fits, against their definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from poisreg import binomial, glmer, glmer_nb, hurdle, lmer, poisson, zeroinfl, zerotrunc
from tests.r.grouped import grouped

DATA = grouped()
NEW = pd.DataFrame({"x": [-1.0, 2.0], "z": [0.5, -0.5], "t": [1.0, 4.0]})
FITS = {
    "poisson": lambda: glmer("claims ~ x + (x | site) + (1 | observer)", DATA, "poisson", exposure="t"),
    "binomial": lambda: glmer("cbind(yes, n - yes) ~ x + (1 | site/plot)", DATA, "binomial"),
    "quadrature": lambda: glmer("hit ~ x + (1 | site)", DATA, "binomial", nagq=7),
    "negbin": lambda: glmer_nb("over ~ x + (1 | site)", DATA),
    "zeroinfl": lambda: zeroinfl("zi ~ x + (1 | site) | z", DATA),
    "hurdle": lambda: hurdle("zi ~ x + (1 | site) | z + (1 | site)", DATA),
    "zerotrunc": lambda: zerotrunc("y ~ x + (1 | site)", DATA, subset="y > 0"),
    "lmer": lambda: lmer("level ~ x + (x | site)", DATA),
}


def normal_mean(function, mean, sd):
    return integrate.quad(lambda u: function(mean + sd * u) * stats.norm.pdf(u), -10, 10, epsabs=0, epsrel=1e-10)[0]


def sd_at(fit, x):
    """Of the random part of (x | site), and of any further intercepts."""
    intercept, slope, covariance, *others = fit.varcorr().table["vcov"]
    return np.sqrt(intercept + 2 * covariance * x + slope * x**2 + sum(others))


def truncated_mean(eta):
    return np.exp(eta) / -np.expm1(-np.exp(eta))


def test_a_row_has_the_fixed_effects_and_those_of_its_groups():
    fit = FITS["poisson"]()
    effects = fit.ranef().set_index(["group", "term", "level"])["estimate"].sort_index()
    typical = fit.coef["(Intercept)"] + fit.coef["x"] * DATA.x + np.log(DATA.t)
    own = effects["site", "(Intercept)"][DATA.site].to_numpy() + effects["site", "x"][DATA.site].to_numpy() * DATA.x
    own += effects["observer", "(Intercept)"][DATA.observer.astype(str)].to_numpy()
    assert_allclose(fit.predict(random="zero"), typical)
    assert_allclose(fit.predict(DATA), typical + own)
    assert_allclose(fit.fitted, np.exp(typical + own))


def test_under_the_log_link_the_average_is_lognormal():
    fit = FITS["poisson"]()
    expected = fit.predict(NEW, "response", random="zero") * np.exp(sd_at(fit, NEW.x) ** 2 / 2)
    assert_allclose(fit.predict(NEW, "response", random="average"), expected)


@pytest.mark.parametrize(
    ("response", "family", "inverse_link"),
    [
        ("cbind(yes, n - yes)", binomial(), special.expit),
        ("cbind(yes, n - yes)", binomial("probit"), stats.norm.cdf),
        ("cbind(yes, n - yes)", binomial("cloglog"), lambda eta: -np.expm1(-np.exp(eta))),
        ("cbind(yes, n - yes)", binomial("cauchit"), stats.cauchy.cdf),
        ("y + 9", poisson("sqrt"), np.square),
    ],
)
def test_the_average_is_the_integral_over_the_groups(response, family, inverse_link):
    fit = glmer(f"{response} ~ x + (x | site) + (1 | observer)", DATA, family)
    typical = fit.predict(NEW, random="zero")
    expected = [normal_mean(inverse_link, eta, sd) for eta, sd in zip(typical, sd_at(fit, NEW.x), strict=True)]
    assert_allclose(fit.predict(NEW, "response", random="average"), expected, rtol=1e-5)


def test_the_parts_of_a_hurdle_are_averaged_independently():
    fit = FITS["hurdle"]()
    count_sd, zero_sd = fit.varcorr().table["sdcor"]
    count = fit.coef["count_(Intercept)"] + fit.coef["count_x"] * NEW.x[0]
    zero = fit.coef["zero_(Intercept)"] + fit.coef["zero_z"] * NEW.z[0]
    typical = special.expit(zero) * truncated_mean(count)
    average = normal_mean(special.expit, zero, zero_sd) * normal_mean(truncated_mean, count, count_sd)
    assert fit.predict(NEW, random="zero")[0] == pytest.approx(typical)
    assert fit.predict(NEW, random="average")[0] == pytest.approx(average)


def test_average_probabilities_and_their_interval_are_those_of_the_mixture():
    fit = FITS["negbin"]()
    eta = fit.predict(NEW[:1], random="zero").item()
    sd = fit.varcorr().table["sdcor"].item()

    def chance(count):
        return normal_mean(
            lambda eta: stats.nbinom.pmf(count, fit.theta, fit.theta / (fit.theta + np.exp(eta))), eta, sd
        )

    probabilities = fit.predict(NEW[:1], "prob", at=range(200), random="average").to_numpy().ravel()
    assert_allclose(probabilities[[0, 3, 15]], [chance(0), chance(3), chance(15)], rtol=1e-6)
    limits = fit.predict(NEW[:1], "response", interval="prediction", level=0.9, random="average")
    lower, upper = np.searchsorted(probabilities.cumsum(), [0.05, 0.95])
    # The uncertainty of the estimates can only widen it.
    assert lower - 1 <= limits["lwr"].item() <= lower
    assert upper <= limits["upr"].item() <= upper + 1


def test_a_measurement_in_a_new_group_varies_by_both_variances():
    fit = FITS["lmer"]()
    rows = fit.predict(NEW, se_fit=True, random="zero")
    limits = fit.predict(NEW, interval="prediction", random="average")
    sds = np.sqrt(sd_at(fit, NEW.x) ** 2 + rows["se_fit"] ** 2)  # with the residual variance
    quantiles = (limits["upr"] - limits["lwr"]) / (2 * sds)
    assert quantiles.between(stats.norm.ppf(0.975) - 1e-9, stats.t.ppf(0.975, 15)).all()


def test_missing_groups_and_excluded_rows_are_nan():
    fit = glmer("y ~ x + (1 | sitem)", DATA, "poisson", na_action="exclude")
    for values in (fit.fitted, fit.residuals(), fit.predict(DATA), fit.simulate(seed=1).iloc[:, 0]):
        assert values.isna().equals(DATA.sitem.isna())
    assert fit.predict(DATA, random="zero").notna().all()


def test_a_basis_in_a_random_term_is_remembered():
    fit = glmer("y ~ x + (poly(x, 2) | site) + (0 + scale(u) | observer)", DATA, "poisson")
    assert_allclose(fit.predict(DATA[:4]), fit.linear_predictor[:4])


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize(("draws", "mean"), [("new", "average"), ("fitted", "fitted")])
def test_draws_have_the_predicted_mean(name, draws, mean):
    fit = FITS[name]()
    totals = fit.simulate(400, seed=1, random=draws).sum()
    expected = fit.predict(type="response", random=mean)
    assert abs(totals.mean() - expected.sum()) < 4 * totals.sem()


def test_new_draws_share_their_group_effects():
    fit = lmer("level ~ (1 | site)", DATA)
    between, within = fit.varcorr().table["vcov"]
    covariance = np.cov(fit.simulate(2000, seed=1))
    is_same_site = np.equal.outer(*[DATA.site.cat.codes.to_numpy()] * 2)
    is_same_row = np.eye(len(DATA), dtype=bool)
    assert covariance[is_same_row].mean() == pytest.approx(between + within, rel=0.02)
    assert covariance[is_same_site & ~is_same_row].mean() == pytest.approx(between, rel=0.03)
    assert abs(covariance[~is_same_site].mean()) < 0.01 * between


def test_a_seed_repeats_the_draws():
    fit = FITS["negbin"]()
    assert fit.simulate(2, seed=5).equals(fit.simulate(2, seed=5))
    assert not fit.simulate(2, seed=5).equals(fit.simulate(2, seed=6))


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("was_used", [False, True])
def test_a_pickled_fit_does_all_that_it_did(name, was_used):
    def outputs(fit):
        return [
            fit.summary(),
            fit.ranef(),
            fit.predict(DATA[:3], se_fit=True),
            fit.predict(NEW, "response", random="average"),
            fit.confint().round(4),
            fit.simulate(seed=1),
            fit.update(". ~ . + I(x^2)").coef.round(4),
        ]

    fit = FITS[name]()
    if was_used:
        outputs(fit)
    assert list(map(str, outputs(pickle.loads(pickle.dumps(fit))))) == list(map(str, outputs(fit)))


def test_the_data_is_neither_changed_nor_read_again():
    data = DATA.copy()
    fit = glmer("y ~ x + (x | observer)", data, "poisson")
    pd.testing.assert_frame_equal(data, DATA)
    data.loc[:, ["x", "observer"]] = 1
    assert_allclose(fit.confint(), glmer(fit.formula, DATA, "poisson").confint())
