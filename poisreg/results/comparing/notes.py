"""The notes beneath the table, which let it be read without the code that made it."""

from collections.abc import Collection, Mapping, Sequence

from poisreg.effects.response import response_transformation
from poisreg.errors import warn
from poisreg.formatting import format_number
from poisreg.inference.covariance import Covariance
from poisreg.inference.intervals import interval_method
from poisreg.models.model import Model
from poisreg.predictors import Predictor
from poisreg.results.comparing.options import TableOptions
from poisreg.results.comparing.terms import SharedTerm

_NO_RATIOS = "exponentiated coefficients"
_METHOD_NAMES = {"profile": "profile likelihood", "wald": "Wald"}


def note_on_ratios(models: Mapping[str, Model], terms: Sequence[SharedTerm]) -> list[str]:
    """What exp(coefficient) is, such as "Estimates are rate ratios." It warns where that is no ratio."""
    kinds: dict[str, None] = {}
    for fit_name, model in models.items():
        for predictor in _predictors_shown(fit_name, terms):
            kind = _kind_of_ratio(model, predictor)
            if kind == _NO_RATIOS:
                warn(
                    f"The coefficients of {fit_name} are not log ratios under its link, so exponentiate=True gives "
                    "numbers with no meaning. Leave it out, or show that fit in a table of its own."
                )
            kinds[kind] = None
    return [f"Estimates are {' and '.join(kinds)}."] if kinds else []


def _predictors_shown(fit_name: str, terms: Sequence[SharedTerm]) -> Collection[Predictor]:
    terms_of_fit = [term for term in terms if any(fit_name in row.columns for row in term.coefficients)]
    return dict.fromkeys(term.predictor for term in terms_of_fit)


def _kind_of_ratio(model: Model, predictor: Predictor) -> str:
    link = model.distribution.links[predictor] if model.distribution else model.family.link
    if link.name == "logit":
        return "odds ratios"
    if link.name == "cloglog":
        return "hazard ratios"
    if link.name == "log":
        if model.family.is_proportion or predictor == "zero":
            return "risk ratios"
        return "rate ratios" if model.family.is_for_counts else "ratios of means"
    if link.name == "identity" and response_transformation(model.frame).is_plain_log:
        return "ratios of geometric means"
    return _NO_RATIOS


def notes_on_errors(
    models: Mapping[str, Model], covariances: Mapping[str, Covariance], options: TableOptions
) -> list[str]:
    """What stands in brackets, and which kind of errors each fit has."""
    are_model_based = not any(covariance.remarks for covariance in covariances.values())
    if options.shows_intervals:
        methods = {name: interval_method(models[name], options.method, covariances[name]) for name in models}
        kinds = _by_fit({name: _METHOD_NAMES[method] for name, method in methods.items()})
        opening = f"{format_number(100 * options.level)}% confidence intervals are in brackets: {'; '.join(kinds)}"
        notes = [f"{opening}, with model-based errors." if are_model_based else f"{opening}."]
    else:
        subject = "Model-based standard errors" if are_model_based else "Standard errors"
        scale = ", on the scale of the ratios" if options.exponentiate else ""
        notes = [f"{subject} are in brackets{scale}."]
    if are_model_based:
        return notes
    remarks = {name: ". ".join(covariance.remarks) for name, covariance in covariances.items()}
    remarks = {name: remark or "Standard errors: model-based" for name, remark in remarks.items()}
    return [*notes, *(f"{remark}." for remark in _by_fit(remarks))]


def note_on_stars(levels: Sequence[float]) -> list[str]:
    """Such as "* p < 0.05, ** p < 0.01"."""
    entries = [f"{'*' * count} p < {level:g}" for count, level in enumerate(levels, 1)]
    return [f"{', '.join(entries)}."] if entries else []


def note_on_zero_parts(models: Mapping[str, Model], terms: Sequence[SharedTerm]) -> list[str]:
    """A hurdle's zero part has the opposite sign to a zero-inflated model's."""
    events = {}
    for fit_name, model in models.items():
        if "zero" in _predictors_shown(fit_name, terms):
            events[fit_name] = "a positive count" if model.is_hurdle else "an excess zero"
    return [f"The zero part models the chance of {', and of '.join(_by_fit(events))}."] if events else []


def note_on_convergence(models: Mapping[str, Model]) -> list[str]:
    unfinished = [fit_name for fit_name, model in models.items() if not model.solution.converged]
    return [f"Did not converge: {', '.join(unfinished)}."] if unfinished else []


def _by_fit(texts: Mapping[str, str]) -> list[str]:
    """The text once if it is the same for all fits, and otherwise each with the names of its fits."""
    fits_by_text: dict[str, list[str]] = {}
    for fit_name, text in texts.items():
        fits_by_text.setdefault(text, []).append(fit_name)
    if len(fits_by_text) == 1:
        return list(fits_by_text)
    return [f"{text} ({', '.join(fit_names)})" for text, fit_names in fits_by_text.items()]
