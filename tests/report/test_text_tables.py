"""Text tables against R's printouts, recorded by r/record_formatting.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from poisreg.report import layout, tables

RECORDED = json.loads((Path(__file__).parents[1] / "r" / "formatting.json").read_text(encoding="utf-8"))
DTYPES = {"integer": "Int64", "logical": "boolean", "character": object}


def doubles(texts):
    return [np.nan if text == "NA" else float.fromhex(text) for text in texts]


def column_of(type, values):
    return doubles(values) if type == "double" else pd.array(values, dtype=DTYPES[type])


def frame_of(case):
    return pd.DataFrame({name: column_of(**column) for name, column in case["columns"].items()}, case["rows"])


@pytest.mark.parametrize(
    ("name", "case"),
    [(name, case) for name in ("coefficient_table", "anova_table", "correlation_table") for case in RECORDED[name]],
)
def test_model_tables_print_as_in_r(name, case):
    assert getattr(tables, name)(frame_of(case), case["digits"]) == case["expected"]


@pytest.mark.parametrize("case", RECORDED["plain_table"])
def test_frames_print_as_in_r(case):
    assert tables.plain_table(frame_of(case), case["digits"], case["index"]) == case["expected"]


@pytest.mark.parametrize("case", RECORDED["named_vector"])
def test_named_vectors_wrap_as_in_r(case):
    assert layout.named_vector(case["names"], case["cells"], case["gap"], case["width"]) == case["expected"]


@pytest.mark.parametrize("case", RECORDED["quantile_table"])
def test_quantiles_print_as_in_r(case):
    assert tables.quantile_table(doubles(case["values"]), case["digits"]) == case["expected"]


def test_the_legend_can_be_left_to_the_caller():
    frame = pd.DataFrame([[3.0, 1.0, 3.0, 0.0027]])
    assert tables.has_stars(frame[3])
    assert not tables.has_stars([0.1, np.nan])
    bare = tables.coefficient_table(frame, legend=False)
    assert tables.coefficient_table(frame) == f"{bare}\n{tables.LEGEND}"


def test_tables_without_rows_keep_their_header():
    frame = pd.DataFrame(columns=["a", "b", "c", "Pr(>F)"], dtype=float)
    for table in (tables.coefficient_table, tables.anova_table, tables.plain_table):
        assert table(frame) == " a b c Pr(>F)"


def test_one_coefficient_has_no_correlations():
    assert tables.correlation_table(pd.DataFrame([[1.0]])) == ""


def test_control_characters_never_reach_the_terminal():
    frame = pd.DataFrame({"n": [1, 2]}, index=["\x1b[31m", "\x01"])
    assert tables.plain_table(frame).splitlines()[1:] == [r"\033[31m 1", r"\001     2"]


def test_wide_and_combining_characters_keep_the_columns_straight():
    accented = "e\N{COMBINING ACUTE ACCENT}"
    assert layout.text_matrix(["地域", accented], ["n"], [["1", "2"]]) == f"     n\n地域 1\n{accented}    2"
    assert layout.named_vector(["地域", accented], ["1", "2"], line_width=12) == f"地域     {accented}  \n   1     2  "


def test_trailing_spaces_and_bars_in_the_last_column_stay():
    assert layout.text_matrix(["a", "b"], ["x"], [["y |", ""]], "left") == "  x  \na y |\nb    "
