"""Every case: the checks on each model, and those that need models of their own."""

from tests.r.absorbed import absorbed_cases
from tests.r.calls import Call
from tests.r.case import Case
from tests.r.checks import R_TIGHT, TIGHT, model_cases
from tests.r.contrasts import contrast_cases
from tests.r.corners import corner_cases
from tests.r.fits import GLMS, REGRESSIONS, glm_call, on
from tests.r.linear_mixed import linear_mixed_cases
from tests.r.mixed import mixed_cases


def _updates():
    for change in (". ~ . + h", ". ~ . - g", ". ~ .^2", "~ . - 1"):
        code = f"coef(update(fit, {change}))", f'fit.update("{change}").coef'
        yield from on("poisson lm nb", f"update({change})", *code, "table")
    yield from on(
        "poisson lm",
        "update-rows",
        "coef(update(fit, data = d[1:90, ], subset = u > 1, weights = w))",
        'fit.update(data=d[:90], subset="u > 1", weights="w").coef',
    )
    code = "summary(update(fit, family = quasipoisson))", 'fit.update(family="quasipoisson").summary()'
    yield from on("poisson", "update-family", *code, "text")
    yield from on(
        "zeroinfl hurdle",
        "update",
        "coef(polished(with_formula(fit, zi ~ x | z + h)))",
        'fit.update(". ~ . - g | . + h").coef',
    )


def _nested():
    r, python = "large <- update(fit, . ~ . + z + g:x)\n", 'large = fit.update(". ~ . + z + g:x")\n'
    wald = 'unlist(lmtest::waldtest(fit, large, test = if (inherits(fit, "glm")) "Chisq" else "F"{})[2, 3:4])'
    for name, theirs, ours in (
        ("wald", "", ""),
        ("wald-robust", ', vcov = sandwich::vcovHC(large, "HC1")', ', vcov="HC1"'),
    ):
        test = f"t = wald_test(large, fit{ours}); [t.statistic, t.p_value]"
        yield from on(REGRESSIONS, name, r + wald.format(theirs), python + test)
    code = "lmtest::lrtest(fit, large)[2, c(4, 3, 5)]", "figures(lr_test(fit, large))"
    yield from on("poisson binomial normal lm nb", "lr", r + code[0], python + code[1])
    code = "chi_square((fit$deviance - large$deviance) / summary(large)$dispersion, 3)", code[1]
    yield from on("quasi gamma", "lr", r + code[0], python + code[1])
    code = "chi_square(rao(fit, large), 3)", "figures(score_test(fit, large))"
    yield from on(GLMS, "score", r + code[0], python + code[1])
    r, python = r + "small <- update(fit, . ~ x)\n", python + 'small = fit.update(". ~ x")\n'
    for order in ("small, fit, large", "large, small"):
        yield from on(f"{GLMS} lm", f"anova({order})", f"{r}anova({order})", f"{python}anova({order})", "text")
        for test, fits in {"Chisq": "quasi lm", "Rao": "poisson binomial gamma", "F": "quasi"}.items():
            code = f'anova({order}, test = "{test}")', f'anova({order}, test="{test}")'
            code = R_TIGHT * (test == "Rao") + r + code[0], TIGHT * (test == "Rao") + python + code[1]
            yield from on(fits, f"anova({order}, {test})", *code, "text")
    code = "anova(small, fit, large)[-1, 7:8]", 'anova(small, fit, large).table[["LRT", "Pr(>Chi)"]][1:]'
    yield from on("nb", "anova", r + code[0], python + code[1])
    r, python = "small <- polished(with_formula(fit, zi ~ x | z))\n", 'small = fit.update("zi ~ x | z")\n'
    yield from on(
        "zeroinfl hurdle",
        "nested",
        r + "list(lmtest::lrtest(small, fit)[2, c(4, 3, 5)], lmtest::waldtest(small, fit)[2, c(3, 2, 4)])",
        python + "[figures(test(small, fit)) for test in (lr_test, wald_test)]",
    )
    yield from on(
        "zeroinfl hurdle",
        "drop1",
        r + "2 * (fit$loglik - small$loglik)",
        'fit.drop1(test="LRT").table.loc["count_g", "LRT"]',
    )
    yield from on(
        "nb",
        "boundary",
        "x <- 2 * c(logLik(fit) - logLik(glm(over ~ x + g, poisson, d))); c(x, log(chi_square(x, 1)[3] / 2))",
        't = lr_test(glm("over ~ x + g", d, "poisson"), fit); [t.statistic, np.log(t.p_value)]',
    )


