"""What every fitted model offers. Inference, effects and diagnostics are written against this, and nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.sums import Largest, Smallest
from poisreg.engine.boundary import BoundaryRows
from poisreg.engine.control import Control
from poisreg.engine.problem import Problem
from poisreg.engine.solution import Solution
from poisreg.errors import FitError
from poisreg.families.distribution import Distribution, Moments
from poisreg.families.family import Family
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.spec import GroupChoice
from poisreg.models.absorbed import AbsorbedLevels
from poisreg.models.degrees_of_freedom import DegreesOfFreedom
from poisreg.models.glm_statistics import GlmStatistics
from poisreg.models.maxima import Maxima
from poisreg.models.observations import Observations, as_observations
from poisreg.models.parameters import Parameters
from poisreg.models.random_effects import RandomEffects
from poisreg.predictors import Etas, Predictor

ResidualType = Literal["deviance", "pearson", "response", "working"]

_NO_VARIANCE = 1e-12  # a truncated count at its limit keeps a variance of rounding size


@dataclass(eq=False)
class Model(ABC):
    frame: ModelFrame  # the rows, and how they were made from the data
    problem: Problem  # the likelihood that was maximised
    solution: Solution
    control: Control
    maxima: Maxima | None = None  # where the likelihood was found to have, or may have, several
    # inference/ keeps here the robust errors that were chosen with the fit, since every method needs them.
    default_sandwich: object = field(default=None, init=False)
    node_count: int = field(default=1, kw_only=True)  # of the quadrature over any random effects

    # Whether R would call it `lm`, whose tests and intervals are exact and whose tables have their own form.
    is_linear: ClassVar[bool] = False
    # Whether the objective is a deviance, so that likelihood ratios are differences of deviance.
    objective_is_deviance: ClassVar[bool] = False
    # Whether all that is maximised is the sum of `problem.likelihood` over the rows, at X beta. Profiles then need
    # few refits. It is not so where further effects are integrated or profiled out.
    is_sum_over_rows: ClassVar[bool] = False

    # The estimates

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.frame, self.problem.design, self.solution, self.distribution, self.absorbed)

    @cached_property
    def absorbed(self) -> AbsorbedLevels | None:
        """The levels of any absorbed factors, whose effects are parameters but no coefficients."""
        return AbsorbedLevels(self.frame, self.problem, self.solution) if self.frame.columns.absorbed else None

    @cached_property
    def df(self) -> DegreesOfFreedom:
        return DegreesOfFreedom(
            self.frame, self.solution, lambda: self._df_used, self.observations, self._boundary_rows, self.absorbed
        )

    @property
    def _df_used(self) -> int:
        """What R takes from the number of rows to give the residual degrees of freedom."""
        return self.parameters.rank

    @property
    def dispersion(self) -> float:
        """The variance of a response over V(mu): 1, unless the family estimates it."""
        return 1.0

    @property
    def likeliest_dispersion(self) -> float:
        """The one at which `loglik` is taken."""
        return 1.0

    @property
    def lowest_objective(self) -> float:
        """The objective at the very maximum, from which a profile rises."""
        return self.solution.objective

    @property
    def iterations(self) -> int:
        return len(self.solution.history) if len(self.parameters.names) or self.absorbed else 0

    @property
    def parameter_count(self) -> int:
        """As AIC counts them."""
        return self.parameters.rank + (1 if self.parameters.shape else 0)

    @property
    @abstractmethod
    def loglik(self) -> float:
        """The maximised log-likelihood; NaN for a quasi family."""

    @abstractmethod
    def loglik_at(self, beta: Floats) -> float:
        """The log-likelihood at other parameters, and at the fit's dispersion."""

    def information_criterion(self, penalty: float) -> float:
        """AIC for a penalty of 2, and BIC for one of log(n)."""
        return -2 * self.loglik + penalty * self.parameter_count

    # Random effects

    @property
    def random_effects(self) -> RandomEffects | None:
        return None

    @property
    def by_maximum_likelihood(self) -> Self:
        """The fit whose likelihood tests and profiles compare: itself, unless it was fitted by REML."""
        return self

    def for_groups(self, choice: GroupChoice) -> Self:
        """The same fit, predicting for each row's own group, for a typical group, or for the mean over all groups.

        For the last two, `predictors` leaves out the random effects, and inference/group_means.py averages.
        """
        return self

    def df_of(self, combinations: Floats) -> Floats | None:
        """The degrees of freedom of t for each of `combinations @ beta`, where each has its own."""
        return None

    # The distribution of the response

    @property
    def family(self) -> Family:
        return self.problem.family

    @property
    @abstractmethod
    def distribution(self) -> Distribution | None:
        """That of the response, if it is a count with a likelihood."""

    @property
    def is_inflated(self) -> bool:
        return self.distribution is not None and self.distribution.is_inflated

    @property
    @abstractmethod
    def glm(self) -> GlmStatistics | None:
        """The deviance and the working weights, if the model is a GLM once any theta is taken as known."""

    @property
    def has_one_part(self) -> bool:
        """Whether the mean is the inverse link of one predictor, as in a GLM with or without random effects."""
        return self.distribution is None or self.distribution is self.distribution.count

    @property
    def is_hurdle(self) -> bool:
        return self.distribution is not None and self.distribution.is_hurdle

    @abstractmethod
    def moments(self, eta: Etas) -> Moments:
        """The mean, and the variance before dispersion and weights."""

    # Row by row

    @cached_property
    def predictors(self) -> Callable[[Block], Etas]:
        """Gives the fitted linear predictors of a block's rows."""
        return self.problem.predictors(self.solution.beta)

    @cached_property
    def _boundary_rows(self) -> BoundaryRows | None:
        is_on_finite_boundary = self.solution.on_boundary and self.family.boundaries
        return BoundaryRows(self.problem, self.solution.beta) if is_on_finite_boundary else None

    def observations(self, block: Block) -> Observations:
        """The block's rows as counts, proportions or measurements, with what their weights say of them."""
        eta = self.predictors(block)
        is_at_limit = np.zeros(len(block), bool)
        if self.solution.separation:
            is_at_limit = np.isinf(eta["mean"])
            if "zero" in eta:
                # With one of two parts at its limit, the other may still leave the count to chance.
                is_at_limit = (is_at_limit | np.isinf(eta["zero"])) & (self.moments(eta).variance < _NO_VARIANCE)
        if self._boundary_rows:
            is_at_limit |= self._boundary_rows(block)
        return as_observations(block, eta, self.family.link, self.frame.weight_meaning, is_at_limit)

    @cached_property
    def count_range(self) -> tuple[float, float]:
        """The least count among the observations, and the greatest."""

        def range_in(block: Block) -> tuple[Smallest, Largest]:
            counts = self.observations(block).y
            return Smallest(counts.min()), Largest(counts.max())

        least, greatest = self.frame.blocks.reduce(range_in)
        return float(least), float(greatest)

    @abstractmethod
    def residuals(self, block: Block, kind: ResidualType) -> Floats:
        """A model with no `glm` has only Pearson and response residuals."""

    def row_logliks(self, block: Block) -> Floats:
        """What each row, with its weight, adds to `loglik`."""
        assert self.distribution
        eta = self.predictors(block)
        if block.exposure is not None:
            eta["mean"] = self.family.link.with_mean_times(eta["mean"], block.exposure)
        return block.weighted(self.distribution.log_probability(block.y, eta))

    @abstractmethod
    def scores(self, block: Block) -> dict[Predictor, Floats]:
        """Each row's derivative of the log-likelihood by each predictor, at a dispersion of 1."""

    # Fitting again. refitting.py builds on these.

    @abstractmethod
    def maximise(self, problem: Problem, columns: Integers, beta: Floats, has_start: bool) -> Solution | None:
        """The nearest maximum over `columns`, with the rest of `beta` held. None means that no point is valid.

        It starts from `beta` if `has_start`, and otherwise as a new fit would.
        """

    @abstractmethod
    def fitted_to(self, frame: ModelFrame, is_quick: bool = False) -> Self:
        """The same kind of model on another frame. Of a quick fit, only the objective and the rank are right."""

    def __getstate__(self) -> dict[str, object]:
        """Without what is cached, some of which is functions."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def no_valid_coefficients(family: Family) -> FitError:
    return FitError(
        f"No coefficients give valid means for the {family.name} family with the {family.link} link. "
        "Look for predictors or an offset of extreme size, try another link, or give start=."
    )
