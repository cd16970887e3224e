"""Rows that a message is about: how many, and the labels of the first few."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.errors import listing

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
