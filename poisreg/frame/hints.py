"""Why a name is not among the columns: most often, because of how the file was read."""

import re
from typing import Any

import pandas as pd

from poisreg.errors import listing, suggestion
from poisreg.formula.text import read_number

_SEPARATORS = {";": '";"', "\t": r'"\t"', ",": '","', "|": '"|"', " ": r'r"\s+"'}
_ROWS_SEARCHED = 20


def unknown_name_message(name: str, names: list[str], also_known: list[str], data: Any) -> str:
    start = f"{name} is not a column of the data."
    cause = _misread(name, names, data) if isinstance(data, pd.DataFrame) else None
    if cause:
        return f"{start} {cause}"
    if "." in name and name.rpartition(".")[2] in names:
        return f"{start} Write the column's name alone: {name.rpartition('.')[2]}."
    nearest = suggestion(name, [*names, *(known for known in also_known if not known.startswith("("))])
    columns = f" The columns are {listing(names, 12)}." if names else ""
    return f'{start}{nearest}{columns} To use a value from outside the data, pass env={{"{name}": value}}.'


def _pieces(text: str, separator: str) -> list[str]:
    return [piece.strip(" \"'\ufeff") for piece in text.split(separator)]


def _misread(name: str, names: list[str], frame: pd.DataFrame) -> str | None:
    if name in frame.index.names:
        return "It is the frame's index: use data.reset_index()."
    if isinstance(frame.columns, pd.MultiIndex):
        return "The frame has several rows of column names; flatten them to one."
    for separator, argument in _SEPARATORS.items():
        # With a decimal comma, a file split at the wrong separator can come out as a few columns.
        if (len(names) == 1 or separator in ";\t") and any(
            name in (pieces := _pieces(column, separator)) and len(pieces) > 1 for column in names
        ):
            return (
                f"The whole table seems to have been read into one column, {names[0][:60]!r}. "
                f"Read the file with its separator: pd.read_csv(..., sep={argument})."
            )
    top = frame.head(_ROWS_SEARCHED).iloc[:, :200]
    for place, (label, *cells) in enumerate(top.itertuples(name=None)):
        texts = [cell for cell in (*(label if isinstance(label, tuple) else [label]), *cells) if isinstance(cell, str)]
        if any(name in _pieces(text, separator) for text in texts for separator in ";\t,"):
            return (
                f"It stands in row {place} of the data, so the header seems to have been read as data. "
                "Read the file with header= or skiprows= set to the line that holds the names."
            )
    numeric = [column for column in names if read_number(re.sub(r"(?<=\d)\.\d$", "", column)) is not None]
    if len(numeric) > len(names) / 2:
        return (
            f"The columns are named {listing(names)}, so the file seems to have no header. "
            "Read it with pd.read_csv(..., header=None, names=[...])."
        )
    return None
