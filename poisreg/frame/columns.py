"""Lays out the model matrix as X = ZT: which columns Z stores for the terms, and the T that turns them into R's.

For `y ~ x + g + g:x`, Z has the column x, an indicator for each level of g, and those indicators times x. T picks
or combines them as the contrasts demand, and makes the intercept as the sum of g's indicators.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from math import prod, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from poisreg import limits
from poisreg.arrays import DenseOrSparse, Floats, Integers
from poisreg.design.design import NO_COLUMNS, Design, compact
from poisreg.design.layout import Indicators, Layout
from poisreg.errors import LimitError
from poisreg.formula.columns import TermColumns, VariableType, term_columns
from poisreg.formula.formula import Formula
from poisreg.formula.terms import TermKey
from poisreg.frame.absorbed import AbsorbedFactor
from poisreg.frame.large_factor import diagonal_block_of, factor_of_level_blocks, has_only_factors, level_blocks_of
from poisreg.frame.spec import by_predictor
from poisreg.predictors import Predictor

# Numeric variables to multiply, each by its label and one of its columns. The empty product is 1.
Product: TypeAlias = tuple[tuple[str, int], ...]

# Factors that share one code cost a pass no more than one factor does, but their sums take a table of all their cells.
_ONE_GROUP_CELLS = 4096  # so that the sums by cell stay in the fastest cache
_ROWS_PER_CELL = 16  # with fewer, the table costs more than the rows
_GROUP_CELLS = 256  # where there are several groups, since each pair has a table of its own ...
_TABLE_CELLS = 2**18  # ... which must stay in the cache
_FEW_CELLS = 16  # so many cost next to nothing, however few the rows
_MANY_ROWS = 2**20  # from here on, only the caches limit the groups
_WORTH_ABSORBING = 100  # columns; fewer cost little, and a user may want to see their coefficients
_DOUBLES_PER_ENTRY = 6.0  # of T while it is built: a row, a column and a value, and a copy of each


@dataclass(frozen=True, eq=False)
class ModelColumns:
    """The columns of the model matrix, for each linear predictor, and what Z holds to make them."""

    types: dict[str, VariableType]  # by the variable's label
    terms: dict[Predictor, list[TermColumns]]
    design: Design
    numeric: list[Product]  # Z's numeric columns
    multipliers: list[Product]  # the numbers that interact with factors
    groups: list[list[str]]  # the factors that share a code; the first of each group varies fastest
    absorbed: tuple[AbsorbedFactor, ...] = ()  # their codes follow the groups', and their levels have no names

    @cached_property
    def names(self) -> dict[Predictor, pd.Index]:
        return {
            predictor: pd.Index([name for term in terms for name in term.names])
            for predictor, terms in self.terms.items()
        }

    def design_by_level(self, fewest: int) -> Design:
        """With level blocks even for a factor of only `fewest` columns, which a fit is quicker without."""
        all_terms = [term for part in self.terms.values() for term in part]
        factor, _ = factor_of_level_blocks(all_terms, len(self.design.diagonal_block), fewest)
        if factor is None or self.design.level_blocks:
            return self.design
        return _with_level_blocks(self.design, factor, all_terms, self.groups, self.types)

    def levels_of(self, label: str) -> tuple[str, ...]:
        """Of a variable in the formula, or else in an absorbed factor. A number has none."""
        if label in self.types:
            return self.types[label].levels
        factor = next(factor for factor in self.absorbed if label in factor.key)
        return factor.groups.levels[factor.key.index(label)].labels

    @property
    def prefixes(self) -> dict[Predictor, str]:
        """As in pscl, a coefficient's name tells its part where there are two."""
        return {"mean": "count_", "zero": "zero_"} if "zero" in self.terms else {"mean": ""}

    @cached_property
    def coefficient_names(self) -> pd.Index:
        prefixes = self.prefixes
        return pd.Index([prefixes[part] + name for part, names in self.names.items() for name in names.tolist()])


def model_columns(
    formula: Formula, types: dict[str, VariableType], rows: int, absorbed: tuple[TermKey, ...] = ()
) -> ModelColumns:
    """Those of the formula alone. The `absorbed` terms bear only on how its factors are coded."""
    # The rows count only by their order of magnitude, so that a simulation's fits share one result.
    rounded_rows = min(2 ** rows.bit_length(), _MANY_ROWS)
    return _model_columns(formula, tuple(types.items()), rounded_rows, absorbed)


