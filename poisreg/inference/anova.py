"""Tables of deviance or variance, with the columns of R's `anova` and car's `Anova`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.engine.solution import Solution
from poisreg.errors import ArgumentError
from poisreg.inference import nested_tests
from poisreg.inference.coefficients import wald_statistic
from poisreg.inference.covariance import dispersion_of
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.nesting import Nesting, nest
from poisreg.inference.submodels import (
    NO_TEST,
    SubmodelPair,
    df_of_dispersion,
    likelihood_dispersion,
    printed_objective,
    terms_containing,
)
from poisreg.inference.tails import chi_bar_square_tail, chi_square_tail, f_tail
from poisreg.models.model import Model
from poisreg.models.parameters import Term, columns_of
from poisreg.models.refitting import refit_without
from poisreg.progress import progress

TableColumns = dict[str, Floats]


class _TestedTerm(NamedTuple):
    term: Term
    set_aside: list[Term]  # the terms that both models of the comparison lack


class _Comparisons(NamedTuple):
    """For each row of a table, the change from one model to the next. It is negative where the next is smaller."""

    df: Floats
    likelihood_ratios: Floats  # this and the next at a dispersion of 1
    scores: Floats  # empty unless the test is Rao's


def as_frame(columns: Mapping[str, Floats], labels: Sequence[object]) -> pd.DataFrame:
    values = np.array(list(columns.values()), dtype=float).reshape(len(columns), len(labels))
    return pd.DataFrame(values.T, list(labels), list(columns))


def below_first_row(values: Iterable[float]) -> Floats:
    """A column that is empty in the first row, which has nothing to be compared with."""
    return np.array([np.nan, *values])


def default_test(model: Model, type: int, errors: ErrorChoice) -> str:
    if model.random_effects:
        return "LRT"
    has_estimated_dispersion = model.family.estimates_dispersion and df_of_dispersion(model, errors) < np.inf
    if model.is_linear or (type == 1 and has_estimated_dispersion):
        return "F" if model.family.has_default_test else NO_TEST
    return "LRT"


def sequential(model: Model, test: str, errors: ErrorChoice) -> pd.DataFrame:
    """Type 1, which adds the terms in their order."""
    terms = model.parameters.effect_terms
    if test == "Wald":
        return _wald_table(model, errors, [_TestedTerm(term, terms[place + 1 :]) for place, term in enumerate(terms)])

    solutions: list[Solution] = []
    for included in progress(range(len(terms) + 1), "Refitting"):
        start = solutions[-1].beta if solutions and not model.solution.separation else None
        solutions.append(refit_without(model, columns_of(terms[included:]), start))
    pairs = [SubmodelPair(model, small, large) for small, large in pairwise(solutions)]
    comparisons = _Comparisons(
        df=np.array([pair.df for pair in pairs], dtype=float),
        likelihood_ratios=np.array([pair.likelihood_ratio for pair in pairs]),
        scores=np.array([pair.score_statistic for pair in pairs] if test == "Rao" else []),
    )
    tests = _test_columns(model, test, errors, comparisons)
    labels = [term.label for term in terms]
    if model.is_linear:
        return _variance_table(model, comparisons, tests, labels)

    parameters = model.parameters
    ranks = np.array([parameters.rank_of(solution) for solution in solutions], dtype=float)
    fall_name, objective_name = ("Deviance", "Resid. Dev") if model.objective_is_deviance else ("LRT", "-2 logLik")
    columns = {
        "Df": below_first_row(comparisons.df),
        fall_name: below_first_row(comparisons.likelihood_ratios),
        "Resid. Df": model.df.residual + parameters.rank - ranks,
        objective_name: np.array([printed_objective(model, solution) for solution in solutions]),
    }
    columns |= {name: below_first_row(values) for name, values in tests.items()}
    return as_frame(columns, ["(absorbed)" if model.absorbed else "NULL", *labels])


def _variance_table(model: Model, comparisons: _Comparisons, tests: TableColumns, labels: list[str]) -> pd.DataFrame:
    df, sums_of_squares, _ = comparisons
    columns = {"Df": df, "Sum Sq": sums_of_squares, "Mean Sq": sums_of_squares / df}
    columns |= {"F value" if name == "F" else name: values for name, values in tests.items()}
    residuals = {
        "Df": model.df.residual,
        "Sum Sq": printed_objective(model, model.solution),
        "Mean Sq": model.dispersion,
    }
    table = _with_residuals(columns, labels, residuals)
    # R leaves out a term whose columns are all aliased.
    return table if df.all() else table.loc[np.append(df > 0, True)]


def marginal(model: Model, type: int, test: str, errors: ErrorChoice) -> pd.DataFrame:
    """Type 2 tests each term after all that do not contain it, and type 3 after all others."""
    tests_intercept = type == 3 and (test == "Wald" or model.is_linear)
    terms = model.parameters.terms if tests_intercept else model.parameters.effect_terms
    if not terms:
        raise ArgumentError("The model has no terms to test.")
    tested = [_TestedTerm(term, terms_containing(model, term) if type == 2 else []) for term in terms]
    if test == "Wald":
        return _wald_table(model, errors, tested)

    dispersion = likelihood_dispersion(model, errors)
    df = np.zeros(len(tested))
    statistics = np.full(len(tested), np.nan)
    for row, (term, set_aside) in enumerate(progress(tested, "Refitting")):
        small = refit_without(model, columns_of([term, *set_aside]))
        pair = SubmodelPair(model, small, refit_without(model, columns_of(set_aside)))
        df[row] = pair.df
        if pair.df:
            statistics[row] = pair.score_statistic if test == "Rao" else pair.likelihood_ratio
    labels = [term.label for term in terms]

    if test == "F":
        # As in car, even a Poisson model's F test estimates the dispersion.
        dispersion = dispersion_of(model, errors.dispersion or "pearson")
        ratios = statistics / df / dispersion
        name = "F values" if type == 3 and not model.is_linear else "F value"
        columns = {"Sum Sq": statistics, "Df": df, name: ratios, "Pr(>F)": f_tail(ratios, df, model.df.error)}
        return _with_residuals(columns, labels, {"Sum Sq": dispersion * model.df.error, "Df": model.df.error})
    scaled = statistics / dispersion
    name = "Rao" if test == "Rao" else "LR Chisq"
    return as_frame({name: scaled, "Df": df, "Pr(>Chisq)": chi_square_tail(scaled, df)}, labels)


def _wald_table(model: Model, errors: ErrorChoice, tested: list[_TestedTerm]) -> pd.DataFrame:
    """Each term's statistic is what it adds to that of the terms which are set aside with it."""
    covariance = chosen_covariance(model, errors)
    df = np.zeros(len(tested))
    statistics = np.full(len(tested), np.nan)
    for row, (term, set_aside) in enumerate(tested):
        with_term = wald_statistic(model, covariance, columns_of([term, *set_aside]))
        without_term = wald_statistic(model, covariance, columns_of(set_aside))
        df[row] = with_term.df - without_term.df
        if df[row]:
            statistics[row] = with_term.value - without_term.value
    labels = [term.label for term, _ in tested]
    if covariance.interval_df < np.inf:
        ratios = statistics / df
        columns = {"Df": df, "F": ratios, "Pr(>F)": f_tail(ratios, df, covariance.interval_df)}
        return _with_residuals(columns, labels, {"Df": covariance.interval_df})
    return as_frame({"Df": df, "Chisq": statistics, "Pr(>Chisq)": chi_square_tail(statistics, df)}, labels)


