"""A column of the data as something to vary, with its settings: the values that it takes in a reference grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.errors import ArgumentError
from poisreg.formula.convert import to_value
from poisreg.formula.levels import LOGICAL_LEVELS, labelled, on_levels, positions, present_levels
from poisreg.formula.text import sort_labels
from poisreg.formula.times import as_dates
from poisreg.formula.values import Factor, Logical, Times, Value, label_of, numbers, without_missing


@dataclass(frozen=True, eq=False)
class GridColumn:
    """A code is a position among the settings. The methods named `at_...` give the column with other settings."""

    name: str
    observed: Value  # in the fit's rows
    settings: Value
    labels: Sequence[str | float]  # of the settings, as tables show them
    codes: Integers | None = None  # of the fit's rows, with -1 for none; None for a number without levels
    is_discrete: bool = False  # there are no values between its settings
    is_chosen: bool = False  # the settings were asked for

    @property
    def is_number(self) -> bool:
        return not isinstance(self.observed, Factor | Logical)

    @property
    def are_dates(self) -> bool:
        return isinstance(self.observed, Times) and self.observed.are_dates

    @property
    def varies(self) -> bool:
        """Whether it has more than one setting."""
        return len(self.labels) > 1

    def numbers(self) -> Floats:
        """The observed numbers; dates are in days."""
        return self.observed.values if isinstance(self.observed, Times) else numbers(self.observed)

    def setting_numbers(self) -> Floats:
        """The settings of a number; dates are in days."""
        return self.settings.values if isinstance(self.settings, Times) else numbers(self.settings)

    def has_two_values(self) -> bool:
        values = without_missing(self.numbers())
        low = values.min()
        high = values.max()
        return bool(low < high and np.all((values == low) | (values == high)))

    def as_value(self, values: Floats) -> Value:
        """Numbers as values of this column, which may be dates."""
        return replace(self.observed, values=values) if isinstance(self.observed, Times) else values

    def label_texts(self) -> list[str]:
        if self.are_dates:
            return [label if isinstance(label, str) else self._text_of(label) for label in self.labels]
        return [label_of(label) for label in self.labels]

    def _text_of(self, number: float) -> str:
        return labelled(self.as_value(np.array([number]))).levels[0]

    def at_numbers(self, values: Floats) -> "GridColumn":
        return GridColumn(self.name, self.observed, self.as_value(values), labels=values.tolist())

    def at_mean(self, row_weights: Floats | None) -> "GridColumn":
        values = self.numbers()
        is_known = ~np.isnan(values)
        if not is_known.all():
            values = values[is_known]
            row_weights = None if row_weights is None else row_weights[is_known]
        mean = np.average(values, weights=row_weights)
        return self.at_numbers(np.array([mean]))

    def at_distinct_values(self, is_discrete: bool) -> "GridColumn":
        values = self.numbers()
        distinct = np.unique(without_missing(values))
        codes = np.where(np.isnan(values), -1, np.searchsorted(distinct, values))
        return replace(self.at_numbers(distinct), codes=codes, is_discrete=is_discrete)

    def at_chosen(self, choice: object) -> "GridColumn":
        """At the settings that a user gave in `at=`."""
        settings = to_value(choice, self.name)
        if isinstance(self.observed, Times) and self.are_dates:
            settings = as_dates(settings, self.observed.zone, self.name)
        chosen = labelled(settings)
        if not len(chosen.codes) or (chosen.codes < 0).any():
            raise ArgumentError(f"at needs one or more values for {self.name}, and none of them may be missing.")
        texts = [chosen.levels[code] for code in chosen.codes]
        codes = None
        if self.codes is not None:
            observed = labelled(self.observed)
            codes = observed.lookup(positions(observed.levels, texts), missing=-1)
        labels = settings.tolist() if isinstance(settings, np.ndarray) else texts
        return replace(self, settings=settings, labels=labels, codes=codes, is_chosen=True)

    def at_levels_of(self, factor: Factor, levels: tuple[str, ...]) -> "GridColumn":
        """At one observed value for each level of a factor that is made from this number, such as cut(x, 3)."""
        level_codes = on_levels(factor, levels).codes.astype(np.intp)
        present, first_rows, codes = np.unique(level_codes, return_index=True, return_inverse=True)
        labels = [levels[code] for code in present]
        return self._as_factor(self.numbers()[first_rows], labels, codes)

    def at_bands(self, steps: Sequence[Value]) -> "GridColumn":
        """At the lowest value of each band: a set of rows in which all the `steps`, such as x > 2, are constant."""
        step_codes = np.array([labelled(step).codes for step in steps])
        _, bands = np.unique(step_codes, axis=1, return_inverse=True)
        bands = bands.ravel()
        lows = np.full(bands.max() + 1, np.nan)
        highs = lows.copy()
        np.fmin.at(lows, bands, self.numbers())
        np.fmax.at(highs, bands, self.numbers())

        order = np.argsort(lows)
        ranks = np.argsort(order)
        labels = self._band_labels(lows[order], highs[order])
        return self._as_factor(lows[order], labels, ranks[bands])

    def _as_factor(self, values: Floats, labels: list[str], codes: Integers) -> "GridColumn":
        return GridColumn(self.name, self.observed, self.as_value(values), labels, codes, is_discrete=True)

    def _band_labels(self, lows: Floats, highs: Floats) -> list[str]:
        """Each band's range. Where bands interleave, as for x %% 2 == 0, a range would mislead."""
        ranges = list(zip(lows, highs, strict=True))
        do_interleave = any(high > next_low for (_, high), (next_low, _) in pairwise(ranges))
        labels = []
        for low, high in ranges:
            if np.isnan(low):
                labels.append("NA")
            elif do_interleave or low == high:
                labels.append(self._text_of(low))
            else:
                labels.append(f"[{self._text_of(low)},{self._text_of(high)}]")
        return labels


def factor_column(name: str, observed: Factor | Logical) -> GridColumn:
    """A column of labels, with a setting for each level that occurs."""
    if isinstance(observed, Logical):
        false_and_true = Logical(np.array([0.0, 1.0]))
        return GridColumn(name, observed, false_and_true, LOGICAL_LEVELS, labelled(observed).codes, is_discrete=True)
    present = present_levels(observed)
    labels = sort_labels(present) if observed.is_text else [level for level in observed.levels if level in present]
    settings = replace(observed, codes=positions(labels, observed.levels))
    codes = observed.lookup(positions(observed.levels, labels), missing=-1)
    return GridColumn(name, observed, settings, labels, codes, is_discrete=True)


def number_column(name: str, observed: Value) -> GridColumn:
    """A column of numbers, whose settings are still to be chosen."""
    return GridColumn(name, observed, settings=observed, labels=[])


def rounded_apart(values: Floats) -> Floats:
    """Values for a reader: each to two digits of its distance from zero or from the nearest other, or whole."""
    rounded = []
    for value in values:
        distances = np.abs(np.append(values, 0) - value)
        nearest = distances[distances > 0].min(initial=np.inf)
        decimals = 1 - int(np.floor(np.log10(nearest))) if np.isfinite(nearest) else 0
        rounded.append(round(value, max(decimals, 0)))
    return np.array(rounded) + 0.0  # adding 0.0 turns -0.0 into 0.0
