"""The edge of every public call: wrong arguments become our own errors, and NumPy's warnings stay inside."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from poisreg.errors import ArgumentError, suggestion
from poisreg.models.model import Model

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Keywords that only some of the fitting functions take, and that are easily given to the others.
_OWNERS = {
    "family": "glm()",
    "dist": "zeroinfl(), hurdle() and zerotrunc(); for a negative binomial GLM use glm_nb()",
    "link": 'glm_nb(), zeroinfl() and hurdle(); glm() takes it in the family, as in poisson("sqrt")',
}


def guarded(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorates whatever a user calls.

    Overflow and 0/0 are expected in the package, which checks its results instead, so NumPy's warnings are silenced.
    Arguments that do not match the signature raise an `ArgumentError` with a hint.
    Where the first argument is a fit, as in its methods, BLAS is held to one thread unless the fit is tiny.
    """

    @wraps(function)
    def guarded_function(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        model = getattr(arguments[0], "_model", None) if arguments else None
        try:
            with np.errstate(all="ignore"):
                if not isinstance(model, Model):
                    return function(*arguments, **keywords)
                with model.frame.blocks.busy():
                    return function(*arguments, **keywords)
        except TypeError as error:
            if _accepts(function, arguments, keywords):
                raise  # the fault lies deeper
            raise ArgumentError(_mismatch(function, keywords, error)) from None

    return guarded_function


def require_true_or_false(**switches: object) -> None:
    """Python would take any text for True, so that `summary("HC0")` would pass in silence."""
    for name, value in switches.items():
        if not (isinstance(value, int | np.integer | np.bool_) and value in (0, 1)):
            raise ArgumentError(f"{name} must be True or False, not {value!r}.")


def _accepts(function: Callable[..., object], arguments: tuple[object, ...], keywords: dict[str, object]) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def _mismatch(function: Callable[..., object], keywords: Iterable[str], error: TypeError) -> str:
    """What is wrong with a call that the function's signature does not accept."""
    parameters = inspect.getfullargspec(function)
    names = [name for name in parameters.args + parameters.kwonlyargs if name != "self"]
    unknown = [keyword for keyword in keywords if keyword not in names]
    if not unknown or parameters.varkw:
        # Python's own words serve for a missing or a surplus argument, without the name of the class.
        return f"{function.__name__}{str(error).removeprefix(function.__qualname__)}."

    keyword = unknown[0]
    if keyword in _OWNERS:
        hint = f" It belongs to {_OWNERS[keyword]}."
    else:
        hint = f"{suggestion(keyword, names)} It takes {', '.join(names) or 'none'}."
    return f"{function.__name__}() has no argument {keyword}.{hint}"
