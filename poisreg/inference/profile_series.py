"""The profiles of many coefficients at once, from the likelihood's power series, where that gives all the digits.

Hold a coefficient t standard errors from its estimate. The other parameters follow it along the path

    beta + t line + t^2 bend + ...

whose line comes from the covariance, and whose bend from the likelihood's third derivatives. One pass over the rows
gives the rise in the deviance up to t^4, for all coefficients. A second pass, at a chosen t for each, gives it up to
t^6. The terms shrink by a ratio of about t / sqrt(events), so with many events nothing further shows. Wherever the
next term might, a p-value comes from the likelihood itself at the end of the path. What is still in doubt is NaN here,
and profile.py refits.

A "root" is the square root of the rise in the deviance, which would be |t| if the likelihood were normal.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import ceil, factorial
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.design import NO_COLUMNS
from poisreg.design.partitions import InMemory
from poisreg.engine.absorb.equations import normal_equations
from poisreg.engine.far_rows import FarRows, moves_far, total_information
from poisreg.engine.normal_equations import NormalEquations, Step
from poisreg.engine.taylor import HigherTerms, Precision, has_pole, higher_terms
from poisreg.inference.tails import two_sided
from poisreg.models.model import Model
from poisreg.progress import progress

_TOLERANCE = 1e-6  # of the root deviance, relative to itself: two millionths of a standard error at a 95% limit
# A p-value's relative error is the root's times its square, so all seven printed digits take more than the series.
# That is a visit to the rows for each coefficient, which takes under a second up to so many rows times coefficients.
_MOST_WORK_FOR_ALL_DIGITS = 4_000_000
_FINE_TOLERANCE = 1e-8  # of the root deviance, which is then aimed at
_DEVIANCE_FOR_ALL_DIGITS = 1e-7  # an error in the deviance, half of which is the p-value's relative error
_MOST_FAR_ROWS = 1 / 3  # of all; with more, Newton's method on all rows is quicker
_CHORD_STEPS = 10  # each gains a digit or two
# After the term of each degree, the root's relative error is about ratio^(degree - 1) over this. For one Poisson mean
# the numbers are 270 and 5,040. Over 15 kinds of model the true error was mostly a quarter of that estimate or less ...
_ERROR_DIVISORS = {4: 100.0, 6: 1000.0}
_MARGIN = 6.0  # ... and after t^4 always less than this many times it
_HIGHEST_RATIO = 1.0  # of one term to the last, beyond which nothing is to be learnt from the first few
_BEYOND_UNDERFLOW = 45.0  # standard errors; a normal p-value is 0 in double precision from 38.5 on
_FEWEST_ROWS = 500  # with fewer the series is seldom exact enough to repay its passes
_COLUMNS_AT_ONCE = 160  # bounds the matrices that a pass forms
_AT_MAXIMUM = 1e-10  # a Newton decrement, which leaves the centre within 1e-5 standard errors of the maximum
_WELL_CONDITIONED_FOR_SINGLE = 1e5  # a variance inflation that leaves the moves five digits in single precision
_WELL_CONDITIONED_FOR_DOUBLE = 1e18  # and seven in double
_NEWTON_STEPS = 4  # each search here starts so near its end that one or two are usual


class _Roots(NamedTuple):
    """Square roots of the rise in the deviance."""

    values: Floats
    errors: Floats  # their likely sizes, relative to the values


class ProfileSeries:
    """Every vector has an entry, and every matrix a column, for each of some coefficients.

    Here t and the roots are those at a dispersion of 1.
    """

    def __init__(self, model: Model, maximum: Step, columns: Integers, dispersion: float) -> None:
        self._problem = model.problem
        self._absorbed = model.absorbed
        self._maximum = maximum
        self._gives_all_digits = model.frame.nobs * model.parameters.size <= _MOST_WORK_FOR_ALL_DIGITS
        self._may_skip_near_rows = isinstance(model.frame.partitions, InMemory) and not (
            model.absorbed or model.solution.separation or has_pole(model.problem.family)
        )
        self._columns = columns
        self._scale = np.sqrt(dispersion)
        self._beta = maximum.beta + maximum.change
        self._inverse = maximum.inverse.embedded(maximum.columns, len(self._beta))
        self._estimates = self._beta[columns].astype(float)
        self._std_errors = np.sqrt(self._inverse.variances()[columns])

        self._line = self._inverse.columns(columns) / self._std_errors
        terms = self._higher_terms(self._line, degree=4)
        self._cubic_gradient = terms.gradient
        self._bend = self._step_of_the_others(terms.gradient, self._line)
        # Following the bend lowers half the deviance by this times t^4.
        self._bend_gain = -_column_products(self._bend, terms.gradient) / 2

        # Half the rise in the deviance is t^2 / 2 + cubic t^3 + quartic t^4.
        self._cubic = terms.sums[3]
        self._quartic = terms.sums[4] - self._bend_gain
        self._ratio = np.maximum(_ratio_of_terms(terms.sums), _ratio_of_terms({4: self._bend_gain}))
        self._largest_move = terms.largest_move

    def limits(self, critical: float) -> Floats:
        """The two values of each coefficient at which its root deviance is `critical`."""
        target = critical * self._scale
        # A row for each side. Newton's method solves root(t) = target, from Wald's limits.
        t = np.outer([-target, target], np.ones(len(self._columns)))
        for _ in range(_NEWTON_STEPS):
            t += (target - self._quartic_roots(t).values) / self._slope_of_root(t)
        roots = self._roots(t, is_wanted=np.ones(t.shape, bool))
        t += (target - roots.values) / self._slope_of_root(t)
        return np.where(roots.errors < _TOLERANCE, self._estimates + t * self._std_errors, np.nan).T

    def p_values(self, df: float) -> Floats:
        """Of the likelihood-ratio test that each coefficient is 0."""
        t = -self._estimates / self._std_errors
        # The profile rises on, so a p-value that is 0 on the way is 0 at the end.
        on_the_way = self._quartic_roots(t.clip(-_BEYOND_UNDERFLOW * self._scale, _BEYOND_UNDERFLOW * self._scale))
        least_roots = np.maximum(on_the_way.values * (1 - _MARGIN * on_the_way.errors), 0)
        underflows = two_sided(least_roots / self._scale, df) == 0

        if self._gives_all_digits:
            roots = self._quartic_roots(t)
            # The root's error bears on the p-value about in proportion to the root, and far out to its square.
            size = roots.values / self._scale
            is_exact = _MARGIN * roots.errors * (size + size**2) < _FINE_TOLERANCE
        else:
            roots = self._roots(t, is_wanted=~underflows)
            is_exact = roots.errors < _TOLERANCE
        exact_roots = np.where(is_exact, roots.values, np.nan)
        is_near_path = np.isfinite(roots.errors)
        for place in np.flatnonzero(is_near_path & ~is_exact & ~underflows).tolist():
            exact_roots[place] = self._root_from_likelihood(t[place], place)
        return np.where(underflows, 0.0, two_sided(exact_roots / self._scale, df))

    def _roots(self, t: Floats, is_wanted: Mask) -> _Roots:
        """Up to t^6 where they are wanted, need those terms and are likely to need no more; else up to t^4."""
        roots = self._quartic_roots(t)
        aim = _FINE_TOLERANCE if self._gives_all_digits else _TOLERANCE
        is_refined = is_wanted & (roots.errors >= aim) & (self._likely_errors(t, degree=6) < _TOLERANCE)
        if is_refined.any():
            places = is_refined.nonzero()[-1]  # the last axis is that of the coefficients
            roots.values[is_refined], roots.errors[is_refined] = self._sextic_roots(t[is_refined], places)
        return roots

    def _quartic_roots(self, t: Floats) -> _Roots:
        values = np.sqrt(2 * (t**2 / 2 + self._cubic * t**3 + self._quartic * t**4))
        return _Roots(values, self._likely_errors(t, degree=4))

    def _slope_of_root(self, t: Floats) -> Floats:
        return (t + 3 * self._cubic * t**2 + 4 * self._quartic * t**3) / self._quartic_roots(t).values

    def _likely_errors(self, t: Floats, degree: int) -> Floats:
        return _errors(np.abs(t) * self._ratio, np.abs(t) * self._largest_move, degree)

    def _sextic_roots(self, t: Floats, places: Integers) -> _Roots:
        """The height at each point of a path, less what one step of Newton's method from there would gain."""
        line = self._line[:, places]
        terms = self._higher_terms(t * line + t**2 * self._bend[:, places], degree=6)
        quadratic_part = t**2 / 2 + t**4 * self._bend_gain[places]
        gradient = terms.gradient - t**2 * self._cubic_gradient[:, places]  # the bend has answered that part
        gain = -_column_products(self._step_of_the_others(gradient, line), gradient) / 2
        values = np.sqrt(2 * (quadratic_part + sum(terms.sums.values()) - gain))
        shares = {degree: total / t**2 for degree, total in terms.sums.items()}
        ratio = np.maximum(np.abs(t) * self._ratio[places], _ratio_of_terms(shares))
        return _Roots(values, _errors(ratio, terms.largest_move, degree=6))

    def _root_from_likelihood(self, t: float, place: int) -> float:
        root = self._root_from_far_rows(t, place) if self._may_skip_near_rows else None
        return self._root_by_newton(t, place) if root is None else root

    def _root_from_far_rows(self, t: float, place: int) -> float | None:
        """By the chord method: Newton's, with the information of the maximum throughout. None if that is slow."""
        tolerance = self._deviance_tolerance(t)
        line = self._line[:, [place]]
        # The other parameters leave the line by `aside`, which is the step against `gradient`.
        gradient = t**2 * self._cubic_gradient[:, place]
        aside = t**2 * self._bend[:, place]
        on_line = self._maximum.change + t * line.ravel()
        is_far = moves_far(self._problem, on_line + aside, self._total_information, tolerance)
        if not 0 < is_far.mean() < _MOST_FAR_ROWS:
            return None
        rows = FarRows(self._problem, self._maximum.beta, self._problem.blocks.in_memory()[np.flatnonzero(is_far)])
        for _ in range(_CHORD_STEPS):
            remainder = rows.remainder(on_line + aside)
            rise = t**2 - aside @ gradient + 2 * remainder.value
            unanswered = remainder.gradient - gradient
            step = self._step_of_the_others(unanswered[:, None], line).ravel()
            gain = -step @ unanswered
            if gain < tolerance:
                return float(np.sqrt(rise - gain))
            gradient = remainder.gradient
            aside = aside + step
        return None

    @cached_property
    def _total_information(self) -> float:
        return total_information(self._problem, self._maximum.beta)

    def _deviance_tolerance(self, t: float) -> float:
        return _DEVIANCE_FOR_ALL_DIGITS * self._scale**2 if self._gives_all_digits else _TOLERANCE * t**2

    def _root_by_newton(self, t: float, place: int) -> float:
        """Far out the path is still so near the profile that one step on the likelihood itself is usually enough."""
        maximum = self._maximum
        equations = normal_equations(self._problem, np.setdiff1d(maximum.columns, self._columns[place]))
        beta = self._beta + t * self._line[:, place] + t**2 * self._bend[:, place]
        # In units of the dispersion, a step's promise errs by less than its decrement to the power 3/2.
        dispersion = self._scale**2
        least_decrement = dispersion * (self._deviance_tolerance(t) / dispersion) ** (2 / 3)
        last = _last_step(equations, beta, least_decrement)
        if last is None:
            return np.nan
        return float(np.sqrt(last.objective - last.decrement - maximum.objective))

    def _higher_terms(self, changes: Floats, degree: int) -> HigherTerms:
        is_well_conditioned = _largest_inflation(self._maximum) < _WELL_CONDITIONED_FOR_SINGLE
        precision: Precision = np.float32 if is_well_conditioned and not self._absorbed else np.float64
        return higher_terms(self._problem, self._beta, changes, degree, precision)

    def _step_of_the_others(self, gradients: Floats, line: Floats) -> Floats:
        """Newton's step against each gradient, with the profiled coefficient held."""
        inverse = self._inverse
        if self._absorbed:
            assert self._maximum.row_weights is not None
            inverse = self._absorbed.inverse_along(inverse, self._maximum.row_weights, gradients.T)
        free_steps = np.column_stack([inverse.times(gradient) for gradient in gradients.T])
        return line * _column_products(line, gradients) - free_steps