def _hypotheses():
    for name, theirs, ours in (
        ("hypothesis", "", ""),
        ("hypothesis-robust", ', vcov. = sandwich::vcovHC(fit, "HC2")', ', vcov="HC2"'),
    ):
        yield from on(
            REGRESSIONS,
            name,
            f'h <- car::linearHypothesis(fit, c("gb = gc", "2*x - gb = 0.3"){theirs}); h[2, ncol(h) - 1:0]',
            f't = fit.linear_hypothesis(["gb = gc", "2*x - gb = 0.3"]{ours}); [t.statistic, t.p_value]',
        )
    yield from on(
        "zeroinfl hurdle",
        "hypothesis",
        "car::linearHypothesis(fit, c(0, 1, 0, 0, 0, 1), 1)[2, c(3, 2, 4)]",
        "figures(fit.linear_hypothesis([0, 1, 0, 0, 0, 1], 1))",
    )


def _selection():
    for test, fits in {"LRT": GLMS, "F": "quasi gamma normal lm", "Chisq": "lm", "none": "lm"}.items():
        code = f'add1(fit, ~ .^2 + z + h + z:h, test = "{test}")', f'fit.add1("~ .^2 + z + h + z:h", test="{test}")'
        yield from on(fits, f"add1-{test}", *code, "text")
    code = R_TIGHT + 'add1(fit, ~ .^2 + z, test = "Rao")', TIGHT + 'fit.add1("~ .^2 + z", test="Rao")'
    yield from on("quasi binomial gamma normal", "add1-Rao", *code, "text")
    code = "rao(fit, update(fit, . ~ . + h))", 'fit.add1("~ . + h", test="Rao").table.loc["h", "Rao score"]'
    yield from on("poisson", "add1-Rao", *code)  # with an offset R's own column is wrong
    yield from on("poisson lm", "drop1-scope", "drop1(fit, ~ g, k = 5)", 'fit.drop1("~ g", k=5)', "text")
    for name, start, theirs, ours in (
        ("backward", ". ~ .^2 + z", "", ""),
        ("both", ". ~ z + g", ", ~ (x + g + z)^2, k = 4", '"~ (x + g + z)^2", k=4'),
        ("forward", ". ~ 1", ', ~ x * h, direction = "forward"', '"~ x * h", direction="forward"'),
        ("lower", ". ~ . + z + u", ", list(lower = ~ z, upper = ~ . + h)", '{"lower": "~ z", "upper": "~ . + h"}'),
    ):
        r, python = f"step(update(fit, {start}){theirs})", f'fit.update("{start}").step({ours})'
        yield from on("poisson gamma lm", f"step-{name}", f"invisible({r})", f"printed(lambda: {python})", "text")


def _leverage_of_clusters():
    for kind in ("HC2", "HC3"):
        for ways, theirs, ours in (("one", "~ firm", '"firm"'), ("two", "~ firm + year", '["firm", "year"]')):
            code = f'sandwich::vcovCL(fit, {theirs}, "{kind}")[2, ]', f'fit.vcov("{kind}", {ours}).iloc[1]'
            yield from on(REGRESSIONS, f"cluster-{ways}-{kind}", *code)
        code = f'sandwich::vcovCL(fit, ~ region, "{kind}")', f'fit.vcov("{kind}", "region").iloc'
        yield Case(
            f"many-levels/cluster-{kind}",
            f"{code[0]}[c(1, 2, 50, 124), c(2, 50)]",
            f"{code[1]}[[0, 1, 49, 123], [1, 49]]",
            data="panel",
            call=glm_call("y ~ x + unit + year", "poisson()"),
        )
    jackknife = 'sandwich::vcovJK(fit, ~ firm, center = "estimate") * 25 / 24'
    yield from on("lm", "cluster-jackknife", jackknife, 'fit.vcov("CR3", "firm")')


