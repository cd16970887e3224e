"""Other coordinates, in which the normal equations of an ill-conditioned design are safe.

Some columns are replaced by orthonormal combinations, which are worked out in each row. Most columns of factors need
none of that and are kept, so a pass stays as cheap as their sums by code. If a reference level's weight vanishes,
for instance, only the intercept gives way, to the intercept less all the other levels.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask, Sparse, as_dense
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import Design, compact
from poisreg.design.layout import Indicators, Layout
from poisreg.design.level_blocks import LevelBlocks
from poisreg.engine.inverse import Inverse, eliminate
from poisreg.engine.problem import Problem, TermsOf
from poisreg.engine.qr import RowWeights, centred_qr, cross_product, pivoted_cholesky
from poisreg.engine.within_levels import LevelRoot
from poisreg.predictors import Predictor

_LEAST_WEIGHT = 1e-200  # keeps a row that counts in the QR, even where its working weight has underflowed
_LEAST_PIVOT = 1e-15  # beside its column's length; weights that all but vanish can leave pure rounding, or 0
# A unit column that is made of terms this large keeps 7 digits in double precision, so it is summed in a longer type.
_CANCELS_TOO_MUCH = 1e9
# A column is kept if this share of its squared length is orthogonal to the other kept ones. The normal equations then
# lose 4 digits, half of those that can be spared.
_LEAST_NEW_IF_KEPT = 1e-4
_MANY_FACTOR_COLUMNS = 48  # with fewer it costs little to replace them all


@dataclass(frozen=True, eq=False)
class Basis:
    """Each new coordinate stands in the place of a column, which it keeps or replaces."""

    design: Design  # in the new coordinates
    expanded: Floats  # Z @ expanded are the new numeric columns, and then the multipliers for any level blocks
    to_coefficients: sparse.csr_array  # from the new coordinates
    information_diagonal: Floats  # that of the original columns, when the basis was made
    is_replaced: Mask  # those coordinates had an information of 1 then

    @property
    def width(self) -> int:
        return int(self.expanded.shape[1])

    def applied_to(self, block: Block) -> Block:
        layout = self.design.layout
        new_columns = block.times(self.expanded).astype(float, copy=False).T
        numeric, by_level = np.split(new_columns, [layout.numeric_width])
        return replace(block, layout=layout, numeric=numeric, multipliers=np.vstack([by_level, block.multipliers]))

    def inverse_for_coefficients(self, inverse: Inverse) -> Inverse:
        back = self.to_coefficients
        root = back @ inverse.root
        if by_level := inverse.by_level:
            return replace(inverse, of_levels=replace(by_level, packed=back @ by_level.packed), root=root)
        return replace(inverse, root=root)


def orthonormal_basis(problem: Problem, design: Design, beta: Floats, terms: TermsOf) -> Basis:
    """For a design of full rank: a basis in which each predictor's information at `beta` is well-conditioned."""
    predictors = problem.predictors(beta)

    def weights(name: Predictor, block: Block) -> Floats:
        information = terms(block, predictors(block)).information[name, name]
        return np.abs(information) + _LEAST_WEIGHT * problem.counted_indicator(block, name)

    parts = {
        name: _orthonormalising(design.alone(name), problem.blocks, partial(weights, name))
        for name in design.predictors
    }
    information_diagonal = np.concatenate([part.squared_lengths for part in parts.values()])
    is_replaced = np.concatenate([part.is_replaced for part in parts.values()])
    to_coefficients = _block_diagonal(part.to_coefficients() for part in parts.values())

    numbers = [design.codings[name] @ part.combinations for name, part in parts.items()]
    multipliers = [design.codings[name] @ part.by_level for name, part in parts.items()]
    expanded = np.hstack(numbers + multipliers)
    term_sizes = abs(to_coefficients).T @ np.sqrt(information_diagonal)
    if term_sizes[is_replaced].max(initial=0) > _CANCELS_TOO_MUCH:
        expanded = expanded.astype(np.longdouble)
    return Basis(
        _design_in_basis(design, parts, is_replaced), expanded, to_coefficients, information_diagonal, is_replaced
    )


class _PredictorBasis(NamedTuple):
    """One predictor's weighted X times `combinations` or `by_level` has orthonormal columns."""

    columns: Integers  # those that `combinations` replace
    combinations: Floats  # orthogonal to all the other columns
    level_blocks: LevelBlocks | None  # if `by_level` replaces their columns
    by_level: Floats  # a column for each of their slots, orthonormal within each level
    squared_lengths: Floats  # diag(X'WX)

    @property
    def is_replaced(self) -> Mask:
        is_replaced = np.zeros(len(self.squared_lengths), bool)
        is_replaced[self.columns] = True
        if self.level_blocks:
            is_replaced[self.level_blocks.columns] = True
        return is_replaced

    def places(self) -> sparse.csr_array:
        """A row for each combination, with a 1 at the column that it replaces."""
        return sparse.eye_array(len(self.squared_lengths), format="csr")[self.columns]

    def to_coefficients(self) -> sparse.csr_array:
        matrix = sparse.diags_array(1.0 * ~self.is_replaced) + sparse.csr_array(self.combinations) @ self.places()
        if self.level_blocks:
            matrix += self.level_blocks.unpacked(self.by_level)
        return sparse.csr_array(matrix)


