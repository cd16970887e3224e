"""The data sets that come with the package."""

import pandas as pd
import pytest

from poisreg import datasets
from poisreg.errors import PoisregError

# The number of rows, the response, and its sum in R.
TOTALS_IN_R = {
    "biochemists": (915, "art", 1549),
    "breslow": (10, "y", 731),
    "cbpp": (56, "incidence", 99),
    "clotting": (18, "time", 585),
    "crabs": (173, "Sa", 505),
    "gala": (30, "Species", 2557),
    "grouseticks": (403, "TICKS", 2567),
    "insurance": (64, "Claims", 3151),
    "quine": (146, "Days", 2403),
    "salamanders": (644, "count", 852),
    "seatbelts": (192, "DriversKilled", 23578),
    "ships": (40, "incidents", 356),
    "sleepstudy": (180, "Reaction", pytest.approx(53731.4205, abs=1e-4)),
    "trade": (3068, "Euros", 237493234030),
    "warpbreaks": (54, "breaks", 1520),
}


def test_names_lists_every_data_set():
    assert datasets.names() == list(TOTALS_IN_R)


@pytest.mark.parametrize("name", TOTALS_IN_R)
def test_data_are_complete_and_text_is_categorical(name):
    rows, response, total = TOTALS_IN_R[name]
    frame = datasets.load(name)
    assert (len(frame), frame[response].sum()) == (rows, total)
    assert frame.notna().all(axis=None)
    assert all(dtype.kind in "if" or isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes)


@pytest.mark.parametrize("name", TOTALS_IN_R)
def test_description_gives_the_source_and_every_column(name):
    description = datasets.describe(name)
    assert repr(description) == description
    assert "Source: " in description
    described = [line.split()[0] for line in description.splitlines() if line.startswith("  ")]
    assert described == list(datasets.load(name).columns)


@pytest.mark.parametrize(
    ("name", "column", "levels", "ordered"),
    [
        ("crabs", "C", [1, 2, 3, 4], False),
        ("warpbreaks", "tension", ["L", "M", "H"], False),
        ("biochemists", "mar", ["Single", "Married"], False),
        ("insurance", "District", [1, 2, 3, 4], False),
        ("insurance", "Age", ["<25", "25-29", "30-35", ">35"], True),
    ],
)
def test_factors_have_the_levels_of_r(name, column, levels, ordered):
    assert datasets.load(name)[column].dtype == pd.CategoricalDtype(levels, ordered)
    assert datasets.load(name)[column].cat.categories.tolist() == levels


def test_each_load_is_a_fresh_frame():
    edited = datasets.load("gala")
    edited.loc["Baltra", "Species"] = 0
    assert datasets.load("gala").loc["Baltra", "Species"] == 58


@pytest.mark.parametrize("function", [datasets.load, datasets.describe])
def test_an_unknown_name_is_refused_with_the_nearest(function):
    with pytest.raises(PoisregError, match="Did you mean 'crabs'"):
        function("crab")
    with pytest.raises(PoisregError, match="must be one of"):
        function(None)
