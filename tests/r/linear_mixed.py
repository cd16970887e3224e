"""Linear mixed models, against lme4 and lmerTest."""

from dataclasses import dataclass

from tests.r.calls import Call, r_option
from tests.r.case import Case


@dataclass
class LmerCall(Call):
    @property
    def r(self):
        options = (r_option(name, value) for name, value in self.options.items() if name != "reml")
        method = "REML = TRUE" if self.options.get("reml", True) else "REML = FALSE"
        return f"lmerTest::lmer({', '.join([self.formula, 'data = d', method, *options, 'control = tight_lmer()'])})"


def _lmer(terms, **options):
    return LmerCall("lmer", f"level ~ {terms}", options)


_MODELS = {
    "intercept": _lmer("x + soil + (1 | site)"),
    "slope": _lmer("x + h + (x | site)"),
    "ml": _lmer("x * h + (x | site)", reml=False),
    "uncorrelated": _lmer("x + g + (x || site)"),
    "factor-slope": _lmer("x + g + (g | site)"),
    "split-plot": _lmer("soil * g + x + (1 | site/g)"),
    "three-way": _lmer("soil * h * x + (x | site) + (1 | observer)"),
    "crossed": _lmer("g * h + poly(x, 2) + (1 | observer) + (1 | site) + (1 | site:plot)"),
    "nested-fixed": _lmer("soil / h + x:g + (1 | site)"),
    "no-intercept": _lmer("0 + g + x + (1 | site)"),
    "contrasts": _lmer("g * soil + (1 | site)", contrasts={"g": "contr.sum", "soil": "contr.helmert"}),
    "weights": _lmer("x * g + (x | site)", weights="v"),
    "weights-ml": _lmer("x + (1 | site/plot)", weights="v", reml=False),
    "offset": _lmer("x + h + (1 | site)", offset="z / 2", subset="u > 1"),
    "missing": _lmer("g + xm + (xm | sitem)"),
}
_ALL = " ".join(_MODELS)


def _on(models, name, r, python, kind="numbers", rtol=1e-5, **options):
    for model in models.split():
        yield Case(f"lmer-{model}/{name}", r, python, kind, rtol, "grouped", _MODELS[model], **options)


def _printouts():
    # R breaks a long formula, and does not mention missing rows.
    plain = " ".join(model for model in _MODELS if model not in ("crossed", "missing"))
    yield from _on(plain, "summary", "lme4_text(print(summary(fit), correlation = FALSE))", "fit.summary()", "layout")
    yield from _on(plain, "print", "lme4_text(narrow(fit))", "fit", "text")
    yield from _on(_ALL, "VarCorr", "lme4::VarCorr(fit)", "fit.varcorr()", "text")
    yield from _on(
        "slope ml", "correlation", "lme4_text(print(summary(fit)))", "fit.summary(correlation=True)", "layout"
    )
    yield from _on("intercept split-plot three-way", "anova", "anova(fit)", "fit.anova()", "layout")
    yield from _on("intercept ml split-plot", "drop1-F", "drop1(fit)", 'fit.drop1(test="F")', "layout")
    yield from _on(
        "intercept ml split-plot",
        "drop1",
        'drop1(lme4::refitML(as(fit, "lmerMod")), test = "Chisq")',
        'fit.drop1(test="Chisq")',
        "text",
    )


def _estimates():
    yield from _on(
        _ALL, "coefficients", "coef(summary(fit))[, 1:4]", "fit.summary().coefficients.iloc[:, :4]", "table", 1e-4
    )
    yield from _on(
        _ALL,
        "figures",
        "c(logLik(fit), AIC(fit), BIC(fit), sigma(fit), nobs(fit), df.residual(fit))",
        "[fit.loglik, fit.aic, fit.bic, fit.sigma, fit.nobs, fit.df_residual]",
        rtol=1e-6,
    )
    yield from _on(
        "slope uncorrelated factor-slope crossed weights",
        "variances",
        'as.data.frame(lme4::VarCorr(fit))[c("vcov", "sdcor")]',
        'fit.varcorr().table[["vcov", "sdcor"]]',
        rtol=1e-4,
    )
    yield from _on(
        "intercept slope split-plot crossed weights",
        "ranef",
        "effects <- as.data.frame(lme4::ranef(fit))\nlist(effects$condval + 10, effects$condsd)",
        'effects = fit.ranef()\n[effects["estimate"] + 10, effects["std_error"]]',
    )
    for kind in ("response", "pearson"):
        code = f'residuals(fit, "{kind}")[1:8]', f'fit.residuals("{kind}")[:8]'
        yield from _on("slope weights offset missing", kind, *code, "table", 1e-4)


