"""Whether targets are sums of given rows with no negative weight.

That tells whether an infinite coefficient has a definite sign: see recession_cone.py. Non-negative least squares
decides it, but each target costs about the cube of the number of columns. Where most columns belong to one level of a
factor, each level gets a small problem of its own.
"""

from contextlib import suppress

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask, merged_triangle

ON_THE_CONE = 1e-6  # for unit vectors: about the root of rounding, since the solvers minimise a square
_ROUNDING = 1e-12  # what a sum of some thousands of terms of size 1 can lose
_UNIT_OUTSIDE_SPAN = 1e-4  # of the rows: a target's small entry there then shows, and its rounding does not
_CLEARLY_SPANNED = 1e-8  # a smaller singular value may be the rounding of a predictor far from its origin
_MANY_COLUMNS = 30  # from here it pays to search level by level ...
_MOST_PAIRS = 25_000  # ... unless a level has so many rows that their pairs outweigh that
_COMMON = 0.25  # a column with entries in a larger share of the rows is no level's own, but an intercept or a slope
_NO_LEVEL = -1


def are_positive_sums(rows: Floats, targets: Floats) -> Mask:
    by_level = _level_by_level(rows, targets) if rows.shape[1] >= _MANY_COLUMNS else None
    return _by_least_squares(rows, targets) if by_level is None else by_level


def _level_by_level(rows: Floats, targets: Floats) -> Mask | None:
    """A target in one level can use another level's rows only in sums in which that level's own columns cancel.

    In y ~ x + g, for instance, the rows (x1, 1) and (-x2, -1) of one level add up to (x1 - x2, 0). Such sums have only
    the common columns, so they are listed once, and each level's problem has them and its own rows.

    None means that those sums are too many to list, or lack the digits.
    """
    is_common = np.count_nonzero(rows, axis=0) > _COMMON * len(rows)
    level_of_column = _levels_of_columns(np.vstack([rows, targets]), is_common)
    level_of_row = np.where(rows != 0, level_of_column, _NO_LEVEL).max(axis=1)
    level_of_target = np.where(targets != 0, level_of_column, _NO_LEVEL).max(axis=1)

    sums_by_level = []
    for level in np.unique(level_of_row):
        sums = _sums_that_cancel(rows[level_of_row == level], (level_of_column == level) & ~is_common)
        if sums is None:
            return None
        sums_by_level.append(sums)
    common_sums = _distinct(np.vstack(sums_by_level))

    is_sum = np.zeros(len(targets), bool)
    for level in np.unique(level_of_target):
        columns = is_common | (level_of_column == level)
        usable = np.vstack([common_sums, rows[level_of_row == level]])[:, columns]
        if not usable.any():
            continue
        if _has_doubtful_rank(usable):
            return None
        is_sum[level_of_target == level] = _by_least_squares(usable, targets[level_of_target == level][:, columns])
    return is_sum


def _has_doubtful_rank(rows: Floats) -> bool:
    """Whether a singular value could be rounding or not. All rows together span every column, but a level's may not."""
    singular_values = np.linalg.svd(rows, compute_uv=False)
    shares = singular_values / singular_values[0]
    return bool(((shares > _ROUNDING) & (shares < _CLEARLY_SPANNED)).any())


def _levels_of_columns(matrix: Floats, is_common: Mask) -> Integers:
    """Apart from the common ones, columns that have entries in the same row are of one level."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    has_entry = sparse.csr_array((matrix != 0) & ~is_common, dtype=float)
    _, levels = connected_components(has_entry.T @ has_entry, directed=False)
    return np.where(is_common, _NO_LEVEL, levels)


def _sums_that_cancel(rows: Floats, columns: Mask) -> Floats | None:
    """Positive sums of the rows in which `columns` cancel. Every other such sum is a positive sum of these.

    This is Fourier-Motzkin elimination: for one column after another, each row with a positive entry is added to each
    with a negative one, at the scale at which the two cancel.
    """
    is_used = rows.any(axis=0)
    sums = rows[:, is_used]
    for column in np.flatnonzero(columns[is_used]):
        entries = sums[:, column]
        rising = sums[entries > 0] / entries[entries > 0, None]
        falling = sums[entries < 0] / -entries[entries < 0, None]
        if len(rising) * len(falling) > _MOST_PAIRS:
            return None
        pairs = rising[:, None] + falling
        pairs[np.abs(pairs) < _ROUNDING * np.abs(falling)] = 0
        sums = _distinct(np.vstack([sums[entries == 0], *pairs]))
    in_all_columns = np.zeros((len(sums), len(columns)))
    in_all_columns[:, is_used] = sums
    return in_all_columns


def _distinct(rows: Floats) -> Floats:
    """One row for each direction, at its own length."""
    _, first = np.unique(_unit_rows(rows), axis=0, return_index=True)
    return rows[first]


def _by_least_squares(rows: Floats, targets: Floats) -> Mask:
    """Solves for one target after another. A solution often settles other targets too, which then need none."""
    whitening = _whitening(rows)
    rows = _unit_rows(rows @ whitening)
    targets = _unit_rows(targets @ whitening)
    is_sum = np.ones(len(targets), bool)
    waiting = np.arange(len(targets))
    while len(waiting):
        open_targets = targets[waiting]
        weights = _nearest_positive_sum(rows, open_targets[0])
        gap = open_targets[0] - weights @ rows
        distance = np.linalg.norm(gap)
        if distance > ON_THE_CONE:
            # The gap is normal to a plane between this target and the cone, beyond which others may lie too.
            is_settled = open_targets @ gap > ON_THE_CONE * distance
        else:
            # Other targets may be positive sums of the same few rows.
            used = rows[weights > 0]
            nearest = np.maximum(open_targets @ np.linalg.pinv(used), 0) @ used
            is_settled = np.linalg.norm(nearest - open_targets, axis=1) <= ON_THE_CONE
        is_settled[0] = True
        is_sum[waiting[is_settled]] = distance <= ON_THE_CONE
        waiting = waiting[~is_settled]
    return is_sum


def _whitening(rows: Floats) -> Floats:
    """A predictor far from its origin makes all rows nearly parallel, until they are multiplied by this."""
    _, singular_values, rotation = np.linalg.svd(merged_triangle(rows))
    padded = np.pad(singular_values, (0, len(rotation) - len(singular_values)))
    is_spanned = padded > _ROUNDING * padded[0]
    return rotation.T / np.where(is_spanned, padded, _UNIT_OUTSIDE_SPAN * padded[0])


def _nearest_positive_sum(rows: Floats, target: Floats) -> Floats:
    """The weights, none negative, that bring a sum of the rows nearest to the target."""
    from scipy.optimize import lsq_linear, nnls

    # The fast solver can go astray on the ties that factors make, so its answer is checked for optimality.
    with suppress(RuntimeError):
        weights, _ = nnls(rows.T, target)
        gradient = rows @ (target - weights @ rows)
        is_optimal = max(gradient.max(), abs(gradient @ weights)) < _ROUNDING * (1 + weights.sum())
        if is_optimal and weights.sum() < 1 / ON_THE_CONE:
            return weights
    return lsq_linear(rows.T, target, (0, np.inf), method="bvls").x


def _unit_rows(matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.where(lengths > 0, lengths, 1)
