"""Sorts labels as R does, and reads the numbers in them."""

import re
import unicodedata
from collections.abc import Iterable

# The order of ASCII's other characters in an English locale. They all come before digits and letters.
_PUNCTUATION = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_WEIGHTS = {ord(character): chr(rank) for rank, character in enumerate(_PUNCTUATION)}
_WEIGHTS |= str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d"})
_ACCENTS = re.compile("[\u0300-\u036f]")


def sort_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Sort as R does in an English locale: by letter, then by accent, then small before capital.

    The bands of pd.cut, which Dask and text files turn into text, keep their numeric order.
    """
    labels = list(labels)
    if all(", " in label and interval_ends(label) for label in labels):
        return tuple(sorted(labels, key=lambda label: (interval_ends(label), label)))

    def key(label: str) -> tuple[str, str, str]:
        folded = unicodedata.normalize("NFKD", label).casefold()
        return _ACCENTS.sub("", folded).translate(_WEIGHTS), folded, label.swapcase()

    return tuple(sorted(labels, key=key))


def read_number(label: str) -> float | None:
    try:
        return None if "_" in label else float(label)
    except ValueError:
        return None


def interval_ends(label: str) -> tuple[float, float] | None:
    """The two numbers of a label such as "(0, 5]"."""
    if not (label.startswith(("(", "[")) and label.endswith((")", "]"))):
        return None
    left, _, right = label[1:-1].partition(",")
    low = read_number(left)
    high = read_number(right)
    return None if low is None or high is None else (low, high)
