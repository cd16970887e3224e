"""What every fit has: its numbers, tests and intervals, predictions, interpretation and plots."""

import math
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics import simulation
from poisreg.diagnostics.autocorrelation import autocorrelations
from poisreg.diagnostics.calibration import calibration
from poisreg.diagnostics.checks import Finding, findings
from poisreg.diagnostics.evaluation import evaluate
from poisreg.diagnostics.panels import Panels
from poisreg.diagnostics.quantile_residuals import quantile_residuals
from poisreg.diagnostics.simulation import Seed
from poisreg.effects.curves import EffectRequest, effect_curves
from poisreg.effects.means import emmeans
from poisreg.effects.rates import standardized_rates
from poisreg.effects.slopes import average_slopes
from poisreg.effects.uncertainty import error_remarks
from poisreg.errors import UnknownNameError, choose
from poisreg.families.family import Family
from poisreg.inference import criteria, hypotheses, likelihood, prediction
from poisreg.inference.coefficients import coefficient_vector
from poisreg.inference.covariance import standard_errors
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.profile_curves import profile_curves
from poisreg.models.model import Model, ResidualType
from poisreg.models.notes import notes
from poisreg.report.annotated_frame import with_remarks
from poisreg.report.display import Printout
from poisreg.report.printouts import Table, TestResult
from poisreg.report.prose import CheckReport, Prose
from poisreg.results import coefficient_tables, deviance_tables, predictions
from poisreg.results.augmenting import augment_for_groups, augment_new_rows, beside
from poisreg.results.call import Call, formula_text
from poisreg.results.coefficient_tables import by_coefficient, square_table
from poisreg.results.explaining import explain
from poisreg.results.group_choice import for_groups, with_covariance
from poisreg.results.guards import guarded, require_true_or_false
from poisreg.results.marginal_means import MarginalMeans
from poisreg.results.summary import Summary
from poisreg.results.unknown_names import unknown_in_fit
from poisreg.saving.json_file import read_path
from poisreg.saving.record import Record, save_record

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Names = str | Sequence[str]


