"""The fitted mean against one predictor, with its confidence band and the data."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib import dates, markers
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from poisreg.arrays import Floats
from poisreg.effects.curves import EffectCurves, GroupCurve
from poisreg.effects.plotted_rows import Points
from poisreg.errors import counted
from poisreg.plots.canvas import BLUE, GREY, axes_for, label_log_axis
from poisreg.plots.effect_axis import drawable_band, set_y_axis
from poisreg.plots.points import FEW_ROWS, MANY_ROWS, draw_dots
from poisreg.plots.text import add_legend, add_notes, name_ticks, set_titles

# Okabe and Ito's colours, which colour-blind readers can tell apart. The dashes and shapes serve a page in grey.
_COLOURS = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES: tuple[LineStyleType, ...] = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (4, 1.2, 1, 1.2)))
_MARKERS = "osD^v"

_LEVEL_WIDTH = 0.7  # of the space between levels, shared by the groups; the rest keeps the levels apart
_JITTER = 0.25  # to each side, as a share of a group's width, so that groups do not touch
_MARKER_SIZE = 6.0  # in printer's points, for a mean and for a grouped rate
_CROWDED_MARKER_SIZE = 2.5
_MOST_LARGE_MARKERS = 60  # more would overlap
_POINT_NOTES = {"partial": "points: partial residuals", "grouped": "open points: observed, in groups of rows"}


class _GroupStyle(NamedTuple):
    colour: str
    dashes: LineStyleType
    marker: str
    marker_size: float


def draw_effect(ax: object, effect: EffectCurves, log_y: bool, remarks: Sequence[str]) -> Axes:
    """A curve with its band for each group, or points with bars if the predictor is a factor.

    `remarks` name the standard errors behind the band.
    """
    axes = axes_for(ax)
    if effect.scale == "dates":
        effect = replace(effect, curves=[_on_date_axis(curve) for curve in effect.curves])
    if effect.scale == "levels":
        effect = replace(effect, curves=_side_by_side(effect))
    _set_x_axis(axes, effect)
    set_y_axis(axes, effect.curves, log_y)

    styles = _group_styles(effect)
    handles = [_draw_means(axes, effect, curve, style) for curve, style in zip(effect.curves, styles, strict=True)]
    outside = sum(_draw_data(axes, effect, curve, style) for curve, style in zip(effect.curves, styles, strict=True))

    x_label = _with_scale(effect.name, axes.get_xscale())
    set_titles(axes, f"Effect of {effect.name}", x_label, _with_scale(effect.y_label, axes.get_yscale()))
    add_notes(axes, _notes(effect, outside, remarks))
    if effect.by:
        labels = [curve.label for curve in effect.curves]
        add_legend(
            axes, handles, labels, effect.by, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=3
        )
    return axes


def _with_scale(label: str, scale: str) -> str:
    return f"{label} (log scale)" if scale == "log" else label


def _notes(effect: EffectCurves, points_outside: int, remarks: Sequence[str]) -> list[str]:
    notes = list(effect.notes)
    if effect.point_kind in _POINT_NOTES:
        notes.append(_POINT_NOTES[effect.point_kind])
    if points_outside:
        notes.append(f"marks at the edge: {counted(points_outside, 'point')} beyond the axis")
    return notes + [sentence for remark in remarks for sentence in remark.split(". ")]  # a note has only one line


# Along the x axis


def _on_date_axis(curve: GroupCurve) -> GroupCurve:
    """Our dates are days since 1970, and matplotlib's are days since an epoch that the user can set."""
    shift = dates.date2num(np.datetime64("1970-01-01"))
    return _shifted(curve, shift, shift)


def _side_by_side(effect: EffectCurves) -> list[GroupCurve]:
    """Give each group its own strip at each level of a factor, and spread its data within that strip."""
    curves = effect.curves
    # Each level of a nested factor belongs to one group, which can have all of its width.
    are_levels_shared = sum(len(curve.positions) for curve in curves) > len(effect.levels)
    width = _LEVEL_WIDTH / len(curves) if are_levels_shared else _LEVEL_WIDTH
    middle_group = (len(curves) - 1) / 2
    moved = []
    for group, curve in enumerate(curves):
        shift = width * (group - middle_group) if are_levels_shared else 0.0
        if effect.point_kind == "grouped":
            spread = np.ones(len(curve.points.x))  # beside its mean, which would hide it
        else:
            spread = np.random.default_rng(seed=group).uniform(-1, 1, len(curve.points.x))
        moved.append(_shifted(curve, shift, shift + _JITTER * width * spread))
    return moved


