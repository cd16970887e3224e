"""The edge of every public call: wrong arguments become our own errors, and NumPy's warnings stay inside."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from types import FunctionType
from typing import Any, ParamSpec, TypeVar, Unpack, get_args, get_origin

import numpy as np

from poisreg.errors import ArgumentError, suggestion

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_DEFAULTS = {"na_action": "omit", "vcov": "model"}  # of shared keywords; the others default to None


def guarded(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Overflow and 0/0 are expected in here, and the results are checked instead."""
    names = function.__code__.co_varnames
    switches = [
        (names.index(name), name) for name, kind in function.__annotations__.items() if kind is bool and name in names
    ]

    @wraps(function)
    def wrapper(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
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

    if (keywords := _packed_keywords(function)) is not None:
        vars(wrapper)["__signature__"] = _spelt_out(function, keywords)
    return wrapper


def _packed_keywords(function: Callable[..., Any]) -> dict[str, Any] | None:
    packed = [kind for kind in function.__annotations__.values() if get_origin(kind) is Unpack]
    return get_args(packed[0])[0].__annotations__ if packed else None


def _spelt_out(function: Callable[..., Any], keywords: dict[str, Any]) -> Signature:
    """The signature with shared keywords listed one by one, for help() and for completion in notebooks."""
    found = signature(function)
    own = [each for each in found.parameters.values() if each.kind is not each.VAR_KEYWORD]
    shared = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind)
        for name, kind in keywords.items()
    ]
    return found.replace(parameters=[*own, *shared])


def _mismatch(function: Callable[..., Any], keywords: list[str], error: TypeError) -> ArgumentError:
    parameters = signature(function).parameters
    known = [name for name, each in parameters.items() if name != "self" and each.kind is not each.VAR_KEYWORD]
    if "unexpected keyword" in str(error):
        keyword = next(name for name in keywords if name not in known)
        takes = f"It takes {', '.join(known) or 'none'}."
        return ArgumentError(f"{function.__name__}() has no argument {keyword}.{suggestion(keyword, known)} {takes}")
    return ArgumentError(f"{function.__name__}(){str(error).partition('()')[2]}.")


class Guarded:
    """Guards its subclasses' public methods and properties, and their printing."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, member in list(vars(cls).items()):
            if name.startswith("_") and name not in ("_text", "_frames"):
                continue
            if isinstance(member, property) and member.fget:
                setattr(cls, name, property(guarded(member.fget)))
            elif isinstance(member, FunctionType):
                setattr(cls, name, guarded(member))
