"""The functions that work row by row. Arguments have R's names, with dots as underscores."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from poisreg import limits
from poisreg.errors import DataError, LimitError, quoted
from poisreg.formatting import round_decimals, signif
from poisreg.formula.learning import CallContext
from poisreg.formula.levels import labelled
from poisreg.formula.operators import check_lengths, sequence, truth
from poisreg.formula.text import read_number
from poisreg.formula.values import (
    Factor,
    Logical,
    Matrix,
    Times,
    Value,
    flag,
    length,
    missing_rows,
    numbers,
    one_number,
    whole_number,
)

_ELEMENTWISE = {
    **{
        name: getattr(np, name)
        for name in ["log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "trunc"]
    },
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "square", "cbrt"]},
    **{name: getattr(np, name) for name in ["asin", "acos", "atan", "asinh", "acosh", "atanh"]},
    "ceiling": np.ceil,
    "qlogis": special.logit,
    "plogis": special.expit,
    "lgamma": special.gammaln,
}


def _mapped(function: Callable[[np.ndarray], np.ndarray], x: object) -> object:
    return replace(x, values=function(x.values)) if isinstance(x, Matrix) else function(numbers(x))


def _elementwise(function: Callable[[np.ndarray], np.ndarray]) -> Callable[..., object]:
    return lambda call, x: _mapped(function, x)


def _log(call: CallContext, x: object, base: object = None) -> object:
    if base is None:
        return _mapped(np.log, x)
    exact = {(2.0,): np.log2, (10.0,): np.log10}.get(tuple(numbers(base)[:2]))
    return _mapped(exact or (lambda values: np.log(values) / np.log(numbers(base))), x)


def _round(call: CallContext, x: object, digits: object = None) -> np.ndarray:
    return round_decimals(numbers(x), 0 if digits is None else whole_number(digits, "digits", -300, 300))


def _signif(call: CallContext, x: object, digits: object = None) -> np.ndarray:
    return signif(numbers(x), 6 if digits is None else whole_number(digits, "digits", 1, 22))


def _parallel(keep_missing: np.ufunc, skip_missing: np.ufunc) -> Callable[..., np.ndarray]:
    def extreme(call: CallContext, first: object, *others: object, na_rm: object = False) -> np.ndarray:
        check_lengths(first, *others)
        return reduce(skip_missing if flag(na_rm, "na.rm") else keep_missing, map(numbers, (first, *others)))

    return extreme


def _on_shared_levels(values: tuple[object, ...]) -> tuple[list[np.ndarray], tuple[str, ...]]:
    factors = [labelled(value) for value in values]
    levels = {label: None for factor in factors if (factor.codes >= 0).any() for label in factor.levels}
    position = {label: code for code, label in enumerate(levels)}
    codes = [factor.lookup([position.get(label, -1) for label in factor.levels], -1) for factor in factors]
    return [part.astype(np.intp) for part in codes], tuple(levels)


def _ifelse(call: CallContext, test: object, yes: object, no: object) -> object:
    check_lengths(test, yes, no)
    chosen = truth(test)
    if isinstance(yes, Factor) or isinstance(no, Factor):
        codes, levels = _on_shared_levels((yes, no))
        return Factor(np.where(np.isnan(chosen), -1, np.where(chosen, *codes)), levels, is_text=True)
    result = np.where(np.isnan(chosen), np.nan, np.where(chosen, numbers(yes), numbers(no)))
    return Logical(result) if isinstance(yes, Logical) and isinstance(no, Logical) else result


def _combine(call: CallContext, *items: Any) -> object:
    items = tuple(item for item in items if item is not None)
    if len(items) > 1 and sum(length(item) for item in items if isinstance(item, Value)) > limits.SEQUENCE_LENGTH:
        raise LimitError(f"c() joins too many values: the limit is {limits.SEQUENCE_LENGTH:,}.")
    if any(isinstance(item, Factor) for item in items):
        codes, levels = _on_shared_levels(items)
        return Factor(np.concatenate(codes), levels, is_text=True)
    result = np.concatenate([np.empty(0), *map(numbers, items)])
    return Logical(result) if items and all(isinstance(item, Logical) for item in items) else result


def _cbind(call: CallContext, *unnamed: Any, **named: Any) -> Matrix:
    check_lengths(*unnamed, *named.values())
    columns, suffixes, rest = [], [], iter(unnamed)
    for keyword, label in zip(call.keywords, call.argument_labels, strict=True):
        item = named[keyword] if keyword else next(rest)
        suffix = keyword or (label.strip("`") if re.fullmatch(r"`[^`]+`|[^\W\d][\w.]*", label) else "")
        columns += list(item.values) if isinstance(item, Matrix) else [numbers(item)]
        suffixes += list(item.suffixes) if isinstance(item, Matrix) else [suffix]
    limits.require_columns(call.label, max(map(len, columns), default=0), len(columns))
    if not any(suffixes):
        suffixes = [str(number + 1) for number in range(len(columns))]
    return Matrix(np.stack(np.broadcast_arrays(*columns)), tuple(suffixes))


def _as_numeric(call: CallContext, x: object) -> np.ndarray:
    if isinstance(x, Times):
        return x.values
    if not isinstance(x, Factor):
        return numbers(x)
    if x.unseen:
        raise DataError(f"{x.name} has levels that the fit has not seen: {quoted(x.levels[-x.unseen :])}.")
    if not x.is_text:
        return x.lookup(np.arange(1.0, len(x.levels) + 1), np.nan)
    parsed = [read_number(label) for label in x.levels]
    # R turns unreadable text into NA, and "3,5" would silently cost its row.
    return numbers(x) if None in parsed else x.lookup(parsed, np.nan)


def _as_character(call: CallContext, x: object) -> Factor:
    factor = labelled(x)
    return Factor(factor.codes, factor.levels, is_text=True, name=factor.name)


def _is_missing(call: CallContext, x: Any) -> Logical:
    check_lengths(x)
    return Logical(missing_rows(x).astype(float))


def _seq(call: CallContext, start: object, to: object, by: object = None, length_out: object = None) -> np.ndarray:
    first, last = one_number(start, "from"), one_number(to, "to")
    if length_out is not None:
        return np.linspace(first, last, whole_number(length_out, "length.out", 1, limits.SEQUENCE_LENGTH))
    return sequence(first, last, None if by is None else one_number(by, "by"))


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    "I": lambda call, x: x,
    "offset": lambda call, object: numbers(object),
    "log": _log,
    "atan2": lambda call, y, x: np.arctan2(numbers(y), numbers(x)),
    "round": _round,
    "signif": _signif,
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "ifelse": _ifelse,
    "c": _combine,
    "seq": _seq,
    "cbind": _cbind,
    "is.na": _is_missing,
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda call, x: np.trunc(_as_numeric(call, x)),
    "xor": lambda call, x, y: Logical(np.abs(truth(x) - truth(y))),
    "as.logical": lambda call, x: Logical(truth(x)),
    "as.character": _as_character,
    "np.power": lambda call, x, power: numbers(x) ** numbers(power),
    "np.clip": lambda call, a, a_min, a_max: np.clip(numbers(a), numbers(a_min), numbers(a_max)),
}
