"""Guesses at text that was misread: numbers, dates or missing values as text, and one level spelt two ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

from poisreg.errors import DataError, quoted
from poisreg.formula.text import read_number

_DIGITS = r"(?:\d[\d.,'\u2019\s]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER_LIKE = re.compile(
    rf"""[\s'"=(<>~]*[-+\u2212\u2013]?[$€£¥]?\s?{_DIGITS}(?:\s?[%$€£¥*]|(?<=\s)[^\W\d]{{1,3}}\d?)?[\s'")-]*"""
)
_DATE_LIKE = re.compile(
    r"\s*(\d{1,4}([-/.])(\d{1,2}|[A-Za-z]{3})\2\d{1,4}|(\d{1,2}\.? [^\W\d]{3,9}|[^\W\d]{3,9}\.? \d{1,2},) \d{4})"
    r"([ T]\d.*)?\s*"
)
# Labels that people give to groups on purpose: codes, open-ended classes, doses with a unit, and their controls.
_GROUP_LIKE = re.compile(
    r"\d+|[<>≤≥]=?\s?\d+|\d+\s?(\+|-\s?\d+|(or|and) \w+)|[\d.]+\s?(%|[^\W\d][\w/]{0,5})|control|placebo|none|other",
    re.IGNORECASE,
)
# What a program leaves where it had no value: a spreadsheet's errors, and pandas' missing values after astype(str).
_FAILED_VALUES = frozenset({"", "#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "nan", "<NA>", "NaT"})
# What people type for a missing number. Among words, each may well be a category.
_MISSING_NUMBERS = frozenset({"-", "--", ".", "?", "n/a", "n.a.", "null"})
_GENOTYPE = re.compile(r"(([a-z])/?\2)+")  # AA, Aa and aa differ by case on purpose

_MANY_NUMBERS = 10
_MANY_CODES = 32  # clean whole numbers and dates are often codes: months, hours, days
_MOST_EXAMINED = 2_000


def not_numbers_message(name: str, levels: Sequence[str], is_text: bool) -> str:
    if not is_text:
        return (
            f"{name} is a factor, where numbers are needed. as.numeric({name}) gives the positions "
            f"of its levels, and as.numeric(as.character({name})) its labels as numbers."
        )
    if _DATE_LIKE.fullmatch(levels[0]):
        return f"{name} holds dates as text, such as {levels[0]!r}. Convert them with pd.to_datetime."
    offending = list(islice((label for label in levels if read_number(label) is None), _MOST_EXAMINED))
    if name in offending:
        cause = f"The value {name!r} is its header, read as a row of data: drop that row and convert"
    else:
        cause = f"These values are not plain numbers: {quoted(offending)}. Convert" if offending else "Convert"
    return (
        f"{name} holds text, not numbers. {cause} the column with pd.to_numeric, or read the file "
        "again with pd.read_csv's decimal=, thousands= or na_values=."
    )


def refuse_numbers_or_dates(name: str, labels: Collection[str], rows: int, left_out: Collection[str]) -> None:
    """Refuse text that is really numbers or dates, which would become a factor with a level for each."""
    levels = sorted(islice(labels, _MOST_EXAMINED))
    dates = [label for label in levels if _DATE_LIKE.fullmatch(label)]
    if len(dates) > len(levels) / 2 and (len(dates) >= _MANY_NUMBERS or len(dates) > max(4, rows / 2)):
        raise DataError(
            f"{name} holds dates as text ({quoted(dates, 3)}). For a trend, convert it with pd.to_datetime "
            f"and write as.numeric({name}); for one level a date, write factor({name})."
        )
    count = sum(map(_looks_numeric, levels))
    many = _MANY_CODES if all(label.isdecimal() for label in levels) else _MANY_NUMBERS
    if count > len(levels) / 2 and (count >= many or count > max(4, rows / 2)):
        message = not_numbers_message(name, [*sorted(left_out), *levels], True)
        raise DataError(f"{message} If each value is a category, write factor({name}).")


def level_warnings(name: str, levels: Sequence[str], left_out: Collection[str]) -> list[str]:
    """What is evidently unintended among the levels of a text column. `left_out` occurs only in unused rows."""
    problems = (
        _spelt_two_ways(name, levels),
        _missing_as_text(name, levels) or _numbers_as_text(name, levels, left_out),
    )
    if_meant = f"If that is meant, write factor({name}) or make the column a Categorical."
    return [f"{problem} {if_meant}" for problem in problems if problem]


def _spelt_two_ways(name: str, levels: Sequence[str]) -> str | None:
    spellings = defaultdict(list)
    for label in levels:
        tidied = " ".join(unicodedata.normalize("NFKC", label).split())
        folded = tidied.casefold()
        spellings[tidied if _GENOTYPE.fullmatch(folded) else folded].append(label)
    alike = [" and ".join(map(repr, labels)) for labels in spellings.values() if len(labels) > 1]
    if not alike:
        return None
    return (
        f"{name} has levels that differ only by case or spaces, and each is fitted apart: "
        f"{'; '.join(alike[:5])}. Mend them with .str.strip() or .str.lower()."
    )


def _missing_as_text(name: str, levels: Sequence[str]) -> str | None:
    marks = [label for label in levels if label.strip() in _FAILED_VALUES]
    if not marks:
        words = [label for label in levels[:_MOST_EXAMINED] if read_number(label) is None]
        if all(word.strip().casefold() in _MISSING_NUMBERS for word in words):
            marks = words
    if not marks:
        return None
    return (
        f"{name} has the text {quoted(marks)}, which is fitted as a level. If it marks missing "
        "values, pass it to pd.read_csv as na_values=."
    )


def _numbers_as_text(name: str, levels: Sequence[str], left_out: Collection[str]) -> str | None:
    examined = levels[:_MOST_EXAMINED]
    are_mostly_numbers = sum(map(_looks_numeric, examined)) > max(2, len(examined) / 2)
    if are_mostly_numbers and not all(map(_GROUP_LIKE.fullmatch, examined)):
        return f"{name} holds numbers as text ({quoted(levels)}) and is fitted as a factor."
    notes = sorted(label for label in left_out if not _looks_numeric(label))
    if notes and all(read_number(label) is not None for label in examined):
        return (
            f"{name} holds numbers, but is fitted as a factor because of the text {quoted(notes)} in rows that "
            "are left out. Drop those rows and convert it with pd.to_numeric."
        )
    return None


def _looks_numeric(label: str) -> bool:
    return len(label) < 40 and _NUMBER_LIKE.fullmatch(label) is not None
