"""Vuong's test. In R: (sum(m) - c(0, 1, log(n) / 2) * k) / (sd(m) * sqrt(n)), for log-likelihood ratios m."""

import dask.dataframe as dd
import numpy as np
import pytest
from scipy import stats

import poisreg as pr

CRABS = pr.datasets.load("crabs")
WIDTH = pr.glm("Sa ~ W", CRABS, "poisson")


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (pr.glm_nb("Sa ~ W", CRABS), pr.hurdle("Sa ~ W", CRABS), [-0.956811362, -0.868755349, -0.729922206]),
        (WIDTH, WIDTH.update("Sa ~ Wt"), [-0.667098123] * 3),
        (pr.glm("Wt ~ W", CRABS, pr.Gamma("log")), pr.lm("Wt ~ W", CRABS), [-0.404289467] * 3),
    ],
)
def test_statistics_are_those_of_r(a, b, expected):
    test = pr.vuong_test(a, b)
    np.testing.assert_allclose(test.table["statistic"], expected, 1e-5)
    assert test.p_value == pytest.approx(2 * stats.norm.cdf(expected[0]), 1e-5)
    assert pr.vuong_test(b, a).statistic == pytest.approx(-expected[0], 1e-5)
    assert len(test.remarks) == 1


def test_frequencies_and_partitions_change_nothing():
    def statistics(data, **more):
        return pr.vuong_test(pr.glm_nb("Sa ~ C", data, **more), pr.hurdle("Sa ~ C", data, **more)).table["statistic"]

    table = CRABS.groupby(["Sa", "C"], observed=True).size().reset_index(name="n")
    np.testing.assert_allclose(statistics(table, weights="n"), statistics(CRABS), 1e-6)
    np.testing.assert_allclose(statistics(dd.from_pandas(CRABS, npartitions=2)), statistics(CRABS), 1e-6)


def test_absorbed_factors_count_as_their_dummies():
    other = pr.glm_nb("Sa ~ Wt", CRABS)
    absorbed = pr.vuong_test(pr.glm("Sa ~ W", CRABS, "poisson", absorb="C"), other)
    np.testing.assert_allclose(
        absorbed.table["statistic"], pr.vuong_test(WIDTH.update(". ~ . + C"), other).table["statistic"], 1e-6
    )


def test_separated_rows_have_a_probability_of_one():
    data = CRABS.assign(Sa=CRABS["Sa"].where(CRABS["C"] != CRABS["C"].cat.categories[-1], 0))
    with pytest.warns(pr.PoisregWarning, match="Separation"):
        fits = [pr.glm("Sa ~ C + W", data, "poisson"), pr.glm_nb("Sa ~ C", data)]
    theta = fits[1].theta
    m = stats.poisson.logpmf(data["Sa"], fits[0].fitted)
    m -= stats.nbinom.logpmf(data["Sa"], theta, theta / (theta + fits[1].fitted))
    assert pr.vuong_test(*fits).statistic == pytest.approx(m.mean() * np.sqrt(len(m)) / m.std(ddof=1))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (pr.glm_nb("Sa ~ W", CRABS), "nested"),
        (pr.zeroinfl("Sa ~ W", CRABS), "no test for excess zeros"),
        (WIDTH.update("Sa ~ Wt", cluster="C"), "clusters"),
    ],
)
def test_it_says_where_the_statistic_is_not_normal(other, words):
    assert words in str(pr.vuong_test(WIDTH, other))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (WIDTH.update("Sa ~ I(2 * W)"), "one model"),
        (WIDTH.update(family="quasipoisson"), "no likelihood"),
        (WIDTH.update(data=CRABS[:100]), "different rows"),
        (pr.lm("Sa ~ W", CRABS), "density"),
        (pr.glmer("Sa ~ W + (1 | C)", CRABS, "poisson"), "mixed model"),
    ],
)
def test_fits_that_cannot_be_tested_are_refused(other, words):
    with pytest.raises(pr.PoisregError, match=words):
        pr.vuong_test(WIDTH, other)
