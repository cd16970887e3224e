"""Sums within cells, for rows in any order."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poisreg.design.products import _sum_run_by_run, sum_by_code

CODES = np.random.default_rng(0).choice([1, 2, 5], 20_000)
ORDERS = {
    "random": CODES,
    "sorted": np.sort(CODES),
    "sorted at first": np.append(np.sort(CODES), CODES),
    "one cell": np.full(20_000, 3),
}


@pytest.mark.parametrize("order", ORDERS)
def test_each_cell_has_the_sum_of_its_rows(order):
    codes = ORDERS[order]
    values = np.random.default_rng(1).random(len(codes))
    summing = pickle.loads(pickle.dumps(sum_by_code(codes, 7)))  # as a fit that holds it can be
    assert_allclose(summing(values), [values[codes == cell].sum() for cell in range(7)], rtol=1e-12)


@pytest.mark.parametrize("order", ORDERS)
def test_only_rows_in_long_runs_are_summed_run_by_run(order):
    """With short runs that takes five times as long, however the rows begin."""
    summing = sum_by_code(ORDERS[order], 7)
    assert (getattr(summing, "func", None) is _sum_run_by_run) == (order in ("sorted", "one cell"))
