"""Observed against expected responses in groups of rows, above bars for the sizes of the groups."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from poisreg.diagnostics.calibration import Calibration
from poisreg.plots.canvas import GREY, RED, axes_for, round_ticks, text_colour
from poisreg.plots.text import add_legend, add_notes, name_ticks, plain_text, set_titles

_BAR_HEIGHT = 0.22  # of the tallest bar, as a share of the axes
_GAP = 0.04  # between the bars and the lowest point, and above the highest
_LEGEND_HEIGHT = 0.1
_LABEL_LENGTH = 24  # fits beside the bars


def draw_calibration(ax: object, groups: Calibration) -> Axes:
    axes = axes_for(ax)
    places = np.arange(len(groups.labels))
    _draw_sizes(axes, groups)
    ranges = axes.vlines(places, groups.lower, groups.upper, color=RED, alpha=0.25, linewidth=7)
    line_style = "-" if groups.is_ordered else ""
    (expected,) = axes.plot(
        places, groups.expected, color=RED, marker="_", markersize=12, markeredgewidth=2, linestyle=line_style
    )
    (observed,) = axes.plot(places, groups.observed, "o", color=text_colour(), markersize=5, zorder=3)
    _keep_clear_of_bars(axes, groups)
    axes.set_xlim(-0.6, len(places) - 0.4)
    name_ticks(axes.xaxis, groups.labels)
    set_titles(axes, "Observed against expected", groups.x_label, groups.y_label)
    add_notes(axes, groups.notes)
    names = ["Observed", "Expected", "95% range under the model"]
    add_legend(axes, [observed, expected, ranges], names, loc="upper center", ncols=3, frameon=False)
    return axes


def _draw_sizes(axes: Axes, groups: Calibration) -> None:
    """Bars along the bottom, with a short scale of their own on the right."""
    sizes = axes.twinx()
    sizes.bar(np.arange(len(groups.sizes)), groups.sizes, width=0.7, color=GREY, alpha=0.35)
    largest = groups.sizes.max()
    sizes.set_ylim(0, largest / _BAR_HEIGHT)
    sizes.set_yticks([tick for tick in round_ticks(3).tick_values(0, largest) if 0 <= tick <= largest])
    sizes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    sizes.grid(visible=False)
    sizes.set_ylabel("", loc="bottom").set(**plain_text(groups.size_label, _LABEL_LENGTH))


def _keep_clear_of_bars(axes: Axes, groups: Calibration) -> None:
    """The points take the space between the bars and the legend, and only that has ticks."""
    values = np.concatenate([groups.observed, groups.expected, groups.lower, groups.upper])
    low = np.nanmin(values)
    high = np.nanmax(values)
    span = (high - low) or abs(high) or 1.0
    height = span / (1 - _BAR_HEIGHT - _LEGEND_HEIGHT - 2 * _GAP)
    bottom = low - (_BAR_HEIGHT + _GAP) * height
    ticks = round_ticks(7).tick_values(low, low + span)
    axes.set_yticks([tick for tick in ticks if low - _GAP * height <= tick <= bottom + height])
    axes.set_ylim(bottom, bottom + height)
