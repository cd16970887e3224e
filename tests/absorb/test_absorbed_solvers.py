"""The iterative solves, which large data need, give the fit with dummies too."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from poisreg import Control, glm, limits, lm, lr_test
from poisreg.design import dummies as dummies_module
from poisreg.engine.absorb import equations, inversion, level_errors, levels
from tests.absorb.panels import Case, family, panel

ROWS = 12_000
NAMES = ["x", "z", "gg1", "gg2"]


@cache
def well_linked():
    rng = np.random.default_rng(4)
    return panel(rng.integers(600, size=ROWS), rng.integers(300, size=ROWS))


@cache
def few_movers():
    """Workers stay with one of 300 firms, but for one row in a hundred, which is spent at the next firm."""
    rng = np.random.default_rng(5)
    workers = np.repeat(np.arange(ROWS // 10), 10)
    return panel(workers, workers // 4 + (rng.uniform(size=ROWS) < 0.01))


@cache
def long_chain():
    first = np.repeat(np.arange(ROWS // 20), 20)
    return panel(first, first + np.tile([0, 1], ROWS // 2))


@cache
def islands():
    """Each level of a stays within one of 30 sets of levels of b, as firms do in their industry's years."""
    rng = np.random.default_rng(7)
    first = rng.integers(600, size=ROWS // 3)
    return panel(first, first % 30 + 30 * rng.integers(12, size=len(first)))


@cache
def uneven_firms():
    """A few large firms, and many small ones with few movers or none."""
    rng = np.random.default_rng(8)
    shares = 1 / np.arange(1, 501)
    own, other = rng.choice(500, size=(2, ROWS // 3), p=shares / shares.sum())
    workers = np.repeat(np.arange(ROWS // 12), 4)
    return panel(workers, np.where(rng.uniform(size=len(workers)) < 0.2, other, own[workers]))


LARGE_CASES = {
    "well-linked": Case(family("poisson"), "count", well_linked),
    "three-factors": Case(family("quasipoisson"), "spread", well_linked, "a + b + c"),
    "few-movers": Case(family("quasipoisson"), "spread", few_movers),
    "long-chain": Case(family("poisson"), "count", long_chain),
    "linear-chain": Case(lm, "amount", long_chain),
}


@pytest.fixture(autouse=True)
def without_direct_solves(monkeypatch):
    monkeypatch.setattr(levels, "_SMALL_PRODUCT", 0)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("name", LARGE_CASES)
def test_the_default_control_reaches_the_fit_with_dummies(name):
    case = LARGE_CASES[name]
    data = case.data()
    dummies = case.function(f"{case.response} ~ {case.absorb} + {case.terms}", data)
    fit = case.function(f"{case.response} ~ {case.terms}", data, absorb=case.absorb)
    assert_allclose(fit.coef, dummies.coef[NAMES], rtol=1e-6)
    assert_allclose(fit.deviance, dummies.deviance, rtol=1e-8)
    assert fit.df_residual == dummies.df_residual
    for options in ({}, {"cluster": "site"}):
        errors = np.diag(dummies.vcov(**options).loc[NAMES, NAMES])
        assert_allclose(np.diag(fit.vcov(**options)), errors, rtol=1e-4)
    rows = data[data["spread"] > 0].iloc[::3000]
    assert_allclose(fit.predict(rows, se_fit=True), dummies.predict(rows, se_fit=True), rtol=1e-4)


@pytest.mark.parametrize("has_table", [True, False])
def test_hat_values_are_those_with_dummies(has_table, monkeypatch):
    if not has_table:
        monkeypatch.setattr(level_errors, "_TABLE_ENTRIES_PER_ROW", 0)
        monkeypatch.setattr(level_errors, "_ENTRIES_AT_ONCE", ROWS)
    fit = lm("amount ~ x", well_linked(), absorb="a + b + c")
    dummies = lm("amount ~ a + b + c + x", well_linked())
    assert_allclose(fit.hatvalues(), dummies.hatvalues(), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("has_table", [True, False])
@pytest.mark.parametrize("absorb", ["a + b", "a + b + c"])
@pytest.mark.parametrize("data", [islands, uneven_firms, long_chain])
def test_loosely_linked_levels_have_the_leverages_of_their_dummies(data, absorb, has_table, monkeypatch):
    monkeypatch.setattr(inversion, "_SMALL_CORE", 10)
    if not has_table:
        monkeypatch.setattr(level_errors, "_TABLE_ENTRIES_PER_ROW", 0)
        monkeypatch.setattr(level_errors, "_ENTRIES_AT_ONCE", 2000)
    rows = data().head(4000)
    rows = rows.assign(w=np.exp(2 * rows["v"]))
    fit = lm("amount ~ x", rows, weights="w", absorb=absorb)
    dummies = lm(f"amount ~ {absorb} + x", rows, weights="w")
    assert_allclose(fit.hatvalues(), dummies.hatvalues(), rtol=1e-6)
    # Most of these combinations of levels are new, and those that no chain of rows links have no prediction.
    new = rows.assign(b=np.roll(rows["b"], 50))
    errors = fit.predict(new, se_fit=True).dropna()["se_fit"]
    assert len(errors) > 50
    assert_allclose(errors, dummies.predict(new, se_fit=True)["se_fit"][errors.index], rtol=1e-6)


def test_levels_at_their_limit_have_no_leverage_among_loosely_linked_ones(monkeypatch):
    monkeypatch.setattr(inversion, "_SMALL_CORE", 10)
    data = uneven_firms()
    is_zero = data["b"].isin(["b02", "b40"]) | (data["a"] < "a05")
    data = data.assign(count=np.where(is_zero, 0, data["count"] + 1))
    options = {"absorb": "a + b", "control": Control(epsilon=1e-13)}
    hats = glm("count ~ x", data, "poisson", **options).hatvalues()
    assert_allclose(hats[~is_zero], glm("count ~ x", data[~is_zero], "poisson", **options).hatvalues(), rtol=1e-5)
    assert_array_equal(hats[is_zero], 0)


def test_the_limit_on_hat_values_counts_only_levels_that_rows_link(monkeypatch):
    monkeypatch.setattr(limits, "DENSE_COEFFICIENTS", 250)
    fit = lm("amount ~ x", islands(), absorb="a + b")  # b has 360 levels
    assert fit.hatvalues().sum() == pytest.approx(len(islands()) - fit.df_residual)


def test_the_origin_of_a_column_does_not_matter():
    near, far = (lm(f"amount ~ I(x + {origin}) + z", well_linked(), absorb="a + b") for origin in (0, 1e6))
    assert_allclose(far.coef, near.coef, rtol=1e-8)
    assert_allclose(far.std_errors, near.std_errors, rtol=1e-8)
    assert_allclose(far.fitted, near.fitted, atol=1e-7)


def test_the_order_of_rows_and_factors_does_not_matter():
    data = well_linked()
    fit = glm("count ~ x + z", data, "poisson", absorb="a + b")
    shuffled = glm("count ~ x + z", data.sample(frac=1, random_state=0), "poisson", absorb="b + a")
    assert_allclose(shuffled.coef, fit.coef, rtol=1e-7)
    assert_allclose(shuffled.fitted.sort_index(), fit.fitted, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("name", LARGE_CASES)
def test_no_digit_depends_on_the_threads(name, monkeypatch):
    monkeypatch.setattr(dummies_module, "_THREADS_FROM_ROWS", 0)
    case = LARGE_CASES[name]
    alone, together = (
        case.function(f"{case.response} ~ {case.terms}", case.data(), absorb=case.absorb, control=Control(threads=n))
        for n in (1, 3)
    )
    assert_array_equal(together.coef, alone.coef)
    assert_array_equal(together.vcov(cluster="site"), alone.vcov(cluster="site"))
    assert_array_equal(together.fitted, alone.fitted)


@pytest.mark.parametrize("bridges", [0, 1, 7])
def test_a_single_row_that_joins_two_islands_is_not_overlooked(bridges):
    rng = np.random.default_rng(6)
    island = np.arange(ROWS) % 8
    first = 10 * island + rng.integers(10, size=ROWS)
    second = 5 * island + rng.integers(5, size=ROWS)
    second[:bridges] += 5  # each of these rows now lies in the next island's level
    fit = lm("amount ~ x", panel(first, second), absorb="a + b")
    islands = 8 - bridges
    assert fit.df_residual == ROWS - 1 - (80 + 40 - islands)


def test_the_hat_values_add_up_to_the_rank():
    fit = lm("amount ~ x + z", long_chain(), absorb="a + b")
    assert fit.hatvalues().sum() == pytest.approx(2 + 600 + 601 - 1)


def test_nested_fits_are_recognised_although_each_step_is_rough(monkeypatch):
    monkeypatch.setattr(equations, "_SCORE_TOLERANCE", 0.1)  # three such steps leave too much, as in larger data
    small = glm("count ~ x", well_linked(), "poisson", absorb="a + b")
    large = small.update(". ~ . + z")
    assert lr_test(small, large).statistic == pytest.approx(small.deviance - large.deviance)
