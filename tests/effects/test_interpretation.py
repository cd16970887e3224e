"""What explain(), rate_ratios(), emmeans(), slopes() and check() say must be true, and their advice must run."""

import re

import numpy as np
import pandas as pd
import pytest
from simulated import counts

import poisreg as pr

DATA = counts()


def poisson(terms, **options):
    return pr.glm(f"y ~ {terms}", DATA, "poisson", **options)


def said(fit):
    return " ".join(fit.explain().split())


def quoted_number(text, lead):
    return float(re.search(re.escape(lead) + r".*? by (-?[\d.]+)", text)[1])


def test_a_two_valued_number_goes_from_one_value_to_the_other():
    means = DATA.groupby("dose").y.mean()
    ratio = quoted_number(said(poisson("dose")), "Going from dose = 10 to dose = 25")
    assert ratio == pytest.approx(means[25] / means[10], abs=0.006)
    assert "Each extra unit of w" in said(poisson("w"))
    assert "Going from dose = 10 to dose = 25 multiplies the odds" in said(pr.hurdle("y ~ x | dose", DATA))


@pytest.mark.parametrize("terms", ["g", "0 + g", "C(g, sum)", "C(g, helmert)", "ordered(g)"])
def test_levels_are_compared_alike_under_any_contrasts(terms):
    means = DATA.groupby("g").y.mean()
    assert quoted_number(said(poisson(terms)), "= b") == pytest.approx(means["b"] / means["a"], abs=0.006)


@pytest.mark.parametrize("term", ["log(x)", "log2(x)", "log10(x)", "log(x, 3)", "np.log(x)"])
def test_a_logged_predictor_is_doubled(term):
    exact = pr.lm(f"y ~ {term}", DATA.assign(y=3 * np.log2(DATA.x) + 1e-4 * DATA.z))
    assert quoted_number(said(exact), "Doubling x") == pytest.approx(3)


def test_a_scaled_predictor_moves_by_a_standard_deviation():
    text = said(pr.lm("y ~ scale(x)", DATA))
    expected = np.polyfit(DATA.x, DATA.y, 1)[0] * DATA.x.std()
    assert quoted_number(text, "Each extra standard deviation of x") == pytest.approx(expected, abs=0.006)


def test_no_effect_is_quoted_for_a_predictor_that_cannot_move_alone():
    text = said(pr.glm("y ~ x + twice + z", DATA.assign(twice=2 * DATA.x), "poisson"))
    assert "unit of x has an effect that these data cannot determine" in text
    assert "unit of z multiplies" in text


@pytest.mark.parametrize(
    ("terms", "phrase"),
    [
        ("x + I(x^2)", "The effect of x is a curve"),
        ("ns(x, 3)", "The effect of x is a curve"),
        ("g * x", "g and x interact"),
        ("g * x * h", "g, x and h interact"),
        ("log(x/t) + log(t)", "x and t enter together, in log(x/t)"),
        ("factor(site)", "too many levels"),
    ],
)
def test_terms_with_no_single_number_get_one_pointer_that_runs(terms, phrase):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    fit = poisson(terms)
    (call,) = re.findall(r"See (fit\..*?\))\.", said(fit))
    assert phrase in said(fit)
    eval(call, {"fit": fit})
    pyplot.close("all")


def test_sentences_name_the_part_and_the_event():
    text = said(pr.hurdle("y ~ x * h", DATA))
    assert "interact in the count part" in text
    assert "interact in the zero part" in text
    assert "the odds of h = v" in said(pr.glm("h ~ x", DATA, "binomial"))


@pytest.mark.parametrize(
    ("terms", "name", "expected"),
    [
        ("g * x", "gb", "g = a, at x = 0"),
        ("g * x", "x", "x one unit lower, at g = a"),
        ("g * x", "gb:x", "g = a and x one unit lower (a ratio of ratios)"),
        ("C(g, sum) * x", "x", "x one unit lower, averaged over C(g, sum)"),
        ("g / x", "gb:x", "x one unit lower, at the same g"),
        ("x + I(x^2)", "x", "nothing alone: one of several terms in x"),
        ("0 + g", "gb", "nothing: a baseline"),
    ],
)
def test_what_a_ratio_is_relative_to(terms, name, expected):
    assert poisson(terms).rate_ratios(method="wald").set_index("term").relative_to[name] == expected


@pytest.mark.parametrize("function", [pr.zeroinfl, pr.hurdle])
def test_two_part_means_of_a_full_factorial_are_the_cell_means(function):
    fit, cells = function("y ~ g * h", DATA), DATA.groupby(["h", "g"]).y.mean()
    np.testing.assert_allclose(fit.emmeans("g", by="h").table.estimate, cells, 1e-6)
    np.testing.assert_allclose(fit.emmeans("g").table.estimate, cells.groupby("g").mean(), 1e-6)
    pair = fit.emmeans("h", at={"g": "b"}).pairs().table.estimate[0]
    assert pair == pytest.approx(cells["u", "b"] / cells["v", "b"], 1e-6)


def test_means_are_per_unit_of_exposure_only_where_they_are_proportional_to_it():
    assert "per unit of exposure" in str(poisson("g", exposure="t").emmeans("g"))
    assert "at an offset of 0" in str(pr.lm("y ~ g", DATA, offset="z").emmeans("g"))
    assert "at a typical exposure" in str(pr.hurdle("y ~ g", DATA, exposure="t").emmeans("g"))


def test_a_poisson_slope_is_the_coefficient_times_the_mean():
    fit = poisson("x + g", exposure="t", weights="w")
    assert fit.slopes("x").estimate[0] == pytest.approx(fit.coef["x"] * np.average(DATA.y, weights=DATA.w), 1e-6)


def test_slopes_do_not_depend_on_how_an_offset_is_absorbed():
    figures = ["estimate", "std_error"]
    expected = poisson("log(t) + g", offset=DATA.z.to_numpy() / 9).slopes()[figures]
    found = poisson("log(t) + g", offset=DATA.z.to_numpy() / 9, exposure="t").slopes()[figures]
    np.testing.assert_allclose(found, expected, 1e-3)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ('glm("y ~ x", data, "poisson", exposure="t")', 'glm_nb("y ~ x", data, exposure="t")'),
        ('glm("y ~ g", data, poisson("sqrt"))', 'glm_nb("y ~ g", data, link="sqrt")'),
        ('glm("y ~ I(x^p)", data, "poisson", weights=weights, env=env)', "fit.summary(dispersion="),
        ('glm("size ~ x", data, "poisson")', 'fit.summary(vcov="HC1")'),
        ('glm("cbind(y, misses) ~ x", data, binomial("probit"))', 'family=quasibinomial("probit")'),
        ('glm("y ~ x", data, negative_binomial(20))', 'hurdle("y ~ x", data, dist="negbin")'),
        ('hurdle("y ~ x + I(2 * x)", data)', "count_I(2 * x), zero_I(2 * x) are combinations"),
    ],
)
def test_the_advice_of_check_runs_and_keeps_the_model(call, advice):
    names = vars(pr) | {"data": DATA, "weights": DATA.w.to_numpy(), "env": {"p": 2}}
    fit = eval(call, names)
    report = fit.check()
    assert advice in " ".join(str(report).split())
    for next_call in filter(None, report.table.next_call):
        eval(next_call, names | {"fit": fit})


def test_check_names_an_influential_row():
    data = pd.DataFrame({"x": [*range(10), 40], "y": [*range(10), 0]}, [*"abcdefghij", "far"])
    assert re.search(r"Row far is an outlier", " ".join(str(pr.lm("y ~ x", data).check()).split()))
