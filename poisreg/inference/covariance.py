"""The covariance of the estimates, and the one place that reads `dispersion=`, `vcov=` and `cluster=`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.errors import ArgumentError, choose, listing, warn
from poisreg.formatting import format_number
from poisreg.inference.blind_spots import BlindSpots
from poisreg.inference.factored import MANY_COLUMNS, FactoredMatrix, RowFactors, RowVariances, quadratic_form
from poisreg.inference.given_covariance import read_covariance
from poisreg.inference.robust import sandwich
from poisreg.models.model import Model

KINDS = ("model", "HC0", "HC1", "HC2", "HC3")
_DISPERSION_SOURCES = {"pearson": "from the Pearson residuals", "deviance": "from the deviance"}
_NEGATIVE_VARIANCES = "With so few clusters some two-way variances are negative, and their standard errors are NaN."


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
    def kind(self) -> str | None:
        """One of `KINDS`, or None for a matrix."""
        if self.vcov is None:
            return "model"
        return choose("vcov", self.vcov, KINDS) if isinstance(self.vcov, str) else None

    @property
    def is_robust(self) -> bool:
        """Whether the errors do not come from the likelihood."""
        return self.kind != "model" or self.cluster is not None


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

    def obstacle_to_test(self, columns: Integers) -> str:
        """Why these errors allow no joint test of these parameters; empty if they do."""
        return ""

    def distance_of(self, combinations: Floats, values: Floats) -> float:
        """The Wald statistic of `values`, which estimate `combinations @ beta`."""
        return quadratic_form(values, self.of(combinations))


@dataclass(eq=False, kw_only=True)
class SandwichCovariance(Covariance):
    """Gives NaN for whatever lies in a blind spot, and warns once when it does."""

    model: Model
    blind_spots: BlindSpots
    clusters: int | None
    _warnings: set[str] = field(default_factory=set)

    @cached_property
    def _is_blind(self) -> Mask:
        return self.blind_spots.among(FactoredMatrix.variances) & self.model.parameters.is_regular

    @cached_property
    def _blind_message(self) -> str:
        names = self.model.parameters.names_of(np.flatnonzero(self._is_blind))
        subject = listing(names) if names else "some estimates"
        return (
            f"The robust variance of {subject} is zero by construction, wholly or in large part: "
            f"{self.blind_spots.cause}. Such standard errors and tests are NaN, as are those of the means and "
            "predictions that rest on them. Use the model's own errors for these."
        )

    @property
    def notes(self) -> list[str]:
        return [self._blind_message] if self._is_blind.any() else []

    @property
    def most_restrictions(self) -> float:
        # The clusters' scores sum to zero, so they span one dimension fewer than there are clusters.
        return np.inf if self.clusters is None else self.clusters - 1

    def variances(self) -> Floats:
        self._warn_of_parameters(self.model.parameters.coefficients)
        return np.where(self._is_blind, np.nan, super().variances())

    def among(self, columns: Integers) -> Floats:
        self._warn_of_parameters(columns)
        return _without(super().among(columns), self._is_blind[columns])

    def of(self, combinations: Floats) -> Floats:
        return _without(super().of(combinations), self._blind_combinations(combinations))

    def variances_of(self, combinations: Floats) -> Floats:
        return np.where(self._blind_combinations(combinations), np.nan, super().variances_of(combinations))

    def by_row(self, design: Design) -> RowVariances:
        # The rows may be computed later and elsewhere, where no warning would reach the user.
        if self.blind_spots.unseen or self._is_blind.any():
            self._warn_once(self._blind_message)
        self._warn_of_parameters(self.model.parameters.coefficients)
        robust_variances = self.blind_spots.robust.by_row(design)
        are_blind = self.blind_spots.by_row(design)

        def variances(block: Block, gradients: RowFactors) -> Floats:
            robust = robust_variances(block, gradients)
            return np.where(are_blind(block, gradients, robust) | (robust < 0), np.nan, robust)

        return variances

    def obstacle_to_test(self, columns: Integers) -> str:
        if self._is_blind[columns].any():
            return self._blind_message
        return self._obstacle(len(columns), lambda matrix: matrix.among(columns))

    def distance(self, columns: Integers, values: Floats) -> float:
        if obstacle := self.obstacle_to_test(columns):
            self._warn_once(obstacle)
            return np.nan
        return self._warn_if_missing(super().distance(columns, values))

    def distance_of(self, combinations: Floats, values: Floats) -> float:
        if self._blind_combinations(combinations).any():
            return np.nan
        if obstacle := self._obstacle(len(combinations), lambda matrix: matrix.of(combinations)):
            self._warn_once(obstacle)
            return np.nan
        return self._warn_if_missing(super().distance_of(combinations, values))

    def _warn_if_missing(self, statistic: float) -> float:
        if np.isnan(statistic):
            self._warn_once(
                "The robust covariance of the tested coefficients is not positive definite, so their test is NaN. "
                "Too few clusters or rows bear on them."
            )
        return statistic

    def _obstacle(self, restrictions: int, covariance: Callable[[FactoredMatrix], Floats]) -> str:
        if restrictions > self.most_restrictions:
            return (
                f"With {self.clusters:,} clusters a joint test can have at most {self.most_restrictions:,} "
                "restrictions, so a test of more is NaN. Test fewer coefficients at once."
            )
        if 1 < restrictions <= MANY_COLUMNS and self.blind_spots.within_span(covariance):
            return self._blind_message
        return ""

    def _blind_combinations(self, combinations: Floats) -> Mask:
        are_blind = self.blind_spots.among(lambda matrix: matrix.variances_of(combinations))
        if are_blind.any():
            self._warn_once(self._blind_message)
        if (self.blind_spots.robust.variances_of(combinations)[~are_blind] < 0).any():
            self._warn_once(_NEGATIVE_VARIANCES)
        return are_blind

    def _warn_of_parameters(self, columns: Integers) -> None:
        is_blind = self._is_blind[columns]
        if is_blind.any():
            # Fixed effects beside slopes, clustered by their own unit, are the usual panel model. It is sound, and
            # the summary's note says why the dummies have no errors.
            is_usual = self.blind_spots.has_fixed_effects and not self.blind_spots.vanishing_parameters().any()
            if not is_usual:
                self._warn_once(self._blind_message)
        is_negative = (super().variances() < 0) & self.model.parameters.is_regular
        if (is_negative[columns] & ~is_blind).any():
            self._warn_once(_NEGATIVE_VARIANCES)

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            warn(message)


def _without(matrix: Floats, unknown: Mask) -> Floats:
    matrix[unknown] = np.nan
    matrix[:, unknown] = np.nan
    return matrix


def resolve(model: Model, errors: ErrorChoice) -> Covariance:
    """The covariance that a user's keywords ask for."""
    if not errors.is_robust:
        return _at_dispersion(model, errors.dispersion)
    df = _interval_df(model)
    if errors.kind is None:
        if errors.cluster is not None:
            raise ArgumentError("A matrix given as vcov is used as it is, so cluster= has no meaning beside it.")
        matrix = read_covariance(model, errors.vcov)
        return Covariance(
            **vars(matrix), dispersion=model.dispersion, df=df, interval_df=df, robust="from the given matrix"
        )
    robust = sandwich(model, errors.kind, errors.cluster, errors.data, errors.repeats_rows)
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


def model_based(model: Model, dispersion: float, df: float = np.inf) -> Covariance:
    """The dispersion times the inverse of the information."""
    inverse = model.solution.inverse
    diagonal = dispersion * inverse.diagonal
    return Covariance(inverse.root, diagonal, dispersion, dispersion=dispersion, df=df, interval_df=_interval_df(model))


def _interval_df(model: Model) -> float:
    """As in R, intervals use t for a linear model and z for all others."""
    return model.df.residual if model.is_linear else np.inf


def _at_dispersion(model: Model, choice: object) -> Covariance:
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
