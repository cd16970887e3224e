"""The parser reads Python's spellings as R's, and runs no code."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poisreg import PoisregError, model_matrix
from tests.formula.recorded_formulas import columns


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
