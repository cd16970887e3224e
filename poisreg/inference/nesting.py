"""Whether fits can be compared: the same rows, and one column space inside the other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from poisreg.design.block import Block
from poisreg.engine.least_squares import least_squares
from poisreg.errors import ArgumentError, DataError
from poisreg.models.model import Model
from poisreg.predictors import Predictor, pairs

Target = Callable[[Block, Block], np.ndarray]  # of the large model's block and the small one's

_SAME_SPACE = 1e-16  # the share of a target's sum of squares that may be left unexplained


def require_same_rows(first: Model, second: Model) -> None:
    if first.frame.nobs != second.frame.nobs:
        raise DataError(
            f"The fits use different rows: {first.frame.nobs:,} and {second.frame.nobs:,} observations. Missing values "
            "are the usual cause; drop the incomplete rows from the data, and fit both again."
        )

    def differences(one: Block, other: Block) -> tuple[Any, Any]:
        weights = [block.row_weights() for block in (one, other)]
        return np.count_nonzero(one.y != other.y), np.count_nonzero(weights[0] != weights[1])

    responses, weights = first.frame.blocks.reduce(differences, second.frame.blocks)
    if responses:
        one, other = (str(model.frame.spec.formula.response) for model in (first, second))
        cause = (
            f"use different rows: {one} differs"
            if one == other
            else f"have different responses: {one} and {other} differ"
        )
        raise DataError(f"The fits {cause} in {responses:,} observations.")
    if weights:
        raise DataError("The fits give different weights to their rows, so their likelihoods are not comparable.")


def _retargeted(target: Target, block: Block, other: Block) -> Block:
    """The large model's rows, with a response made from both models' blocks."""
    y = target(block, other).astype(float)
    return replace(block, y=y, weights=None, exposure=None, offsets={})


@dataclass
class Nesting:
    small: Model
    large: Model

    @property
    def frees_theta(self) -> bool:
        return self.large.parameters.shape is not None and self.small.parameters.shape is None

    @property
    def is_on_boundary(self) -> bool:
        """The small model is the large one at theta = inf, where the chi-square law does not hold."""
        return self.frees_theta and bool(np.isinf(self.log_shape_of_small))

    @property
    def log_shape_of_small(self) -> float:
        """The log shape at which the large model has the small one's distribution; NaN if there is none."""
        if shape := self.small.parameters.shape:
            return float(self.small.solution.beta[shape.column])
        assert self.small.distribution and self.large.distribution
        log_shape = self.large.distribution.count.log_shape_giving(self.small.distribution.count)
        return np.nan if log_shape is None else log_shape

    @property
    def df(self) -> int:
        return self.large.parameters.rank - self.small.parameters.rank + self.frees_theta

    def _project(self, part: Predictor, target: Target) -> np.ndarray | None:
        """The large model's coefficients that reproduce `target`, if any do."""
        design = self.large.frame.columns.design.alone(part)
        blocks = self.large.frame.blocks.changed(partial(_retargeted, target), self.small.frame.blocks)
        size = blocks.reduce(lambda block: block.y @ block.y)
        if not size:
            return np.zeros(design.size)
        solution = least_squares(blocks, design, design.columns, np.zeros(design.size))
        return solution.beta if solution and solution.objective <= _SAME_SPACE * size else None

    def coordinates(self, beta: np.ndarray, with_offsets: bool) -> np.ndarray | None:
        """The large model's coefficients for the predictors that `beta` gives the small one."""
        found = np.zeros(len(self.large.parameters.estimates), np.longdouble)
        expanded = self.small.problem.design.expand(beta)
        for part in self.small.frame.columns.terms:
            raw = expanded[part]

            def target(block: Block, other: Block, raw: np.ndarray = raw, part: Predictor = part) -> np.ndarray:
                shift = other.offsets.get(part, 0.0) - block.offsets.get(part, 0.0) if with_offsets else 0.0
                # One exposure written two ways differs by rounding alone.
                return np.asarray(other.times(raw) + np.where(np.abs(shift) < 1e-12, 0, shift))

            projected = self._project(part, target)
            if projected is None:
                return None
            found[self.large.problem.design.spans[part]] = projected
        return found

    def _has_same_exposure(self) -> bool:
        """An exposure that is no offset multiplies the whole mean, so no term can stand in for a change in it."""

        def differences(large: Block, small: Block) -> int:
            ones = np.ones(len(large))
            return int(np.count_nonzero(~np.isclose(large.exposed(ones), small.exposed(ones), rtol=1e-12, atol=0)))

        has_exposure = self.small.frame.spec.multiplier or self.large.frame.spec.multiplier
        return not (has_exposure and self.large.frame.blocks.reduce(differences, self.small.frame.blocks))

    def holds(self) -> bool:
        if not self._has_same_exposure():
            return False
        # One random combination of the columns lies in a space only if all of them do.
        design, blocks = self.small.problem.design, self.small.frame.blocks
        all_pairs = pairs(design.predictors)
        squares = blocks.reduce(lambda block: design.cross(block, dict.fromkeys(all_pairs, np.ones(len(block)))))
        lengths = np.sqrt(design.information(squares).diagonal() / self.small.frame.nobs)
        mixture = np.random.default_rng(0).uniform(1, 2, len(lengths)) / np.where(lengths > 0, lengths, 1)
        return self.coordinates(mixture, with_offsets=True) is not None


def _same_law(small: Model, large: Model) -> bool:
    """Whether the small model's distribution is the large one's, or a special case of it."""
    if small.objective_is_deviance and large.objective_is_deviance:
        return small.family == large.family
    if small.distribution is None or large.distribution is None:
        return False
    if small.distribution == large.distribution:
        return True
    count = large.distribution.count
    has_same_form = small.distribution.with_count(count) == large.distribution and small.family.link == count.link
    return has_same_form and count.log_shape_giving(small.distribution.count) is not None


def nest(first: Model, second: Model) -> Nesting:
    """The two fits as small and large, whichever came first."""
    require_same_rows(first, second)
    orders = [Nesting(first, second), Nesting(second, first)]
    possible = [order for order in orders if _same_law(order.small, order.large)]
    if not possible:
        raise ArgumentError(
            "The fits are not nested: they differ in family, link or kind of model. Use compare() for their AIC."
        )
    for order in possible:
        if order.small.parameters.rank <= order.large.parameters.rank and order.holds():
            return order
    formulas = [model.frame.spec.formula.text for model in (first, second)]
    raise ArgumentError(
        f"The fits are not nested: neither {formulas[0]} nor {formulas[1]}, with its offset, is a special case "
        "of the other. Use compare() for their AIC."
    )
