"""The result of `lm`, and its summary."""

import numpy as np

from poisreg.arrays import Integers
from poisreg.inference.covariance import Covariance
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.tails import f_tail
from poisreg.models.linear import LinearModel
from poisreg.models.parameters import columns_of
from poisreg.report import summaries
from poisreg.report.absorbed import TEST_IS_WITHIN_LEVELS
from poisreg.results.absorbed import absorbed_lines
from poisreg.results.guards import guarded
from poisreg.results.regression import RegressionFit
from poisreg.results.summary import Summary


class LinearSummary(Summary):
    """As R's `summary.lm` prints it."""

    _model: LinearModel

    def _body(self) -> list[str]:
        model = self._model
        title = summaries.linear_residuals_title(model.has_unequal_weights)
        if model.df.residual:
            lines = self._residual_lines(title, "pearson")
        else:
            lines = summaries.no_residuals(title, model.parameters.rank)
        lines += self._coefficient_lines()
        lines += self._covariance.remarks
        lines += summaries.residual_error(float(np.sqrt(model.dispersion)), model.df.residual)
        lines += summaries.left_out(model.frame.dropped)
        if model.df_model:
            lines += self._overall_test_lines()
        return [*lines, "", *self._correlation_lines()]

    def _overall_test_lines(self) -> list[str]:
        model = self._model
        statistic = _overall_f_statistic(model, self._covariance)
        restrictions = _restrictions(model, self._covariance)
        df = (restrictions, int(self._covariance.interval_df))
        p_value = float(f_tail(statistic, *df))
        r_squared, test = summaries.explained(model.r_squared, model.adjusted_r_squared, statistic, df, p_value)
        if not restrictions:
            return [r_squared]
        lines = [r_squared, test]
        if restrictions < model.df_model:
            lines.append(TEST_IS_WITHIN_LEVELS)
        if restrictions > self._covariance.most_restrictions:
            lines += summaries.too_few_clusters(int(self._covariance.most_restrictions))
        return lines


def _tested_columns(model: LinearModel) -> Integers:
    return np.intersect1d(columns_of(model.parameters.effect_terms), model.solution.estimated)


def _restrictions(model: LinearModel, covariance: Covariance) -> int:
    """Those of the overall test. Absorbed levels have no robust covariance, so Wald's test leaves them free."""
    return len(_tested_columns(model)) if covariance.robust and model.absorbed else model.df_model


def _overall_f_statistic(model: LinearModel, covariance: Covariance) -> float:
    """That of all terms together. With robust errors it is Wald's statistic over its degrees of freedom."""
    if not covariance.robust:
        return model.f_statistic * model.dispersion / covariance.dispersion
    columns = _tested_columns(model)
    restrictions = _restrictions(model, covariance)
    if not restrictions or covariance.obstacle_to_test(columns):
        return np.nan
    return covariance.distance(columns, model.parameters.estimates[columns]) / restrictions


class LinearFit(RegressionFit):
    """A linear model, as `lm` returns it.

    Examples:
        >>> from poisreg import datasets, lm
        >>> fit = lm("Wt ~ W", datasets.load("crabs"))
        >>> fit.coef.round(2).to_dict()
        {'(Intercept)': -3.94, 'W': 0.24}
    """

    _model: LinearModel
    _summary_class = LinearSummary
    _residual_types = ("response", "deviance", "pearson", "working", "quantile")

    def _prediction_types(self) -> tuple[str, ...]:
        return ("response", "link", "terms")

    @property
    @guarded
    def sigma(self) -> float:
        """The residual standard error: the root of the residual sum of squares over its degrees of freedom.

        Examples:
            >>> from poisreg import datasets, lm
            >>> fit = lm("Wt ~ W", datasets.load("crabs"))
            >>> round(fit.sigma, 2)
            0.27
        """
        return float(np.sqrt(self._model.dispersion))

    @property
    @guarded
    def r_squared(self) -> float:
        """The share of the variation about the intercept and the offset that the terms explain.

        Examples:
            >>> from poisreg import datasets, lm
            >>> fit = lm("Wt ~ W", datasets.load("crabs"))
            >>> round(fit.r_squared, 3)
            0.787
        """
        return self._model.r_squared

    @property
    @guarded
    def adj_r_squared(self) -> float:
        """R-squared, adjusted for the number of coefficients: 1 - (1 - R^2) df_null / df_residual.

        Examples:
            >>> from poisreg import datasets, lm
            >>> fit = lm("Wt ~ W", datasets.load("crabs"))
            >>> round(fit.adj_r_squared, 3)
            0.785
        """
        return self._model.adjusted_r_squared

    @property
    @guarded
    def f_statistic(self) -> float:
        """The F statistic of all terms together, on `df_null - df_residual` and `df_residual` degrees of freedom.

        For a fit with robust errors it is the Wald test's, as in `summary`, and leaves any absorbed factors out.

        Examples:
            >>> from poisreg import datasets, lm
            >>> fit = lm("Wt ~ W", datasets.load("crabs"))
            >>> round(fit.f_statistic, 2)
            630.09
        """
        covariance = chosen_covariance(self._model, ErrorChoice())
        return _overall_f_statistic(self._model, covariance) if covariance.robust else self._model.f_statistic

    def _figures(self) -> dict[str, float]:
        return super()._figures() | {
            "r_squared": self.r_squared,
            "adj_r_squared": self.adj_r_squared,
            "sigma": self.sigma,
            "f_statistic": self.f_statistic,
        }

    @guarded
    def _text(self) -> str:
        lines = summaries.linear_call_and_estimates(self._call.text(self._model), self.coef)
        return "\n".join([*lines, *absorbed_lines(self._model)])
