"""Means, rates, slopes and sentences of mixed models.

R's numbers are from emmeans with lmer.df = "satterthwaite", from lmerTest's contest(), and for the population's means
from the delta method on all of glmmTMB's parameters.
"""

import numpy as np
import pandas as pd
import pytest
from captions import caption
from numpy.testing import assert_allclose
from scipy import stats

import poisreg as pr
from poisreg.effects.adjustments import FamilyOfTests
from tests.r.grouped import grouped

DATA = grouped()
LINEAR = pr.lmer("level ~ x + g * h + soil + (x | site)", DATA)
COUNTS = pr.glmer("y ~ x + g + h + (x | site)", DATA, "poisson")
SLEEP = pr.lmer("Reaction ~ Days + (Days | Subject)", pr.datasets.load("sleepstudy"))
ESTIMATE = ["estimate", "std_error"]
WITH_INTERVAL = [*ESTIMATE, "df", "conf_low", "conf_high"]
R_DIGITS = 1e-4  # its degrees of freedom and glmmTMB's errors come from numerical derivatives


def words_of(prose):
    return " ".join(str(prose).split())


# Satterthwaite's degrees of freedom


def test_means_of_a_linear_fit_have_their_own_df():
    means = LINEAR.emmeans("soil")
    assert_allclose(
        means.table.loc[0, WITH_INTERVAL].tolist(), [19.90682, 1.039181, 21.79811, 17.75053, 22.06311], R_DIGITS
    )
    assert_allclose(means.table["df"], [21.79811, 22.11205, 22.06026], R_DIGITS)
    assert "Satterthwaite" in str(means)


def test_tukey_pairs_have_their_own_df():
    pairs = LINEAR.emmeans("soil").pairs().table
    assert_allclose(pairs["df"], [21.58691, 21.68911, 21.76998], R_DIGITS)
    assert_allclose(pairs["conf_high"], [4.254927, 3.419827, 2.853599], R_DIGITS)
    assert_allclose(pairs["p_value"], [0.9203377, 0.9823282, 0.8382855], R_DIGITS)
    many = LINEAR.emmeans(["g", "h"]).pairs().table.head(4)
    assert_allclose(many["conf_high"], [0.5917058, 2.055643, 2.83722, 2.388633], R_DIGITS)


def test_many_tukey_values_are_interpolated_closely():
    df = np.geomspace(3, 400, 9)
    found = FamilyOfTests("tukey", 9, 5, df).critical_value(0.95)
    assert_allclose(found[::4], stats.studentized_range.ppf(0.95, 5, df[::4]) / np.sqrt(2), 1e-5)


def test_slopes_and_sentences_of_a_linear_fit():
    slope = LINEAR.slopes("x").loc[0, WITH_INTERVAL].tolist()
    assert_allclose(slope, [1.166834, 0.2711162, 22.96008, 0.605933, 1.727734], R_DIGITS)
    assert "by 1.17 (95% interval 0.61 to 1.73)" in words_of(LINEAR.explain(terms="x"))


def test_hypotheses_are_those_of_contest():
    joint = LINEAR.linear_hypothesis(["x", "soilloam", "soilsand"])
    assert_allclose([*joint.df, joint.statistic, joint.p_value], [3, 22.09034, 6.290255, 0.003005301], R_DIGITS)
    one = LINEAR.linear_hypothesis("soilloam - soilsand = 1")
    assert_allclose(
        one.table.loc[0, WITH_INTERVAL].tolist(), [-0.8332103, 1.466542, 21.76998, -3.876497, 2.210077], R_DIGITS
    )
    assert_allclose(one.p_value, 0.2245626, R_DIGITS)


def test_a_wald_test_takes_the_reml_fit_as_it_is():
    test = pr.wald_test(LINEAR, LINEAR.update(". ~ . - soil"))
    assert_allclose([*test.df, test.statistic, test.p_value], [2, 21.68038, 0.168666, 0.8458888], R_DIGITS)


# A typical group, the population, and the fit's own groups


