"""Names reach the columns and `env`, and operators follow R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poisreg import DataError, lm
from tests.formula.recorded_formulas import DATA, columns


def test_missing_is_a_member_only_if_listed():
    assert list(columns('I(fm %in% c("u", NA))').iloc[:, 1]) == list(DATA.fm.isna() | (DATA.fm == "u"))
    assert list(columns('I(fm %in% "u")').iloc[:, 1]) == list(DATA.fm == "u")


def test_env_gives_values_and_functions():
    found = columns("I(x^power) + twice(z) + w", env={"power": 2, "twice": lambda v: 2 * v, "w": np.arange(40)})
    assert_allclose(found.iloc[:, 1:], np.column_stack([DATA.x**2, 2 * DATA.z, np.arange(40)]))


def test_column_comes_before_env_and_constant_before_new_column():
    assert_allclose(columns("x", env={"x": np.zeros(40)}).x, DATA.x)
    fit = lm("y ~ I(x^power)", DATA, env={"power": 2})
    assert_allclose(fit.predict(DATA.assign(power=3)), fit.fitted)


def test_names_of_the_caller_are_out_of_reach():
    with pytest.raises(DataError, match="env="):
        columns("DATA")
