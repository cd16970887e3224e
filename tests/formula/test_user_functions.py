"""A function from `env` is used on new rows only if it works row by row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from poisreg import FormulaError, lm
from tests.formula.recorded_formulas import DATA


@pytest.mark.parametrize("function", [np.sinh, lambda v: np.where(v > 0, "up", "down"), lambda v: np.c_[v, v**2]])
def test_own_function_of_each_row_predicts(function):
    fit = lm("y ~ f(x)", DATA, env={"f": function})
    assert_allclose(fit.predict(DATA[5:8]), fit.fitted[5:8])


@pytest.mark.parametrize(
    ("right", "function"),
    [("f(x)", lambda v: v - v.mean()), ("I(x - f(x))", np.median), ("f(x)", lambda v: pd.qcut(v, 3))],
)
def test_own_function_of_all_rows_fits_but_does_not_predict(right, function):
    fit = lm(f"y ~ {right}", DATA, env={"f": function})
    with pytest.raises(FormulaError, match="depends on the other rows"):
        fit.predict(DATA[:20])
