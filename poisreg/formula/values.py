"""What an expression evaluates to. Plain numbers are a vector of float64, with NaN for missing.

As in R, a single value is a vector of length 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from math import isfinite
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from poisreg.arrays import Floats, Integers, Mask
from poisreg.errors import DataError, FormulaError
from poisreg.formatting import format_number
from poisreg.formula.contrasts import Contrast
from poisreg.formula.suspect_text import not_numbers_message
from poisreg.formula.syntax import R_DIGITS
from poisreg.formula.text import read_number

EXACT_INTEGERS = 2**53  # from here on, float64 cannot hold every whole number

# Between these Python writes a number as R does, and ten times quicker than `format_number`.
_SMALLEST_PLAIN = 1e-3
_LARGEST_PLAIN = 1e14


@dataclass(frozen=True, eq=False)
class Logical:
    """R's three-valued logic: 0, 1 or NaN."""

    values: Floats


@dataclass(frozen=True, eq=False)
class Times:
    """Dates, or durations, in days. They enter a model only through `as.numeric` or `factor`."""

    values: Floats  # dates count from the start of 1970 in UTC
    are_dates: bool
    name: str = ""  # of the column, for messages
    zone: tzinfo | None = None  # in which the dates are written and read; None for dates without one


@dataclass(frozen=True, eq=False)
class Matrix:
    """Several columns of numbers, as from poly() or cbind()."""

    values: Floats  # values[j] is column j
    suffixes: tuple[str, ...]  # of the columns' names


@dataclass(frozen=True, eq=False)
class Factor:
    """A label for each row, as a position among the levels. It serves for R's character vectors too."""

    codes: Integers  # -1 where missing
    levels: tuple[str, ...]
    is_text: bool = False  # plain text, whose levels are in no order yet
    ordered: bool = False
    contrast: Contrast | None = None
    name: str = ""  # of the column, for messages
    unseen: int = 0  # how many of the last levels occur only in new data

    @property
    def seen_levels(self) -> tuple[str, ...]:
        return self.levels[: len(self.levels) - self.unseen]

    @property
    def unseen_levels(self) -> tuple[str, ...]:
        return self.levels[len(self.levels) - self.unseen :]

    def lookup(self, by_level: ArrayLike, missing: float) -> NDArray[Any]:
        """The entry of `by_level` for each row's level, or `missing` where it has none."""
        return np.append(by_level, missing)[self.codes]  # the code -1 finds the last entry

    def recoded(self, new_codes: ArrayLike, levels: tuple[str, ...]) -> "Factor":
        """The same rows on other levels. `new_codes` has the new code of each old level."""
        smallest_type = np.min_scalar_type(-len(levels) - 1)
        table = np.append(new_codes, -1).astype(smallest_type)
        return replace(self, codes=table[self.codes], levels=levels)

    def as_text(self) -> "Factor":
        return Factor(self.codes, self.levels, is_text=True, name=self.name)

    def labels_as_numbers(self) -> Floats | None:
        """The number that each row's label spells, or None if some level spells none."""
        by_level = [read_number(label) for label in self.levels]
        return None if None in by_level else self.lookup(np.array(by_level), np.nan)


Value: TypeAlias = Floats | Logical | Times | Matrix | Factor
AnyValue = TypeVar("AnyValue", bound=Value)
VALUE_CLASSES = (np.ndarray, Logical, Times, Matrix, Factor)  # for isinstance

Argument: TypeAlias = Value | Contrast | None  # what a function can be passed; None is R's NULL
Arguments: TypeAlias = Sequence[tuple[str | None, Argument]]  # each with its keyword, if it has one
FormulaFunction: TypeAlias = Callable[..., Argument]


def length(value: Value) -> int:
    """The number of rows."""
    if isinstance(value, np.ndarray):
        return len(value)
    if isinstance(value, Factor):
        return len(value.codes)
    return value.values.shape[-1]


def take(value: AnyValue, rows: Integers | Mask) -> AnyValue:
    """The value in these rows."""
    taken: Any  # it has the class of `value`, which mypy cannot follow through the branches
    if isinstance(value, np.ndarray):
        taken = value[rows]
    elif isinstance(value, Factor):
        taken = replace(value, codes=value.codes[rows])
    else:
        taken = replace(value, values=value.values[..., rows])
    return taken


def missing_rows(value: Value) -> Mask:
    if isinstance(value, Factor):
        return value.codes < 0
    if isinstance(value, Matrix):
        return np.any(np.isnan(value.values), axis=0)
    return np.isnan(value if isinstance(value, np.ndarray) else value.values)


