"""Says what is wrong with a call that a function's signature does not accept."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar

from poisreg.errors import ArgumentError, suggestion
from poisreg.habits import keywords as habits

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FIRST_KEYWORD = re.compile(r"(\w+)=")

_EXPRESSION_CLASSES = ("Expr", "Expression")  # of polars and narwhals, and of pandas and Arrow
_EXPRESSION_LIBRARIES = ("pandas", "polars", "narwhals", "pyarrow")

# By function, for arguments that R takes in those places.
_MISPLACED = {
    "glm": " The data comes before the family, as in glm(formula, data, family).",
    "anova": " Several fits are compared by the function anova(small, large), and all else is given by name.",
}


def with_checked_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorates a public function that computes nothing, and so needs none of the rest of `guarded`."""

    @wraps(function)
    def checked_function(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except TypeError as error:
            refuse_mismatch(function, arguments, keywords, error)
            raise  # the fault lies deeper

    return checked_function


def refuse_mismatch(
    function: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object], error: TypeError
) -> None:
    """Raise an `ArgumentError` with a hint in place of `error`, unless the signature accepts the call."""
    signature = inspect.signature(function)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        raise ArgumentError(_mismatch(function, signature, list(keywords), error)) from None


def refuse_expression(value: object, argument: str = "An argument") -> None:
    """Raise an `ArgumentError` if `value` is a data frame library's expression, such as `pd.col("x") > 0`."""
    for kind in type(value).__mro__:
        library = kind.__module__.partition(".")[0]
        if kind.__name__ in _EXPRESSION_CLASSES and library in _EXPRESSION_LIBRARIES:
            raise ArgumentError(
                f"{argument} is an expression of {library}, which poisreg does not evaluate. Name columns and write "
                'expressions as text, as in weights="n" or subset="x > 0 & g != \'a\'".'
            ) from None


def refuse_expressions(arguments: Sequence[object], keywords: Mapping[str, object]) -> None:
    """No function takes one. They answer to any attribute, and so can fail anywhere in a call."""
    for argument, value in [*(("An argument", value) for value in arguments), *keywords.items()]:
        for item in value if isinstance(value, list | tuple) else [value]:
            refuse_expression(item, argument)


def _mismatch(function: Callable[..., object], signature: inspect.Signature, given: list[str], error: TypeError) -> str:
    title = function.__qualname__.removesuffix(".__init__").rpartition(".")[-1]
    parameters = signature.parameters.values()
    takes_any_keyword = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    names = [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_POSITIONAL]
    names = [name for name in names if name != "self"]
    unknown = [keyword for keyword in given if keyword not in names]
    if unknown and not takes_any_keyword:
        hint = _pointer(title, unknown[0], names) or suggestion(unknown[0], names)
        return f"{title}() has no argument {unknown[0]}.{hint} It takes {', '.join(names) or 'none'}."

    # Python's own words serve for a missing or a surplus argument, without the name of the class.
    problem = str(error).removeprefix(function.__qualname__)
    hint = "" if "missing" in problem else _MISPLACED.get(title, "")
    return f"{title}{problem}.{hint}"


def _pointer(function_name: str, keyword: str, names: list[str]) -> str:
    """What to write for another package's keyword, in a function that takes these `names`."""
    if function_name in habits.BY_FUNCTION and (pointer := habits.BY_FUNCTION[function_name].get(keyword)):
        return pointer
    for table in habits.IN_ANY_FUNCTION:
        pointer = table.get(keyword)
        needed = _FIRST_KEYWORD.search(pointer)
        if pointer and (needed is None or needed[1] in names):
            return pointer
    return ""
