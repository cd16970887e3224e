"""Dask frames as users have them: read from files, filtered, shuffled, and declared with the wrong types."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from poisreg import DataError, PoisregWarning, glm, hurdle, lr_test, score_test

ROWS = 240
RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({"id": np.arange(ROWS), "x": RANDOM.normal(size=ROWS), "z": RANDOM.uniform(0, 20, ROWS)})
DATA["k"] = RANDOM.integers(12, size=ROWS)
DATA["y"] = RANDOM.poisson(np.exp(0.5 + 0.4 * DATA.x))
DATA["gappy"] = DATA.x.mask(DATA.id % 17 == 0)
PIECES = [DATA[start : start + 60] for start in range(0, ROWS, 60)]

FRAMES = {
    "csv": lambda folder: dd.read_csv(f"{folder}/*.csv"),
    "parquet": lambda folder: dd.read_parquet(f"{folder}/*.parquet"),
    "filtered": lambda folder: (frame := dd.read_parquet(f"{folder}/*.parquet"))[frame.z > 3],
    "repartitioned": lambda folder: dd.read_csv(f"{folder}/*.csv").repartition(npartitions=2),
    "shuffled": lambda folder: dd.read_parquet(f"{folder}/*.parquet").shuffle("k"),
}


@pytest.fixture(autouse=True)
def quick_scheduler():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("files")
    for number, piece in enumerate(PIECES):
        piece.to_csv(path / f"{number}.csv", index=False)
        piece.to_parquet(path / f"{number}.parquet", index=False)
    return path


def poisson(formula, data, **options):
    return glm(formula, data, "poisson", **options)


def per_row_results(fit, data):
    return {
        "mu": fit.fitted,
        "residual": fit.residuals(),
        "hat": fit.hatvalues(),
        "error": fit.predict(data, se_fit=True).iloc[:, 1],
    }


@pytest.mark.parametrize("kind", FRAMES)
@pytest.mark.parametrize("na_action", ["omit", "exclude"])
def test_each_row_is_assigned_its_own_value(folder, kind, na_action):
    frame = FRAMES[kind](folder)
    in_memory = frame.compute().set_index("id", drop=False).sort_index()
    options = {"subset": "k != 3", "na_action": na_action}
    results = per_row_results(poisson("y ~ gappy", frame, **options), frame)
    expected = in_memory.assign(**per_row_results(poisson("y ~ gappy", in_memory, **options), in_memory))
    columns = ["id", *results]
    assert_allclose(frame.assign(**results)[columns].compute().sort_values("id"), expected[columns], rtol=1e-8)


@pytest.mark.parametrize("kind", ["filtered", "shuffled"])
def test_fits_on_one_frame_can_be_compared(folder, kind):
    def statistics(frame):
        small = poisson("y ~ x", frame)
        large = poisson("y ~ x + z + id + k", frame)
        on_a_new_column = poisson("y ~ x + root", frame.assign(root=frame.z**0.5))
        return [score_test(small, large).statistic, lr_test(small, on_a_new_column).statistic]

    frame = FRAMES[kind](folder)
    assert_allclose(statistics(frame), statistics(frame.compute()), rtol=1e-7)


def with_column(columns, declared):
    pieces = [piece.assign(v=column) for piece, column in zip(PIECES, columns, strict=True)]
    meta = pieces[0][:0].assign(v=pd.Series([], dtype=declared))
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda number: pieces[number], range(len(pieces)), meta=meta, enforce_metadata=False)


def cycle(*values):
    return np.resize(np.array(values, dtype=object), 60)


GRADES = ["lo", "mid", "hi"]
GRADE = pd.Categorical(cycle(*GRADES), GRADES)
DATES = pd.date_range("2020-01-01", periods=60)


@pytest.mark.parametrize(
    ("columns", "declared", "term", "whole"),
    [
        ([GRADE] * 4, object, "v", pd.CategoricalDtype(GRADES)),
        ([GRADE] * 4, pd.CategoricalDtype(sorted(GRADES), ordered=True), "factor(v)", pd.CategoricalDtype(GRADES)),
        ([cycle(*GRADES)] * 4, pd.CategoricalDtype(GRADES), "v", object),
        ([np.nan, cycle(*GRADES), cycle("lo"), np.nan], float, "v", object),
        ([None, cycle(1, 10, 2), cycle(3.5), cycle(7)], object, "v", float),
        ([cycle(1, 10, 2)] * 4, object, "factor(v)", float),
        ([None, cycle(True, False), cycle(True), np.nan], object, "v", "boolean"),
        ([cycle(1, 2), cycle("a", "1"), cycle(2), cycle(1)], int, "v", object),
        ([None, DATES, DATES, np.nan], object, "I(v > '2020-01-20')", "datetime64[s]"),
        (
            [pd.Categorical(cycle(*pair), pair) for pair in (GRADES[1:], GRADES[:2])] * 2,
            "category",
            "v",
            pd.CategoricalDtype(GRADES),
        ),
    ],
)
def test_partitions_decide_type_and_levels(columns, declared, term, whole):
    values = [piece.assign(v=column).v.astype(object) for piece, column in zip(PIECES, columns, strict=True)]
    in_memory = DATA.assign(v=pd.concat(values).astype(whole))
    frame = with_column(columns, declared)
    lazy = poisson(f"y ~ {term}", frame, na_action="exclude")
    eager = poisson(f"y ~ {term}", in_memory, na_action="exclude")
    pd.testing.assert_series_equal(lazy.coef, eager.coef, rtol=1e-9)
    assert_allclose(lazy.predict(frame).compute(), eager.predict(), rtol=1e-9)


def test_text_in_one_partition_of_numbers_is_refused():
    frame = with_column([PIECES[0].z, PIECES[1].z, cycle("3,5", "4,5"), PIECES[3].z], float)
    with pytest.raises(DataError, match="v holds text"):
        poisson("y ~ v", frame)


@pytest.mark.parametrize("dtype", ["category", object, "interval"])
def test_bands_are_in_numeric_order(dtype):
    data = DATA.assign(band=pd.cut(DATA.z, [0, 2, 5, 10, 20]).astype(dtype)).sort_values("z", ascending=False)
    lazy = poisson("y ~ band", dd.from_pandas(data, npartitions=4, sort=False))
    assert_allclose(lazy.coef, poisson("y ~ cut(z, c(0, 2, 5, 10, 20))", DATA).coef, rtol=1e-9)


def test_a_spline_beyond_its_knots_warns_once(folder):
    frame = FRAMES["csv"](folder)
    with pytest.warns(PoisregWarning, match=f"z is beyond.* and {(DATA.z > 15).sum() - 5} more") as in_fit:
        fit = hurdle("y ~ bs(z, Boundary.knots = c(0, 15))", frame)
    with pytest.warns(PoisregWarning, match="z is beyond") as in_prediction:
        fit.predict(frame).compute()
    assert len(in_fit) == len(in_prediction) == 1
