"""What some of the rows leave free in a model with absorbed factors: coefficients, and changes of the effects."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.design import NO_COLUMNS
from poisreg.design.dummies import Dummies
from poisreg.engine.absorb.levels import LevelEquations
from poisreg.engine.absorb.redundancy import (
    NOT_MOVED,
    Rank,
    component_shifts,
    most_probes,
    random_null_vector,
    rank_of_dummies,
)
from poisreg.engine.absorb.swept import EXACT, SweptColumns
from poisreg.engine.problem import Problem
from poisreg.engine.rank import Dependence
from poisreg.engine.solution import Solution

# Moves are compared by their randomly weighted sums in so many bins of rows. That keeps independent moves independent,
# since they number some hundreds at most.
_BINS = 2_000


def with_rank_of_all_rows(problem: Problem, solution: Solution) -> Solution:
    """For a refit, which is not searched for separation. A column counts even if only rows at their limit have it."""
    if not (solution.aliased and problem.without_directions().directions):
        return solution
    columns = np.union1d(solution.estimated, solution.aliased.columns)
    every_row = np.ones(len(problem.blocks.in_memory()), bool)
    aliased = aliased_coefficients(problem, columns, unweighted_equations(problem, every_row))
    return replace(solution, estimated=np.setdiff1d(columns, aliased.columns))


def rank_in_rows(problem: Problem, columns: Integers, is_chosen: Mask) -> Rank:
    """How many combinations of the mean's parameters among `columns` these rows determine."""
    levels = unweighted_equations(problem, is_chosen)
    coefficients = np.count_nonzero(columns < problem.design.levels.start)
    of_levels = rank_of_dummies(levels.dummies.on_rows(is_chosen))
    aliased = aliased_coefficients(problem, columns, levels)
    return Rank(int(coefficients) - len(aliased.columns) + of_levels.value, of_levels.is_exact)


def unweighted_equations(problem: Problem, is_chosen: Mask) -> LevelEquations:
    """D'D for the chosen rows."""
    return LevelEquations(Dummies.of(problem.blocks), is_chosen.astype(float))


def aliased_coefficients(problem: Problem, columns: Integers, levels: LevelEquations) -> Dependence:
    """The coefficients among `columns` that the rows of positive weight do not determine."""
    coefficients = columns[columns < problem.design.levels.start]
    swept = SweptColumns(problem.design, problem.blocks, coefficients, problem.rank_tolerance)
    return swept.sweep(levels, EXACT) or no_dependence(problem)


def no_dependence(problem: Problem) -> Dependence:
    return Dependence(NO_COLUMNS, sparse.csc_array((problem.design.size, 0)))


def free_levels(problem: Problem, levels: LevelEquations) -> sparse.csc_array:
    """Changes of the effects that move no row of positive weight. For one or two factors they span all such."""
    shifts = component_shifts(levels.dummies.on_rows(levels.weights > 0))
    return sparse.hstack([levels_without_rows(problem, levels), for_all_parameters(problem, shifts)], format="csc")


def basis_of_free_levels(
    problem: Problem, counted: LevelEquations, known: sparse.csc_array, is_separated: Mask
) -> sparse.csc_array:
    """The `known` changes and any that they lack, less those that add nothing to how the separated rows can move.

    The search in the cone of directions needs them to be independent.
    """
    separated = counted.dummies.on_rows(is_separated)
    basis = _IndependentChanges(separated)
    for column in range(known.shape[1]):
        basis.add_if_new(known[problem.design.levels, [column]].toarray().ravel())
    if len(separated.spans) > 2:  # only then can the known changes lack any
        for draw in range(most_probes(counted.dummies)):
            if not basis.add_if_new(random_null_vector(counted, seed=known.shape[1] + draw)):
                break
    changes = np.reshape(basis.changes, (len(basis.changes), separated.size))
    return for_all_parameters(problem, changes.T)


class _IndependentChanges:
    """Changes of the effects, none of which moves some rows as a mix of the others does."""

    def __init__(self, dummies: Dummies) -> None:
        generator = np.random.default_rng(0)
        self.changes: list[Floats] = []
        self._dummies = dummies
        self._bin_of_row = generator.permutation(dummies.rows) % _BINS
        self._weight_of_row = generator.uniform(1, 2, dummies.rows)
        self._binned_moves = np.empty((0, _BINS))  # orthonormal

    def add_if_new(self, change: Floats) -> bool:
        """Returns whether it was new."""
        moves = self._weight_of_row * self._dummies.times(change)
        new: Floats = np.bincount(self._bin_of_row, moves, minlength=_BINS).astype(float)
        for _ in range(2):  # the second takes out the rounding of the first
            new = new - (self._binned_moves @ new) @ self._binned_moves
        if not np.abs(new).max() > NOT_MOVED:
            return False
        self.changes.append(change)
        self._binned_moves = np.vstack([self._binned_moves, new / np.linalg.norm(new)])
        return True


def levels_without_rows(problem: Problem, levels: LevelEquations) -> sparse.csc_array:
    """A change of just its own effect, for each level that has rows but none of positive weight."""
    empty = np.flatnonzero((levels.totals == 0) & (levels.dummies.counts > 0))
    return for_all_parameters(problem, sparse.eye_array(levels.dummies.size, format="csc")[:, empty])


def for_all_parameters(problem: Problem, changes: Floats | sparse.csc_array) -> sparse.csc_array:
    """Changes of the levels' effects, as changes of all parameters."""
    changes = sparse.csc_array(changes)
    places = changes.indices + problem.design.levels.start
    return sparse.csc_array((changes.data, places, changes.indptr), shape=(problem.design.size, changes.shape[1]))