def _shifted(curve: GroupCurve, of_means: float, of_points: Floats | float) -> GroupCurve:
    points = Points(curve.points.x + of_points, curve.points.y)
    return replace(curve, positions=curve.positions + of_means, points=points)


def _set_x_axis(axes: Axes, effect: EffectCurves) -> None:
    if effect.scale == "levels":
        axes.set_xscale("linear")
        name_ticks(axes.xaxis, effect.levels)
        axes.set_xlim(-0.6, len(effect.levels) - 0.4)
    elif effect.scale == "log":
        positions = np.concatenate([curve.positions for curve in effect.curves])
        axes.set_xscale("log")
        label_log_axis(axes.xaxis, positions.min(), positions.max())
    elif effect.scale == "dates":
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


# The means and the data


def _group_styles(effect: EffectCurves) -> list[_GroupStyle]:
    """All groups have markers of one size."""
    is_crowded = effect.scale == "levels" and sum(len(curve.positions) for curve in effect.curves) > _MOST_LARGE_MARKERS
    size = _CROWDED_MARKER_SIZE if is_crowded else _MARKER_SIZE
    looks = zip(_colours(len(effect.curves)), cycle(_DASHES), cycle(_MARKERS))
    return [_GroupStyle(colour, dashes, marker, size) for colour, dashes, marker in looks]


def _colours(count: int) -> list[str]:
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    rainbow = matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count))  # its ends are nearly black
    return [matplotlib.colors.to_hex(rgba) for rgba in rainbow]


def _draw_means(axes: Axes, effect: EffectCurves, curve: GroupCurve, style: _GroupStyle) -> Line2D:
    """Returns the line for the legend."""
    lows, highs = drawable_band(axes, curve)
    (line,) = axes.plot(curve.positions, curve.estimates, color=style.colour, linestyle=style.dashes, zorder=4)
    if effect.scale != "levels" and len(curve.positions) > 1:
        axes.fill_between(curve.positions, lows, highs, color=style.colour, alpha=0.18, linewidth=0, zorder=2)
        line.set_linewidth(2)
        return line
    axes.vlines(curve.positions, lows, highs, color=style.colour, linewidth=style.marker_size / 3, zorder=3)
    line.set(marker=style.marker, markersize=style.marker_size, linewidth=1)
    # A line would suggest a way from one level to the next, which only an order gives.
    if not (effect.are_levels_ordered and len(effect.curves) > 1):
        line.set_linestyle("none")
    return line


def _draw_data(axes: Axes, effect: EffectCurves, curve: GroupCurve, style: _GroupStyle) -> int:
    """Draw one group's points, with a mark at the edge for each that is beyond the axis. Returns how many those are."""
    x, y = curve.points
    if not len(x):
        return 0
    row_count = sum(len(other.points.x) for other in effect.curves)
    is_pooled = effect.point_kind == "grouped"
    # A dense cloud in the colours of the curves would hide them.
    tells_groups_apart = len(effect.curves) > 1 and (effect.scale == "levels" or row_count <= MANY_ROWS)
    colour = style.colour if is_pooled or tells_groups_apart else GREY
    opacity = _point_opacity(row_count, len(effect.curves))

    bottom, top = sorted(axes.get_ylim())
    is_inside = (bottom <= y) & (y <= top)
    _mark_edge(axes, x[y < bottom], bottom, markers.TICKUP, colour)
    _mark_edge(axes, x[y > top], top, markers.TICKDOWN, colour)
    if is_pooled:
        face = axes.get_facecolor()
        axes.scatter(x, y, s=style.marker_size**2, marker=style.marker, facecolors=face, edgecolors=colour, zorder=5)
    elif row_count <= MANY_ROWS:
        draw_dots(axes, x, y, colour, opacity, is_thinned=False)
    else:  # the far points would coarsen the grid that thins the others
        draw_dots(axes, x[is_inside], y[is_inside], colour, opacity, is_thinned=True)
    return int(np.count_nonzero(~is_inside))


def _mark_edge(axes: Axes, x: Floats, edge: float, marker: int, colour: str) -> None:
    """A rug, of no more marks than can be told apart."""
    if len(x):
        shown = x[:: math.ceil(len(x) / FEW_ROWS)]
        axes.scatter(shown, np.full(len(shown), edge), marker=markers.MarkerStyle(marker), color=colour, linewidths=0.8)


def _point_opacity(row_count: int, group_count: int) -> float:
    """The more points there are, the fainter, so that the curves stand out. The groups' clouds add up."""
    if row_count <= FEW_ROWS:
        return 0.65
    if row_count <= MANY_ROWS:
        return 0.3
    return 0.5 / np.sqrt(group_count)
