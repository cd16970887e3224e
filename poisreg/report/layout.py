"""Text set out as R prints it, trailing spaces included. tabulate aligns it, and knows how wide each character is."""

import re
import textwrap
from collections.abc import Sequence
from typing import Literal

LINE_WIDTH = 80  # R's default
CONTROL_CHARACTER = r"[\x00-\x1f\x7f-\x9f\u2028\u2029]"  # with Unicode's line and paragraph separators

Alignment = Literal["left", "right"]

_CONTROL_PATTERN = re.compile(CONTROL_CHARACTER)
_NAMED_ESCAPES = {"\a": r"\a", "\b": r"\b", "\f": r"\f", "\n": r"\n", "\r": r"\r", "\t": r"\t", "\v": r"\v"}


def text_matrix(
    row_names: Sequence[str], headers: Sequence[str], columns: Sequence[Sequence[str]], align: Alignment = "right"
) -> str:
    """A grid as R prints a character matrix with `quote = FALSE`, but never folded, however wide it is.

    >>> print(text_matrix(["a", "b"], ["Estimate"], [["1.5", "-20.0"]]))
      Estimate
    a      1.5
    b    -20.0
    """
    rows = [["", *headers], *zip(row_names, *columns, strict=True)]
    column_alignments = [align] * len(headers)
    return "\n".join(_aligned_lines(rows, ["left", *column_alignments]))


def named_vector(names: Sequence[str], cells: Sequence[str], gap: int = 2, line_width: int | None = LINE_WIDTH) -> str:
    """Cells under their names, as R prints a named vector: all equally wide, and each followed by `gap` spaces.

    They are folded at `line_width`, unless that is None.
    """
    # Aligned as one column, all get one width. The empty text becomes that many spaces, and so measures it.
    blank, *padded = _aligned_lines([[text] for text in ("", *names, *cells)], ["right"])
    fields = [text + " " * gap for text in padded]
    name_fields = fields[: len(names)]
    cell_fields = fields[len(names) :]

    fields_per_line = len(names) if line_width is None else line_width // (len(blank) + gap)
    fields_per_line = max(fields_per_line, 1)
    lines = []
    for start in range(0, len(names), fields_per_line):
        stop = start + fields_per_line
        lines.append("".join(name_fields[start:stop]))
        lines.append("".join(cell_fields[start:stop]))
    return "\n".join(lines)


def wrapped(text: str, bullet: str = "") -> list[str]:
    """The lines of a paragraph that hangs from its `bullet`. Words stay whole, since they may be names."""
    return textwrap.wrap(
        text,
        LINE_WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _aligned_lines(rows: Sequence[Sequence[str]], alignments: Sequence[Alignment]) -> list[str]:
    """A line for each row, with its cells padded to their columns' widths and one space between them."""
    from tabulate import simple_separated_format, tabulate  # slow to import, and a fit may never be printed

    # tabulate strips the spaces at the end of a line, and R keeps them. A last column of bars shields them.
    table = tabulate(
        [[*map(_escaped, row), "|"] for row in rows],
        tablefmt=simple_separated_format(" "),
        colalign=alignments,
        disable_numparse=True,
        preserve_whitespace=True,
    )
    return [line.removesuffix(" |") for line in table.split("\n")]


def _escaped(text: str) -> str:
    """Control characters as R's escapes, so that a name cannot break a row or drive the terminal."""
    return _CONTROL_PATTERN.sub(_escape_sequence, text)


def _escape_sequence(match: re.Match[str]) -> str:
    character = match.group()
    if character in _NAMED_ESCAPES:
        return _NAMED_ESCAPES[character]
    if character.isascii():
        return f"\\{ord(character):03o}"
    return f"\\u{ord(character):04x}"
