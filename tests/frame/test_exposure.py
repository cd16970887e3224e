"""`exposure=` multiplies the mean under every link that allows it, and is refused elsewhere."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import poisreg as pr
from tests.simulated import counts

DATA = counts()
DOCTORS = pr.datasets.load("breslow")
OTHER_LINKS = ["identity", "sqrt", "inverse"]


def test_a_rate_difference_is_that_of_the_crude_rates():
    fit = pr.glm("y ~ smoke", DOCTORS, pr.poisson("identity"), exposure="n")
    totals = DOCTORS.groupby("smoke")[["y", "n"]].sum()
    rates = (totals.y / totals.n).to_numpy()
    assert_allclose(fit.coef, [rates[0], rates[1] - rates[0]])
    assert_allclose(fit.std_errors["smoke"], np.sqrt((totals.y / totals.n**2).sum()), rtol=1e-6)
    assert_allclose(fit.predict({"smoke": 1, "n": [0, 1000]}, type="response"), [0, 1000 * rates[1]])


@pytest.mark.parametrize("link", OTHER_LINKS)
def test_every_result_is_on_the_scale_of_the_counts(link):
    fit = pr.glm("y ~ x + g", DATA, pr.poisson(link), exposure="t")
    mu = DATA.t * fit.family.linkinv(fit.model_matrix() @ fit.coef)
    assert_allclose(fit.y, DATA.y)
    assert_allclose(fit.fitted, mu)
    assert_allclose(fit.predict(DATA, type="response", se_fit=True)["fit"], mu)
    assert_allclose(fit.residuals("response"), DATA.y - mu)
    assert_allclose(fit.residuals("pearson"), (DATA.y - mu) / np.sqrt(mu))
    assert_allclose(fit.loglik, stats.poisson.logpmf(DATA.y, mu).sum())
    assert_allclose(fit.predict(DATA, type="prob", at=[2])[2], stats.poisson.pmf(2, mu))
    assert_allclose(fit.count_table([2]).expected, stats.poisson.pmf(2, mu).sum())
    assert_allclose(fit.simulate(400, seed=1).to_numpy().mean(), mu.mean(), rtol=0.01)


@pytest.mark.parametrize("link", OTHER_LINKS)
@pytest.mark.parametrize("family", [pr.poisson, pr.quasipoisson])
def test_the_link_does_not_matter_for_one_factor(family, link):
    fit = pr.glm("y ~ g", DATA, family(link), exposure="t", weights="w")
    logged = fit.update(family=family("log"))
    assert_allclose([fit.deviance, fit.null_deviance, fit.aic], [logged.deviance, logged.null_deviance, logged.aic])
    assert_allclose(fit.hatvalues(), logged.hatvalues(), rtol=1e-3)
    assert_allclose(fit.drop1(test="LRT").table, logged.drop1(test="LRT").table, rtol=1e-3)
    columns = ["fit", "se_fit"]
    bands = [each.predict(DATA[:9], type="response", interval="prediction") for each in (fit, logged)]
    assert_allclose(bands[0][columns], bands[1][columns], rtol=1e-3)
    assert_allclose(bands[0][["lwr", "upr"]], bands[1][["lwr", "upr"]])


def test_the_unit_of_exposure_scales_the_rates_and_nothing_else():
    years = pr.glm("y ~ x", DATA, pr.poisson("identity"), exposure="t")
    seconds = years.update(exposure="t * 3e7")
    assert_allclose(3e7 * seconds.coef, years.coef, rtol=1e-4)
    assert_allclose(3e7 * seconds.confint(), years.confint(), rtol=1e-4)


def test_fits_are_nested_only_at_the_same_exposure():
    small = pr.glm("y ~ x", DATA, pr.poisson("identity"), exposure="t")
    large = small.update(". ~ . + g")
    rates = [pr.glm(f"y/t ~ {terms}", DATA, pr.poisson("identity"), weights="t") for terms in ("x", "x + g")]
    for test in (pr.lr_test, pr.wald_test, pr.score_test):
        assert_allclose(test(small, large).statistic, test(*rates).statistic)
    with pytest.raises(pr.ArgumentError, match="not nested"):
        pr.lr_test(small.update(exposure=None), large)


def test_an_exposure_reaches_each_partition():
    frame = dd.from_pandas(DATA, npartitions=3)
    lazy, eager = (pr.glm("y ~ x", data, pr.poisson("sqrt"), exposure="t") for data in (frame, DATA))
    assert_allclose(lazy.fitted.compute(), eager.fitted)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_zero_exposure_drops_a_row_without_events_and_refuses_one_with_them(link):
    ships = pr.datasets.load("ships")
    assert pr.glm("incidents ~ type", ships, pr.poisson(link), exposure="service").nobs == 34
    with pytest.raises(pr.DataError, match="zero exposure cannot have events"):
        pr.glm("I(incidents + 1) ~ type", ships, pr.poisson(link), exposure="service")
    with pytest.raises(pr.DataError, match="negative"):
        pr.glm("incidents ~ type", ships, pr.poisson(link), exposure="service - 1")


@pytest.mark.parametrize(
    ("formula", "family"),
    [("size ~ x", pr.Gamma("log")), ("size ~ x", pr.gaussian("log")), ("I(y > 2) ~ x", pr.binomial("cloglog"))],
)
def test_other_families_take_it_as_an_offset(formula, family):
    assert_allclose(
        pr.glm(formula, DATA, family, exposure="t").coef, pr.glm(formula, DATA, family, offset="log(t)").coef
    )


@pytest.mark.parametrize(
    ("fit", "link"),
    [
        (lambda: pr.glm("I(y > 2) ~ x", DATA, "binomial", exposure="t"), "logit"),
        (lambda: pr.glm("size ~ x", DATA, "Gamma", exposure="t"), "inverse"),
        (lambda: pr.lm("size ~ x", DATA, exposure="t"), "identity"),
        (lambda: pr.glm_nb("y ~ x", DATA, link="sqrt", exposure="t"), "sqrt"),
    ],
)
def test_an_exposure_with_no_meaning_is_refused(fit, link):
    with pytest.raises(pr.ArgumentError, match=f"exposure.*{link} link"):
        fit()


@pytest.mark.parametrize("offset", ["log(t)", "t", "log(t / 1000)", "rounded_log"])
@pytest.mark.parametrize("model", [pr.glm_nb, pr.zeroinfl, pr.hurdle])
def test_an_exposure_given_twice_is_refused(model, offset):
    data = DATA.assign(rounded_log=np.log(DATA.t).round(5))
    with pytest.raises(pr.DataError, match="repeats the exposure t"):
        model(f"y ~ x + offset({offset})", data, exposure="t")
    with pytest.raises(pr.DataError, match="repeats the exposure"):
        model("y ~ x", data, exposure=data.t, offset=offset)


def test_another_offset_adds_to_the_exposure():
    both = pr.glm("y ~ x + offset(log(w))", DATA, "poisson", exposure="t")
    assert_allclose(both.coef, pr.glm("y ~ x", DATA, "poisson", exposure="t * w").coef)


def test_the_zero_part_of_a_hurdle_gets_the_log_of_the_exposure():
    fit = pr.hurdle("y ~ g", DATA, exposure="t")
    spelt_out = pr.hurdle("y ~ g + offset(log(t)) | g + log(t)", DATA)
    assert fit.coef.index.equals(spelt_out.coef.index)
    assert_allclose(fit.coef, spelt_out.coef)
    assert_allclose(fit.predict(DATA[:5]), spelt_out.predict(DATA[:5]))
    assert fit.predict({"g": "a", "t": 0}, se_fit=True).to_numpy().tolist() == [[0, 0]]


@pytest.mark.parametrize("zero_part", ["t", "sqrt(t)", "offset(log(t))"])
def test_a_zero_part_that_uses_the_exposure_is_left_alone(zero_part):
    assert "zero_log(t)" not in pr.hurdle(f"y ~ g | {zero_part}", DATA, exposure="t").coef


def test_the_added_term_follows_the_exposure_through_update():
    fit = pr.hurdle("y ~ g", DATA, exposure="t")
    assert fit.update(". ~ . + x").formula == "y ~ g + x | g + x"
    assert "zero_log(t)" not in fit.update(exposure=None).coef
    assert fit.update(exposure="w").coef.index[-2:].tolist() == ["zero_gc", "zero_log(w)"]


@pytest.mark.parametrize(
    ("response", "weights"), [("incidents/service", "service"), ("I(incidents/service)", None), ("rate", "service")]
)
def test_a_rate_takes_no_exposure(response, weights):
    ships = pr.datasets.load("ships").query("service > 0").assign(rate=lambda ships: ships.incidents / ships.service)
    with pytest.raises(pr.DataError, match=r"rate for a unit of service.*count twice"):
        pr.glm(f"{response} ~ type", ships, "quasipoisson", weights=weights, exposure="service")
