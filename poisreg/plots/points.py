"""Scatters that stay quick and legible however many rows there are, and names beside their points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colors, patheffects
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox
from matplotlib.typing import ColorType

from poisreg.arrays import Floats, Integers
from poisreg.plots.canvas import text_colour
from poisreg.plots.text import plain_text

FEW_ROWS = 300  # up to here, R's open circles can be told apart
MANY_ROWS = 3000  # past this, points hide each other and are slow to draw, so they are thinned
_DOT_AREA = 13  # in square points: plain to see alone, and smaller than the marker of a mean

# The grids for thinning. A cell is smaller than a marker, and a strip narrower than a spike.
_CELLS_ACROSS = 150
_CELLS_UP = 110
_STRIPS = 600
_LONE_POINT_OPACITY = 0.3  # faint beside a full cell, yet plain to see
_FEW_SPIKES = 100  # more need thinner lines to stay apart

_NAME_LENGTH = 22  # in characters, about a third of a panel's width
_NAME_GAP = 5  # between a point and its name, in printer's points
_NAME_CLEARANCE_INCHES = 0.04  # a marker's radius: a point this near a name is partly covered
_LINE_SPACING = 1.25  # as a multiple of the font's size

# What counts against a place for a name, where moving it up or down by one line costs 1.
_COST_OF_CLIPPING = 100  # the worst, since the name is lost
_COST_OF_COVERED_NAME = 50
_COST_OF_COVERED_POINT = 1.5
_MOST_COSTLY_POINTS = 3  # in a cloud every place covers points, and the name should stay near


def draw_points(axes: Axes, x: Floats, y: Floats) -> None:
    """R's open circles, or dots if there are many. The scales of the axes must be set already."""
    if len(x) <= FEW_ROWS:
        axes.scatter(x, y, s=24, facecolors="none", edgecolors=text_colour(), linewidths=0.9, alpha=0.85)
    elif len(x) <= MANY_ROWS:
        draw_dots(axes, x, y, text_colour(), opacity=0.4, is_thinned=False)
    else:
        draw_dots(axes, x, y, text_colour(), opacity=1.0, is_thinned=True)


def draw_dots(axes: Axes, x: Floats, y: Floats, colour: ColorType, opacity: float, is_thinned: bool) -> None:
    """Dots of one size, however many. Where they are thinned, a darker one stands for more rows."""
    if not (is_thinned and len(x)):
        axes.scatter(x, y, s=_DOT_AREA, color=colour, linewidths=0, alpha=opacity)
        return
    scaled_x = axes.xaxis.get_transform().transform(x)
    scaled_y = axes.yaxis.get_transform().transform(y)
    rows, counts = _one_row_per_cell(scaled_x, scaled_y)
    crowding = np.log(counts) / np.log(max(counts.max(), 2))  # 0 for a lone point, 1 in the fullest cell
    rgba = np.tile(colors.to_rgba(colour), (len(rows), 1))
    rgba[:, 3] = opacity * (_LONE_POINT_OPACITY + (1 - _LONE_POINT_OPACITY) * crowding)
    axes.scatter(x[rows], y[rows], s=_DOT_AREA, color=rgba, linewidths=0, rasterized=True)


def draw_spikes(axes: Axes, x: Floats, y: Floats) -> None:
    """A vertical line from zero up to each point."""
    if len(x) > MANY_ROWS:
        rows = _tallest_row_per_strip(x, y)
        x = x[rows]
        y = y[rows]
    axes.vlines(x, 0, y, color=text_colour(), linewidth=1.2 if len(x) < _FEW_SPIKES else 0.7)
    axes.update_datalim(np.column_stack([x, y]))  # matplotlib 3.9 overlooks spikes that start below a log axis


def _bin_numbers(values: Floats, bin_count: int) -> Integers:
    """For each value, the nearest of `bin_count` evenly spaced points from the least value to the greatest."""
    low = values.min()
    span = values.max() - low
    bins_per_unit = (bin_count - 1) / span if span > 0 else 0
    return ((values - low) * bins_per_unit + 0.5).astype(np.intp)


