"""The errors and warnings that users see, and the phrases that their messages share."""

import difflib
import os
import sys
import warnings
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from types import FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep
_MOST_CANDIDATES = 20_000  # keeps a suggestion quick


class PoisregError(Exception):
    """Base of every refusal of input."""


class FormulaError(PoisregError, ValueError):
    """A formula or expression that cannot be read or evaluated."""


class DataError(PoisregError, ValueError):
    """Data that the model cannot use."""


class ArgumentError(PoisregError, ValueError, TypeError):
    """An argument of the wrong kind or value, or a request with no meaning for this fit."""


class LimitError(PoisregError, ValueError):
    """A formula or design beyond the documented limits."""


class FitError(PoisregError, ArithmeticError):
    """A model for which no estimate could be computed."""


class PoisregWarning(UserWarning):
    """The category of every warning."""


def warn(message: str) -> None:
    """Warn at the first line outside the package, which is the user's."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or frame.f_globals.get("__name__", "").startswith(("functools", "contextlib", "numpy."))
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PoisregWarning, stacklevel=level)


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def quoted(items: Iterable[object], most: int = 5) -> str:
    return listing([repr(item) for item in items], most)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_spelling = {candidate.strip().casefold(): candidate for candidate in islice(known, _MOST_CANDIDATES)}
    nearest = difflib.get_close_matches(name.strip().casefold()[:100], by_spelling, n=1)
    return f" Did you mean {by_spelling[nearest[0]]!r}?" if nearest else ""


def choose(argument: str, value: object, options: Collection[str]) -> str:
    """The option that `value` names, in any letter case."""
    if isinstance(value, str):
        if value in options:
            return value
        for option in options:
            if option.casefold() == value.casefold():
                return option
    raise ArgumentError(
        f"{argument} must be one of {quoted(options, 20)}, not {value!r}.{suggestion(str(value), options)}"
    )
