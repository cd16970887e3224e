"""Numbers and matrices as JSON, and a reader that checks each entry of a file as it is asked for."""

import math
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from poisreg.arrays import Floats, Integers
from poisreg.errors import Option, quoted

Json: TypeAlias = Any
Section: TypeAlias = dict[str, Json]

_NOT_FINITE = {"Inf": math.inf, "-Inf": -math.inf, "NaN": math.nan}  # JSON has no such numbers
_GREATEST_WHOLE = 2**53  # beyond this a double skips whole numbers


def as_json(numbers: ArrayLike) -> Json:
    """A number, a vector, or a matrix as a list of rows. Python writes the digits that give each double back."""
    values = np.asarray(numbers, dtype=float) + 0.0  # adding zero drops the sign of -0.0, which not all tools keep
    if np.isfinite(values).all():
        return values.tolist()
    spelt = np.array(values, dtype=object)
    spelt[np.isnan(values)] = "NaN"
    spelt[values == math.inf] = "Inf"
    spelt[values == -math.inf] = "-Inf"
    return spelt.tolist()


def sparse_as_json(matrix: sparse.csr_array | sparse.csc_array) -> Section:
    """The entries that are not zero, with their rows and columns counted from 0."""
    entries = sparse.coo_array(matrix)
    is_kept = entries.data != 0
    return {
        "shape": list(entries.shape),
        "rows": entries.row[is_kept].tolist(),
        "columns": entries.col[is_kept].tolist(),
        "values": as_json(entries.data[is_kept]),
    }


def without_absent(section: Section) -> Section:
    """An entry that a model has no use for is left out."""
    return {key: value for key, value in section.items() if value is not None}


class Damage(Exception):
    """What is wrong with a file. `load` adds the file's name, and what to do."""


class Entry:
    """A value in a file, and the place where it stands. Every number in it has been read as a float."""

    def __init__(self, value: Json, place: str = "") -> None:
        self.value = value
        self._place = place

    def damage(self, fault: str) -> Damage:
        return Damage(f"{self._place or 'the file'} {fault}")

    # Objects and lists

    def names(self) -> list[str]:
        if not isinstance(self.value, dict):
            raise self.damage("must be an object")
        return list(self.value)

    def get(self, key: str) -> "Entry | None":
        """An entry that may be absent."""
        if key not in self.names() or self.value[key] is None:
            return None
        return Entry(self.value[key], f"{self._place}.{key}" if self._place else key)

    def __getitem__(self, key: str) -> "Entry":
        entry = self.get(key)
        if entry is None:
            raise self.damage(f"has no entry {key!r}")
        return entry

    def items(self, length: int | None = None) -> list["Entry"]:
        if not isinstance(self.value, list):
            raise self.damage("must be a list")
        if length is not None and len(self.value) != length:
            raise self.damage(f"must have {length:,} items, not {len(self.value):,}")
        return [Entry(item, f"{self._place}[{position}]") for position, item in enumerate(self.value)]

    # Text

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.damage("must be text")
        return self.value

    def texts(self) -> tuple[str, ...]:
        if not (isinstance(self.value, list) and all(isinstance(item, str) for item in self.value)):
            raise self.damage("must be a list of texts")
        return tuple(self.value)

    def one_of(self, options: Collection[Option]) -> Option:
        for option in options:
            if option == self.value:
                return option
        raise self.damage(f"must be one of {quoted(options, len(options))}")

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.damage("must be true or false")
        return self.value

    # Numbers

    def number(self) -> float:
        if isinstance(self.value, float):
            return self.value
        if isinstance(self.value, str) and self.value in _NOT_FINITE:
            return _NOT_FINITE[self.value]
        raise self.damage("must be a number")

    def count(self) -> int:
        number = self.number()
        if not (number.is_integer() and 0 <= number <= _GREATEST_WHOLE):
            raise self.damage("must be a whole number from 0 up")
        return int(number)

    def vector(self, length: int | None = None) -> Floats:
        is_plain = isinstance(self.value, list) and set(map(type, self.value)) <= {float}
        numbers = np.array(self.value if is_plain else [item.number() for item in self.items()], dtype=float)
        if length is not None and len(numbers) != length:
            raise self.damage(f"must have {length:,} numbers, not {len(numbers):,}")
        return numbers

    def positions(self, below: int) -> Integers:
        numbers = self.vector()
        if not ((numbers >= 0) & (numbers < below) & (numbers == np.rint(numbers))).all():
            raise self.damage(f"must be whole numbers from 0 to {below - 1:,}")
        return numbers.astype(np.intp)

    def matrix(self, rows: int | None = None, columns: int | None = None) -> Floats:
        listed = self.items(rows)
        if columns is None:
            columns = len(listed[0].vector()) if listed else 0
        return np.array([row.vector(columns) for row in listed]).reshape(len(listed), columns)

    def matrices(self, count: int | None, rows: int, columns: int) -> Floats:
        listed = self.items(count)
        return np.array([matrix.matrix(rows, columns) for matrix in listed]).reshape(len(listed), rows, columns)

    def codes(self, sizes: list[int]) -> Integers:
        """A list of positions for each of some sets of these sizes: all equally long, and with every position."""
        lists = [entry.positions(below=size) for entry, size in zip(self.items(len(sizes)), sizes, strict=True)]
        if len(set(map(len, lists))) > 1 or [len(np.unique(codes)) for codes in lists] != sizes:
            raise self.damage("must be lists of one length, in which every position occurs")
        return np.array(lists)

    def sparse_matrix(self, rows: int | None, columns: int | None) -> sparse.csr_array:
        """Where a size is None it may be any, though no more than the matrix has entries."""
        shape = [size.count() for size in self["shape"].items(2)]
        values = self["values"].vector()
        rows = min(shape[0], len(values)) if rows is None else rows
        columns = min(shape[1], len(values)) if columns is None else columns
        if shape != [rows, columns]:
            raise self.damage(f"must have the shape {rows:,} by {columns:,}")
        places = (self["rows"].positions(below=rows), self["columns"].positions(below=columns))
        if any(len(positions) != len(values) for positions in places):
            raise self.damage("must have a row and a column for each value")
        return sparse.csr_array((values, places), shape=(rows, columns))
