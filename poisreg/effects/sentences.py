"""The sentences of `explain()`: each term's effect with its interval, on the scale that the link gives it."""

import json
from collections.abc import Sequence

import numpy as np

from poisreg.effects.changes import Complication, Referral, TermChange, term_changes
from poisreg.effects.expressions import columns_behind
from poisreg.effects.group_sentences import group_sentences, within_group_remark
from poisreg.effects.scales import EffectScale, predictor_scales
from poisreg.effects.spoken_numbers import with_common_decimals
from poisreg.effects.uncertainty import EstimateWithInterval, combination_intervals
from poisreg.formatting import format_number
from poisreg.inference.covariance import Covariance
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.report.prose import Paragraph, Prose


def explanation(model: Model, covariance: Covariance, terms: object, level: float, remarks: Sequence[str]) -> Prose:
    """A list with a sentence for each effect, the remarks, and for a mixed model a list on its groups."""
    critical_value(level)  # refuses a bad level, also where no sentence has an interval
    statements = term_changes(model, terms)
    scales = predictor_scales(model)
    changes = [statement for statement in statements if isinstance(statement, TermChange)]
    on_groups = []
    if model.random_effects:
        remarks = [within_group_remark(model), *remarks]
        on_groups = [Paragraph("How much the groups differ:")]
        on_groups += [Paragraph(text, is_list_item=True) for text in group_sentences(model, changes, scales, level)]
    if not statements:
        return Prose.of([Paragraph("The model has no predictors, so there are no effects to explain."), *on_groups])
    as_rows = np.reshape([change.combination for change in changes], (len(changes), model.parameters.size))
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
    return Prose.of([*paragraphs, *map(Paragraph, remarks), *on_groups])


def _has_other_predictors(model: Model) -> bool:
    """Whether the sentences leave any predictor unmentioned. Those on a lone interaction name all its columns."""
    if model.absorbed:
        return True
    columns_by_term = [set(columns_behind(model.frame, term)) for term in model.parameters.effect_terms]
    all_columns = set().union(*columns_by_term)
    return all(columns != all_columns for columns in columns_by_term)


def _effect_sentence(change: TermChange, effect: EstimateWithInterval, scale: EffectScale, level: float) -> str:
    """Such as "Doubling x multiplies the expected y by 1.50 (95% interval 1.20 to 1.88)"."""
    if np.isnan(effect.estimate):
        return f"{change.words} has an effect{scale.where} that these data cannot determine."
    values = np.exp(effect) if scale.is_ratio else np.array(effect)
    estimate, low, high = with_common_decimals(values, scale.is_ratio)
    sentence = f"{change.words} {scale.verb} {scale.quantity} by {estimate}"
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
