"""Fits with nothing left over, aliased terms, and the less usual uses of each method."""

from tests.r.calls import Call
from tests.r.case import Case
from tests.r.fits import GLMS, REGRESSIONS, glm_call, on


def _edges():
    calls = {
        "saturated": glm_call("I(y + 1) ~ poly(x, 6)", "poisson()"),
        "saturated-scaled": glm_call("size ~ poly(x, 6)", 'Gamma("log")'),
        "saturated-lm": Call("lm", "level ~ poly(x, 6)"),
        "empty": glm_call("y ~ 0 + offset(log(4 * t))", "poisson()"),
        "empty-scaled": glm_call("level ~ 0", "gaussian()"),
        "empty-lm": Call("lm", "level ~ 0"),
        "no-null": glm_call("size ~ 0 + u", "Gamma()"),
        "one-df": glm_call("y ~ x + z + u + t + v", "quasipoisson()"),
        "one-df-lm": Call("lm", "level ~ x + z + u + t + v"),
    }
    for name, call in calls.items():
        options = {"kind": "text", "data": "few", "call": call}
        yield Case(f"{name}/summary", "summary(noiseless(fit))", "fit.summary()", **options)
        yield Case(f"{name}/print", "narrow(noiseless(fit))", "fit", **options)
    wide = Call("lm", "I(level / 100) ~ poly(x, 8)", {"subset": "u > 2.8"})
    yield Case("wide-residuals", "summary(fit)", "fit.summary()", "text", call=wide)
    code = "print(summary(fit), show.residuals = TRUE)", "fit.summary(show_residuals=True)"
    yield Case("one-df/residuals", *code, "text", data="few", call=calls["one-df"])


def _awkward_designs():
    calls = {
        "aliased": glm_call("y ~ x + g + I(2 * x) + h", "poisson()"),
        "aliased-lm": Call("lm", "level ~ x + g + I(2 * x) + h"),
        "empty-cell": glm_call("y ~ g * h", "poisson()", subset='g != "c" | h != "q"'),
        "empty-cell-lm": Call("lm", "level ~ g * h", {"subset": 'g != "c" | h != "q"'}),
        "three-way": glm_call("over ~ g * h * x", "quasipoisson()"),
        "nested": glm_call("y ~ g / x + h", "poisson()"),
        "lone-row": glm_call("y ~ x + I(z == max(z))", "poisson()"),
        "lone-row-lm": Call("lm", "level ~ x + I(z == max(z))"),
        "offset-lm": Call("lm", "level ~ x + g", {"offset": "u"}),
    }
    for name, call in calls.items():
        test = "F" if call.function == "lm" else "LRT"
        for label, r, python in (
            ("anova", "anova(fit)", "fit.anova()"),
            ("anova-2", "car::Anova(fit)", "fit.anova(type=2)"),
            ("drop1", f'drop1(fit, test = "{test}")', f'fit.drop1(test="{test}")'),
            ("add1", f'add1(fit, ~ . + I(3 * x) + v, test = "{test}")', f'fit.add1("~ . + I(3 * x) + v", "{test}")'),
            *[("step", "invisible(step(fit))", "printed(fit.step)")] * (name != "three-way"),
        ):
            yield Case(f"{name}/tables/{label}", r, python, "text", call=call)
        yield Case(
            f"{name}/highest-row",
            "row <- which.max(round(hatvalues(fit), 9))\n"
            "lapply(c(hatvalues, cooks.distance, rstandard, rstudent, dffits), function(f) f(fit)[row])",
            "row = fit.hatvalues().round(9).idxmax()\n"
            "[f()[row] for f in (fit.hatvalues, fit.cooks_distance, fit.rstandard, fit.rstudent, fit.dffits)]",
            call=call,
        )


def _separation():
    """In the limit, the other coefficients are those of the fit without the separated rows."""
    for link in ("logit", "probit", "cloglog", "cauchit"):
        whole = glm_call('I(hit * (g != "c")) ~ x + g', f'binomial("{link}")')
        yield Case(
            f"separation/{link}",
            f'fit <- glm(hit ~ x + g, binomial("{link}"), d, subset = g != "c", control = tight)\n'
            "c(coef(fit), -Inf, fit$deviance)",
            f"fit = {whole.python}; [fit.coef, fit.deviance]",
            rtol=1e-4,  # the stopping rule of 1e-8 in the deviance leaves its square root in the estimates
            warns="Separation in g",
        )


