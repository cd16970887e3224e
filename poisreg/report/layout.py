"""Text cells set out in R's grid, trailing spaces included."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

_STAND_IN = "\N{OBJECT REPLACEMENT CHARACTER}"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_NAMED_ESCAPES = dict(zip("\a\b\f\n\r\t\v", "abfnrtv", strict=True))


def text_matrix(
    row_names: Sequence[str], headers: Sequence[str], columns: Sequence[Sequence[str]], align: str = "right"
) -> str:
    """As R prints an unquoted character matrix, but never folded."""
    rows = [["", *headers], *zip(row_names, *columns, strict=True)]
    return _grid([[_visible(cell) for cell in row] for row in rows], ["left"] + [align] * len(headers))


def named_vector(names: Sequence[str], cells: Sequence[str], gap: int = 2, width: int = 80) -> str:
    """As R prints an unquoted character vector under its names, wrapped at `width`."""
    rows = [[_visible(str(text)) for text in row] for row in (names, cells)]
    common = max((_width(text) for row in rows for text in row), default=1)
    padded = [[" " * (common - _width(text)) + text + " " * gap for text in row] for row in rows]
    per_line = max(1, width // (common + gap))
    starts = range(0, len(names), per_line)
    return "\n".join("".join(row[start : start + per_line]) for start in starts for row in padded)


def wrapped(text: str, lead: str) -> list[str]:
    indent = " " * len(lead)
    return textwrap.wrap(
        text, 80, initial_indent=lead, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _grid(rows: list[list[str]], alignments: list[str]) -> str:
    from tabulate import TableFormat, tabulate

    # tabulate's own formats strip trailing spaces, and it miscounts wide and combining characters
    # unless wcwidth is installed. So rows are joined here, and such cells sit out the alignment.
    single_spaced = TableFormat(None, None, None, None, None, lambda cells, *_: " ".join(cells), 0, None)
    originals = (cell for row in rows for cell in row if not cell.isascii())
    text = tabulate(
        [[cell if cell.isascii() else _STAND_IN * max(1, _width(cell)) for cell in row] for row in rows],
        tablefmt=single_spaced,
        colalign=alignments,
        disable_numparse=True,
        preserve_whitespace=True,
    )
    return re.sub(f"{_STAND_IN}+", lambda _: next(originals), text)


def _visible(text: str) -> str:
    """Control characters as R's escapes, so that a name cannot break a row or drive the terminal."""
    return _CONTROL.sub(lambda match: _escape(match[0]), text)


def _escape(character: str) -> str:
    if character in _NAMED_ESCAPES:
        return "\\" + _NAMED_ESCAPES[character]
    return f"\\{ord(character):03o}" if character.isascii() else f"\\u{ord(character):04x}"


def _width(text: str) -> int:
    """How many terminal columns the text takes."""
    if text.isascii():
        return len(text)
    spacing = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in spacing)
