"""The slopes of a factor with many levels, against predictions with all rows set to each level."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import poisreg as pr
from poisreg.effects.expected import ExpectedResponse

LEVELS = 90


def simulated(rows=9000):
    random = np.random.default_rng(5)
    g = random.integers(LEVELS, size=rows)
    x = random.normal(size=rows)
    t = random.uniform(1, 2, rows)
    mu = t * np.exp(0.8 + 0.3 * x + random.normal(0, 0.15, LEVELS)[g])
    y = random.poisson(mu) * (random.random(rows) > 0.3)
    return pd.DataFrame({"y": y, "g": pd.Categorical(g), "x": x, "t": t, "k": random.integers(2, size=rows)})


DATA = simulated()
FITS = {
    "poisson": lambda: pr.glm("y ~ x + g", DATA, "poisson", exposure="t"),
    "sqrt": lambda: pr.glm("y ~ x + g", DATA, pr.poisson("sqrt"), exposure="t", contrasts={"g": "sum"}),
    "probit": lambda: pr.glm("I(y > 1) ~ x + g", DATA, pr.binomial("probit")),
    "zeroinfl": lambda: pr.zeroinfl("y ~ x + g", DATA),
    "hurdle": lambda: pr.hurdle("y ~ x + g | x", DATA),
    "hurdle in both parts": lambda: pr.hurdle("y ~ x + g", DATA),
    "interaction": lambda: pr.glm("y ~ g * x", DATA, "poisson"),
}


def mean_at(fit, level, rows=DATA):
    return fit.predict(rows.assign(g=pd.Categorical([level] * len(rows), range(LEVELS))), type="response").mean()


@pytest.mark.parametrize("kind", FITS)
def test_estimates_and_errors(kind):
    fit = FITS[kind]()
    table = fit.slopes("g").set_index("contrast")
    for level in (1, 40, 88):
        assert_allclose(table.estimate[f"{level} - 0"], mean_at(fit, level) - mean_at(fit, 0), atol=1e-9)
    # Two levels alone take a pass each.
    pair = fit.standardized_rates("g", at={"g": [0, 40]}).pairs(scale="difference").table
    per_row = DATA.t.mean() if kind in ("poisson", "sqrt") else 1
    assert_allclose(table.std_error["40 - 0"], per_row * pair.std_error.iloc[0], rtol=1e-7)


@pytest.mark.parametrize("kind", ["poisson", "probit", "zeroinfl", "hurdle"])
def test_the_passes_are_far_fewer_than_the_levels(kind, monkeypatch):
    fit = FITS[kind]()
    passes = []
    original = ExpectedResponse.shifted_sums
    monkeypatch.setattr(ExpectedResponse, "shifted_sums", lambda *given: passes.extend(given[-1]) or original(*given))
    fit.slopes("g")
    assert len(passes) < LEVELS / 4


def test_within_groups_and_beside_a_level_of_zeros():
    data = DATA.assign(y=DATA.y.where(DATA.g != 7, 0))
    with pytest.warns(pr.PoisregWarning):
        fit = pr.glm("y ~ x + k + g", data, "poisson")
    table = fit.slopes("g", by="k").set_index(["contrast", "k"])
    rows = data[data.k == 1]
    for level in (7, 8):
        assert_allclose(table.estimate[f"{level} - 0"].iloc[1], mean_at(fit, level, rows) - mean_at(fit, 0, rows))
    assert table.std_error.isna().groupby("contrast").any().loc[lambda lacks: lacks].index.tolist() == ["7 - 0"]