def profile_series(model: Model, columns: Integers, dispersion: float) -> Iterator[tuple[Integers, ProfileSeries]]:
    """Some of the places in `columns` at a time, with their series. It leaves out those that can have none."""
    if not _may_have_series(model):
        return
    places = np.flatnonzero(model.parameters.is_regular[columns] & ~np.isin(columns, model.parameters.unbounded))
    maximum = _exact_maximum(model, dispersion) if len(places) else None
    if maximum is None or _largest_inflation(maximum) > _WELL_CONDITIONED_FOR_DOUBLE:
        return
    for batch in progress(np.array_split(places, ceil(len(places) / _COLUMNS_AT_ONCE)), "Profiling"):
        yield batch, ProfileSeries(model, maximum, columns[batch], dispersion)


def _column_products(left: Floats, right: Floats) -> Floats:
    return (left * right).sum(axis=0)


def _ratio_of_terms(terms: Mapping[int, Floats]) -> Floats:
    """The least x such that no term of a degree k exceeds x^(k - 2) / k!, as in the series of exp(x) / x^2."""
    return np.max([np.abs(factorial(degree) * term) ** (1 / (degree - 2)) for degree, term in terms.items()], axis=0)


def _errors(ratio: Floats, largest_move: Floats, degree: int) -> Floats:
    """What the terms beyond `degree` may add. One row that moves far keeps them from shrinking, however light it is."""
    later_ratio = np.where(ratio == 0, 0, np.maximum(ratio, largest_move))  # a normal likelihood has no such terms
    error = ratio**2 * later_ratio ** (degree - 3) / _ERROR_DIVISORS[degree]
    return np.where(later_ratio < _HIGHEST_RATIO, error, np.inf)


