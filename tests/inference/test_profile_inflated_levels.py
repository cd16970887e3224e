"""Profiles of the levels of a large factor in a zero part, against brute force and by invariances."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import poisreg as pr
from tests.inference.zero_inflated_by_grid import ByGrid, logliks

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

CRITICAL = special.ndtri(0.975)
LEVELS = 130
FAR_OUT = 18.0  # a profile that is below the cutoff here has levelled off


def simulated(mean=4.0, rows=14, seed=2):
    random = np.random.default_rng(seed)
    g = np.repeat(np.arange(LEVELS), rows)
    x = random.normal(size=len(g))
    y = random.poisson(mean * np.exp(0.3 * x + random.normal(0, 0.3, LEVELS)[g])) * (random.random(len(g)) > 0.3)
    return pd.DataFrame({"y": y, "x": x, "g": g, "w": random.integers(1, 4, len(g))})


def with_awkward_levels(data):
    """Level 1 has only zeros, 2 has none, 3 has one large count among zeros, and 4 has no count above 1."""
    y, g = data.y, data.g
    is_first_row = ~g.duplicated()
    return data.assign(y=np.select([g == 1, g == 2, g == 3, g == 4], [0, y + 1, 20 * is_first_row, y.clip(0, 1)], y))


DATA = with_awkward_levels(simulated())
IN_FIRST = DATA.g == 0
FIRST_LEVELS = {
    "ordinary": DATA,
    "no zeros": DATA.assign(y=DATA.y.mask(IN_FIRST, DATA.y + 1)),
    "no count above 1": DATA.assign(y=DATA.y.mask(IN_FIRST, DATA.y.clip(upper=1))),
}


def of_levels(fit):
    """The table of `rate_ratios`, on the scale of the coefficients."""
    table = fit.rate_ratios().set_index("term").filter(like="factor(g)", axis=0)
    with np.errstate(divide="ignore"):
        return table.assign(conf_low=np.log(table.conf_low), conf_high=np.log(table.conf_high))


def assert_is_profile(table, by_grid, levels):
    for level in levels:
        for part in ("count", "zero"):
            row = table.loc[f"{part}_factor(g){level}"]
            for end in (row.conf_low, row.conf_high):
                if np.isinf(end):
                    assert by_grid.rise(part, level, np.copysign(FAR_OUT, end)) < CRITICAL**2
                else:
                    assert_allclose(np.sqrt(by_grid.rise(part, level, end)), CRITICAL, atol=1e-4)
            assert_allclose(special.chdtri(1, row.p_value), by_grid.rise(part, level, 0.0), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("first_level", FIRST_LEVELS)
def test_ends_and_p_values_are_those_of_the_highest_maximum(first_level, refitted):
    data = FIRST_LEVELS[first_level]
    fit = pr.zeroinfl("y ~ x + factor(g)", data)
    by_grid = ByGrid(data)
    assert_allclose(-2 * fit.loglik, by_grid.deviance, atol=1e-5)
    table = of_levels(fit)
    assert len(refitted) < 10
    assert_is_profile(table, by_grid, levels=(1, 2, 3, 4, 9))


def test_a_factor_too_small_for_the_fit_to_eliminate_takes_small_refits_too(refitted):
    data = DATA[DATA.g < 70]
    table = of_levels(pr.zeroinfl("y ~ x + factor(g)", data))
    assert len(refitted) < 20
    assert_is_profile(table, ByGrid(data), levels=(2, 3, 9))


def test_rows_that_a_shared_term_separates_stay_at_their_limit(refitted):
    is_sure = (np.arange(len(DATA)) % 7 == 0) & (DATA.g != 1)
    data = DATA.assign(is_sure=is_sure, y=DATA.y.mask(is_sure, DATA.y + 1))
    fit = pr.zeroinfl("y ~ x + factor(g) | x + is_sure + factor(g)", data)
    assert fit.coef["zero_is_sureTRUE"] == -np.inf
    table = of_levels(fit)
    assert len(refitted) < 10
    assert_is_profile(table, ByGrid(data, may_be_inflated=~is_sure), levels=(1, 2, 4, 9))


def test_nothing_is_known_beside_a_first_level_of_only_zeros():
    fit = pr.zeroinfl("y ~ x + factor(g)", DATA.assign(y=DATA.y.mask(IN_FIRST, 0)))
    limits = fit.confint([name for name in fit.coef.index if "factor(g)" in name])
    assert_array_equal(limits, np.tile([-np.inf, np.inf], (2 * LEVELS - 2, 1)))


def test_a_first_level_of_only_zeros_has_no_say_in_coefficients_that_are_no_differences():
    data = DATA.assign(y=DATA.y.mask(IN_FIRST, 0))
    names = [f"count_factor(g){level}" for level in (2, 3, 9)]
    formula = "y ~ 0 + factor(g) + x | x + factor(g)"
    limits = pr.zeroinfl(formula, data).confint(names)
    assert np.isfinite(limits).all(axis=None)
    assert_allclose(limits, pr.zeroinfl(formula, data[data.g > 1]).confint(names), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"link": "probit"}, {"link": "cloglog"}, {"dist": "negbin"}], ids=str)
def test_weights_are_repeated_rows_whatever_the_unit_of_a_slope(options):
    data = DATA.assign(y=DATA.y * np.resize([1, 1, 3], len(DATA))) if "dist" in options else DATA
    weighted = pr.zeroinfl("y ~ x + factor(g)", data, weights="w", **options)
    repeated = pr.zeroinfl("y ~ I(1000 * x + 50) + factor(g)", data.loc[data.index.repeat(data.w)], **options)
    names = [name for name in weighted.coef.index if "factor(g)" in name]
    assert_allclose(weighted.confint(names), repeated.confint(names), rtol=1e-4, atol=1e-4)


def test_without_shared_slopes_a_level_is_tied_only_to_the_first():
    table = of_levels(pr.zeroinfl("y ~ factor(g)", DATA, dist="geometric"))
    for level in (2, 3, 4, 9):
        expected = of_levels(pr.zeroinfl("y ~ factor(g)", DATA[DATA.g.isin([0, level])], dist="geometric"))
        columns = ["conf_low", "conf_high", "p_value"]
        assert_allclose(table.loc[expected.index, columns], expected[columns], rtol=1e-4, atol=1e-4)


def loglik_at_step(data, name, value):
    """With an infinite slope, the zeros beyond a level's last positive count are sure, and the rest are Poisson."""
    at_steps = []
    for x in (data.x, -data.x):
        rest = data[x <= x.where(data.y > 0).groupby(data.g).transform("max")]
        if name == "x":
            held = pr.glm("y ~ factor(g) + offset(held)", rest.assign(held=value * rest.x), "poisson")
        else:
            is_held = rest.g == int(name.removeprefix("factor(g)"))
            merged = rest.assign(g=rest.g.mask(is_held, 0), held=value * is_held)
            held = pr.glm("y ~ x + factor(g) + offset(held)", merged, "poisson")
        at_steps.append(held.loglik)
    return max(at_steps)


