"""Sandwich covariances, with the conventions of R's sandwich package.

With the bread written diag(e) + P P', a row's influence on the estimates is a + P b, where a has one entry
in the largest factor's block and b is short. Summing products of these needs no wide matrix.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg.design.block import Block
from poisreg.design.design import as_dense
from poisreg.design.source import Largest, over_blocks
from poisreg.errors import ArgumentError, DataError
from poisreg.fitting.generalised import GlmModel
from poisreg.fitting.model import Model
from poisreg.formula.convert import as_column
from poisreg.sample.flags import Flagged
from poisreg.sample.packing import Packed

FULL_LEVERAGE = 1 - 1e-9


def combined_rows(block: Block, raws: Sequence[np.ndarray], factors: Sequence[Any]) -> np.ndarray:
    """The sum over predictors of factor * (Z @ raw), row by row."""
    total = None
    for raw, factor in zip(raws, factors, strict=True):
        if factor is not None:
            rows = block.times(raw)
            if not np.isscalar(factor) or factor != 1:
                rows *= np.reshape(factor, (-1, 1))
            total = rows if total is None else total + rows
    assert total is not None
    return total


class _Influence(NamedTuple):
    short: np.ndarray  # b, one row for each row or cluster
    wide: Any  # a, sparse; None if the design has no diagonal block

    def products(self) -> list[Any]:
        if self.wide is None:
            return [self.short.T @ self.short]
        return [self.short.T @ self.short, self.wide.T @ self.short, self.wide.T @ self.wide]

    def summed(self, groups: np.ndarray, count: int) -> "_Influence":
        rows = len(groups)
        adder = sparse.csc_array((np.ones(rows), groups, np.arange(rows + 1)), shape=(count, rows))
        return _Influence(adder @ self.short, None if self.wide is None else adder @ self.wide)


def _influence(model: Model, leverage_power: float) -> Callable[[Block], tuple[_Influence, Largest]]:
    design, inverse = model.problem.design, model.solution.inverse
    roots, diagonal = design.raw(inverse.root), design.raw(inverse.diagonal)[0]
    places = design.raw(np.bincount(design.diagonal, design.diagonal, design.size))[0]

    def visit(block: Block) -> tuple[_Influence, Largest]:
        scores, highest = model.scores(block), 0.0
        own = block.times(diagonal) if len(design.diagonal) else None
        if leverage_power and isinstance(model, GlmModel):
            short = block.times(roots[0])
            hats = model.working_weights(block) * (np.einsum("ij,ij->i", short, short) + (0 if own is None else own))
            scores, highest = [scores[0] / (1 - hats) ** leverage_power], hats.max(initial=0)
            short *= scores[0][:, None]
        else:
            short = combined_rows(block, roots, scores)
        if own is None:
            return _Influence(short, None), Largest(highest)
        entries = scores[0] * own, np.rint(block.times(places)).astype(np.intp), np.arange(len(block) + 1)
        return _Influence(short, sparse.csr_array(entries, shape=(len(block), design.size))), Largest(highest)

    return visit


def sandwich(model: Model, kind: str, cluster: Any, data: Any) -> tuple[np.ndarray, Any, str]:
    """The `left` and `block` of a Covariance, and its description."""
    power = {"HC2": 0.5, "HC3": 1.0}.get(kind, 0.0)
    if power and (cluster is not None or not isinstance(model, GlmModel)):
        where = "with clusters" if cluster is not None else "for this model, which has no hat values"
        raise ArgumentError(f"{kind} is not available {where}. Use HC0 or HC1.")
    if model.df_residual <= 0:
        raise ArgumentError("The fit is saturated, so no residuals are left to base robust errors on.")
    influence, root, rows = _influence(model, power), model.solution.inverse.root, model.nobs
    if cluster is None:

        def visit(block: Block) -> tuple[list[Any], Largest]:
            found, highest = influence(block)
            return found.products(), highest

        sums, highest = model.sample.source.reduce(visit, width=root.shape[1])
        if highest > FULL_LEVERAGE:
            raise ArgumentError(
                f"{kind} divides by 1 - h, and some rows have leverage h = 1, such as the only row of a level. "
                "Use HC0 or HC1."
            )
        scale, label = (
            rows / model.df_residual if kind == "HC1" else 1.0,
            f"heteroskedasticity-consistent ({kind})",
        )
    else:
        sums, label = _clustered(model, influence, cluster, data)
        is_adjusted = kind == "HC1" or (kind == "model" and model.is_linear)
        scale = (rows - 1) / model.df_residual if is_adjusted else 1.0
    if len(sums) == 1:
        return scale * root @ sums[0], None, label
    return scale * (root @ sums[0] + 2 * as_dense(sums[1])), scale * sums[2], label


class _Clusters(NamedTuple):
    labels: list[Any]  # by clustering column, each cluster's label
    influence: _Influence

    def merged(self, other: "_Clusters") -> "_Clusters":
        mine, theirs = self.influence, other.influence
        wide = None if mine.wide is None else sparse.vstack([mine.wide, theirs.wide], format="csr")
        both = zip(self.labels, other.labels, strict=True)
        codes, labels = _number([np.concatenate([np.asarray(a), np.asarray(b)]) for a, b in both])
        return _Clusters(labels, _Influence(np.vstack([mine.short, theirs.short]), wide).summed(codes, len(labels[0])))


def _number(columns: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """A code for each combination of labels, and each code's labels."""
    found = [pd.factorize(column) for column in columns]
    if len(found) == 1:
        return found[0][0], [found[0][1]]
    (first, first_labels), (second, second_labels) = found
    codes, pairs = pd.factorize(first * len(second_labels) + second)
    size = max(len(second_labels), 1)
    return codes, [first_labels.take(pairs // size), second_labels.take(pairs % size)]


def _labels(part: Packed, cluster: Any) -> Any:
    table = part.table
    name = cluster if isinstance(cluster, str) else "cluster"
    if isinstance(cluster, str) and cluster not in table:
        raise table.unknown(cluster, [])
    column = table.column(cluster) if isinstance(cluster, str) else as_column(table.aligned(cluster, name), name)
    if len(column) != table.rows:
        raise DataError(f"{name} has {len(column):,} values, but the data has {table.rows:,} rows.")
    is_extension = isinstance(column, pd.Series) and not isinstance(column.dtype, np.dtype)
    values = column.array if is_extension else np.asarray(column)
    values = values if part.kept is None else values.take(part.kept)
    if (missing := np.asarray(pd.isna(values))).any():
        raise DataError(f"The cluster {name} is missing in {Flagged.of(part.index, missing)}.")
    return values


def _sum_part(influence: Callable[..., Any], ways: list[Any], width: int, threads: Any, part: Packed) -> list[Any]:
    columns = [_labels(part, way) for way in ways]
    numbered = [_number(each) for each in ([[columns[0]]] if len(ways) == 1 else [columns[:1], columns[1:], columns])]

    def visit(block: Block, *codes: np.ndarray) -> tuple[Any, list[tuple[np.ndarray, np.ndarray]]]:
        rows = influence(block)[0]
        local = [pd.factorize(each) for each in codes]
        short = _Influence(rows.short, None)
        return rows.wide, [(present, short.summed(groups, len(present)).short) for groups, present in local]

    totals, wides = [np.zeros((len(labels[0]), width)) for _, labels in numbered], []
    for wide, sums in over_blocks(visit, [part.block, *(codes for codes, _ in numbered)], width, threads):
        wides.append(wide)
        for total, (present, values) in zip(totals, sums, strict=True):
            total[present] += values
    rest = _Influence(np.empty((len(part.block), 0)), None if wides[0] is None else sparse.vstack(wides, format="csr"))
    return [
        _Clusters(labels, _Influence(total, rest.summed(codes, len(total)).wide))
        for total, (codes, labels) in zip(totals, numbered, strict=True)
    ]


def _clustered(model: Model, influence: Callable[..., Any], cluster: Any, data: Any) -> tuple[list[Any], str]:
    is_list = isinstance(cluster, list | tuple) and len(cluster) < model.nobs
    ways = list(cluster) if is_list else [cluster]
    if not 1 <= len(ways) <= 2:
        raise ArgumentError('cluster takes one or two columns, as in cluster=["firm", "year"].')
    names = [way for way in ways if isinstance(way, str)]
    sample = model.sample.with_data(data)
    parts = sample.with_columns(names)
    if parts.is_lazy and len(names) < len(ways):
        raise ArgumentError("With Dask, give cluster as the name of a column.")
    width = model.solution.inverse.root.shape[1]
    found = parts.reduce(
        partial(_sum_part, influence, ways, width, 1 if parts.is_lazy else sample.threads),
        lambda first, second: [a.merged(b) for a, b in zip(first, second, strict=True)],
    )
    counts = [len(clusters.labels[0]) for clusters in found]
    if min(counts) < 2:
        raise DataError("All rows are in one cluster, and clustered errors need several.")
    # Two ways: each one's meat, less that of their intersection (Cameron, Gelbach and Miller, 2011).
    weighted = [
        [sign * count / (count - 1) * part for part in clusters.influence.products()]
        for sign, count, clusters in zip((1, 1, -1), counts, found, strict=False)
    ]
    shown = [
        f"{way if isinstance(way, str) else 'the given labels'} ({n:,} clusters)"
        for way, n in zip(ways, counts, strict=False)
    ]
    return [sum(parts[1:], parts[0]) for parts in zip(*weighted, strict=True)], f"clustered by {' and '.join(shown)}"
