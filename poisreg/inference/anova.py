"""Tables of deviance or variance, with the columns of R's `anova` and car's `Anova`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError
from poisreg.inference import nested_tests
from poisreg.inference.coefficients import wald_statistic
from poisreg.inference.covariance import ErrorChoice, dispersion_of, resolve
from poisreg.inference.nested_tests import boundary_tail, likelihood_dispersion, likelihood_ratio
from poisreg.inference.nesting import nest
from poisreg.inference.steps import Step, columns_of, containing, model_terms, objective_of
from poisreg.inference.tails import chi_square_tail, f_tail
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.models.refitting import refit_without
from poisreg.progress import progress

Columns = dict[str, Any]


def as_frame(columns: Columns, labels: Sequence[object]) -> pd.DataFrame:
    values = np.array(list(columns.values()), dtype=float).reshape(len(columns), len(labels))
    return pd.DataFrame(values.T, list(labels), list(columns))


def default_test(model: Model, type: int, errors: ErrorChoice) -> str:
    if model.is_linear or (type == 1 and model.family.estimates_dispersion and error_df(model, errors) < np.inf):
        return "F" if model.family.has_default_test else ""
    return "LRT"


def error_df(model: Model, errors: ErrorChoice) -> float:
    """The denominator's degrees of freedom in an F test; infinite where the dispersion is known."""
    choice = errors.dispersion
    is_estimated = model.family.estimates_dispersion if choice is None else isinstance(choice, str)
    return model.df.error if is_estimated else np.inf


def _test_columns(model: Model, test: str, errors: ErrorChoice, df: Any, gains: Any, scores: Any) -> Columns:
    """For steps in either direction: a step down has negative `df` and `gains`."""
    dispersion = likelihood_dispersion(model, errors)
    size, direction = np.abs(df), np.sign(df)
    if test == "F":
        ratio = np.where(size > 0, np.divide(gains, df) / dispersion, np.nan)
        return {"F": ratio, "Pr(>F)": f_tail(ratio, size, error_df(model, errors))}
    if test == "Rao":
        return {"Rao": scores, "Pr(>Chi)": chi_square_tail(direction * scores / dispersion, size)}
    return {"Pr(>Chi)": chi_square_tail(direction * gains / dispersion, size)} if test else {}


def _with_residuals(columns: Columns, labels: list[str], last: Columns) -> pd.DataFrame:
    whole = {name: [*values, last.get(name, np.nan)] for name, values in columns.items()}
    return as_frame(whole, [*labels, "Residuals"])


def sequential(model: Model, test: str, errors: ErrorChoice) -> pd.DataFrame:
    terms = model_terms(model)
    if test == "Wald":
        return _wald(model, errors, [(term, terms[place + 1 :]) for place, term in enumerate(terms)])
    solutions: list[Any] = []
    for place in progress(range(len(terms) + 1), "Refitting"):
        start = solutions[-1].beta if solutions and not model.solution.separation else None
        solutions.append(refit_without(model, columns_of(terms[place:]), start))
    steps = [Step(model, small, large) for small, large in pairwise(solutions)]
    df, gains = np.array([step.df for step in steps]), np.array([step.gain for step in steps])
    scores = np.array([step.score() for step in steps]) if test == "Rao" else None
    tests = _test_columns(model, test, errors, df, gains, scores)
    labels = [term.label for term in terms]
    if model.is_linear and model.glm:
        columns = {"Df": df, "Sum Sq": gains, "Mean Sq": gains / df}
        columns |= {"F value" if name == "F" else name: values for name, values in tests.items()}
        last = {"Df": model.df.residual, "Sum Sq": model.glm.deviance, "Mean Sq": model.dispersion}
        table = _with_residuals(columns, labels, last)
        return table if df.all() else table[np.append(df > 0, True)]
    gain, level = ("Deviance", "Resid. Dev") if model.objective_is_deviance else ("LRT", "-2 logLik")
    return as_frame(
        {"Df": [np.nan, *df], gain: [np.nan, *gains]}
        | {
            "Resid. Df": [
                model.df.residual + model.parameters.rank - model.parameters.rank_of(each) for each in solutions
            ]
        }
        | {level: [objective_of(model, each) for each in solutions]}
        | {name: [np.nan, *values] for name, values in tests.items()},
        ["NULL", *labels],
    )


