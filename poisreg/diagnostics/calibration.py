"""Observed against expected responses in groups of rows: the actuary's chart of actual against expected."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.partitions import InMemory
from poisreg.diagnostics.evaluation import rows_to_judge
from poisreg.effects.expressions import exposure_inside, spoken
from poisreg.effects.uncertainty import group_notes
from poisreg.errors import DataError
from poisreg.formatting import format_number
from poisreg.formula.values import label_of
from poisreg.frame.groupings import absent_group_columns
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.observed_rows import observed_rows
from poisreg.frame.table import open_data
from poisreg.frame.weights import WeightMeaning
from poisreg.inference.group_means import is_over_groups
from poisreg.inference.new_groups import PredictedRows, admitting_new_groups
from poisreg.inference.prediction import predictors_for
from poisreg.inference.predictive_moments import between_variances_of_totals, parts_of_variance
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model

_GROUPS = 10  # deciles
_MOST_SINGLE_VALUES = 24  # a column with more, such as an age, is cut into deciles; months and hours are not
_LABEL_DIGITS = 3  # or more, where fewer would give two groups one label
_ALL_DIGITS = 16
_SAME_RATE = 1e-9  # a mean over its exposure keeps a rounding error, which must not split equal rates
_PURPOSE = "plot_calibration()"


@dataclass(eq=False)
class Calibration:
    """Each array has an entry for each group. Responses are per unit of the group's size."""

    labels: list[str]
    is_ordered: bool
    observed: Floats
    expected: Floats
    lower: Floats  # this and the next bound the observed value with a chance of 95%, if the model is right
    upper: Floats
    sizes: Floats
    x_label: str
    y_label: str
    size_label: str
    notes: list[str]


class _RowTotals(NamedTuple):
    """What each row adds to its group, with its weight."""

    observed: Floats
    expected: Floats
    variance: Floats  # of `observed`, given any random effects
    size: Floats  # its exposure, trials or frequency
    repeats: Floats


class _Groups(NamedTuple):
    codes: Integers
    labels: list[str]
    is_ordered: bool
    title: str


def calibration(model: Model, newdata: object, by: object) -> Calibration:
    rows, are_groups_known = _rows_with_any_groups(model, newdata)
    notes = [*group_notes(model), *rows.notes]
    if not are_groups_known:
        notes.append("with no column of groups, the ranges take the rows as independent")
    frame = rows.frame
    totals = _row_totals(rows)
    is_predicted = np.isfinite(totals.expected)  # `predictors_for` warns of rows that have no prediction
    if not is_predicted.any():
        raise DataError("The fit has a prediction for none of these rows, so there is nothing to plot.")
    totals = _RowTotals(*(column[is_predicted] for column in totals))
    if by is None:
        groups = _by_prediction(totals, "rate" if _exposure_name(model) else "mean")
    else:
        groups = _by_column(frame, by, is_predicted, totals.repeats)

    sums = _RowTotals(*(np.bincount(groups.codes, column).astype(float) for column in totals))
    expected = sums.expected / sums.size
    variances = sums.variance
    if is_over_groups(rows.model):
        block = frame.in_memory(_PURPOSE).block[is_predicted]
        variances = variances + between_variances_of_totals(rows.model, block, groups.codes, are_groups_known)
    margins = critical_value(0.95) * np.sqrt(variances) / sums.size
    low, high = model.family.variance_function.mean_range
    y_label, size_label = _axis_labels(model)
    return Calibration(
        labels=groups.labels,
        is_ordered=groups.is_ordered,
        observed=sums.observed / sums.size,
        expected=expected,
        lower=np.maximum(expected - margins, low),
        upper=np.minimum(expected + margins, high),
        sizes=sums.size,
        x_label=groups.title,
        y_label=y_label,
        size_label=size_label,
        notes=notes,
    )


def _rows_with_any_groups(model: Model, newdata: object) -> tuple[PredictedRows, bool]:
    """The mean over all groups needs no column of them, but its range does. The flag is false if that is lacking."""
    if newdata is None or not is_over_groups(model):
        return rows_to_judge(model, newdata), True
    if absent_group_columns(model.frame.spec, open_data(newdata)):
        return rows_to_judge(model, newdata), False
    frame = observed_rows(admitting_new_groups(model.frame), newdata, must_have_rows=True)
    return PredictedRows(model, frame, frame), True


