"""The groups of a random term or of an absorbed factor, by their labels."""

from collections.abc import Mapping

import numpy as np

from poisreg.arrays import Integers
from poisreg.formula.syntax import Node
from poisreg.frame.groups import GroupLevels, Groups
from poisreg.saving.entries import Entry, Section, without_absent
from poisreg.saving.expressions import expression_text, read_expression


def groups_as_json(groups: Groups, nodes: Mapping[str, Node]) -> Section:
    variables = [
        {"expression": expression_text(nodes[label]), "levels": list(levels.labels), "in_order": not levels.is_text}
        for label, levels in zip(groups.variables, groups.levels, strict=True)
    ]
    combinations = groups.combinations.tolist() if len(variables) > 1 else None
    return without_absent({"variables": variables, "combinations": combinations})


def read_groups(entry: Entry) -> tuple[Groups, dict[str, Node]]:
    """With their variables, by label."""
    variables = entry["variables"].items()
    nodes = [read_expression(variable["expression"]) for variable in variables]
    levels = [GroupLevels(variable["levels"].texts(), not variable["in_order"].flag()) for variable in variables]
    if not (levels and all(levels)):
        raise entry.damage("must have variables with levels")
    if len(levels) == 1:
        combinations: Integers = np.arange(len(levels[0]))[None]
    else:
        combinations = entry["combinations"].codes([len(of_variable) for of_variable in levels])
    return Groups(tuple(node.label for node in nodes), levels, combinations), {node.label: node for node in nodes}
