"""The result of `emmeans()` and `standardized_rates()`."""

from poisreg.effects.cell_means import CellMeans
from poisreg.effects.pairs import pairwise_comparisons
from poisreg.report.printouts import Table
from poisreg.report.tables import without_row_labels
from poisreg.results.guards import guarded, require_true_or_false


class MarginalMeans(Table):
    """Means or rates on the scale of the response, as `Fit.emmeans` and `Fit.standardized_rates` return them.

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
    def pairs(
        self, adjust: str = "tukey", *, reverse: bool = False, reference: object = None, scale: str | None = None
    ) -> Table:
        """Compare the means in pairs, within each `by` group.

        Args:
            adjust: How p-values and intervals allow for the number of pairs: "tukey", "bonferroni", "holm", "sidak"
                or "none". Tukey's method is for all pairs, so with a `reference` it becomes "sidak", as in R.
            reverse: Turn each comparison round: "b / a" in place of "a / b".
            reference: A level with which each other level is compared, in place of all pairs. For several compared
                columns, a tuple with a level of each.
            scale: "ratio" or "difference", of the means as the table shows them. The default follows the link: ratios
                under the log and for a logged response, odds ratios under the logit, and otherwise differences on
                the link scale.

        Returns:
            A table with one row for each pair: its estimate, test and interval.

        Examples:
            >>> from poisreg import datasets, glm
            >>> means = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson").emmeans("tension")
            >>> means.pairs().table["estimate"].round(2).tolist()
            [1.38, 1.68, 1.22]
            >>> means.pairs(reference="L", scale="difference").table[["term", "estimate"]].round(1)
                term  estimate
            0  M - L      -9.9
            1  H - L     -14.6
        """
        require_true_or_false(reverse=reverse)
        table, remarks = pairwise_comparisons(self._means, adjust, self._level, reverse, reference, scale)
        return Table(table, footer=["", *remarks], layout=without_row_labels)
