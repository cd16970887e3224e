"""The findings of `check()`. Each gives its reason, and one that is a problem ends with the call to try next."""

from typing import NamedTuple

from poisreg.diagnostics import advice
from poisreg.diagnostics.adequacy import SATURATED
from poisreg.diagnostics.collinearity import unplanned_inflation
from poisreg.diagnostics.curvature import MissedCurve, missed_curve
from poisreg.diagnostics.dispersion import (
    can_show_dispersion,
    is_overdispersed,
    measure_dispersion,
    reported_ratio,
    shape_fitted_to_variance,
)
from poisreg.diagnostics.null_distributions import allows_zeros
from poisreg.diagnostics.outliers import Outlier, find_outlier
from poisreg.diagnostics.power_tests import straight_terms
from poisreg.diagnostics.repeats import pearson_dispersion
from poisreg.diagnostics.zeros import measure_zeros
from poisreg.errors import counted, listing
from poisreg.formatting import format_number
from poisreg.models.model import Model
from poisreg.models.notes import notes
from poisreg.models.parameters import Term

_ZEROS_LEVEL = 0.01  # the share of correct models in which excess zeros may be reported
_NOTABLE_EXCESS = 1.1  # of the zeros over those expected; with many rows a trifling excess is significant too
# Correlated predictors are no fault of a model. From here on, they make a standard error ten times as large.
_SEVERE_INFLATION = 100.0
_NOTABLE_INFLATION = 5.0  # the textbooks' rule of thumb
_MOST_OF_CURVE = 0.8  # one row that explains this share of a curve's fall in deviance is the simpler explanation
_SMALLEST_P_VALUE = 1e-4  # the tails are approximate, so smaller ones are shown as a bound

_ALLOWED_FOR = "which the fit's robust errors allow for"

_OVERDISPERSION = "Overdispersion"
_UNDERDISPERSION = "Underdispersion"
_ZEROS = "Excess zeros"
_OUTLIERS = "Influential rows"
_COLLINEARITY = "Collinearity"


class Finding(NamedTuple):
    topic: str
    is_problem: bool
    text: str
    next_call: str


def _ok(topic: str, text: str) -> Finding:
    return Finding(topic, is_problem=False, text=text, next_call="")


def _problem(topic: str, text: str, next_call: str) -> Finding:
    return Finding(topic, is_problem=True, text=text, next_call=next_call)


def findings(model: Model) -> list[Finding]:
    """In the order in which they are printed. A topic that does not apply to the model has none."""
    report = _estimates(model)
    if model.df.observations <= 0:
        report.append(_problem("Residuals", SATURATED, "fit.drop1()"))
        return report

    if model.glm and model.family.estimates_dispersion and model.glm.deviance == 0:
        report.append(_ok("Residuals", "The fit is exact, so there are no residuals to check."))
    else:
        report.append(_dispersion(model))
        if model.family.is_for_counts and model.frame.has_counts and allows_zeros(model.distribution):
            report.append(_zeros(model))
        report += _curvature_and_outliers(model)
    if collinearity := _collinearity(model):
        report.append(collinearity)
    return report


def _p_text(p_value: float) -> str:
    return f"p < {_SMALLEST_P_VALUE:.4f}" if p_value < _SMALLEST_P_VALUE else f"p = {p_value:.2g}"


def _has_zero_part(model: Model) -> bool:
    return "zero" in model.problem.design.predictors


def _estimates(model: Model) -> list[Finding]:
    solution = model.solution
    if len(model.parameters.unbounded):
        names = listing(model.parameters.names_of(model.parameters.unbounded))
        report = [_problem("Separation", f"No finite estimate exists for {names}.", "fit.confint()")]
    elif solution.separation:
        rows = counted(solution.separation.rows_at_limit["mean"], "row")
        report = [_ok("Separation", f"The absorbed factors fit {rows} perfectly, but no coefficient runs to infinity.")]
    else:
        report = [_ok("Separation", "No estimate runs to infinity.")]
    if not solution.converged:
        report.append(_problem("Convergence", notes(model)[0], "fit.history"))
    if solution.on_boundary:
        report.append(_problem("Boundary", "Some fitted means are at the end of their range.", "fit.confint()"))
    return report


