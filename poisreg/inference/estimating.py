"""The influence of each row, or cluster of rows, on the estimates: B X's, for the inverse information B and scores s.

The sandwich B M B is the sum of the influences' outer products. B is its bread, and M = sum of X's s'X its meat.

B is kept as S S' + P P', where P is thin and S is sparse. An influence is then S a + P b, with a = S'X's and b = P'X's.
b is short, and a row's a has entries only at its level of the largest factor, so their products need no wide matrix.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.level_blocks import spread_by_level
from poisreg.design.sums import Largest
from poisreg.engine.inverse import Inverse
from poisreg.inference.factored import FactoredMatrix, SparseProduct
from poisreg.models.model import Model
from poisreg.predictors import Predictor, entry

ByPredictor = dict[Predictor, Floats]

_SMALL_MATRIX = 20_000  # entries; a dense product of this size takes less time than setting up a sparse one
_MOST_ENTRIES_OF_LEVEL = 64  # in a row's a; an a with more is that of a cluster with rows in many levels
_MANY_PRODUCTS = 1e6  # in a a'; fewer take a few milliseconds
FULL_LEVERAGE = 1e-6  # the distance from 1; a leverage is good to 1e-8 in a well-conditioned design


@dataclass(eq=False)
class Meat:
    """The sums of b b', a b' and a a' over some influences. Without a large factor there is only the first."""

    bb: Floats
    ab: Floats | None = None
    aa: sparse.csr_array | None = None
    # Clusters that each have rows in many levels would fill a a'. Their a's are kept instead, each with a factor.
    crossing: tuple[tuple[float, sparse.csr_array], ...] = ()

    def __add__(self, other: "Meat") -> "Meat":
        if self.ab is None or self.aa is None:
            return Meat(self.bb + other.bb, other.ab, other.aa, other.crossing)
        if other.ab is None or other.aa is None:
            return other + self
        return Meat(self.bb + other.bb, self.ab + other.ab, self.aa + other.aa, self.crossing + other.crossing)

    def times(self, factor: float) -> "Meat":
        if self.ab is None or self.aa is None:
            return Meat(factor * self.bb)
        crossing = tuple((factor * own_factor, a) for own_factor, a in self.crossing)
        return Meat(factor * self.bb, factor * self.ab, self.aa * factor, crossing)

    def sandwich(self, inverse: Inverse) -> FactoredMatrix:
        """The sum of (S a + P b)(S a + P b)'."""
        left = inverse.root @ self.bb
        if self.ab is None or self.aa is None:
            return FactoredMatrix(inverse.root, np.zeros(len(left)), left=left)
        S = inverse.sparse_root()
        sparse_part = sparse.csr_array(S @ self.aa @ S.T)
        matrix = FactoredMatrix(
            inverse.root, sparse_part.diagonal(), left=left + 2 * (S @ self.ab), sparse_part=sparse_part
        )
        if by_level := inverse.by_level:
            within_levels = sum(
                (factor * _products_within_levels(a, by_level.slots) for factor, a in self.crossing), self.aa
            )
            matrix.level_factors = (by_level.times_blocks(within_levels), by_level.packed)
        if self.crossing:
            influences = sparse.csr_array(S @ sparse.vstack([a for _, a in self.crossing]).T)
            factors = np.concatenate([np.full(a.shape[0], factor) for factor, a in self.crossing])
            matrix.add_crossing(SparseProduct(sparse.csr_array(influences * factors), influences))
        return matrix


