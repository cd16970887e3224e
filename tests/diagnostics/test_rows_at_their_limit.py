"""Separated rows are fitted exactly whatever the truth, so they say nothing of the dispersion."""

import pytest
from numpy.testing import assert_allclose

import poisreg as pr

LOOMS = pr.datasets.load("warpbreaks").assign(spare=80)


@pytest.mark.parametrize("level", ["L", "H"])
@pytest.mark.parametrize(
    ("response", "family"),
    [("breaks", "quasipoisson"), ("cbind(breaks, spare)", "quasibinomial"), ("breaks", pr.tweedie(1.5, "log"))],
)
def test_a_fit_agrees_with_that_of_the_other_rows(response, family, level):
    data = LOOMS.assign(breaks=LOOMS.breaks.where(LOOMS.tension != level, 0))
    tight = pr.Control(epsilon=1e-13)
    with pytest.warns(pr.PoisregWarning, match="Separation"):
        fit = pr.glm(f"{response} ~ wool + tension", data, family, control=tight)
    rest = fit.update(subset=f'tension != "{level}"')
    assert_allclose(fit.dispersion, rest.dispersion, rtol=1e-6)
    assert_allclose(fit.summary().coefficients.loc["woolB"], rest.summary().coefficients.loc["woolB"], rtol=1e-6)
    for measure in ("cooks_distance", "rstandard", "rstudent", "dffits"):
        assert_allclose(getattr(fit, measure)()[rest.y.index], getattr(rest, measure)(), rtol=1e-5)
    assert fit.df_residual == 50  # as R prints it
