"""Results that are sentences. At the prompt they are folded to a line's width. In a notebook the page wraps them."""

import html
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, Self

import pandas as pd

from poisreg.report.layout import wrapped
from poisreg.report.markup import NOT_MATHEMATICS
from poisreg.report.printouts import Table

# No colour is set, so that the text follows a light or a dark theme. The width is about that of a page of a book.
_PROSE_STYLE = "max-width: 46em; overflow-wrap: anywhere"
_FINDING_STYLE = "margin: 0.5em 0; padding: 0 0 0 0.7em; border-left: 3px solid {colour}"
# Both are halfway between black and white in lightness, so they show on either.
_PROBLEM_COLOUR = "#d9730d"
_OK_COLOUR = "rgba(128, 128, 128, 0.35)"


class Paragraph(NamedTuple):
    text: str
    is_list_item: bool = False


class Prose(str):
    """A string that shows as plain text at the prompt, with no quotes or escapes, and as paragraphs in a notebook.

    It is what `Fit.explain` and `datasets.describe` return, and it has every method of `str`.

    Examples:
        >>> Prose.of([Paragraph("Doubling x multiplies the expected y by 1.5.", is_list_item=True)])
        - Doubling x multiplies the expected y by 1.5.
    """

    _paragraphs: Sequence[Paragraph]

    @classmethod
    def of(cls, paragraphs: Sequence[Paragraph], text: str | None = None) -> Self:
        """`text` is what prints at the prompt, if that is more than the paragraphs folded."""
        prose = cls(_folded(paragraphs) if text is None else text)
        prose._paragraphs = paragraphs
        return prose

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        elements = []
        for is_list, run in groupby(self._paragraphs, lambda paragraph: paragraph.is_list_item):
            texts = [html.escape(paragraph.text) for paragraph in run]
            if is_list:
                elements += ["<ul>", *(f"<li>{text}</li>" for text in texts), "</ul>"]
            else:
                elements += [f"<p>{text}</p>" for text in texts]
        return _as_passage(elements)


def _folded(paragraphs: Sequence[Paragraph]) -> str:
    lines = []
    for paragraph in paragraphs:
        lines += wrapped(paragraph.text, bullet="- " if paragraph.is_list_item else "")
    return "\n".join(lines)


class CheckReport(Table):
    """The result of `Fit.check`: a paragraph for each finding, and the call to try next."""

    def __init__(self, findings: pd.DataFrame, title: str) -> None:
        super().__init__(findings, heading=[title, ""], layout=_findings_as_text)

    def _repr_html_(self) -> str:
        elements = [f"<p><strong>{html.escape(self.heading[0])}</strong></p>"]
        for topic, is_problem, text, next_call in self.table.itertuples(index=False):
            # The mark says what the colour says, for those who cannot see it.
            verdict = f"<strong>[!] {html.escape(topic)}:</strong>" if is_problem else f"[ok] {html.escape(topic)}:"
            advice = f"<br>Try: <code>{html.escape(next_call)}</code>" if next_call else ""
            style = _FINDING_STYLE.format(colour=_PROBLEM_COLOUR if is_problem else _OK_COLOUR)
            elements.append(f'<p style="{style}">{verdict} {html.escape(text)}{advice}</p>')
        return _as_passage(elements)


def _findings_as_text(findings: pd.DataFrame) -> str:
    lines = []
    for topic, is_problem, text, next_call in findings.itertuples(index=False):
        lines += wrapped(f"{topic}: {text}", bullet="[!]  " if is_problem else "[ok] ")
        if next_call:
            lines.append(f"     Try: {next_call}")
    return "\n".join(lines)


def _as_passage(elements: Sequence[str]) -> str:
    return "\n".join([f'<div class="{NOT_MATHEMATICS}" style="{_PROSE_STYLE}">', *elements, "</div>"])
