"""Rows in raw form, Z, and the three products with it: Zb, Z'v and Z'WZ.

Z has dense columns, then one run of indicator columns for each piece. A piece is the joint code of a
group of factors, perhaps times a numeric slope. Its indicators are never formed.
"""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

WIDE = 40  # dense columns, from which a symmetric product saves more than its square roots cost
CHUNK = 512  # rows
_DENSE_GRAM_WIDTH = 1024


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right.T. In short chunks BLAS multiplies thin matrices in place, at twice the speed."""
    whole = left.shape[1] // CHUNK * CHUNK
    if whole < 8 * CHUNK or not 0 < max(len(left), len(right)) < WIDE or not min(len(left), len(right)):
        return left @ right.T
    chunks = [side[:, :whole].reshape(len(side), -1, CHUNK).transpose(1, 0, 2) for side in (left, right)]
    return (chunks[0] @ chunks[1].transpose(0, 2, 1)).sum(axis=0) + left[:, whole:] @ right[:, whole:].T


class Piece(NamedTuple):
    group: int
    slope: int | None


@dataclass(frozen=True, eq=False)
class Layout:
    dense: int
    cells: tuple[int, ...] = ()  # of each group
    pieces: tuple[Piece, ...] = ()

    @cached_property
    def spans(self) -> list[slice]:
        """Each piece's columns in Z."""
        ends = np.cumsum([self.dense, *(self.cells[piece.group] for piece in self.pieces)]).tolist()
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    @cached_property
    def width(self) -> int:
        return self.spans[-1].stop if self.pieces else self.dense

    @cached_property
    def table_sizes(self) -> list[int]:
        """The size of the table of sums for each pair of pieces."""
        groups = [piece.group for piece in self.pieces]
        return [self.cells[a] * (1 if a == b else self.cells[b]) for i, a in enumerate(groups) for b in groups[: i + 1]]

    def gram(self, sums: list[np.ndarray]) -> Any:
        """Z'WZ from the sums of `Block.cross`: an array, or a sparse one if Z is wide."""
        if not self.pieces:
            return sums[0]
        spans, parts = [slice(0, self.dense), *self.spans], iter(sums)
        lower = [(rows, columns, next(parts)) for i, rows in enumerate(spans) for columns in spans[: i + 1]]
        if self.width > _DENSE_GRAM_WIDTH:
            return self._sparse_gram(lower)
        gram = np.zeros((self.width, self.width))
        for rows, columns, part in lower:
            if part.ndim == 1:
                np.fill_diagonal(gram[rows, columns], part)
                np.fill_diagonal(gram[columns, rows], part)
            else:
                gram[rows, columns], gram[columns, rows] = part, part.T
        return gram

    def _sparse_gram(self, lower: list[tuple[slice, slice, np.ndarray]]) -> sparse.csr_array:
        entries = []
        for rows, columns, part in lower:
            found = np.nonzero(part)
            i, j, values = found[0] + rows.start, found[-1] + columns.start, part[found]
            entries += [(values, i, j)] if rows is columns else [(values, i, j), (values, j, i)]
        values, i, j = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (i, j)), shape=(self.width, self.width))


@dataclass(eq=False, slots=True)
class Block:
    layout: Layout
    dense: np.ndarray  # columns x rows, so that each column is contiguous
    codes: list[np.ndarray]
    slopes: np.ndarray  # columns x rows
    offsets: list[np.ndarray | None]  # one for each part of the formula
    y: np.ndarray
    weights: np.ndarray | None = None
    trials: np.ndarray | None = None

    def __len__(self) -> int:
        return self.dense.shape[1]

    def __getitem__(self, rows: slice | np.ndarray) -> "Block":
        def part(column: np.ndarray | None) -> np.ndarray | None:
            return None if column is None else column[rows]

        return Block(
            self.layout,
            self.dense[:, rows],
            # Codes are stored small. NumPy would widen them anew in every take and bincount.
            [codes[rows].astype(np.intp, copy=False) for codes in self.codes],
            self.slopes[:, rows],
            [part(offset) for offset in self.offsets],
            self.y[rows],
            part(self.weights),
            part(self.trials),
        )

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def times(self, raw: np.ndarray) -> np.ndarray:
        """Z times a vector, or times a matrix (which gives rows x columns), in the precision of `raw`."""
        layout = self.layout
        # matmul is slow on a single column.
        result = np.multiply.outer(self.dense[0], raw[0]) if layout.dense == 1 else self.dense.T @ raw[: layout.dense]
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
        dense = self.dense @ values
        if not self.layout.pieces:
            return dense
        tallies = [self._tally(group, self._sloped(values, slope)) for group, slope in self.layout.pieces]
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
            sums = [_row_products(weighted, dense)]
        for place, (group, slope) in enumerate(layout.pieces):
            sums.append(self._tallies(group, self._sloped(weighted, slope)))
            own = self._sloped(weights, slope)
            for other_group, other_slope in layout.pieces[: place + 1]:
                sums.append(self._table(group, other_group, self._sloped(own, other_slope)))
        return sums

    def _sloped(self, values: np.ndarray, slope: int | None) -> np.ndarray:
        return values if slope is None else values * self.slopes[slope]

    def _tally(self, group: int, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes[group], values, self.layout.cells[group])

    def _tallies(self, group: int, columns: np.ndarray) -> np.ndarray:
        """Cells x columns."""
        cells = self.layout.cells[group]
        if cells <= len(columns):
            # For many columns and few cells, one matrix product beats a bincount for each column.
            return _row_products((self.codes[group] == np.arange(cells)[:, None]).astype(float), columns)
        found = np.empty((cells, len(columns)))
        for place, values in enumerate(columns):
            found[:, place] = self._tally(group, values)
        return found

    def _table(self, first: int, second: int, values: np.ndarray) -> np.ndarray:
        if first == second:
            return self._tally(first, values)
        height, width = self.layout.cells[first], self.layout.cells[second]
        joint = np.multiply(self.codes[first], width, dtype=np.intp)
        joint += self.codes[second]
        return np.bincount(joint, values, height * width).reshape(height, width)