def test_means_are_those_of_a_typical_group_and_say_so():
    means = COUNTS.emmeans("g")
    assert_allclose(
        means.table[ESTIMATE].T, [[4.69922, 5.093109, 4.990453], [0.5146967, 0.5590707, 0.5819201]], R_DIGITS
    )
    for result in (means, means.pairs(), COUNTS.slopes("x"), caption(COUNTS.plot_effect("x"))):
        assert 'random="zero"' in str(result)


def test_rates_are_those_of_the_population_with_the_errors_of_the_variances():
    rates = COUNTS.standardized_rates("g")
    assert_allclose(
        rates.table[ESTIMATE].T, [[5.727017, 6.207056, 6.081947], [0.6468873, 0.6991684, 0.7261348]], R_DIGITS
    )
    assert 'random="average"' in str(rates)
    without_groups = COUNTS.standardized_rates("g", population=DATA[["x", "h"]])
    assert_allclose(without_groups.table[ESTIMATE], rates.table[ESTIMATE])


def test_the_populations_slope_includes_that_of_its_variance():
    assert_allclose(COUNTS.slopes("x", random="average").loc[0, ESTIMATE].tolist(), [1.121054, 0.2696755], R_DIGITS)


def test_the_populations_probability():
    fit = pr.glmer("cbind(yes, n - yes) ~ g + (1 | site)", DATA, "binomial")
    assert_allclose(
        fit.emmeans("g", random="average").table.loc[0, ESTIMATE].tolist(), [0.2499961, 0.02048496], R_DIGITS
    )


@pytest.mark.parametrize("random", ["zero", "average", "fitted"])
@pytest.mark.parametrize(
    "fit",
    [
        pr.glmer_nb("over ~ g + (x | site) + (1 | observer)", DATA),
        pr.glmer("many ~ g + (1 | site)", DATA, pr.poisson("sqrt")),
        pr.hurdle("zi ~ g + (1 | site)", DATA),
        pr.zeroinfl("zi ~ g + (1 | site)", DATA),
        pr.lmer("level ~ g + (x | site)", DATA),
    ],
    ids=["crossed", "sqrt", "hurdle", "zeroinfl", "lmer"],
)
def test_the_mean_of_one_row_is_its_prediction(fit, random):
    row = {"x": 0.7, "site": "s03", "observer": 4}
    predicted = fit.predict(pd.DataFrame(row | {"g": list("abc")}), "response", se_fit=True, random=random)
    rates = fit.standardized_rates("g", population={name: [value] for name, value in row.items()}, random=random)
    assert_allclose(rates.table[ESTIMATE], predicted, 1e-5)
    read = {"zero": [], "average": ["x"], "fitted": list(row)}[random]
    at = {name: row[name] for name in read if name in fit.formula}
    assert_allclose(fit.emmeans("g", at=at, random=random).table[ESTIMATE], predicted, 1e-5)


def test_the_mean_of_two_parts_is_the_product_of_their_averages():
    fit = pr.hurdle("zi ~ 1 + g + (1 | site)", DATA)
    count_sd, zero_sd = fit.varcorr().table["sdcor"]
    count = stats.norm(fit.coef["count_(Intercept)"], count_sd)
    truncated = count.expect(lambda eta: np.exp(eta) / -np.expm1(-np.exp(eta)), lb=-5, ub=8)
    positive = stats.norm(fit.coef["zero_(Intercept)"], zero_sd).expect(stats.logistic.cdf)
    assert_allclose(fit.emmeans("g", random="average").table["estimate"][0], truncated * positive, 1e-6)
    assert_allclose(fit.emmeans("g", part="zero", random="average").table["estimate"][0], positive, 1e-6)


@pytest.mark.parametrize("random", ["zero", "average", "fitted"])
def test_with_no_variance_the_means_are_those_of_the_glm(random):
    twice = pd.concat([DATA.assign(copy=1), DATA.assign(copy=2)])
    with pytest.warns(pr.PoisregWarning, match="singular"):
        fit = pr.glmer("cbind(yes, n - yes) ~ x + g + h + (1 | copy)", twice, "binomial")
    plain = pr.glm("cbind(yes, n - yes) ~ x + g + h", twice, "binomial")
    assert_allclose(fit.emmeans("g", random=random).table[ESTIMATE], plain.emmeans("g").table[ESTIMATE], R_DIGITS)
    assert_allclose(fit.slopes(random=random)[ESTIMATE], plain.slopes()[ESTIMATE], R_DIGITS)


