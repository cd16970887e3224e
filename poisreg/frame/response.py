"""Reads the response as its family needs it, and refuses what lies outside the family's range."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from poisreg.errors import DataError, quoted
from poisreg.families.densities import Binomial, CountDensity, is_fraction
from poisreg.families.family import Family
from poisreg.formula.levels import response_factor
from poisreg.formula.state import FormulaState
from poisreg.formula.values import Factor, Matrix, Value, numbers
from poisreg.frame.flags import Flagged
from poisreg.frame.weights import Fractions

Flag = Callable[[np.ndarray], Flagged]
_ROUNDED_SUCCESSES = 1e-3  # R's allowance for proportions that were rounded before they were saved


class Response(NamedTuple):
    y: np.ndarray
    weights: np.ndarray | None
    trials: np.ndarray | None
    fractions: Fractions
    doubts: dict[str, Flagged]  # warnings, with {} where the rows go


def is_paired(value: Value, family: Family) -> bool:
    return isinstance(value, Matrix) and len(value.suffixes) == 2 and family.is_proportion


def read_response(
    label: str,
    value: Value,
    weights: np.ndarray | None,
    family: Family,
    least_count: int | None,
    state: FormulaState,
    flag: Flag,
) -> Response:
    def refuse(rows: Any, problem: str, remedy: str) -> None:
        if rows.any():
            raise DataError(f"The response {label} {problem} in {flag(rows)}. {remedy}")

    doubts: dict[str, Flagged] = {}
    trials = None
    if isinstance(value, Matrix) and len(value.suffixes) > 1:
        if not is_paired(value, family):
            raise DataError(
                f"The response {label} has {len(value.suffixes)} columns. Only the binomial families take "
                "more than one, as cbind(successes, failures)."
            )
        refuse((value.values < 0).any(axis=0), "is negative", "It must be cbind(successes, failures).")
        trials = value.values.sum(axis=0)
        y, weights = value.values[0] / trials, trials if weights is None else weights * trials
    elif isinstance(value, Factor) and family.is_proportion:
        y = _successes(label, value, state, doubts)
    else:
        y = numbers(value)
    (low, high), lowest = family.spread.bounds, y.min(initial=np.inf)
    if high < np.inf and (lowest < low or y.max(initial=low) > high):
        refuse(
            (y < low) | (y > high),
            "is negative or above 1",
            f"The {family.name} family needs values between 0 and 1; for counts write cbind(successes, failures).",
        )
    if lowest < low:
        refuse(y < low, "is negative", f"The {family.name} family has no negative values.")
    if lowest == low and not family.spread.reaches_bounds:
        refuse(y == low, "is zero", f"The {family.name} family needs positive values; tweedie(1.5) allows zeros.")
    if least_count and lowest < least_count:
        refuse(y == 0, "is zero", f'A zero-truncated model has no zeros: use subset="{label} > 0", or hurdle().')
    if not (family.is_for_counts or family.is_proportion):
        return Response(y, weights, trials, Fractions(), doubts)

    sizes = weights if trials is None else trials
    fractional_responses = _fractions(y)
    fractional_totals = fractional_responses if sizes is None else _fractional_totals(y, sizes, family)
    if fractional_responses is not None and isinstance(family.density, CountDensity):
        remedy = 'For a rate, model the count and give exposure="t" or offset(log(t)).'
        if 1 <= y[fractional_responses].min() <= y.max() < 1000 and _fractions(1000 * y, 1e-6) is None:
            remedy += ' If a point marks thousands, read the file with thousands=".".'
        if least_count is not None:
            refuse(fractional_responses, "is not a whole number", remedy)
        # A Poisson rate with its exposure as the weight is a count in all but name.
        suspects = fractional_totals if family.has_poisson_variance else fractional_responses
        if suspects is not None and (suspects & fractional_responses).any():
            doubts[
                f"The response {label} is not a whole number in {{}}, so it is no count and the standard errors "
                f"do not hold. {remedy} For other non-integer data use quasipoisson."
            ] = flag(suspects & fractional_responses)
    if fractional_totals is not None and isinstance(family.density, Binomial):
        doubts[
            f"The response {label} gives a non-integer number of successes in {{}}. With proportions, "
            "give the numbers of trials as weights, or use quasibinomial."
        ] = flag(fractional_totals)
    fractions = Fractions(
        in_response=fractional_responses is not None,
        in_weights=weights is not None and _fractions(weights) is not None,
        in_totals=fractional_totals is not None,
    )
    return Response(y, weights, trials, fractions, doubts)


def _fractions(values: np.ndarray, tolerance: float = 0.0) -> np.ndarray | None:
    """A mask of the values that are no whole numbers, or None if there are none."""
    if (np.rint(values) == values).all():
        return None
    # A tiny positive value is near 0, but is no rounding error of it.
    rows = (is_fraction(values) & (np.abs(values - np.rint(values)) > tolerance)) | (
        (values > 0) & (values < 0.5) & (values > tolerance)
    )
    return rows if rows.any() else None


def _fractional_totals(y: np.ndarray, sizes: np.ndarray, family: Family) -> np.ndarray | None:
    """Where the response times its trials, or its exposure, is no count."""
    return _fractions(y * sizes, _ROUNDED_SUCCESSES if family.is_proportion else 0.0)


def _successes(label: str, value: Factor, state: FormulaState, doubts: dict[str, Flagged]) -> np.ndarray:
    """As in R, the first level is failure and any other is success."""
    factor = response_factor(label, value, state)
    levels = factor.levels
    if len(levels) < 2 or (value.is_text and len(levels) > 2):
        raise DataError(
            f"The response {label} has the values {quoted(levels)}, where a binomial model needs two. "
            f'Say which is the success, as in I({label} == "yes").'
        )
    if len(levels) > 2:
        message = f"The response {label} has {len(levels)} levels: {levels[0]!r} is failure, and all others success."
        doubts[message] = Flagged(0, ())
    return (factor.codes > 0).astype(float)
