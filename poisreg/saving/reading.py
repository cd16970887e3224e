"""Reads a file back as the class of model that was fitted, so that it predicts by the same code."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from poisreg.engine.control import Control
from poisreg.engine.likelihoods import CountLikelihood, GlmLikelihood
from poisreg.engine.problem import Likelihood, Problem
from poisreg.errors import FileError, PoisregError, quoted
from poisreg.families.distribution import Distribution
from poisreg.frame.default_errors import DefaultErrors
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.level_errors import with_level_errors
from poisreg.models.linear_mixed import Sensitivity
from poisreg.saving import families, json_file, loaded_models
from poisreg.saving.absorbed import LevelFigures
from poisreg.saving.entries import Damage, Entry
from poisreg.saving.frames import read_frame
from poisreg.saving.loaded_models import LoadedModel, RecordedFigures
from poisreg.saving.parameters import FileOrder, parameter_names, read_inverse, read_solution
from poisreg.saving.random_effects import RecordedRandomEffects
from poisreg.saving.record import WITH_GLM_FAMILY, Record
from poisreg.saving.robust_errors import read_sandwich

# By the fitting function: the model, or for a mixed one what it is given its random effects.
_MODEL_CLASSES: dict[str, type[LoadedModel]] = {
    "lm": loaded_models.LoadedLinearModel,
    "glm": loaded_models.LoadedGlm,
    "glm_nb": loaded_models.LoadedNegativeBinomial,
    "zeroinfl": loaded_models.LoadedCountModel,
    "hurdle": loaded_models.LoadedCountModel,
    "zerotrunc": loaded_models.LoadedCountModel,
    "lmer": loaded_models.LoadedLinearModel,
    "glmer": loaded_models.LoadedGlm,
    "glmer_nb": loaded_models.LoadedNegativeBinomial,
}
_ALWAYS_MIXED = ("lmer", "glmer", "glmer_nb")
# A section that is not here would be one of a later version, and might change the predictions.
_SECTIONS = {
    *json_file.HEADER,
    *("model", "call", "formula", "family", "statistics", "notes", "converged", "parameters", "robust_errors"),
    *("dispersion", "df", "count_range", "column_means"),
    *("response", "arguments", "parts", "variables", "columns", "constants", "learnt"),
    *("absorbed", "level_errors", "random_effects", "satterthwaite"),
}
# A loaded model has these only to say that its errors are robust by default. Which they are is in its sandwich.
_SAVED_ERRORS = DefaultErrors(vcov="HC0", cluster=None, names=(), has_values=False, is_by_position=False)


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
    model = _read_model(file, function)
    if file.get("robust_errors"):
        _add_robust_errors(file, model)
    if function in _ALWAYS_MIXED or file.get("random_effects"):
        model = _with_random_effects(file, model)
    statistics = {name: _read_statistic(name, file["statistics"][name]) for name in file["statistics"].names()}
    return Record(function, model, file["call"].text(), file["formula"].text(), statistics, file["notes"].texts())


def _read_statistic(name: str, entry: Entry) -> float:
    is_count = name == "nobs" or name.startswith(("df", "groups_"))
    number = entry.number()
    return int(number) if is_count and number.is_integer() else number


def _read_model(file: Entry, function: str) -> LoadedModel:
    likelihood: Likelihood
    distribution: Distribution | None = None
    if function in WITH_GLM_FAMILY:
        likelihood = GlmLikelihood(families.read_glm_family(file["family"]))
    else:
        distribution = families.read_distribution(file["family"])
        likelihood = CountLikelihood(distribution)
    frame = read_frame(file, likelihood.family, distribution)
    design = frame.columns.design.for_predictors(distribution.predictors if distribution else ("mean",))
    parameters = file["parameters"]
    if list(parameters["names"].texts()) != parameter_names(frame.columns, distribution):
        raise parameters["names"].damage("are not those that the model's terms and levels give")

    recorded = _read_figures(file, frame, has_counts=bool(distribution or likelihood.family.distribution))
    if absorbed := file.get("absorbed"):
        recorded.levels = LevelFigures.read(absorbed, frame.columns.absorbed)
        if errors := file.get("level_errors"):
            whole_inverse = read_inverse(errors["unscaled_covariance"], FileOrder.of_all(design))
            recorded.levels = recorded.levels._replace(whole_inverse=whole_inverse)
    level_effects = recorded.levels.effects if recorded.levels else None
    problem = Problem(frame.blocks, design, likelihood)
    problem, solution = read_solution(parameters, problem, file["converged"].flag(), level_effects)
    if function in WITH_GLM_FAMILY and function not in _ALWAYS_MIXED:
        solution.objective = file["statistics"]["deviance"].number()  # which dispersion="deviance" reads
    return _MODEL_CLASSES[function](frame, problem, solution, Control(), recorded=recorded)


def _read_figures(file: Entry, frame: ModelFrame, has_counts: bool) -> RecordedFigures:
    least, greatest = file["count_range"].vector(2).tolist() if has_counts else (np.nan, np.nan)
    column_means = file["column_means"].vector(len(frame.columns.coefficient_names))
    return RecordedFigures(
        dispersion=file["dispersion"]["estimate"].number(),
        likeliest_dispersion=file["dispersion"]["in_likelihood"].number(),
        df_residual=file["df"]["residual"].count(),
        df_error=file["df"]["error"].count(),
        df_observations=file["df"]["observations"].number(),
        count_range=(least, greatest),
        column_means=np.pad(column_means, (0, frame.columns.design.size - len(column_means))),  # for absorbed levels
    )


def _add_robust_errors(file: Entry, model: LoadedModel) -> None:
    design = model.problem.design
    sandwiches = model.recorded.sandwiches
    model.frame.spec = replace(model.frame.spec, errors=_SAVED_ERRORS)
    sandwich = read_sandwich(file["robust_errors"], model, FileOrder.of_named(design))
    model.default_sandwich = sandwich
    sandwiches[model.solution.inverse] = sandwich
    if model.absorbed and (errors := file.get("level_errors")):
        whole = with_level_errors(model, "A saved model")
        sandwiches[whole.solution.inverse] = read_sandwich(errors["robust_errors"], whole, FileOrder.of_all(design))


def _with_random_effects(file: Entry, fixed: LoadedModel) -> LoadedModel:
    width = fixed.solution.inverse.root.shape[1]
    effects = RecordedRandomEffects(file["random_effects"], fixed.frame.groupings, width)
    fitted = (fixed.frame, fixed.problem, fixed.solution, fixed.control)
    if not fixed.is_linear:
        return loaded_models.LoadedMixedModel(*fitted, fixed=fixed, recorded=fixed.recorded, recorded_effects=effects)
    sensitivity = _read_satterthwaite(file["satterthwaite"], fixed.parameters.size)
    return loaded_models.LoadedLinearMixedModel(
        *fitted, fixed=fixed, recorded=fixed.recorded, recorded_effects=effects, recorded_sensitivity=sensitivity
    )


def _read_satterthwaite(section: Entry, parameter_count: int) -> Sensitivity:
    root = section["root"].matrix(parameter_count)
    root_slopes = section["root_slopes"].matrices(None, *root.shape)
    return Sensitivity(root, root_slopes, section["root_of_variances"].matrix(len(root_slopes)))
