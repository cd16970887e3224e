"""The y axis of an effect plot, which is there for the curves: a few far points must not flatten them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from poisreg.arrays import Floats
from poisreg.effects.curves import GroupCurve
from poisreg.effects.plotted_rows import are_far
from poisreg.plots.canvas import label_log_axis

_BAND_REACH = 0.5  # how far a band may widen the axis on each side, as a share of the range of the means and data
_USUAL_HALF_WIDTHS = 4  # or in its median half-widths, since a flat curve has next to no range
_MARGIN = 0.05  # matplotlib's default


def set_y_axis(axes: Axes, curves: Sequence[GroupCurve], is_log: bool) -> None:
    """Make room for the means and the data, and for as much of the band as leaves them legible."""
    if is_log:
        axes.set_yscale("log")
    is_log = axes.get_yscale() == "log"  # the user's own Axes may be

    def on_axis(values: Floats) -> Floats:
        return np.log(values) if is_log else values

    def heights(arrays: Sequence[Floats]) -> Floats:
        values = on_axis(np.concatenate(arrays))
        return values[np.isfinite(values)]

    estimates = heights([curve.estimates for curve in curves])
    responses = heights([curve.points.y for curve in curves])
    band_ends = heights([curve.lows for curve in curves] + [curve.highs for curve in curves])
    if not is_log:
        responses = responses[~are_far(responses, estimates)]
    essential = np.append(estimates, responses)
    if not len(essential):  # as when all are 0 on a log axis
        essential = np.zeros(1)

    half_widths = np.concatenate([np.abs(on_axis(curve.highs) - on_axis(curve.lows)) / 2 for curve in curves])
    bottom, top = _limits(essential, band_ends, half_widths[np.isfinite(half_widths)])
    if is_log:
        bottom, top = np.exp([bottom, top])
        label_log_axis(axes.yaxis, bottom, top)
    axes.set_ylim(bottom, top)


def _limits(essential: Floats, band_ends: Floats, half_widths: Floats) -> tuple[float, float]:
    """All that is essential, and the band unless it runs away, as it may where the data are thin."""
    span = np.ptp(essential) or abs(essential[0]) or 1.0  # equal values need some room too
    reach = _BAND_REACH * span
    if len(half_widths):
        reach = max(reach, _USUAL_HALF_WIDTHS * np.median(half_widths))
    shown = np.append(essential, band_ends.clip(essential.min() - reach, essential.max() + reach))
    margin = _MARGIN * (np.ptp(shown) or span)
    return shown.min() - margin, shown.max() + margin


def drawable_band(axes: Axes, curve: GroupCurve) -> tuple[Floats, Floats]:
    """The band, cut off well outside the view, since matplotlib draws nothing of an infinite limit."""
    bottom, top = sorted(axes.get_ylim())
    if axes.get_yscale() == "log":
        least = bottom / 2
        greatest = top * 2
    else:
        least = 2 * bottom - top
        greatest = 2 * top - bottom
    return curve.lows.clip(least, greatest), curve.highs.clip(least, greatest)
