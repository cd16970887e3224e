"""The R of a QR decomposition of the weighted X, merged over blocks. Unlike X'WX it does not square the condition."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from poisreg.arrays import DenseOrSparse, Floats, Integers, as_dense, merged_triangle
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import NO_COLUMNS, Design
from poisreg.engine.inverse import invert

RowWeights = Callable[[Block], Floats]

# Wide designs get blocks of about four times their width, or merging the triangles would cost more than making them.
_ENTRIES_FOR_WIDE_BLOCKS = 2**17


class CentredQr(NamedTuple):
    """The QR of some columns, once their regressions on the others are taken out."""

    centring: Floats  # X @ centring are those residuals
    triangle: Floats


def cross_product(design: Design, blocks: Blocks, weights: RowWeights) -> DenseOrSparse:
    """X'WX for a design of one predictor."""
    return design.information(blocks.reduce(lambda block: design.cross(block, {("mean", "mean"): weights(block)})))


def pivoted_cholesky(product: Floats, lengths: Floats, least_pivot: float) -> tuple[Integers, Integers, Floats]:
    """Takes the column with the largest new share of its squared length, until none has more than `least_pivot`.

    Returns the columns that were taken, the others, and the rows of the triangle for columns of length 1 in that order.
    """
    shares = product / lengths / lengths[:, None]
    if shares.diagonal().max(initial=0) <= least_pivot:  # LAPACK would take the first pivot however small
        return NO_COLUMNS, np.arange(len(shares)), shares[:0]
    triangle, order, rank, _ = lapack.dpstrf(shares, tol=least_pivot)
    taken, others = np.split(order - 1, [rank])  # LAPACK counts from 1
    return taken, others, triangle[:rank]


def _products_with(design: Design, blocks: Blocks, weights: RowWeights, combinations: Floats) -> Floats:
    """X'W(X combinations), from the rows, where the combinations cancel before they are squared."""
    expanded = design.expand(combinations)["mean"]

    def sums_in(block: Block) -> Floats:
        return block.transposed_times_matrix(block.times(expanded) * weights(block)[:, None])

    return design.codings["mean"].T @ blocks.reduce(sums_in, width=combinations.shape[1])


def _centring(design: Design, blocks: Blocks, weights: RowWeights, product: DenseOrSparse, columns: Integers) -> Floats:
    """X times this are `columns`, less their regressions on the others. For one factor those are means by level."""
    centring = np.zeros((design.size, len(columns)))
    centring[columns, np.arange(len(columns))] = 1
    others = np.delete(design.columns, columns)
    if len(columns) and len(others):
        inverse = invert(product[others][:, others], design.select(others)).embedded(others, design.size)
        centring -= inverse.times(as_dense(product[:, columns]))
        centring -= inverse.times(_products_with(design, blocks, weights, centring))  # takes out the rounding
    return centring


def centred_qr(
    design: Design, blocks: Blocks, weights: RowWeights, product: DenseOrSparse, columns: Integers
) -> CentredQr:
    """`product` is the `cross_product` under the same weights. The columns besides `columns` must be of full rank."""
    width = len(columns)
    centring = _centring(design, blocks, weights, product, columns)
    expanded = design.expand(centring)["mean"]

    def triangle_of(block: Block) -> Floats:
        return merged_triangle(block.times(expanded) * np.sqrt(weights(block))[:, None])

    block_width = min(width, _ENTRIES_FOR_WIDE_BLOCKS // max(width, 1) + 1)
    triangle = blocks.reduce(triangle_of, merge=merged_triangle, width=block_width)
    missing_rows = np.zeros((width - len(triangle), width))  # of a design with fewer rows than columns
    return CentredQr(centring, np.vstack([triangle, missing_rows]))
