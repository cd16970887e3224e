"""What a case is, and how an answer is compared with R's."""

import re
import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd

_FAR_TAIL = 1e-8


class Case(NamedTuple):
    """`r` and `python` are code whose last expression is the answer; `d` is the frame named by `data`."""

    name: str
    r: str
    python: str
    # Or "table", which also compares the labels; "text"; or "layout", a text whose numbers may differ by `rtol`.
    kind: str = "numbers"
    rtol: float = 1e-6
    data: str = "made"
    call: object = None  # makes `fit`
    warns: str = ""  # a pattern for the warning that poisreg must give
    may_warn: str = ""  # and for one that depends on the data, in a check that runs on many models
    zero: float = 1e-300  # where R's answer is smaller than this it has no digits, and poisreg's must be as small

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
    if case.kind == "layout":
        _assert_same_layout(comparable(str(found)), comparable(recorded[0]), case)
        return
    if case.kind == "table":
        found = getattr(found, "table", found)
        labels = [*found.index, *(found.columns if isinstance(found, pd.DataFrame) else [])]
        assert "|".join(map(str, labels)) == recorded[1]
    expected = np.array(recorded[0].replace("NA", "nan").split(), dtype=float)
    _assert_close(_flat(found), expected, case)


def _assert_same_layout(actual, expected, case):
    """For printouts with more digits than R has right, such as Satterthwaite's degrees of freedom."""
    assert re.sub(r"\d", "0", actual) == re.sub(r"\d", "0", expected)
    ours, theirs = (np.array(re.findall(r"\d+\.?\d*", text), float) for text in (actual, expected))
    np.testing.assert_allclose(ours, theirs, rtol=case.rtol)


def _assert_close(actual, expected, case):
    """Every number is compared relatively, so that a p-value of 1e-20 cannot pass for one of 1e-12."""
    assert actual.shape == expected.shape
    is_zero = np.abs(expected) < case.zero
    np.testing.assert_array_less(np.abs(actual[is_zero]), case.zero)
    # Far in a tail p is about exp(-z^2 / 2), so the relative accuracy of z is that of log(p), doubled.
    is_tiny = (expected > 0) & (expected < _FAR_TAIL) & ~is_zero
    assert (actual[is_tiny] > 0).all()
    np.testing.assert_allclose(np.log(actual[is_tiny]), np.log(expected[is_tiny]), rtol=2 * case.rtol)
    is_ordinary = ~is_zero & ~is_tiny
    np.testing.assert_allclose(actual[is_ordinary], expected[is_ordinary], rtol=case.rtol)


def assert_warnings(case, messages):
    """The case's warning was given, and no other."""
    allowed = [pattern for pattern in (case.warns, case.may_warn) if pattern]
    unexpected = [message for message in messages if not any(re.search(pattern, message) for pattern in allowed)]
    assert not unexpected
    if case.warns:
        assert any(re.search(case.warns, message) for message in messages), f"No warning says {case.warns!r}"