@lru_cache(maxsize=64)
def _model_columns(
    formula: Formula, labelled_types: tuple[tuple[str, VariableType], ...], rows: int, absorbed: tuple[TermKey, ...]
) -> ModelColumns:
    types = dict(labelled_types)
    terms = by_predictor([term_columns(part, types, absorbed) for part in formula.parts])
    all_terms = [term for part in terms.values() for term in part]
    diagonal_block = diagonal_block_of(terms["mean"])
    large_factor, eliminated_columns = factor_of_level_blocks(all_terms, len(diagonal_block))
    _check_width(all_terms, eliminated_columns)

    level_counts = {label: len(variable_type.levels) for label, variable_type in labelled_types}
    z = _StoredColumns(all_terms, level_counts, rows)
    codings = {predictor: z.coding(part) for predictor, part in terms.items()}
    design = Design(z.layout, codings, z.ones(), diagonal_block)
    if large_factor:
        design = _with_level_blocks(design, large_factor, all_terms, z.groups, types)
    return ModelColumns(types, terms, design, z.numeric, z.multipliers, z.groups)


def _with_level_blocks(
    design: Design, factor: str, terms: list[TermColumns], groups: list[list[str]], types: dict[str, VariableType]
) -> Design:
    level_counts = {label: len(variable_type.levels) for label, variable_type in types.items()}
    return replace(design, diagonal_block=NO_COLUMNS, level_blocks=level_blocks_of(factor, terms, groups, level_counts))


class _Entries(NamedTuple):
    """Some of the entries of T that are not zero."""

    rows: Integers
    columns: Integers
    values: Floats


class _StoredColumns:
    """Z. For each product of its numeric variables, a term needs that column, or its indicators times it."""

    def __init__(self, terms: list[TermColumns], level_counts: dict[str, int], rows: int) -> None:
        self._level_counts = level_counts
        self.groups, self._group_of = _group_factors({term.factors for term in terms}, level_counts, rows)
        # The intercept is the sum of any group's indicators. It needs a column of its own only if there are none.
        plain_groups = [self._group_of[term.factors] for term in terms if has_only_factors(term)]
        self._intercept_group = plain_groups[0] if plain_groups else None

        needed: list[tuple[int | None, Product]] = [(self._intercept_group, ())]
        needed += [(self._group(term), numbers) for term in terms for numbers, _ in _products(term)]
        needed = list(dict.fromkeys(needed))
        self.numeric = [numbers for group, numbers in needed if group is None]
        runs = [(group, numbers) for group, numbers in needed if group is not None]
        self.multipliers = list(dict.fromkeys(numbers for _, numbers in runs if numbers))

        self.layout = Layout(
            len(self.numeric),
            tuple(_cells(group, level_counts) for group in self.groups),
            tuple(Indicators(group, self.multipliers.index(numbers) if numbers else None) for group, numbers in runs),
        )
        self._first_column: dict[tuple[int | None, Product], int] = {}
        for place, numbers in enumerate(self.numeric):
            self._first_column[None, numbers] = place
        for run, span in zip(runs, self.layout.spans, strict=True):
            self._first_column[run] = span.start

    def ones(self) -> Floats:
        """The coefficients of Z that give 1 in every row."""
        group = self._intercept_group
        start = self._first_column[group, ()]
        count = 1 if group is None else self.layout.cells[group]
        ones = np.zeros(self.layout.width)
        ones[start : start + count] = 1
        return ones

    def coding(self, terms: list[TermColumns]) -> DenseOrSparse:
        """T for one linear predictor."""
        shape = (self.layout.width, sum(len(term.names) for term in terms))
        entries = []
        for term in terms:
            group = self._group(term)
            within = self._kronecker_product(term, [] if group is None else self.groups[group])
            for numbers, shift in _products(term):
                first_row = self._first_column[group, numbers]
                entries.append(_Entries(first_row + within.rows, term.start + shift + within.columns, within.values))
        if not entries:
            return np.zeros(shape)
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        return compact(sparse.coo_array((values, (rows, columns)), shape=shape))

    def _group(self, term: TermColumns) -> int | None:
        is_intercept = not term.key
        return self._intercept_group if is_intercept else self._group_of.get(term.factors)

    def _kronecker_product(self, term: TermColumns, group: list[str]) -> _Entries:
        """Of the codings of a group's factors: a row for each of its cells, and a column for each of the term's."""
        variables = {variable.label: variable for variable in term.variables}
        entries = _Entries(np.zeros(1, np.intp), np.zeros(1, np.intp), np.ones(1))
        cells_so_far = 1
        for label in group:
            count = self._level_counts[label]
            variable = variables.get(label)
            if variable and variable.coding:
                coding = variable.coding
                factor = _Entries(coding.levels, coding.columns * variable.stride, coding.values)
            else:  # a factor that is not in the term is summed over, by a single column of ones
                factor = _Entries(np.arange(count), np.zeros(count, np.intp), np.ones(count))
            doubles = _DOUBLES_PER_ENTRY * len(entries.rows) * len(factor.rows)
            limits.require_memory(doubles, f"Coding {term.label}", "Use treatment contrasts.")
            entries = _Entries(
                np.add.outer(entries.rows, factor.rows * cells_so_far).ravel(),
                np.add.outer(entries.columns, factor.columns).ravel(),
                np.outer(entries.values, factor.values).ravel(),
            )
            cells_so_far *= count
        return entries