def _largest_inflation(step: Step) -> float:
    """That of the coefficients themselves, even if the step was solved for in a better basis."""
    return float((step.inverse.variances() * step.information_diagonal).max())


def _may_have_series(model: Model) -> bool:
    """It must be the only maximum, and no parameter may be on a boundary that a profile could take it off."""
    if not model.is_sum_over_rows or model.frame.nobs < _FEWEST_ROWS:
        return False
    shape = model.parameters.shape
    is_shape_at_edge = shape is not None and (shape.is_on_boundary or shape.vanishes)
    return model.solution.converged and not (model.maxima or model.solution.on_boundary or is_shape_at_edge)


def _exact_maximum(model: Model, dispersion: float) -> Step | None:
    """With the observed information there. A GLM stops a little short, and keeps that of the step before."""
    solution = model.solution
    free = solution.separation.free.columns if solution.separation else NO_COLUMNS
    equations = normal_equations(model.problem, np.setdiff1d(solution.estimated, free), is_one_step=True)
    return _last_step(equations, solution.beta, _AT_MAXIMUM * dispersion)


def _last_step(equations: NormalEquations, beta: Floats, least_decrement: float) -> Step | None:
    """Whole Newton steps from very near a maximum, until one promises less than this. None if none soon does."""
    for _ in range(_NEWTON_STEPS):
        step = equations.solve(beta, equations.problem.likelihood.observed_terms)
        if step is None or not step.inverse.is_definite:
            return None
        if step.decrement < least_decrement:
            return step
        beta = step.beta + step.change
    return None
