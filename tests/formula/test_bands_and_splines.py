"""Bands from pandas are those of R's cut(), and a B-spline says when it is extrapolated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from poisreg import PoisregWarning, datasets, glm, model_matrix

CRABS = datasets.load("crabs").eval("excess = W - 20")
BREAKS = [0, 5, 8, 10, 14]


def poisson(formula, data=CRABS, **options):
    return glm(formula, data, "poisson", **options)


@pytest.mark.parametrize("dtype", ["category", object, "interval", str])
def test_bands_are_unordered_and_in_numeric_order(dtype):
    fit = poisson("Sa ~ band", CRABS.assign(band=pd.cut(CRABS.excess, BREAKS).astype(dtype)))
    logs = np.log(CRABS.Sa.groupby(np.searchsorted(BREAKS, CRABS.excess)).mean().to_numpy())
    assert list(fit.coef.index) == ["(Intercept)", "band(5, 8]", "band(8, 10]", "band(10, 14]"]
    assert_allclose(fit.coef, [logs[0], *(logs[1:] - logs[0])], rtol=1e-7)
    for new in (
        pd.cut([12, 1], np.array(BREAKS, float)),
        [pd.Interval(10, 14), pd.Interval(0, 5)],
        ["(10,14]", "(0,5]"],
    ):
        assert_allclose(fit.predict({"band": new}), logs[[3, 0]], rtol=1e-7)


def test_quantile_bands_are_unordered_unless_asked():
    data = CRABS.assign(band=pd.qcut(CRABS.W, 3), named=pd.qcut(CRABS.W, 3, labels=["lo", "mid", "hi"]))
    assert list(model_matrix("~ band", data))[1:] == [f"band{band}" for band in data.band.cat.categories[1:]]
    assert list(model_matrix("~ ordered(band) + named", data))[1::2] == ["ordered(band).L", "named.L"]


@pytest.mark.parametrize("term", ["bs(W, df = 4)", "splines::bs(degree = 2, x = W)", "bs(W, 4):Wt + bs(W, 4)"])
def test_new_rows_beyond_the_knots_warn_once(term):
    fit = poisson(f"Sa ~ {term}")
    with pytest.warns(
        PoisregWarning, match=r"^W is beyond the boundary knots.* 21 and 33\.5, in rows 0, 2\."
    ) as caught:
        fit.predict({"W": [45, 25, 20, None], "Wt": 2}, se_fit=True)
    assert [warning.filename for warning in caught] == [__file__]
    fit.predict({"W": [21 - 1e-3, 33.5 + 1e-3], "Wt": 2})
    fit.slopes()


def test_given_knots_warn_once_for_the_rows_that_are_fitted():
    formula = "Sa ~ bs(W, Boundary.knots = c(20, 30)) + Wt"
    with pytest.warns(PoisregWarning, match="W is beyond") as caught:
        fit = poisson(formula)
    assert len(caught) == 1
    fit.drop1()
    fit.predict({"W": 25, "Wt": 2})
    poisson(formula, subset="W <= 30")


def test_a_natural_spline_is_meant_to_be_extrapolated():
    poisson("Sa ~ ns(W, 3)").predict({"W": 45})


def test_means_at_a_value_beyond_the_knots_warn_once():
    fit = poisson("Sa ~ bs(W, df = 4) + factor(C)")
    with pytest.warns(PoisregWarning, match="W is beyond") as caught:
        fit.emmeans("C", at={"W": 45})
    assert len(caught) == 1
