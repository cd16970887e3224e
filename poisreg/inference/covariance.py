"""The covariance of the estimates as tests and intervals use it, and the one that the model itself gives."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from poisreg.arrays import DenseOrSparse, Floats, Integers
from poisreg.errors import ArgumentError, choose
from poisreg.formatting import format_number
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.factored import FactoredMatrix, quadratic_form
from poisreg.models.model import Model

_DISPERSION_SOURCES = {"pearson": "from the Pearson residuals", "deviance": "from the deviance"}


@dataclass(eq=False)
class Covariance(FactoredMatrix):
    """Of all parameters, with what tests and intervals need to know about it."""

    dispersion: float = 1.0
    df: float = np.inf  # of a single Wald statistic: t where finite, else z
    interval_df: float = np.inf  # of intervals and joint tests: t and F for a linear model or clusters
    robust: str = ""  # names errors that are not the model's own
    dispersion_source: str = ""  # names a dispersion that is not the model's own

    @property
    def remarks(self) -> list[str]:
        """The line that says which errors a table shows; none for the model's own."""
        if self.robust:
            return [f"Standard errors: {self.robust}"]
        if self.dispersion_source:
            return [f"Dispersion: {format_number(self.dispersion, 5)}, {self.dispersion_source}"]
        return []

    @property
    def notes(self) -> list[str]:
        """Why some standard errors are missing."""
        return []

    @property
    def most_restrictions(self) -> float:
        """How many restrictions one Wald test can have."""
        return np.inf

    def df_of(self, combinations: DenseOrSparse) -> Floats | None:
        """The degrees of freedom of t for each of `combinations @ beta`, where they are not simply `df`."""
        return None

    def obstacle_to_test(self, columns: Integers) -> str:
        """Why these errors allow no joint test of these parameters; empty if they do."""
        return ""

    def for_rows(self, frame: ModelFrame) -> "Covariance":
        """The form of this covariance whose `by_row` suits so many rows."""
        return self

    def distance_of(self, combinations: Floats, values: Floats) -> float:
        """The Wald statistic of `values`, which estimate `combinations @ beta`."""
        return quadratic_form(values, self.of(combinations))


def model_based(model: Model, dispersion: float, df: float = np.inf) -> Covariance:
    """The dispersion times the inverse of the information."""
    matrix = FactoredMatrix.of_inverse(model.solution.inverse, dispersion)
    return Covariance(**vars(matrix), dispersion=dispersion, df=df, interval_df=default_interval_df(model))


def default_interval_df(model: Model) -> float:
    """As in R, intervals use t for a linear model and z for all others."""
    return model.df.residual if model.is_linear else np.inf


def at_dispersion(model: Model, choice: object) -> Covariance:
    """The model-based covariance at the dispersion that `dispersion=` asks for."""
    if model.random_effects:
        if choice is not None:
            raise ArgumentError(
                "A mixed model takes no dispersion=. For counts that vary more than it allows, use glmer_nb(), or "
                "add a random effect for each row."
            )
        return model_based(model, model.dispersion)
    has_t = model.family.estimates_dispersion and (choice is None or model.is_linear)
    covariance = model_based(model, dispersion_of(model, choice), model.df.error if has_t else np.inf)
    if choice is not None:
        covariance.dispersion_source = _DISPERSION_SOURCES.get(str(choice).lower(), "as given")
    return covariance


def dispersion_of(model: Model, choice: object) -> float:
    """The dispersion that `dispersion=` asks for: the model's own, an estimate, or a number."""
    if choice is None:
        return model.dispersion
    if not model.glm:
        raise ArgumentError('This model has no dispersion parameter. Use dist="negbin", or vcov="HC0".')
    if isinstance(choice, str):
        is_pearson = choose("dispersion", choice, _DISPERSION_SOURCES) == "pearson"
        if not model.df.error:
            raise ArgumentError("The fit is saturated: no residual degrees of freedom are left for a dispersion.")
        return (model.glm.pearson if is_pearson else model.glm.deviance) / model.df.error
    if isinstance(choice, bool) or not (isinstance(choice, Real) and 0 < float(choice) < np.inf):
        raise ArgumentError(f'dispersion must be a positive number, "pearson" or "deviance", not {choice!r}.')
    return float(choice)


def standard_errors(model: Model, covariance: Covariance) -> Floats:
    """Over all parameters; NaN where there is no finite estimate."""
    return np.where(model.parameters.is_regular, np.sqrt(covariance.variances()), np.nan)
