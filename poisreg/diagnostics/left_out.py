"""A model without one of its observations."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.design.partitions import InMemory
from poisreg.diagnostics.repeats import repeats_of
from poisreg.errors import PoisregError
from poisreg.models.model import Model
from poisreg.models.refitting import refit_holding

_ROUNDING = 1e-11  # between two evaluations of one row
_TRACE = 1e-12  # of a weight; even a count that is a billion times too large then moves no estimate


class LeftOut:
    """One observation, given as a block of one row.

    Blocks have no row numbers, so it is known by a fingerprint of its values. Where several observations have
    those, each loses an equal share of its weight, which comes to the same fit.
    """

    def __init__(self, model: Model, row: Block) -> None:
        self._model = model
        # Different rows of the design all but surely differ along an arbitrary direction.
        self._direction = np.sin(np.arange(1.0, row.layout.width + 1))
        self._fingerprint = self._fingerprints(row)
        self._copies = model.frame.blocks.reduce(self._copies_in)

    def label(self) -> Hashable:
        """That of its row in the data."""
        label: Hashable = self._model.frame.labels_where(self._matches)[0]
        return label

    def shares_kept(self, block: Block) -> Floats:
        """The factors on the rows' weights that take the observation away."""
        return np.where(self._matches(block), 1 - 1 / self._copies, 1.0)

    def refit(self) -> Model | None:
        """The fit to the other observations, with any shape estimated anew. None if there is none."""
        model = self._model
        if model.random_effects:
            return self._refit_with_groups()
        problem = replace(model.problem.without_directions(), blocks=model.frame.blocks.changed(self._reweighted))
        held = np.setdiff1d(problem.design.columns, model.solution.estimated)
        start = None if model.solution.separation else model.solution.beta
        solution = refit_holding(replace(model, problem=problem), held, model.solution.beta[held], start)
        return replace(model, problem=problem, solution=solution) if solution else None

    def _refit_with_groups(self) -> Model | None:
        """The row keeps a trace of its weight, so that every group still has rows."""
        frame = self._model.frame
        rows = frame.in_memory("A mixed model")
        weights = rows.block.weighted(np.maximum(self.shares_kept(rows.block), _TRACE))
        reweighted = InMemory(replace(rows, block=replace(rows.block, weights=weights)), frame.threads)
        try:
            return self._model.fitted_to(replace(frame, partitions=reweighted))
        except PoisregError:
            return None

    def _reweighted(self, block: Block) -> Block:
        return replace(block, weights=block.weighted(self.shares_kept(block)))

    def _fingerprints(self, block: Block) -> list[Floats]:
        observations = self._model.observations(block)
        weights = repeats_of(self._model, block, observations).weights
        projections = block.times(self._direction)
        groups = [grouping.codes.astype(float) for grouping in block.groupings]
        return [observations.y, observations.precisions, weights, projections, *observations.eta.values(), *groups]

    def _matches(self, block: Block) -> Mask:
        matches = np.ones(len(block), bool)
        for values, wanted in zip(self._fingerprints(block), self._fingerprint, strict=True):
            matches &= np.isclose(values, wanted, rtol=_ROUNDING, atol=_ROUNDING)
        return matches

    def _copies_in(self, block: Block) -> float:
        repeats = repeats_of(self._model, block, self._model.observations(block))
        return repeats.total(self._matches(block), weight_power=0)
