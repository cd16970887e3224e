"""The profile likelihoods of coefficients."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from poisreg.inference.profile_curves import ProfileCurve
from poisreg.plots.canvas import (
    BLUE,
    GREY,
    RED,
    axes_for_panels,
    axes_or_figure,
    round_ticks,
    text_colour,
)
from poisreg.plots.text import add_legend, add_notes, set_titles

_PROFILE_REACH = 1.5  # of the y axis, in critical values, which shows the curve a little past the interval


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