def _series():
    for name, theirs, ours in (("as-given", "3", "3"), ("ordered", "7, d$z + d$x / 1e4", "7, d.z + d.x / 1e4")):
        code = f"sandwich::NeweyWest(fit, {theirs}, prewhite = FALSE)", f"fit.vcov(newey_west({ours}))"
        yield from on(REGRESSIONS, f"newey-west-{name}", *code)
    code = "diag(sandwich::NeweyWest(fit, 3, prewhite = FALSE))", "np.diag(fit.vcov(newey_west(3)))"
    yield from on("hurdle", "newey-west", *code)
    yield Case(
        "newey-west-table",
        "lmtest::coeftest(fit, sandwich::NeweyWest(fit, 12, prewhite = FALSE))[, 1:4]",
        'fit.update(data=d[::-1], vcov=newey_west(12, "time")).summary().coefficients',
        data="seatbelts",
        call=glm_call("DriversKilled ~ law + time + factor(month)", "poisson()", exposure="kms"),
    )
    yield Case(
        "many-levels/newey-west",
        "sandwich::NeweyWest(fit, 8, prewhite = FALSE)[c(1, 2, 50, 124), c(2, 50, 51)]",
        "fit.vcov(newey_west(8)).iloc[[0, 1, 49, 123], [1, 49, 50]]",
        data="panel",
        call=glm_call("y ~ x + unit + year", "poisson()"),
    )


def _residuals_in_order():
    code = 'acf(residuals(fit, "pearson")[order(d$z + d$x / 1e4)], plot = FALSE)$acf[-1]'
    yield from on(
        "poisson quasi lm nb hurdle", "acf", code, "fit.plot_acf(d.z + d.x / 1e4).lines[0].get_ydata()", rtol=1e-4
    )
    for name, call in (
        ("gamma", glm_call("size ~ x + g", 'Gamma("log")', weights="v")),
        ("inverse-gaussian", glm_call("size ~ x + g", 'inverse_gaussian("log")')),
        ("normal", glm_call("level ~ x + g", "gaussian()", weights="v")),
    ):
        yield Case(
            f"quantile-residuals/{name}", "statmod::qresid(fit)[1:20]", 'fit.residuals("quantile")[:20]', call=call
        )


def _held_out_rows():
    """Each fit is made again on the first 100 rows, and judged by the others."""
    setup = "fit <- update(fit, data = d[1:100, ]); new <- d[101:150, ]; mu <- predict(fit, new, type = 'response')\n"
    python = "fit.update(data=d[:100]).evaluate(d[100:])"
    for name, y, w, loglik in (
        ("poisson", "claims", "1", "dpois(y, mu, log = TRUE)"),
        ("quasi", "over", "w", "NA"),
        ("binomial", "yes / n", "n", "dbinom(new$yes, w, mu, log = TRUE)"),
        ("gamma", "size", "1", "dgamma(y, 100 / deviance(fit), scale = mu * deviance(fit) / 100, log = TRUE)"),
        ("lm", "level", "v", "dnorm(y, mu, sqrt(deviance(fit) / 100 / w), log = TRUE)"),
        ("nb", "over", "1", "dnbinom(y, fit$theta, mu = mu, log = TRUE)"),
    ):
        r = (
            f"{setup}y <- with(new, {y}); w <- with(new, {w} + 0 * x)\n"
            f"c(50, sum(w * y), sum(w * mu), sum({loglik}), sum(family(fit)$dev.resids(y, mu, w)))"
        )
        yield from on(name, "evaluate", r, python)
    r = (
        f"{setup}p <- predict(fit, new, type = 'prob', at = 0:50)[cbind(1:50, new$zi + 1)]\n"
        "c(50, sum(new$zi), sum(mu), sum(log(p)))"
    )
    yield from on("zeroinfl hurdle", "evaluate", r, python, rtol=1e-4)


