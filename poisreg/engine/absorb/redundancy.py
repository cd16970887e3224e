"""The changes in the levels' effects that leave every row's predictor as it is: the null vectors of the dummies D.

With two factors these are known from a graph, whose nodes are the levels and whose edges are the rows. Within each of
its connected components a constant can move from one factor to the other. With more factors every pair has its
components, and any further null vectors are found by projecting random ones.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.dummies import Dummies
from poisreg.engine.absorb.levels import LevelEquations
from poisreg.engine.absorb.swept import EXACT

# A random null vector has entries of size 1, with errors near EXACT. This lies halfway between, on the log scale.
NOT_MOVED = 1e-6
_SAMPLED_EDGES_PER_LEVEL = 2  # in a random graph, so many edges join 98% of the nodes
_FEWEST_PROBES = 10  # each costs a solve, about a fifth of a fit ...
_ROWS_TIMES_PROBES = 1_000_000  # ... so fewer rows can have more, for a few tenths of a second in all
_MOST_PROBES = 500  # their orthogonalisation grows with the square


class Rank(NamedTuple):
    """The number of parameters that some dummies stand for."""

    value: int
    is_exact: bool  # if not, the true rank is no larger


class Components(NamedTuple):
    """For the levels of two factors, the number of each one's component. A level without rows has -1."""

    of_first: Integers
    of_second: Integers
    total: int  # of components


def components(dummies: Dummies, first: int, second: int) -> Components:
    first_size = dummies.sizes[first]
    ends = dummies.codes[second] + first_size
    count, labels = _components_of_rows(dummies.codes[first], ends, first_size + dummies.sizes[second])
    has_edges = np.bincount(labels, minlength=count) > 1
    renumbered = np.where(has_edges, np.cumsum(has_edges) - 1, -1)
    numbers = renumbered[labels]
    return Components(numbers[:first_size], numbers[first_size:], int(has_edges.sum()))


def linked_sets(dummies: Dummies) -> Integers:
    """For the levels of two or more factors, numbers that agree where some chain of rows links the levels."""
    ends = [codes + span.start for codes, span in zip(dummies.codes[1:], dummies.spans[1:], strict=True)]
    _, labels = _components_of_rows(np.tile(dummies.codes[0], len(ends)), np.concatenate(ends), dummies.size)
    return labels


def _components_of_rows(starts: Integers, ends: Integers, levels: int) -> tuple[int, Integers]:
    """As `_components_of_graph`, for far more edges than nodes."""
    # Most rows link levels that others have linked already, so a sample leaves few edges between its components.
    sample = _some_rows(len(starts), _SAMPLED_EDGES_PER_LEVEL * levels)
    count, labels = _components_of_graph(starts[sample], ends[sample], levels)
    start_labels = labels.take(starts)
    end_labels = labels.take(ends)
    is_further = start_labels != end_labels
    if not is_further.any():
        return count, labels
    count, merged = _components_of_graph(start_labels[is_further], end_labels[is_further], count)
    return count, merged[labels]


def _some_rows(rows: int, most: int) -> Integers:
    """At random, since every tenth row of a panel could be of one year."""
    return np.arange(rows) if rows <= most else np.random.default_rng(0).integers(rows, size=most)


def _components_of_graph(starts: Integers, ends: Integers, nodes: int) -> tuple[int, Integers]:
    """Their number, and each node's component, for edges between these nodes."""
    from scipy.sparse.csgraph import connected_components  # slow to import

    graph = sparse.coo_array((np.ones(len(starts)), (starts, ends)), shape=(nodes, nodes))
    return connected_components(graph, directed=False)


def null_part(levels: LevelEquations, effects: Floats) -> Floats:
    """The nearest effects that move no row of positive weight."""
    dummies = levels.dummies
    tolerance = EXACT * float(levels.totals @ np.square(effects)) ** 0.5
    for _ in range(2):  # the second takes out the bias of the ridge
        sums = dummies.sums(levels.weights * dummies.times(effects))
        effects = effects - levels.solve(sums, relative=0, absolute=tolerance)
    return effects


