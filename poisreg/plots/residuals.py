"""A panel of residuals or influence: points, their smooth curve, guides and the names of extreme rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from poisreg.plots.canvas import GREY, RED, axes_for, ink
from poisreg.plots.points import MANY_ROWS, cell_numbers, draw_points, name_points
from poisreg.plots.text import name_ticks, set_titles

Curve = tuple[np.ndarray, np.ndarray]
_SPIKES = 600


def draw_residuals(
    ax: Any,
    *,
    title: str,
    x_label: str,
    y_label: str,
    x: np.ndarray,
    y: np.ndarray,
    extremes: Sequence[tuple[float, float, str]],
    smooth: Curve | None,
    heights: Sequence[float],
    line: tuple[float, float] | None,
    contours: Sequence[tuple[str, Curve]],
    contour_name: str,
    ticks: Mapping[float, str] | None,
    as_spikes: bool,
    note: str,
) -> Axes:
    axes = axes_for(ax)
    set_titles(axes, title, x_label, y_label)
    axes.margins(0.05, 0.08)
    (_draw_spikes if as_spikes else draw_points)(axes, x, y)
    for height in heights:
        axes.axhline(height, color=GREY, linewidth=1, linestyle="--" if height else "-", zorder=1.5)
    if smooth:
        axes.plot(*smooth, color=RED, linewidth=1.8)
    if ticks:
        name_ticks(axes.xaxis, list(ticks.values()), list(ticks))
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=as_spikes))
        axes.ticklabel_format(axis="x", scilimits=(-3, 7))
    name_points(axes, extremes)
    # The data alone decide the limits, not the guides that follow.
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    if line:
        across = np.array(axes.get_xlim())
        axes.plot(across, line[0] + line[1] * across, color=GREY, linewidth=1.2, linestyle="--")
    # A legend inside the axes would collide with the names.
    has_contours = [_draw_contour(axes, name, *curve) for name, curve in contours]
    if notes := "; ".join(filter(None, [f"dashed: {contour_name}" * any(has_contours), note])):
        axes.set_xlabel(f"{axes.get_xlabel()}\n({notes})")
    return axes


def _draw_spikes(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    if len(x) > MANY_ROWS:
        # The tallest of each stretch hides the others anyway.
        stretches, tallest = cell_numbers(x, _SPIKES), np.zeros(_SPIKES)
        np.maximum.at(tallest, stretches, y)
        kept = (y == tallest[stretches]) & (y > 0)
        first = np.unique(stretches[kept], return_index=True)[1]
        x, y = x[kept][first], y[kept][first]
    ax.vlines(x, 0, y, color=ink(), linewidth=1.2 if len(x) < 100 else 0.7)


def _draw_contour(ax: Axes, name: str, x: np.ndarray, y: np.ndarray) -> bool:
    """Named where it leaves the axes, and left out if it never enters them."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    inside = np.flatnonzero((left <= x) & (x <= right) & (bottom <= y) & (y <= top))
    if len(inside):
        ax.plot(x, y, color=GREY, linewidth=0.9, linestyle="--", zorder=0.9)
        name_points(ax, [(x[inside[-1]], y[inside[-1]], name)], GREY)
    return bool(len(inside))
