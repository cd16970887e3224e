"""Why a name is not among the columns: most often, because of how the file was read."""

import re

import pandas as pd

from poisreg.errors import listing, suggestion
from poisreg.formula.text import read_number

_SEPARATOR_ARGUMENTS = {";": '";"', "\t": r'"\t"', ",": '","', "|": '"|"', " ": r'r"\s+"'}  # for pd.read_csv
# A header that was read as data lies near the top left, and the search for it must stay quick.
_ROWS_SEARCHED = 20
_COLUMNS_SEARCHED = 200
# How much a message quotes.
_COLUMNS_LISTED = 12
_CHARACTERS_QUOTED = 60


def unknown_name_message(name: str, columns: list[str], env_names: list[str] | None, data: object) -> str:
    """`env_names` is None where only a column will do."""
    start = f"{name} is not a column of the data."
    if isinstance(data, pd.DataFrame) and (cause := _misread_file(name, columns, data)):
        return f"{start} {cause}"
    last_part = name.rpartition(".")[2]  # as in data.x
    if "." in name and last_part in columns:
        return f"{start} Write the column's name alone: {last_part}."
    user_names = [known for known in env_names or [] if not known.startswith("(")]
    message = start + suggestion(name, columns + user_names)
    if columns:
        message += f" The columns are {listing(columns, _COLUMNS_LISTED)}."
    if env_names is None:
        return message
    return f'{message} To use a value from outside the data, pass env={{"{name}": value}}.'


def _misread_file(name: str, columns: list[str], frame: pd.DataFrame) -> str | None:
    if name in frame.index.names:
        return "It is the frame's index: use data.reset_index()."
    if isinstance(frame.columns, pd.MultiIndex):
        return "The frame has several rows of column names; flatten them to one."
    return _wrong_separator(name, columns) or _header_among_rows(name, frame) or _no_header(columns)


def _fields(line: str, separator: str) -> list[str]:
    return [field.strip(" \"'\ufeff") for field in line.split(separator)]


def _wrong_separator(name: str, columns: list[str]) -> str | None:
    for separator, argument in _SEPARATOR_ARGUMENTS.items():
        # Files with semicolons or tabs may have decimal commas, and then come out as a few columns.
        if len(columns) > 1 and separator not in ";\t":
            continue
        if any(separator in column and name in _fields(column, separator) for column in columns):
            return (
                f"The whole table seems to have been read into one column, {columns[0][:_CHARACTERS_QUOTED]!r}. "
                f"Read the file with its separator: pd.read_csv(..., sep={argument})."
            )
    return None


def _header_among_rows(name: str, frame: pd.DataFrame) -> str | None:
    corner = frame.iloc[:_ROWS_SEARCHED, :_COLUMNS_SEARCHED]
    for row, (label, *cells) in enumerate(corner.itertuples(name=None)):
        labels = list(label) if isinstance(label, tuple) else [label]  # a misread index holds cells too
        texts = [cell for cell in labels + cells if isinstance(cell, str)]
        if any(name in _fields(text, separator) for text in texts for separator in ";\t,"):
            return (
                f"It stands in row {row} of the data, so the header seems to have been read as data. "
                "Read the file with header= or skiprows= set to the line that holds the names."
            )
    return None


def _no_header(columns: list[str]) -> str | None:
    # pandas tells repeated names apart by a suffix, so that a second 2.5 becomes 2.5.1.
    without_suffixes = [re.sub(r"(?<=\d)\.\d$", "", column) for column in columns]
    numeric = [column for column in without_suffixes if read_number(column) is not None]
    if len(numeric) <= len(columns) / 2:
        return None
    return (
        f"The columns are named {listing(columns)}, so the file seems to have no header. "
        "Read it with pd.read_csv(..., header=None, names=[...])."
    )
