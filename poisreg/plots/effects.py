"""The fitted mean against one predictor, with its confidence band and the data."""

from collections.abc import Sequence
from dataclasses import replace

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from poisreg.arrays import Floats
from poisreg.effects.curves import EffectCurves, GroupCurve
from poisreg.errors import listing
from poisreg.plots.canvas import BLUE, GREY, axes_for, label_log_axis, round_ticks
from poisreg.plots.points import FEW_ROWS, MANY_ROWS, draw_points
from poisreg.plots.text import add_legend, add_notes, name_ticks, set_titles

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_LEVEL_WIDTH = 0.7  # of the space between levels, shared by the groups; the rest keeps the levels apart
_JITTER = 0.25  # to each side, as a share of a group's width, so that groups do not touch
_MOST_LARGE_MARKERS = 60  # more would overlap
_FLATTENING_RATIO = 8  # data this many times higher than the curves would flatten them
_Y_MARGIN = 0.05  # matplotlib's default


def draw_effect(ax: object, effect: EffectCurves, remarks: Sequence[str]) -> Axes:
    """A curve with its band for each group, or points with bars if the predictor is a factor.

    `remarks` name the standard errors behind the band.
    """
    axes = axes_for(ax)
    curves = effect.curves
    if effect.scale == "dates":
        curves = [_on_date_axis(curve) for curve in curves]
    if effect.scale == "levels":
        curves = _side_by_side(curves, len(effect.levels))
    _set_x_axis(axes, effect, curves[0].positions)
    log_threshold = _set_y_axis(axes, curves)
    handles = _draw_groups(axes, curves, is_factor=effect.scale == "levels")

    x_label = effect.name
    if effect.scale == "log":
        x_label += " (log scale)"
    y_label = effect.y_label
    if log_threshold is not None:
        y_label += f" (log scale above {log_threshold:g})"
    set_titles(axes, f"Effect of {effect.name}", x_label, y_label)
    sentences = [sentence for remark in remarks for sentence in remark.split(". ")]  # a note has only one line
    add_notes(axes, [*_omissions(effect), *sentences])
    if effect.by:
        labels = [curve.label for curve in curves]
        add_legend(axes, handles, labels, effect.by, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def _on_date_axis(curve: GroupCurve) -> GroupCurve:
    """Our dates are days since 1970, and matplotlib's are days since an epoch that the user can set."""
    shift = dates.date2num(np.datetime64("1970-01-01"))
    return replace(curve, positions=curve.positions + shift, x=curve.x + shift)


def _side_by_side(curves: Sequence[GroupCurve], level_count: int) -> list[GroupCurve]:
    """Give each group its own strip at each level of a factor, and jitter its data within that strip."""
    # Each level of a nested factor belongs to one group, which can have all of its width.
    are_levels_shared = sum(len(curve.positions) for curve in curves) > level_count
    width = _LEVEL_WIDTH / len(curves) if are_levels_shared else _LEVEL_WIDTH
    middle_group = (len(curves) - 1) / 2
    moved = []
    for group, curve in enumerate(curves):
        shift = width * (group - middle_group) if are_levels_shared else 0.0
        jitter = _JITTER * width * np.random.default_rng(seed=group).uniform(-1, 1, len(curve.x))
        moved.append(replace(curve, positions=curve.positions + shift, x=curve.x + shift + jitter))
    return moved


def _draw_groups(axes: Axes, curves: Sequence[GroupCurve], is_factor: bool) -> list[Line2D]:
    """Draw each group's estimates and data, and return the lines for the legend."""
    has_groups = len(curves) > 1
    row_count = sum(len(curve.x) for curve in curves)
    # A dense cloud in the colours of the curves would hide them.
    are_points_coloured = has_groups and (is_factor or row_count <= MANY_ROWS)
    opacity = _point_opacity(row_count, len(curves))
    marker_count = sum(len(curve.positions) for curve in curves)
    marker_size = 7 if marker_count <= _MOST_LARGE_MARKERS else 2.5

    handles = []
    for curve, colour in zip(curves, _colours(len(curves)), strict=True):
        lows, highs = _drawable_band(axes, curve)
        if is_factor:
            axes.vlines(curve.positions, lows, highs, color=colour, linewidth=marker_size / 3, zorder=3)
            style = "o-" if has_groups else "o"  # a line joins the points of a group
            handles += axes.plot(
                curve.positions, curve.estimates, style, color=colour, markersize=marker_size, linewidth=1, zorder=4
            )
        else:
            axes.fill_between(curve.positions, lows, highs, color=colour, alpha=0.2, linewidth=0, zorder=2)
            handles += axes.plot(curve.positions, curve.estimates, color=colour, linewidth=2.2, zorder=4)
        draw_points(axes, curve.x, curve.y, colour if are_points_coloured else GREY, opacity)
    return handles


def _colours(count: int) -> list[str]:
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    rainbow = matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count))  # its ends are nearly black
    return [matplotlib.colors.to_hex(rgba) for rgba in rainbow]