def _separated_dispersion():
    whole = glm_call('I(over * (g != "c")) ~ x + g', "quasipoisson()")
    yield Case(
        "separation/dispersion",
        'fit <- glm(over ~ x + g, quasipoisson, d, subset = g != "c", control = tight)\n'
        'list(summary(fit)$dispersion, coef(summary(fit))["x", ], drop1(fit, test = "F")["x", 3:4])',
        f"fit = {whole.python[:-1]}, control=Control(epsilon=1e-13))\n"
        '[fit.dispersion, fit.summary().coefficients.loc["x"], fit.drop1(test="F").table.loc["x"].iloc[-2:]]',
        warns="Separation in g",
    )


def _exposure_under_other_links():
    """A mean of t * linkinv(eta) for the count is a mean of linkinv(eta) for the rate, with weights t."""
    for family in ('poisson("identity")', 'poisson("sqrt")', 'quasipoisson("identity")'):
        yield Case(
            f"exposure/{family}",
            f"fit <- glm(claims / t ~ x + g, {family}, d, weights = t, control = tight)\n"
            "list(coef(summary(fit)), fit$deviance, fit$null.deviance, head(d$t * fitted(fit)),\n"
            '  head(residuals(fit, "pearson")), head(hatvalues(fit)), diag(sandwich::vcovCL(fit, d$firm)))',
            f'fit = glm("claims ~ x + g", d, {family}, exposure="t", control=Control(epsilon=1e-13))\n'
            "[fit.summary().coefficients, fit.deviance, fit.null_deviance, fit.fitted[:6],"
            ' fit.residuals("pearson")[:6], fit.hatvalues()[:6], np.diag(fit.vcov(cluster="firm"))]',
            rtol=1e-5,  # the two start from different means, and stop within the square root of epsilon
        )


def _given_dispersion():
    for name, r, python in (
        ("summary", "summary(fit, dispersion = 2.5)", "fit.summary(dispersion=2.5)"),
        (
            "anova",
            'anova(fit, dispersion = 2.5, test = "Chisq")',
            'fit.anova(dispersion=2.5, test="Chisq")',
        ),
        ("anova-default", "anova(fit, dispersion = 2.5)", "fit.anova(dispersion=2.5)"),
        ("drop1", 'drop1(fit, scale = 2.5, test = "LRT")', 'fit.drop1(dispersion=2.5, test="LRT")'),
    ):
        yield from on("poisson quasi gamma", f"dispersion-{name}", r, python, "table" if name == "drop1" else "text")
    code = (
        "predict(fit, d[1:2, ], se.fit = TRUE, dispersion = 2.5)[1:2]",
        "fit.predict(d[:2], se_fit=True, dispersion=2.5)",
    )
    yield from on("poisson gamma", "dispersion-predict", *code)


def _without_deviance():
    """Tables in which theta, or a second part, is estimated anew."""
    for fits, refit, without_g, only_one in (
        ("nb", "update(fit, {})", "over ~ x", "over ~ g"),
        ("zeroinfl hurdle", "polished(with_formula(fit, {}))", "zi ~ x | z", "zi ~ g | z"),
    ):
        gains = f"2 * (c(logLik(fit)) - sapply(list({refit.format(only_one)}, {refit.format(without_g)}), logLik))"
        for number in (2, 3):
            yield from on(fits, f"anova-{number}", gains, f'fit.anova(type={number}).table["LR Chisq"][:2]')
    yield from on(
        "nb",
        "anova-1",
        "diff(sapply(c(. ~ 1, . ~ x, . ~ .), function(formula) update(fit, formula)$twologlik))",
        'fit.anova().table["LRT"][1:]',
    )
    yield from on("nb", "anova-Wald", 'car::Anova(fit, test = "Wald")', 'fit.anova(type=2, test="Wald")', "table")
    yield from on(
        "nb",
        "add1",
        "large <- update(fit, . ~ . + h); c(AIC(large), large$twologlik - fit$twologlik)",
        'fit.add1("~ . + h", test="LRT").table.loc["h", ["AIC", "LRT"]]',
    )
    yield from on(
        "nb",
        "score",
        "small <- update(fit, . ~ x); chi_square(rao(small, fit), 2)",
        'figures(score_test(fit.update(". ~ x"), fit))',
    )
    yield from on(
        "zeroinfl hurdle",
        "profile-height",
        "rep(qchisq(0.95, 1), 2)",
        '[2 * (fit.loglik - fit.update(f"zi ~ g + offset({end} * x) | z").loglik) for end in fit.confint(1).iloc[0]]',
    )
    yield from on(
        "zeroinfl hurdle",
        "predict-error",
        "at <- function(p) predict(moved(fit, p), d[1:3, ]); J <- numDeriv::jacobian(at, parameters_of(fit))\n"
        "sqrt(diag(J %*% fit$whole_vcov %*% t(J)))",
        'fit.predict(d[:3], se_fit=True)["se_fit"]',
    )
    yield from on(
        "zeroinfl hurdle",
        "count-table",
        'list(tabulate(d$zi + 1)[1:5], colSums(predict(fit, type = "prob"))[1:5])',
        'fit.count_table()[["observed", "expected"]][:5]',
    )


