"""Levels whose rows are all at their limit: the others' means and slopes are those of the fit without them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import poisreg as pr

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]
TESTS = ["std_error", "statistic", "p_value", "conf_low", "conf_high"]


def survey():
    random = np.random.default_rng(3)
    cells = pd.MultiIndex.from_product([range(6), list("uvw"), list("abcd"), [2020, 2021, 2022]])
    data = cells.to_frame(index=False, name=["visit", "observer", "site", "year"])
    data["x"] = random.normal(size=len(data))
    mean = np.exp(1 + 0.3 * (data.year - 2021) + 0.2 * data.x)
    data["y"] = random.negative_binomial(3, 3 / (3 + mean)) * (random.random(len(data)) > 0.3)
    return data.assign(region=np.where(data.site < "c", "north", "south"))


SURVEY = survey()
POISSON = partial(pr.glm, family="poisson")
FITTERS = {
    "poisson": POISSON,
    "quasipoisson": partial(pr.glm, family="quasipoisson"),
    "glm_nb": pr.glm_nb,
    "hurdle": pr.hurdle,
    "zeroinfl": pr.zeroinfl,
    "zeroinfl, constant zero part": lambda formula, data: pr.zeroinfl(f"{formula} | 1", data),
}


def with_zeros(rows):
    return SURVEY.assign(y=SURVEY.y.where(~rows, 0))


def assert_same_means(means, expected):
    assert_allclose(means.table[FIGURES], expected.table[FIGURES], rtol=1e-3)
    assert_allclose(means.pairs("none").table[FIGURES], expected.pairs("none").table[FIGURES], rtol=1e-3)


@pytest.mark.parametrize("site", ["a", "c"])
@pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)
def test_a_site_of_zeros_is_left_out_of_the_years_means(fitter, site):
    formula = "y ~ factor(year) + site + x"
    is_empty = SURVEY.site == site
    fit = fitter(formula, with_zeros(is_empty))
    assert_same_means(fit.emmeans("year"), fitter(formula, SURVEY[~is_empty]).emmeans("year"))
    assert f"at their limit: site = {site}" in str(fit.emmeans("year"))
    assert fit.emmeans("site").table.set_index("site").estimate[site] == 0
    slopes = fit.slopes().set_index("contrast")
    assert slopes.loc[["2021 - 2020", "dY/dX"], TESTS].notna().all(axis=None)
    assert slopes.loc["c - a", TESTS].isna().all()
    assert np.isfinite(slopes.estimate).all()


def test_levels_of_zeros_and_of_ones_in_several_factors():
    is_zero = SURVEY.site == "a"
    is_one = (SURVEY.site == "d") | ((SURVEY.observer == "v") & ~is_zero)
    data = SURVEY.assign(y=np.where(is_zero, 0, np.where(is_one, 1, SURVEY.y > 1)))[
        ~(is_zero & (SURVEY.observer == "v"))
    ]
    formula = "y ~ factor(year) + site + observer"
    rest = data[data.site.isin(["b", "c"]) & (data.observer != "v")]
    means = pr.glm(formula, data, "binomial").emmeans("year")
    assert_same_means(means, pr.glm(formula, rest, "binomial").emmeans("year"))
    assert "site = a, site = d, observer = v" in str(means)


@pytest.mark.parametrize(
    ("terms", "by"),
    [
        ("+ C(site, sum)", None),
        ("+ ordered(site)", None),
        ("+ site + observer", "observer"),
        ("* site", None),
        ("+ region / site", "region"),
        ("+ region + site", None),
    ],
)
def test_groups_interactions_and_nesting(terms, by):
    formula = f"y ~ factor(year) {terms}"
    is_empty = SURVEY.site == "c"
    fit = POISSON(formula, with_zeros(is_empty))
    assert_same_means(fit.emmeans("year", by), POISSON(formula, SURVEY[~is_empty]).emmeans("year", by))
    assert fit.slopes("year")[TESTS].notna().all(axis=None)


def test_an_empty_cell_of_other_factors_is_left_out():
    is_empty = (SURVEY.site == "b") & (SURVEY.observer == "w")
    data = with_zeros(is_empty).assign(cell=SURVEY.site + SURVEY.observer)
    means = POISSON("y ~ factor(year) + site * observer", data).emmeans("year")
    assert_same_means(means, POISSON("y ~ factor(year) + cell", data[~is_empty]).emmeans("year"))


def test_a_level_that_is_asked_for_stays_at_its_limit():
    fit = POISSON("y ~ factor(year) + site", with_zeros(SURVEY.site == "a"))
    means = fit.emmeans("year", by="site")
    assert means.table.estimate[:3].tolist() == [0, 0, 0]
    assert fit.emmeans("year", at={"site": "a"}).table.estimate.tolist() == [0, 0, 0]
    # The model gives all sites the same ratios between years.
    ratios = means.pairs("none").table[FIGURES].to_numpy()
    assert_allclose(ratios[:3], ratios[3:6], rtol=1e-8)
    between_sites = fit.emmeans("site").pairs("none").table
    assert between_sites.estimate[:3].tolist() == [0, 0, 0]
    assert between_sites.std_error.notna().tolist() == [False, False, False, True, True, True]


@pytest.mark.parametrize("x", [[1, 2, 3, 4, 5, 6], [1, 2, 3, 3, 5, 6]])
def test_a_number_that_separates_has_no_slope(x):
    slopes = pr.glm("y ~ x", {"x": x, "y": [0, 0, 0, 1, 1, 1]}, "binomial").slopes()
    assert slopes[TESTS].isna().all(axis=None)


def test_a_group_without_zeros_stays_in_a_hurdles_average():
    data = SURVEY.assign(y=SURVEY.y + (SURVEY.site == "b"))
    means = pr.hurdle("y ~ site * observer", data).emmeans("observer").table
    assert_allclose(means.estimate, data.groupby("observer").y.mean(), rtol=1e-5)


def test_a_hurdles_typical_exposure_is_that_of_the_sites_that_count():
    is_empty = SURVEY.site == "a"
    data = with_zeros(is_empty).assign(t=1 + SURVEY.visit + 5 * is_empty)
    means, expected = (
        pr.hurdle("y ~ factor(year) + site", rows, exposure="t").emmeans("year") for rows in (data, data[~is_empty])
    )
    assert_same_means(means, expected)
    assert "t = 3.5" in str(means)


@pytest.mark.parametrize("site", ["a", "c"])
def test_a_site_of_zeros_that_only_a_hurdles_count_part_names(site):
    is_empty = SURVEY.site == site
    fit = pr.hurdle("y ~ factor(year) + site | 1", with_zeros(is_empty))
    rest = pr.hurdle("y ~ factor(year) + site | 1", SURVEY[~is_empty])
    # The chance of passing the hurdle is over all four sites, and multiplies every mean.
    assert_allclose(fit.emmeans("year").table.estimate, 0.75 * rest.emmeans("year").table.estimate, rtol=1e-5)
    assert_allclose(fit.slopes("year").estimate, 0.75 * rest.slopes("year").estimate, rtol=1e-5)
    assert f"site = {site}" in str(fit.emmeans("year"))
    assert "54 rows" in str(fit.slopes("year"))
