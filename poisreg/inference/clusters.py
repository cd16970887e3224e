"""Reads `cluster=`, and sums the rows' pulls on the estimates within each cluster."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg.arrays import Floats, Integers
from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.errors import ArgumentError
from poisreg.inference.estimating import EstimatingFunctions, Pulls, ScoreSums, Shifts

Labels: TypeAlias = Floats | pd.api.extensions.ExtensionArray


class Totals(NamedTuple):
    """The contributions of rows, or their sums over groups of rows."""

    pulls: Pulls
    shifts: list[Shifts]
    counted_rows: Floats  # those that are not at their limit

    def summed(self, codes: Integers, groups: int) -> "Totals":
        rows = len(codes)
        adder = sparse.csc_array((np.ones(rows), codes, np.arange(rows + 1)), shape=(groups, rows))
        shifts = [Shifts(shift.pulls.summed(adder), adder @ shift.weights) for shift in self.shifts]
        return Totals(self.pulls.summed(adder), shifts, adder @ self.counted_rows)


class Clusters(NamedTuple):
    labels: list[Labels]  # for each clustering column, each cluster's label
    totals: Totals

    @property
    def count(self) -> int:  # type: ignore[override]
        """A cluster whose rows are all at their limit says nothing about any finite estimate."""
        return int(np.count_nonzero(self.totals.counted_rows))

    def merged(self, other: "Clusters") -> "Clusters":
        pairs = zip(self.labels, other.labels, strict=True)
        codes, labels = _numbered([np.concatenate([np.asarray(mine), np.asarray(theirs)]) for mine, theirs in pairs])
        return Clusters(labels, _stacked([self.totals, other.totals]).summed(codes, len(labels[0])))


class ClusterSums(NamedTuple):
    groupings: list[Clusters]  # for two ways: the first, the second and their intersection
    sums: ScoreSums

    def merged(self, other: "ClusterSums") -> "ClusterSums":
        pairs = zip(self.groupings, other.groupings, strict=True)
        return ClusterSums([mine.merged(theirs) for mine, theirs in pairs], self.sums + other.sums)


def read_ways(cluster: object, rows: int) -> list[object]:
    """One or two clustering columns, each as a name or as values."""
    ways = list(cluster) if isinstance(cluster, list | tuple) and len(cluster) < rows else [cluster]
    if not 1 <= len(ways) <= 2:
        raise ArgumentError('cluster takes one or two columns, as in cluster=["firm", "year"].')
    return ways


def sum_by_cluster(functions: EstimatingFunctions, ways: list[object], data: object) -> ClusterSums:
    partitions = functions.model.frame.with_data(data).blocks_with_columns(ways, "cluster")
    return partitions.reduce(partial(_sum_partition, functions, partitions.threads), ClusterSums.merged)


def _sum_partition(
    functions: EstimatingFunctions, threads: int | None, partition: tuple[Block, list[Labels]]
) -> ClusterSums:
    model = functions.model
    all_rows, columns = partition
    groupings = [columns] if len(columns) == 1 else [columns[:1], columns[1:], columns]
    numberings = [_numbered(grouping) for grouping in groupings]

    def visit(block: Block, *codes_by_grouping: Integers) -> tuple[list[tuple[Floats, Totals]], ScoreSums]:
        pulls, shifts, sums = functions(block)
        counted = np.ones(len(block))
        if model.solution.separation:
            counted[model.observations(block).is_at_limit] = 0
        subtotals = []
        for place, codes in enumerate(codes_by_grouping):
            is_intersection = place == len(columns)
            rows = Totals(pulls, [] if is_intersection else shifts, counted)
            local_codes, present = pd.factorize(codes)
            subtotals.append((present, rows.summed(local_codes, len(present))))
        return subtotals, sums

    accumulators = [_Accumulator(len(labels[0])) for _, labels in numberings]
    score_sums = []
    row_codes = [codes for codes, _ in numberings]
    for subtotals, sums in over_blocks(visit, all_rows, *row_codes, width=functions.width, threads=threads):
        score_sums.append(sums)
        for accumulator, (present, subtotal) in zip(accumulators, subtotals, strict=True):
            accumulator.add(present, subtotal)
    clusters = [
        Clusters(labels, accumulator.totals())
        for (_, labels), accumulator in zip(numberings, accumulators, strict=True)
    ]
    return ClusterSums(clusters, sum(score_sums[1:], score_sums[0]))


class _Accumulator:
    """Sums the blocks' subtotals by cluster, and holds only a few times as many rows as there are clusters."""

    _MOST_ROWS_PER_CLUSTER = 4

    def __init__(self, clusters: int) -> None:
        self._clusters = clusters
        self._codes: list[Floats] = []
        self._subtotals: list[Totals] = []

    def add(self, codes: Integers, subtotal: Totals) -> None:
        self._codes.append(codes)
        self._subtotals.append(subtotal)
        if sum(map(len, self._codes)) > self._MOST_ROWS_PER_CLUSTER * self._clusters:
            self._subtotals = [self.totals()]
            self._codes = [np.arange(self._clusters)]

    def totals(self) -> Totals:
        if len(self._subtotals) == 1:
            # Clusters are numbered in order of appearance, so one block's are in order already.
            return self._subtotals[0]
        return _stacked(self._subtotals).summed(np.concatenate(self._codes), self._clusters)


def _stacked(pieces: Sequence[Totals]) -> Totals:
    shifts = [
        Shifts(_stacked_pulls([shift.pulls for shift in part]), np.concatenate([shift.weights for shift in part]))
        for part in zip(*(piece.shifts for piece in pieces), strict=True)
    ]
    counted_rows = np.concatenate([piece.counted_rows for piece in pieces])
    return Totals(_stacked_pulls([piece.pulls for piece in pieces]), shifts, counted_rows)


def _stacked_pulls(pieces: Sequence[Pulls]) -> Pulls:
    a = None if pieces[0].a is None else sparse.vstack([piece.a for piece in pieces], format="csr")
    return Pulls(np.vstack([piece.b for piece in pieces]), a)


def _numbered(columns: Sequence[Labels]) -> tuple[Floats, list[Labels]]:
    """A code for each row's combination of one or two labels, and each code's labels."""
    first_codes, first_labels = pd.factorize(columns[0])
    if len(columns) == 1:
        return first_codes, [first_labels]
    second_codes, second_labels = pd.factorize(columns[1])
    size = max(len(second_labels), 1)
    codes, pairs = pd.factorize(first_codes * size + second_codes)
    return codes, [first_labels.take(pairs // size), second_labels.take(pairs % size)]
