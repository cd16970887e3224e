"""The sentences of `explain()`: each term's effect with its interval, on the scale that the link gives it."""

import json
from collections.abc import Sequence

import numpy as np

from poisreg.arrays import Floats
from poisreg.effects.changes import Complication, Referral, TermChange, term_changes
from poisreg.effects.expressions import columns_behind
from poisreg.effects.scales import EffectScale, predictor_scales
from poisreg.effects.uncertainty import EstimateWithInterval, combination_intervals
from poisreg.formatting import decimals_for, format_number
from poisreg.inference.covariance import Covariance
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.report.prose import Paragraph, Prose

SPOKEN_DIGITS = 3  # as many as one would say aloud
_NEAR_ONE = 0.1  # nearer than this, three digits would show little or nothing of a ratio's distance from 1
_MOST_DECIMALS = 10  # a ratio that needs more is 1 for any purpose
# Outside this range, numbers are shorter in scientific notation.
_LEAST_FIXED = 1e-4
_GREATEST_FIXED = 1e6


def explanation(model: Model, covariance: Covariance, terms: object, level: float, remarks: Sequence[str]) -> Prose:
    """A list with a sentence for each effect, and then the remarks."""
    critical_value(level)  # refuses a bad level, also where no sentence has an interval
    statements = term_changes(model, terms)
    if not statements:
        return Prose.of([Paragraph("The model has no predictors, so there are no effects to explain.")])
    scales = predictor_scales(model)
    combinations = [statement.combination for statement in statements if isinstance(statement, TermChange)]
    as_rows = np.reshape(combinations, (len(combinations), model.parameters.size))
    effects = iter(combination_intervals(model, covariance, as_rows, level))

    paragraphs = []
    if _has_other_predictors(model):
        paragraphs.append(Paragraph("With the other predictors held fixed:"))
    for statement in statements:
        scale = scales[statement.predictor]
        if isinstance(statement, Referral):
            sentence = _referral_sentence(statement, scale)
        else:
            sentence = _effect_sentence(statement, next(effects), scale, level)
        paragraphs.append(Paragraph(sentence, is_list_item=True))
    return Prose.of([*paragraphs, *map(Paragraph, remarks)])


def _has_other_predictors(model: Model) -> bool:
    """Whether the sentences leave any predictor unmentioned. Those on a lone interaction name all its columns."""
    column_sets = [set(columns_behind(model.frame, term)) for term in model.parameters.effect_terms]
    return set().union(*column_sets) not in column_sets


def _effect_sentence(change: TermChange, effect: EstimateWithInterval, scale: EffectScale, level: float) -> str:
    """Such as "Doubling x multiplies the expected y by 1.50 (95% interval 1.20 to 1.88)"."""
    if np.isnan(effect.estimate):
        return f"{change.words} has an effect{scale.where} that these data cannot determine."
    values = np.exp(effect) if scale.is_ratio else np.array(effect)
    estimate, low, high = _with_common_decimals(values, scale.is_ratio)
    verb = "multiplies" if scale.is_ratio else "changes"
    sentence = f"{change.words} {verb} {scale.quantity} by {estimate}"
    if np.isinf(effect.estimate):
        sentence += " in the limit, as no finite estimate exists"
    if not np.isnan(values).any():
        sentence += f" ({format_number(100 * level)}% interval {low} to {high})"
    return f"{sentence}."


def _referral_sentence(referral: Referral, scale: EffectScale) -> str:
    """Why no single number describes a term, and the call that shows it."""
    columns = referral.data_columns or (referral.label,)
    arguments = [json.dumps(name, ensure_ascii=False) for name in columns]  # in double quotes, as in the manual
    if referral.complication is Complication.MANY_LEVELS:
        factors = f"[{', '.join(arguments)}]" if len(arguments) > 1 else arguments[0]
        return f"{referral.label} has too many levels to list{scale.where}. See fit.emmeans({factors})."
    if referral.complication is Complication.CURVE:
        return (
            f"The effect of {columns[0]}{scale.where} is a curve, which no single number describes. "
            f"See fit.plot_effect({arguments[0]})."
        )
    if referral.complication is Complication.INTERACTION:
        others = "the others" if len(columns) > 2 else "the other"
        reason = f"interact{scale.where}: the effect of each depends on {others}, so no single number describes it"
    else:
        reason = f"enter together{scale.where}, in {referral.label}, so no single number describes the effect of each"
    names = f"{', '.join(columns[:-1])} and {columns[-1]}"
    return f"{names} {reason}. See fit.plot_effect({arguments[0]}, by={arguments[1]})."


def _with_common_decimals(values: Floats, is_ratio: bool) -> list[str]:
    """An estimate and then its limits, all with the decimals that the estimate needs."""
    distance_from_one = np.abs(values - 1).max()
    if is_ratio and 0 < distance_from_one < _NEAR_ONE:
        decimals = min(decimals_for(distance_from_one, SPOKEN_DIGITS - 1), _MOST_DECIMALS)
        return [f"{value:.{decimals}f}" for value in values]

    size = abs(values[0])
    if not 0 < size < np.inf:  # such an estimate has no digits, so the limits decide
        size = np.abs(values[np.isfinite(values)]).max(initial=0)
    if not _LEAST_FIXED < size < _GREATEST_FIXED:
        return [format_number(float(value), SPOKEN_DIGITS) for value in values]
    decimals = decimals_for(size, SPOKEN_DIGITS)
    return [f"{value:.{decimals}f}" if 0 < abs(value) < np.inf else format_number(value) for value in values]
