"""Arrow's rarer types, columns of Python objects, and the expressions of data frame libraries."""

import datetime
import pickle
from functools import partial

import dask
import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose

from poisreg import ArgumentError, DataError, glm, model_matrix, newey_west

poisson = partial(glm, family="poisson")

# The fitted means of a one-factor Poisson model are the groups' means: 2, 4 and 8.
Y = [1, 3, 2, 6, 7, 9, 5]
COEF = np.log([2, 2, 4])
LABELS = ["a", "a", "b", "b", "c", "c", None]


def dictionary(places, entries, kind=None, ordered=False):
    return pa.DictionaryArray.from_arrays(pa.array(places, pa.int8()), pa.array(entries, kind), ordered=ordered)


ARROW_LABELS = {
    "string view": pa.array(LABELS, pa.string_view()),
    "run ends": pc.run_end_encode(pa.array(LABELS)),
    "null entry": dictionary([1, 1, 2, 2, 3, 3, 0], [None, "a", "b", "c"]),
    "repeated entry": dictionary([0, 3, 1, 1, 2, 2, None], ["a", "b", "c", "a"]),
    "dictionary of views": dictionary([0, 0, 1, 1, 2, 2, 3], ["a", "b", "c", None], pa.string_view()),
    "two dictionaries": pa.chunked_array(
        [dictionary([0, 0, 1], ["a", "b"]), dictionary([2, 1, 1, 0], [None, "c", "b"])]
    ),
}
CONTAINERS = {
    "table": pa.table,
    "dict": dict,
    "pandas": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", ARROW_LABELS)
def test_labels_in_any_of_arrows_layouts(kind, container):
    data = CONTAINERS[container]({"y": Y, "g": ARROW_LABELS[kind]})
    fit = poisson("y ~ g", data)
    assert list(fit.coef.index) == ["(Intercept)", "gb", "gc"]
    assert_allclose(fit.coef, COEF)
    assert_allclose(fit.augment(data)["fitted"], [2, 2, 4, 4, 8, 8, np.nan])

    # The groups' residuals sum to -16/3, -4/3 and 20/3, the information is 28, and three clusters add a factor of 3/2.
    flat = poisson("y ~ . - g", data)
    assert flat.nobs == 6
    assert flat.vcov("HC0", cluster="g").iloc[0, 0] == pytest.approx(1.5 * (256 + 16 + 400) / 9 / 28**2, rel=1e-4)


def test_a_record_batch_is_a_table():
    batch = pa.record_batch({"y": Y, "g": ARROW_LABELS["null entry"]})
    fit = pickle.loads(pickle.dumps(poisson("y ~ g", batch)))
    assert_allclose(fit.update(". ~ .").coef, COEF)
    assert_allclose(fit.predict(batch.slice(3, 2), "response"), [4, 8])


def test_a_stream_of_batches_must_be_read_first():
    with pytest.raises(ArgumentError, match=r"\.read_all\(\)"):
        poisson("y ~ 1", pa.table({"y": Y}).to_reader())


def test_a_dictionary_with_a_null_keeps_its_order_and_its_digits():
    ranked = dictionary([2, 0, 1], ["low", None, "high"], ordered=True)
    assert np.sign(model_matrix("~ g", {"g": ranked})["g.L"]).tolist() == [1, -1]
    long_numbers = dictionary([0, 1, 2], [2**60, 2**60 + 1, None])
    assert list(model_matrix("~ g", {"g": long_numbers})) == ["(Intercept)", f"g{2**60 + 1}"]


@pytest.mark.parametrize("table", [pa.table, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}])
def test_a_cluster_needs_a_single_value_in_each_row(table, cell):
    fit = poisson("y ~ 1", table({"y": Y, "g": [cell] * len(Y)}))
    with pytest.raises(DataError, match="g holds lists"):
        fit.vcov(cluster="g")


def at_offset(hour, offset):
    return datetime.datetime(1970, 1, 2, hour, tzinfo=datetime.timezone(datetime.timedelta(hours=offset)))


def in_memory_and_on_dask(values):
    """Each partition holds one of the values, so that none of them shows the whole column."""
    data = pd.DataFrame({"y": Y[:6], "v": pd.Series(values, dtype=object).repeat(2).to_numpy()})
    with dask.config.set({"dataframe.convert-string": False}):
        return [data, dd.from_pandas(data, npartitions=3)]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NaT, pd.NA])
@pytest.mark.parametrize("later", [pd.Period("1970-04"), pd.Period("1970Q2"), datetime.date(1970, 4, 1)])
def test_each_period_counts_as_its_start(missing, later):
    column = pd.Series([missing, pd.Period("1970-02"), later], dtype=object)
    assert model_matrix("~ 0 + as.numeric(v)", {"v": column}).iloc[:, 0].tolist() == [31, 90]


@pytest.mark.parametrize(
    ("values", "last_label"),
    [
        ([pd.Period("1970-02"), pd.Period("1970Q2"), pd.Period("1971")], "1971-01-01"),
        ([at_offset(12, 5), at_offset(11, 0), at_offset(10, -3)], "1970-01-02 13:00:00"),
        ([datetime.timedelta(hours=hours) for hours in (-1, 48, 240)], "10 days 00:00:00"),
    ],
    ids=["periods", "offsets", "durations"],
)
def test_times_as_a_factor(values, last_label):
    for data in in_memory_and_on_dask(values):
        fit = poisson("y ~ factor(v)", data)
        assert fit.coef.index[-1] == f"factor(v){last_label}"
        assert_allclose(fit.coef, COEF)


@pytest.mark.parametrize("dtype", ["timedelta64[ns]", "timedelta64[s]", "duration[s][pyarrow]"])
def test_durations_as_a_factor_on_dask(dtype):
    spans = pd.Series(pd.to_timedelta([-1, -1, 2, 2, 10, 10, None], unit="D")).astype(dtype)
    data = dd.from_pandas(pd.DataFrame({"y": Y, "v": spans}), npartitions=7)
    fit = poisson("y ~ factor(v)", data)
    assert_allclose(fit.coef, COEF)
    assert_allclose(fit.predict(data, "response").compute(), [2, 2, 4, 4, 8, 8, np.nan])


def test_months_are_no_duration():
    months = pd.Series([np.timedelta64(number, "M") for number in Y], dtype=object)
    with pytest.raises(DataError, match="months or years"):
        poisson("y ~ factor(v)", {"y": Y, "v": months})


COLUMN_MAKERS = [pl.col, nw.col, pc.field, *([pd.col] if hasattr(pd, "col") else [])]  # pandas has it from 3.0


@pytest.mark.parametrize("col", COLUMN_MAKERS)
@pytest.mark.parametrize(
    "ask",
    [
        lambda fit, x: fit.update(subset=x > 0),
        lambda fit, x: fit.update(weights=x),
        lambda fit, x: fit.update(". ~ z", env={"z": x}),
        lambda fit, x: fit.predict({"x": x}),
        lambda fit, x: fit.vcov(cluster=x),
        lambda fit, x: fit.vcov(newey_west(1, order_by=x)),
        lambda fit, x: fit.confint([x]),
        lambda fit, x: fit.slopes(by=x),
    ],
)
def test_a_librarys_expression_is_refused_with_the_text_to_write(col, ask):
    fit = poisson("y ~ x", {"y": Y, "x": range(7)})
    with pytest.raises(ArgumentError, match=r'is an expression of .* subset="x > 0'):
        ask(fit, col("x"))
