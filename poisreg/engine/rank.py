"""Aliased columns: those that are combinations of earlier ones. As in R, the later column is the one left out.

X'X shows most dependences plainly, and one pass over the rows confirms them. Only where it leaves doubt is the QR of
X taken, which for a wide design costs many times the fit.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from poisreg.arrays import DenseOrSparse, Floats, Integers
from poisreg.design.block import Block
from poisreg.design.design import NO_COLUMNS, Design
from poisreg.design.level_blocks import LevelBlocks, spread_by_level
from poisreg.engine.inverse import eliminate
from poisreg.engine.problem import Problem
from poisreg.engine.qr import RowWeights, centred_qr, cross_product, pivoted_cholesky
from poisreg.engine.within_levels import diagonals, orthogonalised

# Each of these is a share of a column's length. What is new in a column is its part orthogonal to the earlier ones.
_WORTH_EXAMINING = 1e-6  # above every tolerance below, so a column with more that is new is never aliased
# R's tolerance would also drop a column that is merely far from its origin, such as a year's cube.
_FAR_FROM_ORIGIN = 0.1  # such a column varies by less than this about the first column ...
_TOLERANCE_FAR_FROM_ORIGIN = 1e-12  # ... and is aliased only if what is new in it is within rounding
_ROUNDING_OF_CANCELLED = 1e-13  # what is left when large columns cancel is noise, if this small beside them
_ROUNDING_OF_QR = 1e-14  # some tens of units in the last place

# Each of these is a pivot of X'X beside its diagonal, and so the square of such a share.
_SUSPECT_PIVOT = 1e-7  # far above the rounding of X'X, so a column with a larger one is not aliased
_ROUNDING_OF_PIVOT = 1e-12  # of a block of a few columns

# Each of these is a share of the largest term in a dependence.
_TAKES_PART = 1e-8  # half the digits: a column with a smaller term is not blamed
_ROUNDING_OF_TERM = 1e-11  # a smaller term is what the elimination has left of a 0
_CLEAR_TERM = 1e-6  # from X'X, a term between the last share and this one may be rounding or not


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
            dependence = _extended(dependence, Dependence(places[aliased], null))
            columns = np.setdiff1d(columns, places[aliased])
    return dependence


def _extended(earlier: Dependence, later: Dependence) -> Dependence:
    """Both, where `later` was found without the aliased columns of `earlier`, whose null vectors may need its own."""
    if not len(earlier.columns):
        return later
    weights = sparse.csr_array(earlier.null)[later.columns]
    null = earlier.null
    if weights.nnz:
        sizes = abs(null) + abs(later.null) @ abs(weights)
        reduced = null - later.null @ weights
        null = sparse.csc_array(reduced.multiply(abs(reduced) > _ROUNDING_OF_TERM * sizes))
    return Dependence(earlier.columns, null).joined(later)


def _some_aliased(design: Design, problem: Problem, weights: RowWeights) -> Dependence:
    """The first kind that there is: columns of zeros, those aliased within a level, and all others."""
    product = cross_product(design, problem.blocks, weights)
    lengths = np.sqrt(product.diagonal())
    empty = np.flatnonzero(lengths == 0)
    if len(empty):
        return Dependence(empty, sparse.eye_array(design.size, format="csc")[:, empty])
    within_levels = _aliased_within_levels(design, problem, weights, product)
    if within_levels:
        return within_levels
    null = _plain_null_vectors(design, product, lengths)
    if null is None or not _are_null(design, problem, weights, null, lengths):
        rest = np.delete(design.columns, design.eliminated)
        centring, triangle = centred_qr(design, problem.blocks, weights, product, rest)
        null = centring @ _null_vectors(triangle, lengths[rest], problem.rank_tolerance)
    return _blaming_last_columns(null, lengths) if null.size else Dependence(NO_COLUMNS, sparse.csc_array(null))


def _aliased_within_levels(
    design: Design, problem: Problem, weights: RowWeights, product: DenseOrSparse
) -> Dependence | None:
    """Such as the slope of a level with one row, or the last cell of a level whose first is empty.

    Each level's columns are orthogonalised twice. The first round works on X'X, which lacks the digits to tell a
    short residual from none. The second works on the first's residuals, formed in the rows, and decides.
    """
    level_blocks = design.level_blocks
    if level_blocks is None:
        return None
    blocks = level_blocks.blocks_of(product)
    squared_lengths = diagonals(blocks)
    first = orthogonalised(blocks, _SUSPECT_PIVOT * squared_lengths)
    if not first.is_rounding[level_blocks.places].any():
        return None

    lengths = np.sqrt(squared_lengths)
    of_residuals = _level_blocks_from_rows(design, level_blocks, problem, weights, first.combinations)
    # What is new in a column counts as nothing if it is below R's tolerance, or is the rounding of either round.
    r_tolerance = problem.rank_tolerance * lengths
    rounding_of_first = _ROUNDING_OF_CANCELLED * _term_sizes(first.combinations, lengths).sum(axis=1)
    rounding_of_second = np.sqrt(_ROUNDING_OF_PIVOT * diagonals(of_residuals))
    negligible_length = np.maximum.reduce([r_tolerance, rounding_of_first, rounding_of_second])
    second = orthogonalised(of_residuals, negligible_length**2)
    aliased = level_blocks.columns[second.is_rounding[level_blocks.places]]
    if not len(aliased):
        return None

    # An aliased column's residual is zero, so its combination of the level's columns is a null vector.
    combinations = first.combinations @ second.combinations
    terms = _term_sizes(combinations, lengths)
    combinations[terms < _ROUNDING_OF_TERM * terms.max(axis=1, keepdims=True)] = 0
    for_each_column = level_blocks.unpacked(level_blocks.packed(combinations))
    return Dependence(aliased, for_each_column[:, aliased])


def _level_blocks_from_rows(
    design: Design, level_blocks: LevelBlocks, problem: Problem, weights: RowWeights, combinations: Floats
) -> Floats:
    """Each level's block of X'WX for combinations of its columns, which here cancel before they are squared."""
    expanded = design.expand(level_blocks.packed(combinations))["mean"]

    def sums_in(block: Block) -> Floats:
        rows = block.times(expanded)
        by_level = spread_by_level(rows, level_blocks.levels_of_rows(block), level_blocks.levels)
        return by_level.T @ (rows * weights(block)[:, None])

    return problem.blocks.reduce(sums_in, width=level_blocks.slots).reshape(combinations.shape)


def _term_sizes(combinations: Floats, lengths: Floats) -> Floats:
    """Levels x columns x combinations: the length of each column's term in each of its level's combinations."""
    return np.abs(combinations) * lengths[:, :, None]


def _plain_null_vectors(design: Design, product: DenseOrSparse, lengths: Floats) -> Floats | None:
    """The likely ones, by Cholesky's method with the largest pivots first. None if X'X lacks the digits."""
    elimination = eliminate(product, design)
    rest = elimination.rest
    if not len(rest):
        return np.empty((design.size, 0))
    if elimination.by_level and (elimination.by_level.variances() * lengths**2).max() > 1 / _SUSPECT_PIVOT:
        return None
    kept, suspects, triangle = pivoted_cholesky(elimination.remaining, lengths[rest], _SUSPECT_PIVOT)
    # Each suspect, less its regression on the kept and the eliminated columns, may be zero.
    null = np.zeros((design.size, len(suspects)))
    null[rest[suspects], np.arange(len(suspects))] = 1
    if len(kept) and len(suspects):
        of_kept, of_suspects = np.hsplit(triangle, [len(kept)])
        null[rest[kept]] = -linalg.solve_triangular(of_kept, of_suspects)
    null /= lengths[:, None]
    null[design.eliminated] = -elimination.level_means @ null[rest]
    terms = np.abs(null) * lengths[:, None]
    terms /= terms.max(axis=0)
    is_doubtful = (terms >= _ROUNDING_OF_TERM) & (terms < _CLEAR_TERM)
    if is_doubtful.any():
        return None
    return np.where(terms < _ROUNDING_OF_TERM, 0.0, null)


def _are_null(design: Design, problem: Problem, weights: RowWeights, null: Floats, lengths: Floats) -> bool:
    """Whether X times a random sum of the vectors is only rounding, as it is just when each of them is null."""
    if not null.size:
        return True
    shares = np.random.default_rng(0).uniform(1, 2, null.shape[1])
    x_times_sum = design.times(null @ (shares / (lengths @ np.abs(null))))
    squared_length = problem.blocks.reduce(lambda block: weights(block) @ np.square(x_times_sum(block)["mean"]))
    return bool(np.sqrt(squared_length) < _ROUNDING_OF_CANCELLED * np.linalg.norm(shares))


def _null_vectors(triangle: Floats, lengths: Floats, tolerance: float) -> Floats:
    """One for each column that depends on those before it. The QR's diagonal is what is new in each column."""
    whole_triangle = triangle
    width = len(triangle)
    kept = list(range(width))
    vectors: list[Floats] = []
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
    if vectors and kept:
        inverse_triangle, _ = lapack.dtrtri(triangle[: len(kept)])
        sensitivities = np.zeros(width)
        sensitivities[kept] = np.linalg.norm(np.triu(inverse_triangle), axis=1)
        vectors = [_without_noise(vector, whole_triangle, lengths, sensitivities) for vector in vectors]
    return np.array(vectors).reshape(len(vectors), width).T


