"""Sums the rows' influences on the estimates within each cluster."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg.arrays import Floats, Integers, Mask
from poisreg.design.block import Block
from poisreg.design.blocks import over_blocks
from poisreg.design.partitions import InMemory, Partitions
from poisreg.design.sums import add
from poisreg.frame.model_frame import ModelFrame
from poisreg.inference.cluster_ways import Way
from poisreg.inference.estimating import EstimatingFunctions, Influences, RowContributions, ScoreSums, Shifts

Labels: TypeAlias = Any  # an array of NumPy's or of pandas', of whatever type the user's column has

_MOST_SUBTOTALS_PER_CLUSTER = 4  # holding a few for each cluster spares most of the adding, at little memory


class Totals(NamedTuple):
    """The sums of the rows' contributions, with one entry for each cluster."""

    influences: Influences
    shifts: list[Shifts]  # one for each part of the formula
    presence: Floats  # positive if some of the cluster's rows are not at their limit

    def plus(self, other: "Totals") -> "Totals":
        """Both must have the same clusters in the same order."""
        shifts = [
            Shifts(mine.influences.plus(theirs.influences), mine.information + theirs.information)
            for mine, theirs in zip(self.shifts, other.shifts, strict=True)
        ]
        return Totals(self.influences.plus(other.influences), shifts, self.presence + other.presence)


class Clusters(NamedTuple):
    labels: list[Labels]  # for each clustering column, each cluster's label
    totals: Totals

    @property
    def number(self) -> int:
        """A cluster whose rows are all at their limit says nothing about any finite estimate, and does not count."""
        return int(np.count_nonzero(self.totals.presence))

    def merged(self, other: "Clusters") -> "Clusters":
        pairs = zip(self.labels, other.labels, strict=True)
        codes, labels = _numbered([np.concatenate([np.asarray(mine), np.asarray(theirs)]) for mine, theirs in pairs])
        return Clusters(labels, _added([self.totals, other.totals], codes, len(labels[0])))


class ClusterSums(NamedTuple):
    groupings: list[Clusters]  # for two ways: the first, the second and their intersection
    sums: ScoreSums

    def merged(self, other: "ClusterSums") -> "ClusterSums":
        pairs = zip(self.groupings, other.groupings, strict=True)
        return ClusterSums([mine.merged(theirs) for mine, theirs in pairs], add(self.sums, other.sums))


class _Subtotals(NamedTuple):
    """The totals within one block of rows."""

    codes: Integers  # of some clusters, which include all that have rows in it
    totals: Totals


def sum_by_cluster(functions: EstimatingFunctions, ways: list[Way], frame: ModelFrame) -> ClusterSums:
    """Each partition numbers its own clusters, and the partitions' totals are then matched by label."""
    partitions = _with_labels(ways, frame)
    widths = [len(way.columns) for way in ways]
    return partitions.reduce(partial(_sum_partition, functions, widths, partitions.threads), ClusterSums.merged)


def cluster_codes(ways: list[Way], frame: ModelFrame) -> list[Integers]:
    """For each of the groupings in `ClusterSums`, the number of each row's cluster. The rows must be in memory."""
    partitions = _with_labels(ways, frame)
    assert isinstance(partitions, InMemory)
    _, columns = partitions.item
    numberings = map(_numbered, _groupings(columns, [len(way.columns) for way in ways]))
    return [codes for codes, _ in numberings]


def _with_labels(ways: list[Way], frame: ModelFrame) -> Partitions[tuple[Block, list[Labels]]]:
    return frame.blocks_with_columns([column for way in ways for column in way.columns], "cluster")


def _groupings(columns: list[Labels], widths: list[int]) -> list[list[Labels]]:
    """The columns of each way, which has as many as `widths` says, and for two ways then all of them."""
    if len(widths) == 1:
        return [columns]
    return [columns[: widths[0]], columns[widths[0] :], columns]


