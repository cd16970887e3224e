"""Orthonormal coordinates, in which the normal equations of an ill-conditioned design are safe."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import Design, compact
from poisreg.design.layout import Layout
from poisreg.engine.inverse import Inverse
from poisreg.engine.problem import Problem, TermsOf
from poisreg.engine.qr import RowWeights, centred_qr, cross_product
from poisreg.predictors import Predictor

_LEAST_WEIGHT = 1e-200  # keeps a row that counts in the QR, even where its working weight has underflowed
_LEAST_PIVOT = 1e-15  # beside its column's length; weights that all but vanish can leave pure rounding, or 0
# A unit column that is made of terms this large keeps 7 digits in double precision, so it is summed in a longer type.
_CANCELS_TOO_MUCH = 1e9


@dataclass(frozen=True, eq=False)
class Basis:
    """The diagonal block needs no basis. It stays as it is, and comes first among the new coordinates."""

    design: Design  # in the new coordinates
    expanded: Floats  # Z @ expanded are the new numeric columns
    to_coefficients: sparse.csr_array  # from the new coordinates
    information_diagonal: Floats  # that of the original columns, when the basis was made

    @property
    def width(self) -> int:
        return int(self.expanded.shape[1])

    def applied_to(self, block: Block) -> Block:
        numeric = block.times(self.expanded).astype(float, copy=False).T
        return replace(block, layout=self.design.layout, numeric=numeric)

    def inverse_for_coefficients(self, inverse: Inverse) -> Inverse:
        back = self.to_coefficients
        return replace(inverse, diagonal=back @ inverse.diagonal, root=back @ inverse.root)


def orthonormal_basis(problem: Problem, design: Design, beta: Floats, terms: TermsOf) -> Basis:
    """For a design of full rank: the basis in which each predictor's information at `beta` is the identity."""
    predictors = problem.predictors(beta)

    def weights(name: Predictor, block: Block) -> Floats:
        information = terms(block, predictors(block)).information[name, name]
        return np.abs(information) + _LEAST_WEIGHT * problem.counted_indicator(block, name)

    bases = {}
    squared_lengths = []
    for name in design.predictors:
        bases[name], squares = _orthonormalising(design.alone(name), problem.blocks, partial(weights, name))
        squared_lengths.append(squares)
    information_diagonal = np.concatenate(squared_lengths)

    all_bases = sparse.block_diag([sparse.csr_array(basis) for basis in bases.values()], format="csr")
    expanded = np.hstack([design.codings[name] @ basis for name, basis in bases.items()])
    if (abs(all_bases).T @ np.sqrt(information_diagonal)).max(initial=0) > _CANCELS_TOO_MUCH:
        expanded = expanded.astype(np.longdouble)
    unchanged = sparse.eye_array(design.size, format="csc")[:, design.diagonal_block]
    to_coefficients = sparse.hstack([unchanged, all_bases], format="csr")
    widths = {name: basis.shape[1] for name, basis in bases.items()}
    return Basis(_design_in_basis(design, widths), expanded, to_coefficients, information_diagonal)


def _orthonormalising(design: Design, blocks: Blocks, weights: RowWeights) -> tuple[Floats, Floats]:
    """B such that the weighted X @ B is orthonormal, and orthogonal to the diagonal block; and diag(X'WX)."""
    product = cross_product(design, blocks, weights)
    squared_lengths = product.diagonal()
    rest, centring, triangle = centred_qr(design, blocks, weights, product)
    if not len(rest):
        return centring, squared_lengths
    pivots = triangle.diagonal()
    least_pivots = _LEAST_PIVOT * np.sqrt(squared_lengths[rest])
    np.fill_diagonal(triangle, np.copysign(np.maximum(abs(pivots), least_pivots), pivots))
    return linalg.solve_triangular(triangle, centring.T, trans="T", check_finite=False).T, squared_lengths


def _design_in_basis(design: Design, widths: dict[Predictor, int]) -> Design:
    """Each predictor takes its own new numeric columns. The codes stay only if the diagonal block needs them."""
    width = sum(widths.values())
    has_block = len(design.diagonal_block) > 0
    layout = replace(design.layout, numeric_width=width) if has_block else Layout(width)
    identity = sparse.eye_array(layout.width, format="csc")
    codings = {}
    start = 0
    for name, predictor_width in widths.items():
        codings[name] = identity[:, start : start + predictor_width]
        start += predictor_width
    if has_block:
        # The block's columns are made of Z's indicators alone, and those come after the numeric columns.
        block_coding = design.codings["mean"][:, design.diagonal_block]
        on_indicators = sparse.csc_array(block_coding[design.layout.numeric_width :])
        for_block = sparse.csc_array(identity[:, width:] @ on_indicators)
        codings["mean"] = sparse.hstack([for_block, codings["mean"]], format="csc")
    compacted = {name: compact(coding) for name, coding in codings.items()}
    return Design(layout, compacted, design.ones, np.arange(len(design.diagonal_block)))
