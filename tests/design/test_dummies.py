"""The products with the absorbed factors' dummies are those with the matrix written out."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from poisreg.design import dummies as dummies_module
from poisreg.design.dummies import Dummies

SIZES = [40, 9, 5]


@pytest.fixture(params=[None, 0, 1, 2], ids=lambda factor: f"sorted-by-{factor}")
def codes(request):
    """The first and last level of each factor have no rows."""
    rng = np.random.default_rng(0)
    drawn = np.array([rng.integers(1, size - 1, 700) for size in SIZES])
    return drawn if request.param is None else drawn[:, np.argsort(drawn[request.param])]


def written_out(codes):
    return [np.eye(size)[of_factor] for of_factor, size in zip(codes, SIZES, strict=True)]


def test_sums_and_effects(codes, monkeypatch):
    monkeypatch.setattr(dummies_module, "_ROWS_AT_ONCE", 256)
    dummies = Dummies(codes, SIZES, threads=1)
    D = np.hstack(written_out(codes))
    rng = np.random.default_rng(1)
    values = rng.normal(size=dummies.rows)
    effects = rng.normal(size=dummies.size)
    assert_allclose(dummies.sums(values), values @ D, atol=1e-12)
    assert_allclose(dummies.times(effects), D @ effects, atol=1e-12)
    assert_array_equal(dummies.dense_others, D[:, SIZES[0] :])


@pytest.mark.parametrize("chosen", [10, 256, 700])
def test_levels_with_some_of_the_chosen_rows(codes, chosen):
    is_chosen = np.arange(codes.shape[1]) < chosen
    expected = np.hstack(written_out(codes))[is_chosen].any(axis=0)
    assert_array_equal(Dummies(codes, SIZES, threads=1).any_by_level(is_chosen), expected)


def test_two_way_tables(codes):
    dummies = Dummies(codes, SIZES, threads=1)
    blocks = written_out(codes)
    rng = np.random.default_rng(2)
    weights = rng.uniform(size=dummies.rows)
    for first, second in permutations(range(len(SIZES)), 2):
        effects = rng.normal(size=SIZES[second])
        expected = (blocks[first].T * weights) @ blocks[second] @ effects
        assert_allclose(dummies.table(first, second, weights) @ effects, expected, atol=1e-12)
