"""Reads the response as its family needs it, and refuses what lies outside the family's range."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.errors import DataError, quoted
from poisreg.families.densities import BinomialDensity, CountDensity, is_fraction
from poisreg.families.family import Family
from poisreg.formula.levels import response_factor
from poisreg.formula.state import FormulaState
from poisreg.formula.values import Factor, Matrix, Value, numbers
from poisreg.frame.rows import CitedRows, RowSelection, RowWarnings
from poisreg.frame.spec import ModelSpec
from poisreg.frame.weights import Fractions

_FIRST_ROWS = 100
_ROUNDED_SUCCESSES = 1e-3  # R's allowance for proportions that were rounded before they were saved
_ROUNDED_THOUSANDS = 1e-6  # far above the rounding error of 1000 y, for a y below 1000


class Response(NamedTuple):
    """Over the kept rows. New rows have no `y`."""

    y: Floats | None = None
    weights: Floats | None = None  # R's prior weights, times any trials
    trials: Floats | None = None  # of cbind(successes, failures)
    fractions: Fractions = Fractions()


def is_paired(value: Value, family: Family) -> bool:
    """Whether the response is cbind(successes, failures)."""
    return isinstance(value, Matrix) and len(value.suffixes) == 2 and family.is_proportion


def read_response(
    spec: ModelSpec,
    value: Value,
    weights: Floats | None,
    selection: RowSelection,
    state: FormulaState,
    warnings: RowWarnings,
) -> Response:
    """From the response's `value` and the `weights` in all rows of the table. It adds to `warnings`."""
    assert spec.formula.response and spec.family
    family = spec.family
    has_robust_errors = spec.errors is not None
    label = spec.formula.response.label
    is_mixed = bool(spec.formula.random_terms)
    reader = _ResponseReader(label, family, spec.least_count, has_robust_errors, is_mixed, selection, warnings)
    value = selection.at_kept(value)
    if weights is not None:
        weights = selection.at_kept(weights)

    trials = None
    if isinstance(value, Matrix) and len(value.suffixes) > 1:
        y, trials = reader.shares_and_trials(value)
        weights = trials if weights is None else weights * trials
    elif isinstance(value, Factor) and family.is_proportion:
        y = reader.successes(value, state)
    else:
        y = numbers(value)

    reader.check_range(y)
    if family.is_for_counts or family.is_proportion:
        return Response(y, weights, trials, reader.check_whole_numbers(y, weights, trials))
    return Response(y, weights, trials)


