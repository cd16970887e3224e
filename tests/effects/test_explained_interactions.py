"""explain() gives the effect of a predictor at each level of those that it interacts with, and takes terms=."""

import re

import dask.dataframe as dd
import numpy as np
import pytest
from simulated import counts

import poisreg as pr

DATA = counts()


def poisson(terms, data=DATA):
    return pr.glm(f"y ~ {terms}", data, "poisson")


def said(fit, **options):
    return " ".join(fit.explain(vcov="HC0", **options).split())


def quoted_numbers(text, lead):
    found = re.search(re.escape(lead) + r" .*? by (\S+) \(95% interval (\S+) to (\S+)\)", text)
    return [float(number) for number in found.groups()]


@pytest.mark.parametrize("terms", ["g * x", "g / x", "0 + g + x:g"])
def test_a_slope_at_each_level_is_that_of_the_levels_own_fit(terms):
    text = said(poisson(terms))
    for level, rows in DATA.groupby("g"):
        own = quoted_numbers(said(poisson("x", rows)), "Each extra unit of x")
        assert quoted_numbers(text, f"At g = {level}, each extra unit of x") == own


@pytest.mark.parametrize("g", ["g", "C(g, sum)", "ordered(g)"])
def test_two_factors_are_compared_within_each_others_levels(g):
    means = DATA.groupby(["g", "h"]).y.mean()
    text = said(poisson(f"{g} * h"))
    ratio, _, _ = quoted_numbers(text, f"At {g} = c, going from h = u to h = v")
    assert ratio == pytest.approx(means["c", "v"] / means["c", "u"], abs=0.006)
    ratio, _, _ = quoted_numbers(text, f"At h = v, going from {g} = a to {g} = b")
    assert ratio == pytest.approx(means["b", "v"] / means["a", "v"], abs=0.006)


@pytest.mark.parametrize("x", ["x", "log(x)", "log10(x)"])
def test_a_number_is_held_at_its_quartiles(x):
    fit = poisson(f"h * {x}")
    text = said(fit)
    held = re.findall(r"At x = ([\d.]+), going", text)
    assert np.array(held, float) == pytest.approx(DATA.x.quantile([0.25, 0.5, 0.75]), abs=0.05)
    for value in held:
        u, v = fit.predict({"h": ["u", "v"], "x": float(value)}, "response")
        assert quoted_numbers(text, f"At x = {value}, going")[0] == pytest.approx(v / u, abs=0.006)


def test_all_moderators_are_held_at_once():
    fit = poisson("x * h + x * dose")
    low, high = fit.predict({"x": [0, 1], "h": "v", "dose": 25}, "response")
    ratio, _, _ = quoted_numbers(said(fit), "At h = v and dose = 25, each extra unit of x")
    assert ratio == pytest.approx(high / low, abs=0.006)


def test_a_moderator_needs_no_term_of_its_own():
    data = DATA.assign(treated=1.0 * (DATA.h == "v"))
    fit = poisson("treated + treated:w", data)
    text = said(fit)
    expected = np.exp(fit.coef["treated"] + 2 * fit.coef["treated:w"])
    assert quoted_numbers(text, "At w = 2, going from treated = 0")[0] == pytest.approx(expected, abs=0.006)
    assert "At treated = 0" not in text
    assert said(poisson("treated + treated:w", dd.from_pandas(data, 2))) == text
    assert "At w = 2, going from treated = 0" in said(pr.hurdle("y ~ x | treated + treated:w", data))


def test_a_curve_gets_no_number_at_any_level():
    assert "multiplies" not in said(poisson("h * ns(x, 3)"))
    assert "unit of x" not in said(poisson("h * x + I(x^2)"))


def test_an_empty_cell_has_no_effect():
    fit = poisson("g * h", DATA.query("not (g == 'c' and h == 'v')"))
    assert "At g = c, going from h = u to h = v has an effect that these data cannot determine" in said(fit)


def test_each_part_has_its_own_sentences():
    text = said(pr.hurdle("y ~ x * h | x", DATA))
    assert "At h = v, each extra unit of x multiplies the expected y before truncation" in text
    assert "Each extra unit of x multiplies the odds" in text


def test_dask_says_the_same():
    assert said(poisson("h * x", dd.from_pandas(DATA, 3))) == said(poisson("h * x"))


def test_terms_choose_the_sentences():
    fit = poisson("log(x) + g + z * h")
    assert said(fit, terms="x") == said(fit, terms="log(x)")
    assert said(fit, terms="x").count("multiplies") == 1
    assert said(fit, terms=["g", "x"]).count("multiplies") == 3
    assert said(fit, terms="z").count("multiplies") == 2
    assert said(fit, terms="z:h").count("multiplies") == 5
    assert said(fit, terms="x").startswith("With the other predictors held fixed")
    with pytest.raises(pr.PoisregError, match="not a predictor"):
        fit.explain(terms="size")


def test_a_factor_that_is_asked_for_is_listed_in_full():
    assert said(poisson("factor(site)"), terms="site").count("Going from") == 29
