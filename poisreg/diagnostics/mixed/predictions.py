"""What the other observations predict for each one, without a refit.

In the working model, a row with the weight w has the leverage h = w c, where c is the variance of its fitted
predictor. Without the row that variance would be v = c / (1 - h), and the predictor would be lower by v times the
row's score. The variances of the random effects, and any theta, stay at their estimates.

The Laplace approximation puts in place of each row's log-likelihood its parabola at the mode. With few events in a
group that is too rough for a test, which adds up the errors of all rows. So counts get the parabolas of expectation
propagation (Minka, 2001), which give each predictor its right mean and variance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.groupings import Grouping, random_part
from poisreg.diagnostics.influence import HIGHEST_LEVERAGE
from poisreg.diagnostics.mixed.mixtures import Mixture, Normal, Posterior, by_precision
from poisreg.diagnostics.mixed.remembering import once_for_each_model
from poisreg.diagnostics.mixed.working_model import WorkingModel
from poisreg.diagnostics.null_distributions import NullRows, null_of
from poisreg.diagnostics.repeats import repeats_of, sample_size
from poisreg.models.model import Model
from poisreg.models.population import normal_mean, population_sds
from poisreg.predictors import Predictor

_LEAST_VARIANCE = 1e-14  # of a predictor that is known, so that its density can be written down
# A row that decides a coefficient alone has no prediction. It gets this variance beyond that of the groups, at which
# its mean is unknown to a factor of 7.
_MOST_FIXED_VARIANCE = 4.0
_MOST_ROUNDS = 6  # of expectation propagation, each of which gains about a digit
_SETTLED = 0.02  # the shift that the last round may have given the z of a test


@dataclass(frozen=True, eq=False)
class Parabolas:
    """Each observation's log-likelihood as a parabola in one predictor, and the working model that they make."""

    working: WorkingModel
    copies: Floats  # the observations in each row
    scores: Floats  # of one observation, at the fitted predictor
    shifts: Floats  # of the fitted predictors, from those at the model's modes

    @cached_property
    def weights(self) -> Floats:
        """Of one observation."""
        return self.working.weights / np.where(self.copies > 0, self.copies, 1)

    @cached_property
    def hats(self) -> Floats:
        return np.minimum(self.weights * self.working.variances, HIGHEST_LEVERAGE)

    @property
    def precisions(self) -> Floats:
        """The variance of each observation's score, which is the diagonal of K."""
        return self.weights * (1 - self.hats)

    @property
    def residual_df(self) -> float:
        return float(self.copies[self.weights != 0] @ (1 - self.hats[self.weights != 0]))

    def left_out(self, most_variance: Floats | float = np.inf) -> Normal:
        """Each observation's predictor given the others, as a shift from that at the modes."""
        variances = np.clip(self.working.variances / (1 - self.hats), _LEAST_VARIANCE, most_variance)
        return Normal(self.shifts - variances * self.scores, variances)


def _fitted_through(working: WorkingModel, copies: Floats, scores_at_modes: Floats, of_groups: Floats) -> Parabolas:
    """`of_groups` is the groups' part of the predictors at the modes, which the working model shrinks anew."""
    shifts = working.fitted(copies * scores_at_modes + working.weights * of_groups) - of_groups
    fitted = Parabolas(working, copies, scores_at_modes, shifts)
    return replace(fitted, scores=scores_at_modes - fitted.weights * shifts)


def _group_part(model: Model, predictor: Predictor) -> Floats:
    assert model.random_effects
    rows = model.frame.blocks.in_memory()
    return random_part(rows.groupings, model.random_effects.effects).get(predictor, np.zeros(len(rows)))


def laplace_parabolas(model: Model, predictor: Predictor = "mean") -> Parabolas:
    """Those at the modes, on the scale of the link. For a linear model they are exact."""
    return _laplace_parabolas(model)[predictor]


@once_for_each_model
def _laplace_parabolas(model: Model) -> dict[Predictor, Parabolas]:
    rows = model.frame.blocks.in_memory()
    eta = model.predictors(rows)
    terms = model.problem.likelihood.observed_terms(rows, eta)
    copies = repeats_of(model, rows, model.observations(rows)).copies
    scale = model.dispersion * sample_size(model).mean_weight
    parabolas = {}
    for predictor in model.frame.columns.terms:
        is_counted = np.isfinite(eta[predictor]) & (copies > 0)
        weights = np.where(is_counted, terms.information[predictor, predictor] / scale, 0)
        scores = np.where(is_counted, terms.scores[predictor] / scale / copies, 0)
        working = WorkingModel.of(model, predictor, weights)
        parabolas[predictor] = _fitted_through(working, copies, scores, _group_part(model, predictor))
    return parabolas


def has_row_effect(model: Model) -> bool:
    """Whether a random effect for each row gives the response a variance beyond that of its family."""
    if model.random_effects is None:
        return False
    parts = zip(model.frame.groupings, model.random_effects.roots, strict=True)
    return any(len(columns.groups) == model.frame.nobs and root.any() for columns, root in parts)


