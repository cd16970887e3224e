"""What every fit has: its numbers, its covariance, its predictions and its way of printing."""

import re
from abc import abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.diagnostics import frequencies, simulation
from poisreg.errors import ArgumentError, choose
from poisreg.families.family import Family
from poisreg.inference import prediction
from poisreg.inference.covariance import ErrorChoice, model_based, resolve, standard_errors
from poisreg.inference.prediction_intervals import needs_weights
from poisreg.inference.tails import critical_value
from poisreg.models.model import Model
from poisreg.report.display import Printout
from poisreg.results.call import Call
from poisreg.results.error_keywords import ErrorOptions, read_errors
from poisreg.results.guards import Guarded

_DOT = re.compile(r"[\s(:^/]\.($|[\s):^/])")


class FitBase(Guarded, Printout):
    _model: Model
    _call: Call
    _prediction_types: tuple[str, ...]  # the first is the default
    _residual_types: tuple[str, ...]

    def __init__(self, model: Model, call: Call) -> None:
        vars(self).update(_model=model, _call=call)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A fit cannot be changed. update() gives a new one, so {name} stays as it is.")

    def _by_coefficient(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values[self._model.parameters.coefficients], self._model.parameters.names.view(), name=name)

    def _square(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, self._model.parameters.names.view(), self._model.parameters.names.view())

    def _by_row(self, name: str, visit: Callable[[Block], np.ndarray]) -> pd.Series:
        return self._model.frame.per_row(visit, name)

    @property
    def formula(self) -> str:
        """The formula, as R prints it: with a dot spelt out."""
        spec = self._model.frame.spec
        formula = spec.written_formula or spec.formula
        return (formula.with_parts([p.written for p in formula.parts]) if _DOT.search(formula.text) else formula).text

    @property
    def family(self) -> Family:
        """The family, with its link. For a two-part model the link and variance are those of the count part."""
        return self._model.family

    @property
    def coef(self) -> pd.Series:
        """The estimates: NaN where aliased, and infinite where no finite estimate exists."""
        return self._by_coefficient(self._model.parameters.estimates, "estimate")

    @property
    def std_errors(self) -> pd.Series:
        """The model-based standard errors."""
        model = self._model
        return self._by_coefficient(standard_errors(model, model_based(model, model.dispersion)), "std_error")

    @property
    def y(self) -> pd.Series:
        """The response as it was fitted; for the binomial, a proportion."""
        return self._by_row("y", lambda block: block.y)

    @property
    def fitted(self) -> pd.Series:
        """The fitted means."""
        return prediction.predict(self._model, self._model.frame, "response", name="fitted")

    @property
    def linear_predictor(self) -> pd.Series:
        """X beta plus the offset. For a two-part model, that of the count part.

        Under a link other than the log, an exposure is not in it: the mean is the exposure times its inverse link.
        """
        model = self._model
        return self._by_row("linear_predictor", lambda block: model.predictors(block)["mean"])

    @property
    def offset(self) -> pd.Series:
        """The sum of all offsets, with log(exposure) where that is one; zeros if there is none."""
        return self._by_row("offset", lambda b: b.offsets.get("mean", np.zeros(len(b))))

    @property
    def prior_weights(self) -> pd.Series:
        """The weights as given, times the number of trials for `cbind(successes, failures)`."""
        return self._by_row("prior_weights", lambda block: block.row_weights())

    @property
    def nobs(self) -> int:
        """The number of rows that count in the fit."""
        return self._model.frame.nobs

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self._model.parameters.rank

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self._model.df.residual

    @property
    def loglik(self) -> float:
        """The maximised log-likelihood; NaN for a quasi family."""
        return self._model.loglik

    @property
    def aic(self) -> float:
        """Akaike's criterion; NaN for a quasi family."""
        return self._model.information_criterion(2)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion; NaN for a quasi family."""
        return self._model.information_criterion(float(np.log(self.nobs)))

    @property
    def dispersion(self) -> float:
        """1 where the family fixes it, and otherwise R's estimate."""
        return self._model.dispersion

    @property
    def iterations(self) -> int:
        """The number of Fisher scoring or Newton steps."""
        return self._model.iterations

    @property
    def converged(self) -> bool:
        """Whether the iterations reached the maximum."""
        return bool(self._model.solution.converged)

    def vcov(
        self, kind: Any = "model", cluster: Any = None, *, dispersion: Any = None, data: Any = None
    ) -> pd.DataFrame:
        """The covariance of the coefficients, with NaN for those that have no finite estimate.

        Args:
            kind: "model", or "HC0" to "HC3" for the sandwich estimators.
            cluster: One or two columns, with the defaults of R's `sandwich::vcovCL`.
            dispersion: A number, "pearson" or "deviance", in place of the fit's own.
            data: The frame that holds the clusters, for a fit that was pickled.
        """
        model = self._model
        found = resolve(model, ErrorChoice(dispersion, kind, cluster, data))
        matrix, irregular = (
            found.among(model.parameters.coefficients),
            ~model.parameters.is_regular[model.parameters.coefficients],
        )
        matrix[irregular], matrix[:, irregular] = np.nan, np.nan
        return self._square(matrix)

    def residuals(self, type: str | None = None, *, seed: Any = None) -> pd.Series:
        """Residuals of the given type: "deviance", "pearson", "response", "working" or "quantile".

        As in R, the default is "deviance" for a GLM, "response" for `lm`, and "pearson" for a two-part or
        truncated fit, which has no deviance or working residuals. Quantile residuals are for counts; they
        are randomised, so they take a `seed`.
        """
        model, types = self._model, self._residual_types
        kind = choose("type", types[0] if type is None else type, types)
        if kind == "quantile":
            return frequencies.quantile_residuals(model, seed)
        return prediction.residuals(model, kind)

    def model_matrix(self) -> pd.DataFrame:
        """The columns of X on the fit's rows. Fitting itself never forms this matrix."""
        return self._model.frame.model_matrix(self._model.parameters.names)

    def predict(
        self,
        newdata: Any = None,
        type: str | None = None,
        se_fit: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        *,
        at: Any = None,
        **errors: Unpack[ErrorOptions],
    ) -> Any:
        """Predictions for the fit's rows or for `newdata`. A row with a missing value gives NaN.

        Args:
            newdata: A frame, or a dict of columns and scalars.
            type: "link" (the default), "response", "terms" or "prob". Two-part and truncated models
                default to "response", and add "count" and "zero".
            se_fit: Return a frame with `fit` and `se_fit`.
            interval: "confidence" for the mean, or "prediction" for a new response. Adds `lwr` and `upr`.
                Where weights are precisions or exposures, a new response needs its weight in `newdata`.
            level: The coverage of the interval.
            at: The counts whose probabilities `type="prob"` gives; by default those that cover the data,
                as in `count_table`.

        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> fit.predict({"W": [22, 30]}, type="response", interval="confidence").round(2)
            fit  se_fit   lwr   upr
        0  1.36    0.15  1.09  1.68
        1  5.04    0.37  4.36  5.82
        """
        model = self._model
        interval = choose("interval", "none" if interval is None else interval, ("none", "confidence", "prediction"))
        interval = None if interval == "none" else interval
        default = "response" if interval == "prediction" else self._prediction_types[0]
        kind = choose("type", default if type is None else type, self._prediction_types)
        # Wrong values are refused even where they are not needed.
        read_errors(errors)
        critical_value(level)
        if interval == "prediction" and kind != "response" and not (model.is_linear and kind == "link"):
            raise ArgumentError('A prediction interval is for a new response, so it needs type="response".')
        if (kind == "prob" and (se_fit or interval)) or (kind == "terms" and interval):
            raise ArgumentError(f'type="{kind}" has no {"interval" if interval else "standard errors"}.')
        if at is not None and kind != "prob":
            raise ArgumentError('at= gives the counts for type="prob". New values of the predictors go in newdata.')
        frame = model.frame
        if newdata is not None:
            with_weights = (interval == "prediction" or kind == "prob") and needs_weights(model)
            frame = frame.new_rows(newdata, with_offsets=kind != "terms", with_weights=with_weights)
        if kind == "prob":
            return frequencies.probabilities(model, frame, at)
        if kind == "terms":
            return prediction.predict_terms(model, frame, resolve(model, read_errors(errors)) if se_fit else None)
        if not (se_fit or interval):
            return prediction.predict(model, frame, kind)
        covariance = resolve(model, read_errors(errors))
        is_dispersion_given = isinstance(errors.get("dispersion"), Real)
        return prediction.predict_with_errors(model, frame, kind, covariance, interval, level, is_dispersion_given)

    def simulate(self, nsim: int = 1, seed: Any = None) -> pd.DataFrame:
        """New responses drawn from the fitted distribution, one column for each of `nsim` draws.

        A proportion is drawn with the row's trials, and a rate with its exposure. A row with a frequency gets one
        draw, like any other.
        """
        return simulation.simulate(self._model, nsim, seed)

    def update(self, formula: str | None = None, **changes: Any) -> Self:
        """Fit again with changes. In `formula` a dot stands for that side of the present one.

        >>> from poisreg import datasets, glm
        >>> glm("Sa ~ W", datasets.load("crabs"), "poisson").update(". ~ . + C", family="quasipoisson").formula
        'Sa ~ W + C'
        """
        fit: Self = self._call.again(self._model, formula, changes)
        return fit

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return [("", self.coef.to_frame("Estimate"))]

    @abstractmethod
    def _summary_lines(self, summary: Any) -> list[str]: ...
