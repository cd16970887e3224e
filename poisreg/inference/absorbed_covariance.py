"""The covariance of a model with absorbed factors, whose part for the levels is found only when it is needed."""

from collections.abc import Callable
from copy import copy

import numpy as np

from poisreg.arrays import DenseOrSparse, Floats, Integers, Mask, as_dense, row_sizes, with_nan_for
from poisreg.design.block import Block
from poisreg.design.design import Design
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.covariance import Covariance
from poisreg.inference.estimability import rests_on_open_levels
from poisreg.inference.factored import RowFactors, RowVariances
from poisreg.models.level_errors import PredictorVariances, with_errors_along, with_level_errors
from poisreg.models.model import Model

_FEW_ROWS = 50  # each takes a solve of its own, and so many take about as long as ten fits
_MOST_SOLVES = 5000  # for combinations, whose cost grows as the square of their number
_SOLVES_PER_LEVEL = 0.5  # outside the largest factor; the whole inverse takes no longer than so many solves


class AbsorbedCovariance(Covariance):
    """What concerns only the coefficients is answered by their own covariance.

    For a combination that has a part in the levels, such as a mean or a prediction, `covariance_of` makes the same
    kind of covariance anew, from a model whose inverse information is exact along that combination.
    """

    def __init__(
        self,
        model: Model,
        of_coefficients: Covariance,
        covariance_of: Callable[[Model], Covariance],
        is_whole: bool,
    ) -> None:
        super().__init__(**{name: getattr(of_coefficients, name) for name in Covariance.__dataclass_fields__})
        self._model = model
        self._predictor_variances: PredictorVariances | None = None
        self._of_coefficients = of_coefficients
        self._covariance_of = covariance_of
        self._is_whole = is_whole  # `of_coefficients` covers the levels already, as for HC3, which needs hat values

    @property
    def notes(self) -> list[str]:
        return self._of_coefficients.notes

    @property
    def most_restrictions(self) -> float:
        return self._of_coefficients.most_restrictions

    def obstacle_to_test(self, columns: Integers) -> str:
        return self._of_coefficients.obstacle_to_test(columns)

    def variances(self) -> Floats:
        return self._of_coefficients.variances()

    def among(self, columns: Integers) -> Floats:
        return self._of_coefficients.among(columns)

    def distance(self, columns: Integers, values: Floats) -> float:
        return self._of_coefficients.distance(columns, values)

    def distance_of(self, combinations: Floats, values: Floats) -> float:
        return self._along(combinations).distance_of(combinations, values)

    def of(self, combinations: Floats) -> Floats:
        is_open, determined = self._without_open(combinations)
        return with_nan_for(self._along(determined).of(determined), is_open)

    def variances_of(self, combinations: DenseOrSparse) -> Floats:
        is_determined = ~rests_on_open_levels(self._model, combinations)
        determined = combinations[is_determined]
        variances = np.full(len(is_determined), np.nan)
        variances[is_determined] = self._along(determined).variances_of(determined)
        return variances

    def for_rows(self, frame: ModelFrame) -> Covariance:
        """A few rows get a solve each. For many, the levels' part is found once and for all."""
        assert self._model.absorbed
        if self._is_whole:
            return self._of_coefficients
        are_few = frame.is_in_memory and len(frame.blocks.in_memory()) <= _FEW_ROWS
        if are_few and not self._model.absorbed.is_quick_to_invert:
            return self
        subject = f"Giving errors for more than {_FEW_ROWS} predictions"
        if self.robust or not self._model.frame.partitions.has_rows:  # a saved model has the whole inverse instead
            return self._covariance_of(with_level_errors(self._model, subject))
        for_many_rows = copy(self)
        for_many_rows._predictor_variances = PredictorVariances(self._model, subject)
        return for_many_rows

    @property
    def width(self) -> int:
        return self._predictor_variances.width if self._predictor_variances else super().width

    def by_row(self, design: Design) -> RowVariances:
        if variances_in := self._predictor_variances:
            return lambda block, gradients: self.dispersion * variances_in(block) * np.square(gradients["mean"])

        def variances(block: Block, gradients: RowFactors) -> Floats:
            combinations = np.zeros((len(block), design.size))
            combinations[:, design.spans["mean"]] = block.as_sparse().toarray() @ design.codings["mean"]
            return self.variances_of(combinations) * np.square(gradients["mean"])

        return variances

    def _without_open(self, combinations: Floats) -> tuple[Mask, Floats]:
        """Which combinations the data leave open, and all of them with zeros in the place of those."""
        is_open = rests_on_open_levels(self._model, combinations)
        return is_open, np.where(is_open[:, None], 0.0, combinations)

    def _along(self, combinations: DenseOrSparse) -> Covariance:
        """A covariance that is exact for these combinations. Each takes a solve, unless they are many."""
        absorbed = self._model.absorbed
        assert absorbed
        if self._is_whole:
            return self._of_coefficients
        on_levels = np.flatnonzero(row_sizes(combinations[:, absorbed.span]))
        if not len(on_levels):
            return self._of_coefficients
        is_whole_quicker = len(on_levels) > _FEW_ROWS + _SOLVES_PER_LEVEL * sum(absorbed.dummies.sizes[1:])
        if (is_whole_quicker and absorbed.is_quick_to_invert) or len(on_levels) > _MOST_SOLVES:
            return self._covariance_of(with_level_errors(self._model, f"Giving errors for {len(on_levels):,} results"))
        return self._covariance_of(with_errors_along(self._model, as_dense(combinations[on_levels])))
