"""A model's effects in plain sentences."""

import json
from collections.abc import Sequence

import numpy as np

from poisreg.arrays import Floats
from poisreg.effects.interpretation import Change, Effect, term_effects
from poisreg.effects.scales import Scale, predictor_scales
from poisreg.formatting import decimals_for, format_number
from poisreg.inference.covariance import Covariance
from poisreg.models.model import Model
from poisreg.report.layout import wrapped

_DIGITS = 3  # as many as one would say aloud
_NEAR_ONE = 0.1  # nearer than this, three digits would show little or nothing of a ratio's distance from 1
_MOST_DECIMALS = 10  # a ratio that needs more is 1 for any purpose
# Outside this range, numbers are shorter in scientific notation.
_LEAST_FIXED = 1e-4
_GREATEST_FIXED = 1e6


def explanation(model: Model, covariance: Covariance, level: float, remarks: Sequence[str]) -> str:
    """A list with a sentence for each effect, and then the remarks."""
    effects = term_effects(model, level, covariance)
    scales = predictor_scales(model)
    if not effects:
        return "The model has no predictors, so there are no effects to explain."
    lines = []
    has_other_predictors = len({effect.columns for effect in effects}) > 1
    if has_other_predictors:
        lines.append("With the other predictors held fixed:")
    for effect in effects:
        lines += wrapped(_effect_sentence(effect, scales[effect.part], level), bullet="- ")
    for remark in remarks:
        lines += wrapped(remark)
    return "\n".join(lines)


def _effect_sentence(effect: Effect, scale: Scale, level: float) -> str:
    """Such as "Doubling x multiplies the expected y by 1.50 (95% interval 1.20 to 1.88)"."""
    if effect.interval is None:
        return _referral(effect, scale.where)
    change = {
        Change.UNIT: f"Each extra unit of {effect.subject}",
        Change.STANDARD_DEVIATION: f"Each extra standard deviation of {effect.subject}",
        Change.DOUBLING: f"Doubling {effect.subject}",
        Change.LEVEL: f"Going from {effect.subject} = {effect.reference} to {effect.subject} = {effect.level}",
    }[effect.change]
    if np.isnan(effect.interval.estimate):
        return f"{change} has an effect{scale.where} that these data cannot determine."

    values = np.exp(effect.interval) if scale.is_ratio else np.array(effect.interval)
    estimate, low, high = _with_common_decimals(values, scale.is_ratio)
    verb = "multiplies" if scale.is_ratio else "changes"
    sentence = f"{change} {verb} {scale.quantity} by {estimate}"
    if np.isinf(effect.interval.estimate):
        sentence += " in the limit, as no finite estimate exists"
    if not np.isnan(values).any():
        sentence += f" ({format_number(100 * level)}% interval {low} to {high})"
    return f"{sentence}."


def _referral(effect: Effect, where: str) -> str:
    """Why no single number describes a term, and the call that shows it. `where` names the part of the model."""
    columns = effect.columns or (effect.subject,)
    arguments = [json.dumps(name, ensure_ascii=False) for name in columns]  # in double quotes, as in the manual
    if effect.change is Change.MANY_LEVELS:
        factors = f"[{', '.join(arguments)}]" if len(arguments) > 1 else arguments[0]
        return f"{effect.subject} has too many levels to list{where}. See fit.emmeans({factors})."
    if effect.change is Change.CURVE:
        return (
            f"The effect of {columns[0]}{where} is a curve, which no single number describes. "
            f"See fit.plot_effect({arguments[0]})."
        )
    if effect.change is Change.INTERACTION:
        others = "the others" if len(columns) > 2 else "the other"
        reason = f"interact{where}: the effect of each depends on {others}, so no single number describes it"
    else:
        reason = f"enter together{where}, in {effect.subject}, so no single number describes the effect of each"
    names = f"{', '.join(columns[:-1])} and {columns[-1]}"
    return f"{names} {reason}. See fit.plot_effect({arguments[0]}, by={arguments[1]})."


def _with_common_decimals(values: Floats, is_ratio: bool) -> list[str]:
    """An estimate and then its limits, all with the decimals that the estimate needs."""
    distance_from_one = np.abs(values - 1).max()
    if is_ratio and 0 < distance_from_one < _NEAR_ONE:
        decimals = min(decimals_for(distance_from_one, _DIGITS - 1), _MOST_DECIMALS)
        return [f"{value:.{decimals}f}" for value in values]

    size = abs(values[0])
    if not 0 < size < np.inf:  # such an estimate has no digits, so the limits decide
        size = np.abs(values[np.isfinite(values)]).max(initial=0)
    if not _LEAST_FIXED < size < _GREATEST_FIXED:
        return [format_number(float(value), _DIGITS) for value in values]
    decimals = decimals_for(size, _DIGITS)
    return [f"{value:.{decimals}f}" if 0 < abs(value) < np.inf else format_number(value) for value in values]
