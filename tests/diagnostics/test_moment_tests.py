"""The tests of dispersion and of zeros, against exact conditional moments, R, and invariances."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import poisreg as pr
from poisreg.diagnostics.skewed_tails import skewed_tails
from tests.studies.designs import CORRECT

pytestmark = pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")

random = np.random.default_rng(3)
DATA = pd.DataFrame({"x": random.normal(size=120), "g": list("abc") * 40, "t": random.lognormal(0, 0.5, 120)})
DATA["y"] = random.poisson(DATA.t * np.exp(0.8 + 0.4 * DATA.x) * random.gamma(3, 1 / 3, 120))
DATA["y"] *= random.random(120) > 0.25
DATA["n"] = random.integers(1, 4, 120)
DATA["fraction"] = random.uniform(0.5, 2, 120)

FITTERS = {
    "poisson": lambda formula, data, **options: pr.glm(formula, data, "poisson", **options),
    "quasipoisson": lambda formula, data, **options: pr.glm(formula, data, "quasipoisson", **options),
    "glm_nb": pr.glm_nb,
    "zeroinfl": lambda formula, data, **options: pr.zeroinfl(f"{formula} | 1", data, **options),
}


def figures(fit):
    tests = (fit.dispersion_test(), fit.dispersion_test(adjust=False), fit.zero_test())
    return np.array([(test.statistic, test.p_value) for test in tests])


def test_the_dispersion_of_large_counts_in_groups_is_pearsons_chi_square():
    data = {"y": np.random.default_rng(1).poisson(1e6, 24), "g": list("abcdefgh") * 3}
    fit = pr.glm("y ~ g", data, "poisson")
    pearson = np.square(fit.residuals("pearson")).sum()
    assert fit.dispersion_test().statistic == pytest.approx((pearson - 16) / np.sqrt(32), abs=1e-2)
    assert fit.dispersion_test().p_value == pytest.approx(stats.chi2.sf(pearson, 16), abs=2e-3)


def test_the_zeros_of_one_mean_follow_the_occupancy_distribution():
    """Given their total, the events fall in the rows as balls in boxes (Feller, volume 1, section IV.2)."""
    rows = len(DATA)
    events = DATA.y.sum()
    mean = rows * (1 - 1 / rows) ** events
    variance = rows * (rows - 1) * (1 - 2 / rows) ** events + mean - mean**2
    z = ((DATA.y == 0).sum() - mean) / np.sqrt(variance)
    assert pr.glm("y ~ 1", DATA, "poisson").zero_test().statistic == pytest.approx(z, rel=0.01)


@pytest.mark.parametrize("z", [-1.2, 0.3, 4.0])
def test_the_tails_are_exact_for_a_chi_square_and_mid_p_for_a_poisson_count(z):
    assert skewed_tails(z, np.sqrt(8 / 5), 12 / 5).upper == pytest.approx(stats.chi2.sf(5 + z * np.sqrt(10), 5))
    assert skewed_tails(-z, -np.sqrt(8 / 5), 12 / 5).lower == pytest.approx(stats.chi2.sf(5 + z * np.sqrt(10), 5))
    count = round(4 + 2 * z)
    mid_p = stats.poisson.sf(count, 4) + stats.poisson.pmf(count, 4) / 2
    assert skewed_tails((count - 4) / 2, 1 / 2, 1 / 4).upper == pytest.approx(mid_p)


@pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)
class TestInvariance:
    def test_a_frequency_table_is_its_repeated_rows(self, fitter):
        table = fitter("y ~ x", DATA, weights="n")
        repeated = fitter("y ~ x", DATA.loc[DATA.index.repeat(DATA.n)])
        np.testing.assert_allclose(figures(table), figures(repeated), rtol=1e-3)
        assert table.check().table.is_problem.tolist() == repeated.check().table.is_problem.tolist()

    def test_rows_at_their_limit_do_not_count(self, fitter):
        with_zeros = fitter("y ~ x + g", DATA.assign(y=DATA.y * (DATA.g != "c")))
        np.testing.assert_allclose(figures(with_zeros), figures(fitter("y ~ x + g", DATA[DATA.g != "c"])), rtol=1e-3)

    def test_the_scale_of_fractional_weights_does_not_matter(self, fitter):
        small, large = (fitter("y ~ x", DATA, weights=f"fraction * {scale}") for scale in (0.01, 300))
        np.testing.assert_allclose(figures(small), figures(large), rtol=1e-3)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_rate_with_weights_is_the_exposure_model(link):
    rate = pr.glm("y / t ~ g", DATA, pr.poisson(link), weights="t")
    count = pr.glm("y ~ g", DATA, "poisson", exposure="t")
    np.testing.assert_allclose(figures(rate), figures(count), rtol=1e-4)


def test_dask_gives_the_same():
    lazy = pr.glm("y ~ x + g", dd.from_pandas(DATA, 3), "poisson")
    np.testing.assert_allclose(figures(lazy), figures(pr.glm("y ~ x + g", DATA, "poisson")), rtol=1e-6)


def test_goodness_of_fit_leaves_out_rows_at_their_limit():
    with_zeros = pr.glm("y ~ x + g", DATA.assign(y=DATA.y * (DATA.g != "c")), "poisson").gof_test()
    without = pr.glm("y ~ x + g", DATA[DATA.g != "c"], "poisson").gof_test()
    assert (with_zeros.statistic, with_zeros.df) == pytest.approx((without.statistic, without.df))


def test_goodness_of_fit_of_a_frequency_table_gives_the_test_of_its_observations():
    test = pr.glm("y ~ x", DATA, "poisson", weights="n").gof_test()
    assert test.df == len(DATA) - 2
    assert f"on {DATA.n.sum() - 2} df" in str(test)


def test_goodness_of_fit_does_not_depend_on_the_scale_of_fractional_weights():
    small, large = (pr.glm("y ~ x", DATA, "poisson", weights=f"fraction * {scale}") for scale in (0.01, 300))
    assert small.gof_test().p_value == pytest.approx(large.gof_test().p_value, rel=1e-3)


def test_a_test_with_nothing_to_test_says_so():
    assert "nothing is left to test" in str(pr.hurdle("y ~ x", DATA, link="probit").zero_test())
    assert "nothing is left to test" in str(pr.zeroinfl("y ~ 1", DATA).zero_test())
    assert "theta cannot take up" in str(pr.glm_nb("y ~ x", DATA).dispersion_test())
    with pytest.raises(pr.ArgumentError, match="whole counts"):
        pr.glm("t ~ x", DATA, "poisson").zero_test()


def test_the_dispersion_of_skewed_counts_in_groups_has_the_moments_of_greenwoods_statistic():
    """Large geometric counts share their group's total as uniform spacings do, whose squares have known moments."""
    groups = 10
    size = 5
    y = np.random.default_rng(1).geometric(1e-6, (groups, size)) - 1
    fit = pr.glm("y ~ factor(g)", {"y": y.ravel(), "g": np.arange(groups).repeat(size)}, pr.negative_binomial(1))
    squared_shares = np.square(y / y.sum(axis=1, keepdims=True)).sum()
    mean = groups * 2 / (size + 1)
    variance = groups * 4 * (size - 1) / ((size + 1) ** 2 * (size + 2) * (size + 3))
    assert fit.dispersion_test().statistic == pytest.approx((squared_shares - mean) / np.sqrt(variance), abs=0.03)


