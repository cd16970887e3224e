"""Generalised linear mixed models, against glmmTMB at its true maximum and against the integral itself."""

import re
from dataclasses import dataclass

from tests.r.calls import Call, r_option
from tests.r.case import Case

_TMB_FAMILIES = {"poisson": "poisson", "negbin": "nbinom2", "geometric": "nbinom2"}


@dataclass
class LaplaceCall(Call):
    """In R it is a call of glmmTMB. A formula of two parts needs its bar."""

    r_start: str = ""  # where glmmTMB's own start has no valid means

    @property
    def r(self):
        options = dict(self.options)
        formula, *zero_part = re.split(r" \| (?![^(]*\))", self.formula)
        family, theta = self._family(*(options.pop(name, None) for name in ("family", "dist", "link")))
        arguments = [formula, "data = d", f"family = {family}", *(f"ziformula = ~ {terms}" for terms in zero_part)]
        if theta:
            arguments += [f"start = list(betadisp = log({theta}))", "map = list(betadisp = factor(NA))"]
        if self.r_start:
            arguments.append(f"start = list({self.r_start})")
        if subset := options.pop("subset", None):
            arguments[1] = f"data = subset(d, {subset})"
        return f"laplace({', '.join([*arguments, *(r_option(*option) for option in options.items())])})"

    def _family(self, family, dist, link):
        """glmmTMB's family, and a theta that is to be held."""
        if self.function == "glmer_nb":
            return f'glmmTMB::nbinom2("{link or "log"}")', None
        if self.function == "glmer":
            given = re.fullmatch(r"negative_binomial\(([\d.]+),? ?(.*)\)", family)
            return (f"glmmTMB::nbinom2({given[2]})", given[1]) if given else (family, None)
        name = _TMB_FAMILIES[dist or "poisson"]
        if self.function != "zeroinfl":
            name = f"truncated_{name}"
        return (name if name == "poisson" else f"glmmTMB::{name}"), 1 if dist == "geometric" else None


def _glmer(formula, family="poisson()", r_start="", **options):
    return LaplaceCall("glmer", formula, {"family": family, **options}, r_start)


