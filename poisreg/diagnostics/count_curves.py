"""What the rootogram and the plot of variance against mean show."""

from dataclasses import dataclass

import numpy as np

from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.diagnostics.frequencies import distribution_of_counts
from poisreg.diagnostics.influence import require_residual_df
from poisreg.frame.weights import WeightMeaning
from poisreg.models.model import Model

_MOST_DISTINCT_ROWS = 5_000
_STEPS_PER_DOUBLING = 8
_FEWEST_BARS, _MOST_BARS = 25, 60  # bounds on the room for bars, which grows with the rows
_MOST_GROUPS = 20


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on, at any power of ten, that reaches `least`."""
    power = 10 ** np.floor(np.log10(least))
    return float(next((step * power for step in (1, 2, 5) if step * power >= least), 10 * power))


@dataclass(eq=False)
class Rootogram:
    response: str
    starts: np.ndarray  # the least count in each bar
    width: float
    observed: np.ndarray
    expected: np.ndarray
    is_open: bool  # whether the last bar takes in all larger counts


def rootogram(model: Model) -> Rootogram:
    distribution, source = distribution_of_counts(model, "plot_rootogram()"), model.frame.blocks
    starts, width, is_open = _bars(model)

    def tally(block: Block) -> np.ndarray:
        observations = model.observations(block)
        bars = np.minimum((observations.y - starts[0]) // width, len(starts) - 1).astype(np.intp)
        return np.bincount(bars, observations.repeats, len(starts))

    def distinct_rows(block: Block) -> np.ndarray:
        observations = model.observations(block)
        return _condensed(np.vstack([observations.repeats, *observations.eta.values()]))

    rows = source.reduce(distinct_rows, merge=lambda first, second: _condensed(np.hstack([first, second])))
    weights = rows[0]
    etas = dict(zip(model.problem.design.predictors, rows[1:], strict=True))
    beyond = [
        (weights * distribution.exceeds(np.array([count]), etas)).sum() if count >= 0 else weights.sum()
        for count in np.append(starts, starts[-1] + width) - 1
    ]
    expected = -np.diff([*beyond[:-1], 0 if is_open else beyond[-1]])
    return Rootogram(_count_name(model), starts, width, source.reduce(tally), np.maximum(expected, 0), is_open)


def _count_name(model: Model) -> str:
    spec = model.frame.spec
    if model.frame.weight_meaning is WeightMeaning.EXPOSURES:
        return f"{spec.formula.response} times {spec.extras['weights']}"
    return str(spec.formula.response)


def _bars(model: Model) -> tuple[np.ndarray, float, bool]:
    """One bar for each count where they are few. A far outlier joins the last bar, and squeezes no others."""

    def visit(block: Block) -> list[object]:
        counts = model.observations(block).y
        steps = (_STEPS_PER_DOUBLING * np.log2(1 + counts)).astype(np.intp)
        tallies = np.bincount(steps, minlength=1024 * _STEPS_PER_DOUBLING)
        return [Largest(-counts.min()), Largest(counts.max()), tallies]

    minus_least, largest, tallies = model.frame.blocks.reduce(visit)
    most_bars = np.clip(4 * np.sqrt(model.frame.nobs), _FEWEST_BARS, _MOST_BARS)
    bulk = 2 ** ((np.searchsorted(np.cumsum(tallies), 0.99 * model.frame.nobs - 1) + 1) / _STEPS_PER_DOUBLING)
    top = min(largest, max(np.floor(2 * bulk), _FEWEST_BARS - 1))
    is_far_from_zero = -minus_least > top / 2 > most_bars / 2
    bottom = -minus_least if is_far_from_zero else model.frame.spec.least_count or 0
    width = round_step(max((top - bottom + 1) / most_bars, 1))
    return width * np.arange(bottom // width, top // width + 1), width, bool(top < largest)


def _condensed(rows: np.ndarray) -> np.ndarray:
    """Weights, then predictors, by row. Of many rows, those with nearly equal predictors merge into their mean."""
    if rows.shape[1] <= _MOST_DISTINCT_ROWS:
        return rows
    weights, *etas = rows
    varying = [eta for eta in etas if eta.min() < eta.max()]
    size, cells = int(_MOST_DISTINCT_ROWS ** (1 / max(len(varying), 1))), np.zeros(len(weights), np.intp)
    for eta in varying:
        finite = eta[np.isfinite(eta)]
        low, spread = (finite.min(), np.ptp(finite) or 1.0) if len(finite) else (0.0, 1.0)
        # The first and last cells are left to infinite predictors.
        cells = cells * size + (1.5 + (eta - low) * ((size - 3) / spread)).clip(0, size - 1).astype(np.intp)
    totals = np.bincount(cells, weights)
    means = [(np.bincount(cells, weights * eta) / totals).clip(eta.min(), eta.max()) for eta in etas]
    return np.vstack([totals, *means])[:, totals > 0]


@dataclass(eq=False)
class MeanVariance:
    response: str
    means: np.ndarray  # of groups of rows with similar fitted means
    observed: np.ndarray
    expected_by_model: dict[str, np.ndarray]  # each group's variance under the model, then under its rivals


def mean_variance(model: Model) -> MeanVariance:
    packed = model.frame.in_memory("plot_mean_variance()")
    require_residual_df(model)
    observations = model.observations(packed.block)
    means, spreads = model.moments(observations.eta)
    shares = observations.frequencies
    # Residuals fall short of the errors by the degrees of freedom that the fit took.
    squares = observations.precisions * (observations.y - means) ** 2 * shares.sum() / model.df.observations
    count = int(np.clip(np.sqrt(model.frame.nobs), 2, _MOST_GROUPS))
    # Rounding keeps a cell's rows together when their means differ by noise.
    keys = means.astype(np.float32)
    groups = np.searchsorted(np.quantile(keys, np.arange(1, count) / count, method="lower"), keys)
    totals = np.bincount(groups, shares)

    def by_group(values: np.ndarray) -> np.ndarray:
        return (np.bincount(groups, shares * values) / totals)[totals > 0]

    centres, family = by_group(means), model.family
    is_poisson = model.glm and family.has_poisson_variance
    dispersion = model.dispersion * model.df.error / model.df.observations if model.family.estimates_dispersion else 1.0
    laws = {"This model": dispersion * by_group(spreads)}
    if is_poisson and not model.family.estimates_dispersion:
        ratio = np.nansum(shares * squares / means) / shares.sum()
        laws = {"This model: variance = mean": centres, f"Quasi-Poisson: {ratio:.3g} · mean": ratio * centres}
    elif is_poisson or model.distribution:
        laws["Poisson: variance = mean"] = centres
    return MeanVariance(_count_name(model), centres, by_group(squares), laws)
