"""Profiles of many levels with few events, against closed forms and against fits that hold a level by an offset."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import poisreg as pr

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

CRITICAL = special.ndtri(0.975)
EXACT = pr.Control(epsilon=1e-14, maxit=100)
LEVELS = 1500


def simulated(more_of_first=0):
    """About four events in a level, and none in level 1. The levels differ in their sizes and in x."""
    random = np.random.default_rng(7)
    sizes = random.integers(8, 40, LEVELS)
    sizes[0] = 40 + more_of_first
    g = np.repeat(np.arange(LEVELS), sizes)
    rows = len(g)
    x = random.normal(size=rows) + random.normal(0, 0.4, LEVELS)[g]
    mu = np.exp(0.3 * x + random.normal(-1.8, 0.3, LEVELS)[g]) * (g != 1)
    return pd.DataFrame(
        {
            "g": g,
            "x": x,
            "h": pd.Categorical(random.integers(3, size=rows)),
            "of_level": random.normal(size=LEVELS)[g],
            "w": random.integers(0, 4, rows),
            "held": 0.0,
            "count": random.poisson(mu),
            "binary": random.random(rows) < mu / (1 + mu),
            "spread": random.poisson(8 * mu * random.gamma(2, 1 / 2, rows)),
            "inflated": random.poisson(15 * mu) * (random.random(rows) > 0.3),
        }
    ).sample(frac=1, random_state=1)


DATA = simulated()
RIGHT = "x + factor(g) + offset(held)"


def poisson(data):
    return pr.glm(f"count ~ {RIGHT}", data, "poisson", control=EXACT)


CASES = {
    "poisson": (poisson, DATA),
    "first level without events": (poisson, DATA.assign(count=DATA["count"] * (DATA.g != 0))),
    "large first level": (poisson, simulated(more_of_first=30_000)),
    "middling first level": (poisson, simulated(more_of_first=1_000)),
    "weights": (lambda data: pr.glm(f"count ~ h + {RIGHT}", data, "poisson", weights="w", control=EXACT), DATA),
    "logistic": (lambda data: pr.glm(f"binary ~ {RIGHT}", data, "binomial", control=EXACT), DATA),
    "quasi": (lambda data: pr.glm(f"spread ~ {RIGHT}", data, "quasipoisson", control=EXACT), DATA),
    "negbin": (lambda data: pr.glm_nb(f"spread ~ {RIGHT}", data, control=EXACT), DATA),
    "hurdle": (lambda data: pr.hurdle(f"spread ~ {RIGHT} | x", data, control=EXACT), DATA[DATA.g != 1]),
    "zeroinfl": (lambda data: pr.zeroinfl(f"inflated ~ {RIGHT} | x", data, control=EXACT), DATA[DATA.g != 1]),
}


@pytest.mark.parametrize("case", CASES)
def test_limits_and_p_values_are_those_of_refits(case, refitted):
    fitting, data = CASES[case]
    fit = fitting(data)
    table = fit.rate_ratios()
    assert len(refitted) < LEVELS / 10

    def rise(level, value):
        """A level that is merged with the first, but for an offset, has its coefficient held."""
        is_held = data.g == level
        held = fitting(data.assign(g=data.g.mask(is_held, 0), held=value * is_held))
        return (held.deviance - fit.deviance) / fit.dispersion if case == "quasi" else 2 * (fit.loglik - held.loglik)

    for level in np.intersect1d([1, 2, LEVELS - 1], data.g):
        (row,) = table[table.term.str.endswith(f"(g){level}")].itertuples()
        for limit in (row.conf_low, row.conf_high):
            if 0 < limit < np.inf:
                assert_allclose(np.sqrt(rise(level, np.log(limit))), CRITICAL, rtol=1e-6)
        # Merging two levels without events costs exactly nothing, where a difference of two fits would be rounding.
        have_no_events = case == "first level without events" and not data["count"][data.g == level].any()
        statistic = 0 if have_no_events else rise(level, 0.0)
        assert_allclose(row.p_value, special.chdtrc(1, statistic), rtol=1e-7)


def test_every_level_against_two_poisson_totals(refitted):
    """Without x, a level's total given its sum with the first level's is binomial."""
    fit = pr.glm("count ~ factor(g)", DATA, "poisson")
    limits = fit.confint().to_numpy()
    assert set(refitted) <= {0}
    totals = DATA.groupby("g")["count"].sum()
    sizes = DATA.groupby("g").size()

    def excess(value, level):
        counts = totals[[0, level]].to_numpy()
        weights = sizes[[0, level]].to_numpy() * np.exp([0, value])
        return 2 * special.rel_entr(counts, counts.sum() * weights / weights.sum()).sum() - CRITICAL**2

    for level in range(1, LEVELS, 23):
        inside = max(fit.coef.iloc[level], -30)
        lower = optimize.brentq(excess, -30, inside, args=(level,)) if totals[level] else -np.inf
        assert_allclose(limits[level], [lower, optimize.brentq(excess, inside, 30, args=(level,))], atol=1e-8)


def test_an_aliased_column_changes_no_interval():
    chosen = ["factor(g)1", "factor(g)2", "factor(g)300"]
    aliased = pr.glm("count ~ x + factor(g) + of_level", DATA, "poisson")
    assert_allclose(aliased.confint(chosen), poisson(DATA).confint(chosen), atol=1e-7)


def test_a_column_that_ties_two_levels_together_is_not_overlooked():
    """Holding level 2 moves the slope of z far, and with it the rows of level 3, which no short series can follow."""
    data = DATA.assign(z=(DATA.x + 2) * DATA.g.isin([2, 3]))

    def fitting(data):
        return pr.glm(f"spread ~ z + {RIGHT}", data, "poisson", control=EXACT)

    fit = fitting(data)
    limits = fit.confint(["factor(g)2", "factor(g)9"])
    for level, limit in zip((2, 9), limits.iloc[:, 1], strict=True):
        held = fitting(data.assign(g=data.g.mask(data.g == level, 0), held=limit * (data.g == level)))
        assert_allclose(np.sqrt(held.deviance - fit.deviance), CRITICAL, rtol=1e-6)
