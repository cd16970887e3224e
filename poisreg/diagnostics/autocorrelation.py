"""The correlation of the residuals with those that came before them in time."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from poisreg.arrays import Floats
from poisreg.diagnostics.adequacy import require_residual_df
from poisreg.diagnostics.mixed.left_out_rows import left_out_rows, simulated_residuals
from poisreg.errors import ArgumentError
from poisreg.inference.series import NeweyWest, order_in_time
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model

_LAGS_PER_DECADE = 10  # R's default: so many lags for each power of ten in the number of rows


@dataclass(eq=False)
class Autocorrelations:
    values: Floats  # from lag 1 up
    bound: float  # within which 95% of them lie if the residuals are independent
    residuals: str  # says which kind they are
    lag_label: str


def autocorrelations(model: Model, order_by: object, lags: object, data: object) -> Autocorrelations:
    """R's `acf` of the Pearson residuals; for a mixed model, less what the fitting of the groups' effects causes."""
    purpose = "plot_acf()"
    rows = model.frame.in_memory(purpose)
    require_residual_df(model)
    errors = model.frame.spec.errors
    if order_by is None and errors and isinstance(errors.vcov, NeweyWest):
        order_by = errors.vcov.order_by
    order = order_in_time(model.frame.with_data(data), order_by, purpose)
    if model.glm and model.glm.deviance == 0:
        raise ArgumentError("The fit is exact, so it has no residuals that could be correlated.")

    all_lags = range(1, _read_lags(lags, len(order)) + 1)
    bound = critical_value(0.95) / math.sqrt(len(order))
    values: Floats
    if model.random_effects:
        by_fitting = np.mean([_acf(drawn[order], all_lags) for drawn in simulated_residuals(model)], axis=0)
        values = _acf(left_out_rows(model).residuals[order], all_lags) - by_fitting
        bound *= math.sqrt(1 + 2 * by_fitting @ by_fitting)  # Bartlett's formula
    else:
        values = _acf(rows.per_row(lambda block: model.residuals(block, "pearson"))[order], all_lags)
    return Autocorrelations(
        values=values,
        bound=bound,
        residuals="residuals" if model.is_linear else "Pearson residuals",
        lag_label=f"Lag, in the order of {order_by}" if isinstance(order_by, str) else "Lag, in rows",
    )


def _acf(series: Floats, lags: range) -> Floats:
    centred = series - series.mean()
    return np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / (centred @ centred)


def _read_lags(lags: object, rows: int) -> int:
    if lags is None:
        return min(int(_LAGS_PER_DECADE * math.log10(rows)), rows - 1)
    if isinstance(lags, bool) or not (isinstance(lags, Integral) and 1 <= int(lags) < rows):
        raise ArgumentError(f"lags must be a whole number from 1 to {rows - 1:,}, not {lags!r}.")
    return int(lags)
