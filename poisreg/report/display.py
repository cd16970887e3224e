"""The base of every result that prints: R's text at the prompt and in notebooks, and its tables as markup."""

import html
import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import pandas as pd

from poisreg.errors import UnknownNameError, suggestion
from poisreg.habits.members import OF_A_RESULT
from poisreg.report.markup import html_table, latex_table, markdown_table

_MEMBER = re.compile(r" \.(\w+)")
_PRE_STYLE = "white-space: pre; overflow-x: auto; overflow-wrap: normal; color: inherit; background: none"


def preformatted(text: str) -> str:
    """Text as HTML that keeps its columns and takes the colours of the page around it."""
    return f'<pre style="{_PRE_STYLE}">\n{html.escape(text)}</pre>'  # HTML drops one leading newline


class Printout(ABC):
    """A result that prints as it does in R, and whose tables can be exported."""

    @abstractmethod
    def _text(self) -> str:
        """What R would print."""

    @abstractmethod
    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        """The tables to export, each after its caption, which may be empty."""

    def _unknown(self, name: str) -> UnknownNameError:
        """The error for a name that this result does not have."""
        known = [member for member in dir(self) if not member.startswith("_")]
        pointer = OF_A_RESULT.get(name)
        hint = pointer if pointer and set(_MEMBER.findall(pointer)) <= set(known) else suggestion(name, known)
        return UnknownNameError(f"A {type(self).__name__} has no {name}.{hint} It has {', '.join(known)}.")

    if not TYPE_CHECKING:  # a type checker would take it to mean that any name is right

        def __getattr__(self, name: str) -> object:
            # Libraries probe for private names, and a property that raises an AttributeError has its own reason.
            if name.startswith("_") or hasattr(type(self), name):
                return object.__getattribute__(self, name)
            raise self._unknown(name)

    def __str__(self) -> str:
        return self._text()

    def __repr__(self) -> str:
        return self._text()

    def _repr_html_(self) -> str:
        return preformatted(self._text())

    def to_html(self) -> str:
        """The tables as HTML. Numbers have five significant digits, and p-values three.

        Returns:
            A `<table>` element for each table, with its caption. Names are escaped.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> print(fit.anova().to_html())
            <table class="tex2jax_ignore mathjax_ignore">
            <caption>Analysis of Deviance Table</caption>
            ...
            </table>
        """
        return "\n\n".join(html_table(caption, frame) for caption, frame in self._frames())

    def to_markdown(self) -> str:
        """The tables as Markdown. Numbers have five significant digits, and p-values three.

        Returns:
            A pipe table for each table, under its caption in bold. Names are escaped.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> print(fit.anova().to_markdown())
            **Analysis of Deviance Table**
            <BLANKLINE>
            |      |   Df |   Deviance |   Resid. Df |   Resid. Dev |   Pr(>Chi) |
            |:-----|-----:|-----------:|------------:|-------------:|-----------:|
            | NULL |      |            |         172 |       632.79 |            |
            | W    |    1 |     64.913 |         171 |       567.88 |   7.83e-16 |
        """
        return "\n\n".join(markdown_table(caption, frame) for caption, frame in self._frames())

    def to_latex(self) -> str:
        r"""The tables as LaTeX, for the booktabs package. Numbers have five significant digits, and p-values three.

        Returns:
            A `tabular` environment for each table, under its caption in bold. Names are escaped.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> print(fit.anova().to_latex())
            \textbf{Analysis of Deviance Table}
            <BLANKLINE>
            \begin{tabular}{lrrrrr}
            \toprule
            ...
            \bottomrule
            \end{tabular}
        """
        return "\n\n".join(latex_table(caption, frame) for caption, frame in self._frames())
