"""Tables of counts cover the data, and quantile residuals hold for huge means."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import poisreg as pr
from poisreg.families.links import IDENTITY
from poisreg.families.negative_binomial import FixedNegativeBinomial
from poisreg.families.poisson import Poisson


def test_a_table_of_large_counts_runs_from_the_least_to_the_greatest():
    y = np.random.default_rng(1).poisson(5000, 200)
    fit = pr.glm("y ~ 1", {"y": y}, "poisson")
    table = fit.count_table()
    assert table.index.tolist() == list(range(y.min(), y.max() + 1))
    assert table.observed.sum() == 200
    assert_allclose(table.expected, 200 * stats.poisson.pmf(table.index, y.mean()), rtol=1e-6)
    assert fit.predict({}, type="prob").columns.equals(table.index)


@pytest.mark.parametrize("mean", [3e4, 1e10])
def test_a_wide_range_is_cut_into_classes(mean):
    random = np.random.default_rng(1)
    y = random.poisson(mean * random.gamma(0.4, 2.5, 300))
    fit = pr.glm_nb("y ~ 1", {"y": y})
    table = fit.count_table()
    edges = np.append(table.index.left, table.index.right[-1])
    assert (edges[0], edges[-1]) == (y.min(), y.max() + 1)
    assert_allclose(table.observed, np.histogram(y, edges)[0])
    chances = np.diff(stats.nbinom.cdf(edges - 1, fit.theta, fit.theta / (fit.theta + y.mean())))
    assert_allclose(table.expected, 300 * chances, rtol=1e-4)
    assert_allclose(fit.predict({}, type="prob").iloc[0], chances, rtol=1e-4)


@pytest.mark.parametrize("mean", [1e8, 1e13])
@pytest.mark.parametrize("z", [-8, 4.6, 8])
def test_the_quantile_residual_of_a_huge_count_is_its_z_score(mean, z):
    y = np.rint(mean + np.sqrt(mean) * np.array([z, -z, 0]))
    residuals = pr.glm("y ~ 1", {"y": y}, "poisson").residuals("quantile", seed=1)
    assert_allclose(residuals, [z, -z, 0], atol=2e-3)  # the skewness moves z by z^2 / (6 sqrt(mean))


def test_the_far_poisson_tail_is_the_sum_of_its_probabilities():
    mu, y = 1e7, 1e7 + 16_000
    total = stats.poisson.pmf(y + np.arange(1, 40_000), mu).sum()
    assert_allclose(Poisson(IDENTITY).exceeds(np.array([y]), {"mean": np.array([mu])}), total, rtol=1e-6)


def test_the_tail_of_a_huge_geometric_count_is_exponential():
    geometric = FixedNegativeBinomial(IDENTITY, given_theta=1.0)
    assert_allclose(geometric.exceeds(np.array([3e15]), {"mean": np.array([1e15])}), np.exp(-3))


def test_a_qq_plot_of_a_frequency_table_has_a_point_for_each_observation():
    fit = pr.glm("y ~ 1", {"y": [0, 1, 2, 3], "n": [37, 37, 18, 8]}, "poisson", weights="n")
    assert len(fit.plot_qq(seed=1).collections[0].get_offsets()) == 100


@pytest.mark.parametrize("family", ["quasipoisson", "Gamma"])
@pytest.mark.parametrize(("y", "is_count"), [([1, 4, 2, 7], True), ([1.5, 4, 2, 7], False)])
def test_a_refusal_names_the_count_models_only_if_they_would_take_the_response(family, y, is_count):
    fit = pr.glm("y ~ 1", {"y": y}, family)
    for verb in (fit.count_table, lambda: fit.predict(type="prob")):
        with pytest.raises(pr.ArgumentError, match="glm_nb" if is_count else "Pearson residuals"):
            verb()
