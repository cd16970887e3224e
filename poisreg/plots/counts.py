"""The rootogram, and the variance against the mean."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from poisreg.arrays import Floats
from poisreg.diagnostics.count_curves import MeanVariance, Rootogram
from poisreg.plots.canvas import BLUE, GREY, RED, axes_for, label_log_axis, round_ticks, text_colour
from poisreg.plots.text import add_legend, set_titles

_LIGHT_GREY = "#c8c8c8"
_BAR_SHARE = 0.88  # of a bin's width, which leaves a gap between bars
_LINE_STYLES = ((RED, "-"), (BLUE, "--"), (GREY, ":"))  # the first is for the fitted model
_LEAST_LOG_RATIO = 2  # of the largest value to the smallest; below it a log axis looks linear anyway


def draw_rootogram(ax: object, rootogram: Rootogram) -> Axes:
    """Bars of length sqrt(observed) that hang from the curve of sqrt(expected): Tukey's hanging rootogram."""
    axes = axes_for(ax)
    axes.use_sticky_edges = False  # keeps a margin below the lowest bar
    centres = rootogram.starts + (rootogram.width - 1) / 2
    tops = np.sqrt(rootogram.expected)
    lengths = np.sqrt(rootogram.observed)
    bar_width = _BAR_SHARE * rootogram.width
    bars = axes.bar(centres, lengths, bar_width, tops - lengths, color=_LIGHT_GREY, edgecolor=GREY, linewidth=0.7)
    (curve,) = axes.plot(centres, tops, color=RED, marker="o", markersize=4, linewidth=1.8)
    axes.axhline(0, color=text_colour(), linewidth=1)
    axes.xaxis.set_major_locator(round_ticks(8, integer=True, fewest_ticks=1))
    set_titles(axes, "Hanging rootogram", _count_label(rootogram), "Square root of frequency")
    add_legend(axes, [bars[0], curve], ["Observed", "Expected"])
    return axes


def _count_label(rootogram: Rootogram) -> str:
    notes = []
    if rootogram.width > 1:
        notes.append(f"in bins of {rootogram.width:,.0f}")
    if rootogram.is_open:
        notes.append(f"last bar: {rootogram.starts[-1]:,.0f} or more")
    if not notes:
        return rootogram.response
    return f"{rootogram.response} ({'; '.join(notes)})"


def draw_mean_variance(ax: object, groups: MeanVariance) -> Axes:
    """The observed variance in each group of rows as a point, and each model's variance function as a line."""
    axes = axes_for(ax)
    means = groups.means
    expected_by_model = groups.expected_by_model
    all_variances = np.concatenate([groups.observed, *expected_by_model.values()])
    if _suits_log_axis(means):
        axes.set_xscale("log")
        label_log_axis(axes.xaxis, means.min(), means.max())
    if _suits_log_axis(all_variances) and means.min() > 0:
        axes.set_yscale("log")
        label_log_axis(axes.yaxis, all_variances.min(), all_variances.max())

    handles = axes.plot(means, groups.observed, "o", color=text_colour(), zorder=3)
    marker = "_" if len(means) == 1 else ""  # a line through one point would not show
    for expected, (colour, dashes) in zip(expected_by_model.values(), cycle(_LINE_STYLES)):
        handles += axes.plot(means, expected, color=colour, linestyle=dashes, linewidth=1.8, marker=marker)
    set_titles(axes, "Variance against mean", "Fitted mean", f"Variance of {groups.response}")
    add_legend(axes, handles, ["Observed, in groups of rows", *expected_by_model])
    return axes


def _suits_log_axis(values: Floats) -> bool:
    return len(values) > 0 and bool(0 < _LEAST_LOG_RATIO * values.min() < values.max())
