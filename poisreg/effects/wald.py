"""Standard errors by the delta method, and the columns of a tidy table of Wald tests."""

import numpy as np

from poisreg.inference.covariance import Covariance
from poisreg.inference.tails import two_sided


def standard_errors(covariance: Covariance, gradients: np.ndarray, has_error: np.ndarray) -> np.ndarray:
    """One for each row of `gradients`, and NaN outside the mask."""
    errors = np.full(len(gradients), np.nan)
    errors[has_error] = np.sqrt(covariance.variances_of(gradients[has_error]))
    return errors


def wald_columns(estimates: np.ndarray, errors: np.ndarray, df: float, critical: float) -> dict[str, np.ndarray]:
    statistics = estimates / errors
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": two_sided(statistics, df),
        "conf_low": estimates - critical * errors,
        "conf_high": estimates + critical * errors,
    }