def several(models: Sequence[Model], test: str, errors: ErrorChoice) -> pd.DataFrame:
    """Each fit against the one before it."""
    nestings = [nest(first, second) for first, second in pairwise(models)]
    is_growing = [nesting.small is first for nesting, first in zip(nestings, models, strict=False)]
    signs = np.where(is_growing, 1.0, -1.0)
    df = signs * [nesting.df for nesting in nestings]
    residual_df = np.array([model.df.residual for model in models], dtype=float)
    labels = range(1, len(models) + 1)
    if test == "Wald":
        return as_frame({"Res.Df": residual_df, "Df": below_first_row(df)} | _wald_columns(nestings, errors), labels)

    largest = min(models, key=lambda model: model.df.residual)
    comparisons = _Comparisons(
        df=df,
        likelihood_ratios=signs * [nested_tests.likelihood_ratio(nesting) for nesting in nestings],
        scores=signs * [nested_tests.unscaled_score(nesting) for nesting in nestings] if test == "Rao" else np.empty(0),
    )
    tests = _test_columns(largest, test, errors, comparisons)
    statistics = comparisons.scores if test == "Rao" else comparisons.likelihood_ratios
    for row, nesting in enumerate(nestings):
        if nesting.boundary_count and test != NO_TEST:
            tests["Pr(>Chi)"][row] = chi_bar_square_tail(abs(statistics[row]), nesting.df)

    if any(model.random_effects for model in models):
        changes = {"Chisq": np.abs(comparisons.likelihood_ratios), "Df": np.abs(df)}
        if test != NO_TEST:
            changes["Pr(>Chisq)"] = tests["Pr(>Chi)"]
        return as_frame(
            _likelihoods(models) | {name: below_first_row(values) for name, values in changes.items()}, labels
        )

    objectives = np.array([printed_objective(model, model.solution) for model in models])
    if largest.is_linear:
        columns = {"Res.Df": residual_df, "RSS": objectives}
        fall_name = "Sum of Sq"
    elif all(model.objective_is_deviance for model in models):
        columns = {"Resid. Df": residual_df, "Resid. Dev": objectives}
        fall_name = "Deviance"
    else:
        columns = {
            "#Df": np.array([model.parameter_count for model in models], dtype=float),
            "LogLik": np.array([model.loglik for model in models]),
        }
        fall_name = "LRT"
    changes = {"Df": df, fall_name: comparisons.likelihood_ratios} | tests
    return as_frame(columns | {name: below_first_row(values) for name, values in changes.items()}, labels)