def without_missing(values: Floats) -> Floats:
    is_missing = np.isnan(values)
    return values[~is_missing] if is_missing.any() else values


def is_clean(value: Value) -> bool:
    """A quick test that nothing is missing or infinite: either would show in the sum."""
    if isinstance(value, Factor):
        return not len(value.codes) or bool(value.codes.min() >= 0)
    array = value if isinstance(value, np.ndarray) else value.values
    return isfinite(array.sum())


def numbers(value: object) -> Floats:
    """The value as plain numbers, or an error that says why it is none."""
    match value:
        case np.ndarray():
            return value
        case Logical():
            return value.values
        case Matrix(suffixes=[_]):
            return value.values[0]
        case Matrix():
            raise FormulaError(f"one column of numbers is needed, not {len(value.suffixes)} columns")
        case Factor(levels=[]):  # a column with nothing in it
            return np.full(len(value.codes), np.nan)
        case Factor(name=""):
            raise FormulaError(f"numbers are needed, not labels such as {value.levels[0]!r}")
        case Factor():
            raise DataError(not_numbers_message(value.name, value.levels, value.is_text))
        case Times():
            name = value.name or "x"
            contents = "dates" if value.are_dates else "durations"
            unit = "days since 1970" if value.are_dates else "days"
            raise DataError(
                f"{name} holds {contents}, which have no unit of their own. Write as.numeric({name}) for "
                f"{unit}, or factor({name}) for one level each."
            )
    raise FormulaError("a vector of numbers is needed")


def truth_values(value: object) -> Floats:
    """0 for FALSE or zero, NaN for missing, and 1 for anything else."""
    return value.values if isinstance(value, Logical) else np.sign(np.abs(numbers(value)))


def one_number(value: object, argument: str) -> float:
    vector = numbers(value)
    if len(vector) != 1 or np.isnan(vector[0]):
        raise FormulaError(f"{argument} must be one number")
    return float(vector[0])


def whole_number(value: object, argument: str, low: int, high: int) -> int:
    number = one_number(value, argument)
    if not (low <= number <= high and number.is_integer()):
        raise FormulaError(f"{argument} must be a whole number from {low} to the limit of {high:,}")
    return int(number)


def is_true(value: object, argument: str) -> bool:
    """Read an argument that is TRUE or FALSE. Its default is one of Python's."""
    return value if isinstance(value, bool) else one_number(value, argument) != 0


def check_lengths(*values: object) -> None:
    """Values that are combined row by row must have one length, but for single values."""
    lengths = set()
    for value in values:
        if not isinstance(value, VALUE_CLASSES):
            raise FormulaError("a vector is needed")
        lengths.add(length(value))
    lengths.discard(1)
    if len(lengths) > 1:
        raise FormulaError(f"the lengths {' and '.join(map(str, sorted(lengths)))} do not match")


def text_value(*labels: str) -> Factor:
    codes, levels = distinct_labels(labels)
    return Factor(codes, levels, is_text=True)


def distinct_labels(labels: Sequence[str]) -> tuple[Integers, tuple[str, ...]]:
    """The code of each label, and the distinct labels in order of first appearance."""
    levels = tuple(dict.fromkeys(labels))
    code_of = {label: code for code, label in enumerate(levels)}
    return np.array([code_of[label] for label in labels], dtype=np.intp), levels


def merge_alike(factor: Factor) -> Factor:
    """Join levels that have one label, such as 1 and "1"."""
    if len(set(factor.levels)) == len(factor.levels):
        return factor
    codes, levels = distinct_labels(factor.levels)
    return factor.recoded(codes, levels)


def labels_of(items: Sequence[object]) -> tuple[str, ...]:
    """Text and integers are the usual levels of a large factor, and need none of the rules of `label_of`."""
    are_plain = set(map(type, items)) <= {str, int}
    return tuple(map(str if are_plain else label_of, items))


def label_of(item: object) -> str:
    """A level's label, as R writes it. 1, 1.0 and "1" have the same one."""
    if isinstance(item, str):
        return str(item)  # NumPy's strings become Python's
    if isinstance(item, bool | np.bool_):
        return "TRUE" if item else "FALSE"
    if isinstance(item, float | np.floating):
        number = float(item)
        if number.is_integer() and abs(number) < EXACT_INTEGERS:
            return str(int(number))
        if _SMALLEST_PLAIN <= abs(number) < _LARGEST_PLAIN:
            return f"{number:.{R_DIGITS}g}"
        return format_number(number, R_DIGITS)
    return str(item).removesuffix(" 00:00:00")  # a date at midnight is a day
