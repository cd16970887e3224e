"""Leverage and deletion diagnostics, row by row, with R's definitions and no n-by-n matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from poisreg.design.block import Block
from poisreg.errors import ArgumentError, warn
from poisreg.inference.covariance import model_based
from poisreg.models.glm import GlmModel
from poisreg.models.model import Model

SATURATED = "The fit is saturated: with no residual degrees of freedom, nothing is left to test."


def require_residual_df(model: Model) -> None:
    if model.df.error <= 0:
        raise ArgumentError(SATURATED)


def finite_rank(model: Model) -> int:
    """The number of coefficients that the rows short of their limit determine. The hat values add up to it."""
    return model.df.counted_rows - model.df.error


_FULL_LEVERAGE = 1 - 1e-9  # 1 but for rounding


class Influence:
    def __init__(self, model: GlmModel) -> None:
        self.model, self.frame = model, model.frame
        self._variance_of = model_based(model, 1.0).by_row(model.problem.design)
        self._width = model.solution.inverse.root.shape[1]

    def _hats(self, block: Block) -> np.ndarray:
        hats = self.model.glm.working_weights(block) * self._variance_of(block, {"mean": 1.0})
        hats[hats > _FULL_LEVERAGE] = 1
        return hats

    def hatvalues(self) -> Any:
        if not self.model.df.residual:
            warn(f"{SATURATED} Every hat value is 1.")
        return self.frame.per_row(self._hats, "hat", self._width)

    def _measure(self, name: Any, function: Callable[[Block, np.ndarray, np.ndarray], np.ndarray]) -> Any:
        """`function` gets the hat values h, and 1 - h, which is NaN for a row that decides its own fit."""
        require_residual_df(self.model)

        def visit(block: Block) -> np.ndarray:
            hats = self._hats(block)
            return function(block, hats, np.where(hats < 1, 1 - hats, np.nan))

        return self.frame.per_row(visit, name, self._width)

    def _deleted_sigma(self, residuals: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """The residual scale with each row left out."""
        return np.asarray(np.sqrt((self.model.glm.deviance - residuals**2 / rest) / (self.model.df.error - 1)))

    def cooks_distance(self) -> Any:
        model = self.model
        scale = model.dispersion * finite_rank(model)
        return self._measure(
            "cooks_distance",
            lambda block, hats, rest: (model.residuals(block, "pearson") / rest) ** 2 * hats / scale,
        )

    def rstandard(self, kind: str) -> Any:
        model, dispersion = self.model, self.model.dispersion
        return self._measure(
            "rstandard", lambda block, hats, rest: model.residuals(block, kind) / np.sqrt(dispersion * rest)
        )

    def rstudent(self) -> Any:
        model = self.model

        def studentised(block: Block, hats: np.ndarray, rest: np.ndarray) -> np.ndarray:
            residuals, pearson = model.residuals(block, "deviance"), model.residuals(block, "pearson")
            found = np.copysign(np.sqrt(residuals**2 + hats * pearson**2 / rest), residuals)
            is_scaled = model.family.estimates_dispersion or model.parameters.shape is not None
            return np.asarray(found / self._deleted_sigma(residuals, rest) if is_scaled else found)

        return self._measure("rstudent", studentised)

    def _deleted_residuals(self, block: Block, rest: np.ndarray) -> np.ndarray:
        residuals = self.model.residuals(block, "deviance")
        return np.asarray(residuals / (rest * self._deleted_sigma(residuals, rest)))

    def dffits(self) -> Any:
        return self._measure("dffits", lambda block, hats, rest: self._deleted_residuals(block, rest) * np.sqrt(hats))

    def dfbetas(self) -> Any:
        model, inverse = self.model, self.model.solution.inverse
        self.frame.require_room(len(model.parameters.names), "dfbetas()", "cooks_distance() sums them up.")
        coefficients = model.parameters.coefficients
        is_regular = model.parameters.is_regular[coefficients]
        errors = np.where(is_regular, np.sqrt(inverse.variances()[coefficients]), np.inf)
        raw = model.problem.design.expand(inverse.columns(coefficients) / errors)["mean"]
        gaps = np.where(is_regular, 0, np.nan)

        def changes(block: Block, hats: np.ndarray, rest: np.ndarray) -> np.ndarray:
            factors = np.sqrt(model.glm.working_weights(block)) * self._deleted_residuals(block, rest)
            return np.asarray(block.times(raw) * np.where(hats < 1, factors, 0)[:, None] + gaps)

        return self._measure(model.parameters.names, changes)
