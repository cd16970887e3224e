"""The result of `summary()`. Its table is ready at once, and the rest is computed when it prints."""

from typing import Any

import numpy as np
import pandas as pd

from poisreg.inference.coefficients import as_table, wald_rows
from poisreg.inference.covariance import Covariance
from poisreg.models.notes import notes
from poisreg.report import summaries
from poisreg.report.display import Printout
from poisreg.results.base import FitBase
from poisreg.results.guards import Guarded

_FEW_RESIDUAL_DF = 5


class Summary(Guarded, Printout):
    """Prints as R's summary does.

    Attributes:
        coefficients: One row for each coefficient, under R's column names; NaN where aliased.
        dispersion: The dispersion behind the standard errors.
    """

    def __init__(self, fit: FitBase, covariance: Covariance, correlation: bool, show_residuals: bool) -> None:
        model = fit._model
        self._fit, self._covariance = fit, covariance
        self._has_correlation, self._shows_residuals = correlation, show_residuals
        self._rows = wald_rows(model, covariance)
        self.coefficients = as_table(self._rows[model.parameters.coefficients], model.parameters.names, covariance)
        self.dispersion = covariance.dispersion

    def _printed_table(self, rows: Any, names: pd.Index) -> pd.DataFrame:
        """With estimates that are zero but for rounding shown as zero."""
        values = self._rows[rows].copy()
        values[np.abs(values[:, 2]) < 1e-9] *= [0, 1, 0, 1]
        return as_table(values + 0.0, names, self._covariance)

    def _coefficient_lines(self) -> list[str]:
        model = self._fit._model
        table = self._printed_table(model.parameters.coefficients, model.parameters.names)
        lines = summaries.coefficients(table, len(model.parameters.names) - model.parameters.rank)
        # R's summary of a GLM has a line of its own for the dispersion.
        if self._covariance.robust or model.is_linear:
            lines += self._covariance.remarks
        return lines

    def _residual_lines(self, title: str, kind: str) -> list[str]:
        model = self._fit._model
        gap = 1 if model.is_linear else 2
        if model.df.residual > _FEW_RESIDUAL_DF or not model.frame.is_in_memory:
            quantiles = model.frame.five_numbers(lambda block: model.residuals(block, kind))
            return summaries.residual_quantiles(title, quantiles, gap)
        return summaries.all_residuals(title, self._fit.residuals(kind).dropna(), gap)

    def _correlation_lines(self) -> list[str]:
        if not self._has_correlation:
            return []
        model = self._fit._model
        regular = model.parameters.is_regular[model.parameters.coefficients]
        matrix, names = self._covariance.among(model.parameters.coefficients[regular]), model.parameters.names[regular]
        units = np.sqrt(np.diag(matrix))
        return summaries.correlations(pd.DataFrame(matrix / units / units[:, None], names, names))

    def _text(self) -> str:
        fit = self._fit
        lines = ["", "Call:", *summaries.call(fit._call.text(fit._model)), "", *fit._summary_lines(self)]
        remarks = [f"Note: {note}" for note in [*notes(fit._model), *self._covariance.notes]]
        if remarks and lines[-1]:
            lines.append("")
        return "\n".join(lines + summaries.paragraphs(remarks))

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        model = self._fit._model
        caption = ". ".join([self._fit.formula, *self._covariance.remarks])
        return [(caption, self._printed_table(model.parameters.coefficients, model.parameters.names))]