def _clusters():
    for ways, theirs, ours in (("one", "~ firm", '"firm"'), ("two", "~ firm + year", '["firm", "year"]')):
        code = f"sandwich::vcovCL(fit, {theirs})[2, ]", f"fit.vcov(cluster={ours}).iloc[1]"
        yield from on(REGRESSIONS, f"cluster-{ways}", *code)
        for kind in ("HC0", "HC1"):
            code = f'sandwich::vcovCL(fit, {theirs}, "{kind}")[2, ]', f'fit.vcov("{kind}", {ours}).iloc[1]'
            yield from on("quasi lm", f"cluster-{ways}-{kind}", *code)
    yield from on("hurdle", "cluster", "sandwich::vcovCL(fit, d$firm)[2, ]", 'fit.vcov(cluster="firm").iloc[1]')
    yield from on(
        "poisson quasi lm",
        "robust-table",
        "v <- sandwich::vcovCL(fit, ~ firm); df <- nlevels(d$firm) - 1\n"
        "list(lmtest::coeftest(fit, v, df)[, 1:4], lmtest::coefci(fit, vcov. = v, df = df))",
        '[fit.summary(cluster="firm").coefficients, fit.confint(cluster="firm")]',
    )
    yield from on(
        "poisson quasi lm nb",
        "cluster-joint",
        'v <- sandwich::vcovCL(fit, ~ firm); b <- c("gb", "gc")\n'
        "f <- sum(coef(fit)[b] * solve(v[b, b], coef(fit)[b]))\n"
        "rep(c(f / 2, pf(f / 2, 2, nlevels(d$firm) - 1, lower.tail = FALSE)), 3)",
        'by = {"cluster": "firm"}\n'
        'tests = fit.linear_hypothesis(["gb", "gc"], **by), wald_test(fit.update(". ~ x"), fit, **by)\n'
        '[[(t.statistic, t.p_value) for t in tests], fit.anova(type=2, **by).table.loc["g", ["F", "Pr(>F)"]]]',
    )
    errors = {kind: (f'vcovHC(fit, "{kind}")', f'"{kind}"') for kind in ("HC0", "HC1", "HC2", "HC3")} | {
        "one-way": ("vcovCL(fit, ~ region)", 'cluster="region"'),
    }
    by_unit = {"own-unit": ("~ unit", '"unit"'), "two-way": ("~ unit + region", '["unit", "region"]')}
    for call in (glm_call("y ~ x + unit + year", "poisson()"), Call("lm", "y ~ x + unit + year", {"weights": "w"})):
        options = {"data": "panel", "call": call}
        for name, (theirs, ours) in by_unit.items():
            # Of the slope and the years. R's variances for the units' own dummies leave out nearly all of the truth.
            r = f"sandwich::vcovCL(fit, {theirs})[c(2, 122, 124), c(2, 125)]"
            python = f"fit.vcov(cluster={ours}).iloc[[1, 121, 123], [1, 124]]"
            yield Case(f"many-levels/{call.function}/{name}", r, python, **options)
        for name, (theirs, ours) in errors.items():
            code = f"sandwich::{theirs}[c(1, 2, 50, 124), c(2, 50)]", f"fit.vcov({ours}).iloc[[0, 1, 49, 123], [1, 49]]"
            yield Case(f"many-levels/{call.function}/{name}", *code, **options)
        code = "list(hatvalues(fit)[1:3], dfbetas(fit)[1:2, 1:4])", "[fit.hatvalues()[:3], fit.dfbetas().iloc[:2, :4]]"
        yield Case(f"many-levels/{call.function}/influence", *code, **options)
        yield Case(f"many-levels/{call.function}/anova", "anova(fit)", "fit.anova()", "text", **options)