def _sum_partition(
    functions: EstimatingFunctions, widths: list[int], threads: int | None, partition: tuple[Block, list[Labels]]
) -> ClusterSums:
    model = functions.model
    all_rows, columns = partition
    row_codes, labels = zip(*(_numbered(grouping) for grouping in _groupings(columns, widths)), strict=True)
    cluster_counts = [len(grouping_labels[0]) for grouping_labels in labels]

    def subtotals_in(block: Block, *codes_by_grouping: Integers) -> tuple[list[_Subtotals], ScoreSums]:
        rows = functions(block)
        is_counted = ~model.observations(block).is_at_limit if model.df.has_rows_at_limit else None
        # Only the ways themselves are searched for blind spots, and not their intersection.
        subtotals = [
            _subtotals(rows, is_counted, codes, cluster_counts[place], with_shifts=place < len(widths))
            for place, codes in enumerate(codes_by_grouping)
        ]
        return subtotals, rows.sums

    accumulators = [_Accumulator(count) for count in cluster_counts]
    score_sums = []
    for subtotals, sums in over_blocks(subtotals_in, all_rows, *row_codes, width=functions.width, threads=threads):
        score_sums.append(sums)
        for accumulator, subtotal in zip(accumulators, subtotals, strict=True):
            accumulator.add(subtotal)
    clusters = [Clusters(labels[place], accumulator.totals()) for place, accumulator in enumerate(accumulators)]
    return ClusterSums(clusters, reduce(add, score_sums))


def _subtotals(
    rows: RowContributions, is_counted: Mask | None, codes: Integers, clusters: int, with_shifts: bool
) -> _Subtotals:
    # Totals for all clusters spare finding out which are in the block, unless the clusters outnumber its rows.
    groups, present = (codes, np.arange(clusters)) if clusters <= len(codes) else pd.factorize(codes)
    count = len(present)
    shifts = []
    if with_shifts:
        for part, information in rows.information.items():
            shifts.append(Shifts(rows.by_group(information, groups, count), _sum_by(groups, information[part], count)))
    presence = np.ones(count) if is_counted is None else _sum_by(groups, is_counted.astype(float), count)
    totals = Totals(rows.by_group(rows.scores, groups, count), shifts, presence)
    return _Subtotals(present, totals)


class _Accumulator:
    """Adds up the blocks' subtotals by cluster."""

    def __init__(self, clusters: int) -> None:
        self._clusters = clusters
        self._totals: Totals | None = None
        self._held: list[_Subtotals] = []  # for some of the clusters, and not yet in the totals

    def add(self, subtotals: _Subtotals) -> None:
        if len(subtotals.codes) == self._clusters:  # then they are all the clusters, in order
            self._include(subtotals.totals)
            return
        self._held.append(subtotals)
        if sum(len(held.codes) for held in self._held) > _MOST_SUBTOTALS_PER_CLUSTER * self._clusters:
            self._include_held()

    def totals(self) -> Totals:
        if self._held:
            self._include_held()
        assert self._totals
        return self._totals

    def _include(self, totals: Totals) -> None:
        self._totals = self._totals.plus(totals) if self._totals else totals

    def _include_held(self) -> None:
        codes = np.concatenate([held.codes for held in self._held])
        self._include(_added([held.totals for held in self._held], codes, self._clusters))
        self._held = []


def _added(pieces: Sequence[Totals], codes: Integers, count: int) -> Totals:
    """The sums by cluster, where `codes` gives the cluster of each entry of the pieces in turn."""

    def added_influences(parts: list[Influences]) -> Influences:
        levels = [part.a for part in parts if part.a is not None]
        stacked = Influences(np.vstack([part.b for part in parts]), sparse.vstack(levels, "csr") if levels else None)
        return stacked.summed(np.ones(len(codes)), codes, count)

    def added_values(parts: list[Floats]) -> Floats:
        return _sum_by(codes, np.concatenate(parts), count)

    shifts = [
        Shifts(
            added_influences([shift.influences for shift in part]), added_values([shift.information for shift in part])
        )
        for part in zip(*(piece.shifts for piece in pieces), strict=True)
    ]
    influences = added_influences([piece.influences for piece in pieces])
    return Totals(influences, shifts, added_values([piece.presence for piece in pieces]))


def _sum_by(groups: Integers, values: Floats, count: int) -> Floats:
    return np.bincount(groups, values, minlength=count).astype(float, copy=False)


def _numbered(columns: Sequence[Labels]) -> tuple[Integers, list[Labels]]:
    """A code for each row's combination of labels, and for each column the label of each code."""
    codes, first_labels = pd.factorize(columns[0])
    labels = [first_labels]
    for column in columns[1:]:
        further_codes, further_labels = pd.factorize(column)
        size = max(len(further_labels), 1)  # a partition may have no rows
        codes, pairs = pd.factorize(codes * size + further_codes)
        labels = [*(earlier.take(pairs // size) for earlier in labels), further_labels.take(pairs % size)]
    return codes, labels
