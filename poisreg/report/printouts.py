"""The results that print: tables with a heading, and single tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from poisreg.formatting import format_number, format_p_values
from poisreg.report.display import Printout, preformatted
from poisreg.report.tables import anova_table, without_row_labels


def _caption(lines: Sequence[str]) -> str:
    """The lines around a printed table, as one line for its export."""
    return ". ".join(line.rstrip(". ") for line in lines if line)


@dataclass(eq=False, repr=False)
class Table(Printout):
    """A table that prints as R's does. Its numbers are in `table`."""

    table: pd.DataFrame
    heading: Sequence[str] = ()
    footer: Sequence[str] = ()
    layout: Callable[[pd.DataFrame], str] = anova_table
    export_remarks: Sequence[str] = ()  # shown only in the caption of an export

    def _text(self) -> str:
        return "\n".join([*self.heading, self.layout(self.table), *self.footer])

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return [(_caption([*self.heading[:1], *self.footer, *self.export_remarks]), self.table)]


@dataclass(eq=False, repr=False)
class TestResult(Printout):
    """One test. `df` is a number, a pair for an F test, or NaN for a z test."""

    __test__ = False  # not for pytest to collect

    name: str
    symbol: str
    statistic: float
    df: Any
    p_value: float
    remarks: list[str] = field(default_factory=list)
    table: pd.DataFrame | None = None  # of a linear hypothesis: each combination's estimate and interval

    def _text(self) -> str:
        degrees = " and ".join(format_number(df) for df in np.atleast_1d(self.df) if not np.isnan(df))
        (tail,) = format_p_values([self.p_value], 4, eps=1e-300)
        figures = [
            f"{self.symbol} = {format_number(self.statistic, 5)}",
            *[f"df = {degrees}"] * bool(degrees),
        ]
        figures.append(f"p-value {tail}" if tail.startswith("<") else f"p-value = {tail}")
        table = [] if self.table is None else [without_row_labels(self.table), ""]
        return "\n".join([self.name, "", *table, ", ".join(figures), *self.remarks])

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        degrees = dict(zip(("df", "df_residual"), np.atleast_1d(self.df), strict=False))
        figures = pd.DataFrame([{self.symbol: self.statistic, **degrees, "p_value": self.p_value}])
        frames = [(_caption([self.name, *self.remarks]), figures)]
        if self.table is not None:
            frames.append(("", self.table))
        return frames


class Prose(str):
    """Text that shows as itself at the prompt and in notebooks."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return preformatted(self)
