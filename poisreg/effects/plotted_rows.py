"""The data in an effect plot, on the scale of its curves: as observed, as partial residuals, or pooled in groups."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.effects.cell_means import CellMeans
from poisreg.effects.expected import ExpectedResponse
from poisreg.effects.offsets import exposure_columns, varying_exposure_columns
from poisreg.errors import ArgumentError, choose
from poisreg.frame.exposure import is_an_offset
from poisreg.predictors import Predictor

PointKind: TypeAlias = Literal["observed", "partial", "grouped", "none"]
_POINT_KINDS: tuple[PointKind, ...] = ("observed", "partial", "grouped", "none")

_BINS = 10  # deciles, as is usual for observed rates
_MOST_UNBINNED_VALUES = 25  # a number with no more values, such as a year, gets a point at each
_LEAST_ROWS_PER_BIN = 5  # with fewer rows a pooled rate is little steadier than a single one
_FLATTENING_RATIO = 8  # data this many times higher than the curves would flatten them
_MOST_FAR_POINTS = 20  # more are no outliers, but rare events, which only their grouped rates can show


class Points(NamedTuple):
    x: Floats
    y: Floats


def read_points(points: object, part: Predictor | None) -> PointKind | None:
    """What a user's `points=` asks for; None leaves the choice open. The data do not show one part of a model."""
    kind: PointKind | None = None
    if points is None or isinstance(points, bool | np.bool_):
        kind = None if points else "none"
    else:
        kind = choose("points", points, _POINT_KINDS)
    if part and kind not in (None, "none"):
        raise ArgumentError(f'The data show the response as a whole, so points="{kind}" cannot go with part=.')
    return "none" if part else kind


def are_far(responses: Floats, means: Floats) -> Mask:
    """Which points would flatten the curves, as the rate of a brief exposure may, and are left off the axis."""
    highest_mean = means[np.isfinite(means)].max(initial=0)
    if highest_mean <= 0 or responses.min(initial=0) < 0:  # heights are then no sizes to compare
        return np.zeros(len(responses), bool)
    return responses > _FLATTENING_RATIO * highest_mean


