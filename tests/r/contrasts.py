"""Standardised rates, and the options of marginal means, their comparisons and slopes."""

from tests.r.case import Case
from tests.r.fits import REGRESSIONS, glm_call, on

_ALL = f"{REGRESSIONS} zeroinfl hurdle"
_FIGURES = '.table[["estimate", "std_error"]]'
_WITH_LIMITS = '.table[["estimate", "std_error", "conf_low", "conf_high"]]'
_WITH_TESTS = '.table[["estimate", "std_error", "conf_low", "conf_high", "statistic", "p_value"]]'

# rate() is that of a population whose rows all have one level, and delta() adds an error by numDeriv.
_R_RATES = """
with_coefficients <- function(beta) {
  fit$coefficients <- if (is.list(fit$coefficients)) relist(beta, fit$coefficients) else beta
  fit
}
rate <- function(beta, rows, level, weights, exposure) {
  rows$g <- factor(level, levels(d$g))
  sum(weights * predict(with_coefficients(beta), rows, type = "response")) / sum(weights * exposure)
}
delta <- function(f) {
  gradient <- numDeriv::grad(f, coef(fit), method.args = list(d = 0.01))
  c(f(coef(fit)), sqrt(sum(gradient * vcov(fit) %*% gradient)))
}
"""


def _rates():
    for fits, exposure in (("poisson", "t"), (_ALL.removeprefix("poisson "), "1")):
        own = f"{_R_RATES}own <- function(beta, level) 100 * rate(beta, d, level, prior(fit), with(d, {exposure}))\n"
        rates = 'fit.standardized_rates("g", per=100)'
        yield from on(
            fits,
            "standardized",
            f"{own}list(t(sapply(levels(d$g), function(level) delta(function(b) own(b, level)))),\n"
            '  delta(function(b) own(b, "c") / own(b, "b")), delta(function(b) own(b, "c") - own(b, "b")))',
            f"rates = {rates}\n[rates{_FIGURES}, "
            f'*(rates.pairs(reference="b", scale=s){_FIGURES}.iloc[1] for s in ("ratio", "difference"))]',
            rtol=1e-5,
        )
        yield from on(
            fits,
            "standardized-population",
            f"{_R_RATES}p <- data.frame(x = c(-1, 0, 2), z = 1, t = c(5, 3, 1), size = c(1, 2, 4))\n"
            "t(sapply(levels(d$g), function(level)\n"
            f"  delta(function(b) rate(b, p, level, p$size, with(p, {exposure})))))",
            'p = {"x": [-1, 0, 2], "z": 1, "t": [5, 3, 1], "size": [1, 2, 4]}\n'
            f'fit.standardized_rates("g", population=p, weights="size"){_FIGURES}',
            rtol=1e-5,
        )


def _proportional_weights():
    r = "fit <- update(fit, . ~ . + h * g + o * h)\n"
    python = 'fit = fit.update(". ~ . + h * g + o * h")\n'
    for name, theirs, ours in (
        ("means", '"g"', '"g"'),
        ("by", '"g", by = "h"', '"g", by="h"'),
        ("at", '"g", at = list(h = "q", x = c(0, 2))', '"g", at={"h": "q", "x": [0, 2]}'),
    ):
        yield from on(
            REGRESSIONS if name == "means" else "poisson quasi",
            f"proportional-{name}",
            f'{r}m <- emmeans::emmeans(fit, {theirs}, type = "response", offset = 0, weights = "proportional")\n'
            "last_columns(confint(m), c(5, 4, 2, 1))",
            f'{python}fit.emmeans({ours}, weights="proportional"){_WITH_LIMITS}',
        )
    yield from on(
        "zeroinfl hurdle",
        "proportional-means",
        'last_columns(confint(emmeans::emmeans(fit, "z", at = list(z = 0:1), weights = "proportional")), 5:4)',
        f'fit.emmeans("z", at={{"z": [0, 1]}}, weights="proportional"){_FIGURES}',
    )
    nested = glm_call("y ~ g / o + h", "poisson()")
    yield Case(
        "proportional-nested/crossed",
        'm <- emmeans::emmeans(fit, "h", type = "response", weights = "proportional")\n'
        "last_columns(confint(m), c(5, 4, 2, 1))",
        f'fit.emmeans("h", weights="proportional"){_WITH_LIMITS}',
        call=nested,
    )
    yield Case(
        "proportional-nested/outer",
        # Here R would give h other weights in each level of g, and so leave the means unadjusted for it.
        'm <- emmeans::emmeans(fit, "g", type = "response", weights = "proportional")\n'
        'm@linfct[, "hq"] <- mean(d$h == "q")\nlast_columns(confint(m), c(5, 4, 2, 1))',
        f'fit.emmeans("g", weights="proportional"){_WITH_LIMITS}',
        call=nested,
    )


