"""Finding, ordering and matching the levels of a factor."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.errors import DataError, LimitError
from poisreg.formula.learning import CallContext
from poisreg.formula.state import FormulaState, response_key
from poisreg.formula.text import interval_ends, read_number, sort_labels
from poisreg.formula.times import in_time_order, instant_of, time_labels
from poisreg.formula.values import EXACT_INTEGERS, Factor, Logical, Times, label_of, merge_alike, numbers

LOGICAL_LEVELS = ("FALSE", "TRUE")

_FIRST_ROWS = 4096  # so many rows usually show every level, which spares a pass over the rest
_IDENTIFIER_SHARE = 0.9  # an ID has about as many levels as rows; a few may repeat
_LARGEST_INTEGER_ID = 2**64  # a larger number was never an integer, and so lost no digits on its way to float64
_TRUTH_BY_LABEL = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}


def labelled(value: object, name: str = "") -> Factor:
    """Any vector as labels. Numbers and dates come in ascending order.

    With a `name` the vector is taken for a whole column, and is refused if it looks like an ID.
    """
    if isinstance(value, Factor):
        return value
    if isinstance(value, Logical):
        codes = np.where(np.isnan(value.values), -1, value.values)
        return Factor(codes.astype(np.int8), LOGICAL_LEVELS)
    codes, distinct = distinct_numbers(value, name)
    check_level_count(name or "The factor", len(distinct), rows=len(codes) if name else None)
    return merge_alike(Factor(codes, labels_of_numbers(distinct, like=value), name=name))


def distinct_numbers(value: object, name: str) -> tuple[Integers, Floats]:
    """The code of each number or date, and the distinct values in ascending order."""
    if isinstance(value, Times):
        return _coded(value.values)
    codes, distinct = _coded(numbers(value))
    if len(distinct) > 1 and EXACT_INTEGERS <= float(np.abs(distinct).max()) < _LARGEST_INTEGER_ID:
        raise DataError(f"{name or 'A factor'} has numbers too long to tell apart. Convert the column to text.")
    return codes, distinct


def labels_of_numbers(distinct: Floats, like: object) -> tuple[str, ...]:
    """As dates, if the vector `like` holds dates."""
    if isinstance(like, Times):
        return tuple(time_labels(replace(like, values=distinct)))
    return tuple(label_of(number) for number in distinct.tolist())


def _coded(values: Floats) -> tuple[Integers, Floats]:
    low = values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    # Whole numbers in a narrow range are counted, which is several times quicker than hashing.
    if 0 <= high - low < len(values) and abs(low) < EXACT_INTEGERS / 2:
        steps = (values - low).astype(np.intp)
        if np.array_equal(steps + low, values):
            is_present = np.bincount(steps) > 0
            code_of_step = np.cumsum(is_present) - 1
            return code_of_step[steps], np.flatnonzero(is_present) + low
    return pd.factorize(values, sort=True)


def check_level_count(name: str, count: int, rows: int | None = None) -> None:
    """Refuse too many levels, or, if the number of `rows` is known, about one level for each."""
    if rows is not None and count > max(limits.IDENTIFIER_LEVELS, _IDENTIFIER_SHARE * rows):
        raise LimitError(
            f"{name} has {count:,} levels in {rows:,} rows, so it looks like an ID or a measurement. As a "
            "factor it would fit each row by itself; leave it out of the formula, or use it as a number."
        )
    if count > limits.LEVELS:
        raise LimitError(f"{name} has {count:,} levels, and the limit is {limits.LEVELS:,}.")


def present_levels(factor: Factor) -> frozenset[str]:
    """The levels that occur in some row."""
    for codes in (factor.codes[:_FIRST_ROWS], factor.codes):
        from_zero = np.add(codes, 1, dtype=np.intp)  # the first bin counts the missing values
        counts = np.bincount(from_zero, minlength=len(factor.levels) + 1)[1:]
        if counts.all():
            return frozenset(factor.levels)
    return frozenset(factor.levels[code] for code in np.flatnonzero(counts))


def as_factor(call: CallContext, value: object, keep_unused: bool = True) -> Factor:
    """A vector as a factor whose levels are in R's order, and stay the same for new rows."""
    if isinstance(value, Factor) and not value.is_text and keep_unused:
        return value
    state = call.state
    if state.is_partition or call.label in state.levels:
        factor = labelled(value)
    else:  # only all the rows of a fit can show that it is an ID
        name = call.argument_labels[0]
        factor = labelled(value, name)
        if factor.is_text:
            check_level_count(name, len(factor.levels), len(factor.codes))
    if call.label not in state.levels:
        present = call.present_levels(lambda: present_levels(factor))
        state.levels[call.label] = _in_order_of(value, present)
    return on_levels(factor, state.levels[call.label])


