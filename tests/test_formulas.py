"""Formulas give R's columns, names and rows. tests/r/record_formulas.py recorded R's answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from poisreg import DataError, FormulaError, PoisregError, PoisregWarning, lm, model_matrix

RECORDED = json.loads((Path(__file__).parent / "r" / "formulas.json").read_text())
DATA = pd.DataFrame(RECORDED["data"])
for name, levels in RECORDED["levels"].items():
    DATA[name] = pd.Categorical(DATA[name], levels, ordered=name == "o")


def columns(right, **options):
    return model_matrix(f"~ {right}", DATA, **options)


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize(
    ("texts", "total", "dropped", "names"), RECORDED["cases"], ids=[" | ".join(case[0]) for case in RECORDED["cases"]]
)
def test_random_formula(texts, total, dropped, names):
    fit = lm(texts[0], DATA)
    fit = fit.update(texts[1]) if len(texts) > 1 else fit
    matrix = fit.model_matrix()
    assert list(matrix.columns) == names
    assert list(DATA.index.difference(matrix.index)) == dropped
    i, j = (np.arange(1, size + 1) for size in matrix.shape)
    assert np.sin(i) @ matrix.to_numpy() @ np.cos(j) == pytest.approx(total, rel=1e-7, abs=1e-7)
    for rows in (matrix.index[:1], matrix.index[::-7]):
        assert_allclose(fit.predict(DATA.loc[rows]), fit.fitted[rows], atol=1e-6)


@pytest.mark.parametrize(
    "right",
    [
        "I(scale(log(z - min(z) + sd(x)))^2)",
        "poly(scale(z/max(z, x)), 2):cut(x - median(x), 2)",
        "ns(pmin(z, quantile(z, 0.9)) - mean(z, trim = 0.2), 3)",
        "bs(as.numeric(factor(s)) + x, df = 4)",
        "I(as.numeric(interaction(b, cut(z, quantile(z), include.lowest = TRUE), drop = TRUE)))",
        "scale(cbind(x, log(z))) + offset(z/sum(z))",
        "relevel(factor(paste(b, x > mean(x))), 2)",
    ],
)
def test_what_is_learnt_holds_for_each_new_row(right):
    fit = lm(f"y ~ {right}", DATA)
    assert_allclose([fit.predict(DATA.iloc[[row]]).item() for row in range(6)], fit.fitted[:6])


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("np.log(z) + np.log1p(k) + numpy.sqrt(z)", "log(z) + log1p(k) + sqrt(z)"),
        ("I(x**2) + I(k // 2) + I(k % 2)", "I(x^2) + I(k %/% 2) + I(k %% 2)"),
        ("(x + z + b)**2", "(x + z + b)^2"),
        ("C(k)", "factor(k)"),
        ('C(a, Treatment("r"))', 'relevel(a, "r")'),
        ("C(k, Treatment(reference=3))", 'relevel(factor(k), "3")'),
        ("C(s, Sum)", "C(factor(s), sum)"),
        ('Q("my var")', "`my var`"),
        ("I(l == True)", "l"),
        ("I(x > 0 and z < 9 or not l)", "I(x > 0 & z < 9 | !l)"),
        ("I(s in ['b', 'c'])", 'I(s %in% c("b", "c"))'),
        ("np.where(x > 0, np.maximum(x, 1), np.pi)", "ifelse(x > 0, pmax(x, 1), pi)"),
        ("splines::ns(x, df=2)", "ns(x, 2)"),
    ],
)
def test_python_spelling(python, r):
    assert_allclose(columns(python), columns(r))


def test_missing_is_a_member_only_if_listed():
    assert list(columns('I(fm %in% c("u", NA))').iloc[:, 1]) == list(DATA.fm.isna() | (DATA.fm == "u"))
    assert list(columns('I(fm %in% "u")').iloc[:, 1]) == list(DATA.fm == "u")


def test_update_keeps_the_brackets_of_a_comparison():
    fit = lm("y ~ (x > 0)", DATA).update(". ~ . + z")
    assert fit.formula == "y ~ (x > 0) + z"
    assert list(fit.coef.index) == ["(Intercept)", "x > 0TRUE", "z"]


def test_dot_is_every_other_column():
    assert list(lm("log1p(y) ~ .^2 - x", DATA[["x", "y", "z"]]).coef.index) == ["(Intercept)", "z", "x:z"]


def test_env_gives_values_and_functions():
    found = columns("I(x^power) + twice(z) + w", env={"power": 2, "twice": lambda v: 2 * v, "w": np.arange(40)})
    assert_allclose(found.iloc[:, 1:], np.column_stack([DATA.x**2, 2 * DATA.z, np.arange(40)]))


@pytest.mark.parametrize("function", [np.sinh, lambda v: np.where(v > 0, "up", "down"), lambda v: np.c_[v, v**2]])
def test_own_function_of_each_row_predicts(function):
    fit = lm("y ~ f(x)", DATA, env={"f": function})
    assert_allclose(fit.predict(DATA[5:8]), fit.fitted[5:8])


@pytest.mark.parametrize(
    ("right", "function"),
    [("f(x)", lambda v: v - v.mean()), ("I(x - f(x))", np.median), ("f(x)", lambda v: pd.qcut(v, 3))],
)
def test_own_function_of_all_rows_fits_but_does_not_predict(right, function):
    fit = lm(f"y ~ {right}", DATA, env={"f": function})
    with pytest.raises(FormulaError, match="depends on the other rows"):
        fit.predict(DATA[:20])


def test_column_comes_before_env_and_constant_before_new_column():
    assert_allclose(columns("x", env={"x": np.zeros(40)}).x, DATA.x)
    fit = lm("y ~ I(x^power)", DATA, env={"power": 2})
    assert_allclose(fit.predict(DATA.assign(power=3)), fit.fitted)


def test_names_of_the_caller_are_out_of_reach():
    with pytest.raises(DataError, match="env="):
        columns("RECORDED")


@pytest.mark.parametrize(
    "right",
    [
        "open('{path}', 'w')",
        "I(__import__('os').mkdir('{path}'))",
        "eval(\"open('{path}', 'w')\")",
        "np.save('{path}', x)",
        "x.tofile('{path}')",
        "os.mkdir('{path}')",
        "base::file.create('{path}')",
        "Q(open('{path}', 'w'))",
        "{{open('{path}', 'w')}}",
        "I(x.__class__)",
        "I(lambda: 1)",
    ],
)
def test_formula_runs_no_code(right, tmp_path):
    with pytest.raises(PoisregError):
        columns(right.format(path=(tmp_path / "made").as_posix()), env={"np": np})
    assert not list(tmp_path.iterdir())


def test_text_that_looks_like_code_is_only_a_name():
    assert list(model_matrix("~ `1/0` - 1", {"1/0": [1, 2]}).columns) == ["`1/0`"]


def test_power_outside_i_is_pointed_out():
    with pytest.warns(PoisregWarning, match=r"I\(x\^2\)"):
        assert list(columns("x + x^2").columns) == ["(Intercept)", "x"]


def test_membership_outside_i_is_pointed_out():
    with pytest.raises(FormulaError, match=r"write I\(a %in%"):
        columns('(a %in% c("p", "q"))')
