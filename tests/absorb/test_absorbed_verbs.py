"""Every verb of a fit with absorbed factors gives what it gives for the fit with their dummies."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import poisreg
from poisreg import PoisregError, lr_test, newey_west, score_test, wald_test
from tests.absorb.panels import CASES, twins

NAMES = ["x", "z", "gg1", "gg2"]
TERMS = ["x", "z", "g"]


def smaller(fit):
    return fit.update(". ~ . - g")


def of_test(test):
    return [test.statistic, test.p_value, *np.ravel(test.df)]


def numbers(table):
    return table.select_dtypes("number")


def among(matrix):
    return matrix.loc[NAMES, NAMES]


def new_rows(data):
    return data.dropna().iloc[::25].assign(x=0.5, g="g1")


VERBS = {
    "glance": lambda fit, data: fit.glance(),
    "rank": lambda fit, data: fit.rank,
    "summary": lambda fit, data: fit.summary().coefficients.loc[NAMES],
    "pearson": lambda fit, data: fit.summary(dispersion="pearson").coefficients.loc[NAMES],
    "vcov": lambda fit, data: among(fit.vcov()),
    **{kind: lambda fit, data, kind=kind: among(fit.vcov(kind)) for kind in ("HC0", "HC1", "HC2", "HC3")},
    "cluster": lambda fit, data: fit.summary(cluster="site").coefficients.loc[NAMES],
    "cluster-absorbed": lambda fit, data: fit.summary(vcov="HC1", cluster="a").coefficients.loc[NAMES],
    "cluster-two-ways": lambda fit, data: among(fit.vcov(cluster=["a", "site"])),
    "cluster-HC2": lambda fit, data: among(fit.vcov("HC2", cluster="site")),
    "cluster-CR3": lambda fit, data: among(fit.vcov("CR3", cluster="a")),
    "newey-west": lambda fit, data: among(fit.vcov(newey_west(3))),
    "given-matrix": lambda fit, data: fit.summary(vcov=2 * fit.vcov()).coefficients.loc[NAMES],
    "confint": lambda fit, data: fit.confint(NAMES),
    "hypothesis": lambda fit, data: of_test(fit.linear_hypothesis(["x = z", "gg1 = 0.1"], cluster="site")),
    "drop1": lambda fit, data: fit.drop1(TERMS, test="LRT").table,
    "drop1-Rao": lambda fit, data: fit.drop1(TERMS, test="Rao").table,
    "drop1-Wald": lambda fit, data: fit.drop1(TERMS, test="Wald").table,
    "anova-1": lambda fit, data: fit.anova().table.loc[TERMS],
    "anova-2": lambda fit, data: fit.anova(type=2).table.loc[TERMS],
    "add1": lambda fit, data: fit.add1("~ . + v + x:g", test="LRT").table,
    "add1-Rao": lambda fit, data: fit.add1("~ . + v + x:g", test="Rao").table,
    "lr_test": lambda fit, data: of_test(lr_test(smaller(fit), fit)),
    "wald_test": lambda fit, data: of_test(wald_test(smaller(fit), fit, vcov="HC1")),
    "score_test": lambda fit, data: of_test(score_test(smaller(fit), fit)),
    "robust-score": lambda fit, data: of_test(score_test(smaller(fit), fit, cluster="site")),
    "anova-of-two": lambda fit, data: poisreg.anova(smaller(fit), fit).table,
    "fitted": lambda fit, data: fit.fitted,
    "residuals": lambda fit, data: [fit.residuals(kind) for kind in ("deviance", "pearson", "response", "working")],
    "predict": lambda fit, data: fit.predict(type="response", interval="confidence"),
    "predict-new": lambda fit, data: fit.predict(new_rows(data), type="link", se_fit=True),
    "predict-robust": lambda fit, data: fit.predict(new_rows(data), type="response", se_fit=True, cluster="site"),
    "predict-response": lambda fit, data: fit.predict(new_rows(data), interval="prediction"),
    "predict-terms": lambda fit, data: fit.predict(new_rows(data), type="terms", se_fit=True).filter(regex="^[xzg]\\b"),
    "hatvalues": lambda fit, data: fit.hatvalues(),
    "influence": lambda fit, data: [fit.cooks_distance(), fit.rstandard(), fit.rstudent(), fit.dffits()],
    "dfbetas": lambda fit, data: fit.dfbetas()[NAMES],
    "augment": lambda fit, data: fit.augment()[["fitted", "hat", "cooks_distance"]],
    "model_matrix": lambda fit, data: fit.model_matrix()[NAMES],
    "emmeans": lambda fit, data: numbers(fit.emmeans("g").table),
    "emmeans-robust": lambda fit, data: numbers(fit.emmeans("g", cluster="site").table),
    "emmeans-proportional": lambda fit, data: numbers(fit.emmeans("g", weights="proportional").table),
    "emmeans-of-absorbed": lambda fit, data: numbers(fit.emmeans("a").table),
    "pairs": lambda fit, data: numbers(fit.emmeans("g").pairs().table),
    "slopes": lambda fit, data: numbers(fit.slopes(TERMS)),
    "slopes-robust": lambda fit, data: numbers(fit.slopes(TERMS, cluster="site")),
    "slopes-by": lambda fit, data: numbers(fit.slopes("x", by="a")),
    "standardized_rates": lambda fit, data: numbers(fit.standardized_rates("g").table),
    "dispersion_test": lambda fit, data: of_test(fit.dispersion_test()),
    "zero_test": lambda fit, data: of_test(fit.zero_test()),
    "gof_test": lambda fit, data: of_test(fit.gof_test()),
    "count_table": lambda fit, data: numbers(fit.count_table()),
    "simulate": lambda fit, data: fit.simulate(2, seed=1),
    "pickle": lambda fit, data: pickle.loads(pickle.dumps(fit)).predict(new_rows(data), se_fit=True),
}


def outcome(verb, fit, data):
    """The numbers, or the refusal."""
    try:
        return np.asarray(VERBS[verb](fit, data), dtype=float)
    except PoisregError as refusal:
        return str(refusal)
    except AttributeError as absence:
        assert "LinearFit" in str(absence)
        return "lm has no such verb"


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("case", CASES)
def test_a_verb_gives_the_numbers_of_the_dummies(case, verb):
    if (case, verb) == ("interaction", "anova-1"):
        verb = "anova-2"  # a formula puts the interaction of the dummies after the terms, and absorb= before them
    absorbed, dummies, data = twins(case)
    expected = outcome(verb, dummies, data)
    actual = outcome(verb, absorbed, data)
    if isinstance(expected, str):
        assert actual == expected
    else:
        assert not isinstance(actual, str), actual
        assert_allclose(actual, expected, rtol=2e-5, atol=1e-7)
