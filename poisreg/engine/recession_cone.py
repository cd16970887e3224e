"""All the directions in which a separated likelihood rises for ever, and what they agree on.

Each separated row must move towards its limit, which leaves a cone of directions. A combination of the
coefficients rises in all of them only if it is a sum of those rows with positive weights (Farkas' lemma).
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask, merged_triangle

_ON_THE_CONE = 1e-6  # for unit vectors: about the root of rounding, since the solvers minimise a square
_ROUNDING = 1e-12  # what a sum of some thousands of terms of size 1 can lose
WIDEST_SEARCH = 300  # free directions; each search costs about the cube of their number
_MANY_ROWS = 1000  # from here it pays to keep only the outermost ...
_WIDEST_HULL = 5  # ... if there are few enough directions for a convex hull, whose cost is exponential in them
_SOLVED_AT_ONCE = 256  # bounds the memory for the targets' weights


@dataclass(frozen=True, eq=False)
class RecessionCone:
    """The directions u with rows @ (units * u) > 0."""

    rows: sparse.csr_array
    units: Floats

    @classmethod
    def of(cls, moves: sparse.csr_array, inside: Floats | None) -> "RecessionCone":
        """From how each free direction moves the separated rows, and the weights of one direction `inside` the cone."""
        if inside is not None and moves.shape[0] > _MANY_ROWS and 1 < len(inside) <= _WIDEST_HULL:
            moves = moves[_outermost(moves.toarray(), inside)]
        units = _largest_entries(moves, axis=0)
        rows = _at_common_size(moves, units)
        _, distinct = np.unique(_fingerprints(rows), return_index=True)
        rows = rows[distinct]
        # A row with a single entry fixes one weight's sign. A row all of whose entries agree with such signs says
        # nothing more. For factors, few rows are then left.
        entries = np.diff(rows.indptr)
        fixed_signs = np.sign(rows[entries == 1].sum(axis=0))
        is_implied = (entries > 1) & (rows.sign() @ fixed_signs == entries)
        return cls(rows[(entries > 0) & ~is_implied], units)

    def constraints(self, inside: Floats | None) -> sparse.csr_array:
        """Moves from which `of` makes this cone again. Where a convex hull can tell, they are the fewest that do."""
        moves = sparse.csr_array(self.rows @ sparse.diags_array(self.units))
        if inside is not None and 1 < len(inside) <= _WIDEST_HULL and moves.shape[0] > len(inside):
            return moves[_outermost(moves.toarray(), inside)]
        return moves

    def always_raises(self, combinations: DenseOrSparse) -> Mask:
        """For combinations that one of the directions raises, whether all of them do."""
        if not combinations.shape[0]:
            return np.zeros(0, bool)
        targets = _at_common_size(combinations, self.units)
        fingerprints, distinct, back = np.unique(_fingerprints(targets), return_index=True, return_inverse=True)
        is_raised = np.isin(fingerprints, _fingerprints(self.rows))
        if not is_raised.all():
            open_targets = targets[distinct[~is_raised]]
            is_square = self.rows.shape[0] == len(self.units)
            is_raised[~is_raised] = self._by_solving(open_targets) if is_square else self._by_search(open_targets)
        return is_raised[back]

    def _by_solving(self, targets: sparse.csr_array) -> Mask:
        """With as many rows as directions, each target is just one sum of them."""
        from scipy.sparse.linalg import splu  # slow to import

        try:
            factors = splu(sparse.csc_array(self.rows.T))
        except RuntimeError:  # the rows are singular
            return self._by_search(targets)
        are_positive = []
        for start in range(0, targets.shape[0], _SOLVED_AT_ONCE):
            weights = factors.solve(targets[start : start + _SOLVED_AT_ONCE].toarray().T)
            are_positive.append(weights.min(axis=0) >= -_ON_THE_CONE * weights.max(axis=0))
        return np.concatenate(are_positive)

    def _by_search(self, sparse_targets: sparse.csr_array) -> Mask:
        """Non-negative least squares, for one target after another. Each solution settles all that it can."""
        is_raised = np.ones(sparse_targets.shape[0], bool)
        if len(self.units) > WIDEST_SEARCH:
            return is_raised  # too slow to ask, so the one known direction stands for all
        whitening = self._whitening()
        rows = _unit_rows(self.rows @ whitening)
        targets = _unit_rows(sparse_targets @ whitening)
        waiting = np.arange(len(targets))
        while len(waiting):
            open_targets = targets[waiting]
            weights = _nearest_positive_sum(rows, open_targets[0])
            gap = open_targets[0] - weights @ rows
            distance = np.linalg.norm(gap)
            if distance > _ON_THE_CONE:
                # The gap is normal to a plane between this target and the cone, beyond which others may lie too.
                is_settled = open_targets @ gap > _ON_THE_CONE * distance
            else:
                # Other targets may be positive sums of the same few rows.
                used = rows[weights > 0]
                nearest = np.maximum(open_targets @ np.linalg.pinv(used), 0) @ used
                is_settled = np.linalg.norm(nearest - open_targets, axis=1) <= _ON_THE_CONE
            is_settled[0] = True
            is_raised[waiting[is_settled]] = distance <= _ON_THE_CONE
            waiting = waiting[~is_settled]
        return is_raised

    def _whitening(self) -> Floats:
        """A predictor far from its origin makes all rows nearly parallel, until they are multiplied by this."""
        _, singular_values, rotation = np.linalg.svd(merged_triangle(self.rows.toarray()))
        padded = np.pad(singular_values, (0, len(rotation) - len(singular_values)))
        return rotation.T / np.maximum(padded, _ROUNDING * singular_values[0])


def _largest_entries(matrix: sparse.csr_array, axis: int) -> Floats:
    sizes = abs(matrix).max(axis=axis).toarray().ravel()
    return np.where(sizes > 0, sizes, 1)


def _at_common_size(rows: DenseOrSparse, units: Floats) -> sparse.csr_array:
    """In the given units, with the largest entry of each row 1. Only a row's direction matters."""
    in_units = sparse.csr_array(rows) @ sparse.diags_array(1 / units)
    return sparse.csr_array(sparse.diags_array(1 / _largest_entries(in_units, axis=1)) @ in_units)


