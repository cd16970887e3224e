"""A column of the data as something to vary: its levels, or for a number the value at which it is held."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from poisreg.errors import ArgumentError
from poisreg.formula.convert import to_value
from poisreg.formula.levels import LOGICAL_LEVELS, labelled, on_levels, positions, present_levels
from poisreg.formula.text import sort_labels
from poisreg.formula.values import Factor, Logical, Times, Value, label_of, numbers

Label = str | float


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    observed: Value  # in the fit's rows
    settings: Value  # the values that it takes in a reference grid
    labels: Sequence[Label]  # of the settings
    codes: np.ndarray | None = None  # each row's place among the settings, or -1; None for a number without levels
    is_discrete: bool = False  # there are no values between its settings
    is_chosen: bool = False  # the settings were asked for

    @property
    def is_number(self) -> bool:
        return not isinstance(self.observed, Factor | Logical)

    def numbers(self) -> np.ndarray:
        """The observed numbers; dates are in days."""
        return self.observed.values if isinstance(self.observed, Times) else numbers(self.observed)

    def as_value(self, values: np.ndarray) -> Value:
        """Numbers as this column's kind of value, which may be dates."""
        return replace(self.observed, values=values) if isinstance(self.observed, Times) else values

    def label_for(self, number: float) -> str:
        return labelled(self.as_value(np.array([number]))).levels[0]

    def at_numbers(self, values: np.ndarray) -> "Column":
        return Column(self.name, self.observed, self.as_value(values), values.tolist())

    def at_mean(self, row_weights: np.ndarray) -> "Column":
        values = self.numbers()
        is_known = ~np.isnan(values)
        return self.at_numbers(np.array([np.average(values[is_known], weights=row_weights[is_known])]))

    def at_distinct_values(self, is_discrete: bool) -> "Column":
        values = self.numbers()
        distinct = np.unique(values[~np.isnan(values)])
        codes = np.where(np.isnan(values), -1, np.searchsorted(distinct, values))
        return replace(self.at_numbers(distinct), codes=codes, is_discrete=is_discrete)

    def at_chosen(self, choice: object) -> "Column":
        """With the settings that a user gave in `at=`."""
        settings = to_value(choice, self.name)
        factor = labelled(settings)
        if not len(factor.codes) or (factor.codes < 0).any():
            raise ArgumentError(f"at needs one or more values for {self.name}, and none of them may be missing.")
        names = [factor.levels[code] for code in factor.codes]
        codes = None
        if self.codes is not None:
            observed = labelled(self.observed)
            codes = observed.lookup(positions(observed.levels, names), -1)
        labels = settings.tolist() if isinstance(settings, np.ndarray) else names
        return replace(self, settings=settings, labels=labels, codes=codes, is_chosen=True)

    def on_levels_of(self, factor: Factor, levels: tuple[str, ...]) -> "Column":
        """One of the column's own values for each level of a factor made from it, such as cut(x, 3)."""
        codes = on_levels(factor, levels).codes.astype(np.intp)
        present, first_rows, codes = np.unique(codes, return_index=True, return_inverse=True)
        settings = self.as_value(self.numbers()[first_rows])
        return Column(self.name, self.observed, settings, [levels[code] for code in present], codes, is_discrete=True)

    def in_bands(self, steps: Sequence[Value]) -> "Column":
        """One of the column's own values for each band of it within which none of the `steps` changes."""
        values = self.numbers()
        step_codes = np.array([labelled(step).codes for step in steps])
        bands = np.unique(step_codes, axis=1, return_inverse=True)[1].ravel()
        lows = np.full(bands.max() + 1, np.nan)
        highs = lows.copy()
        np.fmin.at(lows, bands, values)
        np.fmax.at(highs, bands, values)
        order = np.argsort(lows)
        lows = lows[order]
        labels = self._band_labels(lows, highs[order])
        return Column(self.name, self.observed, self.as_value(lows), labels, np.argsort(order)[bands], is_discrete=True)

    def _band_labels(self, lows: np.ndarray, highs: np.ndarray) -> list[str]:
        """Each band's range. Where bands interleave, as for x %% 2 == 0, a range would mislead."""
        ranges = list(zip(lows, highs, strict=True))
        do_interleave = any(earlier[1] > later[0] for earlier, later in pairwise(ranges))
        labels = []
        for low, high in ranges:
            if np.isnan(low):
                labels.append("NA")
            elif do_interleave or low == high:
                labels.append(self.label_for(low))
            else:
                labels.append(f"[{self.label_for(low)},{self.label_for(high)}]")
        return labels

    def label_texts(self) -> list[str]:
        if isinstance(self.observed, Times) and self.observed.are_dates:
            return [label if isinstance(label, str) else self.label_for(label) for label in self.labels]
        return [label_of(label) for label in self.labels]


def factor_column(name: str, observed: Factor | Logical) -> Column:
    """A column of labels, with a setting for each level that occurs."""
    if isinstance(observed, Logical):
        settings = Logical(np.array([0.0, 1.0]))
        return Column(name, observed, settings, LOGICAL_LEVELS, labelled(observed).codes, is_discrete=True)
    present = present_levels(observed)
    labels = sort_labels(present) if observed.is_text else [level for level in observed.levels if level in present]
    levels = replace(observed, codes=positions(labels, observed.levels))
    places = {label: place for place, label in enumerate(labels)}
    codes = observed.lookup([places.get(level, -1) for level in observed.levels], -1)
    return Column(name, observed, levels, labels, codes, is_discrete=True)


def number_column(name: str, observed: Value) -> Column:
    """A column of numbers, which has no settings yet."""
    return Column(name, observed, observed, [])


def has_two_values(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return bool(known.min() < known.max() and np.all((known == known.min()) | (known == known.max())))
