"""The edge of every public call: wrong arguments become our own errors, and NumPy's warnings stay inside."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from poisreg.errors import ArgumentError
from poisreg.models.model import Model
from poisreg.signatures import refuse_expressions, refuse_mismatch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def guarded(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorates whatever a user calls.

    Overflow and 0/0 are expected in the package, which checks its results instead, so NumPy's warnings are silenced.
    Arguments that do not match the signature, or are expressions such as `pd.col("x")`, raise an
    `ArgumentError` with a hint.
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
        except (TypeError, ValueError) as error:
            if isinstance(error, TypeError):
                refuse_mismatch(function, arguments, keywords, error)
            refuse_expressions(arguments, keywords)
            raise  # the fault lies deeper

    return guarded_function


def require_true_or_false(**switches: object) -> None:
    """Python would take any text for True, so that `summary("HC0")` would pass in silence."""
    for name, value in switches.items():
        if not (isinstance(value, int | np.integer | np.bool_) and value in (0, 1)):
            raise ArgumentError(f"{name} must be True or False, not {value!r}.")
