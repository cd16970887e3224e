"""The summary of a model that was loaded from a file."""

import math

from poisreg.errors import counted
from poisreg.formatting import format_number
from poisreg.inference.covariance import Covariance
from poisreg.report import summaries
from poisreg.report.absorbed import absorbed_factors
from poisreg.report.mixed import variance_table
from poisreg.report.tables import SUMMARY_DIGITS
from poisreg.results.call import Call
from poisreg.results.guards import guarded
from poisreg.results.mixed_summary import MixedSummary
from poisreg.results.random_tables import printed_variances
from poisreg.results.summary import Summary
from poisreg.saving.record import Record


class LoadedSummary(Summary):
    """R's summaries go on to the residuals and the iterations, which a file does not have."""

    def __init__(self, record: Record, call: Call, covariance: Covariance) -> None:
        super().__init__(record.model, call, covariance, correlation=False, show_residuals=False)
        self._record = record

    def _body(self) -> list[str]:
        statistics = self._record.statistics
        figures = [f"Saved from a fit to {counted(int(statistics['nobs']), 'row')}"]
        if shape := self._model.parameters.shape:
            figures.append(f"{shape.name} = {format_number(shape.value, SUMMARY_DIGITS)}")
        if self._covariance.dispersion != 1 and not self._model.random_effects:
            figures.append(f"dispersion = {format_number(self._covariance.dispersion, SUMMARY_DIGITS)}")
        if math.isfinite(statistics.get("aic", math.nan)):
            figures.append(f"AIC = {statistics['aic']:.2f}")
        return [
            *self._variance_lines(),
            *self._coefficient_lines(),
            *self._covariance.remarks,
            "",
            f"{', '.join(figures)}.",
            "",
        ]

    def _variance_lines(self) -> list[str]:
        if not self._model.random_effects:
            return []
        return [
            "Random effects:",
            variance_table(printed_variances(self._model), SUMMARY_DIGITS, shows_variance=True),
            "",
        ]

    def _absorbed_lines(self) -> list[str]:
        """Without the count of the rows at their limit."""
        absorbed = self._model.absorbed
        return absorbed_factors({factor.label: len(factor.groups) for factor in absorbed.factors}) if absorbed else []

    @guarded
    def _text(self) -> str:
        notes = summaries.notes([*self._record.notes, *self._covariance.notes])
        return "\n".join([*summaries.titled_call(self._record.call), *self._body(), *notes])


class LoadedMixedSummary(LoadedSummary, MixedSummary):
    """With Satterthwaite's degrees of freedom, where the model has them."""
