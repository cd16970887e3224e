"""What the rows turn out to hold, merged over partitions: their number, the variables' kinds, and doubts."""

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
from poisreg.frame.flags import Flagged, merge_doubts, warn_of_doubts
from poisreg.frame.rows import Rows
from poisreg.frame.spec import ModelSpec, contrast_for
from poisreg.frame.weights import Fractions

_NUMBERS = VariableType()
_TREATMENT, _POLYNOMIAL = Contrast("treatment"), Contrast("poly")


class _Seen(NamedTuple):
    """A factor whose unused levels are yet to go."""

    present: frozenset[str]
    order: tuple[str, ...] | None  # None for text
    contrast: Contrast
    left_out: frozenset[str] = frozenset()  # text that occurs only in rows that are not used


@dataclass(eq=False)
class Survey:
    rows: int
    seen: dict[str, VariableType | _Seen]
    dropped: Counter[str]
    gaps: Counter[str]
    doubts: dict[str, Flagged]
    fractions: Fractions

    @classmethod
    def of(cls, rows: Rows) -> "Survey":
        seen = {label: _see(value, rows) for label, value in rows.variables.items()}
        return cls(len(rows), seen, rows.dropped, rows.gaps, rows.doubts, rows.fractions)

    def merged(self, other: "Survey") -> "Survey":
        seen = {
            label: one._replace(present=one.present | two.present, left_out=one.left_out | two.left_out)
            if isinstance(one, _Seen) and isinstance(two := other.seen[label], _Seen)
            else one
            for label, one in self.seen.items()
        }
        counts = self.dropped + other.dropped, self.gaps + other.gaps
        doubts = merge_doubts(self.doubts, other.doubts)
        return Survey(self.rows + other.rows, seen, *counts, doubts, self.fractions.merged(other.fractions))

    def kinds(self, spec: ModelSpec, quiet: bool) -> dict[str, VariableType]:
        if not self.rows:
            raise DataError(self._why_empty())
        if not quiet:
            warn_of_doubts(self.doubts)
        variables = spec.formula.variables
        return {label: self._kind(variables[label], seen, spec, quiet) for label, seen in self.seen.items()}

    def _why_empty(self) -> str:
        if not self.dropped.total():
            return "The data has no rows."
        reasons = listing([f"{count:,} ({reason})" for reason, count in self.dropped.items() if count])
        gaps = listing([f"{label} in {count:,}" for label, count in self.gaps.most_common()])
        return f"No rows are left to fit. Left out: {reasons}." + (f" Values are missing for {gaps}." if gaps else "")

    def _kind(self, node: Node, seen: VariableType | _Seen, spec: ModelSpec, quiet: bool) -> VariableType:
        label, chosen = node.label, contrast_for(spec, node) if spec.contrasts else None
        if isinstance(seen, VariableType):
            if chosen:
                raise ArgumentError(f"contrasts has an entry for {label}, which is numeric. Use factor({label}).")
            return seen
        is_column_of_text = seen.order is None and isinstance(node, Name)
        if is_column_of_text:
            suspect_text.refuse_numbers_or_dates(label, seen.present, self.rows, seen.left_out)
        check_level_count(label, len(seen.present), self.rows)
        if seen.order is None:
            levels = text.sort_labels(seen.present)
        else:
            levels = tuple(filter(seen.present.__contains__, seen.order))
        if len(levels) < 2:
            raise DataError(
                f"The factor {label} has only one level in the rows used ({levels[0]!r}), so there is "
                "nothing to compare it with. Leave it out of the formula."
            )
        if is_column_of_text and not quiet:
            for message in suspect_text.level_warnings(label, levels, seen.left_out):
                warn(message)
        return VariableType(levels, chosen or seen.contrast)


def _see(value: Value, rows: Rows) -> VariableType | _Seen:
    if isinstance(value, np.ndarray):
        return _NUMBERS
    if isinstance(value, Logical):
        return _Seen(frozenset(LOGICAL_LEVELS), LOGICAL_LEVELS, _TREATMENT)
    if isinstance(value, Matrix) and len(value.suffixes) > 1:
        return VariableType(suffixes=value.suffixes)
    if isinstance(value, Factor):
        contrast = value.contrast or (_POLYNOMIAL if value.ordered else _TREATMENT)
        present = present_levels(rows.at_kept(value))
        if not value.is_text:
            return _Seen(present, value.levels, contrast)
        return _Seen(present, None, contrast, frozenset(value.levels if rows.gaps else ()) - present)
    numbers(value)
    return _NUMBERS
