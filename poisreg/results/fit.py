"""What every fit has: its numbers, and the list of its methods."""

import math
import os
from abc import abstractmethod
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics.panels import Panels
from poisreg.errors import UnknownNameError
from poisreg.families.family import Family
from poisreg.inference import criteria, prediction
from poisreg.inference.covariance import standard_errors
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.likelihood import history
from poisreg.models.model import Model, ResidualType
from poisreg.models.notes import notes
from poisreg.report.display import Printout
from poisreg.results.call import Call, formula_text
from poisreg.results.coefficient_tables import by_coefficient
from poisreg.results.guards import guarded
from poisreg.results.methods import inference, likelihood, meaning, plotting, rows
from poisreg.results.summary import Summary
from poisreg.results.unknown_names import unknown_in_fit
from poisreg.saving.json_file import read_path
from poisreg.saving.record import Record, save_record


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

    # Row by row. The methods from here to the plots are written in methods/, a file for each heading.

    residuals = rows.residuals
    model_matrix = rows.model_matrix
    augment = rows.augment
    evaluate = rows.evaluate
    predict = rows.predict
    simulate = rows.simulate

    # Standard errors, intervals and tests

    summary = inference.summary
    vcov = inference.vcov
    confint = inference.confint
    tidy = inference.tidy
    anova = inference.anova
    drop1 = inference.drop1
    linear_hypothesis = inference.linear_hypothesis

    # The likelihood

    loglik_at = likelihood.loglik_at
    score = likelihood.score
    information = likelihood.information

    # What the model means, and whether to trust it

    explain = meaning.explain
    check = meaning.check
    emmeans = meaning.emmeans
    standardized_rates = meaning.standardized_rates
    slopes = meaning.slopes

    # Plots

    plot = plotting.plot
    plot_tukey_anscombe = plotting.plot_tukey_anscombe
    plot_qq = plotting.plot_qq
    plot_acf = plotting.plot_acf
    plot_calibration = plotting.plot_calibration
    plot_effect = plotting.plot_effect
    plot_coef = plotting.plot_coef
    plot_profile = plotting.plot_profile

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

    # One number for each row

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

    # The way to the maximum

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
        return history(self._model)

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
