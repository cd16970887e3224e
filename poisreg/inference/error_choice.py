"""The one place that reads `dispersion=`, `vcov=` and `cluster=`."""

from dataclasses import dataclass

from poisreg.errors import ArgumentError, choose
from poisreg.inference.covariance import Covariance, at_dispersion, default_interval_df
from poisreg.inference.given_covariance import read_covariance
from poisreg.inference.robust import sandwich
from poisreg.inference.sandwich_covariance import SandwichCovariance
from poisreg.models.model import Model

_VCOV_NAMES = ("model", "HC0", "HC1", "HC2", "HC3")


@dataclass(frozen=True, eq=False)
class ErrorChoice:
    """How a user asks for standard errors to be found. Every method that uses one takes these keywords."""

    dispersion: object = None  # a number, "pearson" or "deviance"
    vcov: object = None  # "model", "HC0" to "HC3", or a matrix
    cluster: object = None  # one or two columns
    data: object = None  # the frame that holds the clusters, for a fit that was pickled
    repeats_rows: bool = False  # a sandwich takes a row of frequency w as w rows; R's takes it as one

    def __post_init__(self) -> None:
        if self.is_robust and self.dispersion is not None:
            raise ArgumentError("Robust errors do not depend on the dispersion. Give dispersion= or them, not both.")

    @property
    def vcov_name(self) -> str | None:
        """One of `_VCOV_NAMES`, or None for a matrix."""
        if self.vcov is None:
            return "model"
        return choose("vcov", self.vcov, _VCOV_NAMES) if isinstance(self.vcov, str) else None

    @property
    def is_robust(self) -> bool:
        """Whether the errors do not come from the likelihood."""
        return self.vcov_name != "model" or self.cluster is not None


def chosen_covariance(model: Model, errors: ErrorChoice) -> Covariance:
    """The covariance that a user's keywords ask for."""
    if not errors.is_robust:
        return at_dispersion(model, errors.dispersion)
    df = default_interval_df(model)
    if errors.vcov_name is None:
        if errors.cluster is not None:
            raise ArgumentError("A matrix given as vcov is used as it is, so cluster= has no meaning beside it.")
        matrix = read_covariance(model, errors.vcov)
        return Covariance(
            **vars(matrix), dispersion=model.dispersion, df=df, interval_df=df, robust="from the given matrix"
        )
    robust = sandwich(model, errors.vcov_name, errors.cluster, errors.data, errors.repeats_rows)
    if robust.clusters is not None:
        df = robust.clusters - 1
    return SandwichCovariance(
        **vars(robust.matrix),
        dispersion=model.dispersion,
        df=df,
        interval_df=df,
        robust=robust.description,
        model=model,
        blind_spots=robust.blind_spots,
        clusters=robust.clusters,
    )
