"""What fits have whose response may be a count: rate ratios, and the tests and plots of counts."""

from typing import TYPE_CHECKING

import pandas as pd

from poisreg.diagnostics import count_curves, frequencies
from poisreg.diagnostics.dispersion import dispersion_test
from poisreg.diagnostics.zeros import zero_test
from poisreg.errors import UnknownNameError
from poisreg.inference.covariance import standard_errors
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.report.printouts import TestResult
from poisreg.results import coefficient_tables
from poisreg.results.fit import Fit
from poisreg.results.guards import guarded, require_true_or_false

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CountFit(Fit):
    """The part that `GlmFit` and `TwoPartFit` share. A method that needs counts refuses any other family."""

    @property
    @guarded
    def theta(self) -> float:
        """The shape of the negative binomial, whose variance is mu + mu^2 / theta. A model with no shape has none.

        Examples:
            >>> from poisreg import datasets, glm_nb
            >>> round(glm_nb("Sa ~ W", datasets.load("crabs")).theta, 3)
            0.905
        """
        model = self._model
        if model.parameters.shape:
            return model.parameters.shape.value
        if model.distribution is None or model.distribution.count.given_shape is None:
            raise UnknownNameError("Only negative binomial models have a theta.")
        return model.distribution.count.given_shape

    @property
    @guarded
    def theta_se(self) -> float:
        """The standard error of theta, where it is estimated.

        Examples:
            >>> from poisreg import datasets, glm_nb
            >>> round(glm_nb("Sa ~ W", datasets.load("crabs")).theta_se, 3)
            0.161
        """
        shape = self._model.parameters.shape
        if shape is None:
            raise UnknownNameError("Only a model that estimates theta has its standard error.")
        model = self._model
        if model.glm or model.frame.spec.errors is None:  # the sandwich of a GLM takes theta as known
            return shape.std_error
        covariance = chosen_covariance(model, ErrorChoice())
        return shape.value * float(standard_errors(model, covariance)[shape.column])

    @guarded
    def rate_ratios(
        self,
        level: float = 0.95,
        method: str | None = None,
        *,
        dispersion: float | str | None = None,
        vcov: object = None,
        cluster: object = None,
        data: object = None,
    ) -> pd.DataFrame:
        """exp(coefficient) with its interval, and what each ratio is relative to.

        Under the logit link these are odds ratios. Under other links there are no ratios.

        Args:
            level: The coverage of the intervals.
            method: "profile" or "wald", as in `confint`. Each p-value comes from the method of its interval: the
                likelihood ratio for "profile", and Wald's test for "wald".
            dispersion, vcov, cluster, data: The choice of standard errors, as in `summary`.

        Returns:
            One row for each coefficient, with `term`, `estimate`, `conf_low`, `conf_high`, `p_value` and
            `relative_to`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("breaks ~ wool + tension", datasets.load("warpbreaks"), "poisson")
            >>> fit.rate_ratios()[["term", "estimate", "conf_low", "conf_high"]].round(2)
                      term  estimate  conf_low  conf_high
            0  (Intercept)     40.12     36.67      43.81
            1        woolB      0.81      0.74       0.90
            2     tensionM      0.73      0.64       0.82
            3     tensionH      0.60      0.52       0.67
        """
        return coefficient_tables.rate_ratios(self._model, level, method, ErrorChoice(dispersion, vcov, cluster, data))

    @guarded
    def dispersion_test(self, alternative: str = "greater", adjust: bool = True) -> TestResult:
        """Test for more variance than the model allows; for a quasi-Poisson fit, more than the Poisson's.

        A mixed model's test is of the variance within its groups, and takes binomial trials too.

        Args:
            alternative: "greater", "less" or "two.sided".
            adjust: Allow for leverage, for the estimated parameters and for the skewness of the statistic.
                False gives Cameron and Trivedi's test as in AER's `dispersiontest`, which does not.

        Returns:
            The test, with its `statistic` and `p_value`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> print(fit.dispersion_test().p_value < 0.001)
            True
        """
        require_true_or_false(adjust=adjust)
        return dispersion_test(self._model, alternative, adjust)

    @guarded
    def zero_test(self, alternative: str = "greater") -> TestResult:
        """Test the number of zeros against the number that the model expects.

        A quasi-Poisson fit expects the zeros of the negative binomial with its mean and variance.

        Args:
            alternative: "greater", "less" or "two.sided".

        Returns:
            The test, with its `statistic` and `p_value`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> print(fit.zero_test().p_value < 0.001)
            True
        """
        return zero_test(self._model, alternative)

    @guarded
    def count_table(self, at: object = None) -> pd.DataFrame:
        """How many rows have each count, and how many the model expects.

        A mixed model expects of each row what the other rows predict for it.

        Args:
            at: The counts. By default they cover the data: from 0, or for large counts from the least, to the
                greatest. A range of over 10,000 is cut into classes.

        Returns:
            One row for each count, with `observed` and `expected`.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.count_table(at=[0, 1, 2]).round(1)
                   observed  expected
            count
            0          62.0      14.0
            1          16.0      31.2
            2           9.0      37.7
        """
        return frequencies.count_table(self._model, at)

    @guarded
    def plot_rootogram(self, *, ax: object = None) -> "Axes":
        """Observed frequencies hanging from the expected ones, both as square roots.

        A bar that reaches below zero marks a count that occurs more often than the model expects. Where counts
        range widely, each bar holds several.

        Args:
            ax: The matplotlib Axes to draw on; by default those of a new figure.

        Returns:
            The Axes.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.plot_rootogram().get_xlabel()
            'Sa'
        """
        from poisreg import plots

        return plots.draw_rootogram(ax, count_curves.rootogram(self._model))

    @guarded
    def plot_mean_variance(self, *, ax: object = None) -> "Axes":
        """The variance about the fit in groups of rows with similar means, beside what the model expects.

        Args:
            ax: The matplotlib Axes to draw on; by default those of a new figure.

        Returns:
            The Axes.

        Examples:
            >>> from poisreg import datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> fit.plot_mean_variance().get_xlabel()
            'Fitted mean'
        """
        from poisreg import plots

        return plots.draw_mean_variance(ax, count_curves.mean_variance(self._model))
