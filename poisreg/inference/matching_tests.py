"""The test that each kind of interval inverts, so that p < 0.05 exactly where the 95% interval leaves out 0."""

import numpy as np

from poisreg.inference.coefficients import wald_rows
from poisreg.inference.covariance import Covariance
from poisreg.inference.intervals import interval_method
from poisreg.inference.profile import Profile
from poisreg.inference.tails import two_sided
from poisreg.models.model import Model
from poisreg.progress import progress


def matching_p_values(model: Model, method: object, covariance: Covariance) -> np.ndarray:
    """For each coefficient: the likelihood ratio's p-value beside a profile interval, and Wald's beside Wald's."""
    if interval_method(model, method, covariance) == "wald" or not covariance.dispersion > 0:
        _, _, statistics, _ = wald_rows(model, covariance)[model.parameters.coefficients].T
    else:
        columns = progress(model.parameters.coefficients, "Testing")
        statistics = np.array([_root_at_zero(model, column, covariance.dispersion) for column in columns])
    return np.asarray(two_sided(statistics, covariance.interval_df))


def _root_at_zero(model: Model, column: int, dispersion: float) -> float:
    """The square root of the likelihood-ratio statistic; NaN for an aliased column."""
    if column not in model.solution.estimated:
        return np.nan
    return Profile(model, column, dispersion).root(0.0)