def _wald(model: Model, errors: ErrorChoice, tested: list[tuple[Term, list[Term]]]) -> pd.DataFrame:
    """Each term's statistic is what it adds to that of the terms which are set aside with it."""
    covariance = resolve(model, errors)
    df = np.zeros(len(tested))
    statistics = np.full(len(tested), np.nan)
    for row, (term, aside) in enumerate(tested):
        with_term, df_with_term = wald_statistic(model, covariance, columns_of([term, *aside]))
        without_term, df_without_term = wald_statistic(model, covariance, columns_of(aside))
        df[row] = df_with_term - df_without_term
        if df[row]:
            statistics[row] = with_term - without_term
    labels = [term.label for term, _ in tested]
    if model.is_linear or covariance.interval_df < np.inf:
        ratios = statistics / df
        columns = {"Df": df, "F": ratios, "Pr(>F)": f_tail(ratios, df, covariance.interval_df)}
        return _with_residuals(columns, labels, {"Df": covariance.interval_df})
    return as_frame({"Df": df, "Chisq": statistics, "Pr(>Chisq)": chi_square_tail(statistics, df)}, labels)


def marginal(model: Model, type: int, test: str, errors: ErrorChoice) -> pd.DataFrame:
    """Type 2 tests each term after all that do not contain it, and type 3 after all others."""
    with_intercept = type == 3 and (test == "Wald" or model.is_linear)
    terms = model.parameters.terms if with_intercept else model_terms(model)
    if not terms:
        raise ArgumentError("The model has no terms to test.")
    tested = [(term, containing(model, term) if type == 2 else []) for term in terms]
    if test == "Wald":
        return _wald(model, errors, tested)
    dispersion = likelihood_dispersion(model, errors)
    steps = [
        Step(model, refit_without(model, columns_of([term, *aside])), refit_without(model, columns_of(aside)))
        for term, aside in progress(tested, "Refitting")
    ]
    df, labels = np.array([step.df for step in steps]), [term.label for term in terms]
    gains = np.array([step.score() if test == "Rao" else step.gain if step.df else np.nan for step in steps])
    if test == "F" and model.glm:
        dispersion = dispersion_of(model, errors.dispersion or "pearson")
        ratio = gains / df / dispersion
        name = "F values" if type == 3 and not model.is_linear else "F value"
        columns = {"Sum Sq": gains, "Df": df, name: ratio, "Pr(>F)": f_tail(ratio, df, model.df.error)}
        last = {"Sum Sq": dispersion * model.df.error, "Df": model.df.error}
        return _with_residuals(columns, labels, last)
    columns = {"Rao" if test == "Rao" else "LR Chisq": gains / dispersion, "Df": df}
    return as_frame(columns | {"Pr(>Chisq)": chi_square_tail(gains / dispersion, df)}, labels)


def several(models: Sequence[Model], test: str, errors: ErrorChoice) -> pd.DataFrame:
    """Each fit against the one before it."""
    nestings = [nest(first, second) for first, second in pairwise(models)]
    directions = np.array([1 if each.small is first else -1 for each, first in zip(nestings, models, strict=False)])
    df = directions * [each.df for each in nestings]
    labels, residual_df = range(1, len(models) + 1), [model.df.residual for model in models]

    def below(values: Any) -> list[float]:
        return [np.nan, *values]

    def statistics(function: Any, errors: ErrorChoice) -> list[Any]:
        return [function(each.small, each.large, errors) if each.df else None for each in nestings]

    if test == "Wald":
        wald_tests = statistics(nested_tests.wald_test, errors)
        symbol = "F" if models[0].is_linear or errors.cluster is not None else "Chisq"
        values = [wald.statistic if wald else np.nan for wald in wald_tests]
        tails = [wald.p_value if wald else np.nan for wald in wald_tests]
        columns = {
            "Res.Df": residual_df,
            "Df": below(df),
            symbol: below(values),
            f"Pr(>{symbol})": below(tails),
        }
        return as_frame(columns, labels)
    largest = min(models, key=lambda model: model.df.residual)
    gains, scores = directions * [likelihood_ratio(each) for each in nestings], None
    if test == "Rao":
        found = statistics(
            nested_tests.score_test, ErrorChoice(dispersion=1.0) if largest.objective_is_deviance else ErrorChoice()
        )
        scores = directions * [each.statistic if each else np.nan for each in found]
    tests = _test_columns(largest, test, errors, df, gains, scores)
    for place, each in enumerate(nestings):
        if each.is_on_boundary and test:
            tests["Pr(>Chi)"][place] = boundary_tail(abs((gains if scores is None else scores)[place]), each.df)
    if all(model.objective_is_deviance for model in models):
        names = ("Res.Df", "RSS", "Sum of Sq") if largest.is_linear else ("Resid. Df", "Resid. Dev", "Deviance")
        columns = {names[0]: residual_df, names[1]: [objective_of(model, model.solution) for model in models]}
        columns |= {"Df": below(df), names[2]: below(gains)}
    else:
        columns = {
            "#Df": [model.parameter_count for model in models],
            "LogLik": [model.loglik for model in models],
        }
        columns |= {"Df": below(df), "LRT": below(gains)}
    return as_frame(columns | {name: below(values) for name, values in tests.items()}, labels)
