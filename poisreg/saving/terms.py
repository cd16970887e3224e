"""The sections "variables" and "parts": how each variable is coded, and the terms of each linear predictor.

The terms are listed one by one, so a file does not depend on how some version expands `*` or a dot.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from poisreg.formula.columns import VariableType
from poisreg.formula.contrasts import Contrast
from poisreg.formula.syntax import Node, Number
from poisreg.formula.terms import Terms
from poisreg.saving.entries import Entry, Section, as_json, without_absent
from poisreg.saving.expressions import expression_text, read_expression

_CONTRAST_TYPES = ("treatment", "sum", "helmert", "poly", "matrix")
_ONE_NUMBER = VariableType()


def variables_section(nodes: Mapping[str, Node], types: Mapping[str, VariableType]) -> list[Section]:
    variables = []
    for label, node in nodes.items():
        levels, contrast, suffixes = types[label]
        variable: Section = {"expression": expression_text(node)}
        if contrast:
            variable |= {"levels": list(levels), "contrasts": _contrasts(contrast, label, levels)}
        elif suffixes != _ONE_NUMBER.suffixes:
            variable["columns"] = list(suffixes)
        variables.append(variable)
    return variables


def _contrasts(contrast: Contrast, label: str, levels: tuple[str, ...]) -> Section:
    reference = contrast.reference(levels)
    if reference is not None:
        section: Section = {"type": "treatment", "reference": reference, "numbered": contrast.numbered or None}
    elif contrast.scheme == "matrix":
        coding = contrast.coding(label, levels)
        matrix = np.zeros((len(levels), len(coding.suffixes)))
        matrix[coding.levels, coding.columns] = coding.values
        return {"type": "matrix", "matrix": as_json(matrix), "columns": list(coding.suffixes)}
    else:
        section = {"type": contrast.scheme}
    return without_absent(section | {"how_many": contrast.how_many})


def read_variables(section: Entry) -> tuple[dict[str, Node], dict[str, VariableType]]:
    """The expressions and the types, each by the variable's label."""
    nodes = {}
    types = {}
    for variable in section.items():
        node = read_expression(variable["expression"])
        nodes[node.label] = node
        if factor := variable.get("levels"):
            levels = factor.texts()
            types[node.label] = VariableType(levels, _read_contrasts(variable["contrasts"], len(levels)))
        elif columns := variable.get("columns"):
            types[node.label] = VariableType(suffixes=columns.texts())
        else:
            types[node.label] = _ONE_NUMBER
    return nodes, types


def _read_contrasts(entry: Entry, level_count: int) -> Contrast:
    scheme = entry["type"].one_of(_CONTRAST_TYPES)
    if scheme == "matrix":
        suffixes = entry["columns"].texts()
        matrix = entry["matrix"].matrix(level_count, len(suffixes))
        return Contrast(scheme, matrix=tuple(map(tuple, matrix)), suffixes=suffixes)
    how_many = entry.get("how_many")
    numbered = entry.get("numbered")
    return Contrast(
        scheme,
        base=entry["reference"].text() if scheme == "treatment" else 0,
        numbered=numbered.flag() if numbered else False,
        how_many=how_many.count() if how_many else None,
    )


def part_as_json(part: Terms) -> Section:
    """The fixed terms of a linear predictor, or the effects of a random term."""
    texts = {label: expression_text(node) for label, node in part.used.items()}
    return {
        "intercept": part.intercept,
        "terms": [[texts[label] for label in term] for term in part.terms],
        "offsets": [expression_text(offset) for offset in part.offsets],
    }


def read_part(entry: Entry, nodes: Mapping[str, Node]) -> Terms:
    terms = []
    for term in entry["terms"].items():
        labels = tuple(read_expression(variable).label for variable in term.items())
        if not (labels and set(labels) <= nodes.keys()):
            raise term.damage("must be a list of the model's variables")
        terms.append(labels)
    offsets = tuple(read_expression(offset) for offset in entry["offsets"].items())
    part = Terms(dict(nodes), tuple(terms), entry["intercept"].flag(), offsets, warnings=(), written=Number(1))
    return replace(part, variables=part.used, written=part.simplified())
