"""The methods that say what a model means, and whether to trust it."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import pandas as pd

from poisreg.diagnostics.checks import Finding, findings
from poisreg.effects.means import CellMeans, emmeans
from poisreg.effects.pairs import pairwise_comparisons
from poisreg.effects.slopes import average_slopes
from poisreg.inference.covariance import resolve
from poisreg.report.annotated_frame import with_remarks
from poisreg.report.printouts import Prose, Table
from poisreg.report.tables import findings_list, without_row_labels
from poisreg.results.base import FitBase
from poisreg.results.error_keywords import ErrorOptions, read_errors
from poisreg.results.explaining import explain
from poisreg.results.guards import Guarded

Names = str | Sequence[str]


class MarginalMeans(Guarded, Table):
    """Estimated marginal means on the scale of the response. The numbers are in `table`."""

    def __init__(self, means: CellMeans, level: float) -> None:
        self._means = means
        self._level = level
        super().__init__(means.table(level), (), ["", *means.remarks(level)], without_row_labels)

    def pairs(self, adjust: str = "tukey") -> Table:
        """Every pair of means within each `by` group.

        They are ratios under a log or logit link and for a logged response, and otherwise differences.
        `adjust` is "tukey", "bonferroni", "holm", "sidak" or "none", for both p-values and intervals.
        """
        table, remarks = pairwise_comparisons(self._means, adjust, self._level)
        return Table(table, (), ["", *remarks], without_row_labels)


class Interpreting(FitBase):
    def explain(self, level: float = 0.95, **errors: Unpack[ErrorOptions]) -> Prose:
        """Each effect in a plain sentence, with its interval.

        If `check()` finds the counts overdispersed, the intervals allow for that, unless you choose the errors
        yourself. `vcov="model"` gives the model's own.

        >>> from poisreg import datasets, glm
        >>> glm("Sa ~ W", datasets.load("crabs"), "poisson").explain()
        - Each extra unit of W multiplies the expected Sa by 1.18 (95% interval 1.10 to 1.26).
        The counts are overdispersed: they vary more than the model allows, so the intervals are widened for a
        Pearson dispersion of 3.18.
        """
        return Prose(explain(self._model, level, read_errors(errors)))

    def check(self) -> Table:
        """A short report on separation, over- and underdispersion, excess zeros, curvature, outliers and collinearity.

        Each verdict gives its reason, and each problem ends with the call to try next.
        """
        table = pd.DataFrame(findings(self._model), columns=Finding._fields)
        return Table(table, [f"Checks of {self.formula}", ""], layout=findings_list)

    def emmeans(
        self,
        terms: Names,
        by: Names | None = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
        **errors: Unpack[ErrorOptions],
    ) -> MarginalMeans:
        """Estimated marginal means, as in R's emmeans with `type = "response"`.

        Other factors are averaged over with equal weights, but for levels whose rows are all at their limit.
        Other numbers are held at their means. A response such as log(y) is transformed back. Means are per unit
        of exposure where they are proportional to it, and otherwise at the mean exposure.

        Args:
            terms: The column, or columns, whose levels get a mean each. A nested factor brings those around it.
            by: Columns whose levels split the means into groups, within which `pairs()` compares.
            at: Values for any column, in place of its levels or its mean.
        """
        return MarginalMeans(emmeans(self._model, resolve(self._model, read_errors(errors)), terms, by, at), level)

    def slopes(self, terms: Names | None = None, level: float = 0.95, **errors: Unpack[ErrorOptions]) -> pd.DataFrame:
        """Average marginal effects on the response, over the fit's rows with their exposures and weights.

        A number gets its average derivative, with steps such as I(x > 2) held fixed. A factor, a number with two
        values and a number that enters only through steps get the average change from their first level. An
        offset that is computed from the column moves with it. An infinite effect has no standard error.
        """
        covariance = resolve(self._model, read_errors(errors))
        table, remarks = average_slopes(self._model, covariance, terms, level)
        return with_remarks(table, remarks)
