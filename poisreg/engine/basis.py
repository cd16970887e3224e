"""Orthonormal coordinates, in which the normal equations of an ill-conditioned design are safe."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import NO_COLUMNS, Design, compact
from poisreg.design.layout import Indicators, Layout
from poisreg.design.level_blocks import NO_LEVEL, LevelBlocks
from poisreg.engine.inverse import Inverse
from poisreg.engine.problem import Problem, TermsOf
from poisreg.engine.qr import RowWeights, centred_qr, cross_product
from poisreg.engine.within_levels import LevelRoot
from poisreg.predictors import Predictor

_LEAST_WEIGHT = 1e-200  # keeps a row that counts in the QR, even where its working weight has underflowed
_LEAST_PIVOT = 1e-15  # beside its column's length; weights that all but vanish can leave pure rounding, or 0
# A unit column that is made of terms this large keeps 7 digits in double precision, so it is summed in a longer type.
_CANCELS_TOO_MUCH = 1e9


@dataclass(frozen=True, eq=False)
class Basis:
    """The diagonal block needs no basis. It stays as it is, and comes first among the new coordinates.

    Level blocks get a basis for each level, and their coordinates keep the order of the columns.
    """

    design: Design  # in the new coordinates
    expanded: Floats  # Z @ expanded are the new numeric columns, and then any for each level
    to_coefficients: sparse.csr_array  # from the new coordinates
    information_diagonal: Floats  # that of the original columns, when the basis was made
    level_blocks: LevelBlocks | None = None  # of the original design

    @property
    def width(self) -> int:
        return int(self.expanded.shape[1])

    def applied_to(self, block: Block) -> Block:
        numeric = block.times(self.expanded).astype(float, copy=False).T
        if not self.level_blocks:
            return replace(block, layout=self.design.layout, numeric=numeric)
        numeric, by_level = np.split(numeric, [self.design.layout.numeric_width])
        codes = [self.level_blocks.levels_of_rows(block)]
        return replace(block, layout=self.design.layout, numeric=numeric, codes=codes, multipliers=by_level)

    def inverse_for_coefficients(self, inverse: Inverse) -> Inverse:
        back = self.to_coefficients
        root = back @ inverse.root
        if by_level := inverse.by_level:
            return replace(inverse, of_levels=replace(by_level, packed=back @ by_level.packed), root=root)
        return replace(inverse, of_levels=back @ inverse.diagonal, root=root)


def orthonormal_basis(problem: Problem, design: Design, beta: Floats, terms: TermsOf) -> Basis:
    """For a design of full rank: the basis in which each predictor's information at `beta` is the identity."""
    predictors = problem.predictors(beta)

    def weights(name: Predictor, block: Block) -> Floats:
        information = terms(block, predictors(block)).information[name, name]
        return np.abs(information) + _LEAST_WEIGHT * problem.counted_indicator(block, name)

    parts = {
        name: _orthonormalising(design.alone(name), problem.blocks, partial(weights, name))
        for name in design.predictors
    }
    information_diagonal = np.concatenate([part.squared_lengths for part in parts.values()])
    columns = [design.codings[name] @ part.shared for name, part in parts.items()]
    if design.level_blocks:
        columns += [design.codings[name] @ part.by_level for name, part in parts.items()]
        to_coefficients = sparse.block_diag([_as_square(part) for part in parts.values()], format="csr")
        in_basis = _design_with_levels(design.level_blocks, parts)
    else:
        unchanged = sparse.eye_array(design.size, format="csc")[:, design.diagonal_block]
        all_bases = sparse.block_diag([sparse.csr_array(part.shared) for part in parts.values()], format="csr")
        to_coefficients = sparse.hstack([unchanged, all_bases], format="csr")
        in_basis = _design_in_basis(design, {name: part.shared.shape[1] for name, part in parts.items()})

    expanded = np.hstack(columns)
    term_sizes = abs(to_coefficients).T @ np.sqrt(information_diagonal)
    if term_sizes[len(design.diagonal_block) :].max(initial=0) > _CANCELS_TOO_MUCH:
        expanded = expanded.astype(np.longdouble)
    return Basis(in_basis, expanded, to_coefficients, information_diagonal, design.level_blocks)


class _PredictorBasis(NamedTuple):
    """One predictor's weighted X times either matrix has orthonormal columns."""

    shared: Floats  # a column for each of X's that is not eliminated, orthogonal to those that are
    by_level: Floats  # a column for each slot of any level blocks, orthonormal within each level
    level_blocks: LevelBlocks | None
    squared_lengths: Floats  # diag(X'WX)


def _orthonormalising(design: Design, blocks: Blocks, weights: RowWeights) -> _PredictorBasis:
    product = cross_product(design, blocks, weights)
    squared_lengths = product.diagonal()
    rest, shared, triangle = centred_qr(design, blocks, weights, product)
    if len(rest):
        pivots = triangle.diagonal()
        least_pivots = _LEAST_PIVOT * np.sqrt(squared_lengths[rest])
        np.fill_diagonal(triangle, np.copysign(np.maximum(abs(pivots), least_pivots), pivots))
        shared = linalg.solve_triangular(triangle, shared.T, trans="T", check_finite=False).T
    level_blocks = design.level_blocks
    by_level = LevelRoot.of(product, level_blocks).packed if level_blocks else np.empty((design.size, 0))
    return _PredictorBasis(shared, by_level, level_blocks, squared_lengths)


def _as_square(part: _PredictorBasis) -> sparse.csr_array:
    """From one predictor's new coordinates to its coefficients."""
    shared = sparse.csr_array(part.shared)
    if not part.level_blocks:
        return shared
    is_shared = part.level_blocks.level_of_column == NO_LEVEL
    in_place = shared @ sparse.eye_array(len(is_shared), format="csr")[is_shared]
    return sparse.csr_array(in_place + part.level_blocks.unpacked(part.by_level))


def _design_with_levels(level_blocks: LevelBlocks, parts: dict[Predictor, _PredictorBasis]) -> Design:
    """Z has the shared columns as numbers, and for each slot a run of the levels' indicators times a multiplier."""
    levels = level_blocks.levels
    width = sum(part.shared.shape[1] for part in parts.values())
    slots = sum(part.by_level.shape[1] for part in parts.values())
    layout = Layout(width, (levels,), tuple(Indicators(0, slot) for slot in range(slots)))
    identity = sparse.eye_array(layout.width, format="csc")
    codings = {}
    first_number = 0
    first_indicator = width
    for name, part in parts.items():
        in_z = np.full(len(part.shared), -1)  # the column of Z that each coordinate is
        if part.level_blocks:
            level, slot = part.level_blocks.places
            in_z[part.level_blocks.columns] = first_indicator + slot * levels + level
        in_z[in_z < 0] = first_number + np.arange(part.shared.shape[1])
        codings[name] = compact(identity[:, in_z])
        first_number += part.shared.shape[1]
        first_indicator += part.by_level.shape[1] * levels
    by_level = replace(level_blocks, group=0, level_of_cell=np.arange(levels))
    return Design(layout, codings, np.empty(0), NO_COLUMNS, level_blocks=by_level)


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
