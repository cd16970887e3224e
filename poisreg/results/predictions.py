"""Reads the arguments of `predict`, and passes them to the function that makes that type of prediction."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from poisreg.diagnostics import frequencies
from poisreg.errors import ArgumentError, choose
from poisreg.inference import prediction
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.prediction_intervals import needs_weights
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model


def predict(
    model: Model,
    types: Sequence[str],
    newdata: object,
    type: str | None,
    se_fit: bool,
    interval: str | None,
    level: float,
    at: object,
    errors: ErrorChoice,
) -> Any:
    """A Series or a frame, as `Fit.predict` describes. `types` are those that the model has, the default first."""
    interval = _read_interval(interval)
    if type is None:
        type = "response" if interval == "prediction" else types[0]
    type = choose("type", type, types)
    critical_value(level)  # refuses a wrong level, even if no interval needs it
    _refuse_mismatch(model, type, se_fit, interval, at)

    frame = model.frame
    if newdata is not None:
        is_about_new_response = interval == "prediction" or type == "prob"
        with_weights = is_about_new_response and needs_weights(model)
        frame = frame.new_rows(newdata, with_offsets=type != "terms", with_weights=with_weights)

    if type == "prob":
        return frequencies.probabilities(model, frame, at)
    if type == "terms":
        return prediction.predict_terms(model, frame, chosen_covariance(model, errors) if se_fit else None)
    if not se_fit and not interval:
        return prediction.predict(model, frame, type)
    covariance = chosen_covariance(model, errors)
    is_dispersion_given = isinstance(errors.dispersion, Real)
    return prediction.predict_with_errors(model, frame, type, covariance, interval, level, is_dispersion_given)


def _read_interval(interval: object) -> str | None:
    if interval is None:
        return None
    name = choose("interval", interval, ("none", "confidence", "prediction"))
    return None if name == "none" else name


def _refuse_mismatch(model: Model, type: str, se_fit: bool, interval: str | None, at: object) -> None:
    """Refuse the arguments that have no meaning for this type of prediction."""
    is_on_response_scale = type == "response" or (type == "link" and model.is_linear)
    if interval == "prediction" and not is_on_response_scale:
        raise ArgumentError('A prediction interval is for a new response, so it needs type="response".')
    if interval and type in ("prob", "terms"):
        raise ArgumentError(f'type="{type}" has no interval.')
    if se_fit and type == "prob":
        raise ArgumentError('type="prob" has no standard errors.')
    if at is not None and type != "prob":
        raise ArgumentError('at= gives the counts for type="prob". New values of the predictors go in newdata.')
