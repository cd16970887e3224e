"""The covariance of sums over the rows of a mixed model, whose terms are not independent.

A row's term is a multiple of a, plus a multiple of b, plus a remainder. The remainders are independent. The other parts
are tied together as in the working model, where the a's are normal with the covariance K, and b = (a^2 - Var a) / 2:

- the sums p'a and q'a have the covariance p'Kq;
- sums of b are quadratic forms a'Ma / 2 and a'Na / 2 with the covariance tr(MKNK) / 2, and so are the scores of the
  variances between groups.

To that, each row adds what its own count departs from the normal distribution by.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats
from poisreg.diagnostics.mixed.predictions import LeftOutCounts, Parabolas
from poisreg.diagnostics.mixed.row_functions import A, B, RowFunctions, RowSum
from poisreg.diagnostics.mixed.working_model import WorkingModel

_DIFFERENCE = 1e-5  # the relative change in K by which the traces are found
_LONGEST_STEP = 0.1  # the relative change in a weight, which must stay positive


class VarianceScore(NamedTuple):
    """The score for adding dd' to the covariance of one grouping's effects."""

    grouping: int
    direction: Floats


def covariance_of_sums(
    counts: LeftOutCounts, functions: RowFunctions, sums: list[RowSum], scores: list[VarianceScore]
) -> tuple[Floats, list[RowSum]]:
    """Of `sums` and then `scores`; and for each of those the part of it that is due to each row by itself."""
    parabolas = counts.parabolas
    copies = parabolas.copies
    # A row's own weight may be negative, but it is expected to be no less than the variance of its a.
    weights = np.maximum(parabolas.weights, functions.covariance(A, A))
    working = parabolas.working.with_weights(copies * weights)
    expected = replace(parabolas, working=working)
    diagonals: list[Floats] = [factors * functions.along_b(function) for function, factors in sums]
    of_forms, effective = _normal_covariance(expected, diagonals, scores)
    effective = np.where(counts.is_predicted, effective, 0)

    # A row's count enters a sum by its own term, and through b by its pull on the others' terms.
    of_scores = effective[len(sums) :]
    own_terms = sums + [RowSum(B, factors) for factors in of_scores]
    pulls = effective - np.array([*diagonals, *of_scores])
    of_rows = _row_covariance(functions, copies, own_terms, pulls)
    of_normal_rows = (effective * copies * np.square(expected.precisions) / 2) @ effective.T

    linear = np.array([factors * functions.along_a(function) for function, factors in own_terms])
    of_linear_parts = (linear * working.weights) @ np.transpose([working.residuals(part) for part in linear])
    return of_linear_parts + of_forms + of_rows - of_normal_rows, own_terms


def _traces_of_scores(working: WorkingModel, scores: list[VarianceScore]) -> Floats:
    """tr(MK) for M = Z dd' Z'."""
    totals = [information.sum(axis=0) for information in working.group_informations]
    return np.array([direction @ totals[grouping] @ direction for grouping, direction in scores])


def normal_scores(parabolas: Parabolas, scores: list[VarianceScore]) -> Floats:
    """(a'Ma - tr(MK)) / 2."""
    sums = parabolas.working.group_sums(parabolas.copies * parabolas.scores)
    squares = np.array([np.square(direction @ sums[grouping]).sum() for grouping, direction in scores])
    return (squares - _traces_of_scores(parabolas.working, scores)) / 2


def _normal_covariance(
    parabolas: Parabolas, diagonals: list[Floats], scores: list[VarianceScore]
) -> tuple[Floats, Floats]:
    """tr(MKNK) / 2 for each pair of forms; and (KMK)_ii / K_ii^2, the effective factor on each row's b.

    Both come from differences, since adding a small multiple of M to V lowers K by that multiple of KMK.
    """
    working = parabolas.working
    precisions = parabolas.precisions
    traces = _traces_of_scores(working, scores)
    changes = []
    for diagonal in diagonals:
        # With an effect for each row the weights are far larger than K, and the step must be small beside both.
        relative_changes = np.abs(diagonal) * np.maximum(precisions / _DIFFERENCE, parabolas.weights / _LONGEST_STEP)
        step = 1 / (relative_changes.max() or 1.0)
        changes.append((step, working.with_weights(working.weights / (1 + step * diagonal * parabolas.weights))))
    for (grouping, direction), trace in zip(scores, traces, strict=True):
        step = _DIFFERENCE * working.design.random.groupings[grouping].size / max(trace, working.ridge)
        covariances = list(working.covariances)
        covariances[grouping] = covariances[grouping] + step * np.outer(direction, direction)
        changes.append((step, replace(working, covariances=covariances)))

    covariance = []
    effective = []
    while changes:
        step, changed = changes.pop(0)  # which frees each one's arrays in turn
        falls = (precisions - replace(parabolas, working=changed).precisions) / step
        with_diagonals = [parabolas.copies @ (diagonal * falls) for diagonal in diagonals]
        covariance.append(np.append(with_diagonals, (traces - _traces_of_scores(changed, scores)) / step) / 2)
        effective.append(np.where(precisions > 0, falls / np.square(precisions), 0))
    return (np.array(covariance) + np.array(covariance).T) / 2, np.array(effective)


def _row_covariance(functions: RowFunctions, copies: Floats, own: list[RowSum], pulls: Floats) -> Floats:
    """Of the sums of `own` plus `pulls` times b, if the observations were independent."""
    covariance = (pulls * copies * functions.covariance(B, B)) @ pulls.T
    with_b = np.array([copies * factors * functions.covariance(function, B) for function, factors in own])
    covariance += with_b @ pulls.T + pulls @ with_b.T
    for j, first in enumerate(own):
        for k, second in enumerate(own):
            between = functions.covariance(first.function, second.function)
            covariance[j, k] += copies @ (first.factors * second.factors * between)
    return covariance
