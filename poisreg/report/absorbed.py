"""The lines of a printout that say which factors were absorbed."""

from collections.abc import Mapping

from poisreg.errors import counted
from poisreg.report.layout import LINE_WIDTH


def absorbed_factors(levels_by_factor: Mapping[str, int]) -> list[str]:
    """A line ends only between two factors."""
    entries = [f"{label} ({counted(levels, 'level')})" for label, levels in levels_by_factor.items()]
    lines = [f"Absorbed: {entries[0]}"]
    for entry in entries[1:]:
        lines[-1] += ","
        if len(f"{lines[-1]} {entry},") > LINE_WIDTH:
            lines.append(" ")
        lines[-1] += f" {entry}"
    return lines


def rows_at_limit(rows: int, reason: str) -> list[str]:
    if not rows:
        return []
    verb = "is at its" if rows == 1 else "are at their"
    return [f"  ({counted(rows, 'observation')} {verb} limit, {reason})"]


TEST_IS_WITHIN_LEVELS = "  (the test is of the formula's terms, given the absorbed factors)"

BOUND_ON_DEGREES_OF_FREEDOM = (
    "The absorbed factors overlap in more ways than were counted, so the residual degrees of freedom are a lower "
    "bound. An estimated dispersion and AIC are then on the high side."
)
