"""The functions that learn nothing from the rows: mathematics, conversions, and joining values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import special

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.errors import DataError, FormulaError, LimitError, quoted
from poisreg.formatting import round_decimals, signif
from poisreg.formula.learning import CallContext
from poisreg.formula.levels import labelled
from poisreg.formula.operators import sequence
from poisreg.formula.text import numbered_labels
from poisreg.formula.values import (
    VALUE_CLASSES,
    Factor,
    FormulaFunction,
    Logical,
    Matrix,
    Times,
    check_lengths,
    is_true,
    length,
    missing_rows,
    numbers,
    one_number,
    truth_values,
    whole_number,
)

_SAME_NAME_IN_NUMPY = (
    *("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "trunc"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "square", "cbrt"),
    *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
)
_MOST_DECIMALS = 300  # a power of ten much beyond this overflows
_MOST_SIGNIFICANT_DIGITS = 22  # as in R
_BARE_NAME = re.compile(r"`[^`]+`|[^\W\d][\w.]*")


def _apply(function: Callable[[Floats], Floats], x: object) -> Floats | Matrix:
    return replace(x, values=function(x.values)) if isinstance(x, Matrix) else function(numbers(x))


def _elementwise(function: Callable[[Floats], Floats]) -> FormulaFunction:
    return lambda call, x: _apply(function, x)


def _log(call: CallContext, x: object, base: object = None) -> Floats | Matrix:
    if base is None:
        return _apply(np.log, x)
    bases = numbers(base)
    # These two are exact at the powers of their base, which a ratio of logarithms is not.
    if np.array_equal(bases, [2]):
        return _apply(np.log2, x)
    if np.array_equal(bases, [10]):
        return _apply(np.log10, x)
    return _apply(lambda values: np.log(values) / np.log(bases), x)


def _round(call: CallContext, x: object, digits: object = None) -> Floats:
    values = numbers(x)
    decimals = 0 if digits is None else whole_number(digits, "digits", -_MOST_DECIMALS, _MOST_DECIMALS)
    return round_decimals(values, decimals)


def _signif(call: CallContext, x: object, digits: object = None) -> Floats:
    return signif(numbers(x), 6 if digits is None else whole_number(digits, "digits", 1, _MOST_SIGNIFICANT_DIGITS))


def _pmin(call: CallContext, first: object, *others: object, na_rm: object = False) -> Floats:
    check_lengths(first, *others)
    smaller = np.fmin if is_true(na_rm, "na.rm") else np.minimum
    return reduce(smaller, map(numbers, (first, *others)))


def _pmax(call: CallContext, first: object, *others: object, na_rm: object = False) -> Floats:
    check_lengths(first, *others)
    larger = np.fmax if is_true(na_rm, "na.rm") else np.maximum
    return reduce(larger, map(numbers, (first, *others)))


def _ifelse(call: CallContext, test: object, yes: object, no: object) -> Floats | Logical | Factor:
    check_lengths(test, yes, no)
    condition = truth_values(test)
    is_missing = np.isnan(condition)
    if isinstance(yes, Factor) or isinstance(no, Factor):
        (yes_codes, no_codes), levels = _on_shared_levels([yes, no])
        codes = np.where(condition, yes_codes, no_codes)
        return Factor(np.where(is_missing, -1, codes), levels, is_text=True)
    chosen = np.where(condition, numbers(yes), numbers(no))
    result = np.where(is_missing, np.nan, chosen)
    return Logical(result) if isinstance(yes, Logical) and isinstance(no, Logical) else result


def _on_shared_levels(values: Sequence[object]) -> tuple[list[Integers], tuple[str, ...]]:
    """The codes of each value on the labels of all of them, and those labels."""
    factors = [labelled(value) for value in values]
    code_of: dict[str, int] = {}
    for factor in factors:
        if (factor.codes >= 0).any():  # a bare NA is logical, but must not bring in TRUE and FALSE
            for label in factor.levels:
                code_of.setdefault(label, len(code_of))
    codes: list[Integers] = []
    for factor in factors:
        shared_codes = [code_of.get(label, -1) for label in factor.levels]
        codes.append(factor.lookup(shared_codes, -1).astype(np.intp))
    return codes, tuple(code_of)


def _c(call: CallContext, *arguments: object) -> Floats | Logical | Factor:
    items = [item for item in arguments if item is not None]
    total_length = sum(length(item) for item in items if isinstance(item, VALUE_CLASSES))
    if len(items) > 1 and total_length > limits.SEQUENCE_LENGTH:
        raise LimitError(f"c() joins too many values: the limit is {limits.SEQUENCE_LENGTH:,}.")
    if not items:
        return np.empty(0)
    if any(isinstance(item, Factor) for item in items):
        codes, levels = _on_shared_levels(items)
        return Factor(np.concatenate(codes), levels, is_text=True)
    result = np.concatenate([numbers(item) for item in items])
    return Logical(result) if all(isinstance(item, Logical) for item in items) else result


def _cbind(call: CallContext, *unnamed: object, **named: object) -> Matrix:
    """As in R, a column is named after its keyword, or else after its argument if that is a bare name."""
    check_lengths(*unnamed, *named.values())
    columns: list[Floats] = []
    suffixes: list[str] = []
    remaining = iter(unnamed)
    for keyword, label in zip(call.keywords, call.argument_labels, strict=True):
        item = named[keyword] if keyword else next(remaining)
        if isinstance(item, Matrix):
            columns.extend(item.values)
            suffixes.extend(item.suffixes)
        else:
            bare_name = label.strip("`") if _BARE_NAME.fullmatch(label) else ""
            columns.append(numbers(item))
            suffixes.append(keyword or bare_name)
    rows = max(map(len, columns), default=0)
    limits.require_columns(call.label, rows, len(columns))
    values = np.stack(np.broadcast_arrays(*columns))
    return Matrix(values, tuple(suffixes) if any(suffixes) else numbered_labels(len(columns)))


def _as_numeric(call: CallContext, x: object) -> Floats:
    """As in R, text gives the numbers that it spells, and a factor the positions of its levels."""
    if isinstance(x, Times):
        return x.values
    if not isinstance(x, Factor):
        return numbers(x)
    if x.unseen:
        raise DataError(f"{x.name} has levels that the fit has not seen: {quoted(x.unseen_levels)}.")
    if not x.is_text:
        return x.lookup(np.arange(1.0, len(x.levels) + 1), np.nan)
    spelt = x.labels_as_numbers()
    # R turns unreadable text into NA, and "3,5" would silently cost its row. `numbers` refuses it.
    return numbers(x) if spelt is None else spelt


def _is_na(call: CallContext, x: object) -> Logical:
    if not isinstance(x, VALUE_CLASSES):
        raise FormulaError("a vector is needed")
    return Logical(missing_rows(x).astype(float))


def _seq(call: CallContext, start: object, to: object, by: object = None, length_out: object = None) -> Floats:
    first = one_number(start, "from")
    last = one_number(to, "to")
    if length_out is not None:
        return np.linspace(first, last, whole_number(length_out, "length.out", 1, limits.SEQUENCE_LENGTH))
    return sequence(first, last, None if by is None else one_number(by, "by"))


FUNCTIONS: dict[str, FormulaFunction] = {
    **{name: _elementwise(getattr(np, name)) for name in _SAME_NAME_IN_NUMPY},
    "ceiling": _elementwise(np.ceil),
    "qlogis": _elementwise(special.logit),
    "plogis": _elementwise(special.expit),
    "lgamma": _elementwise(special.gammaln),
    "I": lambda call, x: x,
    "offset": lambda call, object: numbers(object),
    "log": _log,
    "atan2": lambda call, y, x: np.arctan2(numbers(y), numbers(x)),
    "round": _round,
    "signif": _signif,
    "pmin": _pmin,
    "pmax": _pmax,
    "ifelse": _ifelse,
    "c": _c,
    "seq": _seq,
    "cbind": _cbind,
    "is.na": _is_na,
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda call, x: np.trunc(_as_numeric(call, x)),
    "xor": lambda call, x, y: Logical(np.abs(truth_values(x) - truth_values(y))),
    "as.logical": lambda call, x: Logical(truth_values(x)),
    "as.character": lambda call, x: labelled(x).as_text(),
    "np.power": lambda call, x, power: numbers(x) ** numbers(power),
    "np.clip": lambda call, a, a_min, a_max: np.clip(numbers(a), numbers(a_min), numbers(a_max)),
}
