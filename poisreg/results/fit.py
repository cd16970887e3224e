"""The fit that all models share."""

from typing import Any

import pandas as pd

from poisreg.results.inferring import Inferring
from poisreg.results.interpreting import Interpreting
from poisreg.results.plotting import Plotting


class Fit(Inferring, Interpreting, Plotting):
    """A fitted model. It is immutable, and its per-row results are Series on the data's own index."""

    def _glanced(self) -> dict[str, Any]:
        return {
            "df": self._model.parameter_count,
            "loglik": self.loglik,
            "aic": self.aic,
            "bic": self.bic,
            "nobs": self.nobs,
            "df_residual": self.df_residual,
            **(
                {}
                if self._model.parameters.shape is None
                else {self._model.parameters.shape.name: self._model.parameters.shape.value}
            ),
        }

    def glance(self) -> pd.DataFrame:
        """The fit's figures in one row. `df` counts parameters as AIC does."""
        return pd.DataFrame([self._glanced()])

    def _augmented(self) -> list[pd.Series]:
        return [self.fitted, self.residuals()]

    def augment(self) -> pd.DataFrame:
        """The columns that the model uses, with its fitted means, residuals and measures of influence."""
        table = self._model.frame.used_columns("augment()")
        for column in self._augmented():
            name = str(column.name)
            while name in table:
                name += "_"
            table[name] = column.to_numpy()
        return table
