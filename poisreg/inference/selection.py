"""Dropping and adding single terms, and stepwise selection by AIC."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, listing, suggestion
from poisreg.families.densities import Normal
from poisreg.fitting.model import Model, Term
from poisreg.formula.formula import Formula
from poisreg.formula.syntax import Node, joined
from poisreg.formula.terms import Terms
from poisreg.inference import nested_tests
from poisreg.inference.anova import error_df, frame
from poisreg.inference.coefficients import wald_statistic
from poisreg.inference.covariance import resolve
from poisreg.inference.laws import chi_square_tail, f_tail
from poisreg.inference.nested_tests import likelihood_dispersion
from poisreg.inference.steps import Step, containing, has_deviance, model_terms, objective_of, without_noise
from poisreg.progress import progress

Options = Mapping[str, Any]
_MOST_STEPS = 1000


class _Change(NamedTuple):
    label: str
    df: int  # positive for an addition
    objective: float
    statistic: float  # of the score or the Wald test, before any dispersion


def criterion(model: Model, penalty: float) -> float:
    """R's `extractAIC`, which leaves out a linear model's constants, and counts no dispersion."""
    if not (isinstance(penalty, Real) and 0 <= penalty < np.inf):
        raise ArgumentError(f"k, the penalty for each parameter, must be a number from 0 up, not {penalty!r}.")
    if model.is_linear:
        return float(model.nobs * np.log(model.objective / model.nobs) + penalty * model.rank)
    return model.criterion(2) + (penalty - 2) * (model.rank + (model.theta is not None))


def _table(model: Model, changes: list[_Change], test: str, penalty: float, options: Options) -> pd.DataFrame:
    joint = model.joint
    own = objective_of(joint, joint.solution)
    labels = ["<none>", *(change.label for change in changes)]
    signed_df, objectives, statistics = np.array([(0, own, np.nan), *(change[1:] for change in changes)]).T
    df = np.append(np.nan, np.abs(signed_df[1:]))
    gains = np.array([without_noise(abs(objective - own), own) for objective in objectives]) * (df / df)
    dispersion = model.dispersion if test == "Wald" else likelihood_dispersion(model, options)
    if isinstance(model.family.density, Normal) and options.get("dispersion") is None:
        rises = model.nobs * np.log(objectives / own)
    else:
        rises = (objectives - own) / dispersion
    criteria = criterion(model, penalty) + rises + penalty * signed_df
    if model.is_linear:
        columns = {"Df": df, "Sum of Sq": np.where(df == 0, 0, gains), "RSS": objectives, "AIC": criteria}
    else:
        columns = {"Df": df} | ({"Deviance": objectives} if has_deviance(model) else {})
        columns |= {} if np.isnan(criteria).all() else {"AIC": criteria}
    if test == "F":
        residual_df = error_df(model, options)
        if options.get("dispersion") is None:
            # R takes the dispersion from the deviance of the larger model of each pair.
            residual_df = model.df_residual - np.maximum(signed_df, 0)
            dispersion = np.minimum(objectives, own) / residual_df
        ratio = gains / df / dispersion
        columns |= {"F value": ratio, "Pr(>F)": f_tail(ratio, df, residual_df)}
    elif test:
        scaled = dispersion != 1
        name, values = {
            "LRT": (
                "scaled dev." if scaled else "LRT",
                np.where(df == 0, 0, np.abs(rises) * (gains > 0) * (df / df)),
            ),
            "Rao": ("scaled Rao sc." if scaled else "Rao score", statistics / dispersion),
            "Wald": ("Wald", statistics),
        }[test]
        columns |= {} if model.is_linear and test == "LRT" else {name: values}
        columns |= {"Pr(>Chi)": chi_square_tail(values, df)}
    return frame(columns, labels)


def _droppable(model: Model) -> list[Term]:
    return [term for term in model_terms(model) if not containing(model, term)]


def _deletions(model: Model, terms: list[Term], test: str, options: Options) -> list[_Change]:
    joint, covariance, changes = model.joint, resolve(model, options) if test == "Wald" else None, []
    for term in progress(terms, "Refitting"):
        step = Step(joint, joint.refit(term.columns), joint.solution)
        statistic = step.score() if test == "Rao" else np.nan
        if covariance:
            statistic = wald_statistic(model, covariance, term.columns)[0]
        changes.append(_Change(term.label, -step.df, objective_of(joint, step.small), statistic))
    return changes


def drop1(model: Model, scope: object, test: str, penalty: float, options: Options) -> pd.DataFrame:
    terms = _droppable(model)
    if scope is not None:
        if len(model.part_spans) > 1:
            known = {term.label: term for term in model_terms(model)}
            asked = list(map(str, np.ravel(np.array(scope, dtype=object))))
        else:
            known = {":".join(sorted(term.key)): term for term in model_terms(model)}
            asked = [":".join(sorted(key)) for key in read_scope(model, scope).terms]
        for label in asked:
            if label not in known:
                raise ArgumentError(f"{label} is not a term of the model.{suggestion(label, known)}")
        terms = [known[label] for label in asked]
    return _table(model, _deletions(model, terms, test, options), test, penalty, options)


def read_scope(model: Model, scope: object) -> Terms:
    if isinstance(scope, list | tuple) and all(isinstance(item, str) for item in scope):
        scope = " + ".join(scope) or "1"
    if not isinstance(scope, str):
        raise ArgumentError('scope must be a formula, such as "~ . + x" or "~ .^2", or a list of terms.')
    return model.sample.recipe.formula.updated(scope if "~" in scope else f"~ {scope}").parts[0]


def _addable(model: Model, upper: Terms) -> dict[str, Node]:
    present = {frozenset(term.key) for term in model.terms}
    absent = {frozenset(key): key for key in upper.terms if frozenset(key) not in present}
    keys = [key for variables, key in absent.items() if not any(other < variables for other in absent)]
    return {":".join(key): upper.node(key) for key in keys}


def _changed(model: Model, operator: str, node: Node) -> Formula:
    formula = model.sample.recipe.formula
    changed = formula.with_parts([joined(operator, [formula.parts[0].simplified(), node])])
    # Read again from its simplified text, a formula forgets the variables that it no longer uses.
    return changed.with_parts([changed.parts[0].simplified()]) if operator == "-" else changed


def _additions(model: Model, nodes: dict[str, Node], test: str, options: Options) -> list[_Change]:
    changes = []
    for label, node in progress(list(nodes.items()), "Refitting"):
        larger = model.fitted_to(model.sample.with_formula(_changed(model, "+", node)), quick=test != "Wald")
        df, statistic = larger.rank - model.rank, np.nan
        if df and test == "Rao":
            statistic = nested_tests.score_test(model, larger, {"dispersion": 1.0}).statistic
        elif df and test == "Wald":
            statistic = nested_tests.wald_test(model, larger, options).statistic * (df if model.is_linear else 1)
        changes.append(_Change(label, df, objective_of(larger.joint, larger.joint.solution), statistic))
    return changes


def add1(model: Model, scope: object, test: str, penalty: float, options: Options) -> pd.DataFrame:
    nodes = _addable(model, read_scope(model, scope))
    if not nodes:
        raise ArgumentError("scope has no terms that the model lacks.")
    return _table(model, _additions(model, nodes, test, options), test, penalty, options)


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
    if not fixed <= {frozenset(term.key) for term in model.terms}:
        raise ArgumentError("The lower scope has terms that the model lacks.")
    for _ in range(_MOST_STEPS):
        own = model.sample.recipe.formula.parts[0]
        terms = [term for term in _droppable(model) if frozenset(term.key) not in fixed and direction != "forward"]
        nodes = _addable(model, upper) if direction != "backward" else {}
        moves = {f"- {term.label}": ("-", own.node(term.key)) for term in terms}
        moves |= {f"+ {label}": ("+", node) for label, node in nodes.items()}
        changes = _deletions(model, terms, "", {})
        # As in R, a term that adds no column goes first, with no table.
        idle = [f"- {change.label}" for change in changes if not change.df]
        table = None
        if moves and not idle:
            changes += _additions(model, nodes, "", {})
            named = [change._replace(label=label) for change, label in zip(changes, moves, strict=True) if change.df]
            table = _table(model, named, "", penalty, {}).sort_values("AIC", kind="stable")
        show(model, table)
        best = idle[-1] if idle else "<none>" if table is None else table.index[0]
        if best == "<none>":
            break
        following = model.fitted_to(model.sample.with_formula(_changed(model, *moves[best])))
        if criterion(following, penalty) >= criterion(model, penalty) + 1e-7:
            break
        model = following
    return model
