"""Small seeded panels, each fitted twice: with its factors absorbed, and with their dummies in the formula."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from poisreg import Control, Gamma, glm, glm_nb, lm, poisson

# R's rule stops where the errors have five digits, and rows on their way to a limit would stop it elsewhere.
TIGHT = Control(epsilon=1e-13)


def panel(first, second, seed=0):
    """Rows in these levels of the factors a and b, with predictors, a third factor c and several responses."""
    rng = np.random.default_rng(seed)
    rows = len(first)
    third = rng.integers(4, size=rows)
    effects = rng.normal(0, 0.4, first.max() + 1)[first] + rng.normal(0, 0.3, second.max() + 1)[second]
    x = rng.normal(size=rows) + effects
    z = rng.uniform(1, 3, rows)
    g = rng.integers(3, size=rows)
    eta = 1 + 0.3 * x - 0.2 * z + 0.2 * g + 0.1 * third + effects
    return pd.DataFrame(
        {
            "a": [f"a{level:02}" for level in first],
            "b": [f"b{level:02}" for level in second],
            "c": [f"c{level}" for level in third],
            "g": [f"g{level}" for level in g],
            "x": x,
            "z": z,
            "v": rng.normal(size=rows),
            "t": rng.uniform(0.5, 2, rows),
            "w": rng.integers(1, 4, rows),
            "site": rng.integers(25, size=rows),
            "count": rng.poisson(np.exp(eta)),
            "spread": rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, rows)),
            "amount": np.exp(eta) * rng.gamma(5, 1 / 5, rows),
            "yes": rng.binomial(1, expit(eta - 1)),
        }
    )


@cache
def crossed():
    rng = np.random.default_rng(1)
    return panel(rng.integers(15, size=400), rng.integers(8, size=400))


@cache
def chained():
    """Each level of a meets only two of b, so the levels form one long chain."""
    first = np.repeat(np.arange(60), 10)
    return panel(first, first + np.tile([0, 1], 300), seed=2)


@cache
def islands():
    """Three sets of levels that no row links."""
    rng = np.random.default_rng(3)
    island = rng.integers(3, size=450)
    return panel(6 * island + rng.integers(6, size=450), 3 * island + rng.integers(3, size=450))


@cache
def with_zeros():
    """Levels of both factors have only zeros, and some rows have a missing value."""
    data = crossed().copy()
    data.loc[data["a"].isin(["a03", "a07"]) | (data["b"] == "b05"), ["count", "spread", "yes"]] = 0
    data.loc[[5, 50], "a"] = None
    data.loc[[7], "x"] = np.nan
    return data


class Case(NamedTuple):
    function: Callable
    response: str
    data: Callable
    absorb: str = "a + b"
    terms: str = "x + z + g"


def family(name, **options):
    return partial(glm, family=name, **options)


CASES = {
    "one-factor": Case(family("poisson"), "count", crossed, "a"),
    "two-factors": Case(family("poisson"), "count", crossed),
    "three-factors": Case(family("poisson"), "count", crossed, "a + b + c"),
    "interaction": Case(family("poisson"), "count", crossed, "a + b:c"),
    "chain": Case(family("poisson"), "count", chained),
    "islands": Case(family("poisson"), "count", islands),
    "zeros": Case(family("poisson", na_action="exclude"), "count", with_zeros),
    "quasi": Case(family("quasipoisson", exposure="t", weights="w"), "spread", crossed),
    "quasi-zeros": Case(family("quasipoisson"), "spread", with_zeros),
    "root-link": Case(family(poisson("sqrt")), "count", crossed),
    "gamma": Case(family(Gamma("log")), "amount", islands),
    "logit": Case(family("binomial"), "yes", with_zeros),
    "linear": Case(partial(lm, weights="t"), "log(amount)", crossed, "a + b + c"),
    "linear-chain": Case(lm, "amount", chained),
    "negbin": Case(partial(glm_nb, exposure="t"), "spread", crossed),
    "negbin-zeros": Case(glm_nb, "spread", with_zeros),
}


class Twins(NamedTuple):
    absorbed: object
    dummies: object
    data: pd.DataFrame


def twins_of(case, data=None):
    data = case.data() if data is None else data
    absorbed = case.function(f"{case.response} ~ {case.terms}", data, absorb=case.absorb, control=TIGHT)
    with warnings.catch_warnings(action="ignore"):  # of the dummies' separation
        dummies = case.function(f"{case.response} ~ {case.absorb} + {case.terms}", data, control=TIGHT)
    return Twins(absorbed, dummies, data)


@cache
def twins(name):
    return twins_of(CASES[name])
