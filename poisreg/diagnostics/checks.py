"""The findings of `check()`. Each gives its reason, and one that is a problem ends with the call to try next."""

from poisreg.diagnostics import advice
from poisreg.diagnostics.adequacy import SATURATED
from poisreg.diagnostics.collinearity import unplanned_inflation
from poisreg.diagnostics.curves_and_outliers import curvature_and_outliers
from poisreg.diagnostics.dispersion import (
    can_show_dispersion,
    is_overdispersed,
    measure_dispersion,
    reported_ratio,
    shape_fitted_to_variance,
)
from poisreg.diagnostics.finding import Finding, ok, p_value_text, problem
from poisreg.diagnostics.mixed.predictions import has_row_effect
from poisreg.diagnostics.mixed.small_samples import working_dispersion
from poisreg.diagnostics.mixed.variances import variance_findings
from poisreg.diagnostics.null_distributions import allows_zeros
from poisreg.diagnostics.repeats import pearson_dispersion
from poisreg.diagnostics.zeros import measure_zeros
from poisreg.errors import counted, listing
from poisreg.formatting import format_number
from poisreg.models.model import Model
from poisreg.models.notes import notes

_ZEROS_LEVEL = 0.01  # the share of correct models in which excess zeros may be reported
_NOTABLE_EXCESS = 1.1  # of the zeros over those expected; with many rows a trifling excess is significant too
# Correlated predictors are no fault of a model. From here on, they make a standard error ten times as large.
_SEVERE_INFLATION = 100.0
_NOTABLE_INFLATION = 5.0  # the textbooks' rule of thumb

_ALLOWED_FOR = "which the fit's robust errors allow for"

_OVERDISPERSION = "Overdispersion"
_UNDERDISPERSION = "Underdispersion"
_ZEROS = "Excess zeros"
_COLLINEARITY = "Collinearity"


def findings(model: Model) -> list[Finding]:
    """In the order in which they are printed. A topic that does not apply to the model has none."""
    report = _estimates(model) + variance_findings(model)
    if model.df.observations <= 0:
        report.append(problem("Residuals", SATURATED, "fit.drop1()"))
        return report

    if model.glm and model.family.estimates_dispersion and model.glm.deviance == 0:
        report.append(ok("Residuals", "The fit is exact, so there are no residuals to check."))
    else:
        report.append(_dispersion(model))
        if model.family.is_for_counts and model.frame.has_counts and allows_zeros(model.distribution):
            report.append(_zeros(model))
        report += curvature_and_outliers(model)
    if collinearity := _collinearity(model):
        report.append(collinearity)
    return report


def _has_zero_part(model: Model) -> bool:
    return "zero" in model.problem.design.predictors


def _estimates(model: Model) -> list[Finding]:
    solution = model.solution
    if len(model.parameters.unbounded):
        names = listing(model.parameters.names_of(model.parameters.unbounded))
        report = [problem("Separation", f"No finite estimate exists for {names}.", "fit.confint()")]
    elif solution.separation:
        rows = counted(solution.separation.rows_at_limit["mean"], "row")
        report = [ok("Separation", f"The absorbed factors fit {rows} perfectly, but no coefficient runs to infinity.")]
    else:
        report = [ok("Separation", "No estimate runs to infinity.")]
    if not solution.converged:
        report.append(problem("Convergence", notes(model)[0], "fit.history"))
    if solution.on_boundary:
        report.append(problem("Boundary", "Some fitted means are at the end of their range.", "fit.confint()"))
    return report


def _dispersion(model: Model) -> Finding:
    if model.family.estimates_dispersion:
        return _estimated_dispersion(model)
    if not model.frame.has_counts:
        return _dispersion_without_counts(model)
    if not can_show_dispersion(model):
        return ok(_OVERDISPERSION, "A 0/1 response can show none: its variance follows from its mean.")
    dispersion = measure_dispersion(model)
    if dispersion.test.is_void:
        return ok(_OVERDISPERSION, "The fit matches the variance of these counts whatever it is.")

    subject = "The variance of the positive counts" if _has_zero_part(model) else "The variance"
    text = f"{subject} is {format_number(reported_ratio(model, dispersion), 3)} times what the model assumes"
    if model.frame.spec.errors and (dispersion.is_too_large or dispersion.is_too_small):
        return ok(_OVERDISPERSION if dispersion.is_too_large else _UNDERDISPERSION, f"{text}, {_ALLOWED_FOR}.")
    if dispersion.is_too_large:
        return problem(_OVERDISPERSION, text + _consequence(model, "small"), advice.for_overdispersion(model))
    if dispersion.is_too_small:
        return problem(_UNDERDISPERSION, text + _consequence(model, "large"), advice.with_estimated_dispersion(model))
    p_text = p_value_text(dispersion.test.tails.p_value("two.sided"))
    if dispersion.is_significant:
        return ok(_OVERDISPERSION, f"{text}: more than chance ({p_text}), but the errors hardly change.")
    return ok(_OVERDISPERSION, f"{text}, which chance can explain ({p_text}).")


