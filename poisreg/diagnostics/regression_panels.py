"""The six panels of R's `plot.lm`, for a GLM or a linear model. They rest on its leverages."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from poisreg.arrays import Floats
from poisreg.diagnostics.count_curves import round_step
from poisreg.diagnostics.influence import HatValues, cooks_distances, standardised_residuals
from poisreg.diagnostics.panels import Coordinate, Panel, Panels, normal_quantiles, theoretical_quantiles
from poisreg.diagnostics.smoothers import Polyline
from poisreg.effects.grid import ReferenceGrid, level_combinations
from poisreg.formula.values import label_of

_COOK_LEVELS = (0.5, 1.0)  # of the contours, as in R
_EQUAL_LEVERAGES = 1e-10  # a range this small beside their mean is rounding
_CONTOUR_POINTS = 300  # enough to look smooth
_CONTOUR_REACH = 1.04  # contours run a little past the last point, to the edge of the axes
_MOST_RESIDUAL_CONTOURS = 6  # with more, their labels collide
_LEVERAGE_TICKS = 5


class RegressionPanels(Panels):
    default_numbers = (1, 2, 3, 5)
    _why_no_more = ""

    def _by_number(self) -> dict[int, Callable[[], Panel]]:
        return {
            1: self.residuals_against_fitted,
            2: self.standardised_qq,
            3: self.scale_location,
            4: self.cooks_by_row,
            5: self.residuals_against_leverage,
            6: self.cooks_against_leverage,
        }

    # The panels

    def standardised_qq(self) -> Panel:
        """With a line through the quartiles. As in R, a GLM's is a half-normal plot of its deviance residuals."""
        is_half_normal = not self._model.is_linear
        if is_half_normal:
            y = Coordinate("|Std. deviance residuals|", np.abs(self._standardised(self._residuals("deviance"))))
        else:
            y = self._scaled_residuals
        x = theoretical_quantiles(y.values, is_half_normal)
        panel = self._scatter("Q-Q Residuals", x, y, extremeness=np.abs(y.values))

        quartiles = np.array([0.25, 0.75])
        x_lower, x_upper = normal_quantiles(quartiles, is_half_normal)
        y_lower, y_upper = np.quantile(panel.y, quartiles)
        slope = (y_upper - y_lower) / (x_upper - x_lower)
        return replace(panel, line=(y_lower - slope * x_lower, slope))

    def cooks_by_row(self) -> Panel:
        x = Coordinate("Observation number", np.arange(1.0, self._model.frame.nobs + 1))
        panel = self._scatter("Cook's distance", x, self._cooks, extremeness=self._cooks.values)
        return replace(panel, as_spikes=True)

    def residuals_against_leverage(self) -> Panel:
        """With contours of Cook's distance D, on which the residual is sqrt(D p (1 - h) / h) in size."""
        if np.ptp(self._hats) <= _EQUAL_LEVERAGES * self._hats.mean():
            return self._residuals_against_levels()
        x = Coordinate("Leverage", self._hats)
        panel = self._scatter("Residuals vs Leverage", x, self._scaled_residuals, extremeness=self._cooks.values)

        largest_hat = min(_CONTOUR_REACH * float(panel.x.max()), 1)
        hats = np.linspace(0, largest_hat, _CONTOUR_POINTS)[1:]
        contours = []
        for level in _COOK_LEVELS:
            residuals = np.sqrt(level * self._rank * (1 - hats) / hats)
            contours.append((f"{level:g}", Polyline(hats, residuals)))
            contours.append((f"{level:g}", Polyline(hats, -residuals)))
        return replace(
            panel, smooth=self._lowess(panel), heights=(0,), contours=contours, contour_name="Cook's distance"
        )

    def _residuals_against_levels(self) -> Panel:
        """In a balanced design all leverages are equal, so the cells of the design take their place."""
        grid = ReferenceGrid(self._model, "plot()")
        factors = [name for name, column in grid.columns.items() if column.is_discrete]
        cells, cell_of_row = np.unique(level_combinations(grid, factors), axis=1, return_inverse=True)
        ticks = {}
        for place, codes in enumerate(cells.T):
            levels = [grid.columns[name].labels[code] for name, code in zip(factors, codes, strict=True)]
            ticks[float(place)] = ":".join(map(label_of, levels))

        title = "Constant Leverage: Residuals vs Levels"
        x = Coordinate(":".join(factors) or "All rows", cell_of_row.ravel().astype(float))
        panel = self._scatter(title, x, self._scaled_residuals, extremeness=self._cooks.values)
        return replace(panel, smooth=self._lowess(panel), heights=(0,), ticks=ticks)

    def cooks_against_leverage(self) -> Panel:
        """Against h / (1 - h), so that rows with equal standardised residuals lie on a line through the origin."""
        x = Coordinate("Leverage h, spaced as h / (1 - h)", self._hats / (1 - self._hats))
        panel = self._scatter("Cook's distance vs Leverage", x, self._cooks, extremeness=self._cooks.values)

        largest_odds = float(panel.x.max())
        odds = np.linspace(0, _CONTOUR_REACH * largest_odds, _CONTOUR_POINTS)
        largest_residual = float(np.nanmax(np.abs(self._scaled_residuals.values)))
        contours = [
            (f"{residual:g}", Polyline(odds, residual**2 * odds / self._rank))
            for residual in _round_values_up_to(largest_residual)
        ]
        return replace(
            panel,
            smooth=self._lowess(panel),
            contours=contours,
            contour_name="size of the standardised residual",
            ticks=_leverage_ticks(largest_odds),
        )

    # What they show of each row

    @cached_property
    def _hats(self) -> Floats:
        hats = HatValues(self._model)
        return self._rows.per_row(hats.of_rows, hats.width)

    @property
    def _rank(self) -> int:
        """At least 1, so that a model with no coefficients has distances of 0 to draw."""
        return max(self._model.df.finite_parameters, 1)

    def _standardised(self, residuals: Floats) -> Floats:
        return standardised_residuals(residuals, self._hats, self._model.dispersion)

    @cached_property
    def _fitted(self) -> Coordinate:
        label = "Fitted values" if self._model.is_linear else "Predicted values (link scale)"
        return Coordinate(label, self._linear_predictor)

    @cached_property
    def _scaled_residuals(self) -> Coordinate:
        label = "Standardised residuals" if self._model.is_linear else "Std. Pearson residuals"
        return Coordinate(label, self._standardised(self._pearson))

    @cached_property
    def _cooks(self) -> Coordinate:
        return Coordinate("Cook's distance", cooks_distances(self._scaled_residuals.values, self._hats, self._rank))


def _round_values_up_to(top: float) -> Floats:
    """A few positive multiples of a round step."""
    step = round_step(top / _MOST_RESIDUAL_CONTOURS) if top > 0 else 1.0
    return np.arange(0, top + step / 2, step)[1:]


def _leverage_ticks(largest_odds: float) -> dict[float, str]:
    """Round leverages h, at about evenly spaced places h / (1 - h)."""
    ticks = {}
    for odds in np.linspace(0, largest_odds, _LEVERAGE_TICKS):
        hat = _to_two_digits(odds / (1 + odds))
        ticks[hat / (1 - hat)] = f"{hat:.12g}"
    return ticks


def _to_two_digits(share: float) -> float:
    """Rounded to two digits of its distance from 0 or 1, whichever is nearer."""
    if share < 0.5:
        return float(f"{share:.2g}")
    return 1 - float(f"{1 - share:.2g}")
