"""update() of a hurdle, whose zero part has a term log(exposure) that the user did not write."""

import pytest
from numpy.testing import assert_allclose
from simulated import counts

import poisreg as pr

DATA = counts()
FIT = pr.hurdle("y ~ x", DATA, exposure="t")


def assert_has_zero_part(fit, zero_terms):
    spelt_out = pr.hurdle(f"y ~ x + offset(log(t)) | {zero_terms}", DATA)
    assert set(fit.coef.index) == set(spelt_out.coef.index)
    assert_allclose(fit.coef[spelt_out.coef.index], spelt_out.coef, rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "zero_terms"),
    [
        (". + z", "x + log(t) + z"),
        (". + I(log(t)^2)", "x + log(t) + I(log(t)^2)"),
        (". + t", "x + log(t) + t"),
        (".^2", "x * log(t)"),
        (". - x", "log(t)"),
        (". - log(t)", "x"),
        (". - log(t) - x", "1"),
        (". - log(t) - 1", "0 + x"),
        (". - log(t) + sqrt(t)", "x + sqrt(t)"),
        ("z", "z + log(t)"),
        ("sqrt(t)", "sqrt(t)"),
    ],
)
def test_the_dot_includes_the_term(change, zero_terms):
    updated = FIT.update(f". ~ . | {change}")
    assert_has_zero_part(updated, zero_terms)
    assert_has_zero_part(pr.hurdle(updated.formula, DATA, exposure="t"), zero_terms)


def test_a_term_that_was_taken_out_stays_out_until_it_is_added():
    without = FIT.update(". ~ . | . - log(t)")
    assert without.formula == "y ~ x | x - log(t)"
    assert_has_zero_part(without.update(link="logit"), "x")
    assert_has_zero_part(without.update(". ~ . | . + z"), "x + z")
    assert_has_zero_part(without.update(". ~ . | . + log(t)"), "x + log(t)")


def test_taking_the_term_out_gives_the_fit_that_drop1_tests():
    test = pr.lr_test(FIT.update(". ~ . | . - log(t)"), FIT)
    assert test.statistic == pytest.approx(FIT.drop1(test="LRT").table.loc["zero_log(t)", "LRT"])


def test_an_added_square_is_nested_and_free_of_the_unit():
    change = ". ~ . | . + I(log(t)^2)"
    assert pr.lr_test(FIT, FIT.update(change)).df == 1
    in_days = pr.hurdle("y ~ x", DATA.assign(t=365 * DATA.t), exposure="t")
    assert in_days.update(change).loglik == pytest.approx(FIT.update(change).loglik)


def test_the_term_can_be_taken_out_where_some_exposures_are_zero():
    fit = pr.hurdle("incidents ~ period", pr.datasets.load("ships"), exposure="service")
    without = fit.update(". ~ . | . - log(service)")
    assert "zero_log(service)" not in without.coef
    assert without.nobs == fit.nobs
    assert without.predict({"period": 60, "service": 0}).tolist() == [0]


def test_an_exposure_given_as_an_array_keeps_its_term():
    fit = pr.hurdle("y ~ x", DATA, exposure=DATA.t.to_numpy())
    assert fit.update(". ~ . | . + z").loglik == pytest.approx(FIT.update(". ~ . | . + z").loglik)
