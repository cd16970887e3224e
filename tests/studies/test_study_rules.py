"""The differential study's rules must refuse wrong results. It needs no R: the examples hold R's answers."""

import copy
import json
import re
from functools import cache

import numpy as np
import pytest

from tests.r.case import Case, assert_same, assert_warnings
from tests.studies import explanations
from tests.studies.comparison import HIGHER_AT_INFINITY, Comparison
from tests.studies.differential import EXAMPLES
from tests.studies.explanations import explanation
from tests.studies.random_models import random_model

RECORDED = {f"{example['kind']}: {example['reason']}": example for example in json.loads(EXAMPLES.read_text())}


@cache
def compared(name):
    example = RECORDED[name]
    return Comparison(*random_model(example["seed"]), example["answer"])


def changed(comparison, **attributes):
    other = copy.copy(comparison)
    for cached in ("differences", "their_height", "point"):
        vars(other).pop(cached, None)
    vars(other).update(attributes)
    return other


def wrong_figures(figures):
    """Each finite figure in turn, a little off."""
    coefficients = figures["coefficients"]
    has_error = np.isfinite(figures["errors"])
    if has_error.any():
        yield {"coefficients": np.where(has_error, coefficients + 0.05 * figures["errors"], coefficients)}
    for name, factor in {"deviances": 1.01, "df": 2, "loglik": 1.001, "theta": 1.3}.items():
        for place in np.flatnonzero(np.isfinite(figures[name]) & (np.abs(figures[name]) > 0.01)):
            values = figures[name].copy()
            values[place] *= factor
            yield {name: values}
    if np.isinf(coefficients).any():
        yield {"coefficients": np.where(np.isinf(coefficients), -coefficients, coefficients)}


@pytest.mark.parametrize("name", RECORDED)
def test_a_wrong_figure_has_no_explanation(name):
    right = compared(name)
    assert explanation(right)
    for wrong in wrong_figures(right.ours):
        assert explanation(changed(right, ours=right.ours | wrong)) is None, wrong


@pytest.mark.parametrize("name", RECORDED)
def test_nor_have_wrong_errors_unless_they_are_disowned(name):
    right = compared(name)
    if not re.search("boundary of what|boundary, 0|did not converge", right.warnings) and right.is_finite.any():
        wrong = changed(right, ours=right.ours | {"errors": 1.02 * right.ours["errors"]})
        assert explanation(wrong) is None
        assert explanation(changed(wrong, warnings="on the boundary of what the link allows")) is None


@pytest.mark.parametrize(
    "name", [name for name in RECORDED if re.search("less exactly|Only printing|no intercept", name)]
)
def test_nor_has_a_wrong_summary(name):
    right = compared(name)
    text = right.ours["summary"]
    for number in re.finditer(r"\d+\.\d+(?![\de])", text):
        if float(number[0]) > 0.05 and "Log(theta)" not in text[: number.start()].rpartition("\n")[2]:
            tripled = f"{text[: number.start()]}{3 * float(number[0]):.6f}{text[number.end() :]}"
            assert explanation(changed(right, ours=right.ours | {"summary": tripled})) is None, number[0]
    assert explanation(changed(right, ours=right.ours | {"summary": text + " ***"})) is None


def test_r_may_be_higher_only_at_infinity_and_only_if_the_fit_says_so():
    finite = next(compared(name) for name in RECORDED if HIGHER_AT_INFINITY in compared(name).warnings)
    coefficients, log_theta = np.split(finite.higher_point, [len(finite.ours["coefficients"])])
    r_far_out = changed(finite, theirs=finite.theirs | {"coefficients": coefficients, "theta": np.exp(log_theta)})
    assert explanation(r_far_out) == explanations.higher_at_infinity.__doc__
    assert explanation(changed(r_far_out, warnings="")) is None
    # Here R is at the finite maximum.
    with np.errstate(all="ignore"):
        assert not explanations.r_is_heading_for_infinity(finite)


@pytest.mark.parametrize(("ours", "theirs"), [(1e-12, "1e-20"), (0.0, "1e-20"), (1.01e-12, "1e-12"), (1e-12, "0")])
def test_a_recorded_case_notices_a_tiny_p_value(ours, theirs):
    with pytest.raises(AssertionError):
        assert_same(Case("", "", ""), [ours], [theirs])


@pytest.mark.parametrize("messages", [[], ["Separation in g", "Something else"]])
def test_a_recorded_case_needs_its_warning_and_no_other(messages):
    with pytest.raises(AssertionError):
        assert_warnings(Case("", "", "", warns="Separation"), messages)
