"""The fitted distribution of counts against the data: probabilities and expected frequencies."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics.adequacy import count_distribution
from poisreg.diagnostics.mixed.left_out_rows import predicted_counts
from poisreg.errors import ArgumentError
from poisreg.families.distribution import Distribution
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.group_means import expectation, sds_between_groups
from poisreg.inference.prediction import predictors_for
from poisreg.models.model import Model
from poisreg.models.observations import as_observations
from poisreg.predictors import Etas

_STARTS_AT_ZERO_UP_TO = 1_000  # beyond this, a table from 0 would be mostly empty
_MOST_SINGLE_COUNTS = 10_000  # each costs a pass over the rows; a wider range is cut into classes
_CLASSES = 1_000  # at most, for such a range
_MOST_ASKED = 100_000  # more counts in at= are surely a slip, and would take minutes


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

    starts: Floats
    stops: Floats

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def labels(self) -> pd.Index:
        """The counts themselves, unless some class holds several."""
        starts = self.starts.astype(np.int64)
        stops = self.stops.astype(np.int64)
        if (stops == starts + 1).all():
            return pd.Index(starts)
        return pd.IntervalIndex.from_arrays(starts, stops, closed="left")

    def probability(self, k: int, distribution: Distribution, eta: Etas) -> Floats:
        """Each row's probability of a count in class k."""
        first = np.array([self.starts[k]])
        last = np.array([self.stops[k] - 1])
        if first == last:
            return np.exp(distribution.log_probability(first, eta))
        from_first_on = distribution.exceeds(first - 1, eta) if first > 0 else 1.0
        return np.maximum(from_first_on - distribution.exceeds(last, eta), 0)


def _count_classes(model: Model, at: object) -> CountClasses:
    """The counts asked for; by default those that cover the data."""
    if at is None:
        return _covering_classes(model)
    refusal = ArgumentError(f"at must be whole numbers from 0 up, as in range(5), and at most {_MOST_ASKED:,}.")
    if isinstance(at, range) and at[_MOST_ASKED:]:  # before it fills the memory
        raise refusal
    try:
        counts = np.array(at, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise refusal from None
    are_whole = ((counts >= 0) & (counts % 1 == 0)).all()
    if not (are_whole and counts.ndim == 1 and 0 < len(counts) <= _MOST_ASKED):
        raise refusal
    return CountClasses(counts, counts + 1)


def _covering_classes(model: Model) -> CountClasses:
    least, greatest = np.floor(model.count_range)
    if greatest <= _STARTS_AT_ZERO_UP_TO:
        least = 0.0
    if greatest - least < _MOST_SINGLE_COUNTS:
        edges = np.arange(least, greatest + 2)
    else:
        # Classes that widen with the count leave small counts single, and are nearly equal far from zero.
        edges = np.unique(np.rint(np.geomspace(least + 1, greatest + 2, _CLASSES + 1))) - 1
    return CountClasses(edges[:-1], edges[1:])


def probabilities(model: Model, frame: ModelFrame, at: object) -> Any:
    """For each row of `frame`, the probability of each count, as a frame of pandas or of Dask."""
    distribution = count_distribution(model, 'type="prob"')
    classes = _count_classes(model, at)
    frame.require_room(len(classes), "That table of probabilities", "Choose fewer counts with at=.")
    predictors_of = predictors_for(model, frame)
    link = model.family.link
    weight_meaning = model.frame.weight_meaning

    def probabilities_in(block: Block) -> Floats:
        is_at_limit = np.zeros(len(block), bool)

        def of_each_class(eta: Etas) -> Floats:
            eta = as_observations(block, eta, link, weight_meaning, is_at_limit).eta
            return np.transpose([classes.probability(k, distribution, eta) for k in range(len(classes))])

        sds = sds_between_groups(model, block)
        return expectation(model, of_each_class, predictors_of(block), sds, largest_count=classes.starts.max())

    return frame.per_row(probabilities_in, classes.labels, width=len(classes))


class WeightedRows(NamedTuple):
    weights: Floats
    eta: Etas


def rows_given_the_others(model: Model) -> WeightedRows:
    """Those that a mixed model's counts are expected from. At the fitted means they would vary too little."""
    frequencies, predicted = predicted_counts(model, model.observations(model.frame.blocks.in_memory()).repeats)
    return WeightedRows(frequencies, predicted.eta | {"mean": model.family.link.linkfun(np.exp(predicted.eta["mean"]))})


def count_table(model: Model, at: object) -> pd.DataFrame:
    """How many observations have each count, and how many the model expects."""
    distribution = distribution_of_counts(model, "count_table()")
    classes = _count_classes(model, at)

    def expected_among(rows: WeightedRows) -> Floats:
        return np.array([rows.weights @ classes.probability(k, distribution, rows.eta) for k in range(len(classes))])

    def observed_in(block: Block) -> Floats:
        observations = model.observations(block)
        observed = np.empty(len(classes))
        for k in range(len(classes)):
            is_in_class = (classes.starts[k] <= observations.y) & (observations.y < classes.stops[k])
            observed[k] = observations.repeats @ is_in_class
        return observed

    def expected_in(block: Block) -> Floats:
        observations = model.observations(block)
        return expected_among(WeightedRows(observations.repeats, observations.eta))

    blocks = model.frame.blocks
    expected = expected_among(rows_given_the_others(model)) if model.random_effects else blocks.reduce(expected_in)
    frequencies = {"observed": blocks.reduce(observed_in), "expected": expected}
    return pd.DataFrame(frequencies, index=classes.labels.rename("count"))
