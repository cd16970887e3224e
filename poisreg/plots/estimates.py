"""Coefficients with their intervals, and their profile likelihoods."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from poisreg.arrays import Floats, Mask
from poisreg.inference.profile_curves import CoefficientIntervals, ProfileCurve
from poisreg.plots.canvas import (
    BLUE,
    GREY,
    RED,
    axes_for,
    axes_for_panels,
    axes_or_figure,
    label_log_axis,
    round_ticks,
    text_colour,
)
from poisreg.plots.text import MOST_Y_TICKS, add_legend, add_notes, name_ticks, set_titles

_ROW_INCHES = 0.22  # room for one coefficient's name
_LARGEST_LOG_RATIO = 200.0  # a ratio beyond exp of this would overflow the axis
_MARGIN = 0.06  # on each side, as a share of the range of the values
_MARGIN_WITH_ARROWS = 0.2  # wider, so that an infinite limit stands clear of the finite ones
_PROFILE_REACH = 1.5  # of the y axis, in critical values, which shows the curve a little past the interval


def draw_coefficients(ax: object, intervals: CoefficientIntervals, exponentiate: bool, remarks: Sequence[str]) -> Axes:
    """A point and a bar for each coefficient. An arrowhead at the edge marks an infinite estimate or limit."""
    count = len(intervals.names)
    axes = axes_for(ax, least_height=1 + _ROW_INCHES * min(count, MOST_Y_TICKS))
    rows = np.arange(count)
    size = 6 if count <= MOST_Y_TICKS else 2.5

    def on_axis(coefficients: Floats) -> Floats:
        return np.exp(coefficients) if exponentiate else coefficients

    values = np.column_stack([intervals.estimates, intervals.limits])
    is_off_scale = np.abs(values) > _LARGEST_LOG_RATIO if exponentiate else np.isinf(values)
    edges = _edges(values, is_off_scale)
    left, right = on_axis(edges)
    if exponentiate:
        axes.set_xscale("log")
        label_log_axis(axes.xaxis, left, right)

    no_effect = 1.0 if exponentiate else 0.0
    axes.axvline(no_effect, color=GREY, linewidth=1)
    estimates, lows, highs = on_axis(values.clip(*edges)).T
    estimates[is_off_scale[:, 0]] = np.nan
    axes.hlines(rows, lows, highs, color=BLUE, linewidth=size / 3)
    axes.plot(estimates, rows, "o", color=BLUE, markersize=size)
    _draw_arrowheads(axes, "<", left, (is_off_scale & (values < 0)).any(axis=1), size + 1)
    _draw_arrowheads(axes, ">", right, (is_off_scale & (values > 0)).any(axis=1), size + 1)
    axes.set_xlim(left, right)
    axes.set_ylim(count - 0.4, -0.6)  # the first coefficient is at the top

    named_estimates = zip(intervals.names, intervals.estimates, strict=True)
    name_ticks(axes.yaxis, [_row_label(name, estimate, exponentiate) for name, estimate in named_estimates])
    quantity = "exp(estimate)" if exponentiate else "Estimate"
    set_titles(axes, "Coefficients", f"{quantity}, with {intervals.interval}", "")
    add_notes(axes, remarks)
    return axes


def _edges(values: Floats, is_off_scale: Mask) -> Floats:
    """The ends of an axis that shows zero and every value that can be shown."""
    shown = np.append(values[np.isfinite(values) & ~is_off_scale], 0)
    share = _MARGIN_WITH_ARROWS if is_off_scale.any() else _MARGIN
    margin = share * (np.ptp(shown) or 1.0)
    return np.array([shown.min() - margin, shown.max() + margin])


def _draw_arrowheads(axes: Axes, marker: str, edge: float, has_arrow: Mask, size: float) -> None:
    rows = np.flatnonzero(has_arrow)
    if len(rows):
        axes.plot(np.full(len(rows), edge), rows, marker, color=BLUE, markersize=size, clip_on=False)


def _row_label(name: str, estimate: float, exponentiate: bool) -> str:
    """A coefficient's name, and its estimate if no point shows it."""
    if np.isnan(estimate):
        return f"{name} (no estimate)"
    if estimate == np.inf:
        return f"{name} (+∞)"
    if estimate == -np.inf:
        return f"{name} (0)" if exponentiate else f"{name} (-∞)"
    return name


def draw_profiles(ax: object, profiles: Sequence[ProfileCurve], remarks: Sequence[str], title: str) -> Axes | Figure:
    """A panel for each coefficient. One gives its Axes, and several their Figure."""
    all_axes = axes_for_panels(ax, len(profiles), title)
    for axes, profile in zip(all_axes, profiles, strict=True):
        _draw_profile(axes, profile, remarks)
    return axes_or_figure(all_axes)


def _draw_profile(axes: Axes, profile: ProfileCurve, remarks: Sequence[str]) -> None:
    """The signed root of the rise in deviance. The interval ends where it crosses the critical values."""
    axes.axhline(0, color=GREY, linewidth=1)
    handles = axes.plot(profile.values, profile.roots, color=text_colour(), linewidth=1.6, zorder=3)
    names = ["Profile likelihood"]
    if profile.wald is not None:
        handles += axes.plot(profile.values, profile.wald, color=BLUE, linewidth=1.5, linestyle="--")
        names.append("Wald approximation")

    low, high = profile.limits
    reach = _PROFILE_REACH * profile.critical
    for limit, height in ((low, -profile.critical), (high, profile.critical)):
        axes.axhline(height, color=GREY, linewidth=1, linestyle=":")
        axes.plot([limit, limit], [-reach, height], color=RED, linewidth=1.2, marker="o", markevery=[1])
    axes.set_ylim(-reach, 1.2 * reach)  # with room for the legend
    axes.xaxis.set_major_locator(round_ticks(5))

    x_label = f"Coefficient ({100 * profile.level:g}% interval: {low:.4g} to {high:.4g})"
    set_titles(axes, f"Profile of {profile.name}", x_label, "Signed root of the rise in deviance")
    add_notes(axes, remarks)
    add_legend(axes, handles, names, loc="upper left")
