"""Finds the function that a call names, and hands it its arguments as R would."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from poisreg.errors import FormulaError, suggestion
from poisreg.formula import bases, factors, functions, summaries
from poisreg.formula.learning import CallContext
from poisreg.formula.syntax import Node
from poisreg.formula.user_functions import Arguments, call_user_function

FUNCTIONS = functions.FUNCTIONS | summaries.FUNCTIONS | factors.FUNCTIONS | bases.FUNCTIONS

_NUMPY_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "ceil": "ceiling",
    "absolute": "abs",
    "minimum": "pmin",
    "maximum": "pmax",
    "where": "ifelse",
    "isnan": "is.na",
    "array": "c",
}
_OTHER_NAMES = {"ln": "log", "s": "ns", "cr": "ns", "standardize": "scale", "int": "as.integer", "str": "as.character"}
_LOGARITHMS = frozenset({"log", "log2", "log10", "log1p"})
_KEYWORDS = {"from": "start", "include_intercept": "intercept", "decimals": "digits"}


def find_function(name: str, env: Mapping[str, Any]) -> Callable[[CallContext, Arguments], object]:
    if callable(env.get(name)):
        return lambda call, arguments: call_user_function(env[name], call, arguments)
    package, _, plain = name.replace("numpy.", "np.").rpartition("::")
    if plain not in FUNCTIONS and plain.startswith(("np.", "math.")):
        plain = plain.partition(".")[2]
        plain = _NUMPY_NAMES.get(plain, plain)
    if plain not in FUNCTIONS or package not in ("", "base", "stats", "splines"):
        known = [*FUNCTIONS, *(key for key, value in env.items() if callable(value))]
        raise FormulaError(
            f"{name}() is not a function that formulas know.{suggestion(_OTHER_NAMES.get(plain, plain), known)} "
            f'To use one of your own, pass env={{"{name}": function}}.'
        )
    return lambda call, arguments: _call_builtin(FUNCTIONS[plain], call, arguments)


def takes_log(node: Node) -> bool:
    """Whether the expression calls a logarithm, be it as log(x), np.log10(x) or base::log2(x)."""
    return any(function.replace("::", ".").rpartition(".")[2] in _LOGARITHMS for function in node.calls())


@cache
def _signature(function: Callable[..., object]) -> inspect.Signature:
    return inspect.signature(function)


def _call_builtin(function: Callable[..., object], call: CallContext, arguments: Arguments) -> object:
    unnamed = [value for keyword, value in arguments if keyword is None]
    parameters = list(_signature(function).parameters.values())[1:]
    named = {}
    for keyword, value in arguments:
        if keyword is not None:
            name = _parameter_name(keyword, parameters)
            if name in named:
                raise FormulaError(f"the argument {keyword} is given twice")
            named[name] = value
    # As in R, unnamed arguments fill the parameters that the named ones leave.
    leading = []
    for parameter in parameters:
        if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
            break
        if parameter.name in named:
            leading.append(named.pop(parameter.name))
        elif unnamed:
            leading.append(unnamed.pop(0))
        elif parameter.default is parameter.empty:
            raise FormulaError(f"the argument {parameter.name} is missing")
        else:
            leading.append(parameter.default)
    if unnamed and not any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        raise FormulaError("it has too many arguments")
    return function(call, *leading, *unnamed, **named)


def _parameter_name(keyword: str, parameters: list[inspect.Parameter]) -> str:
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return keyword
    names = [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_POSITIONAL]
    spelt = _KEYWORDS.get(keyword, keyword.replace(".", "_"))
    matches = [spelt] if spelt in names else [name for name in names if name.startswith(spelt)]
    if len(matches) != 1:
        in_r = [name.replace("_", ".") for name in names]
        raise FormulaError(f"it has no argument {keyword}; it takes {', '.join(in_r)}")
    return matches[0]
