"""A forest plot: coefficients with their intervals, each level under the name of its factor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from poisreg.arrays import Floats, Integers, Mask
from poisreg.plots.canvas import BLUE, GREY, POINTS_PER_INCH, axes_for, height_in_points, label_log_axis
from poisreg.plots.text import LINE_SPACING, add_notes, plain_text, set_plain_ticks, set_titles

_ROW_INCHES = 0.22  # room for one name
_FRAME_INCHES = 1.5  # for the title and the x axis, and some air around a few rows
_MOST_NAMED_ROWS = 400  # so many take a figure of seven feet, and seconds to draw. Of more, only some are named
_NAME_LENGTH = 48  # in characters, which leaves half of the figure's width to the intervals
_MARKER_SIZE = 6.0  # in printer's points, unless the rows are closer than that allows

_LARGEST_LOG_RATIO = 200.0  # a ratio beyond exp of this would overflow the axis
_MARGIN = 0.06  # on each side, as a share of the range of the values
_MARGIN_WITH_ARROWS = 0.2  # wider, so that an infinite limit stands clear of the finite ones


@dataclass(frozen=True)
class ForestRow:
    """A coefficient, or with no estimate a heading or a factor's reference level."""

    label: str
    starts_term: bool  # false for the levels under a heading
    is_part_title: bool = False
    is_reference: bool = False
    estimate: float | None = None
    low: float = np.nan
    high: float = np.nan


def draw_coefficients(
    ax: object, rows: Sequence[ForestRow], interval: str, exponentiate: bool, notes: Sequence[str]
) -> Axes:
    """A point and a bar for each coefficient. `interval` says which kind the bars are."""
    height = _FRAME_INCHES + _ROW_INCHES * (min(len(rows), _MOST_NAMED_ROWS) + len(notes))
    axes = axes_for(ax, height)
    axes.set_yscale("linear")
    axes.set_ylim(len(rows) - 0.4, -0.6)  # the first row is at the top
    # A new figure has the height that its rows need, but the user's Axes may not.
    room = np.inf if ax is None else height_in_points(axes)
    row_points = min(room, POINTS_PER_INCH * _ROW_INCHES * _MOST_NAMED_ROWS) / len(rows)

    _draw_intervals(axes, rows, exponentiate, marker_size=min(_MARKER_SIZE, row_points / 2))
    _name_rows(axes, rows, exponentiate, row_points)
    quantity = "exp(estimate)" if exponentiate else "Estimate"
    set_titles(axes, "Coefficients", f"{quantity}, with {interval}", "")
    add_notes(axes, notes)
    return axes


def _draw_intervals(axes: Axes, rows: Sequence[ForestRow], exponentiate: bool, marker_size: float) -> None:
    """An arrowhead at the edge marks an infinite estimate or limit, and an open point a reference level."""

    def on_axis(coefficients: Floats) -> Floats:
        return np.exp(coefficients) if exponentiate else coefficients

    places = np.flatnonzero([row.estimate is not None for row in rows])
    values = np.array([(rows[place].estimate, rows[place].low, rows[place].high) for place in places.tolist()])
    is_off_scale = np.abs(values) > _LARGEST_LOG_RATIO if exponentiate else np.isinf(values)
    edges = _edges(values, is_off_scale)
    left, right = on_axis(edges)
    axes.set_xscale("log" if exponentiate else "linear")
    if exponentiate:
        label_log_axis(axes.xaxis, left, right)

    no_effect = 1.0 if exponentiate else 0.0
    axes.axvline(no_effect, color=GREY, linewidth=1)
    estimates, lows, highs = on_axis(values.clip(*edges)).T
    estimates[is_off_scale[:, 0]] = np.nan
    axes.hlines(places, lows, highs, color=BLUE, linewidth=marker_size / 3)
    axes.plot(estimates, places, "o", color=BLUE, markersize=marker_size)

    def mark(x: float, marked_rows: Integers, marker: str, face: ColorType) -> None:
        if len(marked_rows):
            xs = np.full(len(marked_rows), x)
            axes.plot(xs, marked_rows, marker, color=BLUE, markerfacecolor=face, markersize=marker_size, clip_on=False)

    mark(no_effect, np.flatnonzero([row.is_reference for row in rows]), "o", axes.get_facecolor())
    mark(left, places[(is_off_scale & (values < 0)).any(axis=1)], "<", BLUE)
    mark(right, places[(is_off_scale & (values > 0)).any(axis=1)], ">", BLUE)
    axes.set_xlim(left, right)


def _edges(values: Floats, is_off_scale: Mask) -> Floats:
    """The ends of an axis that shows zero and every value that can be shown."""
    shown = np.append(values[np.isfinite(values) & ~is_off_scale], 0)
    share = _MARGIN_WITH_ARROWS if is_off_scale.any() else _MARGIN
    margin = share * (np.ptp(shown) or 1.0)
    return np.array([shown.min() - margin, shown.max() + margin])


def _name_rows(axes: Axes, rows: Sequence[ForestRow], exponentiate: bool, row_points: float) -> None:
    """Where there are levels, the names of terms are bold, and a faint line parts each term from the one before."""
    step = math.ceil(len(rows) / _MOST_NAMED_ROWS)
    places = [place for place, row in enumerate(rows) if row.starts_term or place % step == 0]
    if len(places) > 2 * _MOST_NAMED_ROWS:  # so many terms of one coefficient each
        places = places[::step]
    set_plain_ticks(
        axes.yaxis, places, [plain_text(_row_label(rows[place], exponentiate), _NAME_LENGTH) for place in places]
    )
    axes.tick_params(axis="y", length=0, pad=6)
    has_groups = any(row.estimate is None for row in rows)
    for place, label in zip(places, axes.get_yticklabels(), strict=False):  # shared axes may hide theirs
        label.set_fontsize(min(float(label.get_fontsize()), step * row_points / LINE_SPACING))
        label.set_fontweight("bold" if has_groups and rows[place].starts_term else "normal")
        label.set_fontstyle("italic" if rows[place].is_part_title else "normal")
    if has_groups:
        for place in places[1:]:
            row = rows[place]
            if row.starts_term and not rows[place - 1].is_part_title:
                axes.axhline(place - 0.5, color=GREY, linewidth=0.8 if row.is_part_title else 0.3, zorder=0)


def _row_label(row: ForestRow, exponentiate: bool) -> str:
    """A row's name, and its estimate if no point shows it."""
    if row.is_reference:
        return f"{row.label} (reference)"
    if row.estimate is None or np.isfinite(row.estimate):
        return row.label
    if np.isnan(row.estimate):
        return f"{row.label} (no estimate)"
    if row.estimate > 0:
        return f"{row.label} (+∞)"
    return f"{row.label} (0)" if exponentiate else f"{row.label} (-∞)"