def _fingerprints(rows: sparse.csr_array) -> Floats:
    """For each row, a number that only an equal row shares."""
    return rows.sorted_indices() @ np.random.default_rng(0).uniform(1, 2, rows.shape[1])


def _outermost(moves: Floats, inside: Floats) -> Integers:
    """The rows that are no positive sum of others: the corners of a section through them."""
    from scipy.spatial import ConvexHull, QhullError

    section = moves / (moves @ inside)[:, None]
    redundant_coordinate = np.abs(section * inside).max(axis=0).argmax()
    section = np.delete(section, redundant_coordinate, axis=1)
    if section.shape[1] == 1:
        return np.array([section.argmin(), section.argmax()])
    try:
        return ConvexHull(section, qhull_options="QbB").vertices  # QbB scales the points to the unit cube
    except QhullError:  # they lie in a plane
        return np.arange(len(moves))


def _nearest_positive_sum(rows: Floats, target: Floats) -> Floats:
    """The weights, none negative, that bring a sum of the rows nearest to the target."""
    from scipy.optimize import lsq_linear, nnls

    # The fast solver can go astray on the ties that factors make, so its answer is checked for optimality.
    with suppress(RuntimeError):
        weights, _ = nnls(rows.T, target)
        gradient = rows @ (target - weights @ rows)
        is_optimal = max(gradient.max(), abs(gradient @ weights)) < _ROUNDING * (1 + weights.sum())
        if is_optimal and weights.sum() < 1 / _ON_THE_CONE:
            return weights
    return lsq_linear(rows.T, target, (0, np.inf), method="bvls").x


def _unit_rows(matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.where(lengths > 0, lengths, 1)
