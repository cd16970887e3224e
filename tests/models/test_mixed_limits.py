"""Mixed fits on a boundary, at infinity, or with more parameters than the data determine."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from poisreg import Control, PoisregWarning, datasets, glm, glm_nb, glmer, glmer_nb, hurdle, lm, lmer, lr_test, zeroinfl
from tests.r.grouped import grouped

DATA = grouped()
# Each copy has the same rows, so the copies differ less than chance would make them.
COPIES = pd.concat([DATA[:60].assign(copy=copy) for copy in range(4)], ignore_index=True)


def counts(terms):
    return glmer(f"y ~ {terms}", DATA, "poisson")


def measurements(terms):
    return lmer(f"level ~ {terms}", DATA)


each_kind = pytest.mark.parametrize("model", [counts, measurements])


def with_one_warning(pattern, function, *arguments, **options):
    with pytest.warns(PoisregWarning, match=pattern) as caught:
        fit = function(*arguments, **options)
    assert len(caught) == 1
    assert str(caught[0].message) in " ".join(str(fit.summary()).split())
    return fit


@pytest.mark.parametrize(
    ("mixed", "plain", "response", "options"),
    [
        (glmer, glm, "y", {"family": "poisson"}),
        (glmer, glm, "hit", {"family": "binomial"}),
        (glmer_nb, glm_nb, "over", {}),
        (zeroinfl, zeroinfl, "zi", {}),
        (hurdle, hurdle, "zi", {}),
        (lmer, lm, "level", {}),
    ],
)
def test_a_variance_of_zero_is_exact_and_leaves_the_plain_fit(mixed, plain, response, options):
    message = r"singular\. In \(1 \| copy\).* the variance of \(Intercept\) is 0"
    fit = with_one_warning(message, mixed, f"{response} ~ x + (1 | copy)", COPIES, **options)
    without = plain(f"{response} ~ x", COPIES, **options)
    assert fit.is_singular and fit.converged
    assert fit.varcorr().table["sdcor"][0] == 0
    assert (fit.ranef()[["estimate", "std_error"]] == 0).all(axis=None)
    assert_allclose(fit.coef, without.coef, atol=1e-5)
    if mixed is not glmer_nb:  # the errors of glm_nb come from the expected information
        assert_allclose(fit.std_errors, without.std_errors, rtol=1e-4)
    assert lr_test(without, fit).p_value == 1
    limits = fit.varcorr(conf_int=True).table.loc[0]
    assert limits["conf_low"] == 0 < limits["conf_high"] < np.inf


def test_only_the_singular_term_is_named():
    fit = with_one_warning(
        r"singular\. In \(1 \| copy\),[^|]*$", glmer, "y ~ x + (1 | copy) + (1 | site)", COPIES, "poisson"
    )
    assert fit.loglik == pytest.approx(glmer("y ~ x + (1 | site)", COPIES, "poisson").loglik, abs=1e-7)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_correlation_of_one_is_exact(sign):
    salamanders = datasets.load("salamanders").assign(cover=lambda data: -sign * data.cover)
    message = rf"In \(cover \| site\), the correlation is \{sign:+}"
    fit = with_one_warning(message, glmer, "count ~ mined + cover + (cover | site)", salamanders, "poisson")
    intercept_sd, slope_sd, correlation = fit.varcorr().table["sdcor"]
    assert correlation == sign
    effects = fit.ranef().pivot(index="level", columns="term", values="estimate")
    assert_allclose(effects["cover"] / slope_sd, sign * effects["(Intercept)"] / intercept_sd)


def test_three_effects_may_vary_in_two_directions():
    twins = pd.concat([DATA.assign(side=-1), DATA.assign(side=1)], ignore_index=True)
    fit = with_one_warning(
        "the 3 effects vary in only 2 directions", glmer, "y ~ x + (x + side | site)", twins, "poisson"
    )
    assert fit.loglik == pytest.approx(glmer("y ~ x + (x | site)", twins, "poisson").loglik, abs=1e-6)


@pytest.mark.parametrize(
    ("terms", "named", "determined"),
    [
        ("(1 | site) + (x | site)", r"\(1 \| site\).*\(x \| site\)|\(x \| site\).*\(1 \| site\)", "(x | site)"),
        ("(1 | site) + (1 | site:soil)", r"site:soil", "(1 | site)"),
        ("(0 + h | site) + (1 | site:h)", r"site:h", "(0 + h | site)"),
    ],
)
@each_kind
def test_variances_that_the_data_do_not_determine_are_named(model, terms, named, determined):
    fit = with_one_warning(f"do not determine the variances in .*({named})", model, f"x + {terms}")
    assert fit.loglik == pytest.approx(model(f"x + {determined}").loglik, abs=1e-5)


def test_so_are_those_of_a_factor_that_is_constant_within_groups():
    fit = with_one_warning(r"do not determine the variances in \(soil \| site\)", measurements, "x + (soil | site)")
    assert fit.loglik == pytest.approx(measurements("x + (0 + soil || site)").loglik, abs=1e-5)


@pytest.mark.parametrize(
    "terms", ["site + (1 | site)", "x + soil + (1 | soil) + (1 | site)", "x * site + (0 + x | site)"]
)
@each_kind
def test_groups_that_are_both_fixed_and_random_are_named(model, terms):
    with_one_warning(r"already give each group of \([^)]*\) an effect of its own", model, terms)


def test_they_are_found_under_weights_and_beside_a_column_far_from_0():
    data = DATA.assign(time=1e3 * DATA.x + 1.7e9, weight=1 + np.arange(len(DATA)) % 3)
    with_one_warning("already give each group", lmer, "level ~ time + site + (1 | site)", data, weights="weight")


def test_a_random_slope_beside_fixed_intercepts_is_determined():
    assert not counts("x + site + (0 + x | site)").is_singular  # and it warns of nothing


def test_an_uncorrelated_slope_in_calendar_years_is_determined():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The fit is singular", PoisregWarning)
        fit = glmer("y ~ x + (x || site)", DATA.assign(x=DATA.x + 2015), "poisson")
    assert fit.loglik >= counts("x + (1 | site)").loglik - 1e-7


def test_groups_with_one_outcome_each_have_no_finite_variance():
    data = DATA.assign(hit=DATA.site.cat.codes % 2)
    with pytest.warns(PoisregWarning) as caught:
        glmer("hit ~ x + (1 | site)", data, "binomial")
    assert any("every row has the same outcome" in str(warning.message) for warning in caught)


def test_a_group_of_zeros_is_no_separation():
    fit = glmer("y ~ x + (1 | site)", DATA.assign(y=DATA.y.mask(DATA.site == "s10", 0)), "poisson")
    effects = fit.ranef().set_index("level")["estimate"]
    assert effects.idxmin() == "s10"
    assert np.isfinite(effects).all()


@pytest.mark.parametrize("factor", ["g", "soil"], ids=["within groups", "between groups"])
@pytest.mark.parametrize(
    ("function", "response", "options"),
    [(glmer, "y", {"family": "poisson"}), (glmer, "hit", {"family": "binomial", "nagq": 5}), (glmer_nb, "over", {})],
)
def test_separation_leaves_the_fit_to_the_other_rows(function, response, options, factor):
    level = DATA[factor].cat.categories[-1]
    is_separated = DATA[factor] == level
    data = DATA.assign(**{response: DATA[response].mask(is_separated, 0)})
    formula = f"{response} ~ x + {factor} + (1 | site)"
    fit = with_one_warning(f"Separation in {factor}: {is_separated.sum()} rows", function, formula, data, **options)
    rest = function(formula, data[~is_separated], **options)
    assert fit.coef.iloc[-1] == -np.inf
    assert (fit.fitted[is_separated] == 0).all()
    assert fit.loglik == pytest.approx(rest.loglik, abs=1e-6)
    assert_allclose(fit.coef[:-1], rest.coef, atol=1e-4)
    assert_allclose(fit.std_errors[:-1], rest.std_errors, rtol=1e-3)
    limits = fit.confint()
    assert_allclose(limits[:-1], rest.confint(), atol=1e-3)
    lower, upper = limits.iloc[-1]
    assert lower == -np.inf
    column = (DATA[factor] == DATA[factor].cat.categories[1]).astype(float)
    held = function(
        f"{response} ~ x + column + (1 | site)", data.assign(column=column), offset=upper * is_separated, **options
    )
    assert 2 * (fit.loglik - held.loglik) == pytest.approx(3.841459, abs=1e-3)


@each_kind
def test_an_aliased_column_is_nan_and_changes_nothing(model):
    fit = model("x + I(2 * x) + h + (x | site)")
    without = model("x + h + (x | site)")
    assert np.isnan(fit.coef["I(2 * x)"])
    assert "(1 not defined because of singularities)" in str(fit.summary())
    assert fit.aic == pytest.approx(without.aic, abs=1e-6)
    assert_allclose(
        fit.tidy(conf_int=True).dropna().iloc[:, 1:], without.tidy(conf_int=True).iloc[:, 1:], rtol=1e-3, atol=1e-12
    )
    assert_allclose(fit.predict(DATA[:5], se_fit=True), without.predict(DATA[:5], se_fit=True), rtol=1e-4)


def test_without_overdispersion_theta_is_infinite():
    fit = with_one_warning("theta", glmer_nb, "yes ~ x + offset(log(n)) + (1 | site/g) + (1 | observer)", DATA)
    limit = glmer(fit.formula, DATA, "poisson")
    assert fit.theta == np.inf
    assert fit.loglik == pytest.approx(limit.loglik, abs=1e-6)
    assert_allclose(fit.std_errors, limit.std_errors, rtol=1e-3)


def test_a_fit_that_was_stopped_says_so():
    fit = with_one_warning("did not converge", glmer, "y ~ x + (x | site)", DATA, "poisson", control=Control(maxit=1))
    assert not fit.converged


@pytest.mark.parametrize("rows", [slice(0, 30), slice(30, 70), slice(100, 150), slice(200, 290)], ids=str)
def test_no_fit_is_below_one_that_is_nested_in_it(rows):
    data = DATA[rows]
    growing = ["(1 | observer)", "(z || observer)", "(z | observer)", "(z | observer) + (1 | plot)"]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The fit is singular|.*theta", PoisregWarning)
        fits = [glm("over ~ z", data, "poisson"), *(glmer(f"over ~ z + {terms}", data, "poisson") for terms in growing)]
        fits.append(glmer_nb(fits[-1].formula, data))
    assert (np.diff([fit.loglik for fit in fits]) > -1e-7).all()