def _truncated():
    """A hurdle model's count part is the zero-truncated model of the positive counts."""
    for dist in ("poisson", "negbin", "geometric"):
        for name, options in {"plain": {}, "weighted": {"weights": "w", "exposure": "t"}}.items():
            in_r = {"weights": "w", "offset": "log(t)"} if options else {}  # which leaves the zero part a constant
            whole = Call("hurdle", "zi ~ x + h | 1", {"dist": dist, **in_r})
            part = Call("zerotrunc", "zi ~ x + h", {"dist": dist, "subset": "zi > 0", **options})
            yield Case(
                f"zerotrunc/{dist}/{name}",
                f"fit <- polished({whole.r}); zero <- plogis(coef(fit)[4]); new <- d[1:3, ]\n"
                "list(coef(fit)[1:3], sqrt(diag(vcov(fit)))[1:3],\n"
                "  fit$loglik - sum(prior(fit) * dbinom(d$zi > 0, 1, zero, TRUE)), predict(fit, new) / zero,\n"
                '  predict(fit, new, "count"), predict(fit, new, "prob", at = 0:2)[, -1] / zero)',
                f"fit = {part.python}; new = d[:3]\n"
                '[fit.coef, fit.std_errors, fit.loglik, fit.predict(new), fit.predict(new, "count"),'
                ' fit.predict(new, "prob", at=[1, 2])]',
                rtol=1e-5,
            )


def _effects():
    r, python = "fit <- update(fit, . ~ . + h * g)\n", 'fit = fit.update(". ~ . + h * g")\n'
    for name, theirs, ours in (
        ("means", '"g"', '"g"'),
        ("by", '"g", by = "h", at = list(x = 1)', '"g", by="h", at={"x": 1}'),
        ("numeric", '"x", at = list(x = c(-1, 0, 2))', '"x", at={"x": [-1, 0, 2]}'),
    ):
        means = f'{r}m <- emmeans::emmeans(fit, {theirs}, type = "response", offset = 0)\n'
        own = f"{python}m = fit.emmeans({ours})\n"
        code = "last_columns(confint(m), c(5, 4, 2, 1))", "m.table.iloc[:, -4:]"
        yield from on(REGRESSIONS, f"emmeans-{name}", means + code[0], own + code[1])
        for adjust in ("tukey", "holm", "sidak", "bonferroni", "none") if name == "by" else ("tukey", "bonferroni"):
            # R documents qtukey to four digits, and its ptukey takes the upper tail as 1 minus the lower.
            accuracy = {"rtol": 1e-4, "zero": 1e-10} if adjust == "tukey" else {"rtol": 1e-6}
            yield from on(
                REGRESSIONS if adjust == "tukey" else "poisson lm",
                f"pairs-{name}-{adjust}",
                f'{means}p <- pairs(m, adjust = "{adjust}")\n'
                "list(last_columns(confint(p), c(5, 4, 2, 1)), last_columns(summary(p), 2:1))",
                f'{own}m.pairs("{adjust}").table'
                '[["estimate", "std_error", "conf_low", "conf_high", "statistic", "p_value"]]',
                **accuracy,
            )
    yield from on(
        "zeroinfl hurdle",
        "emmeans",
        'last_columns(confint(emmeans::emmeans(fit, "g")), 5:4)',
        'fit.emmeans("g").table[["estimate", "std_error"]]',
    )
    yield from on(
        f"{REGRESSIONS} zeroinfl hurdle",
        "slopes",
        'list(average_change(fit, d, "x", d$x - 1e-4, d$x + 1e-4) / 2e-4, average_change(fit, d, "g", "a", "c"))',
        'list(fit.slopes(["x", "g"])[["estimate", "std_error"]].to_numpy()[[0, 2]])',
        rtol=1e-5,
    )
    yield from on(
        "poisson nb",
        "ratios",
        "list(exp(coef(fit)), exp(t(sapply(1:4, profile_limits, fit = fit, level = 0.95))))",
        'fit.tidy(conf_int=True, exponentiate=True)[["estimate", "conf_low", "conf_high"]]',
    )


_GROUPS = (
    model_cases,
    corner_cases,
    _updates,
    _nested,
    _hypotheses,
    _selection,
    _clusters,
    _truncated,
    _effects,
    contrast_cases,
    _leverage_of_clusters,
    _series,
    _residuals_in_order,
    _held_out_rows,
    mixed_cases,
    linear_mixed_cases,
    absorbed_cases,
)
CASES = [case for group in _GROUPS for case in group()]
