"""The rows beneath the coefficients: what kind of model each fit is, its size, and how well it fits."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from poisreg.errors import choose
from poisreg.formatting import format_number
from poisreg.inference.criteria import observation_count
from poisreg.models.model import Model
from poisreg.report.paper_table import Cell, Row
from poisreg.report.tables import SUMMARY_DIGITS
from poisreg.results.comparing.groups import absorbed_rows, random_rows
from poisreg.results.comparing.options import TableOptions


class _Figure(NamedTuple):
    title: str
    format_spec: str = ""  # by default, the digits of a summary


# By their names in `glance`. A figure that is not here, such as a shape, has its name as its title.
_FIGURES = {
    "nobs": _Figure("N", ",.0f"),
    "df": _Figure("Df", ",.0f"),
    "df_residual": _Figure("Residual df", ",.0f"),
    "df_null": _Figure("Null df", ",.0f"),
    "loglik": _Figure("Log-likelihood", ".2f"),
    "aic": _Figure("AIC", ".2f"),
    "aicc": _Figure("AICc", ".2f"),
    "bic": _Figure("BIC", ".2f"),
    "delta_aic": _Figure("AIC difference", ".2f"),
    "delta_aicc": _Figure("AICc difference", ".2f"),
    "aic_weight": _Figure("AIC weight", ".3f"),
    "aicc_weight": _Figure("AICc weight", ".3f"),
    "deviance": _Figure("Deviance", ".2f"),
    "null_deviance": _Figure("Null deviance", ".2f"),
    "deviance_explained": _Figure("Deviance explained", ".1%"),
    "dispersion": _Figure("Dispersion"),
    "r_squared": _Figure("R²", ".3f"),
    "adj_r_squared": _Figure("Adjusted R²", ".3f"),
    "sigma": _Figure("Residual SD"),
    "f_statistic": _Figure("F"),
}
_GROUP_ROWS = {"absorbed": absorbed_rows, "random": random_rows}
_LIKELIHOOD_FIGURES = ["df", "loglik", "aic", "bic"]
_RANKING_FIGURES = {"loglik", "aic", "aicc", "bic", "delta_aic", "delta_aicc", "aic_weight", "aicc_weight", "deviance"}


def figure_rows(models: Sequence[Model], figures: pd.DataFrame, options: TableOptions, are_ranked: bool) -> list[Row]:
    """The rows that the user asks for, or the usual ones. `figures` has a row for each model."""
    descriptions = _descriptions(models)
    names = options.figures
    if names is None:
        differing = [name for name, texts in descriptions.items() if len(set(texts)) > 1]
        names = [*differing, *_GROUP_ROWS, *_usual_figures(models, figures, are_ranked)]

    rows = []
    for name in names:
        name = choose("figures", name, [*descriptions, *_GROUP_ROWS, *figures])
        if name in _GROUP_ROWS:
            rows += _GROUP_ROWS[name](models, options.labels)
            continue
        if name in descriptions:
            rows.append(_row(name.capitalize(), descriptions[name]))
            continue
        figure = _FIGURES.get(name, _Figure(name))
        rows.append(_row(figure.title, [_written(value, figure.format_spec) for value in figures[name]]))
        if name == "nobs" and any(model.df.is_frequency_table for model in models):
            rows.append(_row("N, with frequencies", [f"{observation_count(model):,.0f}" for model in models]))
    return [row for row in rows if any(cell.value for cell in row.cells)]


def asks_for_likelihoods(options: TableOptions) -> bool:
    """A table whose chosen figures rank no fits needs no note on whether they can be ranked."""
    return options.figures is None or any(name.lower() in _RANKING_FIGURES for name in options.figures)


def relabelled(row: Row, labels: Mapping[str, str]) -> Row:
    """A user's labels also rename a figure, and the name of a response."""
    return _row(labels.get(row.label, row.label), [labels.get(cell.value, cell.value) for cell in row.cells])


def _descriptions(models: Sequence[Model]) -> dict[str, list[str]]:
    return {
        "response": [str(model.frame.spec.formula.response) for model in models],
        "family": [_family_name(model) for model in models],
        "link": [model.family.link.name for model in models],
    }


def _family_name(model: Model) -> str:
    """Without an estimated shape, which has a row of its own."""
    distribution = model.distribution
    if distribution is None or distribution.count.given_shape is not None:
        return model.family.name
    return distribution.name.replace(distribution.count.name, distribution.count.full_name)


def _usual_figures(models: Sequence[Model], figures: pd.DataFrame, are_ranked: bool) -> list[str]:
    names = []
    if any(model.random_effects for model in models):
        names.append("sigma")  # to set beside the groups' standard deviations
    names.append("nobs")
    names += [model.parameters.shape.name for model in models if model.parameters.shape]
    if any(model.family.estimates_dispersion and not (model.is_linear or model.random_effects) for model in models):
        names.append("dispersion")
    names.append("r_squared")
    if are_ranked:
        names += _LIKELIHOOD_FIGURES
    return [name for name in dict.fromkeys(names) if name in figures]


def _written(value: float, format_spec: str) -> str:
    """Empty where a fit has no such figure."""
    if math.isnan(value):
        return ""
    if math.isinf(value) or not format_spec:
        return format_number(value, SUMMARY_DIGITS)
    return format(value, format_spec)


def _row(title: str, texts: Sequence[str]) -> Row:
    return Row(title, [Cell(text) for text in texts])
