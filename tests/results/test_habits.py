"""A habit from R or statsmodels gets a pointer, and no suggestion changes the meaning."""

import copy
import re
import traceback

import pytest

import poisreg as pr
from poisreg.habits import members
from poisreg.habits.spelling import name_meant

DATA = pr.datasets.load("insurance")
NAMES = {
    "pr": pr,
    "d": DATA,
    "f": "Claims ~ District + Age",
    "fit": pr.glm("Claims ~ District + Age", DATA, "poisson", exposure="Holders"),
    "linear": pr.lm("Claims ~ Holders", DATA),
    "two_part": pr.hurdle("Sa ~ W", pr.datasets.load("crabs")),
}


def refusal(code):
    """The last line of the traceback, to which Python may add a guess of its own."""
    with pytest.raises(pr.PoisregError) as caught:
        eval(code, dict(NAMES))
    return traceback.format_exception(caught.value)[-1]


@pytest.mark.parametrize(
    ("code", "pointer"),
    [
        ("fit.coefficients", "Write fit.coef"),
        ("fit.params", "Write fit.coef"),
        ("fit.logLik", "Write fit.loglik."),
        ("fit.Anova", "fit.anova(type=2)"),
        ("fit.fittedvalues", "Write fit.fitted."),
        ("fit.fit()", "leave out .fit()"),
        ("fit.sumary", "Did you mean 'summary'?"),
        ("fit.theta", "Only negative binomial models"),
        ("fit.rsquared", "other kinds of fit: LinearFit"),
        ("linear.rsquared", "Write fit.r_squared."),
        ("two_part.hat", "other kinds of fit: GlmFit"),
        ("fit.summary().as_latex()", "Write .to_latex()."),
        ("fit.gof_test().pvalue", "'p_value'"),
        ("fit.emmeans('Age').contrast()", "Write .pairs()."),
        ("pr.AIC(fit)", "Write fit.aic."),
        ("pr.summary(fit)", "Write fit.summary()."),
        ("pr.Anova(fit)", "fit.anova(type=2)"),
        ("pr.vcovHC(fit)", 'fit.vcov("HC3")'),
        ("pr.lrtest", "Write lr_test."),
        ("pr.VarCorr(fit)", "Write fit.varcorr()."),
        ("pr.ols", "Write lm("),
        ("pr.families.Poisson()", 'family="poisson"'),
        ("pr.glm(f, 'poisson', d)", "data comes before the family"),
        ("pr.glm(f, pr.poisson, data=d)", "data comes before the family"),
        ("pr.glm(f, d, 'negbin')", "glm_nb()"),
        ("pr.glm(f, d, 'poisson(link=sqrt)')", "a call, and not text"),
        ("pr.glm(f, d, 'poisson', cluster='~District')", 'cluster="District"'),
        ("pr.glm(f, d, 'poisson', vcov='~District')", 'cluster="District"'),
        ("pr.glm(f, d, 'poisson', weights='~Holders')", 'weights="Holders"'),
        ("pr.glm(f, d, 'poisson', cluster=True)", 'cluster="firm"'),
        ("pr.glm(f, d, 'poisson', cov_type='HC0')", "vcov="),
        ("pr.glm(f, d, 'poisson', maxiter=5)", "Control(maxit=50)"),
        ("pr.Control(maxiter=5)", "Control() has no argument maxiter. Write maxit=."),
        ("pr.negative_binomial(alpha=2)", "theta=, which is 1 / alpha"),
        ("fit.confint(alpha=0.1)", "1 - alpha"),
        ("fit.vcov(type='HC3')", 'vcov("HC3")'),
        ("fit.summary(vcov='HAC')", "newey_west("),
        ("fit.anova(fit)", "anova(small, large)"),
        ("fit.emmeans('~ Age | District')", 'by="b"'),
        ("fit.linear_hypothesis('District[T.2] = 0')", "District2"),
        ("pr.saveRDS", "fit.save("),
        ("pr.readRDS", "load("),
        ("pr.glmer(f + ' + (1 | Group)', d, 'nbinom2')", "glmer_nb()"),
        ("pr.glmer(f + ' + (1 | Group)', d, 'poisson', dist='negbin')", "glmer_nb()"),
        ("fit.predict(d, exposure=1)", "its column in newdata="),
        ("fit.predict(d.drop(columns='Holders'))", "set Holders to 1 for rates"),
        ("fit.evaluate(d.drop(columns='Holders'))", "the fit's exposure"),
        ("fit.update(family=pr.poisson('sqrt')).predict(d.drop(columns='Holders'))", "the fit's exposure"),
        ("pr.glm(f + ' + offset(log(Holders))', d, 'poisson').predict(d[['District', 'Age']])", "the fit's exposure"),
        ("pr.glm(f, d, 'poisson', offset='log(Holders / 2)').predict(d[['District', 'Age']])", "offset is log(Holders"),
    ],
)
def test_a_habit_gets_a_pointer(code, pointer):
    assert pointer in refusal(code)


