"""The model matrices X = ZT, one for each linear predictor."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers, as_dense
from poisreg.design.block import Block
from poisreg.design.layout import Layout
from poisreg.design.level_blocks import NO_LEVEL, LevelBlocks
from poisreg.predictors import Etas, Pair, Predictor

NO_COLUMNS: Integers = np.empty(0, np.intp)
CrossSums = dict[Pair, list[Floats]]  # a block's share of X'WX, before T is applied

# A sparse product costs about as much to set up as a dense one of this many entries takes ...
_SMALL_MATRIX = 60_000
# ... and about this many times as much for each entry.
_SPARSE_COST = 8
_CANCELS = 1e-12  # a sum that is this small beside its terms is their rounding error


def compact(matrix: sparse.sparray) -> DenseOrSparse:
    """A sparse matrix in the form whose products are the quicker."""
    columns = sparse.csc_array(matrix)
    entries = columns.shape[0] * columns.shape[1]
    return columns.toarray() if entries <= max(_SMALL_MATRIX, _SPARSE_COST * columns.nnz) else columns


@dataclass(frozen=True, eq=False)
class Design:
    """The coefficients of all predictors form one vector, in the order of `codings`."""

    layout: Layout
    codings: dict[Predictor, DenseOrSparse]  # T, which has a row for each column of Z
    ones: Floats  # Z @ ones is 1 in every row
    # Indicator columns of the mean that share no row, so that their block of X'WX is diagonal.
    diagonal_block: Integers
    constant: frozenset[Predictor] = frozenset()  # the predictors that are one number for all rows
    level_blocks: LevelBlocks | None = None  # in place of a diagonal block, where each level has several columns

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        return tuple(self.codings)

    @cached_property
    def spans(self) -> dict[Predictor, slice]:
        """Where each predictor's coefficients lie in the vector."""
        spans = {}
        start = 0
        for predictor, coding in self.codings.items():
            spans[predictor] = slice(start, start + coding.shape[1])
            start += coding.shape[1]
        return spans

    @cached_property
    def size(self) -> int:
        return sum(coding.shape[1] for coding in self.codings.values())

    @cached_property
    def columns(self) -> Integers:
        return np.arange(self.size)

    @cached_property
    def eliminated(self) -> Integers:
        """The columns of a large factor, which are solved for level by level."""
        return self.level_blocks.columns if self.level_blocks else self.diagonal_block

    @cached_property
    def levels(self) -> slice:
        """The columns of the absorbed factors' levels, which are the last of the mean's."""
        end = self.spans["mean"].stop
        return slice(end - (self.layout.width - self.layout.without_absorbed.width), end)

    @cached_property
    def without_absorbed(self) -> "Design":
        """The mean's other columns, for blocks that are without the absorbed factors too."""
        layout = self.layout.without_absorbed
        coding = self.codings["mean"][: layout.width, : self.levels.start]
        return Design(layout, {"mean": coding}, self.ones[: layout.width], NO_COLUMNS)

    def within(self, predictor: Predictor, columns: Integers) -> Integers:
        """Those of `columns` that belong to one predictor, counted from its first."""
        span = self.spans[predictor]
        return columns[(span.start <= columns) & (columns < span.stop)] - span.start

    def select(self, columns: Integers) -> "Design":
        """The design of these columns alone, which must be in ascending order."""
        if len(columns) == self.size:
            return self
        codings = {name: coding[:, self.within(name, columns)] for name, coding in self.codings.items()}
        diagonal_block = self.diagonal_block
        if len(diagonal_block):
            diagonal_block = np.flatnonzero(np.isin(columns, diagonal_block))
        return replace(self, codings=codings, diagonal_block=diagonal_block, level_blocks=self._level_blocks(columns))

    def _level_blocks(self, columns: Integers | slice) -> LevelBlocks | None:
        return self.level_blocks and self.level_blocks.with_columns(self.level_blocks.level_of_column[columns])

    def alone(self, predictor: Predictor) -> "Design":
        """One predictor's columns, as those of the mean of a GLM."""
        return Design(
            self.layout,
            {"mean": self.codings[predictor]},
            self.ones,
            self.diagonal_block if predictor == "mean" else NO_COLUMNS,
            level_blocks=self._level_blocks(self.spans[predictor]),
        )

    def for_predictors(self, predictors: tuple[Predictor, ...]) -> "Design":
        """The design of just these predictors. One that has no columns of its own gets an intercept."""
        codings = {name: self.codings.get(name, self.ones[:, None]) for name in predictors}
        constant = frozenset(name for name in predictors if name in self.constant or name not in self.codings)
        level_blocks = self.level_blocks
        if level_blocks:
            levels = {name: level_blocks.level_of_column[span] for name, span in self.spans.items()}
            level_blocks = level_blocks.with_columns(np.hstack([levels.get(name, NO_LEVEL) for name in predictors]))
        return replace(self, codings=codings, constant=constant, level_blocks=level_blocks)

    def expand(self, coefficients: Floats) -> dict[Predictor, Floats]:
        """T beta: for each predictor, the coefficients of Z that give X beta. `coefficients` may be a matrix."""
        return {name: coding.dot(coefficients[self.spans[name]]) for name, coding in self.codings.items()}

    def times(self, beta: Floats) -> Callable[[Block], Etas]:
        """Gives X beta in a block's rows, for each predictor."""
        expanded = self.expand(beta)

        def product(block: Block) -> Etas:
            products = {}
            for name, coefficients in expanded.items():
                if name in self.constant:  # it may be infinite, which a product with zeros would turn into NaN
                    products[name] = np.full(len(block), beta[self.spans[name]].sum(), dtype=float)
                else:
                    products[name] = block.times(coefficients)
            return products

        return product

    def moves(self, directions: DenseOrSparse) -> Callable[[Block], dict[Predictor, Floats]]:
        """Gives how each of a few directions moves each row's predictors: exactly 0 where its terms cancel."""
        expanded = {}
        for name, coding in self.codings.items():
            part = as_dense(directions[self.spans[name]])
            expanded[name] = (coding @ part, abs(coding) @ np.abs(part))
        return lambda block: {name: block.times_without_rounding(*pair) for name, pair in expanded.items()}

    def sparse_moves(self, predictor: Predictor, directions: sparse.csc_array) -> Callable[[Block], sparse.csr_array]:
        """As `moves`, for one predictor and for directions that are many but each move few rows."""
        coding = sparse.csr_array(self.codings[predictor])
        part = directions[self.spans[predictor]]
        expanded = coding @ part
        term_sizes = abs(coding) @ abs(part)

        def moves_in(block: Block) -> sparse.csr_array:
            rows = block.as_sparse()
            moves = rows @ expanded
            return sparse.csr_array(moves.multiply(abs(moves) > _CANCELS * (abs(rows) @ term_sizes)))

        return moves_in

    def score(self, sums: Mapping[Predictor, Floats]) -> Floats:
        """X'v over all predictors, from each one's Z'v."""
        parts = [coding.T.dot(sums[name]) for name, coding in self.codings.items()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def cross(self, block: Block, weights: Mapping[Pair, Floats], in_single_precision: bool = False) -> CrossSums:
        """One block's share of `information`, given the weights that join each pair of predictors."""
        sums = {}
        for pair, pair_weights in weights.items():
            if self.constant.isdisjoint(pair):
                sums[pair] = block.cross(pair_weights, in_single_precision)
            else:  # one side is a column of ones
                sums[pair] = [block.transposed_times(pair_weights)]
        return sums

    def information(self, sums: CrossSums) -> DenseOrSparse:
        """X'WX over all predictors. It is sparse only if the design has a large factor to eliminate."""
        parts = {pair: self._between(pair, pair_sums) for pair, pair_sums in sums.items()}
        if len(parts) == 1:
            return parts["mean", "mean"]
        names = self.predictors
        grid = [[parts[a, b] if (a, b) in parts else parts[b, a].T for b in names] for a in names]
        if all(isinstance(part, np.ndarray) for part in parts.values()):
            return np.vstack([np.hstack([as_dense(part) for part in row]) for row in grid])
        return sparse.block_array([[sparse.csr_array(part) for part in row] for row in grid], format="csr")

    def _between(self, pair: Pair, sums: list[Floats]) -> DenseOrSparse:
        """The part of X'WX whose rows are the first predictor's, and whose columns are the second's."""
        first, second = pair
        left = self.codings[first]
        right = self.codings[second]
        if first in self.constant:
            return np.outer(np.ones(left.shape[1]), sums[0] @ right)
        if second in self.constant:
            return np.outer(sums[0] @ left, np.ones(right.shape[1]))
        products_of_z = self.layout.assemble(sums)
        if isinstance(products_of_z, np.ndarray) and isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
            return left.T.dot(products_of_z.dot(right))  # on small matrices `dot` takes half the time of `@`
        product = cast("DenseOrSparse", left.T @ (products_of_z @ right))  # the stubs lose the format
        return product if len(self.eliminated) else as_dense(product)
