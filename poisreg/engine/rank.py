"""Aliased columns, found in column order as R finds them, from a QR merged over blocks."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import NO_COLUMNS, Design
from poisreg.engine.inverse import WELL_CONDITIONED, eliminate, invert
from poisreg.engine.problem import Problem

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


def null_space(problem: Problem, columns: np.ndarray) -> Dependence:
    """What is aliased among `columns`. That rests on which rows count, never on their working weights."""
    size = problem.design.size
    aliased, nulls = [NO_COLUMNS], [sparse.csc_array((size, 0))]
    for which in range(len(problem.design.maps)):
        while True:
            design = problem.design.select(columns)
            found = _some_aliased(design.predictor(which), problem, partial(problem.counted_rows, which=which))
            if not len(found.aliased):
                break
            own = columns[design.spans[which]]
            aliased.append(own[found.aliased])
            nulls.append(_embedded(found.null, own, size))
            columns = np.setdiff1d(columns, aliased[-1])
    return Dependence(np.concatenate(aliased), sparse.hstack(nulls, format="csc"))


def _embedded(matrix: sparse.csc_array, rows: np.ndarray, height: int) -> sparse.csc_array:
    return sparse.csc_array((matrix.data, rows[matrix.indices], matrix.indptr), shape=(height, matrix.shape[1]))


def _gram(design: Design, blocks: Blocks, weigh: Weigh) -> Any:
    return design.information(blocks.reduce(lambda block: design.cross(block, [[weigh(block)]])))


def _swept_qr(design: Design, blocks: Blocks, weigh: Weigh, gram: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns outside the diagonal block, the matrix that sweeps that block out of them, and their R."""
    rest, means, _ = eliminate(gram, design.diagonal)
    swept = np.zeros((design.size, len(rest)))
    swept[rest, np.arange(len(rest))], swept[design.diagonal] = 1, -means
    return rest, swept, _merged_qr(design.raw(swept)[0], blocks, weigh)


def _some_aliased(design: Design, problem: Problem, weigh: Weigh) -> Dependence:
    gram = _gram(design, problem.blocks, weigh)
    lengths = np.sqrt(gram.diagonal())
    empty = np.flatnonzero(lengths == 0)
    if not len(empty) and invert(gram, design.diagonal).condition > WELL_CONDITIONED:
        rest, swept, triangle = _swept_qr(design, problem.blocks, weigh, gram)
        if (null := swept @ _null_vectors(triangle, lengths[rest], problem.tolerance)).size:
            return _blaming_last_columns(null, lengths)
    return Dependence(empty, sparse.eye_array(design.size, format="csc")[:, empty])


def orthonormal_basis(design: Design, blocks: Blocks, weigh: Weigh) -> tuple[np.ndarray, np.ndarray]:
    """For one predictor of full rank: B such that the weighted X @ B is orthonormal, and the columns' lengths.

    X @ B is orthogonal to the diagonal block too, which needs no basis.
    """
    gram = _gram(design, blocks, weigh)
    lengths = np.sqrt(gram.diagonal())
    rest, swept, triangle = _swept_qr(design, blocks, weigh, gram)
    if not len(rest):
        return swept, lengths
    # Weights that all but vanish can leave a pivot of pure rounding, or none.
    np.fill_diagonal(
        triangle, np.copysign(np.maximum(abs(triangle.diagonal()), 1e-15 * lengths[rest]), triangle.diagonal())
    )
    return linalg.solve_triangular(triangle, swept.T, trans="T", check_finite=False).T, lengths


def _merged_qr(raw: np.ndarray, blocks: Blocks, weigh: Weigh) -> np.ndarray:
    width = raw.shape[1]

    def triangle(*stacked: np.ndarray) -> np.ndarray:
        return np.asarray(np.linalg.qr(np.vstack(stacked), mode="r"))

    def visit(block: Block) -> np.ndarray:
        return triangle(block.times(raw) * np.sqrt(weigh(block))[:, None])

    # Wide designs get blocks of several times their width, or merging would cost more than the blocks.
    found = blocks.reduce(visit, merge=triangle, width=min(width, 2**17 // max(width, 1) + 1))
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
