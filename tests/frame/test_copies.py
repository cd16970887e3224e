"""A fit does not change when memory that its data shares with another array or frame is edited."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from poisreg import DataError, glm
from poisreg.frame import copies, table

FRAMES = {
    "dict": dict,
    "pandas": lambda columns: pd.DataFrame(columns, copy=False),
    "series": lambda columns: pd.concat({name: pd.Series(v, copy=False) for name, v in columns.items()}, axis=1),
    "polars": pl.DataFrame,
    "dict of polars": lambda columns: {name: pl.Series(values) for name, values in columns.items()},
    "arrow": pa.table,
    "pandas from arrow": lambda columns: pa.table(columns).to_pandas(split_blocks=True),
    "arrow in pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(copies, "_FEW_CELLS", 0)


def make_columns(rows=60):
    random = np.random.default_rng(0)
    columns = {name: random.uniform(1, 2, rows) for name in ("x", "z", "w", "offset")}
    return columns | {"y": random.poisson(3, rows).astype(float), "site": random.integers(10, size=rows).astype(float)}


def fit_to(data):
    return glm("y ~ x + offset(offset - 1.5)", data, "quasipoisson", weights="w")


def answers(fit):
    tables = [fit.residuals(), fit.update(". ~ . + z").coef, fit.vcov(cluster="site"), fit.slopes()["estimate"]]
    return np.concatenate([np.ravel(values) for values in tables])


@pytest.mark.parametrize("kind", FRAMES)
def test_arrays_edited_after_the_fit(kind, size):
    columns = make_columns()
    fit = fit_to(FRAMES[kind](columns))
    for values in columns.values():
        values.sort()
    assert_array_equal(answers(fit), answers(fit_to(make_columns())))


@pytest.mark.parametrize("keeps_only_a_view", [False, True])
def test_a_matrix_edited_after_the_fit(keeps_only_a_view, size):
    columns = make_columns()
    matrix = np.column_stack(list(columns.values()))
    matrix = matrix[:] if keeps_only_a_view else matrix
    fit = fit_to(pd.DataFrame(matrix, columns=list(columns), copy=False))
    matrix.sort(axis=0)
    assert_array_equal(answers(fit), answers(fit_to(columns)))


@pytest.mark.parametrize("library", [pd, pl])
def test_the_frame_edited_after_the_fit(library, size):
    frame = library.DataFrame(make_columns())
    fit = fit_to(frame)
    for place in range(frame.shape[1]):
        (frame.iloc if library is pd else frame)[0, place] = 9.0
    assert_array_equal(answers(fit), answers(fit_to(make_columns())))


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize("edit", [np.ndarray.sort, lambda values: values.put(5, 77)], ids=["sorted", "one value"])
def test_an_unused_column_too_large_to_copy_is_never_read_once_edited(kind, edit, monkeypatch):
    monkeypatch.setattr(copies, "_FEW_CELLS", 0)
    monkeypatch.setattr(table, "_MOST_SPARE_CELLS", 0)
    columns = make_columns(4000)
    fit = fit_to(FRAMES[kind](columns))
    before = fit.vcov(cluster="site")
    edit(columns["z"])
    assert_array_equal(fit.vcov(cluster="site"), before)
    try:
        with_z = fit.update(". ~ . + z").coef
    except DataError as error:
        assert "z was edited in place" in str(error)
    else:  # this kind of frame was a copy to begin with
        assert_array_equal(with_z, fit_to(make_columns(4000)).update(". ~ . + z").coef)


def test_a_write_behind_the_back_of_pandas(size):
    frame = pd.DataFrame(make_columns())
    fit = fit_to(frame)
    for name in frame:
        frame[name].array[0] = 9.0
    assert_array_equal(answers(fit), answers(fit_to(make_columns())))


def test_a_fit_holds_one_copy_of_the_data():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (200_000, 12))).add_prefix("x")
    frame["y"] = frame.x0.round()
    fits = []
    for data in (frame, pl.DataFrame(frame), frame.assign(x12=frame.x1**2)):
        tracemalloc.start()
        fits.append(glm("y ~ . - x0", data, "poisson"))
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert held < frame.memory_usage().sum() * 1.5


@pytest.mark.parametrize("wrap", [np.asarray, lambda values: pd.Series(values, copy=False), pl.Series, pa.array])
@pytest.mark.parametrize("rows", [60, 2**17])
def test_arguments_and_env_edited_after_the_fit(wrap, rows):
    def fit_with(columns):
        data = {name: columns[name].copy() for name in ("y", "site")}
        env = {"x": wrap(columns["x"]), "z": columns["z"]}
        return glm("y ~ x", data, "quasipoisson", weights=wrap(columns["w"]), env=env)

    columns = make_columns(rows)
    fit = fit_with(columns)
    for values in columns.values():
        values.sort()
    assert_array_equal(answers(fit), answers(fit_with(make_columns(rows))))