@dataclass(eq=False, slots=True)
class _ResponseReader:
    """The steps of `read_response`, with what their messages need."""

    label: str
    family: Family
    least_count: int | None
    has_robust_errors: bool  # they need only the mean to be right, and so hold for fractions too
    is_mixed: bool
    selection: RowSelection
    warnings: RowWarnings

    def _refuse(self, is_wrong: Mask, problem: str, remedy: str) -> None:
        if is_wrong.any():
            raise DataError(f"The response {self.label} {problem} in {self.selection.cite(is_wrong)}. {remedy}")

    def shares_and_trials(self, value: Matrix) -> tuple[Floats, Floats]:
        if not is_paired(value, self.family):
            raise DataError(
                f"The response {self.label} has {len(value.suffixes)} columns. Only the binomial families take "
                "more than one, as cbind(successes, failures)."
            )
        successes, failures = value.values
        self._refuse((successes < 0) | (failures < 0), "is negative", "It must be cbind(successes, failures).")
        trials = successes + failures
        return successes / trials, trials

    def successes(self, value: Factor, state: FormulaState) -> Floats:
        """As in R, the first level is failure and any other is success."""
        label = self.label
        factor = response_factor(label, value, state)
        levels = factor.levels
        if len(levels) < 2 or (value.is_text and len(levels) > 2):
            raise DataError(
                f"The response {label} has the values {quoted(levels)}, where a binomial model needs two. "
                f'Say which is the success, as in I({label} == "yes").'
            )
        if len(levels) > 2:
            message = (
                f"The response {label} has {len(levels)} levels: {levels[0]!r} is failure, and all others success."
            )
            self.warnings[message] = CitedRows()
        return (factor.codes > 0).astype(float)

    def check_range(self, y: Floats) -> None:
        """The extremes come first, so that a response within its range costs no mask."""
        name = self.family.name
        low, high = self.family.variance_function.mean_range
        smallest = y.min(initial=np.inf)
        if high < np.inf and (smallest < low or y.max(initial=low) > high):
            remedy = f"The {name} family needs values between 0 and 1; for counts write cbind(successes, failures)."
            self._refuse((y < low) | (y > high), "is negative or above 1", remedy)
        if smallest < low:
            self._refuse(y < low, "is negative", f"The {name} family has no negative values.")
        if smallest == low and not self.family.variance_function.includes_range_ends:
            self._refuse(y == low, "is zero", f"The {name} family needs positive values; tweedie(1.5) allows zeros.")
        if self.least_count and smallest < self.least_count:
            remedy = f'A zero-truncated model has no zeros: use subset="{self.label} > 0", or hurdle().'
            self._refuse(y == 0, "is zero", remedy)

    def check_whole_numbers(self, y: Floats, weights: Floats | None, trials: Floats | None) -> Fractions:
        """For counts and proportions: which columns hold fractions, with a warning where that is a mistake."""
        in_response = _fractional_rows(y)
        sizes = weights if trials is None else trials
        totals = y if sizes is None else y * sizes
        tolerance = _ROUNDED_SUCCESSES if sizes is not None and self.family.is_proportion else 0.0
        has_fractional_totals = in_response is not None if sizes is None else _has_fractions(totals, tolerance)

        if in_response is not None and isinstance(self.family.density, CountDensity):
            self._check_fractional_counts(y, in_response, _fractional_rows(totals))
        if has_fractional_totals and isinstance(self.family.density, BinomialDensity) and not self.has_robust_errors:
            message = (
                f"The response {self.label} gives a non-integer number of successes in {{}}. With proportions, "
                "give the numbers of trials as weights, or use quasibinomial."
            )
            self.warnings[message] = self.selection.cite(_is_fractional(totals, tolerance))
        return Fractions(
            in_response=in_response is not None,
            in_weights=weights is not None and _has_fractions(weights),
            in_totals=has_fractional_totals,
        )

    def _check_fractional_counts(self, y: Floats, in_response: Mask, in_totals: Mask | None) -> None:
        remedy = 'For a rate, model the count and give exposure="t" or offset(log(t)).'
        if _point_may_mark_thousands(y, in_response):
            remedy += ' If a point marks thousands, read the file with thousands=".".'
        if self.least_count is not None:
            self._refuse(in_response, "is not a whole number", remedy)
        if self.has_robust_errors:
            return

        is_no_count = in_response
        if self.family.has_poisson_variance:
            # A Poisson rate with its exposure as the weight is a count in all but name.
            if in_totals is None:
                return
            is_no_count = in_response & in_totals
        if is_no_count.any():
            other_model = "lmer(), or glm() with cluster=" if self.is_mixed else 'quasipoisson, or vcov="HC1"'
            message = (
                f"The response {self.label} is not a whole number in {{}}, so it is no count and the standard "
                f"errors do not hold. {remedy} For other non-integer data use {other_model}."
            )
            self.warnings[message] = self.selection.cite(is_no_count)


def _is_fractional(values: Floats, tolerance: float) -> Mask:
    is_tiny = (tolerance < values) & (values < 0.5)  # a tiny positive value is no rounding error of 0
    return is_tiny | (is_fraction(values) & (np.abs(values - np.rint(values)) > tolerance))


def _fractional_rows(values: Floats, tolerance: float = 0.0) -> Mask | None:
    """Where the values are no whole numbers, or None if they all are."""
    if (np.rint(values) == values).all():
        return None
    is_fractional = _is_fractional(values, tolerance)
    return is_fractional if is_fractional.any() else None


def _has_fractions(values: Floats, tolerance: float = 0.0) -> bool:
    """Where there are any, the first rows nearly always show it, which spares a pass over a long column."""
    return any(_fractional_rows(rows, tolerance) is not None for rows in (values[:_FIRST_ROWS], values))


def _point_may_mark_thousands(y: Floats, is_fractional: Mask) -> bool:
    """As when the counts 950 and 1.204 are read from a German file."""
    if y[is_fractional].min() < 1 or y.max() >= 1000:
        return False
    return _fractional_rows(1000 * y, _ROUNDED_THOUSANDS) is None
