"""A robust covariance that gives no error where it has a blind spot, and says so."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask, with_nan_for
from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.errors import listing, warn
from poisreg.inference.blind_spots import BlindSpots
from poisreg.inference.covariance import Covariance
from poisreg.inference.factored import MANY_COLUMNS, FactoredMatrix, RowFactors, RowVariances
from poisreg.models.model import Model

_NEGATIVE_VARIANCES = "With so few clusters some two-way variances are negative, and their standard errors are NaN."


@dataclass(eq=False, kw_only=True)
class SandwichCovariance(Covariance):
    """Gives NaN for whatever lies in a blind spot, and warns once when it does."""

    model: Model
    blind_spots: BlindSpots
    clusters: int | None
    advice: str
    _warnings: set[str] = field(default_factory=set)

    @cached_property
    def _is_blind(self) -> Mask:
        return self.blind_spots.are_blind(FactoredMatrix.variances) & self.model.parameters.is_regular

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
        notes = [self._blind_message] if self._is_blind.any() else []
        return [*notes, self.advice] if self.advice else notes

    @property
    def most_restrictions(self) -> float:
        # The clusters' scores sum to zero, so they span one dimension fewer than there are clusters.
        return np.inf if self.clusters is None else self.clusters - 1

    def variances(self) -> Floats:
        self._warn_of_parameters(self.model.parameters.coefficients)
        return np.where(self._is_blind, np.nan, super().variances())

    def among(self, columns: Integers) -> Floats:
        self._warn_of_parameters(columns)
        return with_nan_for(super().among(columns), self._is_blind[columns])

    def of(self, combinations: Floats) -> Floats:
        return with_nan_for(super().of(combinations), self._blind_combinations(combinations))

    def variances_of(self, combinations: DenseOrSparse) -> Floats:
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

    def _blind_combinations(self, combinations: DenseOrSparse) -> Mask:
        are_blind = self.blind_spots.are_blind(lambda matrix: matrix.variances_of(combinations))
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
        if self.clusters is None:
            return  # only a difference of meats, as for two ways of clustering, can be negative
        is_negative = (super().variances() < 0) & self.model.parameters.is_regular
        if (is_negative[columns] & ~is_blind).any():
            self._warn_once(_NEGATIVE_VARIANCES)

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            warn(message)
