"""The choice of errors for a time series."""

from poisreg.frame.copies import private_copy
from poisreg.inference.series import NeweyWest
from poisreg.results.guards import guarded


@guarded
def newey_west(lag: int, order_by: object = None) -> NeweyWest:
    """Errors for one time series, which allow for autocorrelation and for any variance. Give them as `vcov=`.

    They are those of R's `sandwich::NeweyWest(fit, lag, prewhite = FALSE)`. Rows count as evenly spaced.

    Args:
        lag: The greatest distance, in rows, at which residuals may be correlated. `plot_acf` helps to choose it.
        order_by: The column of times, or a time for each row. By default the rows are taken as they stand.

    Returns:
        A value for `vcov=`, in a fitting function or in any method.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("DriversKilled ~ law", datasets.load("seatbelts"), "poisson", vcov=newey_west(12, "time"))
        >>> fit.std_errors.round(3).to_dict()
        {'(Intercept)': 0.024, 'law': 0.055}
    """
    return NeweyWest(lag, private_copy(order_by))
