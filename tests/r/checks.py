"""What is compared on each model."""

from tests.r.case import Case
from tests.r.models import MODELS

_CHECKS = []
_REGRESSIONS = "glm lm glm_nb"
_ALL = f"{_REGRESSIONS} two-part"
_ITERATED = 1e-5  # R's theta, and its numerical derivatives, are good to about this
# R's score statistics lag one iteration behind its estimates, which shows unless it converges fully.
R_TIGHT, TIGHT = "fit <- update(fit, control = tight)\n", "fit = fit.update(control=Control(epsilon=1e-13))\n"


def check(name, on, r, python, kind="numbers", *, needs="", skip="", **options):
    """For the models with a tag in `on`, every tag in `needs` and none in `skip`."""
    _CHECKS.append((set(on.split()), set(needs.split()), set(skip.split()), Case(name, r, python, kind, **options)))


def deep(name, on, r, python, kind="numbers", **options):
    check(name, on, r, python, kind, needs="deep", **options)


def model_cases():
    for model in MODELS:
        for on, needs, skip, case in _CHECKS:
            if model.tags & on and needs <= model.tags and not model.tags & skip:
                rtol = max(case.rtol, _ITERATED) if model.tags & {"glm_nb", "two-part"} else case.rtol
                r = f"fit <- polished(fit)\n{case.r}" if "two-part" in model.tags else case.r
                yield case._replace(name=f"{model.name}/{case.name}", r=r, data=model.data, call=model.call, rtol=rtol)


# The fit
check("summary", _ALL, "summary(fit)", "fit.summary()", "text")
check("print", "deep aliased no-terms na_action", "narrow(fit)", "fit", "text")
check("print", "two-part", "narrow(fit)", "fit", "text")
deep("correlation", "lm", "summary(fit, correlation = TRUE)", "fit.summary(correlation=True)", "text")
check(
    "long-summary",
    "glm",
    "print(summary(fit, correlation = TRUE), show.residuals = TRUE)",
    "fit.summary(correlation=True, show_residuals=True)",
    "text",
    needs="additive",
)
check("coef", _ALL, "coef(fit)", "fit.coef", "table")
check("errors", _ALL, "sqrt(diag(vcov(fit)))", "fit.std_errors")
check("likelihood", _ALL, "c(logLik(fit), AIC(fit), fit$df.residual)", "[fit.loglik, fit.aic, fit.df_residual]")
check(
    "deviances",
    "glm glm_nb",
    "c(fit$deviance, fit$null.deviance, fit$df.null, nobs(fit), summary(fit)$dispersion, BIC(fit))",
    "[fit.deviance, fit.null_deviance, fit.df_null, fit.nobs, fit.dispersion, fit.bic]",
)
check("theta", "glm_nb", "c(fit$theta, theta_error(fit))", "[fit.theta, fit.theta_se]")
check(
    "residuals",
    _REGRESSIONS,
    'lapply(c("deviance", "pearson", "response", "working"), function(type) head(residuals(fit, type), 3))',
    '[fit.residuals(type).head(3) for type in ("deviance", "pearson", "response", "working")]',
)
deep("dispersion", "glm", "coef(summary(fit, dispersion = 2))[1:2, ]", "fit.summary(dispersion=2).coefficients[:2]")

# Prediction
_NEW, _ROWS = "d[c(7, 1, 4), ]", "d.iloc[[6, 0, 3]]"
check(
    "predict",
    _REGRESSIONS,
    f'predict(fit, {_NEW}, type = "response", se.fit = TRUE)[1:2]',
    f'fit.predict({_ROWS}, type="response", se_fit=True)',
    skip="aliased no-terms",
    zero=1e-15,  # where there is no exposure, R raises a mean of 0 to its epsilon
)
deep(
    "band",
    "glm glm_nb",
    f"p <- predict(fit, {_NEW}, se.fit = TRUE)\n"
    "t(apply(fit$family$linkinv(p$fit + outer(p$se.fit, qnorm(c(0.05, 0.95)))), 1, sort))",
    f'fit.predict({_ROWS}, type="response", interval="confidence", level=0.9)[["lwr", "upr"]]',
)
for interval in ("confidence", "prediction"):
    check(
        interval,
        "lm",
        f"precisions <- if (is.null(fit$weights)) 1 else {_NEW}$v\n"  # R must be told a new row's weight
        f'predict(fit, {_NEW}, interval = "{interval}", level = 0.8, weights = precisions)',
        f'fit.predict({_ROWS}, interval="{interval}", level=0.8)[["fit", "lwr", "upr"]]',
        skip="aliased",
    )
deep(
    "terms",
    _REGRESSIONS,
    f'predict(fit, {_NEW}, type = "terms", se.fit = TRUE)[1:2]',
    f'fit.predict({_ROWS}, type="terms", se_fit=True)',
)
check(
    "predict",
    "two-part",
    f'c(lapply(c("response", "count", "zero"), function(type) predict(fit, {_NEW}, type)),\n'
    f'  list(predict(fit, {_NEW}, "prob", at = 0:2)))',
    f'[[fit.predict({_ROWS}, type) for type in ("response", "count", "zero")],'
    f' fit.predict({_ROWS}, "prob", at=range(3))]',
)
check(
    "residuals",
    "two-part",
    'list(residuals(fit, "pearson")[1:4], (fit$y - fitted(fit))[1:4])',
    '[fit.residuals(type).head(4) for type in ("pearson", "response")]',
)


# Tables of tests
def _deep_f_test(name, r, python):
    deep(name, "scaled", r, python, "text")
    deep(name, "fixed", r, python, "text", warns="An F test supposes")


