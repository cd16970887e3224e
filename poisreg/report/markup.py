"""A captioned frame as HTML, Markdown or LaTeX, with R's numbers and with names kept as text."""

import html
import re
from collections.abc import Callable

import pandas as pd

from poisreg.report.cells import column_cells, is_numeric, labels

_DIGITS = 5  # those of R's tables of tests, the most that a printout shows
_P_VALUE_DIGITS = 3

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_MARKDOWN_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;"} | {character: "\\" + character for character in "\\`*_[]|$~^"}
)
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # At the start of a row these would be read as arguments of the line break before it.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def html_table(caption: str, frame: pd.DataFrame) -> str:
    # The classes keep MathJax 2 and 3 from reading names with dollar signs as mathematics.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    if caption:
        opening += f"\n<caption>{html.escape(_one_line(caption))}</caption>"
    return _tabulated(frame, "unsafehtml", html.escape).replace("<table>", opening, 1)


def markdown_table(caption: str, frame: pd.DataFrame) -> str:
    table = _tabulated(frame, "pipe", _escape_markdown)
    return f"**{_escape_markdown(_one_line(caption))}**\n\n{table}" if caption else table


def latex_table(caption: str, frame: pd.DataFrame) -> str:
    # tabulate's own booktabs format would escape the text again, and misses | [ and *.
    table = _tabulated(frame, "latex_raw", _escape_latex)
    for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
        table = table.replace(r"\hline", rule, 1)
    return f"\\textbf{{{_escape_latex(_one_line(caption))}}}\n\n{table}" if caption else table


def _tabulated(frame: pd.DataFrame, table_format: str, escape: Callable[[str], str]) -> str:
    from tabulate import tabulate

    headers = labels(frame.columns)
    columns = [_cells(name, column) for name, (_, column) in zip(headers, frame.items(), strict=True)]
    alignments = ["right" if is_numeric(column) else "left" for _, column in frame.items()]
    if not _has_default_index(frame):
        headers.insert(0, " ".join(str(name) for name in frame.index.names if name is not None))
        columns.insert(0, labels(frame.index))
        alignments.insert(0, "left")
    # Without a row, tabulate loses count of the columns.
    body = list(zip(*columns, strict=True)) or [("",) * len(headers)]
    header, *rows = ([escape(_one_line(cell)) for cell in row] for row in [headers, *body])
    return str(tabulate(rows, header, tablefmt=table_format, colalign=alignments, disable_numparse=True))


def _cells(name: str, column: pd.Series) -> list[str]:
    p_values = name == "p_value" or name.startswith("Pr(")
    return column_cells(column, _P_VALUE_DIGITS if p_values else _DIGITS, p_values=p_values, missing="")


def _has_default_index(frame: pd.DataFrame) -> bool:
    index = frame.index
    return isinstance(index, pd.RangeIndex) and (index.start, index.step, index.name) == (0, 1, None)


def _one_line(text: str) -> str:
    return _CONTROLS.sub(" ", text).strip()


def _escape_markdown(text: str) -> str:
    return text.translate(_MARKDOWN_ESCAPES)


def _escape_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX_ESCAPES))  # two hyphens would become a dash
