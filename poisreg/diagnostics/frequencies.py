"""The fitted distribution of counts against the data: probabilities, expected frequencies and quantile residuals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.design.sums import Largest
from poisreg.diagnostics.adequacy import count_distribution
from poisreg.diagnostics.simulation import Seed, generator
from poisreg.errors import ArgumentError
from poisreg.families.distribution import Distribution
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.prediction import predictors_for
from poisreg.models.model import Model
from poisreg.models.observations import as_observations
from poisreg.predictors import Etas

_STARTS_AT_ZERO_UP_TO = 1_000  # beyond this, a table from 0 would be mostly empty
_MOST_SINGLE_COUNTS = 10_000  # each costs a pass over the rows; a wider range is cut into classes
_CLASSES = 1_000
_MOST_ASKED = 100_000
_UPPER_TAIL_FROM = 0.999  # above this, P(Y <= y) has lost digits that P(Y > y) still has


def distribution_of_counts(model: Model, purpose: str) -> Distribution:
    """The fit's distribution, for a purpose that sets it beside the observed counts."""
    distribution = count_distribution(model, purpose)
    if not model.frame.has_counts:
        raise ArgumentError(
            f"{purpose} needs counts, and the response {model.frame.spec.formula.response} is no whole number "
            'in some rows. For a rate, model the count and give exposure="t".'
        )
    return distribution


@dataclass(frozen=True)
class CountClasses:
    """Class k holds the counts from `starts[k]` up to, but not including, `stops[k]`."""

    starts: np.ndarray
    stops: np.ndarray

    @property
    def labels(self) -> pd.Index:
        """The counts themselves, unless some class holds several."""
        starts, stops = self.starts.astype(np.int64), self.stops.astype(np.int64)
        return pd.Index(starts) if (stops == starts + 1).all() else pd.IntervalIndex.from_arrays(starts, stops, "left")

    def probability(self, place: int, distribution: Distribution, predictors: Etas) -> np.ndarray:
        """Each row's probability of a count in one class."""
        first, last = self.starts[place : place + 1], self.stops[place : place + 1] - 1
        if first == last:
            return np.asarray(np.exp(distribution.log_probability(first, predictors)))
        from_first = distribution.exceeds(first - 1, predictors) if first > 0 else 1.0
        return np.asarray(np.maximum(from_first - distribution.exceeds(last, predictors), 0))


def read_counts(model: Model, at: object) -> CountClasses:
    """The counts asked for; by default those that cover the data."""
    if at is None:
        return _covering_classes(model)
    try:
        if isinstance(at, range) and len(at) > _MOST_ASKED:
            raise ValueError
        counts = np.array(at, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        counts = np.empty(0)
    if counts.ndim > 1 or not 0 < len(counts) <= _MOST_ASKED or not ((counts >= 0) & (counts % 1 == 0)).all():
        raise ArgumentError(f"at must be whole numbers from 0 up, as in range(5), and at most {_MOST_ASKED:,}.")
    return CountClasses(counts, counts + 1)


def _covering_classes(model: Model) -> CountClasses:
    def extremes(block: Block) -> tuple[Largest, Largest]:
        counts = model.observations(block).y
        return Largest(-counts.min()), Largest(counts.max())

    minus_least, greatest = model.frame.blocks.reduce(extremes)
    greatest = np.floor(greatest)
    least = np.floor(-minus_least) if greatest > _STARTS_AT_ZERO_UP_TO else 0.0
    if greatest - least < _MOST_SINGLE_COUNTS:
        edges = np.arange(least, greatest + 2)
    else:
        # Classes that widen with the count leave small counts single, and are nearly equal far from zero.
        edges = np.unique(np.rint(np.geomspace(least + 1, greatest + 2, _CLASSES + 1))) - 1
    return CountClasses(edges[:-1], edges[1:])


def probabilities(model: Model, frame: ModelFrame, at: object) -> pd.DataFrame:
    """For each row of `sample`, the probability of each count."""
    distribution = count_distribution(model, 'type="prob"')
    classes = read_counts(model, at)
    width = len(classes.starts)
    frame.require_room(width, "That table of probabilities", "Choose fewer counts with at=.")
    predictors_of = predictors_for(model, frame)
    link, meaning = model.family.link, model.frame.weight_meaning

    def visit(block: Block) -> np.ndarray:
        observations = as_observations(block, predictors_of(block), link, meaning, np.zeros(len(block), bool))
        columns = [classes.probability(place, distribution, observations.eta) for place in range(width)]
        return np.transpose(columns)

    return frame.per_row(visit, classes.labels, width=width)


def count_table(model: Model, at: object) -> pd.DataFrame:
    """How many observations have each count, and how many the model expects."""
    distribution = distribution_of_counts(model, "count_table()")
    classes = read_counts(model, at)

    def visit(block: Block) -> np.ndarray:
        observations = model.observations(block)
        frequencies = np.empty((len(classes.starts), 2))
        for place, (start, stop) in enumerate(zip(classes.starts, classes.stops, strict=True)):
            is_inside = (start <= observations.y) & (observations.y < stop)
            chances = classes.probability(place, distribution, observations.eta)
            frequencies[place] = observations.repeats @ is_inside, observations.repeats @ chances
        return frequencies

    return pd.DataFrame(model.frame.blocks.reduce(visit), classes.labels.rename("count"), ["observed", "expected"])


def quantile_residuals(model: Model, seed: Seed) -> pd.Series:
    """One for each row."""
    distribution_of_counts(model, "The quantile residual")
    rows = model.frame.in_memory("Drawing quantile residuals")
    return rows.selection.labelled(quantile_residuals_of(model, rows.block, seed), "residual")


def quantile_residuals_of(model: Model, rows: Block, seed: Seed) -> np.ndarray:
    """Dunn and Smyth's (1996): the normal quantile of a point drawn between P(Y < y) and P(Y <= y).

    They are standard normal if the model is right.
    """
    distribution = distribution_of_counts(model, "The quantile residual")

    def visit(block: Block, uniform: np.ndarray) -> np.ndarray:
        observations = model.observations(block)
        y, predictors = observations.y, observations.eta
        log_probability = distribution.log_probability(y, predictors)
        below = np.where(y >= 1, distribution.at_most(np.maximum(y - 1, 0), predictors), 0)
        # Each tail is taken from its own end, on the log scale, so that outliers stay finite.
        log_tail = np.logaddexp(np.log(below), np.log(uniform) + log_probability)
        is_high = log_tail > np.log(_UPPER_TAIL_FROM)
        above = distribution.exceeds(y[is_high], {name: eta[is_high] for name, eta in predictors.items()})
        log_tail[is_high] = np.logaddexp(np.log(above), np.log1p(-uniform[is_high]) + log_probability[is_high])
        # Rounding must not carry a tail to 1, whose quantile is infinite.
        residuals = special.ndtri_exp(np.minimum(log_tail, -np.finfo(float).eps))
        return np.where(is_high, -residuals, residuals)

    uniforms = generator(seed).random(len(rows))
    return np.concatenate(list(over_blocks(visit, rows, uniforms, threads=model.frame.threads)))
