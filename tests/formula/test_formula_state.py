"""What a formula learns from the rows of a fit holds for new rows."""

import pytest
from numpy.testing import assert_allclose

from poisreg import lm
from tests.formula.recorded_formulas import DATA


@pytest.mark.parametrize(
    "right",
    [
        "I(scale(log(z - min(z) + sd(x)))^2)",
        "poly(scale(z/max(z, x)), 2):cut(x - median(x), 2)",
        "ns(pmin(z, quantile(z, 0.9)) - mean(z, trim = 0.2), 3)",
        "bs(as.numeric(factor(s)) + x, df = 4)",
        "I(as.numeric(interaction(b, cut(z, quantile(z), include.lowest = TRUE), drop = TRUE)))",
        "scale(cbind(x, log(z))) + offset(z/sum(z))",
        "relevel(factor(paste(b, x > mean(x))), 2)",
    ],
)
def test_what_is_learnt_holds_for_each_new_row(right):
    fit = lm(f"y ~ {right}", DATA)
    assert_allclose([fit.predict(DATA.iloc[[row]]).item() for row in range(6)], fit.fitted[:6])
