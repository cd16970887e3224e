"""A prediction interval covers a new response, whatever its size and its dispersion."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import poisreg as pr

ROWS = 1500


def binomial_counts(random, mu):
    return random.binomial(np.rint(mu / 0.8).astype(np.int64), 0.8)


@pytest.mark.parametrize("size", [2e3, 1e7, 1e12])
@pytest.mark.parametrize(
    ("family", "draw"),
    [
        ("poisson", lambda random, mu: random.poisson(mu)),
        ("quasipoisson", lambda random, mu: 3 * random.poisson(mu / 3)),
        ("quasipoisson", binomial_counts),
        ("quasipoisson", lambda random, mu: 1e-15 * random.poisson(mu)),
        (pr.negative_binomial(0.5), lambda random, mu: random.poisson(mu * random.gamma(0.5, 2, ROWS))),
    ],
    ids=["poisson", "overdispersed", "underdispersed", "tiny units", "negative binomial"],
)
def test_coverage(family, draw, size):
    random = np.random.default_rng(7)
    x = random.normal(size=ROWS)
    mu = size * np.exp(0.2 * x)
    band = pr.glm("y ~ x", {"x": x, "y": draw(random, mu)}, family).predict(interval="prediction")
    new = draw(random, mu)
    # Three standard errors of a share of 95% in 1,500 draws, and as much again for the estimated dispersion.
    assert np.mean((band.lwr <= new) & (new <= band.upr)) == pytest.approx(0.95, abs=0.025)


def test_small_underdispersed_counts_get_the_limits_of_their_binomial():
    y = np.random.default_rng(1).binomial(10, 0.8, 20_000)
    band = pr.glm("y ~ 1", {"y": y}, "quasipoisson").predict({}, interval="prediction", dispersion=0.19)
    assert band[["lwr", "upr"]].iloc[0].tolist() == [5, 10]  # qbinom(c(0.025, 0.975), 10, 0.8)


def test_amounts_have_limits_in_their_own_unit():
    y = np.random.default_rng(1).gamma(4, 1, 50)
    metres, millimetres = (
        pr.glm("y ~ 1", {"y": unit * y}, "quasipoisson").predict({}, interval="prediction") for unit in (1, 1000)
    )
    assert_allclose(1000 * metres, millimetres, rtol=1e-4)
