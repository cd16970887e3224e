"""What GLMs and linear models share: deviance, influence, and the choice of terms."""

import math
from contextlib import suppress
from typing import Self

import pandas as pd

from poisreg.diagnostics.collinearity import inflation_factors
from poisreg.diagnostics.influence import Influence
from poisreg.diagnostics.regression_panels import RegressionPanels
from poisreg.errors import LimitError, choose
from poisreg.inference.error_choice import ErrorChoice
from poisreg.models.glm_statistics import GlmStatistics
from poisreg.models.model import Model
from poisreg.report.printouts import Table
from poisreg.results import deviance_tables
from poisreg.results.absorbed import absorbed_table
from poisreg.results.fit import Fit
from poisreg.results.guards import guarded, require_true_or_false


def glm_statistics(model: Model) -> GlmStatistics:
    """Those of a model that is known to have them, as that of every `RegressionFit` does."""
    assert model.glm is not None
    return model.glm


class RegressionFit(Fit):
    """A fit with one linear predictor and a deviance: a `GlmFit` or a `LinearFit`."""

    _panels_class = RegressionPanels

    def _figures(self) -> dict[str, float]:
        return super()._figures() | {
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "df_null": self.df_null,
            "dispersion": self.dispersion,
            "deviance_explained": self.deviance_explained,
        }

    def _row_results(self) -> list[pd.Series]:
        columns = super()._row_results()
        if self.df_residual:  # a saturated fit has no measures of influence
            with suppress(LimitError):  # nor has one with very many absorbed levels
                columns += [self.hatvalues(), self.cooks_distance(), self.rstandard()]
        return columns

    # The deviance

    @property
    @guarded
    def deviance(self) -> float:
        """The residual deviance; for `lm`, the residual sum of squares.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.deviance, 2)
            567.88
        """
        return glm_statistics(self._model).deviance

    @property
    @guarded
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.null_deviance, 2)
            632.79
        """
        return glm_statistics(self._model).null_deviance

    @property
    @guarded
    def deviance_explained(self) -> float:
        """The share of the null deviance that the terms explain, 1 - deviance / null_deviance.

        For `lm` it is R-squared. Each family has its own deviance, so the share ranks only fits of one family.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.deviance_explained, 3)
            0.103
        """
        if not 0 < self.null_deviance < math.inf:
            return math.nan
        return max(1 - self.deviance / self.null_deviance, 0.0)  # with no terms, rounding could make it negative

    @property
    @guarded
    def df_null(self) -> int:
        """The degrees of freedom of the null deviance.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.df_null
            172
        """
        return glm_statistics(self._model).df_null

    @property
    @guarded
    def working_weights(self) -> pd.Series:
        """The weights W of the last step of IRLS, as R keeps them: (d mu / d eta)^2 / V(mu), times any prior weight.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.working_weights.head(3).round(2).tolist()
            [3.81, 1.47, 2.61]
        """
        return self._model.frame.per_row(glm_statistics(self._model).working_weights, "working_weights")

    @guarded
    def absorbed(self) -> pd.DataFrame:
        """The effects of the levels of the factors in `absorb=`, on the scale of the linear predictor.

        The first factor holds the intercept, and each later one is measured from its first level. Where no rows link
        some levels to the others, each linked set has its own first level, and effects compare only within a set.

        Returns:
            One row for each level, with `factor`, `level`, `estimate` and `nobs`. A level with only zeros has -inf.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool", datasets.load("warpbreaks"), "poisson", absorb="tension")
            >>> fit.absorbed().round(3)
                factor level  estimate  nobs
            0  tension     L     3.692    18
            1  tension     M     3.371    18
            2  tension     H     3.173    18
        """
        return absorbed_table(self._model)

    # Influence and collinearity

    @guarded
    def hatvalues(self) -> pd.Series:
        """The leverages h: the diagonal of the hat matrix W^(1/2) X (X'WX)^-1 X' W^(1/2).

        Returns:
            One value between 0 and 1 for each row. They add up to the number of coefficients.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> print(fit.hatvalues().sum().round(6))
            2.0
        """
        return Influence(self._model).hatvalues()

    @guarded
    def cooks_distance(self) -> pd.Series:
        """Cook's distances: how far the estimates move when each row is left out.

        Returns:
            For each row, r^2 h / (dispersion rank (1 - h)^2), with its Pearson residual r and its leverage h.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> print(fit.cooks_distance().max().round(3))
            0.193
        """
        return Influence(self._model).cooks_distance()

    @guarded
    def rstandard(self, type: str = "deviance") -> pd.Series:
        """The standardised residuals, whose variance is about 1.

        Args:
            type: "deviance" or "pearson".

        Returns:
            For each row, its residual over sqrt(dispersion (1 - h)), with its leverage h.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.rstandard().head(3).round(2).tolist()
            [1.88, -1.73, 3.09]
        """
        return Influence(self._model).rstandard(choose("type", type, ("deviance", "pearson")))

    @guarded
    def rstudent(self) -> pd.Series:
        """The studentised residuals: each row's standardised residual from the fit without it.

        Returns:
            One value for each row. As in R, it is exact for `lm` and a one-step approximation for a GLM.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.rstudent().head(3).round(2).tolist()
            [1.88, -1.72, 3.1]
        """
        return Influence(self._model).rstudent()

    @guarded
    def dffits(self) -> pd.Series:
        """How far each row moves its own fitted value.

        Returns:
            One value for each row, in standard errors.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.dffits().head(3).round(2).tolist()
            [0.1, -0.12, 0.14]
        """
        return Influence(self._model).dffits()

    @guarded
    def dfbetas(self) -> pd.DataFrame:
        """How far each row moves each coefficient.

        Returns:
            One column for each coefficient, in its standard errors.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.dfbetas().head(2).round(3)
               (Intercept)      W
            0       -0.042  0.050
            1       -0.110  0.106
        """
        return Influence(self._model).dfbetas()

    @guarded
    def vif(self) -> pd.DataFrame:
        """Generalised variance inflation factors, as `car::vif`.

        Returns:
            One row for each term. A factor of 1 means that the other terms take nothing from its precision.

        Examples:
            >>> from poisreg import datasets, glm
            >>> glm("Sa ~ W + Wt", datasets.load("crabs"), "poisson").vif().round(2)
                GVIF  Df  GVIF^(1/(2*Df))
            W   5.83   1             2.41
            Wt  5.83   1             2.41
        """
        return inflation_factors(self._model)

    # The choice of terms

    @guarded
    def add1(
        self,
        scope: object,
        test: object = None,
        k: float = 2,
        *,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Table:
        """Fit again with each term of `scope` whose lower-order terms are in the model, on the same rows.

        Args:
            scope: A formula such as "~ . + x + z" or "~ .^2", or a list of terms.
            test: "LRT" (or "Chisq"), "Rao", "F" or "Wald". As in R, there is none by default.
            k: The penalty for each parameter in the AIC column.
            dispersion, vcov, cluster: The choice of standard errors, as in `summary`.
            data: The frame, for a fit that was pickled.

        Returns:
            A table with a row for the fit itself, and one for each term that is added.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> fit.add1("~ .^2", test="LRT").table.round(2)
                           Df  Deviance     AIC    LRT  Pr(>Chi)
            <none>        NaN    210.39  493.06    NaN       NaN
            wool:tension  2.0    182.31  468.97  28.09       0.0
        """
        return deviance_tables.add1(self._model, scope, test, k, ErrorChoice(dispersion, vcov, cluster, data))

    @guarded
    def step(
        self,
        scope: object = None,
        direction: str | None = None,
        k: float = 2,
        trace: bool = True,
        *,
        data: object = None,
    ) -> Self:
        """Add and drop one term at a time while AIC falls, on the same rows.

        Args:
            scope: The largest model, such as "~ .^2", or a dict with the keys "lower" and "upper".
            direction: "both", "backward" or "forward". The default is "both" with a scope, and "backward" without.
            k: The penalty for each parameter; log(nobs) gives BIC.
            trace: Print each step, as R does.
            data: The frame, for a fit that was pickled.

        Returns:
            The last fit.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> fit.step("~ .^2", trace=False).formula
            'breaks ~ wool + tension + wool:tension'
        """
        require_true_or_false(trace=trace)
        return type(self)(deviance_tables.step(self._model, scope, direction, k, trace, data), self._call)
