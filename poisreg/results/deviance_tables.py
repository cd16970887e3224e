"""The tables that test a model's terms, under R's headings: `anova`, `drop1`, `add1`, and the trace of `step`."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from poisreg.errors import ArgumentError, choose
from poisreg.inference import anova, selection
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.submodels import NO_TEST, read_test
from poisreg.models.model import Model
from poisreg.models.notes import warn_of_notes
from poisreg.report import headings, summaries
from poisreg.report.printouts import Table
from poisreg.results.call import formula_text

_ANOVA_TYPES = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}


def anova_of_one(model: Model, model_label: str, type: object, test: object, errors: ErrorChoice) -> Table:
    """`model_label` names the distribution and the link in the heading."""
    if not isinstance(type, int | str) or type not in _ANOVA_TYPES:
        raise ArgumentError(f"type must be 1, 2 or 3, not {type!r}.")
    anova_type = _ANOVA_TYPES[type]
    errors = errors.for_fit(model)
    test_name = read_test(model, test, anova.default_test(model, anova_type, errors), errors)
    response = str(model.frame.spec.formula.response)
    if anova_type == 1:
        shape = model.parameters.shape
        heading = headings.sequential(model.is_linear, model_label, response, shape.name if shape else "")
        table = anova.sequential(model, test_name, errors)
    else:
        dispersion_source = _dispersion_source(errors) if test_name == "F" and not model.is_linear else ""
        heading = headings.marginal(model.is_linear, anova_type, response, dispersion_source)
        table = anova.marginal(model, anova_type, test_name, errors)
    return _naming_errors(table, heading, model, test_name, errors)


def _dispersion_source(errors: ErrorChoice) -> str:
    """What the denominator of an F test comes from, in the words of R's package car."""
    if errors.dispersion is None:
        return "Pearson residuals"
    estimates = {"pearson": "Pearson residuals", "deviance": "deviance"}
    return estimates.get(str(errors.dispersion).lower(), "the given dispersion")


def anova_of_several(models: Sequence[Model], calls: Sequence[str], test: object, errors: ErrorChoice) -> Table:
    """Models with a deviance are listed by their formulas. Others may differ in more, and are listed by their calls."""
    largest = max(models, key=lambda model: model.parameter_count)
    errors = errors.for_fit(*models)
    test_name = read_test(largest, test, anova.default_test(largest, 1, errors), errors)
    have_deviance = all(model.objective_is_deviance for model in models)
    labels = [formula_text(model) for model in models] if have_deviance else calls
    heading = headings.several(largest.is_linear, have_deviance, labels)
    return _naming_errors(anova.several(models, test_name, errors), heading, largest, test_name, errors)


def drop1(model: Model, scope: object, test: object, penalty: float, errors: ErrorChoice) -> Table:
    errors = errors.for_fit(model)
    test_name = read_test(model, test, NO_TEST, errors)
    table = selection.drop1(model, scope, test_name, penalty, errors)
    heading = headings.single_terms("deletions", formula_text(model))
    return _naming_errors(table, heading, model, test_name, errors)


def add1(model: Model, scope: object, test: object, penalty: float, errors: ErrorChoice) -> Table:
    model = _with_data(model, errors.data)
    errors = errors.for_fit(model)
    test_name = read_test(model, test, NO_TEST, errors)
    table = selection.add1(model, scope, test_name, penalty, errors)
    heading = headings.single_terms("additions", formula_text(model))
    return _naming_errors(table, heading, model, test_name, errors)


def step(model: Model, scope: object, direction: str | None, penalty: float, trace: bool, data: object) -> Model:
    """The model at which the stepwise search ends."""
    start = _with_data(model, data)
    if direction is None:
        direction = "backward" if scope is None else "both"
    direction = choose("direction", direction, ("both", "backward", "forward"))

    def report(current: Model, candidates: pd.DataFrame | None) -> None:
        if trace:
            is_start = current is start
            formula = formula_text(start) if is_start else _simplified_formula(current)
            print("\n".join(summaries.step(is_start, selection.criterion(current, penalty), formula, candidates)))

    last = selection.stepwise(start, scope, direction, penalty, report)
    if last is not start:
        warn_of_notes(last)
    return last


def _simplified_formula(model: Model) -> str:
    formula = model.frame.spec.formula
    return formula.with_parts([part.simplified() for part in formula.parts]).text


def _with_data(model: Model, data: object) -> Model:
    """A pickled fit has only the columns that it uses, and needs its data again for new terms."""
    return model if data is None else replace(model, frame=model.frame.with_data(data))


def _naming_errors(table: pd.DataFrame, heading: list[str], model: Model, test: str, errors: ErrorChoice) -> Table:
    """The table with a line that names the errors or the dispersion behind its tests, unless they are the model's."""
    if test == "Wald" or isinstance(errors.dispersion, str):
        return Table(table, heading, footer=chosen_covariance(model, errors).remarks)
    if errors.dispersion is not None:
        # R has this table too, and prints no such line. An export stands far from its call, and needs it.
        return Table(table, heading, export_remarks=chosen_covariance(model, errors).remarks)
    return Table(table, heading)
