"""Effects at every level of a large factor, against predictions with all rows set to each level, or closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import poisreg as pr
from poisreg.effects import crossed_sums
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.interpolation import at_all_points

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
    "two factors": lambda: pr.glm("I(y > 1) ~ g * k + x", DATA, "binomial"),
    "a slope for each cell": lambda: pr.glm_nb("y ~ g * k + g:x:factor(k)", DATA),
    "two slopes": lambda: pr.glm("y ~ g * (x + t)", DATA, "poisson"),
    "far origin": lambda: pr.glm("y ~ g * I(x + 1000)", DATA, "poisson"),
    "linear": lambda: pr.lm("y ~ g * x", DATA),
    "inflated interaction": lambda: pr.zeroinfl("y ~ g * x | x", DATA),
    "one variable of two columns": lambda: pr.glm("y ~ x + paste(g, k)", DATA, "poisson"),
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


def counted_passes(monkeypatch):
    """A list that gains an entry for each pass over the rows from now on."""
    passes = []
    original = ExpectedResponse.shifted_sums
    monkeypatch.setattr(ExpectedResponse, "shifted_sums", lambda *given: passes.extend(given[-1]) or original(*given))
    return passes


@pytest.mark.parametrize("kind", ["poisson", "probit", "zeroinfl", "hurdle", "interaction", "inflated interaction"])
def test_the_passes_are_far_fewer_than_the_levels(kind, monkeypatch):
    fit = FITS[kind]()
    passes = counted_passes(monkeypatch)
    fit.slopes("g")
    assert len(passes) < LEVELS / 4


def panel(levels=400, size=25):
    """The last level has only zeros, and the one before has none."""
    random = np.random.default_rng(6)
    g = np.repeat(range(levels), size)
    x = random.normal(size=len(g))
    t = random.uniform(1, 2, len(g))
    counts = random.poisson(t * np.exp(1.5 + 0.3 * x + random.normal(0, 0.2, levels)[g]) * random.gamma(5, 0.2, len(g)))
    y = np.select([g == levels - 1, g == levels - 2], [0, counts + 1], counts * (random.random(len(g)) > 0.4))
    others = {"h": random.choice(list("abcde"), len(g)), "w": random.integers(3, size=len(g))}
    return pd.DataFrame({"y": y, "g": pd.Categorical(g), "x": x, "t": t, **others})


PANEL = panel()
IN_BOTH_PARTS = {
    "hurdle": lambda: pr.hurdle("y ~ g + x + h", PANEL, exposure="t"),
    "negbin": lambda: pr.hurdle("y ~ g + x | g + h", PANEL, dist="negbin", link="probit", weights="w"),
    "sum contrasts": lambda: pr.hurdle("y ~ g + x", PANEL[PANEL.g.cat.codes < 398], contrasts={"g": "sum"}),
    "inflated with slopes": lambda: pr.zeroinfl("y ~ g + g:I(x / 5) | g", PANEL[PANEL.g.cat.codes < 398]),
}


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("kind", IN_BOTH_PARTS)
def test_a_factor_in_both_parts_gets_what_a_pass_for_each_level_gives(kind, monkeypatch):
    fit = IN_BOTH_PARTS[kind]()
    passes = counted_passes(monkeypatch)
    rates = fit.standardized_rates("g").table[["estimate", "std_error"]]
    assert len(passes) < len(rates) / 4
    for levels in np.reshape([*range(0, 390, 30), *rates.index[-3:]], (-1, 4)):
        few = fit.standardized_rates("g", at={"g": levels}).table
        assert_allclose(rates.loc[levels], few[["estimate", "std_error"]], rtol=1e-8)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
def test_the_levels_of_a_second_large_factor_are_not_crossed_again_in_every_block(monkeypatch):
    data = simulated(rows=40_000)
    data["h"] = pd.Categorical(np.random.default_rng(7).integers(500, size=len(data)))
    fit = pr.hurdle("y ~ g + h + x", data)
    columns_by_block = []
    original = crossed_sums._crossed
    monkeypatch.setattr(
        crossed_sums, "_crossed", lambda *given: columns_by_block.append(given[-1].shape[1]) or original(*given)
    )
    rates = fit.standardized_rates("g").table[["estimate", "std_error"]]
    assert max(columns_by_block) < 300
    few = fit.standardized_rates("g", at={"g": [1, 40, 88]}).table
    assert_allclose(rates.loc[[1, 40, 88]], few[["estimate", "std_error"]], rtol=1e-8)


def test_many_values_of_a_number_in_both_parts_without_any_factor():
    fit = pr.hurdle("y ~ x + t", DATA)
    values = np.linspace(-1, 1, 300)
    rates = fit.standardized_rates("x", at={"x": values}).table
    for place in (0, 100, 299):
        mean = fit.predict(DATA.assign(x=values[place]), type="response").mean()
        assert_allclose(rates.estimate[place], mean, rtol=1e-8)


def test_within_groups_and_beside_a_level_of_zeros():
    data = DATA.assign(y=DATA.y.where(DATA.g != 7, 0))
    with pytest.warns(pr.PoisregWarning):
        fit = pr.glm("y ~ x + k + g", data, "poisson")
    table = fit.slopes("g", by="k").set_index(["contrast", "k"])
    rows = data[data.k == 1]
    for level in (7, 8):
        assert_allclose(table.estimate[f"{level} - 0"].iloc[1], mean_at(fit, level, rows) - mean_at(fit, 0, rows))
    assert table.std_error.isna().groupby("contrast").any().loc[lambda lacks: lacks].index.tolist() == ["7 - 0"]


def sparse_counts():
    """Levels with only zeros, the first among them, and levels with empty cells or with a single event."""
    random = np.random.default_rng(8)
    g = np.arange(LEVELS * 8) % LEVELS
    x = random.normal(size=len(g))
    y = random.poisson(np.exp(-0.5 + 0.3 * x + random.normal(0, 0.8, LEVELS)[g])) * (g != 0)
    return pd.DataFrame({"y": y, "g": pd.Categorical(g), "x": x, "k": random.choice(["a", "b"], len(g))})


SPARSE = sparse_counts()
SPARSE_FITS = {
    "slopes": lambda: pr.glm("y ~ g * x", SPARSE, "poisson", weights=1 + np.arange(len(SPARSE)) % 3),
    "cells": lambda: pr.glm("y ~ g * k + x", SPARSE, "poisson", vcov="HC0"),
    "logistic slopes": lambda: pr.glm("I(y > 0) ~ g * x", SPARSE, "binomial"),
    "logistic beside a level of ones": lambda: pr.glm("I(y > 0 | x > 1.5) ~ g + I(x > 1.5)", SPARSE, "binomial"),
    "hurdle": lambda: pr.hurdle("y ~ g + x", SPARSE),
    "zeroinfl": lambda: pr.zeroinfl("y ~ g + x | 1", SPARSE),
    "absorbed": lambda: pr.glm("y ~ x", SPARSE, "poisson", absorb=["g", "k"]),
}


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("kind", SPARSE_FITS)
def test_levels_at_their_limits_get_what_a_pass_of_their_own_gives(kind, monkeypatch):
    fit = SPARSE_FITS[kind]()

    def results():
        tables = [fit.standardized_rates("g").table, fit.slopes("g", by="k")]
        return pd.concat([table[["estimate", "std_error"]] for table in tables])

    pooled = results()
    monkeypatch.setattr("poisreg.effects.setting_sums._FEWEST_SETTINGS", LEVELS + 1)
    assert_allclose(pooled, results(), rtol=1e-7, atol=1e-9)


def test_rates_of_an_interaction_by_the_delta_method():
    fit = pr.glm("y ~ 0 + g + g:x + k", DATA, "poisson", exposure="t", cluster=np.arange(len(DATA)) % 150)
    table = fit.standardized_rates("g").table
    for level in (0, 17, 89):
        names = [f"g{level}", f"g{level}:x", "k"]
        rows = np.column_stack([np.ones(len(DATA)), DATA.x, DATA.k])
        events = DATA.t * np.exp(rows @ fit.coef[names]) / DATA.t.sum()
        gradient = events @ rows
        assert_allclose(table.estimate[level], events.sum(), rtol=1e-9)
        assert_allclose(table.std_error[level] ** 2, gradient @ fit.vcov().loc[names, names] @ gradient, rtol=1e-8)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_risks_near_one_have_the_errors_of_their_complements(link):
    """Such risks agree to five digits, so nine digits of the risk itself say little about how they differ."""
    random = np.random.default_rng(1)
    eta = -13 + 0.3 * DATA.x + random.normal(0, 0.7, LEVELS)[DATA.g.cat.codes]
    data = DATA.assign(failed=random.binomial(10**8, special.expit(eta)), n=10**8)
    high, low = (
        pr.glm(f"{response} ~ g + x", data, pr.binomial(link)).slopes("g")
        for response in ("cbind(n - failed, failed)", "cbind(failed, n - failed)")
    )
    assert_allclose(high.estimate, -low.estimate, rtol=0, atol=1e-14)
    assert_allclose(high.std_error, low.std_error, rtol=1e-8)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
def test_a_first_level_with_a_wild_slope(monkeypatch):
    """Its x hardly varies. It must neither overflow, nor cost the other levels a pass each."""
    x = DATA.x.where(DATA.g != 0, 3 + (DATA.y + DATA.x) / 500)
    fit = pr.glm("y ~ 0 + g + g:x", DATA.assign(x=x), "poisson")
    passes = counted_passes(monkeypatch)
    rates = fit.standardized_rates("g").table.estimate
    means = [np.exp(fit.coef[f"g{level}"] + fit.coef[f"g{level}:x"] * x).mean() for level in range(LEVELS)]
    assert_allclose(rates, means, rtol=1e-8)
    assert len(passes) < LEVELS / 4


def test_the_groups_of_a_mixed_model():
    data = DATA.assign(c=np.arange(len(DATA)) % 7, y=DATA.y * (1 + np.arange(len(DATA)) % 7 // 3))
    fit = pr.glmer("y ~ x + (x | g) + (1 | c)", data, "poisson")
    rates = fit.standardized_rates("g", random="fitted").table
    few = fit.standardized_rates("g", at={"g": [3, 50]}, random="fitted").table
    assert_allclose(rates.loc[[3, 50], ["estimate", "std_error"]], few[["estimate", "std_error"]], rtol=1e-8)
    # A mean that averages over nothing is a prediction.
    means = fit.emmeans("g", at={"x": 1.5, "c": 2}, random="fitted").table
    rows = pd.DataFrame({"g": pd.Categorical(range(LEVELS)), "x": 1.5, "c": 2})
    predicted = fit.predict(rows, type="response", se_fit=True, random="fitted")
    assert_allclose(means[["estimate", "std_error"]], predicted.iloc[:, :2], rtol=1e-6)


@pytest.mark.parametrize("absorb", [False, True])
def test_thousands_of_levels_have_their_own_means(absorb):
    levels, size = 6000, 4
    y = np.random.default_rng(2).poisson(3, (levels, size)) + 1
    data = pd.DataFrame({"y": y.ravel(), "g": pd.Categorical(np.repeat(range(levels), size))})
    control = pr.Control(epsilon=1e-14)
    fit = pr.glm("y ~ 1" if absorb else "y ~ g", data, "poisson", absorb="g" if absorb else None, control=control)
    means = y.mean(axis=1)
    variances = means / size
    for result in (fit.emmeans("g"), fit.standardized_rates("g")):
        assert_allclose(result.table[["estimate", "std_error"]].T, [means, np.sqrt(variances)], rtol=1e-6)
    differences = [means[1:] - means[0], np.sqrt(variances[1:] + variances[0])]
    for table in (fit.slopes("g"), result.pairs(reference=0, scale="difference").table):
        assert_allclose(table[["estimate", "std_error"]].T, differences, rtol=1e-6, atol=1e-7)
    with pytest.raises(pr.ArgumentError, match=r"17,997,000 pairs.*reference="):
        result.pairs()
    with pytest.raises(pr.ArgumentError, match="g would have 35,994,000 effects"):
        fit.slopes("g", by="g")


def test_slopes_within_each_level():
    fit = pr.glm("y ~ 0 + g + g:x", DATA, "poisson")
    coefficients = fit.coef[[f"g{level}:x" for level in range(LEVELS)]].to_numpy()
    mean_counts = DATA.groupby("g", observed=True).y.mean()
    assert_allclose(fit.slopes("x", by="g").estimate, coefficients * mean_counts, rtol=1e-6)


def test_each_by_group_is_a_family_of_its_own():
    fit = pr.glm("y ~ g * h", DATA.assign(h=pd.Categorical(np.arange(len(DATA)) % 3)), "poisson")
    table = fit.emmeans("h", by="g").pairs("holm").table
    for level in (0, 41):
        alone = fit.emmeans("h", at={"g": level}).pairs("holm").table
        assert_allclose(table.p_value[3 * level : 3 * level + 3], alone.p_value)


@pytest.mark.parametrize(("family", "df"), [("poisson", np.inf), ("gaussian", len(DATA) - LEVELS)])
def test_tukeys_p_values_of_many_pairs(family, df):
    table = pr.glm("y ~ g", DATA, family).emmeans("g", at={"g": range(30)}).pairs().table[::29]
    expected = stats.studentized_range.sf(np.sqrt(2) * np.abs(table.statistic), 30, df)
    assert_allclose(table.p_value, expected, atol=1e-10)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_interpolation_with_outliers(dimensions):
    points = np.random.default_rng(3).standard_t(3, (20_000, dimensions)) / 3
    counts = []

    def exact_at(points):
        return np.column_stack([special.expit(points.sum(axis=1)), np.cos(points[:, 0])])

    interpolated = at_all_points(lambda nodes: counts.append(len(nodes)) or exact_at(nodes), points, watched=[0])
    assert_allclose(interpolated, exact_at(points), atol=1e-9)
    assert sum(counts) < len(points) / 5
