"""A labelled `vcov=` matrix is matched by name."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import poisreg as pr

CRABS = pr.datasets.load("crabs")
FIT = pr.glm("Sa ~ W", CRABS, "poisson")
MATRIX = pd.DataFrame([[4, 0.5], [0.5, 9]], ["(Intercept)", "W"], ["(Intercept)", "W"])


@pytest.mark.parametrize(
    "matrix", [MATRIX, MATRIX.iloc[::-1, ::-1], MATRIX.iloc[::-1], MATRIX.to_numpy(), pd.DataFrame(MATRIX.to_numpy())]
)
def test_names_decide_the_order_and_otherwise_positions_do(matrix):
    assert_allclose(FIT.tidy(vcov=matrix).std_error, [2, 3])


@pytest.mark.parametrize(
    ("formula", "message"), [("Sa ~ Wt", "lack W and have Wt"), ("Sa ~ W + Wt", "have Wt"), ("Sa ~ 1", "lack W")]
)
def test_the_matrix_of_another_model_is_refused(formula, message):
    with pytest.raises(pr.ArgumentError, match=f"vcov {message}"):
        FIT.tidy(vcov=pr.glm(formula, CRABS, "poisson").vcov())


def test_columns_are_checked_too():
    with pytest.raises(pr.ArgumentError, match=r"columns .* have width"):
        FIT.tidy(vcov=MATRIX.rename(columns={"W": "width"}))
