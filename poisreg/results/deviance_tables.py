"""The tables that test a model's terms, under R's headings: `anova`, `drop1`, `add1`, and the trace of `step`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from poisreg.errors import ArgumentError, choose
from poisreg.inference import anova, selection
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.nested_tests import boundary_remark
from poisreg.inference.nesting import nest
from poisreg.inference.submodels import NO_TEST, read_test
from poisreg.models.model import Model
from poisreg.models.notes import warn_of_notes
from poisreg.report import headings, summaries
from poisreg.report.printouts import Table
from poisreg.results.call import formula_text

_ANOVA_TYPES = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}


def anova_of_one(model: Model, model_label: str, type: object, test: object, errors: ErrorChoice) -> Table:
    """`model_label` names the distribution and the link in the heading."""
    anova_type = read_anova_type(type)
    model = model.by_maximum_likelihood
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


def read_anova_type(type: object) -> int:
    if not isinstance(type, int | str) or type not in _ANOVA_TYPES:
        raise ArgumentError(f"type must be 1, 2 or 3, not {type!r}.")
    return _ANOVA_TYPES[type]


def _dispersion_source(errors: ErrorChoice) -> str:
    """What the denominator of an F test comes from, in the words of R's package car."""
    if errors.dispersion is None:
        return "Pearson residuals"
    estimates = {"pearson": "Pearson residuals", "deviance": "deviance"}
    return estimates.get(str(errors.dispersion).lower(), "the given dispersion")


def anova_of_several(models: Sequence[Model], calls: Sequence[str], test: object, errors: ErrorChoice) -> Table:
    """Models with a deviance are listed by their formulas. Others may differ in more, and are listed by their calls."""
    if any(model.random_effects for model in models):
        return _anova_of_mixed(models, calls, test, errors)
    largest = max(models, key=lambda model: model.parameter_count)
    errors = errors.for_fit(*models)
    test_name = read_test(largest, test, anova.default_test(largest, 1, errors), errors)
    have_deviance = all(model.objective_is_deviance for model in models)
    absorbs = any(model.absorbed for model in models)
    labels = [formula_text(model) for model in models] if have_deviance and not absorbs else calls
    heading = headings.several(largest.is_linear, have_deviance, labels)
    return _naming_errors(anova.several(models, test_name, errors), heading, largest, test_name, errors)


def _anova_of_mixed(models: Sequence[Model], calls: Sequence[str], test: object, errors: ErrorChoice) -> Table:
    """As in lme4, the fits are listed from the smallest to the largest, each under its number in the call."""
    order = sorted(range(len(models)), key=lambda place: models[place].parameter_count)
    by_size = [models[place].by_maximum_likelihood for place in order]
    mixed = next(model for model in by_size if model.random_effects)
    test_name = read_test(mixed, test, "LRT", errors)
    table = anova.several(by_size, test_name, errors).set_axis([f"Model {place + 1}" for place in order])

    footer = []
    if any(model.by_maximum_likelihood is not model for model in models):
        footer.append("The REML fits were refitted by maximum likelihood.")
    if test_name == "LRT":
        nestings = [nest(small, large) for small, large in pairwise(by_size)]
        footer += dict.fromkeys(boundary_remark(nesting) for nesting in nestings if nesting.boundary_count)
    return Table(table, ["Models:", *(f"Model {place + 1}: {calls[place]}" for place in order)], footer)


def drop1(model: Model, scope: object, test: object, penalty: float, errors: ErrorChoice) -> Table:
    errors = errors.for_fit(model)
    test_name = read_test(model, test, NO_TEST, errors)
    table = selection.drop1(model.by_maximum_likelihood, scope, test_name, penalty, errors)
    if model.random_effects:
        table = table.rename(columns={"Df": "npar", "Pr(>Chi)": "Pr(Chi)"})  # as in lme4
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
