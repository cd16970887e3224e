"""The arguments that all fitting functions share, and what they report once a model is fitted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.engine.control import Control
from poisreg.errors import ArgumentError, FormulaError
from poisreg.families.distribution import Distribution
from poisreg.families.family import Family
from poisreg.formula.formula import Formula, read_formula
from poisreg.frame.absorbed import without_absorbed
from poisreg.frame.model_frame import ModelFrame, model_frame
from poisreg.frame.spec import for_hurdle, model_spec, warn_of_idle_contrasts
from poisreg.frame.table import open_data
from poisreg.inference.coefficients import read_coefficients
from poisreg.inference.error_choice import NO_SANDWICH, ErrorChoice, chosen_covariance, read_default_errors
from poisreg.models.model import Model
from poisreg.models.notes import warn_of_notes
from poisreg.models.offsets import warn_of_forgotten_log
from poisreg.report import summaries

DEFAULT_CONTROL = Control()


class FrameArguments(NamedTuple):
    """What a user says about the rows and the columns of the model frame, as yet unchecked."""

    weights: object = None
    offset: object = None
    exposure: object = None
    subset: object = None
    contrasts: object = None
    na_action: object = "omit"
    env: object = None
    vcov: object = None
    cluster: object = None
    absorb: object = None


def read_frame(
    formula: object,
    data: object,
    family: Family | None,
    arguments: FrameArguments,
    control: Control,
    distribution: Distribution | None = None,
    allows_random: bool = False,
) -> ModelFrame:
    """The rows and columns that a model is fitted to.

    `family` is None if only the model matrix is wanted. `distribution` is that of a two-part or truncated model.
    """
    if not isinstance(formula, str | Formula):  # update() passes a formula that is already read
        raise ArgumentError(f'The formula comes first, as text such as "y ~ x", not as a {type(formula).__name__}.')
    has_zero_part = distribution is not None and "zero" in distribution.predictors
    source = open_data(data)
    if isinstance(formula, str):
        columns = without_absorbed(source.names, arguments.absorb)
        formula = read_formula(formula, columns, parts=2 if has_zero_part else 1)
    if family and formula.response is None:
        raise FormulaError(f"The formula {formula.text} has no response on the left of ~.")

    if formula.random_terms and not allows_random:
        raise FormulaError(
            f"{formula.random_terms[0].node} is a random effect, which is for glmer(), glmer_nb() and lmer(). "
            "A logical 'or' is written I(a | b)."
        )

    if distribution and distribution.is_inflated and formula.parts[-1].random:
        formula = _with_random_counts_only(formula)

    least_count = None
    if distribution:
        least_count = 0 if has_zero_part else 1
    spec = model_spec(formula, family, arguments._asdict(), least_count)
    if distribution and distribution.is_hurdle:
        spec = for_hurdle(spec)
    if errors := read_default_errors(arguments.vcov, arguments.cluster, source.names):
        if formula.random_terms:
            raise ArgumentError(NO_SANDWICH)
        spec = replace(spec, errors=errors)
    warn_of_idle_contrasts(spec)

    frame = model_frame(spec, source, control.threads)
    warn_of_forgotten_log(frame)
    return frame


def _with_random_counts_only(formula: Formula) -> Formula:
    if not formula.shares_terms:
        raise FormulaError(
            f"zeroinfl() takes random terms in its count part only, and {formula.parts[-1].random[0].node} stands "
            "after the bar. hurdle() takes them in both parts."
        )
    return formula.with_fixed_zero_part()


def read_control(control: object) -> Control:
    if control is None:
        return DEFAULT_CONTROL
    if not isinstance(control, Control):
        raise ArgumentError("control must be a Control, as in control=Control(maxit=50).")
    return control


def read_start(start: object, frame: ModelFrame) -> Floats | None:
    if start is None:
        return None
    coefficients = read_coefficients(start, frame.columns.coefficient_names, "start")
    return np.append(coefficients, np.zeros(sum(factor.width for factor in frame.columns.absorbed)))


def report(model: Model) -> None:
    """Print the iterations if that was asked for, and warn of whatever is amiss with the fit."""
    if model.control.trace:
        for number, iterate in enumerate(model.solution.history, 1):
            print(summaries.iteration(number, iterate.objective, model.objective_is_deviance))
    with model.frame.blocks.busy():
        warn_of_notes(model)
        if model.frame.spec.errors:
            # Errors that cannot be had are refused here, where they are chosen.
            chosen_covariance(model, ErrorChoice())
