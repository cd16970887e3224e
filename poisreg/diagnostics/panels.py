"""What the plots of residuals and influence show, as plain data. The numbering of panels is R's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import special

from poisreg.diagnostics.count_curves import round_step
from poisreg.diagnostics.frequencies import quantile_residuals_of
from poisreg.diagnostics.influence import Influence, finite_rank, require_residual_df
from poisreg.diagnostics.smoothers import Curve, loess, lowess
from poisreg.effects.grid import ReferenceGrid, level_combinations
from poisreg.errors import ArgumentError, counted, listing
from poisreg.formula.values import label_of
from poisreg.models.glm import GlmModel
from poisreg.models.model import Model

_NAMED_ROWS = 3
_MOST_OBSERVATIONS = 1_000_000  # more would not change how a Q-Q plot looks
_QUASI_COUNTS = ("quasipoisson", "quasibinomial")
_COOK_LEVELS = (0.5, 1.0)


@dataclass(eq=False)
class Panel:
    title: str
    x_label: str
    y_label: str
    x: np.ndarray
    y: np.ndarray
    extremes: list[tuple[float, float, str]]
    note: str
    smooth: Curve | None = None
    heights: tuple[float, ...] = ()  # of horizontal guides
    line: tuple[float, float] | None = None  # intercept and slope
    contours: list[tuple[str, Curve]] = field(default_factory=list)
    contour_name: str = ""
    ticks: dict[float, str] | None = None
    as_spikes: bool = False


def _normal_scores(values: np.ndarray, is_half: bool) -> np.ndarray:
    """The normal, or half-normal, quantile for each value's rank, at R's `ppoints`."""
    order = np.argsort(values)[: np.isfinite(values).sum()]
    shift = 3 / 8 if len(order) <= 10 else 1 / 2
    shares = (np.arange(1, len(order) + 1) - shift) / (len(order) + 1 - 2 * shift)
    scores = np.full(len(values), np.nan)
    scores[order] = special.ndtri((1 + shares) / 2 if is_half else shares)
    return scores


class Panels:
    """Those of any model. Without leverages, residuals are not standardised."""

    default: tuple[int, ...] = (1, 2, 3)

    def __init__(self, model: Model, purpose: str, seed: Any = None) -> None:
        self.model, self.seed = model, seed
        self.packed = model.frame.in_memory(purpose)
        require_residual_df(model)

    def _makers(self) -> list[Callable[[], Panel]]:
        return [self.residuals_against_fitted, self.quantile_qq, self.scale_location]

    def numbered(self, which: Any) -> list[Panel]:
        makers = dict(enumerate(self._makers(), 1))
        numbers = np.ravel(np.array(self.default if which is None else which, dtype=object)).tolist()
        if not (numbers and all(isinstance(number, Integral) and number in makers for number in numbers)):
            reason = "" if len(makers) > 3 else " The others need leverages, which this model does not have."
            raise ArgumentError(f"which must be one or more of {listing(list(makers), 6)}, not {which!r}.{reason}")
        return [makers[number]() for number in numbers]

    def _per_row(self, visit: Callable[[Any], np.ndarray]) -> np.ndarray:
        return self.packed.per_row(visit)

    def _residuals(self, kind: str) -> np.ndarray:
        return self._per_row(lambda block: self.model.residuals(block, kind))

    def _unpadded(self, series: Any) -> np.ndarray:
        """A per-row result without the rows that na_action="exclude" adds."""
        kept, shown, values = self.packed.selection.kept, self.packed.selection.shown, np.asarray(series)
        if len(values) == self.model.frame.nobs:
            return values
        return values[kept if shown is None else np.searchsorted(shown, np.asarray(kept))]

    @cached_property
    def _pearson(self) -> np.ndarray:
        return self._residuals("pearson")

    @cached_property
    def _linear_predictor(self) -> np.ndarray:
        return self._per_row(lambda block: self.model.predictors(block)["mean"])

    @cached_property
    def _fitted(self) -> tuple[str, np.ndarray]:
        return "Fitted values", self._per_row(lambda block: self.model.moments(self.model.predictors(block))[0])

    @cached_property
    def _scaled(self) -> tuple[str, np.ndarray]:
        return "Pearson residuals", self._pearson

    def _panel(
        self,
        title: str,
        x: tuple[str, np.ndarray],
        y: tuple[str, np.ndarray],
        size: np.ndarray,
        row_of_point: np.ndarray | None = None,
    ) -> Panel:
        """The points that can be drawn, of which those of the greatest `size` are named after their rows."""
        rows = np.flatnonzero(np.isfinite(x[1]) & np.isfinite(y[1]))
        if not len(rows):
            raise ArgumentError(f"No row has finite values for the plot {title!r}: the fit leaves no residuals.")
        count, sizes = min(_NAMED_ROWS, len(rows)), size[rows]
        candidates = np.flatnonzero(sizes >= np.partition(np.nan_to_num(sizes), -count)[-count])
        named = rows[candidates[np.argsort(-sizes[candidates], kind="stable")[:count]]]
        keys = self.packed.selection.labels[named if row_of_point is None else row_of_point[named]]
        labels = [", ".join(map(label_of, key)) if isinstance(key, tuple) else label_of(key) for key in keys]
        extremes = list(zip(x[1][named], y[1][named], labels, strict=True))
        hidden = len(size) - len(rows)
        note = f"not shown: {counted(hidden, 'row')} fitted exactly" if hidden else ""
        return Panel(title, x[0], y[0], x[1][rows], y[1][rows], extremes, note)

    def _smoothed(self, panel: Panel, **more: Any) -> Panel:
        # As in R, only a linear model's curve is robust: skewed residuals would bias it.
        return replace(panel, smooth=lowess(panel.x, panel.y, 3 * self.model.is_linear), **more)

    def _qq(self, title: str, y: tuple[str, np.ndarray], is_half: bool = False) -> Panel:
        values = np.where(np.isfinite(y[1]), y[1], np.nan)
        return self._panel(title, ("Theoretical quantiles", _normal_scores(values, is_half)), y, np.abs(values))

    def residuals_against_fitted(self) -> Panel:
        y = ("Residuals", self._residuals("response")) if self.model.is_linear else ("Pearson residuals", self._pearson)
        return self._smoothed(self._panel("Residuals vs Fitted", self._fitted, y, np.abs(y[1])), heights=(0,))

    def scale_location(self) -> Panel:
        name, sizes = self._scaled[0], np.sqrt(np.abs(self._scaled[1]))
        return self._smoothed(self._panel("Scale-Location", self._fitted, (f"√|{name}|", sizes), sizes))

    def quantile_qq(self) -> Panel:
        """Against the diagonal: a line through the quartiles would hide overdispersion."""
        rows = self._row_of_each_observation()
        residuals = quantile_residuals_of(self.model, self.packed.block[rows], self.seed)
        y = ("Randomised quantile residuals", residuals)
        x = ("Theoretical quantiles", _normal_scores(residuals, is_half=False))
        return replace(self._panel("Q-Q Quantile Residuals", x, y, np.abs(residuals), rows), line=(0, 1))

    def _row_of_each_observation(self) -> np.ndarray:
        """Each row as often as its frequency says, or in proportion to it if that would be too many."""
        rows = np.arange(self.model.frame.nobs)
        if self.model.frame.fractions.in_weights:
            return rows
        repeats = self._per_row(lambda block: self.model.observations(block).repeats)
        size = int(min(repeats.sum(), max(_MOST_OBSERVATIONS, len(rows))))
        evenly_spaced = (np.arange(size) + 0.5) * (repeats.sum() / size)
        return np.searchsorted(np.cumsum(repeats), evenly_spaced)

    def tukey_anscombe(self) -> Panel:
        is_linear, x = self.model.is_linear, ("Linear predictor", self._linear_predictor)
        if len(self.model.frame.columns.terms) > 1:
            x = ("Linear predictor of the count part", x[1])
        y = ("Residuals" if is_linear else "Pearson residuals", self._pearson)
        panel = self._panel("Tukey-Anscombe plot", self._fitted if is_linear else x, y, np.abs(y[1]))
        # Where the response has a unit, so has a Pearson residual, and 2 means nothing without the scale.
        is_unitless = (
            not self.model.family.estimates_dispersion
            or self.model.distribution
            or self.model.family.name in _QUASI_COUNTS
        )
        reach = 2.0 if is_unitless else 2 * float(np.sqrt(self.model.dispersion))
        return replace(panel, smooth=loess(panel.x, panel.y), heights=(0, -reach, reach))


class RegressionPanels(Panels):
    """The six of R's `plot.lm`."""

    model: GlmModel
    default = (1, 2, 3, 5)

    def _makers(self) -> list[Callable[[], Panel]]:
        influence = [self.cooks_distances, self.residuals_against_leverage, self.cooks_against_leverage]
        return [self.residuals_against_fitted, self.standardised_qq, self.scale_location, *influence]

    @cached_property
    def _hats(self) -> np.ndarray:
        return self._unpadded(Influence(self.model).hatvalues())

    def _standardised(self, residuals: np.ndarray) -> np.ndarray:
        # Influence has these too, but would find the leverages anew for each panel.
        return residuals / np.sqrt(self.model.dispersion * np.where(self._hats < 1, 1 - self._hats, np.nan))

    @cached_property
    def _fitted(self) -> tuple[str, np.ndarray]:
        return "Fitted values" if self.model.is_linear else "Predicted values (link scale)", self._linear_predictor

    @cached_property
    def _scaled(self) -> tuple[str, np.ndarray]:
        name = "Standardised residuals" if self.model.is_linear else "Std. Pearson residuals"
        return name, self._standardised(self._pearson)

    @cached_property
    def _odds(self) -> np.ndarray:
        return self._hats / (1 - self._hats)

    @cached_property
    def _cooks(self) -> tuple[str, np.ndarray]:
        return "Cook's distance", self._scaled[1] ** 2 * self._odds / max(finite_rank(self.model), 1)

    def standardised_qq(self) -> Panel:
        is_half, y = not self.model.is_linear, self._scaled
        if is_half:
            y = ("|Std. deviance residuals|", np.abs(self._standardised(self._residuals("deviance"))))
        panel, shares = self._qq("Q-Q Residuals", y, is_half), np.array([0.25, 0.75])
        expected, found = special.ndtri((1 + shares) / 2 if is_half else shares), np.quantile(panel.y, shares)
        slope = np.ptp(found) / np.ptp(expected)
        return replace(panel, line=(found[0] - slope * expected[0], slope))

    def cooks_distances(self) -> Panel:
        numbers = ("Observation number", np.arange(1.0, self.model.frame.nobs + 1))
        return replace(self._panel("Cook's distance", numbers, self._cooks, self._cooks[1]), as_spikes=True)

    def residuals_against_leverage(self) -> Panel:
        if np.ptp(self._hats) <= 1e-10 * self._hats.mean():
            return self._residuals_against_levels()
        panel = self._panel("Residuals vs Leverage", ("Leverage", self._hats), self._scaled, self._cooks[1])
        hats = np.linspace(0, min(1.04 * panel.x.max(), 1), 300)[1:]
        contours = [
            (f"{level:g}", (hats, side * np.sqrt(level * finite_rank(self.model) * (1 - hats) / hats)))
            for level in _COOK_LEVELS
            for side in (1, -1)
        ]
        return self._smoothed(panel, heights=(0,), contours=contours, contour_name="Cook's distance")

    def _residuals_against_levels(self) -> Panel:
        """In a balanced design all leverages are equal, so the cells of the design take their place."""
        grid = ReferenceGrid(self.model, "plot()")
        factors = [name for name, column in grid.columns.items() if column.is_discrete]
        combinations, cells = np.unique(level_combinations(grid, factors), axis=1, return_inverse=True)
        names = [
            ":".join(label_of(grid.columns[name].labels[code]) for name, code in zip(factors, codes, strict=True))
            for codes in combinations.T
        ]
        x = (":".join(factors) or "All rows", cells.ravel().astype(float))
        panel = self._panel("Constant Leverage: Residuals vs Levels", x, self._scaled, self._cooks[1])
        return self._smoothed(panel, heights=(0,), ticks=dict(enumerate(names)))

    def cooks_against_leverage(self) -> Panel:
        """Rows with equal standardised residuals lie on a line through the origin."""
        x = ("Leverage h, spaced as h / (1 - h)", self._odds)
        panel = self._panel("Cook's distance vs Leverage", x, self._cooks, self._cooks[1])
        odds, rank = np.linspace(0, 1.04 * panel.x.max(), 300), max(finite_rank(self.model), 1)
        sizes = _round_values(np.nanmax(np.abs(self._scaled[1])), 6)[1:]
        contours = [(f"{size:g}", (odds, size**2 * odds / rank)) for size in sizes]
        hats = dict.fromkeys(_rounded(value / (1 + value)) for value in np.linspace(0, panel.x.max(), 5))
        ticks = {hat / (1 - hat): f"{hat:.12g}" for hat in hats}
        return self._smoothed(panel, contours=contours, contour_name="size of the standardised residual", ticks=ticks)


def _round_values(top: float, most: int) -> np.ndarray:
    step = round_step(top / most) if top > 0 else 1.0
    return np.arange(0, top + step / 2, step)


def _rounded(share: float) -> float:
    """To two digits of its distance from 0 or 1, whichever is nearer."""
    return float(f"{share:.2g}") if share < 0.5 else 1 - float(f"{1 - share:.2g}")
