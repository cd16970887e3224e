"""Aliased terms, separation and levels that no row links."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from poisreg import PoisregWarning, glm, load
from poisreg.engine.absorb import redundancy
from tests.absorb.panels import Case, crossed, family, islands, twins, twins_of, with_zeros


def test_a_term_that_the_factors_explain_is_aliased():
    data = crossed().assign(size=lambda d: d["a"].str[1:].astype(int) + 2.0 * d["b"].str[1:].astype(int))
    with pytest.warns(PoisregWarning, match=r"absorbed factors \(a, b\) explain all of size"):
        fit = glm("count ~ x + size", data, "poisson", absorb="a + b")
    without = glm("count ~ x", data, "poisson", absorb="a + b")
    assert np.isnan(fit.coef["size"])
    assert fit.coef["x"] == pytest.approx(without.coef["x"])
    assert fit.df_residual == without.df_residual


@pytest.mark.filterwarnings("ignore:The absorbed factors")
def test_aliased_terms_beside_a_faint_row_are_no_separation():
    """The row is a suspect, and what rounding leaves of a dependence moves it by a hair."""
    rng = np.random.default_rng(4)
    rows, levels = 4000, 285
    a = rng.integers(levels, size=rows)
    b = a // 4 + rng.integers(3, size=rows)
    size = rng.normal(size=levels)[a] + rng.normal(size=rows)[b]
    data = pd.DataFrame({"a": a, "b": b, "size": size, "x": rng.normal(size=rows), "y": rng.poisson(1, rows)})
    data = data.assign(z=rng.standard_cauchy(rows), w=1.0)
    data.loc[0, ["y", "w"]] = [0, 1e-7]
    aliased = "I(x - z) + I(x + size) + I(z + size) + I(x + z)"
    fit = glm(f"y ~ x + z + {aliased}", data, "poisson", weights="w", absorb="a + b")
    without = glm("y ~ x + z", data, "poisson", weights="w", absorb="a + b")
    assert_allclose(fit.coef, [*without.coef, *[np.nan] * 4], rtol=1e-6)
    assert fit.deviance == pytest.approx(without.deviance)


def test_levels_with_only_zeros_are_counted_in_the_summary_and_warn_of_nothing():
    fit = glm("count ~ x", with_zeros(), "poisson", absorb="a + b")
    data = with_zeros().dropna()
    rows = (data["a"].isin(["a03", "a07"]) | (data["b"] == "b05")).sum()
    assert f"({rows} observations are at their limit, in 3 levels with only zeros)" in str(fit.summary())
    effects = fit.absorbed().set_index("level")["estimate"]
    assert list(effects.index[effects == -np.inf]) == ["a03", "a07", "b05"]
    assert (fit.fitted == 0).sum() == rows


def test_a_predictor_that_separates_only_with_the_factors_is_found():
    data = crossed().copy()
    is_separated = (data["count"] == 0) & (data.index % 2 == 0)
    data["hidden"] = data["a"].str[1:].astype(int) - data["b"].str[1:].astype(int) + is_separated
    with pytest.warns(PoisregWarning, match="Separation in hidden"):
        fit = glm("count ~ x + hidden", data, "poisson", absorb="a + b")
    others = glm("count ~ x", data[~is_separated], "poisson", absorb="a + b")
    assert fit.coef["hidden"] == -np.inf
    assert fit.coef["x"] == pytest.approx(others.coef["x"])
    assert fit.deviance == pytest.approx(others.deviance)
    assert (fit.fitted[is_separated] == 0).all()


def test_zeros_that_are_the_only_link_between_levels_are_separated():
    link = islands().iloc[:2].assign(a=["a00", "a01"], b="b08", count=0)
    data = pd.concat([islands(), link], ignore_index=True)
    fit = glm("count ~ x", data, "poisson", absorb="a + b")
    others = glm("count ~ x", islands(), "poisson", absorb="a + b")
    assert "(2 observations are at their limit, by separation)" in str(fit.summary())
    assert_allclose(fit.coef, others.coef, rtol=1e-6)
    assert fit.df_residual == others.df_residual + 2 - 1  # the two rows join two sets of levels


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
def test_a_prediction_across_unlinked_levels_is_not_determined():
    fit, _, data = twins("islands")
    predictions = fit.predict(data.iloc[:2].assign(a="a00", b=["b00", "b08"]))
    assert list(predictions.isna()) == [False, True]


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize(("formula", "absorb"), [("y ~ 1", "a + b"), ("y ~ a + b", None)])
def test_a_prediction_across_unlinked_levels_has_no_limit_either(formula, absorb, tmp_path):
    """The rows of a and b never meet those of c and d. Each pair is linked by a single zero, which is separated."""
    links = ["aa", "bb", "ab", "cc", "dd", "cd"]
    data = pd.DataFrame({"a": [link[0] for link in links], "b": [link[1] for link in links], "y": [2, 3, 0, 4, 5, 0]})
    fit = glm(formula, pd.concat([data, data], ignore_index=True), "poisson", absorb=absorb)
    fit.save(tmp_path / "fit.json")
    new = pd.DataFrame({"a": list("aaaabbbbccccdddd"), "b": list("abcd") * 4})
    expected = np.full((4, 4), np.nan)
    expected[:2, :2] = [[np.log(2), -np.inf], [np.inf, np.log(3)]]
    expected[2:, 2:] = [[np.log(4), -np.inf], [np.inf, np.log(5)]]
    assert_allclose(fit.predict(new, type="link"), expected.ravel(), rtol=1e-6)
    assert_allclose(load(tmp_path / "fit.json").predict(new, type="link"), expected.ravel(), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("absorb", ["a:c + b:c + a:b", "a + b + a:b", "a:g + b:g + c:g", "a + b + c + site"])
def test_overlapping_factors_leave_the_degrees_of_freedom_of_their_dummies(absorb):
    data = crossed().astype({"site": str})
    fit, dummies, _ = twins_of(Case(family("Gamma"), "amount", crossed, absorb, "x"), data.assign(amount=data["z"]))
    assert fit.df_residual == dummies.df_residual
    assert "lower bound" not in str(fit.summary())


def test_the_summary_says_when_the_degrees_of_freedom_are_a_bound(monkeypatch):
    """Age is period minus cohort, which no pair of the three factors shows."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"period": rng.integers(8, size=500), "cohort": rng.integers(8, size=500)})
    data = data.assign(age=data["period"] - data["cohort"], x=rng.normal(size=500), y=rng.poisson(9, 500))
    exact = glm("y ~ x", data, "poisson", absorb="age + period + cohort")
    assert exact.rank == 1 + (15 + 8 + 8 - 3)
    monkeypatch.setattr(redundancy, "most_probes", lambda dummies: 0)
    bounded = glm("y ~ x", data, "poisson", absorb="age + period + cohort")
    assert bounded.df_residual == exact.df_residual - 1
    assert "lower" in str(bounded.summary())
