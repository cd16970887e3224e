"""A model without one of its observations."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from poisreg.design.block import Block
from poisreg.diagnostics.repeats import repeats_of
from poisreg.models.model import Model
from poisreg.models.refitting import refit_holding

_SAME = 1e-11  # the rounding between two evaluations of one row


class LeftOut:
    """One observation, given as a block of one row.

    Blocks have no row numbers, so it is known by its values. Where several observations have those, each loses
    an equal share of its weight, which comes to the same fit.
    """

    def __init__(self, model: Model, row: Block) -> None:
        self._model = model
        # Different rows of the design all but surely differ along an arbitrary direction.
        self._direction = np.sin(np.arange(1.0, row.layout.width + 1))
        self._marks = self._marks_of(row)
        self._copies = model.frame.blocks.reduce(self._copies_in)

    def _marks_of(self, block: Block) -> list[np.ndarray]:
        observations = self._model.observations(block)
        weights = repeats_of(self._model, block, observations).weights
        place = block.times(self._direction)
        return [observations.y, observations.precisions, weights, place, *observations.eta.values()]

    def _matches(self, block: Block) -> np.ndarray:
        pairs = zip(self._marks_of(block), self._marks, strict=True)
        return np.asarray(np.all([np.isclose(values, mark, _SAME, _SAME) for values, mark in pairs], axis=0))

    def _copies_in(self, block: Block) -> float:
        repeats = repeats_of(self._model, block, self._model.observations(block))
        return float(repeats.copies @ self._matches(block))

    def shares_kept(self, block: Block) -> np.ndarray:
        """The factors on the rows' weights that take the observation away."""
        return np.asarray(1 - self._matches(block) / self._copies)

    def _reweighted(self, block: Block) -> Block:
        return replace(block, weights=block.weighted(self.shares_kept(block)))

    def refit(self) -> Model | None:
        """The fit to the other observations, with any theta estimated anew."""
        model = self._model
        problem = replace(model.problem.without_directions(), blocks=model.frame.blocks.changed(self._reweighted))
        held = np.setdiff1d(problem.design.columns, model.solution.estimated)
        start = None if model.solution.separation else model.solution.beta
        solution = refit_holding(replace(model, problem=problem), held, model.solution.beta[held], start)
        return replace(model, problem=problem, solution=solution) if solution else None

    def label(self) -> Hashable:
        """That of its row in the data."""
        label: Hashable = self._model.frame.labels_where(self._matches)[0]
        return label