_PROPORTION = "cbind(yes, n - yes) ~ x + h + (1 | site)"
_MODELS = {
    # Families and links
    "poisson": _glmer("y ~ x + g + (1 | site)"),
    "poisson-sqrt": _glmer("many ~ x + h + (1 | site)", 'poisson("sqrt")'),
    "poisson-identity": _glmer("many ~ x + h + (1 | site)", 'poisson("identity")', "beta = c(30, 0, 0)"),
    **{link: _glmer(_PROPORTION, f'binomial("{link}")') for link in ("logit", "probit", "cloglog")},
    "log": _glmer(_PROPORTION, 'binomial("log")', "beta = c(-1.3, 0, 0), theta = -1"),
    "binary": _glmer("hit ~ x + soil + (1 | site)", "binomial()"),
    "shares": _glmer("yes / n ~ x + (x | site)", 'binomial("probit")', weights="n"),
    "given-theta": _glmer("over ~ x + g + (1 | site)", "negative_binomial(2.5)"),
    "given-theta-sqrt": _glmer("many ~ x + (1 | site)", 'negative_binomial(20, "sqrt")'),
    "nb": LaplaceCall("glmer_nb", "over ~ x + g + (1 | site)"),
    "nb-sqrt": LaplaceCall("glmer_nb", "many ~ x + (1 | site)", {"link": "sqrt"}),
    "nb-identity": LaplaceCall(
        "glmer_nb", "many ~ x + (1 | site)", {"link": "identity"}, "beta = c(30, 0), betadisp = 3"
    ),
    "nb-slope": LaplaceCall("glmer_nb", "over ~ x + h + (x | site) + (1 | observer)", {"weights": "w"}),
    # Random terms
    "slope": _glmer("y ~ x + h + (x | site)"),
    "uncorrelated": _glmer("y ~ x + h + (x || site)"),
    "slope-alone": _glmer("y ~ x + (0 + x | site)"),
    "factor-slope": _glmer("y ~ x + g + (g | site)"),
    "factor-levels": _glmer("y ~ x + g + (0 + g | site)"),
    "uncorrelated-factor": _glmer("y ~ x + g + (g || site)"),
    "nested": _glmer("y ~ x + soil + (1 | site/plot)"),
    "nested-slopes": _glmer("y ~ x + (x | site) + (1 | site:plot)"),
    "crossed": _glmer("y ~ x * h + (1 | observer) + (1 | site)"),
    "crossed-slopes": _glmer("cbind(yes, n - yes) ~ x + (x | site) + (1 | observer)", 'binomial("cloglog")'),
    "three-way": _glmer("y ~ x + (1 | site:plot:h) + (1 | site:g) + (1 | observer)"),
    "three-deep": _glmer("y ~ x + (1 | site/plot/g)"),
    "row-effect": _glmer("over ~ x + g + (1 | site) + (1 | row)"),
    "binomial-row-effect": _glmer("cbind(yes, n - yes) ~ x + (1 | row)", "binomial()"),
    # Fixed terms, and the arguments of glm
    "no-intercept": _glmer("y ~ 0 + g + poly(x, 2) + (1 | site)"),
    "contrasts": _glmer("y ~ g * h + (1 | site)", contrasts={"g": "contr.sum"}),
    "exposure": _glmer("claims ~ x + (x | site)", exposure="t"),
    "offset": _glmer("claims ~ x + offset(log(t) / 2) + (1 | site)", offset="z / 10"),
    "nb-exposure": LaplaceCall("glmer_nb", "claims ~ x + (1 | site)", {"exposure": "t"}),
    "weights": _glmer("y ~ x + (1 | site/plot)", weights="w"),
    "subset": _glmer("y ~ x + g + (1 | site)", subset="u > 1 & soil != 'sand'"),
    "missing": _glmer("y ~ g + (xm | sitem)"),
    # Two parts, and truncation
    "zip": LaplaceCall("zeroinfl", "zi ~ x + h + (1 | site) | z"),
    "zinb": LaplaceCall("zeroinfl", "zi ~ x + (x | site) | z", {"dist": "negbin"}),
    "zi-geometric": LaplaceCall("zeroinfl", "zi ~ x + (1 | site) | z", {"dist": "geometric", "weights": "w"}),
    "zip-crossed": LaplaceCall("zeroinfl", "zi ~ x + (1 | site) + (1 | observer) | 1", {"offset": "log(t) / 4"}),
    "hurdle": LaplaceCall("hurdle", "zi ~ x + (1 | site/plot) | z + (1 | site)"),
    "hurdle-nb": LaplaceCall("hurdle", "zi ~ x + (1 | site) | z", {"dist": "negbin"}),
    "hurdle-zero-part": LaplaceCall("hurdle", "zi ~ x | z + (1 | site)", {"dist": "negbin", "weights": "w"}),
    "truncated": LaplaceCall("zerotrunc", "y ~ x + (x | site)", {"subset": "y > 0"}),
    "truncated-nb": LaplaceCall("zerotrunc", "over ~ x + (1 | site)", {"dist": "negbin", "subset": "over > 0"}),
}
_FIXED_FIGURES = "[fit.coef, fit.std_errors, fit.loglik, (fit.aic + 2 * fit.loglik) / 2]"


def _on(models, name, r, python, kind="numbers", rtol=1e-4, **options):
    for model in models.split():
        yield Case(f"mixed-{model}/{name}", r, python, kind, rtol, "grouped", _MODELS[model], **options)


def _estimates():
    everything = " ".join(_MODELS)
    yield from _on(everything, "fixed", "fixed_figures(fit)", _FIXED_FIGURES)
    yield from _on(everything, "loglik", "logLik(fit)", "fit.loglik", rtol=1e-8)
    yield from _on(everything, "variances", "variance_figures(fit)", 'fit.varcorr().table["sdcor"]')
    yield from _on(
        "nb nb-sqrt nb-slope zinb hurdle-nb truncated-nb", "theta", "theta_figures(fit)", "[fit.theta, fit.theta_se]"
    )
    yield from _on(
        "poisson cloglog nb slope uncorrelated-factor zip truncated missing",
        "ranef",  # plus 1, since an effect near 0 has no relative accuracy
        "glmmTMB::ranef(fit)$cond[[1]] + 1",
        'fit.ranef()["estimate"] + 1',
        rtol=1e-5,
    )
    yield from _on(
        "poisson probit nb nested crossed-slopes row-effect exposure offset subset missing zinb hurdle truncated-nb",
        "rows",
        'rows <- seq(1, nobs(fit), by = 25)\npredict(fit, type = "response")[rows]',
        "fit.fitted.iloc[::25]",
        rtol=1e-5,
    )


