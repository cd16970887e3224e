"""The columns of a design's raw form, Z, and how sums over blocks become Z'WZ.

Z has dense columns, then one run of indicator columns for each piece. A piece is the joint code of a
group of factors, perhaps times a numeric slope.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

_DENSE_GRAM_WIDTH = 1024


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
        return [slice(start, end) for start, end in pairwise(ends)]

    @cached_property
    def width(self) -> int:
        return self.spans[-1].stop if self.pieces else self.dense

    @cached_property
    def table_sizes(self) -> list[int]:
        """The size of the table of sums for each pair of pieces."""
        groups = [piece.group for piece in self.pieces]
        return [self.cells[a] * (1 if a == b else self.cells[b]) for i, a in enumerate(groups) for b in groups[: i + 1]]

    @cached_property
    def _lower_spans(self) -> list[tuple[slice, slice]]:
        spans = [slice(0, self.dense), *self.spans]
        return [(rows, columns) for place, rows in enumerate(spans) for columns in spans[: place + 1]]

    def gram(self, sums: list[np.ndarray]) -> Any:
        """Z'WZ from the sums of `Block.cross`: an array, or a sparse one if Z is wide."""
        if not self.pieces:
            return sums[0]
        width = self.width
        if width > _DENSE_GRAM_WIDTH:
            return self._sparse_gram(sums)
        gram = np.zeros((width, width))
        for (rows, columns), part in zip(self._lower_spans, sums, strict=True):
            if part.ndim == 2:
                gram[rows, columns], gram[columns, rows] = part, part.T
            else:
                for corner in {rows.start * width + columns.start, columns.start * width + rows.start}:
                    gram.ravel()[corner :: width + 1][: len(part)] = part
        return gram

    def _sparse_gram(self, sums: list[np.ndarray]) -> sparse.csr_array:
        entries = []
        for (rows, columns), part in zip(self._lower_spans, sums, strict=True):
            found = np.nonzero(part)
            i, j, values = found[0] + rows.start, found[-1] + columns.start, part[found]
            entries += [(values, i, j)] if rows == columns else [(values, i, j), (values, j, i)]
        values, i, j = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (i, j)), shape=(self.width, self.width))
