"""Dropping and adding single terms, and stepwise selection by AIC."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, listing, suggestion, warn
from poisreg.formula.formula import Formula
from poisreg.formula.syntax import Node, joined
from poisreg.formula.terms import Terms
from poisreg.inference import nested_tests
from poisreg.inference.anova import as_frame, error_df
from poisreg.inference.coefficients import wald_statistic
from poisreg.inference.covariance import ErrorChoice, resolve
from poisreg.inference.nested_tests import likelihood_dispersion
from poisreg.inference.steps import Step, containing, likelihood_gain, model_terms, objective_of
from poisreg.inference.tails import chi_square_tail, f_tail
from poisreg.models.model import Model
from poisreg.models.parameters import Term
from poisreg.models.refitting import refit_without
from poisreg.progress import progress

_MOST_STEPS = 1000


class _Change(NamedTuple):
    label: str
    df: int  # positive for an addition
    objective: float
    statistic: float  # of the score or the Wald test, before any dispersion
    df_error: float  # the denominator's in an F test: of the larger model, or of the errors in a Wald test


def criterion(model: Model, penalty: float) -> float:
    """R's `extractAIC`, which leaves out a linear model's constants, and counts no dispersion."""
    if not (isinstance(penalty, int | float | np.number) and 0 <= penalty < np.inf):
        raise ArgumentError(f"k, the penalty for each parameter, must be a number from 0 up, not {penalty!r}.")
    if model.is_linear:
        return float(
            model.frame.nobs * np.log(model.solution.objective / model.frame.nobs) + penalty * model.parameters.rank
        )
    return model.information_criterion(2) + (penalty - 2) * (
        model.parameters.rank + (model.parameters.shape is not None)
    )


def _table(model: Model, changes: list[_Change], test: str, penalty: float, errors: ErrorChoice) -> pd.DataFrame:
    """R's table: a row for the model as it is, and one for each change."""
    current = objective_of(model, model.solution)
    objectives = np.array([current, *(change.objective for change in changes)])
    signed_df = np.array([0, *(change.df for change in changes)])
    df = _below_current([abs(change.df) for change in changes])
    gains = _below_current([_gain(model, current, change) for change in changes])
    dispersion = model.dispersion if test == "Wald" else likelihood_dispersion(model, errors)
    # The change in -2 log-likelihood. A normal model estimates its variance anew in each fit.
    if model.family.density and model.family.density.is_normal and errors.dispersion is None:
        rises = model.frame.nobs * np.log(objectives / current)
    else:
        rises = (objectives - current) / dispersion
    criteria = criterion(model, penalty) + rises + penalty * signed_df

    columns = {"Df": df}
    if model.is_linear:
        columns |= {"Sum of Sq": gains, "RSS": objectives}
    elif model.objective_is_deviance:
        columns["Deviance"] = objectives
    if model.is_linear or not np.isnan(criteria).all():
        columns["AIC"] = criteria

    statistics = _below_current([change.statistic for change in changes])
    df_error = _below_current([change.df_error for change in changes])
    if test == "F":
        if errors.dispersion is None:
            # R takes the dispersion from the deviance of the larger model of each pair.
            deviances = np.where(signed_df > 0, objectives, current)
            columns |= _f_test(gains / df / (deviances / df_error), df, df_error)
        else:
            columns |= _f_test(gains / df / dispersion, df, error_df(model, errors))
    elif test == "Wald" and np.isfinite(df_error).any():
        columns |= _f_test(statistics / df, df, df_error)
    elif test == "Wald":
        columns |= _chi_square_test("Wald", statistics, df)
    elif test == "Rao":
        columns |= _chi_square_test("Rao score" if dispersion == 1 else "scaled Rao sc.", statistics / dispersion, df)
    elif test == "LRT":
        ratios = np.where(gains > 0, -np.sign(signed_df) * rises, gains)
        if model.is_linear:
            columns["Pr(>Chi)"] = chi_square_tail(ratios, df)
        else:
            columns |= _chi_square_test("LRT" if dispersion == 1 else "scaled dev.", ratios, df)
    return as_frame(columns, ["<none>", *(change.label for change in changes)])


def _below_current(values: list[float]) -> np.ndarray:
    """A column that is empty in the row of the current model."""
    return np.array([np.nan, *values])


def _gain(model: Model, current: float, change: _Change) -> float:
    """How far the objective falls from the smaller model of the pair to the larger."""
    if change.df > 0:
        return likelihood_gain(model, current, change.objective)
    return likelihood_gain(model, change.objective, current) if change.df else 0.0


def _f_test(ratios: np.ndarray, df: np.ndarray, df_error: np.ndarray | float) -> dict[str, np.ndarray]:
    return {"F value": ratios, "Pr(>F)": f_tail(ratios, df, df_error)}


def _chi_square_test(name: str, statistics: np.ndarray, df: np.ndarray) -> dict[str, np.ndarray]:
    return {name: statistics, "Pr(>Chi)": chi_square_tail(statistics, df)}


def _droppable(model: Model) -> list[Term]:
    return [term for term in model_terms(model) if not containing(model, term)]


def _deletions(model: Model, terms: list[Term], test: str, errors: ErrorChoice) -> list[_Change]:
    covariance = resolve(model, errors) if test == "Wald" else None
    df_error = covariance.interval_df if covariance else model.df.error
    changes = []
    for term in progress(terms, "Refitting"):
        step = Step(model, refit_without(model, term.columns), model.solution)
        statistic = step.score() if test == "Rao" else np.nan
        if covariance:
            statistic = wald_statistic(model, covariance, term.columns)[0]
        changes.append(_Change(term.label, -step.df, objective_of(model, step.small), statistic, df_error))
    return changes


