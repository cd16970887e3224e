"""A robust variance that is zero by construction is NaN with one warning, and never a p-value of 0."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import poisreg as pr


def made(rows=240, sites=6):
    random = np.random.default_rng(3)
    data = pd.DataFrame({"site": [f"s{row % sites:03}" for row in range(rows)], "x": random.normal(size=rows)})
    data["year"] = (np.arange(rows) // sites % 4).astype(str)
    data["y"] = random.negative_binomial(3, 0.35, rows) * (random.random(rows) > 0.2)
    return data


DATA = made()
FITS = {
    "poisson": lambda terms, data: pr.glm(f"y ~ {terms}", data, "poisson"),
    "sqrt": lambda terms, data: pr.glm(f"y ~ {terms}", data, pr.quasipoisson("sqrt")),
    "cauchit": lambda terms, data: pr.glm(f"I(y > 4) ~ {terms}", data, pr.binomial("cauchit")),
    "tiny": lambda terms, data: pr.lm(f"I(y * 1e-12) ~ {terms}", data),
    "huge": lambda terms, data: pr.glm(f"I((y + 1) * 1e12) ~ {terms}", data, pr.Gamma("log")),
    "nb": lambda terms, data: pr.glm_nb(f"y ~ {terms}", data),
    "zeroinfl": lambda terms, data: pr.zeroinfl(f"y ~ {terms}", data),
    "hurdle": lambda terms, data: pr.hurdle(f"y ~ {terms}", data),
    "zerotrunc": lambda terms, data: pr.zerotrunc(f"y ~ {terms}", data[data.y > 0]),
}
VERBS = {
    "summary": lambda fit, **errors: fit.summary(**errors).coefficients.iloc[:, 1:],
    "tidy": lambda fit, **errors: fit.tidy(conf_int=True, **errors).iloc[:, 2:],
    "vcov": lambda fit, **errors: fit.vcov(**errors),
    "confint": lambda fit, **errors: fit.confint(**errors),
    "hypothesis": lambda fit, **errors: fit.linear_hypothesis("sites001 = sites002", **errors).p_value,
    "wald_test": lambda fit, **errors: pr.wald_test(fit.update(". ~ 1"), fit, **errors).p_value,
    "anova": lambda fit, **errors: fit.anova(type=2, **errors).table.iloc[0, 1:],
    "drop1": lambda fit, **errors: fit.drop1(**errors).table.iloc[1, -2:],
    "emmeans": lambda fit, **errors: fit.emmeans("site", **errors).table.std_error,
    "slopes": lambda fit, **errors: fit.slopes(**errors)[["std_error", "p_value"]],
    "rate_ratios": lambda fit, **errors: fit.rate_ratios(**errors)[["conf_low", "p_value"]],
    "predict": lambda fit, **errors: fit.predict(DATA[:3], interval="confidence", **errors)[["lwr", "upr"]],
}


def with_one_warning(pattern, action):
    with pytest.warns(pr.PoisregWarning, match=pattern) as caught:
        result = action()
    assert len(caught) == 1
    return result


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_gives_nan_for_the_clusters_own_dummies(verb):
    fit = FITS["poisson"]("site", DATA)
    result = with_one_warning("sites001.*clusters of site", lambda: VERBS[verb](fit, cluster="site"))
    assert np.isnan(np.asarray(result, float)).all()


@pytest.mark.parametrize("terms", ["site", "site * x"])
@pytest.mark.parametrize("kind", FITS)
def test_every_model_in_any_unit(kind, terms):
    fit = FITS[kind](terms, DATA)
    table = with_one_warning("zero by construction", lambda: fit.tidy(cluster="site"))
    assert table.p_value.isna().all()


@pytest.mark.parametrize("kind", FITS)
def test_a_healthy_fit_loses_nothing(kind):
    fit = FITS[kind]("x + year", DATA)
    for errors in ({"cluster": "site"}, {"vcov": "HC0"}):
        assert (fit.tidy(**errors).std_error > 0).all()


def test_explain_warns_once_and_gives_no_interval():
    text = with_one_warning("zero by", lambda: FITS["poisson"]("site", DATA).explain(cluster="site"))
    assert "interval" not in text


def test_groups_with_very_different_spreads_are_no_blind_spot():
    data = pd.DataFrame({"g": list("aaaabbbb"), "y": [1e-4, -1e-4, 1e-4, -1e-4, 1, -1, 1, -1]})
    assert_allclose(pr.lm("y ~ 0 + g", data).tidy(vcov="HC0").std_error, [0.5e-4, 0.5])


@pytest.mark.parametrize("sites", [6, 150])
@pytest.mark.parametrize("lazy", [False, True])
def test_fixed_effects_keep_their_slope_and_warn_of_nothing(sites, lazy):
    data = made(6 * sites, sites)
    fit = pr.lm("y ~ x + site", dd.from_pandas(data, 3) if lazy else data)
    x, y = (data[["x", "y"]] - data.groupby("site")[["x", "y"]].transform("mean")).T.to_numpy()
    scores = pd.Series(x * (y - x * (x @ y) / (x @ x))).groupby(data.site).sum()
    summary = fit.summary(vcov="HC0", cluster="site")
    errors = summary.coefficients["Std. Error"]
    assert errors["x"] == pytest.approx(np.sqrt(sites / (sites - 1) * (scores @ scores)) / (x @ x))
    assert errors.drop("x").isna().all()
    assert "zero by construction" in " ".join(str(summary).split())
    assert np.isfinite(fit.linear_hypothesis("x", cluster="site").p_value)


def test_a_treatment_given_to_one_cluster():
    fit = FITS["poisson"]("x + I(site == 's000')", DATA)
    table = with_one_warning("a dummy for 1 of the clusters", lambda: fit.tidy(cluster="site"))
    assert table.std_error.isna().tolist() == [False, False, True]


@pytest.mark.parametrize("kind", ["HC0", "HC1"])
def test_a_level_with_one_row(kind):
    data = pd.DataFrame({"g": list("aaaaabbbbbc"), "y": [4, 6, 5, 3, 7, 9, 4, 6, 12, 5, 2]})
    fit = pr.glm("y ~ g", data, "poisson")
    table = with_one_warning("gc .*1 row exactly", lambda: fit.tidy(vcov=kind))
    assert table.std_error.isna().tolist() == [False, False, True]
    # The variance of a mean is the sum of squared residuals over n^2.
    means = with_one_warning("gc", lambda: fit.predict({"g": ["a", "c"]}, "response", se_fit=True, vcov=kind))
    assert_allclose(means.se_fit, [np.sqrt(10 / 25 * (11 / 8 if kind == "HC1" else 1)), np.nan], 1e-4)


@pytest.mark.parametrize("kind", ["HC0", "HC3"])
@pytest.mark.parametrize("others", [[9, 4, 6], [6, 6, 6]])
def test_a_level_whose_responses_are_all_equal(kind, others):
    fit = pr.glm("y ~ 0 + g", {"g": list("aaabbb"), "y": [3, 3, 3, *others]}, "poisson")
    table = with_one_warning("ga.*no residuals", lambda: fit.tidy(vcov=kind))
    assert table.p_value.isna().tolist() == [True, len(set(others)) == 1]


def test_a_joint_test_whose_difference_alone_vanishes():
    data = pd.DataFrame({"g": list("aaaabbbccc"), "y": [1, 5, 2, 8, 3, 3, 3, 4, 4, 4]})
    test = with_one_warning("zero by", lambda: pr.lm("y ~ g", data).linear_hypothesis(["gb", "gc"], vcov="HC0"))
    assert np.isnan(test.p_value)
    assert test.table.std_error.notna().all()


def test_a_prediction_that_the_model_fixes_keeps_its_zero():
    fit = pr.lm("y ~ 0 + x", DATA)
    assert fit.predict({"x": [0.0]}, se_fit=True, cluster="site").se_fit.tolist() == [0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("errors", [{"vcov": "HC0"}, {"vcov": "HC3"}, {"cluster": "site"}])
def test_a_theta_that_the_sandwich_takes_as_known_is_no_blind_spot(errors):
    fit = pr.glm_nb("y ~ x", DATA)
    assert "by construction" not in str(fit.summary(**errors))
    assert fit.predict(se_fit=True, **errors).se_fit.gt(0).all()


@pytest.mark.filterwarnings("error")
def test_a_negative_binomial_panel_with_fixed_effects_does_not_warn():
    errors = pr.glm_nb("y ~ x + site", DATA).tidy(cluster="site").set_index("term").std_error
    assert errors.dropna().index.tolist() == ["x"]
