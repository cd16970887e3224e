"""Which columns the solver eliminates first: the indicators of one large term, or all columns of one large factor."""

from collections.abc import Sequence
from math import prod

import numpy as np

from poisreg.arrays import Integers
from poisreg.design.design import NO_COLUMNS
from poisreg.design.level_blocks import NO_LEVEL, LevelBlocks
from poisreg.formula.columns import TermColumns, TermVariable

_DIAGONAL_FROM = 64  # columns; a dense solve of fewer is quicker than eliminating them first
_LEVEL_BLOCKS_FROM = 128  # columns beyond the diagonal block's, and levels; the sparse products cost about as many


def has_only_factors(term: TermColumns) -> bool:
    return bool(term.key) and all(variable.coding for variable in term.variables)


def diagonal_block_of(terms: list[TermColumns]) -> Integers:
    """The columns of the widest term of indicators, whose part of X'WX is diagonal."""
    candidates = [term for term in terms if len(term.names) >= _DIAGONAL_FROM and _has_indicators(term)]
    if not candidates:
        return NO_COLUMNS
    widest = max(candidates, key=lambda term: len(term.names))
    return widest.start + np.arange(len(widest.names))


def factor_of_level_blocks(
    terms: list[TermColumns], diagonal_columns: int, fewest: int | None = None
) -> tuple[str | None, int]:
    """The factor whose levels own the most columns, if those are far more than the diagonal block's; and how many.

    It takes `fewest` columns more, in a factor at least that wide. Profiles ask for fewer than would repay a fit.
    """
    if fewest is None:  # as a default in the signature it would be fixed at import, where tests could not change it
        fewest = _LEVEL_BLOCKS_FROM
    owned: dict[str, int] = {}
    for term in terms:
        for variable in term.variables:
            if variable.width >= fewest and _is_coded_by_indicators(variable):
                owned[variable.label] = owned.get(variable.label, 0) + len(term.names)
    if max(owned.values(), default=0) < diagonal_columns + fewest:
        return None, diagonal_columns
    return max(owned.items(), key=lambda item: item[1])


def level_blocks_of(
    factor: str, terms: list[TermColumns], groups: Sequence[list[str]], level_counts: dict[str, int]
) -> LevelBlocks:
    """`terms` are those of all predictors, in the order of their columns."""
    place = next(place for place, group in enumerate(groups) if factor in group)
    counts = [level_counts[label] for label in groups[place]]
    stride = prod(counts[: groups[place].index(factor)])
    level_of_cell = np.arange(prod(counts)) // stride % level_counts[factor]
    level_of_column = np.concatenate([_levels_of_columns(term, factor) for term in terms])
    return LevelBlocks(level_counts[factor], place, level_of_cell, level_of_column)


def _levels_of_columns(term: TermColumns, factor: str) -> Integers:
    for variable in term.variables:
        if variable.label == factor and variable.coding and _is_coded_by_indicators(variable):
            levels = variable.coding.levels[np.argsort(variable.coding.columns)]
            return levels[np.arange(len(term.names)) // variable.stride % variable.width]
    return np.full(len(term.names), NO_LEVEL)


def _is_coded_by_indicators(variable: TermVariable) -> bool:
    """Whether each of a factor's columns is zero in all levels but one."""
    return variable.coding is not None and bool(
        (np.bincount(variable.coding.columns, minlength=variable.width) == 1).all()
    )


def _has_indicators(term: TermColumns) -> bool:
    """Whether the term's columns hold 0 and 1, and no row has a 1 in two of them."""
    codings = [variable.coding for variable in term.variables if variable.coding]
    return has_only_factors(term) and all(
        (coding.values == 1).all() and np.bincount(coding.levels).max() == 1 for coding in codings
    )
