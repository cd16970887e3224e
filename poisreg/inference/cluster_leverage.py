"""Clustered errors that allow for leverage, as HC2 and HC3 do for single rows (Bell and McCaffrey, 2002).

A fit follows each cluster in part, so that its residuals are too small. With H = X B X'W over the cluster's rows,
multiplying them by (I - H)^-p makes up for that, where p is 1/2 or 1.

Everything here is in coordinates in which the information of the whole fit is I. The eigenvalues of a cluster's own
information are then its leverages: its shares of what is known along each eigenvector.
"""

from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg import limits
from poisreg.arrays import Floats, Integers
from poisreg.errors import LimitError
from poisreg.inference.estimating import FULL_LEVERAGE, ExactFits, Influences, Meat, RowContributions

_BATCH_ENTRIES = 2**20  # clusters of one size are decomposed together, up to 8 MB of them
_COPIES_OF_BATCH = 4.0  # the rows, their weighted form, and the factors of their decomposition


class CorrectedMeats(NamedTuple):
    """The meats of one grouping of the rows."""

    of_scores: Meat  # as in R's vcovCL, which corrects the weighted residuals W r
    of_residuals: Meat  # corrects r itself; for p = 1 that is the jackknife, to first order
    exact_fits: ExactFits  # the directions that one cluster alone determines


class _Batch(NamedTuple):
    """Clusters of one size. The first axis runs over the clusters, and the second over their rows."""

    x: Floats  # a column for each entry of an influence's b, and then for each entry of its a that the cluster has
    weights: Floats
    scores: Floats
    level_columns: Integers | None  # for each cluster, the places of those in a; None without a large factor
    a_width: int


def corrected_meats(rows: RowContributions, codes: Integers, power: float) -> CorrectedMeats:
    """`codes` numbers the cluster of each of the `rows`, which are all those of a GLM."""
    parts = [_meats_of(batch, power) for batch in _batches(rows, codes)]
    exact_fits = ExactFits(
        number=sum(part.exact_fits.number for part in parts),
        meat=reduce(add, (part.exact_fits.meat for part in parts)),
    )
    return CorrectedMeats(
        of_scores=reduce(add, (part.of_scores for part in parts)),
        of_residuals=reduce(add, (part.of_residuals for part in parts)),
        exact_fits=exact_fits,
    )


def _meats_of(batch: _Batch, power: float) -> CorrectedMeats:
    leverages, directions = _eigenvectors(batch.x * np.sqrt(batch.weights)[..., None])
    # A leverage of 1, as of a cluster's own dummy, leaves no residual to enlarge. That direction is set aside.
    is_exact = leverages > 1 - FULL_LEVERAGE
    free_leverages = np.where(is_exact, 0, leverages)
    # (I - H)^-p is I + H g(H), where g(h) = ((1 - h)^-p - 1) / h, whose limit at 0 is p.
    enlargements = np.expm1(-power * np.log1p(-free_leverages))
    gains = np.where(free_leverages > 0, enlargements / free_leverages, power)

    def along_directions(vectors: Floats, factors: Floats) -> Floats:
        """Each cluster's vector, with its component along each direction multiplied by that direction's factor."""
        return _times(directions.mT, factors * _times(directions, vectors))

    totals = _times(batch.x.mT, batch.scores)
    of_residuals = totals + along_directions(totals, enlargements)

    weighted_totals = _times(batch.x.mT, batch.weights * batch.scores)
    added_scores = _times(batch.x, along_directions(weighted_totals, np.where(is_exact, 0, gains)))
    of_scores = totals + _times(batch.x.mT, added_scores)
    of_scores -= along_directions(of_scores, is_exact.astype(float))

    def meat(vectors: Floats, clusters: Integers | slice) -> Meat:
        level_columns = None if batch.level_columns is None else batch.level_columns[clusters]
        return _as_influences(vectors, level_columns, batch.a_width).meat()

    exact_clusters, _ = is_exact.nonzero()
    exact_fits = ExactFits(len(exact_clusters), meat(directions[is_exact], exact_clusters))
    return CorrectedMeats(meat(of_scores, slice(None)), meat(of_residuals, slice(None)), exact_fits)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Each cluster's matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]


