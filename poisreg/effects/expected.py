"""The expected response of some rows, and a weighted sum of it with the gradient that the delta method needs."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.design.sums import add
from poisreg.errors import ArgumentError, choose, counted
from poisreg.families.links import LOG, Link
from poisreg.inference.estimability import undetermined_rows
from poisreg.inference.group_means import expectation, is_over_groups, sds_between_groups
from poisreg.inference.mixed_covariance import (
    gradient_by_covariances,
    gradient_by_effects,
    rests_on_random_part,
    slopes_by_variance,
)
from poisreg.inference.prediction import gradients
from poisreg.models.model import Model
from poisreg.predictors import Etas, Predictor

Shift = Mapping[Predictor, float]  # what is added to some predictors, alike in every row

# Links keep a mean at its limit just above 0, so that it is safe to divide by. None keeps it above this.
_ZERO_MEAN = 1e-30


class SumOfMeans(NamedTuple):
    value: float
    gradient: Floats  # by all the parameters, and then by any random part that the sum rests on


class ShiftedSum(NamedTuple):
    total: SumOfMeans
    slopes: dict[Predictor, float]  # the derivatives of its value by the shift of each predictor


class _BlockSums(NamedTuple):
    value: float
    by_columns: dict[Predictor, Floats]  # the derivatives by the columns of Z, for each predictor
    by_random_part: Floats


def _shifted(eta: Etas, shift: Shift) -> Etas:
    return eta | {name: eta[name] + amount for name, amount in shift.items()}


def on_link_scale(means: Sequence[SumOfMeans], link: Link) -> tuple[Floats, Floats]:
    """The link of each mean, and the gradients of those as rows."""
    mu = np.array([mean.value for mean in means])
    eta = link.linkfun(mu)
    return eta, np.array([mean.gradient for mean in means]) / link.mu_eta(eta, mu)[:, np.newaxis]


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
        return model.distribution is not None and model.distribution.is_inflated and model.family.link == LOG

    def means(self, block: Block) -> Floats:
        """Per unit of any exposure that is no offset. NaN where the data do not determine the mean."""
        eta = self.model.predictors(block)
        means = self._means_in(block, self._nan_where_undetermined(block, eta))
        return np.where(self._is_surely_zero(eta), 0, means)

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

    def weighted_sum(self, block: Block, weights: Floats) -> SumOfMeans:
        """The sum of w mu over the rows, at their exposures. A row of weight 0 needs no mean.

        By the chain rule, its gradient by the coefficients of each predictor is X'(w d mu / d eta).
        """
        (at_no_shift,) = self.shifted_sums(block, weights, [{}])
        return at_no_shift.total

    def shifted_sums(self, block: Block, weights: Floats, shifts: Sequence[Shift]) -> list[ShiftedSum]:
        """`weighted_sum` with each of some shifts added to all rows' predictors, in one pass."""

        def sums_in(block: Block, weights: Floats) -> list[_BlockSums]:
            eta = self.model.predictors(block)
            return [self._sums_at(_shifted(eta, shift), block, weights) for shift in shifts]

        design = self.model.problem.design
        shifted_sums = []
        for sums in reduce(add, over_blocks(sums_in, block, weights, threads=self.model.frame.threads)):
            gradient = np.concatenate([design.score(sums.by_columns), sums.by_random_part])
            slopes = {name: float(design.ones @ by_columns) for name, by_columns in sums.by_columns.items()}
            shifted_sums.append(ShiftedSum(SumOfMeans(sums.value, gradient), slopes))
        return shifted_sums

    def _sums_at(self, eta: Etas, block: Block, weights: Floats) -> _BlockSums:
        model = self.model
        adds_nothing = self._is_surely_zero(eta) | (weights == 0)
        eta = self._nan_where_undetermined(block, eta)

        def means_at(eta: Etas) -> Floats:
            return np.where(adds_nothing, 0, self._means_in(block, eta))

        means = means_at(eta)
        if self._moves_as_inverse_link():
            mu_eta = self._mu_eta_of_link(eta, means, adds_nothing)
        else:
            mu_eta = self._mu_eta_by_differences(means_at, eta, means)
        weights = block.exposed(weights)
        by_predictors: Etas = {predictor: weights * mu_eta[predictor] for predictor in mu_eta}
        by_columns = {predictor: block.transposed_times(values) for predictor, values in by_predictors.items()}

        by_random_part: Floats = np.empty(0)
        if self._is_over_groups:
            slopes = self._slopes_by_variance(means_at, eta, block, mu_eta)
            by_random_part = gradient_by_covariances(block, {name: weights * slopes[name] for name in slopes})
        elif rests_on_random_part(model):
            by_random_part = gradient_by_effects(block, by_predictors)
        return _BlockSums(float(means @ weights), by_columns, by_random_part)

    def _moves_as_inverse_link(self) -> bool:
        """Averaging over the groups bends the inverse link, except that of the log, which it only multiplies."""
        return self._is_inverse_link and (self.link == LOG or not self._is_over_groups)

    def _mu_eta_of_link(self, eta: Etas, means: Floats, adds_nothing: Mask) -> Etas:
        """d mu / d eta for each predictor, of which only one moves the mean."""
        moving = self.part or "mean"
        is_flat = adds_nothing | np.isinf(eta[moving])
        mu_eta: Etas = {predictor: np.zeros(len(means)) for predictor in eta}
        mu_eta[moving] = np.where(is_flat, 0, self.link.mu_eta(eta[moving], means))
        return mu_eta

    def _mu_eta_by_differences(self, means_at: Callable[[Etas], Floats], eta: Etas, means: Floats) -> Etas:
        """A mean that is proportional to exp(eta) is its own derivative, so only its zero part needs differences."""
        if not self.is_proportional:
            return gradients(means_at, eta)
        mu_eta: Etas = {predictor: np.zeros(len(means)) for predictor in eta}
        mu_eta["mean"] = np.where(np.isinf(eta["mean"]), 0, means)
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
