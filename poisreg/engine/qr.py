"""The R of a QR decomposition of the weighted X, merged over blocks. Unlike X'WX it does not square the condition."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poisreg.arrays import DenseOrSparse, Floats, Integers, merged_triangle
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import Design
from poisreg.engine.inverse import eliminate

RowWeights = Callable[[Block], Floats]

# Wide designs get blocks of about four times their width, or merging the triangles would cost more than making them.
_ENTRIES_FOR_WIDE_BLOCKS = 2**17


class CentredQr(NamedTuple):
    """The QR of the columns outside the diagonal block, once their means by its levels are taken out."""

    rest: Integers  # those columns
    centring: Floats  # X @ centring are the centred columns
    triangle: Floats


def cross_product(design: Design, blocks: Blocks, weights: RowWeights) -> DenseOrSparse:
    """X'WX for a design of one predictor."""
    return design.information(blocks.reduce(lambda block: design.cross(block, {("mean", "mean"): weights(block)})))


def centred_qr(design: Design, blocks: Blocks, weights: RowWeights, product: DenseOrSparse) -> CentredQr:
    """`product` is the `cross_product` under the same weights, and gives the means by level."""
    rest, level_means, _ = eliminate(product, design.diagonal_block)
    width = len(rest)
    centring = np.zeros((design.size, width))
    centring[rest, np.arange(width)] = 1
    centring[design.diagonal_block] = -level_means
    expanded = design.expand(centring)["mean"]

    def triangle_of(block: Block) -> Floats:
        return merged_triangle(block.times(expanded) * np.sqrt(weights(block))[:, None])

    block_width = min(width, _ENTRIES_FOR_WIDE_BLOCKS // max(width, 1) + 1)
    triangle = blocks.reduce(triangle_of, merge=merged_triangle, width=block_width)
    missing_rows = np.zeros((width - len(triangle), width))  # of a design with fewer rows than columns
    return CentredQr(rest, centring, np.vstack([triangle, missing_rows]))
