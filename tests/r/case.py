"""What a case is, and how an answer is compared with R's."""

import re
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd


class Case(NamedTuple):
    """`r` and `python` are code whose last expression is the answer; `d` is the frame named by `data`."""

    name: str
    r: str
    python: str
    kind: str = "numbers"  # or "text", or "table", which also compares the labels
    rtol: float = 1e-6
    data: str = "made"
    call: object = None  # makes `fit`
    warns: str = ""  # the warning that poisreg may give

    @property
    def r_code(self):
        return f"fit <- {self.call.r}\n{self.r}" if self.call else self.r

    @property
    def fingerprint(self):
        """Changes when the recorded answer may be out of date."""
        return f"{zlib.crc32(f'{self.data} {self.kind} {self.r_code}'.encode()):x}"


def comparable(text):
    """A printout without what may differ from R's: the call, and an optimiser's own step count."""
    text = re.sub(r"Call:.*?\n\n", "Call:\n\n", text, count=1, flags=re.DOTALL)
    if "Theta:  " in text:
        text = re.sub(r"Fisher Scoring iterations: \d+", "Fisher Scoring iterations", text)
    return re.sub(r"in \w+ optimization: \d+", "in optimization", text).strip("\n")


def _flat(value):
    if isinstance(value, list | tuple):
        return np.concatenate([_flat(item) for item in value])
    return np.asarray(value, dtype=float).ravel(order="F")


def assert_same(case, found, recorded):
    if case.kind == "text":
        assert comparable(str(found)) == comparable(recorded[0])
        return
    if case.kind == "table":
        found = getattr(found, "table", found)
        labels = [*found.index, *(found.columns if isinstance(found, pd.DataFrame) else [])]
        assert "|".join(map(str, labels)) == recorded[1]
    expected = np.array(recorded[0].replace("NA", "nan").split(), dtype=float)
    # A number that is zero but for rounding has no relative accuracy.
    np.testing.assert_allclose(_flat(found), expected, rtol=case.rtol, atol=1e-10 if case.rtol <= 1e-6 else 1e-8)
