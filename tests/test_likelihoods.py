"""Every likelihood's derivatives against finite differences, and every distribution against scipy.stats."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import poisreg
from poisreg.families.counts import Count
from poisreg.families.likelihoods import CountLikelihood, GlmLikelihood
from poisreg.families.links import LINKS, PROBABILITY_LINKS
from poisreg.families.zeros import Mixed, Truncated

ROWS = 60
POSITIVE_LINKS = ["log", "identity", "sqrt", "inverse", "1/mu^2", 0.3]
FAMILIES = [
    *(poisreg.binomial(link) for link in [*PROBABILITY_LINKS, "log", "identity"]),
    *(
        make(link)
        for make in (poisreg.poisson, poisreg.gaussian, poisreg.Gamma, poisreg.inverse_gaussian)
        for link in POSITIVE_LINKS
    ),
    *(poisreg.negative_binomial(1.7, link) for link in POSITIVE_LINKS[:3]),
    *(poisreg.tweedie(power, "log") for power in (1.3, 2.5)),
]
COUNTS = [Count(np.inf), Count(1.0), Count(None)]
DISTRIBUTIONS = [
    *COUNTS,
    *(Count(None, LINKS[link]) for link in ("sqrt", "identity")),
    *map(Truncated, COUNTS),
    *(Mixed(count, LINKS[link]) for count, link in product(COUNTS, PROBABILITY_LINKS)),
    *(Mixed(Truncated(count), LINKS[link]) for count, link in product(COUNTS, PROBABILITY_LINKS)),
]


@pytest.fixture(autouse=True)
def quiet_numpy():
    # Below the public methods, a log of zero is expected and its result is discarded.
    with np.errstate(all="ignore"):
        yield


def predictors(distribution, random):
    etas = [random.uniform(0.3, 1.5, ROWS)]
    if "theta=None" in repr(distribution):
        etas.append(np.full(ROWS, random.uniform(-1, 4)))
    return etas + [random.uniform(-1, 1, ROWS)] * isinstance(distribution, Mixed)


def assert_derivatives(likelihood, rows, etas, directions):
    def moved(which, step):
        shifted = [eta + step * directions[which] * (place == which) for place, eta in enumerate(etas)]
        return likelihood.objective(rows, shifted), likelihood.derivatives(rows, shifted)[1]

    objective, scores, curvatures = likelihood.derivatives(rows, etas)
    assert objective == pytest.approx(likelihood.objective(rows, etas), rel=1e-12)
    for a, step in enumerate([1e-6] * len(etas)):
        (above, scores_above), (below, scores_below) = moved(a, step), moved(a, -step)
        assert scores[a] @ directions[a] == pytest.approx((below - above) / (4 * step), rel=1e-6, abs=1e-6)
        for b in range(len(etas)):
            change = (scores_below[b] - scores_above[b]) / (2 * step)
            np.testing.assert_allclose(curvatures[max(a, b)][min(a, b)] * directions[a], change, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.spelling)
def test_glm_score_and_observed_curvature(family):
    random = np.random.default_rng(1)
    y, mu = random.uniform(0.1, 0.9, (2, ROWS))
    rows = SimpleNamespace(y=y, weights=random.uniform(0.5, 2, ROWS), exposure=None)
    etas = [family.linkfun(mu)]
    np.testing.assert_allclose(family.linkinv(etas[0]), mu)
    assert_derivatives(GlmLikelihood(family, is_newton=True), rows, etas, [random.normal(size=ROWS)])
    # The expected curvature is the observed one where the response equals its mean.
    rows.y = mu
    observed, expected = (GlmLikelihood(family, newton).derivatives(rows, etas)[2] for newton in (True, False))
    np.testing.assert_allclose(observed, expected)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS, ids=repr)
@pytest.mark.parametrize("seed", range(2))
def test_count_scores_and_curvatures(distribution, seed):
    random = np.random.default_rng(seed)
    etas = predictors(distribution, random)
    rows = SimpleNamespace(y=distribution.draw(random, etas), weights=random.uniform(0.5, 2, ROWS), exposure=None)
    directions = [np.ones(ROWS) if np.ptp(eta) == 0 else random.normal(size=ROWS) for eta in etas]
    assert_derivatives(CountLikelihood(poisreg.poisson(), distribution=distribution), rows, etas, directions)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS, ids=repr)
def test_probabilities_agree_with_moments_tails_and_quantiles(distribution):
    etas, counts = predictors(distribution, np.random.default_rng(2)), np.arange(500.0)[:, None]
    chances = np.exp([distribution.log_probability(count, etas) for count in counts])
    mean, variance = distribution.moments(etas)
    np.testing.assert_allclose(chances.sum(axis=0), 1)
    np.testing.assert_allclose((counts * chances).sum(axis=0), mean)
    np.testing.assert_allclose(((counts - mean) ** 2 * chances).sum(axis=0), variance)
    np.testing.assert_allclose(distribution.at_most(counts[3], etas), chances[:4].sum(axis=0))
    np.testing.assert_allclose(distribution.exceeds(counts[3], etas), chances[4:].sum(axis=0))
    for share in (0.025, 0.5, 0.975):
        np.testing.assert_array_equal(distribution.quantile(share, etas), (chances.cumsum(axis=0) < share).sum(axis=0))


@pytest.mark.parametrize("theta", [0.05, 1.0, 29.5, 1e4, np.inf])
def test_count_probabilities_are_scipys(theta):
    y, mu = np.arange(200.0), np.linspace(0.5, 90, 200)
    law = stats.poisson(mu) if theta == np.inf else stats.nbinom(theta, theta / (theta + mu))
    np.testing.assert_allclose(Count(theta).log_probability(y, [np.log(mu)]), law.logpmf(y), rtol=1e-10)


def test_poisson_probability_keeps_its_digits_in_the_trillions():
    # One standard deviation from a mean of 1e12 the normal approximation is exact to about 1e-6.
    found = Count(np.inf, LINKS["identity"]).log_probability(np.array([1e12 + 1e6]), [np.array([1e12])])
    assert found[0] == pytest.approx(stats.norm(0, 1e6).logpdf(1e6), abs=1e-5)
