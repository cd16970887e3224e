"""Contrasts: how a factor's levels become columns."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms import contrasts as library
from scipy import sparse

from poisreg import limits
from poisreg.errors import ArgumentError, DataError, LimitError, choose, quoted

KINDS = ("treatment", "sum", "helmert", "poly", "SAS")


class Coding(NamedTuple):
    """The non-zero entries of a levels x columns matrix, and each column's suffix."""

    levels: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    suffixes: tuple[str, ...]


@dataclass(frozen=True)
class Contrast:
    scheme: str
    base: int | str = 0  # the reference of treatment contrasts: a position or a label
    numbered: bool = False  # name columns by the level's position, as R does for a contrast function
    keep: int | None = None  # only the first columns
    matrix: tuple[tuple[float, ...], ...] = ()
    suffixes: tuple[str, ...] = ()
    row_labels: tuple[str, ...] = ()

    def reference(self, levels: tuple[str, ...]) -> str | None:
        """The level that the others are compared with, if there is one."""
        if self.scheme != "treatment":
            return levels[-1] if self.scheme == "SAS" else None
        return self.base if isinstance(self.base, str) else dict(enumerate(levels)).get(self.base, "")

    def coding(self, name: str, levels: tuple[str, ...]) -> Coding:
        count = len(levels)
        if self.scheme == "matrix":
            matrix, suffixes = self._own_matrix(name, levels), self.suffixes
        elif (reference := self.reference(levels)) is not None:
            if reference not in levels:
                raise DataError(f"The reference of {name} is none of its levels: {quoted(levels, 10)}.")
            base = levels.index(reference)
            labels = _numbers(count) if self.numbered else levels
            matrix, suffixes = _library_matrix("treatment", count, base), labels[:base] + labels[base + 1 :]
        else:
            most = limits.POLYNOMIAL_DEGREE + 1 if self.scheme == "poly" else limits.BASIS_COLUMNS
            if count > most:
                raise LimitError(
                    f"{name} has {count:,} levels, past the limit of {most:,} for contr.{self.scheme}. "
                    f'Use contrasts={{"{name}": "contr.treatment"}}.'
                )
            if self.scheme == "poly":
                matrix = _polynomial_matrix(count)
                suffixes = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))[: count - 1]
            else:
                matrix = _library_matrix(self.scheme, count, 0)
                suffixes = _numbers(count - 1)
        suffixes = suffixes[: self.keep]
        kept = matrix.col < len(suffixes)
        return Coding(matrix.row[kept], matrix.col[kept], matrix.data[kept], suffixes)

    def _own_matrix(self, name: str, levels: tuple[str, ...]) -> sparse.coo_array:
        matrix = np.array(self.matrix)
        if len(matrix) != len(levels):
            raise DataError(
                f"The contrast matrix of {name} has {len(matrix)} rows, but the rows in use have "
                f"{len(levels)} levels: {quoted(levels, 10)}."
            )
        if set(self.row_labels) == set(levels):
            matrix = matrix[[self.row_labels.index(level) for level in levels]]
        return sparse.coo_array(matrix)


def indicators(levels: tuple[str, ...]) -> Coding:
    each = np.arange(len(levels))
    return Coding(each, each, np.ones(len(levels)), levels)


def read_contrast(given: object, name: str) -> Contrast:
    """A contrast from its name, with or without `contr.`, or from a levels x columns matrix."""
    if isinstance(given, Contrast):
        return given
    if isinstance(given, str):
        options = [f"contr.{kind}" for kind in KINDS]
        return Contrast(choose(f"The contrast of {name}", "contr." + given.removeprefix("contr."), options)[6:])
    try:
        matrix = np.array(given, dtype=float)
    except (TypeError, ValueError):
        matrix = np.array(np.nan)
    if matrix.ndim not in (1, 2) or not matrix.size or not np.isfinite(matrix).all():
        raise ArgumentError(f'The contrast of {name} must be a name such as "contr.sum", or a matrix.')
    matrix = matrix.reshape(len(matrix), -1)
    suffixes, row_labels = _numbers(matrix.shape[1]), ()
    if isinstance(given, pd.DataFrame):
        row_labels = tuple(map(str, given.index))  # type: ignore[assignment]
        if not isinstance(given.columns, pd.RangeIndex):
            suffixes = tuple(map(str, given.columns))
    return Contrast("matrix", matrix=tuple(map(tuple, matrix)), suffixes=suffixes, row_labels=row_labels)


def _numbers(count: int) -> tuple[str, ...]:
    return tuple(str(number + 1) for number in range(count))


@lru_cache(maxsize=128)
def _library_matrix(kind: str, count: int, base: int) -> sparse.coo_array:
    contrast = {
        "treatment": library.TreatmentContrasts(base=base),
        "sum": library.SumContrasts(),
        "helmert": library.HelmertContrasts(),
    }[kind]
    return sparse.coo_array(contrast.get_coding_matrix(list(range(count)), sparse=True))


@lru_cache(maxsize=128)
def _polynomial_matrix(count: int) -> sparse.coo_array:
    """The orthonormal polynomials of degree 1 to count - 1 on equally spaced points.

    These are the discrete Chebyshev polynomials, whose values are whole numbers. Their three-term recurrence
    loses every digit in floating point by about 60 points, so it runs on Python's exact integers.
    """
    centred = np.array([2 * point - (count - 1) for point in range(count)], dtype=object)
    polynomials = [np.ones(count, dtype=object), centred]
    for degree in range(1, count - 1):
        raised = (2 * degree + 1) * centred * polynomials[degree]
        lowered = degree * (count**2 - degree**2) * polynomials[degree - 1]
        polynomials.append((raised - lowered) // (degree + 1))
    columns = np.array(polynomials[1:], dtype=float).T
    columns /= np.abs(columns).max(axis=0)  # or their squares would overflow
    return sparse.coo_array(columns / np.linalg.norm(columns, axis=0))
