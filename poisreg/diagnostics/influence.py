"""Hat values, and the diagnostics that tell what leaving out a row would do.

The definitions are R's. The hat value of a row is h = w x' (X'WX)^-1 x, which needs no n-by-n matrix.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.diagnostics.adequacy import SATURATED, require_residual_df
from poisreg.diagnostics.repeats import repeats_of
from poisreg.errors import warn
from poisreg.frame.rows import ResultNames
from poisreg.inference.covariance import model_based
from poisreg.models.level_errors import PredictorVariances, with_rough_level_errors
from poisreg.models.model import Model, ResidualType

HIGHEST_LEVERAGE = 1 - 1e-9  # a larger hat value is 1 but for rounding, and 1 - h is not safe to divide by


class HatValues:
    """The leverages of a block's rows on the predictor of the mean."""

    def __init__(self, model: Model, may_be_rough: bool = False) -> None:
        """With very many absorbed levels, rough values are quick where exact ones are slow or out of reach."""
        self._model = model
        self._variances_in: Callable[[Block], Floats]
        if model.absorbed and not may_be_rough:
            self._variances_in = variances = PredictorVariances(model, "A hat value")
            self.width = variances.width  # of the matrices that a block forms
        else:
            model = with_rough_level_errors(model)
            by_row = model_based(model, 1.0).by_row(model.problem.design)
            self._variances_in = lambda block: by_row(block, {"mean": 1.0})
            self.width = model.solution.inverse.root.shape[1]

    def _at_weights(self, block: Block, weights: Floats) -> Floats:
        return weights * self._variances_in(block)

    def of_rows(self, block: Block) -> Floats:
        """R's `hatvalues`, at the working weights of a GLM. A row that decides its own fit has exactly 1."""
        assert self._model.glm
        hats = self._at_weights(block, self._model.glm.working_weights(block))
        hats[hats > HIGHEST_LEVERAGE] = 1
        return hats

    def of_observations(self, block: Block) -> Floats:
        """For any model, that of one of the observations that each row stands for. It stays below 1."""
        model = self._model
        eta = model.predictors(block)
        information = model.problem.likelihood.reported_terms(block, eta).information["mean", "mean"]
        copies = repeats_of(model, block, model.observations(block)).copies
        hats = np.nan_to_num(self._at_weights(block, information) / np.maximum(copies, 1))
        return np.where(np.isfinite(eta["mean"]), hats.clip(0, HIGHEST_LEVERAGE), 0)


def _one_minus(hats: Floats) -> Floats:
    """1 - h, but NaN for a row that decides its own fit: the others say nothing of it."""
    return np.where(hats < 1, 1 - hats, np.nan)


def standardised_residuals(residuals: Floats, hats: Floats, dispersion: float) -> Floats:
    """r / sqrt(dispersion (1 - h)), whose variance is about 1."""
    return residuals / np.sqrt(dispersion * _one_minus(hats))


def cooks_distances(standardised_pearson: Floats, hats: Floats, rank: int) -> Floats:
    """r^2 h / ((1 - h) p), for standardised Pearson residuals r and p coefficients."""
    return standardised_pearson**2 * hats / ((1 - hats) * rank)


def squared_likelihood_residuals(squared_deviance: Floats, squared_pearson: Floats, hats: Floats) -> Floats:
    """d^2 + r^2 h / (1 - h), which approximates the fall in deviance when a row is left out (Williams 1987)."""
    return squared_deviance + squared_pearson * hats / _one_minus(hats)


class Influence:
    """R's influence measures of a GLM. Each is a Series or a frame on the data's index: pandas's, or Dask's."""

    def __init__(self, model: Model) -> None:
        assert model.glm
        self._model = model
        self._glm = model.glm
        self._hats = HatValues(model)

    def hatvalues(self) -> Any:
        if not self._model.df.residual:
            warn(f"{SATURATED} Every hat value is 1.")
        return self._model.frame.per_row(self._hats.of_rows, "hat", self._hats.width)

    def rstandard(self, residual_type: ResidualType) -> Any:
        dispersion = self._model.dispersion

        def measure(block: Block, hats: Floats) -> Floats:
            return standardised_residuals(self._model.residuals(block, residual_type), hats, dispersion)

        return self._per_row(measure, "rstandard")

    def cooks_distance(self) -> Any:
        dispersion = self._model.dispersion
        rank = self._model.df.finite_parameters

        def measure(block: Block, hats: Floats) -> Floats:
            standardised = standardised_residuals(self._model.residuals(block, "pearson"), hats, dispersion)
            return cooks_distances(standardised, hats, rank)

        return self._per_row(measure, "cooks_distance")

    def rstudent(self) -> Any:
        """The likelihood residuals. As in R, only the binomial's and the Poisson's are not scaled."""
        model = self._model
        is_scaled = model.family.estimates_dispersion or model.parameters.shape is not None

        def measure(block: Block, hats: Floats) -> Floats:
            deviance = model.residuals(block, "deviance")
            pearson = model.residuals(block, "pearson")
            sizes = np.sqrt(squared_likelihood_residuals(deviance**2, pearson**2, hats))
            if is_scaled:
                sizes = sizes / self._deleted_sigma(deviance, hats)
            return np.copysign(sizes, deviance)

        return self._per_row(measure, "rstudent")

    def dffits(self) -> Any:
        """sqrt(h) d / ((1 - h) sigma), with sigma estimated without the row."""
        return self._per_row(lambda block, hats: np.sqrt(hats) * self._deleted_residuals(block, hats), "dffits")

    def dfbetas(self) -> Any:
        """(X'WX)^-1 x sqrt(w) d / ((1 - h) sigma), each over the root of its diagonal entry of (X'WX)^-1."""
        parameters = self._model.parameters
        self._model.frame.require_room(len(parameters.names), "dfbetas()", "cooks_distance() sums them up.")
        inverse = self._model.solution.inverse
        is_regular = parameters.is_regular[parameters.coefficients]
        std_errors = np.where(is_regular, np.sqrt(inverse.variances()[parameters.coefficients]), np.inf)
        scaled_inverse = self._model.problem.design.expand(inverse.columns(parameters.coefficients) / std_errors)

        def measure(block: Block, hats: Floats) -> Floats:
            pulls = np.sqrt(self._glm.working_weights(block)) * self._deleted_residuals(block, hats)
            pulls = np.where(hats < 1, pulls, 0)  # as in R
            changes = block.times(scaled_inverse["mean"]) * pulls[:, None]
            changes[:, ~is_regular] = np.nan
            return changes

        return self._per_row(measure, parameters.names)

    def _per_row(self, measure: Callable[[Block, Floats], Floats], names: ResultNames) -> Any:
        """`measure` gets each block with its hat values."""
        require_residual_df(self._model)
        hats = self._hats
        return self._model.frame.per_row(lambda block: measure(block, hats.of_rows(block)), names, hats.width)

    def _deleted_sigma(self, deviance_residuals: Floats, hats: Floats) -> Floats:
        """The root of the mean deviance with each row left out."""
        deviances_without = self._glm.deviance - deviance_residuals**2 / _one_minus(hats)
        return np.sqrt(deviances_without / (self._model.df.error - 1))

    def _deleted_residuals(self, block: Block, hats: Floats) -> Floats:
        """d / ((1 - h) sigma): each row's deviance residual from the fit without it, at that fit's sigma."""
        residuals = self._model.residuals(block, "deviance")
        return residuals / (_one_minus(hats) * self._deleted_sigma(residuals, hats))
