"""Rows that a message is about: how many, and the labels of the first few."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.errors import listing, warn

_SHOWN = 5


class Flagged(NamedTuple):
    total: int
    labels: tuple[object, ...]

    @classmethod
    def of(cls, index: pd.Index, rows: np.ndarray) -> "Flagged":
        """`rows` is a mask over the index."""
        found = np.flatnonzero(rows)
        return cls(len(found), tuple(index[found[:_SHOWN]]))

    def merged(self, other: "Flagged") -> "Flagged":
        return Flagged(self.total + other.total, (self.labels + other.labels)[:_SHOWN])

    def __str__(self) -> str:
        more = f" and {self.total - _SHOWN:,} more" if self.total > _SHOWN else ""
        return f"row{'s' * (self.total > 1)} {listing(self.labels)}{more}"


def merge_doubts(first: dict[str, Flagged], second: dict[str, Flagged]) -> dict[str, Flagged]:
    """Doubts are warnings, with {} where their rows go."""
    in_both = {message: rows.merged(second[message]) for message, rows in first.items() if message in second}
    return first | second | in_both


def warn_of_doubts(doubts: dict[str, Flagged]) -> None:
    for message, rows in doubts.items():
        warn(message.replace("{}", str(rows)))
