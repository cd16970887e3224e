"""Warnings about the data rest on its values. Names and labels raise none."""

import warnings

import numpy as np
import pandas as pd
import pytest

from poisreg import PoisregWarning, datasets, glm

CRABS = datasets.load("crabs")[["W", "Sa"]]


@pytest.mark.parametrize("label", ["All Saints", "Total", "Sum Valley", "overall"])
def test_a_label_makes_no_row_of_totals(label):
    glm("y ~ x", {"site": ["a", "b", "c", label], "y": [3, 5, 4, 12], "x": [1, 2, 4, 7]}, "poisson")


@pytest.mark.parametrize(
    "levels",
    [
        ["a", "b", "c"],
        ["-", "low", "high"],
        ["none", "some", "?"],
        ["n/a", "yes", "no"],
        ["null", "wild"],
        ["Nan", "Phrae", "Lampang"],
        ["AA", "Aa", "aa"],
    ],
    ids=" ".join,
)
def test_words_are_levels(levels):
    data = {"a": np.repeat(levels, 4), "y": np.arange(4 * len(levels)) % 5 + 1}
    assert glm("y ~ a", data, "poisson").rank == len(levels)


def test_a_numbered_name_is_no_duplicate():
    glm("Sa ~ W", CRABS.assign(**{"W.1": CRABS.W.shift()}), "poisson")


def test_totals_need_no_label():
    breaks = datasets.load("warpbreaks").breaks.tolist()
    with pytest.warns(PoisregWarning, match="totals of the table seem to be in row 54"):
        glm("y ~ 1", {"y": [*breaks, sum(breaks)]}, "poisson")


def test_totals_of_a_short_table_show_in_two_columns():
    data = {"y": [32, 104, 206, 342], "years": [52407, 43248, 28612, 124267]}
    with pytest.warns(PoisregWarning, match="totals of the table seem to be in row 3"):
        glm("y ~ 1", data, "poisson", exposure="years")


def test_percentages_of_a_sum_by_chance_are_no_second_sum():
    y = np.array([3, 7, 4, 6, 9, 29])
    glm("y ~ 1", {"y": y, "share": y / y.sum()}, "poisson")


@pytest.mark.parametrize("exposure", [[1, 1, 2], [100, 200, 300, 600], [1, 1, 2, 4, 8, 16]], ids=str)
def test_small_tables_whose_exposures_add_up_are_quiet(exposure):
    random = np.random.default_rng(0)
    for _ in range(200):
        y = random.poisson(20 * np.array(exposure) / exposure[-1])
        glm("y ~ 1", {"y": y, "t": exposure}, "poisson", exposure="t")


def test_sorted_skewed_counts_are_quiet():
    random = np.random.default_rng(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2000):
            y = np.sort(1 + random.negative_binomial(0.4, 0.03, random.integers(3, 15)))
            glm("y ~ 1", {"y": y}, "poisson")
    assert len(caught) <= 2


def test_an_empty_last_column_beside_dates_or_row_numbers_is_no_shift():
    data = CRABS.assign(notes=np.nan)
    glm("Sa ~ W", data.set_axis(pd.date_range("2020-01-01", periods=len(data))), "poisson")
    glm("Sa ~ W", pd.concat([data, data, data]), "poisson")
