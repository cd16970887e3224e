"""A data frame that is shown with remarks, such as the type of its standard errors."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from poisreg.report.markup import escape_latex, escape_markdown


class AnnotatedFrame(pd.DataFrame):
    """A frame that prints `attrs["remarks"]` beneath its rows, as do the frames that pandas makes from it.

    Its exports to HTML, Markdown and LaTeX end with them too.
    """

    @property
    def _constructor(self) -> type["AnnotatedFrame"]:
        """The class of the frames that are made from this one: pandas' hook for subclasses."""
        return AnnotatedFrame

    def __repr__(self) -> str:
        remarks = self.attrs.get("remarks", ())
        return "\n".join([super().__repr__(), *remarks])

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()  # type: ignore[misc]  # pandas-stubs leaves this method out
        if table is None:  # the user has turned HTML off
            return None
        return self._above_remarks(table, _html_paragraph)

    def to_html(self, buf: Any = None, *arguments: Any, **options: Any) -> Any:
        """pandas' `to_html`, with a paragraph for each remark.

        Args:
            buf: A path or an open file to write to.
            *arguments, **options: Those of pandas' method.

        Returns:
            The text, or None if it was written to `buf`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.tidy(vcov="HC0").to_html().splitlines()[-1]
            '<p>Standard errors: heteroskedasticity-consistent (HC0)</p>'
        """
        encoding = options.pop("encoding", None)
        table = super().to_html(None, *arguments, **options)
        return _deliver(self._above_remarks(table, _html_paragraph), buf, encoding)

    def to_markdown(self, buf: Any = None, *, mode: Any = "wt", **options: Any) -> Any:
        """pandas' `to_markdown`, with a paragraph for each remark.

        Args:
            buf: A path or an open file to write to.
            mode: How a path is opened.
            **options: Those of pandas' method.

        Returns:
            The text, or None if it was written to `buf`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.tidy(vcov="HC0").to_markdown().splitlines()[-1]
            'Standard errors: heteroskedasticity-consistent (HC0)'
        """
        table = super().to_markdown(None, **options)
        return _deliver(self._above_remarks(table, escape_markdown), buf, mode=mode)

    def to_latex(self, buf: Any = None, *arguments: Any, **options: Any) -> Any:
        """pandas' `to_latex`, with a paragraph for each remark. Like pandas' own, it needs the package Jinja2.

        Args:
            buf: A path or an open file to write to.
            *arguments, **options: Those of pandas' method.

        Returns:
            The text, or None if it was written to `buf`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.tidy(vcov="HC0").to_latex().splitlines()[-1]
            'Standard errors: heteroskedasticity-consistent (HC0)'
        """
        encoding = options.pop("encoding", None)
        table = super().to_latex(None, *arguments, **options)
        return _deliver(self._above_remarks(table, escape_latex), buf, encoding)

    def _above_remarks(self, table: str, as_paragraph: Callable[[str], str]) -> str:
        remarks = self.attrs.get("remarks", ())
        if not remarks:
            return table
        return "\n\n".join([table.rstrip("\n"), *map(as_paragraph, remarks)]) + "\n"


def _html_paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


def _deliver(text: str, target: Any, encoding: str | None = None, mode: str = "wt") -> str | None:
    """As pandas' exports do: return the text, or else write it to an open file or a path."""
    if target is None:
        return text
    if hasattr(target, "write"):
        target.write(text)
    else:
        with Path(target).expanduser().open(mode, encoding=encoding or "utf-8") as file:
            file.write(text)
    return None


def with_remarks(frame: pd.DataFrame, remarks: Sequence[str]) -> pd.DataFrame:
    """The frame with the remarks beneath it. With no remarks it stays a plain frame."""
    if not remarks:
        return frame
    annotated = AnnotatedFrame(frame)
    annotated.attrs["remarks"] = list(remarks)
    return annotated
