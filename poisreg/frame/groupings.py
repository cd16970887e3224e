"""The random terms of a model frame. Terms with the same groups, such as (1 | g) and (0 + x | g), form one grouping."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from poisreg.arrays import Floats, Integers, as_dense, merged_triangle
from poisreg.design.groupings import Grouping
from poisreg.errors import DataError, listing
from poisreg.formula.columns import INTERCEPT, TermColumns
from poisreg.formula.formula import Formula
from poisreg.formula.terms import RandomTerm
from poisreg.frame.columns import ModelColumns, model_columns
from poisreg.frame.contents import Contents
from poisreg.frame.groups import HOW_TO_PREDICT, Groups
from poisreg.frame.packing import pack
from poisreg.frame.rows import ModelRows
from poisreg.frame.spec import GroupChoice, ModelSpec, by_predictor, names_in
from poisreg.frame.table import DataSource
from poisreg.frame.variables import Variables
from poisreg.limits import require_random_effects
from poisreg.predictors import Predictor

_NOTHING_NEW = 1e-10  # of a column's length; what a dependence leaves of it is rounding, and far smaller


@dataclass(frozen=True, eq=False)
class TermEffects:
    """The columns that the effects of one random term multiply."""

    term: RandomTerm
    columns: ModelColumns | None  # None for a lone intercept

    @property
    def names(self) -> list[str]:
        return self.columns.names["mean"].tolist() if self.columns else [INTERCEPT]

    def z(self, variables: Variables) -> list[Floats | None]:
        if self.columns is None:
            return [None]
        block = pack(self.columns, None, _of_effects(self.term, variables)).block
        matrix = block.times(as_dense(self.columns.design.codings["mean"])).T.copy()
        return [None if name == INTERCEPT else column for name, column in zip(self.names, matrix, strict=True)]


class CorrelatedEffects(NamedTuple):
    """A run of a grouping's effects that are correlated with each other, and with no others."""

    term: RandomTerm
    effects: slice


@dataclass(frozen=True, eq=False)
class GroupingColumns:
    """What a fit has learnt of one grouping, with which it reads other rows too."""

    predictor: Predictor
    groups: Groups
    terms: list[TermEffects]
    admits_new_groups: bool = False  # in other rows, where they are otherwise refused

    @property
    def effect_names(self) -> list[str]:
        return [name for effects in self.terms for name in effects.names]

    @property
    def slope_terms(self) -> list[TermColumns]:
        """The terms on the left of the grouping's bars, apart from the intercept."""
        terms = []
        for effects in self.terms:
            if effects.columns:
                terms += [term for term in effects.columns.terms["mean"] if term.key]
        return terms

    @property
    def blocks(self) -> list[CorrelatedEffects]:
        """One for each term, or with || one for each of its effects."""
        blocks = []
        start = 0
        for effects in self.terms:
            stop = start + len(effects.names)
            if effects.term.is_correlated:
                blocks.append(CorrelatedEffects(effects.term, slice(start, stop)))
            else:
                blocks += [CorrelatedEffects(effects.term, slice(place, place + 1)) for place in range(start, stop)]
            start = stop
        return blocks

    def in_rows(self, variables: Variables, codes: Integers) -> Grouping:
        z = tuple(column for effects in self.terms for column in effects.z(variables))
        return Grouping(self.predictor, codes, len(self.groups), z)


