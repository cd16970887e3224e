"""Zero-inflated likelihoods with several maxima, against their submodels and a general optimiser."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from poisreg import PoisregWarning, glm, lr_test, zeroinfl, zerotrunc

pytestmark = pytest.mark.filterwarnings(
    "ignore:The zero-inflation part is at its boundary",
    "ignore:The counts show no overdispersion",
    "ignore:This fit is the highest finite maximum",
)

CUTOFF = stats.chi2.ppf(0.95, 1)


def sample(seed, rows, is_inflated):
    random = np.random.default_rng([seed, rows, int(is_inflated)])
    x = random.normal(size=rows)
    y = random.poisson(np.exp(random.choice([0, 1]) + 0.4 * x))
    return pd.DataFrame({"x": x, "y": y * (random.random(rows) > is_inflated * special.expit(-0.7 + 0.5 * x))})


def loglik(data, beta):
    counts = stats.poisson.logpmf(data.y, np.exp(beta[0] + beta[1] * data.x.to_numpy()))
    log_odds = beta[2] + beta[3] * data.x.to_numpy()
    return np.sum(np.where(data.y == 0, np.logaddexp(log_odds, counts), counts) - np.logaddexp(0, log_odds))


def cut_off(data, offset=None):
    """The log-likelihood when the zeros beyond the last positive count are sure zeros, and no others are."""
    last = data.x[data.y > 0].max()
    return glm("y ~ 1" if offset else "y ~ x", data[data.x <= last], "poisson", offset=offset).loglik


# The likelihood has a finite maximum, and is higher still where the two zeros of largest x are cut off.
HIGHER_AT_INFINITY = sample(4, 30, is_inflated=True)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("dist", ["poisson", "negbin"])
def test_a_fit_is_not_below_its_submodels_and_drop1_finds_them(dist, seed):
    data = sample(seed, 60, is_inflated=seed % 2)
    large = zeroinfl("y ~ x | x", data, dist=dist)
    table = large.drop1(test="LRT").table
    for term, formula in (("count_x", "y ~ 1 | x"), ("zero_x", "y ~ x | 1")):
        small = zeroinfl(formula, data, dist=dist)
        assert table.loc[term, "LRT"] == pytest.approx(2 * (large.loglik - small.loglik), abs=1e-5)
        assert table.loc[term, "LRT"] == pytest.approx(lr_test(small, large).statistic, abs=1e-5)
    assert large.loglik > glm("y ~ x", data, "poisson").loglik - 1e-6


@pytest.mark.parametrize("seed", range(4))
def test_the_maximum_does_not_depend_on_units_or_on_how_rows_are_repeated(seed):
    data = sample(seed, 40, is_inflated=False)
    fit = zeroinfl("y ~ x", data)
    assert zeroinfl("y ~ x", data.assign(x=1e6 - 1e4 * data.x)).loglik == pytest.approx(fit.loglik, abs=1e-5)
    table = data.assign(n=1 + data.index % 2)
    repeated = zeroinfl("y ~ x", table.loc[table.index.repeat(table.n)].reset_index())
    assert zeroinfl("y ~ x", table, weights="n").loglik == pytest.approx(repeated.loglik, abs=1e-5)


def test_a_finite_maximum_is_kept_and_the_higher_limit_is_named():
    data = HIGHER_AT_INFINITY
    with pytest.warns(PoisregWarning, match=f"higher still at infinity .log-likelihood {cut_off(data):.2f}"):
        fit = zeroinfl("y ~ x", data)
    nearest = optimize.minimize(lambda beta: -loglik(data, beta), [0, 0.5, -2, 2])
    np.testing.assert_allclose(fit.coef, nearest.x, atol=1e-3)


def test_a_profile_follows_the_highest_maximum_and_may_have_no_limit():
    fit = zeroinfl("y ~ x", HIGHER_AT_INFINITY)
    limits = fit.confint()
    assert limits.loc["zero_x"].iloc[1] == np.inf
    assert limits.loc["zero_(Intercept)"].iloc[0] == -np.inf
    for slope in limits.loc["count_x"]:
        assert 2 * (fit.loglik - cut_off(HIGHER_AT_INFINITY, f"{slope:.12f} * x")) > CUTOFF - 1e-3


def test_partitions_give_the_same_maximum():
    data = sample(0, 200, is_inflated=True)
    lazy = zeroinfl("y ~ x", dd.from_pandas(data, npartitions=2))
    np.testing.assert_allclose(lazy.coef, zeroinfl("y ~ x", data).coef, rtol=1e-6)


def test_a_truncated_intercept_has_no_lower_limit_if_the_logarithmic_series_fits():
    y = np.array([1] * 9 + [2] * 5 + [3, 3, 3, 4, 4, 5, 7, 9])
    fit = zerotrunc("y ~ 1", {"y": y}, dist="negbin")
    series = optimize.minimize_scalar(lambda p: -stats.logser.logpmf(y, p).sum(), bounds=(0.1, 0.99))
    assert 0 < 2 * (fit.loglik + series.fun) < CUTOFF
    assert fit.confint().iloc[0, 0] == -np.inf
