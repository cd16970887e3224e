"""A whole saved model. It is read back as the class of model that was fitted, so it predicts by the same code."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poisreg.engine.control import Control
from poisreg.engine.likelihoods import CountLikelihood, GlmLikelihood
from poisreg.engine.problem import Likelihood, Problem
from poisreg.errors import ArgumentError, FileError, PoisregError, quoted
from poisreg.families.distribution import Distribution
from poisreg.frame.default_errors import DefaultErrors
from poisreg.inference.covariance import standard_errors
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.robust import Sandwich
from poisreg.models.counts import CountModel
from poisreg.models.glm import GlmModel
from poisreg.models.linear import LinearModel
from poisreg.models.model import Model
from poisreg.models.negative_binomial import NegativeBinomialModel
from poisreg.saving import families, json_file
from poisreg.saving.entries import Damage, Entry, Section, as_json, without_absent
from poisreg.saving.frames import frame_sections, read_frame
from poisreg.saving.no_rows import RecordedDegreesOfFreedom
from poisreg.saving.parameters import parameter_names, parameters_section, read_solution
from poisreg.saving.robust_errors import read_sandwich, robust_errors_section

_MODEL_CLASSES: dict[str, type[Model]] = {
    "lm": LinearModel,
    "glm": GlmModel,
    "glm_nb": NegativeBinomialModel,
    "zeroinfl": CountModel,
    "hurdle": CountModel,
    "zerotrunc": CountModel,
}
# A section that is not here would be one of a later version, and might change the predictions.
_SECTIONS = {
    *json_file.HEADER,
    *("model", "call", "formula", "family", "statistics", "notes", "converged", "parameters", "robust_errors"),
    *("dispersion", "df", "count_range", "column_means"),
    *("response", "arguments", "parts", "variables", "columns", "constants", "learnt"),
}
# A fit has these only to say that its errors are robust by default. Which they are is in the saved sandwich.
_SAVED_ERRORS = DefaultErrors(vcov="HC0", cluster=None, names=(), has_values=False, is_by_position=False)


class Record(NamedTuple):
    """A model, with what is said of it."""

    function: str  # the name of the one that fitted it
    model: Model
    call: str
    formula: str
    statistics: Mapping[str, float]  # the columns of `glance`
    notes: Sequence[str]

    def __reduce__(self) -> tuple[object, ...]:
        """A model's own pickle leaves out what it has computed, and without rows that cannot be had again."""
        with np.errstate(all="ignore"):  # as in every public call
            return _record_from_text, (json.dumps(_sections_of(self)),)


def _record_from_text(text: str) -> Record:
    return _read_record(Entry(json_file.parsed(text)))


def save_record(record: Record, path: Path) -> None:
    json_file.write_file(path, _sections_of(record))


def _sections_of(record: Record) -> Section:
    model = record.model
    if model.random_effects or model.frame.spec.absorb:
        raise ArgumentError("A model with random effects or absorbed factors cannot be saved. Pickle it instead.")
    about_new_rows = frame_sections(model.frame)  # first, since it refuses what cannot be saved
    covariance = chosen_covariance(model, ErrorChoice())
    sandwich = model.default_sandwich
    sections = {
        "model": record.function,
        "call": record.call,
        "formula": record.formula,
        "family": _family_section(model),
        "statistics": {name: _statistic_as_json(value) for name, value in record.statistics.items()},
        "converged": bool(model.solution.converged),
        "notes": list(record.notes),
        "parameters": parameters_section(model, standard_errors(model, covariance)),
        "robust_errors": robust_errors_section(model, sandwich) if isinstance(sandwich, Sandwich) else None,
        **_summaries_of_rows(model),
        **about_new_rows,
    }
    return without_absent(sections)


def _family_section(model: Model) -> Section:
    if model.objective_is_deviance:
        return families.glm_family_section(model.family)
    assert model.distribution
    return families.distribution_section(model.distribution)


def _statistic_as_json(value: float) -> object:
    return int(value) if isinstance(value, int | np.integer) else as_json(value)


def _summaries_of_rows(model: Model) -> Section:
    """The few figures that predictions take from the rows."""
    df = model.df
    return {
        "dispersion": {"estimate": as_json(model.dispersion), "in_likelihood": as_json(model.likeliest_dispersion)},
        "df": {"residual": int(df.residual), "error": int(df.error), "observations": as_json(df.observations)},
        "count_range": as_json(model.count_range) if model.distribution else None,
        "column_means": as_json(model.parameters.column_means),
    }


def load_record(path: Path) -> Record:
    try:
        file = json_file.read_file(path)
        _require_known_contents(path, file)
        return _read_record(file)
    except FileError:
        raise
    except (Damage, PoisregError) as error:  # the second is from a formula or a family that the file got wrong
        fault = str(error).rstrip(".")
        raise FileError(f"{path} is damaged: {fault}. Restore it from a copy, or save the model again.") from None


def _require_known_contents(path: Path, file: Entry) -> None:
    function = file["model"].text()
    if function not in _MODEL_CLASSES:
        raise json_file.needs_newer_version(path, file, f"holds a {function!r} model, which this version does not know")
    if unknown := sorted(set(file.names()) - _SECTIONS):
        raise json_file.needs_newer_version(path, file, f"has {quoted(unknown)}, which this version does not know")


def _read_record(file: Entry) -> Record:
    function = file["model"].text()
    model = _read_model(file, _MODEL_CLASSES[function])
    statistics = {name: _read_statistic(name, file["statistics"][name]) for name in file["statistics"].names()}
    return Record(function, model, file["call"].text(), file["formula"].text(), statistics, file["notes"].texts())


def _read_statistic(name: str, entry: Entry) -> float:
    is_count = name == "nobs" or name.startswith("df")
    number = entry.number()
    return int(number) if is_count and number.is_integer() else number


def _read_model(file: Entry, model_class: type[Model]) -> Model:
    likelihood: Likelihood
    distribution: Distribution | None = None
    if model_class.objective_is_deviance:
        likelihood = GlmLikelihood(families.read_glm_family(file["family"]))
    else:
        distribution = families.read_distribution(file["family"])
        likelihood = CountLikelihood(distribution)
    frame = read_frame(file, likelihood.family, distribution)
    design = frame.columns.design.for_predictors(distribution.predictors if distribution else ("mean",))

    parameters = file["parameters"]
    if list(parameters["names"].texts()) != parameter_names(frame.columns, distribution):
        raise parameters["names"].damage("are not those that the model's terms and levels give")
    problem, solution = read_solution(parameters, Problem(frame.blocks, design, likelihood), file["converged"].flag())
    model = model_class(frame, problem, solution, Control())
    _recall_summaries_of_rows(model, file)
    if robust_errors := file.get("robust_errors"):
        frame.spec = replace(frame.spec, errors=_SAVED_ERRORS)
        model.default_sandwich = read_sandwich(robust_errors, model)
    return model


def _recall_summaries_of_rows(model: Model, file: Entry) -> None:
    """A fit computes each of these on first use, and keeps it. Here they are known from the start."""
    df = file["df"]
    model.df = RecordedDegreesOfFreedom(
        model.df, df["residual"].count(), df["error"].count(), df["observations"].number()
    )
    dispersion = file["dispersion"]
    vars(model).update(
        dispersion=dispersion["estimate"].number(), likeliest_dispersion=dispersion["in_likelihood"].number()
    )
    if model.distribution:
        least, greatest = file["count_range"].vector(2).tolist()
        model.count_range = (least, greatest)
    model.parameters.column_means = file["column_means"].vector(model.frame.columns.design.size)