def _f_tests():
    # For `soil / h` lmerTest tests the soils at the first level of h alone, so its answer changes with that level.
    not_nested = _ALL.replace("nested-fixed", "")
    for number, models in {1: _ALL, 2: not_nested, 3: not_nested}.items():
        code = f"anova(fit, type = {number})", f"fit.anova(type={number})"
        yield from _on(models, f"anova-{number}", *code, "table", 1e-4)
    crossed = "update(fit, level ~ soil * h + x:g + (1 | site))"
    code = f"anova({crossed}, type = 3)['soil', ]", 'fit.anova(type=3).table.loc["soil"]'
    yield from _on("nested-fixed", "anova-3", *code, rtol=1e-4)


def _predictions():
    new = "new <- d[c(5, 60, 200, 333), ]\nnew$x <- new$x + 0.5\n"
    rows = "d.iloc[[4, 59, 199, 332]].assign(x=lambda rows: rows.x + 0.5)"
    one_term = "intercept slope ml weights"
    several_terms = "split-plot three-way crossed weights-ml"
    for random, form, models in (
        ("fitted", "NULL", one_term),
        ("zero", "NA", f"{one_term} {several_terms}"),
        ("average", "NA", f"{one_term} {several_terms}"),
    ):
        yield from _on(
            models,
            f"predict-{random}",
            f"{new}predict(fit, new, se.fit = TRUE, re.form = {form})",
            f'fit.predict({rows}, se_fit=True, random="{random}")[["fit", "se_fit"]]',
        )
    yield from _on(
        f"{one_term} {several_terms}",
        "own-rows",
        "list(fitted(fit)[1:10], joint_errors(fit, 1:10))",
        'fit.predict(se_fit=True)[["fit", "se_fit"]][:10]',
    )


def _profiles():
    """From glmmTMB's likelihood, since lme4's limits come from splines, and with weights are wrong."""
    variances = 'fit.varcorr(conf_int=True).table[["conf_low", "conf_high"]].T'
    for model, of_variances in {
        "intercept": "exp(held(1))",
        "uncorrelated": "exp(held(1:2))",
        "slope": "exp(held(1:2)), as_correlation(held(3))",
        "split-plot": "exp(held(1:2))",
        "weights": "exp(held(1:2)), as_correlation(held(3))",
    }.items():
        precision = ", dispformula = ~ offset(-log(v) / 2)" if model == "weights" else ""
        r = f"ml <- laplace({_MODELS[model].formula}, d, gaussian{precision})\n"
        r += 'held <- function(places, name = "theta") sapply(places, held_limits, fit = ml, name = name)\n'
        yield from _on(model, "confint", f'{r}held(1:3, "beta")', "fit.confint().iloc[:3].T", rtol=1e-4)
        code = f'{r}c({of_variances}, exp(held(1, "betadisp")))'
        yield from _on(model, "variance-limits", code, variances, rtol=1e-4)
    yield from _on("offset", "lme4-limits", "t(confint(fit))", f"[{variances}, fit.confint().T]", rtol=1e-3)


def _comparisons():
    """R's p-value for a variance ignores the boundary, so only those of fixed effects are compared with its."""
    r = "small <- update(fit, . ~ . - h)\nlarge <- update(fit, . ~ . + g * z)\n"
    python = 'small = fit.update(". ~ . - h")\nlarge = fit.update(". ~ . + g * z")\n'
    yield from _on(
        "slope offset",
        "anova-of-fits",
        f"{r}anova(small, fit, large)",
        f"{python}anova(small, fit, large).table",
        rtol=1e-4,
    )
    yield from _on(
        "slope",
        "anova-of-variances",
        "small <- update(fit, level ~ x + h + (1 | site))\napart <- update(fit, level ~ x + h + (x || site))\n"
        "table <- anova(small, apart, fit)\n"
        "list(table[1:7], NA, boundary_p(table$Chisq[2], 1), table[3, 8])",
        'anova(fit.update("level ~ x + h + (1 | site)"), fit.update("level ~ x + h + (x || site)"), fit).table',
        rtol=1e-4,
    )
    yield from _on(
        "intercept",
        "against-lm",
        "statistic <- anova(fit, lm(level ~ x + soil, d))$Chisq[2]\nc(statistic, 1, boundary_p(statistic, 1))",
        'figures(lr_test(lm("level ~ x + soil", d), fit))',
    )


def linear_mixed_cases():
    for group in (_printouts, _estimates, _f_tests, _predictions, _profiles, _comparisons):
        yield from group()
