"""The smoothers against R's, as recorded by r/record_smoothers.R."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poisreg.diagnostics.smoothers import loess, lowess

CASES = json.loads((Path(__file__).parents[1] / "r" / "smoothers.json").read_text())["cases"]


def points(name):
    return np.array(CASES[name]["x"], float), np.array(CASES[name]["y"], float)


@pytest.mark.parametrize("name", CASES)
def test_loess_is_that_of_loess_smooth(name):
    x, y = points(name)
    at, heights = loess(x, y)
    assert_allclose(at, np.linspace(x.min(), x.max(), 50))
    assert_allclose(heights, CASES[name]["loess"], atol=1e-6)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("key", "steps"), [("lowess", 3), ("plain_lowess", 0)])
def test_lowess_is_rs(name, key, steps):
    x, y = points(name)
    assert_allclose(np.interp(np.linspace(x.min(), x.max(), 12), *lowess(x, y, steps)), CASES[name][key], atol=1e-6)


@pytest.mark.parametrize("smoother", [loess, lowess])
def test_a_sample_of_many_rows_finds_a_line_over_the_whole_range_despite_outliers(smoother):
    random = np.random.default_rng(1)
    x = random.exponential(size=100_000)
    at, heights = smoother(x, 1 + 2 * x + random.normal(0, 0.1, len(x)) + 50 * (random.random(len(x)) < 0.02))
    assert (at[0], at[-1]) == (x.min(), x.max())
    assert_allclose(heights, 1 + 2 * at, atol=0.03)


@pytest.mark.parametrize("smoother", [loess, lowess])
@pytest.mark.parametrize("x", [[1], [1, 2], [1, 1, 1], [0, 0, 0, 0, 0, 1]])
def test_a_constant_stays_constant_on_few_or_tied_points(smoother, x):
    assert_allclose(smoother(np.array(x, float), np.full(len(x), 3.0))[1], 3)