def drop1(model: Model, scope: object, test: str, penalty: float, errors: ErrorChoice) -> pd.DataFrame:
    terms = _droppable(model)
    if scope is not None:
        if len(model.frame.columns.terms) > 1:
            known = {term.label: term for term in model_terms(model)}
            asked = list(map(str, np.ravel(np.array(scope, dtype=object))))
        else:
            known = {":".join(sorted(term.key)): term for term in model_terms(model)}
            asked = [":".join(sorted(key)) for key in read_scope(model, scope).terms]
        for label in asked:
            if label not in known:
                raise ArgumentError(f"{label} is not a term of the model.{suggestion(label, known)}")
        terms = [known[label] for label in asked]
    return _table(model, _deletions(model, terms, test, errors), test, penalty, errors)


def read_scope(model: Model, scope: object) -> Terms:
    if isinstance(scope, list | tuple) and all(isinstance(item, str) for item in scope):
        scope = " + ".join(scope) or "1"
    if not isinstance(scope, str):
        raise ArgumentError('scope must be a formula, such as "~ . + x" or "~ .^2", or a list of terms.')
    return model.frame.spec.formula.updated(scope if "~" in scope else f"~ {scope}").parts[0]


def _addable(model: Model, upper: Terms) -> dict[str, Node]:
    present = {frozenset(term.key) for term in model.parameters.terms}
    absent = {frozenset(key): key for key in upper.terms if frozenset(key) not in present}
    keys = [key for variables, key in absent.items() if not any(other < variables for other in absent)]
    return {":".join(key): upper.node(key) for key in keys}


def _changed(model: Model, operator: str, node: Node) -> Formula:
    formula = model.frame.spec.formula
    changed = formula.with_parts([joined(operator, [formula.parts[0].simplified(), node])])
    # Read again from its simplified text, a formula forgets the variables that it no longer uses.
    return changed.with_parts([changed.parts[0].simplified()]) if operator == "-" else changed


def _additions(model: Model, nodes: dict[str, Node], test: str, errors: ErrorChoice) -> list[_Change]:
    changes = []
    for label, node in progress(list(nodes.items()), "Refitting"):
        # Only a full fit knows which rows are at their limit.
        larger = model.fitted_to(
            model.frame.with_formula(_changed(model, "+", node)), is_quick=test not in ("Wald", "F")
        )
        df = larger.parameters.rank - model.parameters.rank
        statistic = np.nan
        df_error = np.nan if test == "Wald" else larger.df.error
        if df and test == "Rao":
            statistic = nested_tests.score_test(model, larger, ErrorChoice(dispersion=1.0)).statistic
        elif df and test == "Wald":
            wald = nested_tests.wald_test(model, larger, errors)
            statistic = wald.statistic
            if wald.symbol == "F":
                statistic *= df
                df_error = wald.df[1]
        objective = objective_of(larger, larger.solution)
        if not larger.solution.converged:
            warn(f"The model with {label} did not converge, so its tests are NaN. Raise Control(maxit=).")
            objective = np.nan
        changes.append(_Change(label, df, objective, statistic, df_error))
    return changes


def add1(model: Model, scope: object, test: str, penalty: float, errors: ErrorChoice) -> pd.DataFrame:
    nodes = _addable(model, read_scope(model, scope))
    if not nodes:
        raise ArgumentError("scope has no terms that the model lacks.")
    return _table(model, _additions(model, nodes, test, errors), test, penalty, errors)


def stepwise(
    model: Model,
    scope: Any,
    direction: str,
    penalty: float,
    show: Callable[[Model, pd.DataFrame | None], None],
) -> Model:
    """`show` gets each model on the way with its table of moves, best first."""
    if not np.isfinite(criterion(model, penalty)):
        raise ArgumentError(
            f"step() needs a finite AIC, and this {model.family.name} fit has none. "
            'Compare terms with drop1(test="F") instead.'
        )
    bounds = scope if isinstance(scope, Mapping) else {"upper": scope}
    if unknown := [key for key in bounds if key not in ("lower", "upper")]:
        raise ArgumentError(f"scope takes the keys lower and upper, not {listing(unknown)}.")
    bounds = {"lower": "1", "upper": "."} | {key: bound for key, bound in bounds.items() if bound is not None}
    lower, upper = (read_scope(model, bound) for bound in bounds.values())
    fixed = {frozenset(key) for key in lower.terms}
    if not fixed <= {frozenset(term.key) for term in model.parameters.terms}:
        raise ArgumentError("The lower scope has terms that the model lacks.")
    for _ in range(_MOST_STEPS):
        own = model.frame.spec.formula.parts[0]
        terms = [term for term in _droppable(model) if frozenset(term.key) not in fixed and direction != "forward"]
        nodes = _addable(model, upper) if direction != "backward" else {}
        moves = {f"- {term.label}": ("-", own.node(term.key)) for term in terms}
        moves |= {f"+ {label}": ("+", node) for label, node in nodes.items()}
        changes = _deletions(model, terms, "", ErrorChoice())
        # As in R, a term that adds no column goes first, with no table.
        idle = [f"- {change.label}" for change in changes if not change.df]
        table = None
        if moves and not idle:
            changes += _additions(model, nodes, "", ErrorChoice())
            named = [change._replace(label=label) for change, label in zip(changes, moves, strict=True) if change.df]
            table = _table(model, named, "", penalty, ErrorChoice()).sort_values("AIC", kind="stable")
        show(model, table)
        best = idle[-1] if idle else "<none>" if table is None else table.index[0]
        if best == "<none>":
            break
        following = model.fitted_to(model.frame.with_formula(_changed(model, *moves[best])))
        if criterion(following, penalty) >= criterion(model, penalty) + 1e-7:
            break
        model = following
    return model
