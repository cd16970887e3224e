"""The reasons for which poisreg may differ from R. Each rule checks its evidence, and its docstring names it."""

import re
from decimal import Decimal

import numpy as np

from tests.studies import limits
from tests.studies.comparison import HIGHER_AT_INFINITY, agree
from tests.studies.soundness import (
    ERRORS_TOLERANCE,
    VANISHING_THETA,
    has_right_deviances,
    has_right_figures,
    is_maximum,
    is_on_boundary,
    is_sound,
    slack,
)

_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[+-]\d+)?")
# A row of a table of coefficients, which ends in a p-value and the room for its stars.
_ERRORS_AND_TESTS = re.compile(r"^(?!-?\d| )(\S+ +-?\d\S*)(?: +<? ?-?\d\S*){3}[ *.]*$", re.MULTILINE)
_NOISE = 1e-8
_FAR_TAIL = 1e-4  # a printed number below this may be a p-value, which must not pass for zero
_FURTHER = 3  # the factor by which R's coefficients are moved on towards infinity
_FAR_PREDICTOR = 5.0  # a coefficient that moves no predictor by this much is not on its way to infinity


def _words(text):
    """Significance stars are words too."""
    return re.sub(r"[\s.<]", "", _NUMBER.sub("", text))


def _print_the_same(ours, theirs, allowance=lambda number: 0.0):
    """The same words, and numbers at most one unit of the last digit apart, beyond any allowance."""
    our_numbers = [Decimal(number) for number in _NUMBER.findall(ours)]
    their_numbers = [Decimal(number) for number in _NUMBER.findall(theirs)]
    if _words(ours) != _words(theirs) or len(our_numbers) != len(their_numbers):
        return False
    for our_number, their_number in zip(our_numbers, their_numbers, strict=True):
        exponent = max(our_number.as_tuple().exponent, their_number.as_tuple().exponent)
        unit = Decimal(10) ** exponent if exponent else Decimal(_NOISE)
        if abs(our_number - their_number) - unit > allowance(abs(float(their_number))):
            return False
    return True


def printed_noise(c):
    """Only printing: R's rounding noise, or a last digit"""
    return c.differences == {"summary"} and _print_the_same(c.ours["summary"], c.theirs["summary"])


def no_null_model(c):
    """With no intercept, the null model's means are invalid"""
    if c.differences != {"deviances", "summary"} or not agree(c.ours["deviances"][0], c.theirs["deviances"][0]):
        return False
    means = c.evidence.means(np.zeros(1) + c.evidence.offset)
    is_invalid = not np.all((means > 0) & np.isfinite(means))
    others = [re.sub(r"Null deviance:.*", "", figures["summary"]) for figures in (c.ours, c.theirs)]
    has_none = not c.evidence.has_intercept and is_invalid and not np.isfinite(c.ours["deviances"][1])
    return has_none and _print_the_same(*others)


def separation(c):
    """Infinite estimates, confirmed by a linear program"""
    evidence = c.point[0]
    unbounded = limits.unbounded(evidence, evidence.pins)
    is_infinite = np.isinf(c.ours["coefficients"])
    agrees = unbounded.any() and unbounded[is_infinite].all() and not c.is_finite[unbounded].any()
    return c.is_at_limit and agrees and is_sound(c)


def boundary(c):
    """A maximum on the boundary of the link's range"""
    return is_on_boundary(c) and is_sound(c)


def theta_at_limit(c):
    """theta runs to 0 or to infinity"""
    return any(not VANISHING_THETA < theta < np.inf for theta in c.ours["theta"]) and is_sound(c)


def r_failed(c):
    """R stopped with an error, or did not converge"""
    return not c.theirs.get("converged") and is_sound(c)


def no_maximum(c):
    """Both give up: a mean runs to infinity"""
    is_running = c.fit.fitted.max() > 1e6 * c.evidence.y.max()
    both_give_up = not c.theirs.get("converged") and "did not converge" in c.warnings
    return both_give_up and is_running and has_right_figures(c)


def missed_aliasing(c):
    """R estimates an aliased coefficient"""
    return "df" in c.differences and c.theirs["df"][0] < c.ours["df"][0] and is_sound(c)


