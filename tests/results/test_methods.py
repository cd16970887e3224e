"""What all kinds of fit promise alike: the three keywords, per-row results, markup, and refusals."""

import inspect
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from simulated import counts

import poisreg
import poisreg as pr
from poisreg import progress

DATA = counts()
FITS = {
    "poisson": lambda terms, data, **more: pr.glm(f"y ~ {terms}", data, "poisson", **more),
    "lm": lambda terms, data, **more: pr.lm(f"y ~ {terms}", data, **more),
    "negbin": lambda terms, data, **more: pr.glm_nb(f"y ~ {terms}", data, **more),
    "zeroinfl": lambda terms, data, **more: pr.zeroinfl(f"y ~ {terms}", data, **more),
    "hurdle": lambda terms, data, **more: pr.hurdle(f"y ~ {terms}", data, dist="negbin", **more),
    "zerotrunc": lambda terms, data, **more: pr.zerotrunc(f"positive ~ {terms}", data, **more),
}
# Each of these is proportional to a standard error.
SPREADS = {
    "summary": lambda fit, **more: fit.summary(**more).coefficients.iloc[:, 1],
    "confint": lambda fit, **more: np.diff(fit.confint(method="wald", **more)),
    "predict": lambda fit, **more: fit.predict(DATA.head(3), se_fit=True, **more).se_fit,
    "tidy": lambda fit, **more: fit.tidy(**more).std_error,
    "emmeans": lambda fit, **more: fit.emmeans("g", **more).pairs("none").table.std_error,
    "slopes": lambda fit, **more: fit.slopes(**more).std_error,
    "hypothesis": lambda fit, **more: fit.linear_hypothesis(fit.coef.index[1], **more).statistic ** -0.5,
    "wald_test": lambda fit, **more: pr.wald_test(fit.update(". ~ . - g"), fit, **more).statistic ** -0.5,
    "anova": lambda fit, **more: fit.anova(type=2, test="Wald", **more).table.iloc[:2, 1] ** -0.5,
    "compare": lambda fit, **more: pr.compare(fit, **more).table.iloc[:, 1],
}


@pytest.fixture(scope="module", params=FITS)
def fit(request):
    return FITS[request.param]("x + g", DATA)


@pytest.mark.parametrize("method", SPREADS)
def test_every_method_takes_the_three_keywords(method):
    fit, spread = FITS["poisson"]("x + g", DATA), SPREADS[method]
    np.testing.assert_allclose(spread(fit, dispersion=4), 2 * spread(fit))
    np.testing.assert_allclose(spread(fit, vcov=9 * fit.vcov()), 3 * spread(fit))
    np.testing.assert_allclose(spread(fit, vcov="HC1"), spread(fit, vcov=fit.vcov("HC1")))
    if method not in ("confint", "wald_test", "anova"):  # with clusters these use t or F, which a matrix cannot
        np.testing.assert_allclose(spread(fit, cluster="site"), spread(fit, vcov=fit.vcov(cluster="site")))
    with pytest.raises(pr.ArgumentError, match="not both"):
        spread(fit, dispersion=4, vcov="HC0")


@pytest.mark.parametrize("method", SPREADS)
def test_a_fits_own_matrix_changes_nothing(fit, method):
    np.testing.assert_allclose(SPREADS[method](fit, vcov=fit.vcov()), SPREADS[method](fit), 1e-6)


@pytest.mark.parametrize("errors", [{}, {"dispersion": 3}, {"vcov": "HC0"}, {"vcov": "HC3"}])
def test_the_wald_test_of_a_large_factor_is_the_dense_formula(errors):
    random = np.random.default_rng(2)
    data = pd.DataFrame({"f": np.arange(2400) % 400, "x": random.normal(size=2400), "y": random.poisson(9, 2400)})
    large = pr.glm("y ~ x + factor(f)", data, "poisson")
    beta = large.coef.to_numpy()[2:]
    matrix = large.vcov(errors.get("vcov", "model"), dispersion=errors.get("dispersion")).to_numpy()[2:, 2:]
    found = pr.wald_test(large.update(". ~ x"), large, **errors)
    assert found.statistic == pytest.approx(beta @ np.linalg.solve(matrix, beta), 1e-7)


