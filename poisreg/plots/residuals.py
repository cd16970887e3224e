"""Panels of residuals or influence: points, their smooth curve, guides and the names of extreme rows."""

from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from poisreg.arrays import Floats, Mask
from poisreg.diagnostics.autocorrelation import Autocorrelations
from poisreg.diagnostics.panels import Panel
from poisreg.plots.canvas import BLUE, GREY, RED, axes_for, axes_for_panels, axes_or_figure, round_ticks, text_colour
from poisreg.plots.points import draw_points, draw_spikes, name_points
from poisreg.plots.text import add_notes, name_ticks, set_titles


def draw_residual_panels(ax: object, panels: Sequence[Panel], title: str) -> Axes | Figure:
    """One panel gives its Axes, and several their Figure."""
    all_axes = axes_for_panels(ax, len(panels), title)
    for axes, panel in zip(all_axes, panels, strict=True):
        draw_residuals(axes, panel)
    return axes_or_figure(all_axes)


def draw_residuals(ax: object, panel: Panel) -> Axes:
    """One panel in the manner of R's `plot.lm`."""
    axes = axes_for(ax)
    set_titles(axes, panel.title, panel.x_label, panel.y_label)
    axes.margins(0.05, 0.08)
    if panel.as_spikes:
        draw_spikes(axes, panel.x, panel.y)
    else:
        draw_points(axes, panel.x, panel.y)
    for height in panel.heights:
        axes.axhline(height, color=GREY, linewidth=1, linestyle="-" if height == 0 else "--", zorder=1.5)
    if panel.smooth:
        axes.plot(*panel.smooth, color=RED, linewidth=1.8)
    _set_x_ticks(axes, panel)
    name_points(axes, panel.extremes)

    # Fix the limits here, so that the line and the contours cannot widen them.
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    if panel.line:
        intercept, slope = panel.line
        ends = np.array(axes.get_xlim())
        axes.plot(ends, intercept + slope * ends, color=GREY, linewidth=1.2, linestyle="--")
    visible_contours = [(name, x, y) for name, (x, y) in panel.contours if _is_in_view(axes, x, y).any()]
    for name, x, y in visible_contours:
        _draw_contour(axes, name, x, y)

    # These go under the axis, since a legend inside it would collide with the rows' names.
    notes = []
    if visible_contours:
        notes.append(f"dashed: {panel.contour_name}")
    if panel.note:
        notes.append(panel.note)
    if notes:
        axes.set_xlabel(f"{axes.get_xlabel()}\n({'; '.join(notes)})")
    return axes


def draw_autocorrelations(ax: object, autocorrelations: Autocorrelations) -> Axes:
    """A spike for each lag, as in R's `acf`. Lag 0 is left out, since its value of 1 would dwarf the rest."""
    axes = axes_for(ax)
    values = autocorrelations.values
    lags = np.arange(1, len(values) + 1)
    axes.vlines(lags, 0, values, color=text_colour(), linewidth=1.5)
    axes.plot(lags, values, "o", color=text_colour(), markersize=3.5)
    axes.axhline(0, color=GREY, linewidth=1)
    for height in (-autocorrelations.bound, autocorrelations.bound):
        axes.axhline(height, color=BLUE, linewidth=1, linestyle="--")
    axes.set_xlim(0, len(values) + 1)
    axes.xaxis.set_major_locator(round_ticks(12, integer=True))
    set_titles(axes, f"Autocorrelation of the {autocorrelations.residuals}", autocorrelations.lag_label, "Correlation")
    add_notes(axes, ["dashed: 95% bounds for independent residuals"])
    return axes


def _set_x_ticks(axes: Axes, panel: Panel) -> None:
    if panel.ticks:
        positions = [position for position in panel.ticks if position > 0 or axes.get_xscale() != "log"]
        name_ticks(axes.xaxis, [panel.ticks[position] for position in positions], positions)
    elif axes.get_xscale() == "linear":  # the user's Axes may have another scale, with ticks of its own
        axes.xaxis.set_major_locator(round_ticks(6, integer=panel.as_spikes))  # spikes stand at row numbers
        formatter = ticker.ScalarFormatter()
        formatter.set_powerlimits((-3, 7))  # row numbers in the millions are written out
        axes.xaxis.set_major_formatter(formatter)


def _is_in_view(axes: Axes, x: Floats, y: Floats) -> Mask:
    left, right = axes.get_xlim()
    bottom, top = axes.get_ylim()
    return (left <= x) & (x <= right) & (bottom <= y) & (y <= top)


def _draw_contour(axes: Axes, name: str, x: Floats, y: Floats) -> None:
    """A dashed curve, named where it leaves the axes."""
    axes.plot(x, y, color=GREY, linewidth=0.9, linestyle="--", zorder=0.9)
    last = np.flatnonzero(_is_in_view(axes, x, y))[-1]
    name_points(axes, [(x[last], y[last], name)], GREY)
