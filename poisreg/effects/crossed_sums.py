"""Sums of a two-part model's means at every pair of a shift of its count part and a shift of its zero part.

A row's mean is a product of one factor for each part (mean_factors.py). Let C be rows x shifts of the count part, with
that part's factor, and let D be the same for the zero part. Then C'WD has the sums for all pairs, and 33 shifts of each
part do the work of 1,089 passes.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.effects.expected import ExpectedResponse, ShiftedSums, shifted
from poisreg.effects.mean_factors import MeanFactor, count_factor, zero_factor
from poisreg.effects.sums import Sums, coded, side_by_side, zeros
from poisreg.families.two_part import TwoPart
from poisreg.predictors import Predictor

_PAIRS_FOR_A_PASS = 20  # so many pairs take about as long in the matrix products as one pass over the rows


def passes_for(count_shifts: float, zero_shifts: float) -> float:
    """About how many plain passes take as long as crossing so many shifts."""
    return count_shifts + zero_shifts + count_shifts * zero_shifts / _PAIRS_FOR_A_PASS


def can_cross(expected: ExpectedResponse) -> bool:
    model = expected.model
    return isinstance(model.distribution, TwoPart) and not (expected.part or model.random_effects)


class CrossedShifts(NamedTuple):
    """The distinct shifts of each part, as rows of a and b, and the pairs of them that are wanted."""

    of_count: Floats
    of_zero: Floats
    pairs: tuple[Integers, Integers]

    @classmethod
    def of(cls, count_shifts: Floats, zero_shifts: Floats) -> "CrossedShifts":
        """From the two shifts of each pair."""
        of_count, count_places = np.unique(count_shifts, axis=0, return_inverse=True)
        of_zero, zero_places = np.unique(zero_shifts, axis=0, return_inverse=True)
        return cls(of_count, of_zero, (count_places.ravel(), zero_places.ravel()))

    def saves_passes(self) -> bool:
        return passes_for(len(self.of_count), len(self.of_zero)) < len(self.pairs[0])


class _BlockSums(NamedTuple):
    values: Floats  # count shifts x zero shifts
    regressors: Integers  # those that are not 0 throughout the block
    by_predictors: dict[Predictor, Floats]  # the derivatives: those regressors x count shifts x zero shifts


def crossed_sums(
    expected: ExpectedResponse, block: Block, weights: Floats, numbers: Floats, shifts: CrossedShifts
) -> ShiftedSums:
    """What `ExpectedResponse.shifted_sums` gives for these pairs, with all rows in one group."""
    model = expected.model
    distribution = model.distribution
    assert isinstance(distribution, TwoPart)
    if block.codes:
        # Each level in a block takes a product of its own. Once sorted, a block has few of a large factor's levels.
        order = np.lexsort([block.codes[group] for group in np.argsort(block.layout.cells)])  # the last key leads
        block, weights, numbers = block[order], weights[order], numbers[order]
    z = block.as_sparse()
    present = np.unique(z.indices)
    # A derivative by a, by b or by a column of Z is a sum of the rows' derivatives, each times one of these.
    regressors = sparse.csr_array(side_by_side([np.ones((len(block), 1)), numbers, z[:, present]]))

    def sums_in(block: Block, weights: Floats, numbers: Floats, rows: Integers) -> _BlockSums:
        eta, adds_nothing = expected.predictors_for_sums(block, weights)
        count_etas = (shifted(eta, {"mean": shift}, numbers) for shift in shifts.of_count)
        zero_etas = (shifted(eta, {"zero": shift}, numbers) for shift in shifts.of_zero)
        count = _by_shift([count_factor(distribution, own, adds_nothing) for own in count_etas])
        zero = _by_shift([zero_factor(distribution, own, adds_nothing) for own in zero_etas])
        weights = block.exposed(weights)
        weighted = sparse.csc_array(sparse.diags_array(weights) @ regressors[rows])
        in_block = np.flatnonzero(np.diff(weighted.indptr))
        weighted = weighted[:, in_block]
        by_predictors = {name: _crossed(own, zero.values, weighted) for name, own in count.by_predictors.items()}
        by_predictors["zero"] = _crossed(count.values, zero.by_predictors["zero"], weighted)
        return _BlockSums((count.values.T * weights) @ zero.values, in_block, by_predictors)

    width = len(shifts.of_count) + len(shifts.of_zero)
    rows = np.arange(len(block))
    of_blocks = over_blocks(sums_in, block, weights, numbers, rows, width=width, threads=model.frame.threads)
    values = np.zeros((len(shifts.of_count), len(shifts.of_zero)))
    by_predictors: dict[Predictor, Floats] = defaultdict(lambda: np.zeros((regressors.shape[1], *values.shape)))
    for sums in of_blocks:
        values += sums.values
        for name, derivatives in sums.by_predictors.items():
            by_predictors[name][sums.regressors] += derivatives

    slopes = {}
    gradients = []
    for name, coding in model.problem.design.codings.items():
        if name in by_predictors:
            by_regressors = by_predictors[name][:, *shifts.pairs].T
            slopes[name], by_columns = np.hsplit(by_regressors, [1 + numbers.shape[1]])
            gradients.append(coded(sparse.csr_array(by_columns), coding[present]))
        else:
            gradients.append(zeros(len(shifts.pairs[0]), coding.shape[1]))
    return ShiftedSums(Sums(values[shifts.pairs], sparse.csr_array(side_by_side(gradients))), slopes)


def _by_shift(factors: list[MeanFactor]) -> MeanFactor:
    """Rows x shifts."""
    names = factors[0].by_predictors
    by_predictors = {name: np.column_stack([factor.by_predictors[name] for factor in factors]) for name in names}
    return MeanFactor(np.column_stack([factor.values for factor in factors]), by_predictors)


def _crossed(left: Floats, right: Floats, columns: sparse.csc_array) -> Floats:
    """left' diag(c) right for each column c, from only the rows in which that is not 0."""
    products = np.zeros((columns.shape[1], left.shape[1], right.shape[1]))
    for column in range(columns.shape[1]):
        entries = slice(columns.indptr[column], columns.indptr[column + 1])
        rows = columns.indices[entries]
        products[column] = (left.take(rows, axis=0).T * columns.data[entries]) @ right.take(rows, axis=0)
    return products