def higher_likelihood(c):
    """poisreg's likelihood, recomputed, is higher"""
    return c.height < c.their_height - slack(c) and is_sound(c)


def rough_optimiser(c):
    """The same maximum, which MASS or pscl finds less exactly"""
    if c.call.function in ("glm", "lm") or c.differences & {"df", "failure"}:
        return False
    ours = c.ours
    theirs = c.theirs
    if not np.array_equal(c.is_finite, np.isfinite(theirs["coefficients"])):
        return False
    # An objective within `slack` of its minimum leaves each estimate within sqrt(slack) standard errors of its own.
    shift = np.max(np.abs(ours["coefficients"] - theirs["coefficients"]) / ours["errors"], where=c.is_finite, initial=0)
    if abs(c.height - c.their_height) > slack(c) or not shift**2 < slack(c):
        return False
    # What follows from the estimates must be, on each side, what follows from that side's estimates.
    if not (is_sound(c) and agree(theirs["loglik"], [-c.their_height / 2])):
        return False
    if c.call.function == "glm_nb" and not has_right_deviances(c.evidence, c.their_parameters, theirs["deviances"]):
        return False
    if c.call.function == "zeroinfl" and c.evidence.has_theta and "weights" in c.call.options:
        # pscl leaves the weights out of theta's gradient, which spoils its errors. poisreg's have been recomputed.
        others = [_ERRORS_AND_TESTS.sub(r"\1", figures["summary"]) for figures in (ours, theirs)]
        return _print_the_same(*others, _allowance(c, shift, ("theta",)))
    # pscl's errors come from differences of the gradient.
    if not all(agree(ours[name], theirs[name], ERRORS_TOLERANCE) for name in ("errors", "theta error")):
        return False
    allowance = _allowance(c, shift, ("errors", "theta error", "theta", "deviances"))
    return _print_the_same(ours["summary"], theirs["summary"], allowance)


def _allowance(c, shift, figures):
    """How far a printed number can move, given how far the figures behind it are apart."""
    ratios = [c.ours[name] / c.theirs[name] for name in figures]
    roughness = shift + np.nanmax(np.abs(np.concatenate(ratios) - 1))
    largest_error = max(np.nanmax(c.ours["errors"]), 1)

    def allowance(number):
        # Squares double a relative change, and a p-value magnifies it by about -log(p) more.
        relative = 4 * roughness * max(1, -np.log(number)) * number if number else 0.0
        return relative + (roughness * largest_error if number > _FAR_TAIL else 0.0)

    return allowance


def higher_at_infinity(c):
    """poisreg keeps a finite maximum and says that the likelihood is higher at infinity, where R is heading"""
    if c.call.function != "zeroinfl" or HIGHER_AT_INFINITY not in c.warnings:
        return False
    return c.their_height < c.height - slack(c) and r_is_heading_for_infinity(c) and is_maximum(c)


def r_is_heading_for_infinity(c):
    """R's likelihood holds when a large coefficient of the zero part grows further, as at no finite maximum."""
    count_matrix, zero_matrix = c.evidence.matrices
    zero_part = count_matrix.shape[1] + np.arange(zero_matrix.shape[1])
    reaches = np.abs(zero_matrix * c.their_parameters[zero_part]).max(axis=0)
    large = zero_part[reaches > _FAR_PREDICTOR]
    for moved in (zero_part, large):
        further = c.their_parameters
        further[moved] *= _FURTHER
        if any(c.evidence.lowest_with_one_held(further, held) < c.their_height + slack(c) for held in large):
            return True
    return False


RULES = (
    printed_noise,
    no_null_model,
    separation,
    boundary,
    theta_at_limit,
    r_failed,
    no_maximum,
    missed_aliasing,
    higher_likelihood,
    rough_optimiser,
    higher_at_infinity,
)


def explanation(c):
    """Why the two differ, or None if no rule's evidence holds."""
    with np.errstate(all="ignore"):
        if not c.differences:
            return "No difference"
        if "failure" in c.ours or c.differences & {"names", "missed separation", "unfounded note"}:
            return None
        return next((rule.__doc__ for rule in RULES if rule(c)), None)
