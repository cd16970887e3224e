"""Every likelihood's derivatives against finite differences, and every distribution against scipy.stats."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import poisreg
from poisreg.design.block import Block
from poisreg.design.layout import Layout
from poisreg.engine.likelihoods import CountLikelihood, GlmLikelihood
from poisreg.families.hurdle import Hurdle
from poisreg.families.links import IDENTITY, LINKS, PROBABILITY_LINKS
from poisreg.families.negative_binomial import FixedNegativeBinomial, NegativeBinomial
from poisreg.families.poisson import Poisson
from poisreg.families.registry import COUNT_DISTRIBUTIONS
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.zero_inflated import ZeroInflated
from poisreg.predictors import entry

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
COUNTS = list(COUNT_DISTRIBUTIONS.values())
DISTRIBUTIONS = [
    *COUNTS,
    *(NegativeBinomial(LINKS[link]) for link in ("sqrt", "identity")),
    *map(ZeroTruncated, COUNTS),
    *(ZeroInflated(count, LINKS[link]) for count, link in product(COUNTS, PROBABILITY_LINKS)),
    *(Hurdle(count, LINKS[link]) for count, link in product(COUNTS, PROBABILITY_LINKS)),
]


@pytest.fixture(autouse=True)
def quiet_numpy():
    # Below the public methods, a log of zero is expected and its result is discarded.
    with np.errstate(all="ignore"):
        yield


def predictors(distribution, random):
    """Each row has a shape of its own too."""
    ranges = {"mean": (0.3, 1.5), "dispersion": (-1, 4), "zero": (-1, 1)}
    return {name: random.uniform(*ranges[name], ROWS) for name in distribution.predictors}


def rows_with(y, weights):
    no_columns = np.empty((0, ROWS))
    return Block(Layout(numeric_width=0), no_columns, [], no_columns, {}, y, weights)


def assert_derivatives(likelihood, rows, eta, random):
    objective, scores, information = likelihood.observed_terms(rows, eta)
    assert objective == pytest.approx(likelihood.objective(rows, eta), rel=1e-12)
    step = 1e-6
    for moved in eta:
        direction = random.normal(size=ROWS)
        above = likelihood.observed_terms(rows, eta | {moved: eta[moved] + step * direction})
        below = likelihood.observed_terms(rows, eta | {moved: eta[moved] - step * direction})
        slope_of_loglik = (below.objective - above.objective) / (4 * step)
        assert scores[moved] @ direction == pytest.approx(slope_of_loglik, rel=1e-6, abs=1e-6)
        for other in eta:
            fall = (below.scores[other] - above.scores[other]) / (2 * step)
            np.testing.assert_allclose(entry(information, moved, other) * direction, fall, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.call)
def test_a_glms_score_and_observed_information_are_the_derivatives_of_its_deviance(family):
    random = np.random.default_rng(1)
    y, mu = random.uniform(0.1, 0.9, (2, ROWS))
    eta = {"mean": family.linkfun(mu)}
    np.testing.assert_allclose(family.linkinv(eta["mean"]), mu)
    assert_derivatives(GlmLikelihood(family), rows_with(y, random.uniform(0.5, 2, ROWS)), eta, random)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.call)
def test_the_expected_information_is_the_observed_where_the_response_equals_its_mean(family):
    mu = np.random.default_rng(1).uniform(0.1, 0.9, ROWS)
    rows = rows_with(mu, None)
    eta = {"mean": family.linkfun(mu)}
    likelihood = GlmLikelihood(family)
    observed = likelihood.observed_terms(rows, eta).information["mean", "mean"]
    np.testing.assert_allclose(observed, likelihood.expected_terms(rows, eta).information["mean", "mean"])


@pytest.mark.parametrize("distribution", DISTRIBUTIONS, ids=repr)
@pytest.mark.parametrize("seed", range(2))
def test_a_counts_scores_and_information_are_the_derivatives_of_its_likelihood(distribution, seed):
    random = np.random.default_rng(seed)
    eta = predictors(distribution, random)
    rows = rows_with(distribution.draw(random, eta), random.uniform(0.5, 2, ROWS))
    assert_derivatives(CountLikelihood(distribution), rows, eta, random)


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
    distribution = Poisson() if theta == np.inf else FixedNegativeBinomial(given_theta=theta)
    np.testing.assert_allclose(distribution.log_probability(y, {"mean": np.log(mu)}), law.logpmf(y), rtol=1e-10)


def test_poisson_probability_keeps_its_digits_in_the_trillions():
    # One standard deviation from a mean of 1e12 the normal approximation is exact to about 1e-6.
    found = Poisson(IDENTITY).log_probability(np.array([1e12 + 1e6]), {"mean": np.array([1e12])})
    assert found[0] == pytest.approx(stats.norm(0, 1e6).logpdf(1e6), abs=1e-5)