class Fit(Printout):
    """A fitted model. It cannot be changed, and its per-row results are Series on the data's own index.

    Examples:
        >>> from poisreg import datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> isinstance(fit, Fit), fit.nobs
        (True, 173)
    """

    _model: Model
    _call: Call

    # What differs between the types of fit. Each prints in its own way too, by `_text`.

    _summary_class: ClassVar[type[Summary]]
    _panels_class: ClassVar[type[Panels]] = Panels
    _residual_types: ClassVar[tuple[ResidualType | Literal["quantile"], ...]]  # the default first

    @abstractmethod
    def _prediction_types(self) -> tuple[str, ...]:
        """The values of `type` in `predict`, the default first."""

    def _model_label(self) -> str:
        """How the heading of `anova` names the distribution."""
        family = self._model.family
        return f"{family.name}, link: {family.link_label or family.link.name}"

    def _figures(self) -> dict[str, float]:
        """The columns of `glance`."""
        figures = {
            "df": self._model.parameter_count,
            "loglik": self.loglik,
            "aic": self.aic,
            "bic": self.bic,
            "nobs": self.nobs,
            "df_residual": self.df_residual,
            "aicc": self.aicc,
        }
        shape = self._model.parameters.shape
        if shape:
            figures[shape.name] = shape.value
        return figures

    def _row_results(self) -> list[pd.Series]:
        """The columns that `augment` adds."""
        return [self.fitted, self.residuals()]

    @guarded
    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return [("", self.coef.to_frame("Estimate"))]

    # Making a fit

    def __init__(self, model: Model, call: Call) -> None:
        # As a frozen dataclass does, this goes round the `__setattr__` below.
        object.__setattr__(self, "_model", model)
        object.__setattr__(self, "_call", call)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A fit cannot be changed. update() gives a new one, so {name} stays as it is.")

    def _unknown(self, name: str) -> UnknownNameError:
        return unknown_in_fit(name, type(self), Fit)

    @guarded
    def update(self, formula: str | None = None, **changes: object) -> Self:
        """Fit again with changes.

        Args:
            formula: The new formula, in which a dot stands for that side of the present one.
            **changes: Any arguments of the function that made the fit, such as `data=` or `family=`. None takes
                an argument away, as in `weights=None`.

        Returns:
            The new fit.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.update(". ~ . + C", family="quasipoisson").formula
            'Sa ~ W + C'
        """
        return self._call.again(self._model, formula, changes)

    @guarded
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON with no rows in it, which `load` opens in this and every later version.

        Args:
            path: The file. One that is there already is replaced only once the new one is complete.

        Raises:
            ArgumentError: If the formula calls a function from `env`, since the file holds no code.
            FileError: If the file cannot be written.

        Examples:
            >>> import tempfile
            >>> from poisreg import datasets, glm, load
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     fit.save(f"{folder}/crabs.json")
            ...     load(f"{folder}/crabs.json").coef.equals(fit.coef)
            True
        """
        file = read_path(path)
        model = self._model
        function = self._call.function.__name__
        save_record(Record(function, model, self._call.text(model), self.formula, self._figures(), notes(model)), file)

    # The model and its estimates

    @property
    @guarded
    def formula(self) -> str:
        """The formula as R prints it, with any dot spelt out.

        Examples:
            >>> from poisreg import datasets, glm
            >>> glm("breaks ~ .", datasets.load("warpbreaks"), "poisson").formula
            'breaks ~ wool + tension'
        """
        return formula_text(self._model)

    @property
    @guarded
    def family(self) -> Family:
        """The family, with its link. For a two-part model the link and the variance are those of the count part.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.family.name, fit.family.link.name
            ('poisson', 'log')
        """
        return self._model.family

    @property
    @guarded
    def coef(self) -> pd.Series:
        """The estimates by name: NaN where aliased, and infinite where no finite estimate exists.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.coef.round(3).to_dict()
            {'(Intercept)': -3.305, 'W': 0.164}
        """
        return by_coefficient(self._model, self._model.parameters.estimates, "estimate")

    @property
    @guarded
    def std_errors(self) -> pd.Series:
        """The standard errors by name: the model's own, unless the fit was given `vcov=` or `cluster=`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.std_errors.round(3).to_dict()
            {'(Intercept)': 0.542, 'W': 0.02}
        """
        model = self._model
        return by_coefficient(model, standard_errors(model, chosen_covariance(model, ErrorChoice())), "std_error")

    @property
    @guarded
    def dispersion(self) -> float:
        """The factor of the variance: 1 where the family fixes it, and otherwise R's Pearson estimate.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.update(family="quasipoisson").dispersion, 2)
            3.18
        """
        return self._model.dispersion

    @property
    @guarded
    def nobs(self) -> int:
        """The number of rows that count in the fit.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.nobs
            173
        """
        return self._model.frame.nobs

    @property
    @guarded
    def rank(self) -> int:
        """The number of coefficients that are not aliased, with those that any absorbed factors stand for.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.rank
            2
        """
        return self._model.parameters.rank

    @property
    @guarded
    def df_residual(self) -> int:
        """The residual degrees of freedom, as R counts them.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.df_residual
            171
        """
        return self._model.df.residual

    @property
    @guarded
    def loglik(self) -> float:
        """The maximised log-likelihood; NaN for a quasi family.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.loglik, 2)
            -461.59
        """
        return self._model.loglik

    @property
    @guarded
    def aic(self) -> float:
        """Akaike's criterion, -2 loglik + 2 k for k parameters; NaN for a quasi family.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.aic, 2)
            927.18
        """
        return self._model.information_criterion(2)

    @property
    @guarded
    def aicc(self) -> float:
        """AIC with the correction for small samples, 2k (k + 1) / (n - k - 1); infinite unless n > k + 1.

        A row of a frequency table counts in n as often as it was observed.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.aicc, 2)
            927.25
        """
        return criteria.aicc(self._model)

    @property
    @guarded
    def bic(self) -> float:
        """The Bayesian information criterion, -2 loglik + log(nobs) k for k parameters; NaN for a quasi family.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.bic, 2)
            933.48
        """
        return self._model.information_criterion(math.log(self.nobs))

    @guarded
    def glance(self) -> pd.DataFrame:
        """The figures of the fit, as `broom::glance` gives them.

        Returns:
            One row, with `df` (the parameters, as AIC counts them), `loglik`, `aic`, `bic`, `nobs`, `df_residual`,
            `aicc`, and those that the type of fit adds, such as `deviance` or `theta`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.glance()[["df", "aic", "deviance"]].round(1)
               df    aic  deviance
            0   2  927.2     567.9
        """
        return pd.DataFrame([self._figures()])

    # Row by row

    @property
    @guarded
    def y(self) -> pd.Series:
        """The response as it was fitted; for the binomial, a proportion.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.y.head(3).tolist()
            [8.0, 0.0, 9.0]
        """
        return self._model.frame.per_row(lambda block: block.y, "y")

    @property
    @guarded
    def fitted(self) -> pd.Series:
        """The fitted means.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.fitted.head(3).round(2).tolist()
            [3.81, 1.47, 2.61]
        """
        return prediction.predict(self._model, self._model.frame, "response", name="fitted")

    @property
    @guarded
    def linear_predictor(self) -> pd.Series:
        """X beta plus the offset. For a two-part model, that of the count part.

        Under a link other than the log, an exposure is not in it: the mean is the exposure times its inverse link.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.linear_predictor.head(3).round(2).tolist()
            [1.34, 0.39, 0.96]
        """
        model = self._model
        return model.frame.per_row(lambda block: model.predictors(block)["mean"], "linear_predictor")

    @property
    @guarded
    def offset(self) -> pd.Series:
        """The sum of all offsets, with log(exposure) where that is one; zeros if there is none.

        Examples:
            >>> from poisreg import glm
            >>> fit = glm("y ~ 1", {"y": [2, 9, 4], "years": [1, 10, 5]}, "poisson", exposure="years")
            >>> fit.offset.round(2).tolist()
            [0.0, 2.3, 1.61]
        """

        def offset_of(block: Block) -> Floats:
            return block.offsets.get("mean", np.zeros(len(block)))

        return self._model.frame.per_row(offset_of, "offset")

    @property
    @guarded
    def prior_weights(self) -> pd.Series:
        """The weights as given, times the number of trials for `cbind(successes, failures)`.

        Examples:
            >>> from poisreg import glm
            >>> glm("cbind(yes, no) ~ 1", {"yes": [2, 5], "no": [8, 15]}, "binomial").prior_weights.tolist()
            [10.0, 20.0]
        """
        return self._model.frame.per_row(lambda block: block.row_weights(), "prior_weights")

    @guarded
    def residuals(self, type: str | None = None, *, seed: Seed = None) -> pd.Series:
        """The residuals of the given type.

        Args:
            type: "deviance", "pearson", "response", "working", or for a family with a distribution "quantile". As
                in R, the default is "deviance" for a GLM, "response" for `lm`, and "pearson" for a two-part or
                truncated fit, which has no deviance or working residuals.
            seed: For the quantile residuals of counts, which are randomised: an integer or a NumPy generator.

        Returns:
            One residual for each row.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.residuals("pearson").head(3).round(2).tolist()
            [2.15, -1.21, 3.95]
        """
        types = self._residual_types
        residual_type = types[0] if type is None else choose("type", type, types)
        if residual_type == "quantile":
            return quantile_residuals(self._model, seed)
        return prediction.residuals(self._model, residual_type)

    @guarded
    def model_matrix(self) -> pd.DataFrame:
        """The matrix X on the fit's rows. Fitting itself never forms it.

        Returns:
            A frame with one column for each coefficient.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.model_matrix().head(2)
               (Intercept)     W
            0          1.0  28.3
            1          1.0  22.5
        """
        return self._model.frame.model_matrix(self._model.parameters.names)

    @guarded
    def augment(self, newdata: object = None, *, random: str | None = None) -> pd.DataFrame:
        """The data beside the fit's results for each row, as `broom::augment` gives them.

        Args:
            newdata: Other rows than the fit's own. They need no response.
            random: For a mixed model, as in `evaluate`.

        Returns:
            For the fit's rows: the columns that the model uses, the fitted means, the residuals, and any measures of
            influence. For new rows: all their columns, the predicted means as `fitted`, and the residuals if they have
            the response and any weights. A result whose name is taken by a column gets a trailing underscore.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.augment().columns.tolist()
            ['Sa', 'W', 'fitted', 'residual', 'hat', 'cooks_distance', 'rstandard']
            >>> fit.augment({"crab": ["small", "large"], "W": [22, 30]}).round(2)
                crab   W  fitted
            0  small  22    1.36
            1  large  30    5.04
        """
        model = for_groups(self._model, random, "fitted")
        default_type = self._residual_types[0]
        assert default_type != "quantile"
        if newdata is not None:
            return augment_new_rows(model, newdata, default_type)
        if model is not self._model:
            return augment_for_groups(model, default_type)
        return beside(model.frame.used_columns("augment()"), self._row_results())

    @guarded
    def evaluate(self, newdata: object = None, *, random: str | None = None) -> pd.DataFrame:
        """How well the fit predicts other rows, such as a hold-out sample. No parameter is estimated anew.

        Args:
            newdata: Rows with the response, the predictors, and any exposure and weights; by default the fit's own.
                Incomplete rows do not count, and the fit's `subset` does not apply.
            random: For a mixed model. "fitted" (the default) gives a row the effects of those of its groups that the
                fit has seen, and averages over any others. "average" does so over all, and `loglik` then has each
                row's probability in a new group. "zero" is for a typical group. The last two need no group column.

        Returns:
            One row with `nobs`, the `observed` and the `expected` total of the response times any weights, `loglik`
            (NaN for a quasi family), and `deviance` where the model has one.

        Examples:
            >>> from poisreg import datasets, glm
            >>> claims = datasets.load("insurance")
            >>> fit = glm("Claims ~ District + Group", claims[::2], "poisson", exposure="Holders")
            >>> fit.evaluate(claims[1::2]).round(1)
               nobs  observed  expected  loglik  deviance
            0    32    2469.0    3157.9  -204.7     231.8
        """
        return evaluate(for_groups(self._model, random, "fitted"), newdata)

    @guarded
    def predict(
        self,
        newdata: object = None,
        type: str | None = None,
        se_fit: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        *,
        at: object = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Any:
        """Predictions for the fit's rows or for new ones. A row with a missing value gives NaN.

        Args:
            newdata: A frame, or a dict of columns and scalars. By default the fit's own rows.
            type: "link" (the default), "response", "terms" or "prob". Two-part and truncated models
                default to "response", and add "count" and "zero".
            se_fit: Add the standard errors.
            interval: "confidence" for the mean, or "prediction" for a new response. Where weights are precisions or
                exposures, a new response needs its weight in `newdata`.
            level: The coverage of the interval.
            at: The counts whose probabilities `type="prob"` gives; by default those that cover the data,
                as in `count_table`.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            A Series. With `se_fit` it is a frame of `fit` and `se_fit`, to which `interval` adds `lwr` and `upr`.
            "terms" gives a frame with a column for each term, and "prob" one with a column for each count.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.predict({"W": [22, 30]}, type="response", interval="confidence").round(2)
                fit  se_fit   lwr   upr
            0  1.36    0.15  1.09  1.68
            1  5.04    0.37  4.36  5.82
        """
        require_true_or_false(se_fit=se_fit)
        errors = ErrorChoice(dispersion, vcov, cluster, data)
        types = self._prediction_types()
        return predictions.predict(self._model, types, newdata, type, se_fit, interval, level, at, errors)

    @guarded
    def simulate(self, nsim: int = 1, seed: Seed = None) -> pd.DataFrame:
        """Draw new responses from the fitted distribution.

        A proportion is drawn with the row's trials, and a rate with its exposure. A row with a frequency gets one
        draw, like any other.

        Args:
            nsim: The number of draws for each row.
            seed: An integer or a NumPy generator, to make the draws repeatable.

        Returns:
            A frame with one column for each draw.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.simulate(2, seed=1).columns.tolist()
            ['sim_1', 'sim_2']
        """
        return simulation.simulate(self._model, nsim, seed)

    # Standard errors, intervals and tests

    @guarded
    def summary(
        self,
        correlation: bool = False,
        show_residuals: bool = False,
        *,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Summary:
        """R's summary: the table of coefficients, and the figures of the fit.

        Every method that uses a standard error takes the last four arguments. With none of them it uses the errors
        that were chosen with the fit. Any of the first three replaces that choice as a whole.

        Args:
            correlation: Also show the correlations of the estimates.
            show_residuals: Also show the quantiles of a GLM's deviance residuals.
            dispersion: A number, "pearson" or "deviance", in place of the fit's own.
            vcov: "model" for the model's own errors, "HC0" to "HC3" for the sandwich estimators, "CR3" for the
                jackknife of clusters, `newey_west(lag)` for a series, or the covariance matrix of the coefficients.
            cluster: One or two columns, for errors that allow for dependence within their groups. "a:b" has a
                cluster for each combination of a and b.
            data: The frame that holds the clusters, for a fit that was pickled.

        Returns:
            A summary that prints as R's does. Its `coefficients` is the table as a frame.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.summary(vcov="HC0").coefficients.round(3)
                         Estimate  Std. Error  z value  Pr(>|z|)
            (Intercept)    -3.305        0.84   -3.933       0.0
            W               0.164        0.03    5.381       0.0
        """
        require_true_or_false(correlation=correlation, show_residuals=show_residuals)
        covariance = chosen_covariance(self._model, ErrorChoice(dispersion, vcov, cluster, data))
        return self._summary_class(self._model, self._call, covariance, correlation, show_residuals)

    @guarded
    def vcov(
        self,
        kind: object = None,
        cluster: object = None,
        *,
        dispersion: float | str | None = None,
        data: object = None,
    ) -> pd.DataFrame:
        """The covariance matrix of the coefficients.

        Args:
            kind: As `vcov` in `summary`, such as "HC3". By default the errors of the fit.
            cluster: One or two columns, with the defaults of R's `sandwich::vcovCL`.
            dispersion: A number, "pearson" or "deviance", in place of the fit's own.
            data: The frame that holds the clusters, for a fit that was pickled.

        Returns:
            A square frame, with NaN for the coefficients that have no finite estimate.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.vcov("HC0").round(4)
                         (Intercept)       W
            (Intercept)       0.7062 -0.0255
            W                -0.0255  0.0009
        """
        return coefficient_tables.vcov(self._model, ErrorChoice(dispersion, kind, cluster, data))

    @guarded
    def confint(
        self,
        parm: object = None,
        level: float = 0.95,
        method: str | None = None,
        *,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients.

        Args:
            parm: The names of coefficients or of terms; by default all.
            level: The coverage of the intervals.
            method: "profile" (the default) or "wald" (the default with robust errors).
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            One row for each coefficient, with its lower and its upper limit.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.confint("W").round(4)
                2.5 %  97.5 %
            W  0.1247   0.203
        """
        errors = ErrorChoice(dispersion, vcov, cluster, data)
        return coefficient_tables.confint(self._model, parm, level, method, errors)

    @guarded
    def tidy(
        self,
        conf_int: bool = False,
        exponentiate: bool = False,
        level: float = 0.95,
        *,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> pd.DataFrame:
        """The table of coefficients, as `broom::tidy` gives it.

        Args:
            conf_int: Add the intervals of `confint`, as `conf_low` and `conf_high`.
            exponentiate: Give exp() of the estimate and its interval. As in broom, the standard error stays.
            level: The coverage of the intervals.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            One row for each coefficient, with `term`, `estimate`, `std_error`, `statistic` and `p_value`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.tidy().round(3)
                      term  estimate  std_error  statistic  p_value
            0  (Intercept)    -3.305      0.542     -6.095      0.0
            1            W     0.164      0.020      8.216      0.0
        """
        require_true_or_false(conf_int=conf_int, exponentiate=exponentiate)
        errors = ErrorChoice(dispersion, vcov, cluster, data)
        return coefficient_tables.tidy(self._model, conf_int, exponentiate, level, errors)

    @guarded
    def anova(
        self,
        *,
        type: int | str = 1,
        test: object = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Table:
        """The analysis of deviance, or of variance for `lm`.

        Args:
            type: 1 adds the terms in order, as R's `anova`. 2 tests each after all that do not contain it,
                and 3 after all others, as `car::Anova`.
            test: "Chisq" (or "LRT"), "Rao", "F", "Wald", or False for none. The default is R's, and "Wald"
                with robust errors.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            A table with one row for each term.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> fit.anova(type=2).table.round(3)
                     LR Chisq   Df  Pr(>Chisq)
            wool       16.039  1.0         0.0
            tension    70.942  2.0         0.0
        """
        errors = ErrorChoice(dispersion, vcov, cluster, data)
        return deviance_tables.anova_of_one(self._model, self._model_label(), type, test, errors)

    @guarded
    def drop1(
        self,
        scope: object = None,
        test: object = None,
        k: float = 2,
        *,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Table:
        """Fit again without each term that no other term contains, on the same rows.

        Args:
            scope: The terms to try, in place of those.
            test: "LRT" (or "Chisq"), "Rao", "F" or "Wald". As in R, there is none by default.
            k: The penalty for each parameter in the AIC column.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            A table with a row for the fit itself, and one for each term that is dropped.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> fit.drop1(test="LRT").table.round(2)
                      Df  Deviance     AIC    LRT  Pr(>Chi)
            <none>   NaN    210.39  493.06    NaN       NaN
            wool     1.0    226.43  507.09  16.04       0.0
            tension  2.0    281.33  560.00  70.94       0.0
        """
        return deviance_tables.drop1(self._model, scope, test, k, ErrorChoice(dispersion, vcov, cluster, data))

    @guarded
    def linear_hypothesis(
        self,
        hypothesis: object,
        rhs: object = None,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> TestResult:
        """The Wald test of C beta = d, as `car::linearHypothesis`.

        Args:
            hypothesis: An equation in the names of the coefficients, a list of them, or the matrix C.
            rhs: The vector d that goes with a matrix; by default zeros.
            level: The coverage of the intervals.
            exponentiate: Give exp() of each null value, estimate and limit, which under the log or the logit is a
                ratio. As in `tidy`, the standard error stays.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            The joint test. Its `table` has each combination's estimate and interval.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> test = fit.linear_hypothesis("tensionM = tensionH")
            >>> test.df, round(test.p_value, 4)
            (1, 0.0039)
        """
        require_true_or_false(exponentiate=exponentiate)
        covariance = chosen_covariance(self._model, ErrorChoice(dispersion, vcov, cluster, data))
        return hypotheses.linear_hypothesis(self._model, covariance, hypothesis, rhs, level, exponentiate)

    # The likelihood, and the way to its maximum

    @guarded
    def loglik_at(self, beta: ArrayLike) -> float:
        """The log-likelihood at other coefficients, and at the fit's dispersion and theta.

        Args:
            beta: One number for each coefficient: in the order of `coef`, or as a Series with its names.

        Returns:
            The log-likelihood.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> round(fit.loglik_at([-3, 0.15]), 2)
            -463.22
        """
        return self._model.loglik_at(coefficient_vector(self._model, beta, "beta"))

    @guarded
    def score(self, beta: ArrayLike) -> pd.Series:
        """The gradient of the log-likelihood, which is zero at the estimates.

        Args:
            beta: The coefficients, as in `loglik_at`.

        Returns:
            The derivative by each coefficient.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.score([-3, 0.15]).round(1).to_dict()
            {'(Intercept)': 36.5, 'W': 1019.2}
        """
        model = self._model
        gradient = likelihood.score_at(model, coefficient_vector(model, beta, "beta"))
        return by_coefficient(model, gradient, "score")

    @guarded
    def information(self, beta: ArrayLike, kind: str = "expected") -> pd.DataFrame:
        """The information matrix: minus the second derivatives of the log-likelihood, or their expectation.

        Args:
            beta: The coefficients, as in `loglik_at`.
            kind: "expected" for Fisher's information, which is X'WX in a GLM, or "observed".

        Returns:
            A square frame with a row and a column for each coefficient.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.information(fit.coef).round()
                         (Intercept)         W
            (Intercept)        505.0   13669.0
            W                13669.0  372497.0
        """
        model = self._model
        is_observed = choose("kind", kind, ("expected", "observed")) == "observed"
        matrix = likelihood.information_at(model, coefficient_vector(model, beta, "beta"), is_observed)
        return square_table(model, matrix)

    @property
    @guarded
    def history(self) -> pd.DataFrame:
        """One row for each iteration: the coefficients after it, the deviance and the length of the score.

        Where theta is estimated, or the model has two parts, `loglik` takes the place of `deviance`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.history["deviance"].round(2).tolist()
            [759.63, 580.08, 567.98, 567.88, 567.88, 567.88]
        """
        return likelihood.history(self._model)

    @property
    @guarded
    def iterations(self) -> int:
        """The number of Fisher scoring or Newton steps.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.iterations
            6
        """
        return self._model.iterations

    @property
    @guarded
    def converged(self) -> bool:
        """Whether the iterations reached the maximum.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.converged
            True
        """
        return bool(self._model.solution.converged)

    # What the model means, and whether to trust it

    @guarded
    def explain(
        self,
        level: float = 0.95,
        *,
        terms: Names | None = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> Prose:
        """Each effect in a plain sentence, with its interval.

        A predictor in an interaction gets a sentence for each level of the other, or for each quartile of a number.
        If `check()` finds the counts overdispersed, the intervals allow for that, unless you choose the errors
        yourself. `vcov="model"` gives the model's own.

        Args:
            level: The coverage of the intervals.
            terms: The columns or terms to explain; by default all. Those that you name may have many more levels.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            The sentences, as a string.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.explain()
            - Each extra unit of W multiplies the expected Sa by 1.18 (95% interval 1.10 to 1.26).
            The counts are overdispersed: they vary more than the model allows, so the intervals are widened for a
            Pearson dispersion of 3.18.
        """
        return explain(self._model, terms, level, ErrorChoice(dispersion, vcov, cluster, data))

    @guarded
    def check(self) -> Table:
        """A short report on separation, over- and underdispersion, excess zeros, curvature, outliers and collinearity.

        Each verdict gives its reason, and each problem ends with the call to try next.

        Returns:
            A report whose `table` has one row for each finding, with `topic`, `is_problem`, `text` and `next_call`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> findings = fit.check().table.set_index("topic")
            >>> print(findings.loc["Overdispersion", "is_problem"])
            True
        """
        table = pd.DataFrame(findings(self._model), columns=Finding._fields)
        return CheckReport(table, f"Checks of {self.formula}")

    @guarded
    def emmeans(
        self,
        terms: Names,
        by: Names | None = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
        *,
        weights: str = "equal",
        part: str | None = None,
        random: str | None = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> MarginalMeans:
        """Estimated marginal means, as in R's emmeans with `type = "response"`.

        Other factors are averaged over, but for levels whose rows are all at their limit.
        Other numbers are held at their means. A response such as log(y) is transformed back. Means are per unit
        of exposure where they are proportional to it, and otherwise at the mean exposure.

        Args:
            terms: The column, or columns, whose levels get a mean each. A nested factor brings those around it.
            by: Columns whose levels split the means into groups, within which `pairs()` compares.
            at: Values for any column, in place of its levels or its mean. That may be the exposure.
            level: The coverage of the intervals.
            weights: Of the levels that are averaged over: "equal", or "proportional" to their frequencies in the data.
            part: One part of a two-part model. "count" gives its mean before any inflation or truncation. "zero"
                gives the probability of an excess zero, or in a hurdle that of a positive count.
            random: For a mixed model. "zero" (the default) is a typical group, as in R. "average" is the mean over the
                population of groups. "fitted" makes the groups factors like any other, with their own effects.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            The means, with their numbers in `table` and their comparisons in `pairs()`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> fit.emmeans("tension").table.round(1)
              tension  estimate  std_error  conf_low  conf_high
            0       L      36.2        1.4      33.5       39.1
            1       M      26.2        1.2      24.0       28.7
            2       H      21.6        1.1      19.5       23.8
        """
        model, covariance = with_covariance(self._model, random, "zero", ErrorChoice(dispersion, vcov, cluster, data))
        return MarginalMeans(emmeans(model, covariance, terms, by, at, weights, part), level)

    @guarded
    def standardized_rates(
        self,
        term: Names,
        by: Names | None = None,
        *,
        population: object = None,
        per: float = 1,
        weights: str | None = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
        random: str | None = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> MarginalMeans:
        """For each level, the events predicted if every row had that level, over the total exposure.

        With no exposure these are means, or risks. Intervals are built on the log scale, for risks on the logit
        scale, and for a Gaussian response on its own. They take the population as fixed.

        Args:
            term: The column, or columns, whose levels get a rate each.
            by: Further columns that are set for every row, and within whose levels `pairs()` compares. All the
                rates are then of one population.
            population: A standard population in place of the fit's rows: a frame or a dict with the other predictors,
                and with the exposure column, which weights its rows.
            per: The amount of exposure that a rate is for, such as 100_000.
            weights: A column of `population` that says how many each row stands for, as a model with no exposure
                needs. By default its rows have the fit's weights and trials, if it has their columns.
            at: The values of a number in `term` or `by`, some of a factor's levels, or one value for all rows.
            level: The coverage of the intervals.
            random: For a mixed model. "average" (the default) is the rate over the population of groups, and "zero"
                that of a typical group. With "fitted" each row has its group's effects, and `term` may be the groups.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            The rates, with their numbers in `table` and their ratios or differences in `pairs()`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("y ~ age + smoke", datasets.load("breslow"), "poisson", exposure="n")
            >>> fit.standardized_rates("smoke", per=100_000).table.round(1)
               smoke  estimate  std_error  conf_low  conf_high
            0    0.0     299.2       29.8     246.1      363.7
            1    1.0     426.5       17.0     394.5      461.2
        """
        errors = ErrorChoice(dispersion, vcov, cluster, data)
        model, covariance = with_covariance(self._model, random, "average", errors)
        rates = standardized_rates(model, covariance, term, by, at, population, weights, per)
        return MarginalMeans(rates, level)

    @guarded
    def slopes(
        self,
        terms: Names | None = None,
        by: Names | None = None,
        level: float = 0.95,
        *,
        random: str | None = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> pd.DataFrame:
        """Average marginal effects on the response, over the fit's rows with their exposures and weights.

        A number gets its average derivative, with steps such as I(x > 2) held fixed. A factor, a number with two
        values and a number that enters only through steps get the average change from their first level. An
        offset that is computed from the column moves with it. An infinite effect has no standard error.

        Args:
            terms: The columns whose effects are wanted; by default all predictors.
            by: Columns of the data, in the model or not. Each effect is averaged within each of their groups.
            level: The coverage of the intervals.
            random: For a mixed model. "zero" (the default) puts every row in a typical group, "average" takes its mean
                over the population of groups, and "fitted" leaves it in its own.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            One row for each effect and group, with its estimate, standard error, test and interval.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.slopes()[["term", "estimate", "std_error"]].round(3)
              term  estimate  std_error
            0    W     0.479      0.062
        """
        model, covariance = with_covariance(self._model, random, "zero", ErrorChoice(dispersion, vcov, cluster, data))
        table, remarks = average_slopes(model, covariance, terms, by, level)
        return with_remarks(table, remarks)

    # Plots. Each imports plots/ only when it is called, since matplotlib is optional and slow to import.

    @guarded
    def plot(self, which: object = None, *, seed: Seed = None, ax: object = None) -> "Figure | Axes":
        """R's diagnostic panels, with the three most extreme rows named.

        Args:
            which: One or more of 1 (residuals against fitted values), 2 (Q-Q), 3 (scale-location), 4 (Cook's
                distances), 5 (residuals against leverage) and 6 (Cook's distance against leverage). The default
                is 1, 2, 3 and 5. Two-part and truncated fits have 1 to 3, with quantile residuals in 2.
            seed: For those quantile residuals, which are randomised.
            ax: One matplotlib Axes for each panel; by default those of a new figure.

        Returns:
            The Figure of several panels, or the Axes of one.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.plot(1).get_title()
            'Residuals vs Fitted'
        """
        from poisreg import plots

        panels = self._panels_class(self._model, "plot()", seed).numbered(which)
        return plots.draw_residual_panels(ax, panels, self.formula)

    @guarded
    def plot_tukey_anscombe(self, *, ax: object = None) -> "Axes":
        """Pearson residuals against the linear predictor, with a robust curve as R's `loess.smooth` draws it.

        Most residuals of a model that fits lie between the guides at -2 and 2. Where the response has a unit
        (`lm`, Gaussian, Gamma and so on), the guides are at twice the residual standard deviation.

        Args:
            ax: The matplotlib Axes to draw on; by default those of a new figure.

        Returns:
            The Axes.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.plot_tukey_anscombe().get_ylabel()
            'Pearson residuals'
        """
        from poisreg import plots

        return plots.draw_residuals(ax, self._panels_class(self._model, "plot_tukey_anscombe()").tukey_anscombe())

    @guarded
    def plot_qq(self, *, seed: Seed = None, ax: object = None) -> "Axes":
        """A normal Q-Q plot of quantile residuals, which follow the diagonal if the model is right.

        It needs a family with a distribution, which a quasi family has not.

        Args:
            seed: An integer or a NumPy generator, to make the randomised residuals of counts repeatable.
            ax: The matplotlib Axes to draw on; by default those of a new figure.

        Returns:
            The Axes.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.plot_qq(seed=1).get_ylabel()
            'Randomised quantile residuals'
        """
        from poisreg import plots

        return plots.draw_residuals(ax, Panels(self._model, "plot_qq()", seed).quantile_qq())

    @guarded
    def plot_acf(
        self, order_by: object = None, *, lags: int | None = None, ax: object = None, data: object = None
    ) -> "Axes":
        """The autocorrelations of the Pearson residuals, as R's `acf` gives them.

        Spikes beyond the dashed bounds say that the rows are not independent. `newey_west` allows for that.

        Args:
            order_by: The column of times, or a time for each row. By default that of the fit's `newey_west`, or else
                the rows as they stand.
            lags: The greatest lag; by default 10 log10(nobs), as in R.
            ax: The matplotlib Axes to draw on; by default those of a new figure.
            data: The frame that holds the times, for a fit that was pickled.

        Returns:
            The Axes.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("DriversKilled ~ law", datasets.load("seatbelts"), "poisson")
            >>> fit.plot_acf("time").get_title()
            'Autocorrelation of the Pearson residuals'
        """
        from poisreg import plots

        return plots.draw_autocorrelations(ax, autocorrelations(self._model, order_by, lags, data))

    @guarded
    def plot_calibration(
        self, newdata: object = None, by: object = None, *, random: str | None = None, ax: object = None
    ) -> "Axes":
        """Observed against expected responses in groups of rows, with a bar for each group's exposure or size.

        With an exposure both are rates. If the model is right, about 95% of the points lie in their shaded ranges.

        Args:
            newdata: Rows with their responses, as in `evaluate`. By default the fit's own.
            by: A column to group by; one with over 24 numbers is cut into deciles. By default the groups are the
                deciles of the prediction.
            random: For a mixed model, as in `evaluate`. The ranges allow for the variation between new groups.
            ax: The matplotlib Axes to draw on; by default those of a new figure.

        Returns:
            The Axes.

        Examples:
            >>> from poisreg import datasets, glm
            >>> claims = datasets.load("insurance")
            >>> fit = glm("Claims ~ District + Group", claims, "poisson", exposure="Holders")
            >>> fit.plot_calibration(by="Age").get_ylabel()
            'Claims per unit of Holders'
        """
        from poisreg import plots

        return plots.draw_calibration(ax, calibration(for_groups(self._model, random, "fitted"), newdata, by))

    @guarded
    def plot_effect(
        self,
        term: object,
        by: object = None,
        level: float = 0.95,
        *,
        at: Mapping[str, object] | None = None,
        points: str | bool | None = True,
        log_y: bool = False,
        weights: str = "equal",
        part: str | None = None,
        random: str | None = None,
        ax: object = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> "Axes":
        """The expected response against one predictor, with its confidence band and the data.

        As in `emmeans`, other numbers are held at their means and other factors are averaged over. Curve and data
        are both at the exposure that the y axis states, and a response such as log(y) is transformed back. Each
        curve spans the rows of its own group. Points so high that they would flatten it are marked at the edge.

        Args:
            term: A column, or a term such as "log(x)" or "x:g". A logged predictor gets a log axis.
            by: Columns whose levels get a curve each. A number gets three, at the middles of its thirds.
            level: The coverage of the band.
            at: Values for any column or the exposure, as in `emmeans`. For a number on the x axis, its range.
            points: "observed" for the responses, "partial" for partial residuals, which adjust them for the other
                predictors, "grouped" for the observed rate at each level or in each decile, or False for none.
                True is "observed", unless the events are so rare that many points would lie far above the curve.
            log_y: Give the y axis a log scale.
            weights, part: As in `emmeans`. One part of a model is drawn without points.
            random: As in `emmeans`. With "fitted", and the groups as `by`, each group gets its own curve.
            ax: The matplotlib Axes to draw on; by default those of a new figure.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            The Axes.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.plot_effect("W").get_xlabel()
            'W'
        """
        from poisreg import plots

        require_true_or_false(log_y=log_y)
        model, covariance = with_covariance(self._model, random, "zero", ErrorChoice(dispersion, vcov, cluster, data))
        curves = effect_curves(model, covariance, EffectRequest(term, by, at, points, weights, part), level)
        return plots.draw_effect(ax, curves, log_y, error_remarks(model, covariance))

    @guarded
    def plot_coef(
        self,
        parm: object = None,
        level: float = 0.95,
        method: str | None = None,
        *,
        exponentiate: bool = False,
        labels: Mapping[str, str] | None = None,
        ax: object = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> "Axes":
        """The coefficients with their confidence intervals, each level under its factor and its reference level.

        Args:
            parm: The coefficients or terms to show; by default all but intercepts and the bases of splines and `poly`.
            level: The coverage of the intervals.
            method: "profile" or "wald". The default is that of `confint`, but "wald" for more than 50
                coefficients, or where rows times coefficients exceed 200,000. The axis says which.
            exponentiate: Show exp(coefficient), such as a rate ratio, on a log axis.
            labels: Names for variables, terms or coefficients, such as {"W": "Width (cm)"}.
            ax: The matplotlib Axes to draw on; by default those of a new figure.
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            The Axes.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> fit.plot_coef(exponentiate=True).get_xscale()
            'log'
        """
        from poisreg import plots
        from poisreg.results.forest import forest

        require_true_or_false(exponentiate=exponentiate)
        errors = ErrorChoice(dispersion, vcov, cluster, data)
        rows, interval, notes = forest(self._model, parm, level, method, labels, errors)
        return plots.draw_coefficients(ax, rows, interval, exponentiate, notes)

    @guarded
    def plot_profile(
        self,
        parm: object = None,
        level: float = 0.95,
        *,
        ax: object = None,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> "Figure | Axes":
        """The profile likelihood as a signed root, which is straight where the Wald interval is right.

        Args:
            parm: The coefficients or terms; by default all but the intercept.
            level: The coverage of the interval that is marked.
            ax: One matplotlib Axes for each coefficient; by default those of a new figure.
            dispersion: A number, "pearson" or "deviance", in place of the fit's own.
            vcov, cluster, data: A profile has no robust form, so for robust errors use `plot_coef`.

        Returns:
            The Figure of several coefficients, or the Axes of one.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.plot_profile("W").get_xlabel()
            'Coefficient (95% interval: 0.1247 to 0.203)'
        """
        from poisreg import plots

        errors = ErrorChoice(dispersion, vcov, cluster, data)
        curves = profile_curves(self._model, parm, level, errors)
        return plots.draw_profiles(ax, curves, chosen_covariance(self._model, errors).remarks, self.formula)
