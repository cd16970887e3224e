"""The model matrices X = ZT, one for each linear predictor. T holds the contrasts."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from poisreg.design.block import Block
from poisreg.design.layout import Layout

_DENSE_MAP_ENTRIES = 60_000
NO_COLUMNS = np.empty(0, np.intp)


def compact(matrix: Any) -> Any:
    """A sparse matrix as an array if it is small or well filled, since sparse products cost more for each entry."""
    entries = matrix.shape[0] * matrix.shape[1]
    return matrix.toarray() if entries <= max(_DENSE_MAP_ENTRIES, 8 * matrix.nnz) else sparse.csc_array(matrix)


def as_dense(matrix: Any) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True, eq=False)
class Design:
    """The coefficients of all predictors form one vector, in the order of `maps`."""

    layout: Layout
    maps: tuple[Any, ...]  # T: columns of Z x coefficients
    offsets: tuple[int | None, ...]  # which of a block's offsets each predictor takes
    constant: tuple[bool, ...]  # the predictor is one number for all rows
    ones: np.ndarray  # Z @ ones is 1 in every row
    # Indicator columns of the first predictor that share no row. Their block of X'WX is diagonal.
    diagonal: np.ndarray

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum([0, *(part.shape[1] for part in self.maps)]).tolist()
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    @cached_property
    def size(self) -> int:
        return self.spans[-1].stop

    @cached_property
    def columns(self) -> np.ndarray:
        return np.arange(self.size)

    def raw(self, coefficients: np.ndarray) -> list[np.ndarray]:
        """Coefficients (a vector, or a matrix of them) in the terms of Z, for each predictor."""
        if len(self.maps) == 1:
            return [self.maps[0].dot(coefficients)]
        return [part @ coefficients[span] for part, span in zip(self.maps, self.spans, strict=True)]

    def raw_with_sizes(self, directions: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        """By predictor, the arguments of `Block.moves` for a matrix of directions."""
        pairs = zip(self.maps, self.spans, strict=True)
        return [
            (as_dense(part @ directions[span]), as_dense(abs(part) @ abs(directions[span]))) for part, span in pairs
        ]

    def select(self, columns: np.ndarray) -> "Design":
        """The design of these columns alone, which must be in ascending order."""
        if len(columns) == self.size:
            return self
        maps = tuple(
            part[:, columns[(columns >= span.start) & (columns < span.stop)] - span.start]
            for part, span in zip(self.maps, self.spans, strict=True)
        )
        diagonal = np.flatnonzero(np.isin(columns, self.diagonal)) if len(self.diagonal) else NO_COLUMNS
        return replace(self, maps=maps, diagonal=diagonal)

    def predictor(self, which: int) -> "Design":
        one = slice(which, which + 1)
        diagonal = NO_COLUMNS if which else self.diagonal
        return Design(self.layout, self.maps[one], self.offsets[one], self.constant[one], self.ones, diagonal)

    def with_constant(self) -> "Design":
        """With a further predictor after the first, that is one number for all rows."""
        return replace(
            self,
            maps=(self.maps[0], self.ones[:, None], *self.maps[1:]),
            offsets=(self.offsets[0], None, *self.offsets[1:]),
            constant=(self.constant[0], True, *self.constant[1:]),
        )

    def cross(self, block: Block, weights: Sequence[Sequence[np.ndarray]], rough: bool = False) -> list[Any]:
        """One block's share of `information`. `weights[a][b]`, for b <= a, joins predictors a and b."""
        if len(weights) == 1 and not self.constant[0]:
            return [block.cross(weights[0][0], rough)]
        return [
            block.transposed_times(pair) if self.constant[a] or self.constant[b] else block.cross(pair, rough)
            for a, row in enumerate(weights)
            for b, pair in enumerate(row)
        ]

    def information(self, sums: list[Any]) -> Any:
        """X'WX over all predictors. It is sparse only if the design has a diagonal block."""
        if len(sums) == 1:
            return self._between(0, 0, sums[0])
        count, parts = len(self.maps), iter(sums)
        grid: list[list[Any]] = [[None] * count for _ in range(count)]
        for a in range(count):
            for b in range(a + 1):
                grid[a][b] = self._between(a, b, next(parts))
                if a != b:
                    grid[b][a] = grid[a][b].T
        if all(isinstance(part, np.ndarray) for row in grid for part in row):
            return np.concatenate([np.concatenate(row, axis=1) for row in grid])
        return sparse.block_array([[sparse.csr_array(part) for part in row] for row in grid], format="csr")

    def _between(self, a: int, b: int, sums: Any) -> Any:
        left, right = self.maps[a], self.maps[b]
        if self.constant[a]:
            return np.outer(np.ones(left.shape[1]), sums @ right)
        if self.constant[b]:
            return np.outer(sums @ left, np.ones(right.shape[1]))
        gram = self.layout.gram(sums)
        if type(gram) is type(left) is type(right) is np.ndarray:
            return left.T.dot(gram.dot(right))
        product = left.T @ (gram @ right)
        return product if len(self.diagonal) else as_dense(product)

    def score(self, sums: Sequence[np.ndarray]) -> np.ndarray:
        """X'v over all predictors, from each one's Z'v."""
        if len(sums) == 1:
            return self.maps[0].T.dot(sums[0])
        return np.concatenate([total @ part for total, part in zip(sums, self.maps, strict=True)])