def _dispersion(model: Model) -> Finding:
    if model.family.estimates_dispersion:
        return _estimated_dispersion(model)
    if not model.frame.has_counts:
        return _dispersion_without_counts(model)
    if not can_show_dispersion(model):
        return _ok(_OVERDISPERSION, "A 0/1 response can show none: its variance follows from its mean.")
    dispersion = measure_dispersion(model)
    if dispersion.test.is_void:
        return _ok(_OVERDISPERSION, "The fit matches the variance of these counts whatever it is.")

    subject = "The variance of the positive counts" if _has_zero_part(model) else "The variance"
    text = f"{subject} is {format_number(reported_ratio(model, dispersion), 3)} times what the model assumes"
    if model.frame.spec.errors and (dispersion.is_too_large or dispersion.is_too_small):
        return _ok(_OVERDISPERSION if dispersion.is_too_large else _UNDERDISPERSION, f"{text}, {_ALLOWED_FOR}.")
    if dispersion.is_too_large:
        return _problem(_OVERDISPERSION, text + _consequence(model, "small"), advice.for_overdispersion(model))
    if dispersion.is_too_small:
        return _problem(_UNDERDISPERSION, text + _consequence(model, "large"), advice.with_estimated_dispersion(model))
    p_text = _p_text(dispersion.test.tails.p_value("two.sided"))
    if dispersion.is_significant:
        return _ok(_OVERDISPERSION, f"{text}: more than chance ({p_text}), but the errors hardly change.")
    return _ok(_OVERDISPERSION, f"{text}, which chance can explain ({p_text}).")


def _consequence(model: Model, small_or_large: str) -> str:
    """What a fitted shape leaves over differs from row to row, and so need not move all errors one way."""
    if shape := shape_fitted_to_variance(model):
        return f", even with {shape.name} fitted, so each standard error may be too small or too large."
    return f", so the standard errors are too {small_or_large}."


def _estimated_dispersion(model: Model) -> Finding:
    dispersion = format_number(model.dispersion, 3)
    if model.frame.spec.errors:
        return _ok(_OVERDISPERSION, f"The dispersion is estimated at {dispersion}, {_ALLOWED_FOR}.")
    if model.df.is_frequency_table:
        return _ok(
            _OVERDISPERSION,
            f"The errors use a dispersion of {dispersion}, which counts each row once, as in R. "
            f"With the weights as frequencies it is {format_number(pearson_dispersion(model), 3)}.",
        )
    text = f"The dispersion is estimated, at {dispersion}, and the errors allow for it."
    if model.family.is_for_counts and not model.frame.has_counts:
        text += f" The response is no count, so robust errors are safer still: {advice.ROBUST_ERRORS}."
    return _ok(_OVERDISPERSION, text)


def _dispersion_without_counts(model: Model) -> Finding:
    ratio = pearson_dispersion(model)
    topic = _OVERDISPERSION if ratio > 1 else _UNDERDISPERSION
    text = (
        f"The response is no count, so nothing ties its variance to the model's: it is {format_number(ratio, 3)} "
        "times that"
    )
    if model.frame.spec.errors:
        return _ok(topic, f"{text}, {_ALLOWED_FOR}.")
    text += ". The estimates hold, but the standard errors should come from the data."
    return _problem(topic, text, advice.ROBUST_ERRORS)


