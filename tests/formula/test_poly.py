"""poly() learns in one way from rows in memory and in another from partitions, and the two agree."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from poisreg import FormulaError, lm
from tests.formula.recorded_formulas import DATA


def in_partitions(data):
    return dd.from_pandas(data, npartitions=3)


def test_either_fit_predicts_for_either_kind_of_frame():
    data = DATA[["y", "x", "z"]].assign(x=DATA.x.mask(DATA.index == 3))
    formula = "y ~ poly(x, 5) + poly(log(z), 2)"
    in_memory = lm(formula, data)
    on_dask = lm(formula, in_partitions(data))
    assert_allclose(on_dask.coef, in_memory.coef)
    new = data[5:14]
    assert_allclose(on_dask.predict(new), in_memory.predict(new))
    assert_allclose(in_memory.predict(in_partitions(new)).compute(), in_memory.predict(new))


@pytest.mark.parametrize("frame", [pd.DataFrame, in_partitions])
@pytest.mark.parametrize("x", [[1, 1, 1], [1, 2, 1], [1, 2, 7], [0.1 + 0.2, 0.3, 1, 2]])
def test_degree_must_be_below_the_number_of_distinct_values(x, frame):
    data = pd.DataFrame({"x": np.tile(x, 4), "y": np.arange(4 * len(x))})
    with pytest.raises(FormulaError, match="distinct values"):
        lm("y ~ poly(x, 3)", frame(data))