def _likelihoods(models: Sequence[Model]) -> TableColumns:
    """The first columns of lme4's comparison."""
    return {
        "npar": np.array([model.parameter_count for model in models], dtype=float),
        "AIC": np.array([model.information_criterion(2) for model in models]),
        "BIC": np.array([model.information_criterion(np.log(model.frame.nobs)) for model in models]),
        "logLik": np.array([model.loglik for model in models]),
        "-2*log(L)": np.array([-2 * model.loglik for model in models]),
    }


def _wald_columns(nestings: list[Nesting], errors: ErrorChoice) -> TableColumns:
    tests = [nested_tests.wald_test_of(nesting, errors) if nesting.df else None for nesting in nestings]
    is_f = (
        nestings[0].large.is_linear or errors.cluster is not None or any(test and test.symbol == "F" for test in tests)
    )
    symbol = "F" if is_f else "Chisq"
    return {
        symbol: below_first_row(test.statistic if test else np.nan for test in tests),
        f"Pr(>{symbol})": below_first_row(test.p_value if test else np.nan for test in tests),
    }


def _test_columns(model: Model, test: str, errors: ErrorChoice, comparisons: _Comparisons) -> TableColumns:
    dispersion = likelihood_dispersion(model, errors)
    df = np.abs(comparisons.df)
    signs = np.sign(comparisons.df)
    if test == "F":
        ratios = np.where(df > 0, comparisons.likelihood_ratios / comparisons.df / dispersion, np.nan)
        return {"F": ratios, "Pr(>F)": f_tail(ratios, df, df_of_dispersion(model, errors))}
    if test == "Rao":
        return {"Rao": comparisons.scores, "Pr(>Chi)": chi_square_tail(signs * comparisons.scores / dispersion, df)}
    if test == "LRT":
        return {"Pr(>Chi)": chi_square_tail(signs * comparisons.likelihood_ratios / dispersion, df)}
    return {}


def _with_residuals(columns: TableColumns, labels: list[str], residuals: Mapping[str, float]) -> pd.DataFrame:
    """The table with a last row for the residuals."""
    whole = {name: np.append(values, residuals.get(name, np.nan)) for name, values in columns.items()}
    return as_frame(whole, [*labels, "Residuals"])
