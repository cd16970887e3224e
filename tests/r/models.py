"""The models that the checks run on. A check chooses its models by their tags."""

from typing import NamedTuple

from tests.r.calls import Call


class Model(NamedTuple):
    name: str
    data: str
    tags: set
    call: Call


def _model(name, function, formula, tags="", data="made", **options):
    own = {function, *tags.split(), *options}
    if function == "glm":
        family = options["family"].partition("(")[0]
        own |= {family, "fixed" if family in ("poisson", "binomial") else "scaled"}
    if function in ("zeroinfl", "hurdle"):
        own.add("two-part")
    return Model(name, data, own, Call(function, formula, options))


def _glm(name, formula, family, tags="", data="made", **options):
    return _model(name, "glm", formula, tags, data, family=family, **options)


_LINKS = {
    ("poisson", "y"): "log identity sqrt",
    ("quasipoisson", "over"): "log sqrt",
    ("binomial", "cbind(yes, n - yes)"): "logit probit cloglog cauchit log",
    ("quasibinomial", "hit"): "logit probit",
    ("gaussian", "level"): "identity log inverse",
    ("Gamma", "size"): "inverse log identity",
    ("inverse_gaussian", "size"): "1/mu^2 inverse log identity",
}
_OTHER_FAMILIES = {
    "negative_binomial(2.5)": "over",
    'negative_binomial(3, link="sqrt")': "over",
    'quasi("identity", "constant")': "level",
    'quasi("logit", "mu(1-mu)")': "I(yes/n)",
    'quasi("log", "mu")': "y",
    'quasi("log", "mu^2")': "size",
    'quasi("inverse", "mu^3")': "size",
    'tweedie(1.5, link="log")': "zi",
    "tweedie(2.5)": "size",
}
_FAMILIES = {
    f'{family}("{link}")': response for (family, response), links in _LINKS.items() for link in links.split()
} | _OTHER_FAMILIES

# "deep" models get every check, and the others the main ones.
MODELS = [
    *(_glm(family.replace('"', ""), f"{y} ~ x + g", family) for family, y in _FAMILIES.items()),
    _glm("gala", "Species ~ log(Area) + log(Elevation) + I(log(Scruz + 0.4))", "poisson()", "deep additive", "gala"),
    _glm("warpbreaks", "breaks ~ wool * tension", "quasipoisson()", "deep", "warpbreaks"),
    _glm("insurance", "Claims ~ District + Age + offset(log(Holders))", "poisson()", "deep additive", "insurance"),
    _glm(
        "ships", "incidents ~ type + factor(period)", "poisson()", "", "ships", exposure="service", subset="service>0"
    ),
    _glm("clotting", "time ~ log(u) * lot", "Gamma()", "deep", "clotting"),
    _glm("weighted", "claims ~ x * h + g", "poisson()", "deep", weights="w", offset="log(t)"),
    _glm("proportions", "yes/n ~ x + g * h", 'binomial("probit")', "deep", weights="n"),
    _glm("weighted-trials", "cbind(yes, n - yes) ~ x + h", "binomial()", weights="w"),
    _glm("factor-response", "h ~ x + o", "binomial()"),
    _glm("weighted-normal", "level ~ x + g + z", "gaussian()", "deep additive", weights="v"),
    _glm("weighted-gamma", "size ~ poly(x, 2) + h", 'Gamma("log")', "deep additive", weights="v"),
    _glm("weighted-inverse", "size ~ x + h", 'inverse_gaussian("log")', weights="v"),
    _glm("contrasts", "y ~ g * h + x", "poisson()", "deep", contrasts={"g": "contr.sum", "h": "contr.helmert"}),
    _glm("missing", "y ~ xm + gm", "poisson()", "deep additive"),
    _glm("excluded", "over ~ xm + gm", "quasipoisson()", na_action="exclude"),
    _glm("no-intercept", "y ~ 0 + g + x", "poisson()", "deep", exposure="t"),
    _glm("aliased", "y ~ x + I(2 * x) + g", "poisson()", "aliased"),
    _glm("intercept", "claims ~ 1", "poisson()", "no-terms", exposure="t"),
    _glm("few-df", "y ~ x + z", "poisson()", "", "few"),
    _glm("few-df-scaled", "size ~ x + z + u + t + v", 'Gamma("log")', "", "few"),
    _model("lm", "lm", "level ~ x * h + g", "deep"),
    _model("lm-weighted", "lm", "level ~ ns(x, 2) + g + z", "deep additive", weights="v", subset="u < 2.8"),
    _model("lm-missing", "lm", "level ~ xm + gm", na_action="exclude", contrasts={"gm": "contr.SAS"}),
    _model("lm-no-intercept", "lm", "level ~ 0 + u + x", "deep"),
    _model("lm-aliased", "lm", "level ~ x + I(2 * x) + g", "aliased"),
    _model("lm-intercept", "lm", "level ~ 1", "no-terms"),
    _model("lm-few-df", "lm", "level ~ x + z", "", "few", weights="v"),
    _model("nb-quine", "glm_nb", "Days ~ Eth * Sex + Age", "deep", "quine"),
    _model("nb-weighted", "glm_nb", "over ~ x + g", "deep additive", weights="w", exposure="t"),
    _model("nb-sqrt", "glm_nb", "over ~ xm + g", link="sqrt"),
    _model("nb-identity", "glm_nb", "over ~ x + h", link="identity"),
    *(
        model
        for kind in ("zeroinfl", "hurdle")
        for model in (
            _model(f"{kind}-crabs", kind, "Sa ~ Wt", "", "crabs"),
            _model(f"{kind}-negbin", kind, "zi ~ x + g | z + h", dist="negbin"),
            _model(f"{kind}-geometric", kind, "zi ~ x | z", dist="geometric", link="probit"),
            _model(f"{kind}-weighted", kind, "zi ~ xm + h | z", dist="negbin", link="cloglog", weights="w"),
            _model(f"{kind}-offsets", kind, "zi ~ x + offset(log(t)) | z + offset(u/2)", link="cauchit"),
            _model(f"{kind}-exposure", kind, "zi ~ g | 1", exposure="t", subset="u < 2.8"),
        )
    ),
]