def test_the_dispersion_test_keeps_its_size_on_few_skewed_counts():
    random = np.random.default_rng(2)
    design, _ = CORRECT["theta 0.6, 30 rows, 4 levels"]
    p_values = np.array([design(random).dispersion_test().p_value for _ in range(200)])
    assert np.mean(p_values < 0.05) <= 0.075
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("alternative", "of_dispersion", "of_zeros"),
    [
        ("greater", "Overdispersion test", "Test for excess zeros"),
        ("less", "Underdispersion test", "Test for too few zeros"),
        ("two.sided", "Dispersion test", "Test of the number of zeros"),
    ],
)
def test_the_title_follows_the_alternative(alternative, of_dispersion, of_zeros):
    fit = pr.glm("y ~ x", DATA, "poisson")
    assert fit.dispersion_test(alternative).name == fit.dispersion_test(alternative, adjust=False).name == of_dispersion
    assert fit.zero_test(alternative).name == of_zeros


def test_a_p_value_that_is_no_normal_tail_says_so():
    fit = pr.glm("y ~ x", DATA, "poisson")
    assert "skewness" in str(fit.dispersion_test())
    assert "skewness" in str(fit.zero_test())
    assert "skewness" not in str(fit.dispersion_test(adjust=False))


def test_a_theta_that_truncated_counts_hardly_determine_leaves_z_standard():
    random = np.random.default_rng(3)
    design, _ = CORRECT["zerotrunc, theta 0.3, 50 rows"]
    z = np.array([design(random).dispersion_test().statistic for _ in range(60)])
    assert abs(z.mean()) < 0.4
    assert 0.7 < z.std() < 1.3


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
def test_the_zero_test_allows_for_the_bias_of_theta_beside_many_coefficients():
    random = np.random.default_rng(3)
    statistics = []
    for _ in range(60):
        data = {"y": random.negative_binomial(5, 0.75, 160), "group": np.arange(160) // 4}
        statistics.append(pr.glm_nb("y ~ factor(group)", data).zero_test().statistic)
    assert abs(np.mean(statistics)) < 3 / np.sqrt(60)  # three standard errors of a mean of standard normals
