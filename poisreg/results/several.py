"""The functions that take several fits."""

from collections.abc import Sequence
from typing import Any, Unpack

from poisreg.errors import ArgumentError, warn
from poisreg.inference import anova as tables
from poisreg.inference import nested_tests
from poisreg.inference.covariance import resolve
from poisreg.inference.nesting import require_same_rows
from poisreg.inference.steps import read_test
from poisreg.models.model import Model
from poisreg.report import headings
from poisreg.report.printouts import Table, TestResult
from poisreg.results.comparison import Comparison, described
from poisreg.results.error_keywords import ErrorOptions, read_errors
from poisreg.results.fit import Fit
from poisreg.results.guards import guarded


def _models(fits: Sequence[object]) -> list[Model]:
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        kinds = ", ".join(type(fit).__name__ for fit in fits) or "nothing"
        raise ArgumentError(f"Fitted models are needed here, each as its own argument, not {kinds}.")
    return [fit._model for fit in fits if isinstance(fit, Fit)]


@guarded
def anova(*fits: Fit, test: Any = None, **errors: Unpack[ErrorOptions]) -> Table:
    """Test each fit against the one before it, as R's `anova` does. They must be nested, on the same rows.

    `test` is "Chisq" (or "LRT"), "Rao", "F", "Wald", or False for none.
    """
    models = _models(fits)
    if len(fits) == 1:
        return fits[0].anova(test=test, **errors)
    largest = max(fits, key=lambda fit: fit._model.parameter_count)
    chosen = read_test(
        largest._model, test, tables.default_test(largest._model, 1, read_errors(errors)), read_errors(errors)
    )
    are_plain = all(model.objective_is_deviance for model in models)
    names = [fit.formula if are_plain else described(fit) for fit in fits]
    heading = headings.several(largest._model.is_linear, are_plain, names)
    return largest._test_table(tables.several(models, chosen, read_errors(errors)), heading, errors, chosen)


@guarded
def wald_test(small: Fit, large: Fit, **errors: Unpack[ErrorOptions]) -> TestResult:
    """The Wald test of nested fits, in either order: from the large fit's estimates and covariance."""
    first, second = _models([small, large])
    return nested_tests.wald_test(first, second, read_errors(errors))


@guarded
def lr_test(small: Fit, large: Fit, **errors: Unpack[ErrorOptions]) -> TestResult:
    """The likelihood-ratio test of nested fits, in either order.

    Poisson against negative binomial uses the boundary law, which halves the p-value.

    >>> from poisreg import datasets, glm
    >>> small = glm("Sa ~ W", datasets.load("crabs"), "poisson")
    >>> lr_test(small, small.update(". ~ . + C"))
    Likelihood ratio test
    <BLANKLINE>
    Chisq = 8.5338, df = 3, p-value = 0.03618
    Small: Sa ~ W
    Large: Sa ~ W + C
    """
    first, second = _models([small, large])
    return _naming_errors(nested_tests.lr_test(first, second, read_errors(errors)), [first, second], errors)


@guarded
def score_test(small: Fit, large: Fit, **errors: Unpack[ErrorOptions]) -> TestResult:
    """Rao's test of nested fits, in either order: the large model's score and information at the small fit."""
    first, second = _models([small, large])
    return _naming_errors(nested_tests.score_test(first, second, read_errors(errors)), [first, second], errors)


def _naming_errors(test: TestResult, models: Sequence[Model], errors: ErrorOptions) -> TestResult:
    largest = max(models, key=lambda model: model.parameter_count)
    test.remarks += resolve(largest, read_errors(errors)).remarks
    return test


@guarded
def compare(*fits: Fit, **errors: Unpack[ErrorOptions]) -> Comparison:
    """Coefficients and errors side by side, with log-likelihood, AIC and BIC.

    The fits need not be nested, but must have the same rows and the same response.
    """
    first, *others = _models(fits)
    for other in others:
        require_same_rows(first, other)
    if len({model.family.density.is_continuous for model in (first, *others) if model.family.density}) > 1:
        warn("Some of these likelihoods are densities and some are probabilities, so their AICs cannot be compared.")
    return Comparison(fits, errors)
