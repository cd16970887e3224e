"""Contrasts: how a factor's levels become columns. The matrices are formulaic's, but for contr.poly."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms import ContrastsRegistry as contr
from scipy import sparse

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.errors import ArgumentError, DataError, LimitError, choose, quoted
from poisreg.formula.text import numbered_labels

SCHEMES = ("treatment", "sum", "helmert", "poly", "SAS")  # as in R's contr.treatment and so on


class Coding(NamedTuple):
    """A factor's contrast matrix, with a row for each level, as the places and values of its non-zero entries."""

    levels: Integers
    columns: Integers
    values: Floats
    suffixes: tuple[str, ...]  # of the columns' names


def indicators(levels: tuple[str, ...]) -> Coding:
    """One column for every level: the identity matrix."""
    diagonal = np.arange(len(levels))
    return Coding(diagonal, diagonal, np.ones(len(levels)), levels)


@dataclass(frozen=True)
class Contrast:
    """A choice of contrasts. It becomes a `Coding` once the levels that occur are known."""

    scheme: str  # one of SCHEMES, or "matrix" for a user's own
    base: int | str = 0  # the reference of treatment contrasts: a position or a label
    numbered: bool = False  # name columns by the level's position, as R does for a contrast function
    how_many: int | None = None  # keep only the first columns

    # Only for a user's own matrix:
    matrix: tuple[tuple[float, ...], ...] = ()
    suffixes: tuple[str, ...] = ()
    row_labels: tuple[str, ...] = ()

    def reference(self, levels: tuple[str, ...]) -> str | None:
        """The level that the others are compared with, if the scheme has one."""
        if self.scheme == "SAS":
            return levels[-1]
        if self.scheme != "treatment":
            return None
        if isinstance(self.base, str):
            return self.base
        return levels[self.base] if self.base < len(levels) else ""  # which `coding` refuses, as no level

    def coding(self, name: str, levels: tuple[str, ...]) -> Coding:
        matrix, suffixes = self._matrix_and_suffixes(name, levels)
        suffixes = suffixes[: self.how_many]
        is_kept = matrix.col < len(suffixes)
        return Coding(matrix.row[is_kept], matrix.col[is_kept], matrix.data[is_kept], suffixes)

    def _matrix_and_suffixes(self, name: str, levels: tuple[str, ...]) -> tuple[sparse.coo_array, tuple[str, ...]]:
        count = len(levels)
        if self.scheme == "matrix":
            return self._users_matrix(name, levels), self.suffixes

        reference = self.reference(levels)
        if reference is not None:
            if reference not in levels:
                raise DataError(f"The reference of {name} is none of its levels: {quoted(levels, 10)}.")
            base = levels.index(reference)
            labels = numbered_labels(count) if self.numbered else levels
            return _formulaic_matrix("treatment", count, base), labels[:base] + labels[base + 1 :]

        most_levels = limits.POLYNOMIAL_DEGREE + 1 if self.scheme == "poly" else limits.BASIS_COLUMNS
        if count > most_levels:
            raise LimitError(
                f"{name} has {count:,} levels, past the limit of {most_levels:,} for contr.{self.scheme}. "
                f'Use contrasts={{"{name}": "contr.treatment"}}.'
            )
        if self.scheme == "poly":
            suffixes = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))
            return _polynomial_matrix(count), suffixes[: count - 1]
        return _formulaic_matrix(self.scheme, count), numbered_labels(count - 1)

    def _users_matrix(self, name: str, levels: tuple[str, ...]) -> sparse.coo_array:
        matrix = np.array(self.matrix)
        if len(matrix) != len(levels):
            raise DataError(
                f"The contrast matrix of {name} has {len(matrix)} rows, but the rows in use have "
                f"{len(levels)} levels: {quoted(levels, 10)}."
            )
        if set(self.row_labels) == set(levels):
            matrix = matrix[[self.row_labels.index(level) for level in levels]]
        return sparse.coo_array(matrix)


def read_contrast(choice: object, name: str) -> Contrast:
    """A contrast from the name of its scheme, with or without `contr.`, or from a matrix with a row for each level."""
    if isinstance(choice, Contrast):
        return choice
    if isinstance(choice, str):
        options = [f"contr.{scheme}" for scheme in SCHEMES]
        chosen = choose(f"The contrast of {name}", "contr." + choice.removeprefix("contr."), options)
        return Contrast(chosen.removeprefix("contr."))
    matrix = _read_matrix(choice, name)
    suffixes = numbered_labels(matrix.shape[1])
    row_labels: tuple[str, ...] = ()
    if isinstance(choice, pd.DataFrame):
        row_labels = tuple(map(str, choice.index))
        if not isinstance(choice.columns, pd.RangeIndex):
            suffixes = tuple(map(str, choice.columns))
    return Contrast("matrix", matrix=tuple(map(tuple, matrix)), suffixes=suffixes, row_labels=row_labels)


def _read_matrix(choice: object, name: str) -> Floats:
    refusal = ArgumentError(f'The contrast of {name} must be a name such as "contr.sum", or a matrix.')
    try:
        matrix = np.array(choice, dtype=float)
    except (TypeError, ValueError):
        raise refusal from None
    if matrix.ndim not in (1, 2) or not matrix.size or not np.isfinite(matrix).all():
        raise refusal
    return matrix.reshape(len(matrix), -1)


@lru_cache(maxsize=128)
def _formulaic_matrix(scheme: str, count: int, base: int = 0) -> sparse.coo_array:
    contrasts = {"treatment": contr.treatment(base=base), "sum": contr.sum(), "helmert": contr.helmert()}[scheme]
    matrix: Any = contrasts.get_coding_matrix(list(range(count)), sparse=True)  # declared as a frame or sparse
    return sparse.coo_array(matrix)


@lru_cache(maxsize=128)
def _polynomial_matrix(count: int) -> sparse.coo_array:
    """The orthonormal polynomials of degree 1 to n - 1 on n equally spaced points.

    These are the discrete Chebyshev polynomials, whose values are whole numbers. At the points x = 0, ..., n - 1,

        (k + 1) t[k + 1] = (2k + 1) (2x - n + 1) t[k] - k (n^2 - k^2) t[k - 1]

    In floating point this loses every digit by about 60 points, so it runs on Python's exact integers.
    """
    centred = np.array([2 * x - count + 1 for x in range(count)], dtype=object)
    t = [np.ones(count, dtype=object), centred]
    for k in range(1, count - 1):
        t.append(((2 * k + 1) * centred * t[k] - k * (count**2 - k**2) * t[k - 1]) // (k + 1))
    columns = np.array(t[1:], dtype=float).T
    columns /= np.abs(columns).max(axis=0)  # or their squares would overflow
    return sparse.coo_array(columns / np.linalg.norm(columns, axis=0))
