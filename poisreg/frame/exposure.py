"""What `exposure=` means under each family and link: it multiplies the mean, or it is refused."""

from dataclasses import replace

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Mask
from poisreg.errors import ArgumentError, DataError
from poisreg.families.densities import is_fraction
from poisreg.families.family import Family
from poisreg.formula.formula import Formula
from poisreg.formula.syntax import FunctionCall, Node, joined
from poisreg.formula.terms import expand, inside_offset
from poisreg.formula.values import Value
from poisreg.frame.rows import CitedRows
from poisreg.frame.weights import is_divided_by

# A column of logs that was rounded to a few digits still differs from the exact log by less than this share.
_SAME_UP_TO_ROUNDING = 1e-3
_FEWEST_ROWS = 3  # two agree by chance too easily


def log_of(exposure: Node) -> Node:
    return FunctionCall("log", [(None, exposure)])


def is_an_offset(family: Family) -> bool:
    """Whether log(exposure) is added to the linear predictor.

    Under the log link that multiplies the mean, and under the binomial's cloglog the cumulative hazard.
    """
    return family.link.name == "log" or (family.link.name == "cloglog" and family.is_proportion)


def require_meaning(family: Family) -> None:
    """Only the Poisson variance lets a mean be multiplied under any link, since a sum of Poisson counts is Poisson."""
    if is_an_offset(family) or family.has_poisson_variance:
        return
    if family.is_proportion:
        remedy = 'Use the log link, or for a chance of at least one event binomial("cloglog").'
    else:
        remedy = "Use the log link, or make the exposure a predictor."
    raise ArgumentError(
        f"exposure= multiplies the mean, which has no meaning under the {family.link} link of this model. {remedy}"
    )


def refuse_negative(exposure: Node, labels: pd.Index, is_negative: Mask) -> None:
    if is_negative.any():
        raise DataError(f"The exposure {exposure.label} is negative in {CitedRows.of(labels, is_negative)}.")


def refuse_repeat(offset: Node, offset_values: Floats, exposure: Node, exposure_values: Floats) -> None:
    """Refuse an offset that is the exposure, or its log, in any unit and under any name."""
    written = inside_offset(offset)
    log_exposure = np.log(exposure_values)
    is_repeat = (
        written.label in (exposure.label, log_of(exposure).label)
        or _differ_by_a_constant(offset_values, log_exposure)
        or _differ_by_a_constant(np.log(offset_values), log_exposure)
    )
    if is_repeat:
        raise DataError(
            f"The offset {written.label} repeats the exposure {exposure.label}, which would then count twice. "
            "Give either exposure= or the offset."
        )


def refuse_rate(response: Node, y: Value, weights: Floats | None, exposure: Node, exposure_values: Floats) -> None:
    """Refuse a response that is divided by the exposure already: as it is written, or as its weights show."""
    is_weighted_rate = (
        weights is not None
        and isinstance(y, np.ndarray)
        and is_fraction(y).any()
        and _differ_by_a_constant(np.log(weights), np.log(exposure_values))
    )
    if is_weighted_rate or is_divided_by(response, exposure):
        raise DataError(
            f"The response {response.label} is a rate for a unit of {exposure.label} already, so the exposure would "
            "count twice. Give the count with exposure=, or the rate with weights= alone."
        )


def _differ_by_a_constant(values: Floats, log_exposure: Floats) -> bool:
    usable = np.isfinite(values) & np.isfinite(log_exposure)
    if np.count_nonzero(usable) < _FEWEST_ROWS:
        return False
    differences = (values - log_exposure)[usable]
    return bool(np.ptp(differences) < _SAME_UP_TO_ROUNDING * np.ptp(log_exposure[usable]))


def with_exposure_in_zero_part(formula: Formula, exposure: Node) -> Formula:
    """A hurdle's formula with log(exposure) as a term of the zero part, unless that part already uses the exposure.

    A row that is watched for longer is more likely to pass the hurdle. It is a term and no offset, since
    the odds of passing are not proportional to the exposure. `- log(t)` in the zero part keeps it out.
    """
    count_part, zero_part = formula.parts
    used = {name for node in (*zero_part.used.values(), *zero_part.offsets) for name in node.names()}
    is_mentioned = log_of(exposure).label in zero_part.variables  # as it is in `- log(t)`, too
    if is_mentioned or used.issuperset(exposure.names()):
        return formula
    with_term = expand(joined("+", [zero_part.simplified(), log_of(exposure)]), formula.response)
    # Variables that were taken out with a minus still drop the rows where they are missing.
    with_term = replace(with_term, variables=zero_part.variables | with_term.variables, warnings=zero_part.warnings)
    return replace(formula, parts=(count_part, with_term))


def updated_hurdle_formula(written: Formula, change: str, exposure: Node) -> Formula:
    """R's `update` for a hurdle, where the dot of the zero part includes the log(exposure) that was added to it.

    The result is a formula as a user would write it, to which `with_exposure_in_zero_part` is still to be applied.
    """
    term = log_of(exposure)
    as_written = written.updated(change)
    as_fitted = with_exposure_in_zero_part(written, exposure)
    wanted = as_fitted.updated(change)
    count_part, zero_part = wanted.parts

    is_mentioned = term.label in as_fitted.substituted_in(change).parts[-1].variables
    if is_mentioned and term.label not in zero_part.used:
        # The minus must stay in the formula, or the term would be added again.
        without_term = expand(joined("-", [zero_part.written, term]), wanted.response)
        parts = (count_part, replace(without_term, warnings=zero_part.warnings))
        return replace(wanted, parts=parts, text=f"{wanted.text} - {term.label}")

    # The term stays unwritten if it comes back by itself, so that it can follow a later change of the exposure.
    zero_part_by_itself = with_exposure_in_zero_part(as_written, exposure).parts[-1]
    return as_written if set(zero_part_by_itself.terms) == set(zero_part.terms) else wanted
