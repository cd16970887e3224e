"""The methods of fits whose response may be a count."""

from typing import Any, Unpack

import numpy as np
import pandas as pd

from poisreg.diagnostics import dispersion, frequencies, zeros
from poisreg.effects.comparisons import relative_to
from poisreg.effects.pairs import RATIO_LINKS
from poisreg.errors import ArgumentError
from poisreg.families.two_part import TwoPart
from poisreg.inference.covariance import resolve
from poisreg.inference.intervals import intervals, matching_p_values
from poisreg.report.annotated_frame import with_remarks
from poisreg.report.printouts import TestResult
from poisreg.results.error_keywords import ErrorOptions, read_errors
from poisreg.results.fit import Fit
from poisreg.results.plotting import CountPlotting


class Counting(Fit, CountPlotting):
    @property
    def theta(self) -> float:
        """The negative binomial's shape: the variance is mu + mu^2 / theta. Other models have none."""
        model = self._model
        if model.parameters.shape:
            return model.parameters.shape.value
        if model.distribution is None or model.distribution.count.given_shape is None:
            raise AttributeError("Only negative binomial models have a theta.")
        return model.distribution.count.given_shape

    @property
    def theta_se(self) -> float:
        """The standard error of theta, where it is estimated."""
        if self._model.parameters.shape is None:
            raise AttributeError("Only a model that estimates theta has its standard error.")
        return self._model.parameters.shape.std_error

    def rate_ratios(
        self, level: float = 0.95, method: str | None = None, **errors: Unpack[ErrorOptions]
    ) -> pd.DataFrame:
        """exp(coefficient) with its interval, and what each ratio is relative to.

        Under the logit link these are odds ratios. Under other links there are no ratios. Each p-value
        comes from the method of its interval: the likelihood ratio for "profile", and Wald's test for "wald".
        """
        model = self._model
        links = [model.family.link]
        if isinstance(model.distribution, TwoPart):
            links.append(model.distribution.zero_link)
        for link in links:
            if link.name not in RATIO_LINKS:
                raise ArgumentError(
                    f"Under the {link} link coefficients are not log ratios. Use confint() or slopes()."
                )
        covariance = resolve(model, read_errors(errors))
        limits = intervals(model, model.parameters.coefficients, level, method, covariance)
        columns = {
            "term": model.parameters.names,
            "estimate": np.exp(model.parameters.estimates[model.parameters.coefficients]),
            "conf_low": np.exp(limits[:, 0]),
            "conf_high": np.exp(limits[:, 1]),
            "p_value": matching_p_values(model, method, covariance),
            "relative_to": relative_to(model),
        }
        return with_remarks(pd.DataFrame(columns), covariance.remarks)

    def dispersion_test(self, alternative: str = "greater", adjust: bool = True) -> TestResult:
        """A test of more variance than the model allows; for a quasi-Poisson fit, more than the Poisson's.

        Args:
            alternative: "greater", "less" or "two.sided".
            adjust: Allow for leverage, for the estimated parameters and for the skewness of the statistic.
                False gives Cameron and Trivedi's test as in AER's `dispersiontest`, which does not.
        """
        return dispersion.dispersion_test(self._model, alternative, adjust)

    def zero_test(self, alternative: str = "greater") -> TestResult:
        """A test of the number of zeros against the number that the model expects.

        `alternative` is "greater", "less" or "two.sided". A quasi-Poisson fit expects the zeros of the negative
        binomial with its mean and variance.
        """
        return zeros.zero_test(self._model, alternative)

    def count_table(self, at: Any = None) -> pd.DataFrame:
        """How many rows have each count, `observed` and `expected`; by default the counts cover the data.

        That is from 0, or for large counts from the least, to the greatest. A range of over 10,000 is cut into classes.
        """
        return frequencies.count_table(self._model, at)
