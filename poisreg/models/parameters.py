"""A model's parameters: their names and terms, their estimates, and which of those exist."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.design import NO_COLUMNS, Design
from poisreg.engine.solution import Solution
from poisreg.families.distribution import Distribution
from poisreg.formula.terms import TermKey
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.absorbed import AbsorbedLevels
from poisreg.predictors import Predictor

_CANCELS = 1e-6  # an entry of a direction that is this small beside its terms is their rounding error


class Term(NamedTuple):
    label: str
    key: TermKey  # empty for an intercept
    predictor: Predictor
    columns: Integers  # in the vector of all parameters


class Shape(NamedTuple):
    """The estimate of a distribution's shape parameter, such as theta. Its column holds its log."""

    name: str
    column: int
    value: float
    std_error: float
    is_on_boundary: bool
    vanishes: bool  # it runs to 0, as it can only where the counts are truncated


def terms_of(frame: ModelFrame, design: Design) -> list[Term]:
    """The terms of all parts of the formula, intercepts included."""
    terms = []
    for predictor, part in frame.columns.terms.items():
        for term in part:
            columns = design.spans[predictor].start + term.start + np.arange(len(term.names))
            terms.append(Term(frame.columns.prefixes[predictor] + term.label, term.key, predictor, columns))
    return terms


def columns_of(terms: list[Term]) -> Integers:
    return np.concatenate([NO_COLUMNS, *(term.columns for term in terms)])


def shape_column(design: Design) -> int | None:
    return design.spans["dispersion"].start if "dispersion" in design.spans else None


@dataclass(eq=False)
class Parameters:
    """Vectors here span all parameters: the coefficients that users see, any absorbed levels, and any log shape."""

    frame: ModelFrame
    design: Design
    solution: Solution
    distribution: Distribution | None
    absorbed: AbsorbedLevels | None = None

    @property
    def size(self) -> int:
        return self.design.size

    @cached_property
    def coefficients(self) -> Integers:
        """The columns of the coefficients: all but those of the absorbed levels and of the shape."""
        if self.absorbed:
            return self.design.columns[: self.absorbed.span.start]
        column = shape_column(self.design)
        return self.design.columns if column is None else np.delete(self.design.columns, column)

    @property
    def names(self) -> pd.Index:
        """Of the coefficients."""
        return self.frame.columns.coefficient_names

    def names_of(self, columns: Integers) -> list[str]:
        return self.names[np.isin(self.coefficients, columns)].tolist()

    @cached_property
    def terms(self) -> list[Term]:
        return terms_of(self.frame, self.design)

    @cached_property
    def terms_with_absorbed(self) -> list[Term]:
        """With a term for each absorbed factor too."""
        if not self.absorbed:
            return self.terms
        levels = self.design.columns[self.absorbed.span]
        factors = zip(self.frame.columns.absorbed, self.absorbed.dummies.spans, strict=True)
        return self.terms + [Term(factor.label, factor.key, "mean", levels[span]) for factor, span in factors]

    @property
    def effect_terms(self) -> list[Term]:
        """The terms besides the intercepts."""
        return [term for term in self.terms if term.key]

    @cached_property
    def column_means(self) -> Floats:
        """Of the model matrix in the fit's rows: one for each coefficient, and none for a shape."""
        design = self.frame.columns.design
        totals = self.frame.blocks.reduce(lambda block: block.transposed_times(np.ones(len(block))))
        return design.score(dict.fromkeys(design.predictors, totals)) / self.frame.nobs

    @cached_property
    def rank(self) -> int:
        return self.rank_of(self.solution)

    def rank_of(self, solution: Solution) -> int:
        """How many coefficients a solution of this design estimates, with those that absorbed factors stand for."""
        if self.absorbed:
            return int(np.count_nonzero(solution.estimated < self.absorbed.span.start)) + self.absorbed.rank.value
        column = shape_column(self.design)
        has_shape = column is not None and column in solution.estimated
        return len(solution.estimated) - (1 if has_shape else 0)

    @cached_property
    def estimates(self) -> Floats:
        """NaN where aliased or undetermined, and infinite where no maximum exists."""
        estimates = self.solution.beta.astype(float)
        if self.solution.aliased:
            estimates[self.solution.aliased.columns] = np.nan
        if separation := self.solution.separation:
            estimates[self.unbounded] = self._limits[self.unbounded]
            # The likelihood rises along this direction, so its signs are an answer even where others differ.
            direction = separation.direction
            null = separation.free.null
            term_sizes = abs(null) @ np.abs(null.T @ direction)
            is_moved = self.has_open_sign & (np.abs(direction) > _CANCELS * term_sizes)
            estimates[is_moved] = np.copysign(np.inf, direction[is_moved])
        return estimates

    @cached_property
    def is_regular(self) -> Mask:
        """Which have a finite estimate and a standard error."""
        is_estimated = np.zeros(self.size, bool)
        is_estimated[self.solution.estimated] = True
        if self.absorbed:
            is_estimated[self.absorbed.span] = False
        return is_estimated & np.isfinite(self.estimates)

    @cached_property
    def unbounded(self) -> Integers:
        """Under separation, those that the rows short of their limits do not determine."""
        separation = self.solution.separation
        if not separation:
            return NO_COLUMNS
        columns, _ = separation.free.null.nonzero()
        return np.intersect1d(columns, self.coefficients) if self.absorbed else np.unique(columns)

    @property
    def has_open_sign(self) -> Mask:
        """Which are unbounded, and could run to either end."""
        return np.isnan(self._limits)

    @cached_property
    def _limits(self) -> Floats:
        """Plus or minus infinity, or NaN, for the unbounded parameters, and 0 for the others."""
        limits = np.zeros(self.size)
        if separation := self.solution.separation:
            free_moves = separation.free.null.tocsr()[self.unbounded]
            limits[self.unbounded] = separation.limits_of(separation.direction[self.unbounded], free_moves)
        return limits

    @cached_property
    def shape(self) -> Shape | None:
        """None unless the model estimates one."""
        return self.shape_of(self.solution)

    def shape_of(self, solution: Solution) -> Shape | None:
        column = shape_column(self.design)
        if column is None or self.distribution is None:
            return None
        parameter = self.distribution.count.shape
        if parameter is None:
            return None
        log_value = float(solution.beta[column])
        value = float(np.exp(log_value))
        is_on_boundary = bool(np.isinf(log_value))
        std_error = np.nan if is_on_boundary else value * float(np.sqrt(solution.inverse.variances()[column]))
        vanishes = self.distribution.is_truncated and value < parameter.vanishes_below
        return Shape(parameter.name, column, value, std_error, is_on_boundary, vanishes)
