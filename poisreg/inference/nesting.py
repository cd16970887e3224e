"""Whether fits can be compared: the same rows, the same distribution, and one column space inside the other."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from poisreg.arrays import Floats
from poisreg.design.block import Block
from poisreg.design.design import CrossSums
from poisreg.engine.least_squares import least_squares
from poisreg.errors import ArgumentError, DataError
from poisreg.inference.random_nesting import has_nested_random_part, random_dimension
from poisreg.models.model import Model
from poisreg.predictors import Predictor, pairs

# A predictor lies in a column space if least squares leaves less than this share of its sum of squares, which is
# 1e-8 of its length: half of a double's digits, the rest being for a poorly conditioned design.
_SAME_SPACE = 1e-16
_SAME_EXPOSURE = 1e-12  # one exposure, or its log, that is written in two ways differs by no more


def require_same_rows(first: Model, second: Model) -> None:
    if first.frame.nobs != second.frame.nobs:
        raise DataError(
            f"The fits use different rows: {first.frame.nobs:,} and {second.frame.nobs:,} observations. Missing values "
            "are the usual cause; drop the incomplete rows from the data, and fit both again."
        )

    def differences(one: Block, other: Block) -> tuple[int, int]:
        in_response = np.count_nonzero(one.y != other.y)
        return int(in_response), int(np.count_nonzero(one.row_weights() != other.row_weights()))

    other_responses, other_weights = first.frame.blocks.reduce(differences, second.frame.blocks)
    if other_responses:
        one, other = (str(model.frame.spec.formula.response) for model in (first, second))
        if one == other:
            raise DataError(f"The fits use different rows: {one} differs in {other_responses:,} observations.")
        raise DataError(
            f"The fits have different responses: {one} and {other} differ in {other_responses:,} observations."
        )
    if other_weights:
        raise DataError("The fits give different weights to their rows, so their likelihoods are not comparable.")


@dataclass
class Nesting:
    """Two fits, of which the small one is a special case of the large one."""

    small: Model
    large: Model

    @property
    def frees_shape(self) -> bool:
        """Whether only the large model estimates a shape, such as theta."""
        return self.large.parameters.shape is not None and self.small.parameters.shape is None

    @property
    def is_on_boundary(self) -> bool:
        """Whether the small model is the large one with its shape on a boundary. No chi-square holds there."""
        return self.frees_shape and bool(np.isinf(self.log_shape_of_small))

    @property
    def boundary_count(self) -> int:
        """How many of the large model's parameters lie on a boundary in the small one: any shape, and new variances."""
        return (1 if self.is_on_boundary else 0) + self.added_variances

    @cached_property
    def added_variances(self) -> int:
        return random_dimension(self.large) - random_dimension(self.small)

    @property
    def added_random_parameters(self) -> int:
        small, large = (
            model.random_effects.parameter_count if model.random_effects else 0 for model in (self.small, self.large)
        )
        return large - small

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
        added_coefficients = self.large.parameters.rank - self.small.parameters.rank
        return added_coefficients + self.added_random_parameters + (1 if self.frees_shape else 0)

    def small_estimate(self) -> Floats:
        """The small model's estimate, as parameters of the large one."""
        beta = self.in_large(self.small.solution.beta, with_offsets=True)
        assert beta is not None
        if shape := self.large.parameters.shape:
            beta[shape.column] = self.log_shape_of_small
        return beta

    def in_large(self, beta: Floats, with_offsets: bool = False) -> Floats | None:
        """The large model's coefficients for the predictors that `beta` gives the small one, if there are any.

        Any shape is left at 0.
        """
        large_design = self.large.problem.design
        in_large = np.zeros(large_design.size, np.longdouble)
        expanded = self.small.problem.design.expand(beta)
        for predictor in self.small.frame.columns.terms:
            as_response = partial(_with_small_predictor, predictor, expanded[predictor], with_offsets)
            blocks = self.large.frame.blocks.changed(as_response, self.small.frame.blocks)
            sum_of_squares = blocks.reduce(lambda block: float(block.y @ block.y))
            if not sum_of_squares:
                continue
            design = large_design.alone(predictor)
            projection = least_squares(blocks, design, design.columns, np.zeros(design.size))
            if projection is None or projection.objective > _SAME_SPACE * sum_of_squares:
                return None
            in_large[large_design.spans[predictor]] = projection.beta
        return in_large

    def holds(self) -> bool:
        """Whether the small model's columns and offsets are combinations of the large one's."""
        if not (self._has_same_exposure() and has_nested_random_part(self.small, self.large)):
            return False
        # A random combination of columns lies in a space only if all of them do, so one projection decides it.
        sizes = _root_mean_squares(self.small)
        combination = np.random.default_rng(0).uniform(1, 2, len(sizes)) / np.where(sizes > 0, sizes, 1)
        return self.in_large(combination, with_offsets=True) is not None

    def _has_same_exposure(self) -> bool:
        """An exposure that is no offset multiplies the whole mean, so no term can stand in for a change in it."""

        def differences(large: Block, small: Block) -> int:
            ones = np.ones(len(large))
            is_same = np.isclose(large.exposed(ones), small.exposed(ones), rtol=_SAME_EXPOSURE, atol=0)
            return int(np.count_nonzero(~is_same))

        has_exposure = self.small.frame.spec.direct_exposure or self.large.frame.spec.direct_exposure
        return not (has_exposure and self.large.frame.blocks.reduce(differences, self.small.frame.blocks))


