"""What the rootogram and the plot of variance against mean show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.diagnostics.adequacy import require_residual_df
from poisreg.diagnostics.frequencies import WeightedRows, distribution_of_counts, rows_given_the_others
from poisreg.diagnostics.mixed.left_out_rows import squared_errors
from poisreg.families.distribution import Distribution
from poisreg.frame.weights import WeightMeaning
from poisreg.models.model import Model
from poisreg.predictors import Etas

# The room for bars is 4 sqrt(rows), between what is always legible and what still is on a page.
_BARS_PER_ROOT_OF_ROWS = 4
_FEWEST_BARS = 25
_MOST_BARS = 60
_BULK = 0.99  # the bars reach to twice the count that this share of the rows stays below
_BINS_PER_DOUBLING = 8  # of the histogram that finds that count to within 9%
_DOUBLINGS = 1024  # a float has no more
_MOST_DISTINCT_ROWS = 5_000  # merging more into these moves no expected frequency visibly
_MOST_GROUPS = 20  # of the plot of variances, which takes sqrt(rows) groups up to this


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on, at any power of ten, that reaches `least`."""
    power = float(10 ** np.floor(np.log10(least)))
    for multiple in (1, 2, 5):
        if multiple * power >= least:
            return multiple * power
    return 10 * power


def _count_name(model: Model) -> str:
    spec = model.frame.spec
    if model.frame.weight_meaning is WeightMeaning.EXPOSURES:
        return f"{spec.formula.response} times {spec.extras['weights']}"
    return str(spec.formula.response)


# The rootogram


@dataclass(eq=False)
class Rootogram:
    response: str
    starts: Floats  # the least count in each bar
    width: float
    observed: Floats
    expected: Floats
    is_open: bool  # whether the last bar takes in all larger counts


class _Bars(NamedTuple):
    starts: Floats
    width: float
    is_open: bool


