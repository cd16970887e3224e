"""What the engine maximises: a likelihood, on a design and its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Mask
from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import Design
from poisreg.design.sums import Largest
from poisreg.families.distribution import Recession
from poisreg.families.family import Family
from poisreg.families.links import Link
from poisreg.predictors import Etas, Pair, Predictor

R_GLM_RANK_TOLERANCE = 1e-11  # of a column's length: R's glm takes a thousandth of its default epsilon


class RowTerms(NamedTuple):
    """A block's objective, and what each of its rows adds to the score and the information, weights included."""

    objective: float
    scores: dict[Predictor, Floats]
    information: dict[Pair, Floats]


TermsOf = Callable[[Block, Etas], RowTerms]


class Likelihood(ABC):
    """The engine minimises an `objective` on the scale of the deviance: -2 log-likelihood, up to a constant."""

    family: Family  # gives the link of the mean, and its range

    @property
    def is_canonical(self) -> bool:
        """Whether this is a GLM with its canonical link."""
        return False

    @abstractmethod
    def objective(self, block: Block, eta: Etas) -> float:
        """It is not finite where the predictors give no valid mean."""

    def loglik(self, block: Block, eta: Etas) -> float:
        """With all its constants, at a dispersion of 1."""
        return -self.objective(block, eta) / 2

    @abstractmethod
    def row_objectives(self, block: Block, eta: Etas) -> Floats:
        """Each row's share of the objective."""

    @abstractmethod
    def observed_terms(self, block: Block, eta: Etas) -> RowTerms:
        """With the observed information, for Newton's method."""

    @abstractmethod
    def expected_terms(self, block: Block, eta: Etas) -> RowTerms:
        """With the expected information, which is Fisher's."""

    def reported_terms(self, block: Block, eta: Etas) -> RowTerms:
        """With the information that standard errors and score tests use."""
        return self.observed_terms(block, eta)

    @abstractmethod
    def recessions(self, y: Floats) -> dict[Predictor, Recession]:
        """For the predictors whose estimates can run to infinity, the rows that allow it."""

    @property
    def links_that_run_far(self) -> dict[Predictor, Link]:
        """Of the predictors in which some rows may be at their limits long before a fit ends."""
        return {}

    @abstractmethod
    def informative_rows(self, block: Block, predictor: Predictor) -> Mask:
        """The rows in whose likelihood the predictor appears at all."""


class Direction(NamedTuple):
    """A direction of the coefficients that is followed for ever. It sends the rows that it moves to infinity."""

    expanded: dict[Predictor, Floats]  # as `Design.expand` gives it
    least_move: float  # a row that moves by less stays where it is
    only_where_allowed: bool = False  # only the rows whose likelihood is none the worse at infinity
    is_permanent: bool = False  # it moves only absorbed levels, which every refit would take to the same limit
    only_sure_zeros: bool = False  # only the rows whose zero part an earlier direction has taken to plus infinity
    adds_offsets: bool = False  # it is the coefficients themselves, and so moves each row by its whole predictor


