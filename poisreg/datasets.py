"""Classic data sets, with the factors and levels that they have in R."""

import functools
import textwrap
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

from poisreg.errors import choose

__all__ = ["describe", "load", "names"]


class _Description(str):
    """Text that shows at the prompt without quotes and escapes."""

    def __repr__(self) -> str:
        return str(self)


def names() -> list[str]:
    """The names that `load` and `describe` take.

    >>> names()[:3]
    ['biochemists', 'breslow', 'clotting']
    """
    return sorted(_catalogue())


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a data set, its factors as Categoricals.

    >>> load("gala").loc["Baltra", ["Species", "Area"]].tolist()
    [58.0, 25.09]
    """
    name = choose("The data set's name", name, names())
    entry = _catalogue()[name]
    frame = pd.read_csv(_folder() / f"{name}.csv", index_col=entry.get("index"))
    for column, levels in entry.get("levels", {}).items():
        frame[column] = pd.Categorical(frame[column], levels, ordered=column in entry.get("ordered", ()))
    return frame


def describe(name: str) -> str:
    """What a data set holds, column by column, and where it comes from.

    >>> describe("warpbreaks")
    warpbreaks: Breaks in yarn during weaving
    ...
    """
    name = choose("The data set's name", name, names())
    entry = _catalogue()[name]
    width = max(map(len, entry["columns"]))
    paragraphs = [
        f"{name}: {entry['title']}",
        textwrap.fill(entry["about"], 80),
        "\n".join(f"  {column:<{width}}  {meaning}" for column, meaning in entry["columns"].items()),
        textwrap.fill(f"Source: {entry['source']}", 80),
    ]
    return _Description("\n\n".join(paragraphs))


def _folder() -> Path:
    """A wheel carries the files inside the package; a checkout keeps them beside it."""
    package = Path(__file__).parent
    return package / "_data" if (package / "_data").is_dir() else package.parent / "datasets"


@functools.cache
def _catalogue() -> dict[str, dict[str, Any]]:
    return tomllib.loads((_folder() / "catalogue.toml").read_text(encoding="utf-8"))
