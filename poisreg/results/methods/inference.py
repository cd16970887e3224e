"""The methods of `Fit` for standard errors, intervals and tests."""

from typing import TYPE_CHECKING

import pandas as pd

from poisreg.inference import hypotheses
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.report.printouts import Table, TestResult
from poisreg.results import coefficient_tables, deviance_tables
from poisreg.results.guards import guarded, require_true_or_false
from poisreg.results.summary import Summary

if TYPE_CHECKING:
    from poisreg.results.fit import Fit


@guarded
def summary(
    self: "Fit",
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
    self: "Fit",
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
    self: "Fit",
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
    self: "Fit",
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
    self: "Fit",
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
    self: "Fit",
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
    self: "Fit",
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
