"""Formulas expand to R's terms, with R's columns, names and rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poisreg import FormulaError, PoisregWarning, lm
from tests.formula.recorded_formulas import DATA, RECORDED, columns


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize(
    ("texts", "total", "dropped", "names"), RECORDED["cases"], ids=[" | ".join(case[0]) for case in RECORDED["cases"]]
)
def test_random_formula(texts, total, dropped, names):
    fit = lm(texts[0], DATA)
    fit = fit.update(texts[1]) if len(texts) > 1 else fit
    matrix = fit.model_matrix()
    assert list(matrix.columns) == names
    assert list(DATA.index.difference(matrix.index)) == dropped
    i, j = (np.arange(1, size + 1) for size in matrix.shape)
    assert np.sin(i) @ matrix.to_numpy() @ np.cos(j) == pytest.approx(total, rel=1e-7, abs=1e-7)
    for rows in (matrix.index[:1], matrix.index[::-7]):
        assert_allclose(fit.predict(DATA.loc[rows]), fit.fitted[rows], atol=1e-6)


def test_update_keeps_the_brackets_of_a_comparison():
    fit = lm("y ~ (x > 0)", DATA).update(". ~ . + z")
    assert fit.formula == "y ~ (x > 0) + z"
    assert list(fit.coef.index) == ["(Intercept)", "x > 0TRUE", "z"]


def test_dot_is_every_other_column():
    assert list(lm("log1p(y) ~ .^2 - x", DATA[["x", "y", "z"]]).coef.index) == ["(Intercept)", "z", "x:z"]


def test_power_outside_i_is_pointed_out():
    with pytest.warns(PoisregWarning, match=r"I\(x\^2\)"):
        assert list(columns("x + x^2").columns) == ["(Intercept)", "x"]


def test_membership_outside_i_is_pointed_out():
    with pytest.raises(FormulaError, match=r"write I\(a %in%"):
        columns('(a %in% c("p", "q"))')
