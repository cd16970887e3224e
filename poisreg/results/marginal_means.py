"""The result of `emmeans()`."""

from poisreg.effects.means import CellMeans
from poisreg.effects.pairs import pairwise_comparisons
from poisreg.report.printouts import Table
from poisreg.report.tables import without_row_labels
from poisreg.results.guards import guarded


class MarginalMeans(Table):
    """Estimated marginal means on the scale of the response, as `Fit.emmeans` returns them.

    Attributes:
        table: One row for each mean: its levels, `estimate`, `std_error`, `conf_low` and `conf_high`.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
        >>> fit.emmeans("wool").table["estimate"].round(1).tolist()
        [30.3, 24.7]
    """

    def __init__(self, means: CellMeans, level: float) -> None:
        self._means = means
        self._level = level
        super().__init__(means.table(level), footer=["", *means.remarks(level)], layout=without_row_labels)

    @guarded
    def pairs(self, adjust: str = "tukey") -> Table:
        """Compare every pair of means within each `by` group.

        The comparisons are ratios under a log or logit link and for a logged response, and otherwise differences.

        Args:
            adjust: How p-values and intervals allow for the number of pairs: "tukey", "bonferroni", "holm", "sidak"
                or "none".

        Returns:
            A table with one row for each pair: its estimate, test and interval.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> fit.emmeans("tension").pairs().table["estimate"].round(2).tolist()
            [1.38, 1.68, 1.22]
        """
        table, remarks = pairwise_comparisons(self._means, adjust, self._level)
        return Table(table, footer=["", *remarks], layout=without_row_labels)
