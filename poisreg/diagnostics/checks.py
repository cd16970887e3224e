"""The findings of `check()`. Each gives its reason, and one that is a problem ends with the call to try next."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from poisreg.diagnostics import advice
from poisreg.diagnostics.collinearity import unplanned_inflation
from poisreg.diagnostics.curvature import Curve, missed_curve, straight_terms
from poisreg.diagnostics.dispersion import can_show_dispersion, measure_dispersion, reported_ratio
from poisreg.diagnostics.influence import SATURATED
from poisreg.diagnostics.outliers import Outlier, find_outlier
from poisreg.diagnostics.repeats import pearson_dispersion, sample_size
from poisreg.diagnostics.zeros import measure_zeros
from poisreg.errors import listing
from poisreg.families.truncated import ZeroTruncated
from poisreg.families.two_part import TwoPart
from poisreg.formatting import format_number
from poisreg.models.model import Model
from poisreg.models.notes import notes
from poisreg.models.parameters import Term

_ZEROS_LEVEL = 0.01
_NOTABLE_EXCESS = 1.1  # of the zeros over those expected; with many rows a trifling excess is significant too
# Correlated predictors are no fault of a model. From here on, they make a standard error ten times as large.
_SEVERE_INFLATION = 100.0
_NOTABLE_INFLATION = 5.0
_MOST_OF_CURVE = 0.8  # one row that explains this share of a curve's gain is the simpler explanation
_SMALLEST_P_VALUE = 1e-4  # the tails are approximate, so smaller ones are shown as a bound

_OVERDISPERSION = "Overdispersion"
_OUTLIERS = "Influential rows"


class Finding(NamedTuple):
    topic: str
    is_problem: bool
    text: str
    next_call: str = ""


def findings(model: Model) -> list[Finding]:
    report = list(_estimates(model))
    if model.df.observations <= 0:
        return [*report, Finding("Residuals", True, SATURATED, "fit.drop1()")]
    if model.glm and model.family.estimates_dispersion and model.glm.deviance == 0:
        report.append(Finding("Residuals", False, "The fit is exact, so there are no residuals to check."))
        return [*report, *_collinearity(model)]
    dispersion = _dispersion(model)
    report.append(dispersion)
    report += _zeros(model, is_overdispersed=dispersion.is_problem and dispersion.topic == _OVERDISPERSION)
    terms = straight_terms(model)
    curve = missed_curve(model, terms) if terms else None
    outlier = find_outlier(model)
    if curve:
        curve, outlier = _tell_apart(model, curve, outlier)
    if terms:
        report.append(_curvature(terms, curve))
    report.append(_outlier(model, outlier))
    report += _collinearity(model)
    return report


def _p(p_value: float) -> str:
    return f"p < {_SMALLEST_P_VALUE:.4f}" if p_value < _SMALLEST_P_VALUE else f"p = {p_value:.2g}"


def _estimates(model: Model) -> Iterator[Finding]:
    solution = model.solution
    if solution.separation:
        names = listing(
            model.parameters.names[np.isin(model.parameters.coefficients, model.parameters.unbounded)].tolist()
        )
        yield Finding("Separation", True, f"No finite estimate exists for {names}.", "fit.confint()")
    else:
        yield Finding("Separation", False, "No estimate runs to infinity.")
    if not solution.converged:
        yield Finding("Convergence", True, notes(model)[0], "fit.history")
    if solution.on_boundary:
        yield Finding("Boundary", True, "Some fitted means are at the end of their range.", "fit.confint()")


def _dispersion(model: Model) -> Finding:
    if model.family.estimates_dispersion:
        return _estimated_dispersion(model)
    if not model.frame.has_counts:
        return _dispersion_without_counts(model)
    if not can_show_dispersion(model):
        return Finding(_OVERDISPERSION, False, "A 0/1 response can show none: its variance follows from its mean.")
    dispersion = measure_dispersion(model)
    if dispersion.test.is_void:
        return Finding(_OVERDISPERSION, False, "The fit matches the variance of these counts whatever it is.")

    subject = "The variance of the positive counts" if isinstance(model.distribution, TwoPart) else "The variance"
    text = f"{subject} is {format_number(reported_ratio(model, dispersion), 3)} times what the model assumes"
    if dispersion.is_too_large:
        text += ", so the standard errors are too small."
        return Finding(_OVERDISPERSION, True, text, advice.for_overdispersion(model))
    if dispersion.is_too_small:
        text += ", so the standard errors are too large."
        return Finding("Underdispersion", True, text, advice.with_estimated_dispersion(model))
    p_value = _p(dispersion.test.tails.p_value("two.sided"))
    if dispersion.is_significant:
        return Finding(_OVERDISPERSION, False, f"{text}: more than chance ({p_value}), but the errors hardly change.")
    return Finding(_OVERDISPERSION, False, f"{text}, which chance can explain ({p_value}).")


def _estimated_dispersion(model: Model) -> Finding:
    size = sample_size(model)
    text = f"The dispersion is estimated, at {format_number(model.dispersion, 3)}, and the errors allow for it."
    if size.observations != model.df.counted_rows:
        text = (
            f"The errors use a dispersion of {format_number(model.dispersion, 3)}, which counts each row once, as "
            f"in R. With the weights as frequencies it is {format_number(pearson_dispersion(model), 3)}."
        )
    elif model.family.is_for_counts and not model.frame.has_counts:
        text += f" The response is no count, so robust errors are safer still: {advice.ROBUST_ERRORS}."
    return Finding(_OVERDISPERSION, False, text)


def _dispersion_without_counts(model: Model) -> Finding:
    ratio = pearson_dispersion(model)
    text = (
        f"The response is no count, so nothing ties its variance to the model's: it is {format_number(ratio, 3)} "
        "times that. The estimates hold, but the standard errors should come from the data."
    )
    return Finding(_OVERDISPERSION if ratio > 1 else "Underdispersion", True, text, advice.ROBUST_ERRORS)


def _zeros(model: Model, is_overdispersed: bool) -> Iterator[Finding]:
    if not (model.family.is_for_counts and model.frame.has_counts) or isinstance(model.distribution, ZeroTruncated):
        return
    zeros = measure_zeros(model)
    text = f"{format_number(zeros.observed)} observed, where the model expects {zeros.expected:,.1f}"
    if zeros.dispersion is not None:
        text += " at its dispersion"
    p_value = zeros.test.tails.upper
    if zeros.test.is_void:
        reason = ": its zero part is fitted to them." if isinstance(model.distribution, TwoPart) else "."
        yield Finding("Excess zeros", False, text + reason)
    elif p_value < _ZEROS_LEVEL and zeros.observed > max(_NOTABLE_EXCESS * zeros.expected, 1):
        text += f", which is more than chance ({_p(p_value)})."
        yield Finding("Excess zeros", True, text, advice.for_excess_zeros(model, is_overdispersed))
    elif zeros.observed <= zeros.expected:
        yield Finding("Excess zeros", False, f"{text}.")
    else:
        reason = "too few more to matter" if p_value < _ZEROS_LEVEL else "which chance can explain"
        yield Finding("Excess zeros", False, f"{text}, {reason} ({_p(p_value)}).")


def _tell_apart(model: Model, curve: Curve, outlier: Outlier | None) -> tuple[Curve | None, Outlier | None]:
    """The end of a missed curve passes for an outlier, and an outlier at a far value of a predictor for a curve."""
    beside_curve = find_outlier(curve.model)
    gain = model.solution.objective - curve.model.solution.objective
    if outlier and not beside_curve and outlier.fall_in_deviance > _MOST_OF_CURVE * gain:
        return None, outlier
    return curve, beside_curve


def _curvature(terms: list[Term], curve: Curve | None) -> Finding:
    if curve is None:
        labels = listing([term.label for term in terms])
        return Finding("Curvature", False, f"No added square or cube of {labels} shows a missed curve.")
    shape = "quadratic" if curve.degree == 2 else "cubic"
    text = f"A {shape} in {curve.predictor} fits better ({_p(curve.p_value)}), so the model misses a curve."
    return Finding("Curvature", True, text, advice.with_terms(curve.change))


def _outlier(model: Model, outlier: Outlier | None) -> Finding:
    if outlier is None:
        return Finding(_OUTLIERS, False, "No row is an outlier: chance can explain the largest residual.")
    text = (
        f"Row {outlier.label} is an outlier: it has {format_number(outlier.observed, 4)} where the others predict "
        f"{format_number(outlier.predicted, 3)} ({_p(outlier.p_value)}, allowing for the number of rows). "
        "See whether it was recorded correctly, and how much it moves the fit."
    )
    next_call = "fit.cooks_distance()" if model.glm else 'fit.residuals("pearson")'
    return Finding(_OUTLIERS, True, text, next_call)


def _collinearity(model: Model) -> Iterator[Finding]:
    held = model.solution.aliased.columns if model.solution.aliased else []
    if aliased := model.parameters.names[np.isin(model.parameters.coefficients, held)].tolist():
        verb = "is a combination" if len(aliased) == 1 else "are combinations"
        yield Finding("Collinearity", True, f"{listing(aliased)} {verb} of other columns.", "fit.drop1()")
        return
    factors = unplanned_inflation(model)
    if factors.empty:
        return
    largest = factors.max()
    if largest <= _NOTABLE_INFLATION:
        yield Finding("Collinearity", False, f"The largest variance inflation is {largest:.1f}.")
        return
    shown = listing([f"{label} ({factor:.1f})" for label, factor in factors[factors > _NOTABLE_INFLATION].items()])
    text = f"Variance inflation is above {_NOTABLE_INFLATION:g} for {shown}"
    if largest > _SEVERE_INFLATION:
        yield Finding("Collinearity", True, f"{text}, so the data can hardly tell their effects apart.", "fit.vif()")
    else:
        yield Finding("Collinearity", False, f"{text}, which the standard errors allow for.")
