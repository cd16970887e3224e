"""How far each row, or cluster of rows, pulls the estimates: B X'v, for the inverse information B and scores v.

B is kept as diag(e) + P P'. A row's pull is then a + P b, where b is short and a has one entry, at the row's level
of the largest factor. Sums of products of these need no wide matrix.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers, as_dense
from poisreg.design.block import Block
from poisreg.engine.inverse import Inverse
from poisreg.inference.factored import FactoredMatrix
from poisreg.models.model import Model
from poisreg.predictors import Predictor, entry

_FULL_LEVERAGE = 1e-6  # the distance from 1; a leverage is good to 1e-8 in a well-conditioned design


@dataclass(eq=False)
class Meat:
    """The sum of the outer products of pulls, in its three parts."""

    bb: Floats
    ab: Floats | float = 0.0
    aa: sparse.csr_array | float = 0.0

    def __add__(self, other: "Meat") -> "Meat":
        return Meat(self.bb + other.bb, self.ab + other.ab, self.aa + other.aa)

    def times(self, factor: float) -> "Meat":
        return Meat(factor * self.bb, factor * self.ab, factor * self.aa)

    def sandwich(self, inverse: Inverse) -> FactoredMatrix:
        """The sum of (a + P b)(a + P b)'."""
        left = inverse.root @ self.bb + 2 * self.ab
        if isinstance(self.aa, float):
            return FactoredMatrix(inverse.root, np.zeros(len(left)), left=left)
        block = sparse.csr_array(self.aa)
        return FactoredMatrix(inverse.root, block.diagonal(), left=left, block=block)


class Pulls(NamedTuple):
    """One row for each row or cluster of the data."""

    b: Floats
    a: sparse.csr_array | None  # None if the design has no large factor

    def meat(self) -> Meat:
        if self.a is None:
            return Meat(self.b.T @ self.b)
        return Meat(self.b.T @ self.b, as_dense(self.a.T @ self.b), self.a.T @ self.a)

    def times(self, factors: Floats) -> "Pulls":
        a = self.a
        if a is not None:
            a = sparse.csr_array((a.data * np.repeat(factors, np.diff(a.indptr)), a.indices, a.indptr), a.shape)
        return Pulls(self.b * factors[:, None], a)

    def rows(self, chosen: Integers) -> "Pulls":
        return Pulls(self.b[chosen], None if self.a is None else self.a[chosen])

    def summed(self, adder: sparse.csc_array) -> "Pulls":
        return Pulls(adder @ self.b, None if self.a is None else sparse.csr_array(adder @ self.a))

    def squared_lengths(self, inverse: Inverse) -> Floats:
        """v'X B X'v: each pull's squared length, measured in model-based standard errors."""
        lengths = np.einsum("ij,ij->i", self.b, self.b)
        if self.a is not None:
            precisions = np.divide(1, inverse.diagonal, np.zeros(len(inverse.diagonal)), where=inverse.diagonal > 0)
            lengths += self.a.power(2) @ precisions
        return np.asarray(lengths)


class Shifts(NamedTuple):
    """What would follow if one linear predictor were 1 higher in just this row or cluster, for each of them."""

    pulls: Pulls
    weights: Floats  # the information about such a shift

    def leverages(self, inverse: Inverse) -> Floats:
        """The share of the shift that the model would fit. For a GLM's rows these are the hat values."""
        lengths = self.pulls.squared_lengths(inverse)
        return np.divide(lengths, self.weights, np.zeros(len(lengths)), where=self.weights > 0)

    def fitted_exactly(self, inverse: Inverse) -> "ExactFits":
        """Those with a leverage of 1: the model has, in effect, a dummy for that row or cluster."""
        exact = np.flatnonzero(np.abs(self.leverages(inverse) - 1) < _FULL_LEVERAGE)
        if not len(exact):
            width = self.pulls.b.shape[1]
            return ExactFits(0, Meat(np.zeros((width, width))))
        return ExactFits(len(exact), self.pulls.rows(exact).times(self.weights[exact] ** -0.5).meat())


@dataclass(eq=False)
class ExactFits:
    """The rows or clusters whose residuals sum to zero whatever the data."""

    count: int
    meat: Meat  # of the model-based variance that their shifts account for

    def __add__(self, other: "ExactFits") -> "ExactFits":
        return ExactFits(self.count + other.count, self.meat + other.meat)


@dataclass(eq=False)
class ScoreSums:
    """What sets the accuracy of a sandwich."""

    score: Floats  # zero at the exact maximum
    squared_lengths: float  # of the rows' pulls; about the dispersion times the number of parameters

    def __add__(self, other: "ScoreSums") -> "ScoreSums":
        return ScoreSums(self.score + other.score, self.squared_lengths + other.squared_lengths)


class Contributions(NamedTuple):
    """Of one block's rows."""

    pulls: Pulls
    shifts: list[Shifts]  # one for each part of the formula
    sums: ScoreSums


class EstimatingFunctions:
    """Gives the contributions of any block of a model's rows."""

    def __init__(self, model: Model) -> None:
        design = model.problem.design
        self.model = model
        self.inverse = model.solution.inverse
        self._roots = design.expand(self.inverse.root)
        self._diagonal = design.expand(self.inverse.diagonal)["mean"]
        self._level_columns = design.expand(np.bincount(design.diagonal_block, design.diagonal_block, design.size))[
            "mean"
        ]

    @property
    def width(self) -> int:
        return self.inverse.root.shape[1]

    def __call__(self, block: Block) -> Contributions:
        model = self.model
        scores = model.scores(block)
        unit_pulls = self._unit_pulls(block)
        pulls = _weighted_sum(unit_pulls, scores)
        shifts = [
            Shifts(_weighted_sum(unit_pulls, curvatures), curvatures[shifted])
            for shifted, curvatures in self._curvatures(block).items()
        ]
        score = model.problem.design.score({name: block.transposed_times(part) for name, part in scores.items()})
        return Contributions(pulls, shifts, ScoreSums(score, float(pulls.squared_lengths(self.inverse).sum())))

    def _curvatures(self, block: Block) -> dict[Predictor, dict[Predictor, Floats]]:
        """For the linear predictor of each part of the formula, the rows' information between it and all predictors."""
        model = self.model
        if model.glm:
            return {"mean": {"mean": model.glm.working_weights(block)}}
        assert model.solution.weighted_at is not None
        eta = model.problem.predictors(model.solution.weighted_at)(block)
        information = model.problem.likelihood.reported_terms(block, eta).information
        return {part: {other: entry(information, part, other) for other in eta} for part in model.frame.columns.terms}

    def _unit_pulls(self, block: Block) -> dict[Predictor, Pulls]:
        """For each linear predictor, the rows' pulls at a score of 1."""
        design = self.model.problem.design
        a = None
        if len(design.diagonal_block):
            columns = np.rint(block.times(self._level_columns)).astype(np.intp)
            row_starts = np.arange(len(block) + 1)
            a = sparse.csr_array((block.times(self._diagonal), columns, row_starts), shape=(len(block), design.size))
        return {name: Pulls(block.times(root), a if name == "mean" else None) for name, root in self._roots.items()}


def _weighted_sum(unit_pulls: dict[Predictor, Pulls], scores: dict[Predictor, Floats]) -> Pulls:
    b, a = unit_pulls["mean"].times(scores["mean"])
    for name, score in scores.items():
        if name != "mean":
            b += unit_pulls[name].b * score[:, None]
    return Pulls(b, a)
