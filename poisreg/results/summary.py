"""The result of `summary()`. Its table is ready at once, and the rest is computed when it prints.

Each type of fit has a subclass in its own file, which says what passages of report/summaries.py R prints for it.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import pandas as pd

from poisreg.arrays import Integers
from poisreg.inference import prediction
from poisreg.inference.coefficients import as_table, wald_rows
from poisreg.inference.covariance import Covariance
from poisreg.models.model import Model, ResidualType
from poisreg.models.notes import notes
from poisreg.report import summaries
from poisreg.report.display import Printout
from poisreg.results.absorbed import absorbed_lines, absorbed_notes
from poisreg.results.call import Call, formula_text
from poisreg.results.guards import guarded

_FEW_RESIDUAL_DF = 5  # up to here R prints every residual, and beyond it their quantiles
_ROUNDING_ERROR = 1e-9  # an estimate within so many standard errors of zero is zero but for rounding


class Summary(Printout):
    """The table of coefficients and the figures of a fit. It prints as R's summary does.

    Attributes:
        coefficients: One row for each coefficient, under R's column names; NaN where aliased.
        dispersion: The dispersion behind the standard errors.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.summary().coefficients.round(3)
                     Estimate  Std. Error  z value  Pr(>|z|)
        (Intercept)    -3.305       0.542   -6.095       0.0
        W               0.164       0.020    8.216       0.0
    """

    def __init__(
        self, model: Model, call: Call, covariance: Covariance, correlation: bool, show_residuals: bool
    ) -> None:
        self._model = model
        self._call = call
        self._covariance = covariance
        self._shows_correlation = correlation
        self._shows_residuals = show_residuals
        self._wald_rows = wald_rows(model, covariance)
        parameters = model.parameters
        self.coefficients = as_table(self._wald_rows[parameters.coefficients], parameters.names, covariance)
        self.dispersion = covariance.dispersion

    @abstractmethod
    def _body(self) -> list[str]:
        """The lines between the call and the notes."""

    @guarded
    def _text(self) -> str:
        lines = summaries.titled_call(self._call.text(self._model)) + self._body()
        all_notes = [*notes(self._model), *absorbed_notes(self._model), *self._covariance.notes]
        if all_notes and lines[-1]:
            lines.append("")
        return "\n".join(lines + summaries.notes(all_notes))

    @guarded
    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        parameters = self._model.parameters
        caption = ". ".join([formula_text(self._model), *self._covariance.remarks])
        return [(caption, self._printed_table(parameters.coefficients, parameters.names))]

    def _printed_table(self, columns: Integers, names: Sequence[str] | pd.Index) -> pd.DataFrame:
        """The Wald tests of these parameters, with an estimate that is zero but for rounding shown as zero."""
        estimates, errors, statistics, p_values = self._wald_rows[columns].T
        is_zero = np.abs(statistics) < _ROUNDING_ERROR
        rows = np.column_stack([np.where(is_zero, 0, estimates), errors, np.where(is_zero, 0, statistics), p_values])
        return as_table(rows + 0.0, pd.Index(names), self._covariance)  # adding 0.0 turns -0.0 into 0.0

    def _coefficient_lines(self) -> list[str]:
        parameters = self._model.parameters
        table = self._printed_table(parameters.coefficients, parameters.names)
        aliased = np.setdiff1d(parameters.coefficients, self._model.solution.estimated)
        return summaries.coefficients(table, aliased_count=len(aliased)) + self._absorbed_lines()

    def _absorbed_lines(self) -> list[str]:
        return absorbed_lines(self._model)

    def _residual_lines(self, title: str, type: ResidualType) -> list[str]:
        model = self._model
        gap = 1 if model.is_linear else 2  # the spaces that R puts between them
        if model.df.residual <= _FEW_RESIDUAL_DF and model.frame.is_in_memory:
            return summaries.all_residuals(title, prediction.residuals(model, type).dropna(), gap)
        five_numbers = model.frame.five_numbers(lambda block: model.residuals(block, type))
        return summaries.residual_quantiles(title, five_numbers, gap)

    def _correlation_lines(self) -> list[str]:
        if not self._shows_correlation:
            return []
        return summaries.correlations(self._correlations())

    def _correlations(self) -> pd.DataFrame:
        parameters = self._model.parameters
        is_regular = parameters.is_regular[parameters.coefficients]
        names = parameters.names[is_regular]
        covariances = self._covariance.among(parameters.coefficients[is_regular])
        errors = np.sqrt(np.diag(covariances))
        return pd.DataFrame(covariances / errors / errors[:, None], names, names)
