"""The reasons for which poisreg may differ from R. Each rule checks its evidence, and its docstring names it."""

import re
from decimal import Decimal

import numpy as np

from tests.studies import limits
from tests.studies.comparison import agree

_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[+-]\d+)?")
_NOISE = 1e-8


def _slack(c):
    return 1e-6 * (1 + abs(c.height))


def _words(text):
    return re.sub(r"[\s*.<]", "", _NUMBER.sub("", text))


def _has_same_figures(c):
    """Whether the summaries have the same words, and numbers at most one unit of the last digit apart."""
    texts = c.ours["summary"], c.theirs["summary"]
    ours, theirs = ([Decimal(number) for number in _NUMBER.findall(text)] for text in texts)
    if _words(texts[0]) != _words(texts[1]) or len(ours) != len(theirs):
        return False
    units = [max(a.as_tuple().exponent, b.as_tuple().exponent) for a, b in zip(ours, theirs, strict=True)]
    return all(
        abs(a - b) <= (Decimal(10) ** unit if unit else _NOISE) for a, b, unit in zip(ours, theirs, units, strict=True)
    )


def _is_sound(c):
    return c.height < c.their_height + _slack(c) and _is_maximum(c)


def _is_maximum(c):
    """poisreg's fit, recomputed: a local maximum of the height reported, with the right df and errors."""
    evidence, parameters, free = c.point
    counts_theta = evidence.has_theta and len(evidence.matrices) == 2
    regular, coefficients = c.is_finite, c.ours["coefficients"]
    if not (
        c.fit.converged
        and abs(evidence.objective(parameters) - c.height) < _slack(c)
        and agree(coefficients[regular], parameters[: len(regular)][regular], atol=1e-6)
        and c.ours["df"][0] == len(evidence.y) - limits.rank(evidence) - counts_theta
        and evidence.gain_from(parameters, free) < _slack(c)
    ):
        return False
    if "boundary of what" in c.warnings or "boundary, 0" in c.warnings:
        return True  # the warning says that the errors do not hold
    # A GLM's errors are R's, from the weights of the last step but one.
    return agree(
        c.ours["errors"][regular], np.sqrt(c.fit.dispersion) * evidence.errors(parameters, free)[regular], 5e-3
    )


def printed_noise(c):
    """Only printing: R's rounding noise, or a last digit"""
    return c.differences == {"summary"} and _has_same_figures(c)


def no_null_model(c):
    """With no intercept, the null model's means are invalid"""
    if c.differences != {"deviances", "summary"} or not agree(c.ours["deviances"][0], c.theirs["deviances"][0]):
        return False
    means = c.evidence.means(np.zeros(1) + c.evidence.offset)
    is_invalid = not np.all((means > 0) & np.isfinite(means))
    return "~ 0 +" in c.call.formula and is_invalid and not np.isfinite(c.ours["deviances"][1])


def separation(c):
    """Infinite estimates, confirmed by a linear program"""
    evidence = c.point[0]
    unbounded, is_infinite = limits.unbounded(evidence, evidence.pins), np.isinf(c.ours["coefficients"])
    agrees = unbounded.any() and unbounded[is_infinite].all() and not c.is_finite[unbounded].any()
    return c.is_at_limit and agrees and _is_sound(c)


def boundary(c):
    """A maximum on the boundary of the link's range"""
    fitted, y = c.fit.fitted.to_numpy(), c.evidence.y
    return "boundary of what" in c.warnings and (np.abs(fitted - y)[np.isin(y, (0, 1))] < 1e-4).any() and _is_sound(c)


def theta_at_limit(c):
    """theta runs to 0 or to infinity"""
    return any(not 1e-6 < theta < np.inf for theta in c.ours["theta"]) and _is_sound(c)


def r_failed(c):
    """R stopped with an error, or did not converge"""
    return not c.theirs.get("converged") and _is_sound(c)


def no_maximum(c):
    """Both give up: a mean runs to infinity"""
    is_running = c.fit.fitted.max() > 1e6 * c.evidence.y.max()
    return not c.theirs.get("converged") and "did not converge" in c.warnings and is_running


def missed_aliasing(c):
    """R estimates an aliased coefficient"""
    return "df" in c.differences and c.theirs["df"][0] < c.ours["df"][0] and _is_sound(c)


def higher_likelihood(c):
    """poisreg's likelihood, recomputed, is higher"""
    return c.height < c.their_height - _slack(c) and _is_sound(c)


def rough_optimiser(c):
    """The same maximum, which MASS or pscl finds less exactly"""
    if c.call.function in ("glm", "lm") or c.differences & {"df", "failure"}:
        return False
    gaps = (c.ours["coefficients"] - c.theirs["coefficients"]) / c.ours["errors"]
    is_near = np.all(gaps[c.is_finite] ** 2 < _slack(c))  # as near as equal likelihoods imply
    return is_near and _words(c.ours["summary"]) == _words(c.theirs["summary"]) and _is_sound(c)


def other_maximum(c):
    """A zero-inflated likelihood has several maxima, and R's is higher"""
    if c.call.function != "zeroinfl" or c.their_height > c.height - _slack(c):
        return False
    # A valley lies between the two, so poisreg did not merely stop early.
    theirs, ours = c.their_parameters, np.clip(c.point[1], -50, 50)
    between = [c.evidence.objective(ours + share * (theirs - ours)) for share in np.geomspace(1e-3, 0.9, 30)]
    return max(between) > c.height + _slack(c) and _is_maximum(c)


_RULES = (printed_noise, no_null_model, separation, boundary, theta_at_limit, r_failed, no_maximum)
_RULES += (missed_aliasing, higher_likelihood, rough_optimiser, other_maximum)


def explanation(c):
    """Why the two differ, or None if no rule's evidence holds."""
    with np.errstate(all="ignore"):
        if not c.differences:
            return "No difference"
        if "failure" in c.ours or c.differences & {"names", "missed separation"}:
            return None
        return next((rule.__doc__ for rule in _RULES if rule(c)), None)
