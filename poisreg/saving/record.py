"""A whole saved model, and the file that is written for it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poisreg.inference.covariance import standard_errors
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.robust import Sandwich
from poisreg.models.level_errors import with_level_errors
from poisreg.models.linear_mixed import LinearMixedModel
from poisreg.models.model import Model
from poisreg.saving import families, json_file
from poisreg.saving.absorbed import absorbed_section, has_room_for_errors
from poisreg.saving.entries import Section, as_json, without_absent
from poisreg.saving.frames import frame_sections
from poisreg.saving.parameters import FileOrder, inverse_as_json, parameters_section
from poisreg.saving.random_effects import random_effects_section
from poisreg.saving.robust_errors import robust_errors_section

WITH_GLM_FAMILY = ("lm", "glm", "lmer", "glmer")  # the other functions fit a distribution of counts


class Record(NamedTuple):
    """A model, with what is said of it."""

    function: str  # the name of the one that fitted it
    model: Model
    call: str
    formula: str
    statistics: Mapping[str, float]  # the columns of `glance`
    notes: Sequence[str]


def save_record(record: Record, path: Path) -> None:
    model = record.model
    about_new_rows = frame_sections(model.frame)  # first, since it refuses what cannot be saved
    covariance = chosen_covariance(model, ErrorChoice())
    sections = {
        "model": record.function,
        "call": record.call,
        "formula": record.formula,
        "family": _family_section(record),
        "statistics": {name: _statistic_as_json(value) for name, value in record.statistics.items()},
        "converged": bool(model.solution.converged),
        "notes": list(record.notes),
        "parameters": parameters_section(model, standard_errors(model, covariance)),
        "robust_errors": _robust_errors(model),
        **_summaries_of_rows(model),
        **about_new_rows,
        "absorbed": absorbed_section(model) if model.absorbed else None,
        "level_errors": _level_errors(model),
        "random_effects": random_effects_section(model.frame, model.random_effects) if model.random_effects else None,
        "satterthwaite": _satterthwaite(model),
    }
    json_file.write_file(path, without_absent(sections))


def _family_section(record: Record) -> Section:
    if record.function in WITH_GLM_FAMILY:
        return families.glm_family_section(record.model.family)
    assert record.model.distribution
    return families.distribution_section(record.model.distribution)


def _statistic_as_json(value: float) -> object:
    return int(value) if isinstance(value, int | np.integer) else as_json(value)


def _default_sandwich(model: Model) -> Sandwich | None:
    chosen_covariance(model, ErrorChoice())  # which leaves any sandwich with the model
    return model.default_sandwich if isinstance(model.default_sandwich, Sandwich) else None


def _robust_errors(model: Model) -> Section | None:
    sandwich = _default_sandwich(model)
    return robust_errors_section(model, sandwich, FileOrder.of_named(model.problem.design)) if sandwich else None


def _summaries_of_rows(model: Model) -> Section:
    """The few figures that predictions take from the rows."""
    df = model.df
    return {
        "dispersion": {"estimate": as_json(model.dispersion), "in_likelihood": as_json(model.likeliest_dispersion)},
        "df": {"residual": int(df.residual), "error": int(df.error), "observations": as_json(df.observations)},
        "count_range": as_json(model.count_range) if model.distribution else None,
        "column_means": as_json(model.parameters.column_means[: len(model.parameters.names)]),
    }


def _level_errors(model: Model) -> Section | None:
    """The covariances once more, of all parameters with the absorbed levels."""
    if not (model.absorbed and has_room_for_errors(model.absorbed)):
        return None
    whole = with_level_errors(model, "A saved model")
    order = FileOrder.of_all(model.problem.design)
    section = {"unscaled_covariance": inverse_as_json(whole.solution.inverse, order)}
    if sandwich := _default_sandwich(whole):
        # No prediction needs the products between levels, and in a panel they would give away each row's residual.
        for_rows = sandwich._replace(matrix=sandwich.matrix.without_products_of_levels())
        section["robust_errors"] = robust_errors_section(whole, for_rows, order)
    return section


def _satterthwaite(model: Model) -> Section | None:
    if not isinstance(model, LinearMixedModel):
        return None
    root, root_slopes, root_of_variances = model.sensitivity
    return {"root": as_json(root), "root_slopes": as_json(root_slopes), "root_of_variances": as_json(root_of_variances)}
