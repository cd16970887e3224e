"""What `absorb=` takes and refuses, and what a fit shows of it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from poisreg import PoisregError, compare, glm, limits, lm, lr_test, wald_test
from tests.absorb.panels import crossed, twins


def poisson_fit(formula="count ~ x", data=None, absorb="a + b", **options):
    return glm(formula, crossed() if data is None else data, "poisson", absorb=absorb, **options)


@pytest.mark.parametrize("absorb", ["~ a + b", ["a", "b"], "b + a", "a + b + a", "factor(a) + b"])
def test_spellings_of_the_same_factors(absorb):
    assert poisson_fit(absorb=absorb).deviance == pytest.approx(poisson_fit().deviance)


def test_a_number_is_absorbed_as_a_factor():
    dummies = poisson_fit("count ~ x + factor(site)", absorb=None)
    assert poisson_fit(absorb="site").coef["x"] == pytest.approx(dummies.coef["x"])


def test_a_dot_leaves_the_absorbed_columns_out():
    assert list(poisson_fit("count ~ .", crossed()[["count", "a", "x", "b"]]).coef.index) == ["x"]


def test_the_factors_keep_their_order_and_spelling():
    fit = poisson_fit(absorb="g:c + b:c + a")
    assert list(fit.absorbed()["factor"].unique()) == ["g:c", "b:c", "a"]
    assert "Absorbed: g:c (12 levels), b:c (32 levels), a (15 levels)" in str(fit)


def test_the_effects_are_the_coefficients_of_the_dummies():
    effects = poisson_fit().absorbed().set_index("level")
    dummies = poisson_fit("count ~ 0 + a + b + x", absorb=None).coef
    expected = [*dummies.filter(regex="^aa"), 0, *dummies.filter(regex="^bb")]
    assert_allclose(effects["estimate"], expected, atol=1e-7)
    assert effects["nobs"]["a03"] == (crossed()["a"] == "a03").sum()


@pytest.mark.parametrize("case", ["three-factors", "chain", "islands"])
def test_the_effects_add_up_to_the_linear_predictor(case):
    fit, _, data = twins(case)
    of_terms = fit.model_matrix()[fit.coef.index] @ fit.coef
    of_levels = [data[name].map(rows.set_index("level")["estimate"]) for name, rows in fit.absorbed().groupby("factor")]
    assert_allclose(np.exp(of_terms + sum(of_levels)), fit.fitted)


def test_update_keeps_changes_or_drops_the_factors():
    fit = poisson_fit()
    assert fit.update(". ~ . + z").deviance == pytest.approx(poisson_fit("count ~ x + z").deviance)
    assert fit.update(absorb="a").deviance == pytest.approx(poisson_fit(absorb="a").deviance)
    assert list(fit.update(absorb=None).coef.index) == ["(Intercept)", "x"]


def test_a_factor_is_tested_by_the_likelihood_ratio():
    expected = poisson_fit("count ~ x + a + b", absorb=None).drop1(test="LRT").table.loc["b"]
    test = lr_test(poisson_fit(absorb="a"), poisson_fit())
    assert (test.statistic, test.df) == (pytest.approx(expected["LRT"]), expected["Df"])


def test_step_chooses_among_the_terms_of_the_formula():
    chosen = poisson_fit("count ~ x + z + v + t").step()
    expected = poisson_fit("count ~ a + b + x + z + v + t", absorb=None).step()
    assert list(chosen.coef.index) == list(expected.coef.filter(regex="^[xzvt]$").index)
    assert chosen.aic == pytest.approx(expected.aic)


def test_the_likelihood_is_maximised_over_the_effects():
    fit = poisson_fit()
    fixed = poisson_fit("count ~ offset(0.1 * x)")
    assert fit.loglik_at([0.1]) == pytest.approx(fixed.loglik)
    assert_allclose(np.linalg.inv(fit.information(fit.coef)), fit.vcov(), rtol=1e-5)


def test_the_robust_f_test_of_lm_is_of_the_terms_of_the_formula():
    fit = lm("amount ~ x + z", crossed(), absorb="a + b", cluster="site")
    dummies = lm("amount ~ x + z + a + b", crossed(), cluster="site")
    assert fit.f_statistic == pytest.approx(dummies.linear_hypothesis(["x = 0", "z = 0"]).statistic)
    assert "on 2 and 24 DF" in str(fit.summary())
    assert "F-statistic" not in str(fit.update(". ~ 1").summary())


def test_explain_has_the_sentences_of_the_dummies():
    fit, dummies, _ = twins("two-factors")
    ratio = f"{np.exp(dummies.coef['x']):.2f}"
    assert ratio in str(fit.explain())
    assert ratio in str(dummies.explain())


@pytest.mark.parametrize("case", ["two-factors", "quasi", "linear", "negbin"])
def test_variance_inflation_counts_what_the_factors_explain(case):
    fit, dummies, _ = twins(case)
    assert_allclose(fit.vif(), dummies.vif().loc[["x", "z", "g"]], rtol=1e-6)


def test_check_advises_a_model_with_the_same_factors():
    report = poisson_fit("spread ~ x + z").check()
    assert 'glm_nb("spread ~ x + z", data, absorb="a + b")' in str(report)


@pytest.mark.parametrize("response", ["count", "spread"])
def test_check_has_the_verdicts_of_the_dummies(response):
    def verdicts(fit):
        return [line for line in str(fit.check()).splitlines() if line.startswith("[") and "Collinearity" not in line]

    dummies = poisson_fit(f"{response} ~ a + b + x + z", absorb=None)
    assert verdicts(poisson_fit(f"{response} ~ x + z")) == verdicts(dummies)


def test_compare_says_which_fit_absorbs_what():
    rows = [line.split() for line in str(compare(poisson_fit(absorb="a"), poisson_fit())).splitlines()]
    assert [row[-2:] for row in rows if "Yes" in row] == [["Yes", "Yes"], ["No", "Yes"]]


@pytest.mark.parametrize(("plot", "arguments"), [("plot", []), ("plot_effect", ["x"]), ("plot_rootogram", [])])
def test_a_plot_draws_the_lines_of_the_dummies(plot, arguments):
    fit, dummies, _ = twins("two-factors")
    heights = []
    for model in (fit, dummies):
        plt.close("all")
        drawn = getattr(model, plot)(*arguments)
        figure = np.ravel(drawn)[0].figure
        heights.append(np.concatenate([line.get_ydata() for axes in figure.axes for line in axes.lines]))
    plt.close("all")
    assert_allclose(*heights, rtol=1e-4, atol=1e-6)


REFUSALS = {
    "no-column": (lambda: poisson_fit(absorb="aa"), "aa is not a column"),
    "caret": (lambda: poisson_fit(absorb="a^b"), "with a colon"),
    "series": (lambda: poisson_fit(absorb=crossed()["a"]), "takes no Series"),
    "empty": (lambda: poisson_fit(absorb=""), "one or more factors"),
    "random-term": (lambda: poisson_fit(absorb="(1 | a)"), "one or more factors"),
    "response": (lambda: poisson_fit(absorb="count"), "is the response"),
    "measurement": (lambda: poisson_fit(absorb="z"), "a level for each of the 400 rows"),
    "bar": (lambda: poisson_fit("count ~ x | a + b", absorb=None), r'absorb="a \+ b"'),
    "no-factors": (lambda: poisson_fit(absorb=None).absorbed(), "no absorbed factors"),
    "new-level": (lambda: poisson_fit().predict(crossed().assign(a="new")), "has not seen"),
    "wald": (lambda: wald_test(poisson_fit(absorb="a"), poisson_fit()), "Use lr_test"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_its_cause(name):
    call, message = REFUSALS[name]
    with pytest.raises(PoisregError, match=message):
        call()


def test_a_dask_frame_is_refused():
    dask_frames = pytest.importorskip("dask.dataframe")
    with pytest.raises(PoisregError, match="all rows in memory"):
        poisson_fit(data=dask_frames.from_pandas(crossed(), 2))


def test_hat_values_are_refused_for_too_many_levels(monkeypatch):
    fit = poisson_fit()
    monkeypatch.setattr(limits, "DENSE_COEFFICIENTS", 5)
    with pytest.raises(PoisregError, match="8 absorbed levels outside a"):
        fit.hatvalues()


def test_a_formula_that_would_take_minutes_points_to_absorb():
    rng = np.random.default_rng(0)
    levels = {name: rng.permutation(40_000) % size for name, size in (("a", 20_000), ("b", 4_000))}
    data = pd.DataFrame(levels).astype("category").assign(y=1)
    with pytest.raises(PoisregError, match=r'absorb="a \+ b"'):
        glm("y ~ a + b", data, "poisson")
