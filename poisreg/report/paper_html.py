"""A table for a paper as HTML, for a notebook, a web page or a word processor.

Each fit has two columns, so that its estimates line up, and so do their errors. The styles are inline, since notebooks
and word processors drop style sheets. They set no colour, and so the table follows a light or a dark theme.
"""

import html
from collections.abc import Sequence

from poisreg.report.markup import NOT_MATHEMATICS, one_line
from poisreg.report.paper_table import Cell, PaperTable, Row

_HEAVY_RULE = "2px solid"
_LIGHT_RULE = "1px solid"
_INDENT = 1.2  # of a label beneath a heading, in em
_LABEL_MARGIN = 0.5  # in em
_STAR_WIDTH = 0.5  # in em, in the widest of the common fonts

_TABLE_STYLE = (
    "border-collapse: collapse; border: none; table-layout: auto; width: auto; margin: 0; color: inherit; "
    "font-size: inherit; font-variant-numeric: tabular-nums"
)
# Notebooks give their own tables stripes and borders, which every row and cell here turns off.
_ROW_STYLE = "background: none; border: none"
_CELL_STYLE = "border: none; vertical-align: baseline; max-width: none"

_HEADER_STYLE = "text-align: center; padding: 0.4em 0.8em; font-weight: bold"
_VALUE_STYLE = "text-align: right; padding: 0.2em 0 0.2em 1.2em; white-space: nowrap"
_UNCERTAINTY_STYLE = "text-align: left; padding: 0.2em 0.5em 0.2em 0; white-space: nowrap"
_FIGURE_STYLE = "text-align: center; padding: 0.2em 0.8em"
# With no width of their own, the notes wrap at that of the table and cannot stretch it.
_NOTES_STYLE = "width: 0; min-width: 100%; font-size: 0.85em; white-space: normal; overflow-wrap: anywhere"


def as_html(table: PaperTable) -> str:
    """A `<table>` element, with the notes at its foot."""
    lines = [f'<table class="{NOT_MATHEMATICS}" style="{_TABLE_STYLE}">']
    lines += _section("thead", _HEAVY_RULE, [_header_row(table.headers)])
    most_stars = max((len(cell.stars) for row in table.estimates for cell in row.cells), default=0)
    lines += _section("tbody", _LIGHT_RULE, [_estimate_row(row, most_stars) for row in table.estimates])
    lines += _section("tbody", _LIGHT_RULE, [_figure_row(row) for row in table.figures])
    lines += _section("tfoot", _HEAVY_RULE, [_notes_row(table)])
    return "\n".join([*lines, "</table>"])


def in_notebook(table: PaperTable, key: Sequence[str]) -> str:
    """The table, which scrolls if it is too wide, beneath the lines that say which fit is which."""
    key_lines = "<br>".join(map(_text, key))
    return "\n".join(
        [
            f'<div class="{NOT_MATHEMATICS}" style="overflow-x: auto">',
            f'<p style="margin: 0 0 0.6em; font-size: 0.85em; opacity: 0.75">{key_lines}</p>',
            as_html(table),
            "</div>",
        ]
    )


def _section(tag: str, rule_above: str, rows: Sequence[str]) -> list[str]:
    if not rows:
        return []
    return [f'<{tag} style="border: none; border-top: {rule_above}">', *rows, f"</{tag}>"]


def _header_row(headers: Sequence[str]) -> str:
    cells = [_cell("th", _text(header), _HEADER_STYLE, ' scope="col" colspan="2"') for header in headers]
    return _row([_cell("td", "", _HEADER_STYLE), *cells])


def _estimate_row(row: Row, most_stars: int) -> str:
    cells = [_label_cell(row)]
    for cell in row.cells:
        cells.append(_cell("td", _text(cell.value), _VALUE_STYLE))
        cells.append(_cell("td", _stars_and_uncertainty(cell, most_stars), _UNCERTAINTY_STYLE))
    return _row(cells)


def _stars_and_uncertainty(cell: Cell, most_stars: int) -> str:
    """All stars get the same room, so that the brackets line up."""
    if not cell.uncertainty:
        return cell.stars
    stars = cell.stars
    if most_stars:
        stars = f'<span style="display: inline-block; min-width: {_STAR_WIDTH * most_stars:g}em">{stars}</span>'
    return f"{stars}&nbsp;{_text(cell.uncertainty)}"


def _figure_row(row: Row) -> str:
    cells = [_cell("td", _text(cell.value), _FIGURE_STYLE, ' colspan="2"') for cell in row.cells]
    return _row([_label_cell(row), *cells])


def _notes_row(table: PaperTable) -> str:
    notes = f'<div style="{_NOTES_STYLE}">{_text(" ".join(table.notes))}</div>'
    column_count = 1 + 2 * len(table.headers)
    return _row([_cell("td", notes, "text-align: left; padding: 0.4em 0.5em", f' colspan="{column_count}"')])


def _label_cell(row: Row) -> str:
    margin = _LABEL_MARGIN + _INDENT * row.depth
    style = f"text-align: left; padding: 0.2em 0.5em 0.2em {margin:g}em; font-weight: normal"
    if row.is_heading:
        style += "; font-style: italic"
    return _cell("th", _text(row.label), style, ' scope="row"')


def _row(cells: Sequence[str]) -> str:
    return f'<tr style="{_ROW_STYLE}">{"".join(cells)}</tr>'


def _cell(tag: str, content: str, style: str, attributes: str = "") -> str:
    return f'<{tag}{attributes} style="{_CELL_STYLE}; {style}">{content}</{tag}>'


def _text(text: str) -> str:
    return html.escape(one_line(text))
