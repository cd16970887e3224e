"""Settings that every test shares."""

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.close("all")  # those that the examples in docstrings leave open
    yield
    pyplot.close("all")
