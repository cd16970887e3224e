"""What a fit shows of its absorbed factors."""

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, counted
from poisreg.models.model import Model
from poisreg.report import absorbed as report


def absorbed_table(model: Model) -> pd.DataFrame:
    if not model.absorbed:
        raise ArgumentError('This fit has no absorbed factors. Name some when you fit it, as in absorb="firm + year".')
    return model.absorbed.table()


def absorbed_lines(model: Model) -> list[str]:
    """The factors with their levels, and the rows that they take to their limit."""
    absorbed = model.absorbed
    if not absorbed:
        return []
    lines = report.absorbed_factors({factor.label: len(factor.groups) for factor in absorbed.factors})
    responses = "only one outcome" if model.family.is_proportion else "only zeros"
    levels = counted(int(np.count_nonzero(absorbed.limit_signs)), "level")
    lines += report.rows_at_limit(absorbed.rows_in_levels_at_limit, f"in {levels} with {responses}")
    other_rows = int(np.count_nonzero(~absorbed.is_counted)) - absorbed.rows_in_levels_at_limit
    return lines + report.rows_at_limit(other_rows, "by separation")


def absorbed_notes(model: Model) -> list[str]:
    """For the summary alone, since the estimates do not depend on it."""
    absorbed = model.absorbed
    is_bound = absorbed and not (absorbed.rank.is_exact and absorbed.counted_rank.is_exact)
    return [report.BOUND_ON_DEGREES_OF_FREEDOM] if is_bound else []
