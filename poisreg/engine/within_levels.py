"""Gram and Schmidt's orthogonalisation of each level's own columns, for all levels at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask
from poisreg.design.level_blocks import NO_LEVEL, LevelBlocks, spread_by_level

_SMALLEST_PIVOT = 1e-14  # beside its column's own entry of the diagonal; a smaller one is rounding
_CLEARLY_NEGATIVE = 1e-8  # likewise; rounding leaves no such pivot in a block that is definite


class Orthogonalised(NamedTuple):
    combinations: Floats  # levels x slots x slots: in each column, a slot less its regression on the earlier ones
    pivots: Floats  # levels x slots: the squared lengths of those combinations
    is_rounding: Mask  # which of them are too small to tell from 0


def orthogonalised(blocks: Floats, least_pivots: Floats) -> Orthogonalised:
    """From each level's block of X'WX. No later slot is regressed on one whose pivot is `least_pivots` or less."""
    remaining = blocks.copy()
    levels, slots, _ = blocks.shape
    combinations = np.tile(np.eye(slots), (levels, 1, 1))
    for slot in range(slots - 1):
        # Far from a maximum the observed information may have negative pivots. Their sizes still give a step uphill.
        pivots = np.abs(remaining[:, slot, slot])
        later = slice(slot + 1, None)
        slopes = remaining[:, slot, later] / np.where(pivots > least_pivots[:, slot], pivots, np.inf)[:, None]
        remaining[:, later, later] -= remaining[:, later, slot, None] * slopes[:, None, :]
        combinations[:, :, later] -= combinations[:, :, slot, None] * slopes[:, None, :]
    pivots = diagonals(remaining)
    return Orthogonalised(combinations, pivots, np.abs(pivots) <= least_pivots)


def diagonals(blocks: Floats) -> Floats:
    return blocks.diagonal(axis1=1, axis2=2)


def _roots_by_eigenvalues(blocks: Floats) -> Floats:
    """Of their inverses with each eigenvalue at its size, so that a step leaves a saddle.

    The sizes of the pivots would not do. A cell that gains by more inflation could follow its level's others to none.
    """
    scale = np.abs(diagonals(blocks))
    units = np.sqrt(np.where(scale == 0, 1, scale))[:, :, None]
    eigenvalues, eigenvectors = np.linalg.eigh(np.nan_to_num(blocks / units / units.mT))
    return eigenvectors / units / np.sqrt(np.maximum(np.abs(eigenvalues), _SMALLEST_PIVOT))[:, None, :]


@dataclass(eq=False)
class LevelRoot:
    """The sparse S for which S S' is the inverse of each level's block of an information matrix."""

    packed: Floats  # as `LevelBlocks.packed` gives it
    level_of_column: Integers
    levels: int
    is_definite: bool

    @classmethod
    def of(cls, information: DenseOrSparse, level_blocks: LevelBlocks) -> "LevelRoot":
        blocks = level_blocks.blocks_of(information)
        scale = np.abs(diagonals(blocks))
        least_pivots = _SMALLEST_PIVOT * np.where(scale == 0, 1, scale)
        combinations, pivots, _ = orthogonalised(blocks, least_pivots)
        roots = combinations / np.sqrt(np.maximum(np.abs(pivots), least_pivots))[:, None, :]
        at_saddle = (pivots < -_CLEARLY_NEGATIVE * scale).any(axis=1)
        if at_saddle.any():
            roots[at_saddle] = _roots_by_eigenvalues(blocks[at_saddle])
        is_definite = bool((pivots > least_pivots)[level_blocks.places].all())
        return cls(level_blocks.packed(roots), level_blocks.level_of_column, level_blocks.levels, is_definite)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return spread_by_level(self.packed, self.level_of_column, self.levels)

    def times(self, values: Floats) -> Floats:
        """S S' times a vector or a matrix."""
        return self.matrix @ (self.matrix.T @ values)

    @property
    def slots(self) -> int:
        return int(self.packed.shape[1])

    def times_blocks(self, matrix: sparse.csr_array) -> Floats:
        """S times the entries of a matrix that join two slots of one level, packed as S is."""
        slots = self.slots
        entries = matrix.tocoo()
        levels, row_slots = np.divmod(entries.row, slots)
        column_levels, column_slots = np.divmod(entries.col, slots)
        is_within = levels == column_levels
        blocks = np.zeros((self.levels, slots, slots))
        blocks[levels[is_within], row_slots[is_within], column_slots[is_within]] = entries.data[is_within]
        return np.einsum("ci,cij->cj", self.packed, blocks[self.level_of_column])  # a shared column's row is zero

    def variances(self) -> Floats:
        return np.vecdot(self.packed, self.packed)

    def embedded(self, columns: Integers, size: int) -> "LevelRoot":
        packed = np.zeros((size, self.slots))
        packed[columns] = self.packed
        level_of_column = np.full(size, NO_LEVEL)
        level_of_column[columns] = self.level_of_column
        return LevelRoot(packed, level_of_column, self.levels, self.is_definite)
