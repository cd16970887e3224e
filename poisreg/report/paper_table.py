"""A table as journals set it, with a column for each fit, as text and as Markdown.

paper_html.py and paper_latex.py write the other two forms. All text here is plain, and each form escapes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from poisreg.report.layout import text_matrix, wrapped
from poisreg.report.markup import escape_markdown, one_line

_TEXT_INDENT = "  "
_MARKDOWN_INDENT = "&emsp;"  # Markdown strips spaces from a cell


class Cell(NamedTuple):
    value: str = ""
    stars: str = ""
    uncertainty: str = ""  # a standard error or an interval, in its brackets


class Row(NamedTuple):
    label: str
    cells: Sequence[Cell]  # one for each fit
    depth: int = 0  # how far the label is indented, beneath headings
    is_heading: bool = False  # its cells are then empty


@dataclass(frozen=True)
class PaperTable:
    headers: Sequence[str]
    estimates: Sequence[Row]
    figures: Sequence[Row]  # such as N and the AIC, below a rule
    notes: Sequence[str]

    @property
    def rows(self) -> list[Row]:
        return [*self.estimates, *self.figures]


def as_text(table: PaperTable) -> str:
    """A line for each row, with the values of a column one beneath the other."""
    labels = [_TEXT_INDENT * row.depth + row.label for row in table.rows]
    columns = [_text_column(table, place) for place in range(len(table.headers))]
    header, *lines = text_matrix(labels, [f"  {header}" for header in table.headers], columns).split("\n")
    if table.estimates and table.figures:
        lines.insert(len(table.estimates), "")
    for note in table.notes:
        lines += wrapped(one_line(note))
    return "\n".join(line.rstrip() for line in [header, *lines])


def _text_column(table: PaperTable, place: int) -> list[str]:
    """To be aligned to the right. The estimates are padded, so that they end in one place before their errors."""
    cells = [row.cells[place] for row in table.estimates]
    star_width = max((len(cell.stars) for cell in cells), default=0)
    endings = [f"{cell.stars:<{star_width}} {cell.uncertainty}".rstrip() for cell in cells]
    width = max(map(len, endings), default=0)
    estimates = [cell.value + ending.ljust(width) for cell, ending in zip(cells, endings, strict=True)]
    figures = [row.cells[place].value for row in table.figures]
    return [f"  {text}" for text in [*estimates, *figures]]


def as_markdown(table: PaperTable) -> str:
    """A pipe table, and a paragraph of notes."""
    from tabulate import tabulate  # slow to import, and a fit may never be printed

    rows = [[_markdown_label(row), *map(_markdown_cell, row.cells)] for row in table.rows]
    headers = ["", *map(_markdown, table.headers)]
    alignments = ["left"] + ["center"] * len(table.headers)
    pipe_table = tabulate(rows, headers, tablefmt="pipe", colalign=alignments, disable_numparse=True)
    return f"{pipe_table}\n\n{_markdown(' '.join(table.notes))}"


def _markdown_label(row: Row) -> str:
    label = _markdown(row.label)
    if row.is_heading and label:
        label = f"*{label}*"
    return _MARKDOWN_INDENT * row.depth + label


def _markdown_cell(cell: Cell) -> str:
    # Stars that follow a digit can only close emphasis. Nothing in a cell opens any, so they need no escape.
    return f"{_markdown(cell.value)}{cell.stars} {cell.uncertainty}".strip()


def _markdown(text: str) -> str:
    return escape_markdown(one_line(text))
