"""The methods of `Fit` that say what the model means, and whether to trust it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from poisreg.diagnostics.checks import Finding, findings
from poisreg.effects import means, rates
from poisreg.effects.slopes import average_slopes
from poisreg.inference.error_choice import ErrorChoice
from poisreg.report.annotated_frame import with_remarks
from poisreg.report.printouts import Table
from poisreg.report.prose import CheckReport, Prose
from poisreg.results import explaining
from poisreg.results.group_choice import with_covariance
from poisreg.results.guards import guarded
from poisreg.results.marginal_means import MarginalMeans

if TYPE_CHECKING:
    from poisreg.results.fit import Fit

Names = str | Sequence[str]


@guarded
def explain(
    self: "Fit",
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
    return explaining.explain(self._model, terms, level, ErrorChoice(dispersion, vcov, cluster, data))


@guarded
def check(self: "Fit") -> Table:
    """A short report on separation, over- and underdispersion, excess zeros, curvature, outliers and collinearity.

    Each verdict gives its reason, and each problem ends with the call to try next. For a mixed model it also
    reports on an outlying group, a singular fit and few groups.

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
    self: "Fit",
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
    return MarginalMeans(means.emmeans(model, covariance, terms, by, at, weights, part), level)


@guarded
def standardized_rates(
    self: "Fit",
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
    standardized = rates.standardized_rates(model, covariance, term, by, at, population, weights, per)
    return MarginalMeans(standardized, level)


@guarded
def slopes(
    self: "Fit",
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
