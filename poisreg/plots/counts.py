"""The rootogram, and the variance against the mean."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from poisreg.plots.canvas import BLUE, GREY, RED, axes_for, ink, label_log_axis
from poisreg.plots.text import add_legend, set_titles


def draw_rootogram(
    ax: Any,
    *,
    response: str,
    starts: np.ndarray,
    width: float,
    observed: np.ndarray,
    expected: np.ndarray,
    is_open: bool,
) -> Axes:
    axes, centres = axes_for(ax), starts + (width - 1) / 2
    axes.use_sticky_edges = False
    tops, lengths = np.sqrt(expected), np.sqrt(observed)
    bars = axes.bar(centres, lengths, 0.88 * width, tops - lengths, color="#c8c8c8", edgecolor=GREY, linewidth=0.7)
    (curve,) = axes.plot(centres, tops, color=RED, marker="o", markersize=4, linewidth=1.8)
    axes.axhline(0, color=ink(), linewidth=1)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    notes = [f"in bins of {width:,.0f}"] * (width > 1) + [f"last bar: {starts[-1]:,.0f} or more"] * is_open
    x_label = f"{response} ({'; '.join(notes)})" if notes else response
    set_titles(axes, "Hanging rootogram", x_label, "Square root of frequency")
    add_legend(axes, [bars, curve], ["Observed", "Expected"])
    return axes


def draw_mean_variance(
    ax: Any, *, response: str, means: np.ndarray, observed: np.ndarray, laws: Mapping[str, np.ndarray]
) -> Axes:
    """The first of `laws` is the model's own."""
    axes, variances = axes_for(ax), np.concatenate([observed, *laws.values()])
    for name, axis, values in (("xscale", axes.xaxis, means), ("yscale", axes.yaxis, variances)):
        if len(values) and means.min() > 0 and 0 < 2 * values.min() < values.max():
            axes.set(**{name: "log"})
            label_log_axis(axis, values.min(), values.max())
    handles = axes.plot(means, observed, "o", color=ink(), zorder=3)
    for law, (colour, dashes) in zip(laws.values(), cycle([(RED, "-"), (BLUE, "--"), (GREY, ":")])):
        handles += axes.plot(means, law, color=colour, linestyle=dashes, linewidth=1.8, marker="_" * (len(means) == 1))
    set_titles(axes, "Variance against mean", "Fitted mean", f"Variance of {response}")
    add_legend(axes, handles, ["Observed, in groups of rows", *laws])
    return axes