check("anova", "glm lm", "anova(fit)", "fit.anova()", "text", skip="quasibinomial quasi inverse_gaussian")
_deep_f_test("anova-F", 'anova(fit, test = "F")', 'fit.anova(test="F")')
deep("anova-Rao", "glm", R_TIGHT + 'anova(fit, test = "Rao")', TIGHT + 'fit.anova(test="Rao")', "text")
for number in (2, 3):
    for test in ("LR", "Wald", "F"):
        code = (
            f'car::Anova(fit, type = {number}, test.statistic = "{test}")',
            f'fit.anova(type={number}, test="{test}")',
        )
        if test == "F":
            _deep_f_test(f"anova-{number}-F", *code)
        else:
            deep(f"anova-{number}-{test}", "glm", *code, "text")
    deep(f"anova-{number}", "lm", f"car::Anova(fit, type = {number})", f"fit.anova(type={number})", "text")
    deep(
        f"anova-{number}-robust",
        "lm",
        f'car::Anova(fit, type = {number}, white.adjust = "hc3")',
        f'fit.anova(type={number}, vcov="HC3")',
        "table",
    )
check("drop1", "aliased no-terms", "drop1(fit)", "fit.drop1()", "text")
for test, on in {"LRT": "glm", "F": "scaled lm", "Chisq": "lm"}.items():
    deep(f"drop1-{test}", on, f'drop1(fit, test = "{test}")', f'fit.drop1(test="{test}")', "text")
deep(
    "drop1-Rao",
    "glm",
    R_TIGHT + 'drop1(fit, test = "Rao")',
    TIGHT + 'fit.drop1(test="Rao")',
    "text",
    skip="exposure offset",
)
# With an offset R's own column is wrong.
deep(
    "drop1-Rao",
    "exposure offset",
    'sapply(drop.scope(fit), function(term) rao(update(fit, paste(". ~ . -", term), control = tight), fit))',
    'fit.drop1(test="Rao").table["Rao score"][1:]',
    skip="glm_nb",
)
check("drop1", "glm_nb", "refitted_drops(fit)", 'fit.drop1(test="LRT").table["LRT"][1:]', skip="link")

# Intervals and robust errors
deep("profile", "glm glm_nb", "profile_limits(fit, 2, 0.9)", "fit.confint(1, level=0.9)")
check("profile", "glm", "profile_limits(fit, 2, 0.95)", "fit.confint(1)", skip="deep aliased no-terms")
check("wald", "deep two-part", "confint.default(fit)", 'fit.confint(method="wald")', "table", skip="lm")
check("confint", "lm", "confint(fit, level = 0.99)", "fit.confint(level=0.99)", "table")
deep(
    "sandwich",
    _REGRESSIONS,
    'lapply(paste0("HC", 0:3), function(type) sandwich::vcovHC(fit, type)[2, ])',
    '[fit.vcov(f"HC{number}").iloc[1] for number in range(4)]',
)
check("sandwich", "two-part", "diag(exact_sandwich(fit))", 'np.diag(fit.vcov("HC0"))')

# Diagnostics
check(
    "influence",
    "deep aliased na_action glm_nb",
    "lapply(c(hatvalues, cooks.distance, rstandard, rstudent, dffits), function(f) f(fit)[c(1, 4, 7)])",
    "[f().iloc[[0, 3, 6]] for f in (fit.hatvalues, fit.cooks_distance, fit.rstandard, fit.rstudent, fit.dffits)]",
)
deep("rstandard", "glm glm_nb", 'rstandard(fit, type = "pearson")[1:3]', 'fit.rstandard("pearson")[:3]')
deep("dfbetas", _REGRESSIONS, "dfbetas(fit)[1:2, ]", "fit.dfbetas()[:2]")
check("vif", "additive", "as.matrix(car::vif(fit))[, 1]", 'fit.vif()["GVIF"]', "table")
check(
    "gof",
    "fixed",
    'lapply(c("deviance", "pearson"), function(type) chi_square(sum(residuals(fit, type)^2), fit$df.residual))',
    '[figures(fit.gof_test(type)) for type in ("deviance", "pearson")]',
    may_warn="expected counts are below",
)
check(
    "dispersion-test",
    "poisson",
    'lapply(c("greater", "less", "two.sided"), function(side) AER::dispersiontest(fit, alternative = side)[1:2])',
    'tests = [fit.dispersion_test(side, adjust=False) for side in ("greater", "less", "two.sided")]\n'
    "[(t.statistic, t.p_value) for t in tests]",
    skip="weights",
)

# Tidy data
deep(
    "tidy",
    "glm lm",
    "broom::tidy(fit)[1:2, 2:5]",
    'fit.tidy()[["estimate", "std_error", "statistic", "p_value"]][:2]',
    rtol=1e-5,  # a p-value far in the tail magnifies the statistic's last digits
)
deep(
    "glance",
    "glm",
    'broom::glance(fit)[c("null.deviance", "df.null", "logLik", "AIC", "BIC", "deviance", "df.residual", "nobs")]',
    'fit.glance()[["null_deviance", "df_null", "loglik", "aic", "bic", "deviance", "df_residual", "nobs"]]',
)
check(
    "glance",
    "lm",
    'broom::glance(fit)[c("r.squared", "adj.r.squared", "sigma", "statistic", "BIC", "deviance", "nobs")]',
    'fit.glance()[["r_squared", "adj_r_squared", "sigma", "f_statistic", "bic", "deviance", "nobs"]]',
)
