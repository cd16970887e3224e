"""Which factors are nested in which, as sites in regions, so that only some combinations of their levels exist."""

import numpy as np

from poisreg.effects.expressions import term_columns
from poisreg.effects.grid import ReferenceGrid


def nesting(grid: ReferenceGrid) -> dict[str, list[str]]:
    """For each nested factor, all the factors that it is nested in.

    As in R's emmeans, s is nested in g if each level of s occurs with one level of g, or if the formula has g / s.
    """
    factors = [name for name, column in grid.columns.items() if column.is_discrete]
    outer: dict[str, list[str]] = {name: [] for name in factors}
    # Of two factors with the same groups, the later one counts as nested.
    for inner in reversed(factors):
        for candidate in factors:
            if candidate == inner or inner in outer[candidate]:
                continue
            if _is_nested_in_data(grid, inner, candidate) or _is_nested_in_formula(grid, inner, candidate):
                outer[inner].append(candidate)
    return {name: _all_around(name, outer) for name in factors if outer[name]}


def _all_around(name: str, outer: dict[str, list[str]]) -> list[str]:
    around = list(outer[name])
    for factor in around:  # the list grows as it is read
        around += [further for further in outer[factor] if further not in around and further != name]
    return around


def _is_nested_in_data(grid: ReferenceGrid, inner: str, outer: str) -> bool:
    inner_codes = grid.columns[inner].codes
    outer_codes = grid.columns[outer].codes
    assert inner_codes is not None and outer_codes is not None
    outer_by_level = np.zeros(len(grid.columns[inner].labels) + 1, np.intp)  # the last place is for the code -1
    outer_by_level[inner_codes] = outer_codes
    return bool(np.array_equal(outer_by_level[inner_codes], outer_codes))


def _is_nested_in_formula(grid: ReferenceGrid, inner: str, outer: str) -> bool:
    """Whether `inner` appears only in interactions with `outer`, which also appears without it."""
    kinds = grid.frame.columns.kinds
    variables = [*grid.variables_using(inner), *grid.variables_using(outer)]
    if not all(kinds[node.label].levels for node in variables):
        return False
    terms = [term_columns(grid.frame, term.key) for term in grid.model.parameters.terms]
    with_inner = [columns for columns in terms if inner in columns]
    stands_alone = any(outer in columns and inner not in columns for columns in terms)
    return bool(with_inner) and stands_alone and all(outer in columns for columns in with_inner)
