"""The result of `compare()`: fits side by side."""

import math
from collections.abc import Sequence

import pandas as pd

from poisreg.formatting import decimals_for, format_number
from poisreg.inference.covariance import Covariance, standard_errors
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.models.model import Model
from poisreg.report import summaries
from poisreg.report.display import Printout
from poisreg.report.layout import text_matrix
from poisreg.report.tables import SUMMARY_DIGITS
from poisreg.results.fit import Fit
from poisreg.results.guards import guarded

_LIKELIHOOD_TITLES = {"loglik": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
_ERROR_DIGITS = 3  # an estimate is shown to the last of these digits of its standard error
_MOST_DECIMALS = 8  # beyond this, scientific notation is shorter


class Comparison(Printout):
    """Fits side by side, as `compare` returns them.

    Attributes:
        table: One row for each coefficient, with each fit's `estimate` and `std_error`.

    Examples:
        >>> from poisreg import compare, datasets, glm
        >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
        >>> compare(fit, fit.update(family="quasipoisson")).table.round(3)
                     Model 1            Model 2
                    estimate std_error estimate std_error
        (Intercept)   -3.305     0.542   -3.305     0.967
        W              0.164     0.020    0.164     0.036
    """

    def __init__(self, fits: Sequence[Fit], errors: ErrorChoice) -> None:
        self._fits = {f"Model {number}": fit for number, fit in enumerate(fits, 1)}
        covariances = {label: chosen_covariance(fit._model, errors) for label, fit in self._fits.items()}
        estimates = {label: _estimates(fit._model, covariances[label]) for label, fit in self._fits.items()}
        self.table = pd.concat(estimates, axis=1, sort=False)
        self._remarks = _remarks_on_errors(covariances)

    @guarded
    def glance(self) -> pd.DataFrame:
        """The figures of all the fits.

        Returns:
            One row for each fit, with the columns of `Fit.glance`.

        Examples:
            >>> from poisreg import compare, datasets, glm
            >>> fit = glm("Sa ~ W", datasets.load("crabs"), "poisson")
            >>> compare(fit, fit.update(". ~ . + C")).glance()[["df", "aic"]].round(1)
                     df    aic
            Model 1   2  927.2
            Model 2   5  924.6
        """
        return pd.DataFrame([fit._figures() for fit in self._fits.values()], list(self._fits))

    def _cells(self) -> pd.DataFrame:
        """The table as text: the coefficients, and below them the figures of the fits."""
        labels = list(self._fits)
        coefficient_cells = {}
        for label in labels:
            rows = self.table[label].to_numpy()
            coefficient_cells[label] = [_with_error(estimate, error) for estimate, error in rows]
        figure_cells = pd.DataFrame(self._figure_cells(), labels).T
        return pd.concat([pd.DataFrame(coefficient_cells, self.table.index), figure_cells])

    def _figure_cells(self) -> dict[str, list[str]]:
        """By the title of each row. A cell is empty where a fit has no such figure."""
        figures = self.glance()
        cells = {}
        for fit in self._fits.values():
            shape = fit._model.parameters.shape
            if shape:
                values = figures[shape.name]
                cells[shape.name] = ["" if math.isnan(v) else format_number(v, SUMMARY_DIGITS) for v in values]
        cells["Df"] = [format_number(df) for df in figures["df"]]
        for name, title in _LIKELIHOOD_TITLES.items():
            cells[title] = ["" if math.isnan(value) else f"{value:.2f}" for value in figures[name]]
        return cells

    @guarded
    def _text(self) -> str:
        calls = []
        for label, fit in self._fits.items():
            calls += summaries.call(fit._call.short_text(fit._model), prefix=f"{label}: ")
        cells = self._cells()
        spaced_columns = [[f"  {cell}" for cell in cells[label]] for label in self._fits]
        header, *rows = text_matrix(cells.index.tolist(), list(self._fits), spaced_columns).split("\n")
        rows.insert(len(self.table), "")  # between the coefficients and the figures
        return "\n".join([*calls, "", header, *rows, "Standard errors are in brackets.", *self._remarks])

    @guarded
    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        caption = ". ".join(["Estimates, with standard errors in brackets", *self._remarks])
        return [(caption, self._cells())]


def _estimates(model: Model, covariance: Covariance) -> pd.DataFrame:
    # Without its prefix, a count part lines up with the coefficients of one-part models.
    names = pd.Series(model.parameters.names).str.removeprefix(model.frame.columns.prefixes["mean"])
    # A name that is repeated gets a prime for each time that it came before.
    primes = names.groupby(names).cumcount().map(lambda earlier: "'" * earlier)
    columns = model.parameters.coefficients
    return pd.DataFrame(
        {"estimate": model.parameters.estimates[columns], "std_error": standard_errors(model, covariance)[columns]},
        index=pd.Index(names + primes).rename(None),
    )


def _remarks_on_errors(covariances: dict[str, Covariance]) -> list[str]:
    """Which errors are shown: said once if it is the same for all fits, and otherwise for each."""
    first, *others = covariances.values()
    if all(other.remarks == first.remarks for other in others):
        return first.remarks
    return [f"{remark} ({label})" for label, covariance in covariances.items() for remark in covariance.remarks]


def _with_error(estimate: float, error: float) -> str:
    """Such as "0.1640 (0.0200)". It is empty for a coefficient that the fit does not have."""
    if math.isnan(estimate):
        return ""
    if math.isnan(error) and math.isfinite(estimate):
        return f"{format_number(estimate, SUMMARY_DIGITS)} (NaN)"
    if not error > 0:  # the estimate is infinite, or the fit is perfect
        return format_number(estimate, SUMMARY_DIGITS)
    decimals = decimals_for(error, _ERROR_DIGITS)
    if decimals > _MOST_DECIMALS:
        return f"{estimate:.3e} ({error:.2e})"
    return f"{estimate:.{decimals}f} ({error:.{decimals}f})"
