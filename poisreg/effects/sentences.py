"""A model's effects in plain sentences."""

import json
from collections.abc import Iterable, Sequence

import numpy as np

from poisreg.effects.interpretation import Change, Effect
from poisreg.effects.scales import Scale
from poisreg.formatting import format_number
from poisreg.report.layout import wrapped

_DIGITS = 3
_NEAR_ONE = 0.1  # three digits would show little or nothing of a ratio's distance from 1
_MOST_DECIMALS = 10
_FIXED_RANGE = (1e-4, 1e6)  # outside it, numbers are shorter in scientific notation


def _figures(values: np.ndarray, is_ratio: bool) -> list[str]:
    """An estimate and its limits, with common decimals."""
    distance = np.abs(values - 1).max()
    if is_ratio and 0 < distance < _NEAR_ONE:
        decimals = min(1 - int(np.floor(np.log10(distance))), _MOST_DECIMALS)
        return [f"{value:.{decimals}f}" for value in values]
    size = abs(values[0])
    if not 0 < size < np.inf:
        size = np.abs(values[np.isfinite(values)]).max(initial=0)
    if not _FIXED_RANGE[0] < size < _FIXED_RANGE[1]:
        return [format_number(float(value), _DIGITS) for value in values]
    decimals = max(_DIGITS - 1 - int(np.floor(np.log10(size))), 0)
    return [f"{value:.{decimals}f}" if np.isfinite(value) and value else format_number(value) for value in values]


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _pointer(effect: Effect, where: str) -> str:
    """For terms that no single number describes, the call that shows them."""
    columns = effect.columns or (effect.subject,)
    arguments = [json.dumps(name, ensure_ascii=False) for name in columns]
    if effect.change is Change.MANY_LEVELS:
        terms = f"[{', '.join(arguments)}]" if len(arguments) > 1 else arguments[0]
        return f"{effect.subject} has too many levels to list{where}. See fit.emmeans({terms})."
    if effect.change is Change.CURVE:
        curve = f"The effect of {columns[0]}{where} is a curve, which no single number describes."
        return f"{curve} See fit.plot_effect({arguments[0]})."
    if effect.change is Change.INTERACTION:
        others = "the others" if len(columns) > 2 else "the other"
        reason = f"interact{where}: the effect of each depends on {others}, so no single number describes it"
    else:
        reason = f"enter together{where}, in {effect.subject}, so no single number describes the effect of each"
    return f"{_listed(columns)} {reason}. See fit.plot_effect({arguments[0]}, by={arguments[1]})."


def effect_sentence(effect: Effect, scale: Scale, level: float) -> str:
    if effect.interval is None:
        return _pointer(effect, scale.where)
    change = {
        Change.UNIT: f"Each extra unit of {effect.subject}",
        Change.STANDARD_DEVIATION: f"Each extra standard deviation of {effect.subject}",
        Change.DOUBLING: f"Doubling {effect.subject}",
        Change.LEVEL: f"Going from {effect.subject} = {effect.reference} to {effect.subject} = {effect.level}",
    }[effect.change]
    if np.isnan(effect.interval.estimate):
        return f"{change} has an effect{scale.where} that these data cannot determine."
    values = np.exp(effect.interval) if scale.is_ratio else np.array(effect.interval)
    estimate, low, high = _figures(values, scale.is_ratio)
    verb = "multiplies" if scale.is_ratio else "changes"
    sentence = f"{change} {verb} {scale.quantity} by {estimate}"
    if np.isinf(effect.interval.estimate):
        sentence += " in the limit, as no finite estimate exists"
    if not np.isnan(values).any():
        sentence += f" ({format_number(100 * level)}% interval {low} to {high})"
    return f"{sentence}."


def overdispersion_sentence(dispersion: float | None) -> str:
    """Says how the intervals allow for overdispersion: by this dispersion, or else by robust errors."""
    lead = "The counts are overdispersed: they vary more than the model allows"
    if dispersion is None:
        return f"{lead}, so the intervals use robust (HC0) standard errors."
    return f"{lead}, so the intervals are widened for a Pearson dispersion of {format_number(dispersion, _DIGITS)}."


def explanation(effects: Sequence[Effect], scales: Sequence[Scale], level: float, remarks: Sequence[str]) -> str:
    """`scales` has one entry for each part of the model."""
    if not effects:
        return "The model has no predictors, so there are no effects to explain."
    lines = []
    if len({effect.columns for effect in effects}) > 1:
        lines.append("With the other predictors held fixed:")
    for effect in effects:
        lines += wrapped(effect_sentence(effect, scales[effect.part], level), "- ")
    for remark in remarks:
        lines += wrapped(remark, "")
    return "\n".join(lines)