def _predictions():
    """glmmTMB's errors for a row's own group come from the joint covariance of the effects and the parameters."""
    new = "new <- d[c(5, 60, 200, 333), ]\nnew$x <- new$x + 0.5\n"
    rows = "d.iloc[[4, 59, 199, 332]].assign(x=lambda rows: rows.x + 0.5)"
    models = "poisson cloglog nb slope uncorrelated-factor nested-slopes crossed-slopes zip hurdle-nb truncated-nb"
    # With re.form = NA glmmTMB keeps the effects of a zero part, so it has no answer for that hurdle.
    for random, form, more in (("fitted", "NULL", " hurdle"), ("zero", "NA", "")):
        yield from _on(
            models + more,
            f"predict-{random}",
            f'{new}predict(fit, new, type = "response", se.fit = TRUE, re.form = {form})',
            f'fit.predict({rows}, "response", se_fit=True, random="{random}")[["fit", "se_fit"]]',
        )


def _profiles():
    yield from _on(
        "poisson binary nb slope zip",
        "confint",
        'sapply(1:2, held_limits, fit = fit, name = "beta", level = 0.9)',
        "fit.confint(level=0.9).iloc[:2].T",
    )
    limits = 'fit.varcorr(conf_int=True).table[["conf_low", "conf_high"]].T'
    for models, places in {"poisson binary nb zip": "1", "uncorrelated nested": "1:2", "crossed": "2:1"}.items():
        yield from _on(models, "sd-limits", f'exp(sapply({places}, held_limits, fit = fit, name = "theta"))', limits)
    yield from _on(
        "slope shares",
        "correlation-limits",
        'limits <- sapply(1:3, held_limits, fit = fit, name = "theta")\n'
        "c(exp(limits[, 1:2]), as_correlation(limits[, 3]))",
        limits,
    )


def _tests():
    def statistic(small):
        return f"2 * as.numeric(logLik(fit) - logLik({small}))"

    for model, family in (("poisson", "poisson"), ("nb", "glmmTMB::nbinom2")):
        response = _MODELS[model].formula.split()[0]
        without_x, without_g, without_both = (
            statistic(f"laplace({response} ~ {terms} + (1 | site), d, {family})") for terms in ("g", "x", "1")
        )
        yield from _on(
            model,
            "drop1",
            f"rbind(chi_square({without_x}, 1), chi_square({without_g}, 2))[, -2]",
            'fit.drop1(test="LRT").table[["LRT", "Pr(Chi)"]].iloc[1:]',
        )
        yield from _on(
            model,
            "anova",
            f"c({without_both} - {without_g}, {without_g})",
            'fit.anova().table["LRT"].dropna()',
        )
    for model, small, df, python in (
        ("poisson", "glm(y ~ x + g, poisson, d)", 1, 'glm("y ~ x + g", d, "poisson")'),
        ("nb", "laplace(over ~ x + g + (1 | site), d, poisson)", 1, 'glmer(fit.formula, d, "poisson")'),
        ("nb", "glm.nb(over ~ x + g, d, control = tight)", 1, 'glm_nb("over ~ x + g", d)'),
        ("slope", "laplace(y ~ x + h + (1 | site), d, poisson)", 2, 'fit.update("y ~ x + h + (1 | site)")'),
        ("nested", "laplace(y ~ x + soil + (1 | site), d, poisson)", 1, 'fit.update(". ~ . - (1 | plot:site)")'),
    ):
        yield from _on(
            model,
            f"boundary-{python.partition('(')[0]}",
            f"statistic <- {statistic(small)}\nc(statistic, {df}, boundary_p(statistic, {df}))",
            f"figures(lr_test({python}, fit))",
        )


