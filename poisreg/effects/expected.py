"""The expected response of some rows, and weighted sums of it with the gradients that the delta method needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask, absolute
from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.design.sums import add
from poisreg.effects.mean_factors import MeanFactor, count_factor, flat_at_limits, zero_factor, zero_where
from poisreg.effects.sums import RowGroups, Sums, coded, side_by_side, stacked, zeros
from poisreg.errors import ArgumentError, choose, counted
from poisreg.families.links import LOG, Link
from poisreg.families.two_part import TwoPart
from poisreg.inference.estimability import undetermined_rows
from poisreg.inference.group_means import expectation, is_over_groups, sds_between_groups
from poisreg.inference.mixed_covariance import rests_on_random_part, slopes_by_variance
from poisreg.inference.prediction import gradients
from poisreg.models.model import Model
from poisreg.predictors import Etas, Predictor

Shift = Mapping[Predictor, Floats]  # for some predictors, the a and b of what is added to them: a + numbers @ b

# Links keep a mean at its limit just above 0, so that it is safe to divide by. None keeps it above this.
_ZERO_MEAN = 1e-30


class ShiftedSums(NamedTuple):
    sums: Sums  # for the first shift in each group, then for the second, and so on
    slopes: dict[Predictor, Floats]  # sums x (a and b): the derivatives by each predictor's shift


class _RowMeans(NamedTuple):
    """Each row's mean, and its derivatives. A predictor that does not move the mean is left out."""

    means: Floats
    by_predictors: Etas
    by_variances: Etas  # between the groups, for means that are averaged over those


class _BlockSums(NamedTuple):
    """Each has a row for each group."""

    values: Floats
    slopes: dict[Predictor, Floats]
    by_columns: dict[Predictor, DenseOrSparse]  # the derivatives by the columns of Z
    by_random_part: list[DenseOrSparse]


def shifted(eta: Etas, shift: Shift, numbers: Floats) -> Etas:
    moved = dict(eta)
    for name, (intercept, *slopes) in shift.items():
        moved[name] = eta[name] + intercept
        if any(slopes):
            moved[name] += numbers.dot(slopes)
    return moved


def unknown_mean_remarks(weights: Floats) -> list[str]:
    """The line under a table on the rows that `weights_where_known` leaves out, if there are any."""
    if rows := int(np.count_nonzero(weights == 0)):
        return [f"Left out of the average, with no estimate of the mean: {counted(rows, 'row')}"]
    return []


def read_part(model: Model, part: object) -> Predictor | None:
    """The linear predictor that a user means by `part=`; None for the response as a whole."""
    if part is None:
        return None
    name = choose("part", part, ("count", "zero"))
    distribution = model.distribution
    has_zero_part = distribution is not None and "zero" in distribution.predictors
    is_truncated = distribution is not None and distribution.is_truncated
    if has_zero_part or (is_truncated and name == "count"):
        return "mean" if name == "count" else "zero"
    raise ArgumentError(f"This model has no {name} part, as fits of zeroinfl() and hurdle() have. Leave out part=.")


