"""Lays the terms out in raw form: dense columns, joint codes of factors, and the maps that apply contrasts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from math import prod

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg import limits
from poisreg.arrays import DenseOrSparse
from poisreg.design.design import NO_COLUMNS, Design, compact
from poisreg.design.layout import Indicators, Layout
from poisreg.errors import LimitError
from poisreg.formula.columns import TermColumns, VariableType, term_columns
from poisreg.formula.formula import Formula
from poisreg.frame.spec import by_predictor
from poisreg.predictors import Predictor

Product = tuple[tuple[str, int], ...]  # numeric variables to multiply, each with one of its columns

_ONE_GROUP_CELLS = 4096
_GROUP_CELLS = 256
_TABLE_CELLS = 2**18  # so that the table for two groups stays in the cache
_DIAGONAL_FROM = 64


@dataclass(frozen=True, eq=False)
class ModelColumns:
    kinds: dict[str, VariableType]
    terms: dict[Predictor, list[TermColumns]]
    dense: list[Product]
    slopes: list[Product]
    groups: list[list[str]]  # the first factor of each varies fastest in its joint code
    design: Design

    @cached_property
    def names(self) -> dict[Predictor, pd.Index]:
        return {
            predictor: pd.Index([name for term in terms for name in term.names])
            for predictor, terms in self.terms.items()
        }

    @property
    def prefixes(self) -> dict[Predictor, str]:
        """As in pscl, a coefficient's name tells its part where there are two."""
        return {"mean": "count_", "zero": "zero_"} if "zero" in self.terms else {"mean": ""}

    @cached_property
    def coefficient_names(self) -> pd.Index:
        prefixes = self.prefixes
        return pd.Index([prefixes[part] + name for part, names in self.names.items() for name in names.tolist()])


def model_columns(formula: Formula, kinds: dict[str, VariableType], rows: int) -> ModelColumns:
    # Rows matter only by their order of magnitude, so that a simulation's fits share one plan.
    return _plan(formula, tuple(kinds.items()), min(2 ** rows.bit_length(), 2**20))


@lru_cache(maxsize=64)
def _plan(formula: Formula, kind_items: tuple[tuple[str, VariableType], ...], rows: int) -> ModelColumns:
    kinds = dict(kind_items)
    sizes = {label: len(kind.levels) for label, kind in kinds.items()}
    terms = [term_columns(part, kinds) for part in formula.parts]
    diagonal = _diagonal_columns(terms[0])
    _check_width(terms, len(diagonal))
    everything = [term for part in terms for term in part]
    groups, group_of = _group_factors(everything, sizes, rows)

    # An intercept is the sum of any group's indicators, so it needs a column of its own only without one.
    plain = next((group_of[term.factors] for term in everything if _is_plain_factor(term)), None)
    slots: dict[tuple[int | None, Product], None] = {(plain, ()): None}
    for term in everything:
        slots |= {(group_of.get(term.factors), each): None for each, _ in _products(term) if term.key}
    dense = [each for group, each in slots if group is None]
    coded = [(group, each) for group, each in slots if group is not None]
    slopes = list(dict.fromkeys(each for _, each in coded if each))
    layout = Layout(
        len(dense),
        tuple(prod(sizes[label] for label in group) for group in groups),
        tuple(Indicators(group, slopes.index(each) if each else None) for group, each in coded),
    )
    starts: dict[tuple[int | None, Product], int] = {(None, each): place for place, each in enumerate(dense)}
    starts |= {slot: span.start for slot, span in zip(coded, layout.spans, strict=True)}

    def entries(term: TermColumns) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        group = group_of.get(term.factors, plain if not term.key else None)
        cells, columns, values = _cell_entries(term, [] if group is None else groups[group], sizes)
        for each, shift in _products(term):
            yield values, cells + starts[group, each], columns + (term.start + shift)

    maps = tuple(
        _matrix([entry for term in part for entry in entries(term)], layout.width, sum(len(t.names) for t in part))
        for part in terms
    )
    ones = np.zeros(layout.width)
    ones[starts[plain, ()] :][: 1 if plain is None else layout.cells[plain]] = 1
    design = Design(layout, by_predictor(maps), ones, diagonal)
    return ModelColumns(kinds, by_predictor(terms), dense, slopes, groups, design)


