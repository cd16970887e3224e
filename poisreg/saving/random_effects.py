"""The section "random_effects": each group's effects, their covariance, and how uncertain both are.

The effects are b = Lambda u, for standard normal u. A vector of all u runs grouping by grouping, effect by effect, and
group by group.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, NoReturn

import numpy as np
from scipy import sparse

from poisreg.arrays import Floats, Integers
from poisreg.engine.laplace.cholesky import Cholesky
from poisreg.engine.laplace.pattern import CellMatrix, GroupingPair, Membership, Pattern
from poisreg.engine.laplace.roots import Component
from poisreg.engine.laplace.surface import UndefinedNearby
from poisreg.errors import FileError
from poisreg.formula.formula import Formula
from poisreg.formula.terms import RandomTerm
from poisreg.frame.columns import model_columns
from poisreg.frame.groupings import GroupingColumns, TermEffects
from poisreg.frame.model_frame import ModelFrame
from poisreg.models.random_effects import RandomEffects
from poisreg.predictors import Predictor
from poisreg.saving import terms
from poisreg.saving.entries import Entry, Section, as_json, sparse_as_json, without_absent
from poisreg.saving.groups import groups_as_json, read_groups
from poisreg.saving.no_rows import needs_rows

_PARTS: tuple[Predictor, ...] = ("mean", "zero")


def random_effects_section(frame: ModelFrame, effects: RandomEffects) -> Section:
    pattern = effects.pattern
    component_roots = {
        (pattern.order[part.component.grouping], part.component.effects.start): part.root for part in effects.components
    }
    effect_changes = _effect_changes(effects)
    groupings = []
    for index, columns in enumerate(frame.groupings):
        grouping = {
            "part": columns.predictor,
            "groups": groups_as_json(columns.groups, frame.spec.formula.groups),
            "terms": [_term_as_json(term) for term in columns.terms],
            "names": columns.effect_names,
            "effects": as_json(effects.effects[index]),
            "lambda": as_json(effects.roots[index]),
            "component_roots": [as_json(component_roots[index, block.start]) for _, block in columns.blocks],
            "effect_changes": None if effect_changes is None else as_json(effect_changes[index]),
            "covariance_changes": as_json(effects.covariance_changes[index]),
        }
        groupings.append(without_absent(grouping))
    section = {
        "groupings": groupings,
        "combinations": _combinations(pattern).tolist() if len(groupings) > 1 else None,
        "information": sparse_as_json(_as_sparse(effects.information, pattern)),
    }
    return without_absent(section)


def _effect_changes(effects: RandomEffects) -> list[Floats] | None:
    """At the edge of what a link allows there are none, and a group's own prediction has no error."""
    try:
        return effects.effect_changes
    except UndefinedNearby:
        return None


def _term_as_json(effects: TermEffects) -> Section:
    part = effects.term.effects
    variables = terms.variables_section(part.used, effects.columns.types if effects.columns else {})
    return {"correlated": effects.term.is_correlated, **terms.part_as_json(part), "variables": variables}


def _combinations(pattern: Pattern) -> Integers:
    """Groupings x combinations: the groups that occur together."""
    codes = [pattern.groups[place].codes for place in np.argsort(pattern.order)]
    return np.unique(codes, axis=1)


class _Block(NamedTuple):
    """The entries of a matrix over all u that lie between two effects, one for each of their groupings' cells."""

    pair: GroupingPair
    effects: tuple[int, ...]
    rows: Integers
    columns: Integers


def _blocks_of(pattern: Pattern) -> Iterator[_Block]:
    """The pattern has an order of its own, and the file that of the formula."""
    sizes = [np.prod(pattern.shapes[place]) for place in np.argsort(pattern.order)]
    starts = list(accumulate(sizes, initial=0))
    for (first, second), cells in pattern.cells.items():
        first_effects, first_groups = pattern.shapes[first]
        second_effects, second_groups = pattern.shapes[second]
        for i, j in np.ndindex(first_effects, second_effects):
            rows = starts[pattern.order[first]] + i * first_groups + cells.first.codes
            columns = starts[pattern.order[second]] + j * second_groups + cells.second.codes
            yield _Block((first, second), (i, j), rows, columns)