def _zeros(model: Model) -> Finding:
    zeros = measure_zeros(model)
    text = f"{format_number(zeros.observed)} observed, where the model expects {zeros.expected:,.1f}"
    if zeros.dispersion is not None:
        text += " if the counts are negative binomial at its dispersion"
    elif model.distribution is None:
        text += " if the counts are Poisson"

    if zeros.test.is_void and _has_zero_part(model):
        return _ok(_ZEROS, f"{text}: its zero part is fitted to them.")
    if zeros.test.is_void or zeros.observed <= zeros.expected:
        return _ok(_ZEROS, f"{text}.")
    p_value = zeros.test.tails.upper
    if not p_value < _ZEROS_LEVEL:
        return _ok(_ZEROS, f"{text}, which chance can explain ({_p_text(p_value)}).")
    # A single zero is a matter for the check of outliers.
    if zeros.observed <= max(_NOTABLE_EXCESS * zeros.expected, 1):
        return _ok(_ZEROS, f"{text}, too few more to matter ({_p_text(p_value)}).")
    text += f", which is more than chance ({_p_text(p_value)})."
    return _problem(_ZEROS, text, advice.for_excess_zeros(model, is_overdispersed(model)))


def _curvature_and_outliers(model: Model) -> list[Finding]:
    """The end of a missed curve passes for an outlier, and an outlier at a far value of a predictor for a curve."""
    outlier = find_outlier(model)
    terms = straight_terms(model)
    if not terms:
        return [_outlier(model, outlier)]

    curve = missed_curve(model, terms)
    if curve:
        outlier_from_curve = find_outlier(curve.model)
        fall_by_curve = model.solution.objective - curve.model.solution.objective
        if outlier and not outlier_from_curve and outlier.fall_in_deviance > _MOST_OF_CURVE * fall_by_curve:
            curve = None  # it bends only to meet the outlier
        else:
            outlier = outlier_from_curve
    return [_curvature(terms, curve), _outlier(model, outlier)]


def _curvature(terms: list[Term], curve: MissedCurve | None) -> Finding:
    if curve is None:
        labels = listing([term.label for term in terms])
        return _ok("Curvature", f"No added square or cube of {labels} shows a missed curve.")
    polynomial = "quadratic" if curve.degree == 2 else "cubic"
    text = f"A {polynomial} in {curve.predictor} fits better ({_p_text(curve.p_value)}), so the model misses a curve."
    return _problem("Curvature", text, advice.with_terms(curve.change))


def _outlier(model: Model, outlier: Outlier | None) -> Finding:
    if outlier is None:
        return _ok(_OUTLIERS, "No row is an outlier: chance can explain the largest residual.")
    text = (
        f"Row {outlier.label} is an outlier: it has {format_number(outlier.observed, 4)} where the others predict "
        f"{format_number(outlier.predicted, 3)} ({_p_text(outlier.p_value)}, allowing for the number of rows). "
        "See whether it was recorded correctly, and how much it moves the fit."
    )
    return _problem(_OUTLIERS, text, "fit.cooks_distance()" if model.glm else 'fit.residuals("pearson")')


def _collinearity(model: Model) -> Finding | None:
    aliased = model.solution.aliased
    if aliased and (names := model.parameters.names_of(aliased.columns)):
        verb = "is a combination" if len(names) == 1 else "are combinations"
        return _problem(_COLLINEARITY, f"{listing(names)} {verb} of other columns.", "fit.drop1()")

    factors = unplanned_inflation(model)
    if factors.empty:
        return None
    largest = factors.max()
    if largest <= _NOTABLE_INFLATION:
        return _ok(_COLLINEARITY, f"The largest variance inflation is {largest:.1f}.")
    notable = factors[factors > _NOTABLE_INFLATION]
    named = listing([f"{label} ({factor:.1f})" for label, factor in notable.items()])
    text = f"Variance inflation is above {_NOTABLE_INFLATION:g} for {named}"
    if largest > _SEVERE_INFLATION:
        return _problem(_COLLINEARITY, f"{text}, so the data can hardly tell their effects apart.", "fit.vif()")
    return _ok(_COLLINEARITY, f"{text}, which the standard errors allow for.")