def random_null_vector(levels: LevelEquations, seed: int = 0) -> Floats:
    """A combination of the effects that this one leaves unmoved is, all but surely, unmoved by every null vector."""
    generator = np.random.default_rng(seed)
    effects = generator.standard_normal(levels.dummies.size)
    for span in levels.dummies.spans:
        effects[span] += generator.standard_normal()  # the mean of a large factor's draws would be all but 0
    return null_part(levels, effects)


def most_probes(dummies: Dummies) -> int:
    """How many random null vectors can be afforded."""
    return int(np.clip(_ROWS_TIMES_PROBES // max(dummies.rows, 1), _FEWEST_PROBES, _MOST_PROBES))


def rank_of_dummies(dummies: Dummies) -> Rank:
    """Each factor adds its levels, less the combinations of them that the factors before it already span."""
    is_used = dummies.counts > 0
    rank = int(is_used.sum())
    is_exact = True
    for factor in range(1, len(dummies.spans)):
        overlap = _overlap(dummies, factor, is_used[dummies.spans[factor]])
        rank -= overlap.value
        is_exact &= overlap.is_exact
    return Rank(rank, is_exact)


def _overlap(dummies: Dummies, factor: int, is_used: Mask) -> Rank:
    """How many combinations of a factor's levels the earlier factors span; if it is not exact, at least so many."""
    with_earlier = [components(dummies, earlier, factor) for earlier in range(factor)]
    # The levels of one component add up to a column that the earlier factor spans too.
    most_components = max(pair.total for pair in with_earlier)
    is_nested = most_components == is_used.sum()
    if factor == 1 or is_nested:
        return Rank(most_components, is_exact=True)

    # Components with different earlier factors may span the same columns, so their rank is needed. Their indicators
    # are dummies again, whose rows are the levels of this factor.
    component_of_level = [pair.of_second[is_used] for pair in with_earlier]
    known = Dummies(component_of_level, [pair.total for pair in with_earlier], dummies.threads)
    known_rank = rank_of_dummies(known)
    further = _further_overlap(dummies.of_first_factors(factor + 1), known, is_used)
    at_least = known_rank.value if known_rank.is_exact else most_components
    return Rank(at_least + further.value, known_rank.is_exact and further.is_exact)


def _further_overlap(dummies: Dummies, known: Dummies, is_used: Mask) -> Rank:
    """Draws null vectors until one has nothing new in the last factor, beside the `known` and those drawn before."""
    levels = LevelEquations(dummies, np.ones(dummies.rows))
    known_levels = LevelEquations(known, np.ones(known.rows))
    last_factor = dummies.spans[-1]
    basis = np.empty((0, known.rows))  # orthonormal
    for seed in range(most_probes(dummies)):
        of_last_factor = random_null_vector(levels, seed)[last_factor]
        new = of_last_factor[is_used]
        for _ in range(2):  # the second takes out the rounding of the first
            new = new - known.times(known_levels.solve(known.sums(new), relative=EXACT, absolute=EXACT))
            new -= (basis @ new) @ basis
        if np.abs(new).max() < NOT_MOVED:
            return Rank(len(basis), is_exact=True)
        basis = np.vstack([basis, new / np.linalg.norm(new)])
    return Rank(len(basis), is_exact=False)


def component_shifts(dummies: Dummies) -> sparse.csc_array:
    """Levels x components: the null vectors that move a constant between two factors within one component.

    Each pair's largest component is left out. With the others and the levels without rows, it moves no row of any data.
    """
    shifts = [sparse.csc_array((dummies.size, 0))]
    for first, second in dummies.pairs:
        pair = components(dummies, first, second)
        if pair.total < 2:
            continue
        labels = np.full(dummies.size, -1)
        labels[dummies.spans[first]] = pair.of_first
        labels[dummies.spans[second]] = pair.of_second
        members = np.flatnonzero(labels >= 0)
        signs = np.where(members < dummies.spans[second].start, 1.0, -1.0)
        all_shifts = sparse.csc_array((signs, (members, labels[members])), shape=(dummies.size, pair.total))
        largest = np.bincount(labels[members]).argmax()
        shifts.append(all_shifts[:, np.delete(np.arange(pair.total), largest)])
    return sparse.hstack(shifts, format="csc")
