"""Aliased columns: those that are combinations of earlier ones. As in R, the later column is the one left out."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from poisreg.arrays import Floats, Integers
from poisreg.design.design import NO_COLUMNS, Design
from poisreg.engine.inverse import WELL_CONDITIONED, invert
from poisreg.engine.problem import Problem
from poisreg.engine.qr import RowWeights, centred_qr, cross_product

# Each of these is a share of a column's length. What is new in a column is its part orthogonal to the earlier ones.
_WORTH_EXAMINING = 1e-6  # above every tolerance below, so a column with more that is new is never aliased
# R's tolerance would also drop a column that is merely far from its origin, such as a year's cube.
_FAR_FROM_ORIGIN = 0.1  # such a column varies by less than this about the first column ...
_TOLERANCE_FAR_FROM_ORIGIN = 1e-12  # ... and is aliased only if what is new in it is within rounding
_ROUNDING_OF_CANCELLED = 1e-13  # what is left when large columns cancel is noise, if this small beside them

# Each of these is a share of the largest term in a dependence.
_TAKES_PART = 1e-8  # half the digits: a column with a smaller term is not blamed
_ROUNDING_OF_TERM = 1e-11  # a smaller term is what the elimination has left of a 0


class Dependence(NamedTuple):
    """X @ null = 0. Each null vector has a 1 at one of `columns`, and a 0 at the others."""

    columns: Integers
    null: sparse.csc_array

    def removed_from(self, beta: Floats) -> Floats:
        """Coefficients with the same predictors that are zero at the aliased columns."""
        equivalent = beta - self.null @ beta[self.columns]
        equivalent[self.columns] = 0
        return equivalent

    def joined(self, other: "Dependence | None") -> "Dependence":
        if other is None:
            return self
        columns = np.concatenate([self.columns, other.columns])
        return Dependence(columns, sparse.hstack([self.null, other.null], format="csc"))


def find_dependence(problem: Problem, columns: Integers) -> Dependence:
    """What is aliased among `columns`. That rests on which rows count, and never on their working weights."""
    size = problem.design.size
    dependence = Dependence(NO_COLUMNS, sparse.csc_array((size, 0)))
    for predictor in problem.design.predictors:
        weights = partial(problem.counted_indicator, predictor=predictor)
        while True:
            design = problem.design.select(columns)
            aliased, null = _some_aliased(design.alone(predictor), problem, weights)
            if not len(aliased):
                break
            places = columns[design.spans[predictor]]  # of this predictor's columns among all
            null = sparse.csc_array((null.data, places[null.indices], null.indptr), shape=(size, len(aliased)))
            dependence = dependence.joined(Dependence(places[aliased], null))
            columns = np.setdiff1d(columns, places[aliased])
    return dependence


def _some_aliased(design: Design, problem: Problem, weights: RowWeights) -> Dependence:
    """The columns of zeros if there are any, since they would break the QR, and otherwise all aliased ones."""
    product = cross_product(design, problem.blocks, weights)
    lengths = np.sqrt(product.diagonal())
    empty = np.flatnonzero(lengths == 0)
    if not len(empty) and invert(product, design.diagonal_block).largest_inflation > WELL_CONDITIONED:
        rest, centring, triangle = centred_qr(design, problem.blocks, weights, product)
        null = centring @ _null_vectors(triangle, lengths[rest], problem.rank_tolerance)
        if null.size:
            return _blaming_last_columns(null, lengths)
    return Dependence(empty, sparse.eye_array(design.size, format="csc")[:, empty])


def _null_vectors(triangle: Floats, lengths: Floats, tolerance: float) -> Floats:
    """One for each column that depends on those before it. The QR's diagonal is what is new in each column."""
    width = len(triangle)
    kept = list(range(width))
    vectors = []
    place = 0
    while place < len(kept):
        new = abs(triangle[place, place])
        length = lengths[kept[place]]
        if new > _WORTH_EXAMINING * length:
            place += 1
            continue
        vector = np.zeros(width)
        vector[kept[place]] = 1
        if place:
            vector[kept[:place]] = -linalg.solve_triangular(triangle[:place, :place], triangle[:place, place])
        is_far_from_origin = np.linalg.norm(triangle[1 : place + 1, place]) < _FAR_FROM_ORIGIN * length
        least_share = _TOLERANCE_FAR_FROM_ORIGIN if is_far_from_origin else tolerance
        if new > max(least_share * length, _ROUNDING_OF_CANCELLED * abs(vector) @ lengths):
            place += 1
            continue
        vectors.append(vector)
        del kept[place]
        _, triangle = linalg.qr_delete(np.eye(width), triangle, place, which="col", check_finite=False)
    return np.array(vectors).reshape(len(vectors), width).T


def _blaming_last_columns(null: Floats, lengths: Floats) -> Dependence:
    """Gaussian elimination from the last column back, so that each null vector names the last in its dependence.

    The QR saw the diagonal block first, wherever it stands, and so may have blamed an earlier column.
    """
    vectors = (null * lengths[:, None]).T  # each entry is now the size of a term, whatever its column's unit
    aliased = np.zeros(len(vectors), np.intp)
    waiting = list(range(len(vectors)))
    while waiting:
        shares = np.abs(vectors[waiting])
        shares /= shares.max(axis=1, keepdims=True)
        last_column = np.flatnonzero(shares.max(axis=0) > _TAKES_PART)[-1]
        chosen = waiting.pop(int(shares[:, last_column].argmax()))
        pivot_row = vectors[chosen] / vectors[chosen, last_column]
        vectors -= np.outer(vectors[:, last_column], pivot_row)
        vectors[chosen] = pivot_row
        aliased[chosen] = last_column
    sizes = np.abs(vectors)
    vectors[sizes < _ROUNDING_OF_TERM * sizes.max(axis=1, keepdims=True)] = 0
    return Dependence(aliased, sparse.csc_array(vectors.T / lengths[:, None] * lengths[aliased]))
