"""Dropping and adding single terms, as R's `drop1` and `add1`, and stepwise selection by AIC, as its `step`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.errors import ArgumentError, FormulaError, listing, suggestion, warn
from poisreg.formula.formula import Formula
from poisreg.formula.syntax import Node, joined
from poisreg.formula.terms import Terms
from poisreg.inference import nested_tests
from poisreg.inference.anova import TableColumns, as_frame, below_first_row
from poisreg.inference.coefficients import wald_statistic
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.nesting import nest
from poisreg.inference.submodels import (
    NO_TEST,
    SubmodelPair,
    df_of_dispersion,
    estimates_variance_anew,
    fall_in_objective,
    likelihood_dispersion,
    printed_objective,
    terms_containing,
)
from poisreg.inference.tails import chi_square_tail, f_tail
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.models.refitting import refit_without
from poisreg.progress import progress

_CURRENT = "<none>"  # R's label for the row of the model as it is
_MOST_STEPS = 1000  # as in R
_SAME_CRITERION = 1e-7  # R's allowance for a step that leaves AIC as it is
_MODEL_ERRORS = ErrorChoice(vcov="model")


class _Candidate(NamedTuple):
    """The model with one term more, or one fewer."""

    label: str
    df: int  # positive for an addition
    objective: float
    statistic: float  # of the score or the Wald test, before any dispersion
    df_error: float  # the denominator's in an F test: of the larger model, or of the errors in a Wald test


def drop1(model: Model, scope: object, test: str, penalty: float, errors: ErrorChoice) -> pd.DataFrame:
    return _table(model, _deletions(model, terms_to_drop(model, scope), test, errors), test, penalty, errors)


def terms_to_drop(model: Model, scope: object) -> list[Term]:
    return _droppable(model) if scope is None else _terms_named(model, scope)


def add1(model: Model, scope: object, test: str, penalty: float, errors: ErrorChoice) -> pd.DataFrame:
    terms = _addable(model, _read_scope(model, scope))
    if not terms:
        raise ArgumentError("scope has no terms that the model lacks.")
    return _table(model, _additions(model, terms, test, errors), test, penalty, errors)


def criterion(model: Model, penalty: float) -> float:
    """R's `extractAIC`, which leaves out a linear model's constants, and gives a dispersion no penalty but 2."""
    if not (isinstance(penalty, int | float | np.number) and 0 <= penalty < np.inf):
        raise ArgumentError(f"k, the penalty for each parameter, must be a number from 0 up, not {penalty!r}.")
    parameters = model.parameters
    if model.is_linear:
        nobs = model.frame.nobs
        return float(nobs * np.log(model.solution.objective / nobs) + penalty * parameters.rank)
    if model.random_effects:
        return model.information_criterion(penalty)
    penalised = parameters.rank + (1 if parameters.shape else 0)
    return model.information_criterion(2) + (penalty - 2) * penalised


def stepwise(
    model: Model, scope: object, direction: str, penalty: float, show: Callable[[Model, pd.DataFrame | None], None]
) -> Model:
    """`show` gets each model on the way with its table of moves, best first."""
    if not np.isfinite(criterion(model, penalty)):
        raise ArgumentError(
            f"step() needs a finite AIC, and this {model.family.name} fit has none. "
            'Compare terms with drop1(test="F") instead.'
        )
    lower, upper = _read_bounds(model, scope)
    required = {frozenset(key) for key in lower.terms}
    if not required <= {frozenset(term.key) for term in model.parameters.terms}:
        raise ArgumentError("The lower scope has terms that the model lacks.")

    for _ in range(_MOST_STEPS):
        to_drop = []
        if direction != "forward":
            to_drop = [term for term in _droppable(model) if frozenset(term.key) not in required]
        to_add = {} if direction == "backward" else _addable(model, upper)
        table, formula = _best_move(model, to_drop, to_add, penalty)
        show(model, table)
        if formula is None:
            break
        following = model.fitted_to(model.frame.with_formula(formula))
        if criterion(following, penalty) >= criterion(model, penalty) + _SAME_CRITERION:
            break
        model = following
    return model


def _best_move(
    model: Model, to_drop: list[Term], to_add: dict[str, Node], penalty: float
) -> tuple[pd.DataFrame | None, Formula | None]:
    """The table of moves, and the formula after the best of them; None if it is best to stay."""
    deletions = _deletions(model, to_drop, NO_TEST, _MODEL_ERRORS)
    # As in R, a term that adds no column goes first, with no table.
    idle = [term for term, deletion in zip(to_drop, deletions, strict=True) if not deletion.df]
    if idle:
        return None, _formula_without(model, idle[-1])
    if not (to_drop or to_add):
        return None, None

    additions = _additions(model, to_add, NO_TEST, _MODEL_ERRORS)
    moves = [deletion._replace(label=f"- {deletion.label}") for deletion in deletions]
    moves += [addition._replace(label=f"+ {addition.label}") for addition in additions if addition.df]
    table = _table(model, moves, NO_TEST, penalty, _MODEL_ERRORS).sort_values("AIC", kind="stable")
    best = table.index[0]
    if best == _CURRENT:
        return table, None
    sign, _, label = best.partition(" ")
    if sign == "+":
        return table, _formula_with(model, to_add[label])
    return table, _formula_without(model, next(term for term in to_drop if term.label == label))


# Which terms may go or come


def _read_scope(model: Model, scope: object) -> Terms:
    if isinstance(scope, list | tuple) and all(isinstance(item, str) for item in scope):
        scope = " + ".join(scope) or "1"
    if not isinstance(scope, str):
        raise ArgumentError('scope must be a formula, such as "~ . + x" or "~ .^2", or a list of terms.')
    formula = model.frame.spec.formula
    terms = formula.updated(scope if "~" in scope else f"~ {scope}").parts[0]
    for term in terms.random:
        if term.key not in [present.key for present in formula.random_terms]:
            raise FormulaError(
                f"{term.node} is a random effect, and a scope has only fixed terms. Fit it with glmer() or lmer(), "
                "and compare the fits with anova()."
            )
    return terms


def _read_bounds(model: Model, scope: object) -> tuple[Terms, Terms]:
    """The smallest and the largest model of a stepwise search."""
    bounds = scope if isinstance(scope, Mapping) else {"upper": scope}
    if unknown := [key for key in bounds if key not in ("lower", "upper")]:
        raise ArgumentError(f"scope takes the keys lower and upper, not {listing(unknown)}.")
    lower = bounds.get("lower")
    upper = bounds.get("upper")
    return _read_scope(model, "1" if lower is None else lower), _read_scope(model, "." if upper is None else upper)


def _terms_named(model: Model, scope: object) -> list[Term]:
    if "zero" in model.frame.columns.terms:  # a scope has one part, so these go by their printed labels
        term_named = {term.label: term for term in model.parameters.effect_terms}
        names = [str(name) for name in np.ravel(np.array(scope, dtype=object))]
    else:
        term_named = {":".join(sorted(term.key)): term for term in model.parameters.effect_terms}
        names = [":".join(sorted(key)) for key in _read_scope(model, scope).terms]
    for name in names:
        if name not in term_named:
            raise ArgumentError(f"{name} is not a term of the model.{suggestion(name, term_named)}")
    return [term_named[name] for name in names]


def _droppable(model: Model) -> list[Term]:
    """The terms that no other contains."""
    return [term for term in model.parameters.effect_terms if not terms_containing(model, term)]


def _addable(model: Model, upper: Terms) -> dict[str, Node]:
    """By label, the terms of `upper` that the model lacks, and whose lower-order terms it has."""
    present = {frozenset(term.key) for term in model.parameters.terms}
    absent = [key for key in upper.terms if frozenset(key) not in present]
    ready = [key for key in absent if not any(set(other) < set(key) for other in absent)]
    return {":".join(key): upper.node(key) for key in ready}


def _formula_with(model: Model, term: Node) -> Formula:
    formula = model.frame.spec.formula
    return formula.with_parts([joined("+", [formula.parts[0].simplified(), term])])


def _formula_without(model: Model, term: Term) -> Formula:
    formula = model.frame.spec.formula
    terms = formula.parts[0]
    smaller = formula.with_parts([joined("-", [terms.simplified(), terms.node(term.key)])])
    # Read again from its simplified text, a formula forgets the variables that it no longer uses.
    return smaller.with_parts([smaller.parts[0].simplified()])


# Fitting the candidates


def _deletions(model: Model, terms: list[Term], test: str, errors: ErrorChoice) -> list[_Candidate]:
    covariance = chosen_covariance(model, errors) if test == "Wald" else None
    df_error = covariance.interval_df if covariance else model.df.error
    candidates = []
    for term in progress(terms, "Refitting"):
        pair = SubmodelPair(model, refit_without(model, term.columns), model.solution)
        statistic = np.nan
        if test == "Rao":
            statistic = pair.score_statistic
        elif covariance:
            statistic = wald_statistic(model, covariance, term.columns).value
        candidates.append(_Candidate(term.label, -pair.df, printed_objective(model, pair.small), statistic, df_error))
    return candidates


def _additions(model: Model, terms: dict[str, Node], test: str, errors: ErrorChoice) -> list[_Candidate]:
    candidates = []
    for label, term in progress(list(terms.items()), "Refitting"):
        # Only a full fit knows which rows are at their limit.
        larger = model.fitted_to(
            model.frame.with_formula(_formula_with(model, term)), is_quick=test not in ("Wald", "F")
        )
        df = larger.parameters.rank - model.parameters.rank
        statistic = np.nan
        df_error = np.nan if test == "Wald" else larger.df.error
        if df and test == "Rao":
            statistic = nested_tests.unscaled_score(nest(model, larger))
        elif df and test == "Wald":
            wald = nested_tests.wald_test(model, larger, errors)
            statistic = wald.statistic
            if isinstance(wald.df, tuple):  # an F test
                statistic *= df
                _, df_error = wald.df
        objective = printed_objective(larger, larger.solution)
        if not larger.solution.converged:
            warn(f"The model with {label} did not converge, so its tests are NaN. Raise Control(maxit=).")
            objective = np.nan
        candidates.append(_Candidate(label, df, objective, statistic, df_error))
    return candidates


# R's table


def _table(model: Model, candidates: list[_Candidate], test: str, penalty: float, errors: ErrorChoice) -> pd.DataFrame:
    """A row for the model as it is, and one for each candidate."""
    current = printed_objective(model, model.solution)
    objectives = np.array([current, *(candidate.objective for candidate in candidates)])
    added_df = np.array([0, *(candidate.df for candidate in candidates)])
    df = below_first_row(abs(candidate.df) for candidate in candidates)
    falls = below_first_row(_fall_to_larger(model, current, candidate) for candidate in candidates)
    compares_likelihoods = not (test == "Wald" or (test == NO_TEST and errors.is_robust))
    dispersion = likelihood_dispersion(model, errors) if compares_likelihoods else model.dispersion
    # The changes in -2 log-likelihood.
    if estimates_variance_anew(model, errors):
        changes = model.frame.nobs * np.log(objectives / current)
    else:
        changes = (objectives - current) / dispersion
    criteria = criterion(model, penalty) + changes + penalty * added_df

    columns = {"Df": df}
    if model.is_linear:
        columns |= {"Sum of Sq": falls, "RSS": objectives}
    elif model.objective_is_deviance:
        columns["Deviance"] = objectives
    if model.is_linear or not np.isnan(criteria).all():
        columns["AIC"] = criteria

    statistics = below_first_row(candidate.statistic for candidate in candidates)
    df_error = below_first_row(candidate.df_error for candidate in candidates)
    if test == "F" and errors.dispersion is None:
        # R takes the dispersion from the deviance of the larger model of each pair.
        deviances = np.where(added_df > 0, objectives, current)
        columns |= _f_test(falls / df / (deviances / df_error), df, df_error)
    elif test == "F":
        columns |= _f_test(falls / df / dispersion, df, df_of_dispersion(model, errors))
    elif test == "Wald" and np.isfinite(df_error).any():
        columns |= _f_test(statistics / df, df, df_error)
    elif test == "Wald":
        columns |= _chi_square_test("Wald", statistics, df)
    elif test == "Rao":
        columns |= _chi_square_test("Rao score" if dispersion == 1 else "scaled Rao sc.", statistics / dispersion, df)
    elif test == "LRT":
        ratios = np.where(falls > 0, -np.sign(added_df) * changes, falls)
        if model.is_linear:
            columns["Pr(>Chi)"] = chi_square_tail(ratios, df)
        else:
            columns |= _chi_square_test("LRT" if dispersion == 1 else "scaled dev.", ratios, df)
    return as_frame(columns, [_CURRENT, *(candidate.label for candidate in candidates)])


def _fall_to_larger(model: Model, current: float, candidate: _Candidate) -> float:
    """How far the objective falls from the smaller model of the pair to the larger."""
    if candidate.df > 0:
        return fall_in_objective(model, current, candidate.objective)
    return fall_in_objective(model, candidate.objective, current) if candidate.df else 0.0


def _f_test(ratios: Floats, df: Floats, df_error: Floats | float) -> TableColumns:
    return {"F value": ratios, "Pr(>F)": f_tail(ratios, df, df_error)}


def _chi_square_test(name: str, statistics: Floats, df: Floats) -> TableColumns:
    return {name: statistics, "Pr(>Chi)": chi_square_tail(statistics, df)}
