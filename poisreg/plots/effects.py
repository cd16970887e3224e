"""The fitted mean against one predictor, with its band and the data."""

from collections.abc import Sequence
from dataclasses import replace

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from poisreg.effects.curves import Curve, EffectCurves
from poisreg.errors import listing
from poisreg.plots.canvas import BLUE, GREY, axes_for, label_log_axis
from poisreg.plots.points import FEW_ROWS, MANY_ROWS, draw_points
from poisreg.plots.text import add_legend, add_notes, name_ticks, set_titles

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LEVEL_WIDTH = 0.7  # of the space between levels, shared by the groups
_MOST_LARGE_MARKERS = 60
_DWARFING = 8  # data this many times higher than the curves would flatten them


def draw_effect(ax: Axes | None, effect: EffectCurves, remarks: Sequence[str]) -> Axes:
    """`remarks` name the errors behind the band."""
    axes = axes_for(ax)
    curves = effect.curves
    if effect.scale == "dates":
        epoch = dates.date2num(np.datetime64(0, "D"))
        curves = [replace(curve, positions=curve.positions + epoch, x=curve.x + epoch) for curve in curves]
    _set_x_axis(axes, effect.scale, effect.levels, curves[0].positions)
    y_remark = _set_y_axis(axes, curves)

    has_levels = effect.scale == "levels"
    # Each level of a nested factor belongs to one group, and so needs no dodging.
    do_share_levels = sum(len(curve.positions) for curve in curves) > len(effect.levels)
    rows = sum(len(curve.x) for curve in curves)
    # A dense cloud in the curves' own colours would hide them.
    are_points_coloured = len(curves) > 1 and (has_levels or rows <= MANY_ROWS)
    strength = _point_strength(rows, len(curves))
    handles = []
    for place, (curve, colour) in enumerate(zip(curves, _colours(len(curves)), strict=True)):
        x = curve.x
        if has_levels:
            width = _LEVEL_WIDTH / len(curves) if do_share_levels else _LEVEL_WIDTH
            shift = width * (place - (len(curves) - 1) / 2) if do_share_levels else 0.0
            x = x + shift + 0.25 * width * np.random.default_rng(place).uniform(-1, 1, len(x))
            handles += _draw_levels(axes, replace(curve, positions=curve.positions + shift), colour, curves)
        else:
            axes.fill_between(curve.positions, *_drawable_band(axes, curve), color=colour, alpha=0.2, lw=0, zorder=2)
            handles += axes.plot(curve.positions, curve.estimates, color=colour, linewidth=2.2, zorder=4)
        draw_points(axes, x, curve.y, colour if are_points_coloured else GREY, strength)

    x_label = f"{effect.name} (log scale)" if effect.scale == "log" else effect.name
    set_titles(axes, f"Effect of {effect.name}", x_label, effect.y_label + y_remark)
    add_notes(axes, [*_notes(effect), *remarks])
    if effect.by:
        labels = [curve.label for curve in curves]
        add_legend(axes, handles, labels, effect.by, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def _notes(effect: EffectCurves) -> list[str]:
    notes = []
    if any(np.isnan(curve.estimates).any() for curve in effect.curves):
        notes.append("not shown: means that rest on a coefficient with no estimate")
    if effect.left_out:
        notes.append(f"left out, at their limit: {listing(effect.left_out, 2)}")
    return notes


def _colours(count: int) -> list[str]:
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    return [matplotlib.colors.to_hex(rgba) for rgba in matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count))]


def _point_strength(rows: int, groups: int) -> float:
    if rows <= FEW_ROWS:
        return 1.0
    return 0.6 if rows <= MANY_ROWS else 0.5 / np.sqrt(groups)


def _drawable_band(ax: Axes, curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """The band, cut off outside the view, since matplotlib draws nothing of an infinite limit."""
    bottom, top = ax.get_ylim()
    height = top - bottom
    return curve.lows.clip(bottom - height, top + height), curve.highs.clip(bottom - height, top + height)


def _draw_levels(ax: Axes, curve: Curve, colour: str, curves: Sequence[Curve]) -> list[Line2D]:
    """A point and a bar for each level. Where there are several groups, a line joins the points of each."""
    size = 7 if sum(len(other.positions) for other in curves) <= _MOST_LARGE_MARKERS else 2.5
    ax.vlines(curve.positions, *_drawable_band(ax, curve), color=colour, linewidth=size / 3, zorder=3)
    style = "o-" if len(curves) > 1 else "o"
    return ax.plot(curve.positions, curve.estimates, style, color=colour, markersize=size, lw=1, zorder=4)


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


def _finite(arrays: Sequence[np.ndarray]) -> np.ndarray:
    values = np.concatenate(arrays)
    return values[np.isfinite(values)]


def _set_y_axis(ax: Axes, curves: Sequence[Curve]) -> str:
    """Room for the data and the curves, and for as much of the band as leaves them legible. Gives a remark."""
    y = _finite([curve.y for curve in curves])
    estimates = _finite([curve.estimates for curve in curves])
    band = _finite([ends for curve in curves for ends in (curve.lows, curve.highs)])
    shown = np.append(estimates, [y.min(), y.max()])
    spread = np.ptp(shown) or abs(shown[0]) or 1.0
    shown = np.append(shown, band.clip(shown.min() - spread / 2, shown.max() + spread / 2))
    bottom = shown.min()
    top = shown.max()
    highest_estimate = estimates.max(initial=0)
    if bottom >= 0 and 0 < _DWARFING * highest_estimate < y.max():
        return f" (log scale above {_compress_above(ax, highest_estimate, top):g})"
    margin = 0.05 * (top - bottom or spread)
    ax.set_ylim(bottom - margin, top + margin)
    return ""


def _compress_above(ax: Axes, height: float, top: float) -> float:
    """Make the y axis linear up to a round number past `height`, and logarithmic from there. Gives that number."""
    linear_ticks = np.asarray(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, height))
    threshold = float(linear_ticks[-1])
    decades = np.log10(top / threshold)
    ax.set_yscale("symlog", linthresh=threshold, linscale=1.5 * decades)
    powers = 10 ** np.arange(np.ceil(np.log10(2 * threshold)), np.log10(top), np.ceil(decades / 4))
    ax.set_yticks([*linear_ticks, *powers])
    ax.yaxis.set_minor_locator(ticker.NullLocator())
    ax.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    ax.axhline(threshold, color=GREY, linewidth=0.7, linestyle=":")
    ax.set_ylim(-0.06 * threshold, top * 10 ** (0.1 * decades))
    return threshold
