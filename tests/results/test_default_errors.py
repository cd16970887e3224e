"""`vcov=` and `cluster=` of a fitting function act as if every method had been given them."""

import inspect
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import poisreg as pr
from tests.r.frames import frames

DATA = frames()["made"]
FITTERS = {
    "glm": lambda **errors: pr.glm("over ~ x + g", DATA, "poisson", **errors),
    "lm": lambda **errors: pr.lm("level ~ x + g", DATA, **errors),
    "glm_nb": lambda **errors: pr.glm_nb("over ~ x + g", DATA, **errors),
    "zeroinfl": lambda **errors: pr.zeroinfl("zi ~ x + g | z", DATA, **errors),
    "hurdle": lambda **errors: pr.hurdle("zi ~ x + g | z", DATA, **errors),
    "zerotrunc": lambda **errors: pr.zerotrunc("y ~ x + g", DATA, subset="y > 0", **errors),
}
CHOICES = [{"vcov": "HC1"}, {"cluster": "firm"}, {"vcov": "HC1", "cluster": "firm:h"}]
VERBS = {
    "summary": lambda fit, errors: fit.summary(**errors).coefficients,
    "tidy": lambda fit, errors: fit.tidy(conf_int=True, **errors),
    "confint": lambda fit, errors: fit.confint(**errors),
    "anova": lambda fit, errors: fit.anova(type=2, **errors),
    "drop1": lambda fit, errors: fit.drop1(**errors),
    "linear_hypothesis": lambda fit, errors: fit.linear_hypothesis(fit.coef.index[1], **errors),
    "predict": lambda fit, errors: fit.predict(DATA[:3], interval="confidence", **errors),
    "emmeans": lambda fit, errors: fit.emmeans("g", **errors).pairs(),
    "slopes": lambda fit, errors: fit.slopes(**errors),
    "explain": lambda fit, errors: fit.explain(**errors),
    "compare": lambda fit, errors: pr.compare(fit, **errors).table,
    "plot_coef": lambda fit, errors: fit.plot_coef(**errors).get_xlim(),
    "plot_effect": lambda fit, errors: [band.get_paths() for band in fit.plot_effect("x", **errors).collections],
}


def clustered(data=DATA, cluster="firm"):
    return pr.glm("over ~ x + g", data, "poisson", cluster=cluster)


def plain_errors(fit, **errors):
    return fit.update(vcov="model").tidy(**errors)["std_error"].to_numpy()


@pytest.mark.parametrize("errors", CHOICES, ids=str)
@pytest.mark.parametrize("function", FITTERS)
def test_every_method_takes_the_errors_of_the_fit(function, errors):
    plain = FITTERS[function]()
    robust = FITTERS[function](**errors)
    assert_allclose(robust.std_errors, plain.tidy(**errors)["std_error"])
    assert_allclose(robust.vcov(), plain.vcov(errors.get("vcov"), errors.get("cluster")))
    for name, verb in VERBS.items():
        if errors is CHOICES[1] or not name.startswith("plot"):
            assert str(verb(robust, {})) == str(verb(plain, errors)), name


@pytest.mark.parametrize(
    "errors", [{"vcov": "model"}, {"vcov": "HC3"}, {"cluster": "year"}, {"dispersion": 2}], ids=str
)
def test_a_keyword_of_a_method_replaces_the_whole_choice(errors):
    robust = FITTERS["glm"](vcov="HC1", cluster="firm")
    assert str(robust.tidy(conf_int=True, **errors)) == str(FITTERS["glm"]().tidy(conf_int=True, **errors))


def test_every_fitting_function_takes_both_keywords():
    functions = [getattr(pr, name) for name in FITTERS]
    assert all({"vcov", "cluster"} <= set(inspect.signature(function).parameters) for function in functions)


@pytest.mark.parametrize("test", [pr.wald_test, pr.score_test, pr.anova])
def test_tests_of_two_fits_take_their_errors(test):
    large = clustered()
    small = large.update(". ~ . - g")
    expected = str(test(small.update(vcov="model"), large.update(vcov="model"), cluster="firm"))
    assert str(test(small, large)) == expected
    assert str(test(small, large.update(vcov="model"))) == expected
    assert str(test(small.update(cluster="year"), large)) == expected


def test_a_likelihood_ratio_needs_the_errors_set_aside():
    large = clustered()
    small = large.update(". ~ . - g")
    for refused in (lambda: pr.lr_test(small, large), lambda: large.drop1(test="LRT"), large.plot_profile):
        with pytest.raises(pr.ArgumentError, match='vcov="model"'):
            refused()
    assert pr.lr_test(small, large, vcov="model").statistic == pytest.approx(small.deviance - large.deviance)
    assert list(large.drop1(test=False).table) == ["Df", "Deviance", "AIC"]


def test_compare_gives_each_fit_its_own():
    fits = [clustered(), FITTERS["glm"]()]
    table = pr.compare(*fits).table
    assert_allclose(table.xs("std_error", axis=1, level=1).T, [fit.std_errors for fit in fits])


