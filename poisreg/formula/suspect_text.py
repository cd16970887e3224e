"""Guesses at text that was misread: numbers, dates or missing values as text, and one level spelt two ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice

from poisreg.errors import DataError, quoted
from poisreg.formula.text import read_number

_NUMBER_LIKE = re.compile(
    r"""[\s'"=(<>~]*                                      # what a spreadsheet or a laboratory puts before it
    [-+\u2212\u2013]? [$€£¥]? \s?                         # a sign and a currency
    (?:\d[\d.,'\u2019\s]*|[.,]\d+) (?:[eE][-+]?\d+)?      # digits, with any country's separators
    (?:\s?[%$€£¥*] | (?<=\s)[^\W\d]{1,3}\d?)?             # a mark, or a short unit after a space
    [\s'")-]*""",
    re.VERBOSE,
)
_DATE_LIKE = re.compile(
    r"""\s*
    ( \d{1,4} ([-/.]) (\d{1,2}|[A-Za-z]{3}) \2 \d{1,4}    # 2020-03-31, 31/3/20 or 31-Mar-2020
    | \d{1,2}\.? [ ] [^\W\d]{3,9} [ ] \d{4}               # 31 March 2020
    | [^\W\d]{3,9}\.? [ ] \d{1,2}, [ ] \d{4}              # March 31, 2020
    )
    ([ T]\d.*)? \s*                                       # a time of day
    """,
    re.VERBOSE,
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

# So many different numbers or dates are hardly the names of groups.
_MANY_LEVELS = 10
_MANY_WHOLE_NUMBERS = 32  # these are often codes, up to the 31 days of a month
_FEW_LEVELS = 4  # so few are never refused, however small the data
_STRAY_NUMBERS = 2  # so few numbers among the levels earn no warning

# These keep the guesses quick.
_MOST_EXAMINED = 2_000
_TOO_LONG_FOR_A_NUMBER = 40


def not_numbers_message(name: str, levels: Sequence[str], is_text: bool) -> str:
    """Why a column of labels cannot be used as numbers, and how to mend it."""
    if not is_text:
        return (
            f"{name} is a factor, where numbers are needed. as.numeric({name}) gives the positions "
            f"of its levels, and as.numeric(as.character({name})) its labels as numbers."
        )
    if _DATE_LIKE.fullmatch(levels[0]):
        return f"{name} holds dates as text, such as {levels[0]!r}. Convert them with pd.to_datetime."
    words = list(islice((label for label in levels if read_number(label) is None), _MOST_EXAMINED))
    if name in words:
        advice = f"The value {name!r} is its header, read as a row of data: drop that row and convert"
    elif words:
        advice = f"These values are not plain numbers: {quoted(words)}. Convert"
    else:
        advice = "Convert"
    return (
        f"{name} holds text, not numbers. {advice} the column with pd.to_numeric, or read the file "
        "again with pd.read_csv's decimal=, thousands= or na_values=."
    )


def refuse_numbers_or_dates(name: str, labels: Collection[str], rows: int, left_out: Collection[str]) -> None:
    """Refuse text that is really numbers or dates, which would become a factor with a level for each.

    `left_out` is the text that occurs only in rows that are not used.
    """
    levels = sorted(islice(labels, _MOST_EXAMINED))

    def are_too_many(count: int, many: int) -> bool:
        are_most_levels = count > len(levels) / 2
        rarely_repeat = count > max(_FEW_LEVELS, rows / 2)
        return are_most_levels and (count >= many or rarely_repeat)

    dates = [label for label in levels if _DATE_LIKE.fullmatch(label)]
    if are_too_many(len(dates), _MANY_LEVELS):
        raise DataError(
            f"{name} holds dates as text ({quoted(dates, 3)}). For a trend, convert it with pd.to_datetime "
            f"and write as.numeric({name}); for one level a date, write factor({name})."
        )
    numbers = [label for label in levels if _looks_numeric(label)]
    are_all_whole = all(label.isdecimal() for label in levels)
    if are_too_many(len(numbers), _MANY_WHOLE_NUMBERS if are_all_whole else _MANY_LEVELS):
        message = not_numbers_message(name, [*sorted(left_out), *levels], is_text=True)
        raise DataError(f"{message} If each value is a category, write factor({name}).")


def level_warnings(name: str, levels: Sequence[str], left_out: Collection[str]) -> list[str]:
    """What is evidently unintended among the levels of a text column. `left_out` occurs only in unused rows."""
    problems = (
        _spelt_two_ways(name, levels),
        _missing_as_text(name, levels) or _numbers_as_text(name, levels, left_out),
    )
    if_meant = f"If that is meant, write factor({name}) or make the column a Categorical."
    return [f"{problem} {if_meant}" for problem in problems if problem]


def group_warnings(name: str, levels: Sequence[str]) -> list[str]:
    """As `level_warnings`, for the groups of a random term. Those may well be numbers and words side by side."""
    problems = (_spelt_two_ways(name, levels), _missing_as_text(name, levels))
    return [f"{problem} If that is meant, make the column a Categorical." for problem in problems if problem]


def _spelt_two_ways(name: str, levels: Sequence[str]) -> str | None:
    spellings = defaultdict(list)
    for label in levels:
        tidied = " ".join(unicodedata.normalize("NFKC", label).split())
        folded = tidied.casefold()
        meaning = tidied if _GENOTYPE.fullmatch(folded) else folded
        spellings[meaning].append(label)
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
    numbers = [label for label in examined if _looks_numeric(label)]
    are_mostly_numbers = len(numbers) > max(_STRAY_NUMBERS, len(examined) / 2)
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
    return len(label) < _TOO_LONG_FOR_A_NUMBER and _NUMBER_LIKE.fullmatch(label) is not None
