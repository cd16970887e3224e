"""One fit of each kind, for the cases that change or compare fits."""

from tests.r.calls import Call
from tests.r.case import Case


def glm_call(formula, family, **options):
    return Call("glm", formula, {"family": family, **options})


_FITS = {
    "poisson": glm_call("claims ~ x + g", "poisson()", exposure="t"),
    "quasi": glm_call("over ~ x + g", "quasipoisson()", weights="w"),
    "binomial": glm_call("cbind(yes, n - yes) ~ x + g", 'binomial("cloglog")'),
    "gamma": glm_call("size ~ x + g", 'Gamma("log")'),
    "normal": glm_call("level ~ x + g", "gaussian()"),
    "lm": Call("lm", "level ~ x + g", {"weights": "v"}),
    "nb": Call("glm_nb", "over ~ x + g"),
    "zeroinfl": Call("zeroinfl", "zi ~ x + g | z", {"dist": "negbin"}),
    "hurdle": Call("hurdle", "zi ~ x + g | z"),
}
GLMS = "poisson quasi binomial gamma normal"
REGRESSIONS = f"{GLMS} lm nb"


def on(fits, name, r, python, kind="numbers", **options):
    for fit in fits.split():
        rtol = {"rtol": 1e-5} if fit in ("nb", "zeroinfl", "hurdle") else {}
        own = f"fit <- polished(fit)\n{r}" if fit in ("zeroinfl", "hurdle") else r
        yield Case(f"{name}/{fit}", own, python, kind, call=_FITS[fit], **rtol | options)
