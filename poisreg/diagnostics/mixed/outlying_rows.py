"""Whether one observation of a mixed model lies too far from what the others predict.

The suspect is the least likely one given the others. Since it may have widened theta or the variances to hide in,
the verdict comes from a new fit without it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics.left_out import LeftOut
from poisreg.diagnostics.mixed.mixtures import Mixture
from poisreg.diagnostics.mixed.predictions import laplace_parabolas, left_out_counts
from poisreg.diagnostics.mixed.small_samples import effective_sample, working_dispersion
from poisreg.diagnostics.null_distributions import null_of
from poisreg.diagnostics.outliers import Outlier, level_for_outliers, scatter_of_others, tail_at_scatter
from poisreg.diagnostics.repeats import sample_size
from poisreg.families.distribution import Moments
from poisreg.inference.tails import two_sided
from poisreg.models.model import Model

_SHORT_LIST = 25  # of the rows with the largest likelihood residuals, whose exact tails are worked out
_WORTH_A_REFIT = 0.3  # the suspect's p-value before the refit, with Bonferroni's factor


class _Suspect(NamedTuple):
    place: int
    tail: float  # the chance of a response as far out on its side


class _Verdict(NamedTuple):
    predicted: float
    tail: float
    df: float  # of the estimates of spread that the tail takes as known


def find_outlying_row(model: Model) -> Outlier | None:
    """The most extreme observation, if chance cannot explain it."""
    parabolas = laplace_parabolas(model)
    if parabolas.residual_df < 2:
        return None
    observations = sample_size(model).observations
    suspect = _least_likely_count(model) if model.frame.has_counts else _largest_residual(model)
    if not 2 * suspect.tail * observations < _WORTH_A_REFIT:
        return None

    block = model.frame.blocks.in_memory()
    row = block[suspect.place : suspect.place + 1]
    left_out = LeftOut(model, row)
    others = left_out.refit()
    if others is None:
        return None
    judge = _verdict_on_count if model.frame.has_counts else _verdict_on_measurement
    verdict = judge(model, others, left_out, row, suspect)

    indicator = (np.arange(len(block)) == suspect.place).astype(float)
    df = min(verdict.df, effective_sample(model, parabolas, indicator).df - 1)
    z = float(special.ndtri(np.clip(verdict.tail, np.finfo(float).tiny, 0.5)))
    p_value = float(two_sided(z, df)) * observations
    if not p_value < level_for_outliers(model):
        return None
    return Outlier(left_out.label(), model.observations(row).y.item(), verdict.predicted, z**2, p_value, row)


def _smaller_tail(mixture: Mixture, y: Floats) -> Floats:
    below, at, above = mixture.tails(y)
    return np.exp(np.logaddexp(np.minimum(below, above), at))


def _least_likely_count(model: Model) -> _Suspect:
    counts = left_out_counts(model)
    parabolas = counts.parabolas
    null = null_of(model)
    y, eta, _ = counts.rows
    saturated = null.derivatives(y, eta | {"mean": null.saturated(y, eta)}).loglik
    deviances = 2 * (saturated - null.derivatives(y, eta).loglik)
    squares = deviances + np.square(parabolas.scores) * parabolas.left_out(counts.most_variance).variance
    squares = np.where(parabolas.copies > 0, np.nan_to_num(squares), -np.inf)
    count = min(_SHORT_LIST, int(np.count_nonzero(parabolas.copies)))
    places = np.argpartition(-squares, count - 1)[:count]
    tails = np.nan_to_num(_smaller_tail(counts.mixture(model)[places], y[places]), nan=1.0)
    # Tails too small for a float are told apart by their residuals.
    least = np.lexsort([-squares[places], tails])[0]
    return _Suspect(int(places[least]), float(tails[least]))


def _largest_residual(model: Model) -> _Suspect:
    parabolas = laplace_parabolas(model)
    squares = np.where(parabolas.precisions > 0, np.square(parabolas.scores) / parabolas.precisions, 0)
    place = int(squares.argmax())
    return _Suspect(place, float(special.ndtr(-np.sqrt(squares[place] / working_dispersion(model)))))


def _verdict_on_count(model: Model, others: Model, left_out: LeftOut, row: Block, suspect: _Suspect) -> _Verdict:
    parabolas = laplace_parabolas(others)
    observation = others.observations(row)
    null = null_of(others)
    y, eta, slopes = null.rows(row, observation)
    predicted = others.moments(observation.eta).mean.item()
    variances = np.square(slopes["mean"]) * parabolas.working.variances[suspect.place]
    if not 0 < variances.item() < left_out_counts(model).most_variance[suspect.place]:
        return _Verdict(predicted, suspect.tail, np.inf)  # the others' fit says nothing of this row

    mixture = Mixture(null, eta | {"mean": eta["mean"] + slopes["mean"] * parabolas.shifts[suspect.place]}, variances)
    tail = _smaller_tail(mixture, y).item()
    size = sample_size(model)._replace(df=laplace_parabolas(model).residual_df)
    scatter = scatter_of_others(model, others, left_out, size)
    if scatter.df < np.inf:
        (total, variance), _ = mixture.moments()
        trials = observation.precisions
        tail = max(tail, tail_at_scatter(others, observation, Moments(total / trials, variance / trials), scatter))
    return _Verdict(predicted, tail, size.df - 1 if model.parameters.shape else scatter.df)


def _verdict_on_measurement(model: Model, others: Model, left_out: LeftOut, row: Block, suspect: _Suspect) -> _Verdict:
    observation = others.observations(row)
    mean, variance = others.moments(observation.eta)
    slope = others.family.link.mu_eta(observation.eta["mean"], mean)
    of_prediction = np.square(slope) * laplace_parabolas(others).working.variances[suspect.place]
    if model.family.estimates_dispersion:
        # The row that was left out still counts among the degrees of freedom of the new fit.
        df = model.frame.nobs - model.parameters.rank
        variance = (others.dispersion / observation.precisions + of_prediction) * df / (df - 1)
        return _Verdict(mean.item(), special.ndtr(-abs(observation.y - mean) / np.sqrt(variance)).item(), np.inf)
    size = sample_size(model)._replace(df=laplace_parabolas(model).residual_df)
    scatter = scatter_of_others(model, others, left_out, size)
    predicted = Moments(mean, variance + of_prediction * observation.precisions)
    return _Verdict(mean.item(), tail_at_scatter(others, observation, predicted, scatter), scatter.df)
