"""The R of a QR decomposition of the weighted X, merged over blocks. Unlike X'WX it does not square the condition."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poisreg.arrays import DenseOrSparse, Floats, Integers, merged_triangle
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import Design
from poisreg.engine.inverse import Elimination, eliminate

RowWeights = Callable[[Block], Floats]

# Wide designs get blocks of about four times their width, or merging the triangles would cost more than making them.
_ENTRIES_FOR_WIDE_BLOCKS = 2**17


class CentredQr(NamedTuple):
    """The QR of the columns that are not eliminated, once their means by level are taken out."""

    rest: Integers  # those columns
    centring: Floats  # X @ centring are the centred columns
    triangle: Floats


def cross_product(design: Design, blocks: Blocks, weights: RowWeights) -> DenseOrSparse:
    """X'WX for a design of one predictor."""
    return design.information(blocks.reduce(lambda block: design.cross(block, {("mean", "mean"): weights(block)})))


def centring_of(design: Design, elimination: Elimination) -> Floats:
    """X times this are the remaining columns, less their means by level."""
    width = len(elimination.rest)
    centring = np.zeros((design.size, width))
    centring[elimination.rest, np.arange(width)] = 1
    centring[design.eliminated] = -elimination.level_means
    return centring


def _products_with(design: Design, blocks: Blocks, weights: RowWeights, combinations: Floats) -> Floats:
    """X'W(X combinations), from the rows, where the combinations cancel before they are squared."""
    expanded = design.expand(combinations)["mean"]

    def sums_in(block: Block) -> Floats:
        return block.transposed_times_matrix(block.times(expanded) * weights(block)[:, None])

    return design.codings["mean"].T @ blocks.reduce(sums_in, width=combinations.shape[1])


def centred_qr(design: Design, blocks: Blocks, weights: RowWeights, product: DenseOrSparse) -> CentredQr:
    """`product` is the `cross_product` under the same weights, and gives the means by level."""
    elimination = eliminate(product, design)
    rest = elimination.rest
    width = len(rest)
    centring = centring_of(design, elimination)
    if elimination.by_level and width:
        # Means are exact, but a regression on several columns of a level may need its rounding taken out.
        centring -= elimination.by_level.times(_products_with(design, blocks, weights, centring))
    expanded = design.expand(centring)["mean"]

    def triangle_of(block: Block) -> Floats:
        return merged_triangle(block.times(expanded) * np.sqrt(weights(block))[:, None])

    block_width = min(width, _ENTRIES_FOR_WIDE_BLOCKS // max(width, 1) + 1)
    triangle = blocks.reduce(triangle_of, merge=merged_triangle, width=block_width)
    missing_rows = np.zeros((width - len(triangle), width))  # of a design with fewer rows than columns
    return CentredQr(rest, centring, np.vstack([triangle, missing_rows]))
