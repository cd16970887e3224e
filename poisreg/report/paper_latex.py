"""A table for a paper as LaTeX, for the booktabs package.

A page is narrow, so each standard error or interval stands beneath its estimate.
"""

import re
from collections.abc import Sequence

from poisreg.report.markup import escape_latex, one_line
from poisreg.report.paper_table import Cell, PaperTable, Row

_NEGATIVE_NUMBER = re.compile(r"(?<![\w.)}-])-\d+(\.\d+)?")  # and not the hyphen in a name or an exponent
_STAR_ENTRY = re.compile(r"(\*+) p < (\d\.\d+)")


def as_latex(table: PaperTable) -> str:
    """A `tabular` environment, and a paragraph of notes."""
    lines = [rf"\begin{{tabular}}{{l{'c' * len(table.headers)}}}", r"\toprule"]
    lines.append(_line("", [_text(header) for header in table.headers]))
    for section in (table.estimates, table.figures):
        if section:
            lines.append(r"\midrule")
        for row in section:
            lines += _lines_of(row)
    lines += [r"\bottomrule", r"\end{tabular}", ""]
    lines.append(rf"\smallskip{{\footnotesize {' '.join(map(_note, table.notes))}\par}}")
    return "\n".join(lines)


def _note(note: str) -> str:
    """The key to the stars is set as mathematics, which also keeps each entry on one line."""
    is_key = not _STAR_ENTRY.sub("", note).strip(", .")
    return _STAR_ENTRY.sub(r"$^{\1}p<\2$", note) if is_key else _text(note)


def _lines_of(row: Row) -> list[str]:
    label = _text(row.label)
    if row.is_heading:
        label = rf"\textit{{{label}}}"
    lines = [_line(r"\quad " * row.depth + label, [_starred_value(cell) for cell in row.cells])]
    if any(cell.uncertainty for cell in row.cells):
        lines.append(_line("", [_with_minus_signs(cell.uncertainty) for cell in row.cells]))
    return lines


def _line(label: str, cells: Sequence[str]) -> str:
    return " & ".join([label, *cells]) + r" \\"


def _starred_value(cell: Cell) -> str:
    value = _with_minus_signs(cell.value)
    # The stars take no width, so the value stays centred above its error.
    return rf"{value}\rlap{{$^{{{cell.stars}}}$}}" if cell.stars else value


def _with_minus_signs(text: str) -> str:
    """Outside mathematics, a minus would be set as a hyphen."""
    return _NEGATIVE_NUMBER.sub(r"$\g<0>$", _text(text)).replace("-Inf", "$-$Inf")


def _text(text: str) -> str:
    return escape_latex(one_line(text))
