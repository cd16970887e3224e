"""What a mixed model cannot do is refused, with the cause and what to do instead."""

import dask.dataframe as dd
import numpy as np
import pytest

import poisreg as pr
from poisreg import ArgumentError, DataError, FormulaError, PoisregWarning, glmer, glmer_nb, hurdle, lmer, zeroinfl
from poisreg.errors import LimitError
from tests.r.grouped import grouped

DATA = grouped()


def counts(formula="y ~ x + (1 | site)", data=DATA, family="poisson", **options):
    return glmer(formula, data, family, **options)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"family": None}, ArgumentError, r"needs a family.*lmer\(\)"),
        ({"family": "quasipoisson"}, ArgumentError, r"no likelihood.*glmer_nb\(\)"),
        ({"family": "quasibinomial"}, ArgumentError, "no likelihood.*a random effect for each row"),
        ({"family": "gaussian"}, ArgumentError, r"not gaussian.*lmer\(\)"),
        ({"family": "Gamma"}, ArgumentError, "not Gamma"),
        ({"formula": "y ~ x"}, FormulaError, r"no random term.*use glm\(\)"),
        ({"formula": "y ~ (1 | sit)"}, DataError, "Did you mean 'site'"),
        ({"formula": "y ~ (x + I(2 * x) | site)"}, DataError, r"I\(2 \* x\) is a combination of \(Intercept\), x"),
        ({"formula": "y ~ (0 + I(0 * x) | site)"}, DataError, "is 0 in the rows used"),
        ({"formula": "y ~ (1 | sitem)", "na_action": "fail"}, DataError, "sitem is missing in rows 4, 27"),
        ({"formula": "hit ~ (1 | row)", "family": "binomial"}, DataError, "Each group of row is a single row"),
        ({"subset": "site == 's03'"}, DataError, r"site has only one level in the rows used \('s03'\)"),
        ({"data": DATA.assign(site=DATA.observer * 1000 + 2**60)}, DataError, "too long to tell apart"),
        ({"nagq": 0}, ArgumentError, "nagq must be a whole number from 1"),
        ({"nagq": 2.5}, ArgumentError, "nagq must be a whole number"),
        ({"nagq": True}, ArgumentError, "nagq must be a whole number"),
        ({"formula": "y ~ (x | site)", "nagq": 5}, ArgumentError, "needs a single random effect"),
        ({"formula": "y ~ (1 | site/plot)", "nagq": 5}, ArgumentError, "needs a single random effect"),
        ({"nAGQ": 5}, ArgumentError, "Did you mean 'nagq'"),
        ({"vcov": "HC1"}, ArgumentError, "no robust errors"),
        ({"cluster": "site"}, ArgumentError, r"no robust errors.*glm\(\) with cluster="),
        ({"formula": "y ~ (factor(row %% 31) | site)"}, LimitError, "31"),
    ],
)
def test_glmer_refuses(options, error, message):
    with pytest.raises(error, match=message):
        counts(**options)


@pytest.mark.parametrize(
    ("function", "formula", "options", "message"),
    [
        (glmer_nb, "over ~ x", {}, r"use glm_nb\(\)"),
        (glmer_nb, "over ~ (1 | site)", {"theta": 2}, r"glmer\(\) with negative_binomial\(theta\)"),
        (lmer, "level ~ x", {}, r"use lm\(\)"),
        (lmer, "level ~ (1 | site)", {"family": "poisson"}, r"It belongs to glmer\(\)"),
        (lmer, "level ~ (1 | site)", {"reml": "no"}, "reml must be True or False"),
        (lmer, "level ~ (1 | site)", {"exposure": "t"}, "no meaning under the identity link"),
        (lmer, "level ~ (1 | row)", {}, "cannot be told from the residual"),
        (lmer, "I(2 * x) ~ x + (1 | site)", {}, "fixed effects fit the response exactly"),
        (zeroinfl, "zi ~ x | (1 | site)", {}, "count part only"),
        (hurdle, "zi ~ x + (1 | row)", {}, "Keep it in the count part"),
    ],
)
def test_the_other_functions_refuse(function, formula, options, message):
    with pytest.raises(pr.PoisregError, match=message):
        function(formula, DATA, **options)


