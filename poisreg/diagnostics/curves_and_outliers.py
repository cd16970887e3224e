"""The findings of `check()` on a missed curve, an outlying row and an outlying group. Each can pass for another."""

from poisreg.diagnostics import advice
from poisreg.diagnostics.curvature import MissedCurve, missed_curve
from poisreg.diagnostics.finding import Finding, ok, p_value_text, problem
from poisreg.diagnostics.mixed.outlying_groups import OutlyingGroup, find_outlying_group, groupings_to_search
from poisreg.diagnostics.mixed.outlying_rows import find_outlying_row
from poisreg.diagnostics.mixed.small_samples import likelihood_ratio
from poisreg.diagnostics.outliers import Outlier, find_outlier
from poisreg.diagnostics.power_tests import straight_terms
from poisreg.errors import listing
from poisreg.formatting import format_number
from poisreg.models.model import Model
from poisreg.models.parameters import Term

# One row that explains this share of the fall in deviance by a curve or a group is the simpler explanation.
_MOST_OF_FALL = 0.8

_OUTLIERS = "Influential rows"
_GROUPS = "Outlying groups"


def curvature_and_outliers(model: Model) -> list[Finding]:
    """The end of a missed curve passes for an outlier, and an outlier at a far value of a predictor for a curve."""
    find_row = find_outlying_row if model.random_effects else find_outlier
    outlier = find_row(model)
    terms = straight_terms(model)
    curve = missed_curve(model, terms) if terms else None
    if curve:
        outlier_from_curve = find_row(curve.model)
        if outlier and not outlier_from_curve and _explains(outlier, likelihood_ratio(model, curve.model)):
            curve = None  # it bends only to meet the outlier
        else:
            outlier = outlier_from_curve
    report = [_curvature(terms, curve)] if terms else []
    if not groupings_to_search(model):
        return [*report, _outlier(model, outlier)]

    best = curve.model if curve else model
    group = find_outlying_group(best)
    if outlier and group and group.holds(best, outlier.row):
        if _explains(outlier, group.likelihood_ratio):
            group = None
        else:
            outlier = None
    return [*report, _outlier(model, outlier), _group(model, group)]


def _explains(outlier: Outlier, fall_in_deviance: float) -> bool:
    return outlier.fall_in_deviance > _MOST_OF_FALL * fall_in_deviance


def _curvature(terms: list[Term], curve: MissedCurve | None) -> Finding:
    if curve is None:
        labels = listing([term.label for term in terms])
        return ok("Curvature", f"No added square or cube of {labels} shows a missed curve.")
    polynomial = "quadratic" if curve.degree == 2 else "cubic"
    p_text = p_value_text(curve.p_value)
    text = f"A {polynomial} in {curve.predictor} fits better ({p_text}), so the model misses a curve."
    return problem("Curvature", text, advice.with_terms(curve.change))


def _outlier(model: Model, outlier: Outlier | None) -> Finding:
    if outlier is None:
        return ok(_OUTLIERS, "No row is an outlier: chance can explain the largest residual.")
    text = (
        f"Row {outlier.label} is an outlier: it has {format_number(outlier.observed, 4)} where the others predict "
        f"{format_number(outlier.predicted, 3)} ({p_value_text(outlier.p_value)}, allowing for the number of rows). "
        "See whether it was recorded correctly, and how much it moves the fit."
    )
    if model.random_effects:
        return problem(_OUTLIERS, text, "fit.plot_tukey_anscombe()")
    return problem(_OUTLIERS, text, "fit.cooks_distance()" if model.glm else 'fit.residuals("pearson")')


def _group(model: Model, group: OutlyingGroup | None) -> Finding:
    if group is None:
        names = dict.fromkeys(columns.groups.name for columns in groupings_to_search(model))
        return ok(_GROUPS, f"No group of {listing(list(names))} lies further from the others than chance can explain.")
    in_part = " in the zero part" if group.columns.predictor == "zero" else ""
    text = (
        f"Group {group.label} of {group.columns.groups.name} lies further from the others{in_part} than normal effects "
        f"allow ({p_value_text(group.p_value)}, allowing for the number of groups). It widens their variance. See "
        "what sets it apart, and how much it moves the fit."
    )
    return problem(_GROUPS, text, "fit.ranef()")
