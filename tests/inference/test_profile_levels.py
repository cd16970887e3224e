"""Profiles of many levels with few events, against closed forms and against fits that hold a level by an offset."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import poisreg as pr
from poisreg.inference.level_profiles import rows as level_rows

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

CRITICAL = special.ndtri(0.975)
EXACT = pr.Control(epsilon=1e-14, maxit=100)
IDENTITY = pr.poisson("identity")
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
            "even": random.binomial(40, np.minimum(mu / 5, 0.5)),
            "amount": (1 + 20 * mu) * random.gamma(4, 1 / 4, rows),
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
    "theta at its boundary": (lambda data: pr.glm_nb(f"even ~ {RIGHT}", data, control=EXACT), DATA),
    "inverse link": (lambda data: pr.glm(f"amount ~ {RIGHT}", data, "Gamma", control=EXACT), DATA),
    "identity link": (lambda data: pr.glm(f"I(50 + spread) ~ {RIGHT}", data, IDENTITY, control=EXACT), DATA),
    "outlier": (
        poisson,
        DATA.assign(x=DATA.x.mask((DATA.index == 500), -300), count=DATA["count"].mask(DATA.index == 500, 0)),
    ),
    "hurdle": (lambda data: pr.hurdle(f"spread ~ {RIGHT} | x", data, control=EXACT), DATA[DATA.g != 1]),
    "zeroinfl": (lambda data: pr.zeroinfl(f"inflated ~ {RIGHT} | x", data, control=EXACT), DATA[DATA.g != 1]),
}


@pytest.mark.parametrize("case", CASES)
def test_limits_and_p_values_are_those_of_refits(case, refitted):
    fitting, data = CASES[case]
    fit = fitting(data)
    limits = fit.confint()
    assert len(refitted) < LEVELS / 20
    has_ratios = not case.endswith("link")
    p_values = fit.rate_ratios().set_index("term").p_value if has_ratios else None
    assert len(refitted) < LEVELS / 10

    def rise(level, value):
        """A level that is merged with the first, but for an offset, has its coefficient held."""
        is_held = data.g == level
        held = fitting(data.assign(g=data.g.mask(is_held, 0), held=value * is_held))
        if case in ("quasi", "inverse link"):
            return (held.deviance - fit.deviance) / fit.dispersion
        return 2 * (fit.loglik - held.loglik)

    for level in np.intersect1d([1, 2, LEVELS - 1], data.g):
        (name,) = limits.index[limits.index.str.endswith(f"(g){level}")]
        for limit in limits.loc[name]:
            if np.isfinite(limit):
                assert_allclose(np.sqrt(rise(level, limit)), CRITICAL, rtol=1e-6)
        if not has_ratios:
            continue
        # Merging two levels without events costs exactly nothing, where a difference of two fits would be rounding.
        have_no_events = case == "first level without events" and not data["count"][data.g == level].any()
        statistic = 0 if have_no_events else rise(level, 0.0)
        assert_allclose(p_values[name], special.chdtrc(1, statistic), rtol=1e-7)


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


def test_levels_that_share_no_coefficient_against_one_poisson_total(refitted):
    limits = pr.glm("count ~ 0 + factor(g)", DATA, "poisson").confint().to_numpy()
    assert not refitted
    totals = DATA.groupby("g")["count"].sum().to_numpy()[:, None]
    means = DATA.groupby("g").size().to_numpy()[:, None] * np.exp(limits)
    is_finite = np.column_stack([totals > 0, np.ones(LEVELS, bool)])
    assert_array_equal(np.isfinite(limits), is_finite)
    assert_allclose(2 * special.kl_div(totals, means)[is_finite], CRITICAL**2, rtol=1e-8)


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


def test_holding_a_level_may_take_theta_off_its_boundary():
    """Level 2 has such large counts that it is overdispersed at the first level's mean."""
    data = DATA[DATA.g < 200]
    data = data.assign(y=np.random.default_rng(0).poisson(np.where(data.g == 2, 30, 4)))

    def fitting(data):
        return pr.glm_nb("y ~ factor(g)", data, control=EXACT)

    fit = fitting(data)
    merged = fitting(data.assign(g=data.g.mask(data.g == 2, 0)))
    assert fit.theta == np.inf
    assert merged.theta < np.inf
    p_value = fit.rate_ratios().set_index("term").p_value["factor(g)2"]
    assert_allclose(special.chdtri(1, p_value), 2 * (fit.loglik - merged.loglik), rtol=1e-7)


def test_theta_at_its_boundary_beside_a_first_level_without_events_gives_the_poisson_intervals():
    random = np.random.default_rng(0)
    g = np.repeat(np.arange(140), 9)
    data = pd.DataFrame({"y": random.binomial(6, 0.5, len(g)) * (g > 0), "x": random.normal(size=len(g)), "g": g})
    names = ["factor(g)1", "factor(g)2"]
    fit = pr.glm_nb("y ~ x + factor(g)", data)
    assert fit.theta == np.inf
    assert_allclose(fit.confint().loc[names], pr.glm("y ~ x + factor(g)", data, "poisson").confint(names), rtol=1e-6)


@pytest.mark.parametrize("function", [partial(pr.glm, family="poisson"), pr.hurdle], ids=["poisson", "hurdle"])
def test_a_dask_frame_has_the_same_profiles(function, refitted, monkeypatch):
    monkeypatch.setattr(level_rows, "_GATHERED_ROWS", 1000)  # so that it takes several passes
    data = DATA[DATA.g < 200].reset_index(drop=True)
    names = [f"factor(g){level}" for level in range(2, 200)]
    if function is pr.hurdle:
        names = [f"{part}_{name}" for part in ("count", "zero") for name in names]
    expected = function("inflated ~ x + factor(g)", data, weights="w").confint(names)
    fit = function("inflated ~ x + factor(g)", dd.from_pandas(data, npartitions=3), weights="w")
    assert_allclose(fit.confint(names), expected, rtol=1e-6, atol=1e-6)
    assert len(refitted) < 20
