"""Which rows count, how offsets and weights find them, and the warnings about both."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import poisreg
from poisreg import DataError, PoisregWarning, datasets, glm

poisson = partial(glm, family="poisson")
COUNT_MODELS = ["glm", "glm_nb", "zeroinfl", "hurdle", "zerotrunc"]
every_model = pytest.mark.parametrize("name", [*COUNT_MODELS, "lm"])


def example(name="glm"):
    rng = np.random.default_rng(3)
    x, t = rng.normal(size=120), rng.integers(1, 9, 120).astype(float)
    y = rng.negative_binomial(2, 2 / (2 + t * np.exp(x / 2))) * (rng.random(120) < 0.7)
    data = pd.DataFrame({"y": y + (name == "zerotrunc"), "x": x, "t": t}, index=np.arange(120) + 100)
    return poisson if name == "glm" else getattr(poisreg, name), data


@pytest.mark.parametrize(
    ("name", "argument"),
    [("glm", "offset"), ("glm", "exposure"), ("lm", "offset"), ("glm_nb", "exposure"), ("hurdle", "exposure")],
)
@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, list])
def test_outside_offset_is_never_reused(name, argument, wrap):
    model, data = example(name)
    expression = "log(t)" if argument == "offset" else "t"
    fit = model("y ~ x", data, **{argument: wrap(data.eval(expression))})
    assert_allclose(fit.coef, model("y ~ x", data, **{argument: expression}).coef)
    with pytest.raises(DataError, match=f"{argument} was given as an array"):
        fit.predict(data[::-1])


@every_model
def test_outside_variable_is_never_reused(name):
    model, data = example(name)
    fit = model("y ~ w", data, env={"w": data.x.to_numpy()})
    with pytest.raises(DataError, match="w was given as an array"):
        fit.predict(data)
    assert_allclose(fit.predict(data.assign(w=data.x)), fit.predict())


def test_exposure_column_follows_new_rows():
    fit = poisson("y ~ 1", {"y": [2, 10], "t": [1, 3]}, exposure="t")
    assert_allclose(fit.predict({"t": [0, 1, 10, None]}, "response"), [0, 3, 30, np.nan])


@pytest.mark.parametrize("name", COUNT_MODELS)
@pytest.mark.filterwarnings("ignore:(?!The offset):poisreg.PoisregWarning")
def test_forgotten_log(name):
    model, data = example(name)
    with pytest.warns(PoisregWarning, match="like an exposure") as caught:
        model("y ~ x", data, offset="t")
    assert caught[0].filename == __file__


def test_log_taken_twice():
    with pytest.warns(PoisregWarning, match="logged twice"):
        poisson("y ~ 1", {"y": [2, 10], "t": [5, 30]}, exposure="log(t)")


@pytest.mark.parametrize("column", ["log_service", "size", "t"])
def test_precomputed_log_is_no_mistake(column):
    ships = datasets.load("ships").query("service > 0")
    ships = ships.assign(**{column: np.log(ships.service)})
    poisson(f"incidents ~ type + offset({column})", ships)
    poisson("incidents ~ type", ships, offset=ships[column].to_numpy())


def test_precomputed_log_is_no_mistake_where_large_units_have_low_rates():
    people = np.array([100, 200, 400, 10_000, 20_000, 40_000])
    data = {"y": [100, 210, 390, 500, 1010, 1990], "town": list("aaabbb"), "size": np.log(people)}
    poisson("y ~ town + offset(size)", data)


@pytest.mark.parametrize("name", COUNT_MODELS)
@pytest.mark.filterwarnings("ignore:(?!The response):poisreg.PoisregWarning")
def test_rates_given_as_counts(name):
    model, data = example(name)
    expected = pytest.warns(PoisregWarning, match="exposure=") if "glm" in name else pytest.raises(DataError)
    with expected:
        model("I(y/t) ~ x", data)


@pytest.mark.parametrize("name", ["glm", "glm_nb", "zeroinfl", "hurdle"])
def test_zero_exposure_without_events_counts_nowhere(name):
    model, data = example(name)
    data.loc[:102, ["y", "t"]] = 0
    fit, without = model("y ~ x", data, exposure="t"), model("y ~ x", data[3:], exposure="t")
    assert (fit.nobs, fit.df_residual) == (117, without.df_residual)
    assert_allclose([*fit.coef, fit.bic], [*without.coef, without.bic])
    assert "zero exposure" in str(fit.summary())


@every_model
def test_zero_weight_counts_nowhere(name):
    model, data = example(name)
    fit, without = model("y ~ x", data, weights=np.arange(120) > 2), model("y ~ x", data[3:])
    assert (fit.nobs, fit.df_residual) == (117, without.df_residual)
    assert_allclose([*fit.std_errors, fit.bic], [*without.std_errors, without.bic], rtol=1e-6)
    assert "zero weight" in str(fit.summary())


@every_model
def test_series_match_by_index(name):
    model, data = example(name)
    shuffled = data.sample(frac=1, random_state=0)
    fit = model("y ~ w", data, weights=shuffled.t, subset=shuffled.x < 1, env={"w": shuffled.x})
    assert_allclose(fit.coef, model("y ~ x", data, weights="t", subset="x < 1").coef)


@pytest.mark.parametrize("rows", [slice(None), slice(1, None)])
def test_series_without_the_labels_is_refused(rows):
    _, data = example()
    with pytest.raises(DataError, match=r"matched to the rows by index.*to_numpy"):
        poisson("y ~ x", data, weights=data.t.reset_index(drop=True)[rows])


def test_series_of_one_row_is_not_spread_over_all():
    _, data = example()
    with pytest.raises(DataError, match="lacks the labels"):
        poisson("y ~ x", data, exposure=data.t[:1])


@every_model
def test_duplicate_labels_are_harmless(name):
    model, data = example(name)
    data.loc[101, "x"] = np.nan
    twice = data.set_axis(np.arange(120) % 7)
    fit, plain = (model("y ~ x", rows, weights=rows.t, na_action="exclude") for rows in (twice, data))
    assert fit.fitted.index.equals(twice.index)
    assert_allclose(fit.residuals(), plain.residuals())
    assert_allclose(fit.predict(twice), plain.predict())


@every_model
def test_prediction_from_an_aliased_coefficient(name):
    model, data = example(name)
    with pytest.warns(PoisregWarning, match="depends on .*twice"):
        found = model("y ~ x + twice", data.assign(twice=2 * data.x)).predict({"x": 1, "twice": [2, 3]})
    assert list(found.isna()) == [False, True]


def test_subset_then_missing_rows_then_unused_levels():
    data = pd.DataFrame({"y": [1, 3, 4, 8, 5, None, 9], "g": list("aabbcde")})
    fit = poisson("y ~ g", data, subset='!(g %in% c("c", "e"))', na_action="exclude")
    assert fit.coef.to_dict() == pytest.approx({"(Intercept)": np.log(2), "gb": np.log(3)})
    assert fit.fitted.to_dict() == pytest.approx({0: 2, 1: 2, 2: 6, 3: 6, 5: np.nan}, nan_ok=True)


def test_rows_that_the_formula_loses_are_named():
    with pytest.warns(PoisregWarning, match=r"sqrt\(x\) is undefined \(NaN\) in row 1,"):
        assert poisson("y ~ sqrt(x)", {"y": [1, 2, 3, 4, 6], "x": [1, -1, None, 2, 3]}).nobs == 3
