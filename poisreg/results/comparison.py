"""The result of `compare()`: fits side by side."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from poisreg.formatting import format_number
from poisreg.inference.covariance import Covariance, resolve, standard_errors
from poisreg.models.model import Model
from poisreg.report import summaries
from poisreg.report.display import Printout
from poisreg.report.layout import text_matrix
from poisreg.results.error_keywords import ErrorOptions, read_errors
from poisreg.results.fit import Fit
from poisreg.results.guards import Guarded

_FIGURE_TITLES = {"theta": "theta", "df": "Df", "loglik": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
_ERROR_DIGITS = 3
_MOST_DECIMALS = 8  # beyond this, scientific notation is shorter


def described(fit: Fit) -> str:
    """The fit's call, without the name of its first argument."""
    return fit._call.text(fit._model).replace("formula = ", "", 1)


class Comparison(Guarded, Printout):
    """Fits side by side. `table` has each one's estimates and standard errors."""

    def __init__(self, fits: Sequence[Fit], errors: ErrorOptions) -> None:
        self._fits = fits
        self._labels = [f"Model {number}" for number in range(1, len(fits) + 1)]
        covariances = [resolve(fit._model, read_errors(errors)) for fit in fits]
        columns = [_estimates(fit._model, covariance) for fit, covariance in zip(fits, covariances, strict=True)]
        self.table = pd.concat(columns, axis=1, keys=self._labels, sort=False)
        self._remarks = _remarks(self._labels, covariances)

    def glance(self) -> pd.DataFrame:
        """One row of figures for each fit: `df`, `loglik`, `aic`, `bic` and more."""
        return pd.DataFrame([fit._glanced() for fit in self._fits], self._labels)

    def _cells(self) -> pd.DataFrame:
        estimates = {
            label: [_with_error(estimate, error) for estimate, error in self.table[label].to_numpy()]
            for label in self._labels
        }
        glance = self.glance()
        figures = {
            title: [_figure(name, value) for value in glance[name]]
            for name, title in _FIGURE_TITLES.items()
            if name in glance
        }
        return pd.concat([pd.DataFrame(estimates, self.table.index), pd.DataFrame(figures, self._labels).T])

    def _text(self) -> str:
        calls = []
        for label, fit in zip(self._labels, self._fits, strict=True):
            calls += summaries.call(described(fit), f"{label}: ")
        cells = self._cells()
        columns = [("  " + cells[label]).tolist() for label in self._labels]
        lines = text_matrix(cells.index.tolist(), self._labels, columns).split("\n")
        lines.insert(len(self.table) + 1, "")
        return "\n".join([*calls, "", *lines, "Standard errors are in brackets.", *self._remarks])

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return [(". ".join(["Estimates, with standard errors in brackets", *self._remarks]), self._cells())]


def _estimates(model: Model, covariance: Covariance) -> pd.DataFrame:
    # A count part lines up with the coefficients of one-part models.
    terms = pd.Series(model.parameters.names).str.removeprefix(model.frame.columns.prefixes["mean"])
    primes = terms.groupby(terms).cumcount().map(lambda earlier: "'" * earlier)
    columns = {
        "estimate": model.parameters.estimates[model.parameters.coefficients],
        "std_error": standard_errors(model, covariance)[model.parameters.coefficients],
    }
    return pd.DataFrame(columns, pd.Index(terms + primes).rename(None))


def _remarks(labels: Sequence[str], covariances: Sequence[Covariance]) -> list[str]:
    """Which errors are shown: said once if it is the same for all fits."""
    if all(covariance.remarks == covariances[0].remarks for covariance in covariances):
        return covariances[0].remarks
    pairs = zip(labels, covariances, strict=True)
    return [f"{remark} ({label})" for label, covariance in pairs for remark in covariance.remarks]


def _with_error(estimate: float, error: float) -> str:
    """Both to the third digit of the error."""
    if np.isnan(estimate):
        return ""
    if np.isnan(error) and np.isfinite(estimate):
        return f"{format_number(estimate, 4)} (NaN)"
    if not error > 0:
        return format_number(estimate, 4)
    decimals = max(_ERROR_DIGITS - 1 - int(np.floor(np.log10(error))), 0)
    if decimals > _MOST_DECIMALS:
        return f"{estimate:.3e} ({error:.2e})"
    return f"{estimate:.{decimals}f} ({error:.{decimals}f})"


def _figure(name: str, value: float) -> str:
    if np.isnan(value):
        return ""
    if name == "theta":
        return format_number(value, 4)
    return format_number(value) if name == "df" else f"{value:.2f}"
