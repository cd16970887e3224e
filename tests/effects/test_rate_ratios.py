"""rate_ratios() says truly what each ratio is relative to."""

import pytest
from simulated import counts

import poisreg as pr

DATA = counts()


def poisson(terms, **options):
    return pr.glm(f"y ~ {terms}", DATA, "poisson", **options)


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


def test_a_coefficient_that_is_confounded_with_an_aliased_column_compares_nothing():
    data = DATA.assign(treated=DATA.site >= 15)
    ratios = pr.glm("y ~ x + treated + factor(site)", data, "poisson").rate_ratios(method="wald").set_index("term")
    for name in ("treatedTRUE", "factor(site)15", "factor(site)29"):
        assert "not estimable" in ratios.relative_to[name]
    assert ratios.relative_to["factor(site)14"] == "factor(site) = 0"
    assert ratios.relative_to["x"] == "x one unit lower"
