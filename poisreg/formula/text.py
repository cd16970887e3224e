"""Labels as text: R's order for them, and the numbers that they spell."""

import re
import unicodedata
from collections.abc import Iterable

# The order of ASCII's other characters in an English locale. They all come before digits and letters.
_PUNCTUATION = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_SORTS_AS = {ord(character): chr(rank) for rank, character in enumerate(_PUNCTUATION)}
# Unicode does not split these into a letter and an accent.
_SORTS_AS |= str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d"})
_ACCENTS = re.compile("[\u0300-\u036f]")


def sort_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Sort as R does in an English locale: by letter, then by accent, then small before capital.

    The bands of pd.cut, which Dask and text files turn into text, keep their numeric order.
    """
    labels = list(labels)
    if all(", " in label and interval_ends(label) for label in labels):
        return tuple(sorted(labels, key=lambda label: (interval_ends(label), label)))
    return tuple(sorted(labels, key=_collation_key))


def _collation_key(label: str) -> tuple[str, str, str]:
    with_accents = unicodedata.normalize("NFKD", label).casefold()
    letters = _ACCENTS.sub("", with_accents).translate(_SORTS_AS)
    return letters, with_accents, label.swapcase()


def numbered_labels(count: int) -> tuple[str, ...]:
    """The labels "1", "2" and so on, which R gives to columns that have no names."""
    return tuple(str(number) for number in range(1, count + 1))


def read_number(label: str) -> float | None:
    if "_" in label:  # Python would read "1_2" as 12
        return None
    try:
        return float(label)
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
