"""What `explain()` says, and the standard errors that it chooses when the user chooses none.

It stands above effects/, which writes the sentences, and diagnostics/, which finds overdispersion.
"""

from poisreg.diagnostics.dispersion import is_overdispersed, measure_dispersion
from poisreg.diagnostics.mixed.widening import widened_covariance
from poisreg.diagnostics.repeats import pearson_dispersion
from poisreg.effects.sentences import explanation
from poisreg.effects.spoken_numbers import SPOKEN_DIGITS
from poisreg.effects.uncertainty import error_remarks
from poisreg.formatting import format_number
from poisreg.inference.coefficients import coefficient_df
from poisreg.inference.covariance import Covariance
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.models.model import Model
from poisreg.report.prose import Prose

_OVERDISPERSED = "The counts are overdispersed: they vary more than the model allows"


def explain(model: Model, terms: object, level: float, errors: ErrorChoice) -> Prose:
    """Each effect in a sentence with its interval, and then a remark on any errors that are not the model's."""
    if errors.for_fit(model).is_unstated:
        covariance, remarks = _default_errors(model)
    else:
        covariance = chosen_covariance(model, errors)
        remarks = [f"{remark}." for remark in error_remarks(model, covariance)]
    return explanation(model, covariance, terms, level, remarks)


def _default_errors(model: Model) -> tuple[Covariance, list[str]]:
    """The model's errors unless the counts are overdispersed. A frequency table gets those of its repeated rows."""
    if model.random_effects:
        return _errors_of_mixed_model(model)
    if is_overdispersed(model):
        return _errors_for_overdispersion(model)
    is_quasi_table = model.family.estimates_dispersion and model.df.is_frequency_table
    if is_quasi_table and (dispersion := pearson_dispersion(model)) > 0:
        remark = (
            f"The intervals use a dispersion of {format_number(dispersion, SPOKEN_DIGITS)}, which counts each row "
            "as often as its frequency. summary() counts each row once, as R does."
        )
        return chosen_covariance(model, ErrorChoice(dispersion=dispersion)), [remark]
    return chosen_covariance(model, ErrorChoice()), []


def _errors_of_mixed_model(model: Model) -> tuple[Covariance, list[str]]:
    """It has no sandwich, so overdispersed counts get the errors of the dispersion that `check()` reports."""
    covariance = chosen_covariance(model, ErrorChoice())
    if coefficient_df(model, covariance) is not None:
        return covariance, ["The intervals use Satterthwaite's degrees of freedom."]
    if is_overdispersed(model):
        dispersion = measure_dispersion(model).ratio
        remedy = f"are widened for a dispersion of {format_number(dispersion, SPOKEN_DIGITS)} within the groups"
        widened = chosen_covariance(model, ErrorChoice(vcov=widened_covariance(model, dispersion)))
        return widened, [f"{_OVERDISPERSED}, so the intervals {remedy}. See fit.check()."]
    return covariance, []


def _errors_for_overdispersion(model: Model) -> tuple[Covariance, list[str]]:
    """Those of a quasi family where there is one, and otherwise a sandwich."""
    # Pearson's dispersion can stay below 1, and so miss a variance that grows fast with the mean.
    if model.glm and (dispersion := pearson_dispersion(model)) > 1:
        errors = ErrorChoice(dispersion=dispersion)
        if model.objective_is_deviance:
            remedy = f"are widened for a Pearson dispersion of {format_number(dispersion, SPOKEN_DIGITS)}"
        else:
            # For such a model check() quotes another measure of dispersion, which a second figure would contradict.
            widening = format_number(dispersion**0.5, SPOKEN_DIGITS)
            remedy = f"use standard errors {widening} times as large as the model's"
    else:
        errors = ErrorChoice(vcov="HC0", repeats_rows=model.df.is_frequency_table)
        remedy = "use robust (HC0) standard errors"
    return chosen_covariance(model, errors), [f"{_OVERDISPERSED}, so the intervals {remedy}."]