@pytest.mark.parametrize("function", [counts, glmer_nb, lmer, zeroinfl, hurdle])
def test_a_dask_frame_is_refused_before_it_is_read(function):
    def unreadable(partition):
        raise AssertionError("A partition was read.")

    frame = dd.from_pandas(DATA, npartitions=2)
    with pytest.raises(ArgumentError, match=r"needs all rows in memory.*compute\(\)"):
        function("y ~ x + (1 | site)", frame.map_partitions(unreadable, meta=frame._meta))


def test_two_large_crossed_groupings_are_refused():
    levels = 10_001
    rows = np.arange(2 * levels)
    data = {"y": rows % 3, "a": rows // 2, "b": rows % levels}
    with pytest.raises(LimitError, match=r"10,001 random effects cross.*\(1 \| a/b\)"):
        counts("y ~ (1 | a) + (1 | b)", data)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda fit: fit.predict({"x": 0}), 'needs site in the new rows. Use random="zero"'),
        (lambda fit: fit.predict({"x": 0, "site": "s99"}), "has not seen.*'s99'.*random=\"average\""),
        (lambda fit: fit.predict(random="new"), "random must be"),
        (lambda fit: fit.predict(re_form=None), 'Write random="zero"'),
        (lambda fit: fit.predict(allow_new_levels=True), 'has not seen, write random="zero"'),
        (lambda fit: fit.simulate(random="average"), "random must be"),
        (lambda fit: fit.summary(cluster="site"), "no robust errors"),
        (lambda fit: fit.summary(dispersion="pearson"), r"no dispersion=.*glmer_nb\(\)"),
        (lambda fit: fit.drop1(test="F"), '"LRT" and "Wald"'),
        (lambda fit: fit.varcorr(conf_int=True, level=95), "level"),
        (lambda fit: fit.update(". ~ . - (1 | site)"), r"use glm\(\)"),
        (lambda fit: fit.fixef, r"Write fit\.coef"),
        (lambda fit: pr.anova(fit, counts("y ~ x + (1 | observer)")), r"not nested.*compare\(\)"),
        (lambda fit: pr.anova(fit, counts("y ~ x + (1 | sitem)")), "different rows"),
        (lambda fit: pr.anova(fit, fit.update(". ~ . + z", nagq=9)), "nagq=1 and nagq=9"),
        (lambda fit: pr.score_test(fit, fit.update(". ~ . + z")), r"no score test. Use lr_test\(\)"),
        (lambda fit: pr.wald_test(fit, fit.update(". ~ . + (1 | observer)")), r"of a variance.*lr_test\(\)"),
    ],
)
def test_a_fit_refuses(use, message):
    with pytest.raises(pr.PoisregError, match=message):
        use(counts())


def test_a_new_combination_of_known_levels_is_an_unseen_group():
    fit = counts("y ~ (1 | site:plot)", subset="!(site == 's20' & plot == 'east')")
    with pytest.raises(DataError, match="has not seen, such as 's20:east'"):
        fit.predict({"site": "s20", "plot": "east"})


def test_an_empty_cell_leaves_no_test_of_type_3():
    fit = lmer("level ~ g * h + (1 | site)", DATA, subset="!(g == 'c' & h == 'q')")
    with pytest.raises(ArgumentError, match=r"no test of type 3\. Use type=2"):
        fit.anova()
    assert fit.anova(type=2).table["NumDF"].tolist() == [2, 1, 1]


def test_the_advice_on_fractions_names_nothing_that_a_mixed_model_refuses():
    with pytest.warns(PoisregWarning, match=r"not a whole number.*use lmer\(\), or glm\(\) with cluster=\.$"):
        counts("y + 0.5 ~ x + (1 | site)")


@pytest.mark.parametrize(
    ("typed", "message"), [("s10 ", "only by case or spaces"), ("S10", "only by case"), ("", "missing")]
)
def test_a_mistyped_group_is_pointed_out(typed, message):
    sites = DATA.site.astype(str)
    with pytest.warns(PoisregWarning, match=f"site has .*{message}"):
        counts(data=DATA.assign(site=sites.mask(DATA.row == 0, typed)))
