"""The groups of a random term or an absorbed factor: the combinations of its variables in the fit's rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers
from poisreg.errors import DataError, FormulaError, quoted, suggestion, warn
from poisreg.formula import suspect_text, text
from poisreg.formula.levels import distinct_numbers, labelled, labels_of_numbers, positions
from poisreg.formula.syntax import Name, Node
from poisreg.formula.values import Factor, Logical, Matrix, Times, Value

HOW_TO_PREDICT = 'Use random="zero" for a typical group, or random="average" for the mean over all groups.'


class _Matches(NamedTuple):
    codes: Integers  # each row's level, or -1 if it has another
    unseen: list[str]  # the labels of those others


@dataclass(eq=False)
class GroupLevels:
    """The values that one variable takes. Any variable can be a grouping, whatever its type."""

    values: tuple[str, ...] | Floats | Times  # numbers and dates get their labels only when somebody looks
    is_text: bool = False  # and so in no order yet

    @cached_property
    def labels(self) -> tuple[str, ...]:
        if isinstance(self.values, tuple):
            return self.values
        numbers = self.values.values if isinstance(self.values, Times) else self.values
        return labels_of_numbers(numbers, like=self.values)

    def __len__(self) -> int:
        return len(self.values.values if isinstance(self.values, Times) else self.values)

    def ranks(self) -> Integers:
        """Each level's place in R's order."""
        return positions(self.labels, text.sort_labels(self.labels)) if self.is_text else np.arange(len(self))

    def codes_of(self, value: Value, name: str) -> _Matches:
        """Looks up the values of some new rows."""
        codes, levels = _coded(value, name)
        places = positions(levels.labels, self.labels)
        return _Matches(places[codes], [levels.labels[code] for code in np.flatnonzero(places < 0)])


class _Coded(NamedTuple):
    codes: Integers  # each row's level
    levels: GroupLevels  # only those that occur


def _coded(value: Value, name: str) -> _Coded:
    if isinstance(value, Matrix) and len(value.suffixes) > 1:
        raise FormulaError(
            f"{name} has {len(value.suffixes)} columns, so it cannot label groups. Use one column, such as a factor."
        )
    if not isinstance(value, Factor | Logical):
        codes, distinct = distinct_numbers(value, name)
        return _Coded(codes, GroupLevels(replace(value, values=distinct) if isinstance(value, Times) else distinct))
    factor = labelled(value)
    codes = factor.codes.astype(np.intp)
    is_present = np.bincount(codes, minlength=len(factor.levels)) > 0
    if is_present.all():
        return _Coded(codes, GroupLevels(factor.levels, factor.is_text))
    present = tuple(factor.levels[code] for code in np.flatnonzero(is_present))
    places_among_present = np.cumsum(is_present) - 1
    return _Coded(places_among_present[codes], GroupLevels(present, factor.is_text))


@dataclass(eq=False)
class Groups:
    variables: tuple[str, ...]  # by label
    levels: list[GroupLevels]  # of each variable
    combinations: Integers  # variables x groups: the level of each variable in each group

    @classmethod
    def of(cls, nodes: Sequence[Node], values: Sequence[Value], quiet: bool) -> tuple["Groups", Integers]:
        """The groups in these rows, and each row's group."""
        coded = [_coded(value, node.label) for node, value in zip(nodes, values, strict=True)]
        for node, (_, levels) in zip(nodes, coded, strict=True):
            if levels.is_text and isinstance(node, Name) and not quiet:
                for message in suspect_text.group_warnings(node.label, levels.labels):
                    warn(message)

        first, *others = coded
        codes = first.codes
        combinations = np.arange(len(first.levels))[None]
        # Each further variable splits the groups so far.
        for other_codes, levels in others:
            codes, pairs = pd.factorize(codes * len(levels) + other_codes, sort=True)
            earlier_group, level = np.divmod(pairs, len(levels))
            combinations = np.vstack([combinations[:, earlier_group], level])
        return cls(tuple(node.label for node in nodes), [variable.levels for variable in coded], combinations), codes

    @property
    def name(self) -> str:
        return ":".join(self.variables)

    def __len__(self) -> int:
        return int(self.combinations.shape[1])

    def labels(self) -> list[str]:
        """Such as "3:north"."""
        by_variable = [
            np.array(levels.labels, object)[codes] for levels, codes in zip(self.levels, self.combinations, strict=True)
        ]
        return [":".join(parts) for parts in zip(*by_variable, strict=True)]

    def in_order(self) -> Integers:
        """The groups in R's order, in which the first variable varies slowest."""
        ranks = [levels.ranks()[codes] for levels, codes in zip(self.levels, self.combinations, strict=True)]
        return np.lexsort(ranks[::-1])

    def codes_of(self, values: Sequence[Value]) -> Integers:
        """The group of each of some new rows."""
        groups = self.find(values, HOW_TO_PREDICT)
        if (groups < 0).any():
            row = np.argmin(groups)
            factors = [labelled(value) for value in values]
            label = ":".join(factor.levels[factor.codes[row]] for factor in factors)
            raise DataError(f"{self.name} has groups that the fit has not seen, such as {label!r}. {HOW_TO_PREDICT}")
        return groups

    def codes_with_new_groups(self, values: Sequence[Value]) -> Integers:
        """As `codes_of`, but groups that the fit has not seen are numbered on from its own."""
        fitted_codes = []
        own_codes = []
        for name, levels, value in zip(self.variables, self.levels, values, strict=True):
            fitted_codes.append(levels.codes_of(value, name).codes)
            own_codes.append(_coded(value, name).codes)
        known = self._with_levels(fitted_codes)
        among_rows, _ = pd.MultiIndex.from_arrays(own_codes).factorize()
        return np.where(known < 0, len(self) + among_rows, known)

    def find(self, values: Sequence[Value], advice: str) -> Integers:
        """As `codes_of`, but -1 for a new combination of known levels. A new level is refused with this advice."""
        level_codes = []
        for name, levels, value in zip(self.variables, self.levels, values, strict=True):
            codes, unseen = levels.codes_of(value, name)
            if unseen:
                raise DataError(
                    f"{name} has groups that the fit has not seen, and so has no effects for: {quoted(unseen)}."
                    f"{suggestion(unseen[0], levels.labels)} {advice}"
                )
            level_codes.append(codes)
        return self._with_levels(level_codes)

    def _with_levels(self, level_codes: list[Integers]) -> Integers:
        """The group that has each row's level of every variable; -1 if there is none."""
        if len(level_codes) == 1:
            return level_codes[0]
        return pd.MultiIndex.from_arrays(list(self.combinations)).get_indexer(pd.MultiIndex.from_arrays(level_codes))
