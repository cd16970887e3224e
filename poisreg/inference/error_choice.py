"""The one place that reads `dispersion=`, `vcov=` and `cluster=`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from poisreg.errors import ArgumentError, choose
from poisreg.frame.copies import private_copy
from poisreg.frame.default_errors import DefaultErrors
from poisreg.inference.absorbed_covariance import AbsorbedCovariance
from poisreg.inference.cluster_ways import as_names, read_ways, split_ways
from poisreg.inference.covariance import Covariance, at_dispersion, default_interval_df
from poisreg.inference.given_covariance import read_covariance
from poisreg.inference.mixed_covariance import MixedCovariance
from poisreg.inference.robust import Sandwich, needs_cluster_leverages, sandwich, sandwich_beside_levels
from poisreg.inference.sandwich_covariance import SandwichCovariance
from poisreg.inference.series import NeweyWest
from poisreg.models.model import Model

NO_SANDWICH = (
    "A mixed model has no robust errors: its random effects already allow for the dependence within groups. For "
    "errors that rest on no model of it, use glm() with cluster=."
)
_VCOV_NAMES = ("model", "HC0", "HC1", "HC2", "HC3", "CR3")


@dataclass(frozen=True, eq=False)
class ErrorChoice:
    """How a user asks for standard errors to be found. Every method that uses one takes these keywords.

    With none of them the errors are those chosen with the fit. `chosen_covariance` sees to that, and code that reads
    the fields itself calls `for_fit` first.
    """

    dispersion: object = None  # a number, "pearson" or "deviance"
    vcov: object = None  # one of `_VCOV_NAMES`, a `NeweyWest`, or a matrix
    cluster: object = None  # one or two columns
    data: object = None  # the frame that holds the clusters, for a fit that was pickled
    repeats_rows: bool = False  # a sandwich takes a row of frequency w as w rows; R's takes it as one
    comes_from_fit: bool = False  # the method was given no keyword, and these are the fitting function's

    def __post_init__(self) -> None:
        if self.is_robust and self.dispersion is not None:
            raise ArgumentError("Robust errors do not depend on the dispersion. Give dispersion= or them, not both.")

    @property
    def estimator(self) -> str | NeweyWest | None:
        """What `vcov` asks for; None if it is a matrix."""
        if self.vcov is None:
            return "model"
        if isinstance(self.vcov, NeweyWest):
            return self.vcov
        if isinstance(self.vcov, str) and "~" in self.vcov:  # as in fixest
            raise ArgumentError(f"vcov takes no formula. For clustered errors write cluster={as_names(self.vcov)}.")
        return choose("vcov", self.vcov, _VCOV_NAMES) if isinstance(self.vcov, str) else None

    @property
    def is_robust(self) -> bool:
        """Whether the errors do not come from the likelihood."""
        return self.estimator != "model" or self.cluster is not None

    @property
    def is_unstated(self) -> bool:
        return self.dispersion is None and self.vcov is None and self.cluster is None

    def for_fit(self, *models: Model) -> "ErrorChoice":
        """This choice, or if it is unstated that of the fit. Of nested fits, the largest that has one counts."""
        with_errors = [model for model in models if model.frame.spec.errors]
        if not (self.is_unstated and with_errors):
            return self
        if len(with_errors) > 1:
            with_errors.sort(key=lambda model: -model.parameter_count)
        default = with_errors[0].frame.spec.errors
        assert default
        return replace(self, vcov=default.vcov, cluster=default.cluster, comes_from_fit=True)

    def is_default_of(self, model: Model) -> bool:
        """Whether `for_fit` took these errors from this very model, and not from another in a test of several."""
        default = model.frame.spec.errors
        if not (self.comes_from_fit and default):
            return False
        return self.vcov is default.vcov and self.cluster is default.cluster


def read_default_errors(vcov: object, cluster: object, column_names: Collection[str]) -> DefaultErrors | None:
    """What a fit keeps of the fitting function's keywords; None if they ask for the model's own errors."""
    if vcov is None and cluster is None:
        return None
    errors = ErrorChoice(vcov=vcov, cluster=cluster)
    if not errors.is_robust:
        return None
    if errors.estimator is None:
        raise ArgumentError(
            'A fitting function takes vcov="HC0" to "HC3", or newey_west(lag). A matrix would not hold for a refit, '
            "so give it to a method, as in summary(vcov=matrix)."
        )
    columns = []
    if isinstance(vcov, NeweyWest) and vcov.order_by is not None:
        columns.append(vcov.order_by)
    if cluster is not None:
        columns += [column for way in read_ways(cluster, column_names) for column in way.columns]
        ways = [_private_labels(way) for way in split_ways(cluster)]
        cluster = ways[0] if len(ways) == 1 else ways
    return DefaultErrors(
        vcov,
        cluster,
        names=tuple(column for column in columns if isinstance(column, str) and column in column_names),
        has_values=not all(isinstance(column, str) for column in columns),
        is_by_position=not all(isinstance(column, str | pd.Series) for column in columns),
    )


def _private_labels(way: object) -> object:
    """The user may edit the labels later. A list of them must not pass for a list of ways."""
    return np.array(way, object) if isinstance(way, list | tuple) else private_copy(way)


def chosen_covariance(model: Model, errors: ErrorChoice) -> Covariance:
    """The covariance that a user's keywords ask for, or else the one that was chosen with the fit."""
    errors = errors.for_fit(model)
    if not model.absorbed:
        return _covariance(model, errors)
    of_coefficients = _covariance(model, errors, sandwich_beside_levels)
    is_whole = needs_cluster_leverages(errors.estimator, errors.cluster)
    return AbsorbedCovariance(model, of_coefficients, partial(_covariance_with_levels, errors), is_whole)


def _covariance_with_levels(errors: ErrorChoice, model: Model) -> Covariance:
    if errors.estimator is None:
        raise ArgumentError(
            "A matrix given as vcov covers only the coefficients, and this result rests on the absorbed levels too. "
            'Name the errors instead, as in vcov="HC1" or cluster="firm".'
        )
    return _covariance(model, errors)


def _covariance(model: Model, errors: ErrorChoice, sandwich_of: Callable[..., Sandwich] = sandwich) -> Covariance:
    if not errors.is_robust:
        covariance = at_dispersion(model, errors.dispersion)
        return MixedCovariance(**vars(covariance), model=model) if model.random_effects else covariance
    if model.random_effects and errors.estimator is not None:
        raise ArgumentError(NO_SANDWICH)
    df = default_interval_df(model)
    if errors.estimator is None:
        if errors.cluster is not None:
            raise ArgumentError("A matrix given as vcov is used as it is, so cluster= has no meaning beside it.")
        matrix = read_covariance(model, errors.vcov)
        return Covariance(
            **vars(matrix), dispersion=model.dispersion, df=df, interval_df=df, robust="from the given matrix"
        )
    is_default = errors.is_default_of(model)
    if is_default and isinstance(model.default_sandwich, Sandwich):
        robust = model.default_sandwich
    else:
        robust = sandwich_of(model, errors.estimator, errors.cluster, errors.data, errors.repeats_rows)
    if is_default:
        model.default_sandwich = robust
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
        advice=robust.advice,
    )