@pytest.mark.parametrize(
    "code",
    [
        "fit.summary(vcov='HAC')",
        "fit.summary(vcov='HC4')",
        "pr.glm(f, d, 'multinomial')",
        "pr.glm(f, d, 'betabinomial')",
        "pr.glm(f, d, 'quasinegbin')",
        "pr.binomial('loglog')",
        "pr.zeroinfl(f, d, link='log')",
        "pr.zeroinfl(f, d, dist='nbinom1')",
        "pr.zeroinfl(f, d, ziformula='~ 1')",
        "pr.glm('Claims ~ lag(Holders)', d, 'poisson')",
        "pr.glm('Claims ~ i(Age)', d, 'poisson')",
        "fit.confint('District1')",
        "fit.predict(d.assign(Age='>25'))",
        "fit.pvalues",
        "fit.dfbeta",
        "fit.qaic",
    ],
)
def test_nothing_of_another_meaning_is_suggested(code):
    assert "Did you mean" not in refusal(code)


@pytest.mark.parametrize(
    ("name", "known", "meant"),
    [
        ("Poison", ["poisson", "quasipoisson"], "poisson"),
        ("quasi-poisson", ["poisson", "quasipoisson"], "quasipoisson"),
        ("lgo", ["log", "log2"], "log"),
        ("resp", ["response", "link"], "response"),
        ("Area", ["log(Area)", "Elevation"], "log(Area)"),
        ("tension[T.M]", ["tensionM", "tensionH"], "tensionM"),
        ("Intercept", ["(Intercept)"], "(Intercept)"),
        ("Zürik", ["Zürich", "Zug"], None),
        ("female", ["male"], None),
        ("treated", ["untreated"], None),
        ("tensionL", ["tensionM", "tensionH"], None),
        ("tension", ["tensionM", "tensionH"], None),
        ("2021", ["2020"], None),
        ("1.5", ["15"], None),
        ("<25", [">25"], None),
        ("AAA", ["AA", "B"], None),
        ("Stage III", ["Stage II"], None),
        ("", ["x"], None),
    ],
)
def test_only_a_slip_is_mended(name, known, meant):
    assert name_meant(name, known) == meant


def test_every_pointer_names_members_that_some_fit_has():
    named = re.findall(r"\bfit\.(\w+)", " ".join([*members.OF_A_FIT.table.values(), *members.FUNCTIONS.table.values()]))
    assert [name for name in named if not hasattr(pr.GlmFit, name) and not hasattr(pr.LinearFit, name)] == []


def test_python_can_still_probe_for_names():
    fit = NAMES["fit"]
    assert not any(hasattr(owner, name) for owner in (fit, fit.summary(), pr) for name in ("params", "__array__"))
    assert copy.deepcopy(fit).aic == fit.aic
