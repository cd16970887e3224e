"""With G clusters, tests and intervals use t or F on G - 1 degrees of freedom."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import poisreg as pr

DATA = pr.datasets.load("warpbreaks").assign(loom=np.arange(54) % 9, shift=np.arange(54) % 5, half=np.arange(54) % 2)
DATA["lot"] = np.arange(54) // 3


def test_an_intercept_has_the_t_test_of_the_clusters_means():
    means = DATA.groupby("loom").breaks.mean() - 25
    expected = stats.ttest_1samp(means, 0)
    fit = pr.glm("I(breaks - 25) ~ 1", DATA, "gaussian")
    row = fit.tidy(conf_int=True, cluster="loom").iloc[0]
    assert_allclose([row.statistic, row.p_value], [expected.statistic, expected.pvalue])
    assert_allclose([row.conf_low, row.conf_high], expected.confidence_interval())
    assert_allclose(fit.confint(cluster="loom").iloc[0], expected.confidence_interval())
    band = fit.predict(DATA[:1], interval="confidence", cluster="loom")
    assert_allclose(band[["lwr", "upr"]].iloc[0], expected.confidence_interval())
    test = fit.linear_hypothesis("(Intercept)", cluster="loom")
    assert_allclose([test.statistic, *test.df, test.p_value], [expected.statistic**2, 1, 8, expected.pvalue])


def test_two_ways_count_the_smaller_number():
    row = pr.glm("breaks ~ 1", DATA, "poisson").tidy(cluster=["loom", "shift"]).iloc[0]
    assert row.p_value == pytest.approx(2 * stats.t.sf(row.statistic, 4), rel=1e-6, abs=0)


def test_a_negative_two_way_variance_is_no_standard_error():
    # Residuals cancel along each row and each column, which leaves minus the cells' own meat.
    fit = pr.lm("y ~ 1", {"y": [1, 3, 3, 1], "row": [0, 0, 1, 1], "column": [0, 1, 0, 1]})
    with pytest.warns(pr.PoisregWarning, match="negative"):
        assert fit.tidy(cluster=["row", "column"]).p_value.isna().all()
    with pytest.warns(pr.PoisregWarning, match="negative"):
        assert fit.predict(se_fit=True, cluster=["row", "column"]).se_fit.isna().all()


def test_every_table_of_one_coefficient_agrees_with_its_t_test():
    fit = pr.glm("breaks ~ wool", DATA, "poisson")
    small = fit.update(". ~ 1")
    p_values = [
        pr.wald_test(small, fit, cluster="loom").p_value,
        pr.anova(small, fit, cluster="loom").table["Pr(>F)"].iloc[1],
        fit.anova(cluster="loom").table["Pr(>F)"].iloc[0],
        fit.anova(type=3, cluster="loom").table["Pr(>F)"].iloc[1],
    ]
    assert_allclose(p_values, fit.tidy(cluster="loom").p_value[1])


def test_the_overall_f_of_a_linear_model():
    fit = pr.lm("breaks ~ wool + tension", DATA)
    assert "on 3 and 8 DF" in str(fit.summary(cluster="loom"))
    assert "at most 1 coefficient" in str(fit.summary(cluster="half"))


def test_more_restrictions_than_the_clusters_can_bear():
    fit = pr.glm("breaks ~ tension", DATA, "poisson")
    for p_value in (
        lambda: fit.linear_hypothesis(["tensionM", "tensionH"], cluster="half").p_value,
        lambda: pr.wald_test(fit.update(". ~ 1"), fit, cluster="half").p_value,
        lambda: fit.anova(cluster="half").table["Pr(>F)"].iloc[0],
    ):
        with pytest.warns(pr.PoisregWarning, match="2 clusters a joint test can have at most 1"):
            assert np.isnan(p_value())


@pytest.fixture(scope="module")
def with_and_without_separated_rows():
    zeros = DATA[:12].assign(breaks=0, tension="none", loom=np.arange(12) + 6)
    with pytest.warns(pr.PoisregWarning, match="Separation"):
        whole = pr.glm("breaks ~ wool + tension", pd.concat([DATA, zeros], ignore_index=True), "poisson")
    return whole, pr.glm("breaks ~ wool + tension", DATA, "poisson")


@pytest.mark.parametrize(
    "errors",
    [
        {"vcov": "HC1"},
        {"vcov": "HC3"},
        {"cluster": "loom"},
        {"vcov": "HC1", "cluster": ["loom", "lot"]},
        {"dispersion": "pearson"},
        {"dispersion": "deviance"},
    ],
    ids=str,
)
def test_rows_at_their_limit_do_not_count(with_and_without_separated_rows, errors):
    whole, rest = (fit.summary(**errors).coefficients for fit in with_and_without_separated_rows)
    assert_allclose(whole.loc["woolB"], rest.loc["woolB"], 1e-4)


@pytest.mark.parametrize("type", [1, 2])
def test_nor_do_they_in_an_f_test(with_and_without_separated_rows, type):
    whole, rest = with_and_without_separated_rows
    rest = rest.update("breaks ~ tension + wool", family="quasipoisson")
    with pytest.warns(pr.PoisregWarning, match="Separation"):
        whole = whole.update("breaks ~ tension + wool", family="quasipoisson")
    tables = [fit.anova(type=type, test="F").table for fit in (whole, rest)]
    assert tables[0].loc["wool", "Pr(>F)"] == pytest.approx(tables[1].loc["wool", "Pr(>F)"], 1e-4)
