"""The functions that take several fits."""

from collections.abc import Mapping, Sequence

from poisreg.errors import ArgumentError, quoted
from poisreg.inference import nested_tests, vuong
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.models.model import Model
from poisreg.report.printouts import Table, TestResult
from poisreg.results.comparing.options import read_options
from poisreg.results.comparison import Comparison
from poisreg.results.deviance_tables import anova_of_several
from poisreg.results.fit import Fit
from poisreg.results.guards import guarded


@guarded
def anova(
    *fits: Fit,
    test: object = None,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> Table:
    """Test each fit against the one before it, as R's `anova` does.

    Args:
        *fits: Nested fits to the same rows. A single fit gives `Fit.anova`.
        test: "Chisq" (or "LRT"), "Rao", "F", "Wald", or False for none. The default is R's, and "Wald" with
            robust errors.
        dispersion, vcov, cluster, data: The choice of standard errors, as in `Fit.summary`.

    Returns:
        A table with one row for each fit.

    Examples:
        >>> from poisreg import datasets, glm
        >>> small = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> anova(small, small.update(". ~ . + C")).table.round(3)
           Resid. Df  Resid. Dev   Df  Deviance  Pr(>Chi)
        1      171.0     567.879  NaN       NaN       NaN
        2      168.0     559.345  3.0     8.534     0.036
    """
    models = _models_of(fits)
    if len(fits) == 1:
        return fits[0].anova(test=test, dispersion=dispersion, vcov=vcov, cluster=cluster, data=data)
    calls = [fit._call.short_text(fit._model) for fit in fits]
    return anova_of_several(models, calls, test, ErrorChoice(dispersion, vcov, cluster, data))


@guarded
def lr_test(
    small: Fit,
    large: Fit,
    *,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> TestResult:
    """The likelihood-ratio test of nested fits: twice the rise in the log-likelihood, against chi-square.

    The Poisson lies on the boundary of the negative binomial. That test uses the chi-bar-square distribution, which
    halves the p-value.

    Args:
        small, large: Nested fits to the same rows, in either order.
        dispersion: A number, "pearson" or "deviance", by which the statistic is divided.
        vcov, cluster, data: A likelihood ratio has no robust form, so for robust errors use `wald_test`. Fits
            that were made with them need `vcov="model"` here.

    Returns:
        The test, with its `statistic`, `df` and `p_value`.

    Examples:
        >>> from poisreg import datasets, glm
        >>> small = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> lr_test(small, small.update(". ~ . + C"))
        Likelihood ratio test
        <BLANKLINE>
        Chisq = 8.5338, df = 3, p-value = 0.03618
        Small: Sa ~ W
        Large: Sa ~ W + C
    """
    first, second = _models_of([small, large])
    errors = ErrorChoice(dispersion, vcov, cluster, data).for_fit(first, second)
    return _naming_errors(nested_tests.lr_test(first, second, errors), [first, second], errors)


@guarded
def wald_test(
    small: Fit,
    large: Fit,
    *,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> TestResult:
    """The Wald test of nested fits, from the large fit's estimates and their covariance.

    Args:
        small, large: Nested fits to the same rows, in either order.
        dispersion, vcov, cluster, data: The choice of standard errors, as in `Fit.summary`.

    Returns:
        The test, with its `statistic`, `df` and `p_value`.

    Examples:
        >>> from poisreg import datasets, glm
        >>> small = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> round(wald_test(small, small.update(". ~ . + C"), vcov="HC0").p_value, 3)
        0.399
    """
    first, second = _models_of([small, large])
    errors = ErrorChoice(dispersion, vcov, cluster, data).for_fit(first, second)
    return nested_tests.wald_test(first, second, errors)


@guarded
def score_test(
    small: Fit,
    large: Fit,
    *,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> TestResult:
    """Rao's test of nested fits, from the large model's score and information at the small fit.

    Args:
        small, large: Nested fits to the same rows, in either order.
        dispersion, vcov, cluster, data: The choice of standard errors, as in `Fit.summary`.

    Returns:
        The test, with its `statistic`, `df` and `p_value`.

    Examples:
        >>> from poisreg import datasets, glm
        >>> small = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> round(score_test(small, small.update(". ~ . + C")).p_value, 3)
        0.035
    """
    first, second = _models_of([small, large])
    errors = ErrorChoice(dispersion, vcov, cluster, data).for_fit(first, second)
    return _naming_errors(nested_tests.score_test(first, second, errors), [first, second], errors)


@guarded
def vuong_test(a: Fit, b: Fit) -> TestResult:
    """Vuong's test of whether two fits that are not nested are equally near to the truth, as `pscl::vuong`.

    Args:
        a, b: Fits with a likelihood, to the same rows and the same response.

    Returns:
        The test. Its `statistic` is the uncorrected z, which is positive where `a` fits better, and its `p_value` is
        two-sided. Its `table` also has z with the penalties of AIC and BIC.

    Examples:
        >>> from poisreg import datasets, glm_nb, hurdle
        >>> crabs = datasets.load("crabs")
        >>> test = vuong_test(glm_nb("Sa ~ W", crabs), hurdle("Sa ~ W", crabs))
        >>> round(test.statistic, 2), round(test.p_value, 2)
        (-0.96, 0.34)
    """
    first, second = _models_of([a, b])
    return vuong.vuong_test(first, second)


@guarded
def compare(
    *fits: Fit | Mapping[str, Fit],
    exponentiate: bool = False,
    show: str = "std_error",
    terms: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
    stars: bool | Sequence[float] = False,
    figures: str | Sequence[str] | None = None,
    level: float = 0.95,
    method: str | None = None,
    dispersion: float | str | None = None,
    vcov: object = None,
    cluster: object = None,
    data: object = None,
) -> Comparison:
    """Fits side by side, as a table for a paper: their coefficients, N, the log-likelihood, AIC and BIC.

    Args:
        *fits: The fits, or one dict of names and fits. They need not be nested. If they differ in their rows or their
            response, the likelihood's rows are left out.
        exponentiate: Show exp(coefficient), such as a rate ratio. A standard error is then that of the ratio.
        show: What stands in brackets: "std_error" or "interval".
        terms: The terms or coefficients to show, in this order; by default all. A plain name stands for both parts
            of a two-part fit, and one such as "zero_x" for one.
        labels: New names for variables, terms, coefficients, responses and figures. A factor with a label becomes a
            heading above its levels, the reference level included.
        digits: The decimals of the estimates; by default as many as each standard error makes worth reading.
        stars: True for stars at p < 0.05, 0.01 and 0.001, or a list of other levels. Beside intervals, the
            p-values are those that agree with them, as in `rate_ratios`.
        figures: The rows beneath the coefficients: any columns of `Comparison.glance`, "response", "family", "link",
            "absorbed" for the absorbed factors, or "random" for the random effects.
        level, method: The coverage of the intervals and how they are found, as in `Fit.confint`.
        dispersion, vcov, cluster, data: The choice of standard errors, as in `Fit.summary`; by default each fit's own.

    Returns:
        A comparison that prints as a table, with a column for each fit. It exports to HTML, Markdown and LaTeX.

    Examples:
        >>> from poisreg import datasets, glm, glm_nb
        >>> crabs = datasets.load("crabs")
        >>> fits = {"Poisson": glm("Sa ~ W", crabs, "poisson"), "NB": glm_nb("Sa ~ W", crabs)}
        >>> compare(fits, exponentiate=True, show="interval", terms="W", labels={"W": "Width (cm)"}, digits=2)
        Poisson: glm(Sa ~ W, family = poisson(link = "log"))
        NB: glm_nb(Sa ~ W, link = "log")
        <BLANKLINE>
                                 Poisson                  NB
        Width (cm)     1.18 (1.13, 1.23)   1.21 (1.10, 1.33)
        <BLANKLINE>
        Family                   Poisson   negative binomial
        N                            173                 173
        theta                                         0.9046
        Df                             2                   3
        Log-likelihood           -461.59             -375.65
        AIC                       927.18              757.29
        BIC                       933.48              766.75
        Estimates are rate ratios.
        95% confidence intervals are in brackets: profile likelihood, with model-based
        errors.
    """
    options = read_options(
        exponentiate=exponentiate,
        show=show,
        level=level,
        method=method,
        terms=terms,
        labels=labels,
        digits=digits,
        stars=stars,
        figures=figures,
    )
    return Comparison(_named_fits(fits), options, ErrorChoice(dispersion, vcov, cluster, data))


def _named_fits(arguments: Sequence[object]) -> dict[str, Fit]:
    """Under the keys of the one dict that was given, or else numbered."""
    if len(arguments) == 1 and isinstance(arguments[0], Mapping):
        names = [str(name) for name in arguments[0]]
        if len(set(names)) < len(names):
            raise ArgumentError(f"Each fit needs a name of its own, and these print alike: {quoted(arguments[0])}.")
        return dict(zip(names, _as_fits(list(arguments[0].values())), strict=True))
    return {f"Model {number}": fit for number, fit in enumerate(_as_fits(arguments), 1)}


def _as_fits(arguments: Sequence[object]) -> list[Fit]:
    fits = [argument for argument in arguments if isinstance(argument, Fit)]
    if not fits or len(fits) < len(arguments):
        type_names = ", ".join(type(argument).__name__ for argument in arguments) or "nothing"
        hint = " A loaded model lacks the rows that this needs, so fit it again." if "LoadedFit" in type_names else ""
        raise ArgumentError(f"Fitted models are needed here, each as its own argument, not {type_names}.{hint}")
    return fits


def _models_of(fits: Sequence[Fit]) -> list[Model]:
    return [fit._model for fit in _as_fits(fits)]


def _naming_errors(test: TestResult, models: Sequence[Model], errors: ErrorChoice) -> TestResult:
    """The test with a line that names its errors or its dispersion, which are those of the larger model."""
    largest = max(models, key=lambda model: model.parameter_count)
    test.remarks += chosen_covariance(largest, errors).remarks
    return test