def learn_groupings(
    spec: ModelSpec, variables: Variables, quiet: bool
) -> tuple[tuple[GroupingColumns, ...], tuple[Grouping, ...]]:
    """The groupings of the fit's own rows, in the order of the formula."""
    terms_by_groups: dict[tuple[Predictor, frozenset[str]], list[RandomTerm]] = {}
    for predictor, part in by_predictor(spec.formula.parts).items():
        for term in part.random:
            group_variables = frozenset(node.label for node in term.group)  # a:b and b:a are one grouping
            terms_by_groups.setdefault((predictor, group_variables), []).append(term)

    all_columns = []
    groupings = []
    for (predictor, _), terms in terms_by_groups.items():
        nodes = terms[0].group
        values = [variables.selection.at_kept(variables.random_values[node.label]) for node in nodes]
        groups, codes = Groups.of(nodes, values, quiet)
        if len(groups) < 2:
            raise DataError(
                f"{groups.name} has only one level in the rows used ({groups.labels()[0]!r}), and a variance between "
                f"groups needs at least two. Leave {terms[0].node} out of the formula."
            )
        columns = GroupingColumns(predictor, groups, [_term_effects(spec, term, variables, quiet) for term in terms])
        require_random_effects(groups.name, len(columns.effect_names))
        grouping = columns.in_rows(variables, codes)
        _refuse_dependent_effects(columns, grouping)
        all_columns.append(columns)
        groupings.append(grouping)
    return tuple(all_columns), tuple(groupings)


def pack_with_groupings(
    columns: ModelColumns,
    groupings: tuple[GroupingColumns, ...],
    choice: GroupChoice,
    threads: int | None,
    variables: Variables,
) -> ModelRows:
    """New rows. For the average over all groups, it does not matter which group a row is said to be in."""
    rows = pack(columns, threads, variables)
    selection = variables.selection
    in_rows = []
    for grouping in groupings:
        if choice == "fitted":
            values = [selection.at_kept(variables.random_values[label]) for label in grouping.groups.variables]
            groups = grouping.groups
            codes = groups.codes_with_new_groups(values) if grouping.admits_new_groups else groups.codes_of(values)
        else:
            codes = np.zeros(len(selection), np.intp)
        in_rows.append(grouping.in_rows(variables, codes))
    rows.block.groupings = tuple(in_rows)
    return rows


def absent_group_columns(spec: ModelSpec, new_rows: DataSource) -> list[str]:
    known = {name.strip() for name in new_rows.names} | spec.env.keys()
    of_fixed_terms = names_in(spec.formula.variables)
    return [name for name in names_in(spec.formula.groups) if name not in known and name not in of_fixed_terms]


def require_group_columns(spec: ModelSpec, new_rows: DataSource) -> None:
    if missing := absent_group_columns(spec, new_rows):
        columns = listing(list(dict.fromkeys(missing)))
        raise DataError(f"Each group's own prediction needs {columns} in the new rows. {HOW_TO_PREDICT}")


def _of_effects(term: RandomTerm, variables: Variables) -> Variables:
    """As if the term's effects were the terms of a model."""
    values = {label: variables.random_values[label] for label in term.effects.used}
    return Variables(variables.selection, values, random_values={}, offsets={})


def _term_effects(spec: ModelSpec, term: RandomTerm, variables: Variables, quiet: bool) -> TermEffects:
    if not term.effects.terms:
        return TermEffects(term, None)
    formula = Formula(None, (term.effects,), term.node.label)
    has_been_checked = formula.variables.keys() <= spec.formula.variables.keys()
    contents = Contents.of(_of_effects(term, variables))
    types = contents.variable_types(replace(spec, formula=formula), quiet or has_been_checked)
    columns = model_columns(formula, types, contents.nobs)
    require_random_effects(term.group_name, columns.design.size)
    return TermEffects(term, columns)


def _refuse_dependent_effects(columns: GroupingColumns, grouping: Grouping) -> None:
    for term, block in columns.blocks:
        if all(z is None for z in grouping.z[block]):
            continue
        triangle = merged_triangle(replace(grouping, z=grouping.z[block]).z_matrix().T)
        names = columns.effect_names[block]
        for place, name in enumerate(names):
            new_length = abs(triangle[place, place]) if place < len(triangle) else 0.0  # beyond the earlier columns
            if not new_length > _NOTHING_NEW * np.linalg.norm(triangle[:, place]):
                cause = f"a combination of {listing(names[:place])}" if triangle[:, place].any() else "0"
                raise DataError(
                    f"In {term.node}, {name} is {cause} in the rows used, so its variance cannot be estimated. "
                    "Leave it out of that term."
                )
