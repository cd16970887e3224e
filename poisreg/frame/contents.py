"""What the rows turn out to hold, merged over all partitions: their number, and the levels of each factor."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poisreg.errors import ArgumentError, DataError, listing, warn
from poisreg.formula import suspect_text, text
from poisreg.formula.columns import VariableType
from poisreg.formula.contrasts import Contrast
from poisreg.formula.levels import LOGICAL_LEVELS, check_level_count, present_levels
from poisreg.formula.syntax import Name, Node
from poisreg.formula.values import Factor, Logical, Matrix, Value, numbers
from poisreg.frame.rows import RowWarnings, merge_warnings
from poisreg.frame.spec import ModelSpec, contrast_for
from poisreg.frame.variables import Variables
from poisreg.frame.weights import Fractions

_ONE_NUMBER = VariableType()
# R's default contrasts, for unordered and for ordered factors.
_TREATMENT = Contrast("treatment")
_POLYNOMIAL = Contrast("poly")


class _ObservedLevels(NamedTuple):
    """A factor whose unused levels are yet to be dropped."""

    present: frozenset[str]  # in the kept rows
    declared: tuple[str, ...] | None  # all its levels, in order; None for plain text
    contrast: Contrast
    left_out: frozenset[str] = frozenset()  # text that occurs only in rows that were dropped

    def merged(self, other: "_ObservedLevels") -> "_ObservedLevels":
        return self._replace(present=self.present | other.present, left_out=self.left_out | other.left_out)


@dataclass(eq=False)
class Contents:
    """Of one partition, or of several once they are merged."""

    nobs: int
    observed: dict[str, VariableType | _ObservedLevels]  # for each variable; the type of a numeric one is settled
    dropped: Counter[str]  # rows, by reason
    missing: Counter[str]  # values, by variable
    warnings: RowWarnings
    fractions: Fractions

    @classmethod
    def of(cls, variables: Variables) -> "Contents":
        return cls(
            len(variables.selection),
            {label: _observe(value, variables) for label, value in variables.values.items()},
            variables.dropped,
            variables.missing,
            variables.warnings,
            variables.response.fractions,
        )

    def merged(self, other: "Contents") -> "Contents":
        observed = dict(self.observed)
        for label, here in self.observed.items():
            there = other.observed[label]
            if isinstance(here, _ObservedLevels) and isinstance(there, _ObservedLevels):
                observed[label] = here.merged(there)
        return Contents(
            self.nobs + other.nobs,
            observed,
            self.dropped + other.dropped,
            self.missing + other.missing,
            merge_warnings(self.warnings, other.warnings),
            self.fractions.merged(other.fractions),
        )

    def require_rows(self) -> None:
        if self.nobs:
            return
        if not self.dropped.total():
            raise DataError("The data has no rows.")
        reasons = listing([f"{count:,} ({reason})" for reason, count in self.dropped.items() if count])
        message = f"No rows are left to fit. Left out: {reasons}."
        if self.missing:
            variables = listing([f"{label} in {count:,}" for label, count in self.missing.most_common()])
            message += f" Values are missing for {variables}."
        raise DataError(message)

    def variable_types(self, spec: ModelSpec, quiet: bool) -> dict[str, VariableType]:
        """Each factor gets the levels that occur, and its contrasts. Unless `quiet`, suspect labels are warned of."""
        types = {}
        for label, observed in self.observed.items():
            node = spec.formula.variables[label]
            contrast = contrast_for(spec, node) if spec.contrasts else None
            if isinstance(observed, _ObservedLevels):
                levels = _levels(node, observed, self.nobs, quiet)
                types[label] = VariableType(levels, contrast or observed.contrast)
            elif contrast:
                raise ArgumentError(f"contrasts has an entry for {label}, which is numeric. Use factor({label}).")
            else:
                types[label] = observed
        return types


def _observe(value: Value, variables: Variables) -> VariableType | _ObservedLevels:
    if isinstance(value, np.ndarray):
        return _ONE_NUMBER
    if isinstance(value, Logical):
        return _ObservedLevels(frozenset(LOGICAL_LEVELS), LOGICAL_LEVELS, _TREATMENT)
    if isinstance(value, Matrix) and len(value.suffixes) > 1:
        return VariableType(suffixes=value.suffixes)
    if isinstance(value, Factor):
        contrast = value.contrast or (_POLYNOMIAL if value.ordered else _TREATMENT)
        present = present_levels(variables.selection.at_kept(value))
        if not value.is_text:
            return _ObservedLevels(present, value.levels, contrast)
        left_out = frozenset(value.levels) - present if variables.missing else frozenset()
        return _ObservedLevels(present, None, contrast, left_out)
    numbers(value)  # which refuses dates
    return _ONE_NUMBER


def _levels(node: Node, observed: _ObservedLevels, rows: int, quiet: bool) -> tuple[str, ...]:
    label = node.label
    is_column_of_text = observed.declared is None and isinstance(node, Name)
    if is_column_of_text:
        suspect_text.refuse_numbers_or_dates(label, observed.present, rows, observed.left_out)
    check_level_count(label, len(observed.present), rows)
    if observed.declared is None:
        levels = text.sort_labels(observed.present)
    else:
        levels = tuple(level for level in observed.declared if level in observed.present)
    if len(levels) < 2:
        raise DataError(
            f"The factor {label} has only one level in the rows used ({levels[0]!r}), so there is "
            "nothing to compare it with. Leave it out of the formula."
        )
    if is_column_of_text and not quiet:
        for message in suspect_text.level_warnings(label, levels, observed.left_out):
            warn(message)
    return levels
