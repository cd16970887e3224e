"""Standardised rates against the textbook's direct standardisation, and under changes that must not move them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from simulated import counts

import poisreg as pr

DATA = counts()
DOCTORS = pr.datasets.load("breslow")
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]
Z = stats.norm.ppf(0.975)


def figures(fit, term="g", **options):
    return fit.standardized_rates(term, **options).table[FIGURES].to_numpy()


@pytest.fixture(scope="module")
def rates():
    return pr.glm("y ~ g * h + x", DATA, "poisson", exposure="t")


def test_a_saturated_model_gives_the_directly_standardised_rate():
    shares = np.array([14, 13, 9, 5, 2]) / 43
    standard = {"age": DOCTORS.age.cat.categories, "n": 4300 * shares}
    fit = pr.glm("y ~ age * smoke", DOCTORS, "poisson", exposure="n")
    deaths, years = (DOCTORS.pivot(index="smoke", columns="age", values=name).to_numpy() for name in "yn")
    rate = 1e5 * (deaths / years) @ shares
    error = 1e5 * np.sqrt((deaths / years**2) @ shares**2)
    expected = np.column_stack([rate, error, rate * np.exp(-Z * error / rate), rate * np.exp(Z * error / rate)])
    assert_allclose(figures(fit, "smoke", population=standard, per=100_000), expected, rtol=1e-5)


def test_risks_have_intervals_on_the_logit_scale():
    fit = pr.glm("I(y > 0) ~ g", DATA, "binomial")
    groups = (DATA.y > 0).groupby(DATA.g)
    risk = groups.mean().to_numpy()
    margin = Z / np.sqrt(groups.size().to_numpy() * risk * (1 - risk))
    limits = special.expit(special.logit(risk)[:, None] + np.outer(margin, [-1, 1]))
    assert_allclose(figures(fit, per=100)[:, 2:], 100 * limits, rtol=1e-5)
    risks = fit.standardized_rates("g", per=100)
    assert "Risks per 100" in str(risks)
    assert risks.pairs(scale="ratio").table.estimate[0] == pytest.approx(risk[0] / risk[1])
    assert risks.pairs(scale="difference").table.estimate[0] == pytest.approx(100 * (risk[0] - risk[1]))


def test_a_linear_model_may_have_negative_means():
    fit = pr.lm("I(y - 100) ~ g + x + h", DATA)
    assert_allclose(figures(fit), fit.emmeans("g", weights="proportional").table[FIGURES])
    differences = fit.standardized_rates("g", per=10).pairs(reference="a").table.estimate
    assert_allclose(differences, 10 * fit.coef[["gb", "gc"]])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ g * h + x + offset(log(t))", {}),
        ("y ~ g * h + x", {"offset": "log_t"}),
        ("y ~ g * h + x", {"exposure": DATA.t.to_numpy()}),
        ("y / t ~ g * h + x", {"weights": "t"}),
    ],
)
def test_every_way_to_give_an_exposure_gives_one_rate(rates, formula, options):
    fit = pr.glm(formula, DATA.assign(log_t=np.log(DATA.t)), "poisson", **options)
    assert_allclose(figures(fit), figures(rates), rtol=1e-4)


@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_the_link_of_a_saturated_model_does_not_matter(link):
    fits = [pr.glm("y ~ g * h", DATA, pr.poisson(name), exposure="t") for name in ("log", link)]
    assert_allclose(figures(fits[1]), figures(fits[0]), rtol=1e-4)


@pytest.mark.parametrize("function", [pr.glm_nb, pr.hurdle, pr.zeroinfl])
def test_frequencies_count_as_repeated_rows(function):
    table = function("y ~ g + x", DATA, exposure="t", weights="w")
    repeated = function("y ~ g + x", DATA.loc[DATA.index.repeat(DATA.w)], exposure="t")
    assert_allclose(figures(table), figures(repeated), rtol=1e-4)
    predicted = table.predict(DATA.assign(g="a"), type="response")
    assert figures(table)[0, 0] == pytest.approx(predicted @ DATA.w / (DATA.t @ DATA.w))


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ g + ns(x, 2) + scale(z)", "poisson", {"exposure": "t", "weights": "w"}),
        ("y / t ~ g + x", "poisson", {"weights": "t"}),
        ("cbind(y, misses) ~ g + x", "binomial", {}),
        ("I(y > 0) ~ g + x", pr.binomial("cloglog"), {"exposure": "t"}),
    ],
)
def test_the_data_as_a_population_give_the_fits_own_rates(formula, family, options):
    fit = pr.glm(formula, DATA, family, **options)
    for population in (DATA.drop(columns="g"), pl.DataFrame(DATA.to_dict("list"))):
        assert_allclose(figures(fit, population=population), figures(fit))


def test_rows_that_the_fit_dropped_are_no_part_of_its_population():
    gappy = DATA.assign(x=DATA.x.mask(DATA.z > 1))
    fit = pr.glm("y ~ g + x", gappy, "poisson", exposure="t", na_action="exclude")
    assert_allclose(figures(fit), figures(fit, population=gappy.dropna()))


def test_by_and_at_set_every_row(rates):
    table = rates.standardized_rates("g", by="h").table
    assert table[["g", "h"]].agg("".join, axis=1).tolist() == ["au", "bu", "cu", "av", "bv", "cv"]
    assert table.estimate[4] == pytest.approx(rates.predict(DATA.assign(g="b", h="v"), "response").sum() / DATA.t.sum())
    held = rates.standardized_rates("g", at={"h": "v"})
    assert_allclose(held.table.estimate, table.estimate[3:])
    assert "held at h = v" in str(held)
    ratio = rates.standardized_rates("x", at={"x": [1, 3]}).pairs(reference=1).table.estimate[0]
    assert ratio == pytest.approx(np.exp(2 * rates.coef["x"]))


def test_a_stratum_with_no_exposure_counts_for_nothing(rates):
    population = pd.DataFrame({"h": list("uvu"), "x": [1, 2, 3], "t": [2, 1, 0]})
    assert_allclose(figures(rates, population=population), figures(rates, population=population[:2]))


def test_a_level_of_zeros_has_a_rate_of_zero_and_no_error():
    with pytest.warns(pr.PoisregWarning):
        fit = pr.glm("y ~ g + h", DATA.assign(y=DATA.y * (DATA.g != "a")), "poisson", exposure="t")
    by_level = fit.standardized_rates("g")
    assert by_level.table.estimate[0] == 0
    differences = by_level.pairs(reference="a", scale="difference").table
    assert_allclose(differences.estimate, by_level.table.estimate[1:])
    assert differences.std_error.isna().all()
    assert np.isfinite(figures(fit, "h")).all()


def test_a_hurdles_group_of_zeros_is_left_out_only_where_it_keeps_its_level():
    data = DATA.assign(y=DATA.y * (DATA.g != "a"))
    with pytest.warns(pr.PoisregWarning):
        fit = pr.hurdle("y ~ g + h + x | 1", data)
    assert figures(fit)[1, 0] == pytest.approx(fit.predict(data.assign(g="b")).mean())
    assert figures(fit, "h")[0, 0] == pytest.approx(fit.predict(data[data.g != "a"].assign(h="u")).mean())
    assert "Left out of the average" in str(fit.standardized_rates("h"))


@pytest.mark.parametrize("function", [pr.glm_nb, pr.hurdle])
@pytest.mark.parametrize("population", [None, DATA[:20]])
def test_many_levels_at_once_have_the_rates_of_each_alone(function, population):
    fit = function("y ~ factor(k) + x + h", DATA.assign(k=DATA.site % 12), exposure="t")
    together = figures(fit, "k", population=population, at={"h": "v"})
    for level in (0, 5, 11):
        alone = figures(fit, "k", population=population, at={"h": "v", "k": level})
        assert_allclose(together[level], alone[0], rtol=1e-6)


def test_a_combination_that_never_occurs_gives_no_rate():
    fit = pr.glm("y ~ g * h", DATA.query("not (g == 'c' and h == 'v')"), "poisson")
    means = fit.standardized_rates("g")
    assert means.table.estimate.isna().tolist() == [False, False, True]
    assert "do not determine" in str(means)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"term": "x"}, "x is a number, so it has no levels"),
        ({"per": 0}, "per must be a positive number"),
        ({"per": "1000"}, "per must be a positive number"),
        ({"weights": "w"}, "names a column of population"),
        ({"population": "world"}, "population must be a frame"),
        ({"population": dd.from_pandas(DATA, 2)}, "in memory"),
        ({"population": {"h": "u", "x": 1}}, "no column t"),
        ({"population": {"h": "u", "x": [1, None], "t": 1}}, "x is missing in row 1"),
        ({"population": {"h": "u", "x": 1, "t": [1, -1]}}, "t is negative or not finite in row 1"),
        ({"population": {"h": "u", "x": 1, "t": 0}}, "population is empty"),
        ({"population": {"h": "w", "x": 1, "t": 1}}, "new levels"),
        ({"population": DATA, "weights": "h"}, "must be numbers"),
    ],
)
def test_refusals(rates, arguments, message):
    with pytest.raises(pr.PoisregError, match=message):
        rates.standardized_rates(**{"term": "g"} | arguments)
