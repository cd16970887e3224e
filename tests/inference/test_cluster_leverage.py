"""HC2, HC3 and CR3 with clusters, where R has no answer: against their definitions, and by invariance."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import poisreg as pr
from tests.r.frames import frames

DATA = frames()["made"]
PANEL = frames()["panel"]
KINDS = ("HC2", "HC3", "CR3")


def text_of(summary):
    return " ".join(str(summary).split())


@pytest.mark.parametrize("cluster", ["firm", "o"])  # smaller and larger than the number of coefficients
def test_cr3_sums_one_scoring_step_without_each_cluster(cluster):
    fit = pr.glm("claims ~ x * g + z", DATA, "poisson", exposure="t", control=pr.Control(epsilon=1e-14))
    x = fit.model_matrix()
    steps = []
    for level in DATA[cluster].unique():
        rest = DATA[cluster] != level
        information = x[rest].T @ x[rest].mul(fit.fitted[rest], axis=0)
        steps.append(np.linalg.solve(information, x[rest].T @ fit.residuals("response")[rest]))
    assert_allclose(fit.vcov("CR3", cluster), np.transpose(steps) @ steps, rtol=1e-5)


@pytest.mark.parametrize(("kind", "by_row"), [("HC2", "HC2"), ("HC3", "HC3"), ("CR3", "HC3")])
def test_a_cluster_for_each_row_is_no_clustering(kind, by_row):
    fit = pr.glm("y ~ x + unit", PANEL, "poisson")
    assert_allclose(fit.vcov(kind, np.arange(len(PANEL))), fit.vcov(by_row), atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("units", [10, 120])  # the larger factor is kept as a diagonal
def test_a_dummy_for_each_cluster_is_as_good_as_centring_within_it(kind, units):
    data = PANEL[: 6 * units]

    def centred(column):
        totals = (data[column] * data.w).groupby(data.unit, observed=True).transform("sum")
        return data[column] - totals / data.w.groupby(data.unit, observed=True).transform("sum")

    within = pr.lm("y ~ 0 + x", data.assign(y=centred("y"), x=centred("x")), weights="w", vcov=kind, cluster="unit")
    errors = pr.lm("y ~ x + unit", data, weights="w", vcov=kind, cluster="unit").std_errors
    assert errors["x"] == pytest.approx(within.std_errors["x"])
    assert errors.drop("x").isna().all()


@pytest.mark.parametrize("kind", KINDS)
def test_aliased_columns_and_separated_rows_change_nothing(kind):
    data = DATA.assign(y=DATA.y * (DATA.g != "c"))
    with pytest.warns(pr.PoisregWarning, match="Separation"):
        awkward = pr.glm("y ~ x + I(2 * x) + g", data, "poisson", vcov=kind, cluster="year")
    plain = pr.glm("y ~ x + g", data, "poisson", subset='g != "c"', vcov=kind, cluster="year")
    assert_allclose(awkward.std_errors.dropna(), plain.std_errors, rtol=1e-4)


def test_an_effect_that_one_cluster_alone_shows_has_no_error():
    fit = pr.glm("y ~ x + I(z * (year == 3))", DATA, "poisson", vcov="HC3", cluster="year")
    with pytest.warns(pr.PoisregWarning, match="zero by construction"):
        assert fit.std_errors.isna().tolist() == [False, False, True]


def test_under_twenty_clusters_the_summary_points_to_hc3():
    fit = pr.glm("y ~ x", DATA, "poisson")
    assert (
        'only 12 clusters these standard errors tend to be too small. To correct for that, give vcov="HC3"'
        in text_of(fit.summary(cluster="year"))
    )
    assert "HC3" not in text_of(fit.summary(cluster=np.arange(150) % 20))
    corrected = text_of(fit.summary(vcov="HC3", cluster="year"))
    assert "clustered by year (12 clusters), HC3" in corrected
    assert "too small" not in corrected
    assert "CR3" not in corrected
    assert "HC3" not in text_of(pr.hurdle("zi ~ x", DATA).summary(cluster="year"))


def test_the_summary_says_where_the_correction_of_r_overshoots():
    random = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.arange(240) % 8, "x": random.normal(size=240), "t": random.lognormal(0, 2, 240)})
    data["y"] = random.poisson(3 * data.t)
    fit = pr.glm("y ~ x", data, "poisson", exposure="t", cluster="g")
    assert 'vcov="CR3" is the jackknife' in text_of(fit.update(vcov="HC3").summary())
    assert "overstates" not in text_of(fit.update(vcov="CR3").summary())


def test_refusals():
    with pytest.raises(pr.ArgumentError, match="no hat values"):
        pr.hurdle("zi ~ x", DATA, vcov="HC3", cluster="year")
    with pytest.raises(pr.ArgumentError, match="HC3 with clusters needs all rows in memory"):
        pr.glm("y ~ x", dd.from_pandas(DATA, npartitions=2), "poisson", vcov="HC3", cluster="year")
