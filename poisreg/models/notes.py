"""What users must be told about a fit. Each note is both a warning and a line of the summary."""

import numpy as np

from poisreg.arrays import Integers
from poisreg.design.block import Block
from poisreg.engine.solution import Separation
from poisreg.errors import counted, listing, warn
from poisreg.models.mixed_notes import random_effect_notes
from poisreg.models.model import Model
from poisreg.predictors import Predictor

_MOST_ESTIMATES_LISTED = 8


def notes(model: Model) -> list[str]:
    separation = model.solution.separation
    return [
        *_convergence_notes(model),
        *_boundary_notes(model),
        *_absorbed_term_notes(model),
        *(_separation_notes(model, separation) if separation else _undetermined_count_notes(model)),
        *_higher_limit_notes(model),
        *_shape_notes(model),
        *random_effect_notes(model),
    ]


def warn_of_notes(model: Model) -> None:
    for note in notes(model):
        warn(note)


def _convergence_notes(model: Model) -> list[str]:
    if model.solution.converged:
        return []
    iterations = len(model.solution.history)
    advice = "Raise Control(maxit=), simplify the model, or give start=."
    if model.random_effects and model.family.is_restricted and iterations < model.control.maxit:
        advice = (
            f"Under the {model.family.link.name} link a group's means can reach the end of their range, where the "
            f"Laplace approximation does not exist. Use the {'logit' if model.family.is_proportion else 'log'} link."
        )
    return [
        f"The fit did not converge in {counted(iterations, 'iteration')}, so its numbers cannot be trusted. {advice}"
    ]


def _boundary_notes(model: Model) -> list[str]:
    if not model.solution.on_boundary:
        return []
    where = "run to infinity" if model.family.allows_infinite_mean else "are at the end of their range"
    return [
        f"The maximum lies on the boundary of what the {model.family.link} link allows: some fitted means {where}. "
        "Standard errors and Wald tests do not hold there; use likelihood-ratio tests and confint(), or another link."
    ]


def _absorbed_term_notes(model: Model) -> list[str]:
    """R is silent on aliased columns. Here the cause is not among the coefficients, where a user would look for it."""
    aliased = model.solution.aliased
    if not (aliased and model.absorbed):
        return []
    involves_levels = aliased.null[model.absorbed.span].astype(bool).sum(axis=0) > 0
    names = model.parameters.names_of(aliased.columns[involves_levels])
    if not names:
        return []
    involves_terms = aliased.null[: model.absorbed.span.start].astype(bool).sum(axis=0) > 1
    factors = listing([factor.label for factor in model.absorbed.factors])
    helpers = " and the earlier terms" if involves_terms[involves_levels].any() else ""
    estimates = "its coefficient is" if len(names) == 1 else "their coefficients are"
    return [
        f"The absorbed factors ({factors}){helpers} explain all of {listing(names)}, so {estimates} NaN. Only what "
        "varies within their levels has an effect of its own. Leave the term out, or absorb less."
    ]


def _separation_notes(model: Model, separation: Separation) -> list[str]:
    design = model.problem.design
    messages = []
    for predictor, span in design.spans.items():
        columns = span.start + design.within(predictor, model.parameters.unbounded)
        if len(columns) and predictor != "dispersion":
            rows = separation.rows_at_limit[predictor]
            if model.absorbed:  # the summary counts the rows of whole levels, unless there are no others
                rows = rows - model.absorbed.rows_in_levels_at_limit or rows
            messages.append(_separation_note(model, predictor, columns, rows))
    return messages


def _separation_note(model: Model, predictor: Predictor, columns: Integers, rows: int) -> str:
    parameters = model.parameters
    values = [
        _limit_text(parameters.estimates[column], parameters.has_open_sign[column]) for column in columns.tolist()
    ]
    pairs = [f"{name} = {value}" for name, value in zip(parameters.names_of(columns), values, strict=True)]
    estimates = listing(pairs, _MOST_ESTIMATES_LISTED)
    terms = listing([term.label for term in parameters.terms if np.isin(term.columns, columns).any()])
    if predictor == "zero" and model.is_inflated:
        return (
            f"The zero-inflation part is at its boundary ({estimates}): {_inflation_at_limit(model)}. These "
            f"coefficients have no Wald test. Simplify the zero part ({terms}), or fit the model without it."
        )
    return (
        f"Separation in {terms}: {counted(rows, 'row')} can be fitted perfectly, so no finite estimate "
        f"exists: {estimates}. These coefficients have no Wald test. The others, the fitted values, "
        "confint() and likelihood-ratio tests are right in the limit."
    )


def _inflation_at_limit(model: Model) -> str:
    def rows_by_side(block: Block) -> tuple[int, int]:
        signs = model.problem.limit_signs(block)["zero"]
        return int(np.count_nonzero(signs < 0)), int(np.count_nonzero(signs > 0))

    never, always = model.frame.blocks.reduce(rows_by_side)
    findings = []
    if never:
        findings.append(f"no excess zeros in {'any row' if never == model.frame.nobs else counted(never, 'row')}")
    if always:
        findings.append(f"nothing but excess zeros in {counted(always, 'row')}")
    return f"there are {', and '.join(findings)}"


def _limit_text(estimate: float, has_open_sign: bool) -> str:
    if np.isnan(estimate):
        return "undetermined"
    return f"{estimate:+} (or the other sign)" if has_open_sign else f"{estimate:+}"


def _undetermined_count_notes(model: Model) -> list[str]:
    """A hurdle's count part sees only the positive rows, so a column can be aliased there alone."""
    aliased = model.solution.aliased
    if not (aliased and model.distribution and model.distribution.is_hurdle):
        return []
    moves = model.problem.design.moves(aliased.null)
    moves_some_row = model.frame.blocks.reduce(
        lambda block: moves(block)["mean"].any(axis=0), width=len(aliased.columns)
    )
    if not moves_some_row.any():
        return []
    names = listing(model.parameters.names_of(aliased.columns[moves_some_row]))
    return [
        f"The positive counts do not determine {names}, which is NaN, as is the fitted mean of any row that "
        "depends on it."
    ]


def _higher_limit_notes(model: Model) -> list[str]:
    higher = model.maxima.higher_limit if model.maxima else None
    if higher is None:
        return []
    return [
        "This fit is the highest finite maximum, but the likelihood is higher still at infinity (log-likelihood "
        f"{-higher.objective / 2:.2f} against {model.loglik:.2f}), where the zero part makes a few rows sure "
        "zeros or frees others of all inflation. The data say little about the zero part: prefer confint() to "
        "its standard errors, or simplify it."
    ]


def _shape_notes(model: Model) -> list[str]:
    parameter = model.distribution.count.shape if model.distribution else None
    if parameter is None:
        return []
    estimate = model.parameters.shape
    assert estimate
    if estimate.is_on_boundary and parameter.boundary:
        return [parameter.boundary.note]
    return [parameter.note_if_vanishing] if estimate.vanishes else []
