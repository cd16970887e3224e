"""Random small models with their data, awkward ones included: sparse cells, gaps and zero weights."""

import numpy as np
import pandas as pd

from tests.r.calls import Call

_BINOMIAL_LINKS = ["logit", "probit", "cloglog", "cauchit"]
_FAMILIES = {
    "count": [f'{name}("{link}")' for name in ("poisson", "quasipoisson") for link in ("log", "sqrt", "identity")]
    + ["poisson()"] * 4
    + [f'negative_binomial(2, link="{link}")' for link in ("log", "sqrt", "identity")]
    + ['quasi("log", "mu")', 'tweedie(1.5, link="log")'],
    "trials": [f'{name}("{link}")' for name in ("binomial", "quasibinomial") for link in (*_BINOMIAL_LINKS, "log")]
    + ['quasi("logit", "mu(1-mu)")'],
    "positive": [f'{name}("{link}")' for name in ("gaussian", "Gamma") for link in ("identity", "log", "inverse")]
    + [f'inverse_gaussian("{link}")' for link in ("1/mu^2", "inverse", "log", "identity")]
    + ['quasi("sqrt", "mu^2")', "tweedie(2.5)"],
}
_TERMS = ["x", "g", "x + g", "x + z + h", "g + h", "g * h", "x * h", "x * g", "x + I(x^2)", "o + x", "g/x", "g:h", "1"]
_TERMS += ["0 + g + x", "log(t) + g + h", "x + z + I(x - z)"]
FUNCTIONS = {"glm": 0.62, "lm": 0.1, "glm_nb": 0.1, "zeroinfl": 0.09, "hurdle": 0.09}


def _pick(random, options):
    return options[random.integers(len(options))]


def _predictors(random, size):
    def factor(levels, **options):
        shares = random.dirichlet(np.full(len(levels), _pick(random, [1.5, 20])))
        codes = random.choice(len(levels), size, p=shares)
        codes[:2] = 0, 1  # these rows are kept whole, so that two levels remain
        return pd.Categorical.from_codes(codes, list(levels), **options)

    numbers = {"x": random.normal(size=size), "z": random.normal(5, 2, size), "t": random.uniform(0.5, 3, size)}
    factors = {"g": factor("abcd"[: random.integers(2, 5)]), "h": factor("pq"), "o": factor("lmn", ordered=True)}
    return pd.DataFrame(numbers | factors)


def _add_response(random, d, kind, options):
    """Gives the left side of the formula."""
    signal = random.normal(0, 0.3) * d.x + random.normal(0, 0.3, 4)[d.g.cat.codes]
    mean = _pick(random, [0.7, 3, 8, 40]) * np.exp(signal)
    if kind == "positive":
        d["y"] = random.gamma(8, mean / 8)
    elif kind == "trials":
        d["n"] = random.integers(1, _pick(random, [2, 5, 30]), len(d))
        d["y"] = random.binomial(d.n, 1 / (1 + np.exp(_pick(random, [0, 1]) - 2 * signal)))
        if "quasi(" in options["family"] or random.random() < 0.3:
            options["weights"] = "n"
            return "I(y/n)"
        return "cbind(y, n - y)"
    else:
        theta = _pick(random, [1, 3, 1000])
        d["y"] = random.negative_binomial(theta, theta / (theta + mean))
        if kind == "zeros":
            d["y"] *= random.random(len(d)) > 1 / (1 + np.exp(0.7 - 0.6 * d.x))
    return "y"


def random_model(seed):
    """A call and its frame."""
    random = np.random.default_rng(seed)
    function = str(random.choice(list(FUNCTIONS), p=list(FUNCTIONS.values())))
    sizes, terms, options = [10, 16, 30, 60], _pick(random, _TERMS), {}
    kind = {"lm": "positive", "glm_nb": "count"}.get(function, "zeros")
    if function == "glm":
        kind = _pick(random, list(_FAMILIES))
        options["family"] = _pick(random, _FAMILIES[kind])
    elif function == "glm_nb":
        options["link"] = _pick(random, ["log", "log", "sqrt", "identity"])
    elif kind == "zeros":
        sizes, terms = [40, 80, 120], f"{_pick(random, _TERMS[:8])} | {_pick(random, ['1', 'x', 'h', 'x + h'])}"
        options |= {"dist": _pick(random, ["poisson", "negbin", "geometric"]), "link": _pick(random, _BINOMIAL_LINKS)}
    d = _predictors(random, _pick(random, sizes))
    response = _add_response(random, d, kind, options)
    d["w"] = random.integers(1, 4, len(d)) if kind != "positive" else random.uniform(0.3, 3, len(d))
    spare = 2 + random.permutation(len(d) - 2)
    if random.random() < 0.3 and "weights" not in options:
        options["weights"] = "w"
        d.loc[spare[: _pick(random, [0, 0, 0, 1])], "w"] = 0
    if random.random() < 0.25:
        options["offset"] = "log(t)" if kind in ("count", "zeros") else "t/100"
    if random.random() < 0.25:
        for row, column in zip(spare[1:3], random.choice(["x", "g", "y"], 2), strict=True):
            d[column] = d[column].mask(d.index == row)
    return Call(function, f"{response} ~ {terms}", options), d
