"""The profiles of many coefficients at once, from the likelihood's power series, where that gives all the digits.

A coefficient is held t standard errors from its estimate, and the others follow it on a path (profile_paths.py). One
pass over the rows gives the rise in the deviance up to t^4, for all coefficients. A second pass, at each limit, can
give it up to t^6. The terms shrink by a ratio of about t / sqrt(events), so with many events nothing further shows.
Where the next term might, as it does in most p-values, the rise comes from the likelihood itself (profile_rises.py).
What is still in doubt is NaN here, and profile.py refits.

A "root" is the square root of the rise in the deviance, which would be |t| if the likelihood were normal.
"""

from collections.abc import Iterator, Mapping
from math import ceil, factorial
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.inference.profile_centre import DEVIANCE_TOLERANCE, ROOT_TOLERANCE, Centre
from poisreg.inference.profile_paths import ProfilePaths
from poisreg.inference.profile_rises import exact_rises
from poisreg.inference.tails import two_sided
from poisreg.progress import progress

# After the term of each degree, the root's relative error is about ratio^(degree - 1) over this. For one Poisson mean
# the numbers are 270 and 5,040. This is an estimate and no bound: the true error is mostly a quarter of it or less,
# but after t^6 it can be tens of times more. A limit is then still within 1e-4 standard errors.
_ERROR_DIVISORS = {4: 100.0, 6: 1000.0}
_MARGIN = 6.0  # after t^4, the true error stays below this many times the estimate; p-values allow for that
_SLOPE_ERROR = 4.0  # times the root's error, since that grows as t^4 and the slope is its derivative
_ROUNDING_OF_CUBIC = 1e-6  # times the ratio of terms: the cubic term is a sixth of that, and has five digits
_FEWEST_FOR_SEXTIC = 16  # limits; its pass costs as much as nine of the likelihood, before any column
_HIGHEST_RATIO = 1.0  # of one term to the last, beyond which nothing is to be learnt from the first few
_BEYOND_UNDERFLOW = 45.0  # standard errors; a normal p-value is 0 in double precision from 38.5 on
_COLUMNS_AT_ONCE = 160  # bounds the matrices that a pass forms
_STEPS_TO_LIMIT = 4  # of Newton's method from Wald's limit, which is so near that two are usually enough
_ARRIVED = 1e-4  # of the root; one more step leaves about its square


class _Roots(NamedTuple):
    """Square roots of the rise in the deviance."""

    values: Floats
    errors: Floats  # their likely sizes, relative to the values


