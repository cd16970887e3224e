"""Profiles of levels that move the other levels far, against fits that hold a level by an offset."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import poisreg as pr
from poisreg.engine.level_series import Quadratic
from poisreg.inference.level_profiles.refits import LevelRefits

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

CRITICAL = special.ndtri(0.975)
EXACT = pr.Control(epsilon=1e-14, maxit=100)
LEVELS = 30


def simulated():
    """Level 1 has only zeros. The levels differ in x, so that holding one moves the slope of all."""
    random = np.random.default_rng(5)
    g = np.repeat(np.arange(LEVELS), random.integers(8, 18, LEVELS))
    rows = len(g)
    x = random.normal(size=rows) + random.normal(size=LEVELS)[g]
    t = random.uniform(0.5, 2, rows)
    mu = t * np.exp(0.3 * x + random.normal(0.8, 0.4, LEVELS)[g]) * (g != 1)
    return pd.DataFrame(
        {
            "g": g,
            "x": x,
            "t": t,
            "u": random.normal(size=rows),
            "w": random.integers(1, 4, rows),
            "held": 0.0,
            "count": random.poisson(mu),
            "spread": random.poisson(mu * random.gamma(2, 1 / 2, rows)),
            "even": random.binomial(15, mu / (12 + mu)),
            "slightly_spread": random.poisson(mu * random.gamma(15, 1 / 15, rows)),
        }
    )


DATA = simulated()
RIGHT = "x + factor(g) + offset(held)"
POISSON = partial(pr.glm, f"count ~ {RIGHT}", family="poisson")

CASES = {
    "poisson": (POISSON, DATA),
    "first level without events": (POISSON, DATA.assign(count=DATA["count"] * (DATA.g != 0))),
    "weights and exposure": (partial(POISSON, weights="w", exposure="t"), DATA),
    "logistic": (partial(pr.glm, f"I(count > 2) ~ {RIGHT}", family="binomial"), DATA),
    "negbin": (partial(pr.glm_nb, f"spread ~ {RIGHT}"), DATA),
    "theta near its boundary": (partial(pr.glm_nb, f"slightly_spread ~ {RIGHT}", exposure="t"), DATA),
    "theta at its boundary": (partial(pr.glm_nb, f"even ~ {RIGHT}", exposure="t"), DATA),
    "truncated negbin": (partial(pr.zerotrunc, f"spread ~ {RIGHT}", dist="negbin"), DATA[DATA.spread > 0]),
}


def holding(data, level, value):
    """A level that is merged with the first, but for an offset, has its coefficient held."""
    is_held = data.g == level
    return data.assign(g=data.g.mask(is_held, 0), held=value * is_held)


def assert_is_profile(row, rise):
    for limit in (row.conf_low, row.conf_high):
        if 0 < limit < np.inf:
            assert_allclose(np.sqrt(rise(np.log(limit))), CRITICAL, rtol=1e-6)
    assert_allclose(special.chdtri(1, row.p_value), rise(0.0), rtol=0, atol=1e-7)


@pytest.mark.parametrize("case", CASES)
def test_limits_and_p_values_are_those_of_refits(case, refitted):
    fitting, data = CASES[case]
    fit = fitting(data, control=EXACT)
    table = fit.rate_ratios().set_index("term")
    assert len(refitted) < LEVELS / 3

    def rise(level, value):
        return 2 * (fit.loglik - fitting(holding(data, level, value), control=EXACT).loglik)

    for level in np.intersect1d([1, 2, LEVELS - 1], data.g):
        assert_is_profile(table.loc[f"factor(g){level}"], partial(rise, level))


def test_a_negative_binomial_hurdle_has_the_profiles_of_its_two_parts(refitted):
    fit = pr.hurdle("spread ~ x + factor(g)", DATA, dist="negbin", control=EXACT)
    table = fit.rate_ratios().set_index("term")
    assert len(refitted) < LEVELS / 3
    parts = {
        "count": CASES["truncated negbin"],
        "zero": (partial(pr.glm, f"I(spread > 0) ~ {RIGHT}", family="binomial"), DATA),
    }

    def rise(part, level, value):
        fitting, data = parts[part]
        return 2 * (fitting(data, control=EXACT).loglik - fitting(holding(data, level, value), control=EXACT).loglik)

    for part, level in (("count", 2), ("count", 9), ("zero", 1), ("zero", 9)):
        assert_is_profile(table.loc[f"{part}_factor(g){level}"], partial(rise, part, level))


def test_slopes_for_each_level_beside_a_shared_one(refitted):
    fit = pr.glm("count ~ u + factor(g) * x", DATA, "poisson", control=EXACT)
    table = fit.rate_ratios().set_index("term")
    assert len(refitted) < LEVELS / 3

    def rise(value):
        data = holding(DATA, 9, value).assign(unmerged=DATA.g)
        formula = "count ~ u + factor(g) + factor(unmerged):x + offset(held)"
        return pr.glm(formula, data, "poisson", control=EXACT).deviance - fit.deviance

    assert_is_profile(table.loc["factor(g)9"], rise)


def test_weights_give_the_limits_of_repeated_rows():
    repeated = DATA.loc[DATA.index.repeat(DATA.w)]
    weighted = pr.glm_nb(f"spread ~ {RIGHT}", DATA, weights="w")
    assert_allclose(weighted.confint(), pr.glm_nb(f"spread ~ {RIGHT}", repeated).confint(), atol=1e-6)


def test_swapping_a_level_with_the_first_mirrors_its_limits():
    swapped = DATA.assign(g=DATA.g.replace({0: 9, 9: 0}))
    lower, upper = POISSON(DATA).confint().loc["factor(g)9"]
    assert_allclose(POISSON(swapped).confint().loc["factor(g)9"], [-upper, -lower], atol=1e-6)


def test_a_dask_frame_has_the_same_limits(refitted):
    names = ["factor(g)1", "factor(g)2"]
    assert_allclose(POISSON(dd.from_pandas(DATA, npartitions=3)).confint(names), POISSON(DATA).confint(names))
    assert not refitted


def test_a_small_fit_whose_likelihood_may_have_several_maxima_takes_refits(refitted):
    fit = pr.glm(f"I(count > 2) ~ {RIGHT}", DATA, pr.binomial("cauchit"))
    fit.confint(["factor(g)9"])
    assert len(refitted) == 1


def test_where_x_separates_all_rows_no_value_of_a_level_is_ruled_out():
    data = DATA.assign(x=DATA.u + np.sign(DATA.u))
    limits = pr.glm("I(x > 0) ~ x + factor(g)", data, "binomial").confint(["factor(g)9"])
    assert limits.to_numpy().tolist() == [[-np.inf, np.inf]]


def test_a_small_refit_that_starts_where_the_profile_is_flat_goes_on_to_its_goal():
    """Three successes at a logit of 30 cost nothing to rounding. At 0 each costs log(2)."""
    problem = pr.glm("y ~ 1", pd.DataFrame({"y": [1, 1, 1]}), "binomial")._model.problem
    refits = LevelRefits(
        problem.likelihood,
        dispersion=1.0,
        rows=problem.blocks.in_memory(),
        is_counted=np.ones((1, 3), bool),
        lowest_objectives=np.zeros((1, 3)),
        eta={"mean": np.full((1, 3), 30.0)},
        value=np.array([30.0]),
        columns={"mean": np.ones((1, 3, 1))},
        others=Quadratic(np.empty((1, 0)), np.empty((1, 0, 0))),
        height_of_others=np.zeros(1),
    )
    maxima = refits.maxima(np.zeros((1, 1)), held_step=lambda profile, _: -profile.value)
    assert_allclose(maxima.height, 3 * np.log(2))
