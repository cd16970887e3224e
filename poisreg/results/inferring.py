"""The methods for tests and intervals, which every kind of fit shares."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, choose
from poisreg.formatting import format_numbers
from poisreg.inference import anova, hypotheses, likelihood, selection
from poisreg.inference.coefficients import coefficient_vector, positions, wald_rows
from poisreg.inference.covariance import resolve
from poisreg.inference.intervals import intervals
from poisreg.inference.steps import read_test
from poisreg.report import headings
from poisreg.report.annotated_frame import with_remarks
from poisreg.report.printouts import Table, TestResult
from poisreg.results.base import FitBase
from poisreg.results.error_keywords import ErrorOptions, read_errors
from poisreg.results.summary import Summary

_TYPES = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}


class Inferring(FitBase):
    def summary(
        self, correlation: bool = False, show_residuals: bool = False, **errors: Unpack[ErrorOptions]
    ) -> Summary:
        """R's summary: the table of coefficients, and the figures of the fit.

        Args:
            correlation: Also show the correlations of the estimates.
            show_residuals: Also show the quantiles of a GLM's deviance residuals.
            **errors: `dispersion=` (a number, "pearson" or "deviance"), `vcov=` ("HC0" to "HC3", or a
                matrix) or `cluster=` (one or two columns). Every method that uses a standard error takes them.
        """
        return Summary(self, resolve(self._model, read_errors(errors)), correlation, show_residuals)

    def confint(
        self, parm: Any = None, level: float = 0.95, method: str | None = None, **errors: Unpack[ErrorOptions]
    ) -> pd.DataFrame:
        """Confidence intervals for the coefficients or terms named in `parm`; by default for all.

        `method` is "profile" (the default) or "wald" (the default with robust errors).

        >>> from poisreg import datasets, glm
        >>> glm("Sa ~ W", datasets.load("crabs"), "poisson").confint("W").round(4)
            2.5 %  97.5 %
        W  0.1247   0.203
        """
        model, chosen = self._model, positions(self._model, parm)
        covariance = resolve(model, read_errors(errors))
        limits = intervals(model, model.parameters.coefficients[chosen], level, method, covariance)
        shares = (100 * (1 - level) / 2, 100 * (1 + level) / 2)
        headers = [f"{share.strip()} %" for share in format_numbers(shares, 3)]
        return with_remarks(pd.DataFrame(limits, model.parameters.names[chosen], headers), covariance.remarks)

    def tidy(
        self,
        conf_int: bool = False,
        exponentiate: bool = False,
        level: float = 0.95,
        **errors: Unpack[ErrorOptions],
    ) -> pd.DataFrame:
        """One row for each coefficient. As in broom, `exponentiate` acts on the estimate and its interval."""
        model = self._model
        covariance = resolve(model, read_errors(errors))
        rows = wald_rows(model, covariance)[model.parameters.coefficients]
        table = pd.DataFrame(rows, columns=["estimate", "std_error", "statistic", "p_value"])
        if conf_int:
            table[["conf_low", "conf_high"]] = intervals(model, model.parameters.coefficients, level, None, covariance)
        if exponentiate:
            scaled = table.columns.intersection(["estimate", "conf_low", "conf_high"])
            table[scaled] = np.exp(table[scaled])
        table.insert(0, "term", model.parameters.names)
        return with_remarks(table, covariance.remarks)

    def _test_table(self, table: pd.DataFrame, heading: list[str], errors: ErrorOptions, test: str) -> Table:
        """With the name of the errors or the dispersion behind its tests, unless they are the model's own."""
        if test != "Wald" and errors.get("dispersion") is None:
            return Table(table, heading)
        remarks = resolve(self._model, read_errors(errors)).remarks
        if test != "Wald" and not isinstance(errors.get("dispersion"), str):
            # R has this table too, and prints no such line. An export stands far from its call, and needs it.
            return Table(table, heading, export_remarks=remarks)
        return Table(table, heading, remarks)

    def anova(self, *, type: int | str = 1, test: Any = None, **errors: Unpack[ErrorOptions]) -> Table:
        """The table of deviance, or of variance for `lm`.

        Args:
            type: 1 adds the terms in order, as R's `anova`. 2 tests each after all that do not contain it,
                and 3 after all others, as `car::Anova`.
            test: "Chisq" (or "LRT"), "Rao", "F", "Wald", or False for none. The default is R's, and "Wald"
                with robust errors.
        """
        model = self._model
        if not isinstance(type, int | str) or type not in _TYPES:
            raise ArgumentError(f"type must be 1, 2 or 3, not {type!r}.")
        number, response = _TYPES[type], str(model.frame.spec.formula.response)
        chosen = read_test(model, test, anova.default_test(model, number, read_errors(errors)), read_errors(errors))
        if number == 1:
            heading = headings.sequential(model.is_linear, self._law(), response, model.parameters.shape is not None)
            return self._test_table(anova.sequential(model, chosen, read_errors(errors)), heading, errors, chosen)
        source = {"none": "Pearson residuals", "pearson": "Pearson residuals", "deviance": "deviance"}
        estimate = source.get(str(errors.get("dispersion")).lower(), "the given dispersion")
        heading = headings.marginal(
            model.is_linear, number, response, estimate * (chosen == "F" and not model.is_linear)
        )
        return self._test_table(anova.marginal(model, number, chosen, read_errors(errors)), heading, errors, chosen)

    def _law(self) -> str:
        family = self.family
        return f"{family.name}, link: {family.link_label or family.link.name}"

    def drop1(self, scope: Any = None, test: Any = None, k: float = 2, **errors: Unpack[ErrorOptions]) -> Table:
        """The fit without each term that marginality lets go, on the same rows.

        Args:
            scope: The terms to try, in place of those.
            test: "LRT" (or "Chisq"), "Rao", "F" or "Wald". As in R, there is none by default.
            k: The penalty for each parameter in the AIC column.
        """
        model = self._model
        chosen = read_test(model, test, "", read_errors(errors))
        table = selection.drop1(model, scope, chosen, k, read_errors(errors))
        return self._test_table(table, headings.single_terms("deletions", self.formula), errors, chosen)

    def linear_hypothesis(
        self, hypothesis: Any, rhs: Any = None, level: float = 0.95, **errors: Unpack[ErrorOptions]
    ) -> TestResult:
        """The Wald test of C beta = d, from equations in the coefficients' names or from C and `rhs`.

        The result's `table` has each combination's estimate and interval.

        >>> from poisreg import datasets, glm
        >>> test = glm("Sa ~ W + C", datasets.load("crabs"), "poisson").linear_hypothesis(["C3 = C4"])
        >>> test.df, round(test.p_value, 2)
        (1, 0.95)
        """
        model = self._model
        return hypotheses.linear_hypothesis(model, resolve(model, read_errors(errors)), hypothesis, rhs, level)

    def loglik_at(self, beta: Any) -> float:
        """The log-likelihood at these coefficients, and at the fit's dispersion and theta."""
        return self._model.loglik_at(coefficient_vector(self._model, beta, "beta"))

    def score(self, beta: Any) -> pd.Series:
        """The gradient of the log-likelihood at these coefficients."""
        model = self._model
        gradient = likelihood.score_at(model, coefficient_vector(model, beta, "beta"))
        return self._by_coefficient(gradient, "score")

    def information(self, beta: Any, kind: str = "expected") -> pd.DataFrame:
        """The "expected" (Fisher) or "observed" information at these coefficients."""
        model, is_observed = self._model, choose("kind", kind, ("expected", "observed")) == "observed"
        matrix = likelihood.information_at(model, coefficient_vector(model, beta, "beta"), is_observed)
        return self._square(matrix[np.ix_(model.parameters.coefficients, model.parameters.coefficients)])

    @property
    def history(self) -> pd.DataFrame:
        """One row for each iteration: the coefficients after it, the deviance and the length of the score.

        Where theta is estimated, or the model has two parts, `loglik` takes the place of `deviance`.
        """
        return likelihood.history(self._model)