@dataclass(eq=False, slots=True)
class Problem:
    """The rows, the model matrices that give their linear predictors, and the likelihood of those."""

    blocks: Blocks
    design: Design
    likelihood: Likelihood
    directions: tuple[Direction, ...] = ()  # under separation, those along which the maximum lies at infinity
    rank_tolerance: float = R_GLM_RANK_TOLERANCE
    # Whether some coefficients are on the way to a limit that the caller can reach without further iterations.
    has_known_limit: Callable[[Floats], bool] | None = None

    @property
    def family(self) -> Family:
        return self.likelihood.family

    def without_directions(self) -> "Problem":
        """The problem in which no row is at its limit, but for those of absorbed levels that are always there."""
        if not self.directions:
            return self
        return replace(self, directions=tuple(direction for direction in self.directions if direction.is_permanent))

    def with_near_rows_at_limit(self, beta: Floats, nearness: dict[Predictor, float]) -> "Problem":
        """Those whose mean or probability `beta` has taken as near to a limit as `nearness`."""
        expanded = self.design.expand(beta.astype(float))
        directions = list(self.directions)
        for name, link in self.likelihood.links_that_run_far.items():
            far_out = abs(float(link.linkfun(np.array(nearness[name]))))
            directions.append(Direction({name: expanded[name]}, far_out, only_where_allowed=True, adds_offsets=True))
        return replace(self, directions=tuple(directions))

    def predictors(self, beta: Floats) -> Callable[[Block], Etas]:
        """Gives a block's linear predictors: X beta plus the offset, or plus or minus infinity at a limit."""
        x_times_beta = self.design.times(beta)

        def predictors_in(block: Block) -> Etas:
            eta = {}
            for name, values in x_times_beta(block).items():
                if name in block.offsets:
                    values += block.offsets[name]
                eta[name] = values.astype(float, copy=False)
            return self.with_limits(block, eta)

        return predictors_in

    def with_limits(self, block: Block, eta: Etas) -> Etas:
        """`eta` with the separated rows at plus or minus infinity."""
        if not self.directions:
            return eta
        signs = self.limit_signs(block)
        return {
            name: np.where((signs[name] != 0) & np.isfinite(values), signs[name] * np.inf, values)
            for name, values in eta.items()
        }

    def limit_signs(self, block: Block) -> Etas:
        """-1 or 1 where a row's predictor is at minus or plus infinity, and 0 where it is finite."""
        signs: Etas = {name: np.zeros(len(block)) for name in self.design.predictors}
        for direction in self.directions:
            for name, direction_signs in self._signs_along(direction, block).items():
                may_move = signs[name] == 0
                if direction.only_sure_zeros:
                    may_move &= signs["zero"] > 0
                signs[name] = np.where(may_move, direction_signs, signs[name])
        return signs

    def _signs_along(self, direction: Direction, block: Block) -> Etas:
        signs: Etas = {}
        for name, recession in self.likelihood.recessions(block.y).items():
            if name not in direction.expanded:
                continue
            moves = block.times(direction.expanded[name])
            if direction.adds_offsets:
                moves = moves + block.offsets.get(name, 0.0)
            falls = moves < -direction.least_move
            rises = moves > direction.least_move
            if direction.only_where_allowed:
                falls &= recession.may_fall
                rises &= recession.may_rise
            signs[name] = np.zeros(len(block))
            signs[name][falls] = -1
            signs[name][rises] = 1
        return signs

    def counted_indicator(self, block: Block, predictor: Predictor) -> Floats:
        """1 in the rows that bear on a predictor and are not at their limit, and 0 in the others."""
        is_finite = self.limit_signs(block)[predictor] == 0
        return (is_finite & self.likelihood.informative_rows(block, predictor)).astype(float)

    def objective(self, beta: Floats) -> float:
        predictors = self.predictors(beta)
        return float(self.blocks.reduce(lambda block: self.likelihood.objective(block, predictors(block))))

    def largest_moves(self, *vectors: Floats) -> list[dict[Predictor, Largest]]:
        """For each vector v and each predictor, the largest size of X v in any row."""
        products = [self.design.times(vector) for vector in vectors]

        def largest_in(block: Block) -> list[dict[Predictor, Largest]]:
            return [
                {name: Largest(np.abs(moves).max(initial=0)) for name, moves in product(block).items()}
                for product in products
            ]

        return self.blocks.reduce(largest_in)

    def mean_response(self) -> float:
        """The weighted mean of the response, for a unit of any exposure that multiplies the mean."""

        def totals(block: Block) -> tuple[float, float]:
            return block.weighted(block.y).sum(), block.exposed(block.row_weights()).sum()

        total, weight = self.blocks.reduce(totals)
        return float(total / weight)


def weighted_sum(values: Floats, weights: Floats | None) -> float:
    return float(values.sum() if weights is None else values.dot(weights))