def test_each_groups_slope_is_the_fixed_one_plus_its_own():
    own = SLEEP.ranef().query("term == 'Days'")["estimate"]
    assert_allclose(SLEEP.slopes("Days", by="Subject", random="fitted")["estimate"], SLEEP.coef["Days"] + own, 1e-8)


def test_a_row_keeps_its_group_when_a_predictor_that_makes_the_groups_moves():
    fit = pr.glmer("y ~ observer + (1 | observer)", DATA, "poisson")
    assert_allclose(fit.slopes(random="fitted")["estimate"], fit.coef["observer"] * fit.fitted.mean(), 1e-7)


def test_rates_of_the_groups_themselves():
    rates = COUNTS.standardized_rates("site", random="fitted").table.set_index("site")["estimate"]
    assert_allclose(rates["s05"], COUNTS.predict(DATA.assign(site="s05"), "response").mean())


def test_nested_groups_have_means_only_where_they_exist():
    fit = pr.glmer("y ~ x + (1 | site / plot)", DATA, "poisson")
    assert len(fit.emmeans("plot", random="fitted").table) == len(DATA[["site", "plot"]].drop_duplicates())


@pytest.mark.parametrize("random", ["zero", "average", "fitted"])
def test_a_level_with_only_successes_has_a_probability_of_one(random):
    with pytest.warns(pr.PoisregWarning, match="Separation"):
        fit = pr.glmer("hit ~ g + h + (1 | site)", DATA.assign(hit=DATA["hit"].mask(DATA["g"] == "c", 1)), "binomial")
    assert fit.emmeans("g", random=random).table["estimate"].iloc[-1] == 1


def test_refusals():
    with pytest.raises(pr.PoisregError, match='pass random="fitted"'):
        COUNTS.plot_effect("x", by="site")
    with pytest.raises(pr.PoisregError, match="no random effects"):
        pr.glm("y ~ g", DATA, "poisson").emmeans("g", random="zero")
    with pytest.raises(pr.PoisregError, match="random must be one of"):
        COUNTS.slopes(random="marginal")
    with pytest.raises(pr.PoisregError, match="errors of the variances"):
        COUNTS.standardized_rates("g", vcov=COUNTS.vcov())


# Sentences and figures


def test_the_sentence_on_a_random_intercept():
    """lme4's standard deviation is 0.5758."""
    words = words_of(pr.glmer("count ~ mined + (1 | site)", pr.datasets.load("salamanders"), "poisson").explain())
    assert "hold within a group" in words
    assert "multiplies the expected count by 1.78. For 95% of the groups the factor is between 0.32 and 3.09." in words


def test_the_sentences_on_a_random_slope_do_not_depend_on_its_origin():
    """From lme4's slope of 10.467 with a standard deviation of 5.922, and its covariance at day 4.5."""
    for fit in (SLEEP, SLEEP.update(data=pr.datasets.load("sleepstudy").eval("Days = Days + 2000"))):
        words = words_of(fit.explain())
        assert "each extra unit of Days changes the expected Reaction by between -1.1 and 22.1" in words
        assert "a standard deviation higher changes the expected Reaction by 37.5" in words


def test_the_sentence_on_a_variance_of_zero():
    same_counts = {"y": [1, 4, 2, 7] * 3, "x": [0, 1] * 6, "h": list("aaaabbbbcccc")}
    with pytest.warns(pr.PoisregWarning, match="singular"):
        fit = pr.glmer("y ~ x + (1 | h)", same_counts, "poisson")
    assert "The levels of h differ no more than chance explains" in words_of(fit.explain())


def test_glance_has_the_standard_deviations_and_the_groups():
    figures = SLEEP.glance().loc[0, ["sd_Subject", "sd_Subject_Days", "sigma", "groups_Subject"]]
    assert_allclose(figures.tolist(), [24.7405, 5.9221, 25.5918, 18], R_DIGITS)


def test_the_information_of_a_fit_with_theta_is_that_of_its_coefficients():
    fit = pr.glmer_nb("over ~ x + (1 | site)", DATA)
    assert fit.information(fit.coef).columns.tolist() == ["(Intercept)", "x"]
