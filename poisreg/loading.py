"""`load`, and the model that it returns: a fit without its rows."""

import os
from collections.abc import Callable
from typing import Any

import pandas as pd

from poisreg.fitting.mixed import glmer, glmer_nb, lmer
from poisreg.fitting.regression import glm, glm_nb, lm
from poisreg.fitting.two_part import hurdle, zeroinfl, zerotrunc
from poisreg.inference.error_choice import ErrorChoice, chosen_covariance
from poisreg.report.display import Printout
from poisreg.results.call import Call
from poisreg.results.fit import Fit
from poisreg.results.glm import GlmFit
from poisreg.results.guards import guarded
from poisreg.results.linear import LinearFit
from poisreg.results.linear_mixed import LmerFit
from poisreg.results.loaded_summary import LoadedMixedSummary, LoadedSummary
from poisreg.results.mixed_counts import GlmerFit, MixedTwoPartFit
from poisreg.results.summary import Summary
from poisreg.results.two_part import TwoPartFit
from poisreg.results.unknown_names import unknown_in_fit
from poisreg.saving.json_file import read_path
from poisreg.saving.no_rows import needs_rows
from poisreg.saving.reading import load_record
from poisreg.saving.record import Record, save_record

_FIT_CLASSES: dict[Callable[..., Fit], type[Fit]] = {
    lm: LinearFit,
    glm: GlmFit,
    glm_nb: GlmFit,
    zeroinfl: TwoPartFit,
    hurdle: TwoPartFit,
    zerotrunc: TwoPartFit,
    glmer: GlmerFit,
    glmer_nb: GlmerFit,
    lmer: LmerFit,
}
_FUNCTIONS = {function.__name__: function for function in _FIT_CLASSES}
# The members of a fit that need only its estimates, or else new rows.
_WITHOUT_ROWS = {
    *("coef", "std_errors", "vcov", "confint", "tidy", "rate_ratios", "linear_hypothesis", "plot_coef"),
    *("predict", "augment", "evaluate", "plot_calibration"),
    *("family", "dispersion", "theta", "theta_se", "rank", "converged"),
    *("absorbed", "ranef", "varcorr", "is_singular", "plot_ranef"),
}


@guarded
def load(path: str | os.PathLike[str]) -> "LoadedFit":
    """Open a model that `Fit.save` wrote, with this version of poisreg or an earlier one. It runs no code.

    Args:
        path: The JSON file.

    Returns:
        A model that predicts as the fit did, and has its coefficients and their errors.

    Raises:
        FileError: If the file cannot be read, is damaged, or needs a newer version.

    Examples:
        >>> import tempfile
        >>> from poisreg import datasets, glm
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     glm("Sa ~ W", datasets.load("crabs"), "poisson").save(f"{folder}/crabs.json")
        ...     model = load(f"{folder}/crabs.json")
        >>> model.predict({"W": [22, 30]}, type="response", se_fit=True).round(2)
            fit  se_fit
        0  1.36    0.15
        1  5.04    0.37
    """
    return LoadedFit(load_record(read_path(path)))


class LoadedFit(Printout):
    """A fit without its rows, as `load` returns it.

    These members are those of the fit that was saved, and its intervals are Wald's:

    - for new rows: `predict`, `augment`, `evaluate` and `plot_calibration`;
    - for the coefficients: `coef`, `std_errors`, `vcov`, `confint`, `tidy`, `rate_ratios`, `linear_hypothesis` and
      `plot_coef`;
    - for groups: `absorbed`, `ranef`, `varcorr`, `is_singular` and `plot_ranef`;
    - `formula`, `family`, and each column of `glance`, such as `nobs`, `aic` or `theta`.

    The errors are those that were chosen with the fit. `vcov="model"` and a number for `dispersion=` give others.
    Whatever needs the rows raises an `ArgumentError`.

    Examples:
        >>> import tempfile
        >>> from poisreg import datasets, glm, load
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     glm("Sa ~ W", datasets.load("crabs"), "poisson", vcov="HC0").save(f"{folder}/crabs.json")
        ...     model = load(f"{folder}/crabs.json")
        >>> model.confint("W").round(3)
           2.5 %  97.5 %
        W  0.104   0.224
        Standard errors: heteroskedasticity-consistent (HC0)
    """

    def __init__(self, record: Record) -> None:
        self._record = record
        function = _FUNCTIONS[record.function]
        fit_class = _FIT_CLASSES[function]
        if fit_class is TwoPartFit and record.model.random_effects:
            fit_class = MixedTwoPartFit
        self._fit = fit_class(record.model, Call(function, {}))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "formula":
            return self._record.formula
        if name in _WITHOUT_ROWS:
            return getattr(self._fit, name)
        if name in self._record.statistics:
            return self._record.statistics[name]
        if hasattr(type(self._fit), name):
            raise needs_rows(name)
        raise unknown_in_fit(name, type(self._fit), Fit)

    def __dir__(self) -> list[str]:
        of_fit = [name for name in _WITHOUT_ROWS if hasattr(type(self._fit), name)]
        return sorted({*super().__dir__(), "formula", *of_fit, *self._record.statistics})

    @guarded
    def summary(self, *, dispersion: float | None = None, vcov: object = None) -> Summary:
        """The table of coefficients, with the figures and the notes that were saved.

        Args:
            dispersion: A number, in place of the fit's own.
            vcov: "model" for the model's own errors, or the covariance matrix of the coefficients.

        Returns:
            A summary, whose `coefficients` is the table as a frame.

        Examples:
            >>> import tempfile
            >>> from poisreg import datasets, glm, load
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     glm("Sa ~ W", datasets.load("crabs"), "poisson").save(f"{folder}/crabs.json")
            ...     model = load(f"{folder}/crabs.json")
            >>> model.summary().coefficients["z value"].round(2).tolist()
            [-6.09, 8.22]
        """
        covariance = chosen_covariance(self._record.model, ErrorChoice(dispersion, vcov))
        summary_class = LoadedMixedSummary if self._record.model.random_effects else LoadedSummary
        return summary_class(self._record, self._fit._call, covariance)

    @guarded
    def glance(self) -> pd.DataFrame:
        """The figures of the fit, as they were saved.

        Returns:
            The row that `Fit.glance` gave.

        Examples:
            >>> import tempfile
            >>> from poisreg import datasets, glm, load
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     glm("Sa ~ W", datasets.load("crabs"), "poisson").save(f"{folder}/crabs.json")
            ...     model = load(f"{folder}/crabs.json")
            >>> model.glance()[["nobs", "aic"]].round(1)
               nobs    aic
            0   173  927.2
        """
        return pd.DataFrame([self._record.statistics])

    @guarded
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model again, in this version's format.

        Args:
            path: The JSON file, as in `Fit.save`.

        Examples:
            >>> import tempfile
            >>> from poisreg import datasets, glm, load
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     glm("Sa ~ W", datasets.load("crabs"), "poisson").save(f"{folder}/crabs.json")
            ...     load(f"{folder}/crabs.json").save(f"{folder}/copy.json")
        """
        save_record(self._record, read_path(path))

    def _text(self) -> str:
        return str(self.summary())

    def _frames(self) -> list[tuple[str, pd.DataFrame]]:
        return self.summary()._frames()
