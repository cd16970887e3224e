"""Caterpillar plots: the groups of a mixed model from the lowest effect to the highest, each with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from poisreg.arrays import Floats
from poisreg.plots.canvas import (
    BLUE,
    GREY,
    axes_for,
    axes_for_panels,
    axes_or_figure,
    height_in_points,
    label_log_axis,
    round_ticks,
)
from poisreg.plots.text import LINE_SPACING, add_notes, plain_lines, plain_text, set_plain_ticks, set_titles

_ROW_INCHES = 0.17  # room for one name, in a figure that may grow
_FRAME_INCHES = 1.5  # for the title and the x axis
_MOST_NAMED_ALONE = 60  # so many fill a page
_SMALLEST_FONT = 5.5  # in printer's points; with less room for each, the groups are only ranked
_LARGEST_MARKER = 5.0
_SMALLEST_MARKER = 1.5
_MOST_BARS = 200  # more would run together into a blot, which hides how long a typical one is
_NAMED_AT_EACH_END = 3
_END_NAME_LENGTH = 18


@dataclass(frozen=True)
class Caterpillar:
    """One effect of one grouping, in rising order."""

    group: str
    term: str
    levels: list[str]
    estimates: Floats
    margins: Floats


def draw_caterpillars(
    ax: object, panels: Sequence[Caterpillar], interval: str, exponentiate: bool, title: str
) -> Axes | Figure:
    """A panel for each effect. One gives its Axes, and several their Figure."""
    if ax is None and len(panels) == 1 and len(panels[0].levels) <= _MOST_NAMED_ALONE:
        ax = axes_for(None, max(_FRAME_INCHES + _ROW_INCHES * len(panels[0].levels), 2 * _FRAME_INCHES))
    all_axes = axes_for_panels(ax, len(panels), title)
    for axes, panel in zip(all_axes, panels, strict=True):
        _draw_caterpillar(axes, panel, interval, exponentiate)
    return axes_or_figure(all_axes)


def _draw_caterpillar(axes: Axes, panel: Caterpillar, interval: str, exponentiate: bool) -> None:
    count = len(panel.levels)
    ranks = np.arange(1, count + 1)
    row_points = height_in_points(axes) / count
    values = np.array([panel.estimates, panel.estimates - panel.margins, panel.estimates + panel.margins])
    estimates, lows, highs = np.exp(values) if exponentiate else values

    with_bar = np.unique(np.linspace(0, count - 1, min(count, _MOST_BARS)).round().astype(np.intp))
    marker_size = np.clip(row_points / 2, _SMALLEST_MARKER, _LARGEST_MARKER)
    axes.axvline(1 if exponentiate else 0, color=GREY, linewidth=1)
    axes.hlines(ranks[with_bar], lows[with_bar], highs[with_bar], color=BLUE, alpha=0.5, linewidth=marker_size / 3)
    axes.plot(estimates, ranks, "o", color=BLUE, markersize=marker_size, rasterized=count > _MOST_BARS)
    if exponentiate:
        axes.set_xscale("log")
        label_log_axis(axes.xaxis, *axes.get_xlim())

    has_names = row_points / LINE_SPACING >= _SMALLEST_FONT
    if has_names:
        _name_all(axes, panel, row_points)
    else:
        _name_ends(axes, panel)
    quantity = "Ratio to a typical group" if exponentiate else "Difference from a typical group"
    y_label = panel.group if has_names else f"{panel.group}, by rank"
    set_titles(axes, f"{panel.term} by {panel.group}", f"{quantity}, with {interval}", y_label)
    if not panel.margins.any():
        add_notes(axes, ["the standard deviation is estimated as 0"])
    elif len(with_bar) < count:
        add_notes(axes, [f"intervals for {len(with_bar)} of the {count:,} groups, evenly spaced"])


def _name_all(axes: Axes, panel: Caterpillar, row_points: float) -> None:
    count = len(panel.levels)
    axes.set_ylim(0.4, count + 0.6)
    set_plain_ticks(axes.yaxis, range(1, count + 1), [plain_text(level) for level in panel.levels])
    for label in axes.get_yticklabels():
        label.set_fontsize(min(float(label.get_fontsize()), row_points / LINE_SPACING))


def _name_ends(axes: Axes, panel: Caterpillar) -> None:
    """In the two corners that a rising curve leaves free."""
    axes.yaxis.set_major_locator(round_ticks(6, integer=True))
    axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    if not panel.margins.any():
        return
    highest = ["Highest:", *panel.levels[::-1][:_NAMED_AT_EACH_END]]
    lowest = ["Lowest:", *panel.levels[:_NAMED_AT_EACH_END]]
    top_left = axes.text(0.02, 0.98, "", transform=axes.transAxes, ha="left", va="top", fontsize="small")
    top_left.set(**plain_lines(highest, _END_NAME_LENGTH))
    bottom_right = axes.text(0.98, 0.02, "", transform=axes.transAxes, ha="right", va="bottom", fontsize="small")
    bottom_right.set(**plain_lines(lowest, _END_NAME_LENGTH))
