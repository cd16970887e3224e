"""The functions that take several fits."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, warn
from poisreg.fitting.model import Model
from poisreg.formatting import format_number
from poisreg.inference import anova as tables
from poisreg.inference import nested_tests
from poisreg.inference.covariance import ErrorOptions
from poisreg.inference.nesting import require_same_rows
from poisreg.inference.steps import has_deviance, read_test
from poisreg.report import headings, summaries
from poisreg.report.display import Printout
from poisreg.report.layout import text_matrix
from poisreg.report.printouts import Table, TestResult
from poisreg.results.fit import Fit
from poisreg.results.guards import Guarded, guarded


def _models(fits: Sequence[object]) -> list[Model]:
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        kinds = ", ".join(type(fit).__name__ for fit in fits) or "nothing"
        raise ArgumentError(f"Fitted models are needed here, each as its own argument, not {kinds}.")
    return [fit._model for fit in fits if isinstance(fit, Fit)]


def _described(fit: Fit) -> str:
    return fit._call.text(fit._model).replace("formula = ", "", 1)


@guarded
def anova(*fits: Fit, test: Any = None, **errors: Unpack[ErrorOptions]) -> Table:
    """Test each fit against the one before it, as R's `anova` does. They must be nested, on the same rows.

    `test` is "Chisq" (or "LRT"), "Rao", "F", "Wald", or False for none.
    """
    models = _models(fits)
    if len(fits) == 1:
        return fits[0].anova(test=test, **errors)
    largest = max(fits, key=lambda fit: fit._model.parameter_count)
    chosen = read_test(largest._model, test, tables.default_test(largest._model, 1, errors), errors)
    are_plain = all(map(has_deviance, models))
    names = [fit.formula if are_plain else _described(fit) for fit in fits]
    heading = headings.several(largest._model.is_linear, are_plain, names)
    return Table(tables.several(models, chosen, errors), heading, largest._table_footer(errors, chosen))


@guarded
def wald_test(small: Fit, large: Fit, **errors: Unpack[ErrorOptions]) -> TestResult:
    """The Wald test of nested fits, in either order: from the large fit's estimates and covariance."""
    first, second = _models([small, large])
    return TestResult(**vars(nested_tests.wald_test(first, second, errors)))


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
    return TestResult(**vars(nested_tests.lr_test(first, second, errors)))


@guarded
def score_test(small: Fit, large: Fit, **errors: Unpack[ErrorOptions]) -> TestResult:
    """Rao's test of nested fits, in either order: the large model's score and information at the small fit."""
    first, second = _models([small, large])
    return TestResult(**vars(nested_tests.score_test(first, second, errors)))


class Comparison(Guarded, Printout):
    """Fits side by side. `table` has each one's estimates and standard errors."""

    def __init__(self, fits: Sequence[Fit], errors: ErrorOptions) -> None:
        self._fits, self._labels = fits, [f"Model {number + 1}" for number in range(len(fits))]
        columns = []
        for fit in fits:
            tidy = fit.tidy(**errors)
            # A count part lines up with the coefficients of one-part models.
            terms = tidy["term"].str.removeprefix(fit._model.prefixes[0])
            repeats = terms.groupby(terms).cumcount()
            columns.append(tidy[["estimate", "std_error"]].set_axis(terms + repeats.map(lambda count: "'" * count)))
        self.table = pd.concat(columns, axis=1, keys=self._labels, sort=False).rename_axis(None)

    def glance(self) -> pd.DataFrame:
        """One row of figures for each fit: `df`, `loglik`, `aic`, `bic` and more."""
        return pd.DataFrame([fit._glanced() for fit in self._fits], self._labels)

    def _cells(self) -> pd.DataFrame:
        def pair(estimate: float, error: float) -> str:
            if not error > 0:
                return "" if np.isnan(estimate) else format_number(estimate, 4)
            # Both to the third digit of the error.
            decimals = max(2 - int(np.floor(np.log10(error))), 0)
            if decimals > 8:
                return f"{estimate:.3e} ({error:.2e})"
            return f"{estimate:.{decimals}f} ({error:.{decimals}f})"

        cells = pd.DataFrame(
            {label: [*map(pair, *self.table[label].T.to_numpy())] for label in self._labels}, self.table.index
        )
        figures = self.glance()
        rows = {"theta": "theta", "df": "Df", "loglik": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
        styles = {"theta": lambda value: format_number(value, 4), "df": format_number}
        below = {
            title: ["" if np.isnan(value) else styles.get(name, "{:.2f}".format)(value) for value in figures[name]]
            for name, title in rows.items()
            if name in figures
        }
        return pd.concat([cells, pd.DataFrame(below, self._labels).T])

    def _text(self) -> str:
        cells = self._cells()
        calls = [
            line
            for label, fit in zip(self._labels, self._fits, strict=True)
            for line in summaries.call(_described(fit), f"{label}: ")
        ]
        lines = text_matrix(cells.index.tolist(), self._labels, [("  " + cells[c]).tolist() for c in cells]).split("\n")
        lines.insert(len(self.table) + 1, "")
        return "\n".join([*calls, "", *lines, "Standard errors are in brackets."])

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return [("Estimates, with standard errors in brackets", self._cells())]


@guarded
def compare(*fits: Fit, **errors: Unpack[ErrorOptions]) -> Comparison:
    """Coefficients and errors side by side, with log-likelihood, AIC and BIC.

    The fits need not be nested, but must have the same rows and the same response.
    """
    first, *others = _models(fits)
    for other in others:
        require_same_rows(first, other)
    if len({model.family.density.has_scale for model in (first, *others) if model.family.density}) > 1:
        warn("Some of these likelihoods are densities and some are probabilities, so their AICs cannot be compared.")
    return Comparison(fits, errors)
