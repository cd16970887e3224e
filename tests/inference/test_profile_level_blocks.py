"""Profiles of levels that have several coefficients each, against models that are the same in another form."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import poisreg as pr

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

CRITICAL = special.ndtri(0.975)
EXACT = pr.Control(epsilon=1e-14, maxit=100)
LEVELS = 600


def simulated():
    """Level 1 has only zeros, level 2 has none, level 3 has no count above 1, and level 4 none above 0 where h is 1."""
    random = np.random.default_rng(3)
    g = np.repeat(np.arange(LEVELS), random.integers(15, 30, LEVELS))
    x, u = random.normal(size=(2, len(g)))
    h = np.arange(len(g)) % 2
    y = random.poisson(np.exp(0.3 + 0.3 * x + 0.2 * u + random.normal(0, 0.3, LEVELS)[g]))
    y = np.select([g == 1, g == 2, g == 3, (g == 4) & (h == 1)], [0, np.maximum(y, 1), np.minimum(y, 1), 0], y)
    return pd.DataFrame({"y": y, "x": x, "u": u, "g": g, "h": h, "w": random.integers(1, 4, len(g))})


DATA = simulated()
IN_FIRST = DATA.g == 0
FIRST_LEVELS = {
    "ordinary": DATA,
    "no zeros": DATA.assign(y=DATA.y.mask(IN_FIRST, DATA.y + 1)),
    "only zeros": DATA.assign(y=DATA.y.mask(IN_FIRST, 0)),
    "no count above 1": DATA.assign(y=DATA.y.mask(IN_FIRST, DATA.y.clip(upper=1))),
}


def assert_is_profile(row, rise):
    for limit in (row.conf_low, row.conf_high):
        if 0 < limit < np.inf:
            assert_allclose(np.sqrt(rise(np.log(limit))), CRITICAL, rtol=1e-6)
    assert_allclose(row.p_value, special.chdtrc(1, max(rise(0.0), 0)), rtol=1e-7)


@pytest.mark.parametrize("first_level", FIRST_LEVELS)
def test_a_hurdle_model_has_the_profiles_of_its_two_parts(first_level, refitted):
    data = FIRST_LEVELS[first_level]
    fit = pr.hurdle("y ~ x + factor(g)", data, control=EXACT)
    table = fit.rate_ratios().set_index("term")
    assert len(refitted) < len(table) / 10

    def zero_part(data):
        return pr.glm("I(y > 0) ~ x + factor(g) + offset(held)", data, "binomial", control=EXACT)

    def count_part(data):
        return pr.zerotrunc("y ~ x + factor(g) + offset(held)", data[data.y > 0], control=EXACT)

    # Without a positive count in the first level, the last one takes its place in the count part.
    count_reference = LEVELS - 1 if first_level == "only zeros" else 0
    for prefix, part, reference, levels in (
        ("zero", zero_part, 0, (1, 2, 9)),
        ("count", count_part, count_reference, (3, 9)),
    ):
        highest = part(data.assign(held=0.0)).loglik
        for level in levels:
            is_held = data.g == level

            def rise(value, part=part, reference=reference, highest=highest, is_held=is_held):
                """A level that is merged with the reference, but for an offset, has its coefficient held."""
                return 2 * (highest - part(data.assign(g=data.g.mask(is_held, reference), held=value * is_held)).loglik)

            assert_is_profile(table.loc[f"{prefix}_factor(g){level}"], rise)


@pytest.mark.parametrize(("other", "unit"), [("x", 1), ("x", 1000), ("factor(h)", 1)])
def test_an_interaction_alone_ties_each_level_only_to_the_first(other, unit, refitted):
    data = DATA.assign(x=unit * DATA.x)
    fit = pr.glm(f"y ~ factor(g) * {other}", data, "poisson", weights="w")
    limits = fit.confint()
    assert len(refitted) < 10
    for level in (1, 2, 4, LEVELS - 1):
        pair = pr.glm(f"y ~ factor(g) * {other}", data[data.g.isin([0, level])], "poisson", weights="w", control=EXACT)
        expected = pair.confint().iloc[[1, 3]]
        assert_allclose(limits.loc[expected.index], expected, rtol=1e-6)


@pytest.mark.parametrize("formula", ["factor(g) * x", "factor(g) / x"])
def test_slopes_for_each_level_beside_a_shared_one(formula, refitted):
    fit = pr.glm(f"y ~ u + {formula}", DATA, "poisson", control=EXACT)
    table = fit.rate_ratios().set_index("term")
    assert len(refitted) < len(table) / 10
    for level in (1, 9):
        is_held = DATA.g == level

        def rise(value, is_held=is_held):
            data = DATA.assign(merged=DATA.g.mask(is_held, 0), held=value * is_held)
            held = pr.glm("y ~ u + factor(merged) + factor(g):x + offset(held)", data, "poisson", control=EXACT)
            return held.deviance - fit.deviance

        assert_is_profile(table.loc[f"factor(g){level}"], rise)


def test_levels_whose_likelihood_may_have_several_maxima_take_refits(refitted):
    data = DATA[DATA.g.between(5, 140)]
    fit = pr.glm("I(y > 1) ~ factor(g) * x", data, pr.binomial("cauchit"))
    fit.confint(["factor(g)9", "factor(g)9:x"])
    assert len(refitted) == 2