@pytest.mark.parametrize(
    ("data", "is_fit_a_step"), [(simulated(mean=0.4, rows=20, seed=2), True), (simulated(1.0, 10, seed=0), False)]
)
def test_intervals_span_a_step_in_the_zero_part(data, is_fit_a_step, refitted):
    fit = pr.zeroinfl("y ~ x + factor(g)", data)
    assert np.isinf(fit.coef["zero_x"]) == is_fit_a_step
    table = fit.rate_ratios().set_index("term")
    assert len(refitted) < 30
    of_zero_part = table.filter(like="zero_", axis=0)[["conf_low", "conf_high", "p_value"]]
    assert_array_equal(of_zero_part, np.tile([0, np.inf, 1], (LEVELS + 1, 1)))
    for name in ("x", "factor(g)1", "factor(g)2", "factor(g)9"):
        row = table.loc[f"count_{name}"]
        for end in np.log([row.conf_low, row.conf_high]):
            assert_allclose(np.sqrt(2 * (fit.loglik - loglik_at_step(data, name, end))), CRITICAL, atol=1e-3)
        statistic = 2 * (fit.loglik - loglik_at_step(data, name, 0.0))
        assert_allclose(special.chdtri(1, row.p_value), max(statistic, 0), atol=1e-3)


def gains_by_more_inflation(fit, data):
    """In each level's log-likelihood, if its intercept rises so that its highest odds of inflation gain 1e-4."""
    inflation, log_mean = fit.predict(type="zero"), np.log(fit.predict(type="count").clip(1e-300))
    odds = inflation / (1 - inflation).clip(1e-300)
    by_slope = fit.coef["zero_x"] * data.x
    more = 1e-4 * np.exp(by_slope - by_slope.groupby(data.g).transform("max"))
    return (logliks(data.y, log_mean, odds + more) - logliks(data.y, log_mean, odds)).groupby(data.g).sum()


@pytest.mark.parametrize("seed", [4, 32])
def test_no_level_is_left_without_an_inflation_that_it_would_gain_by(seed):
    data = simulated(1.0, 10, seed)
    data = data.assign(x=data.x.round())
    assert gains_by_more_inflation(pr.zeroinfl("y ~ x + factor(g)", data), data).max() < 1e-9


def test_levels_take_small_refits_on_few_rows_too(refitted):
    data = DATA[DATA.g < 65].groupby("g").head(7)
    table = of_levels(pr.zeroinfl("y ~ x + factor(g)", data))
    assert len(refitted) < 20
    assert_is_profile(table, ByGrid(data), levels=(2, 9))
