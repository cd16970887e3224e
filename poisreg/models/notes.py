"""What users must be told about a fit. Each note is both a warning and a line of the summary."""

import numpy as np

from poisreg.errors import counted, listing, warn
from poisreg.families.infinite_mean import allows_infinite_mean
from poisreg.models.counts import CountModel
from poisreg.models.model import Model


def notes(model: Model) -> list[str]:
    solution, found = model.solution, []
    if not solution.converged:
        found.append(
            f"The fit did not converge in {counted(len(model.joint.solution.path), 'iteration')}, so its numbers "
            "cannot be trusted. Raise Control(maxit=), simplify the model, or give start=."
        )
    if solution.on_boundary:
        where = "run to infinity" if allows_infinite_mean(model.family) else "are at the end of their range"
        found.append(
            f"The maximum lies on the boundary of what the {model.family.link} link allows: some fitted means "
            f"{where}. Standard errors and Wald tests do not hold there; use "
            "likelihood-ratio tests and confint(), or another link."
        )
    if solution.limit:
        found += _limit_notes(model, solution.limit.rows)
    elif unknown := _unknown_counts(model):
        found.append(
            f"The positive counts do not determine {listing(unknown)}, which is NaN, as is the fitted mean of any "
            "row that depends on it."
        )
    if isinstance(model, CountModel) and model.maxima and (higher := model.maxima.higher_limit):
        found.append(
            "This fit is the highest finite maximum, but the likelihood is higher still at infinity (log-likelihood "
            f"{-higher.objective / 2:.2f} against {model.loglik:.2f}), where the zero part makes a few rows sure "
            "zeros or frees others of all inflation. The data say little about the zero part: prefer confint() to "
            "its standard errors, or simplify it."
        )
    if model.theta == np.inf:
        found.append(
            "The counts show no overdispersion, so theta is at its boundary, inf, and this is the Poisson fit."
        )
    elif model.theta_vanishes:
        found.append(
            "theta runs to its boundary, 0, and the count intercept to -inf with it: the positive counts follow "
            "a logarithmic series. The slopes and the fitted values still hold."
        )
    return found


def _unknown_counts(model: Model) -> list[str]:
    """A hurdle's count part sees only the positive rows, so a column can be aliased there alone."""
    if not (model.is_hurdle and model.solution.aliased):
        return []
    unknown = []
    for columns, null in model.solution.aliased:
        raw = model.problem.design.raw_with_sizes(null)[0]
        moved = model.frame.blocks.reduce(lambda block, raw=raw: block.moves(*raw).any(axis=0), width=len(columns))
        unknown += model.names[columns[moved]].tolist()
    return unknown


def warn_of_notes(model: Model) -> None:
    for note in notes(model):
        warn(note)


def _limit_text(value: float, has_open_sign: bool) -> str:
    return "undetermined" if np.isnan(value) else f"{value:+}" + " (or the other sign)" * int(has_open_sign)


def _limit_notes(model: Model, pinned_rows: list[int]) -> list[str]:
    found, distribution = [], model.counts
    is_open = model.open_signs
    name_of = dict(zip(model.public.tolist(), model.names.tolist(), strict=True))
    for part, span in enumerate(model.part_spans):
        columns = [column for column in model.unbounded if span.start <= column < span.stop]
        if not columns:
            continue
        rows = pinned_rows[-1 if part else 0]
        values = [_limit_text(model.estimates[column], is_open[column]) for column in columns]
        estimates = listing([f"{name_of[c]} = {value}" for c, value in zip(columns, values, strict=True)], 8)
        terms = listing([term.label for term in model.terms if np.isin(term.columns, columns).any()])
        if part and distribution and distribution.is_inflated:
            where = "any row" if rows == model.nobs else f"{counted(rows, 'row')}"
            found.append(
                f"The zero-inflation part is at its boundary ({estimates}): there are no excess zeros, or nothing "
                f"but excess zeros, in {where}. These coefficients have no Wald test. Simplify the zero part "
                f"({terms}), or fit the model without it."
            )
        else:
            found.append(
                f"Separation in {terms}: {counted(rows, 'row')} can be fitted perfectly, so no finite estimate "
                f"exists: {estimates}. These coefficients have no Wald test. The others, the fitted values, "
                "confint() and likelihood-ratio tests are right in the limit."
            )
    return found
