"""Figures, axes and the colours that all plots share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import pyplot, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from poisreg.errors import ArgumentError, counted
from poisreg.plots.text import as_text

RED, BLUE, GREY = "#d62728", "#0072b2", "#808080"
_PANEL_INCHES = (4.8, 3.7)


def ink() -> Any:
    """The colour of text, which suits a dark style too."""
    return matplotlib.rcParams["text.color"]


class PanelFigure(Figure):
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        # A notebook shows a cell's value and then every open figure. Closing this one keeps it to one showing.
        if "inline" in matplotlib.get_backend():
            pyplot.close(self)
        return {}


def axes_for(ax: Any, least_height: float = 0) -> Axes:
    """The user's Axes, or those of a new figure."""
    if ax is None:
        width, height = matplotlib.rcParams["figure.figsize"]
        return pyplot.figure(figsize=(width, max(height, least_height)), layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise ArgumentError(f"ax must be one matplotlib Axes, as from plt.subplots(), not {type(ax).__name__}.")
    return ax


def draw_panels(ax: Any, draw: Callable[..., Axes], panels: Sequence[Mapping[str, Any]], title: str) -> Axes | Figure:
    """One panel gives its Axes, and several their Figure."""
    if ax is None and len(panels) > 1:
        columns = int(np.ceil(np.sqrt(len(panels)))) if len(panels) > 3 else len(panels)
        rows = -(-len(panels) // columns)
        size = (_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows + 0.3)
        figure = pyplot.figure(figsize=size, FigureClass=PanelFigure)
        figure.set_layout_engine("constrained", hspace=0.06, wspace=0.04)
        figure.suptitle(**as_text(title, 45 * columns, "t"))
        ax = [figure.add_subplot(rows, columns, place + 1) for place in range(len(panels))]
    targets = np.ravel(np.array(ax, dtype=object))
    if len(targets) != len(panels):
        raise ArgumentError(
            f"ax needs one Axes for each panel, and has {len(targets)} for {counted(len(panels), 'panel')}."
        )
    drawn = [draw(target, **panel) for target, panel in zip(targets, panels, strict=True)]
    return drawn[0] if len(drawn) == 1 else drawn[0].figure.figure


def label_log_axis(axis: Axis, low: float, high: float) -> None:
    """Plain numbers at round values, in place of powers of ten."""
    decades = np.log10(high / low)
    if decades < 0.8:
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,), numticks=9))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())