class PlottedRows:
    """The fit's rows, moved from their own exposures and offsets to those at which the means are given.

    Attributes:
        x: Each row's place on the x axis; NaN if it has none.
        kind: How they are shown. Unless the user chose, it is as observed, or grouped if many would be far off.
    """

    def __init__(self, means: CellMeans, x_name: str, kind: PointKind | None) -> None:
        self.x_name = x_name
        self._means = means
        self._grid = means.cells.grid
        self._model = self._grid.model
        self._block = self._grid.rows.block
        self._x_column = self._grid.columns[x_name]
        codes = self._x_column.codes
        self.x: Floats = self._x_column.numbers().astype(float) if codes is None else np.where(codes < 0, np.nan, codes)
        self.kind = kind or self._most_telling_kind()

    def _most_telling_kind(self) -> PointKind:
        responses = self._means.transformation.back(self._held_responses)
        far_count = np.count_nonzero(are_far(responses[np.isfinite(responses)], self._means.responses()))
        return "grouped" if far_count > _MOST_FAR_POINTS else "observed"

    def points(self, in_group: Mask, positions: Floats, cells: Mask) -> Points:
        """Those of one group's rows, whose curve has the means of these cells at these positions."""
        if self.kind == "none" or not len(positions):
            return Points(np.empty(0), np.empty(0))
        is_shown = in_group & (positions.min() <= self.x) & (self.x <= positions.max())
        if self.kind != "partial":  # which adjusts for the other predictors
            is_shown &= self._is_at_chosen_levels
        rows = np.flatnonzero(is_shown)

        x = self.x[rows]
        if self.kind == "grouped":
            x, y = self._pooled(rows)
        elif self.kind == "partial":
            y = self._partial_residuals(rows, positions, cells)
        else:
            y = self._held_responses[rows]
        y = self._means.transformation.back(y)
        is_finite = np.isfinite(y)
        return Points(x[is_finite], y[is_finite])

    @cached_property
    def _is_at_chosen_levels(self) -> Mask:
        """A curve for at={"sex": "f"} is drawn with the rows of women."""
        is_at_levels = np.ones(len(self._block), bool)
        for column in self._grid.columns.values():
            if column.is_chosen and column.is_discrete and column.codes is not None:
                is_at_levels &= column.codes >= 0
        return is_at_levels

    # At the exposure of the means

    @cached_property
    def _held(self) -> Block:
        """The rows with the exposure and the offsets of the means. Where those vary, the rows keep their own."""
        grid = self._grid
        if varying_exposure_columns(grid):
            return self._block
        settings = {name: grid.columns[name].settings for name in exposure_columns(grid)}
        block = grid.rows.block_at(settings) if settings else self._block  # terms may read the exposure too
        on_grid = grid.block_at(self._means.cells.codes.head(1))[np.zeros(len(block), np.intp)]
        return replace(block, offsets=on_grid.offsets, exposure=on_grid.exposure)

    @cached_property
    def _offset_shifts(self) -> Floats:
        """What each row's own offset adds to its linear predictor, beyond that of the means."""
        no_offset = np.zeros(len(self._block))
        return self._block.offsets.get("mean", no_offset) - self._held.offsets.get("mean", no_offset)

    @cached_property
    def _relative_exposures(self) -> Floats:
        """Each row's expected response as a multiple of that at the exposure of the means.

        Under a link where an offset is no exposure, it counts for nothing here.
        """
        model = self._model
        ones = np.ones(len(self._block))
        if not is_an_offset(model.family):
            return self._block.exposed(ones) / self._held.exposed(ones)
        proportional = np.exp(self._offset_shifts)
        if model.has_one_part and model.family.link.name == "log":
            return proportional
        expected = ExpectedResponse(model)
        ratios = expected.means(self._block) / expected.means(self._held)
        return np.where(np.isfinite(ratios), ratios, proportional)

    @cached_property
    def _held_responses(self) -> Floats:
        """A count is scaled as its mean is. Where that could leave the range of y, it moves along the link."""
        family = self._model.family
        y = self._block.y
        if is_an_offset(family) and not family.is_proportion:
            return y / self._relative_exposures
        if not family.is_proportion:
            y = y / self._relative_exposures
        if not self._offset_shifts.any():
            return y
        return family.link.mean(family.link.linkfun(y) - self._offset_shifts)

    # Grouped rates

    def _pooled(self, rows: Integers) -> Points:
        """Total events over total exposure in each bin of x, at the bin's mean x."""
        weights = self._block.row_weights()[rows]
        exposures = self._relative_exposures[rows]
        events = self._block.y[rows] if is_an_offset(self._model.family) else self._held_responses[rows] * exposures
        x = self.x[rows]
        totals = pd.DataFrame({"events": events, "exposure": exposures, "moment": x * exposures}).mul(weights, axis=0)
        by_bin = totals.groupby(self._bins(x)).sum()
        pooled = by_bin.div(by_bin["exposure"], axis=0)
        return Points(pooled["moment"].to_numpy(), pooled["events"].to_numpy())

    def _bins(self, x: Floats) -> Floats | Integers:
        """A label for each row's bin: its own value, or which of some equal shares of the rows it is in."""
        distinct_count = len(np.unique(x))
        are_values_shared = distinct_count <= _MOST_UNBINNED_VALUES and distinct_count <= len(x) / 2
        if self._x_column.is_discrete or are_values_shared or distinct_count <= _BINS:
            return x
        count = np.clip(len(x) // _LEAST_ROWS_PER_BIN, 1, _BINS)
        return np.searchsorted(np.quantile(x, np.arange(1, count) / count), x)

    # Partial residuals

    def _partial_residuals(self, rows: Integers, positions: Floats, cells: Mask) -> Floats:
        """The curve at each row's x, plus its working residual r = (y - mu) / mu_eta.

        On the scale of the response that is curve + r mu_eta(curve), which under the log link is curve y / mu. So the
        points scatter evenly about a curve that is right. A proportion takes linkinv(eta + r), to stay within 0 and 1.
        """
        means = self._means
        link = means.link
        block = self._block[rows]
        y, _ = block.rates_and_weights()
        mu = ExpectedResponse(self._model.for_groups("fitted")).means(block)  # which adjusts for the groups too
        working_residuals = (y - mu) / link.mu_eta(link.linkfun(mu), mu)

        x = self.x[rows]
        if self._x_column.is_discrete:
            eta = means.estimates[cells][np.searchsorted(positions, x)]
        else:
            eta = np.interp(x, positions, means.estimates[cells])
        curve = link.mean(eta)
        if self._model.family.is_proportion:
            return link.mean(eta + working_residuals)
        multipliers = 1.0 if means.multipliers is None else np.interp(x, positions, means.multipliers[cells])
        return (curve + working_residuals * link.mu_eta(eta, curve)) * multipliers
