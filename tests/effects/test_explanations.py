"""explain() names the scale of its numbers, and allows for overdispersion."""

import re

import numpy as np
import pytest
from simulated import counts

import poisreg as pr

DATA = counts().assign(share=lambda data: data.positive / (data.positive + 9))
DATA["spiked"] = np.where(DATA.index % 60 == 0, 200, DATA.y)  # too dispersed even for a negative binomial
REPEATED = DATA.loc[DATA.index.repeat(DATA.w)]
GALA = pr.datasets.load("gala")
ISLANDS = "Species ~ log(Area) + log(Elevation) + log(Nearest) + I(log(Scruz + 0.4)) + log(Adjacent)"


def said(fit, **errors):
    return " ".join(fit.explain(**errors).split())


def first_interval(text):
    return [float(limit) for limit in re.search(r"interval (\S+) to (\S+)\)", text).groups()]


def test_overdispersed_counts_get_the_intervals_of_the_quasi_family():
    text = said(pr.glm(ISLANDS, GALA, "poisson"))
    quasi = said(pr.glm(ISLANDS, GALA, "quasipoisson"))
    assert text.startswith(quasi)
    assert "overdispersed" in text
    assert "dispersion of 16.6" in text  # summary(glm(..., quasipoisson))$dispersion
    assert "overdispersed" not in quasi


def test_overdispersed_proportions_are_widened_too():
    formula = "cbind(y, misses) ~ x"
    assert said(pr.glm(formula, DATA, "binomial")).startswith(said(pr.glm(formula, DATA, "quasibinomial")))


@pytest.mark.parametrize(
    ("function", "formula", "options"),
    [
        (pr.glm, "y ~ x + g", {"family": "poisson"}),
        (pr.glm, "y ~ x + g", {"family": "quasipoisson"}),
        (pr.glm, "y ~ x + g", {"family": pr.negative_binomial(2)}),
        (pr.glm, "cbind(y, misses) ~ x + g", {"family": "binomial"}),
        (pr.glm, "cbind(y, misses) ~ x + g", {"family": "quasibinomial"}),
        (pr.glm_nb, "y ~ x + g", {}),
        (pr.glm_nb, "spiked ~ x + g", {}),
        (pr.zeroinfl, "y ~ x + g | h", {}),
        (pr.zeroinfl, "y ~ x + g | h", {"dist": "negbin"}),
        (pr.hurdle, "y ~ x + g | h", {}),
        (pr.hurdle, "spiked ~ x + g | h", {"dist": "negbin"}),
        (pr.zerotrunc, "positive ~ x + g", {}),
    ],
)
def test_a_frequency_table_is_explained_as_its_rows(function, formula, options):
    of_rows = said(function(formula, REPEATED, **options))
    of_table = said(function(formula, DATA, weights="w", **options))
    assert of_table.partition(" The intervals use a dispersion of")[0] == of_rows


def test_a_sandwich_that_the_user_chose_takes_each_row_of_a_table_once():
    fit = pr.hurdle("y ~ x", DATA, weights="w")
    expected = np.exp(fit.confint("count_x", vcov="HC0").iloc[0])
    assert first_interval(said(fit, vcov="HC0")) == pytest.approx(expected, abs=0.006)
    assert np.ptp(first_interval(said(fit, vcov="HC0"))) > np.ptp(first_interval(said(fit)))


def test_a_quasi_fit_to_a_table_names_the_dispersion_of_its_repeated_rows():
    table = pr.glm("y ~ x + g", DATA, "quasipoisson", weights="w")
    rows = pr.glm("y ~ x + g", REPEATED, "quasipoisson")
    means = table.emmeans("g")
    for printout in (means, means.pairs(), table.slopes(), table.rate_ratios(), said(table, vcov="model")):
        advised = float(re.search(r"dispersion=(\d+\.\d+)", str(printout))[1])
        assert advised == pytest.approx(rows.dispersion, rel=1e-3)
    np.testing.assert_allclose(table.slopes(dispersion=advised).std_error, rows.slopes().std_error, rtol=1e-3)
    for printout in (rows.slopes(), table.slopes(dispersion=advised), table.slopes(vcov="HC0"), table.confint()):
        assert "each row once" not in str(printout)


def test_a_negative_binomial_fit_quotes_no_second_dispersion_beside_that_of_check():
    fit = pr.glm_nb("spiked ~ x", DATA)
    widening = float(re.search(r"standard errors (\S+) times as large", said(fit))[1])
    assert widening == pytest.approx(np.sqrt(np.sum(fit.residuals("pearson") ** 2) / fit.df_residual), abs=0.006)
    assert "dispersion of" not in said(fit)


@pytest.mark.parametrize("function", [pr.zeroinfl, pr.hurdle, pr.zerotrunc])
def test_other_poisson_models_turn_to_robust_errors(function):
    fit = function("positive ~ x" if function is pr.zerotrunc else "y ~ x", DATA)
    name = fit.coef.index[1]
    assert "robust" in said(fit)
    assert first_interval(said(fit)) == pytest.approx(np.exp(fit.confint(name, vcov="HC0").iloc[0]), abs=0.006)


@pytest.mark.parametrize(
    ("errors", "named"),
    [({"vcov": "model"}, ""), ({"dispersion": 2}, "Dispersion: 2"), ({"cluster": "site"}, "clustered by site")],
)
def test_errors_that_the_user_chose_stand(errors, named):
    fit = pr.glm("y ~ x", DATA, "poisson")
    text = said(fit, **errors)
    assert "overdispersed" not in text
    assert named in text
    assert first_interval(text) == pytest.approx(np.exp(fit.confint("x", **errors).iloc[0]), abs=0.006)


def test_poisson_counts_get_no_remark():
    data = DATA.assign(y=np.random.default_rng(0).poisson(np.exp(DATA.x / 3)))
    assert "dispers" not in said(pr.glm("y ~ x", data, "poisson"))


@pytest.mark.parametrize(
    ("response", "family", "options", "phrase"),
    [
        ("share", pr.quasi("logit", "constant"), {}, "changes the logit of the expected share by"),
        ("share", pr.quasi("cloglog", "constant"), {}, "changes the complementary log-log of the expected share"),
        ("I(y > 9)", pr.binomial("log"), {}, "multiplies the probability of I(y > 9)"),
        ("I(y > 9)", pr.binomial("probit"), {}, "changes the probit of the probability"),
        ("I(y > 9)", pr.binomial("cloglog"), {"exposure": "t"}, "multiplies the cumulative hazard"),
        ("size", pr.Gamma(), {}, "changes the inverse of the expected size"),
        ("size", pr.quasi(1 / 3, "mu"), {}, "changes the power 0.333 of the expected size"),
        ("positive", pr.poisson("identity"), {"exposure": "t"}, "changes the rate of positive"),
        ("positive", pr.poisson("sqrt"), {"exposure": "t"}, "changes the square root of the rate of positive"),
        ("positive", pr.poisson(), {"offset": "z / 9"}, "multiplies the expected positive at a given offset"),
        ("log(size)", pr.gaussian(), {}, "changes the expected log(size)"),
    ],
)
def test_the_scale_is_named_truthfully(response, family, options, phrase):
    assert phrase in said(pr.glm(f"{response} ~ h", DATA, family, **options))


def test_a_hurdles_exposure_is_doubled_in_its_zero_part():
    assert "Doubling t multiplies the odds of a positive y" in said(pr.hurdle("y ~ x", DATA, exposure="t"))
    assert "Doubling the exposure" in said(pr.hurdle("y ~ x", DATA, exposure=DATA.t.to_numpy()))