class ProfileSeries:
    """Every vector has an entry, and every matrix a column, for each of some coefficients.

    Here t and the roots are those at a dispersion of 1.
    """

    def __init__(self, paths: ProfilePaths, dispersion: float) -> None:
        self._paths = paths
        self._dispersion = dispersion
        self._scale = np.sqrt(dispersion)
        # Half the rise in the deviance is t^2 / 2 + cubic t^3 + quartic t^4.
        sums = paths.along_line.sums
        self._cubic = sums[3]
        self._quartic = sums[4] - paths.bend_gain
        self._ratio = np.maximum(_ratio_of_terms(sums), _ratio_of_terms({4: paths.bend_gain}))

    def limits(self, critical: float) -> Floats:
        """The two values of each coefficient at which its root deviance is `critical`."""
        target = critical * self._scale
        # A row for each side. Newton's method solves root(t) = target, from Wald's limits.
        sides = np.array([[-1.0], [1.0]])
        t = sides * np.full(len(self._paths.columns), target)
        for _ in range(_STEPS_TO_LIMIT):
            t += (target - self._quartic_roots(t).values) / self._slope_of_root(t)
        # Where the series is far from a parabola, these steps may go astray, to where its error says nothing.
        has_arrived = (np.sign(t) == sides) & (np.abs(self._quartic_roots(t).values / target - 1) < _ARRIVED)
        roots = self._roots_near_limits(t, target)
        t += (target - roots.values) / self._slope_of_root(t)
        limits = self._paths.estimates + t * self._paths.std_errors
        return np.where(has_arrived & (roots.errors < ROOT_TOLERANCE), limits, np.nan).T

    def p_values(self, df: float) -> Floats:
        """Of the likelihood-ratio test that each coefficient is 0."""
        t = -self._paths.estimates / self._paths.std_errors
        underflows = self._underflows(t, df)
        roots = self._quartic_roots(t)
        # Near the estimate the tolerance shrinks with the statistic, so that this keeps its digits too.
        tolerances = DEVIANCE_TOLERANCE * np.minimum(t**2, self._dispersion)
        is_exact = 2 * roots.values**2 * (_MARGIN * roots.errors + self._rounding(t)) <= tolerances

        exact_roots = np.where(is_exact, roots.values, np.nan)
        is_near_path = np.isfinite(roots.errors)
        places = np.flatnonzero(is_near_path & ~is_exact & ~underflows)
        exact_roots[places] = np.sqrt(exact_rises(self._paths, t[places], places, tolerances[places]))
        return np.where(underflows, 0.0, two_sided(exact_roots / self._scale, df))

    def _rounding(self, t: Floats) -> Floats:
        """Of a root, relative to itself: from the cubic term, and from an information taken just off the maximum."""
        of_cubic = np.abs(t) * (_ROUNDING_OF_CUBIC * self._ratio + self._paths.missed_cubic)
        return of_cubic + self._ratio * np.sqrt(self._paths.centre.maximum.decrement) / 2

    def _underflows(self, t: Floats, df: float) -> Mask:
        """The profile keeps rising, so a p-value that is 0 on the way to t is 0 there too."""
        farthest = _BEYOND_UNDERFLOW * self._scale
        on_the_way = self._quartic_roots(t.clip(-farthest, farthest))
        least_roots = np.maximum(on_the_way.values * (1 - _MARGIN * on_the_way.errors), 0)
        return two_sided(least_roots / self._scale, df) == 0

    def _roots_near_limits(self, t: Floats, target: float) -> _Roots:
        """Up to t^4 where that is enough. Then up to t^6, or else from the likelihood itself."""
        values, errors = self._quartic_roots(t)
        places = np.broadcast_to(np.arange(t.shape[1]), t.shape)
        slope_errors = _SLOPE_ERROR * _MARGIN * errors

        wants_sextic = (errors >= ROOT_TOLERANCE) & (self._likely_errors(t, degree=6) < ROOT_TOLERANCE)
        if np.count_nonzero(wants_sextic) >= _FEWEST_FOR_SEXTIC:
            values[wants_sextic], errors[wants_sextic] = self._sextic_roots(t[wants_sextic], places[wants_sextic])

        # The last step to the limit, from an exact root, is wrong only by the error of the series' slope.
        wants_exact = (errors >= ROOT_TOLERANCE) & (errors * slope_errors < _MARGIN * ROOT_TOLERANCE)
        tolerances = ROOT_TOLERANCE * t[wants_exact] ** 2
        values[wants_exact] = np.sqrt(exact_rises(self._paths, t[wants_exact], places[wants_exact], tolerances))
        errors[wants_exact] = (np.abs(values / target - 1) * slope_errors)[wants_exact]
        return _Roots(values, errors)

    def _quartic_roots(self, t: Floats) -> _Roots:
        values = np.sqrt(2 * (t**2 / 2 + self._cubic * t**3 + self._quartic * t**4))
        return _Roots(values, self._likely_errors(t, degree=4))

    def _slope_of_root(self, t: Floats) -> Floats:
        """The derivative of the quartic root by t."""
        return (t + 3 * self._cubic * t**2 + 4 * self._quartic * t**3) / self._quartic_roots(t).values

    def _likely_errors(self, t: Floats, degree: int) -> Floats:
        return _errors(np.abs(t) * self._ratio, np.abs(t) * self._paths.along_line.largest_move, degree)

    def _sextic_roots(self, t: Floats, places: Integers) -> _Roots:
        """The height at each point of a path, less what one step of Newton's method from there would gain."""
        paths = self._paths
        terms = paths.centre.sextic.terms(paths.changes(t, places))
        quadratic_part = t**2 / 2 + t**4 * paths.bend_gain[places]
        unanswered = terms.gradient - t**2 * paths.along_line.gradient[:, places]  # the bend has answered that part
        _, gain = paths.step_of_the_others(unanswered, places)
        values = np.sqrt(2 * (quadratic_part + sum(terms.sums.values()) - gain))
        shares = {degree: total / t**2 for degree, total in terms.sums.items()}
        ratio = np.maximum(np.abs(t) * self._ratio[places], _ratio_of_terms(shares))
        return _Roots(values, _errors(ratio, terms.largest_move, degree=6))


def profile_series(centre: Centre, columns: Integers, dispersion: float) -> Iterator[tuple[Integers, ProfileSeries]]:
    """Some of the places in `columns` at a time, with their series. It leaves out those that can have none."""
    parameters = centre.model.parameters
    places = np.flatnonzero(parameters.is_regular[columns] & ~np.isin(columns, parameters.unbounded))
    if not len(places):
        return
    for batch in progress(np.array_split(places, ceil(len(places) / _COLUMNS_AT_ONCE)), "Profiling"):
        yield batch, ProfileSeries(ProfilePaths(centre, columns[batch]), dispersion)


def _ratio_of_terms(terms: Mapping[int, Floats]) -> Floats:
    """The least x such that no term of a degree k exceeds x^(k - 2) / k!, as in the series of exp(x) / x^2."""
    return np.max([np.abs(factorial(degree) * term) ** (1 / (degree - 2)) for degree, term in terms.items()], axis=0)


def _errors(ratio: Floats, largest_move: Floats, degree: int) -> Floats:
    """What the terms beyond `degree` may add. One row that moves far keeps them from shrinking, however light it is."""
    later_ratio = np.where(ratio == 0, 0, np.maximum(ratio, largest_move))  # a normal likelihood has no such terms
    error = ratio**2 * later_ratio ** (degree - 3) / _ERROR_DIVISORS[degree]
    return np.where(later_ratio < _HIGHEST_RATIO, error, np.inf)
