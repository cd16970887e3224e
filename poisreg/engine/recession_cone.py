"""All the directions in which a separated likelihood rises for ever, and what they agree on.

Each separated row must move towards its limit, which leaves a cone of directions. A combination of the
coefficients rises in all of them only if it is a sum of those rows with positive weights (Farkas' lemma).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask
from poisreg.engine.positive_sums import ON_THE_CONE, are_positive_sums

WIDEST_SEARCH = 300  # free directions; a search can cost about the cube of their number
_MANY_ROWS = 1000  # from here it pays to keep only the outermost ...
_WIDEST_HULL = 5  # ... if there are few enough directions for a convex hull, whose cost is exponential in them
_SOLVED_AT_ONCE = 256  # bounds the memory for the targets' weights


@dataclass(frozen=True, eq=False)
class RecessionCone:
    """The directions u with rows @ (units * u) > 0. `units` brings the free directions to a common scale."""

    rows: sparse.csr_array
    units: Floats

    @classmethod
    def of(cls, moves: sparse.csr_array, inside: Floats | None) -> "RecessionCone":
        """From how each free direction moves the separated rows, and the weights of one direction `inside` the cone."""
        if inside is not None and moves.shape[0] > _MANY_ROWS and 1 < len(inside) <= _WIDEST_HULL:
            moves = moves[_outermost(moves.toarray(), inside)]
        units = _largest_entries(moves, axis=0)
        rows = distinct_rows(_at_common_size(moves, units))
        # A row with a single entry fixes one weight's sign. A row all of whose entries agree with such signs says
        # nothing more. For factors, few rows are then left.
        entries = np.diff(rows.indptr)
        fixed_signs = np.sign(rows[entries == 1].sum(axis=0))
        is_implied = (entries > 1) & (rows.sign() @ fixed_signs == entries)
        return cls(rows[~is_implied], units)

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
            are_positive.append(weights.min(axis=0) >= -ON_THE_CONE * weights.max(axis=0))
        return np.concatenate(are_positive)

    def _by_search(self, targets: sparse.csr_array) -> Mask:
        if len(self.units) > WIDEST_SEARCH:
            return np.ones(targets.shape[0], bool)  # too slow to ask, so the one known direction stands for all
        return are_positive_sums(self.rows.toarray(), targets.toarray())


def _largest_entries(matrix: sparse.csr_array, axis: int) -> Floats:
    sizes = abs(matrix).max(axis=axis).toarray().ravel()
    return np.where(sizes > 0, sizes, 1)


def _at_common_size(rows: DenseOrSparse, units: Floats) -> sparse.csr_array:
    """In the given units, with the largest entry of each row 1. Only a row's direction matters."""
    in_units = sparse.csr_array(rows) @ sparse.diags_array(1 / units)
    return sparse.csr_array(sparse.diags_array(1 / _largest_entries(in_units, axis=1)) @ in_units)


def distinct_rows(rows: sparse.csr_array) -> sparse.csr_array:
    """Without repeats, or rows of zeros."""
    fingerprints, first_rows = np.unique(_fingerprints(rows), return_index=True)
    return rows[first_rows[fingerprints != 0]]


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
