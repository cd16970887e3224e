"""The methods that say what a model means, and whether to trust it."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import pandas as pd

from poisreg.diagnostics.checks import Finding, findings
from poisreg.diagnostics.dispersion import is_overdispersed
from poisreg.diagnostics.repeats import pearson_dispersion
from poisreg.effects import interpretation, pairs, sentences
from poisreg.effects.means import CellMeans, emmeans
from poisreg.effects.offsets import offset_words
from poisreg.effects.scales import scales
from poisreg.effects.slopes import slopes
from poisreg.errors import counted, listing
from poisreg.formatting import format_number
from poisreg.inference.covariance import resolve
from poisreg.models.model import Model
from poisreg.report.annotated_frame import with_remarks
from poisreg.report.printouts import Prose, Table
from poisreg.report.tables import findings_list, without_row_labels
from poisreg.results.base import FitBase
from poisreg.results.error_keywords import ErrorOptions, read_errors
from poisreg.results.guards import Guarded

Names = str | Sequence[str]


class MarginalMeans(Guarded, Table):
    """Estimated marginal means on the scale of the response. The numbers are in `table`."""

    def __init__(self, means: CellMeans, level: float) -> None:
        self._means = means
        self._level = level
        footer = _remarks_on_grid(means)
        if means.transformation.name:
            response = means.averaging.grid.frame.spec.formula.response
            footer.append(f"Means of {response} are back-transformed to the scale of {means.transformation.subject}")
        super().__init__(means.table(level), (), self._footer(footer), without_row_labels)

    def pairs(self, adjust: str = "tukey") -> Table:
        """Every pair of means within each `by` group.

        They are ratios under a log or logit link and for a logged response, and otherwise differences.
        `adjust` is "tukey", "bonferroni", "holm", "sidak" or "none", for both p-values and intervals.
        """
        means = self._means
        table = pairs.pairs(means, adjust, self._level)
        sizes = sorted({len(cells) for cells in pairs.families(means)})
        families = f"a family of {sizes[0]}" if len(sizes) == 1 else f"families of {sizes[0]} to {sizes[-1]}"
        footer = [
            *_remarks_on_grid(means),
            f"Estimates are {pairs.pair_scale(means).words}",
            f"Adjustment: {adjust.lower()}, for {families} means",
        ]
        return Table(table, (), self._footer(footer), without_row_labels)

    def _footer(self, remarks: list[str]) -> list[str]:
        return ["", *remarks, *self._means.covariance.remarks, f"Confidence level used: {format_number(self._level)}"]


def _remarks_on_grid(means: CellMeans) -> list[str]:
    averaging = means.averaging
    remarks = []
    if averaging.averaged:
        remarks.append(f"Results are averaged over the levels of: {', '.join(averaging.averaged)}")
    if averaging.left_out:
        remarks.append(f"Left out of the average, with all rows at their limit: {listing(averaging.left_out)}")
    for inner, outer in averaging.nesting.items():
        remarks.append(f"{inner} is nested in {', '.join(outer)}")
    if offsets := offset_words(averaging.grid).footer:
        remarks.append(offsets)
    return remarks


def _errors_for_overdispersion(model: Model) -> ErrorOptions:
    """A quasi family's dispersion where there is one. It can miss a variance that grows fast with the mean."""
    if model.glm and (dispersion := pearson_dispersion(model)) > 1:
        return {"dispersion": dispersion}
    return {"vcov": "HC0"}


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
        model = self._model
        covariance = resolve(model, read_errors(errors))
        remarks = [f"{remark}." for remark in covariance.remarks]
        are_errors_chosen = any(errors.get(keyword) is not None for keyword in ("dispersion", "vcov", "cluster"))
        if not are_errors_chosen and is_overdispersed(model):
            errors = _errors_for_overdispersion(model)
            covariance = resolve(model, read_errors(errors))
            remarks = [sentences.overdispersion_sentence(None if covariance.robust else covariance.dispersion)]
        effects = interpretation.effects(model, level, covariance)
        return Prose(sentences.explanation(effects, scales(model), level, remarks))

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
        table, rows_left_out = slopes(self._model, covariance, terms, level)
        remarks = []
        if rows_left_out:
            remarks.append(f"Left out of the average, with no estimate of the mean: {counted(rows_left_out, 'row')}")
        return with_remarks(table, [*remarks, *covariance.remarks])
