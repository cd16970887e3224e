"""Aliased columns, found in column order as R finds them, from a QR merged over blocks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from poisreg.design.block import Block
from poisreg.design.design import NO_COLUMNS, Design
from poisreg.design.source import Source
from poisreg.engine.inverse import WELL_CONDITIONED, eliminate, invert

Weigh = Callable[[Block], np.ndarray]

# A column is aliased if what is new in it is this small beside its length ...
_BESIDE_LENGTH = 1e-12
# ... or beside the columns that cancel to leave it, which is rounding noise.
_BESIDE_CANCELLED = 1e-13
_SHIFTED = 0.1  # a column's spread about the first column, beside its length
_SUSPECT = 1e-6
_NEGLIGIBLE = 1e-8


class Dependence(NamedTuple):
    aliased: np.ndarray
    # X @ null = 0. Each of its columns has a 1 at one aliased column and a 0 at the others.
    null: sparse.csc_array
    lengths: np.ndarray = NO_COLUMNS  # of the weighted columns
    # With nothing aliased: X @ basis is orthonormal, and orthogonal to the diagonal block.
    basis: np.ndarray | None = None


def null_space(design: Design, source: Source, weigh: Weigh, tolerance: float) -> Dependence:
    """All that is aliased in one predictor's design under the given row weights."""
    columns, aliased, nulls = design.columns, [NO_COLUMNS], [sparse.csc_array((design.size, 0))]
    while len((found := examine(design.select(columns), source, weigh, tolerance, False)).aliased):
        aliased.append(columns[found.aliased])
        nulls.append(embedded(found.null, columns, design.size))
        columns = np.delete(columns, found.aliased)
    return Dependence(np.concatenate(aliased), sparse.hstack(nulls, format="csc"))


def embedded(matrix: sparse.csc_array, rows: np.ndarray, height: int) -> sparse.csc_array:
    return sparse.csc_array((matrix.data, rows[matrix.indices], matrix.indptr), shape=(height, matrix.shape[1]))


def examine(design: Design, source: Source, weigh: Weigh, tolerance: float, need_basis: bool) -> Dependence:
    """Some aliased columns of one predictor's design, if there are any; else a basis, where one is needed."""
    gram = design.information(source.reduce(lambda block: design.cross(block, [[weigh(block)]])))
    lengths = np.sqrt(gram.diagonal())
    empty = np.flatnonzero(lengths == 0)
    identity = sparse.eye_array(design.size, format="csc")
    if len(empty) or not (need_basis or invert(gram, design.diagonal).condition > WELL_CONDITIONED):
        return Dependence(empty, identity[:, empty])
    # The diagonal block is swept out first, so that the QR is only as wide as the other columns.
    rest, means, _ = eliminate(gram, design.diagonal)
    swept = identity[:, rest].toarray()
    swept[design.diagonal] = -means
    triangle = _merged_qr(design.raw(swept)[0], source, weigh)
    null = swept @ _null_vectors(triangle, lengths[rest], tolerance)
    if null.size:
        return _blaming_last_columns(null, lengths)
    basis = linalg.solve_triangular(triangle, swept.T, trans="T").T if len(rest) else swept
    return Dependence(NO_COLUMNS, identity[:, :0], lengths, basis)


def _merged_qr(raw: np.ndarray, source: Source, weigh: Weigh) -> np.ndarray:
    width = raw.shape[1]

    def triangle(*stacked: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.qr(np.vstack(stacked), mode="r"))

    def visit(block: Block) -> np.ndarray:
        return triangle(block.times(raw) * np.sqrt(weigh(block))[:, None])

    # Wide designs get blocks of several times their width, or merging would cost more than the blocks.
    found = source.reduce(visit, merge=triangle, width=min(width, 2**17 // max(width, 1) + 1))
    return np.vstack([found, np.zeros((width - len(found), width))])


def _null_vectors(triangle: np.ndarray, lengths: np.ndarray, tolerance: float) -> np.ndarray:
    """One for each column that depends on those before it."""
    width = len(triangle)
    kept, vectors, place = list(range(width)), [], 0
    while place < len(kept):
        new, length = abs(triangle[place, place]), lengths[kept[place]]
        if new <= _SUSPECT * length:
            vector = np.zeros(width)
            vector[kept[place]] = 1
            if place:
                vector[kept[:place]] = -linalg.solve_triangular(triangle[:place, :place], triangle[:place, place])
            # R's tolerance would also drop a column that is merely far from its origin, such as a year's cube.
            is_shifted = np.linalg.norm(triangle[1 : place + 1, place]) < _SHIFTED * length
            share = _BESIDE_LENGTH if is_shifted else tolerance
            if new <= max(share * length, _BESIDE_CANCELLED * abs(vector) @ lengths):
                vectors.append(vector)
                del kept[place]
                triangle = linalg.qr_delete(np.eye(width), triangle, place, which="col", check_finite=False)[1]
                continue
        place += 1
    return np.array(vectors).reshape(len(vectors), width).T


def _blaming_last_columns(null: np.ndarray, lengths: np.ndarray) -> Dependence:
    """Reduce the null vectors from the bottom up, so that each names the last column in its dependence."""
    vectors = (null * lengths[:, None]).T
    waiting, aliased = list(range(len(vectors))), np.zeros(len(vectors), np.intp)
    while waiting:
        sizes = np.abs(vectors[waiting])
        sizes /= sizes.max(axis=1, keepdims=True)
        last = np.flatnonzero(sizes.max(axis=0) > _NEGLIGIBLE)[-1]
        chosen = waiting.pop(int(sizes[:, last].argmax()))
        pivot = vectors[chosen] / vectors[chosen, last]
        vectors -= np.outer(vectors[:, last], pivot)
        vectors[chosen], aliased[chosen] = pivot, last
    sizes = np.abs(vectors)
    vectors[sizes < 1e-3 * _NEGLIGIBLE * sizes.max(axis=1, keepdims=True)] = 0
    return Dependence(aliased, sparse.csc_array(vectors.T / lengths[:, None] * lengths[aliased]))
