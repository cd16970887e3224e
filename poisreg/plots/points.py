"""Scatters that stay quick and legible however many rows there are, and names beside their points."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colors, patheffects
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from poisreg.plots.canvas import ink
from poisreg.plots.text import as_text

FEW_ROWS = 300
MANY_ROWS = 3000
_CELLS = (150, 110)  # each is smaller than a marker
_GAP = 5  # between a point and its name, in printer's points


def cell_numbers(values: np.ndarray, cells: int) -> np.ndarray:
    low, high = values.min(), values.max()
    return ((values - low) * ((cells - 1) / (high - low) if high > low else 0) + 0.5).astype(np.intp)


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row from each occupied cell of a fine grid, so that every outlier stays, and the cell's count."""
    cells = cell_numbers(x, _CELLS[0]) * _CELLS[1] + cell_numbers(y, _CELLS[1])
    counts = np.bincount(cells)
    rows = np.zeros(len(counts), np.intp)
    rows[cells] = np.arange(len(cells))
    extremes = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]
    kept = np.union1d(rows[counts > 0], extremes)
    return kept, counts[cells[kept]]


def draw_points(ax: Axes, x: np.ndarray, y: np.ndarray, colour: Any = None, strength: float = 1.0) -> None:
    """Set the axes' scales first. Where rows are thinned, a darker point stands for more of them."""
    colour = colour or ink()
    if len(x) <= FEW_ROWS:
        ax.scatter(x, y, s=24, facecolors="none", edgecolors=colour, linewidths=0.9, alpha=0.85 * strength)
    elif len(x) <= MANY_ROWS:
        ax.scatter(x, y, s=12, color=colour, linewidths=0, alpha=0.4 * strength)
    else:
        kept, counts = _thinned(ax.xaxis.get_transform().transform(x), ax.yaxis.get_transform().transform(y))
        shades = np.tile(colors.to_rgba(colour), (len(kept), 1))
        shades[:, 3] = strength * (0.3 + 0.7 * np.log(counts) / np.log(max(counts.max(), 2)))
        ax.scatter(x[kept], y[kept], s=9, color=shades, linewidths=0, rasterized=True)


class _PointName(Annotation):
    """Finds its place each time it is drawn, since only then is the size of the axes known."""

    earlier: Sequence["_PointName"] = ()
    obstacles = np.empty((0, 2))  # points that it had better not cover

    def _move(self, side: int, lines: float, renderer: Any) -> Bbox:
        self.xyann = (side * _GAP, lines * 1.25 * float(self.get_fontsize()))
        self.set_horizontalalignment("left" if side > 0 else "right")
        return self.box(renderer)

    def box(self, renderer: Any) -> Bbox:
        self.update_positions(renderer)
        return super(Annotation, self).get_window_extent(renderer)

    def draw(self, renderer: Any) -> None:
        assert self.axes
        frame, points = self.axes.bbox, self.axes.transData.transform(self.obstacles)
        dpi = self.axes.figure.dpi
        taken = [name.box(renderer).padded(1) for name in self.earlier]

        def cost(place: tuple[float, int]) -> float:
            box = self._move(place[1], place[0], renderer)
            is_clipped = not (frame.contains(*box.min) and frame.contains(*box.max))
            covered = min(box.padded(0.04 * dpi).count_contains(points), 3)
            return 100 * is_clipped + 50 * box.count_overlaps(taken) + 1.5 * covered + abs(place[0])

        lines, side = min(product((0, 0.7, -0.7, 1.4, -1.4, 2.2, -2.2, 3.2, -3.2), (1, -1)), key=cost)
        self._move(side, lines, renderer)
        if self.arrow_patch:
            self.arrow_patch.set_visible(abs(lines) > 1)
        super().draw(renderer)


def name_points(ax: Axes, names: Sequence[tuple[float, float, str]], colour: Any = None) -> None:
    """Names that stay inside the axes and clear of each other; one that has to move away gets a pointer."""
    colour = colour or ink()
    obstacles = np.vstack([np.empty((0, 2)), *(np.asarray(each.get_offsets()) for each in ax.collections)])
    for x, y, words in names:
        name = _PointName(
            xy=(x, y),
            xytext=(_GAP, 0),
            textcoords="offset points",
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3},
            annotation_clip=True,
            verticalalignment="center",
            fontsize="small",
            color=colour,
            path_effects=[patheffects.withStroke(linewidth=2, foreground=ax.get_facecolor())],
            in_layout=False,
            zorder=5,
            **as_text(words, 22),
        )
        name.earlier, name.obstacles = [text for text in ax.texts if isinstance(text, _PointName)], obstacles
        ax.add_artist(name)