def _other_uses():
    yield from on(
        f"{REGRESSIONS} hurdle",
        "predict-missing",
        'predict(fit, transform(d[1:5, ], x = xm, g = gm), type = "response")',
        'fit.predict(d.assign(x=d.xm, g=d.gm)[:5], type="response")',
    )
    yield from on(
        f"{GLMS} lm",
        "augment",
        'broom::augment(fit, type.predict = "response")[1:3, c(".fitted", ".hat", ".cooksd", ".std.resid")]',
        'fit.augment()[["fitted", "hat", "cooks_distance", "rstandard"]][:3]',
    )
    yield from on(
        "poisson lm",
        "vif-table",
        "car::vif(update(fit, . ~ . * h + o))",
        'fit.update(". ~ . * h + o").vif()',
        "table",
    )
    code = "invisible(step(lm(level ~ ., d[c('level', 'x', 'z', 'g')])))"
    yield Case("step-dot", code, "printed(lm('level ~ .', d[['level', 'x', 'z', 'g']]).step)", "text")
    code = "drop1(lm(level ~ ., d[c('level', 'x', 'g')]))", "lm('level ~ .', d[['level', 'x', 'g']]).drop1()"
    yield Case("drop1-dot", *code, "text")
    yield from on(
        "poisson lm",
        "anova-same-df",
        "anova(fit, update(fit, . ~ g + x))",
        'anova(fit, fit.update(". ~ g + x"))',
        "text",
    )
    yield from on(
        "gamma lm",
        "emmeans-crossed",
        'm <- emmeans::emmeans(update(fit, . ~ log(u) * h + g + o), c("h", "o"), type = "response", offset = 0)\n'
        "last_columns(confint(m, level = 0.9), c(5, 4, 2, 1))",
        'fit.update(". ~ log(u) * h + g + o").emmeans(["h", "o"], level=0.9).table.iloc[:, -4:]',
    )
    yield from on(
        "poisson lm",
        "emmeans-robust",
        'm <- emmeans::emmeans(fit, "g", type = "response", offset = 0, vcov. = sandwich::vcovHC(fit, "HC3"))\n'
        "last_columns(confint(m), c(5, 4, 2, 1))",
        'fit.emmeans("g", vcov="HC3").table.iloc[:, -4:]',
    )
    yield from on(
        "poisson",
        "likelihood-at",
        "f <- function(b) sum(dpois(d$claims, d$t * exp(model.matrix(fit) %*% b), TRUE)); b <- c(1, 0.1, 0.2, -0.3)\n"
        "list(f(b), numDeriv::grad(f, b), -round(numDeriv::hessian(f, b), 6))",
        "[f([1, 0.1, 0.2, -0.3]) for f in (fit.loglik_at, fit.score, fit.information)]",
    )


def corner_cases():
    for group in (
        _edges,
        _awkward_designs,
        _separation,
        _separated_dispersion,
        _exposure_under_other_links,
        _given_dispersion,
        _without_deviance,
        _other_uses,
    ):
        yield from group()