def _as_sparse(matrix: CellMatrix, pattern: Pattern) -> sparse.csr_array:
    """Its upper triangle."""
    rows = []
    columns = []
    values = []
    for block in _blocks_of(pattern):
        is_mirror_image = block.pair[0] == block.pair[1] and block.effects[0] > block.effects[1]
        if not is_mirror_image:
            rows.append(np.minimum(block.rows, block.columns))
            columns.append(np.maximum(block.rows, block.columns))
            values.append(matrix[block.pair][block.effects])
    places = (np.concatenate(rows), np.concatenate(columns))
    return sparse.csr_array((np.concatenate(values), places), shape=(pattern.size, pattern.size))


def _as_cells(upper_triangle: sparse.csr_array, pattern: Pattern) -> CellMatrix:
    matrix: CellMatrix = {
        (first, second): np.zeros((pattern.shapes[first][0], pattern.shapes[second][0], cells.rows.size))
        for (first, second), cells in pattern.cells.items()
    }
    for block in _blocks_of(pattern):
        places = (np.minimum(block.rows, block.columns), np.maximum(block.rows, block.columns))
        matrix[block.pair][block.effects] = upper_triangle[places]
    return matrix


def read_groupings(section: Entry, nobs: int) -> tuple[GroupingColumns, ...]:
    """How new rows find their groups, and the values that the effects multiply."""
    groupings = []
    for entry in section["groupings"].items():
        groups, group_nodes = read_groups(entry["groups"])
        effects = []
        for term_entry in entry["terms"].items():
            nodes, types = terms.read_variables(term_entry["variables"])
            part = terms.read_part(term_entry, nodes)
            term = RandomTerm(part, tuple(group_nodes.values()), term_entry["correlated"].flag())
            columns = model_columns(Formula(None, (part,), term.node.label), types, nobs) if part.terms else None
            effects.append(TermEffects(term, columns))
        grouping = GroupingColumns(entry["part"].one_of(_PARTS), groups, effects)
        if not effects or grouping.effect_names != list(entry["names"].texts()):
            raise entry["names"].damage("are not those that the random terms give")
        groupings.append(grouping)
    if not groupings:
        raise section["groupings"].damage("must not be empty")
    return tuple(groupings)


class RecordedRandomEffects(RandomEffects):
    """As they were estimated when the model had its rows. `width` is that of the root of the estimates' covariance."""

    def __init__(self, section: Entry, columns: Sequence[GroupingColumns], width: int) -> None:
        self.columns = columns
        self.roots = []
        self.effects = []
        self._effect_changes = []
        self.covariance_changes = []
        self._component_roots: dict[tuple[int, int], Floats] = {}
        for index, entry in enumerate(section["groupings"].items()):
            count = len(columns[index].effect_names)
            group_count = len(columns[index].groups)
            self.roots.append(entry["lambda"].matrix(count, count))
            self.effects.append(entry["effects"].matrix(count, group_count))
            if changes := entry.get("effect_changes"):
                self._effect_changes.append(changes.matrices(width, count, group_count))
            self.covariance_changes.append(entry["covariance_changes"].matrices(None, count, count))
            blocks = [block for _, block in columns[index].blocks]
            for block, root in zip(blocks, entry["component_roots"].items(len(blocks)), strict=True):
                self._component_roots[index, block.start] = root.matrix(block.stop - block.start)

        sizes = [len(grouping.groups) for grouping in columns]
        codes = section["combinations"].codes(sizes) if len(sizes) > 1 else np.arange(sizes[0])[None]
        memberships = [Membership(of_grouping, size) for of_grouping, size in zip(codes, sizes, strict=True)]
        self.pattern = Pattern(memberships, [len(grouping.effect_names) for grouping in columns])
        upper_triangle = section["information"].sparse_matrix(self.pattern.size, self.pattern.size)
        self.information = _as_cells(upper_triangle, self.pattern)

    @property
    def surface(self) -> NoReturn:  # type: ignore[override]  # a fit's can be set
        """The likelihood, which profiles need."""
        raise needs_rows()

    @cached_property
    def effect_changes(self) -> list[Floats]:
        if len(self._effect_changes) < len(self.columns):
            raise UndefinedNearby
        return self._effect_changes

    @cached_property
    def cholesky(self) -> Cholesky:
        """Only errors need it, and for large crossed groups it takes a while."""
        cholesky = Cholesky.of(self.pattern, {pair: blocks.copy() for pair, blocks in self.information.items()})
        if cholesky is None:
            raise FileError(
                "The saved model is damaged: the information of its random effects is not positive definite."
            )
        return cholesky

    @cached_property
    def conditional_covariance(self) -> CellMatrix:
        return self.cholesky.inverse_on_pattern()

    def component_root(self, component: Component) -> Floats:
        return self._component_roots[self.pattern.order[component.grouping], component.effects.start]
