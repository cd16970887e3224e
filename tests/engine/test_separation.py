"""Estimates that do not exist, against a linear program on all rows and against closed forms."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from poisreg import (
    PoisregWarning,
    binomial,
    glm,
    glm_nb,
    hurdle,
    lr_test,
    model_matrix,
    score_test,
    zeroinfl,
    zerotrunc,
)

ZERO_GROUP = pd.DataFrame(
    {"y": [4, 16, 1, 5, 0, 0, 0, 0, 2, 17, 5, 0], "g": list("aaaabbbbcccc"), "x": [1, 2, 3, 4] * 3}
)


def separated_rows(x, signs):
    """The rows that some direction moves towards their edge, while it moves none away and no inner row."""
    edge, count = signs != 0, np.count_nonzero(signs)
    result = optimize.linprog(
        np.append(np.zeros(x.shape[1]), -np.ones(count)),
        np.hstack([-x[edge] * signs[edge, None], np.eye(count)]),
        np.zeros(count),
        np.hstack([x[~edge], np.zeros((len(x) - count, count))]),
        np.zeros(len(x) - count),
        [(None, None)] * x.shape[1] + [(0, 1)] * count,
    )
    found = np.zeros(len(x), bool)
    found[edge] = result.x[x.shape[1] :] > 0.5
    return found


def limit_of(combination, x, signs):
    """-inf or inf if every escape moves the combination that way, NaN if they differ, and 0 if none moves it."""
    edge = signs != 0
    limits = (-x[edge] * signs[edge, None], np.zeros(edge.sum()), x[~edge], np.zeros((~edge).sum()), (-1, 1))
    falls, rises = (optimize.linprog(side * combination, *limits).fun < -1e-7 for side in (1, -1))
    return [[0, np.inf], [-np.inf, np.nan]][int(falls)][int(rises)]


@pytest.mark.parametrize("family", ["poisson", "binomial", binomial("probit"), binomial("cloglog")], ids=str)
@pytest.mark.parametrize("seed", range(40))
def test_separated_rows_are_found_exactly(family, seed):
    random = np.random.default_rng(seed)
    rows = random.integers(8, 30)
    data = pd.DataFrame({"u": random.integers(-2, 3, rows), "v": random.normal(size=rows).round(1)})
    data["g"] = np.resize(list("abc"), rows)
    counts = random.poisson(np.exp(random.normal(-1, 1) + data.u * random.normal(0, 1.5)).clip(0, 50))
    data["y"] = counts if family == "poisson" else np.minimum(counts, 1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = glm(["y ~ u + v + g", "y ~ u * g", "y ~ u + v"][seed % 3], data, family)
    x = fit.model_matrix().to_numpy()
    expected = separated_rows(x, np.where(data.y == 0, -1, family != "poisson"))
    np.testing.assert_array_equal(np.isinf(fit.linear_predictor), expected)
    np.testing.assert_array_equal(fit.fitted[expected], data.y[expected])
    assert [str(warning.message)[:10] for warning in caught] == ["Separation"] * int(expected.any())
    assert fit.converged
    assert fit.rank == np.linalg.matrix_rank(x)
    if expected.any() and fit.rank == x.shape[1]:
        signs = np.where(data.y == 0, -1, family != "poisson")
        new = data.sample(4, random_state=0).assign(u=[-3, -0.5, 0.5, 3])
        both = model_matrix(["~ u + v + g", "~ u * g", "~ u + v"][seed % 3], pd.concat([new, data]))
        with warnings.catch_warnings(action="ignore", category=PoisregWarning):
            found = np.append(fit.coef, fit.predict(new))
        limits = [limit_of(row, x, signs) for row in (*np.eye(fit.rank), *both.to_numpy()[:4])]
        # A coefficient that could run either way shows one of them, and its interval is the whole line.
        is_open = np.isnan(limits[: fit.rank])
        assert np.isinf(fit.coef).any()
        assert not np.isfinite(fit.coef[is_open]).any()
        assert np.isinf(fit.confint(np.flatnonzero(is_open))).all(axis=None)
        found[: fit.rank][is_open] = np.nan
        np.testing.assert_array_equal(np.where(np.isfinite(found), 0, found), limits)


@pytest.mark.parametrize("fitter", [lambda *a: glm(*a, "poisson"), lambda *a: glm(*a, "quasipoisson"), glm_nb])
def test_the_rest_of_the_fit_is_that_of_the_other_rows(fitter):
    with pytest.warns(PoisregWarning, match="gb = -inf"):
        fit = fitter("y ~ g + x", ZERO_GROUP)
    rest = fitter("y ~ g + x", ZERO_GROUP[ZERO_GROUP.g != "b"])
    np.testing.assert_allclose(fit.coef.drop("gb"), rest.coef, rtol=1e-5)
    assert fit.coef["gb"] == -np.inf
    for errors in ({}, {"vcov": "HC0"}, {"cluster": "x"}):
        assert fit.summary(**errors).coefficients.loc["gb"][1:].isna().all()
    np.testing.assert_allclose(fit.vcov("HC0").loc["x", "x"], rest.vcov("HC0").loc["x", "x"], rtol=1e-3)
    assert fit.predict({"g": "b", "x": 9}, type="response")[0] == 0
    low, high = fit.confint().loc["gb"]
    assert low == -np.inf
    assert np.isfinite(high)
    assert "gb = -inf" in " ".join(str(fit.summary()).split())


@pytest.mark.filterwarnings("ignore:Separation")
def test_likelihood_ratio_and_score_tests_take_the_limit():
    small, large = glm("y ~ 1", ZERO_GROUP, "poisson"), glm("y ~ g", ZERO_GROUP, "poisson")
    totals = ZERO_GROUP.groupby("g").y.sum()
    ratio = stats.power_divergence(totals[totals > 0] * 1.0, lambda_=0)[0] + 2 * totals.sum() * np.log(3 / 2)
    assert lr_test(small, large).statistic == pytest.approx(ratio)
    assert large.drop1(test="LRT").table["LRT"]["g"] == pytest.approx(ratio)
    assert large.anova().table["Deviance"]["g"] == pytest.approx(ratio)
    assert score_test(small, large).statistic == pytest.approx(stats.chisquare(totals)[0])


def test_a_reference_level_of_zeros_leaves_the_other_levels_their_means():
    with pytest.warns(PoisregWarning, match="Separation"):
        fit = glm('y ~ relevel(g, "b")', ZERO_GROUP, "poisson")
    assert fit.coef.tolist() == [-np.inf, np.inf, np.inf]
    found = fit.predict({"g": ["a", "b", "c"]}, type="response", se_fit=True)
    np.testing.assert_allclose(found, [[6.5, 26**0.5 / 4], [0, np.nan], [6, 24**0.5 / 4]], rtol=1e-4)
    np.testing.assert_allclose(fit.emmeans("g").table["estimate"], [6.5, 0, 6])


def test_many_groups_of_zeros_in_a_large_factor():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": pd.Categorical(np.arange(3000) % 600), "x": random.normal(size=3000)})
    data["y"] = random.poisson(0.3 * np.exp(0.3 * data.x))
    data.loc[0, "y"] = 1
    has_events = data.groupby("g", observed=True).y.transform("sum") > 0
    with pytest.warns(PoisregWarning, match="Separation"):
        fit = glm("y ~ x + g", data, "poisson")
    rest = glm("y ~ x + g", data[has_events], "poisson")
    assert np.isinf(fit.coef).sum() == data.g[~has_events].nunique()
    np.testing.assert_allclose(fit.std_errors[rest.coef.index], rest.std_errors, rtol=1e-3)


def test_complete_separation_in_many_rows():
    x = np.random.default_rng(0).normal(size=(2, 20_000))
    with pytest.warns(PoisregWarning, match="20,000 rows"):
        fit = glm("y ~ u + v", {"y": x[0] > x[1] + 0.5, "u": x[0], "v": x[1]}, "binomial")
    assert fit.coef.tolist() == [-np.inf, np.inf, -np.inf]
    assert fit.deviance == 0


def test_tiny_rates_are_no_separation():
    fit = glm(
        "y ~ g", {"y": [0, 1, 0, 0, 0, 2], "g": list("aaabbb"), "t": [1e15, 1e15, 1e-9] * 2}, "poisson", exposure="t"
    )
    np.testing.assert_allclose(fit.coef, np.log([0.5e-15, 2]))


def test_no_excess_zeros_gives_the_plain_count_model():
    data = {"y": [1, 2, 0, 3, 1, 2, 4, 2, 3, 1, 2, 5], "x": range(12)}
    with pytest.warns(PoisregWarning, match="boundary.*no excess zeros"):
        fit = zeroinfl("y ~ x | 1", data)
    plain = glm("y ~ x", data, "poisson")
    np.testing.assert_allclose(fit.coef, [*plain.coef, -np.inf], rtol=1e-6)
    np.testing.assert_allclose(fit.std_errors, [*plain.std_errors, np.nan], rtol=1e-4)
    assert fit.loglik == pytest.approx(plain.loglik)
    assert np.isfinite(fit.confint().iloc[2, 1])


def test_each_part_of_a_hurdle_takes_its_own_limit():
    with pytest.warns(PoisregWarning, match="zero_gb = -inf"):
        fit = hurdle("y ~ g", ZERO_GROUP)
    assert np.isnan(fit.coef["count_gb"])
    np.testing.assert_allclose(fit.fitted, ZERO_GROUP.groupby("g").y.transform("mean"))


def test_a_group_of_ones_in_a_truncated_model():
    with pytest.warns(PoisregWarning, match="gb = -inf"):
        fit = zerotrunc("y ~ g", ZERO_GROUP.assign(y=ZERO_GROUP.y + 1))
    np.testing.assert_allclose(fit.fitted, ZERO_GROUP.groupby("g").y.transform("mean") + 1)


@pytest.mark.parametrize("shift", [0, 1e9])
def test_separation_by_a_predictor_far_from_its_origin(shift):
    data = ZERO_GROUP.assign(u=shift + (ZERO_GROUP.g == "b") * np.sqrt(ZERO_GROUP.x + 0.3) ** 5 / 7)
    with pytest.warns(PoisregWarning, match="u = -inf"):
        fit = glm("y ~ u", data, "poisson")
    np.testing.assert_allclose(fit.fitted, np.where(data.g == "b", 0, 50 / 8), rtol=1e-5)


def test_the_difference_of_two_groups_of_zeros_has_no_sign():
    with pytest.warns(PoisregWarning, match=r"gb = (undetermined|.inf \(or the other sign\))"):
        fit = glm("y ~ g", ZERO_GROUP.assign(y=ZERO_GROUP.y * (ZERO_GROUP.g == "c")), "poisson")
    assert fit.coef.drop("gb").tolist() == [-np.inf, np.inf]
    assert fit.confint().loc["gb"].tolist() == [-np.inf, np.inf]


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("dist", ["poisson", "negbin"])
def test_a_group_of_zeros_in_both_parts_of_a_zero_inflated_model(dist):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.normal(size=60), "g": np.repeat(list("abc"), 20)})
    data["y"] = random.poisson(np.exp(1 + 0.4 * data.x)) * (data.g != "a")
    fit, rest = (zeroinfl("y ~ g + x", rows, dist=dist) for rows in (data, data[20:]))
    assert not np.isfinite(fit.coef.drop(["count_x", "zero_x"])).any()
    np.testing.assert_allclose(fit.fitted, np.append(np.zeros(20), rest.fitted), rtol=1e-4)


def test_signs_with_levels_of_zeros_in_two_factors():
    g, h = (np.ravel(codes) for codes in np.indices((90, 6)))
    data = {"y": (1 + (g + h) % 3) * (g % 3 > 0) * (h > 1), "g": pd.Categorical(g), "h": pd.Categorical(h)}
    with pytest.warns(PoisregWarning, match="Separation"):
        fit = glm("y ~ g + h", data, "poisson")
    # Both reference levels are zeros: a level with counts is infinitely higher, and one without has no sign.
    has_counts = np.append(np.arange(1, 90) % 3 > 0, np.arange(1, 6) > 1)
    assert fit.coef[np.append(True, has_counts)].tolist() == [-np.inf, *[np.inf] * has_counts.sum()]
    assert np.isinf(fit.confint(1 + np.flatnonzero(~has_counts))).all(axis=None)


def test_a_prediction_in_the_gap_between_separated_rows_is_open():
    x = np.append(np.linspace(-2, -1, 600), np.linspace(1, 2, 600))
    with pytest.warns(PoisregWarning, match="Separation"):
        fit = glm("y ~ x", {"y": x > 0, "x": x}, "binomial")
    with pytest.warns(PoisregWarning, match="NaN in 2 rows"):
        found = fit.predict({"x": [-9, -1, -0.5, 0.9, 1, 9]}, type="response")
    np.testing.assert_array_equal(found, [0, 0, np.nan, np.nan, 1, 1])


def test_a_hurdle_has_no_mean_for_a_level_with_no_positive_count():
    with pytest.warns(PoisregWarning, match="do not determine count_gb"):
        fit = hurdle("y ~ g | 1", ZERO_GROUP)
    np.testing.assert_array_equal(fit.fitted.isna(), ZERO_GROUP.g == "b")
    np.testing.assert_array_equal(fit.residuals().isna(), ZERO_GROUP.g == "b")
