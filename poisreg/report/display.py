"""How a result shows itself: R's text at the prompt and in notebooks, and its tables in markup."""

import html
from abc import ABC, abstractmethod

import pandas as pd

from poisreg.report.markup import html_table, latex_table, markdown_table

_PRE_STYLE = "white-space: pre; overflow-x: auto; overflow-wrap: normal; color: inherit; background: none"


def preformatted(text: str) -> str:
    """Text as HTML that keeps its columns and takes the colours of the page around it."""
    return f'<pre style="{_PRE_STYLE}">\n{html.escape(text)}</pre>'  # HTML drops one leading newline


class Printout(ABC):
    """The base of everything that prints."""

    @abstractmethod
    def _text(self) -> str:
        """What R would print."""

    @abstractmethod
    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        """The tables, each with its caption, which may be empty."""

    def __str__(self) -> str:
        return self._text()

    def __repr__(self) -> str:
        return self._text()

    def _repr_html_(self) -> str:
        return preformatted(self._text())

    def to_html(self) -> str:
        """The tables as HTML."""
        return "\n\n".join(html_table(caption, frame) for caption, frame in self._frames())

    def to_markdown(self) -> str:
        """The tables as Markdown pipe tables."""
        return "\n\n".join(markdown_table(caption, frame) for caption, frame in self._frames())

    def to_latex(self) -> str:
        """The tables as LaTeX `tabular` environments, which need the booktabs package."""
        return "\n\n".join(latex_table(caption, frame) for caption, frame in self._frames())