def _consequence(model: Model, small_or_large: str) -> str:
    """What a fitted shape leaves over differs from row to row, and so need not move all errors one way."""
    if shape := shape_fitted_to_variance(model):
        return f", even with {shape.name} fitted, so each standard error may be too small or too large."
    if has_row_effect(model):
        return ", even with an effect for each row, so each standard error may be too small or too large."
    if model.random_effects:  # the groups' variance takes up the rest, for terms that differ only between groups
        return f", so terms that vary within groups have standard errors that are too {small_or_large}."
    return f", so the standard errors are too {small_or_large}."


def _estimated_dispersion(model: Model) -> Finding:
    dispersion = format_number(model.dispersion, 3)
    if model.frame.spec.errors:
        return ok(_OVERDISPERSION, f"The dispersion is estimated at {dispersion}, {_ALLOWED_FOR}.")
    if model.df.is_frequency_table:
        return ok(
            _OVERDISPERSION,
            f"The errors use a dispersion of {dispersion}, which counts each row once, as in R. "
            f"With the weights as frequencies it is {format_number(pearson_dispersion(model), 3)}.",
        )
    text = f"The dispersion is estimated, at {dispersion}, and the errors allow for it."
    if model.family.is_for_counts and not model.frame.has_counts:
        text += f" The response is no count, so robust errors are safer still: {advice.ROBUST_ERRORS}."
    return ok(_OVERDISPERSION, text)


def _dispersion_without_counts(model: Model) -> Finding:
    ratio = working_dispersion(model) if model.random_effects else pearson_dispersion(model)
    topic = _OVERDISPERSION if ratio > 1 else _UNDERDISPERSION
    text = (
        f"The response is no count, so nothing ties its variance to the model's: it is {format_number(ratio, 3)} "
        "times that"
    )
    if model.frame.spec.errors:
        return ok(topic, f"{text}, {_ALLOWED_FOR}.")
    if model.random_effects:
        text += ". A mixed model needs that variance, so fit the counts themselves, with their exposure or trials."
        return problem(topic, text, advice.LOOK_AT_VARIANCE)
    text += ". The estimates hold, but the standard errors should come from the data."
    return problem(topic, text, advice.ROBUST_ERRORS)


def _zeros(model: Model) -> Finding:
    zeros = measure_zeros(model)
    text = f"{format_number(zeros.observed)} observed, where the model expects {zeros.expected:,.1f}"
    if zeros.dispersion is not None:
        text += " if the counts are negative binomial at its dispersion"
    elif model.distribution is None:
        text += " if the counts are Poisson"

    if zeros.test.is_void and _has_zero_part(model):
        return ok(_ZEROS, f"{text}: its zero part is fitted to them.")
    if zeros.test.is_void or zeros.observed <= zeros.expected:
        return ok(_ZEROS, f"{text}.")
    p_value = zeros.test.tails.upper
    if not p_value < _ZEROS_LEVEL:
        return ok(_ZEROS, f"{text}, which chance can explain ({p_value_text(p_value)}).")
    # A single zero is a matter for the check of outliers.
    if zeros.observed <= max(_NOTABLE_EXCESS * zeros.expected, 1):
        return ok(_ZEROS, f"{text}, too few more to matter ({p_value_text(p_value)}).")
    text += f", which is more than chance ({p_value_text(p_value)})."
    return problem(_ZEROS, text, advice.for_excess_zeros(model, is_overdispersed(model)))


def _collinearity(model: Model) -> Finding | None:
    aliased = model.solution.aliased
    if aliased and (names := model.parameters.names_of(aliased.columns)):
        verb = "is a combination" if len(names) == 1 else "are combinations"
        return problem(_COLLINEARITY, f"{listing(names)} {verb} of other columns.", "fit.drop1()")

    factors = unplanned_inflation(model)
    if factors.empty:
        return None
    largest = factors.max()
    if largest <= _NOTABLE_INFLATION:
        return ok(_COLLINEARITY, f"The largest variance inflation is {largest:.1f}.")
    notable = factors[factors > _NOTABLE_INFLATION]
    named = listing([f"{label} ({factor:.1f})" for label, factor in notable.items()])
    text = f"Variance inflation is above {_NOTABLE_INFLATION:g} for {named}"
    if largest > _SEVERE_INFLATION:
        return problem(_COLLINEARITY, f"{text}, so the data can hardly tell their effects apart.", "fit.vif()")
    return ok(_COLLINEARITY, f"{text}, which the standard errors allow for.")
