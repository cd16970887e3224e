"""The functions that take several fits."""

from collections.abc import Sequence

from poisreg.errors import ArgumentError, warn
from poisreg.inference import nested_tests
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.inference.nesting import require_same_rows
from poisreg.models.model import Model
from poisreg.report.printouts import Table, TestResult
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
def compare(
    *fits: Fit, dispersion: float | str | None = None, vcov: object = None, cluster: object = None, data: object = None
) -> Comparison:
    """Coefficients and standard errors side by side, with the log-likelihood, AIC and BIC.

    Args:
        *fits: Fits to the same rows and the same response. They need not be nested.
        dispersion, vcov, cluster, data: The choice of standard errors, as in `Fit.summary`.

    Returns:
        A comparison that prints as a table, with a column for each fit.

    Examples:
        >>> from poisreg import datasets, glm, glm_nb
        >>> crabs = datasets.load("crabs")
        >>> compare(glm("Sa ~ W", crabs, "poisson"), glm_nb("Sa ~ W", crabs))
        Model 1: glm(Sa ~ W, family = poisson(link = "log"))
        Model 2: glm_nb(Sa ~ W, link = "log")
        <BLANKLINE>
                                 Model 1           Model 2
        (Intercept)       -3.305 (0.542)      -4.05 (1.17)
        W                0.1640 (0.0200)   0.1921 (0.0441)
        <BLANKLINE>
        theta                                       0.9046
        Df                             2                 3
        Log-likelihood           -461.59           -375.65
        AIC                       927.18            757.29
        BIC                       933.48            766.75
        Standard errors are in brackets.
    """
    models = _models_of(fits)
    for other in models[1:]:
        require_same_rows(models[0], other)
    densities = [model.family.density for model in models if model.family.density]
    are_continuous = [density.is_continuous for density in densities]
    if any(are_continuous) and not all(are_continuous):
        warn("Some of these likelihoods are densities and some are probabilities, so their AICs cannot be compared.")
    return Comparison(fits, ErrorChoice(dispersion, vcov, cluster, data))


def _models_of(fits: Sequence[Fit]) -> list[Model]:
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        type_names = ", ".join(type(fit).__name__ for fit in fits) or "nothing"
        raise ArgumentError(f"Fitted models are needed here, each as its own argument, not {type_names}.")
    return [fit._model for fit in fits]


def _naming_errors(test: TestResult, models: Sequence[Model], errors: ErrorChoice) -> TestResult:
    """The test with a line that names its errors or its dispersion, which are those of the larger model."""
    largest = max(models, key=lambda model: model.parameter_count)
    test.remarks += chosen_covariance(largest, errors).remarks
    return test
