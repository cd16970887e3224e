"""The result of `glm` and `glm_nb`."""

from poisreg.diagnostics.goodness_of_fit import goodness_of_fit
from poisreg.errors import choose
from poisreg.report import summaries
from poisreg.report.printouts import TestResult
from poisreg.results.counting import Counting
from poisreg.results.regression import Regression
from poisreg.results.summary import Summary


class GlmFit(Regression, Counting):
    """A generalised linear model."""

    _prediction_types = ("link", "response", "terms", "prob")
    _residual_types = ("deviance", "pearson", "response", "working", "quantile")

    def gof_test(self, type: str = "deviance") -> TestResult:
        """The "deviance" or "pearson" statistic against the chi-square distribution.

        It warns when expected counts are too small for that distribution. Rows at their limit do not count.
        """
        return goodness_of_fit(self._model, choose("type", type, ("deviance", "pearson")))

    def _text(self) -> str:
        model = self._model
        vector = ["Coefficients:", summaries.coefficient_vector(model.parameters.names.tolist(), self.coef.to_numpy())]
        return "\n".join([
            "",
            *summaries.call(self._call.text(model), "Call:  "),
            "",
            *(vector if len(model.parameters.names) else ["No coefficients", ""]),
            "",
            f"Degrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df_residual} Residual",
            *summaries.left_out(model.frame.dropped),
            *summaries.brief_deviances(self.null_deviance, self.deviance, self.aic),
        ])  # fmt: skip

    def _summary_lines(self, summary: Summary) -> list[str]:
        model = self._model
        return [
            *(summary._residual_lines("Deviance Residuals: ", "deviance") if summary._shows_residuals else []),
            *summary._coefficient_lines(),
            *summaries.dispersion(self.family.name, summary.dispersion),
            *summaries.deviances(self.null_deviance, self.deviance, self.df_null, self.df_residual),
            *summaries.left_out(model.frame.dropped),
            *summaries.aic_and_iterations(self.aic, self.iterations),
            *summary._correlation_lines(),
            *([] if model.parameters.shape is None else summaries.theta(self.theta, self.theta_se, self.loglik)),
        ]
