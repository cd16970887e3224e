"""The result of `glm` and `glm_nb`, and its summary."""

from poisreg.diagnostics.goodness_of_fit import goodness_of_fit
from poisreg.errors import choose
from poisreg.report import summaries
from poisreg.report.printouts import TestResult
from poisreg.results.absorbed import absorbed_lines
from poisreg.results.counts import CountFit
from poisreg.results.guards import guarded
from poisreg.results.regression import RegressionFit, glm_statistics
from poisreg.results.summary import Summary


class GlmSummary(Summary):
    """As R's `summary.glm` prints it, with MASS's ending where a shape is estimated."""

    def _body(self) -> list[str]:
        model = self._model
        glm = glm_statistics(model)
        lines = []
        if self._shows_residuals:
            lines += self._residual_lines(summaries.DEVIANCE_RESIDUALS_TITLE, "deviance")
        lines += self._coefficient_lines()
        if self._covariance.robust:  # a chosen dispersion shows in R's own line for it
            lines += self._covariance.remarks
        lines += summaries.dispersion(model.family.name, self.dispersion)
        lines += summaries.deviances(glm.null_deviance, glm.deviance, glm.df_null, model.df.residual)
        lines += summaries.left_out(model.frame.dropped)
        lines += summaries.aic_and_iterations(model.information_criterion(2), model.iterations)
        lines += self._correlation_lines()
        shape = model.parameters.shape
        if shape:
            lines += summaries.shape_with_error(shape.name, shape.value, shape.std_error, model.loglik)
        return lines


class GlmFit(RegressionFit, CountFit):
    """A generalised linear model, as `glm` and `glm_nb` return it.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> round(fit.deviance, 2), fit.df_residual
        (567.88, 171)
    """

    _summary_class = GlmSummary
    _residual_types = ("deviance", "pearson", "response", "working", "quantile")

    def _prediction_types(self) -> tuple[str, ...]:
        return ("link", "response", "terms", "prob")

    @guarded
    def gof_test(self, type: str = "deviance") -> TestResult:
        """Test the goodness of fit against the chi-square distribution.

        It warns when expected counts are too small for that distribution. Rows at their limit do not count.

        Args:
            type: The statistic: "deviance" or "pearson".

        Returns:
            The test. A small p-value says that the model does not fit.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> test = fit.gof_test("pearson")
            >>> print(round(test.statistic, 1), test.df)
            213.1 50
        """
        return goodness_of_fit(self._model, choose("type", type, ("deviance", "pearson")))

    @guarded
    def _text(self) -> str:
        lines = summaries.glm_call_and_estimates(self._call.text(self._model), self.coef)
        lines += absorbed_lines(self._model)
        lines += summaries.degrees_of_freedom(self.df_null, self.df_residual)
        lines += summaries.left_out(self._model.frame.dropped)
        lines += summaries.brief_deviances(self.null_deviance, self.deviance, self.aic)
        return "\n".join(lines)
