"""explain() chooses a change that suits each term, and quotes no number where none describes it."""

import re

import numpy as np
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
