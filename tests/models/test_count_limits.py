"""Count models at the ends of their range, against closed forms and one-dimensional searches."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize, special, stats

from poisreg import PoisregWarning, glm, glm_nb, hurdle, poisson, zeroinfl, zerotrunc

RANDOM = np.random.default_rng(0)
SPREAD = {"x": RANDOM.normal(size=60), "y": RANDOM.negative_binomial(2, 0.3, 60)}
CUTOFF = stats.chi2.ppf(0.95, 1)


def highest(function, low, high):
    found = optimize.minimize_scalar(lambda at: -function(at), bounds=(low, high), options={"xatol": 1e-10})
    return found.x, -found.fun


@pytest.mark.parametrize("scale", [1e12, 1e18, 1e60])
def test_zeros_beside_huge_counts(scale):
    y = SPREAD["y"] * scale

    def loglik(theta):
        # Counts this large have the density of the gamma law that their means follow.
        zeros = (y == 0).sum() * theta * np.log(theta / y.mean())
        return zeros + stats.gamma.logpdf(y[y > 0], theta, scale=y.mean() / theta).sum()

    fit = glm_nb("y ~ 1", {"y": y})
    np.testing.assert_allclose([fit.theta, fit.loglik], highest(loglik, 0.01, 5), rtol=1e-6)


def test_a_huge_theta_is_finite_beside_huge_counts():
    # The variance, 4e12, is mu + mu^2 / theta.
    fit = glm_nb("y ~ 1", {"y": [1e12 - 2e6, 1e12 + 2e6] * 20})
    assert fit.theta == pytest.approx(1e24 / 3e12, rel=1e-5)


def test_the_profile_of_one_spike_among_zeros():
    def loglik(log_mean, log_theta):
        theta, y = np.exp(log_theta), 1e9
        ways = -special.betaln(theta, y) - np.log(y)
        return ways - 201 * theta * np.logaddexp(0, log_mean - log_theta) - y * np.logaddexp(0, log_theta - log_mean)

    fit = glm_nb("y ~ 1", {"y": [0] * 200 + [10**9]})
    for end in fit.confint().iloc[0]:
        assert 2 * (fit.loglik - highest(partial(loglik, end), -20, 0)[1]) == pytest.approx(CUTOFF, rel=1e-4)


def test_the_intercept_that_falls_with_theta_has_one_finite_end():
    y = np.array([1] * 50 + [2, 2, 3, 5, 9, 20, 40, 100, 300, 1000])
    with pytest.warns(PoisregWarning, match="theta runs to its boundary"):
        fit = zerotrunc("y ~ 1", {"y": y}, dist="negbin")
    low, high = fit.confint().iloc[0]

    def loglik(log_theta):
        law = stats.nbinom(np.exp(log_theta), special.expit(log_theta - high))
        return (law.logpmf(y) - law.logsf(0)).sum()

    assert low == -np.inf
    assert 2 * (fit.loglik - highest(loglik, -12, 2)[1]) == pytest.approx(CUTOFF, rel=1e-4)


@pytest.mark.parametrize("start", [[50, 0], [-50, 0], [0, 100], [300, 0], [-800, 0]], ids=str)
@pytest.mark.parametrize(
    ("fitter", "parts"),
    [(partial(glm, family="poisson"), 1), (glm_nb, 1), (zeroinfl, 2), (partial(hurdle, dist="negbin"), 2)],
)
def test_a_start_far_off_gives_the_same_fit(fitter, parts, start):
    found = fitter("y ~ x", SPREAD, start=start * parts)
    np.testing.assert_allclose(found.coef, fitter("y ~ x", SPREAD).coef, atol=1e-4)


def test_a_profile_lost_in_rounding_gives_way_to_wald():
    fit, passed = hurdle("y ~ 1", {"y": SPREAD["y"] * 1e18}), np.mean(SPREAD["y"] > 0)
    with pytest.warns(PoisregWarning, match="Wald intervals"):
        found = fit.confint().iloc[1]
    reach = np.sqrt(CUTOFF / (60 * passed * (1 - passed)))
    np.testing.assert_allclose(found, special.logit(passed) + np.array([-reach, reach]), rtol=1e-4)


@pytest.mark.filterwarnings("ignore:The maximum lies")
def test_a_boundary_profile_with_counts_in_the_trillions_ends():
    data = {"y": np.append(np.zeros(20), SPREAD["y"][20:] * 1e12), "g": np.repeat(list("abc"), 20)}
    found = glm("y ~ g", data, poisson("identity")).confint()
    np.testing.assert_allclose(found.loc["gb"], data["y"][20:40].mean(), rtol=1e-5)
