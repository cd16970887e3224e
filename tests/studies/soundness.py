"""Whether the figures that poisreg reports for a fit are right, by recomputing each of them from the evidence."""

import numpy as np

from tests.studies import limits
from tests.studies.comparison import agree

# A GLM's errors and dispersion are R's, from the weights of the last step but one.
ERRORS_TOLERANCE = 5e-3
VANISHING_THETA = 1e-6
_PRINTED_THETA_TOLERANCE = 2e-2  # the likelihood is often too flat in theta for better differences
_AT_THE_END = 1e-4  # a mean this near 0 or 1 is on the boundary
_LARGE_THETAS = (1e2, 1e3, 1e4, 1e5)


def slack(c):
    """Objectives this close are the same: a hundred times R's stopping rule."""
    return 1e-6 * (1 + abs(c.height))


def is_sound(c):
    """poisreg's fit is a maximum with the figures that it reports, and R's likelihood is no higher."""
    return c.height < c.their_height + slack(c) and is_maximum(c)


def is_maximum(c):
    """poisreg's fit is a local maximum, with the figures that it reports."""
    evidence, parameters, free = c.point
    if not (c.ours["converged"] and has_right_figures(c) and evidence.gain_from(parameters, free) < slack(c)):
        return False
    if np.isinf(c.ours["theta"]).any():
        at_finite_thetas = [evidence.objective(np.append(parameters[:-1], np.log(theta))) for theta in _LARGE_THETAS]
        if min(at_finite_thetas) < c.height - slack(c):
            return False
    return _has_right_errors(c)


def has_right_figures(c):
    """The coefficients, likelihood, deviances and degrees of freedom all belong to one point."""
    evidence, parameters, _ = c.point
    coefficients = c.ours["coefficients"]
    rows = len(evidence.y)
    is_two_part = len(evidence.matrices) == 2
    df = [rows - limits.rank(evidence) - (evidence.has_theta and is_two_part)]
    if c.call.function in ("glm", "glm_nb"):
        df.append(rows - evidence.has_intercept)
    return (
        agree(coefficients[c.is_finite], parameters[: len(coefficients)][c.is_finite], atol=1e-6)
        and limits.signs_are_possible(evidence, coefficients)
        and agree(c.ours["df"], df)
        and (not df[0] or agree(c.ours["loglik"], [evidence.loglik(parameters)], atol=1e-6))
        and (is_two_part or has_right_deviances(evidence, parameters, c.ours["deviances"]))
    )


def has_right_deviances(evidence, parameters, reported):
    if not agree(reported[0], evidence.deviance(parameters), atol=1e-6):
        return False
    if len(reported) == 1:
        return True
    null_deviance = evidence.null_deviance(parameters)
    return agree(reported[1], null_deviance, atol=1e-6) if null_deviance < np.inf else not np.isfinite(reported[1])


def is_on_boundary(c):
    """poisreg says that some mean is at the end of the link's range, and one is."""
    evidence, parameters, _ = c.point
    means = evidence.means(evidence.predictors(parameters)[0])
    if "means run to infinity" in c.warnings:
        return evidence.y.mean() / means.max() < _AT_THE_END
    gaps = np.abs(means - evidence.y)
    could_be_there = np.isin(evidence.y, (0, 1)) & (evidence.pins[0] == 0)
    return "boundary of what" in c.warnings and (gaps[could_be_there] < _AT_THE_END).any()


def _has_right_errors(c):
    errors = c.ours["errors"]
    if not np.isnan(errors[~c.is_finite]).all():
        return False
    if is_on_boundary(c) or ("boundary, 0" in c.warnings and (c.ours["theta"] < VANISHING_THETA).any()):
        return True  # the warning says that the errors do not hold
    evidence, parameters, free = c.point
    expected = np.sqrt(evidence.dispersion(parameters, free)) * evidence.errors(parameters, free)
    theta_error = c.ours["theta error"]
    if len(theta_error) and free[-1] and not agree(theta_error, expected[-1:], _PRINTED_THETA_TOLERANCE):
        return False
    return agree(errors[c.is_finite], expected[: len(errors)][c.is_finite], ERRORS_TOLERANCE)
