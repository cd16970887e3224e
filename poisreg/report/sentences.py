"""A model's effects, and the findings of its checks, in plain sentences."""

import json
import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from poisreg.formatting import format_number

_WIDTH = 80


class Scale(NamedTuple):
    """What one linear predictor acts on."""

    quantity: str
    is_ratio: bool
    where: str = ""  # names the part, if there are two


def _figures(values: Any, is_ratio: bool) -> list[str]:
    """With common decimals: three digits, or more for a ratio so near 1 that three would hide it."""
    gaps = np.abs(np.subtract(values, 1))
    if is_ratio and 0 < gaps.max() < 0.1:
        return [f"{value:.{min(1 - int(np.floor(np.log10(gaps.max()))), 10)}f}" for value in values]
    size = abs(values[0]) if 0 < abs(values[0]) < np.inf else np.abs(values)[np.isfinite(values)].max(initial=0)
    if not 1e-4 < size < 1e6:
        return [format_number(float(value), 3) for value in values]
    decimals = max(2 - int(np.floor(np.log10(size))), 0)
    return [f"{value:.{decimals}f}" if np.isfinite(value) and value else format_number(value) for value in values]


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _pointer(effect: Any, where: str) -> str:
    """For terms that no single number describes."""
    columns = effect.columns or (effect.subject,)
    first, *others = names = [json.dumps(name, ensure_ascii=False) for name in columns]
    if effect.kind == "many levels":
        asked = f"[{', '.join(names)}]" if others else first
        return f"{effect.subject} has too many levels to list{where}. See fit.emmeans({asked})."
    if effect.kind == "curve":
        curve = f"The effect of {columns[0]}{where} is a curve, which no single number describes."
        return f"{curve} See fit.plot_effect({first})."
    reason = f"enter together{where}, in {effect.subject}, so no single number describes the effect of each"
    if effect.kind == "interaction":
        reason = (
            f"interact{where}: the effect of each depends on the other{'s' * (len(others) > 1)}, "
            "so no single number describes it"
        )
    return f"{_listed(columns)} {reason}. See fit.plot_effect({first}, by={others[0]})."


def effect_sentence(effect: Any, scale: Scale, level: float) -> str:
    if not effect.values:
        return _pointer(effect, scale.where)
    change = {
        "unit": f"Each extra unit of {effect.subject}",
        "deviation": f"Each extra standard deviation of {effect.subject}",
        "doubling": f"Doubling {effect.subject}",
        "level": f"Going from {effect.subject} = {effect.reference} to {effect.subject} = {effect.level}",
    }[effect.kind]
    if np.isnan(effect.values[0]):
        return f"{change} has an effect{scale.where} that these data cannot determine."
    values = np.exp(effect.values) if scale.is_ratio else effect.values
    estimate, low, high = _figures(values, scale.is_ratio)
    verb = "multiplies" if scale.is_ratio else "changes"
    remark = "" if np.isfinite(effect.values[0]) else " in the limit, as no finite estimate exists"
    interval = f" ({format_number(100 * level)}% interval {low} to {high})" if not np.isnan(values[1:]).any() else ""
    return f"{change} {verb} {scale.quantity} by {estimate}{remark}{interval}."


def bullets(sentences: Iterable[str]) -> list[str]:
    return [line for text in sentences for line in _wrapped(text, "- ")]


def _wrapped(text: str, lead: str) -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def finding_lines(findings: Iterable[Any]) -> list[str]:
    lines = []
    for topic, is_problem, text, next_call in findings:
        lines += _wrapped(f"{topic}: {text}", "[!]  " if is_problem else "[ok] ")
        lines += [f"     Try: {next_call}"] * bool(next_call)
    return lines
