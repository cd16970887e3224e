"""The figures, axes, colours and tick marks that all plots share."""

import math

import matplotlib
import numpy as np
from matplotlib import pyplot, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from poisreg.errors import ArgumentError, counted
from poisreg.plots.text import plain_text

RED = "#d62728"
BLUE = "#0072b2"
GREY = "#808080"

_MOST_PANELS_IN_ONE_ROW = 3  # more would be wider than a screen, and go in a square grid
_PANEL_WIDTH = 4.8  # in inches, like the two heights
_PANEL_HEIGHT = 3.7
_TITLE_HEIGHT = 0.3
_TITLE_CHARACTERS_PER_PANEL = 45
POINTS_PER_INCH = 72

# A log axis that spans few powers of ten needs ticks between them.
_NEARLY_LINEAR_DECADES = 0.8  # below this, even 1, 2 and 5 would give too few ticks
_MANY_DECADES = 2.5  # from here on, the powers of ten are enough
_PLAIN_RANGE = (1e-4, 1e6)  # beyond it Python writes 1e+06, which would stand next to 100000


def text_colour() -> ColorType:
    """What to draw in where R would use black, so that a dark style works too."""
    return matplotlib.rcParams["text.color"]


def axes_for(ax: object, height: float | None = None) -> Axes:
    """The user's Axes, or those of a new figure of the default size or `height` inches high."""
    if ax is None:
        width, default_height = matplotlib.rcParams["figure.figsize"]
        figure = pyplot.figure(figsize=(width, height or default_height), layout="constrained")
        return figure.add_subplot()
    if not isinstance(ax, Axes):
        raise ArgumentError(f"ax must be one matplotlib Axes, as from plt.subplots(), not {type(ax).__name__}.")
    return ax


def height_in_points(axes: Axes) -> float:
    """In printer's points, which are the unit of fonts and markers."""
    return POINTS_PER_INCH * axes.bbox.height / axes.figure.dpi


def axes_for_panels(ax: object, panel_count: int, title: str) -> list[Axes]:
    """The user's Axes, one for each panel, or those of a new figure. Only a new grid of panels gets the title."""
    if ax is None and panel_count > 1:
        return _new_grid(panel_count, title)
    targets = np.array(ax, dtype=object).ravel()
    if len(targets) != panel_count:
        raise ArgumentError(
            f"ax needs one Axes for each panel, and has {len(targets)} for {counted(panel_count, 'panel')}."
        )
    return [axes_for(target) for target in targets]


def axes_or_figure(all_axes: list[Axes]) -> Axes | Figure:
    """What a plot returns: the Axes of a single panel, or the Figure of several."""
    first = all_axes[0]
    if len(all_axes) == 1:
        return first
    return first.figure.figure  # the Axes may lie in a SubFigure, whose `figure` is the whole


class _GridFigure(Figure):
    """A figure that a notebook shows once, although it shows both a cell's value and every open figure."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        if "inline" in matplotlib.get_backend():
            pyplot.close(self)
        return {}


def _new_grid(panel_count: int, title: str) -> list[Axes]:
    columns = panel_count if panel_count <= _MOST_PANELS_IN_ONE_ROW else math.ceil(math.sqrt(panel_count))
    rows = math.ceil(panel_count / columns)
    size = (_PANEL_WIDTH * columns, _PANEL_HEIGHT * rows + _TITLE_HEIGHT)
    figure = pyplot.figure(figsize=size, FigureClass=_GridFigure)
    figure.set_layout_engine("constrained", hspace=0.06, wspace=0.04)
    figure.suptitle("").set(**plain_text(title, _TITLE_CHARACTERS_PER_PANEL * columns))
    return [figure.add_subplot(rows, columns, number) for number in range(1, panel_count + 1)]


def round_ticks(most_intervals: int, *, integer: bool = False, fewest_ticks: int = 2) -> ticker.MaxNLocator:
    """Evenly spaced ticks, whose step is 1, 2 or 5 times a power of ten."""
    return ticker.MaxNLocator(most_intervals, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=fewest_ticks)


def label_log_axis(axis: Axis, low: float, high: float) -> None:
    """Mark a log axis with plain round numbers, such as 0.5, 1 and 2, or with powers of ten if those would be long."""
    decades = np.log10(high / low)
    if decades < _NEARLY_LINEAR_DECADES:
        axis.set_major_locator(round_ticks(8))  # fewer could leave a ratio's axis with none below 1
        axis.set_minor_locator(ticker.NullLocator())
    elif decades < _MANY_DECADES:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5), numticks=9))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1,), numticks=9))
    least_plain, greatest_plain = _PLAIN_RANGE
    if least_plain <= low and high < greatest_plain:
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    else:
        axis.set_major_formatter(ticker.LogFormatterSciNotation(minor_thresholds=(np.inf, np.inf)))  # label every tick
    axis.set_minor_formatter(ticker.NullFormatter())
