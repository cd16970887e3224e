"""What GLMs and linear models share: deviance, influence, and the choice of terms."""

from dataclasses import replace
from typing import Any, Self, Unpack

import pandas as pd

from poisreg.diagnostics.collinearity import inflation_factors
from poisreg.diagnostics.influence import Influence
from poisreg.errors import choose
from poisreg.formatting import format_number
from poisreg.inference import selection
from poisreg.inference.steps import read_test
from poisreg.models.glm import GlmModel
from poisreg.models.model import Model
from poisreg.models.notes import warn_of_notes
from poisreg.report import headings
from poisreg.report.printouts import Table
from poisreg.report.tables import anova_table
from poisreg.results.error_keywords import ErrorOptions, read_errors
from poisreg.results.fit import Fit
from poisreg.results.plotting import RegressionPlotting


class Regression(Fit, RegressionPlotting):
    _model: GlmModel

    @property
    def deviance(self) -> float:
        """The residual deviance; for `lm`, the residual sum of squares."""
        return self._model.glm.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self._model.glm.null_deviance

    @property
    def df_null(self) -> int:
        """The degrees of freedom of the null deviance."""
        return self._model.glm.df_null

    @property
    def working_weights(self) -> pd.Series:
        """The weights of the last least-squares step, as R keeps them."""
        return self._by_row("working_weights", self._model.glm.working_weights)

    def hatvalues(self) -> pd.Series:
        """Each row's leverage."""
        return Influence(self._model).hatvalues()

    def cooks_distance(self) -> pd.Series:
        """How far the estimates move when each row is left out."""
        return Influence(self._model).cooks_distance()

    def rstandard(self, type: str = "deviance") -> pd.Series:
        """The "deviance" or "pearson" residuals, scaled to a variance of about 1."""
        return Influence(self._model).rstandard(choose("type", type, ("deviance", "pearson")))

    def rstudent(self) -> pd.Series:
        """Each row's residual from the fit without it, standardised."""
        return Influence(self._model).rstudent()

    def dffits(self) -> pd.Series:
        """How far each row moves its own fitted value, in standard errors."""
        return Influence(self._model).dffits()

    def dfbetas(self) -> pd.DataFrame:
        """How far each row moves each coefficient, in standard errors."""
        return Influence(self._model).dfbetas()

    def vif(self) -> pd.DataFrame:
        """Generalised variance inflation factors by term, as `car::vif`."""
        return inflation_factors(self._model)

    def _with_data(self, data: Any) -> GlmModel:
        model = self._model
        return model if data is None else replace(model, frame=model.frame.with_data(data))

    def add1(self, scope: Any, test: Any = None, k: float = 2, **errors: Unpack[ErrorOptions]) -> Table:
        """The fit with each term of `scope` that marginality allows, on the same rows.

        Args:
            scope: A formula such as "~ . + x + z" or "~ .^2", or a list of terms.
            test: "LRT" (or "Chisq"), "Rao", "F" or "Wald". As in R, there is none by default.
            k: The penalty for each parameter in the AIC column.
            **errors: As in `summary`. A pickled fit needs `data=`.
        """
        model = self._with_data(errors.get("data"))
        chosen = read_test(model, test, "", read_errors(errors))
        table = selection.add1(model, scope, chosen, k, read_errors(errors))
        return self._test_table(table, headings.single_terms("additions", self.formula), errors, chosen)

    def step(
        self,
        scope: Any = None,
        direction: str | None = None,
        k: float = 2,
        trace: bool = True,
        *,
        data: Any = None,
    ) -> Self:
        """Add and drop one term at a time while AIC falls, on the same rows, and return the last fit.

        Args:
            scope: The largest model, such as "~ .^2", or a dict with the keys "lower" and "upper".
            direction: "both", "backward" or "forward". The default is "both" if there is a scope.
            k: The penalty for each parameter; log(nobs) gives BIC.
            trace: Print each step, as R does.
            data: The frame, for a fit that was pickled.
        """
        start = self._with_data(data)
        default = "backward" if scope is None else "both"
        chosen = choose("direction", default if direction is None else direction, ("both", "backward", "forward"))

        def show(model: Model, table: pd.DataFrame | None) -> None:
            formula, value = model.frame.spec.formula, round(selection.criterion(model, k), 2)
            print(f"{'Start:' if model is start else chr(10) + 'Step:'}  AIC={format_number(value)}")
            print(f"{self.formula if model is start else formula.with_parts([formula.parts[0].simplified()]).text}\n")
            if table is not None:
                print(anova_table(table))

        found = selection.stepwise(start, scope, chosen, k, show if trace else lambda model, table: None)
        if found is not start:
            warn_of_notes(found)
        return type(self)(found, self._call)

    def _glanced(self) -> dict[str, Any]:
        own = {"deviance": self.deviance, "null_deviance": self.null_deviance, "df_null": self.df_null}
        return super()._glanced() | own | {"dispersion": self.dispersion}

    def _augmented(self) -> list[pd.Series]:
        if not self.df_residual:
            return super()._augmented()
        return [*super()._augmented(), self.hatvalues(), self.cooks_distance(), self.rstandard()]