class ExpectedResponse:
    """E(y) for any rows of the design, also where estimates are infinite or missing.

    With a `part`, it is what that linear predictor alone models: the count's mean before any truncation or inflation,
    or the probability of the zero part.
    """

    def __init__(self, model: Model, part: Predictor | None = None) -> None:
        self.model = model
        self.part = part
        self._undetermined_in = undetermined_rows(model)
        self._is_inverse_link = bool(part) or model.has_one_part  # of a single predictor, in any one group
        self._is_over_groups = is_over_groups(model) and rests_on_random_part(model)

    @property
    def link(self) -> Link:
        """The scale on which means are compared. Two parts share no link, so their product takes the log."""
        model = self.model
        if self.part and model.distribution:
            return model.distribution.links[self.part]
        return model.family.link if model.has_one_part else LOG

    @property
    def is_proportional(self) -> bool:
        """Whether it is exp of the mean's predictor, times what does not depend on that."""
        model = self.model
        if self._is_inverse_link:
            return self.part != "zero" and self.link == LOG
        return model.is_inflated and model.family.link == LOG

    def means(self, block: Block) -> Floats:
        """Per unit of any exposure that is no offset. NaN where the data do not determine the mean."""
        eta = self.model.predictors(block)
        means = self._means_in(block, self._nan_where_undetermined(block, eta))
        return np.where(self._is_surely_zero(eta), 0, means)

    def determined_predictors(self, block: Block) -> Etas:
        """NaN where the data do not determine them."""
        return self._nan_where_undetermined(block, self.model.predictors(block))

    def rows_at_limit(self, block: Block) -> Mask:
        """The rows whose mean is not finite on the scale on which means are compared.

        That is the link scale of a GLM. Other models compare log means, and a row with one predictor at its limit, as
        in a group with no zeros, may well have a finite one. A hurdle's count part says nothing of a group of zeros.
        """
        if self.model.has_one_part:
            return np.isinf(self.model.predictors(block)["mean"])
        means = self.means(block)
        if self.part == "zero":  # a probability of 0 or 1 can be averaged like any other
            return np.isnan(means)
        return ~np.isfinite(np.log(means))

    def weights_where_known(self, block: Block, weights: Floats) -> Floats:
        """Zero in a group of zeros that a hurdle's count part knows nothing of, which would make every average NaN."""
        return np.where(np.isnan(self.means(block)), 0, weights) if self.model.is_hurdle else weights

    # Sums over rows

    def sums(self, block: Block, weights: Floats, groups: RowGroups) -> Sums:
        """The sum of w mu over each group's rows, at their exposures. A row of weight 0 needs no mean.

        By the chain rule, its gradient by the coefficients of each predictor is X'(w d mu / d eta).
        """
        return self.shifted_sums(block, weights, groups, np.empty((len(block), 0)), [{}]).sums

    def shifted_sums(
        self, block: Block, weights: Floats, groups: RowGroups, numbers: Floats, shifts: Sequence[Shift]
    ) -> ShiftedSums:
        """`sums` with each of some shifts added to the predictors, in one pass. `numbers` has a row for each row."""

        def sums_in(block: Block, weights: Floats, codes: Integers, numbers: Floats) -> list[_BlockSums]:
            eta, adds_nothing = self.predictors_for_sums(block, weights)
            exposed_weights = block.exposed(weights)
            own_groups = replace(groups, codes=codes)
            each_shift = (self._row_means(block, shifted(eta, shift, numbers), adds_nothing) for shift in shifts)
            return [self._summed(block, rows, exposed_weights, own_groups, numbers) for rows in each_shift]

        of_blocks = over_blocks(sums_in, block, weights, groups.codes, numbers, threads=self.model.frame.threads)
        by_shift: list[_BlockSums] = reduce(add, of_blocks)
        values = np.concatenate([sums.values for sums in by_shift])
        slopes = {}
        for name in self.model.frame.columns.terms:
            no_slopes = np.zeros((groups.count, 1 + numbers.shape[1]))
            slopes[name] = np.vstack([sums.slopes.get(name, no_slopes) for sums in by_shift])
        return ShiftedSums(Sums(values, self._gradients(by_shift)), slopes)

    def predictors_for_sums(self, block: Block, weights: Floats) -> tuple[Etas, Mask]:
        """`determined_predictors`, and the rows that add nothing to a sum even where those are NaN."""
        eta = self.model.predictors(block)
        return self._nan_where_undetermined(block, eta), self._is_surely_zero(eta) | (weights == 0)

    def predictor_gradients(self, block: Block, predictor: Predictor) -> sparse.csr_array:
        """The gradient of one predictor in each row: its row of X, and for the fit's own groups its z too."""
        ones = np.ones(len(block))
        rows = _RowMeans(ones, {predictor: ones}, by_variances={})
        each_alone = RowGroups.each_alone(len(block))
        return self._gradients([self._summed(block, rows, ones, each_alone, np.empty((len(block), 0)))])

    def columns_in_gradient(self, block: Block) -> Integers:
        """Those in which the gradient of a sum over these rows can be other than 0."""
        design = self.model.problem.design
        layout = block.layout
        rows_by_cell = [np.bincount(block.codes[run.group], minlength=layout.cells[run.group]) for run in layout.runs]
        has_rows: Floats = np.concatenate([np.ones(layout.numeric_width), *rows_by_cell])  # for each column of Z
        sizes = [has_rows @ absolute(coding) for coding in design.codings.values()]
        for grouping in block.groupings if rests_on_random_part(self.model) else ():
            effect_count = len(grouping.z)
            if self._is_over_groups:
                sizes.append(np.ones(effect_count**2))
            else:
                sizes += [np.bincount(grouping.codes, minlength=grouping.size)] * effect_count
        return np.flatnonzero(np.concatenate(sizes))

    def _summed(self, block: Block, rows: _RowMeans, weights: Floats, groups: RowGroups, numbers: Floats) -> _BlockSums:
        by_predictors = {name: weights * derivatives for name, derivatives in rows.by_predictors.items()}
        slopes = {}
        by_columns = {}
        for name, values in by_predictors.items():
            slopes[name] = np.column_stack([groups.totals(values), groups.totals_of_products(numbers.T, values)])
            by_columns[name] = groups.totals_of_z(block, values)

        by_random_part: list[DenseOrSparse] = []
        for grouping in block.groupings if rests_on_random_part(self.model) else ():
            z = grouping.z_matrix()
            if self._is_over_groups:  # a row's variance between the groups is z' Sigma z
                by_variance = weights * rows.by_variances.get(grouping.predictor, 0)
                by_random_part += [groups.totals_of_products(z, by_variance * of_effect) for of_effect in z]
            else:
                by_effects = z * by_predictors.get(grouping.predictor, 0)
                by_random_part += [groups.totals_by_level(grouping.codes, grouping.size, one) for one in by_effects]
        return _BlockSums(groups.totals(weights * rows.means), slopes, by_columns, by_random_part)

    def _gradients(self, all_sums: list[_BlockSums]) -> sparse.csr_array:
        """With a row for each group of each of them."""
        count = sum(len(sums.values) for sums in all_sums)
        parts: list[DenseOrSparse] = []
        for name, coding in self.model.problem.design.codings.items():
            if name in all_sums[0].by_columns:
                parts.append(coded(stacked([sums.by_columns[name] for sums in all_sums]), coding))
            else:
                parts.append(zeros(count, coding.shape[1]))
        parts += [stacked(part) for part in zip(*(sums.by_random_part for sums in all_sums), strict=True)]
        return sparse.csr_array(side_by_side(parts))

    # Each row's mean and its derivatives

    def _row_means(self, block: Block, eta: Etas, adds_nothing: Mask) -> _RowMeans:
        if self._is_over_groups:
            return self._row_means_over_groups(block, eta, adds_nothing)
        return _RowMeans(*self._row_means_in_one_group(eta, adds_nothing), by_variances={})

    def _row_means_in_one_group(self, eta: Etas, adds_nothing: Mask) -> MeanFactor:
        if self._is_inverse_link:
            moving = self.part or "mean"
            means, mu_eta = self.link.mean_and_mu_eta(eta[moving])
            return flat_at_limits(means, {moving: mu_eta}, eta, adds_nothing)
        distribution = self.model.distribution
        assert distribution
        count = count_factor(distribution, eta, adds_nothing)
        return count.times(zero_factor(distribution, eta, adds_nothing)) if isinstance(distribution, TwoPart) else count

    def _row_means_over_groups(self, block: Block, eta: Etas, adds_nothing: Mask) -> _RowMeans:
        def means_at(eta: Etas) -> Floats:
            return zero_where(adds_nothing, self._means_in(block, eta))

        means = means_at(eta)
        mu_eta = self._mu_eta_by_differences(means_at, eta, means)
        return _RowMeans(means, mu_eta, self._slopes_by_variance(means_at, eta, block, mu_eta))

    def _mu_eta_by_differences(self, means_at: Callable[[Etas], Floats], eta: Etas, means: Floats) -> Etas:
        """A mean that is proportional to exp(eta) is its own derivative, so only any zero part needs differences."""
        if not self.is_proportional:
            return gradients(means_at, eta)
        mu_eta: Etas = {"mean": zero_where(np.isinf(eta["mean"]), means)}
        if self._is_inverse_link:
            return mu_eta
        return mu_eta | gradients(lambda zero: means_at(eta | zero), {"zero": eta["zero"]})

    def _slopes_by_variance(self, means_at: Callable[[Etas], Floats], eta: Etas, block: Block, mu_eta: Etas) -> Etas:
        """The derivative of each row's mean by each predictor's variance between the groups."""
        if self._is_lognormal(block):
            return {"mean": mu_eta["mean"] / 2}
        return slopes_by_variance(means_at, eta, block)

    def _is_lognormal(self, block: Block) -> bool:
        """Whether a row's log mean is normal between groups. The average is then exp(variance / 2) times the median."""
        return self.is_proportional and all(grouping.predictor == "mean" for grouping in block.groupings)

    def _means_in(self, block: Block, eta: Etas) -> Floats:
        if not self._is_over_groups:
            return self._mean_at(eta)
        sds = sds_between_groups(self.model, block)
        if self._is_lognormal(block):
            return self._mean_at(eta) * np.exp(np.square(sds["mean"]) / 2)
        return expectation(self.model, self._mean_at, eta, sds, is_elementwise=True)

    def _mean_at(self, eta: Etas) -> Floats:
        if self._is_inverse_link:
            return self.link.mean(eta[self.part or "mean"])
        return self.model.moments(eta).mean

    def _is_surely_zero(self, eta: Etas) -> Mask:
        """Either of two parts can explain a group of zeros. The data leave open which does, but the mean is 0."""
        model = self.model
        if self._is_inverse_link or not model.solution.separation:
            return np.zeros(len(eta["mean"]), bool)
        is_infinite = np.isinf([eta[predictor] for predictor in model.frame.columns.terms])
        return is_infinite.any(axis=0) & (model.moments(eta).mean < _ZERO_MEAN)

    def _nan_where_undetermined(self, block: Block, eta: Etas) -> Etas:
        if self._undetermined_in is None:
            return eta
        is_undetermined = self._undetermined_in(block)
        return {predictor: np.where(is_undetermined[predictor], np.nan, eta[predictor]) for predictor in eta}
