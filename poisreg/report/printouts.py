"""The results that print: a table with its heading, and a single test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from poisreg.formatting import format_number, format_p_values
from poisreg.report.display import Printout
from poisreg.report.tables import anova_table, without_row_labels

# The significant digits with which R prints a single test.
_STATISTIC_DIGITS = 5
_P_VALUE_DIGITS = 4
_LEAST_P_VALUE = 1e-300  # near where doubles underflow; tail areas are accurate down to here


@dataclass(eq=False, repr=False)
class Table(Printout):
    """A table that prints as R's does, such as the result of `anova` or `drop1`.

    Attributes:
        table: The numbers, unrounded, as a pandas frame.
        heading: The lines printed above the table. The first is also the caption of an export.
        footer: The lines printed below the table, and added to the caption of an export.
        layout: The function that turns `table` into text.
        export_remarks: Lines that are not printed, but are added to the caption of an export.

    Examples:
        >>> from poisreg import datasets, glm
        >>> deletions = glm("Sa ~ W", datasets.load("crabs"), "poisson").drop1()
        >>> deletions.heading[0]
        'Single term deletions'
        >>> print(deletions.table["Deviance"].round(2).to_dict())
        {'<none>': 567.88, 'W': 632.79}
    """

    table: pd.DataFrame
    heading: Sequence[str] = ()
    footer: Sequence[str] = ()
    layout: Callable[[pd.DataFrame], str] = anova_table
    export_remarks: Sequence[str] = ()

    def _text(self) -> str:
        return "\n".join([*self.heading, self.layout(self.table), *self.footer])

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        caption = _caption([*self.heading[:1], *self.footer, *self.export_remarks])
        return [(caption, self.table)]


@dataclass(eq=False, repr=False)
class TestResult(Printout):
    """The result of one hypothesis test.

    Attributes:
        name: The name of the test, which is printed as its title.
        symbol: What the statistic is called: "Chisq", "F" or "z".
        statistic: The value of the statistic.
        df: Its degrees of freedom: a number for chi-square, a pair for F, and NaN for z.
        p_value: The probability of a statistic at least as extreme, if the null hypothesis holds.
        remarks: The lines printed below the figures, such as the alternative or the type of standard errors.
        table: For a linear hypothesis, the estimate and interval of each combination. Otherwise None.

    Examples:
        >>> from poisreg import datasets, glm
        >>> test = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson").gof_test()
        >>> print(test.symbol, round(test.statistic, 2), test.df)
        Chisq 210.39 50
    """

    __test__ = False  # keeps pytest from collecting the class for its name

    name: str
    symbol: str
    statistic: float
    df: float | tuple[float, float]
    p_value: float
    remarks: list[str] = field(default_factory=list)
    table: pd.DataFrame | None = None

    def _text(self) -> str:
        lines = [self.name, ""]
        if self.table is not None:
            lines += [without_row_labels(self.table), ""]
        return "\n".join([*lines, self._figures_line(), *self.remarks])

    def _figures_line(self) -> str:
        """Such as "F = 3.2, df = 2 and 40, p-value = 0.05139"."""
        figures = [f"{self.symbol} = {format_number(self.statistic, _STATISTIC_DIGITS)}"]
        degrees = [format_number(df) for df in np.atleast_1d(self.df) if not np.isnan(df)]
        if degrees:
            figures.append(f"df = {' and '.join(degrees)}")
        (p_value,) = format_p_values([self.p_value], _P_VALUE_DIGITS, eps=_LEAST_P_VALUE)
        is_bound = p_value.startswith("<")
        figures.append(f"p-value {p_value}" if is_bound else f"p-value = {p_value}")
        return ", ".join(figures)

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        degrees = dict(zip(("df", "df_residual"), np.atleast_1d(self.df), strict=False))  # only F has the second
        figures = pd.DataFrame([{self.symbol: self.statistic, **degrees, "p_value": self.p_value}])
        frames = [(_caption([self.name, *self.remarks]), figures)]
        if self.table is not None:
            frames.append(("", self.table))
        return frames


def _caption(lines: Sequence[str]) -> str:
    """The lines around a printed table, as one line for its export."""
    return ". ".join(line.rstrip(". ") for line in lines if line)
