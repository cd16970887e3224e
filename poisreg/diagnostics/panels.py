"""What the plots of residuals show, as plain data. The numbering of the panels is R's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.arrays import Floats, Integers
from poisreg.diagnostics.adequacy import require_residual_df
from poisreg.diagnostics.quantile_residuals import quantile_residuals_of
from poisreg.diagnostics.simulation import Seed
from poisreg.diagnostics.smoothers import ROBUST_STEPS, Polyline, loess, lowess
from poisreg.errors import ArgumentError, counted, listing
from poisreg.formula.values import label_of
from poisreg.models.model import Model, ResidualType

_NAMED_ROWS = 3  # as in R
_MOST_OBSERVATIONS = 1_000_000  # more would not change how a Q-Q plot looks
_UNITLESS_QUASI_FAMILIES = ("quasipoisson", "quasibinomial")
_GUIDES_AT = 2.0  # standard deviations, between which about 95% of the residuals lie


@dataclass(eq=False)
class Panel:
    title: str
    x_label: str
    y_label: str
    x: Floats
    y: Floats
    extremes: list[tuple[float, float, str]]  # the x, y and name of the rows that are named
    note: str
    smooth: Polyline | None = None
    heights: tuple[float, ...] = ()  # of horizontal guides
    line: tuple[float, float] | None = None  # intercept and slope
    contours: list[tuple[str, Polyline]] = field(default_factory=list)  # each with its label
    contour_name: str = ""
    ticks: dict[float, str] | None = None
    as_spikes: bool = False


class Coordinate(NamedTuple):
    """What one axis of a panel shows."""

    label: str
    values: Floats


def normal_quantiles(shares: Floats, is_half_normal: bool) -> Floats:
    return special.ndtri((1 + shares) / 2 if is_half_normal else shares)


def theoretical_quantiles(values: Floats, is_half_normal: bool = False) -> Coordinate:
    """The normal quantile for each finite value's rank, at R's `ppoints`."""
    finite = np.flatnonzero(np.isfinite(values))
    count = len(finite)
    shift = 3 / 8 if count <= 10 else 1 / 2
    shares = (np.arange(1, count + 1) - shift) / (count + 1 - 2 * shift)
    quantiles = np.full(len(values), np.nan)
    quantiles[finite[np.argsort(values[finite])]] = normal_quantiles(shares, is_half_normal)
    return Coordinate("Theoretical quantiles", quantiles)


class Panels:
    """The panels of any model. Without leverages, its residuals are not standardised."""

    default_numbers: tuple[int, ...] = (1, 2, 3)
    _why_no_more = " The others need leverages, which this model does not have."
    _notes: tuple[str, ...] = ()  # for every panel

    def __init__(self, model: Model, purpose: str, seed: Seed = None) -> None:
        self._model = model
        self._seed = seed
        self._rows = model.frame.in_memory(purpose)
        require_residual_df(model)

    def _by_number(self) -> dict[int, Callable[[], Panel]]:
        return {1: self.residuals_against_fitted, 2: self.quantile_qq, 3: self.scale_location}

    def numbered(self, which: object) -> list[Panel]:
        """The panels for one number or several, and for None the default ones."""
        by_number = self._by_number()
        numbers = np.array(self.default_numbers if which is None else which, dtype=object).ravel().tolist()
        are_known = all(isinstance(number, Integral) and int(number) in by_number for number in numbers)
        if not (numbers and are_known):
            choices = listing(list(by_number), len(by_number))
            raise ArgumentError(f"which must be one or more of {choices}, not {which!r}.{self._why_no_more}")
        return [by_number[number]() for number in numbers]

    # The panels

    def residuals_against_fitted(self) -> Panel:
        y = self._plain_residuals
        panel = self._scatter("Residuals vs Fitted", self._fitted, y, extremeness=np.abs(y.values))
        return replace(panel, smooth=self._lowess(panel), heights=(0,))

    def quantile_qq(self) -> Panel:
        """Against the diagonal: a line through the quartiles would hide overdispersion."""
        rows = self._row_of_each_observation()
        residuals = quantile_residuals_of(self._model, rows, self._seed)
        x = theoretical_quantiles(residuals)
        density = self._model.family.density
        is_continuous = density is not None and density.is_continuous
        y = Coordinate("Quantile residuals" if is_continuous else "Randomised quantile residuals", residuals)
        panel = self._scatter("Q-Q Quantile Residuals", x, y, extremeness=np.abs(residuals), row_of_point=rows)
        return replace(panel, line=(0, 1))

    def scale_location(self) -> Panel:
        residuals = self._scaled_residuals
        y = Coordinate(f"√|{residuals.label}|", np.sqrt(np.abs(residuals.values)))
        panel = self._scatter("Scale-Location", self._fitted, y, extremeness=y.values)
        return replace(panel, smooth=self._lowess(panel))

    def tukey_anscombe(self) -> Panel:
        """Pearson residuals against the linear predictor, with guides at two standard deviations."""
        model = self._model
        if model.is_linear:
            x = self._fitted
        elif "zero" in model.problem.design.predictors:
            x = Coordinate("Linear predictor of the count part", self._linear_predictor)
        else:
            x = Coordinate("Linear predictor", self._linear_predictor)
        y = Coordinate(self._residual_label, self._pearson)
        panel = self._scatter("Tukey-Anscombe plot", x, y, extremeness=np.abs(y.values))
        guide = _GUIDES_AT * self._residual_sd
        return replace(panel, smooth=loess(panel.x, panel.y), heights=(0, -guide, guide))

    # What they show of each row

    def _residuals(self, residual_type: ResidualType) -> Floats:
        return self._rows.per_row(lambda block: self._model.residuals(block, residual_type))

    @cached_property
    def _pearson(self) -> Floats:
        return self._residuals("pearson")

    @property
    def _residual_label(self) -> str:
        return "Residuals" if self._model.is_linear else "Pearson residuals"

    @property
    def _plain_residuals(self) -> Coordinate:
        values = self._residuals("response") if self._model.is_linear else self._pearson
        return Coordinate(self._residual_label, values)

    @property
    def _residual_sd(self) -> float:
        """Where the response has a unit, so has a Pearson residual, and 2 means nothing without the scale."""
        model = self._model
        is_count = model.distribution is not None or model.family.name in _UNITLESS_QUASI_FAMILIES
        has_unit = model.family.estimates_dispersion and not is_count
        return float(np.sqrt(model.dispersion)) if has_unit else 1.0

    @cached_property
    def _linear_predictor(self) -> Floats:
        return self._rows.per_row(lambda block: self._model.predictors(block)["mean"])

    @cached_property
    def _fitted(self) -> Coordinate:
        means = self._rows.per_row(lambda block: self._model.moments(self._model.predictors(block)).mean)
        return Coordinate("Fitted values", means)

    @cached_property
    def _scaled_residuals(self) -> Coordinate:
        return Coordinate("Pearson residuals", self._pearson)

    def _row_of_each_observation(self) -> Integers:
        """Each row as often as its frequency says, or in proportion to it if that would be too many."""
        frame = self._model.frame
        if frame.fractions.in_weights:
            return np.arange(frame.nobs)
        repeats = self._rows.per_row(lambda block: self._model.observations(block).repeats)
        total = float(repeats.sum())
        count = int(min(total, max(_MOST_OBSERVATIONS, frame.nobs)))
        evenly_spaced = (np.arange(count) + 0.5) * (total / count)
        return np.searchsorted(np.cumsum(repeats), evenly_spaced)

    # What they have in common

    def _scatter(
        self, title: str, x: Coordinate, y: Coordinate, extremeness: Floats, row_of_point: Integers | None = None
    ) -> Panel:
        """The points that can be drawn, with the most extreme named. Each is a row, unless `row_of_point` is given."""
        drawn = np.flatnonzero(np.isfinite(x.values) & np.isfinite(y.values))
        if not len(drawn):
            raise ArgumentError(f"No row has finite values for the plot {title!r}: the fit leaves no residuals.")
        named = drawn[_places_of_largest(extremeness[drawn], _NAMED_ROWS)]
        named_rows = named if row_of_point is None else row_of_point[named]
        names = [_row_name(label) for label in self._rows.selection.labels[named_rows]]
        extremes = list(zip(x.values[named].tolist(), y.values[named].tolist(), names, strict=True))

        hidden = len(x.values) - len(drawn)
        notes = list(self._notes)
        if hidden:
            notes.append(f"not shown: {counted(hidden, 'row')} fitted exactly")
        return Panel(title, x.label, y.label, x.values[drawn], y.values[drawn], extremes, "; ".join(notes))

    def _lowess(self, panel: Panel) -> Polyline:
        # As in R, only a linear model's curve is robust: skewed residuals would bias it.
        return lowess(panel.x, panel.y, ROBUST_STEPS if self._model.is_linear else 0)


def _places_of_largest(values: Floats, count: int) -> Integers:
    """From the largest down, and ties in their order. Only those few are sorted, since there may be millions."""
    count = min(count, len(values))
    threshold = np.partition(np.nan_to_num(values), -count)[-count]
    candidates = np.flatnonzero(values >= threshold)
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def _row_name(label: object) -> str:
    """A MultiIndex labels its rows with tuples."""
    return ", ".join(map(label_of, label)) if isinstance(label, tuple) else label_of(label)