def _products(term: TermColumns) -> Iterator[tuple[Product, int]]:
    """Each choice of one column from every numeric variable, with its shift among the term's columns."""
    numeric = [variable for variable in term.variables if not variable.coding]
    for columns in product(*(range(variable.width) for variable in numeric)):
        choice = list(zip(numeric, columns, strict=True))
        shift = sum(variable.stride * column for variable, column in choice)
        yield tuple((variable.label, column) for variable, column in choice), shift


def _cells(factors: Collection[str], level_counts: dict[str, int]) -> int:
    return prod(level_counts[label] for label in factors)


def _group_factors(
    factors_of_terms: set[frozenset[str]], level_counts: dict[str, int], rows: int
) -> tuple[list[list[str]], dict[frozenset[str], int]]:
    """Join small factors into groups that share one code. Returns the groups, and the one for each term's factors."""
    largest_first = sorted(
        filter(None, factors_of_terms), key=lambda factors: (-_cells(factors, level_counts), sorted(factors))
    )
    most_cells = _most_cells(largest_first, level_counts, rows)
    groups: list[set[str]] = []
    group_of = {}
    for factors in largest_first:
        place = _group_to_join(factors, groups, level_counts, most_cells)
        if place is None:
            place = len(groups)
            groups.append(set())
        groups[place] |= factors
        group_of[factors] = place
    return [sorted(group) for group in groups], group_of


def _group_to_join(
    factors: frozenset[str], groups: list[set[str]], level_counts: dict[str, int], most_cells: int
) -> int | None:
    """The first group that has these factors already, or else the first that has room for them."""
    for place, group in enumerate(groups):
        if factors <= group:
            return place
    for place, group in enumerate(groups):
        # Apart, g:h and g:k would have a table of all pairs of their cells, which is zero wherever g differs.
        shares_large_factor = _cells(group & factors, level_counts) > _GROUP_CELLS // 2
        if shares_large_factor or _cells(group | factors, level_counts) <= most_cells:
            return place
    return None


def _most_cells(largest_first: Sequence[frozenset[str]], level_counts: dict[str, int], rows: int) -> int:
    """How large a group may grow by joining."""
    for_one_group = min(_ONE_GROUP_CELLS, max(rows // _ROWS_PER_CELL, 2 * _FEW_CELLS))
    if _cells(frozenset().union(*largest_first), level_counts) <= for_one_group:
        return for_one_group
    by_rows = max(int(sqrt(rows) / 2), _FEW_CELLS)  # the table of two such groups has four rows for each cell
    return min(_GROUP_CELLS, by_rows, _TABLE_CELLS // _cells(largest_first[0], level_counts))


def _check_width(terms: list[TermColumns], eliminated_columns: int) -> None:
    """Refuse a design that would take minutes. One large factor is eliminated, but the rest is a dense matrix."""
    width = sum(len(term.names) for term in terms)
    dense = width - eliminated_columns
    if dense > limits.DENSE_COEFFICIENTS:
        trouble = f"The limit is {limits.DENSE_COEFFICIENTS:,} besides those of one large factor."
    elif 2 * eliminated_columns * dense**2 + dense**3 / 4 > limits.SOLVE_MULTIPLICATIONS:
        trouble = f"With {dense:,} besides those of the largest factor, a fit would take minutes and gigabytes."
    else:
        return
    widest = max(terms, key=lambda term: len(term.names))
    raise LimitError(
        f"The model has {width:,} coefficients, {len(widest.names):,} of them for {widest.label}. {trouble} "
        f"{remedy_for_width(terms)}"
    )


def remedy_for_width(terms: list[TermColumns]) -> str:
    large = [term.label for term in terms if has_only_factors(term) and len(term.names) >= _WORTH_ABSORBING]
    if not large:
        return "Use fewer terms or levels."
    return (
        f"Take the large factors out of the formula, and give glm(), lm() or glm_nb() "
        f'absorb="{" + ".join(dict.fromkeys(large))}". That is the same model, and is quick.'
    )