def _eigenvectors(roots: Floats) -> tuple[Floats, Floats]:
    """Of each cluster's information R'R: the eigenvalues that may be positive, and their eigenvectors as rows."""
    _, height, width = roots.shape
    if height < width:
        _, singular_values, directions = np.linalg.svd(roots, full_matrices=False)
        return np.square(singular_values), directions
    eigenvalues, eigenvectors = np.linalg.eigh(roots.mT @ roots)
    return np.maximum(eigenvalues, 0), eigenvectors.mT


def _as_influences(vectors: Floats, level_columns: Integers | None, a_width: int) -> Influences:
    if level_columns is None:
        return Influences(vectors, None)
    count, levels = level_columns.shape
    b, by_level = np.hsplit(vectors, [vectors.shape[1] - levels])
    places = (np.repeat(np.arange(count), levels), level_columns.ravel())
    return Influences(b, sparse.csr_array((by_level.ravel(), places), shape=(count, a_width)))


def _batches(rows: RowContributions, codes: Integers) -> Iterator[_Batch]:
    b, a = rows.unit_influences["mean"]
    weights = rows.information["mean"]["mean"]
    scores = rows.scores["mean"]
    counted = np.flatnonzero(weights > 0)  # a row at its limit is no part of any cluster
    large_factor = None if a is None else _LargeFactor(a, codes, counted)

    for members in _equally_large_clusters(counted, codes):
        size = members.shape[1]
        level_width = large_factor.width_in(members) if large_factor else 0
        width = b.shape[1] + level_width
        _refuse_large_decomposition(min(size, width))
        entries = size * max(width, 1)
        limits.require_memory(_COPIES_OF_BATCH * entries, f"The leverage of a cluster of {size:,} rows", "Use HC1.")
        step = max(_BATCH_ENTRIES // entries, 1)
        for start in range(0, len(members), step):
            chosen = members[start : start + step]
            if large_factor is None:
                yield _Batch(b[chosen], weights[chosen], scores[chosen], level_columns=None, a_width=0)
            else:
                by_level, level_columns = large_factor.columns_in(chosen, level_width)
                x = np.concatenate([b[chosen], by_level], axis=2)
                yield _Batch(x, weights[chosen], scores[chosen], level_columns, large_factor.a_width)


def _refuse_large_decomposition(size: int) -> None:
    """Its time grows with the cube of the size."""
    if size > limits.JOINT_COEFFICIENTS:
        raise LimitError(
            f"A cluster bears on {size:,} coefficients, and the limit for a correction for leverage is "
            f"{limits.JOINT_COEFFICIENTS:,}. Use HC0 or HC1."
        )


def _equally_large_clusters(counted: Integers, codes: Integers) -> Iterator[Integers]:
    """For each size of cluster, a matrix with the rows of one such cluster in each line."""
    in_order = counted[np.argsort(codes[counted], kind="stable")]
    sizes = np.bincount(codes[counted])
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        yield in_order[starts[sizes == size, None] + np.arange(size)]


class _LargeFactor:
    """The sparse part a of the rows' influences. A cluster needs only the columns of the levels that it has.

    `members` has the rows of one cluster in each line.
    """

    def __init__(self, a: sparse.csr_array, codes: Integers, counted: Integers) -> None:
        self.a_width = a.shape[1]
        # Each row has the same number of entries, which are those of its level.
        self._entries = a.data.reshape(len(codes), -1)
        self._columns = a.indices.reshape(len(codes), -1)
        self._per_level = self._entries.shape[1]
        ranks = pd.Series(self._columns[counted, 0]).groupby(codes[counted]).rank(method="dense")
        self._places = np.zeros(len(codes), np.intp)  # of each row's level, among the levels of its cluster
        self._places[counted] = ranks.to_numpy(np.intp) - 1

    def width_in(self, members: Integers) -> int:
        """The most columns that one of these clusters has."""
        most_levels = int(self._places[members].max()) + 1
        return most_levels * self._per_level

    def columns_in(self, members: Integers, width: int) -> tuple[Floats, Integers]:
        """The columns that each cluster has, and their numbers in a. Spare columns are zero."""
        clusters, size = members.shape
        places = self._places[members][..., None] * self._per_level + np.arange(self._per_level)
        by_level = np.zeros((clusters, size, width))
        np.put_along_axis(by_level, places, self._entries[members], axis=2)
        numbers = np.zeros((clusters, width), np.intp)
        np.put_along_axis(numbers, places.reshape(clusters, -1), self._columns[members].reshape(clusters, -1), axis=1)
        return by_level, numbers
