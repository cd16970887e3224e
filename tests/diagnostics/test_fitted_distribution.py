"""The fitted distribution of each count model, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats
from simulated import counts

import poisreg as pr

DATA = counts()
GRID = np.arange(400)
FITS = {
    "poisson": lambda: pr.glm("y ~ x + g", DATA, "poisson", exposure="t"),
    "negbin": lambda: pr.glm_nb("y ~ x + g", DATA, exposure="t"),
    "zeroinfl": lambda: pr.zeroinfl("y ~ x + g | z", DATA, dist="negbin", exposure="t"),
    "hurdle": lambda: pr.hurdle("y ~ x + g | z", DATA, offset="log(t)"),
    "zerotrunc": lambda: pr.zerotrunc("positive ~ x + g", DATA, dist="geometric", exposure="t"),
}


@pytest.fixture(scope="module", params=FITS)
def case(request):
    """A fit, and each row's probabilities of the counts in GRID."""
    kind, fit = request.param, FITS[request.param]()
    mu, theta = np.exp(fit.linear_predictor.to_numpy())[:, None], getattr(fit, "theta", None)
    chances = stats.nbinom.pmf(GRID, theta, theta / (theta + mu)) if theta else stats.poisson.pmf(GRID, mu)
    if kind in ("hurdle", "zerotrunc"):
        chances = chances * (GRID > 0) / (1 - chances[:, :1])
    if kind in ("hurdle", "zeroinfl"):
        event = stats.logistic.cdf(fit.coef["zero_(Intercept)"] + fit.coef["zero_z"] * DATA.z)[:, None]
        zero = event if kind == "zeroinfl" else 1 - event
        chances = zero * (GRID == 0) + (1 - zero) * chances
    return fit, chances


def test_probabilities_and_the_count_table(case):
    fit, chances = case
    np.testing.assert_allclose(fit.predict(type="prob", at=range(6)), chances[:, :6], 1e-8)
    table = fit.count_table()
    np.testing.assert_array_equal(table.observed, np.bincount(fit.y.astype(int)))
    np.testing.assert_allclose(table.expected, chances.sum(axis=0)[: len(table)], 1e-7)


def test_quantile_residuals_lie_within_the_step_of_their_count(case):
    fit, chances = case
    places = np.arange(len(DATA)), fit.y.to_numpy(int)
    shares, tops = stats.norm.cdf(fit.residuals("quantile", seed=1)), chances.cumsum(axis=1)[places]
    assert (shares <= tops + 1e-9).all()
    assert (shares >= tops - chances[places] - 1e-9).all()


def test_simulated_counts_follow_the_distribution(case):
    fit, chances = case
    draws = fit.simulate(200, seed=1)
    assert draws.equals(fit.simulate(200, seed=1))
    shares = np.bincount(draws.to_numpy(int).ravel())[:8] / draws.size
    np.testing.assert_allclose(shares, chances.mean(axis=0)[:8], atol=0.008)


def test_prediction_intervals_cover_the_distribution(case):
    fit, chances = case
    limits = fit.predict(interval="prediction", level=0.9)
    inside = (limits[["lwr"]].to_numpy() <= GRID) & (limits[["upr"]].to_numpy() >= GRID)
    assert 0.9 <= (chances * inside).sum(axis=1).mean() < 0.98


def test_a_hurdle_fits_its_zeros_exactly():
    fit = FITS["hurdle"]()
    assert fit.zero_test().p_value == 1
    with pytest.raises(pr.ArgumentError, match="alternative"):
        fit.zero_test("bigger")


def test_whole_weights_count_as_repeated_rows():
    weighted = pr.glm("y ~ x", DATA, "poisson", weights="w")
    repeated = pr.glm("y ~ x", DATA.loc[DATA.index.repeat(DATA.w)], "poisson")
    np.testing.assert_allclose(weighted.count_table(), repeated.count_table(), 1e-6)
    for test in ("zero_test", "dispersion_test"):
        assert getattr(weighted, test)().statistic == pytest.approx(getattr(repeated, test)().statistic, 1e-5)
