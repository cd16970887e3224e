"""`evaluate`, `augment(newdata)` and `plot_calibration`, by invariance. R's numbers are in test_against_r.py."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import poisreg as pr
from tests.r.frames import frames

DATA = frames()["made"].assign(outcome=lambda d: np.where(d.hit, "yes", "no"))
FITS = {
    "exposure": lambda: pr.glm("claims ~ ns(x, 3) + scale(z) + g", DATA, "poisson", exposure="t"),
    "direct exposure": lambda: pr.glm("claims ~ x + g", DATA, pr.poisson("sqrt"), exposure="t", weights="w"),
    "trials": lambda: pr.glm("cbind(yes, n - yes) ~ x + g", DATA, "binomial", weights="w"),
    "text": lambda: pr.glm("outcome ~ x + g", DATA, "binomial"),
    "Gamma": lambda: pr.glm("size ~ poly(x, 2) + g", DATA, pr.Gamma("log"), weights="v"),
    "tweedie": lambda: pr.glm("over ~ x + g", DATA, pr.tweedie(1.5, "log")),
    "missing": lambda: pr.lm("log(size) ~ xm + gm", DATA, weights="v"),
    "aliased": lambda: pr.glm_nb("over ~ x + I(2 * x) + g", DATA),
    "zeroinfl": lambda: pr.zeroinfl("zi ~ x + g | z", DATA, dist="negbin", weights="w"),
    "hurdle": lambda: pr.hurdle("claims ~ x + g | z", DATA, exposure="t"),
    "zerotrunc": lambda: pr.zerotrunc("I(y + 1) ~ x + g", DATA),
}


def points(axes):
    """The expected and the observed values, and the sizes of the groups."""
    expected, observed = (line.get_ydata() for line in axes.lines)
    return expected, observed, np.array([bar.get_height() for bar in axes.figure.axes[1].patches])


def labels(axes):
    return [label.get_text() for label in axes.get_xticklabels()]


@pytest.mark.parametrize("name", FITS)
def test_pieces_of_the_data_add_up_to_the_fit(name):
    fit = FITS[name]()
    expected = {
        "nobs": fit.nobs,
        "observed": fit.y @ fit.prior_weights,
        "expected": fit.fitted @ fit.prior_weights,
        "loglik": fit.loglik,
    }
    if hasattr(fit, "deviance"):
        expected["deviance"] = fit.deviance
    total = sum(fit.evaluate(piece) for _, piece in DATA.groupby(["outcome", "h"], observed=True))
    assert list(total) == list(expected)
    assert_allclose(total.iloc[0], list(expected.values()))
    assert_allclose(fit.evaluate(), total)


@pytest.mark.parametrize("name", FITS)
def test_augmenting_the_same_rows_anew_gives_the_same_results(name):
    fit = FITS[name]()
    before = DATA.copy()
    table = fit.augment(DATA[::-1])
    assert list(table) == [*DATA, "fitted", "residual"]
    assert_allclose(table[["fitted", "residual"]].dropna()[::-1], fit.augment()[["fitted", "residual"]])
    pd.testing.assert_frame_equal(DATA, before)


@pytest.mark.parametrize("name", FITS)
def test_the_groups_of_the_chart_add_up_to_the_totals(name):
    fit = FITS[name]()
    totals = fit.evaluate(DATA[:90]).iloc[0]
    for by in (None, "o", "u"):
        expected, observed, sizes = points(fit.plot_calibration(DATA[:90], by))
        assert_allclose([expected @ sizes, observed @ sizes], totals[["expected", "observed"]])


def test_a_mixed_model_is_judged_at_the_fitted_effects_of_its_groups():
    panel = frames()["panel"]
    new = panel[::7]
    counts = pr.glmer("y ~ x + (1 | unit)", panel, "poisson")
    assert counts.evaluate(new).loglik[0] == pytest.approx(stats.poisson.logpmf(new.y, counts.fitted[::7]).sum())
    binary = pr.glmer("I(y > 4) ~ x + (1 | unit)", panel, "binomial")
    assert binary.evaluate(new).loglik[0] == pytest.approx(stats.bernoulli.logpmf(new.y > 4, binary.fitted[::7]).sum())
    linear = pr.lmer("y ~ x + (1 | unit)", panel, weights="w")
    densities = stats.norm.logpdf(new.y, linear.fitted[::7], linear.sigma / np.sqrt(new.w))
    assert linear.evaluate(new).loglik[0] == pytest.approx(densities.sum())


def test_absorbed_factors_are_judged_as_their_dummies_are():
    absorbed = pr.glm("y ~ x", DATA, "poisson", absorb="firm + year")
    with_dummies = pr.glm("y ~ x + firm + year", DATA, "poisson")
    assert_allclose(absorbed.evaluate(DATA[::3]), with_dummies.evaluate(DATA[::3]), rtol=1e-6)


def test_the_subset_and_removed_columns_of_the_fit_do_not_apply():
    fit = pr.glm("y ~ . - xm", DATA[["y", "x", "xm", "h"]].assign(h=DATA.u), "poisson", subset="h < 2")
    assert fit.evaluate(DATA[["y", "x"]].assign(h=2.5)).nobs[0] == 150


def test_other_kinds_of_frame_and_a_pickle():
    data = DATA.astype({"g": str})[["claims", "x", "z", "g", "t"]]
    fit = FITS["exposure"]()
    expected = fit.evaluate(data)
    assert_allclose(fit.evaluate(pl.from_pandas(data)), expected)
    assert_allclose(fit.evaluate(dd.from_pandas(data, npartitions=3)), expected)
    assert_allclose(pickle.loads(pickle.dumps(fit)).evaluate(data.to_dict("list")), expected)
    assert_allclose(fit.augment(pl.from_pandas(data)).residual, fit.residuals())


def test_rows_with_no_response_or_no_exposure():
    fit = FITS["exposure"]()
    assert list(fit.augment(DATA.drop(columns="claims")))[-1] == "fitted"
    assert fit.augment(DATA.assign(claims=np.nan)).residual.isna().all()
    new = DATA[:4].assign(claims=[np.nan, 0, 2, 1], t=[1, 0, 1, 1], x=[0, 0, np.nan, 0], fitted=1)
    table = fit.augment(new)
    assert table.fitted_.isna().tolist() == [False, False, True, False]
    assert table.residual.isna().tolist() == [True, True, True, False]
    assert fit.evaluate(new).nobs[0] == 1


def test_an_event_where_the_fit_saw_none_is_an_infinite_loss():
    data = DATA.assign(y=DATA.y * (DATA.g != "c"))
    with pytest.warns(pr.PoisregWarning, match="Separation"):
        fit = pr.glm("y ~ x + g", data, "poisson")
    assert_allclose(fit.evaluate(data)[["loglik", "deviance"]].iloc[0], [fit.loglik, fit.deviance])
    with pytest.warns(pr.PoisregWarning, match="impossible in"):
        assert fit.evaluate(DATA)[["loglik", "deviance"]].iloc[0].tolist() == [-np.inf, np.inf]
    assert fit.augment(DATA).query("g == 'c' and y > 0").residual.isna().all()


def test_a_row_with_no_prediction_is_not_passed_over():
    fit = pr.glm("y ~ g * h", DATA, "poisson", subset='g != "c" | h != "q"')
    with pytest.warns(pr.PoisregWarning, match="prediction is NaN"):
        assert fit.evaluate(DATA)[["expected", "loglik", "deviance"]].isna().all(axis=None)


def test_the_chart_shows_rates_and_their_poisson_ranges():
    fit = pr.glm("claims ~ x + offset(log(t))", DATA, "poisson")
    sums = DATA.assign(mu=fit.fitted).groupby("o", observed=True)[["mu", "claims", "t"]].sum()
    axes = fit.plot_calibration(by="o")
    assert labels(axes) == ["low", "mid", "high", "top"]
    assert_allclose(points(axes), [sums.mu / sums.t, sums.claims / sums.t, sums.t])
    upper_ends = [segment[1, 1] for segment in axes.collections[0].get_segments()]
    assert_allclose(upper_ends, (sums.mu + 1.959964 * np.sqrt(sums.mu)) / sums.t)
    assert axes.get_ylabel() == "claims per unit of t"


def test_deciles_count_frequencies_and_keep_ties_together():
    weighted = pr.glm("y ~ x", DATA, "poisson", weights="w").plot_calibration()
    repeated = pr.glm("y ~ x", DATA.loc[DATA.index.repeat(DATA.w)], "poisson").plot_calibration()
    assert_allclose(points(weighted), points(repeated))
    assert_allclose(points(pr.glm("y ~ u + x", DATA, "poisson").plot_calibration())[2], 15)
    assert len(labels(pr.glm("claims ~ g", DATA, "poisson", exposure="t").plot_calibration())) == 3


def test_no_line_joins_unordered_levels():
    fit = FITS["exposure"]()
    assert fit.plot_calibration(by="g").lines[0].get_linestyle() == "None"
    assert fit.plot_calibration(by="w").lines[0].get_linestyle() == "-"


@pytest.mark.parametrize(
    ("name", "newdata", "message"),
    [
        ("exposure", DATA.drop(columns="claims"), "need claims"),
        ("Gamma", DATA.drop(columns="v"), "need v"),
        ("exposure", DATA.assign(claims=-1), "negative"),
        ("exposure", DATA.assign(g="d"), "new levels"),
        ("exposure", DATA[:0], "no rows"),
        ("exposure", DATA.assign(claims=np.nan), "missing for claims"),
        ("text", DATA.assign(outcome="maybe"), "maybe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(name, newdata, message):
    with pytest.raises(pr.DataError, match=message):
        FITS[name]().evaluate(newdata)


def test_weights_from_outside_the_data_belong_to_the_rows_of_the_fit():
    fit = pr.glm("y ~ x", DATA, "poisson", weights=DATA.w.to_numpy())
    assert list(fit.augment(DATA))[-1] == "fitted"
    with pytest.raises(pr.DataError, match="given as an array"):
        fit.evaluate(DATA)