def _one_row_per_cell(x: Floats, y: Floats) -> tuple[Integers, Integers]:
    """A row from each occupied cell of a fine grid, so that every outlier stays, and how many rows share its cell."""
    cells = _bin_numbers(x, _CELLS_ACROSS) * _CELLS_UP + _bin_numbers(y, _CELLS_UP)
    counts = np.bincount(cells)
    row_of_cell = np.zeros(len(counts), np.intp)
    row_of_cell[cells] = np.arange(len(cells))
    extremes = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]  # these set the limits of the axes
    rows = np.union1d(row_of_cell[counts > 0], extremes)
    return rows, counts[cells[rows]]


def _tallest_row_per_strip(x: Floats, y: Floats) -> Integers:
    """The row of the tallest spike in each narrow strip, which would hide the others anyway."""
    strips = _bin_numbers(x, _STRIPS)
    heights = np.zeros(_STRIPS)
    np.maximum.at(heights, strips, y)
    tallest = np.flatnonzero((y == heights[strips]) & (y > 0))
    _, first_of_ties = np.unique(strips[tallest], return_index=True)
    return tallest[first_of_ties]


def name_points(axes: Axes, named_points: Sequence[tuple[float, float, str]], colour: ColorType | None = None) -> None:
    """Write each (x, y, name) inside the axes and clear of the others. A name that has to move away gets a pointer."""
    colour = colour or text_colour()
    drawn_points = [np.asarray(collection.get_offsets()) for collection in axes.collections]
    obstacles = np.vstack([np.empty((0, 2)), *drawn_points])
    for x, y, name in named_points:
        label = _PointLabel(
            xy=(x, y),
            xytext=(_NAME_GAP, 0),
            textcoords="offset points",
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3},
            annotation_clip=True,
            verticalalignment="center",
            fontsize="small",
            color=colour,
            path_effects=[patheffects.withStroke(linewidth=2, foreground=axes.get_facecolor())],
            in_layout=False,
            zorder=5,
            **plain_text(name, _NAME_LENGTH),
        )
        label.earlier_labels = [text for text in axes.texts if isinstance(text, _PointLabel)]
        label.obstacles = obstacles
        axes.add_artist(label)


class _LabelPlace(NamedTuple):
    lines_up: float  # from the point, in lines of text
    is_on_right: bool


_LABEL_PLACES = [
    _LabelPlace(lines_up, is_on_right)
    for lines_up in (0, 0.7, -0.7, 1.4, -1.4, 2.2, -2.2, 3.2, -3.2)
    for is_on_right in (True, False)
]


class _PointLabel(Annotation):
    """A name that finds its place each time it is drawn, since only then is the size of the axes known."""

    earlier_labels: Sequence["_PointLabel"]
    obstacles: Floats  # the points that it had better not cover, as rows of (x, y)

    def draw(self, renderer: RendererBase) -> None:
        place = self._best_place(renderer)
        self._move_to(place)
        self.update_positions(renderer)
        if self.arrow_patch:
            self.arrow_patch.set_visible(abs(place.lines_up) > 1)
        super().draw(renderer)

    def _best_place(self, renderer: RendererBase) -> _LabelPlace:
        assert self.axes
        view = self.axes.bbox
        obstacle_pixels = self.axes.transData.transform(self.obstacles)
        clearance = _NAME_CLEARANCE_INCHES * self.axes.figure.dpi
        earlier_boxes = [label.text_box(renderer).padded(1) for label in self.earlier_labels]

        def cost(place: _LabelPlace) -> float:
            self._move_to(place)
            box = self.text_box(renderer)
            covered_points = box.padded(clearance).count_contains(obstacle_pixels)
            total = _COST_OF_COVERED_NAME * box.count_overlaps(earlier_boxes)
            if not (view.contains(*box.min) and view.contains(*box.max)):
                total += _COST_OF_CLIPPING
            return total + _COST_OF_COVERED_POINT * min(covered_points, _MOST_COSTLY_POINTS) + abs(place.lines_up)

        return min(_LABEL_PLACES, key=cost)

    def _move_to(self, place: _LabelPlace) -> None:
        rise = place.lines_up * _LINE_SPACING * float(self.get_fontsize())
        if place.is_on_right:
            self.xyann = (_NAME_GAP, rise)
            self.set_horizontalalignment("left")
        else:
            self.xyann = (-_NAME_GAP, rise)
            self.set_horizontalalignment("right")

    def text_box(self, renderer: RendererBase) -> Bbox:
        """The pixels that the text takes, without its pointer."""
        self.update_positions(renderer)
        return super(Annotation, self).get_window_extent(renderer)
