"""The lines of a printout that say which factors were absorbed."""

import textwrap
from collections.abc import Mapping

from poisreg.errors import counted
from poisreg.report.layout import LINE_WIDTH


def absorbed_factors(levels_by_factor: Mapping[str, int]) -> list[str]:
    listed = ", ".join(f"{label} ({counted(levels, 'level')})" for label, levels in levels_by_factor.items())
    return textwrap.wrap(f"Absorbed: {listed}", LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def rows_at_limit(rows: int, reason: str) -> list[str]:
    if not rows:
        return []
    verb = "is at its" if rows == 1 else "are at their"
    return [f"  ({counted(rows, 'observation')} {verb} limit, {reason})"]


BOUND_ON_DEGREES_OF_FREEDOM = (
    "The absorbed factors overlap in more ways than were counted, so the residual degrees of freedom are a lower "
    "bound. An estimated dispersion and AIC are then on the high side."
)
