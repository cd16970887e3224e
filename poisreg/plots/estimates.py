"""Coefficients with their intervals, and the profile of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from poisreg.plots.canvas import BLUE, GREY, RED, axes_for, ink, label_log_axis
from poisreg.plots.text import add_legend, add_notes, name_ticks, set_titles

_ROW_INCHES = 0.22
_MOST_ROWS = 45
_LOG_REACH = 200.0  # a ratio beyond exp of this would overflow the axis


def draw_coefficients(
    ax: Axes | None,
    *,
    names: Sequence[str],
    estimates: np.ndarray,
    limits: np.ndarray,
    interval: str,
    exponentiate: bool,
    remarks: Sequence[str],
) -> Axes:
    """An arrowhead at the edge marks an estimate or a limit that is infinite."""
    axes = axes_for(ax, 1 + _ROW_INCHES * min(len(names), _MOST_ROWS))
    values, rows = np.column_stack([estimates, limits]), np.arange(len(names))
    is_far = np.abs(values) > (_LOG_REACH if exponentiate else np.finfo(float).max)
    known = np.append(values[np.isfinite(values) & ~is_far], 0)
    margin = (0.2 if is_far.any() else 0.06) * (np.ptp(known) or 1.0)
    left, right = known.min() - margin, known.max() + margin
    shown = np.exp if exponentiate else np.asarray
    placed = shown(values.clip(left, right))
    if exponentiate:
        axes.set_xscale("log")
        label_log_axis(axes.xaxis, np.exp(left), np.exp(right))
    size = 6 if len(names) <= _MOST_ROWS else 2.5
    axes.axvline(float(shown(0.0)), color=GREY, linewidth=1)
    axes.hlines(rows, placed[:, 1], placed[:, 2], color=BLUE, linewidth=size / 3)
    axes.plot(np.where(is_far[:, 0], np.nan, placed[:, 0]), rows, "o", color=BLUE, markersize=size)
    for side, edge, marker in ((-1, left, "<"), (1, right, ">")):
        if len(far := rows[(is_far & (np.sign(values) == side)).any(axis=1)]):
            axes.plot(shown(np.full(len(far), edge)), far, marker, color=BLUE, markersize=size + 1, clip_on=False)
    axes.set(xlim=shown([left, right]), ylim=(len(names) - 0.4, -0.6))
    suffixes = {"nan": " (no estimate)", "inf": " (+∞)", "-inf": " (0)" if exponentiate else " (-∞)"}
    name_ticks(axes.yaxis, [name + suffixes.get(str(value), "") for name, value in zip(names, estimates, strict=True)])
    set_titles(axes, "Coefficients", f"{'exp(estimate)' if exponentiate else 'Estimate'}, with {interval}", "")
    add_notes(axes, remarks)
    return axes


def draw_profile(
    ax: Any,
    *,
    name: str,
    values: np.ndarray,
    roots: np.ndarray,
    wald: np.ndarray | None,
    critical: float,
    limits: tuple[float, float],
    level: float,
    remarks: Sequence[str],
) -> Axes:
    axes, reach = axes_for(ax), 1.5 * critical
    axes.axhline(0, color=GREY, linewidth=1)
    handles, names = axes.plot(values, roots, color=ink(), linewidth=1.6, zorder=3), ["Profile likelihood"]
    if wald is not None:
        handles += axes.plot(values, wald, color=BLUE, linewidth=1.5, linestyle="--")
        names.append("Wald approximation")
    for limit, height in zip(limits, (-critical, critical), strict=True):
        axes.axhline(height, color=GREY, linewidth=1, linestyle=":")
        axes.plot([limit, limit], [-reach, height], color=RED, linewidth=1.2, marker="o", markevery=[1])
    axes.set_ylim(-reach, 1.2 * reach)  # with room for the legend
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    x_label = f"Coefficient ({100 * level:g}% interval: {limits[0]:.4g} to {limits[1]:.4g})"
    set_titles(axes, f"Profile of {name}", x_label, "Signed root of the rise in deviance")
    add_notes(axes, remarks)
    add_legend(axes, handles, names, loc="upper left")
    return axes