def nest(first: Model, second: Model) -> Nesting:
    """The two fits as small and large, whichever came first."""
    require_same_rows(first, second)
    if first.random_effects and second.random_effects and first.node_count != second.node_count:
        raise ArgumentError(
            f"The fits have nagq={first.node_count} and nagq={second.node_count}, so their likelihoods differ by the "
            "error of an approximation too. Give both the same, as in fit.update(nagq=1)."
        )
    first = first.by_maximum_likelihood
    second = second.by_maximum_likelihood
    orders = [Nesting(first, second), Nesting(second, first)]
    possible = [order for order in orders if _is_special_distribution(order.small, order.large)]
    if not possible:
        raise ArgumentError(
            "The fits are not nested: they differ in family, link or kind of model. Use compare() for their AIC."
        )
    for order in possible:
        if order.small.parameters.rank <= order.large.parameters.rank and order.holds():
            return order
    raise ArgumentError(
        f"The fits are not nested: neither {first.frame.spec.text} nor {second.frame.spec.text}, "
        "with its offset, is a special case of the other. Use compare() for their AIC."
    )


def _is_special_distribution(small: Model, large: Model) -> bool:
    """Whether the small model's distribution is the large one's, or a special case of it."""
    if small.objective_is_deviance and large.objective_is_deviance:
        return small.family == large.family
    if small.distribution is None or large.distribution is None:
        return small.family == large.family
    if small.distribution == large.distribution:
        return True
    count = large.distribution.count
    has_same_form = small.distribution.with_count(count) == large.distribution and small.family.link == count.link
    return has_same_form and count.log_shape_giving(small.distribution.count) is not None


def _with_small_predictor(
    predictor: Predictor, expanded: Floats, with_offsets: bool, large: Block, small: Block
) -> Block:
    """The large model's rows, with what their columns must reproduce of the small model's predictor as response."""
    response = small.times(expanded).astype(float)
    if with_offsets:
        difference = small.offsets.get(predictor, 0.0) - large.offsets.get(predictor, 0.0)
        response += np.where(np.abs(difference) < _SAME_EXPOSURE, 0, difference)
    return replace(large, y=response, weights=None, exposure=None, offsets={})


def _root_mean_squares(model: Model) -> Floats:
    """Of each of the model's columns. An absorbed level counts as 1."""
    design = model.problem.design.without_absorbed if model.absorbed else model.problem.design
    all_pairs = pairs(design.predictors)

    def sums_in(block: Block) -> CrossSums:
        return design.cross(block.without_absorbed(), dict.fromkeys(all_pairs, np.ones(len(block))))

    sizes = np.ones(model.parameters.size)
    sizes[: design.size] = np.sqrt(design.information(model.frame.blocks.reduce(sums_in)).diagonal() / model.frame.nobs)
    return sizes
