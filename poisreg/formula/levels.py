"""Finding, ordering and matching the levels of a factor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from poisreg import limits
from poisreg.errors import DataError, LimitError
from poisreg.formula.learning import CallContext
from poisreg.formula.state import FormulaState, response_key
from poisreg.formula.text import interval_ends, read_number, sort_labels
from poisreg.formula.times import in_time_order, instant_of, time_labels
from poisreg.formula.values import Factor, Logical, Times, label_of, merge_alike, numbers

LOGICAL_LEVELS = ("FALSE", "TRUE")
_GLANCE = 4096  # the first rows usually show every level


def labelled(value: object, name: str = "") -> Factor:
    """Any vector as labels. Numbers and dates come in ascending order."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, Logical):
        return Factor(np.where(np.isnan(value.values), -1, value.values).astype(np.int8), LOGICAL_LEVELS)
    values = value.values if isinstance(value, Times) else numbers(value)
    codes, distinct = _distinct_numbers(values)
    check_level_count(name or "The factor", len(distinct), len(values) if name else None)
    if isinstance(value, Times):
        labels = time_labels(replace(value, values=distinct))
    elif len(distinct) > 1 and 2.0**53 <= np.abs(distinct).max() < 2.0**64:
        raise DataError(f"{name or 'A factor'} has numbers too long to tell apart. Convert the column to text.")
    else:
        labels = [label_of(item) for item in distinct.tolist()]
    return merge_alike(Factor(codes, tuple(labels), name=name))


def _distinct_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if 0 <= high - low < len(values) and abs(low) < 2**52:
        # Whole numbers in a narrow range are counted, which is several times quicker than hashing.
        steps = (values - low).astype(np.intp)
        if np.array_equal(steps + low, values):
            present = np.bincount(steps) > 0
            return (np.cumsum(present) - 1)[steps], np.flatnonzero(present) + low
    return pd.factorize(values, sort=True)


def check_level_count(name: str, count: int, rows: int | None) -> None:
    if rows is not None and count > max(limits.IDENTIFIER_LEVELS, 0.9 * rows):
        raise LimitError(
            f"{name} has {count:,} levels in {rows:,} rows, so it looks like an ID or a measurement. As a "
            "factor it would fit each row by itself; leave it out of the formula, or use it as a number."
        )
    if count > limits.LEVELS:
        raise LimitError(f"{name} has {count:,} levels, and the limit is {limits.LEVELS:,}.")


def present_levels(factor: Factor) -> frozenset[str]:
    for codes in (factor.codes[:_GLANCE], factor.codes):
        counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(factor.levels) + 1)[1:]
        if counts.all():
            return frozenset(factor.levels)
    return frozenset(factor.levels[code] for code in np.flatnonzero(counts))


def as_factor(call: CallContext, value: object, keep_unused: bool = True) -> Factor:
    """A vector as a factor whose levels are in R's order, and stay the same for new rows."""
    if isinstance(value, Factor) and not value.is_text and keep_unused:
        return value
    name = call.argument_labels[0]
    factor = labelled(
        value, "" if call.state.is_partition or call.label in call.state.summaries.present_levels else name
    )
    if not call.state.is_partition and call.label not in call.state.summaries.present_levels and factor.is_text:
        check_level_count(name, len(factor.levels), len(factor.codes))
    present = call.present_levels(lambda: present_levels(factor))

    def in_order() -> tuple[str, ...]:
        if factor.is_text:
            return sort_labels(present)
        if isinstance(value, Times):
            return in_time_order(present, value)
        if isinstance(value, Factor | Logical):
            return tuple(label for label in factor.levels if label in present)
        return tuple(sorted(present, key=float))

    # Every partition derives the same order from what is learnt, so it needs no pass of its own.
    levels = call.state.levels.get(call.label) or call.state.levels.setdefault(call.label, in_order())
    return on_levels(factor, levels)


def response_factor(label: str, factor: Factor, state: FormulaState) -> Factor:
    """A binomial response, on the levels that occur in it."""
    return as_factor(CallContext(response_key(label), (label,), state), factor, keep_unused=False)


def positions(labels: Sequence[str], levels: Sequence[str]) -> np.ndarray:
    """Where each label stands among the levels, or -1.

    "1.0" finds "1", "True" finds "TRUE", "(0.0, 5.0]" finds "(0, 5]", and an instant finds itself in another zone.
    """
    exact = {level: code for code, level in enumerate(levels)}
    found = np.array([exact.get(label, -1) for label in labels], dtype=np.intp)
    if (found < 0).any():
        by_meaning: dict[object, int] = {}
        for code, level in enumerate(levels):
            meaning = _meaning(level)
            by_meaning[meaning] = -1 if meaning in by_meaning else code
        for place in np.flatnonzero(found < 0).tolist():
            found[place] = by_meaning.get(_meaning(labels[place]), -1)
    return found


def _meaning(label: str) -> object:
    if label in ("TRUE", "True", "FALSE", "False"):
        return float(label[0] == "T")
    if ends := interval_ends(label):
        return label[0], ends, label[-1]
    if instant := instant_of(label):
        return instant
    # A leading zero marks a code, such as a postcode, which is not the number that it looks like.
    number = None if label[:1] == "0" and label[1:2].isdigit() else read_number(label)
    return label if number is None or abs(number) >= 2**53 else number


def on_levels(factor: Factor, levels: tuple[str, ...]) -> Factor:
    """The factor on the given levels. Others that occur in it follow them, counted as unseen."""
    if factor.levels == levels:
        return replace(factor, is_text=False, unseen=0) if factor.is_text or factor.unseen else factor
    codes = positions(factor.levels, levels)
    unseen: list[str] = []
    if (codes < 0).any():
        present = present_levels(factor)
        for place in np.flatnonzero(codes < 0):
            if factor.levels[place] in present:
                codes[place] = len(levels) + len(unseen)
                unseen.append(factor.levels[place])
    return factor.recoded(codes, (*levels, *unseen), is_text=False, unseen=len(unseen))


def merge_orders(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """The categories of two partitions, in an order that agrees with both where one does."""
    for whole, part in ((first, second), (second, first)):
        if set(part) <= set(whole):
            return whole
    # Categories that pandas found by itself are sorted in each partition, and would be in the whole.
    union = _sorted_as_by_pandas({*first, *second})
    if all(tuple(filter(set(order).__contains__, union)) == order for order in (first, second)):
        return union
    # Otherwise each new category goes before the next one that both have.
    known = set(first)
    inserted_before: dict[str, list[str]] = {}
    pending: list[str] = []
    for label in second:
        if label in known:
            inserted_before[label] = pending
            pending = []
        else:
            pending.append(label)
    return (*(label for anchor in first for label in (*inserted_before.get(anchor, ()), anchor)), *pending)


def _sorted_as_by_pandas(labels: set[str]) -> tuple[str, ...]:
    for reading in (read_number, interval_ends):
        meanings = {label: reading(label) for label in labels}
        if None not in meanings.values():
            return tuple(sorted(labels, key=lambda label: (meanings[label], label)))
    return tuple(sorted(labels))
