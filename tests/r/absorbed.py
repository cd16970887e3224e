"""Absorbed factors. R fits their dummies, but for the gravity model with three large factors, which fixest fits."""

from tests.r.case import Case

_PANEL = "x + w + unit + year"
_TABLE = "coef(summary(fit))[2:3, ]"
_ERRORS = "sqrt(diag({}))[2:3]"

# For each model: R's call, poisreg's, and the data.
_MODELS = {
    "poisson": (f"glm(y ~ {_PANEL}, poisson, d)", 'glm("y ~ x + w", d, "poisson", absorb="unit + year")', "panel"),
    "quasi": (
        "glm(claims ~ x + z + firm + year + g:h, quasipoisson, d, weights = w, offset = log(t))",
        'glm("claims ~ x + z", d, "quasipoisson", absorb="firm + year + g:h", weights="w", exposure="t")',
        "made",
    ),
    "binomial": (
        "glm(cbind(yes, n - yes) ~ x + z + firm, binomial, d)",
        'glm("cbind(yes, n - yes) ~ x + z", d, "binomial", absorb="firm")',
        "made",
    ),
    "lm": (f"lm(y ~ {_PANEL} + region, d)", 'lm("y ~ x + w", d, absorb="unit + year + region")', "panel"),
    "nb": (
        "glm.nb(Days ~ Eth + Sex + Age + Lrn, d, control = tight)",
        'glm_nb("Days ~ Eth + Sex", d, absorb="Age + Lrn")',
        "quine",
    ),
}
_CHECKS = {
    "table": (_TABLE, "fit.summary().coefficients"),
    "figures": (
        "c(deviance(fit), fit$df.residual, fit$rank, AIC(fit))",
        "[fit.deviance, fit.df_residual, fit.rank, fit.aic]",
    ),
    "HC1": (_ERRORS.format('sandwich::vcovHC(fit, "HC1")'), 'fit.tidy(vcov="HC1")["std_error"]'),
    "hat": ("hatvalues(fit)[1:20]", "fit.hatvalues()[:20]"),
    "predict": ("predict(fit, d[c(3, 99), ], se.fit = TRUE)[1:2]", "fit.predict(d.iloc[[2, 98]], se_fit=True)"),
}

_GRAVITY = "Euros ~ I(log(dist_km) * (Year > 2008))"


def absorbed_cases():
    for model, (r_fit, python_fit, data) in _MODELS.items():
        for check, (r, python) in _CHECKS.items():
            yield Case(f"absorbed-{model}/{check}", f"fit <- {r_fit}\n{r}", f"fit = {python_fit}\n{python}", data=data)

    r_fit, python_fit, data = _MODELS["poisson"]
    for check, r, python in (
        ("iterations", "c(fit$iter, fit$null.deviance)", "[fit.iterations, fit.null_deviance]"),
        ("cluster", _ERRORS.format("sandwich::vcovCL(fit, ~ unit)"), 'fit.tidy(cluster="unit")["std_error"]'),
        ("drop1", 'drop1(fit, ~ x + w, test = "LRT")$LRT[2:3]', 'fit.drop1(test="LRT").table["LRT"][1:]'),
        ("profile", "profile_limits(2, fit = fit, level = 0.95)", 'fit.confint("x")'),
        (
            "effects",
            "b <- coef(fit); c(b[1] + c(0, b[grep('^unit', names(b))]), 0, b[grep('^year', names(b))])",
            'fit.absorbed()["estimate"]',
        ),
    ):
        yield Case(f"absorbed-poisson/{check}", f"fit <- {r_fit}\n{r}", f"fit = {python_fit}\n{python}", data=data)

    yield Case(
        "absorbed-gravity/fixest",
        f"fit <- fixest::fepois({_GRAVITY} | Origin^Product^Year + Destination^Product^Year + Origin^Destination, d,\n"
        '  cluster = ~ Origin^Destination, ssc = fixest::ssc(K.adj = FALSE), fixef.rm = "none",\n'
        "  fixef.tol = 1e-10, glm.tol = 1e-12)\n"
        "c(coef(fit), fixest::se(fit), deviance(fit))",
        f'fit = glm("{_GRAVITY}", d, "poisson", cluster="Origin:Destination",\n'
        '  absorb="Origin:Product:Year + Destination:Product:Year + Origin:Destination")\n'
        "[fit.coef, fit.std_errors, fit.deviance]",
        rtol=1e-5,
        data="trade",
    )
    yield Case(
        "absorbed-gravity/rank",
        "f <- function(...) interaction(..., drop = TRUE)\n"
        "fit <- lm(log(Euros) ~ f(Origin, Year) + f(Destination, Year) + f(Origin, Destination), d)\n"
        "c(fit$df.residual, sigma(fit), summary(fit)$r.squared, summary(fit)$fstatistic[1])",
        'fit = lm("log(Euros) ~ 1", d, absorb="Origin:Year + Destination:Year + Origin:Destination")\n'
        "[fit.df_residual, fit.sigma, fit.r_squared, fit.f_statistic]",
        data="trade",
    )
