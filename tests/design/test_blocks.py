"""A pass over blocks gives the same result however the rows are cut, and whoever holds them."""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from poisreg import DataError, anova, glm
from poisreg.design import blocks
from poisreg.design.quantiles import quantiles_by_passes

ROWS = 500


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    return pd.DataFrame({"y": random.poisson(3, ROWS), "x": random.normal(size=ROWS)})


@pytest.fixture(params=["one block", "many blocks", "dask"])
def frame_of(request, data, monkeypatch):
    """Gives the model frame of a formula."""
    if request.param == "many blocks":
        monkeypatch.setattr(blocks, "_BLOCK_ENTRIES", 2**9)
        monkeypatch.setattr(blocks, "_FEWEST_ROWS", 1)
    source = dd.from_pandas(data, npartitions=11) if request.param == "dask" else data
    return lambda formula: glm(formula, source, "gaussian")._model.frame


def joined(first, second):
    return np.concatenate([first, second])


def test_blocks_are_merged_in_row_order(frame_of, data):
    assert_array_equal(frame_of("y ~ x").blocks.reduce(lambda block: block.y, merge=joined), data.y)


def test_companions_come_with_the_same_rows(frame_of, data):
    products = frame_of("y ~ 1").blocks.reduce(
        lambda one, other: one.y * other.y, frame_of("x ~ 1").blocks, merge=joined
    )
    assert_array_equal(products, data.y * data.x)


def test_a_change_leaves_the_original_as_it_was(frame_of, data):
    original = frame_of("y ~ 1").blocks
    changed = original.changed(lambda one, other: replace(one, y=one.y + other.y), frame_of("x ~ 1").blocks)
    assert_allclose(changed.reduce(lambda new, old: new.y - old.y, original, merge=joined), data.x)


@pytest.mark.parametrize("column", ["x", "y"], ids=["distinct", "tied"])
def test_quantiles_are_exact(frame_of, data, column):
    shares = np.array([0, 0.1, 0.5, 0.77, 1])
    quantiles = quantiles_by_passes(frame_of(f"{column} ~ 1").blocks, lambda block: block.y, ROWS, shares)
    assert_allclose(quantiles, np.quantile(data[column], shares), rtol=1e-14)


def test_labels_of_a_few_rows(frame_of, data):
    assert frame_of("x ~ 1").labels_where(lambda block: block.y > 2).tolist() == data.index[data.x > 2].tolist()


@pytest.mark.parametrize("lazy_first", [False, True])
def test_rows_in_memory_are_not_paired_with_those_of_dask(data, lazy_first):
    sources = [data, dd.from_pandas(data, npartitions=2)]
    if lazy_first:
        sources.reverse()
    with pytest.raises(DataError, match="different rows"):
        anova(glm("y ~ 1", sources[0], "poisson"), glm("y ~ x", sources[1], "poisson"))
