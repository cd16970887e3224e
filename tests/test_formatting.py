"""Number formatting against R's answers, recorded by r/record_formatting.R."""

import json
from pathlib import Path

import numpy as np
import pytest

from poisreg import formatting
from poisreg.formatting import format_general, format_number, format_numbers, format_p_values

RECORDED = json.loads((Path(__file__).parent / "r" / "formatting.json").read_text(encoding="utf-8"))


def doubles(texts):
    return [np.nan if text == "NA" else float.fromhex(text) for text in texts]


@pytest.mark.parametrize("case", RECORDED["format_numbers"])
def test_vectors_are_formatted_as_in_r(case):
    assert format_numbers(doubles(case["values"]), case["digits"], case["nsmall"]) == case["expected"]


@pytest.mark.parametrize("case", RECORDED["format_number"])
def test_fifteen_digits_give_deparse(case):
    assert format_number(*doubles(case["values"]), 15) == case["expected"]


@pytest.mark.parametrize("case", RECORDED["format_p_values"])
def test_p_values_are_formatted_as_in_r(case):
    assert format_p_values(doubles(case["values"]), case["digits"], *doubles(case["eps"])) == case["expected"]


@pytest.mark.parametrize("case", RECORDED["format_general"])
def test_general_format_is_formatc(case):
    assert format_general(*doubles(case["values"]), case["digits"]) == case["expected"]


@pytest.mark.parametrize(
    ("name", "case"),
    [(name, case) for name in ("signif", "round_decimals", "zap_small") for case in RECORDED[name]],
)
def test_rounding_agrees_with_r(name, case):
    rounded = getattr(formatting, name)(doubles(case["values"]), case["digits"])
    np.testing.assert_allclose(rounded, doubles(case["expected"]), rtol=1e-15)


@pytest.mark.parametrize(
    ("value", "digits", "expected"),
    [
        (100000, 15, "1e+05"),
        (10000, 15, "10000"),
        (0.001, 15, "0.001"),
        (0.0001, 15, "1e-04"),
        (0.1 + 0.2, 15, "0.3"),
        (99999.2, 3, "99999"),
        (-0.0, 7, "0"),
        (5e-324, 7, "4.940656e-324"),
    ],
)
def test_the_narrower_notation_wins(value, digits, expected):
    assert format_number(value, digits) == expected


def test_nothing_in_gives_nothing_out():
    assert format_numbers([]) == format_p_values([], 3) == []
    assert formatting.zap_small([], 7).size == 0
