"""A captioned frame as HTML, Markdown or LaTeX, with R's numbers and with names that are never read as markup."""

import html
import re
import unicodedata
from collections.abc import Callable

import pandas as pd

from poisreg.report.cells import column_cells, is_numeric, label_texts
from poisreg.report.layout import CONTROL_CHARACTER
from poisreg.report.tables import ANOVA_DIGITS

_DIGITS = ANOVA_DIGITS  # the most that any printout shows
_P_VALUE_DIGITS = 3  # as in a summary

# These HTML classes keep MathJax 2 and 3 from reading names with dollar signs as mathematics.
NOT_MATHEMATICS = "tex2jax_ignore mathjax_ignore"

_CONTROL_RUN = re.compile(f"{CONTROL_CHARACTER}+")
_MARKDOWN_ESCAPES = str.maketrans(
    {
        "&": "&amp;",
        "<": "&lt;",
        **{character: "\\" + character for character in "\\`*_[]|$~^"},
    }
)
_LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        **{character: "\\" + character for character in "&%$#_{}"},
        # At the start of a row these would be read as arguments of the line break before it.
        **{character: "{" + character + "}" for character in "[]*"},
        # Signs that are common in labels, and at which pdfLaTeX stops.
        "≤": r"\ensuremath{\leq}",
        "≥": r"\ensuremath{\geq}",
        "≠": r"\ensuremath{\neq}",
        "≈": r"\ensuremath{\approx}",
        "∞": r"\ensuremath{\infty}",
        "\N{MINUS SIGN}": r"\ensuremath{-}",
        **{digit: rf"\textsubscript{{{value}}}" for value, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    }
)
# A Greek letter alone is a symbol, as in μg. These are the ones that LaTeX has a command for.
_GREEK_SYMBOL = re.compile(r"(?<![\u0370-\u03ff])[\u03b1-\u03be\u03c0\u03c1\u03c3-\u03c9ΓΔΘΛΞΠΣΦΨΩ](?![\u0370-\u03ff])")
_LATEX_LIGATURE = re.compile(r"([-,'])(?=\1)")  # two in a row would become a dash or a quotation mark


def html_table(caption: str, frame: pd.DataFrame) -> str:
    table = _tabulated(frame, "unsafehtml", html.escape)  # tabulate's name for HTML that is already escaped
    opening = f'<table class="{NOT_MATHEMATICS}">'
    if caption:
        opening += f"\n<caption>{html.escape(one_line(caption))}</caption>"
    return table.replace("<table>", opening, 1)


def markdown_table(caption: str, frame: pd.DataFrame) -> str:
    table = _tabulated(frame, "pipe", escape_markdown)
    if not caption:
        return table
    return f"**{escape_markdown(one_line(caption))}**\n\n{table}"


def latex_table(caption: str, frame: pd.DataFrame) -> str:
    # tabulate's booktabs format would escape the text itself, and it misses | [ and *.
    table = _tabulated(frame, "latex_raw", escape_latex)
    for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
        table = table.replace(r"\hline", rule, 1)
    if not caption:
        return table
    return r"\textbf{" + escape_latex(one_line(caption)) + "}\n\n" + table


def _tabulated(frame: pd.DataFrame, table_format: str, escape: Callable[[str], str]) -> str:
    """The frame in one of tabulate's formats, with numbers to the right and text to the left."""
    from tabulate import tabulate  # slow to import, and a fit may never be printed

    headers = label_texts(frame.columns)
    columns = [_cells(header, frame.iloc[:, position]) for position, header in enumerate(headers)]
    alignments = ["right" if is_numeric(column) else "left" for _, column in frame.items()]
    if not _has_default_index(frame):
        headers.insert(0, " ".join(str(name) for name in frame.index.names if name is not None))
        columns.insert(0, label_texts(frame.index))
        alignments.insert(0, "left")

    rows = list(zip(*columns, strict=True))
    if not rows:  # tabulate would lose count of the columns
        rows = [("",) * len(headers)]
    return tabulate(
        [[escape(one_line(cell)) for cell in row] for row in rows],
        [escape(one_line(header)) for header in headers],
        tablefmt=table_format,
        colalign=alignments,
        disable_numparse=True,
    )


def _cells(header: str, column: pd.Series) -> list[str]:
    if header == "p_value" or header.startswith("Pr("):
        return column_cells(column, _P_VALUE_DIGITS, are_p_values=True, missing="")
    return column_cells(column, _DIGITS, missing="")


def _has_default_index(frame: pd.DataFrame) -> bool:
    """Whether the rows are merely numbered from 0, which is not worth a column."""
    index = frame.index
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1 and index.name is None


def one_line(text: str) -> str:
    return _CONTROL_RUN.sub(" ", text).strip()


def escape_markdown(text: str) -> str:
    return text.translate(_MARKDOWN_ESCAPES)


def escape_latex(text: str) -> str:
    escaped = text.translate(_LATEX_ESCAPES)
    escaped = _GREEK_SYMBOL.sub(_greek_command, escaped)
    return _LATEX_LIGATURE.sub(r"\1{}", escaped)


def _greek_command(match: re.Match[str]) -> str:
    letter = match.group()
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return rf"\ensuremath{{\{name.capitalize() if letter.isupper() else name}}}"
