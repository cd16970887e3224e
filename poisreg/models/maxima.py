"""The search among the several maxima of a zero-inflated likelihood, and the choice of the one to report.

A fit reports the highest finite maximum. The likelihood may be higher still at infinity, where the zero part
becomes a step that cuts off a few extreme zeros, but that describes those rows and not the population. Such a
limit is reported only if there is no finite maximum, or none as high as the fit of a submodel.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, merged_triangle
from poisreg.design.block import Block
from poisreg.design.sums import Largest
from poisreg.engine.maximise import R_ITERATIONS
from poisreg.engine.separation import STILL_MOVING
from poisreg.engine.solution import Solution
from poisreg.families.links import Link
from poisreg.models.count_search import CountSearch
from poisreg.models.inflation_starts import InflationStarts
from poisreg.models.inflation_step import LevelSteps
from poisreg.models.level_starts import LevelStarts
from poisreg.models.parameters import Term, shape_column

# A maximum is sharp if the mean inflation is this many standard errors from 0 ...
_SHARP_Z = 10.0
# ... and no row's zero predictor has a larger standard error than this. In simulation, 3 of 1,455 such maxima
# were not the highest; at 8 standard errors it was 16 of 621.
_SHARP_ERROR = 1.5
_FEW_TERMS = 4  # with more, submodels are screened first, since their own submodels double with each term
# Starts that led to a higher maximum in simulation began at most about this far below, in -2 log-likelihood.
_PROMISING = 15.0
_TRIAL_STEPS = 4  # by then most climbs are near the height at which they end
_CATCHING_UP = 2.0  # a climb that is further behind after its trial steps, in -2 log-likelihood, is broken off
_SAME_HEIGHT = 1e-6  # in -2 log-likelihood; a climb to infinity stops about this far short
_ROUNDING = 1e-10  # of a large objective, relative to itself


class Maximum(NamedTuple):
    solution: Solution
    is_finite: bool  # apart from plain separation


class Maxima(NamedTuple):
    reported: Solution
    others: list[Solution]  # highest first
    broken_off: list[Solution]  # climbs towards lower maxima, which only a profile needs

    @property
    def higher_limit(self) -> Solution | None:
        """The highest point at infinity, if the likelihood there exceeds the reported maximum."""
        return self.others[0] if self.others and is_higher(self.others[0], self.reported) else None


def is_higher(solution: Solution, other: Solution) -> bool:
    """Whether a likelihood exceeds another by more than the iterations leave open."""
    return solution.objective < other.objective - _SAME_HEIGHT - _ROUNDING * abs(other.objective)


@dataclass
class Climbs:
    """The distinct maxima that climbs over the same columns have reached."""

    search: CountSearch
    columns: Integers
    terms: list[Term]
    steps: LevelSteps | None
    maxima: list[Maximum] = field(default_factory=list)  # highest first
    broken_off: list[Solution] = field(default_factory=list)

    @property
    def highest(self) -> Solution | None:
        return self.maxima[0].solution if self.maxima else None

    @property
    def highest_finite(self) -> Solution | None:
        return next((maximum.solution for maximum in self.maxima if maximum.is_finite), None)

    def climb_from(self, start: Floats) -> None:
        self.finish(self.search.run(self.columns, start, has_start=True))

    def try_from(self, start: Floats) -> None:
        """Takes a few steps, and goes on only if they come near the highest finite maximum so far."""
        trial = self.search.with_maxit(_TRIAL_STEPS).run(self.columns, start, has_start=True)
        finite = self.highest_finite
        if trial is None or trial.converged:
            self.add(trial)
        elif finite and trial.objective > finite.objective + _CATCHING_UP:
            self.broken_off.append(trial)
        else:
            self.climb_from(trial.beta)

    def try_steps(self, climb: Solution) -> None:
        """Adds the limits in which the zero part of `climb` has become a step in each of many levels."""
        if self.steps:
            bar = self.highest.objective + _PROMISING if self.highest else np.inf
            for limit in self.steps.limits(self.columns, climb, bar):
                self.add(limit)

    def is_near_steps(self, climb: Solution) -> bool:
        return self.steps is not None and self.steps.are_near(climb.beta)

    def finish(self, climb: Solution | None) -> None:
        """Adds the end of a climb, once its levels are at their own highest maxima, and any steps that it is near."""
        if climb and climb.converged:
            climb = self._with_levels_at_their_highest(climb)
            climb = self._higher_from(LevelStarts.with_inflation_restored, climb)
        self.add(climb)
        if climb and (not climb.converged or self.is_near_steps(climb)):
            self.try_steps(climb)

    def add(self, solution: Solution | None) -> None:
        """Puts a solution in its place, unless it is no maximum or is there already."""
        if not (solution and solution.converged):
            return
        is_finite = not self._runs_to_infinity(solution)
        for known in self.maxima:
            is_level = not (is_higher(solution, known.solution) or is_higher(known.solution, solution))
            if is_level and known.is_finite == is_finite:
                return
        no_lower = [known for known in self.maxima if not is_higher(solution, known.solution)]
        self.maxima.insert(len(no_lower), Maximum(solution, is_finite))

    def _with_levels_at_their_highest(self, climb: Solution) -> Solution:
        """Steps are left to `try_steps`, since a maximum with a moderate slope must not be lost to them."""
        if self.is_near_steps(climb):
            return climb
        higher = self._higher_from(LevelStarts.at_other_maxima, climb)
        return climb if self.is_near_steps(higher) else higher

    def _higher_from(self, new_start: Callable[[LevelStarts], Floats | None], climb: Solution) -> Solution:
        """`climb`, unless one from a new start for some of its levels ends higher."""
        starts = LevelStarts.of(self.search, self.terms, climb)
        start = new_start(starts) if starts else None
        further = None if start is None else self.search.run(self.columns, start, has_start=True)
        return further if further and further.converged and is_higher(further, climb) else climb

    def _runs_to_infinity(self, solution: Solution) -> bool:
        """Whether the last step still took the inflation away from some zeros, as it does on the way to a limit.

        Plain separation, as of a level without zeros, does not. It is shared by all maxima, and so ranks none lower.
        """
        problem = self.search.problem
        last_moves = problem.design.times(solution.last_change)

        def zeros_losing_inflation(block: Block) -> int:
            return int(np.count_nonzero(last_moves(block)["zero"][block.y == 0] < -STILL_MOVING))

        return problem.blocks.reduce(zeros_losing_inflation) > 0


@dataclass
class MaximaSearch:
    """Climbs from several starts, for the whole model and for its submodels."""

    search: CountSearch  # climbs from one start
    terms: list[Term]
    _fits: dict[bytes, Solution | None] = field(default_factory=dict)  # of submodels, by their columns

    def around(self, first: Solution, columns: Integers | None = None) -> Maxima | None:
        """The maxima, given the `first` one that was reached. None means that there is no need to look further."""
        if columns is None:
            columns = self.search.problem.design.columns
        if self.search.control.maxit < R_ITERATIONS:
            return None  # the first few steps are what was asked for
        if self._is_sharp(first):
            return None
        uninflated = self.search.without_zero_part(columns, first.beta)
        climbs = self._from_all_starts(first, uninflated, columns)
        if not climbs.maxima:
            return None
        reported = self._choose(climbs, uninflated)
        if not climbs.is_near_steps(reported):
            # After the choice: a maximum with a moderate slope stays the fit, and a higher step is only warned of.
            climbs.try_steps(reported)
        others = [maximum.solution for maximum in climbs.maxima if maximum.solution is not reported]
        return Maxima(reported, others, climbs.broken_off)

    def all_others(self, maxima: Maxima) -> list[Solution]:
        """The maxima of the whole model besides the reported one, with every climb taken to its end."""
        climbs = self._climbs(self.search.problem.design.columns)
        for solution in (maxima.reported, *maxima.others):
            climbs.add(solution)
        for solution in maxima.broken_off:
            climbs.climb_from(solution.beta)
        return [maximum.solution for maximum in climbs.maxima if maximum.solution is not maxima.reported]

    def fit(self, columns: Integers) -> Solution | None:
        """What a fit of these columns alone would report."""
        key = columns.tobytes()
        if key not in self._fits:
            first = self._from_usual_start(columns)
            maxima = self.around(first, columns) if first else None
            self._fits[key] = maxima.reported if maxima else first
        return self._fits[key]

    def highest(self, columns: Integers, held: Floats) -> Solution | None:
        """The highest maximum over `columns`, finite or not, with the other parameters as in `held`.

        It leaves out steps in many levels, which a profile follows from the fit's own search.
        """
        first = self.search_of(columns).run(columns, held, has_start=False)
        if first is None:
            return None
        climbs = self._from_all_starts(first, self.search.without_zero_part(columns, held), columns)
        found = [maximum.solution for maximum in climbs.maxima] or [first]
        return next((solution for solution in found if not climbs.is_near_steps(solution)), None)

    def search_of(self, columns: Integers) -> CountSearch:
        """For a climb over these columns that the search will go on from."""
        return self._steps.search_that_gives_way(columns) if self._steps else self.search

    def _climbs(self, columns: Integers) -> Climbs:
        return Climbs(self.search_of(columns), columns, self.terms, self._steps)

    @cached_property
    def _steps(self) -> LevelSteps | None:
        return LevelSteps.of(self.search, self.terms)

    @property
    def _link(self) -> Link:
        return self.search.distribution.links["zero"]

    def _is_sharp(self, solution: Solution) -> bool:
        """Whether the data show inflation beyond doubt, and determine it well in every row."""
        problem = self.search.problem
        if not (solution.converged and solution.inverse.is_definite):
            return False
        design = problem.design
        predictors = problem.predictors(solution.beta)
        # A row's standard error is the length of x R.
        whole_root, _ = solution.inverse.parts_for_rows()  # the diagonal is zero outside the count part
        root = whole_root[design.spans["zero"]].astype(float)
        if root.shape[1] > len(root):
            root = merged_triangle(root.T).T  # it has the same R R', and is narrower
        expanded = design.codings["zero"] @ root

        def sums(block: Block) -> tuple[float, Floats, Largest]:
            eta = predictors(block)["zero"]
            inflation = self._link.linkinv(eta)
            errors = block.times(expanded)
            gradient = block.transposed_times(block.weighted(self._link.mu_eta(eta, inflation)))
            return block.weighted(inflation).sum(), gradient, Largest(np.vecdot(errors, errors).max(initial=0))

        total, gradient_in_z, largest_variance = problem.blocks.reduce(sums, width=expanded.shape[1])
        gradient = np.zeros(design.size)
        gradient[design.spans["zero"]] = gradient_in_z @ design.codings["zero"]
        error_of_total = np.sqrt(gradient @ solution.inverse.times(gradient))
        return bool(total > _SHARP_Z * error_of_total and largest_variance < _SHARP_ERROR**2)

    def _from_all_starts(self, first: Solution, uninflated: Solution | None, columns: Integers) -> Climbs:
        """Climbs from each promising start of the zero part. The count part starts from its fit without inflation."""
        problem = self.search.problem
        climbs = self._climbs(columns)
        climbs.finish(first)
        if uninflated is None:
            return climbs
        bar = climbs.highest.objective + _PROMISING if climbs.highest else np.inf
        starts = InflationStarts(problem, self._link, columns, first.beta)
        if uninflated.objective < bar:
            climbs.try_from(np.concatenate([uninflated.beta, starts.level()]))
        for zero_part in starts.sloping(first.beta[problem.design.spans["zero"]]):
            start = np.concatenate([uninflated.beta, zero_part])
            if problem.objective(start) < bar:
                climbs.try_from(start)
        return climbs

    def _choose(self, climbs: Climbs, uninflated: Solution | None) -> Solution:
        """The highest finite maximum, unless that is below a submodel. The submodels may add to `climbs`."""
        finite = climbs.highest_finite
        if finite is None or finite is climbs.highest or (uninflated and is_higher(uninflated, finite)):
            return climbs.maxima[0].solution
        for subset in self._subsets(climbs.columns, finite):
            submodel = self.fit(subset)
            if submodel and is_higher(submodel, finite):
                climbs.climb_from(submodel.beta)
                finite = climbs.highest_finite or finite
                if is_higher(submodel, finite):
                    return climbs.maxima[0].solution
        return finite

    def _subsets(self, columns: Integers, finite: Solution) -> Iterator[Integers]:
        """The columns of submodels that may be higher than `finite`: less a term, or with the shape on its boundary."""
        terms = [term for term in self.terms if term.key and np.isin(term.columns, columns).any()]
        for term in terms:
            subset = np.setdiff1d(columns, term.columns)
            if len(terms) > _FEW_TERMS:
                first = self._from_usual_start(subset)
                if not (first and is_higher(first, finite)):
                    continue
            yield subset
        shape = shape_column(self.search.problem.design)
        if shape is not None and shape in columns:
            yield columns[columns != shape]

    def _from_usual_start(self, columns: Integers) -> Solution | None:
        return self.search_of(columns).run(columns, np.zeros(self.search.problem.design.size), has_start=False)
