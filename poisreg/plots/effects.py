"""The fitted mean against one predictor, with its band and the data."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from poisreg.plots.canvas import BLUE, GREY, axes_for, label_log_axis
from poisreg.plots.points import FEW_ROWS, MANY_ROWS, draw_points
from poisreg.plots.text import add_legend, name_ticks, set_titles

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LEVEL_WIDTH = 0.7
_DWARFING = 8  # data this many times higher than the curves would flatten them


def draw_effect(
    ax: Any,
    *,
    name: str,
    y_label: str,
    scale: str,
    levels: Sequence[str],
    positions: np.ndarray,
    groups: Sequence[str],
    by: str,
    estimates: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    row_groups: np.ndarray,
) -> Axes:
    """`estimates`, `lows` and `highs` are groups x positions. `scale` is "levels", "linear", "log" or "dates"."""
    axes, count = axes_for(ax), len(groups)
    if scale == "dates":
        epoch = dates.date2num(np.datetime64(0, "D"))
        positions, x = positions + epoch, x + epoch
    _set_x_axis(axes, scale, levels, positions)
    y_label += _set_y_axis(axes, y, estimates, lows, highs)
    bottom, top = axes.get_ylim()
    colours = _COLOURS if count <= len(_COLOURS) else matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count))
    handles: list[Any] = []
    for group, colour in enumerate(map(matplotlib.colors.to_hex, colours[:count])):
        own, shift = row_groups == group, 0.0
        low, high = (ends[group].clip(2 * bottom - top, 2 * top - bottom) for ends in (lows, highs))
        if scale == "levels":
            width = _LEVEL_WIDTH / count
            shift = width * (group - (count - 1) / 2)
            at, size = positions + shift, 7 if estimates.size <= 60 else 2.5
            axes.vlines(at, low, high, color=colour, linewidth=size / 3, zorder=3)
            joined = "-" if count > 1 else ""
            handles += axes.plot(at, estimates[group], f"o{joined}", color=colour, markersize=size, lw=1, zorder=4)
            shift += 0.25 * width * np.random.default_rng(group).uniform(-1, 1, own.sum())
        else:
            axes.fill_between(positions, low, high, color=colour, alpha=0.2, linewidth=0, zorder=2)
            handles += axes.plot(positions, estimates[group], color=colour, linewidth=2.2, zorder=4)
        # A dense cloud in the curves' own colours would hide them.
        is_coloured = count > 1 and (scale == "levels" or len(x) <= MANY_ROWS)
        strength = 1.0 if len(x) <= FEW_ROWS else 0.6 if len(x) <= MANY_ROWS else 0.5 / np.sqrt(count)
        draw_points(axes, x[own] + shift, y[own], colour if is_coloured else GREY, strength)
    set_titles(axes, f"Effect of {name}", name + " (log scale)" * (scale == "log"), y_label)
    if np.isnan(estimates).any():
        axes.set_xlabel(f"{axes.get_xlabel()}\n(not shown: means that rest on a coefficient with no estimate)")
    if by:
        add_legend(axes, handles, groups, by, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def _set_x_axis(ax: Axes, scale: str, levels: Sequence[str], positions: np.ndarray) -> None:
    if scale == "levels":
        name_ticks(ax.xaxis, levels)
        ax.set_xlim(-0.6, len(levels) - 0.4)
    elif scale == "log":
        ax.set_xscale("log")
        label_log_axis(ax.xaxis, positions[0], positions[-1])
    elif scale == "dates":
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _set_y_axis(ax: Axes, y: np.ndarray, estimates: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> str:
    """Room for the data and the curves, and for as much of the band as leaves them legible. Gives a remark."""
    curves, band = estimates[np.isfinite(estimates)], np.append(lows[np.isfinite(lows)], highs[np.isfinite(highs)])
    shown = np.append(curves, [y.min(), y.max()])
    spread = np.ptp(shown) or abs(shown[0]) or 1.0
    shown = np.append(shown, band.clip(shown.min() - spread / 2, shown.max() + spread / 2))
    bottom, top, highest = shown.min(), shown.max(), curves.max(initial=0)
    if bottom >= 0 and 0 < _DWARFING * highest < y.max():
        linear = np.asarray(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, highest))
        bend = linear[-1]
        decades = np.log10(top / bend)
        ax.set_yscale("symlog", linthresh=bend, linscale=1.5 * decades)
        powers = 10 ** np.arange(np.ceil(np.log10(2 * bend)), np.log10(top), np.ceil(decades / 4))
        ax.set_yticks([*linear, *powers])
        ax.yaxis.set_minor_locator(ticker.NullLocator())
        ax.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        ax.axhline(bend, color=GREY, linewidth=0.7, linestyle=":")
        ax.set_ylim(-0.06 * bend, top * 10 ** (0.1 * decades))
        return f" (log scale above {bend:g})"
    margin = 0.05 * (top - bottom or spread)
    ax.set_ylim(bottom - margin, top + margin)
    return ""