@pytest.mark.parametrize("kind", FITS)
def test_excluded_rows_keep_their_place_under_repeated_labels_and_pickling(kind):
    data = DATA.assign(x=DATA.x.mask(DATA.index == 3)).set_axis(DATA.index // 2)
    fit = pickle.loads(pickle.dumps(FITS[kind]("x + h", data, na_action="exclude", weights="w")))
    for result in (fit.augment().fitted, fit.simulate(seed=1).sim_1, fit.predict(interval="prediction").upr):
        assert result.index.equals(data.index)
        assert np.flatnonzero(result.isna()).tolist() == [3]


def test_an_f_test_of_single_terms_uses_the_given_dispersion():
    large, small = (FITS["poisson"](terms, DATA) for terms in ("x + g", "x"))
    expected = (small.deviance - large.deviance) / 2 / 4
    assert large.drop1(test="F", dispersion=4).table["F value"]["g"] == pytest.approx(expected)
    assert small.add1("g", test="F", dispersion=4).table["F value"]["g"] == pytest.approx(expected)


def test_history_ends_at_the_estimate(fit):
    np.testing.assert_allclose(fit.history[fit.coef.index].iloc[-1], fit.coef, atol=1e-5)


def test_a_model_with_no_coefficients_has_a_history():
    assert "deviance" in FITS["poisson"]("0 + offset(log(t))", DATA).history


def test_names_are_escaped_in_every_result():
    name = "<b>a_%|"
    fit = pr.glm(f"y ~ `{name}` + x", DATA.rename(columns={"g": name}), "poisson")
    means = fit.emmeans(name)
    for result in (fit, fit.summary(), fit.anova(), fit.drop1(), fit.check(), means, pr.compare(fit, fit)):
        assert "<b>" not in result.to_html() + result._repr_html_() + result.to_markdown()
        assert not re.search(r"(?<!\\)[_%]", result.to_latex())
    assert "<b>" not in fit.explain()._repr_html_()


def test_slow_work_shows_a_bar(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    fit = FITS["poisson"]("x + g", DATA)
    fit.confint()
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "DELAY_SECONDS", -1)
    fit.confint()
    assert "Profiling" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("fit.simulate(nsims=2)", "no argument nsims. Did you mean 'nsim'"),
        ("fit.vcov(vcov='HC0')", "It takes kind, cluster"),
        ("fit.emmeans()", "emmeans.. missing 1 required"),
        ("fit.anova(fit)", "anova.. takes"),
        ("pr.glm('y ~ x')", "'data'"),
        ("fit.summary('HC0')", "correlation must be True or False"),
        ("fit.predict(None, 'response', 'confidence')", "se_fit must be True or False"),
        ("fit.drop1(k='bic')", "k, the penalty"),
        ("fit.step(k=None)", "k, the penalty"),
        ("fit.confint({'x': 1})", "not a coefficient"),
        ("fit.slopes(1)", "by name"),
        ("fit.emmeans('g', at={'x': []})", "values for x"),
        ("fit.emmeans('g', at={'x': None})", "values for x"),
        ("fit.update(dist='negbin')", "use glm_nb"),
        ("fit.summary(vcov=-fit.vcov())", "negative variances"),
        ("fit.predict(vcov='HC0', dispersion=2)", "not both"),
        ("fit.update(env=2)", "env must be a dict"),
        ("fit.anova(type=2, dispersion=[2])", "dispersion must be"),
        ("fit.confint(method='profile', vcov='HC0')", "no robust form"),
        ("pr.hurdle('y ~ x', data).drop1(1)", "not a term"),
        ("pr.lr_test(fit, fit.update('. ~ z'))", "nested"),
        ("pr.lr_test(fit, fit.update('. ~ . + z', exposure='t'))", "nested"),
        ("pr.vuong_test(fit, fit.update(subset='x > 2'))", "different rows"),
    ],
)
def test_a_refusal_names_its_cause(call, cause):
    with pytest.raises(pr.PoisregError, match=cause):
        eval(call, {"pr": pr, "data": DATA, "fit": FITS["poisson"]("x + g", DATA)})


def test_signatures_list_the_shared_keywords():
    assert inspect.signature(poisreg.glm).parameters["na_action"].default == "omit"
    assert {"dispersion", "vcov", "cluster"} <= set(inspect.signature(poisreg.GlmFit.summary).parameters)


def test_coefficients_under_other_names_are_refused():
    fit = poisreg.glm("Sa ~ W", poisreg.datasets.load("crabs"), "poisson")
    with pytest.raises(poisreg.ArgumentError, match="Wt"):
        fit.loglik_at(pd.Series({"(Intercept)": 0.0, "Wt": 0.1}))
