"""Printouts in notebooks, and their tables as HTML, Markdown and LaTeX."""

import html
import re

import numpy as np
import pandas as pd
import pytest

from poisreg.report.display import Printout, preformatted

NAMES = [
    "I(x^2)",
    "a|b",
    "<script>",
    "a_b*c*",
    "$x$",
    "50%",
    "[a](b)",
    "`a`",
    "a\\|b",
    "&lt;",
    "007",
    "~~a~~",
]


class Example(Printout):
    def __init__(self, frame, caption=""):
        self.frame, self.caption = frame, caption

    def _text(self):
        return "\n<none>  a & b"

    def _frames(self):
        return [(self.caption, self.frame)]


def html_rows(text):
    rows = re.findall("<tr>(.*?)</tr>", text)
    return [[html.unescape(cell).strip() for cell in re.findall("<t[hd].*?>([^<]*)</t", row)] for row in rows]


def markdown_cells(line):
    cells = re.findall(r"((?:\\.|[^\\|])+)\|", line)
    assert not any(re.search(r"[`*_\[\]$~^<]", re.sub(r"\\.", "", cell)) for cell in cells)
    return [html.unescape(re.sub(r"\\(.)", r"\1", cell)).strip() for cell in cells]


def test_prompt_and_notebook_show_the_same_text():
    example = Example(None)
    assert str(example) == repr(example) == "\n<none>  a & b"
    assert example._repr_html_() == preformatted(str(example))
    assert example._repr_html_().endswith(">\n\n&lt;none&gt;  a &amp; b</pre>")
    for style in ("white-space: pre;", "overflow-x: auto", "color: inherit"):
        assert style in example._repr_html_()


def test_numbers_follow_r_and_missing_ones_are_blank():
    frame = pd.DataFrame({"Df": [np.nan, 2], "Estimate": [1.5, -20.25], "Pr(>|z|)": [1e-30, 0.10812]})
    assert html_rows(Example(frame).to_html()) == [
        ["Df", "Estimate", "Pr(>|z|)"],
        ["", "1.50", "<2e-16"],
        ["2", "-20.25", "0.108"],
    ]


def test_numbers_align_right_and_text_left():
    example = Example(pd.DataFrame({"term": ["1"], "estimate": [1.0]}, index=["a"]))
    assert re.fullmatch(r"\|:-+\|:-+\|-+:\|", example.to_markdown().splitlines()[1])
    assert example.to_latex().startswith(r"\begin{tabular}{llr}")
    assert example.to_html().count("text-align: right") == 2


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_html_and_markdown(name):
    example = Example(pd.DataFrame({name: [name]}, index=[name]), caption=name)
    assert html_rows(example.to_html()) == [["", name], [name, name]]
    assert f"<caption>{html.escape(name)}</caption>" in example.to_html()
    caption, _, header, _, row = example.to_markdown().splitlines()
    assert markdown_cells(caption[2:-2] + "|") == [name]
    assert [markdown_cells(header), markdown_cells(row)] == [["", name], [name, name]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("I(x^2)", r"I(x\textasciicircum{}2)"),
        ("Pr(>|z|)", r"Pr(\textgreater{}\textbar{}z\textbar{})"),
        ("[0,1)", "{[}0,1)"),
        ("*a_b", r"{*}a\_b"),
        ("$5 & 50% #1", r"\$5 \& 50\% \#1"),
        (r"\hline{}", r"\textbackslash{}hline\{\}"),
        ("-2--1", "-2-{}-1"),
    ],
)
def test_names_stay_text_in_latex(name, expected):
    lines = Example(pd.DataFrame({"n": [1]}, index=[name]), caption=name).to_latex().splitlines()
    assert lines[0] == rf"\textbf{{{expected}}}"
    assert lines[3::2] == [r"\toprule", r"\midrule", r"\bottomrule"]
    assert lines[6].split() == [*expected.split(), "&", "1", r"\\"]


@pytest.mark.parametrize("method", ["to_html", "to_markdown", "to_latex"])
def test_a_newline_does_not_break_a_row(method):
    broken, spaced = (Example(pd.DataFrame({name: [name]}), name) for name in ("a\n\nb", "a b"))
    assert getattr(broken, method)() == getattr(spaced, method)()


def test_a_named_range_index_is_kept():
    frame = pd.DataFrame({"observed": [7]}).rename_axis("count")
    assert html_rows(Example(frame).to_html()) == [["count", "observed"], ["0", "7"]]


def test_a_table_without_rows_keeps_its_columns():
    example = Example(pd.DataFrame({"a": [], "b": []}))
    assert html_rows(example.to_html())[0] == ["a", "b"]
    assert example.to_latex().startswith(r"\begin{tabular}{rr}")