@dataclass(frozen=True, eq=False)
class LeftOutCounts:
    """Its parabolas are on the scale of the null distribution's parameter: the log mean or the logit."""

    rows: NullRows  # at the modes
    parabolas: Parabolas
    most_variance: Floats
    twins: Integers  # the same number for rows with the same groups and the same z

    @property
    def is_predicted(self) -> Mask:
        """False for a row that all but decides a coefficient. Its count says nothing of how well the model fits."""
        return self.parabolas.left_out().variance < self.most_variance

    def mixture(self, model: Model) -> Mixture:
        """The distribution of each count, given the other observations."""
        shifts, variances = self.parabolas.left_out(self.most_variance)
        return Mixture(null_of(model), self.rows.eta | {"mean": self.rows.eta["mean"] + shifts}, variances)

    def over_posteriors(self, model: Model, visit: Callable[[Posterior], Floats]) -> Floats:
        """What `visit` gives for each row, from the distribution of its parameter given all the data.

        Twins have one and the same random part. So for each other they need no parabola, and their true likelihoods
        go into the integral. With a single random intercept that makes it exact.
        """
        mixture = self.mixture(model)
        working = self.parabolas.working
        means = self.rows.eta["mean"] + self.parabolas.shifts
        variances = np.clip(working.variances, _LEAST_VARIANCE, self.most_variance)
        # The fixed effects' errors part the twins. What a parabola misses is of the third order in their correlation.
        closeness = np.nan_to_num(working.variances_by_groups / working.variances) ** 1.5

        def of_rows(rows: Integers) -> Floats:
            posterior = mixture[rows].given(self.rows.counts[rows], Normal(means[rows], variances[rows]))
            missed = posterior.log_ratios - posterior.log_ratios.max(axis=0)
            missed = closeness[rows] * np.where(np.isfinite(missed), missed, 0)
            is_first = np.diff(self.twins[rows], prepend=-1) != 0
            totals = np.add.reduceat(self.parabolas.copies[rows] * missed, np.flatnonzero(is_first), axis=1)
            by_twins = closeness[rows] * (totals[:, np.cumsum(is_first) - 1] - missed)
            return visit(replace(posterior, log_ratios=posterior.log_ratios + by_twins))

        return by_precision(variances, of_rows, self.twins)


@once_for_each_model
def left_out_counts(model: Model) -> LeftOutCounts:
    null = null_of(model)
    block = model.frame.blocks.in_memory()
    observations = model.observations(block)
    rows = null.rows(block, observations)
    if any(grouping.predictor == "zero" for grouping in block.groupings):
        rows.eta["zero"] = _left_out_zero_predictor(model, rows.eta["zero"])
    copies = repeats_of(model, block, observations).copies
    slopes = rows.slopes["mean"]
    of_groups = slopes * _group_part(model, "mean")

    _, scores, information = null.derivatives(rows.counts, rows.eta)
    working = WorkingModel.of(model, "mean", copies * np.nan_to_num(information["mean", "mean"]), slopes)
    parabolas = _fitted_through(working, copies, np.nan_to_num(scores["mean"]), of_groups)
    most_variance = slopes**2 * group_variances(model) + _MOST_FIXED_VARIANCE
    counts = LeftOutCounts(rows, parabolas, most_variance, _twins(working.design.random.groupings))
    for _ in range(_MOST_ROUNDS):
        previous = counts.parabolas
        means, scores_at_means, weights = counts.over_posteriors(model, Posterior.parabola)
        scores_at_modes = scores_at_means + weights * (means - rows.eta["mean"])
        parabolas = _fitted_through(working.with_weights(copies * weights), copies, scores_at_modes, of_groups)
        counts = replace(counts, parabolas=parabolas)
        if _change(previous, parabolas) < _SETTLED:
            break
    return counts


def _twins(groupings: list[Grouping]) -> Integers:
    numbers: Integers = np.zeros(len(groupings[0].codes), np.intp)
    for grouping in groupings:
        for values in (grouping.codes, *(z for z in grouping.z if z is not None)):
            codes, distinct = pd.factorize(values)
            numbers, _ = pd.factorize(numbers * len(distinct) + codes)
    return numbers


def _change(before: Parabolas, after: Parabolas) -> float:
    """How far a round moved the sum of the squared scores and that of their variances, in standard deviations."""
    scale = 1 + np.abs(after.weights)
    moved = np.abs(after.scores**2 - after.precisions - (before.scores**2 - before.precisions)) / scale
    return float(after.copies @ moved / np.sqrt(2 * after.copies @ np.square(after.precisions / scale)))


def group_variances(model: Model, predictor: Predictor = "mean") -> Floats:
    """Of each row's predictor, over all the groups that it could be in."""
    assert model.random_effects
    rows = model.frame.blocks.in_memory()
    return np.square(population_sds(rows.groupings, model.random_effects.roots).get(predictor, np.zeros(len(rows))))


def _left_out_zero_predictor(model: Model, at_modes: Floats) -> Floats:
    """The count's distribution is linear in the zero part's chance, so that chance can be averaged by itself."""
    assert model.distribution
    link = model.distribution.links["zero"]
    most_variance = group_variances(model, "zero") + _MOST_FIXED_VARIANCE
    shifts, variances = laplace_parabolas(model, "zero").left_out(most_variance)
    chances = normal_mean(lambda eta: link.linkinv(eta["zero"]), {"zero": at_modes + shifts}, {"zero": variances**0.5})
    return link.linkfun(chances)
