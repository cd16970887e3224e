"""A likelihood on a design and its rows, and the passes that evaluate it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from poisreg.design.block import Block
from poisreg.design.blocks import Blocks
from poisreg.design.design import Design
from poisreg.design.sums import Largest
from poisreg.engine.basis import Basis
from poisreg.families.likelihoods import Likelihood, Sums

Predict = Callable[[Block], list[np.ndarray]]


class Pin(NamedTuple):
    """Sends to plus or minus infinity the rows that a direction moves by more than `threshold`."""

    raw: list[np.ndarray]  # the direction, by predictor
    threshold: float
    only_at_edges: bool = False  # only the rows whose response allows it


@dataclass(eq=False, slots=True)
class Problem:
    blocks: Blocks
    design: Design
    likelihood: Likelihood
    pins: tuple[Pin, ...] = ()
    tolerance: float = 1e-11  # for aliasing

    def with_likelihood(self, likelihood: Likelihood) -> "Problem":
        return replace(self, likelihood=likelihood)

    def signs(self, block: Block) -> list[np.ndarray]:
        """By predictor, -1 or 1 in the rows that are pinned and 0 in the others."""
        signs = [np.zeros(len(block)) for _ in self.design.maps]
        for pin in self.pins:
            edges = self.likelihood.edges(block.y) if pin.only_at_edges else None
            for which, raw in enumerate(pin.raw):
                moved = block.times(raw)
                falls, rises = moved < -pin.threshold, moved > pin.threshold
                if edges:
                    if not (edge := edges[which]):
                        continue
                    falls, rises = falls & edge.falls, rises & edge.rises
                signs[which] = np.where(signs[which], signs[which], rises * 1.0 - falls)
        return signs

    def counted_rows(self, block: Block, which: int) -> np.ndarray:
        """1 in the rows that bear on a predictor and are not pinned, and 0 in the others."""
        informative = self.likelihood.informative(block.y, which)
        return ((self.signs(block)[which] == 0) & informative).astype(float)

    def pinned(self, block: Block, etas: list[np.ndarray]) -> list[np.ndarray]:
        if not self.pins:
            return etas
        return [
            np.where((sign != 0) & ~np.isinf(eta), sign * np.inf + 0 * eta, eta)
            for sign, eta in zip(self.signs(block), etas, strict=True)
        ]

    def _offset(self, block: Block, which: int) -> np.ndarray | None:
        place = self.design.offsets[which]
        return None if place is None else block.offsets[place]

    def finite_predictors(self, block: Block, raws: list[np.ndarray]) -> list[np.ndarray]:
        design, etas = self.design, []
        for which, raw in enumerate(raws):
            # Any non-zero entry of a constant predictor's raw coefficients is that constant.
            eta = np.full(len(block), raw[design.ones.argmax()]) if design.constant[which] else block.times(raw)
            if (offset := self._offset(block, which)) is not None:
                eta += offset
            etas.append(eta.astype(float, copy=False))
        return etas

    def predictors(self, beta: np.ndarray | None) -> Predict:
        """Gives a block's linear predictors at `beta`, or at R's starting means if there is none yet."""
        if beta is None:
            return lambda block: self.pinned(block, [self.likelihood.starting_predictor(block)])
        raws = self.design.raw(beta)
        return lambda block: self.pinned(block, self.finite_predictors(block, raws))

    def derivatives(self, beta: np.ndarray | None) -> Callable[[Block], Sums]:
        predict = self.predictors(beta)
        return lambda block: self.likelihood.derivatives(block, predict(block))

    def objective(self, beta: np.ndarray) -> float:
        predict = self.predictors(beta)
        return float(self.blocks.reduce(lambda block: self.likelihood.objective(block, predict(block))))

    def sums(
        self, beta: np.ndarray, design: Design, basis: Basis | None = None, cold: bool = False, rough: bool = False
    ) -> tuple[float, np.ndarray, Any, float]:
        """The objective, the score and information of `design`'s columns, and the least weight, in one pass.

        A cold pass works at the starting means, and its score leads from `beta` to R's first iterate.
        """
        raws, likelihood = self.design.raw(beta), self.likelihood
        design = basis.design if basis else design
        is_at_origin = cold and not beta.any()

        def visit(block: Block) -> tuple[float, list[np.ndarray], list[Any], Largest]:
            etas = [likelihood.starting_predictor(block)] if cold else self.finite_predictors(block, raws)
            objective, scores, curvatures = likelihood.derivatives(block, self.pinned(block, etas))
            if cold:
                held = self._offset(block, 0) if is_at_origin else self.finite_predictors(block, raws)[0]
                scores = [scores[0] + curvatures[0][0] * (etas[0] if held is None else etas[0] - held)]
            if basis:
                block = basis.applied(block)
            crosses, weights = design.cross(block, curvatures, rough), curvatures[0][0]
            products = [block.transposed_times(score) for score in scores]
            return objective, products, crosses, Largest(-weights[weights.argmin()])

        objective, scores, crosses, least = self.blocks.reduce(visit, width=basis.raw.shape[1] if basis else 0)
        return objective, design.score(scores), design.information(crosses), -least

    def reach(self, *vectors: np.ndarray) -> list[list[float]]:
        """For each vector and predictor, the largest size of X times it."""
        raws = [self.design.raw(vector) for vector in vectors]
        return self.blocks.reduce(
            lambda block: [[Largest(np.abs(block.times(raw)).max(initial=0)) for raw in each] for each in raws]
        )
