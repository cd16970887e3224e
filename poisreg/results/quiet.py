"""The edge of every public call: wrong arguments become our own errors, and NumPy's warnings stay inside."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

import numpy as np

from poisreg.errors import ArgumentError, suggestion

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def quietly(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Overflow and 0/0 are expected in here, and the results are checked instead."""
    names = function.__code__.co_varnames
    switches = [
        (names.index(name), name) for name, kind in function.__annotations__.items() if kind is bool and name in names
    ]

    @wraps(function)
    def guarded(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
        for place, name in switches:
            # Anything is true to Python, so summary("HC0") would pass in silence.
            value = given[place] if place < len(given) else named.get(name, False)
            if not (isinstance(value, int | np.integer | np.bool_) and value in (0, 1)):
                raise ArgumentError(f"{name} must be True or False, not {value!r}.")
        try:
            with np.errstate(all="ignore"):
                return function(*given, **named)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise  # from inside the function, so the arguments did match its signature
            raise _mismatch(function, list(named), error) from None

    return guarded


def _mismatch(function: Callable[..., Any], keywords: list[str], error: TypeError) -> ArgumentError:
    parameters = signature(function).parameters
    known = [name for name, each in parameters.items() if name != "self" and each.kind is not each.VAR_KEYWORD]
    if "unexpected keyword" in str(error):
        keyword = next(name for name in keywords if name not in known)
        takes = f"It takes {', '.join(known) or 'none'}."
        return ArgumentError(f"{function.__name__}() has no argument {keyword}.{suggestion(keyword, known)} {takes}")
    return ArgumentError(f"{function.__name__}(){str(error).partition('()')[2]}.")


class Quiet:
    """Runs its subclasses' public methods and properties, and their printing, quietly."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, member in list(vars(cls).items()):
            if name.startswith("_") and name not in ("_text", "_frames"):
                continue
            if isinstance(member, property) and member.fget:
                setattr(cls, name, property(quietly(member.fget)))
            elif isinstance(member, FunctionType):
                setattr(cls, name, quietly(member))