def _orthonormalising(design: Design, blocks: Blocks, weights: RowWeights) -> _PredictorBasis:
    product = cross_product(design, blocks, weights)
    squared_lengths = product.diagonal()
    columns = _columns_to_replace(design, product)
    combinations, triangle = centred_qr(design, blocks, weights, product, columns)
    if len(columns):
        pivots = triangle.diagonal()
        least_pivots = _LEAST_PIVOT * np.sqrt(squared_lengths[columns])
        np.fill_diagonal(triangle, np.copysign(np.maximum(abs(pivots), least_pivots), pivots))
        combinations = linalg.solve_triangular(triangle, combinations.T, trans="T", check_finite=False).T
    level_blocks = design.level_blocks
    if level_blocks and level_blocks.slots > 1:
        by_level = LevelRoot.of(product, level_blocks).packed
        return _PredictorBasis(columns, combinations, level_blocks, by_level, squared_lengths)
    return _PredictorBasis(columns, combinations, None, np.empty((design.size, 0)), squared_lengths)


def _columns_to_replace(design: Design, product: DenseOrSparse) -> Integers:
    """The numeric ones, and those of factors that the others nearly make up. The eliminated factor's are neither."""
    rest, _, remaining, _ = eliminate(product, design)
    on_numbers = as_dense(design.codings["mean"][: design.layout.numeric_width][:, rest])
    of_factors = np.flatnonzero(~on_numbers.any(axis=0))
    if len(of_factors) < _MANY_FACTOR_COLUMNS:
        return rest
    lengths = np.sqrt(product.diagonal()[rest[of_factors]])
    kept, _, _ = pivoted_cholesky(remaining[np.ix_(of_factors, of_factors)], lengths, _LEAST_NEW_IF_KEPT)
    return np.delete(rest, of_factors[kept])


def _design_in_basis(design: Design, parts: dict[Predictor, _PredictorBasis], is_replaced: Mask) -> Design:
    """The model matrix X = Z T in the new coordinates.

    The new Z has the combinations as its numeric columns. Its runs of indicators are those of any level blocks, and
    then those that the kept columns need. The rows of T are stacked in the same order.
    """
    on_numbers = _block_diagonal(part.places() for part in parts.values())
    on_runs = dict(_runs_of_slots(design, parts))
    on_runs |= _runs_of_kept_columns(design, is_replaced, new_multipliers=len(on_runs))

    layout = Layout(on_numbers.shape[0], design.layout.cells, tuple(on_runs))
    coding = sparse.vstack([on_numbers, *on_runs.values()], format="csc")
    codings = {name: compact(coding[:, span]) for name, span in design.spans.items()}
    constant = frozenset(name for name in design.constant if not len(parts[name].columns))
    return replace(design, layout=layout, codings=codings, ones=np.empty(0), constant=constant)


def _runs_of_slots(design: Design, parts: dict[Predictor, _PredictorBasis]) -> Iterator[tuple[Indicators, Sparse]]:
    """For each slot of the level blocks: a run of indicators times a new multiplier, and its rows of T."""
    multiplier = 0
    for name, part in parts.items():
        if level_blocks := part.level_blocks:
            levels, slots = level_blocks.places
            columns = design.spans[name].start + level_blocks.columns
            for slot in range(level_blocks.slots):
                places = (levels[slots == slot], columns[slots == slot])
                of_levels = sparse.csr_array((np.ones(len(places[0])), places), (level_blocks.levels, design.size))
                yield Indicators(level_blocks.group, multiplier), of_levels[level_blocks.level_of_cell]
                multiplier += 1


def _runs_of_kept_columns(design: Design, is_replaced: Mask, new_multipliers: int) -> dict[Indicators, Sparse]:
    """Those of the old runs that are still needed, with their rows of T. The old multipliers follow the new ones."""
    coding = sparse.hstack([sparse.csr_array(coding) for coding in design.codings.values()], format="csr")
    of_kept = sparse.csr_array(coding @ sparse.diags_array(1.0 * ~is_replaced))
    runs: dict[Indicators, Sparse] = {}
    for (group, multiplier), span in zip(design.layout.runs, design.layout.spans, strict=True):
        if of_kept[span].count_nonzero():
            runs[Indicators(group, None if multiplier is None else new_multipliers + multiplier)] = of_kept[span]
    return runs


def _block_diagonal(matrices: Iterable[sparse.csr_array]) -> sparse.csr_array:
    return sparse.block_diag(list(matrices), format="csr")