def _without_noise(vector: Floats, triangle: Floats, lengths: Floats, sensitivities: Floats) -> Floats:
    """Nearly collinear columns, such as a year and its square, pick up large terms of rounding that cancel.

    `sensitivities` says how far an error of length 1 can move each weight. It is 0 for the aliased columns.
    """
    terms = np.abs(vector) * lengths
    is_noise = np.abs(vector) < _ROUNDING_OF_QR * terms.sum() * sensitivities
    if terms[is_noise].max(initial=0) < _ROUNDING_OF_TERM * terms.max():
        return vector
    cleared = np.where(sensitivities == 0, vector, 0.0)
    used = np.flatnonzero(~is_noise & (sensitivities > 0))
    cleared[used] = -np.linalg.lstsq(triangle[:, used] / lengths[used], triangle @ cleared)[0] / lengths[used]
    return cleared


def _blaming_last_columns(null: Floats, lengths: Floats) -> Dependence:
    """Gaussian elimination from the last column back, so that each null vector names the last in its dependence.

    They were found with the eliminated columns first, or the largest pivots, and so may blame an earlier column.
    """
    vectors = np.ascontiguousarray(null.T * lengths)  # each entry is now the size of a term, whatever its unit
    aliased = np.zeros(len(vectors), np.intp)
    is_waiting = np.ones(len(vectors), bool)
    last_columns = _last_columns(vectors)
    while is_waiting.any():
        last_column = last_columns[is_waiting].max()
        candidates = np.flatnonzero(is_waiting & (last_columns == last_column))
        shares = np.abs(vectors[candidates, last_column]) / np.abs(vectors[candidates]).max(axis=1)
        chosen = candidates[shares.argmax()]
        is_waiting[chosen] = False
        aliased[chosen] = last_column
        vectors[chosen] /= vectors[chosen, last_column]
        others = np.setdiff1d(np.flatnonzero(vectors[:, last_column]), chosen, assume_unique=True)
        vectors[others] -= np.outer(vectors[others, last_column], vectors[chosen])
        changed = others[is_waiting[others]]
        last_columns[changed] = _last_columns(vectors[changed])
    sizes = np.abs(vectors)
    vectors[sizes < _ROUNDING_OF_TERM * sizes.max(axis=1, keepdims=True)] = 0
    return Dependence(aliased, sparse.csc_array(vectors.T / lengths[:, None] * lengths[aliased]))


def _last_columns(vectors: Floats) -> Integers:
    """The last that takes part in each."""
    sizes = np.abs(vectors)
    takes_part = sizes > _TAKES_PART * sizes.max(axis=1, keepdims=True)
    return vectors.shape[1] - 1 - takes_part[:, ::-1].argmax(axis=1)
