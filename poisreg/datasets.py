"""Classic data sets, with the factors and levels that they have in R."""

import functools
import textwrap
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from poisreg.errors import choose
from poisreg.report.layout import LINE_WIDTH
from poisreg.report.prose import Paragraph, Prose

__all__ = ["describe", "load", "names"]


def names() -> list[str]:
    """List the data sets.

    Returns:
        The names that `load` and `describe` take, in alphabetical order.

    Examples:
        >>> names()[:3]
        ['biochemists', 'breslow', 'cbpp']
    """
    return sorted(_catalogue())


def load(name: str) -> pd.DataFrame:
    """Read a data set, as R's `data` does.

    Args:
        name: One of `names()`, in any letter case.

    Returns:
        A new frame, which is safe to change. Its factors are Categoricals, with their levels in R's order.

    Raises:
        ArgumentError: If no data set has that name.

    Examples:
        >>> load("gala").loc["Baltra", ["Species", "Area"]].tolist()
        [58.0, 25.09]
    """
    entry = _entry(name)
    frame = pd.read_csv(_folder() / f"{entry.name}.csv", index_col=entry.index)
    for column, levels in entry.levels.items():
        frame[column] = pd.Categorical(frame[column], levels, ordered=column in entry.ordered)
    return frame


def describe(name: str) -> str:
    """Say what a data set holds and where it comes from, as its help page does in R.

    Args:
        name: One of `names()`, in any letter case.

    Returns:
        Its title, a paragraph about the study, the meaning of each column, and the source.

    Raises:
        ArgumentError: If no data set has that name.

    Examples:
        >>> describe("warpbreaks")
        warpbreaks: Breaks in yarn during weaving
        ...
    """
    entry = _entry(name)
    title = f"{entry.name}: {entry.title}"
    source = f"Source: {entry.source}"
    width = max(map(len, entry.columns))
    column_lines = [f"  {column:<{width}}  {meaning}" for column, meaning in entry.columns.items()]
    passages = [
        title,
        textwrap.fill(entry.about, LINE_WIDTH),
        "\n".join(column_lines),
        textwrap.fill(source, LINE_WIDTH),
    ]

    column_items = [Paragraph(f"{column}: {meaning}", is_list_item=True) for column, meaning in entry.columns.items()]
    paragraphs = [Paragraph(title), Paragraph(entry.about), *column_items, Paragraph(source)]
    return Prose.of(paragraphs, text="\n\n".join(passages))


@dataclass(frozen=True)
class _CatalogueEntry:
    """What catalogue.toml says of one data set."""

    name: str
    title: str
    about: str
    source: str
    columns: dict[str, str]  # the meaning of each
    index: str | None = None  # the column that labels the rows
    levels: dict[str, list[str] | list[int]] = field(default_factory=dict)  # of each factor
    ordered: list[str] = field(default_factory=list)  # the factors that are ordered


def _entry(name: object) -> _CatalogueEntry:
    return _catalogue()[choose("The data set's name", name, names())]


@functools.cache
def _catalogue() -> dict[str, _CatalogueEntry]:
    sections = tomllib.loads((_folder() / "catalogue.toml").read_text(encoding="utf-8"))
    return {name: _CatalogueEntry(name, **section) for name, section in sections.items()}


def _folder() -> Path:
    """Where the files are: a wheel carries them inside the package, and a checkout keeps them beside it."""
    package = Path(__file__).parent
    inside_package = package / "_data"
    return inside_package if inside_package.is_dir() else package.parent / "datasets"
