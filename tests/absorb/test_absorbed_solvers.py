"""The iterative solves, which large data need, give the fit with dummies too."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from poisreg import Control, glm, lm, lr_test
from poisreg.design import dummies as dummies_module
from poisreg.engine.absorb import equations, level_errors, levels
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
