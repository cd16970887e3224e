"""Profiles of many rows, which come from a power series, against closed forms and against fits with an offset."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import poisreg as pr

CRITICAL = special.ndtri(0.975)
EXACT = pr.Control(epsilon=1e-13)
ROWS = 20_000


def simulated():
    random = np.random.default_rng(3)
    x = random.uniform(-1, 1, ROWS)
    z = x + random.normal(size=ROWS)
    g = np.digitize(z + random.normal(size=ROWS), [-1, 0, 1.5])
    mu = np.exp(0.8 + 0.12 * x + 0.1 * z + 0.05 * g)
    is_counted = random.random(ROWS) > special.expit(-0.7 + 0.3 * z)
    spread = random.poisson(2 * mu * random.gamma(4, 1 / 4, ROWS))
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": pd.Categorical(g),
            "w": random.integers(1, 4, ROWS),
            "count": random.poisson(mu),
            "spread": spread,
            "inflated": spread * is_counted,
            "binary": random.random(ROWS) < mu / (2 + mu),
            "size": random.gamma(3, mu / 3),
        }
    )


DATA = simulated()
# Each gets the right side of the mean's formula.
FITS = {
    "poisson": lambda right: pr.glm(f"count ~ {right}", DATA, "poisson", weights="w", control=EXACT),
    "identity": lambda right: pr.glm(f"count ~ {right}", DATA, pr.poisson("identity"), control=EXACT),
    "quasi": lambda right: pr.glm(f"spread ~ {right}", DATA, "quasipoisson", control=EXACT),
    "probit": lambda right: pr.glm(f"binary ~ {right}", DATA, pr.binomial("probit"), control=EXACT),
    "gamma": lambda right: pr.glm(f"I(1e6 * size) ~ {right}", DATA, "Gamma", control=EXACT),
    "gaussian": lambda right: pr.glm(f"I(size - 2.5) ~ {right}", DATA, "gaussian", control=EXACT),
    "negbin": lambda right: pr.glm_nb(f"spread ~ {right}", DATA),
    "zeroinfl": lambda right: pr.zeroinfl(f"inflated ~ {right} | z", DATA, dist="negbin"),
    "hurdle": lambda right: pr.hurdle(f"inflated ~ {right} | z", DATA),
}


@pytest.mark.parametrize("kind", FITS)
def test_the_deviance_has_risen_by_the_critical_amount_at_each_limit(kind, refitted):
    fit = FITS[kind]("x + z + g")
    limits = fit.confint().iloc[1]
    assert 1 not in refitted
    for limit in limits:
        held = FITS[kind](f"z + g + offset({limit!r} * x)")
        if kind in ("quasi", "gamma", "gaussian"):
            rise = (held.deviance - fit.deviance) / fit.dispersion
        else:
            rise = 2 * (fit.loglik - held.loglik)
        assert_allclose(np.sqrt(rise), CRITICAL, rtol=1e-6)


@pytest.mark.parametrize("kind", ["poisson", "negbin", "zeroinfl", "hurdle"])
def test_the_p_values_are_those_of_the_likelihood_ratio(kind):
    fit = FITS[kind]("x + z + g")
    p_values = fit.rate_ratios()["p_value"]
    for place, others in [(1, "z + g"), (2, "x + g")]:
        rise = 2 * (fit.loglik - FITS[kind](others).loglik)
        assert_allclose(p_values[place], special.chdtrc(1, rise), rtol=1e-7)


@pytest.mark.parametrize(
    ("first", "second"), [(10**6, 10**6 + 900), (30_000, 31_000), (9_000, 13_000), (3_000, 5_500), (600, 300), (900, 9)]
)
def test_two_poisson_totals_of_any_size(first, second):
    """Given their sum the second total is binomial, with the rate ratio for its odds."""
    counts = np.concatenate([np.diff(np.linspace(0, total, 401).round()) for total in (first, second)])
    fit = pr.glm("y ~ x", {"y": counts, "x": np.repeat([0, 1], 400)}, "poisson")
    estimate = np.log(second / first)

    def root(value):
        return np.sqrt(
            2 * (second * (estimate - value) + (first + second) * np.log((1 + np.exp(value)) / (1 + second / first)))
        )

    limits = [optimize.brentq(lambda value: root(value) - CRITICAL, estimate, estimate + side) for side in (-3, 3)]
    row = fit.rate_ratios().iloc[1]
    assert_allclose(np.log([row["conf_low"], row["conf_high"]]), limits, rtol=0, atol=2e-6 * fit.std_errors["x"])
    assert_allclose(np.log(row["p_value"]), np.log(2 * special.ndtr(-root(0))), rtol=2e-6)


def test_a_light_row_far_out_is_not_overlooked():
    """Its mean is next to nothing at the estimate, and huge at the upper limit of a parabola."""
    x = np.append(np.tile([0.0, 1.0], 500), 20_000)
    y = np.append(np.tile([1000, 999], 500), 0)
    data = {"y": y, "x": x}
    fit = pr.glm("y ~ x", data, "poisson", control=EXACT)
    held = pr.glm(f"y ~ offset({float(fit.confint().loc['x'].iloc[1])!r} * x)", data, "poisson", control=EXACT)
    assert_allclose(held.deviance - fit.deviance, CRITICAL**2, rtol=1e-5)


def test_awkward_forms_of_one_model_agree(refitted):
    fit = pr.glm("count ~ x + z + g", DATA, "poisson")
    expected = fit.confint("x")
    only_zeros = DATA.head(30).assign(count=0, g=9)
    separated = pd.concat([DATA.astype({"g": int}), only_zeros], ignore_index=True)
    with pytest.warns(pr.PoisregWarning):
        fits = [
            pr.glm("count ~ x + z + I(2 * z) + g", DATA, "poisson"),
            pr.glm("count ~ x + z + factor(g)", separated, "poisson"),
            pr.glm("count ~ x + I(z + 1e6) + g", DATA, "poisson"),
            pr.glm("count ~ x + z + g", dd.from_pandas(DATA, npartitions=3), "poisson"),
        ]
    for other in fits:
        assert_allclose(other.confint("x"), expected, rtol=1e-7)
    assert not refitted


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_the_p_values_of_many_levels_are_those_of_merging_each_with_the_first(family):
    random = np.random.default_rng(4)
    level = np.arange(ROWS) % 20
    mu = DATA.w * np.exp(0.03 * level - 0.7)
    y = random.poisson(mu) if family == "poisson" else random.binomial(1, mu / (1 + mu))
    data = DATA.assign(y=y, level=level)
    formula = "y ~ factor(level) + offset(log(w))"
    fit = pr.glm(formula, data, family, control=EXACT)
    p_values = fit.rate_ratios()["p_value"]
    for merged in (2, 10, 19):
        held = pr.glm(formula, data.assign(level=np.where(level == merged, 0, level)), family, control=EXACT)
        assert_allclose(p_values[merged], special.chdtrc(1, held.deviance - fit.deviance), rtol=1e-7)


def many_rows():
    """So many that the rows which a coefficient hardly moves are skipped. Each factor is a group of its own."""
    random = np.random.default_rng(5)
    rows = 160_000
    x = random.normal(size=rows)
    g = random.integers(60, size=rows)
    h = random.integers(40, size=rows)
    w = random.integers(1, 4, rows)
    mu = w * np.exp(0.02 * x + 0.008 * g + 0.002 * h - 0.3)
    spread = random.poisson(mu * random.gamma(4, 1 / 4, rows))
    counts = {"count": random.poisson(mu), "spread": spread, "inflated": spread * (random.random(rows) > 0.3)}
    predictors = {"x": x, "g": g, "h": h, "band": np.where(h > 3, g // 6, h), "w": w}
    return pd.DataFrame({**predictors, "binary": random.random(rows) < mu / (2 + mu), **counts})


@pytest.mark.parametrize(
    "fitting",
    [
        lambda data: pr.glm("count ~ x + factor(g) + factor(h) + offset(log(w))", data, "poisson", control=EXACT),
        lambda data: pr.glm("binary ~ x + factor(g) + x:factor(h)", data, "binomial", weights="w", control=EXACT),
        lambda data: pr.glm_nb("spread ~ x + factor(g) + offset(log(w))", data, control=EXACT),
        lambda data: pr.zeroinfl("inflated ~ x + factor(g) + offset(log(w)) | x", data, control=EXACT),
        lambda data: pr.glm("I(count * (h != 7)) ~ x + factor(g) + factor(h)", data, "poisson", control=EXACT),
        lambda data: pr.glm("binary ~ x + factor(g) + factor(h %% 5)", data, "binomial", weights="w", control=EXACT),
        lambda data: pr.glm("count ~ x + factor(g) + factor(band)", data, "poisson", control=EXACT),
    ],
    ids=["poisson", "binomial", "negbin", "zeroinfl", "separated", "few cells", "correlated factors"],
)
@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
def test_p_values_on_many_rows_have_all_the_printed_digits_of_refits(fitting, refitted):
    data = many_rows()
    fit = fitting(data)
    p_values = fit.rate_ratios()["p_value"]
    assert len(refitted) == np.isinf(fit.coef).sum()
    for merged in (1, 27, 59):
        held = fitting(data.assign(g=np.where(data.g == merged, 0, data.g)))
        assert_allclose(p_values[1 + merged], special.chdtrc(1, 2 * (fit.loglik - held.loglik)), rtol=5e-8)