def _point_opacity(row_count: int, group_count: int) -> float:
    """The more points there are, the fainter, so that the curves stand out. The groups' clouds add up."""
    if row_count <= FEW_ROWS:
        return 1.0
    if row_count <= MANY_ROWS:
        return 0.6
    return 0.5 / np.sqrt(group_count)


def _drawable_band(axes: Axes, curve: GroupCurve) -> tuple[Floats, Floats]:
    """The band, cut off well outside the view, since matplotlib draws nothing of an infinite limit."""
    bottom, top = axes.get_ylim()
    height = top - bottom
    return curve.lows.clip(bottom - height, top + height), curve.highs.clip(bottom - height, top + height)


def _omissions(effect: EffectCurves) -> list[str]:
    """Notes on what the plot does not show."""
    notes = []
    if any(np.isnan(curve.estimates).any() for curve in effect.curves):
        notes.append("not shown: means that rest on a coefficient with no estimate")
    if effect.left_out:
        notes.append(f"left out, at their limit: {listing(effect.left_out, 2)}")
    return notes


def _set_x_axis(axes: Axes, effect: EffectCurves, positions: Floats) -> None:
    if effect.scale == "levels":
        name_ticks(axes.xaxis, effect.levels)
        axes.set_xlim(-0.6, len(effect.levels) - 0.4)
    elif effect.scale == "log":
        axes.set_xscale("log")
        label_log_axis(axes.xaxis, positions[0], positions[-1])
    elif effect.scale == "dates":
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _set_y_axis(axes: Axes, curves: Sequence[GroupCurve]) -> float | None:
    """Make room for the data and the curves, and for as much of the band as leaves them legible.

    Returns the height above which the axis is logarithmic, or None if it is linear throughout.
    """
    responses = _finite_values([curve.y for curve in curves])
    estimates = _finite_values([curve.estimates for curve in curves])
    band_ends = _finite_values([curve.lows for curve in curves] + [curve.highs for curve in curves])

    essential = np.append(estimates, [responses.min(), responses.max()])
    span = np.ptp(essential) or abs(essential[0]) or 1.0  # equal values need some room too
    visible_band = band_ends.clip(essential.min() - span / 2, essential.max() + span / 2)
    shown = np.append(essential, visible_band)
    bottom = shown.min()
    top = shown.max()

    highest_estimate = estimates.max(initial=0)
    if bottom >= 0 and 0 < _FLATTENING_RATIO * highest_estimate < responses.max():
        return _set_log_scale_above(axes, highest_estimate, top)
    margin = _Y_MARGIN * (top - bottom or span)
    axes.set_ylim(bottom - margin, top + margin)
    return None


def _set_log_scale_above(axes: Axes, height: float, top: float) -> float:
    """Make the y axis linear up to a round number past `height`, and logarithmic from there. Return that number."""
    linear_ticks = round_ticks(5).tick_values(0, height)
    threshold = float(linear_ticks[-1])
    decades = np.log10(top / threshold)
    # The linear part, where the curves are, is half as high again as the logarithmic part.
    axes.set_yscale("symlog", linthresh=threshold, linscale=1.5 * decades)

    # At most about four powers of ten get a tick, the first of them clear of the threshold's.
    first_exponent = np.ceil(np.log10(2 * threshold))
    log_ticks = 10 ** np.arange(first_exponent, np.log10(top), np.ceil(decades / 4))
    axes.set_yticks([*linear_ticks, *log_ticks])
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.axhline(threshold, color=GREY, linewidth=0.7, linestyle=":")
    axes.set_ylim(-0.06 * threshold, top * 10 ** (0.1 * decades))  # with a small margin at each end
    return threshold


def _finite_values(arrays: Sequence[Floats]) -> Floats:
    values = np.concatenate(arrays)
    return values[np.isfinite(values)]
