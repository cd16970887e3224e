"""What every fitted model offers to inference."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.engine.control import Control
from poisreg.engine.estimate import better, estimate
from poisreg.engine.problem import Predict, Problem
from poisreg.engine.solution import Solution
from poisreg.errors import FitError, warn
from poisreg.families.counts import Distribution
from poisreg.families.family import Family
from poisreg.formula.terms import TermKey
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.weights import WeightMeaning
from poisreg.models.observations import Observations, as_observations

_MOST_PROJECTED = 500
VANISHING_THETA = 1e-6
_NO_VARIANCE = 1e-12  # a truncated count at its limit keeps a variance of rounding size


class Term(NamedTuple):
    label: str
    key: TermKey  # empty for an intercept
    part: int
    columns: np.ndarray  # in the vector of all parameters


def _part_spans(design: Design) -> list[slice]:
    return [span for span, constant in zip(design.spans, design.constant, strict=True) if not constant]


def terms_of(frame: ModelFrame, design: Design) -> list[Term]:
    """The terms of all parts of the formula, intercepts included."""
    return [
        Term(prefix + term.label, term.key, part, span.start + term.start + np.arange(len(term.names)))
        for part, (prefix, span) in enumerate(zip(frame.columns.prefixes, _part_spans(design), strict=True))
        for term in frame.columns.terms[part]
    ]


@dataclass(eq=False)
class Model(ABC):
    """Vectors here span all parameters, log(theta) included; `public` picks the coefficients that users see."""

    frame: ModelFrame
    problem: Problem
    solution: Solution
    control: Control

    @property
    def family(self) -> Family:
        return self.problem.likelihood.family

    @property
    def part_spans(self) -> list[slice]:
        """The parameters of each part of the formula."""
        return _part_spans(self.problem.design)

    @property
    def prefixes(self) -> tuple[str, ...]:
        return self.frame.columns.prefixes

    @cached_property
    def public(self) -> np.ndarray:
        columns = self.problem.design.columns
        spans = self.part_spans
        return columns[spans[0]] if len(spans) == 1 else np.concatenate([columns[span] for span in spans])

    @property
    def names(self) -> pd.Index:
        return self.frame.columns.coefficient_names

    @cached_property
    def terms(self) -> list[Term]:
        """Intercepts included."""
        return terms_of(self.frame, self.problem.design)

    @cached_property
    def estimates(self) -> np.ndarray:
        """NaN where aliased or undetermined, and infinite where no maximum exists."""
        solution = self.solution
        values = solution.beta.astype(float)
        for columns, _ in solution.aliased:
            values[columns] = np.nan
        if self.theta == np.inf and self.joint is self:
            values[self.part_spans[0].stop] = np.inf
        if limit := solution.limit:
            values[self.unbounded] = self._limits[self.unbounded]
            # The likelihood rises along one direction, so even where others differ, its signs are an answer.
            sizes = abs(limit.null) @ np.abs(limit.null.T @ limit.direction)
            moved = self.open_signs & (np.abs(limit.direction) > 1e-6 * sizes)
            values[moved] = np.copysign(np.inf, limit.direction[moved])
        return values

    @cached_property
    def _limits(self) -> np.ndarray:
        found, free = np.zeros(len(self.solution.beta)), self.unbounded
        if limit := self.solution.limit:
            found[free] = limit.ends(limit.direction[free], limit.null.tocsr()[free])
        return found

    @property
    def open_signs(self) -> np.ndarray:
        """A mask of the unbounded parameters that could run to either end."""
        return np.isnan(self._limits)

    @cached_property
    def unbounded(self) -> np.ndarray:
        """The parameters that the rows short of their limits do not determine."""
        limit = self.solution.limit
        return np.unique(limit.null.nonzero()[0]) if limit else np.empty(0, np.intp)

    @cached_property
    def regular(self) -> np.ndarray:
        """A mask of the parameters that have a finite estimate and a standard error."""
        mask = np.zeros(len(self.estimates), bool)
        mask[self.solution.estimated] = True
        return mask & np.isfinite(self.estimates)

    @property
    def nobs(self) -> int:
        return self.frame.nobs

    def rank_of(self, solution: Solution) -> int:
        return solution.rank

    @cached_property
    def rank(self) -> int:
        return self.rank_of(self.solution)

    @property
    def df_residual(self) -> int:
        return self.nobs - self.rank

    def observations(self, block: Block) -> Observations:
        """The block's rows as counts, proportions or measurements, with what their weights say of them."""
        predictors = self.predictors(block)
        is_at_limit = np.zeros(len(block), bool)
        if self.solution.limit:
            is_at_limit = np.isinf(predictors).any(axis=0)
            if len(predictors) > 1:
                # With one of two parts at its limit, the other may still leave the count to chance.
                is_at_limit &= self.moments(predictors)[1] < _NO_VARIANCE
        return as_observations(block, predictors, self.family.link, self.frame.weight_meaning, is_at_limit)

    @cached_property
    def counted_rows(self) -> int:
        """The rows that are not at their limit."""
        if not self.solution.limit:
            return self.nobs
        return int(self.frame.blocks.reduce(lambda block: np.count_nonzero(~self.observations(block).is_at_limit)))

    @property
    def df_error(self) -> int:
        """The residual degrees of freedom without the rows at their limit, and the directions that only they fix."""
        limit = self.solution.limit
        if not limit:
            return self.df_residual
        return max(self.df_residual - (self.nobs - self.counted_rows) + limit.null.shape[1], 0)

    @cached_property
    def df_observations(self) -> float:
        """As `df_error`, but with each row counted as often as its frequency says."""
        frame = self.frame
        if "weights" not in frame.spec.extras or not self.counted_rows:
            return self.df_error
        total = float(frame.blocks.reduce(lambda block: self.observations(block).frequencies.sum()))
        if frame.fractions.in_weights and frame.weight_meaning is WeightMeaning.FREQUENCIES:
            # Fractions are no literal repeats and their scale is arbitrary, so each row keeps its share.
            return total * self.df_error / self.counted_rows
        return total - (self.counted_rows - self.df_error)

    @cached_property
    def _raws(self) -> list[np.ndarray]:
        return self.problem.design.raw(self.solution.beta)

    def predictors(self, block: Block) -> list[np.ndarray]:
        return self.problem.pinned(block, self.problem.finite_predictors(block, self._raws))

    @property
    def weighting_predictors(self) -> Predict:
        """Those behind the information matrix, which for a GLM are R's: the last but one."""
        return self.problem.predictors(self.solution.weighted_at)

    @property
    def joint(self) -> "Model":
        """The model whose objective likelihood-ratio tests and profiles compare."""
        return self

    @property
    def objective(self) -> float:
        return self.solution.objective

    estimates_dispersion = False
    is_linear = False

    @property
    def theta(self) -> float | None:
        """The negative binomial's shape, where it is estimated."""
        return None

    @property
    def theta_vanishes(self) -> bool:
        """Whether theta runs to 0, as it can only where the counts are truncated."""
        counts = self.counts
        is_truncated = counts is not None and counts.is_truncated
        return is_truncated and self.theta is not None and self.theta < VANISHING_THETA

    @property
    def is_hurdle(self) -> bool:
        return self.counts is not None and self.counts.is_hurdle

    @property
    def theta_se(self) -> float:
        return np.nan

    @property
    def dispersion(self) -> float:
        return 1.0

    @property
    @abstractmethod
    def loglik(self) -> float: ...

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """As AIC counts them."""

    def criterion(self, penalty: float) -> float:
        return -2 * self.loglik + penalty * self.parameter_count

    @property
    @abstractmethod
    def counts(self) -> Distribution | None:
        """The distribution of the response, if it is one of counts."""

    @abstractmethod
    def moments(self, etas: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and the variance before dispersion and weights."""

    @abstractmethod
    def residuals(self, block: Block, kind: str) -> np.ndarray: ...

    @abstractmethod
    def scores(self, block: Block) -> list[np.ndarray]:
        """By predictor, each row's derivative of the log-likelihood at a dispersion of 1."""

    @abstractmethod
    def fitted_to(self, frame: ModelFrame, quick: bool = False) -> Self:
        """The same kind of model on another sample. A quick fit has only its objective and rank right."""

    @property
    def other_maxima(self) -> list["Model"]:
        """The fits at the likelihood's other known maxima, those at infinity included."""
        return []

    @property
    def may_have_several_maxima(self) -> bool:
        return False

    @property
    def unpinned(self) -> Problem:
        return replace(self.problem, pins=()) if self.problem.pins else self.problem

    def _maximise(self, problem: Problem, columns: np.ndarray, beta: np.ndarray, is_warm: bool) -> Solution | None:
        """The nearest maximum over `columns`, from `beta` if `is_warm` and else from the model's own start."""
        return estimate(problem, columns, beta, self.control, cold=not is_warm)

    def try_refit(
        self, held: np.ndarray, values: np.ndarray | float = 0.0, start: np.ndarray | None = None
    ) -> Solution | None:
        """Maximise with some parameters held at `values`, which at 0 leaves their columns out.

        None means that no valid coefficients were found. A solution that has not converged is no maximum.
        """
        columns = np.delete(self.problem.design.columns, held)
        if start is None:
            start = self._projected(held, values)
        beta = np.zeros(len(self.estimates)) if start is None else start.copy()
        beta[held] = values
        limit = self.solution.limit
        if not (limit and self._keeps_limit(held)):
            return self._maximise_or_restart(self.unpinned, columns, beta, is_warm=start is not None)
        columns = np.setdiff1d(columns, limit.held)
        solution = self._maximise_or_restart(self.problem, columns, beta, is_warm=start is not None)
        return solution and replace(solution, estimated=np.union1d(solution.estimated, limit.held), limit=limit)

    def _keeps_limit(self, held: np.ndarray) -> bool:
        """Whether the separated rows still reach their limit, as they do if only finite parameters are held."""
        return not np.isin(held, self.unbounded).any()

    def _maximise_or_restart(
        self, problem: Problem, columns: np.ndarray, beta: np.ndarray, is_warm: bool
    ) -> Solution | None:
        solution = self._maximise(problem, columns, beta, is_warm)
        if not is_warm or (solution and solution.converged):
            return solution
        beta[columns] = 0
        return better(solution, self._maximise(problem, columns, beta, is_warm=False))

    def highest_refit(self, held: np.ndarray, values: np.ndarray) -> Solution | None:
        """As `try_refit`, but the highest of all maxima that can be found, be it finite or not."""
        return self.try_refit(held, values)

    def _submodel(self, held: np.ndarray, start: np.ndarray | None) -> Solution | None:
        return self.try_refit(held, start=start)

    def refit(self, held: np.ndarray, start: np.ndarray | None = None) -> Solution:
        """The fit without the columns in `held`. Its objective is NaN if it does not converge."""
        if not len(held):
            return self.solution
        solution = self._submodel(held, start)
        if solution is None:
            raise FitError(f"A smaller model has no valid coefficients under the {self.family.link} link.")
        if not solution.converged:
            warn("A smaller model did not converge, so its tests are NaN. Raise Control(maxit=).")
            return replace(solution, objective=np.nan)
        return solution

    def _projected(self, held: np.ndarray, values: np.ndarray | float) -> np.ndarray | None:
        """The maximum of the quadratic approximation, given the held values."""
        solution = self.solution
        if not self._keeps_limit(held) or solution.on_boundary or len(held) > _MOST_PROJECTED:
            return None
        known = self.regular[held]
        gaps = (solution.beta[held] - values)[known].astype(float)
        covariances = solution.inverse.columns(held[known])
        try:
            return solution.beta - covariances @ np.linalg.solve(covariances[held[known]], gaps)
        except np.linalg.LinAlgError:
            return None
