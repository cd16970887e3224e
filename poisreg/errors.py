"""The errors and warnings that users see, and the phrases that their messages share."""

import inspect
import os
import warnings
from collections.abc import Collection, Iterable, Sequence
from types import FrameType
from typing import TypeVar

from poisreg.habits import values
from poisreg.habits.spelling import name_meant

Option = TypeVar("Option", bound=str)

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_WRAPPER_MODULES = ("functools", "contextlib", "numpy.")  # their decorators stand between the package's functions

_MOST_LISTED_OPTIONS = 20  # enough to show the whole of any fixed list of options


class PoisregError(Exception):
    """The base of every error that poisreg raises on purpose. Its message says what is wrong and what to do.

    Examples:
        >>> from poisreg import PoisregError, datasets, glm
        >>> try:
        ...     glm("Sa ~ no_such_column", datasets.load("crabs"), "poisson")
        ... except PoisregError as error:
        ...     print(type(error).__name__)
        DataError
    """


class FormulaError(PoisregError, ValueError):
    """A formula or expression that cannot be read or evaluated. It is also a `ValueError`.

    Examples:
        >>> from poisreg import datasets, glm
        >>> glm("Sa ~ lgo(W)", datasets.load("crabs"), "poisson")
        Traceback (most recent call last):
        poisreg.errors.FormulaError: ...Did you mean 'log'?...
    """


class DataError(PoisregError, ValueError):
    """Data that the model cannot use, such as a missing column or a negative count. It is also a `ValueError`.

    Examples:
        >>> from poisreg import glm
        >>> glm("y ~ 1", {"y": [2, -1, 4]}, "poisson")
        Traceback (most recent call last):
        poisreg.errors.DataError: ...negative...
    """


class ArgumentError(PoisregError, ValueError, TypeError):
    """An argument of the wrong type or value, or a request with no meaning for this fit.

    It is also a `ValueError` and a `TypeError`.

    Examples:
        >>> from poisreg import datasets, glm
        >>> glm("Sa ~ W", datasets.load("crabs"), "poisson").confint(level=95)
        Traceback (most recent call last):
        poisreg.errors.ArgumentError: level must lie between 0 and 1, as in level=0.95, not 95.
    """


class LimitError(PoisregError, ValueError):
    """A formula or design beyond the documented limits, or beyond the free memory. It is also a `ValueError`.

    Examples:
        >>> from poisreg import datasets, glm
        >>> glm("Sa ~ I(W %in% 1:1e9)", datasets.load("crabs"), "poisson")
        Traceback (most recent call last):
        poisreg.errors.LimitError: The sequence from 1 to 1e+09 is too long: the limit is 1,000,000 values...
    """


class FitError(PoisregError, ArithmeticError):
    """A model for which no estimate could be computed. It is also an `ArithmeticError`.

    Examples:
        No slope makes the mean positive on both sides of zero:

        >>> from poisreg import glm, poisson
        >>> glm("y ~ 0 + x", {"y": [1, 2, 3], "x": [-1, 1, 2]}, poisson("identity"))
        Traceback (most recent call last):
        poisreg.errors.FitError: ...
    """


class UnknownNameError(PoisregError, AttributeError):
    """A name that a result or the package does not have. It is also an `AttributeError`, so `hasattr` works."""

    def __init__(self, message: str) -> None:
        super().__init__(message, name=None)  # given a name, Python would add a guess of its own to the message


class FileError(PoisregError, OSError, ValueError):
    """A saved model that cannot be written or opened. It is also an `OSError` and a `ValueError`.

    Examples:
        >>> from poisreg import load
        >>> load("no-such-model.json")
        Traceback (most recent call last):
        poisreg.errors.FileError: no-such-model.json cannot be read: no such file or directory...
    """


class PoisregWarning(UserWarning):
    """The category of every warning, so that one filter can silence them all or turn them into errors.

    Examples:
        >>> import warnings
        >>> from poisreg import PoisregWarning, glm
        >>> with warnings.catch_warnings(action="ignore", category=PoisregWarning):
        ...     fit = glm("y ~ group", {"y": [0, 0, 3, 5], "group": ["a", "a", "b", "b"]}, "poisson")
    """


def warn(message: str) -> None:
    """Give a PoisregWarning that points at the user's line: the nearest caller outside the package."""
    frame = inspect.currentframe()
    stack_level = 1
    while frame and _is_internal(frame):
        frame = frame.f_back
        stack_level += 1
    warnings.warn(message, PoisregWarning, stacklevel=stack_level)


def _is_internal(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    return frame.f_code.co_filename.startswith(_PACKAGE_FOLDER) or module.startswith(_WRAPPER_MODULES)


def listing(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and how many more there are.

    >>> listing(range(10), 3)
    '0, 1, 2 and 7 more'
    """
    shown = ", ".join(str(item) for item in items[:most])
    if len(items) <= most:
        return shown
    return f"{shown} and {len(items) - most:,} more"


def quoted(items: Iterable[object], most: int = 5) -> str:
    """A `listing` with strings in quotes."""
    return listing([repr(item) for item in items], most)


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 row" or "1,200 rows"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def suggestion(name: str, known_names: Iterable[str]) -> str:
    """A sentence to add to a message, which offers the known name that was surely meant. It is empty if none was.

    >>> suggestion("Poison", ["binomial", "poisson"])
    " Did you mean 'poisson'?"
    """
    meant = name_meant(name, known_names)
    return "" if meant is None else f" Did you mean {meant!r}?"


def choose(argument: str, value: object, options: Collection[Option]) -> Option:
    """The option that `value` names, in any letter case. Any other value of this `argument` is refused."""
    if isinstance(value, str):
        for option in options:
            if option == value:
                return option
        for option in options:
            if option.casefold() == value.casefold():
                return option
    pointer = values.BY_ARGUMENT[argument].get(str(value)) if argument in values.BY_ARGUMENT else ""
    hint = pointer or suggestion(str(value), options)
    raise ArgumentError(f"{argument} must be one of {quoted(options, _MOST_LISTED_OPTIONS)}, not {value!r}.{hint}")
