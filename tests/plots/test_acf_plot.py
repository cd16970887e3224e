"""`plot_acf`. R's numbers are in test_against_r.py."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import poisreg as pr

DATA = pr.datasets.load("seatbelts")
SHUFFLED = DATA.sample(frac=1, random_state=1)


def spikes(axes):
    return axes.lines[0].get_ydata()


def test_the_rows_are_put_in_order():
    expected = spikes(pr.glm("VanKilled ~ law", DATA, "poisson").plot_acf())
    fit = pr.glm("VanKilled ~ law", SHUFFLED, "poisson")
    assert_allclose(spikes(fit.plot_acf("time")), expected)
    assert_allclose(spikes(fit.update(vcov=pr.newey_west(3, "time")).plot_acf()), expected)
    assert_allclose(spikes(pickle.loads(pickle.dumps(fit)).plot_acf("time", data=SHUFFLED)), expected)


def test_lags_and_bounds():
    axes = pr.zerotrunc("VanKilled ~ law", DATA).plot_acf(lags=36)
    assert axes.lines[0].get_xdata().tolist() == list(range(1, 37))
    assert axes.lines[-1].get_ydata()[0] == pytest.approx(1.959964 / np.sqrt(192))


@pytest.mark.parametrize("lags", [0, 192, 2.5, True])
def test_impossible_lags_are_refused(lags):
    with pytest.raises(pr.ArgumentError, match="from 1 to 191"):
        pr.lm("kms ~ time", DATA).plot_acf(lags=lags)


def test_an_exact_fit_is_refused():
    with pytest.raises(pr.ArgumentError, match="exact"):
        pr.lm("I(2 * time) ~ time", DATA).plot_acf()
