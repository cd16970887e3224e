"""Finds the function that a call names, and hands it its arguments as R would."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from inspect import FullArgSpec, getfullargspec

from poisreg.errors import FormulaError, suggestion
from poisreg.formula.functions import cut, factors, polynomials, rowwise, splines, summaries
from poisreg.formula.functions.user import call_user_function
from poisreg.formula.learning import CallContext
from poisreg.formula.syntax import Node
from poisreg.formula.values import Argument, Arguments, FormulaFunction
from poisreg.habits.values import FORMULA_FUNCTIONS

FUNCTIONS: dict[str, FormulaFunction] = {
    **rowwise.FUNCTIONS,
    **summaries.FUNCTIONS,
    **factors.FUNCTIONS,
    "cut": cut.cut,
    "poly": polynomials.poly,
    "bs": splines.bs,
    "ns": splines.ns,
}

_R_PACKAGES = ("base", "stats", "splines")
_LOGARITHMS = frozenset({"log", "log2", "log10", "log1p"})
_R_NAME_BY_NUMPY_NAME = {
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "ceil": "ceiling",
    "absolute": "abs",
    "minimum": "pmin",
    "maximum": "pmax",
    "where": "ifelse",
    "isnan": "is.na",
    "array": "c",
}
# R's `from` is reserved in Python. The others are patsy's and NumPy's spellings.
_PARAMETER_BY_KEYWORD = {"from": "start", "include_intercept": "intercept", "decimals": "digits"}


def find_function(name: str, env: Mapping[str, object]) -> Callable[[CallContext, Arguments], Argument]:
    """A user's function in `env` comes before a built-in one of the same name."""
    users_function = env.get(name)
    if callable(users_function):
        return partial(call_user_function, users_function)
    package, _, plain_name = name.replace("numpy.", "np.").rpartition("::")
    if plain_name not in FUNCTIONS and plain_name.startswith(("np.", "math.")):
        _, _, python_name = plain_name.partition(".")
        plain_name = _R_NAME_BY_NUMPY_NAME.get(python_name, python_name)
    if plain_name not in FUNCTIONS or (package and package not in _R_PACKAGES):
        known = [*FUNCTIONS, *(key for key, value in env.items() if callable(value))]
        hint = FORMULA_FUNCTIONS.get(plain_name) or suggestion(plain_name, known)
        raise FormulaError(
            f"{name}() is not a function that formulas know.{hint} "
            f'To use one of your own, pass env={{"{name}": function}}.'
        )
    return partial(_call_builtin, FUNCTIONS[plain_name])


def takes_log(node: Node) -> bool:
    """Whether the expression calls a logarithm, be it as log(x), np.log10(x) or base::log2(x)."""
    plain_names = (function.replace("::", ".").split(".")[-1] for function in node.calls())
    return not _LOGARITHMS.isdisjoint(plain_names)


@cache
def _signature(function: FormulaFunction) -> FullArgSpec:
    """Its parameters, but for the first, which is the call."""
    signature = getfullargspec(function)
    return signature._replace(args=signature.args[1:])


def _call_builtin(function: FormulaFunction, call: CallContext, arguments: Arguments) -> Argument:
    """As in R, named arguments are matched first, and unnamed ones fill the parameters that are left."""
    signature = _signature(function)
    unnamed = [value for keyword, value in arguments if keyword is None]
    named = _by_parameter(arguments, signature)
    defaults = dict(zip(reversed(signature.args), reversed(signature.defaults or ()), strict=False))
    positional = []
    for parameter in signature.args:
        if parameter in named:
            positional.append(named.pop(parameter))
        elif unnamed:
            positional.append(unnamed.pop(0))
        elif parameter in defaults:
            positional.append(defaults[parameter])
        else:
            raise FormulaError(f"the argument {parameter} is missing")
    if unnamed and not signature.varargs:
        raise FormulaError("it has too many arguments")
    return function(call, *positional, *unnamed, **named)


def _by_parameter(arguments: Arguments, signature: FullArgSpec) -> dict[str, Argument]:
    """The named arguments, under the names of their parameters."""
    named = {}
    for keyword, value in arguments:
        if keyword is None:
            continue
        takes_any_keyword = signature.varkw is not None
        parameter = keyword if takes_any_keyword else _match_keyword(keyword, signature.args + signature.kwonlyargs)
        if parameter in named:
            raise FormulaError(f"the argument {keyword} is given twice")
        named[parameter] = value
    return named


def _match_keyword(keyword: str, parameters: list[str]) -> str:
    """As in R, a keyword may be shortened as long as it fits just one parameter."""
    in_python = _PARAMETER_BY_KEYWORD.get(keyword, keyword.replace(".", "_"))
    if in_python in parameters:
        return in_python
    matches = [parameter for parameter in parameters if parameter.startswith(in_python)]
    if len(matches) != 1:
        in_r = [parameter.replace("_", ".") for parameter in parameters]
        raise FormulaError(f"it has no argument {keyword}; it takes {', '.join(in_r)}")
    return matches[0]
