"""Marginal means of transformed responses, over nested factors and at an exposure. Numbers are R's emmeans'."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import counts

import poisreg as pr

DATA = counts()
ROW = np.arange(1, 55)
LOOMS = pr.datasets.load("warpbreaks").assign(x=ROW % 7, t=1.0 + ROW % 5, loom=ROW % 9)
LOOMS["k"] = np.where(LOOMS.tension == "L", ROW % 3, ROW % 2).astype(str)
LOOMS["s"] = LOOMS.tension.astype(str) + LOOMS.k
LOOMS["u"] = LOOMS.s + np.where(LOOMS.s == "L0", LOOMS.wool.astype(str), "0")
LOOMS["y"] = np.maximum(LOOMS.breaks - 20, 0)
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


def poisson(terms, **options):
    return pr.glm(f"breaks ~ {terms}", LOOMS, "poisson", **options)


# m <- emmeans(lm(RESPONSE ~ wool + tension, warpbreaks), "wool", type = "response"); m[1]; pairs(m)
LOGGED = [27.5896072, 2.07374427, 23.7235419, 32.0856991], "A / B", [1.16433903, 0.123766792]
LOGGED_PLUS_ONE = [27.7069484, 2.07308788, 23.8309289, 32.1880007], "A - B", [0.148035279, 0.102128201]
ROOT_MEAN = [29.2677673, 2.14972704, 25.1091660, 33.7448737]


@pytest.mark.parametrize(
    ("response", "mean", "contrast", "pair"),
    [
        *((log, *LOGGED) for log in ("log(breaks)", "log2(breaks)", "log10(breaks)", "np.log(breaks)")),
        *((log, *LOGGED) for log in ("log(breaks, 3)", "I(log(breaks))", "I(log(breaks) / 2)")),
        *((log, *LOGGED_PLUS_ONE) for log in ("log1p(breaks)", "log(breaks + 1)", "log(1 + breaks)")),
        ("log(breaks + 0.5)", [27.6495537, 2.07334383, 23.7785174, 32.1377991], "A - B", [0.150069167, 0.10416332]),
        ("sqrt(breaks)", ROOT_MEAN, "A - B", [0.463634879, 0.280978781]),
        ("2 * sqrt(breaks)", ROOT_MEAN, "A - B", [0.927269757, 0.561957562]),
        ("scale(breaks)", [31.0370370, 2.23571828, 26.5464647, 35.5276094], "A - B", [0.437755596, 0.239553736]),
        ("asin(sqrt(breaks/100))", [0.3017747, 0.02259407, 0.257435, 0.3480503], "A - B", [0.06096118, 0.03480489]),
        ("I(breaks^2)", [1205.259259, 168.08436, 867.651887, 1542.86663], "A - B", [483.925926, 237.707181]),
    ],
)
def test_a_transformed_response_is_transformed_back(response, mean, contrast, pair):
    means = pr.lm(f"{response} ~ wool + tension", LOOMS).emmeans("wool")
    assert_allclose(means.table[FIGURES].iloc[0], mean, rtol=1e-6)
    assert means.pairs().table.term[0] == contrast
    assert_allclose(means.pairs().table[FIGURES[:2]].iloc[0], pair, rtol=1e-6)
    assert ("back-transformed" in str(means)) == (response != "I(breaks^2)")


def test_a_link_and_a_transformation_are_both_undone():
    # emmeans(glm(sqrt(breaks) ~ wool, Gamma("log"), warpbreaks), "wool", type = "response")
    means = pr.glm("sqrt(breaks) ~ wool", LOOMS, pr.Gamma("log")).emmeans("wool")
    assert_allclose(means.table[FIGURES].iloc[0], [29.2677673, 2.47367734, 24.7020784, 34.6773332], rtol=1e-6)
    assert_allclose(means.pairs().table[FIGURES[:2]].iloc[0], [1.19625193, 0.142985206], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")  # nested dummies are aliased
class TestNesting:
    @pytest.mark.parametrize("terms", ["tension / s", "tension + s", "s + tension", "tension / k"])
    def test_inner_levels_are_averaged_within_the_outer(self, terms):
        # emmeans(glm(breaks ~ tension / s + wool, poisson), "tension", type = "response"), and "wool"
        fit = poisson(f"{terms} + wool")
        expected = [[35.5889107, 1.41644464], [26.2485876, 1.20638667], [21.5507682, 1.09280803]]
        assert_allclose(fit.emmeans("tension").table[FIGURES[:2]], expected, rtol=1e-5)
        assert_allclose(fit.emmeans("wool").table.estimate, [30.1790071, 24.5217040], rtol=1e-6)
        assert "is nested in tension" in str(fit.emmeans("wool"))

    def test_three_levels(self):
        means = poisson("tension + s + u").emmeans("tension").table
        assert_allclose(means.estimate, [35.400809, 26.388363, 21.665527], rtol=1e-6)
        assert_allclose(means.std_error, [1.4175413, 1.2108045, 1.0971331], rtol=1e-5)

    def test_inner_levels_come_with_their_outer_ones(self):
        fit = poisson("tension + s + wool")
        means = fit.emmeans("s").table
        assert (means.s + " " + means.tension).tolist() == ["L0 L", "L1 L", "L2 L", "M0 M", "M1 M", "H0 H", "H1 H"]
        assert_allclose(means.estimate[[0, 3, 6]], [45.9190970, 26.1130744, 21.0871270], rtol=1e-6)
        pairs = fit.emmeans("s", by="tension").pairs().table
        assert pairs.term.tolist() == ["L0 / L1", "L0 / L2", "L1 / L2", "M0 / M1", "H0 / H1"]
        assert_allclose(pairs.p_value, [0.0002, 0.0002, 1, 0.9104, 0.6681], atol=6e-5)

    def test_chosen_inner_levels(self):
        fit = poisson("tension + s")
        means = fit.emmeans("tension", at={"s": ["L0", "M1"]}).table
        assert_allclose(means.estimate, LOOMS.groupby("s").breaks.mean()[["L0", "M1"]], rtol=1e-6)

    def test_a_missing_cell_of_crossed_factors_is_no_nesting(self):
        means = poisson("tension * k + wool").emmeans("tension").table
        assert_allclose(means.estimate, [35.5889107, np.nan, np.nan], rtol=1e-6)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("factor(x) + x:wool", [[30.686474, 1.0725397], [25.130707, 0.96645842]]),
        ("x + cut(x, 2)", [[30.74416, 1.0688141], [25.25929, 0.96797354]]),
        ("x + I(x > 3)", [[34.629368, 1.8613318], [28.451362, 1.621409]]),
    ],
)
@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
def test_a_column_that_is_both_factor_and_number(terms, expected):
    # emmeans(glm(breaks ~ wool + TERMS, poisson), "wool", type = "response")
    assert_allclose(poisson(f"wool + {terms}").emmeans("wool").table[FIGURES[:2]], expected, rtol=1e-5)


def cloglog(formula, data, **options):
    return pr.glm(formula.replace("y ~", "I(y > 0) ~"), data, pr.binomial("cloglog"), **options)


def truncated(formula, data, **options):
    return pr.zerotrunc(formula.replace("y ~", "breaks ~"), data, **options)


@pytest.mark.parametrize(
    ("function", "formula", "options", "expected"),
    [
        # predict(fit, data.frame(wool = c("A", "B"), t = mean(t)), type = "response")
        (pr.hurdle, "y ~ wool", {"exposure": "t"}, [12.71686, 6.209689]),
        (pr.hurdle, "y ~ wool + offset(log(t)) | wool + log(t)", {}, [12.71686, 6.209689]),
        (pr.zeroinfl, "y ~ wool + offset(log(t))", {}, [12.12539, 5.978171]),
        (cloglog, "y ~ wool", {"exposure": "t"}, [0.76516875, 0.6034845]),
        # Counts this large are never 0, so the means are the Poisson's.
        (truncated, "y ~ wool", {"exposure": "t"}, np.array([838 / 80, 682 / 84]) * LOOMS.t.mean()),
    ],
)
@pytest.mark.parametrize("unit", [1, 1e4])
def test_means_that_are_not_proportional_are_at_the_mean_exposure(function, formula, options, expected, unit):
    means = function(formula, LOOMS.assign(t=LOOMS.t * unit), **options).emmeans("wool")
    assert_allclose(means.table.estimate, expected, rtol=2e-4)
    assert f"typical exposure: t = {'3.037' if unit == 1 else '30370'}" in str(means)


def test_an_exposure_given_as_an_array_or_with_two_values_is_held_too():
    data = LOOMS.assign(t=1.0 + ROW % 2)
    fit = pr.hurdle("y ~ wool", data, exposure="t")
    expected = fit.predict({"wool": ["A", "B"], "t": 1.5}, type="response")
    assert_allclose(fit.emmeans("wool").table.estimate, expected)
    means = pr.hurdle("y ~ wool", data, exposure=data.t.to_numpy()).emmeans("wool")
    assert_allclose(means.table.estimate, expected)
    assert "exposure = 1.5" in str(means)


def test_the_typical_exposure_of_a_frequency_table_is_that_of_its_rows():
    repeated = LOOMS.loc[LOOMS.index.repeat(LOOMS.x + 1)]
    table = pr.hurdle("y ~ wool", LOOMS, exposure="t", weights="x + 1").emmeans("wool").table
    expected = pr.hurdle("y ~ wool", repeated, exposure="t").emmeans("wool").table
    assert_allclose(table[FIGURES], expected[FIGURES], rtol=1e-5)


@pytest.mark.parametrize("link", ["identity", "sqrt", "log"])
def test_poisson_means_are_rates_under_every_link(link):
    totals = LOOMS.groupby("wool", observed=True)[["breaks", "t"]].sum()
    means = pr.glm("breaks ~ wool", LOOMS, pr.poisson(link), exposure="t").emmeans("wool")
    expected = np.column_stack([totals.breaks / totals.t, np.sqrt(totals.breaks) / totals.t])
    assert_allclose(means.table[FIGURES[:2]], expected, rtol=1e-5)
    assert "per unit of exposure" in str(means)


def test_clustered_pairs_use_t_and_say_so():
    # pairs(emmeans(fit, "wool", type = "response", vcov. = vcovCL(fit, cluster = loom), df = 8))
    pairs = poisson("wool").emmeans("wool", cluster="loom").pairs()
    assert_allclose(pairs.table[FIGURES].iloc[0], [1.228739, 0.07961226, 1.058209, 1.426749], rtol=1e-5)
    assert "clustered by loom" in str(pairs)
    assert "Dispersion: 4" in str(poisson("wool").emmeans("wool", dispersion=4))


def test_a_column_may_share_its_name_with_a_result():
    data = pd.DataFrame({"estimate": list("aabb"), "y": [1, 3, 4, 6]})
    pairs = pr.glm("y ~ estimate", data, "poisson").emmeans("estimate").pairs().table
    assert pairs.estimate[0] == pytest.approx(0.4)


def test_means_beyond_the_knots_of_a_spline_warn_once():
    fit = poisson("wool + tension + bs(x, df = 4)")
    fit.emmeans("x", at={"x": [0, 6]})
    with pytest.warns(pr.PoisregWarning, match="x is beyond the boundary knots") as warnings:
        fit.emmeans("x", at={"x": [3, 9]})
    assert len(warnings) == 1


@pytest.mark.parametrize("function", [pr.zeroinfl, pr.hurdle])
def test_two_part_means_of_a_full_factorial_are_the_cell_means(function):
    fit, cells = function("y ~ g * h", DATA), DATA.groupby(["h", "g"]).y.mean()
    np.testing.assert_allclose(fit.emmeans("g", by="h").table.estimate, cells, 1e-6)
    np.testing.assert_allclose(fit.emmeans("g").table.estimate, cells.groupby("g").mean(), 1e-6)
    pair = fit.emmeans("h", at={"g": "b"}).pairs().table.estimate[0]
    assert pair == pytest.approx(cells["u", "b"] / cells["v", "b"], 1e-6)


def test_means_are_per_unit_of_exposure_only_where_they_are_proportional_to_it():
    assert "per unit of exposure" in str(pr.glm("y ~ g", DATA, "poisson", exposure="t").emmeans("g"))
    assert "at an offset of 0" in str(pr.lm("y ~ g", DATA, offset="z").emmeans("g"))
    assert "at a typical exposure" in str(pr.hurdle("y ~ g", DATA, exposure="t").emmeans("g"))
