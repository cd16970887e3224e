"""A response that the formula transforms, as in log(y), and the way back to its own scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.effects.expressions import data_columns, function_name, unwrapped
from poisreg.formula.syntax import Chain, Node
from poisreg.formula.values import numbers
from poisreg.frame.model_frame import ModelFrame

_LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0, "log1p": np.e}


class _InverseFunction(NamedTuple):
    value: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]


def _as_root(z: Floats) -> Floats:
    """An interval for a root may reach below 0, where squaring would fold it back."""
    return np.maximum(z, 0)


def _as_angle(z: Floats) -> Floats:
    return np.clip(z, 0, np.pi / 2)


_IDENTITY = _InverseFunction(lambda z: z, np.ones_like)
_INVERSES = {
    "log": _InverseFunction(np.exp, np.exp),
    "sqrt": _InverseFunction(lambda z: _as_root(z) ** 2, lambda z: 2 * _as_root(z)),
    "exp": _InverseFunction(lambda z: np.log(np.maximum(z, 0)), np.reciprocal),
    "qlogis": _InverseFunction(special.expit, lambda z: special.expit(z) * special.expit(-z)),
    "asin(sqrt)": _InverseFunction(lambda z: np.sin(_as_angle(z)) ** 2, lambda z: np.sin(2 * _as_angle(z))),
}


@dataclass(frozen=True)
class Transformation:
    """The modelled response is z = multiple * f(y + shift). By default it is y itself."""

    original: str  # the label of y
    function: str = ""  # the name of f; empty if the response is taken as it stands
    multiple: float = 1.0
    shift: float = 0.0

    def back(self, z: Floats) -> Floats:
        """y as a function of z."""
        return self._inverse.value(z / self.multiple) - self.shift

    def back_derivative(self, z: Floats) -> Floats:
        """dy / dz."""
        return self._inverse.derivative(z / self.multiple) / self.multiple

    @property
    def is_plain_log(self) -> bool:
        """Whether differences in z are multiples of log ratios of y."""
        return self.function == "log" and not self.shift

    @property
    def _inverse(self) -> _InverseFunction:
        return _INVERSES.get(self.function, _IDENTITY)  # scale() only shifts and multiplies


def response_transformation(frame: ModelFrame) -> Transformation:
    """The transformation that the formula's left side spells out, if it is a common one."""
    response = frame.spec.formula.response
    assert response is not None
    call, multiple = _split_multiple(frame, unwrapped(response))
    function = function_name(call)
    if function == "scale" and len(call.children) == 1:
        moments = frame.formula_state.moments_of(call.label)
        standard_deviation = np.sqrt(moments.variance())
        return Transformation(call.children[0].label, function, multiple / standard_deviation, shift=-moments.mean)

    implied_shift = 1.0 if function == "log1p" else 0.0
    if base := log_base(frame, call):
        function = "log"
        multiple /= np.log(base)
    elif function in ("asin", "arcsin") and function_name(call.children[0]) == "sqrt":
        function = "asin(sqrt)"
        call = call.children[0]
    elif function in _LOG_BASES or function not in _INVERSES:  # a log whose base varies has no one inverse
        return Transformation(response.label)
    original, written_shift = _split_shift(frame, unwrapped(call.children[0]))
    return Transformation(original.label, function, multiple, implied_shift + written_shift)


def log_base(frame: ModelFrame, node: Node) -> float | None:
    """The base, if the node is a logarithm with one base for all rows."""
    function = function_name(node)
    if function not in _LOG_BASES:
        return None
    return _constant(frame, node.children[1]) if len(node.children) > 1 else _LOG_BASES[function]


def _split_multiple(frame: ModelFrame, node: Node) -> tuple[Node, float]:
    """The node as y * c for a constant c, which is 1 if none is written."""
    match _with_constant(frame, node):
        case variable, "*", constant:
            return variable, constant
        case variable, "/", constant:
            return variable, 1 / constant
    return node, 1.0


def _split_shift(frame: ModelFrame, node: Node) -> tuple[Node, float]:
    """The node as y + c for a constant c, which is 0 if none is written."""
    match _with_constant(frame, node):
        case variable, "+", constant:
            return variable, constant
        case variable, "-", constant:
            return variable, -constant
    return node, 0.0


def _with_constant(frame: ModelFrame, node: Node) -> tuple[Node, str, float] | None:
    """The y, the operator and the c of `y - c` and the like. In a sum or a product, c may come first."""
    if not isinstance(node, Chain) or len(node.children) != 2:
        return None
    left, right = node.children
    operator = node.operators[0]
    if operator in ("+", "-", "*", "/") and (constant := _constant(frame, right)):
        return unwrapped(left), operator, constant
    if operator in ("+", "*") and (constant := _constant(frame, left)):
        return unwrapped(right), operator, constant
    return None


def _constant(frame: ModelFrame, node: Node) -> float | None:
    """The value of an expression that reads no column."""
    if data_columns(frame, [node]):
        return None
    return float(numbers(frame.scope_over({}, 1).evaluate(node))[0])
