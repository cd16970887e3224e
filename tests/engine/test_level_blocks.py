"""A factor whose levels each own several columns, against the same columns given as plain numbers."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import poisreg as pr
from poisreg.engine import rank
from poisreg.frame import columns, large_factor
from poisreg.inference import estimating, factored

LEVELS = 12


def simulated(rows, mean, seed=0, levels=LEVELS):
    random = np.random.default_rng(seed)
    g = random.integers(levels, size=rows)
    x = random.normal(size=rows)
    counts = random.poisson(mean * np.exp(0.3 * x + random.normal(0, 0.3, levels)[g]) * random.gamma(5, 0.2, rows))
    return pd.DataFrame(
        {
            "y": counts * (random.random(rows) > 0.3),
            "g": pd.Categorical(g),
            "h": pd.Categorical(random.integers(3, size=rows)),
            "k": pd.Categorical(random.integers(2, size=rows)),
            "x": x,
            "z": random.normal(size=rows),
            "of_level": random.normal(size=levels)[g],
            "w": random.integers(1, 4, rows),
            "site": random.integers(40, size=rows),
        }
    )


@pytest.fixture
def both_ways(monkeypatch):
    """Fits once with level blocks, which so small a factor would not get, and once with one dense matrix."""

    def fits(fit):
        for threshold in (LEVELS // 2, np.inf):
            monkeypatch.setattr(large_factor, "_LEVEL_BLOCKS_FROM", threshold)
            columns._model_columns.cache_clear()
            result = fit()
            assert (result._model.problem.design.level_blocks is None) == (threshold == np.inf)
            yield result

    with warnings.catch_warnings(action="ignore", category=pr.PoisregWarning):
        yield fits
    columns._model_columns.cache_clear()


FULL = simulated(1500, 4)
SPARSE = simulated(110, 0.8, seed=1)
TINY_LEVELS = simulated(30, 30, seed=2).assign(y=lambda data: data.y + 1)
FITS = {
    "slopes": lambda: pr.glm("y ~ z + g * x", FULL, "poisson", weights="w"),
    "cells": lambda: pr.glm("y ~ x + g * (h + k)", FULL, "quasipoisson"),
    "sum-contrasts": lambda: pr.glm("y ~ x + g * h", FULL, "poisson", contrasts={"h": "sum", "g": "SAS"}),
    "far-origin": lambda: pr.lm("y ~ g * I(z + 1e5) + x", FULL),
    "aliased": lambda: pr.glm("y ~ of_level + g * x + I(2 * x)", FULL, "poisson"),
    "separated": lambda: pr.glm("y ~ x + g * h", SPARSE, "poisson"),
    "tiny-levels": lambda: pr.lm("y ~ g * x + z", TINY_LEVELS),
    "negbin": lambda: pr.glm_nb("y ~ z + g * x", FULL),
    "hurdle": lambda: pr.hurdle("y ~ x + g", FULL, dist="negbin"),
    "zeroinfl": lambda: pr.zeroinfl("y ~ x + g", FULL),
    "zero-part": lambda: pr.zeroinfl("y ~ x | g", FULL),
    "dask": lambda: pr.glm("y ~ z + g * x", dd.from_pandas(FULL, npartitions=3), "poisson"),
}
VERBS = {
    "estimates": lambda fit: [*fit.coef, *fit.std_errors, fit.loglik, fit.df_residual],
    "vcov": lambda fit: fit.vcov(),
    "robust": lambda fit: fit.vcov("HC1"),
    "clusters": lambda fit: fit.vcov(cluster="site"),
    "drop1": lambda fit: fit.drop1().table.select_dtypes("number"),
    "profile": lambda fit: fit.confint([1, len(fit.coef) - 1]),
    "predictions": lambda fit: fit.predict(FULL.head(30), se_fit=True),
    "robust predictions": lambda fit: fit.predict(FULL.head(30), se_fit=True, vcov="HC0"),
}


@pytest.mark.parametrize("kind", FITS)
def test_every_number_is_that_of_the_dense_solve(kind, both_ways):
    by_level, dense = both_ways(FITS[kind])
    for name, verb in VERBS.items():
        if kind == "tiny-levels" and "predictions" in name:
            continue  # it lacks some levels
        assert_allclose(np.array(verb(by_level), float), np.array(verb(dense), float), 1e-6, 1e-9, err_msg=name)


def test_robust_errors_of_predictions_ignore_a_far_origin_also_once_saved(both_ways, tmp_path):
    rows = FULL.head(30)
    expected = pr.lm("y ~ g * z + x", FULL, vcov="HC0").predict(rows, se_fit=True)
    for fit in both_ways(lambda: pr.lm("y ~ g * I(z + 1e5) + x", FULL, vcov="HC0")):
        fit.save(tmp_path / "model.json")
        for model in (fit, pr.load(tmp_path / "model.json")):
            assert_allclose(model.predict(rows, se_fit=True), expected, 1e-9)


def test_so_do_those_from_clusters_that_cross_many_levels(tmp_path):
    data = simulated(20_000, 4, levels=300)
    expected = pr.lm("y ~ g * z + x", data, cluster="site").predict(data.head(30), se_fit=True)
    fit = pr.lm("y ~ g * I(z + 1e5) + x", data, cluster="site")
    fit.save(tmp_path / "model.json")
    for model in (fit, pr.load(tmp_path / "model.json")):
        assert_allclose(model.predict(data.head(30), se_fit=True), expected, 1e-8)


@pytest.mark.parametrize("kind", ["slopes", "separated"])
def test_leverages_and_the_checks_that_use_them(kind, both_ways):
    by_level, dense = both_ways(FITS[kind])
    assert_allclose(by_level.hatvalues(), dense.hatvalues(), atol=1e-9)
    assert_allclose(by_level.vcov("HC2", cluster="site"), dense.vcov("HC2", cluster="site"), 1e-6, 1e-9)
    assert_allclose(by_level.dispersion_test().statistic, dense.dispersion_test().statistic, 1e-6)
    assert str(by_level.check()) == str(dense.check())


def test_two_nearly_equal_values_give_a_slope_and_leave_none_for_the_next(both_ways):
    data = FULL[FULL.g != 5]
    data = pd.concat([data, FULL[FULL.g == 5].head(2).assign(x=[1, 1 + 1e-7])])
    for fit in both_ways(lambda: pr.glm("y ~ g * (x + z)", data, "gaussian")):
        assert fit.coef.index[fit.coef.isna()].tolist() == ["g5:z"]


def test_a_thousand_levels_with_sparse_counts_have_the_means_of_their_cells():
    data = simulated(8000, 0.5, levels=1000)
    with pytest.warns(pr.PoisregWarning):
        fit = pr.glm("y ~ g * h", data, "poisson")
    assert fit._model.solution.inverse.root.shape[1] <= 3
    assert_allclose(fit.fitted, data.groupby(["g", "h"], observed=True).y.transform("mean"), atol=1e-7)
    assert fit.coef.notna().sum() <= len(data.groupby(["g", "h"], observed=True))


def test_a_wald_test_of_many_levels_columns():
    data = simulated(12_000, 4, levels=200)
    fit = pr.glm("y ~ g * h", data.assign(y=data.y + 1), "poisson")
    names = [name for name in fit.coef.index if ":" in name]
    expected = fit.coef[names] @ np.linalg.solve(fit.vcov().loc[names, names], fit.coef[names])
    assert_allclose(pr.wald_test(fit.update(". ~ g + h"), fit).statistic, expected)


@pytest.mark.parametrize("right", ["x + g + site", "x + site + g", "of_level + g + site:h + h:k"])
def test_aliased_factors_are_found_without_a_qr(right, monkeypatch):
    data = simulated(4000, 4, levels=150).assign(site=lambda data: pd.Categorical(data.g.astype(int) // 5))
    matrix = pr.model_matrix(f"~ {right}", data).to_numpy()
    is_aliased = np.zeros(matrix.shape[1], bool)
    basis = np.empty((len(data), 0))
    for place, column in enumerate(matrix.T):
        new = column - basis @ (basis.T @ column)
        is_aliased[place] = np.linalg.norm(new) < 1e-8
        if not is_aliased[place]:
            basis = np.column_stack([basis, new / np.linalg.norm(new)])

    monkeypatch.setattr(rank, "centred_qr", None)
    fit = pr.lm(f"y ~ {right}", data)
    assert_array_equal(fit.coef.isna(), is_aliased)
    assert_allclose(fit.fitted, basis @ (basis.T @ data.y), atol=1e-8)


def test_a_year_and_its_square_stay_finite_beside_separated_cells(both_ways):
    data = SPARSE.assign(year=2000 + SPARSE.site % 8)
    for fit in both_ways(lambda: pr.glm("y ~ g * h + year + I(year^2)", data, "poisson")):
        centred = fit.update(". ~ g * h + I(year - 2004) + I((year - 2004)^2)")
        assert_allclose(fit.coef["I(year^2)"], centred.coef["I((year - 2004)^2)"], rtol=1e-5)
        assert np.isfinite(fit.coef["year"])


@pytest.mark.parametrize("errors", [None, "HC0"])
def test_a_saved_model_keeps_them(errors, both_ways, tmp_path):
    fit = next(both_ways(lambda: pr.hurdle("y ~ x + g", FULL, dist="negbin", vcov=errors)))
    fit.save(tmp_path / "model.json")
    loaded = pr.load(tmp_path / "model.json")
    assert_allclose(loaded.vcov(), fit.vcov(), atol=1e-14)
    assert_allclose(loaded.predict(FULL, se_fit=True), fit.predict(FULL, se_fit=True))


def test_beside_random_effects(both_ways):
    by_level, dense = both_ways(lambda: pr.glmer("y ~ g * x + (1 | site)", FULL, "poisson"))
    assert_allclose(by_level.coef, dense.coef, atol=1e-5)
    assert_allclose(by_level.predict(FULL, se_fit=True), dense.predict(FULL, se_fit=True), atol=1e-5)


def test_beside_absorbed_factors():
    data = simulated(6000, 4, levels=130)
    with_dummies = pr.glm("y ~ g * x + factor(site)", data, "poisson")
    absorbed = pr.glm("y ~ g * x", data, "poisson", absorb="site")
    names = absorbed.coef.index
    assert_allclose(with_dummies.coef[names], absorbed.coef, atol=1e-6)
    assert_allclose(with_dummies.std_errors[names], absorbed.std_errors, rtol=1e-4)


@pytest.mark.parametrize("right", ["x + g", "g * x"])
@pytest.mark.parametrize("cluster", ["site", ["site", "h"]])
def test_clusters_that_cross_many_levels_against_the_sandwich_written_out(right, cluster, tmp_path):
    data = simulated(20_000, 4, levels=300)
    fit = pr.glm(f"y ~ {right}", data, "poisson", vcov="HC0", cluster=cluster)
    X = fit.model_matrix().to_numpy()
    scores = fit.working_weights * fit.residuals("working")  # as in R
    influences = pd.DataFrame(X * scores.to_numpy()[:, None] @ fit.vcov("model").to_numpy())

    def one_way(*names):
        sums = influences.groupby([data[name] for name in names], observed=True).sum().to_numpy()
        return sums.T @ sums * len(sums) / (len(sums) - 1)

    expected = one_way("site") if cluster == "site" else one_way("site") + one_way("h") - one_way("site", "h")
    with warnings.catch_warnings(action="ignore", category=pr.PoisregWarning):  # of negative two-way variances
        fit.save(tmp_path / "model.json")
        for model in (fit, pr.load(tmp_path / "model.json")):
            assert_allclose(model.vcov(), expected, atol=1e-8)
            variances = model.predict(data.head(50), se_fit=True)["se_fit"] ** 2
            assert_allclose(variances.fillna(0), np.vecdot(X[:50] @ expected, X[:50]).clip(0), atol=1e-8)


def test_a_file_does_not_grow_with_the_rows_of_many_small_clusters(monkeypatch, tmp_path):
    monkeypatch.setattr(estimating, "_MANY_PRODUCTS", 0)
    sizes = []
    for rows in (20_000, 60_000):
        data = simulated(rows, 4, levels=100).assign(site=np.arange(rows) // 8)
        pr.lm("y ~ x + g", data, cluster="site").save(tmp_path / "model.json")
        sizes.append((tmp_path / "model.json").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("right", ["x + g", "g * x"])
def test_many_small_clusters_against_the_sandwich_written_out(right, monkeypatch):
    monkeypatch.setattr(estimating, "_MANY_PRODUCTS", 0)
    monkeypatch.setattr(factored, "_ENTRIES_AT_ONCE", 500)
    data = simulated(6000, 4, levels=130).assign(site=np.arange(6000) // 8)
    fit = pr.lm(f"y ~ {right}", data, vcov="HC0", cluster="site")
    X = fit.model_matrix().to_numpy()
    influences = X * fit.residuals().to_numpy()[:, None] @ np.linalg.inv(X.T @ X)
    sums = influences.reshape(750, 8, -1).sum(axis=1)
    expected = sums.T @ sums * 750 / 749
    assert_allclose(fit.vcov(), expected, atol=1e-10)

    combinations = np.random.default_rng(0).normal(size=(5, len(expected)))
    values = combinations @ fit.coef
    wald = values @ np.linalg.solve(combinations @ expected @ combinations.T, values)
    assert fit.linear_hypothesis(combinations).statistic == pytest.approx(wald / 5)

    at_zero = np.eye(130, len(expected)) if right == "g * x" else np.delete(np.eye(131), 1, axis=0)
    at_zero[:, 0] = 1
    errors = fit.emmeans("g", at={"x": 0}).table["std_error"]
    assert_allclose(errors**2, np.vecdot(at_zero @ expected, at_zero))


def test_an_inverse_with_level_blocks_refuses_to_pass_for_a_diagonal():
    inverse = pr.glm("y ~ g * x", simulated(6000, 4, levels=130), "poisson")._model.solution.inverse
    with pytest.raises(TypeError, match="block for each level"):
        _ = inverse.diagonal
