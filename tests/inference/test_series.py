"""Newey and West's errors: the order of the rows, and what is refused. R's numbers are in test_against_r.py."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import poisreg as pr

DATA = pr.datasets.load("seatbelts").assign(date=pd.date_range("1969-01-01", periods=192, freq="MS"))
DATA["iso"] = DATA.date.dt.strftime("%Y-%m")
DATA["spelt"] = DATA.date.dt.strftime("%b %Y")
DATA["level"] = pd.Categorical(DATA.spelt, DATA.spelt)
SHUFFLED = DATA.sample(frac=1, random_state=1)


def fitted(data=DATA, formula="DriversKilled ~ law + PetrolPrice", **options):
    return pr.glm(formula, data, "poisson", **options)


EXPECTED = fitted().vcov(pr.newey_west(5))


def test_no_lag_is_hc0():
    assert_allclose(fitted().vcov(pr.newey_west(0)), fitted().vcov("HC0"))
    fit = pr.zeroinfl("Sa ~ W", pr.datasets.load("crabs"), dist="negbin")
    assert_allclose(fit.vcov(pr.newey_west(0)), fit.vcov("HC0"))


@pytest.mark.parametrize("order_by", ["time", "date", "iso", "level", DATA.time, SHUFFLED.time.tolist()], ids=type)
def test_any_kind_of_time_puts_the_rows_in_order(order_by):
    assert_allclose(fitted(SHUFFLED).vcov(pr.newey_west(5, order_by)), EXPECTED)


def test_polars_and_missing_rows():
    assert_allclose(fitted(pl.from_pandas(SHUFFLED.iloc[:, :8])).vcov(pr.newey_west(5, "date")), EXPECTED)
    with_gaps = SHUFFLED.assign(PetrolPrice=SHUFFLED.PetrolPrice.mask(SHUFFLED.time % 10 == 0))
    expected = fitted(DATA[DATA.time % 10 != 0]).vcov(pr.newey_west(5))
    assert_allclose(fitted(with_gaps, na_action="exclude").vcov(pr.newey_west(5, "time")), expected)


def test_as_the_default_of_a_fit():
    fit = fitted(SHUFFLED, "DriversKilled ~ law * PetrolPrice", vcov=pr.newey_west(5, "date"))
    assert 'vcov = newey_west(5, order_by="date")' in " ".join(str(fit).split())
    assert "Standard errors: Newey-West, up to lag 5 in the order of date" in str(fit.summary())
    assert_allclose(pickle.loads(pickle.dumps(fit)).update(". ~ law + PetrolPrice").vcov(), EXPECTED)
    with pytest.raises(pr.DataError, match="order_by was given as an array"):
        fitted(vcov=pr.newey_west(5, np.arange(192))).update(data=SHUFFLED)


def test_a_dummy_for_one_month_has_no_error():
    with pytest.warns(pr.PoisregWarning, match="fits 1 row exactly"):
        errors = fitted(formula="DriversKilled ~ law + I(time == 50)", vcov=pr.newey_west(3)).std_errors
    assert errors.isna().tolist() == [False, False, True]


def test_repeated_times_are_no_series():
    with pytest.warns(pr.PoisregWarning, match="month repeats an earlier time in 180 rows"):
        fitted().vcov(pr.newey_west(2, "month"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (lambda: pr.newey_west(-1), "whole number"),
        (lambda: pr.newey_west(1.5), "whole number"),
        (lambda: pr.newey_west("time"), "whole number"),
        (lambda: fitted(vcov=pr.newey_west(192)), "longer series"),
        (lambda: fitted(vcov=pr.newey_west(2, "spelt")), "alphabetical"),
        (lambda: fitted(vcov=pr.newey_west(2, "tiem")), "'time'"),
        (lambda: fitted(vcov=pr.newey_west(2, "~ time")), 'order_by="time"'),
        (lambda: fitted(vcov=pr.newey_west(2, DATA.time.mask(DATA.time == 3))), "missing in row 2"),
        (lambda: fitted(vcov=pr.newey_west(2), cluster="month"), "one series"),
        (lambda: fitted(dd.from_pandas(DATA, npartitions=2), vcov=pr.newey_west(2)), "in memory"),
    ],
)
def test_refusals(code, message):
    with pytest.raises(pr.PoisregError, match=message):
        code()
