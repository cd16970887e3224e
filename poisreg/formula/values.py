"""What an expression evaluates to. Plain numbers are 1-D float64 arrays, with NaN for missing."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

import numpy as np

from poisreg.errors import DataError, FormulaError
from poisreg.formatting import format_number
from poisreg.formula.contrasts import Contrast
from poisreg.formula.suspect_text import not_numbers_message


@dataclass(frozen=True, eq=False)
class Logical:
    """R's three-valued logic: 0, 1 or NaN."""

    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Times:
    """Dates, or durations, in days. They enter a model only through `as.numeric` or `factor`."""

    values: np.ndarray  # dates count from the start of 1970 in UTC
    are_dates: bool
    name: str = ""
    zone: tzinfo | None = None  # in which the dates are written and read; None for dates without one


@dataclass(frozen=True, eq=False)
class Matrix:
    values: np.ndarray  # columns x rows
    suffixes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Factor:
    codes: np.ndarray  # -1 where missing
    levels: tuple[str, ...]
    is_text: bool = False  # plain text, whose levels are in no order yet
    ordered: bool = False
    contrast: Contrast | None = None
    name: str = ""
    unseen: int = 0  # how many of the last levels occur only in new data

    def lookup(self, by_level: Any, missing: float) -> np.ndarray:
        """One entry of `by_level` for each row."""
        return np.append(by_level, missing)[self.codes]

    def recoded(self, new_codes: Any, levels: tuple[str, ...], **changes: Any) -> "Factor":
        """The same rows on other levels. `new_codes` has one entry for each present level."""
        table = np.append(new_codes, -1).astype(np.min_scalar_type(-len(levels) - 1))
        return replace(self, codes=table[self.codes], levels=levels, **changes)


Value = np.ndarray | Logical | Times | Matrix | Factor


def length(value: Value) -> int:
    if isinstance(value, np.ndarray):
        return len(value)
    return len(value.codes) if isinstance(value, Factor) else value.values.shape[-1]


def take(value: Any, rows: np.ndarray) -> Any:
    if isinstance(value, np.ndarray):
        return value[rows]
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[rows])
    return replace(value, values=value.values[..., rows])


def missing_rows(value: Value) -> np.ndarray:
    if isinstance(value, Factor):
        return value.codes < 0
    if isinstance(value, Matrix):
        return np.asarray(np.isnan(value.values).any(axis=0))
    return np.isnan(value if isinstance(value, np.ndarray) else value.values)


def without_missing(values: np.ndarray) -> np.ndarray:
    is_missing = np.isnan(values)
    return values[~is_missing] if is_missing.any() else values


def is_clean(value: Value) -> bool:
    """A quick test that nothing is missing or infinite."""
    if isinstance(value, Factor):
        return not len(value.codes) or bool(value.codes[value.codes.argmin()] >= 0)
    total = np.add.reduce(value if isinstance(value, np.ndarray) else value.values, axis=None)
    return bool(total - total == 0)


def numbers(value: object) -> np.ndarray:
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
        case Factor(levels=[]):
            return np.full(len(value.codes), np.nan)
        case Factor(name=""):
            raise FormulaError(f"numbers are needed, not labels such as {value.levels[0]!r}")
        case Factor():
            raise DataError(not_numbers_message(value.name, value.levels, value.is_text))
        case Times():
            name, what = value.name or "x", "dates" if value.are_dates else "durations"
            raise DataError(
                f"{name} holds {what}, which have no unit of their own. Write as.numeric({name}) for "
                f"days{' since 1970' * value.are_dates}, or factor({name}) for one level each."
            )
    raise FormulaError("a vector of numbers is needed")


def one_number(value: object, what: str) -> float:
    found = numbers(value)
    if len(found) != 1 or np.isnan(found[0]):
        raise FormulaError(f"{what} must be one number")
    return float(found[0])


def whole_number(value: object, what: str, low: int, high: int) -> int:
    found = one_number(value, what)
    if not (low <= found <= high and found.is_integer()):
        raise FormulaError(f"{what} must be a whole number from {low} to the limit of {high:,}")
    return int(found)


def flag(value: object, what: str) -> bool:
    return value if isinstance(value, bool) else bool(one_number(value, what))


def text_value(*labels: str) -> Factor:
    levels = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    return Factor(np.array([levels[label] for label in labels], dtype=np.intp), tuple(levels), is_text=True)


def merge_alike(factor: Factor) -> Factor:
    """Join levels that have one label, such as 1 and "1"."""
    if len(set(factor.levels)) == len(factor.levels):
        return factor
    position = {label: code for code, label in enumerate(dict.fromkeys(factor.levels))}
    return factor.recoded([position[label] for label in factor.levels], tuple(position))


def label_of(item: object) -> str:
    """A level's label. 1, 1.0 and "1" have the same one."""
    if isinstance(item, str):
        return str(item)
    if isinstance(item, bool | np.bool_):
        return "TRUE" if item else "FALSE"
    if isinstance(item, float | np.floating):
        number = float(item)
        if number.is_integer() and abs(number) < 2**53:
            return str(int(number))
        # In this range Python's format is R's, and ten times quicker.
        return f"{number:.15g}" if 1e-3 <= abs(number) < 1e14 else format_number(number, 15)
    return str(item).removesuffix(" 00:00:00")
