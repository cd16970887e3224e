"""One paragraph of the report of `check()`."""

from typing import NamedTuple

_SMALLEST_P_VALUE = 1e-4  # the tails are approximate, so smaller ones are shown as a bound


class Finding(NamedTuple):
    topic: str
    is_problem: bool
    text: str
    next_call: str


def ok(topic: str, text: str) -> Finding:
    return Finding(topic, is_problem=False, text=text, next_call="")


def problem(topic: str, text: str, next_call: str) -> Finding:
    return Finding(topic, is_problem=True, text=text, next_call=next_call)


def p_value_text(p_value: float) -> str:
    return f"p < {_SMALLEST_P_VALUE:.4f}" if p_value < _SMALLEST_P_VALUE else f"p = {p_value:.2g}"
