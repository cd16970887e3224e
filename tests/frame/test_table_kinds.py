"""Every kind of table gives the same fit, which nothing can change afterwards."""

import datetime
import pickle
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import poisreg
from poisreg import ArgumentError, DataError, glm

poisson = partial(glm, family="poisson")

# The fitted means of a one-factor Poisson model are the groups' means: 2, 4 and 8.
Y = [1, 3, 2, 6, 7, 9, 5]
COEF = np.log([2, 2, 4])


def groups(a, b, c):
    return [a, a, b, b, c, c, None]


def arrow(kind):
    return pd.ArrowDtype(kind)


def frame():
    rng = np.random.default_rng(1)
    x = rng.normal(size=60)
    y = rng.negative_binomial(2, 2 / (2 + np.exp(1.5 + x / 2))) * (rng.random(60) < 0.7)
    columns = {"y": y, "x": x, "g": ["a", "b", "c"] * 20, "t": rng.uniform(1, 2, 60), "z": rng.normal(size=60)}
    return pd.DataFrame(columns | {"site": np.arange(60) // 5, "secret": [f"patient-{i}" for i in range(60)]})


TABLES = {
    "pandas": lambda data: data,
    "arrow dtypes": lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
    "lists": lambda data: data.to_dict("list"),
    "arrays": lambda data: {name: column.to_numpy(copy=True) for name, column in data.items()},
    "series": lambda data: {name: column.copy() for name, column in data.items()},
    "polars": lambda data: pl.DataFrame(data.to_dict("list")),
    "arrow": lambda data: pa.table(data.to_dict("list")),
}
MODELS = {
    "glm": poisson,
    "lm": poisreg.lm,
    "glm_nb": poisreg.glm_nb,
    "zeroinfl": poisreg.zeroinfl,
    "hurdle": poisreg.hurdle,
    "zerotrunc": partial(poisreg.zerotrunc, subset="y > 0"),
}
DAYS = groups(*(datetime.date(1970, 1, day) for day in (2, 3, 4)))
MOMENTS = groups(*(datetime.datetime(1970, 1, day) for day in (2, 3, 4)))
SPANS = groups(*(datetime.timedelta(day) for day in (1, 2, 3)))
DICTIONARY = pa.dictionary(pa.int8(), pa.string())


def containers(column):
    if isinstance(column, pl.Series):
        return [pl.DataFrame({"y": Y, "v": column}), {"y": Y, "v": column}]
    if isinstance(column, pa.Array):
        return [pa.table({"y": Y, "v": column}), {"y": Y, "v": column}, {"y": Y, "v": pa.chunked_array([column])}]
    return [pd.DataFrame({"y": Y, "v": column}), {"y": Y, "v": column}]


def series(values, *dtypes):
    return [pd.Series(values, dtype=dtype) for dtype in dtypes]


def kind_of(column):
    return f"{type(column).__module__.partition('.')[0]} {getattr(column, 'dtype', None) or column.type}"


@pytest.mark.parametrize(
    "column",
    [
        *series(groups(1, 2, 3), "float32", "float16", "Int8", "UInt64", "Float64", object, "int64[pyarrow]"),
        *series(groups(1, 2, 3), pd.SparseDtype(float), "double[pyarrow]"),
        *series(groups(*map(Decimal, "123")), object, arrow(pa.decimal128(5, 1))),
        pd.Series([1, 1.0, 2, 2, 3, 3, pd.NA], dtype=object),
        np.ma.masked_equal([1, 1, 2, 2, 3, 3, 0], 0),
        *(pl.Series(groups(1, 2, 3)).cast(dtype) for dtype in (pl.UInt8, pl.Float32, pl.Decimal(5, 1))),
        pa.array(groups(1, 2, 3)),
    ],
    ids=kind_of,
)
def test_numbers(column):
    for data in containers(column):
        fit = poisson("y ~ v", data)
        assert fit.nobs == 6
        assert_allclose(fit.coef, np.log([1, 2]), atol=1e-8)


@pytest.mark.parametrize(
    "column",
    [
        *series(groups(*"aBc"), object, "string[python]", "string[pyarrow]", arrow(pa.string())),
        *series(groups(*"aBc"), arrow(pa.large_string()), arrow(DICTIONARY), pd.SparseDtype(object)),
        pd.Series(pd.Categorical(groups(*"aBc"), ["unused", *"aBc"])),
        *(pl.Series(groups(*"aBc"), dtype=dtype) for dtype in (pl.String, pl.Categorical, pl.Enum([*"aBc"]))),
        *(pa.array(groups(*"aBc"), kind) for kind in (pa.string(), pa.string_view(), DICTIONARY)),
    ],
    ids=kind_of,
)
def test_text_and_categories(column):
    for data in containers(column):
        fit = poisson("y ~ v", data)
        assert list(fit.coef.index) == ["(Intercept)", "vB", "vc"]
        assert_allclose(fit.coef, COEF)
        assert_allclose(fit.predict(data, "response"), [2, 2, 4, 4, 8, 8, np.nan])


@pytest.mark.parametrize(
    "column",
    [
        *series([False, False, True, True, None, None, None], object, "boolean", "bool[pyarrow]", "category"),
        pl.Series([False, False, True, True, None, None, None]),
        pa.array([False, False, True, True, None, None, None]),
    ],
    ids=kind_of,
)
def test_logicals(column):
    for data in containers(column):
        assert poisson("y ~ v", data).coef.to_dict() == pytest.approx({"(Intercept)": COEF[0], "vTRUE": COEF[1]})


@pytest.mark.parametrize(
    "column",
    [
        *series(DAYS, object, "datetime64[s]", "datetime64[ns]", arrow(pa.date32())),
        *series(MOMENTS, "period[D]", "datetime64[ns, UTC]", arrow(pa.timestamp("us"))),
        *series(SPANS, object, "timedelta64[ns]", arrow(pa.duration("s"))),
        *(make(values) for make in (pl.Series, pa.array) for values in (DAYS, MOMENTS, SPANS)),
    ],
    ids=kind_of,
)
def test_dates_and_durations(column):
    for data in containers(column):
        assert_allclose(poisson("y ~ as.numeric(v)", data).coef, np.log([1, 2]), atol=1e-8)
        assert_allclose(poisson("y ~ factor(v)", data).coef, COEF)
        with pytest.raises(DataError, match=r"as\.numeric\(v\)"):
            poisson("y ~ v", data)


def test_small_integers_do_not_overflow():
    assert poisreg.model_matrix("~ I(v * v)", {"v": np.array([100], np.int8)}).iloc[0, 1] == 10_000


@pytest.mark.parametrize(
    "new",
    [[3, 1], [3.0, 1.0], ["3", "1"], ["3.0", "1.0"], pd.Categorical([3, 1], [3, 7, 1]), pl.Series([3, 1])],
    ids=repr,
)
@pytest.mark.parametrize(
    ("right", "old"),
    [
        ("factor(v)", groups(1, 2, 3)),
        ("v", pd.Categorical(groups(1, 2, 3))),
        ("v", groups(*"123")),
        ("as.numeric(v)", groups(1, 2, 3)),
        ("as.numeric(v)", pd.Categorical(groups(1, 2, 3))),
    ],
)
def test_levels_are_matched_by_label(right, old, new):
    assert_allclose(poisson(f"y ~ {right}", {"y": Y, "v": old}).predict({"v": new}, "response"), [8, 2])


def test_editing_the_frame_changes_no_fit():
    data, weights, outside = frame(), np.ones(60), pd.Series(np.arange(60.0))
    data["g"] = data.g.astype("category")
    fit = poisson("y ~ x + g + w", data, weights=weights, exposure="t", env={"w": outside})
    before = fit.coef.copy(), fit.augment().copy()
    data.loc[:9, ["y", "x", "t"]] = 5
    data.loc[:9, "g"] = "a"
    data.index.name = "renamed"
    weights[:9] = outside[:9] = 3
    for again in (fit, fit.update()):
        pd.testing.assert_series_equal(again.coef, before[0])
        pd.testing.assert_frame_equal(again.augment(), before[1])


@pytest.mark.parametrize("kind", ["lists", "arrays", "series", "polars"])
def test_editing_other_tables_changes_no_fit(kind):
    data = TABLES[kind](frame())
    fit = poisson("y ~ x", data)
    before = fit.coef
    if kind == "polars":
        data[0, "y"] = 99
    else:
        data["y"][0] = 99
    assert_allclose(fit.update().coef, before)


@pytest.mark.parametrize("name", ["coef", "std_errors", "y", "fitted", "offset", "prior_weights", "working_weights"])
def test_editing_a_result_changes_no_fit(name):
    fit = poisson("y ~ x", frame(), weights="t", offset="z/10")
    found = getattr(fit, name)
    before = found.copy(deep=True).rename_axis(None)
    found.iloc[:] = -1
    found.index.name = "renamed"
    pd.testing.assert_series_equal(getattr(fit, name), before)


@pytest.mark.parametrize("model", MODELS)
def test_data_is_never_changed(model):
    def spoil(values):
        values[:] = np.arange(len(values))
        return values

    data, weights = frame(), np.arange(60.0) % 7
    MODELS[model]("y ~ spoil(x) + g + offset(z/10)", data, weights=weights, env={"spoil": spoil}).predict(data)
    pd.testing.assert_frame_equal(data, frame())
    assert_allclose(weights, np.arange(60.0) % 7)


@pytest.mark.parametrize(("model", "kind"), [*((name, "pandas") for name in MODELS), *(("glm", k) for k in TABLES)])
def test_pickle_holds_only_the_model(model, kind):
    data = TABLES[kind](frame())
    fit = MODELS[model]("y ~ x + g", data, offset="log(t)", env={"unused": "patient-0"})
    clustered, larger = fit.vcov(cluster="site"), fit.update(". ~ . + z")
    fit.vcov(cluster="secret")
    stored = pickle.dumps(fit)
    assert b"patient" not in stored
    assert frame().z.to_numpy()[:1].tobytes() not in stored
    copy = pickle.loads(stored)
    assert str(copy.summary()) == str(fit.summary())
    assert_allclose(copy.predict(data), fit.predict(data))
    assert_allclose(copy.update(". ~ . - g").coef, fit.update(". ~ . - g").coef)
    for needs_data in (lambda: copy.vcov(cluster="site"), lambda: copy.update(". ~ . + z")):
        with pytest.raises(ArgumentError, match="data="):
            needs_data()
    assert_allclose(copy.vcov(cluster="site", data=data), clustered)
    assert_allclose(copy.update(". ~ . + z", data=data).coef, larger.coef)
    if model == "glm":
        assert str(copy.add1("~ . + z", data=data)) == str(fit.add1("~ . + z"))
        assert copy.step("~ . + z", trace=False, data=data).formula == fit.step("~ . + z", trace=False).formula


@pytest.mark.parametrize("dtype", [object, "category"])
def test_pickle_holds_no_column_removed_from_the_dot(dtype):
    data = frame().astype({"secret": dtype})
    data.loc[0, "secret"] = None
    stored = pickle.dumps(poisson("y ~ . - secret", data))
    assert b"patient" not in stored
    assert pickle.loads(stored).update().nobs == 59


def test_pickle_asks_for_a_column_that_an_update_dropped():
    smaller = pickle.loads(pickle.dumps(poisson("y ~ x + z", frame()))).update(". ~ . - z")
    with pytest.raises(ArgumentError, match="data="):
        smaller.update(". ~ . + z")


def test_update_matches_a_series_to_new_data_and_refuses_an_array():
    data = frame()
    expected = poisson("y ~ x", data[:9:-1], weights="t").coef
    assert_allclose(poisson("y ~ x", data, weights=data.t).update(data=data[:9:-1]).coef, expected)
    by_position = poisson("y ~ x", data, weights=data.t.to_numpy())
    assert_allclose(by_position.update(". ~ . + g").coef, poisson("y ~ x + g", data, weights="t").coef)
    assert_allclose(by_position.update(data=data[:9:-1], weights=data.t.to_numpy()[:9:-1]).coef, expected)
    assert_allclose(by_position.update(weights=None).coef, poisson("y ~ x", data).coef)
    for other in (data[::-1], data[::-1].reset_index(drop=True), data[:30]):
        with pytest.raises(DataError, match="array for the old rows"):
            by_position.update(data=other)
