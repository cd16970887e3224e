"""Replays the cases of tests/r against R's recorded answers. It needs no R."""

import ast
import contextlib
import io
import warnings
from functools import cache

import numpy as np
import pytest

import poisreg
from tests.r.case import assert_same, assert_warnings
from tests.r.cases import CASES
from tests.r.frames import frames
from tests.r.record import recorded

ANSWERS = recorded()


def figures(test):
    return [test.statistic, test.df, test.p_value]


def printed(action):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        action()
    return output.getvalue()


def evaluate(code, data, **names):
    """The value of the last expression."""
    names |= vars(poisreg) | {"np": np, "figures": figures, "printed": printed, "d": frames()[data]}
    *statements, last = ast.parse(code).body
    exec(compile(ast.Module(statements, []), "<case>", "exec"), names)
    return eval(compile(ast.Expression(last.value), "<case>", "eval"), names)


fitted = cache(evaluate)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    fingerprint, *answer = ANSWERS.get(case.name, [None])
    assert fingerprint == case.fingerprint, "The case is new or has changed: run python -m tests.r.record"
    fit = case.call and fitted(case.call.python, case.data)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", poisreg.PoisregWarning)
        found = evaluate(case.python, case.data, fit=fit)
    assert_same(case, found, answer)
    assert_warnings(case, [str(warning.message) for warning in caught])


def test_each_answer_belongs_to_one_case():
    assert sorted(ANSWERS) == sorted(["version", *(case.name for case in CASES)])