def _is_plain_factor(term: TermColumns) -> bool:
    return bool(term.key) and all(part.coding for part in term.variables)


def _group_factors(
    terms: list[TermColumns], sizes: dict[str, int], rows: int
) -> tuple[list[list[str]], dict[frozenset[str], int]]:
    """Join small factors into groups that share one code, so that a pass has fewer codes to visit."""

    def cells(labels: frozenset[str] | set[str]) -> int:
        return prod(sizes[label] for label in labels)

    needed = sorted({term.factors for term in terms if term.factors}, key=lambda s: (-cells(s), sorted(s)))
    most = min(_ONE_GROUP_CELLS, max(rows // 16, 32))
    if cells(frozenset().union(*needed)) > most:
        most = min(_GROUP_CELLS, max(int(rows**0.5 / 2), 16), _TABLE_CELLS // cells(needed[0]))
    groups: list[set[str]] = []
    group_of = {}
    for factors in needed:
        holding = (place for place, group in enumerate(groups) if factors <= group)
        roomy = (place for place, group in enumerate(groups) if cells(group | factors) <= most)
        place = next(holding, next(roomy, len(groups)))
        groups[place : place + 1] = [set(factors).union(*groups[place : place + 1])]
        group_of[factors] = place
    return [sorted(group) for group in groups], group_of


def _products(term: TermColumns) -> Iterator[tuple[Product, int]]:
    """Each choice of one column from every numeric variable, with its shift among the term's columns."""
    numeric = [part for part in term.variables if not part.coding]
    for choice in product(*(range(part.width) for part in numeric)):
        pairs = list(zip(numeric, choice, strict=True))
        yield tuple((part.label, j) for part, j in pairs), sum(part.stride * j for part, j in pairs)


def _cell_entries(
    term: TermColumns, group: list[str], sizes: dict[str, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Kronecker product of the codings, as entries from the group's cells to the term's columns."""
    cells, columns, values, stride = np.zeros(1, np.intp), np.zeros(1, np.intp), np.ones(1), 1
    parts = {part.label: part for part in term.variables}
    for label in group:
        if (part := parts.get(label)) and part.coding:
            levels, shifts, factors = (
                part.coding.levels,
                part.coding.columns * part.stride,
                part.coding.values,
            )
        else:
            levels, shifts, factors = (
                np.arange(sizes[label]),
                np.zeros(sizes[label], np.intp),
                np.ones(sizes[label]),
            )
        limits.require_memory(6.0 * len(cells) * len(levels), f"Coding {term.label}", "Use treatment contrasts.")
        cells, columns = np.add.outer(cells, levels * stride).ravel(), np.add.outer(columns, shifts).ravel()
        values, stride = np.outer(values, factors).ravel(), stride * sizes[label]
    return cells, columns, values


def _matrix(entries: list[tuple[np.ndarray, np.ndarray, np.ndarray]], height: int, width: int) -> DenseOrSparse:
    if not entries:
        return np.zeros((height, 0))
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return compact(sparse.coo_array((values, (rows, columns)), shape=(height, width)))


def _diagonal_columns(terms: list[TermColumns]) -> np.ndarray:
    """Those of the widest term whose columns are indicators of distinct cells."""

    def has_indicators(term: TermColumns) -> bool:
        return _is_plain_factor(term) and all(
            (part.coding.values == 1).all() and np.bincount(part.coding.levels).max() == 1
            for part in term.variables
            if part.coding
        )

    wide = [term for term in terms if len(term.names) >= _DIAGONAL_FROM and has_indicators(term)]
    widest = max(wide, key=lambda term: len(term.names), default=None)
    return widest.start + np.arange(len(widest.names)) if widest else NO_COLUMNS


def _check_width(terms: list[list[TermColumns]], diagonal: int) -> None:
    everything = [term for part in terms for term in part]
    width = sum(len(term.names) for term in everything)
    if width - diagonal > limits.DENSE_COEFFICIENTS:
        widest = max(everything, key=lambda term: len(term.names))
        raise LimitError(
            f"The model has {width:,} coefficients, {len(widest.names):,} of them for {widest.label}. The limit "
            f"is {limits.DENSE_COEFFICIENTS:,} besides those of one large factor. Use fewer terms or levels."
        )
