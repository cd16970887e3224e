"""Models with random effects. Given those effects, each is one of the other models with a further offset."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.engine.control import Control
from poisreg.engine.inverse import Inverse
from poisreg.engine.laplace.search import Maximum, maximise, maximise_restricted
from poisreg.engine.laplace.surface import Descent, Surface
from poisreg.engine.laplace.surfaces import MixedProblem, generalised_surface
from poisreg.engine.problem import Problem
from poisreg.engine.separation import with_separation
from poisreg.engine.solution import Iterate, Solution
from poisreg.errors import FitError
from poisreg.families.distribution import Distribution, Moments
from poisreg.families.family import Family
from poisreg.frame.model_frame import ModelFrame
from poisreg.frame.spec import GroupChoice
from poisreg.models.count_search import CountSearch
from poisreg.models.model import Model, ResidualType
from poisreg.models.parameters import shape_column
from poisreg.models.random_effects import RandomEffects, with_group_effects
from poisreg.predictors import Etas, Predictor


@dataclass(eq=False, slots=True, kw_only=True)
class MixedSolution(Solution):
    """Its objective is -2 times the log-likelihood, and its inverse allows for the variances being estimated."""

    surface: Surface
    descent: Descent


@dataclass(eq=False, kw_only=True)
class MixedModel(Model):
    """A generalised linear, truncated or two-part mixed model, by the Laplace approximation or by quadrature."""

    fixed: Model  # the fit without the random effects
    node_count: int = 1
    is_reml: bool = False

    @classmethod
    def fit(cls, fixed: Model, control: Control, node_count: int = 1) -> Self:
        """`fixed` gives the start. It also shows which columns are aliased, and which rows are separated."""
        model = cls(fixed.frame, fixed.problem, fixed.solution, control, fixed=fixed, node_count=node_count)
        with fixed.frame.blocks.busy():
            problem, solution = model._best_inflation() if model.is_inflated else model._from_fixed_fit()
        return replace(model, problem=problem, solution=solution)

    def _from_fixed_fit(self) -> tuple[Problem, Solution]:
        """A direction in which no row's likelihood falls is one of separation whatever the groups' effects are."""
        start = self.fixed.solution
        columns = start.estimated
        if start.separation:
            columns = np.setdiff1d(columns, start.separation.free.columns)
        solution = self._required(self._maximum(self.problem, columns, start.beta, self.control))
        estimated = solution.estimated
        if start.separation:
            estimated = np.union1d(estimated, start.separation.free.columns)
        return self.problem, replace(solution, estimated=estimated, aliased=start.aliased, separation=start.separation)

    def _best_inflation(self) -> tuple[Problem, Solution]:
        """Groups can explain zeros too, so the fixed fit may have too much inflation, or none where some is due."""
        assert self.distribution
        problem = self.problem.without_directions()
        start = self.fixed.solution
        search = CountSearch(problem, self.distribution, self.control)
        starts = [search.rough_fits(start.estimated, np.zeros(len(start.beta)))]
        if not start.separation:
            starts.append(start.beta)
        ends = [self._maximum(problem, start.estimated, beta, self.control) for beta in starts if beta is not None]
        solutions = [end for end in ends if end is not None]
        # A descent that fails has run up a spike of the approximation, so its height means nothing.
        converged = [solution for solution in solutions if solution.converged]
        best = self._required(min(converged or solutions, key=attrgetter("objective"), default=None))
        return with_separation(problem, replace(best, aliased=start.aliased), self.control, self._maximum)

    def _required(self, solution: Solution | None) -> Solution:
        if solution is None:
            raise FitError(
                f"Under the {self.family.link} link some group's means are at the end of their range, where the "
                "Laplace approximation does not exist. Use the log or the logit link."
            )
        return solution

    def _surface_of(self, mixed: MixedProblem) -> Surface:
        return generalised_surface(mixed, self.distribution, self.node_count)

    def _maximum(
        self, problem: Problem, columns: Integers, beta: Floats, control: Control, needs_errors: bool = True
    ) -> Solution | None:
        blocks = [[block.effects for block in grouping.blocks] for grouping in self.frame.groupings]
        rows = self.frame.in_memory("A mixed model").block
        surface = self._surface_of(MixedProblem(problem, rows, blocks, columns, beta))
        surface.threads = control.threads
        maximum = maximise(surface, control.maxit, needs_errors)
        return None if maximum is None else self._solution_at(maximum, surface.estimated, needs_errors)

    def _solution_at(self, maximum: Maximum, estimated: Integers, needs_errors: bool) -> MixedSolution:
        surface, descent = maximum
        point = descent.point
        column = shape_column(self.problem.design)
        if column is not None and np.isfinite(point.beta[column]):
            estimated = np.append(estimated, column)
        root = surface.coefficient_root(descent)
        # Only under inflation can the groups bring about a separation, which the step that is left then shows.
        may_be_separated = needs_errors and self.is_inflated
        return MixedSolution(
            beta=point.beta,
            estimated=np.sort(estimated),
            objective=float(2 * (point.value + surface.constant)),
            inverse=Inverse(np.zeros(len(root)), root),
            weighted_at=point.beta,
            last_change=surface.scoring_step(point) if may_be_separated else np.zeros(len(root)),
            converged=descent.converged,
            history=[Iterate(beta, objective + 2 * surface.constant) for beta, objective in descent.history],
            surface=surface,
            descent=descent,
        )

    # The estimates

    @cached_property
    def random_effects(self) -> RandomEffects:
        assert isinstance(self.solution, MixedSolution)
        return RandomEffects(self.frame.groupings, self.solution.surface, self.solution.descent)

    @property
    def parameter_count(self) -> int:
        return super().parameter_count + self.random_effects.parameter_count

    @property
    def _df_used(self) -> int:
        return self.parameter_count  # as lme4 counts

    @property
    def loglik(self) -> float:
        return -self.solution.objective / 2 if self.random_effects.surface.has_likelihood else self.fixed.loglik

    def loglik_at(self, beta: Floats) -> float:
        return self.random_effects.at_coefficients(beta).loglik

    # Given the random effects

    @cached_property
    def _given_effects(self) -> Model:
        """It knows nothing of groups, so its rows must come from `_with_effects`."""
        return replace(self.fixed, problem=self.problem, solution=self.solution, maxima=None)

    def _with_effects(self, block: Block) -> Block:
        return with_group_effects(block, self.random_effects.effects) if self.frame.spec.random == "fitted" else block

    def for_groups(self, choice: GroupChoice) -> Self:
        if choice == self.frame.spec.random:
            return self
        other = replace(self, frame=replace(self.frame, spec=replace(self.frame.spec, random=choice)))
        other.random_effects = self.random_effects
        return other

    @cached_property
    def predictors(self) -> Callable[[Block], Etas]:
        given_effects = self.problem.predictors(self.solution.beta)
        return lambda block: given_effects(self._with_effects(block))

    @cached_property
    def family(self) -> Family:
        is_still_being_fitted = not isinstance(self.solution, MixedSolution)
        if is_still_being_fitted:
            return self.fixed.family
        return replace(self._given_effects.family, estimates_dispersion=False)

    @property
    def distribution(self) -> Distribution | None:
        return self.fixed.distribution

    def row_logliks(self, block: Block) -> Floats:
        """Given the effects of each row's groups, so that their sum is not `loglik`."""
        if self.distribution:
            return super().row_logliks(block)
        assert self.family.density
        mu = self.family.link.linkinv(self.predictors(block)["mean"])
        return self.family.density.loglik(block.y, mu, block.row_weights(), block.trials, self.dispersion)

    @property
    def glm(self) -> None:
        return None

    def moments(self, eta: Etas) -> Moments:
        return self._given_effects.moments(eta)

    def residuals(self, block: Block, kind: ResidualType) -> Floats:
        return self._given_effects.residuals(self._with_effects(block), kind)

    def scores(self, block: Block) -> dict[Predictor, Floats]:
        return self.problem.likelihood.observed_terms(block, self.predictors(block)).scores

    # Fitting again

    def maximise(self, problem: Problem, columns: Integers, beta: Floats, has_start: bool) -> Solution | None:
        """The variances are estimated anew. The fit's own curvature gives a better start than `beta` could."""
        with self.frame.blocks.busy():
            solution = self._on_own_surface(problem, columns, beta, tries_other_starts=not has_start)
            if solution is not None:
                return solution
            start = self.fixed.maximise(problem, columns, beta, has_start=False)
            if start is None:
                return None
            return self._maximum(problem, start.estimated, start.beta, self.control, needs_errors=False)

    def _on_own_surface(
        self, problem: Problem, columns: Integers, beta: Floats, tries_other_starts: bool
    ) -> Solution | None:
        """The maximum with all but `columns` held. None if that is no part of the fit's surface, or was not found."""
        surface = self.random_effects.surface
        descent = self.random_effects.descent
        free = np.intersect1d(columns, self.parameters.coefficients)
        held_by_surface = np.setdiff1d(self.parameters.coefficients, surface.estimated)
        if problem.directions is not self.problem.directions or np.isin(held_by_surface, free).any():
            return None
        if not np.array_equal(beta[held_by_surface], self.solution.beta[held_by_surface]):
            return None
        held = np.setdiff1d(surface.estimated, free)
        restriction = surface.holding(descent, held, beta[held])
        maximum = maximise_restricted(restriction, descent, self.control.maxit, tries_other_starts)
        if maximum is None or not maximum.descent.converged:
            return None
        return self._solution_at(maximum, free, needs_errors=False)

    def fitted_to(self, frame: ModelFrame, is_quick: bool = False) -> Self:
        return self.fit(self.fixed.fitted_to(frame), self.control, self.node_count)