def _in_order_of(value: object, labels: Collection[str]) -> tuple[str, ...]:
    """Order labels as the values that they came from: numbers by size, dates by time, text by the alphabet."""
    match value:
        case Factor(is_text=True):
            return sort_labels(labels)
        case Factor() | Logical():
            return tuple(level for level in labelled(value).levels if level in labels)
        case Times():
            return in_time_order(labels, value)
    return tuple(sorted(labels, key=float))


def response_factor(label: str, factor: Factor, state: FormulaState) -> Factor:
    """A binomial response, on the levels that occur in it."""
    return as_factor(CallContext(response_key(label), (label,), state), factor, keep_unused=False)


def positions(labels: Sequence[str], levels: Sequence[str]) -> Integers:
    """Where each label stands among the levels, or -1.

    "1.0" finds "1", "True" finds "TRUE", "(0.0, 5.0]" finds "(0, 5]", and an instant finds itself in another zone.
    """
    code_by_label = {level: code for code, level in enumerate(levels)}
    codes = np.array([code_by_label.get(label, -1) for label in labels], dtype=np.intp)
    if (codes < 0).any():
        code_by_meaning: dict[Hashable, int] = {}
        for code, level in enumerate(levels):
            meaning = _meaning(level)
            is_ambiguous = meaning in code_by_meaning
            code_by_meaning[meaning] = -1 if is_ambiguous else code
        for place in np.flatnonzero(codes < 0).tolist():
            codes[place] = code_by_meaning.get(_meaning(labels[place]), -1)
    return codes


def _meaning(label: str) -> Hashable:
    """Something that is equal for two spellings of one value."""
    if label in _TRUTH_BY_LABEL:
        return _TRUTH_BY_LABEL[label]
    if ends := interval_ends(label):
        return label[0], ends, label[-1]
    if instant := instant_of(label):
        return instant
    # A leading zero marks a code, such as a postcode, which is not the number that it looks like.
    if label.startswith("0") and label[1:2].isdigit():
        return label
    number = read_number(label)
    return label if number is None or abs(number) >= EXACT_INTEGERS else number


def on_levels(factor: Factor, levels: tuple[str, ...]) -> Factor:
    """The factor on these levels. Others that occur in it follow them, counted as unseen."""
    unseen: list[str] = []
    if factor.levels != levels:
        codes = positions(factor.levels, levels)
        if (codes < 0).any():
            present = present_levels(factor)
            for place in np.flatnonzero(codes < 0):
                if factor.levels[place] in present:
                    codes[place] = len(levels) + len(unseen)
                    unseen.append(factor.levels[place])
        factor = factor.recoded(codes, (*levels, *unseen))
    if factor.is_text or factor.unseen != len(unseen):
        factor = replace(factor, is_text=False, unseen=len(unseen))
    return factor


def merge_orders(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """The categories of two partitions, in an order that agrees with both where one does."""
    if set(second) <= set(first):
        return first
    if set(first) <= set(second):
        return second
    # Categories that pandas found by itself are sorted in each partition, and would be in the whole.
    union = _sorted_as_by_pandas({*first, *second})
    if _keeps_order(union, first) and _keeps_order(union, second):
        return union
    return _interleaved(first, second)


def _sorted_as_by_pandas(labels: set[str]) -> tuple[str, ...]:
    if all(read_number(label) is not None for label in labels):
        return tuple(sorted(labels, key=lambda label: (read_number(label), label)))
    if all(interval_ends(label) for label in labels):
        return tuple(sorted(labels, key=lambda label: (interval_ends(label), label)))
    return tuple(sorted(labels))


def _keeps_order(whole: tuple[str, ...], part: tuple[str, ...]) -> bool:
    members = set(part)
    return tuple(label for label in whole if label in members) == part


def _interleaved(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """`first`, with each label that only `second` has put before the next one that both have."""
    in_first = set(first)
    inserted_before: dict[str, list[str]] = {}
    pending: list[str] = []
    for label in second:
        if label in in_first:
            inserted_before[label] = pending
            pending = []
        else:
            pending.append(label)
    merged = []
    for label in first:
        merged += [*inserted_before.get(label, []), label]
    return (*merged, *pending)