def _parts_and_exposures():
    yield from on(
        "poisson",
        "emmeans-exposure",
        'last_columns(confint(emmeans::emmeans(fit, "g", type = "response", offset = log(1000))), c(5, 4, 2, 1))',
        f'fit.emmeans("g", at={{"t": 1000}}){_WITH_LIMITS}',
    )
    yield from on(
        "zeroinfl hurdle",
        "emmeans-count",
        'last_columns(confint(emmeans::emmeans(fit, "x", at = list(x = 0:1), mode = "count")), 5:4)',
        f'fit.emmeans("x", at={{"x": [0, 1]}}, part="count"){_FIGURES}',
    )
    yield from on(
        "zeroinfl hurdle",
        "emmeans-zero",
        'm <- emmeans::emmeans(fit, "z", at = list(z = 0:1), mode = "zero", lin.pred = TRUE, type = "response")\n'
        "list(last_columns(confint(m), 5:4), last_columns(confint(pairs(m)), 5:4))",
        f'm = fit.emmeans("z", at={{"z": [0, 1]}}, part="zero"); [m{_FIGURES}, m.pairs(){_FIGURES}]',
    )


def _comparisons():
    r = 'fit <- update(fit, . ~ . + o * h)\nm <- emmeans::emmeans(fit, "o", by = "h", type = "response", offset = 0)\n'
    python = 'm = fit.update(". ~ . + o * h").emmeans("o", by="h")\n'
    against = 'emmeans::contrast({}, "trt.vs.ctrl", ref = 2, adjust = "{}", reverse = {})'
    for name, theirs, ours in (
        ("reversed", 'pairs(m, reverse = TRUE, adjust = "holm")', '"holm", reverse=True'),
        ("reference", against.format("m", "sidak", "FALSE"), 'reference="mid"'),
        ("reference-reversed", against.format("m", "holm", "TRUE"), '"holm", reference="mid", reverse=True'),
        ("difference", 'pairs(emmeans::regrid(m), adjust = "sidak")', '"sidak", scale="difference"'),
        ("ratio", 'pairs(emmeans::regrid(m, "log"), adjust = "none", type = "response")', '"none", scale="ratio"'),
    ):
        yield from on(
            "poisson binomial gamma lm nb",
            f"pairs-{name}",
            f"{r}p <- {theirs}\nlist(last_columns(confint(p), c(5, 4, 2, 1)), last_columns(summary(p), 2:1))",
            f"{python}m.pairs({ours}){_WITH_TESTS}",
            rtol=1e-5,
        )


def _slopes_and_hypotheses():
    yield from on(
        _ALL,
        "slopes-by",
        f"{_R_RATES}slope <- function(beta, level) {{\n"
        '  at <- function(step) predict(with_coefficients(beta), transform(d, x = x + step), type = "response")\n'
        "  weighted.mean(at(1e-4) - at(-1e-4), prior(fit) * (d$h == level)) / 2e-4\n"
        "}\n"
        "t(sapply(levels(d$h), function(level) delta(function(b) slope(b, level))))",
        'fit.slopes("x", by="h")[["estimate", "std_error"]]',
        rtol=1e-5,
    )
    yield from on(
        "poisson nb",
        "hypothesis-ratio",
        "k <- c(0, 2, 1, -1); error <- sqrt(drop(k %*% vcov(fit) %*% k))\n"
        "c(exp(0.1), exp(sum(k * coef(fit)) + c(0, qnorm(c(0.025, 0.975))) * error), error)",
        'fit.linear_hypothesis("2*x + gb = gc + 0.1", exponentiate=True)'
        '.table[["null_value", "estimate", "conf_low", "conf_high", "std_error"]]',
    )


def contrast_cases():
    for group in (_rates, _proportional_weights, _parts_and_exposures, _comparisons, _slopes_and_hypotheses):
        yield from group()
