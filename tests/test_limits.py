"""Runaway formulas are refused early, large real ones work, and no formula gives anything but a PoisregError."""

import contextlib
import os
import tracemalloc
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from poisreg import LimitError, PoisregError, PoisregWarning, glm, model_matrix
from poisreg.formula.calls import FUNCTIONS

RNG = np.random.default_rng(0)
NAMES = [f"a{number}" for number in range(40)]
WIDE = pd.DataFrame(RNG.random((50, 42)), columns=[*NAMES, "x", "y"]).assign(g=["a", "b"] * 25)
SUM = "+".join(NAMES)
RUNAWAYS = {
    "power": f"({SUM})^40",
    "product": "*".join(NAMES),
    "crossed sums": ":".join([f"({SUM})"] * 9),
    "length": "x+" * 10**6 + "x",
    "brackets": "(" * 10_000 + "x" + ")" * 10_000,
    "calls": "log(" * 5_000 + "x" + ")" * 5_000,
    "signs": "-" * 10_000 + "x",
    "powers": "I(" + "x^" * 10_000 + "x)",
    "ranks": "I(" * 40 + "x" + "^1%%2*1+1>0&1|0)" * 40,
    "sequence": "I(x %in% 1:1e12)",
    "seq": "cut(x, seq(0, 1, by = 1e-12))",
    "seq length": "cut(x, seq(0, 1, length.out = 1e12))",
    "many sequences": "I(x %in% c(" + "1:99999, " * 400 + "1))",
    "sum of sequences": "I(x %in% (" + "1:99999 + " * 400 + "1))",
    "levels": "factor(x, levels = 1:900000)",
    "cut count": "cut(x, 1e9)",
    "cut breaks": "cut(x, 1:100000)",
    "interaction": "interaction(" + "g, " * 60 + "g)",
    "cells": ":".join(f"factor({name})" for name in NAMES),
    "poly": "poly(x, 1e9)",
    "poly of many": f"poly({', '.join(NAMES)}, degree = 9)",
    "bs": "bs(x, df = 1e9)",
    "bs degree": "bs(x, degree = 1e9)",
    "ns knots": "ns(x, knots = seq(0.3, 0.6, length.out = 100000))",
    "cbind": "cbind(" + "x, " * 2_000 + "x)",
    "bases crossed": ":".join(f"bs({name}, 30)" for name in NAMES[:8]),
}


def assert_refused_in_little_memory(formula, data, match="limit"):
    tracemalloc.start()
    try:
        with pytest.raises(PoisregError, match=match):
            glm(formula, data, "quasipoisson")
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", RUNAWAYS)
def test_runaway_formula(name):
    assert_refused_in_little_memory(f"y ~ {RUNAWAYS[name]}", WIDE)


@pytest.mark.parametrize("right", ["text", "factor(text)", "factor(number)", "category", "as.character(number/7)"])
def test_identifier_as_a_factor(right):
    number = np.arange(5_000)
    data = {"y": number % 3, "number": number, "text": [f"id{i}" for i in number], "category": pd.Categorical(number)}
    with pytest.raises(LimitError, match="looks like an ID"):
        glm(f"y ~ {right}", data, "poisson")


@pytest.mark.parametrize("right", ["factor(a) + factor(b)", "factor(a) * factor(b)", "interaction(a, b)"])
def test_two_huge_factors(right):
    rows = np.arange(24_000)
    assert_refused_in_little_memory(f"y ~ {right}", {"y": rows % 3, "a": rows // 2, "b": rows % 12_000})


@pytest.mark.parametrize("right", ["bs(x, 900)", "+".join(f"I(x + {number})" for number in range(900))], ids=len)
def test_design_beyond_the_memory(right, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2e8))
    assert_refused_in_little_memory(f"y ~ {right}", {"y": np.ones(50_000), "x": RNG.random(50_000)}, "GB of memory")


def test_two_thousand_terms():
    data = pd.DataFrame(RNG.random((3, 2_000))).add_prefix("column_")
    assert_allclose(model_matrix("~ 0 + " + " + ".join(data.columns), data), data)


def test_all_pairs_of_forty():
    assert model_matrix(f"~ ({SUM})^2", WIDE).shape == (50, 1 + 40 + 40 * 39 // 2)


def test_factor_of_twenty_thousand_levels():
    unit = np.arange(40_000) // 2
    fit = glm("y ~ factor(unit)", {"y": unit % 5 + np.tile([1, 3], 20_000), "unit": unit}, "poisson")
    assert_allclose(fit.fitted, unit % 5 + 2, rtol=1e-6)


SMALL = pd.DataFrame(
    {
        "y": [1, 0, 2, 5, 3, 4],
        "x": [0.5, -1, 0, 2, 3, 7],
        "m": [1, np.nan, 2, np.inf, 1, 2],
        "s": ["a", "b", None, "a", "1", "b"],
        "o": pd.Categorical(list("uvwuvw"), ordered=True),
        "l": [True, False] * 3,
        "d": pd.date_range("2020-01-01", periods=6),
        "none": None,
    }
)
ATOMS = [
    *SMALL,
    *SMALL,
    ".",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e300",
    "Inf",
    "NA",
    "NULL",
    "TRUE",
    "'a'",
    "''",
    "sum",
    "c()",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "==", "<", "&", "|"]
KEYWORDS = ["levels", "labels", "degree", "df", "knots", "base", "na.rm", "sep", "exclude", "raw", "Boundary.knots"]


def compound(inner):
    argument = inner | st.builds("{} = {}".format, st.sampled_from(KEYWORDS), inner)
    call = st.builds(
        lambda name, first, others: f"{name}({', '.join([first, *others])})",
        st.sampled_from(sorted(FUNCTIONS)),
        inner,
        st.lists(argument, max_size=2),
    )
    return call | st.builds("I({} {} {})".format, inner, st.sampled_from(OPERATORS), inner) | inner.map("(!{})".format)


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), compound, max_leaves=5)
TOKENS = st.lists(st.sampled_from([*ATOMS, *OPERATORS, *"()()[],=~`\"'\\# \n", "log(", "Q("]), max_size=12).map("".join)
fuzzing = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 120)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def try_out(formula, **options):
    with warnings.catch_warnings(), contextlib.suppress(PoisregError):
        warnings.simplefilter("ignore", PoisregWarning)
        glm(formula, SMALL, "poisson", **options).predict(SMALL[::-2])


@fuzzing
@given(st.text(max_size=30) | TOKENS)
def test_any_text(text):
    try_out(text)
    try_out(f"y ~ {text}")
    try_out("y ~ x", subset=text)


@fuzzing
@given(EXPRESSIONS, st.sampled_from(["y ~ {}", "y ~ o * {}", "{} ~ x", "y ~ offset({})"]))
def test_any_expression(expression, place):
    try_out(place.format(expression))
