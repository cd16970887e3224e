"""Rows in raw form, Z, and the three products with it: Zb, Z'v and Z'WZ. Factors stay integer codes."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from poisreg.design.layout import Layout
from poisreg.design.products import WIDE, Tally, row_products, tally_by


class Columns:
    """Long columns left where they lie, which spares a copy of the data. A slice of rows gathers them."""

    def __init__(self, columns: list[np.ndarray]) -> None:
        self.columns, self.shape = columns, (len(columns), len(columns[0]))

    def __getitem__(self, key: tuple[slice, slice | np.ndarray]) -> np.ndarray:
        return np.concatenate([column[key[1]] for column in self.columns]).reshape(len(self.columns), -1)


@dataclass(eq=False, slots=True)
class Block:
    layout: Layout
    dense: Any  # columns x rows: an array, or `Columns` in a block that is only ever sliced
    codes: list[np.ndarray]
    slopes: Any  # likewise
    offsets: list[np.ndarray | None]  # one for each part of the formula
    y: np.ndarray
    weights: np.ndarray | None = None
    trials: np.ndarray | None = None
    exposure: np.ndarray | None = None  # multiplies the mean, under a link where no offset can
    tallies: dict[int, Tally] = field(default_factory=dict, init=False)  # by group, once made

    def __len__(self) -> int:
        return self.dense.shape[1]

    def __getitem__(self, rows: slice | np.ndarray) -> "Block":
        def part(column: np.ndarray | None) -> np.ndarray | None:
            return None if column is None else column[rows]

        return Block(
            self.layout,
            np.ascontiguousarray(self.dense[:, rows]),
            # Codes are stored small. NumPy would widen them anew in every take and bincount.
            [codes[rows].astype(np.intp, copy=False) for codes in self.codes],
            self.slopes[:, rows],
            [part(offset) for offset in self.offsets],
            self.y[rows],
            part(self.weights),
            part(self.trials),
            part(self.exposure),
        )

    def gathered(self) -> "Block":
        """All the rows at once, ready for products."""
        return self[:] if isinstance(self.dense, Columns) or isinstance(self.slopes, Columns) else self

    def row_weights(self) -> np.ndarray:
        return self.weighted(np.ones(len(self)))

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def exposed(self, rates: np.ndarray) -> np.ndarray:
        """Values for a unit of exposure as values for each row's own."""
        return rates if self.exposure is None else rates * self.exposure

    def times(self, raw: np.ndarray) -> np.ndarray:
        """Z times a vector, or times a matrix (which gives rows x columns), in the precision of `raw`."""
        layout = self.layout
        # matmul is slow on a single column.
        result = self.dense.T @ raw[: layout.dense] if layout.dense != 1 else np.multiply.outer(self.dense[0], raw[0])
        for (group, slope), span in zip(layout.pieces, layout.spans, strict=True):
            part = raw[span].take(self.codes[group], axis=0)
            result += part if slope is None else (part.T * self.slopes[slope]).T
        return result

    def moves(self, raw: np.ndarray, raw_sizes: np.ndarray) -> np.ndarray:
        """As `times`, but exactly zero where the terms, whose sizes are `raw_sizes`, cancel up to rounding."""
        result = self.times(raw)
        sizes = replace(self, dense=np.abs(self.dense), slopes=np.abs(self.slopes)).times(raw_sizes)
        result[np.abs(result) < 1e-9 * sizes] = 0
        return result

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        dense = self.dense.dot(values)
        if not self.layout.pieces:
            return dense
        tallies = [self._tally(group)(self._sloped(values, slope)) for group, slope in self.layout.pieces]
        return np.concatenate([dense, *tallies])

    def cross(self, weights: np.ndarray, rough: bool = False) -> list[np.ndarray]:
        """The parts of Z'WZ on and below its diagonal, which add over blocks. A rough one has 7 digits."""
        layout, dense = self.layout, self.dense
        if layout.dense >= WIDE and weights.min(initial=0.0) == 0:
            scaled = dense.astype(np.float32 if rough else float)
            scaled *= np.sqrt(weights).astype(scaled.dtype)
            sums, weighted = [(scaled @ scaled.T).astype(float)], dense * weights if layout.pieces else scaled
        else:
            weighted = dense * weights
            sums = [row_products(weighted, dense)]
        for place, (group, slope) in enumerate(layout.pieces):
            sums.append(self._tallies(group, self._sloped(weighted, slope)))
            own = self._sloped(weights, slope)
            for other_group, other_slope in layout.pieces[: place + 1]:
                sums.append(self._table(group, other_group, self._sloped(own, other_slope)))
        return sums

    def _sloped(self, values: np.ndarray, slope: int | None) -> np.ndarray:
        return values if slope is None else values * self.slopes[slope]

    def _tally(self, group: int) -> Tally:
        if group not in self.tallies:
            self.tallies[group] = tally_by(self.codes[group], self.layout.cells[group])
        return self.tallies[group]

    def _tallies(self, group: int, columns: np.ndarray) -> np.ndarray:
        """Cells x columns."""
        cells = self.layout.cells[group]
        if cells <= len(columns):
            # For many columns and few cells, one matrix product beats a bincount for each column.
            return row_products((self.codes[group] == np.arange(cells)[:, None]).astype(float), columns)
        found, tally = np.empty((len(columns), cells)), self._tally(group)
        for place in range(len(columns)):
            found[place] = tally(columns[place])
        return found.T

    def _table(self, first: int, second: int, values: np.ndarray) -> np.ndarray:
        if first == second:
            return self._tally(first)(values)
        height, width = self.layout.cells[first], self.layout.cells[second]
        joint = np.multiply(self.codes[first], width, dtype=np.intp)
        joint += self.codes[second]
        return tally_by(joint, height * width)(values).reshape(height, width)