def test_refits_keep_them():
    fit = clustered()
    for refit in (fit.update(". ~ . + z"), fit.update(data=DATA[:100]), fit.step("~ . + z + h", k=6, trace=False)):
        assert_allclose(refit.std_errors, plain_errors(refit, cluster="firm"))
    assert str(fit.add1("~ . + z")) == str(FITTERS["glm"]().add1("~ . + z", cluster="firm"))
    assert_allclose(fit.update(vcov="HC1").std_errors, plain_errors(fit, vcov="HC1", cluster="firm"))
    assert_allclose(fit.update(cluster=None).std_errors, FITTERS["glm"]().std_errors)
    assert 'cluster = "firm"' in str(fit.summary())


def test_a_pickle_keeps_the_clusters_and_no_other_column():
    fit = clustered(cluster="firm:h")
    restored = pickle.loads(pickle.dumps(fit))
    assert_allclose(restored.std_errors, fit.std_errors)
    assert_allclose(restored.update(". ~ . - g").std_errors, fit.update(". ~ . - g").std_errors)
    with pytest.raises(pr.ArgumentError, match="year is not in this fit"):
        restored.summary(cluster="year")


def test_a_combination_is_one_column_of_joined_labels():
    three = DATA.groupby(["o", "h", "w"], observed=True).ngroup()
    joined = DATA.assign(both=DATA.firm.astype(str) + DATA.h.astype(str), three=three)
    fit = FITTERS["glm"]().update(data=joined)
    assert_allclose(fit.vcov(cluster="firm:h"), fit.vcov(cluster="both"))
    assert_allclose(fit.vcov(cluster=["o : h : w", "firm:h"]), fit.vcov(cluster=["three", "both"]))
    with_colon = fit.update(data=joined.rename(columns={"year": "firm:h"}))
    assert_allclose(with_colon.vcov(cluster="firm:h"), fit.vcov(cluster="year"))


def test_other_kinds_of_frame():
    data = DATA.astype({"firm": int, "g": str, "h": str})[["over", "x", "g", "firm", "h"]]
    expected = clustered(data, "firm:h").std_errors
    assert_allclose(clustered(pl.from_pandas(data), "firm:h").std_errors, expected)
    on_dask = clustered(dd.from_pandas(data, npartitions=3), "firm:h")
    assert_allclose(on_dask.std_errors, expected, rtol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(on_dask)).std_errors, expected, rtol=1e-6)


def test_labels_from_outside_the_data():
    expected = clustered().update(". ~ . + z").std_errors
    labels = DATA.firm.to_numpy(int, copy=True)
    fit = clustered(cluster=labels)
    labels[:] = 0
    assert_allclose(fit.update(". ~ . + z").std_errors, expected)
    assert_allclose(clustered(cluster=DATA.firm.tolist()).update(". ~ . + z").std_errors, expected)
    assert_allclose(clustered(cluster=DATA.firm).update(". ~ . + z", data=DATA[::-1]).std_errors, expected)
    with pytest.raises(pr.DataError, match="cluster was given as an array"):
        fit.update(data=DATA[::-1])


def test_the_error_of_theta_is_that_of_the_summary():
    fit = FITTERS["hurdle"](dist="negbin", cluster="firm")
    [row] = [line.split() for line in str(fit.summary()).splitlines() if line.startswith("Log(theta)")]
    assert fit.theta_se == pytest.approx(fit.theta * float(row[2]), rel=1e-3)


def test_the_overall_test_of_a_linear_model_follows():
    fit = FITTERS["lm"](cluster="firm")
    assert fit.f_statistic == pytest.approx(fit.linear_hypothesis(["x", "gb", "gc"]).statistic)


@pytest.mark.parametrize(("formula", "family"), [("size ~ x", "poisson"), ("I(u / 3) ~ x", "binomial")])
def test_a_fraction_is_no_mistake_under_robust_errors(formula, family):
    with pytest.warns(pr.PoisregWarning, match="whole number|non-integer"):
        pr.glm(formula, DATA, family, vcov="model")
    fit = pr.glm(formula, DATA, family, vcov="HC0")
    assert_allclose(fit.std_errors, pr.glm(formula, DATA, f"quasi{family}").tidy(vcov="HC0")["std_error"])


def test_check_knows_that_the_errors_allow_for_overdispersion():
    findings = pr.glm("Sa ~ W", pr.datasets.load("crabs"), "poisson", vcov="HC0").check().table.set_index("topic")
    assert not findings.is_problem["Overdispersion"]
    assert findings.next_call["Excess zeros"] == 'hurdle("Sa ~ W", data, dist="negbin", vcov="HC0")'


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ({"vcov": "HC9"}, "vcov must be one of"),
        ({"vcov": np.eye(4)}, r"summary\(vcov=matrix\)"),
        ({"cluster": "frim"}, "firm"),
        ({"cluster": "firm:yaer"}, "year"),
        ({"cluster": "gm"}, "gm is missing in rows 4, 27"),
        ({"cluster": ["firm", "year", "h"]}, "one or two"),
        ({"cluster": "~firm"}, 'cluster="firm"'),
        ({"cluster": "~ firm + year^h"}, r'cluster=\["firm", "year:h"\]'),
        ({"cluster": pd.Series(0, DATA.index)}, "one cluster"),
    ],
)
def test_errors_that_cannot_be_had_are_refused_by_the_fitting_function(errors, message):
    with pytest.raises(pr.PoisregError, match=message):
        FITTERS["glm"](**errors)
