"""All the directions in which a separated likelihood rises for ever, and what they agree on.

Each separated row must move towards its edge, which leaves a cone of directions. A combination of the
coefficients rises in all of them only if it is a sum of those rows with positive weights (Farkas' lemma).
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from poisreg.design.block import Block
from poisreg.design.design import Design

_ROUNDING = 1e-12
_SLACK = 1e-6
_WIDEST_SEARCH = 300
_FEW_ROWS, _WIDEST_HULL = 1000, 5


def sparse_moves(block: Block, design: Design, which: int, directions: sparse.csc_array) -> sparse.csr_array:
    """How each direction moves one predictor in each row: exactly zero where the terms cancel up to rounding."""
    parts, rows = [sparse.csr_array(block.dense.T)], np.arange(len(block))
    for (group, slope), span in zip(block.layout.pieces, block.layout.spans, strict=True):
        values = np.ones(len(block)) if slope is None else block.slopes[slope]
        parts.append(sparse.csr_array((values, (rows, block.codes[group])), (len(block), span.stop - span.start)))
    whole, coding = sparse.hstack(parts, format="csr"), sparse.csr_array(design.maps[which])
    own = directions[design.spans[which]]
    moves, sizes = whole @ (coding @ own), abs(whole) @ (abs(coding) @ abs(own))
    return sparse.csr_array(moves.multiply(abs(moves) > _ROUNDING * sizes))


def _largest(matrix: sparse.csr_array, axis: int) -> np.ndarray:
    sizes = abs(matrix).max(axis=axis).toarray().ravel()
    return np.where(sizes > 0, sizes, 1)


def _rays(rows: Any, units: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """The rows at a common size, and for each a number that only an equal row shares."""
    scaled = sparse.csr_array(rows) @ sparse.diags_array(1 / units)
    scaled = sparse.csr_array(sparse.diags_array(1 / _largest(scaled, 1)) @ scaled)
    return scaled, scaled.sorted_indices() @ np.random.default_rng(0).uniform(1, 2, len(units))


def _outermost(moves: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The rows that are no positive sum of others: the corners of a section through them."""
    from scipy.spatial import ConvexHull, QhullError

    section = moves / (moves @ inside)[:, None]
    section = np.delete(section, np.abs(section * inside).max(axis=0).argmax(), axis=1)
    if section.shape[1] == 1:
        return np.array([section.argmin(), section.argmax()])
    try:
        return np.asarray(ConvexHull(section, qhull_options="QbB").vertices)
    except QhullError:
        return np.arange(len(moves))


@dataclass(frozen=True, eq=False)
class Cone:
    """The directions u with rows @ (units * u) > 0."""

    rows: sparse.csr_array
    units: np.ndarray

    @classmethod
    def of(cls, moves: sparse.csr_array, inside: np.ndarray) -> "Cone":
        """From how the rows move, and one direction that moves them all."""
        if moves.shape[0] > _FEW_ROWS and 1 < len(inside) <= _WIDEST_HULL:
            moves = moves[_outermost(moves.toarray(), inside)]
        units = _largest(moves, 0)
        rows, keys = _rays(moves, units)
        rows = rows[np.unique(keys, return_index=True)[1]]
        # A row that follows from those with a single entry says nothing more. For factors, few are then left.
        entries = np.diff(rows.indptr)
        implied = rows.sign() @ np.sign(rows[entries == 1].sum(axis=0)) > entries - 0.5
        return cls(rows[(entries == 1) | ~implied], units)

    def always_raises(self, combinations: Any) -> np.ndarray:
        """For combinations that one of the directions raises, whether all do."""
        if not combinations.shape[0]:
            return np.zeros(0, bool)
        targets, keys = _rays(combinations, self.units)
        keys, first, back = np.unique(keys, return_index=True, return_inverse=True)
        found = np.isin(keys, _rays(self.rows, np.ones(len(self.units)))[1])
        if not found.all():
            is_square = self.rows.shape[0] == len(self.units)
            found[~found] = (self._by_solving if is_square else self._by_search)(targets[first[~found]])
        return found[back]

    def _by_solving(self, targets: sparse.csr_array) -> np.ndarray:
        from scipy.sparse.linalg import splu

        try:
            factors = splu(sparse.csc_array(self.rows.T))
        except RuntimeError:
            return self._by_search(targets)
        chunks = (factors.solve(targets[at : at + 256].toarray().T) for at in range(0, targets.shape[0], 256))
        return np.concatenate([weights.min(axis=0) >= -_SLACK * weights.max(axis=0) for weights in chunks])

    def _by_search(self, targets: sparse.csr_array) -> np.ndarray:
        """Non-negative least squares. Each solution settles all the targets that it can."""
        found, waiting = np.ones(targets.shape[0], bool), np.arange(targets.shape[0])
        if len(self.units) > _WIDEST_SEARCH:
            return found  # too slow to ask, so the one known direction stands for all
        # A predictor far from its origin makes all rows nearly parallel, until they are whitened.
        _, sizes, turn = np.linalg.svd(np.linalg.qr(self.rows.toarray(), mode="r"))
        whiten = turn.T / np.maximum(np.pad(sizes, (0, len(turn) - len(sizes))), _ROUNDING * sizes[0])
        rows, wanted = (_unit_rows(part @ whiten) for part in (self.rows, targets))
        while len(waiting):
            rest = wanted[waiting]
            weights = _nearest_sum(rows, rest[0])
            used, gap = rows[weights > 0], rest[0] - weights @ rows
            distance = np.linalg.norm(gap)
            if distance > _SLACK:
                settled = rest @ gap > _SLACK * distance
            else:
                shares = rest @ np.linalg.pinv(used)
                settled = np.linalg.norm(np.maximum(shares, 0) @ used - rest, axis=1) <= _SLACK
            settled[0] = True
            found[waiting[settled]], waiting = distance <= _SLACK, waiting[~settled]
        return found


def _nearest_sum(rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The weights, none negative, that bring the rows nearest to the target."""
    from scipy.optimize import lsq_linear, nnls

    # The fast solver can go astray on the ties that factors make, so its answer is checked.
    with suppress(RuntimeError):
        weights = nnls(rows.T, target)[0]
        slopes = rows @ (target - weights @ rows)
        if max(slopes.max(), abs(slopes @ weights)) < _SLACK**2 * (1 + weights.sum()) and weights.sum() < 1 / _SLACK:
            return np.asarray(weights)
    return np.asarray(lsq_linear(rows.T, target, (0, np.inf), method="bvls").x)


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300))