def rootogram(model: Model) -> Rootogram:
    """The observed and the expected number of observations in each bar."""
    distribution = distribution_of_counts(model, "plot_rootogram()")
    bars = _bars(model)

    def observed_in(block: Block) -> Floats:
        observations = model.observations(block)
        bar_of_row = np.minimum((observations.y - bars.starts[0]) // bars.width, len(bars.starts) - 1)
        return np.bincount(bar_of_row.astype(np.intp), observations.repeats, len(bars.starts)).astype(float)

    observed = model.frame.blocks.reduce(observed_in)
    expected = _expected_frequencies(model, distribution, bars)
    return Rootogram(_count_name(model), bars.starts, bars.width, observed, expected, bars.is_open)


def _bars(model: Model) -> _Bars:
    """One bar for each count where they are few. A far outlier joins the last bar, and squeezes no others."""
    least, greatest = model.count_range
    room = np.clip(_BARS_PER_ROOT_OF_ROWS * np.sqrt(model.frame.nobs), _FEWEST_BARS, _MOST_BARS)
    top = min(greatest, max(np.floor(2 * _top_of_bulk(model)), _FEWEST_BARS - 1))
    is_far_from_zero = least > top / 2 and top > room
    bottom = least if is_far_from_zero else (model.frame.spec.least_count or 0)
    width = round_step(max((top - bottom + 1) / room, 1))
    starts = width * np.arange(bottom // width, top // width + 1)
    return _Bars(starts, width, is_open=bool(top < greatest))


def _top_of_bulk(model: Model) -> float:
    """About the `_BULK` quantile of the counts, from a histogram of log(1 + count). Histograms add over blocks."""

    def histogram(block: Block) -> Integers:
        bins = (_BINS_PER_DOUBLING * np.log2(1 + model.observations(block).y)).astype(np.intp)
        return np.bincount(bins, minlength=_DOUBLINGS * _BINS_PER_DOUBLING)

    rows_up_to_bin = np.cumsum(model.frame.blocks.reduce(histogram))
    last_bin = np.searchsorted(rows_up_to_bin, _BULK * model.frame.nobs - 1)
    return float(2 ** ((last_bin + 1) / _BINS_PER_DOUBLING))


def _expected_frequencies(model: Model, distribution: Distribution, bars: _Bars) -> Floats:
    """The differences between the numbers of observations expected from each bar's start on."""

    def rows_in(block: Block) -> WeightedRows:
        observations = model.observations(block)
        return _condensed(WeightedRows(observations.repeats, observations.eta))

    def merge(first: WeightedRows, second: WeightedRows) -> WeightedRows:
        eta = {name: np.append(values, second.eta[name]) for name, values in first.eta.items()}
        return _condensed(WeightedRows(np.append(first.weights, second.weights), eta))

    rows = rows_given_the_others(model) if model.random_effects else model.frame.blocks.reduce(rows_in, merge=merge)

    def expected_from(count: float) -> float:
        chances = distribution.exceeds(np.array([count - 1]), rows.eta) if count > 0 else 1.0
        return float(np.sum(rows.weights * chances))

    from_starts = [expected_from(start) for start in bars.starts]
    beyond_last = 0.0 if bars.is_open else expected_from(bars.starts[-1] + bars.width)
    return np.maximum(-np.diff([*from_starts, beyond_last]), 0)


def _condensed(rows: WeightedRows) -> WeightedRows:
    """Of many rows, those in one cell of a grid over the predictors merge into their mean."""
    if len(rows.weights) <= _MOST_DISTINCT_ROWS:
        return rows
    varying = [values for values in rows.eta.values() if values.min() < values.max()]
    cells_per_predictor = int(_MOST_DISTINCT_ROWS ** (1 / max(len(varying), 1)))
    cells: Integers = np.zeros(len(rows.weights), np.intp)
    for values in varying:
        cells = cells * cells_per_predictor + _cells_along(values, cells_per_predictor)

    weights = np.bincount(cells, rows.weights).astype(float)
    is_used = weights > 0
    eta: Etas = {}
    for name, values in rows.eta.items():
        means = np.bincount(cells, rows.weights * values)[is_used] / weights[is_used]
        eta[name] = means.clip(values.min(), values.max())  # so that a constant stays exactly that
    return WeightedRows(weights[is_used], eta)


def _cells_along(values: Floats, cells: int) -> Integers:
    """Equal cells over the finite values. The first cell is left to -inf, and the last to inf."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return np.where(values < 0, 0, cells - 1)
    shares_of_range = (values - finite.min()) / (np.ptp(finite) or 1.0)
    last_finite_cell = cells - 2
    return np.rint(1 + shares_of_range * (last_finite_cell - 1)).clip(0, cells - 1).astype(np.intp)


# The variance against the mean


@dataclass(eq=False)
class MeanVariance:
    response: str
    means: Floats  # of groups of rows with similar fitted means
    observed: Floats
    expected_by_model: dict[str, Floats]  # each group's variance under the model, then under its rivals


def mean_variance(model: Model) -> MeanVariance:
    """The mean squared residual in each group of rows, beside the variance that the model gives it."""
    rows = model.frame.in_memory("plot_mean_variance()")
    require_residual_df(model)
    observations = model.observations(rows.block)
    frequencies = observations.frequencies
    if model.random_effects:
        return _mean_variance_within_groups(model, frequencies)
    means, variances = model.moments(observations.eta)
    # Residuals fall short of the errors by the degrees of freedom that the fit took.
    squares = observations.precisions * (observations.y - means) ** 2 * frequencies.sum() / model.df.observations

    by_group = _averaging_by_mean(means, frequencies)
    group_means = by_group(means)
    has_poisson_variance = model.glm is not None and model.family.has_poisson_variance
    if has_poisson_variance and not model.family.estimates_dispersion:
        dispersion = np.nansum(frequencies * squares / means) / frequencies.sum()
        expected = {
            "This model: variance = mean": group_means,
            f"Quasi-Poisson: {dispersion:.3g} · mean": dispersion * group_means,
        }
    else:
        expected = {"This model": _dispersion_of_observations(model) * by_group(variances)}
        if has_poisson_variance or model.distribution:
            expected["Poisson: variance = mean"] = group_means
    return MeanVariance(_count_name(model), group_means, by_group(squares), expected)


def _mean_variance_within_groups(model: Model, frequencies: Floats) -> MeanVariance:
    errors = squared_errors(model)
    by_group = _averaging_by_mean(errors.predicted, frequencies)
    expected = {"This model": by_group(errors.expected)}
    if model.distribution and model.distribution.name != "poisson":
        expected["Poisson"] = by_group(errors.expected_of_poisson)
    return MeanVariance(_count_name(model), by_group(errors.mean), by_group(errors.observed), expected)


def _averaging_by_mean(means: Floats, frequencies: Floats) -> Callable[[Floats], Floats]:
    """Gives the mean of a value in each of some groups of rows, which have similar means and about equal sizes."""
    count = int(np.clip(np.sqrt(len(means)), 2, _MOST_GROUPS))
    rounded = means.astype(np.float32)  # keeps a cell's rows together when their means differ by noise
    cuts = np.quantile(rounded, np.arange(1, count) / count, method="lower")
    groups = np.searchsorted(cuts, rounded)
    group_sizes = np.bincount(groups, frequencies)
    is_used = group_sizes > 0
    return lambda values: np.bincount(groups, frequencies * values)[is_used] / group_sizes[is_used]


def _dispersion_of_observations(model: Model) -> float:
    """The model's own is R's, which counts a row of a frequency table once."""
    if not model.family.estimates_dispersion:
        return 1.0
    return model.dispersion * model.df.error / model.df.observations