def _products_within_levels(a: sparse.csr_array, slots: int) -> sparse.csr_array:
    """Those entries of a'a that join two slots of one level. Each row of a is cut into a row for each level."""
    a = a.sorted_indices()
    level_starts = np.flatnonzero(np.diff(a.indices // slots)) + 1
    starts = np.union1d(a.indptr, level_starts)
    pieces = sparse.csr_array((a.data, a.indices, starts), shape=(len(starts) - 1, a.shape[1]))
    return sparse.csr_array(pieces.T @ pieces)


class Influences(NamedTuple):
    """Matrices with one row for each row or cluster of the data."""

    b: Floats
    a: sparse.csr_array | None  # None if the design has no large factor

    def meat(self, most_entries: int = _MOST_ENTRIES_OF_LEVEL) -> Meat:
        """If a typical a has more than `most_entries`, they are not multiplied out."""
        if self.a is None:
            return Meat(self.b.T @ self.b)
        products = np.square(np.diff(self.a.indptr), dtype=float).sum()
        if products > max(_MANY_PRODUCTS, most_entries * self.a.nnz):
            none = sparse.csr_array((self.a.shape[1], self.a.shape[1]))
            return Meat(self.b.T @ self.b, self.a.T @ self.b, none, crossing=((1.0, self.a),))
        return Meat(self.b.T @ self.b, self.a.T @ self.b, sparse.csr_array(self.a.T @ self.a))

    def plus(self, other: "Influences") -> "Influences":
        if self.a is None or other.a is None:
            return Influences(self.b + other.b, other.a if self.a is None else self.a)
        return Influences(self.b + other.b, self.a + other.a)

    def times(self, factors: Floats) -> "Influences":
        """Each row times its factor."""
        a = self.a
        if a is not None:
            a = sparse.csr_array((a.data * np.repeat(factors, np.diff(a.indptr)), a.indices, a.indptr), a.shape)
        return Influences(self.b * factors[:, None], a)

    def rows(self, chosen: Integers) -> "Influences":
        return Influences(self.b[chosen], None if self.a is None else self.a[chosen])

    def summed(self, factors: Floats, groups: Integers, count: int) -> "Influences":
        """The sum of factor times row within each of `count` groups."""
        rows = len(groups)
        if self.a is None and count * rows <= _SMALL_MATRIX:
            dense_adder = np.zeros((count, rows))
            dense_adder[groups, np.arange(rows)] = factors
            return Influences(dense_adder @ self.b, None)
        adder = sparse.csc_array((factors, groups, np.arange(rows + 1)), shape=(count, rows))
        return Influences(adder @ self.b, None if self.a is None else sparse.csr_array(adder @ self.a))

    def squared_lengths(self) -> Floats:
        """s'X B X's: each influence's squared length, measured in model-based standard errors."""
        lengths = np.einsum("ij,ij->i", self.b, self.b)
        if self.a is not None:
            lengths += self.a.power(2).sum(axis=1)
        return lengths


class Shifts(NamedTuple):
    """For each row or cluster, what would follow if one linear predictor were 1 higher there alone."""

    influences: Influences
    information: Floats  # about such a shift

    def leverages(self) -> Floats:
        """The share of the shift that the model would fit. For a GLM's rows these are the hat values."""
        lengths = self.influences.squared_lengths()
        return np.divide(lengths, self.information, np.zeros(len(lengths)), where=self.information > 0)

    def fitted_exactly(self) -> "ExactFits":
        """Those with a leverage of 1: the model has, in effect, a dummy for that row or cluster."""
        leverages = self.leverages()
        exact = with_full_leverage(leverages)
        meat = self.influences.rows(exact).times(self.information[exact] ** -0.5).meat()
        return ExactFits(len(exact), meat, Largest(leverages.max(initial=0)))


def with_full_leverage(leverages: Floats) -> Integers:
    """The places of the leverages that are 1."""
    (places,) = (np.abs(leverages - 1) < FULL_LEVERAGE).nonzero()
    return places


class ExactFits(NamedTuple):
    """The rows or clusters whose residuals sum to zero whatever the data."""

    number: int
    meat: Meat  # of the model-based variance that their shifts account for
    largest_leverage: Largest = Largest(0.0)  # of any row or cluster, be it fitted exactly or not


class ScoreSums(NamedTuple):
    """What sets the accuracy of a sandwich."""

    # The sums of the rows' influences, which are zero at the exact maximum. That of a is 0 without a large factor.
    b: Floats
    a: Floats | float
    # These two are of the mean's predictor, and their ratio estimates the dispersion.
    squared_scores: float
    information: float

    @property
    def decrement(self) -> float:
        """s'B s for the whole score s: the fall in the objective that one more step would bring."""
        return float(np.square(self.b).sum() + np.square(self.a).sum())


@dataclass(eq=False)
class RowContributions:
    """What the rows of one block bring to a sandwich."""

    scores: ByPredictor
    information: dict[Predictor, ByPredictor]  # between the predictor of each part of the formula and all predictors
    unit_influences: dict[Predictor, Influences]  # at a score of 1
    sums: ScoreSums

    def by_row(self, scores: ByPredictor) -> Influences:
        return reduce(Influences.plus, (self.unit_influences[name].times(score) for name, score in scores.items()))

    def by_group(self, scores: ByPredictor, groups: Integers, count: int) -> Influences:
        parts = (self.unit_influences[name].summed(score, groups, count) for name, score in scores.items())
        return reduce(Influences.plus, parts)

    def leverages(self, part: Predictor) -> Floats:
        information = self.information[part]
        if len(information) == 1:  # the hat values W x'Bx, without forming the shifts
            return information[part] * self.unit_influences[part].squared_lengths()
        return self.shifts(part).leverages()

    def shifts(self, part: Predictor) -> Shifts:
        return Shifts(self.by_row(self.information[part]), self.information[part][part])


class EstimatingFunctions:
    """Gives the contributions of any block of a model's rows."""

    def __init__(self, model: Model) -> None:
        design = model.problem.design
        self.model = model
        self.inverse = model.solution.inverse
        self.width = self.inverse.root.shape[1]
        self._roots = design.expand(self.inverse.root)
        if self.inverse.by_level:
            self._level_roots = design.expand(self.inverse.by_level.packed)
        elif len(design.diagonal_block):
            self._diagonal_root = design.expand(np.sqrt(self.inverse.diagonal))["mean"]
            # If each level's coefficient is the number of its column, X beta tells the column of a row's level.
            numbers = np.zeros(design.size)
            numbers[design.diagonal_block] = design.diagonal_block
            self._level_columns = design.expand(numbers)["mean"]

    def __call__(self, block: Block) -> RowContributions:
        scores, information = self._scores_and_information(block)
        units = {name: self._unit_influences(block, name) for name in scores}
        sums = ScoreSums(
            b=np.sum([scores[name] @ unit.b for name, unit in units.items()], axis=0),
            a=sum(scores[name] @ unit.a for name, unit in units.items() if unit.a is not None),
            squared_scores=float(scores["mean"].dot(scores["mean"])),
            information=float(np.abs(information["mean"]["mean"]).sum()),
        )
        return RowContributions(scores, information, units, sums)

    def _scores_and_information(self, block: Block) -> tuple[ByPredictor, dict[Predictor, ByPredictor]]:
        model = self.model
        if model.glm:  # as in R's sandwich package, which takes any theta as known
            weights = model.glm.working_weights(block)
            return {"mean": weights * model.glm.residuals(block, "working")}, {"mean": {"mean": weights}}
        _, scores, triangle = model.problem.likelihood.reported_terms(block, model.predictors(block))
        parts = model.frame.columns.terms
        return scores, {part: {other: entry(triangle, part, other) for other in scores} for part in parts}

    def _unit_influences(self, block: Block, predictor: Predictor) -> Influences:
        design = self.model.problem.design
        b = block.times(self._roots[predictor])
        if self.inverse.by_level and (level_blocks := design.level_blocks):
            packed = block.times(self._level_roots[predictor])
            return Influences(b, spread_by_level(packed, level_blocks.levels_of_rows(block), level_blocks.levels))
        if predictor != "mean" or not len(design.diagonal_block):
            return Influences(b, None)
        columns = np.rint(block.times(self._level_columns)).astype(np.intp)
        return Influences(b, spread_by_level(block.times(self._diagonal_root)[:, None], columns, design.size))