def _quadrature():
    for name, call, density, start in (
        (
            "poisson",
            _glmer("claims ~ x + (1 | site)", exposure="t", weights="w"),
            "d$w * dpois(d$claims, d$t * exp(eta), TRUE)",
            "1, 0.2, 0.4",
        ),
        ("binary", _glmer("hit ~ x + (1 | site)", "binomial()"), "dbinom(d$hit, 1, plogis(eta), TRUE)", "0, 0.3, 0.7"),
        (
            "cauchit",
            _glmer("hit ~ x + (1 | site)", 'binomial("cauchit")'),
            "dbinom(d$hit, 1, pcauchy(eta), TRUE)",
            "0, 0.3, 0.7",
        ),
        (
            "probit",
            _glmer("hit ~ x + (1 | site)", 'binomial("probit")'),
            "pnorm((2 * d$hit - 1) * eta, log.p = TRUE)",
            "0, 0.3, 0.5",
        ),
        (
            "nb",
            Call("glmer_nb", "over ~ x + (1 | site)"),
            "dnbinom(d$over, shape, mu = exp(eta), log = TRUE)",
            "1.6, 0.2, 0.4, 2",
        ),
    ):
        with_nodes = Call(call.function, call.formula, call.options | {"nagq": 25})
        theta = ", fit.theta" if call.function == "glmer_nb" else ""
        yield Case(
            f"mixed-quadrature/{name}",
            f"integrated(cbind(1, d$x), d$site, function(eta, shape) {density}, c({start}))",
            f'fit = {with_nodes.python}\n[fit.coef, fit.std_errors, fit.loglik, fit.varcorr().table["sdcor"]{theta}]',
            rtol=1e-4,
            data="grouped",
        )
    # Under a canonical link the expected weights are the observed ones, so lme4 has the same nodes.
    for nodes in (1, 2, 5):
        formula = "hit ~ x + h + (1 | site:plot)"
        yield Case(
            f"mixed-quadrature/{nodes}-nodes",
            f"fit <- lme4::glmer({formula}, d, binomial, tight_glmer(), nAGQ = {nodes})\n"
            "modes <- as.data.frame(lme4::ranef(fit))[1:6, c('condval', 'condsd')]\n"
            "list(lme4::fixef(fit), logLik(fit), lme4::getME(fit, 'theta'), modes)",
            f'fit = glmer("{formula}", d, "binomial", nagq={nodes})\n'
            '[fit.coef, fit.loglik, fit.varcorr().table["sdcor"], fit.ranef()[["estimate", "std_error"]][:6]]',
            rtol=1e-4,
            data="grouped",
        )


def _printouts():
    """Of fits under a canonical link, which lme4 has right if it is made to converge."""
    for name, formula, family in (
        ("poisson", "y ~ x + g + (1 | site/plot)", "poisson"),
        ("binomial", "cbind(yes, n - yes) ~ x + (x | site)", "binomial"),
    ):
        r = f"fit <- lme4::glmer({formula}, d, {family}, tight_glmer())\n"
        python = f'fit = glmer("{formula}", d, "{family}")\n'
        for verb, theirs, ours in (
            ("print", "lme4_text(print(fit))", "fit"),
            ("summary", "lme4_text(print(summary(fit), correlation = FALSE))", "fit.summary()"),
            ("drop1", 'drop1(fit, test = "Chisq")', 'fit.drop1(test="Chisq")'),
        ):
            yield Case(f"mixed-lme4-{name}/{verb}", r + theirs, python + ours, "text", data="grouped")
        for kind in ("deviance", "pearson", "working"):
            theirs, ours = f'residuals(fit, "{kind}")[1:8]', f'fit.residuals("{kind}")[:8]'
            yield Case(f"mixed-lme4-{name}/{kind}", r + theirs, python + ours, rtol=1e-4, data="grouped")


def mixed_cases():
    for group in (_estimates, _predictions, _profiles, _tests, _quadrature, _printouts):
        yield from group()
