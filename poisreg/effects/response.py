"""A response that the formula transforms, as in log(y), and the way back to its own scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from poisreg.effects.expressions import data_columns, function_name, unwrapped
from poisreg.formula.syntax import Chain, Node
from poisreg.formula.values import numbers
from poisreg.frame.model_frame import ModelFrame

Function = Callable[[np.ndarray], np.ndarray]
_LOG_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0, "log1p": np.e}


@dataclass(frozen=True)
class Transformation:
    """The modelled response is z = multiple * f(y + shift). By default it is y itself."""

    subject: str  # the label of y
    name: str = ""  # of f
    inverse: Function = np.asarray  # of f
    inverse_slope: Function = np.ones_like
    multiple: float = 1.0
    shift: float = 0.0

    def back(self, z: np.ndarray) -> np.ndarray:
        return np.asarray(self.inverse(z / self.multiple) - self.shift)

    def back_slope(self, z: np.ndarray) -> np.ndarray:
        """dy / dz."""
        return np.asarray(self.inverse_slope(z / self.multiple) / self.multiple)

    @property
    def is_plain_log(self) -> bool:
        """Whether differences in z are multiples of log ratios of y."""
        return self.name == "log" and not self.shift


def _square(root: np.ndarray) -> np.ndarray:
    # An interval for a root may reach below 0, where squaring would fold it back.
    return np.square(np.maximum(root, 0))


def _squared_sine(angle: np.ndarray) -> np.ndarray:
    return np.square(np.sin(np.clip(angle, 0, np.pi / 2)))


# Each function's inverse, and the derivative of that.
_INVERSES: dict[str, tuple[Function, Function]] = {
    "log": (np.exp, np.exp),
    "sqrt": (_square, lambda root: 2 * np.maximum(root, 0)),
    "exp": (lambda z: np.log(np.maximum(z, 0)), np.reciprocal),
    "qlogis": (special.expit, lambda z: special.expit(z) * special.expit(-z)),
    "asin(sqrt)": (_squared_sine, lambda angle: np.sin(2 * np.clip(angle, 0, np.pi / 2))),
}


def _constant(frame: ModelFrame, node: Node) -> float | None:
    """The value of an expression that reads no column."""
    if data_columns(frame, [node]):
        return None
    return float(numbers(frame.scope_over({}, 1).evaluate(node))[0])


def log_base(frame: ModelFrame, node: Node) -> float | None:
    """The base, if the node is a logarithm with one base for all rows."""
    function = function_name(node)
    if function not in _LOG_BASES:
        return None
    return _constant(frame, node.children[1]) if len(node.children) > 1 else _LOG_BASES[function]


def _split_constant(frame: ModelFrame, node: Node, operator: str, inverse_operator: str) -> tuple[Node, float] | None:
    """The y and the c of `y + c` or `c + y`, for a given operator. With its inverse, as in `y - c`, c is inverted."""
    if not isinstance(node, Chain) or len(node.children) != 2:
        return None
    left, right = node.children
    if node.operators[0] == operator:
        for variable, other in ((left, right), (right, left)):
            if constant := _constant(frame, other):
                return unwrapped(variable), constant
    if node.operators[0] == inverse_operator and (constant := _constant(frame, right)):
        return unwrapped(left), -constant if inverse_operator == "-" else 1 / constant
    return None


def response_transformation(frame: ModelFrame) -> Transformation:
    """The transformation that the formula's left side spells out, if it is a common one."""
    response = frame.spec.formula.response
    assert response is not None
    outermost = unwrapped(response)
    call, multiple = _split_constant(frame, outermost, "*", "/") or (outermost, 1.0)
    name = function_name(call)
    if name == "scale" and len(call.children) == 1:
        moments = frame.formula_state.moments_of(call.label)
        deviation = np.sqrt(moments.variance())
        return Transformation(call.children[0].label, name, multiple=multiple / deviation, shift=-moments.mean)
    shift = 1.0 if name == "log1p" else 0.0
    if base := log_base(frame, call):
        name = "log"
        multiple /= np.log(base)
    elif name in _LOG_BASES:
        return Transformation(response.label)
    elif name in ("asin", "arcsin") and function_name(call.children[0]) == "sqrt":
        name = "asin(sqrt)"
        call = call.children[0]
    if name not in _INVERSES:
        return Transformation(response.label)
    argument = unwrapped(call.children[0])
    subject, added = _split_constant(frame, argument, "+", "-") or (argument, 0.0)
    transformation = Transformation(subject.label, name, *_INVERSES[name])
    return replace(transformation, multiple=multiple, shift=shift + added)