def _row_totals(rows: PredictedRows) -> _RowTotals:
    model = rows.model
    frame = rows.frame
    in_memory = frame.in_memory(_PURPOSE)
    predictors = predictors_for(model, frame)
    has_exposure_in_offset = bool(_exposure_name(model)) and frame.spec.direct_exposure is None

    def sizes_in(block: Block) -> Floats:
        exposures = np.exp(block.offsets["mean"]) if has_exposure_in_offset else block.exposed(np.ones(len(block)))
        return block.weighted(exposures)

    def totals_in(block: Block) -> Floats:
        (mean, variance), _ = parts_of_variance(model, block, predictors(block))
        weighted = [block.weighted(values) for values in (block.y, mean, model.dispersion * variance)]
        return np.column_stack([*weighted, model.observations(block).repeats])

    observed, expected, variance, repeats = in_memory.per_row(totals_in).T
    return _RowTotals(observed, expected, variance, rows.as_read.in_memory(_PURPOSE).per_row(sizes_in), repeats)


def _exposure_name(model: Model) -> str:
    """What the response is a rate of; empty if nothing multiplies its mean."""
    spec = model.frame.spec
    if spec.direct_exposure:
        return spoken(spec.direct_exposure)
    offsets = spec.offsets["mean"]
    if not offsets or model.family.link.name != "log":
        return ""
    exposures = [exposure_inside(offset) for offset in offsets]
    return " × ".join(spoken(node) for node in exposures if node) if all(exposures) else "exp(offset)"  # noqa: RUF001


def _axis_labels(model: Model) -> tuple[str, str]:
    """Of the responses, and of the sizes of the groups."""
    frame = model.frame
    response = str(frame.spec.formula.response)
    if exposure := _exposure_name(model):
        return f"{response} per unit of {exposure}", f"Total of {exposure}"
    if model.family.is_proportion:
        return f"Share of successes in {response}", "Trials"
    if "weights" in frame.spec.extras and frame.weight_meaning is not WeightMeaning.FREQUENCIES:
        return f"Weighted mean of {response}", f"Total of {spoken(frame.spec.extras['weights'])}"
    return f"Mean of {response}", "Observations"


def _by_prediction(totals: _RowTotals, noun: str) -> _Groups:
    rates, places = np.unique(totals.expected / totals.size, return_inverse=True)
    is_new_rate = np.diff(rates, prepend=-np.inf) > _SAME_RATE * np.abs(rates)
    codes: Integers = (np.cumsum(is_new_rate) - 1)[places]
    if codes.max() >= _GROUPS:
        codes = _deciles(codes, totals.repeats)[codes]
    count = int(codes.max()) + 1
    title = f"Decile of the expected {noun}" if count == _GROUPS else f"Groups of rows, by their expected {noun}"
    return _Groups(codes, [str(number) for number in range(1, count + 1)], is_ordered=True, title=title)


def _by_column(frame: ModelFrame, by: object, is_predicted: Mask, repeats: Floats) -> _Groups:
    with_column = frame.blocks_with_columns([by], "column")
    assert isinstance(with_column, InMemory)
    _, (column,) = with_column.item
    codes, values = pd.factorize(pd.Series(column[is_predicted]), sort=True)
    title = by if isinstance(by, str) else "Group"
    is_measured = values.dtype.kind in "fiumM"
    if not is_measured:
        is_ordered = isinstance(values.dtype, pd.CategoricalDtype) and bool(values.dtype.ordered)
        return _Groups(codes, [label_of(value) for value in values], is_ordered, title)
    if len(values) <= _MOST_SINGLE_VALUES:
        return _Groups(codes, _short_labels(values), is_ordered=True, title=title)

    deciles = _deciles(codes, repeats)
    firsts = np.flatnonzero(np.diff(deciles, prepend=-1))
    lasts = np.append(firsts[1:], len(values)) - 1
    ends = zip(_short_labels(values[firsts]), _short_labels(values[lasts]), strict=True)
    labels = [first if first == last else f"{first} to {last}" for first, last in ends]
    return _Groups(deciles[codes], labels, is_ordered=True, title=title)


def _deciles(codes: Integers, repeats: Floats) -> Integers:
    """The group of each distinct value, which `codes` numbers in order. Ties stay together, so there may be fewer."""
    counts = np.bincount(codes, repeats)
    middles = (np.cumsum(counts) - counts / 2) / counts.sum()
    _, groups = np.unique(np.floor(_GROUPS * middles), return_inverse=True)
    return groups


def _short_labels(values: pd.Index) -> list[str]:
    if values.dtype.kind in "mM":
        return values.astype(str).tolist()
    for digits in range(_LABEL_DIGITS, _ALL_DIGITS):
        labels = [format_number(float(value), digits) for value in values]
        if len(set(labels)) == len(labels):
            break
    return labels
