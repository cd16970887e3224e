"""The result of `lm`."""

from typing import Any

import numpy as np

from poisreg.errors import counted
from poisreg.inference.covariance import Covariance
from poisreg.inference.steps import columns_of, model_terms
from poisreg.inference.tails import f_tail
from poisreg.models.linear import LinearModel
from poisreg.report import summaries
from poisreg.results.regression import Regression
from poisreg.results.summary import Summary


class LinearFit(Regression):
    """A linear model."""

    _model: LinearModel
    _prediction_types = ("response", "link", "terms")
    _residual_types = ("response", "deviance", "pearson", "working")

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return float(np.sqrt(self._model.dispersion))

    @property
    def r_squared(self) -> float:
        """The share of the variation about the intercept and the offset that the terms explain."""
        return self._model.r_squared

    @property
    def adj_r_squared(self) -> float:
        """R-squared, adjusted for the number of coefficients."""
        return self._model.adjusted_r_squared

    @property
    def f_statistic(self) -> float:
        """The F statistic of all terms together, on `df_null - df_residual` and `df_residual` degrees of freedom."""
        return self._model.f_statistic

    def _glanced(self) -> dict[str, Any]:
        own = {"r_squared": self.r_squared, "adj_r_squared": self.adj_r_squared, "sigma": self.sigma}
        return super()._glanced() | own | {"f_statistic": self.f_statistic}

    def _text(self) -> str:
        model = self._model
        vector = [
            "Coefficients:",
            summaries.coefficient_vector(model.parameters.names.tolist(), model.parameters.estimates),
        ]
        call = summaries.call(self._call.text(model))
        return "\n".join(
            ["", "Call:", *call, "", *(vector if len(model.parameters.names) else ["No coefficients"]), ""]
        )

    def _summary_lines(self, summary: Summary) -> list[str]:
        model = self._model
        title = "Weighted Residuals:" if model.has_unequal_weights else "Residuals:"
        lines = [title, f"ALL {self.rank} residuals are 0: no residual degrees of freedom!", ""]
        if self.df_residual:
            lines = summary._residual_lines(title, "pearson")
        lines += summary._coefficient_lines() + summaries.residual_error(self.sigma, self.df_residual)
        lines += summaries.left_out(model.frame.dropped)
        if model.df_model:
            statistic = self._overall_f(summary._covariance)
            df = (model.df_model, int(summary._covariance.interval_df))
            lines += summaries.explained(self.r_squared, self.adj_r_squared, statistic, df, f_tail(statistic, *df))
            most = summary._covariance.most_restrictions
            if model.df_model > most:
                lines.append(f"  (these clusters allow a joint test of at most {counted(int(most), 'coefficient')})")
        return [*lines, "", *summary._correlation_lines()]

    def _overall_f(self, covariance: Covariance) -> float:
        """The F statistic of all terms together, with these errors."""
        model = self._model
        if not covariance.robust:
            return self.f_statistic * model.dispersion / covariance.dispersion
        columns = np.intersect1d(columns_of(model_terms(model)), model.solution.estimated)
        if covariance.obstacle_to_test(columns):
            return np.nan
        return covariance.distance(columns, model.parameters.estimates[columns]) / model.df_model
